"""`fit_maxent` and `fit_maxent_batch`: maximum-entropy densities for given moments."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import index as as_index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats, unmasked
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.result import Block, Heading, Result, Table
from momentbounds.core.validate import Domain, checked_options, real_number, whole_number
from momentbounds.maxent.column import fit_any_column, fit_column
from momentbounds.maxent.density import MaxEntDensity, ProductDensity
from momentbounds.maxent.dual import ROUNDING_LEVEL, RULE_SIZES, solve_rows
from momentbounds.maxent.interval import DEFAULT_TOLERANCE
from momentbounds.maxent.joint_fit import JointDensity, fit_cross
from momentbounds.maxent.refine import MAX_DIGITS, MIN_DIGITS
from momentbounds.moments.bases import (
    Interval,
    check_basis_and_order,
    convert_rows,
    exact_support,
)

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


_STATUS = {ImpossibleMomentsError: "impossible", NumericalError: "failed", InputError: "invalid"}


@dataclass(frozen=True, eq=False)
class MaxEntBatch(Result):
    """One fit per row, held as arrays; `batch[i]` is row i's density, or raises row i's error.

    `status` is "ok", "impossible" (no density has the moments), "failed" (none was found) or
    "invalid" (not finite, or spoilt by rounding). Rows that are not "ok" hold NaN.
    """

    support: tuple[float, float]
    coefficients: Floats
    log_partition: Floats
    legendre_moments: Floats
    residual: Floats
    status: NDArray[np.str_]
    messages: dict[int, str]

    @property
    def ok(self) -> NDArray[np.bool_]:
        return np.asarray(self.status == "ok")

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, index: int) -> MaxEntDensity:
        row = range(len(self))[as_index(index)]
        for error, status in _STATUS.items():
            if self.status[row] == status:
                raise error(f"row {row}: {self.messages[row]}")
        return MaxEntDensity(
            self.support,
            self.coefficients[row].copy(),
            float(self.log_partition[row]),
            self.legendre_moments[row].copy(),
            float(self.residual[row]),
        )

    def __iter__(self) -> Iterator[MaxEntDensity]:
        return (self[row] for row in range(len(self)))

    def report(self) -> list[Block]:
        counts = Counter(self.status.tolist())
        rows = [
            (status, str(count), str(np.argmax(self.status == status)))
            for status, count in counts.most_common()
        ]
        return [
            Heading(f"{len(self)} maximum-entropy fits, m = {self.coefficients.shape[1]}"),
            Table(("status", "rows", "first row"), rows, "lrr"),
        ]


@checked_options
def fit_maxent_batch(rows: Any, *, basis: str = "raw", support: Any = (0, 1)) -> MaxEntBatch:
    """Fit one maximum-entropy density to each row of moments, faster than one at a time.

    Each row is checked as by `fit_maxent`, and has its own `status`. A bad row raises no error
    here and does not change the others.

    Args:
        rows: An array of shape (n, m). Each row holds the moments of order 1 to m.
        basis: What the moments are: "raw", "central" or "legendre", as in `fit_maxent`.
        support: The interval (low, high) that all the densities live on.

    >>> fit_maxent_batch([[0.5, 0.3], [0.5, 0.2]]).status.tolist()
    ['ok', 'impossible']
    """
    rows = unmasked(rows, "masked")
    given = np.asarray(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    if given.ndim != 2:
        raise InputError("a batch must be n rows of m moments each")
    count, m = given.shape
    check_basis_and_order(basis, m)
    interval = exact_support(support)
    targets, conversion_error = _targets(given, basis, interval)
    thetas, residual = np.full((count, m + 1), np.nan), np.full(count, np.nan)

    pending = np.flatnonzero(conversion_error <= DEFAULT_TOLERANCE / 10)
    for size in RULE_SIZES:
        found, errors = solve_rows(targets[pending], size)
        good = errors <= ROUNDING_LEVEL
        solved, pending = pending[good], pending[~good]
        thetas[solved], residual[solved] = found[good], errors[good] + conversion_error[solved]

    status, messages = np.full(count, "ok", dtype="U10"), {}
    for row in np.flatnonzero(np.isnan(residual)).tolist():
        try:
            density = fit_column(given[row].tolist(), basis, interval)
        except MomentBoundsError as error:
            status[row], messages[row], targets[row] = _STATUS[type(error)], str(error), np.nan
        else:
            thetas[row] = -density.log_partition, *density.coefficients
            targets[row], residual[row] = density.legendre_moments, density.residual
    ends = float(interval[0]), float(interval[1])
    return MaxEntBatch(ends, thetas[:, 1:], -thetas[:, 0], targets, residual, status, messages)


def _targets(given: NDArray[Any], basis: str, support: Interval) -> tuple[Floats, Floats]:
    """Legendre moments in float arithmetic, and each row's rounding error: large if unusable."""
    if given.dtype.kind not in "fiu":
        given = np.frompyfunc(_float_or_nan, 1, 1)(given)
    targets, errors = convert_rows(given.astype(np.float64), basis, support)
    return targets, errors.max(axis=1)


def _float_or_nan(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        # NaN sends the row to `fit_column`, which reads text such as "1/3" or says what is wrong.
        return np.nan
