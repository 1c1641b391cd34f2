import json
import math
from dataclasses import replace
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

import momentbounds as mb
from momentbounds import InputError, NumericalError, fit_maxent


def normal(mean, sd, support=(-20, 30)):
    return fit_maxent([mean, sd**2], basis="central", support=support)


def test_functions_match_a_cut_normal():
    exact = stats.truncnorm(-1, 3, loc=12, scale=2)
    density = fit_maxent([exact.mean(), exact.var()], basis="central", support=(10, 18))
    x = np.array([[-np.inf, 9, 10, 10.5], [13, 17.9, 18, 25]])
    for name in "pdf", "logpdf", "cdf", "sf":
        np.testing.assert_allclose(getattr(density, name)(x), getattr(exact, name)(x), atol=1e-12)
    levels = [0, 1e-9, 0.3, 0.5, 0.99, 1]
    np.testing.assert_allclose(density.ppf(levels), exact.ppf(levels), rtol=1e-12)
    assert density.entropy() == pytest.approx(exact.entropy(), abs=1e-12)
    assert (density.mean(), density.std()) == pytest.approx((exact.mean(), exact.std()))
    assert isinstance(density.cdf(11), float)
    assert isinstance(density.ppf(0.2), float)
    assert np.isnan(density.pdf(np.nan))
    assert np.isnan(density.cdf(np.nan))
    with pytest.raises(InputError, match="levels"):
        density.ppf(1.5)


def test_far_tails_keep_their_digits():
    density = normal(0, 1)
    assert density.sf(12) == pytest.approx(stats.norm.sf(12), rel=1e-8, abs=0)
    assert density.cdf(-12) == pytest.approx(stats.norm.sf(12), rel=1e-8, abs=0)
    assert density.ppf(1e-30) == pytest.approx(stats.norm.ppf(1e-30), rel=1e-9)


def test_draws_follow_the_density_and_the_seed():
    density = normal(1, 0.1)
    draws = density.rvs(50_000, random_state=0)
    assert stats.kstest(draws, stats.norm(1, 0.1).cdf).pvalue > 0.01
    np.testing.assert_array_equal(density.rvs((2, 3), 5), density.rvs((2, 3), 5))
    assert isinstance(density.rvs(), float)


@pytest.mark.parametrize("shift", [1e-3, 0.1, 1.0, 12.0])
def test_kl_and_l1_between_normals(shift):
    p, q = normal(0, 1), normal(shift, 1)
    assert p.kl(q) == pytest.approx(shift**2 / 2, rel=1e-8, abs=0)
    assert p.l1(q) == pytest.approx(4 * stats.norm.cdf(shift / 2) - 2, rel=1e-8)


@pytest.mark.parametrize("size", [1e-6, 1e-11, 1e-14])
def test_nearly_equal_densities_keep_relative_accuracy(size):
    # Near the uniform density, KL is size^2 / 2 and L1 is size times the mean of |eta_1|.
    p = replace(fit_maxent([0.5]), coefficients=np.zeros(1), log_partition=0.0)
    q = replace(p, coefficients=np.array([size]), log_partition=size**2 / 2 + 2e-16)
    assert p.kl(q) == pytest.approx(size**2 / 2, rel=1e-9, abs=0)
    assert p.l1(q) == pytest.approx(size * 3**0.5 / 2, rel=1e-5, abs=0)
    assert p.kl(p) == p.l1(p) == 0


def test_fits_resolve_moments_that_differ_by_1e_11():
    p, q = (fit_maxent([0.2, -0.3, 0.1, 0.0, shift], basis="legendre") for shift in (0, 1e-11))
    jeffreys = (q.coefficients - p.coefficients) @ (q.legendre_moments - p.legendre_moments)
    assert p.kl(q) + q.kl(p) == pytest.approx(jeffreys, rel=1e-3, abs=0)


def test_densities_on_different_supports():
    narrow, wide = fit_maxent([0.5]), fit_maxent([1.0, 4 / 3], support=(0, 2))
    assert narrow.kl(wide) == pytest.approx(np.log(2))
    assert wide.kl(narrow) == np.inf
    assert narrow.l1(wide) == pytest.approx(1)
    assert narrow.l1(fit_maxent([5.5], support=(5, 6))) == 2
    assert narrow.kl(fit_maxent([0.5005], support=(0, 1.001))) == pytest.approx(np.log(1.001))


@pytest.mark.parametrize("shape", [(2, 5), (0.5, 0.5), (1, 1)])
def test_entropy_gap_is_the_difference_of_entropies(shape):
    beta = stats.beta(*shape)
    density = fit_maxent([beta.moment(j) for j in range(1, 5)])
    assert density.entropy_gap(beta) == pytest.approx(density.entropy() - beta.entropy(), abs=1e-6)


def test_entropy_gap_cuts_the_distribution_to_the_support():
    cut = stats.truncnorm(-2, 2, loc=0.5, scale=0.25)
    density = fit_maxent([0.5, cut.var()], basis="central")
    assert 0 <= density.entropy_gap(stats.norm(0.5, 0.25)) < 1e-20
    assert fit_maxent([0.5]).entropy_gap(stats.uniform(0.25, 0.5)) == pytest.approx(np.log(2))
    with pytest.raises(NumericalError, match="singular"):
        density.entropy_gap(stats.beta(0.05, 0.05))
    with pytest.raises(InputError, match="continuous"):
        density.entropy_gap(stats.poisson(1))


