"""One end of a bracket on a mean, a CDF or a quantile, with its proof and its witness."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from operator import mul

import numpy as np
from flint import fmpq
from scipy.optimize import brentq

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.exchange import Mass
from momentbounds.brackets.majorants import CanonicalRule, Majorant, canonical_rules, least_majorant
from momentbounds.brackets.model import Model, Part, Precision, UniformMixture
from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Function,
    Polynomial,
    Span,
    constant,
    indicator,
    restricted,
    signed_upper,
    supremum,
)
from momentbounds.brackets.proofs import SIGNS, MeanProof, Proof, QuantileProof, Side, Term
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.known import Position
from momentbounds.moments.orthogonal import to_fmpq, to_fraction

_SLIVER = Fraction(1, 2**46)

Member = Discrete | UniformMixture
Witness = Member | tuple[Member, Member] | None
_SHARP = 1e-7
_NONE, _ALL = Fraction(0), Fraction(1)
RAREST = Fraction(1, 10**9)
_ROOM = Fraction(1, 10**12)  # for the proof, whose polynomial is raised a little
_STEPS_OUT = 12
_STEPS_IN = (Fraction(0), Fraction(1, 10**7), Fraction(1, 10**4), Fraction(1, 100))


@dataclass(frozen=True)
class Extreme:
    """One end of a bracket: `bound` is proved, and the witness has the value `reached`."""

    bound: Position
    proof: Proof | None
    witness: Witness
    reached: Position
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class MeanExtreme(Extreme):
    proof: MeanProof | None
    witness: Member | None


def witnessed(found: Extreme, others: Iterable[Extreme], side: Side) -> Extreme:
    """This limit, with the best witness of the others in place of its own."""
    sign = SIGNS[side]
    nothing = replace(found, witness=None, reached=-sign * math.inf)
    best = max(others, key=lambda each: sign * each.reached, default=nothing)
    return replace(found, witness=best.witness, reached=best.reached)


def extreme(
    model: Model, function: Function, side: Side, precision: Precision | None = None
) -> MeanExtreme:
    """The limit of E f on one side. If the search or its check fails, it is the trivial limit.

    The lower end is minus the upper end for -f. The number is `MeanProof.bound`. With the rows'
    `precision`, it also holds for the numbers that were rounded to them.
    """
    sign = SIGNS[side]
    signed = signed_upper(function, sign)
    above = precision.above(signed) if precision else signed
    on_support = restricted(above, model.whole_support)
    fallback = sign * supremum(on_support)
    trivial = partial(_trivial_proof, model, on_support, fallback, side)
    functions = [part.function(above) for part in model.parts]
    try:
        found = [
            least_majorant(p.constraints, f) for p, f in zip(model.parts, functions, strict=True)
        ]
    except NumericalError as error:
        remark = f"The {side} end is the trivial bound, because {error}."
        return MeanExtreme(fallback, trivial(), None, -sign * math.inf, (remark,))
    majorants = [each for each in found if each is not None]
    if len(majorants) < len(found):
        remark = f"The {side} end is infinite: the moments do not limit f on rare, far values."
        return MeanExtreme(fallback, trivial(), None, fallback, (remark,))
    terms = tuple(  # The sign is undone, so that a proof speaks of f itself.
        Term(part, signed_upper(f, sign), sign * each.polynomial)
        for part, f, each in zip(model.parts, functions, majorants, strict=True)
    )
    proof = MeanProof(
        side, terms, model.population, signed_upper(signed, sign) if model.population else ()
    )
    witness, reached = _witness(model, majorants), -math.inf * sign
    if witness is not None:
        mean = sum(p.share * each.reached for p, each in zip(model.parts, majorants, strict=True))
        raised = precision.excess(signed) if precision else 0
        reached = sign * (mean - 2 * _widest_error(function) - raised)
    if sign * proof.bound < sign * fallback:
        return MeanExtreme(proof.bound, proof, witness, reached)
    return MeanExtreme(fallback, trivial(), witness, reached)


def _widest_error(function: Function) -> Fraction:
    """Slivers around irrational break points do not count: rounding moves an atom out of them."""
    return max(
        (
            piece.error
            for piece in function
            if piece.error
            if not piece.span.bounded
            or piece.span.high - piece.span.low > abs(Fraction(piece.span.high)) * _SLIVER
        ),
        default=Fraction(0),
    )


def _trivial_proof(model: Model, above: Function, bound: Position, side: Side) -> MeanProof | None:
    """A constant beyond the function, which needs no moments."""
    if isinstance(bound, float):
        return None
    part = Part(Fraction(1), Constraints(model.whole_support))
    return MeanProof(side, (Term(part, signed_upper(above, SIGNS[side]), constant(bound)),))


def _witness(model: Model, majorants: list[Majorant]) -> Member | None:
    if any(each.reached == -math.inf for each in majorants):
        return None
    atoms = [
        (part, mass)
        for part, each in zip(model.parts, majorants, strict=True)
        for mass in each.masses
    ]
    if (centre := model.centre) is not None:
        atoms = [(part, replace(mass, mass=mass.mass / 2)) for part, mass in atoms]
        atoms += [(part, Mass(2 * centre - m.point, m.mass, -m.nudge)) for part, m in atoms]
    masses: defaultdict[float, float] = defaultdict(float)
    try:
        for part, mass in atoms:
            masses[_place(part, mass)] += float(part.share) * mass.mass
    except OverflowError:
        return None
    points, weights = np.array(sorted(masses.items())).T
    if model.mode is None:
        return Discrete(points, weights)
    return UniformMixture(float(model.mode), points, weights / weights.sum())


def _place(part: Part, mass: Mass) -> float:
    x = float(part.chart.point(mass.point))
    return math.nextafter(x, mass.nudge * math.inf) if mass.nudge else x


Evidence = CanonicalRule | Polynomial
"""What limits one part's CDF at a point: a canonical rule, or a polynomial beyond the step."""


