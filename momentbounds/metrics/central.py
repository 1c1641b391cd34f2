"""The central moment discrepancy (Theorem 4.1), as a number or as a differentiable loss.

There are three routes to the moments: one streaming pass for NumPy arrays, array operations that
PyTorch and JAX can differentiate, and a hand-written gradient for the network in `adapt`.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_jax_array, is_torch_array
from numpy.typing import NDArray

from momentbounds.core.arrays import LONG, Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.validate import checked_options, whole_number
from momentbounds.moments.unit_map import SupportLike, column_supports

Array = Any
"""An array of NumPy, PyTorch or JAX. `xp` is the namespace of its library."""

Batch = NDArray[np.floating[Any]]

MOST_COVARIANCE_COLUMNS = 5000
MOST_MONOMIALS = 100_000
MOST_PRODUCTS = 5e9
_LARGEST_ORDER = 32
_PILOT_ROWS = 256
_BLOCK_CELLS = 1 << 20
_TILE_CELLS = 1 << 18  # smaller tiles make the threads queue for the interpreter lock
_MOST_THREADS = 4
_CELLS_PER_THREAD = 1 << 19
_LANE = 1024  # cells in a folded row: enough to hide the cost of starting a loop
_LEAST_RUN, _LONGEST_RUN = 256, 8192  # counts of a tile's cells that are adjacent in memory


@checked_options
def cmd(
    x: Array,
    y: Array,
    *,
    m: int = 5,
    support: SupportLike = (0, 1),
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
    support: SupportLike = (0, 1),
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

    Term j is at most 2 sqrt(d) (j^j / (j + 1)^(j + 1) + 2^-(j + 1)), for any two samples within the
    support, if `cmd` is used without weights and without products of columns.

    Args:
        m: The highest moment order.
        d: The number of columns.

    >>> cmd_limits(m=3).round(4).tolist()
    [1.0, 0.5463, 0.3359]
    """
    m, d = whole_number("m", m, 1, _LARGEST_ORDER), whole_number("d", d)
    halves = [j**j / (j + 1) ** (j + 1) + 0.5 ** (j + 1) for j in range(1, m + 1)]
    return np.asarray(2 * math.sqrt(d) * np.array(halves) * (1 + 2.0**-50))


def _terms(
    x: Array,
    y: Array,
    m: int,
    support: SupportLike,
    weights: Sequence[float] | None,
    cross: tuple[bool, bool],
    columns: str | Sequence[str] | None,
    drop_missing: bool,
) -> tuple[Any, Array, Any]:
    """The array library, the terms in working precision, and the type to return them in."""
    # Usual options are checked in plain Python, because torch.compile has to trace these checks.
    if not (type(m) is int and 1 <= m <= _LARGEST_ORDER):
        m = whole_number("m", m, 1, _LARGEST_ORDER)
    weights = None if weights is None else _checked_weights(weights, m)
    cross_order = m if cross[1] else min(m, 2) if cross[0] else 1
    reading = columns is not None or drop_missing
    if _library(x) or _library(y):
        if reading:
            raise InputError("`columns=` and `drop_missing=` are not for tensors; index them first")
        xp, x, y, dtype = _tensors(x, y)
        widths = _widths(x, y, support, cross_order)
        width = (
            widths[0] if len(widths) == 1 else xp.asarray(widths, dtype=x.dtype, device=device(x))
        )
        gaps = _gaps(partial(_differentiable_moments, xp), x, y, m, width, cross_order)
        if x.shape == y.shape:
            # A compiler may round the two sides differently, and a norm's gradient is large however
            # small its argument. So equal batches are set to 0 outright.
            differ = xp.any(x != y)
            gaps = [gap * differ for gap in gaps]
        return xp, _norms(xp, gaps, weights), dtype
    given = x, y
    if reading or not (_is_plain(x) and _is_plain(y) and x.shape[1:] == y.shape[1:]):
        x, y = (np.concatenate(list(t.blocks())) for t in _tables(given, columns, drop_missing))
    x, y = (np.asarray(rows).reshape(len(rows), -1) for rows in (x, y))
    width = np.broadcast_to(_widths(x, y, support, cross_order), x.shape[1])
    with np.errstate(all="ignore"):
        terms = _norms(np, _gaps(_streamed_moments, x, y, m, width, cross_order), weights)
        if np.isfinite(terms.sum()):
            return np, terms, np.float64
    for table in _tables(given, columns, drop_missing):
        for _ in table.scan():  # raises at the first cell that is missing or infinite
            pass
    raise NumericalError("cmd overflows in floating point; pass a `support=` that covers the data")


