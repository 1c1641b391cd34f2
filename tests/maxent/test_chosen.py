"""Fits on an interval to chosen orders and to moments with errors."""

import numpy as np
import pytest
import sympy
from scipy import integrate, optimize, special, stats

import momentbounds as mb
from momentbounds import ImpossibleMomentsError, InputError

NODES, WEIGHTS = (part / 2 for part in special.roots_legendre(400))
NODES = NODES + 0.5


def raw(pdf, order, low=0, high=1):
    return integrate.quad(lambda x: x**order * pdf(x), low, high, epsabs=1e-13, epsrel=1e-12)[0]


def family_member(terms, low=0, high=1):
    def kernel(x):
        return np.exp(sum(c * x**order for order, c in terms.items()))

    mass = raw(kernel, 0, low, high)
    return lambda x: kernel(x) / mass


@pytest.mark.parametrize("seed", range(8))
def test_recovers_a_family_of_chosen_orders(seed):
    rng = np.random.default_rng(seed)
    orders = rng.choice(np.arange(2, 8), rng.integers(1, 4), replace=False).tolist()
    pdf = family_member({order: rng.normal(0, 3) for order in orders}, -1, 1.2)
    moments = {order: raw(pdf, order, -1, 1.2) for order in orders}
    fit, x = mb.fit_maxent(moments, support=(-1, 1.2)), np.linspace(-1, 1.2, 9)
    assert fit.pdf(x) == pytest.approx(pdf(x), rel=1e-6, abs=1e-9)
    assert {j: raw(fit.pdf, j, -1, 1.2) for j in orders} == pytest.approx(moments, abs=1e-8)


def test_recovers_two_peaks_from_even_orders():
    pdf, x = family_member({2: 60, 4: -120}, -1, 1), np.linspace(-1, 1, 21)
    fit = mb.fit_maxent({j: raw(pdf, j, -1, 1) for j in (4, 2)}, support=(-1, 1))
    assert fit.pdf(x) == pytest.approx(pdf(x), rel=1e-6)
    assert fit.pdf(0.5) > 1000 * fit.pdf(0)


def test_the_second_moment_alone_gives_a_half_normal():
    fit, x = mb.fit_maxent({2: 4}, support=(0, 100)), np.array([0, 1, 5.0])
    assert fit.pdf(x) == pytest.approx(stats.halfnorm(scale=2).pdf(x), rel=1e-8)


def test_chosen_orders_far_from_zero_keep_their_digits():
    known = {1: "1000000.3", 3: 10**18 + 9 * 10**11 + 300000}
    fit = mb.fit_maxent(known, support=(10**6, 10**6 + 1))
    # E[(a + u)^3] = a^3 + 3 a^2 E[u] + 3 a E[u^2] + E[u^3], so E[u^2] is 0.1 - E[u^3] / 3e6.
    assert fit.std() ** 2 + 0.3**2 == pytest.approx(0.1, abs=1e-7)


def test_central_moments_by_order():
    fit = mb.fit_maxent({1: 20, 2: 25, 4: 2500}, basis="central", support=(0, 50))
    assert raw(lambda x: (x - 20) ** 4 * fit.pdf(x), 0, 0, 50) == pytest.approx(2500, rel=1e-9)
    assert [each.fitted for each in fit.moments] == pytest.approx([20, 25, 2500])


def test_all_orders_without_errors_are_the_plain_fit():
    plain = mb.fit_maxent([0.4, 0.2]).to_dict()
    assert mb.fit_maxent({2: 0.2, 1: 0.4}).to_dict() == plain
    assert mb.fit_maxent([0.4, 0.2], errors=0).to_dict() == plain


@pytest.mark.parametrize(("error", "mean"), [(0.1, 0.7), (0.29, 0.51), (0.4, 0.5), (1e30, 0.5)])
def test_a_mean_moves_towards_the_uniform_as_far_as_its_error_allows(error, mean):
    fit = mb.fit_maxent([0.8], errors=[error])
    assert fit.entropy() == pytest.approx(mb.fit_maxent([mean]).entropy(), abs=1e-12)
    assert (fit.mean(), fit.moments[0].fitted) == pytest.approx((mean, mean))


def greatest_entropy(values, errors):
    """The dual, split into the positive and the negative parts of its multipliers."""
    m = len(values)
    powers = NODES[:, None] ** np.arange(1, m + 1) - values

    def dual(parts):
        masses = special.softmax(exponents := powers @ (parts[:m] - parts[m:]) + np.log(WEIGHTS))
        slope, both = masses @ powers, np.r_[errors, errors]
        return special.logsumexp(exponents) + parts @ both, np.r_[slope, -slope] + both

    options = {"ftol": 1e-16, "gtol": 1e-12, "maxcor": 30}
    bounds = [(0, None)] * (2 * m)
    return optimize.minimize(dual, np.zeros(2 * m), jac=True, bounds=bounds, options=options).fun


@pytest.mark.parametrize("seed", range(10))
def test_errors_give_the_greatest_entropy_within_them(seed):
    rng = np.random.default_rng(seed)
    m, shapes = 2 + seed % 4, rng.uniform(0.5, 8, (2, 2))
    values = np.array([stats.beta(*shapes).moment(j).mean() for j in range(1, m + 1)])
    errors = rng.uniform(0.001, 0.01, m) * (np.arange(m) != seed % 7)
    fit = mb.fit_maxent(values, errors=errors)
    found = np.array([raw(fit.pdf, j) for j in range(1, m + 1)])
    assert (np.abs(found - values) <= errors + 1e-10).all()
    assert fit.entropy() == pytest.approx(greatest_entropy(values, errors), abs=1e-7)


