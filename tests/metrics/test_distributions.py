"""Hard cases among SciPy's distributions; benchmarks/scipy_families.py sweeps them all."""

import math

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics import joint


@pytest.mark.parametrize("half", [stats.truncnorm(0, np.inf), "truncnorm(0, inf)"])
def test_an_infinite_parameter_is_accepted_where_it_has_a_meaning(half):
    assert mb.distance(half, stats.norm(), "tv").value == pytest.approx(0.5)


@pytest.mark.parametrize("text", ["norm(inf, 1)", "norm(0, inf)", "poisson(inf)", "gamma(inf)"])
def test_an_infinite_parameter_is_refused_elsewhere(text):
    with pytest.raises(InputError, match="out of range"):
        mb.distance(text, "norm(0, 1)", "tv")


def test_the_new_style_is_accepted():
    assert mb.distance(stats.Normal(mu=1), stats.norm(), "kl").value == pytest.approx(0.5)
    assert mb.distance(2 * stats.Normal() + 3, "norm(0, 2)", "wasserstein").value == pytest.approx(
        3
    )
    coins = mb.distance(stats.Binomial(n=2, p=0.5), stats.bernoulli(0.5), "tv")
    assert coins.value == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (stats.Normal, "needs its parameters"),
        (stats.Normal(mu=[0, 1]), "array parameters"),
        (stats.gamma([1, 2]), "array parameters"),
        (stats.poisson_binom([[0.1, 0.5], [0.2, 0.5]]), "array parameters"),
        (stats.Normal(sigma=-1), "out of range"),
        (stats.vonmises(2), "vonmises_line"),
    ],
)
def test_what_is_not_one_distribution_on_the_line_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        mb.distance(given, stats.norm(), "tv")


@pytest.mark.parametrize("shapes", [(2, 0.05), (2, 0.02), (0.05, 2), (2, 0.3)])
@pytest.mark.parametrize("shift", [0, 3])
def test_a_pole_gives_the_finite_divergence_or_a_refusal(shapes, shift):
    found = mb.distances(stats.beta(*shapes, shift), stats.uniform(shift), ["kl", "kolmogorov"])
    if "kl" in found.skipped:
        assert min(shapes) < 0.1
    else:
        gap = abs(found["kl"].value + stats.beta(*shapes).entropy())
        assert gap <= found["kl"].error + 1e-6 < math.inf


@pytest.mark.parametrize(
    ("p", "q", "metric", "reason"),
    [
        ("norm(0, 1)", "uniform(0, 1)", "kl", "supports differ"),
        ("poisson(3)", "binom(2000, 0.0015)", "kl", "supports differ"),
        (mb.Discrete([0, 1]), mb.Discrete([0, 2]), "chi2", "supports differ"),
        ("cauchy(0, 1)", "norm(0, 1)", "wasserstein", "diverges"),
        ("beta(0.4, 1)", "uniform(0, 1)", "chi2", "diverges"),
    ],
)
def test_an_infinite_distance_gives_its_reason(p, q, metric, reason):
    found = mb.distance(p, q, metric)
    assert found.value == math.inf
    assert reason in found.method


@pytest.mark.parametrize(("shape", "metric"), [(-1, "kl"), (-0.5, "wasserstein")])
def test_a_density_that_scipy_floors_far_out_gives_no_false_infinity(shape, metric):
    other = stats.cauchy(1, 5) if metric == "kl" else stats.norm()
    with pytest.raises(NumericalError, match="stops falling"):
        mb.distance(stats.tukeylambda(shape), other, metric)


def test_densities_that_cross_beside_a_zero_give_no_false_infinity():
    def pair(shift):
        p = stats.dgamma(1.1023326088288166, shift, 0.2)
        width = p.ppf(0.75) - p.ppf(0.25)
        return mb.distances(p, stats.cauchy(shift + width / 3, width), ["kl", "tv"])

    moved = pair(-70.3)
    assert "kl" in moved.skipped or moved["kl"].value == pytest.approx(pair(0)["kl"].value)


def test_an_overflow_between_atoms_is_not_called_infinite():
    p, q = mb.Discrete([0, 1]), mb.Discrete([0, 1], [1, 1e-320])
    with pytest.raises(NumericalError, match="finite"):
        mb.distance(p, q, "chi2")


def test_a_family_converted_to_the_new_style_has_quantiles_far_in_its_tails():
    converted = stats.make_distribution(stats.bradford)(c=0.3)
    found = mb.distance(converted, stats.uniform(), "kl")
    assert found.value == pytest.approx(-stats.bradford(0.3).entropy())


def test_a_family_whose_parameter_is_a_list_is_one_distribution():
    found = mb.distances(stats.poisson_binom([0.5, 0.5], loc=1), stats.binom(2, 0.5), ["tv"])
    assert found["tv"].value == pytest.approx(0.5)
    assert found.source == "poisson_binom([0.5, 0.5], loc=1)"


def test_a_fractional_shift_loses_no_atom():
    found = mb.distance(stats.poisson(3, loc=0.1), stats.poisson(4, loc=0.1), "kl")
    assert found.value == pytest.approx(3 * math.log(3 / 4) + 1)


def test_a_heavy_discrete_tail_is_refused_before_its_median_is_sought(monkeypatch):
    monkeypatch.setattr(type(stats.zipf), "_ppf", lambda *_: pytest.fail("sought a quantile"))
    with pytest.raises(InputError, match="two million points"):
        mb.distance("zipf(1.01)", "zipf(1.5)", "tv")


@pytest.mark.parametrize(
    ("shape", "metric", "limit"),
    [
        ((2, 5001), "coral", "5,000"),
        ((25_001, 1), "mmd", "50,000"),
        ((2, 500), "polynomial", "mono"),
    ],
)
def test_limits_are_checked_before_the_work(monkeypatch, shape, metric, limit):
    monkeypatch.setattr(joint, "_measured", lambda *_: pytest.fail("began the work"))
    monkeypatch.setattr(joint, "_pooled_spread", lambda *_: pytest.fail("began the work"))
    rows = np.random.default_rng(0).random(shape)
    with pytest.raises(InputError, match=limit):
        mb.distance(mb.Discrete(rows), mb.Discrete(rows + 1), metric)


@pytest.mark.parametrize(
    ("text", "mean"),
    [("beta(2, 5)", 2 / 7), (" norm(loc=-0.5, scale=2e-1) ", -0.5), ("stats.uniform()", 0.5)],
)
def test_text_becomes_a_distribution_and_back(text, mean):
    found = mb.distances(text, [-1], ["mmd"], kernel="linear")
    assert found["mmd"].value == pytest.approx(mean + 1)
    assert mb.distance(found.source, text, "kolmogorov").value == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("normal(0, 1)", "did you mean 'norm'"),
        ("describe(1)", "no distribution"),
        ("beta(2)", r"write beta\(a, b, loc=0, scale=1\)"),
        ("norm(0, -1)", "out of range"),
        ("norm(1e999)", "out of range"),
        ("poisson(3)", "discrete"),
        ("norm(abs(1))", "plain numbers"),
        ("norm(1)(2)", "plain numbers"),
        ("norm(0, 1", "plain numbers"),
    ],
)
def test_bad_text_names_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        mb.check(text, "uniform()")