def cdf_limits(
    model: Model, points: Sequence[Fraction], sides: Iterable[Side] = SIGNS
) -> list[tuple[list[Fraction], list[tuple[Evidence, ...]]]]:
    """For each side: the limit of P(X <= x) at each point, and there the evidence of every part."""
    signs = [SIGNS[side] for side in sides]
    by_part = [_part_limits(part, points, signs) for part in model.parts]
    return [
        (
            _mixed(model, points, sign, [[limit for limit, _ in own[sign]] for own in by_part]),
            list(zip(*([reason for _, reason in own[sign]] for own in by_part), strict=True)),
        )
        for sign in signs
    ]


def cdf_limit(model: Model, points: Sequence[Fraction], side: Side) -> list[Fraction]:
    """The lower or the upper limit of P(X <= x) at each point."""
    return cdf_limits(model, points, [side])[0][0]


def rechecked_limit(
    model: Model, points: Sequence[Fraction], side: Side, evidence: Sequence[tuple[Evidence, ...]]
) -> list[Fraction]:
    """What the evidence proves, with no search. Where it fails, that is the trivial limit."""
    at_points = list(zip(points, evidence, strict=True))
    by_part = [
        [_rechecked(part, x, SIGNS[side], reasons[i]) for x, reasons in at_points]
        for i, part in enumerate(model.parts)
    ]
    return _mixed(model, points, SIGNS[side], by_part)


def _mixed(
    model: Model, points: Sequence[Fraction], sign: int, by_part: list[list[fmpq]]
) -> list[Fraction]:
    margin = to_fmpq(sign * model.population.margin if model.population else 0)
    shares, support = [to_fmpq(part.share) for part in model.parts], model.whole_support
    totals = (sum(map(mul, shares, limits), margin) for limits in zip(*by_part, strict=True))
    return [
        _NONE if x < support.low else _ALL if x >= support.high else _probability(total)
        for x, total in zip(points, totals, strict=True)
    ]


def _probability(limit: fmpq) -> Fraction:
    return _NONE if limit <= 0 else _ALL if limit >= 1 else to_fraction(limit)


