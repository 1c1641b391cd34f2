import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from momentbounds.theory.errata.catalogue import recompute_errata
from momentbounds.theory.errata.thesis import _dipals


def test_the_printed_direction_misses_the_minimum():
    finding = recompute_errata("W7")["W7"]
    printed, repaired, searched = finding.evidence.figures.values()
    assert finding.confirmed
    assert (printed, repaired) == pytest.approx((29.2651426510, 26.6197002099), rel=1e-10)
    assert searched == pytest.approx(repaired, abs=1e-4)


def test_without_the_penalty_the_projection_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    source, target, y = (
        x - x.mean(axis=0) for x in map(rng.standard_normal, [(30, 3), (30, 3), 30])
    )
    expected = PLSRegression(3, scale=False).fit(source, y).x_rotations_
    a = _dipals(source, target, y, gamma=0)[0]
    assert a * np.sign(a[0] * expected[0]) == pytest.approx(expected)


def test_the_projection_is_not_orthogonal():
    finding = recompute_errata("W8")["W8"]
    figures = finding.evidence.figures
    assert finding.confirmed
    assert (finding.name, finding.kind) == ("G10", "a gap in the argument")
    # Lambda = 2 I, so a1 is along X'y = (1, 2). Orthogonal source scores put a2 along (8, -1).
    a1, along = np.array([1, 2]) / 5**0.5, np.array([8, -1]) / 65**0.5
    length = (figures["repaired bound a2' Lambda a2"] / 2) ** 0.5
    assert figures["|a1' a2|"] == pytest.approx(length * a1 @ along)
    assert figures["variance gap of Xp a2 and Xq a2"] == pytest.approx(length**2 * 2 * 63 / 65)
