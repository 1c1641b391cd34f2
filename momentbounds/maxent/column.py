"""Fit a maximum-entropy density to the moments of one column."""

from collections.abc import Mapping, Sequence
from typing import Any

from momentbounds.core.errors import InputError
from momentbounds.maxent.constraints import Constraints
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.dual import solve_quickly
from momentbounds.maxent.interval import DEFAULT_TOLERANCE, fit_chosen, solve_carefully
from momentbounds.maxent.refine import refine
from momentbounds.maxent.unbounded_fit import fit_unbounded, unbounded_support
from momentbounds.moments.bases import Moments, exact_support


def fit_any_column(
    moments: Mapping[Any, Any] | Sequence[Any],
    basis: str,
    support: Any,
    errors: Any,
    digits: int | None,
    tolerance: float,
) -> MaxEntDensity:
    """Chooses the route for this support, these orders and these errors."""
    reach = unbounded_support(support)
    if errors is None and reach is None and isinstance(moments, list):
        return fit_column(moments, basis, support, digits, tolerance)
    given = Constraints.read(moments, basis, errors)
    if given.is_plain and reach is None:
        ordered = [moments[k] for k in given.orders] if isinstance(moments, Mapping) else moments
        return fit_column(ordered, basis, support, digits, tolerance)
    if digits is not None:
        raise InputError(
            "`digits=` needs the moments of order 1 to m, without `errors=`, on a bounded "
            "`support=`; omit it"
        )
    if reach is not None:
        return fit_unbounded(given, reach, tolerance)
    return fit_chosen(given, exact_support(support), tolerance)


def fit_column(
    values: Sequence[Any],
    basis: str,
    support: Any = (0, 1),
    digits: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> MaxEntDensity:
    """`fit_maxent` for callers in this package that have one column and want one type back."""
    moments = Moments.read(values, basis, support)
    target = moments.legendre()
    coefficients, log_partition, residual = solve_quickly(target, tolerance) or solve_carefully(
        target, moments.rounding(), tolerance
    )
    precise = None if digits is None else refine(moments, coefficients, digits)
    low, high = moments.support
    interval = float(low), float(high)
    return MaxEntDensity(interval, coefficients, log_partition, target, residual, precise)