def test_product_of_normals():
    supports = [(-20, 30), (-40, 40)]
    p = fit_maxent([[0, 1], [0, 4]], basis="central", support=supports)
    q = fit_maxent([[0.3, 1], [0.8, 4]], basis="central", support=supports)
    exact = stats.multivariate_normal([0, 0], [1, 4])
    points = [[0.5, -1], [2, 3]]
    np.testing.assert_allclose(p.pdf(points), exact.pdf(points), rtol=1e-9)
    assert p.cdf([0, 0]) == pytest.approx(0.25)
    np.testing.assert_allclose(q.ppf([0.5, 0.5]), [0.3, 0.8])
    assert p.entropy() == pytest.approx(exact.entropy())
    assert p.entropy_gap([stats.norm(0, 1), stats.norm(2, 2)]) == pytest.approx(0.5)
    assert p.kl(q) == pytest.approx(0.5**2 / 2)
    assert p.l1(q) == pytest.approx(4 * stats.norm.cdf(0.25) - 2, rel=1e-4)
    draws = p.rvs(5000, random_state=0)
    np.testing.assert_allclose(np.cov(draws.T), np.diag([1, 4]), atol=0.2)
    with pytest.raises(InputError, match="2 columns"):
        p.pdf([1, 2, 3])
    with pytest.raises(InputError, match="one column"):
        p.marginals[0].kl(q)


def test_json_holds_enough_to_rebuild_the_density():
    saved = json.loads(json.dumps(fit_maxent([0.3]).to_dict()))

    def pdf(x):
        return np.exp(saved["coefficients"][0] * 3**0.5 * (2 * x - 1) - saved["log_partition"])

    assert integrate.quad(lambda x: x * pdf(x), *saved["support"])[0] == pytest.approx(0.3)


TRUNCATED = stats.truncnorm(-1, 3, loc=12, scale=2)
PAIRS = {
    "interval": (TRUNCATED, 2, (10, 18)),
    "half-line": (stats.expon(1, 2), 1, (1, inf)),
    "line": (stats.norm(3, 2), 2, (-inf, inf)),
}


def fitted(name):
    true, m, support = PAIRS[name]
    return mb.fit_maxent([true.moment(k) for k in range(1, m + 1)], support=support), true


@pytest.mark.parametrize("name", PAIRS)
def test_they_agree_with_scipy(name):
    fit, true = fitted(name)
    levels = [0, 1e-9, 0.2, 0.9, 1]
    calls = [("var",), ("median",), ("isf", levels), ("interval", [0, 0.9]), ("expect", math.sin)]
    for method, *arguments in [*calls, ("expect",), *(("moment", k) for k in (0, 1, 4, 7))]:
        expected = getattr(true, method)(*arguments)
        np.testing.assert_allclose(getattr(fit, method)(*arguments), expected, rtol=1e-7)
    low, high = true.ppf([0.2, 0.7])
    for conditional in False, True:
        limits = {"lb": low, "ub": high, "conditional": conditional}
        assert fit.expect(math.sqrt, **limits) == pytest.approx(true.expect(math.sqrt, **limits))


def test_high_moments_and_growing_functions_follow_the_tail():
    fit = mb.fit_maxent([1], support=(0, inf))
    assert fit.moment(100) == pytest.approx(math.factorial(100), rel=1e-10)
    assert fit.expect(lambda x: math.exp(0.9 * x)) == pytest.approx(10, rel=1e-9)
    assert fit.expect(lb=500, conditional=True) == pytest.approx(501, rel=1e-10)
    assert fit.expect(math.log) == pytest.approx(-np.euler_gamma, rel=1e-8)
    assert fit.expect(lambda x: x > 1.234) == pytest.approx(math.exp(-1.234), rel=1e-7)
    assert fit.expect(ub=-1) == 0
    assert mb.fit_maxent([0.5]).moment(100) == pytest.approx(1 / 101, rel=1e-12)


@pytest.mark.parametrize(
    "function", [math.exp, lambda x: math.exp(0.999 * x - 60), lambda x: 1 / x]
)
def test_an_expectation_that_does_not_settle_is_refused(function):
    with pytest.raises(mb.NumericalError, match="`lb=`"):
        mb.fit_maxent([1], support=(0, inf)).expect(function)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.isf(2),
        lambda fit: fit.interval(95),
        lambda fit: fit.moment(1.5),
        lambda fit: fit.expect("x"),
        lambda fit: fit.expect(lambda x: [x, x]),
        lambda fit: fit.expect(lb=1, ub=0),
        lambda fit: fit.expect(lb=2, conditional=True),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(mb.InputError):
        call(mb.fit_maxent([0.4]))


def test_a_large_entropy_gap_does_not_excuse_lost_mass():
    narrow = normal(0.6, 1e-3, (0, 1))
    true = stats.triang(0.3)
    expected = (true.var() + (true.mean() - 0.6) ** 2) / 2e-6 + narrow.entropy() - 0.5
    assert narrow.entropy_gap(true) == pytest.approx(expected - true.entropy(), rel=1e-8)
    leaking = SimpleNamespace(logpdf=lambda x: true.logpdf(x) - 1e-3, cdf=true.cdf, ppf=true.ppf)
    with pytest.raises(NumericalError, match="singular"):
        narrow.entropy_gap(leaking)