def test_errors_rescue_rounded_moments():
    rounded = [round(stats.beta(2, 5).moment(j), 2) for j in range(1, 6)]
    with pytest.raises(ImpossibleMomentsError, match="errors="):
        mb.fit_maxent(rounded)
    assert mb.fit_maxent(rounded, errors=0.005).mean() == pytest.approx(2 / 7, abs=0.01)


@pytest.mark.parametrize("errors", [None, 0.002])
def test_a_fitted_cdf_lies_in_the_envelope(errors):
    moments, x = [0.3, 0.12, 0.06], np.linspace(0.02, 0.9, 12)
    lower, upper = mb.MomentClass(moments, errors=errors, support=(0, 1)).envelope(x)
    cdf = mb.fit_maxent(moments, errors=errors).cdf(x)
    assert (lower <= cdf).all()
    assert (cdf <= upper).all()


def test_each_column_takes_its_own_errors():
    fit = mb.fit_maxent([[0.8], [0.1]], errors=[[0.1], [0.2]])
    assert [p.mean() for p in fit.marginals] == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(
    ("moments", "options"),
    [({2: 1.5}, {}), ({1: 0.5, 3: 0.1}, {}), ([0.5, 0.24], {"errors": 0.001}), ({3: 1e200}, {})],
)
def test_impossible_moments(moments, options):
    with pytest.raises(ImpossibleMomentsError, match="no distribution"):
        mb.fit_maxent(moments, **options)


@pytest.mark.parametrize(
    ("moments", "options", "message"),
    [
        ({}, {}, "between 1 and 24"),
        ({0: 1, 1: 0.5}, {}, "whole number from 1"),
        ({1.5: 0.5}, {}, "whole number from 1"),
        ({2: np.nan}, {}, "moment 2"),
        ([0.5, 0.3], {"errors": [0.1]}, "each of the 2"),
        ([0.5, 0.3], {"errors": -0.1}, "negative"),
        ([0.5, 0.3], {"errors": {3: 0.1}}, "not given"),
        ([0.5, 0.03], {"errors": 0.01, "basis": "central"}, "need the mean"),
        ({2: 0.03}, {"basis": "central"}, "need the mean"),
        ({2: 0.3}, {"digits": 30}, "digits"),
    ],
)
def test_bad_input(moments, options, message):
    with pytest.raises(InputError, match=message):
        mb.fit_maxent(moments, **options)


@pytest.mark.parametrize("support", [(0, 1), (0, np.inf)])
@pytest.mark.parametrize("errors", [1e-300, [0, 1e-320], "1e-400"])
def test_errors_too_small_for_floats_give_the_exact_fit(support, errors):
    exact = mb.fit_maxent([0.5, 0.3], support=support)
    fit = mb.fit_maxent([0.5, 0.3], support=support, errors=errors)
    assert fit.entropy() == pytest.approx(exact.entropy(), abs=1e-10)


def test_a_series_of_errors_is_not_matched_to_the_wrong_orders():
    pd = pytest.importorskip("pandas")
    moments = {1: 0.5, 3: 0.2}
    with pytest.raises(InputError, match="to_dict"):
        mb.fit_maxent(moments, errors=pd.Series({3: 0.01, 1: 0}))
    for errors in pd.Series({1: 0, 3: 0.01}), pd.Series([0, 0.01]):
        assert mb.fit_maxent(moments, errors=errors).moment(3) == pytest.approx(0.21)


def test_a_series_is_no_list_if_its_index_names_other_orders():
    pd = pytest.importorskip("pandas")
    for moments in {1: 0.5, 3: 0.3}, {2: 0.3}, {2: 0.3, 1: 0.5}:
        with pytest.raises(mb.InputError, match="to_dict"):
            mb.fit_maxent(pd.Series(moments))
    for index in None, [1, 2], ["mean", "square"]:
        assert mb.fit_maxent(pd.Series([0.5, 0.3], index)).moment(2) == pytest.approx(0.3)


@pytest.mark.parametrize("support", [(0, 4), "0:4", (0, "oo"), (0, sympy.oo), "0:inf"])
@pytest.mark.parametrize(
    ("spelt", "moments", "errors"),
    [
        ([1, None, 5], {1: 1, 3: 5}, None),
        ([1, "?", 5, None], {1: 1, 3: 5}, None),
        ([1, (1.25, 1.75)], [1, 1.5], [0, 0.25]),
        (["0.75:1.25", "1.25:1.75"], [1, 1.5], 0.25),
    ],
)
def test_every_spelling_gives_the_same_fit(spelt, moments, errors, support):
    expected = mb.fit_maxent(
        moments, errors=errors, support=(0, 4 if "4" in str(support) else np.inf)
    )
    assert mb.fit_maxent(spelt, support=support).to_dict() == expected.to_dict()


def test_columns_and_cross_moments_take_those_spellings_too():
    columns = mb.fit_maxent([[(0.7, 0.9), None], [None, 4]], support="0:1,0:oo").marginals
    assert (columns[0].mean(), columns[1].moment(2)) == pytest.approx((0.7, 4))
    means = {(1, 0): 0.5, (0, 1): 0.5}
    joint = mb.fit_maxent({(2, 0): None, (1, 1): (0.28, 0.32)} | means, support="0:1")
    assert joint.entropy() == pytest.approx(mb.fit_maxent(means | {(1, 1): 0.28}).entropy())


def test_a_range_needs_both_ends():
    with pytest.raises(InputError, match="both ends"):
        mb.fit_maxent([0.5, (0.3, None)])
