"""The `score` of the estimators, which never takes a placeholder for a label."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_consistent_length, column_or_1d

from momentbounds.adapt.domains import (
    Mask,
    NoTargetWarning,
    domain_numbers,
    equals,
    intact,
    label_array,
    labels_of,
    missing,
    refuse_minus_ones,
)
from momentbounds.core.errors import InputError


class LabelledScoreMixin:
    """List it before scikit-learn's mixins, whose `score` it replaces."""

    predict: Callable[..., Any]

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_domain: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The accuracy or R squared on the rows that have a label. Placeholders are skipped."""
        predictions = self.predict(X, sample_domain)
        labels = column_or_1d(label_array(y))
        is_target = np.zeros(len(labels), dtype=bool)
        if sample_domain is not None:
            is_target = domain_numbers(sample_domain, len(labels)) < 0
        kept = ~_placeholders(self, labels, is_target)
        if not kept.any():
            raise InputError("there is no labelled row to score; pass the true labels as y")
        if is_target.any() and not kept[is_target].any():
            message = "no target row has a label, so this is the score on the source"
            warnings.warn(message, NoTargetWarning, stacklevel=2)
        return score_on(kept, self, predictions, labels, sample_weight)


def score_on(
    kept: Mask,
    model: Any,
    predictions: NDArray[Any],
    labels: NDArray[Any],
    sample_weight: ArrayLike | None,
) -> float:
    """A classifier's accuracy or a regressor's R^2 on the kept rows."""
    check_consistent_length(labels, predictions, sample_weight)
    metric = accuracy_score if is_classifier(model) else r2_score
    weights = None
    if sample_weight is not None:
        weights = np.asarray(intact(sample_weight, "`sample_weight=`"))[kept]
    return float(metric(labels_of(labels, kept), predictions[kept], sample_weight=weights))


def _placeholders(model: Any, labels: NDArray[Any], is_target: Mask) -> Mask:
    blank, minus_one = missing(labels), equals(labels, -1)
    fills_target = is_target.any() and (blank | minus_one)[is_target].all()
    if not is_classifier(model):
        blank |= minus_one & is_target & fills_target
        refuse_minus_ones(labels[~blank], model._fitted_rows.labels, "use scikit-learn's r2_score")
        return blank
    if not equals(model.classes_, -1).any():
        return blank | minus_one
    if is_target.any() and minus_one[is_target].all():
        raise InputError(
            "every target label is -1, which is also a class; mark unlabelled rows with NaN, or "
            "omit `sample_domain=` if these are true labels"
        )
    return blank
