"""Estimates of the inputs of the report's Theorem 3, from refits of the wrapped estimator.

Estimates steer alpha and never enter a bound: a few refits only probe a supremum or an infimum.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier

from momentbounds.adapt.mixing_rows import Rows
from momentbounds.adapt.placeholders import Mask
from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats

_SHUFFLES = 3
_FOLDS = 3
_GRID = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)


@dataclass
class Estimates:
    """Each input is computed when asked for. `X` and `is_source` include the unlabelled rows."""

    estimator: Any
    labelled: Rows
    X: Any
    is_source: Mask
    loss_range: float
    seed: int

    def _loss(self, first: NDArray[Any], second: NDArray[Any]) -> Floats:
        if is_classifier(self.estimator):
            return np.asarray(first != second, dtype=float)
        return np.asarray(np.minimum(np.abs(first - second), self.loss_range))

    def _fit(self, rows: Rows, alpha: float) -> Any:
        lone_class = is_classifier(self.estimator) and len(np.unique(rows.y)) == 1
        return rows.fit(DummyClassifier() if lone_class else self.estimator, alpha)

    def _side(self, alpha: int) -> Rows:
        return self.labelled[self.labelled.is_source != bool(alpha)]

    def _on_shuffled_labels(self, alpha: int) -> tuple[float, list[Any]]:
        """How much better than chance the estimator fits shuffled labels, and the models.

        For two balanced classes and an exact minimiser, this is close to the Rademacher complexity.
        """
        rows, rng = self._side(alpha), np.random.default_rng([self.seed, alpha])
        gains, models = [], []
        for _ in range(_SHUFFLES):
            shuffled = replace(rows, y=rng.permutation(rows.y))
            models.append(self._fit(shuffled, alpha))
            fitted = models[-1].predict(rows.X)
            chance = np.mean([self._loss(fitted, rng.permutation(rows.y)) for _ in range(10)])
            gains.append(chance - self._loss(fitted, shuffled.y).mean())
        return max(0.0, float(np.mean(gains))), models

    @cached_property
    def _shuffled(self) -> list[tuple[float, list[Any]]]:
        return [self._on_shuffled_labels(alpha) for alpha in (0, 1)]

    def rad_source(self) -> float:
        return self._shuffled[0][0]

    def rad_target(self) -> float:
        return self._shuffled[1][0]

    def d_hat(self) -> float:
        """The largest gap between the domains in how much two of the refitted models disagree."""
        models = [self._fit(self._side(alpha), alpha) for alpha in (0, 1)]
        models += [model for _, each in self._shuffled for model in each]
        pairs = combinations([model.predict(self.X) for model in models], 2)
        losses = (self._loss(*pair) for pair in pairs)
        return float(max(abs(x[self.is_source].mean() - x[~self.is_source].mean()) for x in losses))

    def _out_of_fold(self, alpha: float) -> NDArray[Any]:
        """Each labelled row's prediction by a model that has not seen it."""
        rows, rng = self.labelled, np.random.default_rng(self.seed)
        folds = np.empty(len(rows.y), dtype=int)
        for side in rows.is_source, ~rows.is_source:
            if side.sum() < _FOLDS:
                raise InputError(
                    f"cross-validation takes {_FOLDS} labelled rows of each domain; set `alpha=` "
                    'to a number, or to "bound" with `lambda_star=`'
                )
            folds[side] = rng.permutation(int(side.sum())) % _FOLDS
        parts = [
            self._fit(rows[folds != fold], alpha).predict(rows[folds == fold].X)
            for fold in range(_FOLDS)
        ]
        return np.asarray(np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))])

    def training_loss(self, model: Any, alpha: float) -> float:
        """The weighted mean loss of a fitted model on the labelled rows. It is no estimate."""
        rows = self.labelled
        losses = self._loss(model.predict(rows.X), rows.y)
        losses = np.nan_to_num(losses, nan=self.loss_range)
        source, target = losses[rows.is_source].mean(), losses[~rows.is_source].mean()
        return float(alpha * target + (1 - alpha) * source)

    def lambda_star(self) -> float:
        """Cross-validated source risk plus target risk, with equal weight on the two domains."""
        rows = self.labelled
        losses = self._loss(self._out_of_fold(0.5), rows.y)
        return float(losses[rows.is_source].mean() + losses[~rows.is_source].mean())

    def validated_alpha(self) -> float:
        """The weight with the least cross-validated error rate or squared error on the target."""
        is_target = ~self.labelled.is_source
        pooled = float(is_target.mean())

        def error(alpha: float) -> float:
            losses = self._loss(self._out_of_fold(alpha), self.labelled.y)
            return float(np.mean(losses[is_target] ** 2))

        # Of equally good weights, the one nearest the pooled share has the least variance.
        return min(sorted({pooled, *_GRID}, key=lambda alpha: abs(alpha - pooled)), key=error)
