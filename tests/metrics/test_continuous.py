from math import e, exp, inf, log, pi, sqrt

import numpy as np
import pytest
from scipy import optimize, special, stats

import momentbounds as mb
from momentbounds import Discrete, DivergenceGenerator, InputError, NumericalError

N, U, B = stats.norm, stats.uniform, stats.beta
CDF_METRICS = ["kolmogorov", "discrepancy", "levy", "prokhorov", "wasserstein"]


def measure(p, q, metric, **options):
    found = mb.distance(p, q, metric, **options)
    return found.value, found.error


def shifted_normals(shift):
    tv = special.erf(shift / sqrt(8))
    levy = optimize.brentq(lambda r: special.erf((shift - r) / sqrt(8)) - r, 0, 1, xtol=1e-18)
    return {
        "kolmogorov": tv,
        "discrepancy": tv,
        "tv": tv,
        "levy": levy,
        "prokhorov": levy,
        "wasserstein": shift,
        "hellinger": sqrt(-2 * np.expm1(-(shift**2) / 8)),
        "kl": shift**2 / 2,
        "chi2": np.expm1(shift**2) if shift < 20 else inf,
        "separation": 1,
    }


CLOSED_FORMS = [
    *((N(), N(shift), shifted_normals(shift)) for shift in (1e-9, 1, 12, 1e4)),
    (N(5e-7, 1e-6), N(0, 1e-6), {"kl": 0.125, "chi2": exp(0.25) - 1, "wasserstein": 5e-7}),
    (N(0, 2), N(), {"chi2": inf, "separation": 0.5, "wasserstein": sqrt(2 / pi)}),
    (N(0, 1.41), N(), {"chi2": 1 / (1.41 * sqrt(2 - 1.41**2)) - 1}),
    (N(0, 1.42), N(), {"chi2": inf}),
    (N(0.3, 1e-5), N(), {"kl": log(1e5) + (1e-10 + 0.09 - 1) / 2}),
    (N(), stats.laplace(), {"kl": log(2) + sqrt(2 / pi) - log(2 * pi * e) / 2}),
    (N(), U(-50, 100), {"kl": inf, "chi2": inf}),
    (U(), U(0, 2), {"kl": log(2), "chi2": 1, "tv": 0.5, "levy": 1 / 3, "prokhorov": 1 / 3}),
    (U(0, 2), U(), {"kl": inf, "separation": 0.5, "hellinger": sqrt(2 - sqrt(2))}),
    (U(), U(3), {"hellinger": sqrt(2), "wasserstein": 3, "prokhorov": 1, "separation": 1}),
    (stats.expon(), stats.expon(0, 2), {"kl": log(2) - 0.5, "chi2": 1 / 3, "kolmogorov": 0.25}),
    (stats.expon(0, 2), stats.expon(), {"chi2": inf, "separation": 0.5}),
    (stats.cauchy(), N(), {"wasserstein": inf, "kl": inf}),
    (stats.cauchy(), stats.cauchy(0, 1.001), {"wasserstein": inf}),
    (stats.cauchy(), stats.cauchy(1), {"wasserstein": 1, "kl": log(1.25), "chi2": 0.5}),
    (stats.cauchy(), stats.cauchy(1), {"separation": (sqrt(5) - 1) / 2}),
    (stats.pareto(1.1), stats.pareto(3), {"wasserstein": 11 - 1.5}),
    (B(0.5, 0.5), U(), {"kl": log(4 / pi), "chi2": inf, "separation": 1 - 2 / pi}),
    (B(0.5, 0.5), U(), {"hellinger": sqrt(2 - 2 * special.beta(0.75, 0.75) / sqrt(pi))}),
    (B(0.1, 1), U(), {"kl": log(0.1) + 9}),
    (U(), B(2, 2), {"kl": 2 - log(6), "chi2": inf, "wasserstein": 1 / 16}),
    (N(), stats.dgamma(2), {"chi2": inf}),
    (Discrete([0]), N(), {"kolmogorov": 0.5, "discrepancy": 1, "wasserstein": sqrt(2 / pi)}),
    (U(), Discrete([0.5]), {"levy": 0.25, "prokhorov": 1 / 3, "tv": 1, "kl": inf, "chi2": inf}),
    (Discrete([0]), stats.cauchy(), {"wasserstein": inf, "hellinger": sqrt(2), "separation": 1}),
    (Discrete([0]), stats.pareto(1.5), {"wasserstein": 3}),
]


