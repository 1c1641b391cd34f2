"""Which rows carry labels, and how a model is fitted on a weighted mix of them."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from momentbounds.adapt.domains import Mask, equals, missing
from momentbounds.core.errors import InputError


def class_marker(labels: NDArray[Any], is_source: Mask) -> int | None:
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


def labelled_mask(labels: NDArray[Any], is_source: Mask, marker: Any) -> Mask:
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


def weight_keyword(estimator: Any) -> str:
    """The argument of `fit` that reaches the final estimator's sample weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_keyword(last)}"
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
        options = {} if plain else {weight_keyword(estimator): weights}
        model = clone(estimator)
        with config_context(enable_metadata_routing=False):  # routing forbids step__ keywords
            model.fit(used.X, used.y, **options)
        return model
