"""The report's Theorem 3 as `AlphaMix` uses it, and estimates of its inputs from refits.

SymPy is loaded on the first use.
Estimates steer alpha and never enter a bound: a few refits only probe a supremum or an infimum.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier

from momentbounds.adapt.domains import Mask
from momentbounds.adapt.mixing_rows import MixedRows
from momentbounds.core.bound import Bound, Term
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.numeric.floats import Floats

#: The inputs that are measured in the loss's unit.
LOSS_INPUTS = ("d_hat", "lambda_star", "rad_source", "rad_target")

_ROUNDING = 1e-12  # covers the float error in a mean of losses up to 1
_ANY_MEMBER = (
    "The loss is the {loss}. The fitted model lies in the class that the inputs describe. It need "
    "not be a minimiser: its own training loss has been allowed for."
)
_SHUFFLES = 3
_FOLDS = 3
_GRID = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)


def best_alpha(inputs: Mapping[str, float]) -> float:
    """The target's weight at which the bound is least."""
    from momentbounds.symbolic.catalogue import statement

    # Lemma 1 takes losses up to 2 only, and the weight does not depend on their unit.
    scaled = {name: inputs[name] / inputs["loss_range"] for name in LOSS_INPUTS}
    shared = {"loss_range": 1, "delta": inputs["delta"]}
    distance = statement("report-lemma-1").evaluate(d_hat=scaled["d_hat"], n=inputs["n"], **shared)
    weight = statement("report-best-alpha").evaluate(
        shift=(math.nan if distance.total is None else distance.total) + scaled["lambda_star"],
        rad_source=scaled["rad_source"],
        rad_target=scaled["rad_target"],
        m_source=inputs["m_source"],
        m_target=inputs["m_target"],
        **shared,
    )
    if weight.value is None:
        raise NumericalError("the bound gives no weight at these inputs; set `alpha=` to a number")
    return float(weight.value)


def theorem_3(
    inputs: Mapping[str, float], alpha: float, training_loss: float, *, classifier: bool
) -> Bound:
    """The repaired theorem, raised where needed to cover a model that is no exact minimiser."""
    from momentbounds.symbolic.catalogue import statement

    theorem = statement("report-theorem-3")
    bound = theorem.evaluate(alpha=alpha, **inputs)
    loss = "error rate" if classifier else "capped error min(|error|, R)"
    bound = replace(bound, assumptions=(*bound.assumptions, _ANY_MEMBER.format(loss=loss)))
    margin = theorem.evaluate(alpha=alpha, **{**inputs, "best_risk": 0}).total
    if margin is None:
        raise NumericalError("the bound cannot be evaluated at these inputs")
    # The proof's first half gives every hypothesis risk_T <= training loss + margin / 2.
    excess = training_loss + _ROUNDING - margin / 2 - inputs.get("best_risk", 0)
    if excess <= 0:
        return bound
    total = None if bound.total is None else math.nextafter(bound.total + excess, math.inf)
    return replace(
        bound,
        terms=(*bound.terms, Term("excess training loss", excess)),
        total=total,
        value=None if total is None else min(total, 1.0),
        vacuous=bound.vacuous or training_loss + margin / 2 >= 1,
        latex=bound.latex + r" + \text{excess training loss}",
    )


@dataclass
class Estimates:
    """Each input is computed when asked for. `X` and `is_source` include the unlabelled rows."""

    estimator: Any
    labelled: MixedRows
    X: Any
    is_source: Mask
    loss_range: float
    seed: int

    def _loss(self, first: NDArray[Any], second: NDArray[Any]) -> Floats:
        if is_classifier(self.estimator):
            return np.asarray(first != second, dtype=float)
        return np.asarray(np.minimum(np.abs(first - second), self.loss_range))

    def _fit(self, rows: MixedRows, alpha: float) -> Any:
        lone_class = is_classifier(self.estimator) and len(np.unique(rows.y)) == 1
        return rows.fit(DummyClassifier() if lone_class else self.estimator, alpha)

    def _side(self, alpha: int) -> MixedRows:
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
