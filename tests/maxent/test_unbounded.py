"""Fits on half-lines and the line, against closed forms and independent integrals."""

import json
import math
import pickle
from fractions import Fraction
from math import factorial, inf
from typing import NamedTuple

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy import integrate, stats
from scipy.special import roots_legendre

import momentbounds as mb
from momentbounds.maxent.unbounded_fit import falling_edges

HALF, LEFT, LINE = (0, inf), (-inf, 0), (-inf, inf)
LEVELS = np.array([1e-300, 1e-100, 1e-12, 0.01, 0.5, 0.9])


def close(value, expected, rtol=1e-10):
    np.testing.assert_allclose(value, expected, rtol=rtol, atol=0)


@pytest.mark.parametrize("m", [1, 2, 3, 8])
@pytest.mark.parametrize("side", [1, -1])
def test_the_exponentials_rounded_moments_give_it_into_both_tails(m, side):
    moments = [factorial(k) * (side * 0.37) ** k for k in range(1, m + 1)]
    fit, true = mb.fit_maxent(moments, support=HALF if side > 0 else LEFT), stats.expon(0, 0.37)
    inner, outer = [(fit.cdf, fit.ppf), (fit.sf, fit.isf)][::side]
    for (probability, quantile), x in (inner, true.ppf(LEVELS)), (outer, true.isf(LEVELS)):
        close(quantile(LEVELS), side * x)
        close(probability(side * x), LEVELS)
    close(fit.logpdf(side * 1e9), true.logpdf(1e9))
    assert fit.pdf(-side * 1e-300) == 0
    assert fit.interval(1) == fit.support


@pytest.mark.parametrize("support", [LINE, HALF, (-inf, 2e6)])
@pytest.mark.parametrize(
    ("moments", "basis"),
    [
        ([10**6, 10**12 + Fraction(1, 10**6)], "raw"),
        ([1e6, 1e-6], "central"),
        ([1e6, 1e-6, 0, 3e-12], "central"),
    ],
)
def test_a_narrow_normal_far_from_zero_keeps_its_digits(moments, basis, support):
    fit, true = mb.fit_maxent(moments, basis=basis, support=support), stats.norm(1e6, 1e-3)
    x = 1e6 + 1e-3 * np.array([-37, -5, 0.3, 9, 37])
    for name in "logpdf", "cdf", "sf":
        close(getattr(fit, name)(x), getattr(true, name)(x))
    close(fit.isf(LEVELS), true.isf(LEVELS), 3e-16)
    close([fit.var(), fit.entropy()], [1e-6, true.entropy()])
    assert fit.logpdf([-inf, inf]).tolist() == [-inf, -inf]
    assert fit.cdf([-inf, inf]).tolist() == [0, 1]


def test_rounded_raw_moments_give_the_normal_unless_they_hide_too_much():
    true = stats.norm(100.1, 0.7)
    fit = mb.fit_maxent([true.moment(k) for k in range(1, 5)], support=LINE)
    close(fit.sf(120), true.sf(120), 1e-7)
    with pytest.raises(mb.InputError, match="central moments"):
        mb.fit_maxent([stats.norm(30000.1).moment(k) for k in range(1, 5)], support=LINE)


@pytest.mark.parametrize(
    ("moments", "support", "errors", "true"),
    [
        ({2: 4}, LINE, None, stats.norm(0, 2)),
        ({2: 4}, HALF, None, stats.halfnorm(0, 2)),
        ({4: 0.25}, LINE, None, stats.gennorm(4)),
        ({1: 3}, (1, inf), None, stats.expon(1, 2)),
        ({2: 1, 3: 0, 4: 3}, LINE, None, stats.norm()),
        ([1], HALF, 0.1, stats.expon(0, 1.1)),
        ([1, 3], HALF, [0.1, 1], stats.expon(0, 1.1)),
        ([1, 2, 3.6], LINE, [0.1, 0.06, 0.6], stats.norm(0.9, 1.25**0.5)),
    ],
)
def test_chosen_orders_and_errors_give_closed_forms(moments, support, errors, true):
    fit = mb.fit_maxent(moments, support=support, errors=errors)
    close(fit.isf(LEVELS[[0, 1, 2, 3, 5]]), true.isf(LEVELS[[0, 1, 2, 3, 5]]))
    fitted = [each.fitted for each in fit.moments]
    assert fitted == pytest.approx([true.moment(each.order) for each in fit.moments], abs=1e-9)


