"""Moments as a user states them, as exact constraints, or refused if they are impossible."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import fmpq_poly

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.majorants import least_majorant
from momentbounds.brackets.model import Chart, MirrorChart, ModeChart, Model, Part
from momentbounds.brackets.piecewise import (
    LINE,
    ZERO,
    Piece,
    Span,
    X,
    binary_size,
    polynomial,
)
from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.moments.known import Moments, Position, Support, point_text, read_point
from momentbounds.moments.orthogonal import (
    shifted_legendre,
    why_impossible,
)

_ZERO, _ROOT_UNIT = Fraction(0), 1 << 160
_BITS_PER_ORDER = 498  # Moment j may be as large as 1e150^j.
_LINE_BY_DEFAULT = (
    "No `support=` was given, so the values may lie anywhere on the line. "
    "If you know their range, give it: brackets may then narrow."
)
_UNIT_BY_DEFAULT = "No `support=` was given, so the Legendre moments are those of [0, 1]."
_NO_MEMBER = "no distribution has moments in these ranges; check them, `basis=` and `support=`"
_LOOSE_MEAN = (
    "With an error on the mean or the standard deviation, the moments that are measured from them "
    "give ends that hold but may not be the best possible. The gap says by how much."
)
_NOT_EXCESS = (
    "no distribution has these moments: the kurtosis is at least 1 + skewness^2, and is 3 for a "
    "normal distribution. SciPy and pandas give the excess over 3, so add 3 to theirs"
)


@dataclass(frozen=True)
class _Shape:
    """What is known beside the moments."""

    span: Span
    mode: Fraction | None = None
    centre: Fraction | None = None  # of symmetry


def stated_model(moments: Moments, support: Any, mode: Any, symmetric: bool = False) -> Model:
    """The class of `MomentClass(...)`."""
    remarks = []
    if support is None:
        is_legendre = moments.basis == "legendre"
        support = (0, 1) if is_legendre else Support()
        remarks.append(_UNIT_BY_DEFAULT if is_legendre else _LINE_BY_DEFAULT)
    declared = Support.read(support)
    shape, description = _Shape(Span.of(declared)), f"{moments} on {declared}"
    if mode is not None:
        place = read_point(mode, "`mode=`")
        if isinstance(place, float) or place not in shape.span:
            raise InputError(f"`mode=` must be a point of the support, not {mode}")
        shape = replace(shape, mode=place)
        description += f", with one peak, at {point_text(place)}"
    if symmetric:
        centre = _centre(moments, shape)
        shape = replace(shape, centre=centre)
        description += f", symmetric about {point_text(centre)}"
        if moments.basis != "legendre":
            moments = _with_exact(moments, 1, centre)
    try:
        model = _model(moments, shape)
        subclasses = _subclasses(moments, shape)
    except ImpossibleMomentsError as error:
        is_kurtosis = moments.basis == "standard" and why_impossible(4, "1") == str(error)
        raise ImpossibleMomentsError(_NOT_EXCESS) if is_kurtosis else error from None
    if model.parts[0].constraints.atoms is not None:
        remarks.append("Only one distribution has these moments.")
    if subclasses is not None:
        model = replace(model, subclasses=subclasses)
        remarks += [_LOOSE_MEAN] * (moments.lower[:2] != moments.upper[:2])
    return replace(model, description=description, remarks=tuple(remarks))


def _centre(moments: Moments, shape: _Shape) -> Fraction:
    """The mean as the centre of symmetry. Like a mode, a float means what it prints as."""
    mean, is_legendre = moments.lower[0], moments.basis == "legendre"
    if mean != moments.upper[0] or (is_legendre and (mean or not shape.span.bounded)):
        raise InputError(
            "`symmetric=` needs the exact mean, as the centre; give the first moment with no error"
        )
    if is_legendre:
        mean = sum(shape.span.ends) / Fraction(2)
    elif moments.rounding[0]:
        with suppress(InputError):
            mean = read_point(moments.texts[0], "the mean")
    if shape.mode not in (None, mean):
        raise InputError("a symmetric distribution has its peak at its mean; give that as `mode=`")
    return Fraction(mean)


def _with_exact(moments: Moments, order: int, value: Fraction) -> Moments:
    fields = (moments.lower, value), (moments.upper, value), (moments.rounding, Fraction(0))
    lower, upper, rounding = ((*old[: order - 1], new, *old[order:]) for old, new in fields)
    return Moments(
        moments.basis, lower, upper, tuple(Fraction(each) for each in rounding), moments.texts
    )


def _model(stated: Moments, shape: _Shape) -> Model:
    moments, span = stated.linear(), shape.span
    lower, upper = moments.outer_limits()
    for j, limits in enumerate(zip(lower, upper, strict=True), 1):
        sizes = [binary_size(x) for x in limits if isinstance(x, Fraction)]
        if max(sizes, default=0) > _BITS_PER_ORDER * max(j, 2):
            raise InputError(f"moment {j} or its error is too large for floats; rescale")
    known = Constraints(span, tuple(X**j for j in range(1, moments.m + 1)), lower, upper)
    if moments.basis != "raw":
        known = _central(known) if moments.basis == "central" else _legendre(known)
    if reason := _impossibility(known):
        raise ImpossibleMomentsError(reason)
    chart, is_whole = Chart(), True
    if shape.centre is not None:
        known, is_whole = _symmetric(known, MirrorChart(shape.centre, chart))
    if shape.mode is not None:
        chart = ModeChart(shape.mode)
        known = replace(known, features=tuple(map(chart.average, known.features)))
        if _impossibility(known):
            raise ImpossibleMomentsError(
                f"no distribution with one peak, at {point_text(shape.mode)}, has these moments; "
                "check `mode=`, or omit it"
            )
    if shape.centre is not None:
        chart = MirrorChart(shape.centre, chart)
    part, subclasses = Part(Fraction(1), known, chart), None if is_whole else ()
    return Model(
        (part,), known.support, "", mode=shape.mode, centre=shape.centre, subclasses=subclasses
    )


def _symmetric(known: Constraints, chart: MirrorChart) -> tuple[Constraints, bool]:
    """Odd moments about the centre are 0, and a feature has the mean of its even part.

    A range on an odd raw moment may also limit the even ones before it. That is not used, which
    is safe, and the flag says whether nothing was lost.
    """
    centre, (low, high) = chart.centre, (known.support.low, known.support.high)
    span = Span(max(low, 2 * centre - high), min(high, 2 * centre - low))
    evens = [(feature + chart.mirror(feature)) / 2 for feature in known.features]
    features, lower, upper = evens.copy(), list(known.lower), list(known.upper)
    for i in range(0, known.m, 2):
        features[i], lower[i], upper[i] = polynomial([-centre, 1]) ** (i + 1), _ZERO, _ZERO
    found, is_whole = Constraints(span, (*features,), (*lower,), (*upper,)), True
    is_possible = not _impossibility(found)
    for even, least, most in list(zip(evens, known.lower, known.upper, strict=True))[::2]:
        bottom, top = -found.mean_upper(-even), found.mean_upper(even)
        is_possible &= bottom <= most and least <= top
        is_whole &= (least <= bottom and top <= most) or found.is_tight
    if not is_possible:
        raise ImpossibleMomentsError(
            f"no distribution that is symmetric about {point_text(centre)} has these moments on "
            "this support; check them, or omit `symmetric=`"
        )
    return found, is_whole


def _subclasses(moments: Moments, shape: _Shape) -> tuple[Model, ...] | None:
    """If the mean or the standard deviation is uncertain: classes in which it is exact.

    Moments about such a mean, or in units of such a deviation, are not linear in the distribution,
    so their ranges admit distributions that do not have them. The subclasses admit no others.
    """
    if moments.basis not in ("central", "standard") or moments.m < 2:
        return None
    lower, upper = moments.linear().outer_limits()
    d = (upper[0] - lower[0]) / 2
    variants = [moments]
    if moments.lower[0] != moments.upper[0] or d**2 * 10**20 > upper[1]:
        mean, span = Fraction(lower[0] + d), Span(shape.span.low - d, shape.span.high + d)
        # Every member, moved to the stated mean, is in this class. So if it is empty, all are.
        _model(_with_exact(moments, 1, mean), _Shape(span))
        variants = [_with_exact(moments, 1, Fraction(mean + step)) for step in (-d, 0, d)]
    if moments.basis == "standard" and moments.m > 2 and moments.lower[1] != moments.upper[1]:
        _model(_with_exact(_with_exact(moments, 1, _ZERO), 2, Fraction(1)), _Shape(LINE))
        ends = [end for end in (moments.lower[1], moments.upper[1]) if 0 < end < math.inf]
        variants = [_with_exact(each, 2, Fraction(end)) for each in variants for end in ends]
    if variants == [moments]:
        return None
    found = []
    for variant in variants:
        with suppress(ImpossibleMomentsError):
            found.append(_model(variant, shape))
    return tuple(found)


def _central(stated: Constraints) -> Constraints:
    """Powers about the stated mean. The true mean may differ by d, which widens their ranges.

    E (X - mean)^j is c_j plus the sum over i < j of binomial(j, i) (+/- d)^(j - i) c_i.
    """
    low, high = stated.lower[0], stated.upper[0]
    if isinstance(low, float) or isinstance(high, float):
        raise InputError("central moments are measured from the mean; give it, or give raw moments")
    mean, d, orders = (low + high) / 2, (high - low) / 2, range(1, stated.m + 1)
    sizes = [Fraction(1), Fraction(0), *(_central_size(stated, i) for i in orders[1:] if d)]
    slack = [
        math.inf
        if math.inf in sizes[:j]
        else sum(math.comb(j, i) * d ** (j - i) * size for i, size in enumerate(sizes[:j]))
        for j in orders
    ]
    lower, upper = (
        tuple(
            limit + sign * more for limit, more in zip((Fraction(0), *side[1:]), slack, strict=True)
        )
        for side, sign in ((stated.lower, -1), (stated.upper, 1))
    )
    return Constraints(
        stated.support, tuple(polynomial([-mean, 1]) ** j for j in orders), lower, upper
    )


def _central_size(stated: Constraints, order: int) -> Position:
    """A limit on |c_i|: from its own range, or as c_k^(i / k) for a higher, even k."""
    size = max(-stated.lower[order - 1], stated.upper[order - 1])
    for k in range(order + order % 2, stated.m + 1, 2):
        if isinstance(size, float) and isinstance(limit := stated.upper[k - 1], Fraction):
            size = Fraction(2) ** -(-(binary_size(limit) + 1) * order // k)
    return size


def _legendre(stated: Constraints) -> Constraints:
    """The means of P_j, which are those of eta_j over sqrt(2j + 1)."""
    if not stated.support.bounded:
        raise InputError("Legendre moments need a bounded `support=`")
    (low, high), orders = stated.support.ends, range(1, stated.m + 1)
    unit = polynomial([-low / (high - low), 1 / (high - low)])
    roots = [math.isqrt(_ROOT_UNIT**2 // (2 * j + 1)) for j in orders]
    lower, upper = (
        tuple(
            outer(limit * Fraction(root + step, _ROOT_UNIT) for step in (0, 1))
            for limit, root in zip(side, roots, strict=True)
        )
        for side, outer in ((stated.lower, min), (stated.upper, max))
    )
    features = tuple(fmpq_poly(shifted_legendre(j))(unit) for j in orders)
    return Constraints(stated.support, features, lower, upper)


def _impossibility(known: Constraints) -> str | None:
    """Why no distribution has these moments, if that can be proved."""
    obstacle = known.obstacle
    if obstacle is None and known.is_complete:
        return None
    if obstacle is None or obstacle.order > known.exact_orders:
        # A polynomial above 0 with a negative mean refutes the whole of the ranges.
        with suppress(NumericalError):
            found = least_majorant(known, (Piece(known.support, ZERO),))
            if found is not None and known.mean_upper(found.polynomial) < 0:
                return why_impossible(obstacle.order, obstacle.weight) if obstacle else _NO_MEMBER
        return None
    if obstacle.norms[-1]:
        return why_impossible(obstacle.order, obstacle.weight)
    vanishing = obstacle.vanishing()
    for order in range(obstacle.order + 1, known.m + 1):
        p = vanishing * X ** (order - vanishing.degree())
        if min(known.mean_upper(p), known.mean_upper(-p)) < 0:
            return (
                f"no distribution has these moments: only one has the first {obstacle.order}, "
                f"and its moment {order} differs; check the moments, or give `errors=`"
            )
    return None
