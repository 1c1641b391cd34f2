"""Moment gaps in any array library, from operations that PyTorch and JAX can differentiate."""

import math
from collections.abc import Sequence
from typing import Any

from array_api_compat import device

from momentbounds.core.errors import InputError
from momentbounds.metrics.central.definition import Array

_MOST_COVARIANCE_COLUMNS = 5000
_MOST_MONOMIALS = 100_000
_MOST_PRODUCTS = 5e9


def check_size(rows: int, d: int, order: int) -> None:
    """Refuse, before any work, to take too many monomials of this order."""
    if order == 2 and d > _MOST_COVARIANCE_COLUMNS:
        raise InputError(
            f"cross-variances take at most {_MOST_COVARIANCE_COLUMNS:,} columns, not {d:,}; "
            "use fewer, or marginal moments"
        )
    if order > 2 and (
        (count := _count(d, order)) > _MOST_MONOMIALS or count * rows > _MOST_PRODUCTS
    ):
        raise InputError(
            f"{d:,} columns have {count:,} monomials of order {order}, and `cross_moments=` takes "
            f"at most {_MOST_MONOMIALS:,}, or {_MOST_PRODUCTS:.0e} monomials times rows; "
            "lower `m=`, or pass `cross_variances=` instead"
        )


def cells_per_row(d: int, order: int) -> int:
    """The width of the widest array that `monomial_means` builds from the rows."""
    return _count(d, (order + 1) // 2)


def monomial_means(xp: Any, rows: Array, order: int) -> list[Array]:
    """For each degree 2..order, a matrix with the mean of each monomial once, and zeros.

    A monomial, with its factors sorted by column, is a head times a tail of half the degree each.
    So one matrix product averages them all, and no monomial of full degree is ever stored.
    """
    d = rows.shape[1]
    columns = xp.arange(d, device=device(rows))
    values, firsts, lasts = [rows], [columns], [columns]
    for degree in range(1, (order + 1) // 2):
        # Monomials are sorted by their last column, so those that column i extends come first.
        ends = [_count(i + 1, degree) for i in range(d)]
        longer = [values[-1][:, :end] * rows[:, i : i + 1] for i, end in enumerate(ends)]
        values.append(xp.concat(longer, axis=1))
        lasts.append(xp.concat([xp.full_like(firsts[-1][:end], i) for i, end in enumerate(ends)]))
        firsts.append(xp.concat([firsts[-1][:end] for end in ends]))
    means = []
    for degree in range(2, order + 1):
        head, tail = degree // 2 - 1, (degree + 1) // 2 - 1
        products = values[head].T @ values[tail] / rows.shape[0]
        means.append(products * (lasts[head][:, None] <= firsts[tail]))
    return means


def _count(d: int, degree: int) -> int:
    return math.comb(int(d) + degree - 1, degree)


def moment_gaps(
    xp: Any, x: Array, y: Array, m: int, widths: Sequence[float], cross_order: int
) -> list[Array]:
    """c_j(x) - c_j(y) in units of the widths, with all monomials up to `cross_order`."""
    width = widths[0] if len(widths) == 1 else xp.asarray(widths, dtype=x.dtype, device=device(x))
    x_origin, x_moments = _moments(xp, x, m, width, cross_order)
    y_origin, y_moments = _moments(xp, y, m, width, cross_order)
    gaps = [x_moments[j] - y_moments[j] for j in range(m)]
    gaps[0] = (x_origin - y_origin) / width + gaps[0]
    if x.shape != y.shape:
        return gaps
    # A compiler may round the two sides differently, and a norm's gradient is large however small
    # its argument. So equal batches are set to 0 outright.
    differ = xp.any(x != y)
    return [gap * differ for gap in gaps]


def _moments(
    xp: Any, rows: Array, m: int, width: Array, cross_order: int
) -> tuple[Array, list[Array]]:
    """The rounded mean; then what rounding left of the mean, and the central moments."""
    origin = rows[0] + xp.mean(rows - rows[0], axis=0)  # exact for a constant column
    shifted = (rows - origin) / width
    moments = [xp.mean(shifted, axis=0)]
    power = deviations = shifted - moments[0]
    if cross_order > 1:
        moments += monomial_means(xp, deviations, cross_order)
    if cross_order < m:
        for order in range(2, m + 1):
            power = power * deviations
            if order > cross_order:
                moments.append(xp.mean(power, axis=0))
    return origin, moments
