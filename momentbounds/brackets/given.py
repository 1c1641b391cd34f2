"""Moments as a user states them, read into exact knowledge, or refused if they are impossible."""

import math
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import mpmath
import numpy as np

from momentbounds.brackets.constraints import Knowledge
from momentbounds.brackets.majorants import least_majorant
from momentbounds.brackets.model import Chart, ModeChart, Model, Part
from momentbounds.brackets.piecewise import (
    ZERO,
    Piece,
    Polynomial,
    Position,
    Span,
    monomial,
    polynomial,
    substituted,
)
from momentbounds.core.arrays import LONG
from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.core.result import counted
from momentbounds.core.rounding import decimal_context, figure
from momentbounds.core.validate import one_of
from momentbounds.moments.bases import BASES, MAX_ORDER, exact_number, shifted_legendre
from momentbounds.moments.orthogonal import why_impossible

_ROOT_UNIT = 1 << 160
_INFINITIES = {
    "inf": math.inf,
    "+inf": math.inf,
    "oo": math.inf,
    "-inf": -math.inf,
    "-oo": -math.inf,
}
_LINE_BY_DEFAULT = (
    (-math.inf, math.inf),
    "No `support=` was given, so the values may lie anywhere on the line. "
    "If you know their range, give it: brackets may then narrow.",
)
_UNIT_BY_DEFAULT = (0, 1), "No `support=` was given, so the Legendre moments are those of [0, 1]."
_LOOSE_MEAN = (
    "With an error on the mean, central moments give ends that hold but may not be the best "
    "possible. The gap says by how much."
)

_Ranges = tuple[list[Polynomial], list[Fraction], list[Fraction]]


def read_point(value: Any, what: str, binary: bool = False) -> Position:
    """A place on the line, or an infinity. A float means what it prints as.

    With `binary`, as for rows, a float means its own value, and so does the text that it prints as.
    """
    if (infinity := _INFINITIES.get(str(value).strip().lower())) is not None:
        return infinity
    if isinstance(value, bool | np.bool_):
        raise InputError(f"{what} is {value}; give a number")
    is_float = isinstance(value, float | np.floating)
    point = exact_number(str(value) if is_float and not binary else value, what)
    if abs(point) > 1e300:
        raise InputError(f"{what} is beyond 1e300; rescale")
    is_printed = isinstance(value, str) and point == Fraction(repr(float(point)))
    return Fraction(float(point)) if binary and is_printed and abs(point) < LONG else point


def point_text(x: Position) -> str:
    if isinstance(x, Fraction) and x.denominator < 1000 and 10**9 % x.denominator:
        return str(x)
    if isinstance(x, Fraction) and x.denominator == 1 and LONG <= abs(x) < 10**21:
        return str(x)
    return figure(float(x), digits=17)


def stated_model(moments: Any, basis: str, support: Any, errors: Any, mode: Any) -> Model:
    """The class of `MomentClass(...)`."""
    one_of("basis", basis, BASES)
    stated, remarks = _listed(moments, "the moments"), []
    if support is None:
        support, remark = _UNIT_BY_DEFAULT if basis == "legendre" else _LINE_BY_DEFAULT
        remarks.append(remark)
    m, span = len(stated), read_support(support)
    if not 1 <= m <= MAX_ORDER:
        raise InputError(f"a bracket takes between 1 and {MAX_ORDER} moments, got {m}")
    values = [exact_number(value, f"moment {j}") for j, value in enumerate(stated, 1)]
    margins = _errors(errors, m)
    allowed = [exact_number(error, "an entry of `errors=`") + _rounding(error) for error in margins]
    if min(allowed) < 0:
        raise InputError("`errors=` must not be negative")
    radii = [error + _rounding(value) for error, value in zip(allowed, stated, strict=True)]
    for j, (value, radius) in enumerate(zip(values, radii, strict=True), 1):
        if max(abs(value), radius) > 10 ** (150 * max(j, 2)):
            raise InputError(f"moment {j} or its error is too large for floats; rescale")
    texts = (
        _as_given(value) + f" +/- {_as_given(margin)}" * bool(error)
        for value, margin, error in zip(stated, margins, allowed, strict=True)
    )
    description = f"{counted(m, f'{basis} moment')} ({', '.join(texts)})"
    description += f" on [{point_text(span.low)}, {point_text(span.high)}]"
    peak = None
    if mode is not None:
        place = read_point(mode, "`mode=`")
        if isinstance(place, float) or place not in span:
            raise InputError(f"`mode=` must be a point of the support, not {mode}")
        peak = place
        description += f", with one peak, at {point_text(peak)}"
    model, subclasses = _model(values, radii, basis, span, peak), None
    if model.parts[0].knowledge.atoms is not None:
        remarks.append("Only one distribution has these moments.")
    if basis == "central" and m > 1 and (allowed[0] or radii[0] ** 2 * 10**20 > abs(values[1])):
        subclasses = _with_exact_means(values, radii, span, peak)
        remarks += [_LOOSE_MEAN] * bool(allowed[0])
    return replace(model, description=description, remarks=tuple(remarks), subclasses=subclasses)


