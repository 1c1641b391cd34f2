"""Training on a weighted mix of source rows and labelled target rows, with the report's bound."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.validation import column_or_1d, has_fit_parameter

import momentbounds as mb
from momentbounds.adapt.domains import (
    DOMAIN_REQUEST,
    Mask,
    Wrapper,
    delegated,
    domain_numbers,
    equals,
    intact,
    label_array,
    labels_of,
    missing,
    refuse_minus_ones,
    refuse_unmarked_target,
    score_on,
    source_mask,
)
from momentbounds.core.arrays import Floats
from momentbounds.core.bound import Bound, Term
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.validate import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    UNIT_INTERVAL,
    failure_probability,
    one_of,
    real_number,
)
from momentbounds.theory.quantities import seeded

#: The inputs that are measured in the loss's unit.
_LOSS_INPUTS = ("d_hat", "lambda_star", "rad_source", "rad_target")
_ROUNDING = 1e-12  # covers the float error in a mean of losses up to 1
_ANY_MEMBER = (
    "The loss is the {loss}. The fitted model lies in the class that the inputs describe. It need "
    "not be a minimiser: its own training loss has been allowed for."
)
_SHUFFLES = 3
_FOLDS = 3
_GRID = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)
_DOMAINS = dict.fromkeys(_LOSS_INPUTS, NON_NEGATIVE) | {
    "n": COUNT,
    "loss_range": POSITIVE,
    "best_risk": UNIT_INTERVAL,
}


@dataclass(eq=False, repr=False)
class AlphaMix(Wrapper):
    """Fits `estimator` on alpha times the target's mean loss plus 1 - alpha times the source's.

    The method of Farnia, Shah and Rao, "Learning from Different Domains". It reads target labels.

    Args:
        estimator: A classifier or regressor that takes `sample_weight`, alone or in a Pipeline.
        alpha: The target's weight in [0, 1]; "bound" for the one that minimises Theorem 3; or
            "cv" for the one with the least cross-validated error on the target.
        d_hat, n, lambda_star, rad_source, rad_target, best_risk, delta: As in the statement
            "report-theorem-3". Those that alpha needs are estimated when left out.
        loss_range: A regressor's loss is min(|error|, loss_range), by default with the range of
            the labels. A classifier's is the error rate.
        unlabelled: The label that marks an unlabelled target row, besides NaN and None. "auto" is
            -1 for a classifier, unless -1 is a source class or the only other class is 1.
            For a regressor it refuses a -1 that looks like a placeholder.
        random_state: Seeds the estimates, and the estimator where it has no seed of its own.

    Attributes:
        estimator_: The fitted copy.
        alpha_: The target's weight.
        inputs_: The theorem's inputs, as used.
        estimated_: The names of those that were taken from the data.
        bound_: Theorem 3 at `alpha_` if its inputs were given, loss_range <= 1 and alpha is not
            "cv". Otherwise None.
    """

    __metadata_request__fit: ClassVar = DOMAIN_REQUEST
    __metadata_request__score: ClassVar = DOMAIN_REQUEST
    _fitted_name = "estimator_"

    estimator: Any
    _: KW_ONLY
    alpha: float | str = "bound"
    d_hat: float | None = None
    n: int | None = None
    lambda_star: float | None = None
    rad_source: float | None = None
    rad_target: float | None = None
    best_risk: float | None = None
    loss_range: float | None = None
    delta: float = 0.05
    unlabelled: Any = "auto"
    random_state: Any = None

    def _given(self) -> dict[str, float]:
        given = {"delta": failure_probability(self.delta)}
        for name, domain in _DOMAINS.items():
            if (value := getattr(self, name)) is not None:
                number = real_number(name, value, domain)
                given[name] = int(number) if domain.integer else number
        if is_classifier(self.estimator) and given.setdefault("loss_range", 1.0) != 1:
            raise InputError("a classifier's loss is its error rate, so `loss_range=` must be 1")
        return given

    def _seeded_estimator(self, seed: int) -> Any:
        kinds = is_classifier, is_regressor
        if not (
            isinstance(self.estimator, BaseEstimator) and any(f(self.estimator) for f in kinds)
        ):
            raise InputError("`estimator=` must be an instance of a classifier or a regressor")
        _weight_keyword(self.estimator)
        return seeded(clone(self.estimator), seed)

    def fit(self, X: Any, y: Any, *, sample_domain: ArrayLike | None = None) -> Self:
        """Fit on rows of both domains: `sample_domain` is negative for the target's."""
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        estimator, inputs, alpha = self._seeded_estimator(seed), self._given(), None
        if isinstance(self.alpha, str):
            one_of("rule for `alpha=`:", self.alpha, ["bound", "cv"])
        else:
            alpha = real_number("alpha", self.alpha, UNIT_INTERVAL)
        X, y = _table_and_labels(X, y)
        if self.unlabelled == "auto":
            refuse_unmarked_target(y, sample_domain)
        is_source = source_mask(sample_domain, len(y))
        marker = self.unlabelled
        if marker == "auto":
            marker = _class_marker(y, is_source) if is_classifier(estimator) else None
        known = _labelled_mask(y, is_source, marker)
        if self.unlabelled == "auto" and is_regressor(estimator):
            refuse_minus_ones(y[known & ~is_source], y[is_source], "set `unlabelled=` to None")
        rows = MixedRows(MixedRows(X, y, is_source)[known].X, labels_of(y, known), is_source[known])
        inputs |= {"m_source": int(is_source.sum()), "m_target": int((~rows.is_source).sum())}
        given = set(inputs)
        if is_source.all():
            alpha = 0.0
        elif not inputs["m_target"] and alpha != 0:
            raise InputError("no target row has a label; label some, or set `alpha=` to 0")
        elif self.alpha == "cv":
            alpha = Estimates(estimator, rows, X, is_source, np.inf, seed).validated_alpha()
        if alpha is None:
            if "loss_range" not in given:
                inputs["loss_range"] = float(np.ptp(rows.y.astype(float))) or 1.0
            inputs.setdefault("n", int(min(is_source.sum(), (~is_source).sum())))
            estimates = Estimates(estimator, rows, X, is_source, inputs["loss_range"], seed)
            inputs |= {
                name: getattr(estimates, name)() for name in _LOSS_INPUTS if name not in given
            }
            alpha = _best_alpha(inputs)
        model, bound = rows.fit(estimator, alpha), None
        complete = given >= {*_LOSS_INPUTS, "n", "loss_range"} and inputs["m_target"] > 0
        # The theorem does not cover a weight that was chosen by looking at the labels.
        if complete and inputs["loss_range"] <= 1 and self.alpha != "cv":
            measured = Estimates(estimator, rows, X, is_source, inputs["loss_range"], seed)
            loss = measured.training_loss(model, alpha)
            bound = _theorem_3(inputs, alpha, loss, classifier=is_classifier(estimator))
        self.estimator_ = model
        self.alpha_, self.inputs_, self.bound_, self._marker = alpha, inputs, bound, marker
        self.estimated_ = tuple(name for name in inputs if name not in given)
        return self

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(intact(X))

    @delegated
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(intact(X))

    @delegated
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(intact(X))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: ArrayLike | None = None
    ) -> float:
        """Accuracy or R^2 on the labelled rows; with `sample_domain`, on the target's only."""
        model, (X, y) = self._fitted(), _table_and_labels(X, y)
        kept = _labelled_mask(y, np.zeros(len(y), dtype=bool), self._marker)
        if sample_domain is not None:
            kept &= domain_numbers(sample_domain, len(y)) < 0
        if not kept.any():
            raise InputError("there is no labelled target row to score")
        return score_on(kept, model, model.predict(intact(X)), y, sample_weight)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Any:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags"):
            setattr(tags, name, getattr(wrapped, name))
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags


