"""Moments as a user states them, as exact constraints, or refused if they are impossible."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from flint import fmpq_poly

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.majorants import least_majorant
from momentbounds.brackets.model import Chart, ModeChart, Model, Part
from momentbounds.brackets.piecewise import (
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

_ROOT_UNIT = 1 << 160
_LINE_BY_DEFAULT = (
    "No `support=` was given, so the values may lie anywhere on the line. "
    "If you know their range, give it: brackets may then narrow."
)
_UNIT_BY_DEFAULT = "No `support=` was given, so the Legendre moments are those of [0, 1]."
_NO_MEMBER = "no distribution has moments in these ranges; check them, `basis=` and `support=`"
_LOOSE_MEAN = (
    "With an error on the mean, central moments give ends that hold but may not be the best "
    "possible. The gap says by how much."
)


def stated_model(moments: Moments, support: Any, mode: Any) -> Model:
    """The class of `MomentClass(...)`."""
    remarks = []
    if support is None:
        is_legendre = moments.basis == "legendre"
        support = (0, 1) if is_legendre else Support()
        remarks.append(_UNIT_BY_DEFAULT if is_legendre else _LINE_BY_DEFAULT)
    declared = Support.read(support)
    span, description, peak = Span.of(declared), f"{moments} on {declared}", None
    lower = [limit - more for limit, more in zip(moments.lower, moments.rounding, strict=True)]
    upper = [limit + more for limit, more in zip(moments.upper, moments.rounding, strict=True)]
    for j, limits in enumerate(zip(lower, upper, strict=True), 1):
        if any(10 ** (150 * max(j, 2)) < max(limit, -limit) < math.inf for limit in limits):
            raise InputError(f"moment {j} or its error is too large for floats; rescale")
    if mode is not None:
        place = read_point(mode, "`mode=`")
        if isinstance(place, float) or place not in span:
            raise InputError(f"`mode=` must be a point of the support, not {mode}")
        peak, description = place, f"{description}, with one peak, at {point_text(place)}"
    model, subclasses = _model(moments.basis, lower, upper, span, peak), None
    if model.parts[0].constraints.atoms is not None:
        remarks.append("Only one distribution has these moments.")
    if moments.basis == "central" and moments.m > 1:
        is_loose = moments.lower[0] != moments.upper[0]
        if is_loose or (upper[0] - lower[0]) ** 2 * 10**20 > 4 * upper[1]:
            subclasses = _with_exact_means(lower, upper, span, peak)
            remarks += [_LOOSE_MEAN] * is_loose
    return replace(model, description=description, remarks=tuple(remarks), subclasses=subclasses)


def _model(
    basis: str, lower: list[Position], upper: list[Position], span: Span, peak: Fraction | None
) -> Model:
    powers = tuple(X**j for j in range(1, len(lower) + 1))
    known, chart = Constraints(span, powers, tuple(lower), tuple(upper)), Chart()
    known = (
        _central(known)
        if basis == "central"
        else _legendre(known)
        if basis == "legendre"
        else known
    )
    if reason := _impossibility(known):
        raise ImpossibleMomentsError(reason)
    if peak is not None:
        chart = ModeChart(peak)
        known = replace(known, features=tuple(map(chart.average, known.features)))
        if _impossibility(known):
            raise ImpossibleMomentsError(
                f"no distribution with one peak, at {point_text(peak)}, has these moments; "
                "check `mode=`, or omit it"
            )
    return Model((Part(Fraction(1), known, chart),), span, "", mode=peak)


def _with_exact_means(
    lower: list[Position], upper: list[Position], span: Span, peak: Fraction | None
) -> tuple[Model, ...]:
    """The classes with the least, the stated and the greatest mean, as far as they have members.

    Central moments about an uncertain mean are not linear in the distribution, so the ranges of
    `_central` admit distributions that do not have them. With an exact mean they admit no others.
    """
    mean, d = (lower[0] + upper[0]) / 2, (upper[0] - lower[0]) / 2
    # Every member, moved to the stated mean, is in this class. So if it is empty, all are.
    _model(
        "central", [mean, *lower[1:]], [mean, *upper[1:]], Span(span.low - d, span.high + d), None
    )
    found = []
    for each in (mean - d, mean, mean + d):
        with suppress(ImpossibleMomentsError):
            found.append(_model("central", [each, *lower[1:]], [each, *upper[1:]], span, peak))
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
