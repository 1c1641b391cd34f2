"""Moment gaps from operations that PyTorch and JAX can differentiate and compile."""

from collections.abc import Sequence
from typing import Any

from array_api_compat import device

from momentbounds.numeric.cmd.definition import Array
from momentbounds.numeric.cmd.monomials import monomial_means


def moment_gaps(
    xp: Any, x: Array, y: Array, m: int, widths: Sequence[float], cross_order: int
) -> list[Array]:
    """c_j(x) - c_j(y) in units of the widths, with all monomials up to `cross_order`."""
    width = widths[0] if len(widths) == 1 else xp.asarray(widths, dtype=x.dtype, device=device(x))
    x_origin, x_moments = _moments(xp, x, m, width, cross_order)
    y_origin, y_moments = _moments(xp, y, m, width, cross_order)
    gaps = [x_moments[j] - y_moments[j] for j in range(m)]
    gaps[0] = (x_origin - y_origin) / width + gaps[0]
    if x.shape != y.shape:
        return gaps
    # A compiler may round the two sides differently, and a norm's gradient is large however small
    # its argument. So equal batches are set to 0 outright.
    differ = xp.any(x != y)
    return [gap * differ for gap in gaps]


def _moments(
    xp: Any, rows: Array, m: int, width: Array, cross_order: int
) -> tuple[Array, list[Array]]:
    """The rounded mean; then what rounding left of the mean, and the central moments."""
    origin = rows[0] + xp.mean(rows - rows[0], axis=0)  # exact for a constant column
    shifted = (rows - origin) / width
    moments = [xp.mean(shifted, axis=0)]
    power = deviations = shifted - moments[0]
    if cross_order > 1:
        moments += monomial_means(xp, deviations, cross_order)
    if cross_order < m:
        for order in range(2, m + 1):
            power = power * deviations
            if order > cross_order:
                moments.append(xp.mean(power, axis=0))
    return origin, moments
