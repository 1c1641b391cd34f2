"""Moment gaps of NumPy tables, in float64 and without a copy of the data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.cmd.monomials import cells_per_row, monomial_means
from momentbounds.numeric.cmd.power_sums import power_sums
from momentbounds.numeric.floats import Floats

_PILOT_ROWS = 256
_BLOCK_CELLS = 1 << 20
_SAFE_EXPONENT = 200  # of a power of the width, in bits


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
        # The pilot missed the mean by half a standard deviation, and centring would cost digits.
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
