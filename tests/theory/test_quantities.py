import json
import math

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from momentbounds import (
    MomentBoundsError,
    classifier_divergence,
    gaussian_kl,
    rademacher_finite,
    rademacher_linear,
)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def mean_absolute_walk(n):
    return stats.binom(n, 0.5).expect(lambda heads: abs(2 * heads - n)) / n


@pytest.mark.parametrize("rows", [(4000, 4000), (8000, 800), (800, 8000)])
def test_shifted_normals_give_twice_their_total_variation_at_any_sizes(rows):
    found = classifier_divergence(normal(rows[0]), normal(rows[1], seed=1) + 1)
    truth = 2 * (2 * stats.norm.cdf(0.5) - 1)
    assert float(found) == pytest.approx(truth, abs=0.08)
    assert abs(found.held_out - truth) < 3 * found.standard_error < 0.2


def test_thresholds_never_beat_the_supremum_which_is_twice_kolmogorov():
    p, q = normal(300), normal(200, seed=1) + 0.5
    supremum = 2 * stats.ks_2samp(p, q).statistic
    found = classifier_divergence(p, q, DecisionTreeClassifier(max_depth=1))
    assert supremum / 2 < found.value <= supremum + 1e-12
    assert "Not safe to put in an upper bound" in str(found)
    assert found.to_dict()["kind"] == "lower estimate"


def test_memorising_shows_in_the_held_out_figure():
    found = classifier_divergence(normal(400, 2), normal(300, 2, seed=1), KNeighborsClassifier(1))
    assert found.value == 2
    assert abs(found.held_out) < 3 * found.standard_error


def test_classifier_is_cloned_and_seeded():
    forest = RandomForestClassifier(3)
    first, second = (classifier_divergence(normal(60), normal(60, seed=1), forest) for _ in "12")
    assert first == second
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize("n", [1, 5, 16, 17, 200])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_equal_rows_give_a_random_walk(n, scale):
    x = np.tile([3 * scale, 4 * scale], (n, 1))
    for found, length in [
        (rademacher_linear(x, radius=2), 10),
        (rademacher_linear(x, norm=1), 4),
        (rademacher_finite(x), 0.5),
    ]:
        truth = length * scale * mean_absolute_walk(n)
        assert found.exact == (n <= 16)
        assert abs(float(found) - truth) <= 4 * found.standard_error + 1e-12 * truth
        assert found.standard_error < 0.02 * truth
        assert found.upper_bound >= truth


def test_closed_forms():
    assert rademacher_linear(np.eye(25)).upper_bound == pytest.approx(1 / 5)
    every_labelling = (np.arange(16) >> np.arange(4)[:, None] & 1).astype(bool)
    found = rademacher_finite(every_labelling)
    assert found.value == pytest.approx(0.5)
    assert found.upper_bound == pytest.approx(math.sqrt(2 * math.log(16) / 4))
    assert rademacher_finite(normal(50)).value == 0


def test_gaussian_kl_matches_the_textbook_formula_in_any_units():
    p, q = normal(50, 3), normal(70, 3, seed=1) @ normal(3, 3, seed=2) + 1
    a, b, gap = np.cov(p.T), np.cov(q.T), p.mean(axis=0) - q.mean(axis=0)
    ratio = np.linalg.solve(b, a)
    truth = (np.trace(ratio) - 3 - np.log(np.linalg.det(ratio)) + gap @ np.linalg.solve(b, gap)) / 2
    units = np.array([1e-200, 1, 1e200])
    assert float(gaussian_kl(p * units, q * units)) == pytest.approx(truth)
    assert gaussian_kl(means=(gap, 0 * gap), covariances=(a, b)).value == pytest.approx(truth)


def test_singular_covariances():
    p, q = normal(40), 2 * normal(40, seed=1)
    line = np.c_[p, 3 * p]
    for other in (normal(40, 2), np.c_[q, 2 * q], np.c_[q, 3 * q + 1]):
        assert gaussian_kl(line, other).value == gaussian_kl(other, line).value == math.inf
    for pair in [(line, np.c_[q, 3 * q]), (np.c_[0 * p + 0.1, p], np.c_[0 * q + 0.1, q])]:
        with pytest.raises(MomentBoundsError, match="rank 1 of 2"):
            gaussian_kl(*pair)
        found = gaussian_kl(*pair, common_subspace=True)
        assert found.value == pytest.approx(gaussian_kl(p, q).value)


def test_files_are_matched_by_name_and_omissions_reported(tmp_path):
    (tmp_path / "p.csv").write_text("id,a,b\nx,1,2\ny,2,1\nz,4,4\nw,,3\n")
    (tmp_path / "q.csv").write_text("b,a\n2,1\n1,2\n4,4\n")
    found = gaussian_kl(tmp_path / "p.csv", tmp_path / "q.csv", drop_missing=True)
    assert found.value == pytest.approx(0, abs=1e-20)
    assert "'id'" in str(found)
    assert len(json.loads(json.dumps(found.to_dict(), allow_nan=False))["notes"]) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classifier_divergence([1, 2], [3, 4], LinearRegression()), "classifier, such"),
        (lambda: classifier_divergence([1, 2], [3, 4], DecisionTreeClassifier), "an instance"),
        (lambda: classifier_divergence([1, 2], [3, 4], KNeighborsClassifier()), "n_neighbors"),
        (lambda: classifier_divergence([1], [3, 4]), "at least 2 rows"),
        (lambda: rademacher_linear([1, 2], radius=-1), "radius"),
        (lambda: rademacher_linear([1e300, 2], radius=1e300), "range of floats"),
        (lambda: rademacher_finite(normal(1000, 20), draws=10**7), "too long"),
        (lambda: gaussian_kl(normal(3, 3), normal(9, 3)), "more rows"),
        (lambda: gaussian_kl(normal(9), means=(0, 1)), "either two samples"),
        (lambda: gaussian_kl(means=0, covariances=(1, 1)), "must be a pair"),
        (lambda: gaussian_kl(means=(0, 1), covariances=(1, -1e-30)), "semidefinite"),
        (lambda: gaussian_kl(means=(0, [0, 1]), covariances=(1, np.eye(2))), "equally long"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(MomentBoundsError, match=message):
        call()


@pytest.mark.parametrize("option", [{"columns": ["a"]}, {"common_subspce": True}])
def test_given_normals_ignore_no_option(option):
    with pytest.raises(MomentBoundsError, match="option"):
        gaussian_kl(means=(0, 2), covariances=(1, 1), **option)
