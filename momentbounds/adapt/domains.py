"""Which rows are source rows and which have a label, and the scores that respect that."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    MetaEstimatorMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from momentbounds.core.arrays import has_masked, refuse_blurred_array, unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Remarks, Result, Table
from momentbounds.core.rounding import figure

#: Asks scikit-learn's metadata routing for `sample_domain`.
DOMAIN_REQUEST = {"sample_domain": True}
Mask = NDArray[np.bool_]
Method = TypeVar("Method", bound=Callable[..., Any])


class NoTargetWarning(UserWarning):
    """A fit had no target rows to adapt to, or a score had no target labels to go by."""


def intact(X: Any, name: str = "X") -> Any:
    """`X` itself, unless scikit-learn's conversion to floats would change what it says."""
    if has_masked(X):
        raise InputError(f"{name} has masked values; fill them in, or remove their rows")
    refuse_blurred_array(X, name)
    return X


def domain_numbers(sample_domain: ArrayLike, rows: int) -> NDArray[np.int64]:
    """One whole number per row."""
    domains = np.asarray(unmasked(sample_domain))
    if domains.shape != (rows,):
        raise InputError(
            f"`sample_domain=` needs one number for each of {rows} rows, not shape {domains.shape}"
        )
    finite = domains.dtype.kind in "iuf" and np.isfinite(domains).all()
    if not finite or (domains % 1).any():
        raise InputError(
            "`sample_domain=` must hold whole numbers: 0 or more for source rows, negative for "
            "target rows"
        )
    return domains.astype(np.int64)


def source_mask(sample_domain: ArrayLike | None, rows: int, *, warn: bool = True) -> Mask:
    """True for the source rows. Without `sample_domain` they all are, with a warning."""
    is_source = np.ones(rows, dtype=bool)
    if sample_domain is not None:
        is_source = domain_numbers(sample_domain, rows) >= 0
    if not is_source.any():
        raise InputError("there are no source rows; mark them with 0 or more in `sample_domain=`")
    if warn and is_source.all():
        message = "no row has a negative `sample_domain=`, so there is no target to adapt to"
        warnings.warn(message, NoTargetWarning, stacklevel=3)
    return is_source


def source_labels(y: Any, is_source: Mask, name: str = "y") -> NDArray[Any]:
    """The labels of the source rows. What stands in the target's place cannot affect them."""
    if y is None:
        raise InputError("this estimator requires y to be passed, but the target y is None")
    labels = label_array(y)
    if labels.shape[:1] != is_source.shape:
        raise InputError(
            f"{name} needs one entry for each of {len(is_source)} rows, not shape {labels.shape}; "
            "put -1 or NaN for target rows"
        )
    kept = labels[is_source]
    if kept.dtype.kind in "fO" and any(map(_is_missing, kept.ravel().tolist())):
        raise InputError(
            f"{name} is masked, None or NaN in a source row; mark target rows with a negative "
            "`sample_domain=`"
        )
    # A placeholder of another type must not decide the type of the labels.
    mixed = kept.dtype == object and (not is_source.all() or isinstance(y, list | tuple))
    return np.array(kept.tolist()) if mixed else kept


def source_classes(y: Any, is_source: Mask) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes of the source rows, and each source row's index among them."""
    labels = column_or_1d(source_labels(y, is_source), warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("the source rows hold only one class; a classifier needs two or more")
    return classes, indices


def _is_missing(label: Any) -> bool:
    """None, or not plainly equal to itself, as NaN and pandas' NA are."""
    equal = label == label
    return label is None or not (equal is True or equal is np.True_)


def label_array(y: Any) -> NDArray[Any]:
    """`y` with its placeholders intact, and None for a masked entry."""
    if has_masked(y):
        return np.array(unmasked(y, None), dtype=object)
    # A list of text labels would turn its NaN and -1 into text.
    return np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)


def equals(labels: NDArray[Any], marker: Any) -> Mask:
    """NumPy turns a marker into text when it stands among text labels, so both forms count."""
    forms = {marker, str(marker)}
    return np.array([label in forms for label in labels.tolist()], dtype=bool)


