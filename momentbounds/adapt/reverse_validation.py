"""Choosing parameters without target labels (Section 2.5.5 of the thesis)."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, indexable
from sklearn.utils.validation import has_fit_parameter

from momentbounds.adapt.domains import (
    DomainMixin,
    Wrapper,
    delegated,
    domain_numbers,
    intact,
    source_classes,
    source_mask,
)
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.validate import PROBABILITY, real_number
from momentbounds.theory.quantities import seeded


@dataclass(eq=False, repr=False)
class ReverseValidation(DomainMixin, ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A grid search for an adapting classifier that never reads target labels.

    Each candidate labels the target rows. A copy learns from those labels and adapts back to the
    source; its error rate on held-out source rows is the reverse risk. The candidate with the
    least is refitted on all rows. This is a heuristic: it does not bound the target risk.

    Parameters
    ----------
    estimator : A classifier whose `fit` takes `sample_domain`, or a pipeline that ends in one.
    param_grid : The candidates, as for `GridSearchCV`. The first wins a tie.
    validation_fraction : The share of each source class, and of the target, that is held out.
    random_state : Seeds the split, and every `random_state` of `estimator` that is None.

    Attributes
    ----------
    candidates_, reverse_risks_ : Each candidate's parameters and risk (inf if it diverged).
    best_index_, best_params_, best_estimator_ : The winner.
    """

    _fitted_name = "best_estimator_"

    estimator: Any
    param_grid: dict[str, Any] | list[dict[str, Any]]
    _: KW_ONLY
    validation_fraction: float = 0.1
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Search on all rows: `sample_domain` is 0 or more for source, negative for target."""
        fraction = real_number("validation_fraction", self.validation_fraction, PROBABILITY)
        if not is_classifier(self.estimator):
            raise InputError("reverse validation needs a classifier as its estimator")
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates:
            raise InputError("the parameter grid has no candidates")
        (X,) = indexable(intact(X))
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        is_source = source_mask(sample_domain, rows, warn=False)
        if sample_domain is None or is_source.all():
            raise InputError("reverse validation needs rows with a negative `sample_domain=`")
        domains = domain_numbers(sample_domain, rows)
        classes, indices = source_classes(y, is_source)
        strata = np.full(rows, -1)
        strata[is_source] = indices
        rng = check_random_state(self.random_state)
        held = _held_out(strata, fraction, rng)
        checked = np.flatnonzero(held & is_source)
        if not len(checked):
            raise InputError("no source row can be held out: each class has only one")
        training = _safe_indexing(X, np.flatnonzero(~held)), domains[~held]
        labels = classes[strata[is_source & ~held]]
        validation = _safe_indexing(X, checked), classes[strata[checked]]
        # Candidates share a seed, so that they differ by their parameters and not by luck.
        seed, copies = rng.randint(2**31 - 1), clone(candidates, safe=False)
        models = [seeded(clone(self.estimator).set_params(**params), seed) for params in copies]
        risks = np.full(len(models), math.inf)
        for index, model in enumerate(models):
            try:
                risks[index] = _reverse_risk(model, *training, labels, *validation)
            except NumericalError as error:
                warnings.warn(f"{candidates[index]}: {error}", FitFailedWarning, stacklevel=2)
        if np.isinf(risks).all():
            raise NumericalError("every candidate diverged; scale the features or change the grid")
        best = int(risks.argmin())
        self.best_estimator_ = _fitted_copy(models[best], X, domains, classes[indices])
        self.candidates_, self.reverse_risks_ = candidates, risks
        self.best_index_, self.best_params_, self.classes_ = best, candidates[best], classes
        return self

    def predict(self, X: Any, sample_domain: ArrayLike | None = None) -> Any:
        """The winner's predictions."""
        return self._fitted().predict(intact(X))

    @delegated
    def predict_proba(self, X: Any, sample_domain: ArrayLike | None = None) -> Any:
        """The winner's class probabilities."""
        return self._fitted().predict_proba(intact(X))

    @delegated
    def transform(self, X: Any, sample_domain: ArrayLike | None = None) -> Any:
        """The winner's representation of the rows."""
        return self._fitted().transform(intact(X))


def _held_out(
    strata: NDArray[np.intp], fraction: float, rng: np.random.RandomState
) -> NDArray[np.bool_]:
    """A share of each stratum, rounded up, but never all of it."""
    held = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        held[members[: min(math.ceil(fraction * len(members)), len(members) - 1)]] = True
    return held


def _reverse_risk(
    model: Any,
    X: Any,
    domains: NDArray[np.int64],
    labels: NDArray[Any],
    held_rows: Any,
    held_labels: NDArray[Any],
) -> float:
    target = _safe_indexing(X, np.flatnonzero(domains < 0))
    guesses = np.asarray(_fitted_copy(model, X, domains, labels).predict(target))
    if (guesses == guesses[0]).all():  # a model trained on one class would predict only that
        return float(np.mean(held_labels != guesses[0]))
    reverse = _fitted_copy(model, X, -1 - domains, guesses)
    return float(np.mean(held_labels != reverse.predict(held_rows)))


def _fitted_copy(model: Any, X: Any, domains: NDArray[np.int64], labels: NDArray[Any]) -> Any:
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
