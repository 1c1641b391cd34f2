"""The central moment discrepancy of two samples, as a number or as a differentiable loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_jax_array, is_torch_array
from numpy.typing import NDArray

from momentbounds.core.arrays import LONG
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import whole_number
from momentbounds.metrics.central import definition, differentiable, streamed
from momentbounds.metrics.central.definition import Array
from momentbounds.metrics.central.differentiable import check_size
from momentbounds.moments.unit_map import Support


@checked_options
def cmd(
    x: Array,
    y: Array,
    *,
    m: int = 5,
    support: Support = (0, 1),
    weights: Sequence[float] | None = None,
    cross_variances: bool = False,
    cross_moments: bool = False,
    columns: str | Sequence[str] | None = None,
    drop_missing: bool = False,
) -> Array:
    """The central moment discrepancy: the sum over j = 1..m of |c_j(x) - c_j(y)|_2 / (b - a)^j.

    c_1 holds the columns' means, c_j their central moments of order j, and (a, b) is the support.
    Reference: Zellinger, Moment-Based Domain Adaptation, Theorem 4.1 and Eq. 4.15.

    PyTorch and JAX arrays give a differentiable scalar of their own device and type. Other arrays
    and data frames give a NumPy float64.

    Args:
        x, y: The two samples, with one row per observation.
        m: The highest moment order.
        support: (a, b), or one such pair per column. It sets the scale and clips nothing.
        weights: A factor for each of the m terms; 1 by default.
        cross_variances: Also compare the covariances between columns, in the term of order 2.
        cross_moments: Also compare all products of columns, at every order. This includes the
            covariances.
        columns: The name or names of the columns to use. Not for PyTorch and JAX arrays.
        drop_missing: Leave out the rows with a missing value. Not for PyTorch and JAX arrays.

    >>> float(cmd([0, 1], [0.5, 0.5], m=2))
    0.25
    """
    cross = cross_variances, cross_moments
    xp, terms, dtype = _terms(x, y, m, support, weights, cross, columns, drop_missing)
    # NumPy 2.0's astype refuses a scalar, so the sum stays an array until it is cast.
    return xp.astype(xp.sum(terms, keepdims=True), dtype)[0]


@checked_options
def cmd_terms(
    x: Array,
    y: Array,
    *,
    m: int = 5,
    support: Support = (0, 1),
    weights: Sequence[float] | None = None,
    cross_variances: bool = False,
    cross_moments: bool = False,
    columns: str | Sequence[str] | None = None,
    drop_missing: bool = False,
) -> Array:
    """The m weighted terms that `cmd` adds up, the means' term first.

    They show at which orders two samples differ. The array is of the kind that `cmd` returns.

    Args:
        x, y: The two samples, with one row per observation.
        m: The highest moment order, and so the number of terms.
        support, weights, cross_variances, cross_moments, columns, drop_missing: As in `cmd`.

    >>> cmd_terms([0, 1], [0.5, 0.5], m=4).tolist()
    [0.0, 0.25, 0.0, 0.0625]
    """
    cross = cross_variances, cross_moments
    xp, terms, dtype = _terms(x, y, m, support, weights, cross, columns, drop_missing)
    return xp.astype(terms, dtype)


@checked_options
def cmd_limits(*, m: int = 5, d: int = 1) -> NDArray[np.float64]:
    """Upper bounds on the m terms of the CMD (Lemma 4.1), rounded up.

    They hold for any two samples whose values lie within the support, if `cmd` is used without
    weights and without products of columns.

    Args:
        m: The highest moment order.
        d: The number of columns.

    >>> cmd_limits(m=3).round(4).tolist()
    [1.0, 0.5463, 0.3359]
    """
    return np.asarray(definition.limits(definition.checked_order(m), whole_number("d", d)))


def _terms(
    x: Array,
    y: Array,
    m: int,
    support: Support,
    weights: Sequence[float] | None,
    cross: tuple[bool, bool],
    columns: str | Sequence[str] | None,
    drop_missing: bool,
) -> tuple[Any, Array, Any]:
    """The array library, the terms in working precision, and the type to return them in."""
    m = definition.checked_order(m)
    weights = definition.checked_weights(weights, m)
    cross_order = m if cross[1] else min(m, 2) if cross[0] else 1
    reading = columns is not None or drop_missing
    if _library(x) or _library(y):
        if reading:
            raise InputError("`columns=` and `drop_missing=` are not for tensors; index them first")
        xp, x, y, dtype = _tensors(x, y)
        widths = _widths(x, y, support, cross_order)
        gaps = differentiable.moment_gaps(xp, x, y, m, widths, cross_order)
        return xp, definition.terms(xp, gaps, weights), dtype
    given = x, y
    if reading or not (_is_plain(x) and _is_plain(y) and x.shape[1:] == y.shape[1:]):
        x, y = (np.concatenate(list(t.blocks())) for t in _tables(given, columns, drop_missing))
    x, y = (np.asarray(rows).reshape(len(rows), -1) for rows in (x, y))
    with np.errstate(all="ignore"):
        gaps = streamed.moment_gaps(x, y, m, _widths(x, y, support, cross_order), cross_order)
        terms = definition.terms(np, gaps, weights)
        if np.isfinite(terms.sum()):
            return np, terms, np.float64
    for table in _tables(given, columns, drop_missing):
        for _ in table.scan():  # raises at the first cell that is missing or infinite
            pass
    raise NumericalError("cmd overflows in floating point; pass a `support=` that covers the data")


def _widths(x: Array, y: Array, support: Support, cross_order: int) -> list[float]:
    check_size(x.shape[0] + y.shape[0], x.shape[1], cross_order)
    return definition.support_widths(support, x.shape[1])


def _library(value: object) -> str | None:
    return "PyTorch" if is_torch_array(value) else "JAX" if is_jax_array(value) else None


def _tensors(x: Array, y: Array) -> tuple[Any, Array, Array, Any]:
    """The library, both tensors as matrices of at least float32, and the result's type."""
    if _library(x) != _library(y):
        raise InputError(
            f"only one of x and y is a {_library(x) or _library(y)} array; convert the other too"
        )
    xp = array_namespace(x, y)
    for name, rows in ("x", x), ("y", y):
        if rows.ndim not in (1, 2) or 0 in rows.shape:
            raise InputError(
                f"{name} has shape {tuple(rows.shape)}; "
                "give (rows,) or (rows, columns), with at least one of each"
            )
        if not xp.isdtype(rows.dtype, "real floating"):
            raise InputError(f"{name} has type {rows.dtype}; convert it to real floating point")
    x, y = (rows[:, None] if rows.ndim == 1 else rows for rows in (x, y))
    if x.shape[1] != y.shape[1]:
        raise InputError(f"x has {x.shape[1]} columns and y has {y.shape[1]}; give both the same")
    dtype = (x[:0] + y[:0]).dtype
    working = dtype if dtype == xp.float64 else xp.float32  # powers underflow in half precision
    return xp, xp.astype(x, working, copy=False), xp.astype(y, working, copy=False), dtype


