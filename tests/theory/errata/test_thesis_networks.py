import numpy as np
import pytest

from momentbounds.theory.errata.catalogue import recompute_errata
from momentbounds.theory.errata.thesis import _central_differences


def test_finite_differences_match_a_known_gradient_and_restore_the_weights():
    weights = np.array([[1.0, -2.0], [0.5, 3.0]])
    gradient = _central_differences(lambda: np.sum(weights**3), weights)
    assert gradient == pytest.approx(np.array([[3, 12], [0.75, 27]]))
    assert weights.tolist() == [[1, -2], [0.5, 3]]


def test_only_the_repaired_gradients_match_finite_differences():
    finding = recompute_errata("W3")["W3"]
    *printed, repaired = finding.evidence.figures.values()
    assert finding.confirmed
    assert min(printed) > 0.01
    assert repaired < 1e-9


def test_adadelta_stalls_with_the_printed_sign():
    finding = recompute_errata("W4")["W4"]
    figures = finding.evidence.figures
    assert finding.confirmed
    # z = 5 after one step, so step^2 = 100 eps / 5, and v is -0.05 times that.
    assert figures["first v with the minus"] == pytest.approx(-1e-6, rel=1e-6)
    assert figures["last x with the minus"] == pytest.approx(8.584, abs=5e-4)
    assert figures["last x with a plus"] == pytest.approx(0.445, abs=5e-4)