@pytest.mark.parametrize(
    ("moments", "support", "errors", "reason"),
    [
        ([1, 3], HALF, None, "standard deviation exceeds.* has 2 as moment 2, not 3"),
        ([1, 2.000001], HALF, None, "has 2 as moment 2"),
        ([-1, 2, -7], LEFT, None, "has -6 as moment 3"),
        ({1: 1, 3: 7}, HALF, None, "has 6 as moment 3"),
        ([1, 3], HALF, 0.1, "has 2.42 as moment 2"),
        ([0], LINE, None, "no bound"),
        ({1: 0, 3: 1}, LINE, 0.1, "no bound"),
        ([0, 1, 0.5], LINE, None, "odd power"),
        ([0, 1, -0.5], LINE, 0.1, "odd power"),
        ([0, 1, 0, 4], LINE, None, "has 3 as moment 4"),
        ([0, 1, 0, 4, 0], LINE, None, "has 3 as moment 4"),
        ([0, 1, 0, 3, 0, 16], LINE, None, "has 15 as moment 6"),
        ({2: 1, 4: 4}, LINE, None, "has 3 as moment 4"),
    ],
)
def test_a_greatest_entropy_that_is_not_attained_is_explained(moments, support, errors, reason):
    with pytest.raises(mb.NotAttainedError, match=f"not attained: .*{reason}.*`support=`"):
        mb.fit_maxent(moments, support=support, errors=errors)


@pytest.mark.parametrize(
    ("moments", "support"),
    [([1, 1.999999], HALF), ([0, 1, 0.1, 4], LINE), ([0, 1, 0, 4, 0, 40], LINE), ([1, 2, 5], HALF)],
)
def test_moments_beside_those_have_a_fit_even_with_a_far_peak(moments, support):
    fit = mb.fit_maxent(moments, support=support)
    x = np.linspace(max(support[0], -200), 200, 200_001)
    means = [integrate.simpson(fit.pdf(x) * x**k, x=x) for k in range(len(moments) + 1)]
    assert means == pytest.approx([1, *moments], abs=1e-8)


@pytest.mark.parametrize(
    ("moments", "support", "errors", "reason"),
    [
        ([-1], HALF, None, "mean lies outside"),
        ([0], HALF, None, "point mass"),
        ([1, 0.5], LINE, None, "negative variance"),
        ([1, 2, 3.9], HALF, None, "moment 3 is too small"),
        ([-1, 2, -3.9], LEFT, None, "moment 3 is too large"),
        ([0, 1, 0, 1], LINE, None, "point masses"),
        ([1e6, 1e12 + 1e-6], LINE, None, "central moments"),
        ({2: 24}, (5, inf), None, "no density"),
        ({2: 1, 4: 0.9}, LINE, None, "no density"),
        ([1, 2, 3], HALF, 0.01, "within their errors"),
    ],
)
def test_impossible_moments_say_so(moments, support, errors, reason):
    with pytest.raises(mb.ImpossibleMomentsError, match=reason):
        mb.fit_maxent(moments, support=support, errors=errors)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"support": (inf, 0)}, "low < high"),
        ({"support": (math.nan, inf)}, "finite number"),
        ({"support": HALF, "basis": "legendre"}, "bounded"),
        ({"support": HALF, "digits": 30}, "digits"),
    ],
)
def test_options_that_need_an_interval_are_refused(options, reason):
    with pytest.raises(mb.InputError, match=reason):
        mb.fit_maxent([1], **options)


def test_the_mesh_keeps_a_peak_that_only_the_highest_moment_feels():
    # z^2 (z - 1000)^2 / 2e6 has two equal wells, and the slope puts the far one 65 lower.
    edges = falling_edges(np.array([-0.065, -0.5, 1e-3, -5e-7]), LINE, 8)
    assert np.count_nonzero(abs(edges - 1000) < 5) >= 4
    assert falling_edges(np.array([0, -0.5, 1e-30]), LINE, 3) is None
    assert falling_edges(np.array([-1, 1e-30]), HALF, 2) is None


@pytest.mark.parametrize(
    ("moments", "support"),
    [([1, 1.5], HALF), ([-1, 2, -5], LEFT), ([0, 1, 0.5, 4], LINE), ([0, 1, 0, 1.2], LINE)],
)
def test_the_distribution_function_lies_in_the_envelope(moments, support):
    fit, known = mb.fit_maxent(moments, support=support), mb.MomentClass(moments, support=support)
    for level in 0.001, 0.3, 0.8, 0.999:
        bracket = known.cdf(float(fit.ppf(level)))
        assert bracket.lower <= level <= bracket.upper


