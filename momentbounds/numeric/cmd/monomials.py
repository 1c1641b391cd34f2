"""Means of the monomials that mix columns (Eq. 4.1), in any array library."""

import math
from typing import Any

from array_api_compat import device

from momentbounds.core.errors import InputError
from momentbounds.numeric.cmd.definition import Array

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
