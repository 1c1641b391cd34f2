"""The CMD as a function of moment gaps (Theorem 4.1), its limits and its analytic gradient."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.core.validate import whole_number
from momentbounds.moments.unit_map import Support, column_supports

Array = Any
"""An array of NumPy, PyTorch or JAX. `xp` is the namespace of its library."""

_LARGEST_ORDER = 32


def terms(xp: Any, gaps: Sequence[Array], weights: Sequence[float] | None = None) -> Array:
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


def limits(m: int, d: int) -> Array:
    """Lemma 4.1 for the orders 1..m, rounded up."""
    exact = [
        2 * math.sqrt(d) * (j**j / (j + 1) ** (j + 1) + 0.5 ** (j + 1)) for j in range(1, m + 1)
    ]
    return np.array(exact) * (1 + 2.0**-50)


# Usual options are checked in plain Python, because torch.compile has to trace these checks.


def checked_order(m: int) -> int:
    if type(m) is int and 1 <= m <= _LARGEST_ORDER:
        return m
    return whole_number("m", m, 1, _LARGEST_ORDER)


def checked_weights(weights: Sequence[float] | None, m: int) -> list[float] | None:
    if weights is None:
        return None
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


def support_widths(support: Support, d: int) -> list[float]:
    """b - a: one for all columns, or one per column."""
    if isinstance(support, tuple | list):
        pairs: Sequence[Any] = [support] if _is_interval(support) else support
        if len(pairs) in (1, d) and all(_is_interval(pair) for pair in pairs):
            return [float(high - low) for low, high in pairs]
    return [high - low for low, high in column_supports(support, d)]


def _is_interval(pair: object) -> bool:
    return (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(end, int | float) for end in pair)
        and 0 < pair[1] - pair[0] < math.inf
    )


Batch = NDArray[np.floating[Any]]


def cmd_with_gradient(
    x: Batch, y: Batch, m: int = 5, *, width: float = 1.0, weights: Sequence[float] | None = None
) -> tuple[float, Batch, Batch]:
    """The CMD and its derivatives by x and by y, each in its batch's shape and type.

    The batches are float arrays of shape (rows, d) and `width` is b - a. As this is the inner step
    of training, nothing is checked: a NaN in a batch gives a NaN value.
    """
    (x_origin, x_powers, x_moments), (y_origin, y_powers, y_moments) = (
        _powers(batch, m, width) for batch in (x, y)
    )
    gaps = x_moments - y_moments
    gaps[0] += (x_origin - y_origin) / width
    norms = terms(np, list(gaps))
    factors = np.ones(m) if weights is None else np.asarray(weights, dtype=np.float64)
    # The derivative by each moment of x. An order whose gap is 0 contributes 0.
    slopes = gaps / np.where(norms == 0, np.inf, norms)[:, None] * (factors / width)[:, None]
    return (
        float(factors @ norms),
        _pulled_back(slopes, x_powers, x_moments),
        _pulled_back(-slopes, y_powers, y_moments),
    )


def _powers(batch: Batch, m: int, width: float) -> tuple[Batch, Batch, Batch]:
    """The rounded mean, the powers 1..m of the deviations, and the moments about that mean."""
    powers = np.empty((m, *batch.shape), batch.dtype)
    share = np.full(len(batch), 1 / len(batch), batch.dtype)
    deviations = np.subtract(batch, batch[0], out=powers[0])
    origin = batch[0] + share @ deviations  # exact for a constant column
    np.subtract(batch, origin, out=deviations)
    if width != 1:
        deviations /= width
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
