"""Moment gaps of NumPy tables, in float64, in one threaded pass and without a copy of the data."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.metrics.central.differentiable import cells_per_row, monomial_means
from momentbounds.numeric.floats import Floats

_PILOT_ROWS = 256
_BLOCK_CELLS = 1 << 20
_SAFE_EXPONENT = 200  # the bits that a power of the width may take
_TILE_CELLS = 1 << 18  # smaller tiles make the threads queue for the interpreter lock
_MOST_THREADS = 4
_CELLS_PER_THREAD = 1 << 19
_LANE = 1024  # cells in a folded row: enough to hide the cost of starting a loop
_LEAST_RUN, _LONGEST_RUN = 256, 8192  # counts of a tile's cells that are adjacent in memory


def moment_gaps(
    x: NDArray[Any], y: NDArray[Any], m: int, widths: Sequence[float], cross_order: int
) -> list[Floats]:
    """c_j(x) - c_j(y) in units of the widths, with all monomials up to `cross_order`."""
    width = np.broadcast_to(widths, x.shape[1])
    x_origin, x_moments = _moments(x, m, width, cross_order)
    y_origin, y_moments = _moments(y, m, width, cross_order)
    gaps = [x_moments[j] - y_moments[j] for j in range(m)]
    return [(x_origin - y_origin) / width + gaps[0], *gaps[1:]]


def _moments(
    rows: NDArray[Any], m: int, width: Floats, cross_order: int
) -> tuple[Floats, list[Floats]]:
    """A point near the mean; then the mean's offset from it, and the central moments."""
    origin = rows[0].astype(np.float64)
    pilot = rows[:: len(rows) // _PILOT_ROWS | 1]
    origin += power_sums(pilot, origin, 1)[0] / len(pilot)  # exact for a constant column
    raw = _raw_moments(rows, origin, m, width)
    if m > 1 and (5 * raw[0] ** 2 > raw[1]).any():
        # The first guess at the mean was so far off that centring now would cost digits.
        origin += raw[0] * width
        raw = _raw_moments(rows, origin, m, width)
    moments = [raw[0], *_centred(raw)]
    if cross_order > 1:
        moments[1:cross_order] = _cross_moments(rows, origin, raw[0], width, cross_order)
    return origin, moments


def _raw_moments(rows: NDArray[Any], origin: Floats, m: int, width: Floats) -> Floats:
    if np.abs(np.log2(width)).max() * m > _SAFE_EXPONENT:
        return power_sums(rows, origin, m, width) / len(rows)
    # Scaling the sums, not the cells, saves a step of the pass.
    scales = np.cumprod(np.broadcast_to(width, (m, len(width))), axis=0)
    return power_sums(rows, origin, m) / (len(rows) * scales)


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
    step = max(256, _BLOCK_CELLS // cells_per_row(rows.shape[1], order))
    totals: list[Any] = [0.0] * (order - 1)
    for start in range(0, len(rows), step):
        block = (rows[start : start + step] - origin) / width - offset
        for j, means in enumerate(monomial_means(np, block, order)):
            totals[j] += means * (len(block) / len(rows))
    return totals


def power_sums(rows: NDArray[Any], shift: Floats, m: int, unit: Floats | None = None) -> Floats:
    """The column sums of ((rows - shift) / unit)^j for j = 1..m, in float64 and shape (m, d)."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS, rows.size // _CELLS_PER_THREAD, len(rows))
    if threads < 2:
        return _sums(rows, shift, m, unit)
    first, *others = np.array_split(rows, threads)
    with ThreadPoolExecutor(threads - 1) as pool:
        jobs = [pool.submit(_sums, part, shift, m, unit) for part in others]
        return sum((job.result() for job in jobs), _sums(first, shift, m, unit))


def _sums(rows: NDArray[Any], shift: Floats, m: int, unit: Floats | None) -> Floats:
    n, d = rows.shape
    fold = _LANE // d
    if fold > 1 and n >= 8 * fold and rows.flags.c_contiguous:
        # NumPy is slow on short rows, so lay several side by side as one long row.
        whole = n - n % fold
        wide = rows[:whole].reshape(-1, fold * d)
        units = None if unit is None else np.tile(unit, fold)
        sums = _tiled(wide, np.tile(shift, fold), m, units).reshape(m, fold, d).sum(axis=1)
        return np.asarray(sums + _tiled(rows[whole:], shift, m, unit))
    return _tiled(rows, shift, m, unit)


def _tiled(rows: NDArray[Any], shift: Floats, m: int, unit: Floats | None) -> Floats:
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
    buffers, ones = [_aligned(height * width) for _ in range(2)], np.ones(height)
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
                if unit is not None:
                    deviations /= unit[columns]
                for j in range(m):
                    if j == 1:
                        power = np.square(deviations, out=spare)
                    elif j > 1:
                        power *= deviations
                    # A product with ones takes half the time of `sum`.
                    sums[j, columns] += np.dot(ones[: len(tile)], power)
    return sums


def _aligned(cells: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector store straddles two."""
    spare = np.empty(cells + 8)
    return spare[-spare.ctypes.data % 64 // 8 :]
