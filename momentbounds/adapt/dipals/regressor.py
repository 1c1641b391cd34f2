"""The scikit-learn face of DIPALS."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data

from momentbounds.adapt.dipals.components import fit_components
from momentbounds.adapt.dipals.terms import FittedRows, theorem_terms
from momentbounds.adapt.domains import (
    BoundTerms,
    DomainMixin,
    LatentModel,
    domain_numbers,
    intact,
    refuse_unmarked_target,
    source_labels,
    source_mask,
)
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.validate import one_of, real_number, whole_number

_LIKE_SOURCE = (
    "these rows lie towards the source, but without `sample_domain=` they are centred as target "
    "rows; pass it. A scorer such as scoring='r2' never does: enable metadata routing and omit "
    "`scoring=`"
)


@dataclass(eq=False, repr=False, kw_only=True)
class DIPALS(DomainMixin, RegressorMixin, LatentModel):  # type: ignore[misc]
    """Partial least squares that prefers directions with like variance in source and target.

    Algorithm 5.2 of Zellinger, "Moment-Based Domain Adaptation: Learning Bounds and Algorithms".
    Target labels are never read. Each domain is centred on its own mean, and new rows count as
    target rows unless `sample_domain` says otherwise.

    Parameters
    ----------
    n_components : The most latent variables to fit.
    gamma : The penalty's weight: a number, "heuristic" (Eq. 5.23, freed of units) or "cv".
    cv : For `gamma="cv"`, the number of consecutive folds of the source rows, or a splitter.

    Attributes
    ----------
    coef_, intercept_ : A target row x is predicted as `x @ coef_ + intercept_`.
    n_components_ : Fewer than `n_components` if nothing was left to explain.
    gammas_ : The gamma of each component.
    x_weights_, x_rotations_ : The thesis's W and A, with one column for each component.
    source_mean_, target_mean_ : The column means. Without target rows both are the source's.
    """

    n_components: int = 2
    gamma: float | str = "heuristic"
    cv: Any = 10

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Fit on all rows: `sample_domain` is 0 or more for source, negative for target."""
        count = whole_number("n_components", self.n_components)
        gamma = self._checked_gamma()
        rows = validate_data(self, intact(X), dtype=np.float64)
        refuse_unmarked_target(y, sample_domain)
        is_source = source_mask(sample_domain, len(rows))
        labels = column_or_1d(intact(source_labels(y, is_source), "y"), dtype=np.float64, warn=True)
        assert_all_finite(labels, input_name="y")
        source, target = rows[is_source], rows[~is_source]
        for name, part in (("source", source), ("target", target)):
            if len(part) == 1:
                raise InputError(f"the {name} has 1 sample; a covariance needs at least 2 rows")
        if not len(target):
            gamma = 0.0
        splits = check_cv(self.cv).split(source, labels) if gamma == "cv" else ()
        try:
            with np.errstate(all="raise", under="ignore"):
                found = fit_components(
                    source, target, labels, count=count, gamma=gamma, splits=splits
                )
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            message = "the fit left the range of floats; rescale X or y, or lower `gamma=`"
            raise NumericalError(message) from error
        self.x_weights_, self.x_rotations_ = found.weights, found.rotations
        self.gammas_ = found.gammas
        self.n_components_ = self._n_features_out = len(found.gammas)
        self.coef_ = found.rotations @ found.slopes
        self.source_mean_ = source.mean(axis=0)
        self.target_mean_ = (target if len(target) else source).mean(axis=0)
        self._label_mean = float(labels.mean())
        self.intercept_ = self._label_mean - float(self.target_mean_ @ self.coef_)
        scores = (source - self.source_mean_) @ found.rotations
        self._fitted_rows = FittedRows(
            labels=labels,
            predictions=scores @ found.slopes + self._label_mean,
            source_scores=scores,
            target_scores=(target - self.target_mean_) @ found.rotations,
            score_shift=(self.target_mean_ - self.source_mean_) @ found.rotations,
        )
        return self

    def predict(self, X: ArrayLike, sample_domain: ArrayLike | None = None) -> Floats:
        """The predicted labels. Without `sample_domain` all rows are target rows."""
        return np.asarray(self._centred(X, sample_domain) @ self.coef_ + self._label_mean)

    def transform(self, X: ArrayLike, sample_domain: ArrayLike | None = None) -> Floats:
        """The latent scores. Without `sample_domain` all rows are target rows."""
        return np.asarray(self._centred(X, sample_domain) @ self.x_rotations_)

    def bound_terms(self, *, label_range: tuple[float, float] | None = None) -> BoundTerms:
        """Estimates of the terms of Theorem 5.2, from the rows of the fit. They are no bound.

        `label_range` holds all labels of both domains; by default it is the source labels' range.
        """
        check_is_fitted(self)
        return theorem_terms(self._fitted_rows, label_range)

    def _checked_gamma(self) -> float | str:
        if isinstance(self.gamma, str):
            return one_of("rule for gamma", self.gamma, ("heuristic", "cv"))
        return real_number("gamma", self.gamma)

    def _centred(self, X: ArrayLike, sample_domain: ArrayLike | None) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, intact(X), dtype=np.float64, reset=False)
        if sample_domain is None:
            if self._look_like_source(rows):
                warnings.warn(_LIKE_SOURCE, stacklevel=3)
            return np.asarray(rows - self.target_mean_)
        is_source = domain_numbers(sample_domain, len(rows)) >= 0
        return np.asarray(rows - np.where(is_source[:, None], self.source_mean_, self.target_mean_))

    def _look_like_source(self, rows: Floats) -> bool:
        """Whether the domains' means differ enough to matter, and many rows are at the source's."""
        fitted, towards_source = self._fitted_rows, self.source_mean_ - self.target_mean_
        counts = len(fitted.source_scores), len(fitted.target_scores), len(rows)
        if min(counts) < 2:
            return False
        with np.errstate(all="ignore"):  # In extreme units, NaN gives no warning.
            noise = fitted.labels.std() * np.sqrt(1 / counts[0] + 1 / counts[1])
            # 0 at the target's mean and 1 at the source's
            places = (rows - self.target_mean_) @ towards_source / (towards_source @ towards_source)
            clearly = max(0.25, 3 * places.std() / np.sqrt(len(rows)))
            return bool(abs(towards_source @ self.coef_) > 3 * noise and places.mean() > clearly)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_rows")