def test_draws_reports_and_copies():
    fit = mb.fit_maxent([-3], support=(-inf, -1))
    assert stats.kstest(-1 - fit.rvs(4000, random_state=0), stats.expon(0, 2).cdf).pvalue > 0.01
    assert "on (-inf, -1]" in str(fit)
    data = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    z = (-4 - data["centre"]) / data["scale"]
    stated = math.exp(data["coefficients"][0] * z - data["log_partition"]) / data["scale"]
    close([stated, pickle.loads(pickle.dumps(fit)).pdf(-4)], math.exp(-1.5) / 2)


def normal(mean, variance):
    return mb.fit_maxent([mean, variance], basis="central", support=LINE)


def test_divergences_match_closed_forms():
    p, q, unit = normal(1e6, 1e-6), normal(1e6 + 2**-10, 1e-6), mb.fit_maxent([0.5])
    exponential, shift = mb.fit_maxent([1], support=HALF), 2**-10 / 1e-3
    close([p.kl(q), p.l1(q)], [shift**2 / 2, 4 * stats.norm.cdf(shift / 2) - 2])
    close(normal(0, 1).kl(normal(1e-6, 1)), 5e-13, 1e-6)
    close(normal(0, 1).kl(normal(100, 1)), 5000)
    close(exponential.kl(normal(0, 1)), math.log(2 * math.pi) / 2)
    close(
        [unit.kl(exponential), unit.l1(exponential), exponential.l1(unit)], [0.5, *[2 / math.e] * 2]
    )
    assert normal(0, 1).kl(exponential) == exponential.kl(unit) == inf
    assert exponential.l1(mb.fit_maxent([-2], support=(-inf, -1))) == 2


def test_entropy_gaps_are_differences_of_entropies():
    for true, support, m in (
        (stats.gamma(3), HALF, 2),
        (stats.gamma(0.5), HALF, 1),
        (stats.t(5), LINE, 2),
    ):
        fit = mb.fit_maxent([true.moment(k) for k in range(1, m + 1)], support=support)
        close(fit.entropy_gap(true), fit.entropy() - true.entropy(), 1e-7)
    with pytest.raises(mb.NumericalError, match="heavy-tailed"):
        normal(0, 1).entropy_gap(stats.cauchy())


def test_products_take_a_support_per_column():
    p, q = (
        mb.fit_maxent([[mean, 1], [0.5, 0.05]], basis="central", support=[LINE, (0, 1)])
        for mean in (0, 1)
    )
    close(p.kl(q), 0.5)
    close(p.l1(q), 4 * stats.norm.cdf(0.5) - 2, 1e-3)


@pytest.mark.parametrize("metric", ["tv", "kl", "wasserstein", "levy", "hellinger", "cmd", "mmd"])
def test_distances_are_those_of_the_same_scipy_distributions(metric):
    fits = mb.fit_maxent([1], support=HALF), normal(0.5, 4)
    expected = mb.distance(stats.expon(), stats.norm(0.5, 2), metric).value
    close(mb.distance(*fits, metric).value, expected, 1e-6)


def test_moment_distances_see_a_faint_far_peak():
    fit = mb.fit_maxent([0, 1, 0.03, 4], support=LINE)
    close(mb.distance(fit, normal(0, 1), "cmd", m=4).value, 0.03 + 1, 1e-8)


def test_a_plot_shows_where_the_mass_is():
    (line,) = mb.plot(mb.fit_maxent([1e6, 1], basis="central", support=HALF)).lines
    assert 6 < np.ptp(line.get_xdata()) < 9


def test_check_needs_an_interval_to_cut_to():
    p, q = normal(0.5, 0.0625), normal(0.500002, 0.0625)
    with pytest.raises(mb.InputError, match="`support=` to cut"):
        mb.check(p, q)
    assert mb.check(p, q, support=(0, 1))["theorem-3.1"].verdict == "holds"


