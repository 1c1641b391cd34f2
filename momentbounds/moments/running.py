"""Sample moments, accumulated block by block in one pass as means of Chebyshev polynomials.

A row of `means` holds the means of T_1(t)..T_m(t), where t runs over [-1, 1] as a column runs
over its interval. Each lies in [-1, 1], and fixes the mean of any polynomial of degree m to
within a few roundings of that polynomial's largest value on the interval. Sums of powers do not:
moving their centre can cost 3^m roundings.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import counted, first_few
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.quadrature import legendre_norms

_CACHED_CELLS = 1 << 15
_DOT_LENGTH = 1 << 12  # BLAS would start threads for much longer products.
_BLOCK_CELLS = 1 << 18
_LEAST_ROWS = 256
_GRID_BITS = 8
_STORED = ("rows", "minimum", "maximum", "below", "above", "low", "high", "chebyshev")
_COUNTS = ("rows", "below", "above")
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class SampleSummary:
    """What one pass over a table found.

    `legendre` and `central` (mean first) have shape (d, m) and are in mapped units. `minimum` and
    `maximum` are in the table's units. `below` and `above` count the values beyond the map, which
    enter the moments as 0 and 1. `left_out` gives the reason for each column that was not used.
    """

    name: str
    columns: tuple[str, ...]
    rows: int
    dropped: int
    left_out: Mapping[str, str]
    legendre: Floats
    central: Floats
    minimum: Floats
    maximum: Floats
    below: NDArray[np.int64]
    above: NDArray[np.int64]

    def describe(self) -> str:
        """One sentence on what was read, and on anything that was left out or moved."""
        parts = [f"Read {counted(self.rows, 'row')} of {first_few(self.columns)} from {self.name}"]
        if self.dropped:
            parts.append(f"dropped {counted(self.dropped, 'row')} with missing values")
        if self.left_out:
            reasons = (f"{name or 'a column'} ({why})" for name, why in self.left_out.items())
            parts.append(f"left out {first_few(tuple(reasons))}")
        counts = zip(self.columns, self.below + self.above, strict=True)
        if beyond := tuple(f"{count:,} in {name}" for name, count in counts if count):
            parts.append(f"moved values outside the quantile map to its ends ({first_few(beyond)})")
        return "; ".join(parts) + "."


class RunningMoments:
    """Moments of order 1..m of mapped rows, with their extremes and counts.

    It keeps the means of Chebyshev polynomials on an interval just round each mapped column. So a
    narrow column loses no digits, a constant one has central moments of exactly 0, and high
    orders merge stably. A central moment of order j is accurate to roundings of the range^j.

    Sketch files store its attributes, so their meaning cannot change.

    Attributes:
        minimum, maximum: Of each column, in the table's units.
        below, above: How many values of each column lay beyond the map.
        low, high: For each column, an interval that holds the mapped values u.
        chebyshev: In shape (d, m), the means of T_1..T_m at (2u - low - high) / (high - low), or
            at 0 where low = high.
    """

    def __init__(self, unit_map: UnitMap, m: int) -> None:
        d = len(unit_map.knots)
        self._map, self.rows, self.chebyshev = unit_map, 0, np.zeros((d, m))
        self.minimum, self.maximum = np.full(d, np.inf), np.full(d, -np.inf)
        self.below, self.above = np.zeros((2, d), dtype=np.int64)
        self.low, self.high = np.zeros((2, d))

    def update(self, block: Floats) -> None:
        """Add finite rows of shape (rows, d), in the table's units."""
        step = max(_LEAST_ROWS, _BLOCK_CELLS // len(self.chebyshev))
        for start in range(0, len(block), step):
            self._add_block(block[start : start + step])

    def merge(self, other: "RunningMoments") -> None:
        """Add the rows that `other` has seen. It must have the same map and order."""
        if other._map != self._map or other.chebyshev.shape != self.chebyshev.shape:
            raise InputError("moments with different maps or orders cannot be merged")
        if other.rows:
            self._cover(other.low, other.high)
            self._add_means(_widened(other.chebyshev, other._interval, self._interval), other.rows)
            self._add_extremes(other.minimum, other.maximum, other.below, other.above)

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the attributes."""
        return {key: np.array(getattr(self, key)) for key in _STORED}

    @classmethod
    def from_state(cls, unit_map: UnitMap, state: Mapping[str, ArrayLike]) -> Self:
        """The inverse of `state`, from arrays or lists. Refuses a state that is not consistent."""
        arrays, moments = _checked_state(state, len(unit_map.knots)), cls(unit_map, 1)
        vars(moments).update(arrays, rows=int(arrays["rows"]))
        return moments

    def summary(
        self, name: str, columns: tuple[str, ...], *, dropped: int, left_out: Mapping[str, str]
    ) -> SampleSummary:
        """The moments of the rows so far, of which there must be at least one."""
        legendre = _legendre_moments(self.chebyshev, self._interval)
        central = _central_moments(self.chebyshev, self._interval)
        extremes = self.minimum, self.maximum, self.below, self.above
        return SampleSummary(
            name, columns, self.rows, dropped, left_out, legendre, central, *extremes
        )

    @property
    def _interval(self) -> Floats:
        return np.array([self.low, self.high])

    def _add_block(self, block: Floats) -> None:
        block = np.asfortranarray(block)
        columns = self._map(block).T
        low, high = columns.min(axis=1), columns.max(axis=1)
        # Values beyond the map land on 0 or 1, so other blocks need no count.
        beyond = self._map.count_beyond(block) if low.min() <= 0 or high.max() >= 1 else (0, 0)
        self._add_extremes(block.min(axis=0), block.max(axis=0), *beyond)
        self._cover(low, high)
        sums = chebyshev_sums(columns, self._interval, self.chebyshev.shape[1])
        self._add_means(sums / len(block), len(block))

    def _add_extremes(self, least: Floats, most: Floats, below: Any, above: Any) -> None:
        self.minimum, self.maximum = np.minimum(self.minimum, least), np.maximum(self.maximum, most)
        self.below, self.above = self.below + below, self.above + above

    def _cover(self, low: Floats, high: Floats) -> None:
        """Widen the interval to ends on a binary grid, so that even sorted rows seldom move it."""
        if self.rows:
            low, high = np.minimum(low, self.low), np.maximum(high, self.high)
        low, high = np.clip(low, 0, 1), np.clip(high, 0, 1)
        grid = np.ldexp(1.0, np.maximum(np.frexp(high - low)[1] - _GRID_BITS, -1000))
        ends = np.array([np.floor(low / grid), np.ceil(high / grid)]) * grid
        interval = np.where(low < high, ends, low)
        if self.rows:
            self.chebyshev = _widened(self.chebyshev, self._interval, interval)
        self.low, self.high = interval

    def _add_means(self, means: Floats, rows: int) -> None:
        self.rows += rows
        self.chebyshev = self.chebyshev + (means - self.chebyshev) * (rows / self.rows)


def chebyshev_sums(columns: Floats, interval: Floats, m: int) -> Floats:
    """Sums of T_1..T_m along each row of `columns`; `interval` is (lows, highs)."""
    middle, radius = _middle_and_radius(interval)
    factor = 2 / np.where(radius > 0, radius, 2.0)
    sums = np.zeros((len(columns), m))
    for part, span, length in _tiles(*columns.shape):
        x = (columns[part, span] - middle[part, None]) * factor[part, None]
        sums[part] += _tile_sums(x.reshape(len(x), -1, length), m)
    return sums


def _tiles(d: int, rows: int) -> Iterator[tuple[slice, slice, int]]:
    """Columns and rows of cache-sized tiles, each with a length that divides its rows."""
    whole = rows - rows % _DOT_LENGTH
    spans = [(i, min(i + _CACHED_CELLS, whole)) for i in range(0, whole, _CACHED_CELLS)]
    for start, stop in spans + [(whole, rows)] * (whole < rows):
        step = _CACHED_CELLS // (stop - start)
        for first in range(0, d, step):
            yield slice(first, first + step), slice(start, stop), min(stop - start, _DOT_LENGTH)


def _tile_sums(x: Floats, m: int) -> Floats:
    """With C_j = 2 T_j, and C_1 in `x`.

    C_j C_k = C_(j+k) + C_(j-k), so the recurrence need only run to half the order.
    """
    products = np.empty((m, *x.shape[:2]))
    products[0] = x.sum(axis=2)
    previous, current = np.array(2.0), x
    for order in range(2, m + 1):
        if order % 2:
            previous, current = current, x * current - previous
        np.vecdot(current, previous if order % 2 else current, out=products[order - 1])
    sums = products.sum(axis=2)
    sums[1::2] -= 2 * x[0].size
    sums[2::2] -= sums[0]
    return np.asarray(sums.T / 2)


def _widened(means: Floats, interval: Floats, wider: Floats) -> Floats:
    """The same sample's means on an interval that contains the present one."""
    moved = (interval != wider).any(axis=0)
    if not moved.any():
        return means
    middle, radius = _middle_and_radius(interval[:, moved])
    new_middle, new_radius = _middle_and_radius(wider[:, moved])
    steps = [(1.0, 0.0)] + [(2.0, 1.0)] * (means.shape[1] - 1)
    result = means.copy()
    result[moved] = _polynomial_means(
        means[moved], radius / new_radius, (middle - new_middle) / new_radius, steps
    )
    return result


def _legendre_moments(means: Floats, interval: Floats) -> Floats:
    """Means of the orthonormal Legendre polynomials of [0, 1]."""
    middle, radius = _middle_and_radius(interval)
    m = means.shape[1]
    steps = [((2 * j + 1) / (j + 1), j / (j + 1)) for j in range(m)]
    return _polynomial_means(means, 2 * radius, 2 * middle - 1, steps) * legendre_norms(m)


def _central_moments(means: Floats, interval: Floats) -> Floats:
    """The mean, then the central moments from order 2 on."""
    middle, radius = _middle_and_radius(interval)
    offset = radius * means[:, 0]
    central = _polynomial_means(means, radius, -offset, [(1.0, 0.0)] * means.shape[1])
    central[:, 0] = middle + offset
    return central


def _polynomial_means(
    means: Floats, scale: Floats, shift: Floats, steps: list[tuple[float, float]]
) -> Floats:
    """Means of p_1..p_m at y = scale t + shift, where p_(j+1) = a y p_j - b p_(j-1) for each step.

    Row k of `current` is the mean of p_j(y) T_k(t), and 2 t T_k = T_(k+1) + T_|k-1|.
    """
    current = np.vstack([np.ones(len(means)), means.T])
    previous = np.zeros_like(current)
    result = np.empty_like(means)
    for j, (a, b) in enumerate(steps):
        times_t = (current[1:] + np.vstack([current[1], current[:-2]])) / 2
        times_y = scale * times_t + shift * current[:-1]
        previous, current = current, a * times_y - b * previous[: len(times_y)]
        result[:, j] = current[0]
    return result


def _middle_and_radius(interval: Floats) -> tuple[Floats, Floats]:
    low, high = interval
    return (low + high) / 2, (high - low) / 2


def _checked_state(state: Mapping[str, ArrayLike], d: int) -> dict[str, NDArray[Any]]:
    """Copies of the arrays of `RunningMoments.state`, for d columns."""
    arrays = {key: _array(state, key, d) for key in _STORED}
    rows, minimum, maximum, below, above, low, high, chebyshev = arrays.values()
    sound = {
        "counts": (below >= 0) & (above >= 0) & (below <= rows) & (above <= rows - below),
        "extremes": np.isfinite([minimum, maximum]) & (minimum <= maximum)
        if rows
        else (minimum == np.inf) & (maximum == -np.inf),
        "intervals": (low >= 0) & (low <= high) & (high <= 1),
        "moments": np.abs(chebyshev) <= 1 + _ROUNDING,
    }
    for what, holds in sound.items():
        if not holds.all():
            raise InputError(f"no rows can have the stored {what}")
    return arrays


def _array(state: Mapping[str, ArrayLike], key: str, d: int) -> NDArray[Any]:
    try:
        array = np.asarray(state[key]).astype(
            np.int64 if key in _COUNTS else np.float64, casting="safe"
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(f"the stored {key!r} is missing or holds the wrong numbers") from None
    shapes = {"rows": (), "chebyshev": (d, max(1, array.size // d))}
    if array.shape != shapes.get(key, (d,)):
        raise InputError(f"the stored {key!r} does not fit {counted(d, 'column')}")
    return array
