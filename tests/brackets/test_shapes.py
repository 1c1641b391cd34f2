"""CVaR, standardised moments and symmetry, against closed forms and programs on a grid."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import stats
from scipy.optimize import linprog

import momentbounds as mb
from momentbounds.brackets.float_search import Basis

BETA = ["2/7", "3/28", "1/21", "1/42", "1/77"]
x = sympy.Symbol("x")


def greatest_on_grid(payoffs, rows, totals):
    solved = linprog(-payoffs, A_eq=rows, b_eq=totals)
    assert solved.success
    return -solved.fun


@pytest.mark.parametrize(
    ("moments", "options", "level", "upper", "tolerance"),
    [
        ([0, 1], {}, 0.95, math.sqrt(19), 1e-8),
        ([0, 1, 0, 3], {}, 0.95, 2.4663, 1e-4),
        (BETA, {"support": (0, 1)}, 0.9, 0.63677, 1e-4),
        ([1], {"support": (0, math.inf)}, 0.9, 10, 1e-7),
        ([0, 1], {"symmetric": True}, 0.95, math.sqrt(10), 1e-7),
    ],
)
def test_the_greatest_cvar(moments, options, level, upper, tolerance):
    found = mb.MomentClass(moments, **options).cvar(level)
    assert found.upper == pytest.approx(upper, abs=tolerance)
    assert found.upper_gap < 1e-5
    assert found.verify()


def test_the_least_cvar_is_the_least_over_all_splits():
    grid = np.linspace(0, 1, 401)
    rows, totals = grid ** np.arange(6)[:, None], [1, *(float(Fraction(c)) for c in BETA)]
    least = min(
        s - greatest_on_grid(-np.maximum(grid - s, 0), rows, totals) / 0.1 for s in grid[140:240:4]
    )
    found = mb.MomentClass(BETA, support=(0, 1)).cvar(0.9)
    assert least - 3e-4 < found.lower <= least
    assert found.lower_gap < 1e-5


@pytest.mark.parametrize("level", [0.25, 0.95])
def test_cvar_holds_the_truth_for_laws_rows_and_sketches(level):
    law = stats.beta(2, 5)
    true = law.expect(lb=law.ppf(level), conditional=True)
    plain = mb.MomentClass(BETA[:3], support=(0, 1)).cvar(level)
    peaked = mb.MomentClass(BETA[:3], support=(0, 1), mode="1/5").cvar(level)
    assert plain.lower - 1e-6 < peaked.lower < true < peaked.upper < plain.upper
    rows = law.rvs(1000, random_state=0)
    own = np.sort(rows)[round(1000 * level) :].mean()
    of_sketch = mb.MomentClass.of(mb.sketch({"a": rows}, m=3)).cvar(level)
    assert of_sketch.lower < own < of_sketch.upper
    population = mb.MomentClass.of(rows, m=3, delta=0.05, support=(0, 1)).cvar(level)
    assert population.lower < true < population.upper
    assert all(each.verify() for each in (plain, peaked, of_sketch, population))


def test_a_lone_mean_on_the_line_limits_cvar_only_from_below():
    found = mb.MomentClass([3]).cvar(0.9)
    assert (found.lower, found.upper) == (pytest.approx(3), math.inf)


@pytest.mark.parametrize(
    ("moments", "options", "greatest"),
    [
        ([0, 1], {"symmetric": True}, 1 / 8),
        ([0, 1, None, 3], {"symmetric": True}, 1 / 11),
        ([0, 1, 0, 3], {"symmetric": True, "basis": "standard"}, 1 / 11),
        ([0, 1, None, (0, 3)], {"basis": "standard"}, 2 / 11),
        ([-4, 3, None, (-math.inf, 3)], {"basis": "standard"}, 2 / 11),
        ([-4, 3, 1, 5], {"basis": "standard"}, 1 / (1 + 4 + 1 / 3)),  # Zelen
        ([0, 1], {"symmetric": True, "mode": 0}, 1 / 18),  # Gauss
    ],
)
def test_the_greatest_tail_at_two_standard_deviations(moments, options, greatest):
    found = mb.MomentClass(moments, **options).sf(2)
    assert found.upper == pytest.approx(greatest, abs=1e-8)
    assert found.upper_gap < 1e-6
    assert found.verify()


@pytest.mark.parametrize("threshold", [0.33, 0.77, 0.9])
def test_symmetry_agrees_with_a_program_over_mirrored_pairs(threshold):
    half = np.linspace(0, 0.5, 2001)
    rows, moments = half ** np.array([0, 2, 4])[:, None], [0.5, 0.05, 0, 0.006]
    known = mb.MomentClass(moments, basis="central", support=(0, 3), symmetric=True)
    excess = sum(np.maximum(0.5 + side * half - threshold, 0) for side in (-1, 1)) / 2
    ends = [sign * greatest_on_grid(sign * excess, rows, [1, 0.05, 0.006]) for sign in (-1, 1)]
    found = known.expect(sympy.Max(x - threshold, 0))
    assert [found.lower, found.upper] == pytest.approx(ends, abs=1e-6)
    witness = found.upper_witness
    assert witness.points + witness.points[::-1] == pytest.approx(1)
    assert witness.masses == pytest.approx(witness.masses[::-1])


@pytest.mark.parametrize("seed", range(6))
def test_ranges_of_standard_moments_hold_every_member(seed):
    rng = np.random.default_rng(seed)
    rows = rng.gamma(2, size=7) * 3 + 10
    true = [rows.mean(), rows.std(), stats.skew(rows), stats.kurtosis(rows, fisher=False)]
    ranges = [(c - rng.uniform(0, 0.1), c + rng.uniform(0, 0.1)) for c in true]
    ranges[2] = [ranges[2], None, (-math.inf, ranges[2][1])][seed % 3]
    known = mb.MomentClass(ranges, basis="standard")
    thresholds = np.sort(rows)[-2:] - 1e-6
    for threshold, found in zip(thresholds, known.sf(thresholds), strict=True):
        assert found.lower <= (rows > threshold).mean() <= found.upper
    assert known.sf(true[0] + 4 * true[1]).upper < 1 / 17


def test_a_fit_takes_standard_moments_too():
    density = mb.fit_maxent([10, 2], basis="standard", support=(-math.inf, math.inf))
    assert density.pdf(11) == pytest.approx(stats.norm(10, 2).pdf(11), rel=1e-8)


@pytest.mark.parametrize(
    ("moments", "options", "message"),
    [
        ([0, 1, 0, 0], {"basis": "standard"}, "add 3"),
        ([0, -1], {"basis": "standard"}, "standard deviation"),
        ([10, 0, 0, 3], {"basis": "standard"}, "needs it above 0"),
        ([0, 1, 1], {"symmetric": True}, "symmetric about 0"),
        ([1, 4], {"symmetric": True, "support": (0, 9)}, "symmetric about 1"),
        ([(0, 1), 2], {"symmetric": True}, "exact mean"),
        ([0, 1], {"symmetric": True, "mode": 1}, "peak at its mean"),
    ],
)
def test_impossible_shapes_are_refused(moments, options, message):
    with pytest.raises(mb.InputError, match=message):
        mb.MomentClass(moments, **options)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series])
def test_a_list_of_thresholds_gives_a_list_of_brackets(kind):
    known = mb.MomentClass([0, 1])
    assert [each.upper for each in known.sf(kind([1, 2, 3]))] == pytest.approx([0.5, 0.2, 0.1])
    assert [each.lower for each in known.cdf(x=kind([1, 2]))] == pytest.approx([0.5, 0.8])
    for question in known.quantile, known.cvar:
        assert [each.upper for each in question(kind([0.5, 0.8]))] == pytest.approx([1, 2])


@pytest.mark.parametrize("m", [8, 16, 24])
def test_floats_give_the_excess_that_decimals_give(m, monkeypatch):
    normal = [math.prod(range(j - 1, 0, -2)) * (1 - j % 2) for j in range(1, m + 1)]
    true = stats.norm.pdf(1) - stats.norm.sf(1)
    with monkeypatch.context() as patch:
        patch.setattr("momentbounds.brackets.majorants.search", None)
        found = mb.MomentClass(normal).expect(sympy.Max(x - 1, 0))
    assert found.lower < true < found.upper
    assert found.gap < 1e-9
    assert found.verify()
    if m == 8:  # Beyond that, the decimal search takes many seconds.
        monkeypatch.setattr("momentbounds.brackets.majorants.search_in_floats", lambda *_: None)
        slow = mb.MomentClass(normal).expect(sympy.Max(x - 1, 0))
        assert (found.lower, found.upper) == pytest.approx((slow.lower, slow.upper), abs=1e-10)


def test_the_search_in_floats_gives_up_on_noise(monkeypatch):
    """Two values lie on the edge of the moment space, where every point looks like a peak."""
    sizes, columns = [], Basis.columns
    monkeypatch.setattr(Basis, "columns", lambda self, t: sizes.append(len(t)) or columns(self, t))
    median = mb.MomentClass.of(np.array([0, 1, 1, 0, 1.0]), m=3).quantile(0.5)
    assert (median.lower, median.upper) == pytest.approx((1, 1))
    assert max(sizes) < 2000