def refuse_minus_ones(labels: NDArray[Any], true: NDArray[Any], remedy: str) -> None:
    """Refuse a regressor's labels if -1 is far commoner than among `true` ones, or out of range."""
    marked, true = equals(labels, -1), true.astype(np.float64)
    frequent = marked.sum() > 1 and marked.mean() > 0.1 + 2 * np.mean(true == -1)
    if frequent or (marked.any() and true.min() >= 0):
        raise InputError(
            f"y is -1 in {marked.sum():,} of {len(marked):,} rows, which looks like a placeholder; "
            f"mark unlabelled rows with NaN, or if these are true labels, {remedy}"
        )


def refuse_unmarked_target(y: Any, sample_domain: ArrayLike | None) -> None:
    """Without `sample_domain`, the target's placeholders would be learnt as labels."""
    if sample_domain is None:
        found = {str(x).removesuffix(".0") for x in label_array(y).ravel().tolist()}
        if {x for x in found if x.startswith("-")} == {"-1"} and found - {"-1", "1"}:
            raise InputError(
                "y holds -1, the mark of an unlabelled row, but there is no `sample_domain=`; pass "
                "it, with zeros if all rows are labelled source rows"
            )


def missing(labels: NDArray[Any]) -> Mask:
    """True for None, NaN and pandas' NA, also where they have become text."""
    if labels.dtype.kind in "OU":
        blanks = [label is None or str(label) in ("nan", "<NA>") for label in labels]
        return np.array(blanks, dtype=bool)
    return np.asarray(labels != labels)


def labels_of(labels: NDArray[Any], kept: Mask) -> NDArray[Any]:
    """The kept labels, in a type that the placeholders have no say in."""
    return np.array(labels[kept].tolist()) if labels.dtype == object else labels[kept]


class DomainMixin:
    """Every method asks for `sample_domain`, and `score` skips the rows without a label.

    List it before scikit-learn's mixins, whose `score` it replaces.
    """

    __metadata_request__fit: ClassVar = DOMAIN_REQUEST
    __metadata_request__predict: ClassVar = DOMAIN_REQUEST
    __metadata_request__predict_proba: ClassVar = DOMAIN_REQUEST
    __metadata_request__transform: ClassVar = DOMAIN_REQUEST
    __metadata_request__score: ClassVar = DOMAIN_REQUEST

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


class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A model that predicts from a learnt representation, which `transform` gives."""

    def fit_transform(self, X: Any, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Any:
        """Fit, and give the representation of all rows, each taken as a row of its own domain."""
        return self.fit(X, y, sample_domain).transform(X, sample_domain)


class Wrapper(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Answers through a fitted copy of `estimator`, which the attribute `_fitted_name` holds."""

    _fitted_name: ClassVar[str]

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return getattr(self, self._fitted_name)

    @property
    def n_features_in_(self) -> Any:
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._fitted().feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def delegated(method: Method) -> Method:
    """A `Wrapper` has this method only if its estimator does."""

    def wrapped_has_it(wrapper: Wrapper) -> bool:
        return hasattr(getattr(wrapper, wrapper._fitted_name, wrapper.estimator), method.__name__)

    return cast(Method, available_if(wrapped_has_it)(method))


@dataclass(frozen=True)
class BoundTerms(Result):
    """Estimates of some terms of a theorem. They are no bound and no guarantee."""

    #: The theorem's name, as `momentbounds.statement` takes it.
    statement: str
    estimates: Mapping[str, float]
    #: The names of the terms that stay symbols.
    not_estimated: tuple[str, ...]
    notes: tuple[str, ...]

    def report(self) -> list[Block]:
        rows = [(name, figure(value, digits=4)) for name, value in self.estimates.items()]
        rows += [(name, "not estimated") for name in self.not_estimated]
        return [
            Heading(f"Terms of {self.statement}: estimates, not a guarantee"),
            Table(("Term", "estimate"), tuple(rows)),
            *map(Remarks, self.notes),
        ]
