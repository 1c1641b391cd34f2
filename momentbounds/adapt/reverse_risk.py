"""One candidate's reverse risk: adapt to the target, then back from its guessed labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from momentbounds.core.errors import InputError


def reverse_risk(
    model: Any,
    X: Any,
    domains: NDArray[np.int64],
    labels: NDArray[Any],
    held_rows: Any,
    held_labels: NDArray[Any],
) -> float:
    target = _safe_indexing(X, np.flatnonzero(domains < 0))
    guesses = np.asarray(fitted_copy(model, X, domains, labels).predict(target))
    if (guesses == guesses[0]).all():  # all that one class can teach is that class
        return float(np.mean(held_labels != guesses[0]))
    reverse = fitted_copy(model, X, -1 - domains, guesses)
    return float(np.mean(held_labels != reverse.predict(held_rows)))


def fitted_copy(model: Any, X: Any, domains: NDArray[np.int64], labels: NDArray[Any]) -> Any:
    """A fitted copy, which sees `labels` on the source rows and -1 on the rest."""
    y = np.full(len(domains), -1, dtype=labels.dtype if labels.dtype.kind in "if" else object)
    y[domains >= 0] = labels
    keywords = _domain_keywords(model)
    if not keywords:
        raise InputError("the estimator's fit must take sample_domain, or it cannot adapt")
    return clone(model).fit(X, y, **dict.fromkeys(keywords, domains))


def _domain_keywords(model: Any) -> list[str]:
    """The keywords of `fit` that bring `sample_domain` to every step that takes it."""
    if not isinstance(model, Pipeline):
        return ["sample_domain"] if has_fit_parameter(model, "sample_domain") else []
    if get_config()["enable_metadata_routing"]:
        return ["sample_domain"]
    return [f"{name}__{key}" for name, step in model.steps for key in _domain_keywords(step)]
