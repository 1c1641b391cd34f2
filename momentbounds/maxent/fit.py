"""Fit a maximum-entropy density to the moments of one column or of several."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from momentbounds.core.arrays import unmasked
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import Domain, real_number, whole_number
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.newton import solve_quickly
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.refine import MAX_DIGITS, MIN_DIGITS, refine
from momentbounds.maxent.solve import DEFAULT_TOLERANCE, solve_carefully
from momentbounds.moments.bases import Moments

_TOLERANCES = Domain(1e-15, 1e-3)


@checked_options
def fit_maxent(
    moments: Any,
    *,
    basis: str = "raw",
    support: Any = (0, 1),
    digits: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> MaxEntDensity | ProductDensity:
    """The density of largest entropy on `support` with these moments.

    The density's Legendre moments are within `tolerance` of those given, as measured by a
    quadrature rule that the solver did not use. If no density has the moments, the error is an
    `ImpossibleMomentsError`. If none was found, it is a `NumericalError`.

    Args:
        moments: The moments of order 1 to m, for m up to 24. They may be floats, or exact:
            fractions, decimals, or text such as "1/3". Moments of shape (d, m) give a
            `ProductDensity` of d independent columns.
        basis: What the moments are: "raw", "central" (with the mean first), or "legendre" (means
            of the orthonormal Legendre polynomials of the variable mapped to [0, 1]).
        support: The interval (low, high) that the density lives on, or one per column.
        digits: Refine the fit to this many digits, from 16 to 200, and keep that in `.precise`.
        tolerance: The largest error to accept in a Legendre moment, from 1e-15 to 1e-3.

    >>> round(float(fit_maxent(["1/2", "1/3"]).pdf(0.3)), 12)
    1.0
    """
    if digits is not None:
        digits = whole_number("digits", digits, MIN_DIGITS, MAX_DIGITS)
    if tolerance != DEFAULT_TOLERANCE:
        tolerance = real_number("tolerance", tolerance, _TOLERANCES)
    support = unmasked(support, "masked")
    given = np.asarray(unmasked(moments, "masked"), dtype=object)
    if given.ndim == 1 and not any(isinstance(value, list | tuple) for value in given):
        return fit_column(given.tolist(), basis, support, digits, tolerance)
    if given.ndim != 2 or not len(given):
        raise InputError("moments must be a list of m numbers, or d lists of m, one per column")
    supports = np.asarray(support, dtype=object)
    if supports.shape not in ((2,), (len(given), 2)):
        raise InputError(f"`support=` must be one interval, or {len(given)}, one per column")
    marginals = []
    for index, interval in enumerate(np.broadcast_to(supports, (len(given), 2))):
        try:
            marginals.append(fit_column(given[index].tolist(), basis, interval, digits, tolerance))
        except MomentBoundsError as error:
            raise type(error)(f"column {index}: {error}") from None
    return ProductDensity(tuple(marginals))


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
