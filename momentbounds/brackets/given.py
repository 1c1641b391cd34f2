"""Moments as a user states them, read into exact knowledge, or refused if they are impossible."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.majorants import least_majorant
from momentbounds.brackets.parts import Chart, Model, Part
from momentbounds.brackets.pieces import Piece, Position, Span
from momentbounds.brackets.polynomials import ZERO, Polynomial, monomial, polynomial, substituted
from momentbounds.brackets.unimodal import ModeChart
from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.core.rounding import figure
from momentbounds.core.validate import one_of
from momentbounds.core.wording import counted
from momentbounds.maxent.feasibility import why_impossible
from momentbounds.moments.bases import BASES, MAX_ORDER, exact_number, shifted_legendre

_ROOT_UNIT = 1 << 160
_INFINITIES = {
    "inf": math.inf,
    "+inf": math.inf,
    "oo": math.inf,
    "-inf": -math.inf,
    "-oo": -math.inf,
}

_Ranges = tuple[list[Polynomial], list[Fraction], list[Fraction]]


def read_point(value: Any, what: str, binary: bool = False) -> Position:
    """A place on the line, or an infinity. A float means what it prints as, unless `binary`."""
    if (infinity := _INFINITIES.get(str(value).strip().lower())) is not None:
        return infinity
    if isinstance(value, bool | np.bool_):
        raise InputError(f"{what} is {value}; give a number")
    is_float = isinstance(value, float | np.floating)
    point = exact_number(str(value) if is_float and not binary else value, what)
    if abs(point) > 1e300:
        raise InputError(f"{what} is beyond 1e300; rescale")
    # Text means the float that a file with that text is read as.
    return Fraction(float(point)) if binary and isinstance(value, str) else point


def point_text(x: Position) -> str:
    if isinstance(x, Fraction) and x.denominator < 1000 and 10**9 % x.denominator:
        return str(x)
    return figure(float(x), digits=17)


def stated_model(moments: Any, basis: str, support: Any, errors: Any, mode: Any) -> Model:
    """The class of `MomentClass(...)`."""
    one_of("basis", basis, BASES)
    stated, span = _listed(moments, "the moments"), read_support(support)
    m = len(stated)
    if not 1 <= m <= MAX_ORDER:
        raise InputError(f"a bracket takes between 1 and {MAX_ORDER} moments, got {m}")
    values = [exact_number(value, f"moment {j}") for j, value in enumerate(stated, 1)]
    allowed = _errors(errors, m)
    radii = [error + _rounding(value) for error, value in zip(allowed, stated, strict=True)]
    features = [monomial(j) for j in range(1, m + 1)]
    if basis == "central":
        features, values, radii = _central(values, radii)
    elif basis == "legendre":
        features, values, radii = _legendre(values, radii, span)
    knowledge = Knowledge(tuple(features), tuple(values), tuple(radii), span)
    if reason := _impossibility(knowledge):
        raise ImpossibleMomentsError(reason)
    description = f"{counted(m, f'{basis} moment')}{' within errors' * any(allowed)}"
    description += f" on [{point_text(span.low)}, {point_text(span.high)}]"
    chart, peak = Chart(), None
    if mode is not None:
        place = read_point(mode, "`mode=`")
        if isinstance(place, float) or place not in span:
            raise InputError(f"`mode=` must be a point of the support, not {mode}")
        chart, peak = ModeChart(place), place
        knowledge = replace(knowledge, features=tuple(map(chart.average, features)))
        if _impossibility(knowledge):
            raise ImpossibleMomentsError(
                f"no distribution with one peak, at {point_text(peak)}, has these moments; "
                "check `mode=`, or omit it"
            )
        description += f", with one peak, at {point_text(peak)}"
    remarks = []
    if knowledge.atoms is not None:
        remarks.append("Only one distribution has these moments.")
    if basis == "central" and allowed[0] and m > 1:
        remarks.append(
            "With an error on the mean, the higher central moments get wider ranges about the "
            "stated mean. The ends hold, but the gaps and witnesses refer to those wider ranges."
        )
    return Model(
        (Part(Fraction(1), knowledge, chart),), span, description, tuple(remarks), mode=peak
    )


def _listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | dict | set) or np.ndim(np.array(values, dtype=object)) != 1:
        raise InputError(
            f"{what} must be a list of numbers, from order 1; "
            "for a table or a sketch use MomentClass.of"
        )
    # A Series of float32 yields doubles, which would hide its rounding.
    return list(values.to_numpy() if hasattr(values, "to_numpy") else values)


def read_support(support: Any) -> Span:
    if isinstance(support, str) or np.shape(np.array(support, dtype=object)) != (2,):
        raise InputError("`support=` must be an interval (low, high); an end may be infinite")
    low, high = (read_point(end, "an end of `support=`") for end in support)
    if low >= high:
        raise InputError(
            f"`support=` needs low < high, got {point_text(low)} and {point_text(high)}"
        )
    return Span(low, high)


def _errors(errors: Any, m: int) -> list[Fraction]:
    if errors is None:
        return [Fraction(0)] * m
    stated = (
        [errors] * m
        if np.ndim(np.array(errors, dtype=object)) == 0
        else _listed(errors, "`errors=`")
    )
    if len(stated) != m:
        raise InputError(f"`errors=` has {len(stated)} values for {counted(m, 'moment')}")
    exact = [exact_number(error, "an entry of `errors=`") + _rounding(error) for error in stated]
    if min(exact) < 0:
        raise InputError("`errors=` must not be negative")
    return exact


def _rounding(value: Any) -> Fraction:
    """The spacing of the floats at this one. Other numbers, and 0.0, are exact."""
    if isinstance(value, bool | np.bool_):
        raise InputError(f"a moment or an error is {value}; give a number")
    if getattr(value, "is_Float", False):
        return abs(exact_number(value, "a moment")) / (1 << int(value._prec) - 1)
    is_float = isinstance(value, float | np.floating) or hasattr(value, "__dlpack__")
    size = np.abs(np.asarray(value if is_float else 0))
    if not size or size.dtype.kind != "f":
        return Fraction(0)
    return Fraction(float(np.spacing(min(size, np.nextafter(np.finfo(size.dtype).max, size / 2)))))


def _central(values: list[Fraction], radii: list[Fraction]) -> _Ranges:
    """Powers about the stated mean. The true mean may differ by d, which widens their ranges."""
    mean, d = values[0], radii[0]
    values = [Fraction(0), *values[1:]]
    sizes = [
        Fraction(1),
        Fraction(0),
        *(abs(v) + r for v, r in zip(values[1:], radii[1:], strict=True)),
    ]
    orders = range(1, len(values) + 1)
    widened = [d] + [
        radii[j - 1] + sum(math.comb(j, i) * d ** (j - i) * sizes[i] for i in range(j))
        for j in orders[1:]
    ]
    return [substituted(monomial(j), -mean, Fraction(1)) for j in orders], values, widened


def _legendre(values: list[Fraction], radii: list[Fraction], support: Span) -> _Ranges:
    """The means of P_j, which are those of eta_j over sqrt(2j + 1)."""
    if not support.bounded:
        raise InputError("Legendre moments need a bounded `support=`")
    low, width = Fraction(support.low), Fraction(support.high - support.low)
    features = [
        substituted(polynomial(p), -low / width, 1 / width) for p in shifted_legendre(len(values))
    ]
    means, errors = [], []
    for j, (value, radius) in enumerate(zip(values, radii, strict=True), 1):
        factor = Fraction(math.isqrt(_ROOT_UNIT**2 // (2 * j + 1)), _ROOT_UNIT)
        means.append(value * factor)
        errors.append(radius * factor + (abs(value) + radius) / _ROOT_UNIT)
    return features, means, errors


def _impossibility(knowledge: Knowledge) -> str | None:
    """Why no distribution has these moments, if that can be proved."""
    obstacle = knowledge.obstacle
    if obstacle is None:
        return None
    if obstacle.order > knowledge.exact_orders:
        # A polynomial above 0 with a negative mean refutes the whole of the ranges.
        found = least_majorant(knowledge, (Piece(knowledge.support, ZERO),))
        if found is None or knowledge.mean_upper(found.polynomial) >= 0:
            return None
    elif not obstacle.norms[-1]:
        vanishing = obstacle.vanishing()
        for order in range(obstacle.order + 1, knowledge.m + 1):
            p = ZERO * (order + 1 - len(vanishing)) + vanishing
            if min(knowledge.mean_upper(p), knowledge.mean_upper(tuple(-c for c in p))) < 0:
                return (
                    f"no distribution has these moments: only one has the first {obstacle.order}, "
                    f"and its moment {order} differs; check the moments, or give `errors=`"
                )
        return None
    return why_impossible(obstacle.order, obstacle.weight)
