"""The marginal CMD of two NumPy batches, with its analytic gradient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.cmd.definition import terms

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
    slopes = gaps * (factors / np.where(norms == 0, np.inf, norms) / width)[:, None]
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