def _part_limits(
    part: Part, points: Sequence[Fraction], signs: list[int]
) -> dict[int, list[tuple[fmpq, Evidence]]]:
    """By sign: one part's limit of P(X <= x) at each point, with its evidence."""
    known = part.constraints
    if not known.m:  # Such a part is in X itself, and its mass may lie at either end.
        ends, nothing = {1: known.support.low, -1: known.support.high}, (fmpq(0), ZERO)
        everything = {sign: (fmpq(1), sign * ONE) for sign in signs}
        return {s: [everything[s] if x >= ends[s] else nothing for x in points] for s in signs}
    known, found = known.standard, {sign: list[tuple[fmpq, Evidence]]() for sign in signs}
    positions = {i: v for i, v in enumerate(map(part.chart.position, points)) if v is not None}
    rules = canonical_rules(known, [(v - known.centre) / known.scale for v in positions.values()])
    by_point = dict(zip(positions, rules, strict=True))
    for i, x in enumerate(points):
        masses = rule.mass_uppers(known) if (rule := by_point.get(i)) else {}
        for sign in signs:
            if rule and masses[-sign] < rule.mass(-sign) + _SHARP:
                found[sign].append((_limit_by_rule(masses, sign), rule))
            else:
                limit, evidence = _searched(part, x, sign)
                found[sign].append((to_fmpq(limit), evidence))
    return found


def _limit_by_rule(masses: dict[int, float], sign: int) -> fmpq:
    """P(X <= t) is at most the mass up to t, and at least 1 less the mass from t on."""
    mass = to_fmpq(min(masses[-sign], 1.0))
    return mass if sign > 0 else 1 - mass


def _step(part: Part, x: Fraction, sign: int) -> Function:
    return part.function(signed_upper(indicator(Span(-math.inf, x)), sign))


def _searched(part: Part, x: Fraction, sign: int) -> tuple[Fraction, Evidence]:
    function = _step(part, x, sign)
    if all(piece.is_constant for piece in function):
        levels = {to_fraction(piece.polynomial[0]) for piece in function}
        if len(levels) == 1:
            return sign * max(levels), constant(max(levels))
    trivial, support = _ALL if sign > 0 else _NONE, part.constraints.support
    if part.constraints.m == 1 and support.low == -math.inf and support.high == math.inf:
        return trivial, constant(trivial)  # No sloping line stays above a step.
    known = part.constraints
    if sign < 0 and known.obstacle is None and part.chart.position(x) == known.support.low:
        return _NONE, ZERO  # Off the edge of the moment space, an end needs no atom.
    try:
        found = least_majorant(part.constraints, function)
    except NumericalError:
        found = None
    if found and (mean := part.constraints.mean_upper(found.polynomial)) < trivial:
        return sign * Fraction(mean), found.polynomial
    return trivial, constant(trivial)


def _rechecked(part: Part, x: Fraction, sign: int, evidence: Evidence) -> fmpq:
    trivial = fmpq(int(sign > 0))
    if not isinstance(evidence, CanonicalRule):
        term = Term(part, _step(part, x, sign), evidence)
        holds = term.holds(1) and term.mean(1) < math.inf
        return to_fmpq(sign * term.mean(1)) if holds else trivial
    known, v, rule = part.constraints.standard, part.chart.position(x), evidence
    low, high = known.support.low, known.support.high
    fits = (
        v is not None
        and low < rule.t == known.position(v) < high
        and set(rule.ends) <= {low, high}
        and len(rule.ends) + 2 * len(rule.free) <= known.m
        and len(rule.masses) == len(rule.points)
    )
    return _limit_by_rule(rule.mass_uppers(known), sign) if fits else trivial


