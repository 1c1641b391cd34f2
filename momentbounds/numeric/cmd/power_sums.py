"""Sums of the powers of shifted columns, in one threaded pass over cache-sized tiles."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.floats import Floats

_TILE_CELLS = 1 << 18  # smaller tiles make the threads queue for the interpreter lock
_MOST_THREADS = 4
_CELLS_PER_THREAD = 1 << 19
_LANE = 1024  # cells in a folded row: enough to hide the cost of starting a loop
_LEAST_RUN, _LONGEST_RUN = 256, 8192  # of a tile's adjacent cells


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
