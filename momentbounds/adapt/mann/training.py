"""Minibatch descent and its update rules: Algorithms 2.1, 2.2 and 4.1 of the thesis."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentbounds.adapt.mann.network import Matrix, Penalty, Weights, gradient
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.central import Batch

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
    squares += gradient**2
    gradient /= np.sqrt(squares) + _ADAGRAD_FLOOR


def _adadelta(gradient: Batch, squares: Batch, step_squares: Batch) -> None:
    """Zeiler's rule. Eq. 2.88 of the thesis subtracts the squared step, where it must be added."""
    squares += (1 - _ADADELTA_DECAY) * (gradient**2 - squares)
    gradient *= np.sqrt((step_squares + _ADADELTA_FLOOR) / (squares + _ADADELTA_FLOOR))
    step_squares += (1 - _ADADELTA_DECAY) * (gradient**2 - step_squares)


OPTIMISERS = {
    "sgd": Optimiser(_sgd, 0, 0.1),
    "adagrad": Optimiser(_adagrad, 1, 0.01),
    "adadelta": Optimiser(_adadelta, 2, 1.0),
}


@dataclass(frozen=True)
class TrainingSettings:
    penalty: Penalty | None
    strength: float
    optimiser: str
    learning_rate: float
    batch_size: int
    epochs: int


@dataclass
class Training:
    """All that a warm start resumes from."""

    weights: Weights
    # Two streams, so that the source batches are the same with any regulariser or none.
    source_rng: np.random.Generator
    target_rng: np.random.Generator
    optimiser: str | None = None
    accumulators: list[list[Batch]] = field(default_factory=list)

    @np.errstate(all="ignore")  # overflow is reported after the epoch
    def run(
        self,
        rows: Matrix,
        labels: NDArray[np.intp],
        is_source: NDArray[np.bool_],
        settings: TrainingSettings,
    ) -> None:
        """Train in place. `labels` has a class index for each source row."""
        if self.optimiser != settings.optimiser:
            self.optimiser = settings.optimiser
            count = OPTIMISERS[settings.optimiser].accumulators
            self.accumulators = [[np.zeros_like(w) for _ in range(count)] for w in self.weights]
        source, target = np.flatnonzero(is_source), np.flatnonzero(~is_source)
        penalty = settings.penalty if len(target) else None
        # Batches of equal size: the moments of a few leftover rows would be noise.
        batches = math.ceil(len(source) / settings.batch_size)
        target_size = min(settings.batch_size, len(target))
        for epoch in range(1, settings.epochs + 1):
            for batch in np.array_split(self.source_rng.permutation(len(source)), batches):
                chosen = source[batch]
                if penalty is not None:
                    drawn = self.target_rng.choice(target, target_size, replace=False)
                    chosen = np.concatenate([chosen, drawn])
                steps = gradient(
                    self.weights, rows[chosen], labels[batch], penalty, settings.strength
                )
                self._descend(steps, settings)
            self._require_finite(epoch)

    def _descend(self, steps: Weights, settings: TrainingSettings) -> None:
        for weight, step, accumulators in zip(self.weights, steps, self.accumulators, strict=True):
            OPTIMISERS[settings.optimiser].rescale(step, *accumulators)
            step *= settings.learning_rate
            weight -= step

    def _require_finite(self, epoch: int) -> None:
        # An infinite accumulator would silently freeze its weight.
        arrays = [*self.weights, *(array for group in self.accumulators for array in group)]
        if not all(np.isfinite(array).all() for array in arrays):
            raise NumericalError(
                f"training diverged in epoch {epoch}; scale the features, or lower "
                "`learning_rate=` or `strength=`"
            )
