"""Fit many rows of moments at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import index as as_index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import unmasked
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Table
from momentbounds.core.result import Result
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.newton import ROUNDING_LEVEL, RULE_SIZES, solve_rows
from momentbounds.maxent.solve import DEFAULT_TOLERANCE
from momentbounds.moments.bases import (
    Interval,
    check_basis_and_order,
    convert_rows,
    exact_support,
)
from momentbounds.numeric.floats import Floats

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
