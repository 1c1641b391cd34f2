"""Limits of a quantile: floats find where the envelope crosses the level, and a proof follows."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy.optimize import brentq

from momentbounds.brackets.bounds import Extreme, Member, extreme
from momentbounds.brackets.envelope import cdf_limit
from momentbounds.brackets.parts import Model
from momentbounds.brackets.pieces import Position, Span, indicator
from momentbounds.brackets.proofs import SIGNS, QuantileProof, Side
from momentbounds.brackets.unimodal import UniformMixture

RAREST = Fraction(1, 10**9)

_ROOM = Fraction(1, 10**12)  # for the proof, whose polynomial is raised a little
_STEPS_OUT = 12
_STEPS_IN = (Fraction(0), Fraction(1, 10**7), Fraction(1, 10**4), Fraction(1, 100))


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
        witness = found.witness if not refuted else _witness(model, level, other, refuted)
        slack = model.precision.slack(point) if model.precision else 0
        return Extreme(
            point + sign * slack, proof, witness, _quantile(witness, level, sign), remarks
        )
    remark = f"The {side} end is infinite: what is known does not limit this quantile."
    return Extreme(sign * math.inf, None, None, sign * math.inf, remarks or (remark,))


def _witness(model: Model, level: Fraction, side: Side, refuted: list[Fraction]) -> Member | None:
    """A member whose CDF is extreme on `side`, with its quantile by the last refuted point.

    One that falls just short of the level there has its quantile at its next atom, far away.
    """
    sign, members = -SIGNS[side], []
    for step in _STEPS_IN:
        x = refuted[-1] + step * (refuted[0] - refuted[-1])
        members.append(extreme(model, indicator(Span(-math.inf, x)), side).witness)
        if sign * (float(x) - _quantile(members[-1], level, sign)) <= 4 * math.ulp(x):
            break
    return max(members, key=lambda member: sign * _quantile(member, level, sign))


def _search(model: Model, shortfall: Callable[[Position], float], sign: int) -> None:
    """Calls `shortfall` closely on both sides of its change of sign."""
    main = model.parts[0]
    known, support = main.knowledge.standard, main.knowledge.support
    around = (
        max(known.centre - known.scale, support.low),
        min(known.centre + known.scale, support.high),
    )
    first, second = (main.chart.point(Fraction(v)) for v in around)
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

        mean = known.powers[1] if known.m else 0
        to_end = abs(float(min(mean - known.support.low, known.support.high - mean, Fraction(1))))
        fine = 1e-10 * (to_end or 1)  # a mean near an end shows a finer scale
        brentq(
            scaled_shortfall, *reach, xtol=max(fine, 1e-300), rtol=1e-12, maxiter=200, disp=False
        )


def _quantile(witness: Member | None, level: Fraction, sign: int) -> float:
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
