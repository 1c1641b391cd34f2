"""Distances between two batches of activations, each with its derivatives by both batches."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import pdist

from momentbounds.numeric.cmd.gradient import Batch

Penalty = Callable[[Batch, Batch], tuple[float, Batch, Batch]]

_MEDIAN_ROWS = 256


def coral_with_gradient(x: Batch, y: Batch) -> tuple[float, Batch, Batch]:
    """The Frobenius norm of the difference of the covariance matrices, which divide by n."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    gap = x.T @ x / len(x) - y.T @ y / len(y)
    norm = float(np.linalg.norm(gap))
    gap /= norm or math.inf
    return norm, x @ gap * (2 / len(x)), y @ gap * (-2 / len(y))


def mmd_with_gradient(x: Batch, y: Batch, bandwidth: float | None) -> tuple[float, Batch, Batch]:
    """The root of the biased MMD^2 for the kernel exp(-|x - y|^2 / (2 bandwidth^2)).

    Without a bandwidth it is the median distance between rows, which the derivatives hold fixed.
    """
    points = np.concatenate([x, y])
    points -= points.mean(axis=0)
    bandwidth = bandwidth or median_distance(points)
    points /= bandwidth
    kernel = _exponents(points)
    np.exp(kernel, out=kernel)
    signs = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)]).astype(points.dtype)
    witness = kernel @ signs
    square = float(signs @ witness)
    if square <= np.finfo(points.dtype).eps:  # rounding alone: the root would magnify it
        return 0.0, np.zeros_like(x), np.zeros_like(y)
    root = math.sqrt(square)
    gradient = kernel @ (signs[:, None] * points) - witness[:, None] * points
    gradient *= signs[:, None] / (root * bandwidth)
    return root, gradient[: len(x)], gradient[len(x) :]


def median_distance(points: Batch) -> float:
    """The median of the nonzero distances among evenly spaced rows, or 1 if there are none."""
    distances = pdist(points[:: math.ceil(len(points) / _MEDIAN_ROWS)])
    distances = distances[distances > 0]
    return float(np.median(distances)) if distances.size else 1.0


def _exponents(points: Batch) -> Batch:
    """-|a - b|^2 / 2 for every pair of rows."""
    exponents: Batch = points @ points.T.copy()  # the symmetric product is slower
    halves = exponents.diagonal() / 2
    exponents -= halves
    exponents -= halves[:, None]
    # The floor keeps the kernel clear of subnormal floats, which are very slow.
    np.clip(exponents, -50, 0, out=exponents)
    return exponents
