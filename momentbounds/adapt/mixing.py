"""Training on a weighted mix of source rows and labelled target rows."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from momentbounds.adapt.domains import (
    DOMAIN_REQUEST,
    domain_numbers,
    intact,
    label_array,
    labels_of,
    refuse_minus_ones,
    refuse_unmarked_target,
    source_mask,
)
from momentbounds.adapt.mixing_bound import LOSS_INPUTS, Estimates, best_alpha, theorem_3
from momentbounds.adapt.mixing_rows import MixedRows, class_marker, labelled_mask, weight_keyword
from momentbounds.adapt.scoring import score_on
from momentbounds.core.errors import InputError
from momentbounds.core.validate import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    UNIT_INTERVAL,
    failure_probability,
    one_of,
    real_number,
)
from momentbounds.quantities.classifier_divergence import seeded

_DOMAINS = dict.fromkeys(LOSS_INPUTS, NON_NEGATIVE) | {
    "n": COUNT,
    "loss_range": POSITIVE,
    "best_risk": UNIT_INTERVAL,
}


def _wrapped_has(method: str) -> Callable[[Any], bool]:
    return lambda mix: hasattr(getattr(mix, "estimator_", mix.estimator), method)


def _table_and_labels(X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
    if y is None:
        raise InputError("AlphaMix requires y to be passed, but the target y is None")
    X, labels = indexable(intact(X), column_or_1d(label_array(y), warn=True))
    return X, labels


class AlphaMix(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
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

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: float | str = "bound",
        d_hat: float | None = None,
        n: int | None = None,
        lambda_star: float | None = None,
        rad_source: float | None = None,
        rad_target: float | None = None,
        best_risk: float | None = None,
        loss_range: float | None = None,
        delta: float = 0.05,
        unlabelled: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.d_hat = d_hat
        self.n = n
        self.lambda_star = lambda_star
        self.rad_source = rad_source
        self.rad_target = rad_target
        self.best_risk = best_risk
        self.loss_range = loss_range
        self.delta = delta
        self.unlabelled = unlabelled
        self.random_state = random_state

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
        weight_keyword(self.estimator)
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
            marker = class_marker(y, is_source) if is_classifier(estimator) else None
        known = labelled_mask(y, is_source, marker)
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
                name: getattr(estimates, name)() for name in LOSS_INPUTS if name not in given
            }
            alpha = best_alpha(inputs)
        model, bound = rows.fit(estimator, alpha), None
        complete = given >= {*LOSS_INPUTS, "n", "loss_range"} and inputs["m_target"] > 0
        # The theorem does not cover a weight that was chosen by looking at the labels.
        if complete and inputs["loss_range"] <= 1 and self.alpha != "cv":
            measured = Estimates(estimator, rows, X, is_source, inputs["loss_range"], seed)
            loss = measured.training_loss(model, alpha)
            bound = theorem_3(inputs, alpha, loss, classifier=is_classifier(estimator))
        self.estimator_ = model
        self.alpha_, self.inputs_, self.bound_, self._marker = alpha, inputs, bound, marker
        self.estimated_ = tuple(name for name in inputs if name not in given)
        return self

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(intact(X))

    @available_if(_wrapped_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(intact(X))

    @available_if(_wrapped_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(intact(X))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: ArrayLike | None = None
    ) -> float:
        """Accuracy or R^2 on the labelled rows; with `sample_domain`, on the target's only."""
        model, (X, y) = self._fitted(), _table_and_labels(X, y)
        kept = labelled_mask(y, np.zeros(len(y), dtype=bool), self._marker)
        if sample_domain is not None:
            kept &= domain_numbers(sample_domain, len(y)) < 0
        if not kept.any():
            raise InputError("there is no labelled target row to score")
        return score_on(kept, model, model.predict(intact(X)), y, sample_weight)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags"):
            setattr(tags, name, getattr(wrapped, name))
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags
