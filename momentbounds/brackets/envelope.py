"""Proved limits of a class's CDF at many points."""

import math
from collections.abc import Sequence
from fractions import Fraction

from momentbounds.brackets.canonical import Rule
from momentbounds.brackets.majorants import least_majorant
from momentbounds.brackets.parts import Model, Part
from momentbounds.brackets.pieces import Function, Span, ceiling, indicator
from momentbounds.brackets.polynomials import Polynomial
from momentbounds.brackets.proofs import SIGNS, Side, Term
from momentbounds.core.errors import NumericalError

_SHARP = 1e-7
_NONE, _ALL = Fraction(0), Fraction(1)

Evidence = Rule | Polynomial
"""What limits one part's CDF at a point: a canonical rule, or a polynomial beyond the step."""


def cdf_limit(model: Model, points: Sequence[Fraction], side: Side) -> list[Fraction]:
    """The lower or the upper limit of P(X <= x) at each point."""
    return limit_with_evidence(model, points, side)[0]


def limit_with_evidence(
    model: Model, points: Sequence[Fraction], side: Side
) -> tuple[list[Fraction], list[tuple[Evidence, ...]]]:
    """`cdf_limit`, and at each point the evidence of every part."""
    found = [_part_limits(part, points, SIGNS[side]) for part in model.parts]
    evidence = [tuple(reason for _, reason in parts) for parts in zip(*found, strict=True)]
    return _mixed(model, points, side, [[limit for limit, _ in part] for part in found]), evidence


def rechecked_limit(
    model: Model, points: Sequence[Fraction], side: Side, evidence: Sequence[tuple[Evidence, ...]]
) -> list[Fraction]:
    """What the evidence proves, with no search. Where it fails, that is the trivial limit."""
    at_points = list(zip(points, evidence, strict=True))
    by_part = [
        [_rechecked(part, x, SIGNS[side], reasons[i]) for x, reasons in at_points]
        for i, part in enumerate(model.parts)
    ]
    return _mixed(model, points, side, by_part)


def _mixed(
    model: Model, points: Sequence[Fraction], side: Side, by_part: list[list[Fraction]]
) -> list[Fraction]:
    totals = [SIGNS[side] * model.population.margin if model.population else _NONE] * len(points)
    for part, limits in zip(model.parts, by_part, strict=True):
        totals = [total + part.share * limit for total, limit in zip(totals, limits, strict=True)]
    low, high = model.whole_support.low, model.whole_support.high
    return [
        _NONE if x < low else _ALL if x >= high else min(max(total, _NONE), _ALL)
        for x, total in zip(points, totals, strict=True)
    ]


def _part_limits(
    part: Part, points: Sequence[Fraction], sign: int
) -> list[tuple[Fraction, Evidence]]:
    known = part.knowledge.standard
    positions = {i: v for i, v in enumerate(map(part.chart.position, points)) if v is not None}
    quick: dict[int, tuple[Fraction, Evidence]] = {}
    if known.m:
        rules = part.canonical.rules([(v - known.centre) / known.scale for v in positions.values()])
        for i, rule in zip(positions, rules, strict=True):
            mass = part.canonical.mass_upper(rule, -sign) if rule else None
            if (
                rule
                and mass is not None
                and float(min(mass, Fraction(2))) - rule.mass(-sign) < _SHARP
            ):
                quick[i] = (mass if sign > 0 else 1 - mass), rule
    return [quick[i] if i in quick else _searched(part, x, sign) for i, x in enumerate(points)]


def _step(part: Part, x: Fraction, sign: int) -> Function:
    return part.function(ceiling(indicator(Span(-math.inf, x)), sign))


def _searched(part: Part, x: Fraction, sign: int) -> tuple[Fraction, Evidence]:
    function = _step(part, x, sign)
    if all(len(piece.polynomial + piece.divisor) == 2 for piece in function):
        levels = {piece.polynomial[0] for piece in function}
        if len(levels) == 1 or not part.knowledge.m:
            return sign * max(levels), (max(levels),)
    trivial, support = _ALL if sign > 0 else _NONE, part.knowledge.support
    if part.knowledge.m == 1 and support.low == -math.inf and support.high == math.inf:
        return trivial, (trivial,)  # No sloping line stays above a step.
    known = part.knowledge
    if sign < 0 and known.obstacle is None and part.chart.position(x) == known.support.low:
        return _NONE, (_NONE,)  # Off the edge of the moment space, an end needs no atom.
    try:
        found = least_majorant(part.knowledge, function)
    except NumericalError:
        found = None
    if found and (mean := part.knowledge.mean_upper(found.polynomial)) < trivial:
        return sign * mean, found.polynomial
    return trivial, (trivial,)


def _rechecked(part: Part, x: Fraction, sign: int, evidence: Evidence) -> Fraction:
    trivial = _ALL if sign > 0 else _NONE
    if not isinstance(evidence, Rule):
        term = Term(part, _step(part, x, sign), evidence)
        return sign * term.mean(1) if term.holds(1) else trivial
    known, v, rule = part.knowledge.standard, part.chart.position(x), evidence
    low, high = known.support.low, known.support.high
    fits = (
        v is not None
        and low < rule.t == known.position(v) < high
        and set(rule.ends) <= {low, high}
        and len(rule.ends) + 2 * len(rule.free) <= known.m
        and len(rule.masses) == len(rule.points)
    )
    if not fits or (mass := part.canonical.mass_upper(rule, -sign)) is None:
        return trivial
    return mass if sign > 0 else 1 - mass
