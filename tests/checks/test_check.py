import json
import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import beta

import momentbounds as mb
from momentbounds import InputError, check, fit_maxent
from momentbounds.checks import theorems
from momentbounds.checks.density_pair import Measured

NEAR = "norm(0.5, 0.25)", "norm(0.500002, 0.25)"


def verdicts(result):
    return {finding.name: finding.verdict for finding in result.findings}


def cut_normal(mean):
    return stats.truncnorm(-mean / 0.25, (1 - mean) / 0.25, mean, 0.25)


def test_close_normals_against_scipy():
    result = check(*NEAR, m=5)
    p, q = cut_normal(0.5), cut_normal(0.500002)
    crossing = 0.5 + (p.logpdf(0.5) - q.logpdf(0.5)) * 0.25**2 / 2e-6
    finding = result["theorem-3.1"]
    assert finding.measured.value == pytest.approx(2 * (p.cdf(crossing) - q.cdf(crossing)))
    assert finding.bound == pytest.approx(66.23090392 * result.gaps.moment_l1.value)
    assert finding.bound >= 2 * math.exp(3.5) * result.gaps.moment_l1.upper
    assert verdicts(result) == dict.fromkeys(verdicts(result), "holds") | {
        "corollary-4.2": "does not apply",
        "s14": "unsettled",  # both its sides are 0, up to rounding
        "s15-entropy-gap": "unsettled",
    }
    assert max(map(len, str(result).splitlines())) <= 100
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["violated"] is False


def test_drawn_samples_have_the_noise_of_their_size():
    squares = [
        check("uniform()", "uniform()", m=8, k=10_000, seed=seed).trial.moment_l2 ** 2
        for seed in range(12)
    ]
    assert np.mean(squares) == pytest.approx(2 * 8 / 10_000, rel=0.4)
    small = check(*NEAR, k=10_000)
    assert (small["theorem-3.2"].verdict, small["s4"].verdict) == ("does not apply", "holds")


def test_s1_needs_only_the_pairs_own_smoothness():
    result = check("norm(0.5, 0.14)", "norm(0.55, 0.14)")
    assert "(A2)" in result["theorem-3.1"].reason
    assert result["s1"].verdict == "holds"
    assert "vacuous" in result["s1"].reason


@pytest.mark.parametrize("rough", ["beta(0.5, 2)", "laplace(0.5)", "uniform(0.2, 0.3)"])
def test_nothing_applies_to_a_rough_density_however_close(rough):
    result = check(rough, rough)
    assert set(verdicts(result).values()) == {"does not apply"}
    assert result.gaps.l1.value == 0


def test_only_s12_applies_to_densities_that_touch_0():
    result = check("beta(2, 5)", "beta(3, 5)", m=6)
    assert [name for name, verdict in verdicts(result).items() if verdict == "holds"] == ["s12"]
    assert "at a zero" in result["s11"].reason
    # Both are polynomials of degree 6 or less, so the bound is their L2 distance.
    l2 = math.sqrt(900 * beta(3, 9) - 6300 * beta(4, 9) + 11025 * beta(5, 9))
    assert result["s12"].bound == pytest.approx(l2)
    assert result["s12"].inputs["r"] == 7
    cross = stats.beta(2, 5).cdf(2 / 7) - stats.beta(3, 5).cdf(2 / 7)
    assert result["s12"].measured.value == pytest.approx(2 * cross)


def test_s11_s12_and_s14_take_the_best_order_of_the_derivative():
    # p = 2/3 (1 + x). The r-th derivative of log p has the squared norm below.
    result = check(stats.trapezoid(1, 1, -1, 2), "uniform()", m=4)
    norms = {
        r: math.factorial(r - 1) * math.sqrt((1 - 2 ** (1 - 2 * r)) / (2 * r - 1))
        for r in range(1, 6)
    }
    given = {"m": 4, "d": 1, "c": math.log(3 / 2), "gap_l2": 1 / math.sqrt(27)}
    bounds = {r: mb.statement("s11").evaluate(**given, r=r, c_r=x).total for r, x in norms.items()}
    assert result["s11"].inputs["r"] == min(bounds, key=bounds.get)
    assert result["s11"].bound == pytest.approx(min(bounds.values()))
    assert result["s12"].bound == pytest.approx(given["gap_l2"])
    assert result["s14"].measured == result.gaps.fitted.entropy_gap
    assert (result["s14"].verdict, result["s14"].ratio > 0.01) == ("holds", True)


def test_the_report_leads_with_the_best_constants_and_keeps_the_superseded_ones(shrink):
    result = check(*NEAR)
    rows = [line.split()[0] for line in str(result).splitlines() if line.endswith("holds")]
    assert rows[:6] == ["S6", "S11", "S15", "S12", "S8", "S10"]
    assert not {"S1", "S2"} & {*rows}
    for better, worse in ("s6", "s1"), ("s8-tv-cmd", "s2"), ("s10", "lemma-3.8"):
        assert result[better].bound < result[worse].bound
    shrink("s1", 100)
    assert "S1: above the bound" in str(check(*NEAR))


def test_epsilon_is_tested_against_the_entropy_gap():
    pair = "cauchy(0.5, 2)", "cauchy(0.6, 2)"
    assert check(*pair, m=3)["s1"].verdict == "holds"
    assert "(A1)" in check(*pair, m=3, epsilon=0)["s1"].reason
    assert check(*NEAR, epsilon=0)["s1"].verdict == "holds"
    assert check(*NEAR, epsilon=0.02)["s1"].bound == pytest.approx(0.4, rel=1e-3)


