"""Distances between two classes, against reference values and `mb.distance` on their members."""

import json
import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb
from momentbounds.brackets.distance_proofs import ChebyshevProof, StaircaseProof, limits_at
from momentbounds.brackets.piecewise import Piece
from momentbounds.core.errors import InputError

METRICS = ("kolmogorov", "levy", "wasserstein", "tv")
HALF_LINE, LINE = (0, math.inf), (-math.inf, math.inf)


def beta(a, b, m, support=(0, 1), **options):
    moments = [math.prod(Fraction(a + i, a + b + i) for i in range(j + 1)) for j in range(m)]
    return mb.MomentClass(moments, support=support, **options)


def like(rows, m, support=(0, 1), **options):
    moments = [sum(Fraction(x) ** j for x in rows) / len(rows) for j in range(1, m + 1)]
    return mb.MomentClass(moments, support=support, **options)


def atoms(rows):
    points, counts = np.unique(rows, return_counts=True)
    return mb.Discrete(points, counts / len(rows))


def measured(pair, metric):
    return float(mb.distance(*pair, metric))


@cache
def apart(metric):
    return beta(2, 5, 2).distance(beta(4, 3, 2), metric)


def test_least_tv_of_two_betas():
    found = beta(2, 5, 5).distance(beta(2, 4, 5), "tv")
    assert (round(found.lower, 4), found.upper) == (0.0905, 1)
    assert found.lower_gap < 1e-5
    assert found.verify()


def test_greatest_kolmogorov_with_the_uniform_moments():
    found = beta(1, 1, 5).distance(beta(1, 1, 5), "kolmogorov")
    assert found.lower == 0
    assert Fraction(4, 9) <= Fraction(found.upper) < 4 / 9 + 1e-7
    assert found.gap < 1e-7
    assert found.verify()


def test_greatest_wasserstein_with_the_uniform_moments():
    found = beta(1, 1, 5).distance(beta(1, 1, 5), "wasserstein")
    assert found.upper == pytest.approx(math.pi / 12)
    assert found.verify()
    assert 0.18175 < measured(found.upper_witness, "wasserstein") < found.upper
    for member in found.upper_witness:
        moments = [member.masses @ member.points**j for j in range(1, 6)]
        assert moments == pytest.approx([1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6], abs=1e-7)


def test_two_means_alone():
    """Wasserstein is least for a shift, and greatest for a constant against a coin."""
    found = mb.MomentClass(["1/2"], support=(0, 1)).distance(
        mb.MomentClass(["1/4"], support=(0, 1)), "wasserstein"
    )
    assert found.lower == pytest.approx(1 / 4)
    assert found.upper >= 1 / 2


def test_chebyshev_bound_holds_for_random_atoms():
    rng = np.random.default_rng(0)
    for m in range(1, 13):
        x, y = rng.integers(0, 5, (2, 1 + m % 3)) * 1.0
        models = like(x, m, support=(0, 4)).model, like(y, m, support=(0, 4)).model
        assert stats.wasserstein_distance(x, y) <= ChebyshevProof(models, m).bound


@pytest.mark.parametrize("metric", ["kolmogorov", "levy", "wasserstein"])
def test_a_coarse_grid_covers_what_lies_between_its_points(metric):
    models = like([0.3], 2).model, like([0.4], 2).model
    points = tuple(Fraction(i, 4) for i in range(5))
    proof = StaircaseProof(models, metric, points, *limits_at(models, points))
    assert proof.bound >= measured((atoms([0.3]), atoms([0.4])), metric) - 1e-12


def sketched(rows, **options):
    return mb.MomentClass.of(mb.sketch(rows, m=1, **options))


CASES = {
    "interval": lambda x, y: (x, y, like(x, 3), like(y, 2)),
    "two supports": lambda x, y: (x, y + 0.5, like(x, 2), like(y + 0.5, 2, support=(0.5, "5/3"))),
    "half-line": lambda x, y: (x, y, like(x, 2, support=HALF_LINE), like(y, 2)),
    "line": lambda x, y: (x, y, like(x, 2, support=LINE), like(y, 2, support=LINE)),
    "errors": lambda x, y: (x, y, like(x, 1, errors=0.01), like(y, 1)),
    "edge": lambda x, y: (x[:2], y[:1], like(x[:2], 4), like(y[:1], 2)),
    "linear map": lambda x, y: (x, y, sketched(x, support=(0.2, 1)), sketched(y, support=(0, 1))),
    "quantile map": lambda x, y: (x, y, sketched(x), sketched(y)),
}


TRIALS = {
    "interval": ("levy", "wasserstein"),
    "two supports": ("kolmogorov", "tv"),
    "half-line": ("levy", "tv"),
    "line": ("wasserstein",),
    "errors": ("kolmogorov", "tv"),
    "edge": METRICS,
    "linear map": ("levy", "tv"),
    "quantile map": ("kolmogorov", "wasserstein"),
}


