"""Fit a maximum-entropy density to the moments of one column or of several."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from momentbounds.core.arrays import unmasked
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import Domain, real_number, whole_number
from momentbounds.maxent.column import fit_any_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.joint.density import JointDensity
from momentbounds.maxent.joint.solve import fit_cross
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.refine import MAX_DIGITS, MIN_DIGITS
from momentbounds.maxent.solve import DEFAULT_TOLERANCE

_TOLERANCES = Domain(1e-15, 1e-3)


@checked_options
def fit_maxent(
    moments: Any,
    *,
    basis: str = "raw",
    support: Any = (0, 1),
    errors: Any = None,
    digits: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> MaxEntDensity | ProductDensity | JointDensity:
    """The density of largest entropy on `support` with these moments.

    The density's Legendre moments are within `tolerance` of those given, as measured by a
    quadrature rule that the solver did not use. If no density has the moments, the error is an
    `ImpossibleMomentsError`. If none was found, it is a `NumericalError`.

    On a half-line or the line the result is an `UnboundedDensity`, and the tolerance applies to
    standardised moments. If no density has the greatest entropy, the error is a `NotAttainedError`.

    Args:
        moments: The moments of order 1 to m, for m up to 24. They may be floats, or exact:
            fractions, decimals, or text such as "1/3". Moments of shape (d, m) give a
            `ProductDensity` of d independent columns. A mapping such as {1: 0.5, 3: 0.2} gives
            moments by order, and leaves the others free. Exponents such as
            {(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.3} give a `JointDensity` on a box: of two columns
            up to total degree 6, or of three up to 4.
        basis: What the moments are: "raw", "central" (with the mean first), or "legendre" (means
            of the orthonormal Legendre polynomials of the variable mapped to [0, 1]).
        support: The interval (low, high) that the density lives on, or one per column. Either
            end may be infinite.
        errors: How far each moment may be from its value: one number, one per moment, or a
            mapping by order. The fit has the greatest entropy within them.
        digits: Refine the fit to this many digits, from 16 to 200, and keep that in `.precise`.
        tolerance: The largest error to accept in a Legendre moment, from 1e-15 to 1e-3.

    >>> round(float(fit_maxent(["1/2", "1/3"]).pdf(0.3)), 12)
    1.0
    """
    if digits is not None:
        digits = whole_number("digits", digits, MIN_DIGITS, MAX_DIGITS)
    if tolerance != DEFAULT_TOLERANCE:
        tolerance = real_number("tolerance", tolerance, _TOLERANCES)
    support, errors = unmasked(support, "masked"), unmasked(errors, "masked")
    if isinstance(moments, Mapping) and any(isinstance(key, tuple) for key in moments):
        if digits is not None:
            raise InputError("`digits=` does not go with cross moments; omit it")
        return fit_cross(moments, basis, support, errors, tolerance)
    if isinstance(moments, Mapping):
        return fit_any_column(moments, basis, support, errors, digits, tolerance)
    _refuse_orders_in_index(moments)
    given = np.asarray(unmasked(moments, "masked"), dtype=object)
    if given.ndim == 1 and {list, tuple}.isdisjoint(map(type, values := given.tolist())):
        return fit_any_column(values, basis, support, errors, digits, tolerance)
    if given.ndim != 2 or not len(given):
        raise InputError("moments must be a list of m numbers, or d lists of m, one per column")
    supports, margins = np.asarray(support, dtype=object), np.asarray(errors, dtype=object)
    if supports.shape not in ((2,), (len(given), 2)):
        raise InputError(f"`support=` must be one interval, or {len(given)}, one per column")
    if margins.shape not in ((), given.shape[1:], given.shape):
        raise InputError("`errors=` must be one number, one per order, or shaped like the moments")
    marginals, margins = [], np.broadcast_to(margins, given.shape)
    for j, interval in enumerate(np.broadcast_to(supports, (len(given), 2))):
        own = None if errors is None else margins[j].tolist()
        try:
            marginals.append(
                fit_any_column(given[j].tolist(), basis, interval, own, digits, tolerance)
            )
        except MomentBoundsError as error:
            raise type(error)(f"column {j}: {error}") from None
    return ProductDensity(tuple(marginals))


def _refuse_orders_in_index(moments: Any) -> None:
    """A pandas Series is read by position, so whole-number labels must not say otherwise."""
    labels = np.asarray(moments.keys() if hasattr(moments, "keys") else [])
    if (
        labels.dtype.kind in "iu"
        and labels.size
        and (labels[0] > 1 or (np.diff(labels) != 1).any())
    ):
        raise InputError(
            f"the moments are labelled {labels.tolist()}; pass .to_dict() if those are their "
            "orders, or a list for the orders 1 to m"
        )
