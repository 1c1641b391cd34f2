"""ScITSM as a scikit-learn transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from momentbounds.adapt.bound_terms import BoundTerms
from momentbounds.adapt.domains import source_mask
from momentbounds.adapt.scitsm.inputs import (
    column_names,
    domain_settings,
    read_domains,
    read_parameters,
    read_series,
)
from momentbounds.adapt.scitsm.steps import connection, coupling, mean_curves, sparse_slopes
from momentbounds.adapt.scitsm.terms import estimate_terms
from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, checked_flag, real_number, whole_number
from momentbounds.numeric.floats import Floats

_FACTOR = Domain(0, 1, open_low=True)
_REQUEST = {"sample_domain": True, "parameters": True}
_DEFAULT_KNOTS = 50


class ScITSM(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Subtract from each time series the mean curve that its setting's parameters predict.

    This is Algorithm 5.1 of Zellinger's thesis. X is (samples, features, time), and `parameters=`
    has one row per series. An unseen setting needs no rows in `fit`.

    `knots` is the number of corrections (b); None takes one per time step, up to 50. `alpha` ties
    the slopes of knots up to `window` (u) apart, `decay` times less for each further knot, and
    `beta` makes them sparse. `gamma` discounts the wider pairs of knots in the smooth connection.
    `smoothing` = 0 makes the splines interpolate. `flatten` returns (samples, features * time).

    After `fit`, a setting's correction is `intercept_ + coef_ @ parameters`, as (features, time).
    """

    __metadata_request__fit: ClassVar = _REQUEST
    __metadata_request__transform: ClassVar = _REQUEST

    def __init__(
        self,
        *,
        knots: int | None = None,
        alpha: float = 0.1,
        beta: float = 0.01,
        window: int = 2,
        decay: float = 0.5,
        gamma: float = 0.5,
        smoothing: float = 1.0,
        flatten: bool = False,
        max_iter: int = 20_000,
    ) -> None:
        self.knots = knots
        self.alpha = alpha
        self.beta = beta
        self.window = window
        self.decay = decay
        self.gamma = gamma
        self.smoothing = smoothing
        self.flatten = flatten
        self.max_iter = max_iter

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_domain: ArrayLike | None = None,
        *,
        parameters: ArrayLike | None = None,
    ) -> Self:
        """Learn from the source rows. Without `sample_domain`, each setting is a source domain."""
        checked_flag("flatten", self.flatten)
        series = read_series(X)
        rows, features, steps = series.shape
        values = read_parameters(parameters, rows)
        domains = read_domains(sample_domain, values)
        is_source = source_mask(domains, rows, warn=False)
        settings = domain_settings(values[is_source], domains[is_source])

        wanted = min(steps, _DEFAULT_KNOTS) if self.knots is None else self.knots
        knots = whole_number("knots", wanted, 2, steps)
        window = whole_number("window", self.window)
        penalty = coupling(knots, window, real_number("decay", self.decay, _FACTOR))
        penalty *= real_number("alpha", self.alpha)
        connect = connection(knots, steps, window, real_number("gamma", self.gamma, _FACTOR))
        smoothing = real_number("smoothing", self.smoothing)
        beta, max_iter = real_number("beta", self.beta), whole_number("max_iter", self.max_iter)

        times = np.linspace(0, steps - 1, knots)
        sources = (series[domains == domain] for domain in np.unique(domains[is_source]))
        curves = np.array([mean_curves(source, times, smoothing) for source in sources])
        unit_curves, curve_scale = _standardised(curves, axis=(0, 2))
        unit_settings, setting_scale = _standardised(settings, axis=(0,))
        slopes, self.n_iter_ = sparse_slopes(unit_curves, unit_settings, penalty, beta, max_iter)

        self.coef_ = connect.T @ slopes * curve_scale[:, None, None] / setting_scale
        self.intercept_ = curves.mean(axis=0) @ connect - self.coef_ @ settings.mean(axis=0)
        self.n_features_in_ = features
        self._parameter_names = column_names(parameters)
        return self

    def transform(
        self,
        X: ArrayLike,
        sample_domain: ArrayLike | None = None,
        *,
        parameters: ArrayLike | None = None,
    ) -> Floats:
        """The corrected series, of seen or unseen settings. `sample_domain` is ignored."""
        check_is_fitted(self)
        series, flatten = read_series(X), checked_flag("flatten", self.flatten)
        values = read_parameters(parameters, len(series))
        if series.shape[1:] != self.intercept_.shape:
            raise InputError(
                f"X has (features, time) = {series.shape[1:]}, but fit saw {self.intercept_.shape}"
            )
        if values.shape[1] != self.coef_.shape[2]:
            raise InputError(
                f"`parameters=` has {values.shape[1]} per series, but fit saw {self.coef_.shape[2]}"
            )
        names = column_names(parameters)
        if names and self._parameter_names and names != self._parameter_names:
            raise InputError(
                f"`parameters=` has the columns {names}, but fit saw {self._parameter_names}"
            )
        corrected: Floats = series - self.intercept_ - np.tensordot(values, self.coef_, (1, 2))
        return corrected.reshape(len(series), -1) if flatten else corrected

    def fit_transform(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_domain: ArrayLike | None = None,
        *,
        parameters: ArrayLike | None = None,
    ) -> Floats:
        """Fit on the source rows, and correct all rows."""
        self.fit(X, y, sample_domain, parameters=parameters)
        return self.transform(X, parameters=parameters)

    def bound_terms(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_domain: ArrayLike | None = None,
        *,
        parameters: ArrayLike | None = None,
        predictions: ArrayLike | None = None,
        classifier: Any = None,
    ) -> BoundTerms:
        """Estimates of Theorem 5.1's terms for the corrected series, best from fresh rows.

        The source error needs `y` and a regressor's `predictions`, both in [0, 1]. The total
        variation needs target rows, and `classifier` (linear by default) gives a lower estimate.
        """
        series = read_series(X)
        corrected = self.transform(series, parameters=parameters)
        domains = read_domains(sample_domain, read_parameters(parameters, len(series)))
        return estimate_terms(series, corrected, domains, y, predictions, classifier)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _standardised(values: Floats, axis: tuple[int, ...]) -> tuple[Floats, Floats]:
    """`values` centred over the domains and divided by their root mean square, and that scale."""
    offsets = values - values[0]  # exactly zero for a constant, which its mean might not give
    centred = offsets - offsets.mean(axis=0)
    peak = np.abs(centred).max(axis=axis, keepdims=True)
    peak[peak == 0] = 1
    scale = peak * np.sqrt(np.mean((centred / peak) ** 2, axis=axis, keepdims=True))
    scale[scale == 0] = 1
    return centred / scale, scale.ravel()
