"""Update rules. Each turns a gradient into a step in place, before the learning rate applies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from momentbounds.numeric.cmd.gradient import Batch

_ADAGRAD_FLOOR = 1e-8
_ADADELTA_FLOOR = 1e-6
_ADADELTA_DECAY = 0.95


class Optimiser(NamedTuple):
    rescale: Callable[..., None]  # takes the gradient, then the accumulators
    accumulators: int
    default_rate: float


def _sgd(gradient: Batch) -> None:
    """The step is the gradient itself."""


def _adagrad(gradient: Batch, squares: Batch) -> None:
    scratch = np.square(gradient)
    squares += scratch
    np.sqrt(squares, out=scratch)
    scratch += _ADAGRAD_FLOOR
    gradient /= scratch


def _adadelta(gradient: Batch, squares: Batch, step_squares: Batch) -> None:
    """Zeiler's rule. Eq. 2.88 of the thesis subtracts the squared step, where it must be added."""
    _blend_square(squares, gradient)
    ratio = step_squares + _ADADELTA_FLOOR
    ratio /= squares + _ADADELTA_FLOOR
    gradient *= np.sqrt(ratio, out=ratio)
    _blend_square(step_squares, gradient)


def _blend_square(average: Batch, values: Batch) -> None:
    change = np.square(values)
    change -= average
    change *= 1 - _ADADELTA_DECAY
    average += change


OPTIMISERS = {
    "sgd": Optimiser(_sgd, 0, 0.1),
    "adagrad": Optimiser(_adagrad, 1, 0.01),
    "adadelta": Optimiser(_adadelta, 2, 1.0),
}
