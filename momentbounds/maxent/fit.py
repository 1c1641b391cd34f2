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
from momentbounds.maxent.column import DEFAULT_TOLERANCE, fit_known, read_support, solve_rows
from momentbounds.maxent.constraints import legendre_rows
from momentbounds.maxent.density import MaxEntDensity, ProductDensity
from momentbounds.maxent.joint_fit import JointDensity, fit_cross
from momentbounds.maxent.refine import MAX_DIGITS, MIN_DIGITS
from momentbounds.moments.known import Moments, Support

_STATUS = {ImpossibleMomentsError: "impossible", NumericalError: "failed", InputError: "invalid"}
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
            moments by order, and leaves the others free, as None does in a list. A moment may be
            a range, as in [0.5, (0.3, 0.31)]. Exponents such as
            {(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.3} give a `JointDensity` on a box: of two columns
            up to total degree 6, or of three up to 4.
        basis: What the moments are: "raw", "central" (with the mean first), "standard" (the mean,
            the standard deviation, the skewness and the kurtosis), or "legendre" (means of the
            orthonormal Legendre polynomials of the variable mapped to [0, 1]).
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
    if isinstance(moments, Mapping) and any(isinstance(key, tuple) for key in moments):
        if digits is not None:
            raise InputError("`digits=` does not go with cross moments; omit it")
        return fit_cross(moments, basis, support, errors, tolerance)
    if (rows := _rows(moments)) is None:
        known = Moments.read(moments, basis, errors)
        return fit_known(known, read_support(support), tolerance, digits)
    margins = np.asarray(unmasked(errors, "masked"), dtype=object)
    if margins.shape not in ((), rows.shape[1:2], rows.shape[:2]):
        raise InputError("`errors=` must be one number, one per order, or shaped like the moments")
    marginals = []
    for j, interval in enumerate(Support.per_column(support, len(rows))):
        own = (margins[j] if margins.ndim == 2 else margins).tolist()
        try:
            known = Moments.read(rows[j].tolist(), basis, own)
            marginals.append(fit_known(known, interval, tolerance, digits))
        except MomentBoundsError as error:
            raise type(error)(f"column {j}: {error}") from None
    return ProductDensity(tuple(marginals))


def _rows(moments: Any) -> NDArray[Any] | None:
    """A row per column, or None for one column's moments. A list of pairs alone is no ranges."""
    if isinstance(moments, Mapping) or getattr(moments, "ndim", None) == 1:
        return None
    given = np.asarray(unmasked(moments, "masked"), dtype=object)
    if given.ndim == 1 and {type(entry) for entry in given} != {list}:
        return None
    if given.ndim < 2 or not len(given):
        raise InputError("moments must be a list of m numbers, or d lists of m, one per column")
    return given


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
        basis: What the moments are, as in `fit_maxent`.
        support: The interval (low, high) that all the densities live on.

    >>> fit_maxent_batch([[0.5, 0.3], [0.5, 0.2]]).status.tolist()
    ['ok', 'impossible']
    """
    rows = unmasked(rows, "masked")
    given = np.asarray(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    if given.ndim != 2:
        raise InputError("a batch must be n rows of m moments each")
    count, m = given.shape
    Moments.read([0] * m, basis)  # A wrong basis or m is no fault of one row.
    interval = Support.read(support, bounded=True)
    floats = given if given.dtype.kind in "fiu" else np.frompyfunc(_float_or_nan, 1, 1)(given)
    targets, conversion_error = legendre_rows(floats.astype(np.float64), basis, interval)
    thetas, residual = np.full((count, m + 1), np.nan), np.full(count, np.nan)
    quick = (conversion_error <= DEFAULT_TOLERANCE / 10) & (basis != "standard")
    thetas[quick], residual[quick] = solve_rows(targets[quick])
    residual += conversion_error

    status, messages = np.full(count, "ok", dtype="U10"), {}
    for row in np.flatnonzero(np.isnan(residual)).tolist():
        try:
            known = Moments.read(given[row].tolist(), basis)
            if not known.is_plain or known.m < m:
                raise InputError("a batch needs one number for each order; use `fit_maxent`")
            density = fit_known(known, interval)
        except MomentBoundsError as error:
            status[row], messages[row], targets[row] = _STATUS[type(error)], str(error), np.nan
        else:
            thetas[row] = -density.log_partition, *density.coefficients
            targets[row], residual[row] = density.legendre_moments, density.residual
    fits = thetas[:, 1:], -thetas[:, 0], targets, residual
    return MaxEntBatch(interval.floats, *fits, status, messages)


def _float_or_nan(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        # NaN sends the row to `Moments`, which reads text such as "1/3" or says what is wrong.
        return np.nan
