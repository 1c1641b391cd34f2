"""Sample means of Chebyshev polynomials, and other moments from them.

A row of `means` holds the means of T_1(t)..T_m(t), where t runs over [-1, 1] as a column runs over
its interval. Each lies in [-1, 1], and fixes the mean of any polynomial of degree m to within a
few roundings of that polynomial's largest value on the interval. Sums of powers do not: moving
their centre can cost 3^m roundings.
"""

from collections.abc import Iterator

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_norms

_CACHED_CELLS = 1 << 15
_DOT_LENGTH = 1 << 12  # BLAS would start threads for much longer products.


def chebyshev_sums(columns: Floats, interval: Floats, m: int) -> Floats:
    """Sums of T_1..T_m along each row of `columns`; `interval` is (lows, highs)."""
    middle, radius = _middle_and_radius(interval)
    factor = 2 / np.where(radius > 0, radius, 2.0)
    sums = np.zeros((len(columns), m))
    scratch = np.empty((4, min(columns.size, _CACHED_CELLS)))
    for part, span, length in _tiles(*columns.shape):
        tile = columns[part, span]
        x = scratch[0, : tile.size].reshape(tile.shape)
        np.subtract(tile, middle[part, None], out=x)
        x *= factor[part, None]
        sums[part] += _tile_sums(scratch[:, : tile.size].reshape(4, len(tile), -1, length), m)
    return sums


def widened(means: Floats, interval: Floats, wider: Floats) -> Floats:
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


def legendre_moments(means: Floats, interval: Floats) -> Floats:
    """Means of the orthonormal Legendre polynomials of [0, 1]."""
    middle, radius = _middle_and_radius(interval)
    m = means.shape[1]
    steps = [((2 * j + 1) / (j + 1), j / (j + 1)) for j in range(m)]
    return _polynomial_means(means, 2 * radius, 2 * middle - 1, steps) * legendre_norms(m)


def central_moments(means: Floats, interval: Floats) -> Floats:
    """The mean, then the central moments from order 2 on."""
    middle, radius = _middle_and_radius(interval)
    offset = radius * means[:, 0]
    central = _polynomial_means(means, radius, -offset, [(1.0, 0.0)] * means.shape[1])
    central[:, 0] = middle + offset
    return central


def _middle_and_radius(interval: Floats) -> tuple[Floats, Floats]:
    low, high = interval
    return (low + high) / 2, (high - low) / 2


def _tiles(d: int, rows: int) -> Iterator[tuple[slice, slice, int]]:
    """Columns and rows of cache-sized tiles, each with a length that divides its rows."""
    whole = rows - rows % _DOT_LENGTH
    spans = [(i, min(i + _CACHED_CELLS, whole)) for i in range(0, whole, _CACHED_CELLS)]
    for start, stop in spans + [(whole, rows)] * (whole < rows):
        step = _CACHED_CELLS // (stop - start)
        for first in range(0, d, step):
            yield slice(first, first + step), slice(start, stop), min(stop - start, _DOT_LENGTH)


def _tile_sums(scratch: Floats, m: int) -> Floats:
    """With C_j = 2 T_j, and C_1 in `scratch[0]`.

    C_j C_k = C_(j+k) + C_(j-k), so the recurrence need only run to half the order.
    """
    x = scratch[0]
    products = np.empty((m, *x.shape[:2]))
    products[0] = x.sum(axis=2)
    previous, current = np.float64(2), x
    for order in range(2, m + 1):
        if order % 2:
            following = np.multiply(x, current, out=scratch[1 + order // 2 % 3])
            following -= previous
            previous, current = current, following
        np.vecdot(current, previous if order % 2 else current, out=products[order - 1])
    sums = products.sum(axis=2)
    sums[1::2] -= 2 * x[0].size
    sums[2::2] -= sums[0]
    return np.asarray(sums.T / 2)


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
