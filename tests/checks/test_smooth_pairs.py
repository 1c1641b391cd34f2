"""The search among smooth densities."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import sympy

import momentbounds as mb
from momentbounds.checks import smooth_pairs, worst_cases
from momentbounds.symbolic.statements import densities

QUICK = {"effort": 0.05}
x = sympy.Symbol("x")


def checked_in_class(found):
    result = mb.check(found.p, found.q, m=5)
    assert all(assumption.met for assumption in result.assumptions)
    return result


def test_every_density_theorem_is_searched():
    # Corollary 3.1 bounds a risk, and S8 needs no smoothness.
    for name in {each.name for each in densities.STATEMENTS} - {"corollary-3.1", "s8"}:
        assert "smooth" in mb.worst_case(name, effort=0.002).family, name


def test_s1_beats_a_slope_on_the_uniform_density():
    found = mb.worst_case("s1", m=5, **QUICK)
    assert math.sqrt(3) / 2 < found.ratio < 1
    assert not found.refuted
    assert 2 * mb.distance(found.p, found.q, "tv").value == pytest.approx(found.left, rel=1e-4)
    assert json.loads(json.dumps(found.to_dict()))["details"]["entropy gap"] == 0


def test_the_class_has_a_pair_with_l1_above_twice_the_moment_gap():
    found = mb.worst_case("s6", in_class=True, **QUICK)
    gaps = checked_in_class(found).gaps
    assert gaps.l1.lower / gaps.moment_l2.upper > 2.13
    assert found.bound / found.known == pytest.approx(5.609, rel=1e-4)


def test_a_pair_stays_under_the_threshold_of_corollary_4_2():
    found = mb.worst_case("tv", "cmd", via="Corollary 4.2", **QUICK)
    assert checked_in_class(found)["corollary-4.2"].verdict == "holds"
    assert found.left / found.known > 1253
    assert found.bound / found.known == pytest.approx(1.157496765e8)


def test_a_given_entropy_gap_is_used_and_kept():
    found = mb.worst_case("theorem-3.1", epsilon=1e-12, **QUICK)
    assert 0.8 < found.ratio < 1
    assert 0.5e-12 < checked_in_class(found).gaps.fitted.entropy_gap.value <= 1e-12


@pytest.mark.parametrize(
    ("name", "options", "factor"),
    [
        ("s11", {}, 0.8),
        ("s11-kl", {}, 0.95),
        ("s12", {"d_r": 5}, 0.5),
        ("s14", {"r": 6}, 0.65),
        ("s15", {}, 0.4),
        ("s15-entropy-gap", {"r": 6}, 0.25),
    ],
)
def test_s11_to_s15_stand_and_are_refuted_once_shrunk(monkeypatch, name, options, factor):
    assert not mb.worst_case(name, **options, **QUICK).refuted
    record = mb.statement(name)
    terms = {key: term * sympy.Rational(str(factor)) for key, term in record.terms.items()}
    monkeypatch.setattr(worst_cases, "statement", lambda _: replace(record, terms=terms))
    assert mb.worst_case(name, **options, **QUICK).refuted


def test_the_worst_pair_for_s14_has_the_entropy_gap_that_check_measures():
    found = mb.worst_case("s14", m=3, r=2, c=2, c_r=1000, **QUICK)
    result = mb.check(found.p, found.q, m=3)
    assert result.gaps.fitted.entropy_gap.value == pytest.approx(found.left, rel=1e-4)
    assert result.assumptions[1].value <= 2
    bound = densities.S14.evaluate(m=3, r=2, c=2, c_r=found.known, d=1)
    assert found.bound == pytest.approx(bound.total)


def test_a_chain_through_s12_keeps_the_limit_on_the_density():
    found = mb.worst_case("tv", "moment", m=3, r=1, d_r=0.5, **QUICK)
    grid = np.linspace(0, 1, 4001)
    slopes = [np.diff(side.pdf(grid)) * 4000 for side in (found.p, found.q)]
    assert found.sources == ("S12",)
    assert 0.3 < max(np.sqrt(np.mean(np.square(slopes), axis=1))) <= 0.5


def test_a_shrunk_theorem_is_refuted(monkeypatch):
    terms = {name: term * 4 / 5 for name, term in densities.S1.terms.items()}
    monkeypatch.setattr(worst_cases, "statement", lambda _: replace(densities.S1, terms=terms))
    found = mb.worst_case("s1", **QUICK)
    assert found.refuted
    assert "60-digit" in found.precision


def test_an_own_bound_is_refuted_only_within_the_given_limits():
    assert mb.worst_case("tv", "moment", bound=0.7 * x, in_class=True, **QUICK).refuted
    # S6 proves the factor 0.52 here.
    found = mb.worst_case("tv", "moment", bound=0.7 * x, c=0.1, c_r=1, **QUICK)
    assert not found.refuted
    assert np.abs(found.q.logpdf(np.linspace(0, 1, 999))).max() <= 0.1


def test_a_chain_through_a_density_theorem_matches_chain():
    found = mb.worst_case("hellinger", "cmd", in_class=True, m=3, **QUICK)
    assert 0 < found.ratio < 1
    assert found.left == pytest.approx(mb.distance(found.p, found.q, "hellinger").value, rel=1e-4)
    options = {"m": 3, "in_class": True, "epsilon": 0, "d": 1}
    formula = mb.chain("hellinger", "cmd", **options).expression
    assert found.bound == pytest.approx(float(formula.subs(*formula.free_symbols, found.known)))


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ([4, 0, 0, 0, 0], [1e-13, 0, 0, 0, 0]),  # log p falls below -4.5
        ([0, 0, 0, 0, 1e-4], [1e-13, 0, 0, 0, 0]),  # its fifth derivative is 10
        ([0, 0, 0, 0, 0], [1e-3, 0, 0, 0, 0]),  # the moments are too far apart
        ([0, 0, 0, 0, 0, 1e-6], [1e-13, 0, 0, 0, 0, 0]),  # there is an entropy gap
    ],
)
def test_a_pair_that_misses_a_condition_is_not_confirmed(monkeypatch, base, change):
    def search(base, change):
        """As if floats had let this pair through."""
        pair = smooth_pairs.SmoothPair.of(np.array(base, float), np.array(change), 5)
        flattered = pair, smooth_pairs.Reading(1.0, 1.0, 1.0)
        monkeypatch.setattr(smooth_pairs.SmoothSearch, "_admissible", lambda *_: flattered)
        return mb.worst_case("theorem-3.1", effort=0.001)

    assert 0 < search([0] * 5, [1e-13, 0, 0, 0, 0]).ratio < 1
    with pytest.raises(mb.InputError, match="no pair was found"):
        search(base, change)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["s6"], {"d": 2}, "one column"),
        (["s1"], {"m": 2, "c": 1, "c_r": 1e4, **QUICK}, "finite bound"),
        (["s11"], {"r": 7}, r"r <= m \+ 1"),
        (["s6"], {"r": 6}, "r <= m;"),
        (["s14"], {"r": 1}, "r >= 2"),
        (["s11"], {"r": 2, "in_class": True}, "m-th derivative"),
        (["s1"], {"m": 11}, "up to 10"),
        (["theorem-3.1"], {"m": 2}, "only the uniform density"),
        (["lemma-3.8"], {"epsilon": 0.1}, "epsilon"),
        (["tv", "cmd"], {"in_class": True, "density_bound": 2}, "density_bound"),
        (["tv", "kl"], {"in_class": True, "support": (0, 2)}, "0:1"),
    ],
)
def test_a_setting_that_cannot_be_searched_is_refused(names, options, message):
    with pytest.raises(mb.InputError, match=message):
        mb.worst_case(*names, **options)
