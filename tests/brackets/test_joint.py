import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import momentbounds as mb


def test_two_correlated_tails_give_marshall_and_olkins_bound():
    found = mb.JointMoments([0, 0], [[1, "1/2"], ["1/2", 1]]).probability(np.eye(2), [2, 2])
    assert (found.lower, found.upper) == pytest.approx((0, 3 / 19), abs=1e-15)
    assert found.gap < 1e-8
    assert found.verify()


def test_a_combination_has_cantellis_tail():
    known = mb.JointMoments([1, 2], [[4, 1], [1, 9]]).along([2, -1])  # mean 0 and variance 21
    assert known.given.endswith("for 2 X0 - X1")
    assert known.sf(7).upper == pytest.approx(21 / (21 + 49))
    assert known.cvar(0.5).upper == pytest.approx(math.sqrt(21))


@pytest.mark.parametrize("seed", range(8))
def test_a_polyhedron_agrees_with_its_nearest_point(seed):
    rng = np.random.default_rng(seed)
    d, count = rng.integers(2, 6), rng.integers(1, 6)
    root, mean, a = rng.normal(size=(d, d)), rng.normal(size=d), rng.normal(size=(count, d))
    inside = 2 * rng.normal(size=d)
    b = a @ (mean + root @ inside) - rng.uniform(0, 1, count)
    event = {"type": "ineq", "fun": lambda u: a @ (mean + root @ u) - b}
    nearest = minimize(lambda u: u @ u, inside, constraints=event, tol=1e-13)
    found = mb.JointMoments(mean, root @ root.T).probability(a, b)
    assert found.upper == pytest.approx(1 / (1 + nearest.fun), abs=1e-7)
    assert found.upper_gap < 1e-7
    assert found.verify()
    points, masses = found.upper_witness.points, found.upper_witness.masses
    assert masses @ points == pytest.approx(mean)
    assert np.cov(points.T, aweights=masses, ddof=0) == pytest.approx(root @ root.T)


def test_around_the_mean_the_lower_end_is_a_union_bound():
    both = mb.JointMoments([0, 0], np.eye(2, dtype=int))
    assert both.probability([1, 0], -3).lower == pytest.approx(0.9)
    found = both.probability(np.eye(2), [-3, -3])
    assert (found.lower, found.upper) == pytest.approx((0.8, 1))
    assert "may not be the best possible" in " ".join(found.remarks)


def test_a_singular_covariance_works():
    twins = mb.JointMoments([0, 0], [[1, 1], [1, 1]])
    assert twins.probability(np.eye(2), [1, 2]).upper == pytest.approx(1 / 5)
    assert twins.probability([1, -1], "1/1000").upper == 0
    assert twins.probability([1, -1], 0).lower == 1
    assert twins.along([1, -1]).sf(0).upper == 0


@pytest.mark.parametrize("seed", range(4))
def test_collinear_rows_lie_within_their_own_brackets(seed):
    """Their covariance in floats may have an eigenvalue just below 0."""
    frame = pd.DataFrame(np.random.default_rng(seed).gamma(2, size=(50, 2)), columns=["a", "b"])
    frame["total"] = frame.a + frame.b
    both = mb.JointMoments(frame.mean(), frame.cov(ddof=0))
    found = both.probability([[1, 0, 0], [0, 0, 1]], [3, 6])
    assert found.quantity == "P(a >= 3, total >= 6)"
    assert found.lower <= ((frame.a >= 3) & (frame.total >= 6)).mean() <= found.upper
    assert found.upper <= 1 / (1 + (6 - frame.total.mean()) ** 2 / frame.total.var(ddof=0)) + 1e-9
    assert both.along([1, 1, -1]).sf(1e-3).upper < 1e-6


@pytest.mark.parametrize(
    ("mean", "covariance", "message"),
    [
        ([0, 0], [[1, 0.5], [0.4, 1]], r"not symmetric: entry \(0, 1\) is 0.5"),
        ([0, 0], [[1, 0], [0, -1]], "column 1 has a negative variance"),
        ([0, 0], [[1, 2], [2, 1]], "correlation of columns 0 and 1"),
        ([0, 0, 0], np.full((3, 3), -0.9) + 1.9 * np.eye(3), r"weights near \(-?1, -?1, -?1\)"),
        ([0, 0], [[1, 0, 0], [0, 1, 0]], "2 by 2"),
        ([0, math.nan], np.eye(2), "nan"),
        (np.zeros(101), np.eye(101), "the limit is 100"),
        (pd.Series({"a": 0, "b": 0}), pd.DataFrame(np.eye(2), columns=["b", "a"]), "in that order"),
    ],
)
def test_a_bad_mean_or_covariance_is_refused(mean, covariance, message):
    with pytest.raises(mb.InputError, match=message):
        mb.JointMoments(mean, covariance)