@pytest.mark.parametrize(("p", "q", "expected"), CLOSED_FORMS)
def test_closed_forms_lie_within_a_small_stated_error(p, q, expected):
    for name, truth in expected.items():
        value, error = measure(p, q, name)
        if truth == inf:
            assert value == inf, name
        else:
            assert abs(value - truth) <= error + 1e-15 * truth, name
            assert error <= 1e-8 * max(truth, 1), name


@pytest.mark.parametrize("a", [0.1, 0.2, 0.3, 0.7])
def test_a_pole_that_floats_cannot_reach_has_an_honest_error(a):
    value, error = measure(B(1, a), U(), "kl")
    assert abs(value - (log(a) + 1 / a - 1)) <= error < 1e-2


@pytest.mark.parametrize("p", [B(0.5, 3), N(0.5, 0.1), Discrete([0.1, 0.4, 0.4, 2], [1, 2, 3, 1])])
def test_fine_discretisations_agree(p):
    levels, q = (np.arange(20_000) + 0.5) / 20_000, stats.dweibull(3, 0.5, 0.3)
    coarse = (p if isinstance(p, Discrete) else Discrete(p.ppf(levels)), Discrete(q.ppf(levels)))
    for name in CDF_METRICS:
        assert measure(p, q, name)[0] == pytest.approx(measure(*coarse, name)[0], abs=2e-4)


def test_a_fitted_density_is_at_no_distance_from_its_closed_form():
    fitted = mb.fit_maxent([stats.truncexpon(2).mean()], support=(0, 2))
    for name in [*CDF_METRICS, "tv", "hellinger", "separation", "kl", "chi2"]:
        assert measure(fitted, stats.truncexpon(2), name)[0] < 1e-11, name


@pytest.mark.parametrize(
    ("p", "q"), [(N(), N(1, 2)), (N(0, 2), N()), (U(0, 2), U()), (U(), U(0, 2))]
)
def test_f_divergence_gives_the_named_ones(p, q):
    for f, named in [
        (lambda t: t * np.log(t), measure(p, q, "kl")[0]),
        (lambda t: (t - 1) ** 2, measure(p, q, "chi2")[0]),
        (lambda t: abs(t - 1) / 2, measure(p, q, "tv")[0]),
        (lambda t: -np.log(t), measure(q, p, "kl")[0]),
    ]:
        assert measure(p, q, "f-divergence", f=f)[0] == pytest.approx(named, abs=1e-8)


def test_a_given_limit_of_f_is_used():
    slow = DivergenceGenerator(lambda t: 1 - t**0.99, at_zero=1, slope_at_infinity=0)
    assert measure(Discrete([0]), N(), "f-divergence", f=slow)[0] == 1


def test_divergence_hidden_by_underflow_is_not_a_finite_number():
    with pytest.raises(NumericalError, match="underflows"):
        measure(stats.laplace(), N(0, 1000), "chi2")


@pytest.mark.parametrize("p", [stats.norm, N(0, -1), N([0, 1]), Discrete([[0, 1]])])
def test_unusable_sides_are_refused(p):
    with pytest.raises(InputError):
        measure(p, N(), "tv")


@pytest.mark.parametrize(("shift", "ruled"), [(0.9, False), (1.9, True)])
def test_the_share_of_the_tails_decides_whether_chi2_is_unreliable(shift, ruled):
    # For N(s, 1) against N(0, 1), chi2 = exp(s^2) - 1, and it arises as N(2s, 1) is distributed.
    rows = N().ppf((np.arange(2000) + 0.5) / 2000)
    found = mb.distance(stats.truncnorm(-8, 7, shift), rows, "chi2", m=2, support=(-9, 9))
    assert found.value == pytest.approx(np.expm1(shift**2), rel=0.05)
    assert ("unreliable" in found.method) == ruled


def test_only_the_column_with_unlike_tails_is_marked():
    levels = (np.arange(2000) + 0.5) / 2000
    p = np.column_stack([stats.beta(1, 5).ppf(levels), stats.norm(0, 2).ppf(levels)])
    q = np.column_stack([levels, stats.norm(0, 1).ppf(levels)])
    both = mb.distance(p, q, "chi2")
    assert min(both.per_column.values()) > 1
    assert f"unreliable in {list(both.per_column)[1]}:" in both.method
    assert "unreliable" not in mb.distance(p[:, 0], q[:, 0], "chi2").method
    assert "unreliable" not in mb.distance(p, q, "kl").method


def test_a_gap_inside_the_support_makes_kl_infinite():
    gapped = stats.rv_histogram(([1, 0, 1], [0, 0.2, 0.3, 1]), density=False).freeze()
    found = mb.distance(U(), gapped, "kl")
    assert found.value == inf
    assert "supports differ" in found.method