def test_fitted_densities_and_lists_in_other_units():
    slope = 0.03
    fits = fit_maxent([[15], [15]], support=(10, 20))
    result = check(fits, ["uniform(10, 10)", stats.expon(10, 1 / slope)], m=3)
    mass = 1 - math.exp(-10 * slope)
    assert result.gaps.kl.value == pytest.approx(math.log(mass / (10 * slope)) + 5 * slope)


def test_only_densities_can_violate_a_bound(shrink):
    for name in ("s1", "s4"):
        shrink(name, 100)
    exact = check(*NEAR)
    assert (exact["s1"].verdict, exact["s4"].verdict) == ("violated", "unsettled")
    sampled = check(np.linspace(0, 1, 500), "norm(0.5, 1)")
    assert sampled["s1"].ratio > 1
    assert sampled["s1"].verdict == "unsettled"
    assert not sampled.violated


def test_samples_estimate_the_gap_of_their_densities():
    levels = (np.arange(4000) + 0.5) / 4000
    samples = cut_normal(0.5).ppf(levels), cut_normal(0.6).ppf(levels)
    result = check(*samples, support=(0, 1))
    exact = check("norm(0.5, 0.25)", "norm(0.6, 0.25)").gaps.l1.value
    assert result.estimated
    assert result["s1"].measured.value == pytest.approx(exact, rel=1e-3)
    assert not any(assumption.settled for assumption in result.assumptions)
    assert "holds" not in verdicts(result).values()
    assert [result[name].bound for name in ("s11", "s12", "s13", "s14")] == [None] * 4


@pytest.mark.parametrize(("values", "reason"), [([0.7] * 9, "constant"), ([0, 1] * 9, "no fit")])
def test_a_sample_without_a_density_is_explained(values, reason):
    result = check(values, values)
    assert set(verdicts(result).values()) == {"does not apply"}
    assert reason in str(result)


def test_turbine_years_are_far_past_the_thresholds(shared_data):
    years = [shared_data / "gas_turbine" / f"gt_{year}.csv" for year in (2011, 2012)]
    result = check(*years, columns=["AT", "AP", "AH"])
    assert "times the threshold" in result["theorem-3.1"].reason
    assert 0.1 < result.gaps.fitted.l1.value <= math.sqrt(2 * result.gaps.fitted.kl.value)


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        (NEAR, {"m": 1}, "`m=`"),
        (NEAR, {"epsilon": math.nan}, "`epsilon=`"),
        (NEAR, {"columns": ["a"]}, "for samples"),
        ((NEAR, NEAR[0]), {}, "d = 2"),
        (([NEAR[0], 3], NEAR), {}, "only densities"),
    ],
)
def test_bad_input(pair, options, message):
    with pytest.raises(InputError, match=message):
        check(*pair, **options)


def test_the_default_support_does_not_cut_away_most_of_a_distribution():
    with pytest.raises(InputError, match="outside the default support 0:1"):
        check("norm(5, 1)", "norm(6, 1)")


@pytest.mark.parametrize(
    ("value", "error", "verdict"),
    [
        (0.3, 0.05, "holds"),
        (0.3, 0.2, "unsettled"),
        (0.9, 0.6, "unsettled"),
        (0.5, 0.05, "violated"),
    ],
)
def test_a_verdict_needs_the_whole_error_bar_on_one_side(value, error, verdict):
    bound = mb.statement("theorem-3.1").evaluate(m=5, gap=0, epsilon=0.02)  # sqrt(8 eps) = 0.4
    assert theorems.judge("theorem-3.1", bound, Measured(value, error)).verdict == verdict


@pytest.mark.parametrize("m", [3, 5])
def test_pairs_are_in_the_class_reach_every_threshold_and_violate_nothing(m):
    sweep = mb.sweep(25, m=m)
    assert sweep.in_class == 20  # every fifth pair is drawn beyond the class
    assert len(sweep.kinds) == 5
    applied = {tally.name: tally.applied for tally in sweep.tallies}
    assert applied["s12"] == 25 == applied["s11"] + sweep.kinds["that touch 0"]
    assert not sweep.violated
    assert all(tally.applied >= 4 and 0 < tally.largest_ratio < 1 for tally in sweep.tallies)


def test_bounds_made_too_small_are_caught(shrink):
    names = ("theorem-3.1", "corollary-4.2", "s1", "s2", "lemma-3.8", "s6", "s11", "s12", "s14")
    for name in names:
        shrink(name, 50 if name == "lemma-3.8" else 5)
    sweep = mb.sweep(40, m=5)
    assert {each.finding.name for each in sweep.violations} == set(names)
    assert "Violated: " in str(sweep)


def test_ratios_are_split_by_entropy_gap():
    sweep = mb.sweep(20, m=5)
    tallies = {tally.name: tally for tally in sweep.tallies}
    assert tallies["s1"].applied_without_gap == sweep.kinds["with no entropy gap"]
    # With no gap, S1 proves a factor of 10.22 where Theorem 3.1 has 66.23.
    theorem = tallies["theorem-3.1"]
    assert theorem.largest_without_gap < 10.22 / 66.23 < theorem.largest_with_gap
    assert theorem.largest_ratio == theorem.largest_with_gap