def _gaps(
    moments: Callable[..., Any], x: Array, y: Array, m: int, width: Array, cross_order: int
) -> list[Array]:
    """c_j(x) - c_j(y) in units of the width, with all monomials up to `cross_order`.

    `moments` gives a point near the mean; then the mean's offset from it, and the central moments.
    """
    x_origin, x_moments = moments(x, m, width, cross_order)
    y_origin, y_moments = moments(y, m, width, cross_order)
    gaps = [x_moments[j] - y_moments[j] for j in range(m)]
    return [(x_origin - y_origin) / width + gaps[0], *gaps[1:]]


def _norms(xp: Any, gaps: Sequence[Array], weights: Sequence[float] | None) -> Array:
    """The summands of Eq. 4.9, from each order's c_j(p) - c_j(q) in units of the support."""
    if all(gap.shape == gaps[0].shape for gap in gaps):
        norms = _row_norms(xp, xp.reshape(xp.stack(list(gaps)), (len(gaps), -1)))
    else:
        norms = xp.concat([_row_norms(xp, xp.reshape(gap, (1, -1))) for gap in gaps])
    if weights is None:
        return norms
    return xp.stack([weight * norms[j] for j, weight in enumerate(weights)])


def _row_norms(xp: Any, rows: Array) -> Array:
    # A row whose squares would leave the range of floats is first scaled by a power of two.
    far = 2.0**600 if rows.dtype == xp.float64 else 2.0**90
    size = xp.max(xp.abs(rows), axis=1)
    ones = xp.ones_like(size)
    factor = xp.where(size < far**-0.5, ones * far, xp.where(size > far**0.5, ones / far, ones))
    scaled = rows * factor[:, None]
    squares = xp.sum(scaled * scaled, axis=1)
    # The inner `where` keeps the root's infinite slope at 0 out of the gradient. NaN stays NaN.
    zero = squares == 0
    return xp.where(zero, squares, xp.sqrt(xp.where(zero, ones, squares))) / factor


def _checked_weights(weights: Sequence[float], m: int) -> list[float]:
    try:
        values = [float(weight) for weight in weights]
    except (TypeError, ValueError):
        values = []
    if len(values) != m or not all(0 <= value < math.inf for value in values) or not any(values):
        raise InputError(
            f"`weights=` must be {m} finite numbers, one per order up to `m=`, "
            "none negative and not all 0"
        )
    return values


def _widths(x: Array, y: Array, support: SupportLike, cross_order: int) -> list[float]:
    """b - a, for all columns or for each. Too many monomials are refused first, before any work."""
    rows, d = x.shape[0] + y.shape[0], x.shape[1]
    if cross_order == 2 and d > MOST_COVARIANCE_COLUMNS:
        raise InputError(
            f"cross-variances take at most {MOST_COVARIANCE_COLUMNS:,} columns, not {d:,}; "
            "use fewer, or marginal moments"
        )
    if cross_order > 2 and (
        (count := monomial_count(d, cross_order)) > MOST_MONOMIALS or count * rows > MOST_PRODUCTS
    ):
        raise InputError(
            f"{d:,} columns have {count:,} monomials of order {cross_order}, and `cross_moments=` "
            f"takes at most {MOST_MONOMIALS:,}, or {MOST_PRODUCTS:.0e} monomials times rows; "
            "lower `m=`, or pass `cross_variances=` instead"
        )
    if isinstance(support, tuple | list):  # torch.compile cannot trace `Support`
        pairs: Sequence[Any] = [support] if _is_plain_interval(support) else support
        if len(pairs) in (1, d) and all(_is_plain_interval(pair) for pair in pairs):
            return [float(high - low) for low, high in pairs]
    return [high - low for low, high in column_supports(support, d)]