def _model(
    values: list[Fraction], radii: list[Fraction], basis: str, span: Span, peak: Fraction | None
) -> Model:
    features = [monomial(j) for j in range(1, len(values) + 1)]
    if basis == "central":
        features, values, radii = _central(values, radii)
    elif basis == "legendre":
        features, values, radii = _legendre(values, radii, span)
    knowledge, chart = Knowledge(tuple(features), tuple(values), tuple(radii), span), Chart()
    if reason := _impossibility(knowledge):
        raise ImpossibleMomentsError(reason)
    if peak is not None:
        chart = ModeChart(peak)
        knowledge = replace(knowledge, features=tuple(map(chart.average, features)))
        if _impossibility(knowledge):
            raise ImpossibleMomentsError(
                f"no distribution with one peak, at {point_text(peak)}, has these moments; "
                "check `mode=`, or omit it"
            )
    return Model((Part(Fraction(1), knowledge, chart),), span, "", mode=peak)


def _with_exact_means(
    values: list[Fraction], radii: list[Fraction], span: Span, peak: Fraction | None
) -> tuple[Model, ...]:
    """The classes with the least, the stated and the greatest mean, as far as they have members.

    Central moments about an uncertain mean are not linear in the distribution, so the ranges of
    `_central` admit distributions that do not have them. With an exact mean they admit no others.
    """
    (mean, *central), (d, *others) = values, radii
    exact = [Fraction(0), *others]
    # Every member, moved to the stated mean, is in this class. So if it is empty, all are.
    _model(values, exact, "central", Span(span.low - d, span.high + d), None)
    found = []
    for each in (mean - d, mean, mean + d):
        with suppress(ImpossibleMomentsError):
            found.append(_model([each, *central], exact, "central", span, peak))
    return tuple(found)


def _as_given(value: Any) -> str:
    """As it was written, but a fraction with many digits is shortened."""
    above, below = exact_number(value, "a moment").as_integer_ratio()
    if isinstance(value, Rational) and max(abs(above), below) > 10**20:
        return f"{decimal_context('nearest', 17).divide(above, below):g}"
    is_tensor = hasattr(value, "__dlpack__")
    return str(np.asarray(value) if is_tensor else value).strip()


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


def _errors(errors: Any, m: int) -> list[Any]:
    if np.ndim(np.array(errors, dtype=object)) == 0:
        return [0 if errors is None else errors] * m
    if len(stated := _listed(errors, "`errors=`")) != m:
        raise InputError(f"`errors=` has {len(stated)} values for {counted(m, 'moment')}")
    return stated


def _rounding(value: Any) -> Fraction:
    """The spacing of the floats at this one. Fractions, decimals, text and 0.0 are exact."""
    if isinstance(value, bool | np.bool_):
        raise InputError(f"a moment or an error is {value}; give a number")
    if isinstance(value, Rational | Decimal | str):
        return Fraction(0)
    size = abs(exact_number(value, "a moment"))
    if getattr(value, "is_Float", False):
        return size / (1 << int(value._prec) - 1)
    if isinstance(value, mpmath.mpf):
        # It does not record its precision. Its length shows that, unless it is short, like 1/4.
        return size / (1 << (int(value.bc) if value.bc > 24 else mpmath.mp.prec) - 1)
    kind = np.asarray(value).dtype
    if not size or kind.kind in "iu":
        return Fraction(0)
    # Any other number, such as a long double or sqrt(2), is read as a double.
    floats = np.finfo(kind if kind.kind == "f" and kind.itemsize < 8 else np.float64)
    largest = np.nextafter(floats.max, floats.tiny)
    return Fraction(float(np.spacing(min(floats.dtype.type(size), largest))))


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
