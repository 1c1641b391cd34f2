"""`numpy.interp` for a few knots, with a table in place of its search."""

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.floats import Floats

_CELLS = 1 << 16


class PieceLookup:
    """One column's piecewise linear map: 0 below its knots and 1 above.

    A value's cell is the top 16 bits of its distance from the middle knot as a float32, so cells
    grow with that distance and suit very uneven knots. Cells keep the order of values: one that
    holds no knot lies within one piece. The few values that share a cell with a knot are searched
    for, so the result is that of `numpy.interp`.
    """

    def __init__(self, knots: tuple[float, ...], levels: tuple[float, ...]) -> None:
        self._knots, self._levels = np.array(knots, np.float64), np.array(levels, np.float64)
        self._pivot = knots[len(knots) // 2]
        with np.errstate(over="ignore"):
            slopes = np.diff(self._levels) / np.diff(self._knots)
            cells = self._cells(self._knots)
        # The pieces: below the knots, between them, above them, and "search for it".
        self._slopes = np.r_[0, slopes, 0, np.nan]
        self._starts = np.r_[knots[0], knots, 0.0]
        self._heights = np.r_[0.0, levels[:-1], 1, 0]
        pieces = np.searchsorted(_ranks(cells), _ranks(np.arange(_CELLS)))
        pieces[cells] = pieces[[0, _CELLS // 2]] = len(knots) + 1  # 0.0 and -0.0 are one value.
        self._pieces = pieces.astype(np.min_scalar_type(len(knots) + 1))

    def apply(self, values: Floats, out: Floats) -> None:
        """Write the mapped values to `out`."""
        with np.errstate(over="ignore", invalid="ignore"):
            pieces = self._pieces.take(self._cells(values), mode="wrap").astype(np.intp)
            taken = self._starts.take(pieces, mode="wrap")  # The mode without a bounds check.
            np.subtract(values, taken, out=out)
            out *= self._slopes.take(pieces, mode="wrap", out=taken)
            out += self._heights.take(pieces, mode="wrap", out=taken)
        unsure = np.flatnonzero(np.isnan(out))
        out[unsure] = np.interp(values[unsure], self._knots, self._levels, left=0.0, right=1.0)

    def _cells(self, values: Floats) -> NDArray[np.intp]:
        bits = (values - self._pivot).astype(np.float32).view(np.uint32)
        bits >>= 16
        return bits.astype(np.intp)


def _ranks(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """Floats store a sign and a size, so the negative cells run backwards."""
    return np.where(cells < _CELLS // 2, cells, _CELLS // 2 - 1 - cells)