def _is_plain_interval(pair: object) -> bool:
    return (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(end, int | float) for end in pair)
        and 0 < pair[1] - pair[0] < math.inf
    )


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
    # These are slow to load, and arrays do without them.
    from momentbounds.moments.samples import is_sketch
    from momentbounds.tables.options import ReadOptions
    from momentbounds.tables.source import SAVED_INDEX
    from momentbounds.tables.table import open_tables

    if any(map(is_sketch, samples)):
        raise InputError('cmd needs rows; for a sketch, use distance(x, y, "cmd")')
    options = ReadOptions(columns=columns, drop_missing=drop_missing)
    tables = [table.for_moments() for table in open_tables(samples, options, names=["x", "y"])]
    # A bare number has no report in which to say that a column was left out.
    for table in tables:
        for column, reason in table.left_out.items():
            if reason != SAVED_INDEX:
                raise InputError(
                    f"{table.name}: column {column!r} cannot be compared ({reason}); "
                    "remove it, or choose the others with `columns=`"
                )
    return tables


def monomial_count(d: int, degree: int) -> int:
    return math.comb(int(d) + degree - 1, degree)


def _monomial_means(xp: Any, rows: Array, order: int) -> list[Array]:
    """For each degree 2..order, a matrix with the mean of each monomial once, and zeros.

    A monomial, with its factors sorted by column, is a head times a tail of half the degree each.
    So one matrix product averages them all, and no monomial of full degree is ever stored.
    """
    d = rows.shape[1]
    columns = xp.arange(d, device=device(rows))
    values, firsts, lasts = [rows], [columns], [columns]
    for degree in range(1, (order + 1) // 2):
        # Monomials are sorted by their last column, so those that column i extends come first.
        ends = [monomial_count(i + 1, degree) for i in range(d)]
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


def _differentiable_moments(
    xp: Any, rows: Array, m: int, width: Array, cross_order: int
) -> tuple[Array, list[Array]]:
    origin = rows[0] + xp.mean(rows - rows[0], axis=0)  # exact for a constant column
    shifted = (rows - origin) / width
    moments = [xp.mean(shifted, axis=0)]
    power = deviations = shifted - moments[0]
    if cross_order > 1:
        moments += _monomial_means(xp, deviations, cross_order)
    if cross_order < m:
        for order in range(2, m + 1):
            power = power * deviations
            if order > cross_order:
                moments.append(xp.mean(power, axis=0))
    return origin, moments


def _streamed_moments(
    rows: NDArray[Any], m: int, width: Floats, cross_order: int
) -> tuple[Floats, list[Floats]]:
    origin = rows[0].astype(np.float64)
    pilot = rows[:: len(rows) // _PILOT_ROWS | 1]
    # Exact for a constant column.
    origin += _power_sums(pilot, origin, 1, np.ones_like(width))[0] / len(pilot)
    raw = _power_sums(rows, origin, m, width) / len(rows)
    if m > 1 and (5 * raw[0] ** 2 > raw[1]).any():
        # The first guess at the mean was so far off that centring now would cost digits.
        origin += raw[0] * width
        raw = _power_sums(rows, origin, m, width) / len(rows)
    moments = [raw[0], *_centred(raw)]
    if cross_order > 1:
        moments[1:cross_order] = _cross_moments(rows, origin, raw[0], width, cross_order)
    return origin, moments


def _centred(raw: Floats) -> list[Floats]:
    """Central moments of order 2..m: the binomial theorem, by Horner's rule."""
    moments = []
    for order in range(2, len(raw) + 1):
        moment = np.ones_like(raw[0])
        for j in range(1, order + 1):
            moment = math.comb(order, j) * raw[j - 1] - moment * raw[0]
        moments.append(moment)
    return moments


def _cross_moments(
    rows: NDArray[Any], origin: Floats, offset: Floats, width: Floats, order: int
) -> list[Floats]:
    step = max(256, _BLOCK_CELLS // monomial_count(rows.shape[1], (order + 1) // 2))
    totals: list[Any] = [0.0] * (order - 1)
    for start in range(0, len(rows), step):
        block = (rows[start : start + step] - origin) / width - offset
        for j, means in enumerate(_monomial_means(np, block, order)):
            totals[j] += means * (len(block) / len(rows))
    return totals


def _power_sums(rows: NDArray[Any], shift: Floats, m: int, unit: Floats) -> Floats:
    """The column sums of ((rows - shift) / unit)^j for j = 1..m, in float64 and shape (m, d)."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS, rows.size // _CELLS_PER_THREAD, len(rows))
    if threads < 2:
        return _sums(rows, shift, m, unit)
    first, *others = np.array_split(rows, threads)
    with ThreadPoolExecutor(threads - 1) as pool:
        jobs = [pool.submit(_sums, part, shift, m, unit) for part in others]
        return sum((job.result() for job in jobs), _sums(first, shift, m, unit))


def _sums(rows: NDArray[Any], shift: Floats, m: int, unit: Floats) -> Floats:
    n, d = rows.shape
    fold = _LANE // d
    if fold > 1 and n >= 8 * fold and rows.flags.c_contiguous:
        # NumPy is slow on short rows, so lay several side by side as one long row.
        whole = n - n % fold
        wide = rows[:whole].reshape(-1, fold * d)
        sums = _tiled(wide, np.tile(shift, fold), m, np.tile(unit, fold)).reshape(m, fold, d)
        return np.asarray(sums.sum(axis=1) + _tiled(rows[whole:], shift, m, unit))
    return _tiled(rows, shift, m, unit)


def _tiled(rows: NDArray[Any], shift: Floats, m: int, unit: Floats) -> Floats:
    n, d = rows.shape
    sums = np.zeros((m, d))
    if not n:
        return sums
    by_column = n >= _LEAST_RUN and (d < 16 or abs(rows.strides[0]) < abs(rows.strides[1]))
    if by_column:
        height = min(n, _LONGEST_RUN)
        width = min(d, _TILE_CELLS // height)
    else:
        width = min(d, _LONGEST_RUN)
        height = min(n, _TILE_CELLS // width)
    buffers, ones = np.empty((2, height * width)), np.ones(height)
    # The caller looks for NaN and overflow in the sums. Each thread has its own error state.
    with np.errstate(all="ignore"):
        for left in range(0, d, width):
            columns = slice(left, left + width)
            for top in range(0, n, height):
                tile = rows[top : top + height, columns]
                deviations, spare = (
                    each[: tile.size].reshape(tile.shape, order="F" if by_column else "C")
                    for each in buffers
                )
                power = np.subtract(tile, shift[columns], out=deviations)
                deviations /= unit[columns]
                for j in range(m):
                    if j == 1:
                        power = np.square(deviations, out=spare)
                    elif j > 1:
                        power *= deviations
                    # A product with ones takes half the time of `sum`.
                    sums[j, columns] += np.dot(ones[: len(tile)], power)
    return sums


def cmd_with_gradient(x: Batch, y: Batch, m: int = 5) -> tuple[float, Batch, Batch]:
    """The CMD on the support (0, 1), and its derivatives by x and y in their shapes and types.

    The batches are float arrays of shape (rows, d). As this is the inner step of training, nothing
    is checked: a NaN in a batch gives a NaN value.
    """
    x_origin, x_powers, x_moments = _powers(x, m)
    y_origin, y_powers, y_moments = _powers(y, m)
    gaps = x_moments - y_moments
    gaps[0] += x_origin - y_origin
    norms = _row_norms(np, gaps)
    # The derivative by each moment of x. An order whose gap is 0 contributes 0.
    slopes = gaps / np.where(norms == 0, np.inf, norms)[:, None]
    by_x = _pulled_back(slopes, x_powers, x_moments)
    return float(norms.sum()), by_x, _pulled_back(-slopes, y_powers, y_moments)


def _powers(batch: Batch, m: int) -> tuple[Batch, Batch, Batch]:
    """The rounded mean, the powers 1..m of the deviations, and the moments about that mean."""
    powers = np.empty((m, *batch.shape), batch.dtype)
    share = np.full(len(batch), 1 / len(batch), batch.dtype)
    deviations = np.subtract(batch, batch[0], out=powers[0])
    origin = batch[0] + share @ deviations  # exact for a constant column
    np.subtract(batch, origin, out=deviations)
    offset = share @ deviations
    deviations -= offset
    for j in range(1, m):
        np.multiply(powers[j - 1], deviations, out=powers[j])
    moments = (share @ powers).astype(np.float64)
    moments[0] = offset
    return origin.astype(np.float64), powers, moments


def _pulled_back(slopes: Batch, powers: Batch, moments: Batch) -> Batch:
    """A cell with deviation z moves c_1 by 1/n, and c_j by j (z^(j-1) - E z^(j-1)) / n."""
    m, n, _ = powers.shape
    coefficients = slopes * (np.arange(1, m + 1) / n)[:, None]
    constant = coefficients[0] - (coefficients[2:] * moments[1:-1]).sum(axis=0)
    gradient: Batch = np.einsum("jd,jnd->nd", coefficients[1:].astype(powers.dtype), powers[:-1])
    gradient += constant.astype(powers.dtype)
    return gradient