def quantile_extreme(model: Model, level: Fraction, side: Side) -> Extreme:
    """A limit of every q with P(X < q) <= level <= P(X <= q)."""
    sign = SIGNS[side]
    other: Side = "upper" if side == "lower" else "lower"
    tried: dict[Fraction, float] = {}

    def shortfall(x: Position) -> float:
        """Negative where the envelope shows that x is a limit."""
        point = Fraction(x)
        if point not in tried:
            tried[point] = float(sign * (level - cdf_limit(model, [point], other)[0]) + _ROOM)
        return tried[point]

    _search(model, shortfall, sign)
    outer = model.support.high if sign > 0 else model.support.low
    last = model.whole_support.high if sign > 0 else model.whole_support.low
    proved = sorted((x for x in tried if tried[x] < 0), key=lambda x: sign * x)
    refuted = sorted((x for x in tried if tried[x] >= 0), key=lambda x: sign * x)
    remarks: tuple[str, ...] = ()
    for point in (*proved[:1], outer, last):
        if isinstance(point, float):
            continue
        found = extreme(model, indicator(Span(-math.inf, point, open_high=sign < 0)), other)
        remarks = remarks or found.remarks
        if found.proof is None or sign * found.bound <= sign * level:
            continue
        proof = QuantileProof(point, level, found.proof)
        witness = found.witness if not refuted else _quantile_witness(model, level, other, refuted)
        slack = model.precision.slack(point) if model.precision else 0
        return Extreme(
            point + sign * slack, proof, witness, quantile_of(witness, level, sign), remarks
        )
    remark = f"The {side} end is infinite: what is known does not limit this quantile."
    return Extreme(sign * math.inf, None, None, sign * math.inf, remarks or (remark,))


def _quantile_witness(
    model: Model, level: Fraction, side: Side, refuted: list[Fraction]
) -> Member | None:
    """A member whose CDF is extreme on `side`, with its quantile by the last refuted point.

    One that falls just short of the level there has its quantile at its next atom, far away.
    """
    sign, members = -SIGNS[side], []
    for step in _STEPS_IN:
        x = refuted[-1] + step * (refuted[0] - refuted[-1])
        members.append(extreme(model, indicator(Span(-math.inf, x)), side).witness)
        if sign * (float(x) - quantile_of(members[-1], level, sign)) <= 4 * math.ulp(x):
            break
    return max(members, key=lambda member: sign * quantile_of(member, level, sign))


def _search(model: Model, shortfall: Callable[[Position], float], sign: int) -> None:
    """Calls `shortfall` closely on both sides of its change of sign."""
    known, (first, second) = model.parts[0].constraints.standard, model.middle
    ends = []
    for end, direction in ((model.support.low, -1), (model.support.high, 1)):
        for step in range(_STEPS_OUT if isinstance(end, float) else 0):
            end = known.centre + direction * known.scale * 4 * 16**step
            if (shortfall(end) < 0) == (direction == sign):
                break
        ends.append(end)
    low, high = (Fraction(end) for end in ends)
    if (shortfall(low) < 0) != (shortfall(high) < 0):
        # In units of the spread, floats resolve a narrow class that lies far from 0.
        unit = second - first or high - low
        reach = float((low - first) / unit), float((high - first) / unit)

        def scaled_shortfall(t: float) -> float:
            x = low if t <= reach[0] else high if t >= reach[1] else first + unit * Fraction(t)
            return shortfall(x) or math.ulp(0)

        mean = to_fraction(known.powers[1]) if known.powers[1:] else 0
        to_end = abs(float(min(mean - known.support.low, known.support.high - mean, Fraction(1))))
        fine = 1e-10 * (to_end or 1)  # a mean near an end shows a finer scale
        brentq(
            scaled_shortfall, *reach, xtol=max(fine, 1e-300), rtol=1e-12, maxiter=200, disp=False
        )


def quantile_of(witness: Member | None, level: Fraction, sign: int) -> float:
    """The witness's greatest quantile for the sign 1 and its least for -1, up to rounding."""
    if witness is None:
        return -sign * math.inf
    target = float(level + sign * min(level, 1 - level) / 10**10)
    if isinstance(witness, UniformMixture):
        knots = np.unique([*witness.ends, witness.mode])
        points = np.column_stack([np.nextafter(knots, -np.inf), knots]).ravel()
        return float(np.interp(target, witness.cdf(points), points))
    index = np.searchsorted(np.cumsum(witness.masses), target)
    return float(witness.points[min(int(index), len(witness.points) - 1)])
