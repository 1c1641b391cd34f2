"""One sigmoid layer and a softmax: the forward pass, the penalties and the gradient of the loss."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.special import softmax

from momentbounds.metrics.central import Batch

Penalty = Callable[[Batch, Batch], tuple[float, Batch, Batch]]
_MEDIAN_ROWS = 256
Matrix = Any  # a dense array or a CSR matrix


class Weights(NamedTuple):
    """The thesis's W0, b0, W1 and b1, with the matrices transposed: one row per input."""

    hidden: Batch
    hidden_bias: Batch
    output: Batch
    output_bias: Batch


def initial_weights(features: int, units: int, classes: int, rng: np.random.Generator) -> Weights:
    """Glorot and Bengio's uniform weights, and biases of 0."""

    def layer(inputs: int, outputs: int) -> tuple[Batch, Batch]:
        limit = math.sqrt(6 / (inputs + outputs))
        matrix = rng.uniform(-limit, limit, (inputs, outputs))
        return matrix.astype(np.float32), np.zeros(outputs, np.float32)

    return Weights(*layer(features, units), *layer(units, classes))


def activations(weights: Weights, rows: Matrix) -> Batch:
    """The hidden layer. As (1 + tanh(z/2)) / 2 the sigmoid is fast and cannot overflow."""
    return np.asarray((1 + np.tanh((rows @ weights.hidden + weights.hidden_bias) / 2)) / 2)


def probabilities(weights: Weights, hidden: Batch) -> Batch:
    return np.asarray(softmax(hidden @ weights.output + weights.output_bias, axis=1))


def gradient(
    weights: Weights,
    rows: Matrix,
    labels: NDArray[np.intp],
    penalty: Penalty | None,
    strength: float,
) -> Weights:
    """The gradient of mean cross-entropy + strength * penalty.

    The first `len(labels)` rows are source rows. Target rows follow only if there is a penalty.
    """
    n = len(labels)
    hidden = activations(weights, rows)
    residuals = probabilities(weights, hidden[:n])
    residuals[np.arange(n), labels] -= 1
    residuals /= n
    slopes = residuals @ weights.output.T
    if penalty is not None:
        _, by_source, by_target = penalty(hidden[:n], hidden[n:])
        slopes = np.concatenate([slopes + strength * by_source, strength * by_target])
    slopes *= hidden
    slopes *= 1 - hidden
    return Weights(
        rows.T @ slopes, slopes.sum(axis=0), hidden[:n].T @ residuals, residuals.sum(axis=0)
    )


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