def test_a_table_is_fitted_on_each_columns_own_support():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.gamma(3, size=500), rng.normal(1e6, 1e-3, 500), rng.random(500)])
    fits = mb.fit(rows, m=2, support=[HALF, LINE, (0, 1)])
    assert [each.support for each in fits.density.marginals] == [HALF, LINE, (0, 1)]
    close([each.mean() for each in fits.density.marginals], rows.mean(axis=0))
    close([each.std() for each in fits.density.marginals], rows.std(axis=0))
    assert "0 to inf" in str(fits)
    assert "centre=" in str(fits)
    with pytest.raises(mb.NotAttainedError, match=r"column .*not attained.*change `m=`"):
        mb.fit(rng.lognormal(0, 1.5, 500), m=2, support=HALF)
    with pytest.raises(mb.InputError, match="beyond `support=`"):
        mb.fit([-1, 1, 2], m=1, support=HALF)


def test_a_labelled_series_serves_as_the_support():
    ends = pytest.importorskip("pandas").Series({"low": 1, "high": inf})
    close(mb.fit_maxent([3], support=ends).sf(5), math.exp(-2))


def test_rounding_noise_is_not_shown_as_a_moment():
    with pytest.raises(mb.NotAttainedError, match="has 0 as moment 3"):
        mb.fit_maxent([0, 1, 0.1], support=(-30, inf))


def test_a_table_on_the_line_is_told_that_its_default_order_is_odd():
    with pytest.raises(mb.NotAttainedError, match="an even"):
        mb.fit(np.random.default_rng(0).beta(2, 5, 200), support=LINE)


KINDS = ("half-line", "left half-line", "line", "two peaks", "chosen", "errors")
_NODES, _WEIGHTS = roots_legendre(24)


class Case(NamedTuple):
    exponent: Polynomial
    support: tuple[float, float]
    moments: dict[int, float]
    errors: dict[int, float] | None


def rule(support):
    """Equal panels up to 8, and growing ones out to 1e4."""
    far = np.geomspace(8, 1e4, 600)
    edges = np.unique(np.clip(np.r_[-far, np.linspace(-8, 8, 801), far], *support))
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def true_masses(exponent, support):
    x, weights = rule(support)
    masses = weights * np.exp(exponent(x) - exponent(x).max())
    return x, masses / masses.sum()


def draw(kind, rng):
    support = {"half-line": (0, inf), "left half-line": (-inf, 1)}.get(kind, (-inf, inf))
    if kind in ("chosen", "errors") and rng.random() < 0.5:
        support = (0, inf)
    m = int(2 * rng.integers(1, 5) if support == (-inf, inf) else rng.integers(1, 7))
    orders = list(range(1, m + 1))
    if kind == "chosen":
        orders = [k for k in orders if k == m or rng.random() < 0.5]
    series = np.zeros(m + 1)
    series[orders] = rng.normal(size=len(orders)) / orders
    series[m] = -(10 ** rng.uniform(-0.7, 0.5)) / m * (-1 if support[1] == 1 else 1) ** m
    exponent = Polynomial(series)
    if kind == "two peaks":
        left, right = -rng.uniform(0.5, 2), rng.uniform(0.5, 2)
        exponent = -(10 ** rng.uniform(-0.5, 1.3)) * Polynomial.fromroots([left, right] * 2)
        exponent += Polynomial([0, rng.normal()])
        support, orders = (-3 if rng.random() < 0.3 else -inf, inf), [1, 2, 3, 4]
    x, masses = true_masses(exponent, support)
    moments, errors = {k: float(masses @ x**k) for k in orders}, None
    if kind == "errors":
        # At the optimum each moment is at the end that its coefficient points away from.
        errors = {k: 10 ** rng.uniform(-4, -1) * float(masses @ abs(x) ** k) for k in orders}
        moments = {k: moments[k] + np.sign(series[k]) * errors[k] for k in orders}
    return Case(exponent, support, moments, errors)


def misfit(case, fit):
    """The largest relative error in the mass or a moment, and the L1 distance from the truth."""
    (x, true), (_, weights) = true_masses(case.exponent, case.support), rule(case.support)
    masses = weights * fit.pdf(x)
    misses = [abs((masses - true) @ x**k) / max(1, true @ abs(x) ** k) for k in (0, *case.moments)]
    return max(misses), np.abs(masses - true).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_seeded_exponential_families_are_recovered(kind):
    for seed in range(8):
        case = draw(kind, np.random.default_rng([0, seed, KINDS.index(kind)]))
        fit = mb.fit_maxent(case.moments, support=case.support, errors=case.errors)
        miss, l1 = misfit(case, fit)
        assert miss < 1e-8
        assert l1 < 1e-6