def _is_plain(value: object) -> bool:
    """Whether this is an array of real numbers that can be read where it lies."""
    return (
        isinstance(value, np.ndarray)
        and not hasattr(value, "mask")
        and np.can_cast(value.dtype, np.float64)
        and value.ndim in (1, 2)
        and value.size > 0
        and (value.dtype.kind == "f" or -LONG < value.min() <= value.max() < LONG)
    )


def _tables(
    samples: Sequence[object], columns: str | Sequence[str] | None, drop_missing: bool
) -> Any:
    from momentbounds.moments.samples import is_sketch
    from momentbounds.tables.inputs import (  # slow, and arrays do without it
        ReadOptions,
        open_tables,
    )
    from momentbounds.tables.source import SAVED_INDEX

    if any(map(is_sketch, samples)):
        raise InputError('cmd needs rows; for a sketch, use distance(x, y, "cmd")')
    options = ReadOptions(columns=columns, drop_missing=drop_missing)
    tables = [table.for_moments() for table in open_tables(samples, options, names=["x", "y"])]
    # A bare number has no report in which to say that a column was left out.
    for table in tables:
        for column, reason in table.left_out.items():
            if reason == SAVED_INDEX:
                continue
            raise InputError(
                f"{table.name}: column {column!r} cannot be compared ({reason}); "
                "remove it, or choose the others with `columns=`"
            )
    return tables
