"""Sums of the powers of shifted columns, in one threaded pass over cache-sized tiles."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BUFFER_CELLS = 3 << 16  # per thread, for all stored powers of a tile
_MOST_THREADS = 4
_CELLS_PER_THREAD = 1 << 19
_LANE = 2048  # cells in a row of the buffer: long enough to hide the cost of starting a loop
_LEAST_RUN = 256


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
    """Only powers up to m/2 are stored: a higher sum is the inner product of two of them."""
    n, d = rows.shape
    sums, stored = np.zeros((m, d)), (m + 1) // 2
    if not n:
        return sums
    cells = _BUFFER_CELLS // stored
    by_column = n >= _LEAST_RUN and (d < 32 or abs(rows.strides[0]) < abs(rows.strides[1]))
    if by_column:
        height = min(n, max(_LANE, min(cells // d, 4 * _LANE)))
        width = min(d, cells // height)
        buffer = np.empty((stored, width, height)).transpose(0, 2, 1)
    else:
        width = min(d, 2 * _LANE)
        height = min(n, cells // width)
        buffer = np.empty((stored, height, width))
    # The caller looks for NaN and overflow in the sums. Each thread has its own error state.
    with np.errstate(all="ignore"):
        for left in range(0, d, width):
            columns = slice(left, left + width)
            totals = list(sums[:, columns])
            for top in range(0, n, height):
                tile = rows[top : top + height, columns]
                powers = buffer[:, : tile.shape[0], : tile.shape[1]]
                np.subtract(tile, shift[columns], out=powers[0])
                if unit is not None:
                    powers[0] /= unit[columns]
                for j in range(1, stored):
                    np.multiply(powers[j - 1], powers[0], out=powers[j])
                totals[0] += np.einsum("ij->j", powers[0])
                for j in range(1, m):
                    totals[j] += np.einsum("ij,ij->j", powers[(j - 1) // 2], powers[j // 2])
    return sums