@pytest.mark.parametrize(("case", "metric"), [(c, m) for c in CASES for m in TRIALS[c]])
def test_random_members_lie_in_the_bracket(case, metric):
    rng = np.random.default_rng(list(CASES).index(case))
    x, y, first, second = CASES[case](rng.beta(2, 5, 9), rng.beta(5, 2, 7))
    found = first.distance(second, metric)
    assert found.verify()
    assert 0 < found.lower <= measured((atoms(x), atoms(y)), metric) + 1e-12 <= found.upper + 2e-12
    least, greatest = measured(found.lower_witness, metric), measured(found.upper_witness, metric)
    assert least == pytest.approx(found.lower + found.lower_gap, abs=1e-7)
    assert greatest == pytest.approx(found.upper - found.upper_gap, abs=1e-7)


@pytest.mark.parametrize("metric", METRICS)
def test_a_mode(metric):
    found = beta(2, 5, 1, mode="1/5").distance(beta(4, 2, 1, mode="3/4"), metric)
    true = measured((stats.beta(2, 5), stats.beta(4, 2)), metric)
    if metric == "wasserstein":  # The CDFs do not cross, so the means give it exactly.
        true = Fraction(2, 3) - Fraction(2, 7)
    assert 0 < found.lower < true < found.upper
    assert found.verify()


@pytest.mark.parametrize("metric", METRICS)
def test_delta_covers_the_populations(metric):
    laws = stats.beta(2, 5), stats.beta(5, 2)
    first, second = (
        mb.MomentClass.of(law.rvs(400, random_state=3), m=2, delta=0.05, support=(0, 1))
        for law in laws
    )
    found = first.distance(second, metric)
    assert 0 < found.lower < measured(laws, metric) < found.upper
    assert found.verify()
    assert found.lower - 1e-7 < measured(found.lower_witness, metric)
    assert measured(found.upper_witness, metric) < found.upper + 1e-7
    assert "probability 0.10, the sum" in " ".join(str(found).split())


def test_means_on_the_line_give_the_least_wasserstein():
    first, second = (mb.MomentClass([mean], support=LINE) for mean in (0, 3))
    assert first.distance(second, "wasserstein").lower == pytest.approx(3)


def test_a_mean_on_the_line_leaves_wasserstein_unbounded():
    first, second = (mb.MomentClass([mean], support=LINE) for mean in (0, 3))
    found = first.distance(second, "wasserstein")
    assert found.upper == math.inf
    assert found.verify()


@pytest.mark.parametrize("metric", METRICS)
def test_narrower_ends_and_other_classes_fail_the_recheck(metric):
    found = apart(metric)
    assert found.verify()
    assert not replace(found, lower=found.lower + 1e-9).verify()
    assert not replace(found, upper=found.upper - 1e-9).verify()
    same = (found.lower_proof.models[0],) * 2
    assert not replace(found, lower_proof=replace(found.lower_proof, models=same)).verify()


def test_a_step_of_a_distance_establishes_its_own_bound_and_no_more():
    step = apart("tv").lower_proof.first
    assert step.establishes("lower", step.bound)
    assert not step.establishes("lower", step.bound + Fraction(1, 10**30))


@pytest.mark.parametrize("metric", ["kolmogorov", "wasserstein", "tv"])
def test_a_flattened_test_function_fails_the_recheck(metric):
    proof = apart(metric).lower_proof
    flat = tuple(Piece(p.span, p.polynomial / 2) for p in proof.test)
    forged = replace(proof, test=flat)
    assert forged.bound > proof.bound
    assert not forged.establishes("lower", forged.bound)


@pytest.mark.parametrize("metric", ["kolmogorov", "levy"])
def test_forged_envelopes_fail_the_recheck(metric):
    proof = beta(2, 5, 3).distance(beta(2, 5, 3), metric).upper_proof
    limits = proof.limits.copy()
    limits[:, 1] = limits[:, 0]
    forged = replace(proof, limits=limits)
    assert forged.bound < proof.bound
    assert not forged.establishes("upper", forged.bound)
    misplaced = replace(proof, evidence=np.roll(proof.evidence, 1, axis=2))
    assert not misplaced.establishes("upper", proof.bound)


@pytest.mark.parametrize("metric", METRICS)
def test_json_holds_both_proofs_and_pairs(metric):
    found = apart(metric)
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (data["lower"], data["upper"]) == (found.lower, found.upper)
    assert "separation" in data["lower_proof"]["kind"]
    assert data["upper_proof"]["kind"]
    assert len(data["lower_witness"]) == len(data["upper_witness"]) == 2


def test_bad_arguments():
    with pytest.raises(InputError, match="kolmogorov"):
        beta(1, 1, 2).distance(beta(1, 1, 2), "hellinger")
    with pytest.raises(InputError, match="must be a MomentClass"):
        beta(1, 1, 2).distance([0.5], "tv")


@pytest.mark.parametrize("metric", ["kolmogorov", "wasserstein"])
def test_classes_with_an_unknown_order(metric):
    first, second = (
        mb.MomentClass({1: mean, 3: ("0.1", "0.6")}, support=(0, 1)) for mean in ("0.4", "0.7")
    )
    found = first.distance(second, metric)
    assert (found.verify(), found.lower) == (True, pytest.approx(0.3, abs=1e-6))