def _table_and_labels(X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
    if y is None:
        raise InputError("AlphaMix requires y to be passed, but the target y is None")
    X, labels = indexable(intact(X), column_or_1d(label_array(y), warn=True))
    return X, labels


def _class_marker(labels: NDArray[Any], is_source: Mask) -> int | None:
    """-1, unless the labels show that it is a class."""
    minus_one = equals(labels, -1)
    if minus_one[is_source].any():
        if not is_source.all() and minus_one[~is_source].all():
            raise InputError(
                "every target label is -1, which is also a source class; mark unlabelled rows "
                "with NaN, and set `unlabelled=` to None if these are true labels"
            )
        return None
    signs = (minus_one | equals(labels, 1) | missing(labels)).all()
    return None if signs else -1


def _labelled_mask(labels: NDArray[Any], is_source: Mask, marker: Any) -> Mask:
    """False for the target rows that hold NaN, None or the marker."""
    blank = missing(labels)
    if blank[is_source].any():
        raise InputError("y is None or NaN in a source row; only target rows may be unlabelled")
    if marker is not None:
        marked = equals(labels, marker)
        if marked[is_source].any():
            raise InputError(f"a source row has the label {marker!r}; change `unlabelled=`")
        blank |= marked
    return ~blank


def _weight_keyword(estimator: Any) -> str:
    """The argument of `fit` that reaches the final estimator's sample weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    # Ensembles and searches take the weights as **params, and pass them on or refuse them.
    kinds = [each.kind for each in inspect.signature(estimator.fit).parameters.values()]
    if (
        not has_fit_parameter(estimator, "sample_weight")
        and inspect.Parameter.VAR_KEYWORD not in kinds
    ):
        raise InputError(
            f"`estimator=` must take sample_weight; {type(estimator).__name__} does not"
        )
    return "sample_weight"


@dataclass(frozen=True)
class MixedRows:
    """The labelled rows of both domains."""

    X: Any
    y: NDArray[Any]
    is_source: Mask

    def __getitem__(self, kept: Mask) -> "MixedRows":
        if kept.all():
            return self
        index = np.flatnonzero(kept)
        return MixedRows(_safe_indexing(self.X, index), self.y[index], self.is_source[index])

    def fit(self, estimator: Any, alpha: float) -> Any:
        """A copy of the estimator, fitted with the share `alpha` of the weight on the target."""
        sizes = np.where(self.is_source, self.is_source.sum(), (~self.is_source).sum())
        shares = np.where(self.is_source, 1 - alpha, alpha) / sizes
        # Weights add up to the effective number of rows, so a penalty counts as it would on that
        # many plain rows. They are all 1 at alpha = 0, 1 and the pooled share.
        weights = shares[shares > 0] * shares.sum() / (shares @ shares)
        used = self[shares > 0]
        # Some estimators draw other random numbers once they are given weights, even equal ones.
        plain = np.allclose(weights, 1, rtol=0, atol=1e-12)
        options = {} if plain else {_weight_keyword(estimator): weights}
        model = clone(estimator)
        with config_context(enable_metadata_routing=False):  # routing forbids step__ keywords
            model.fit(used.X, used.y, **options)
        return model


def _best_alpha(inputs: Mapping[str, float]) -> float:
    """The target's weight at which the bound is least."""
    # Lemma 1 takes losses up to 2 only, and the weight does not depend on their unit.
    scaled = {name: inputs[name] / inputs["loss_range"] for name in _LOSS_INPUTS}
    shared = {"loss_range": 1, "delta": inputs["delta"]}
    distance = mb.statement("report-lemma-1").evaluate(
        d_hat=scaled["d_hat"], n=inputs["n"], **shared
    )
    weight = mb.statement("report-best-alpha").evaluate(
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


def _theorem_3(
    inputs: Mapping[str, float], alpha: float, training_loss: float, *, classifier: bool
) -> Bound:
    """The repaired theorem, raised where needed to cover a model that is no exact minimiser."""
    theorem = mb.statement("report-theorem-3")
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
    """Each input is computed when asked for. `X` and `is_source` include the unlabelled rows.

    Estimates steer alpha and never enter a bound: a few refits only probe a supremum or an infimum.
    """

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
