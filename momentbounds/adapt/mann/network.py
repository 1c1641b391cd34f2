"""One sigmoid layer and a softmax: the forward pass and the gradient of the objective."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from momentbounds.adapt.mann.penalties import Penalty
from momentbounds.numeric.cmd.gradient import Batch

Rows = Any  # a dense array or a CSR matrix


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


def activations(weights: Weights, rows: Rows) -> Batch:
    """The hidden layer. As (1 + tanh(z/2)) / 2 the sigmoid is fast and cannot overflow."""
    hidden: Batch = rows @ weights.hidden
    hidden += weights.hidden_bias
    hidden *= 0.5
    np.tanh(hidden, out=hidden)
    hidden += 1
    hidden *= 0.5
    return hidden


def probabilities(weights: Weights, hidden: Batch) -> Batch:
    return np.asarray(softmax(hidden @ weights.output + weights.output_bias, axis=1))


def gradient(
    weights: Weights, rows: Rows, labels: NDArray[np.intp], penalty: Penalty | None, strength: float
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
