"""ScITSM: its steps, the terms of Theorem 5.1, and the scikit-learn transformer."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import splev, splrep
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from momentbounds.adapt.domains import BoundTerms, domain_numbers, source_labels, source_mask
from momentbounds.core.arrays import Floats, finite_array
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import figure
from momentbounds.core.validate import Domain, checked_flag, real_number, whole_number
from momentbounds.theory.quantities import held_out, seeded_copy

_TOLERANCE = 1e-9
_FEWEST_ROWS = 4
_FACTOR = Domain(0, 1, open_low=True)
_REQUEST = {"sample_domain": True, "parameters": True}
_DEFAULT_KNOTS = 50


@dataclass(eq=False, repr=False, kw_only=True)
class ScITSM(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Subtract from each time series the mean curve that its setting's parameters predict.

    This is Algorithm 5.1 of Zellinger's thesis. X is (samples, features, time), and `parameters=`
    has one row per series. An unseen setting needs no rows in `fit`.

    `knots` is the number of corrections (b); None takes one per time step, up to 50. `alpha` ties
    the slopes of knots up to `window` (u) apart, `decay` times less for each further knot, and
    `beta` weights their L1 penalty. `gamma` discounts the wider pairs of knots in the connection.
    `smoothing` is how far a spline may miss a domain's means, in units of their noise; 0
    interpolates. `flatten` returns (samples, features * time), as a regressor needs. Reaching
    `max_iter` gives a `ConvergenceWarning`.

    After `fit`, a setting's correction is `intercept_ + coef_ @ parameters`, as (features, time).
    """

    __metadata_request__fit: ClassVar = _REQUEST
    __metadata_request__transform: ClassVar = _REQUEST

    knots: int | None = None
    alpha: float = 0.1
    beta: float = 0.01
    window: int = 2
    decay: float = 0.5
    gamma: float = 0.5
    smoothing: float = 1.0
    flatten: bool = False
    max_iter: int = 20_000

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
        is_source = source_mask(domains, len(domains), warn=False)
        sources = [domains == domain for domain in np.unique(domains[is_source])]
        estimates: dict[str, float] = {}
        notes = [
            "The theorem bounds the target error by source_error + 2 sqrt(t) tv, at their true "
            "values. With estimates in their place that sum is no bound, even where tv shows 0."
        ]
        if (y is None) != (predictions is None):
            raise InputError("the source error needs both `y=` and `predictions=`")
        if y is None:
            notes.append("source_error and t need y and a regressor's predictions.")
        else:
            truth = _unit_rows("y", y, is_source)
            guesses = _unit_rows("`predictions=`", predictions, is_source)
            if truth.shape != guesses.shape:
                raise InputError(
                    f"y has {truth.shape[1]} values per row, but `predictions=` has "
                    f"{guesses.shape[1]}"
                )
            errors = np.linalg.norm(truth - guesses, axis=1)
            estimates["source_error"] = float(
                np.mean([errors[s[is_source]].mean() for s in sources])
            )
            estimates["t"] = truth.shape[1]
            notes.append("source_error is too low if the regressor was trained on these rows.")
        if is_source.all():
            notes.append("tv needs target series, marked by a negative sample_domain; no labels.")
        else:
            if min(rows.sum() for rows in [*sources, ~is_source]) < _FEWEST_ROWS:
                raise InputError(
                    f"tv needs {_FEWEST_ROWS} or more rows of each source and the target"
                )
            model = seeded_copy(classifier, 0)
            estimates["tv"], error = _mean_tv(model, corrected, sources, ~is_source)
            before, _ = _mean_tv(model, series, sources, ~is_source)
            notes.append(
                f"tv is a lower estimate (standard error at most about {figure(error, digits=2)}): "
                "a better classifier may find more, so the bound may be larger than these terms "
                f"suggest. Before the correction it is {figure(before, digits=4)}."
            )
        notes.append(
            "The theorem assumes one labelling function for all domains after correction. That is "
            "not checked, and the correction can break it if the mean label depends on the setting."
        )
        missing = tuple(name for name in ("source_error", "t", "tv") if name not in estimates)
        return BoundTerms("theorem-5.1", estimates, missing, tuple(notes))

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


def read_series(X: ArrayLike) -> Floats:
    """An array of (samples, features, time)."""
    series = finite_array(X, "X")
    if series.ndim != 3 or 0 in series.shape[:2]:
        raise InputError(
            f"X needs the shape (samples, features, time), not {series.shape}; "
            "for one feature, pass X[:, None, :]"
        )
    if series.shape[2] < 4:
        raise InputError(
            f"a cubic spline needs 4 or more time steps, and X has {series.shape[2]}; "
            "time is its last axis"
        )
    return series


def read_parameters(parameters: ArrayLike | None, rows: int) -> Floats:
    """An array of (samples, parameters). A flat list is one parameter."""
    if parameters is None:
        raise InputError(
            "`parameters=` must give the setting of each series, by keyword; a Pipeline passes it "
            "on from predict only after sklearn.set_config(enable_metadata_routing=True), and a "
            "search only with its default scoring"
        )
    values = finite_array(parameters, "`parameters=`")
    if values.ndim not in (1, 2) or len(values) != rows or not values.size:
        raise InputError(
            f"`parameters=` needs one row for each of {rows} series, not shape {values.shape}; "
            "repeat a setting's row with np.tile"
        )
    return values.reshape(rows, -1)


def column_names(parameters: object) -> list[str]:
    """The names of a data frame's columns; none for an array."""
    return [name for name in getattr(parameters, "columns", ()) if isinstance(name, str)]


def read_domains(sample_domain: ArrayLike | None, parameters: Floats) -> NDArray[np.int64]:
    """Each row's domain. By default, each distinct setting is a source domain."""
    if sample_domain is None:
        sample_domain = np.unique(parameters, axis=0, return_inverse=True)[1].ravel()
    return domain_numbers(sample_domain, len(parameters))


def domain_settings(parameters: Floats, domains: NDArray[np.int64]) -> Floats:
    """The one parameter vector of each domain, in the order of their numbers."""
    _, first, index = np.unique(domains, return_index=True, return_inverse=True)
    settings = parameters[first]
    differing = np.flatnonzero((parameters != settings[index]).any(axis=1))
    if len(differing):
        row = differing[0]
        raise InputError(
            f"`parameters=` differ within domain {domains[row]}: {settings[index[row]].tolist()} "
            f"and {parameters[row].tolist()}; give each setting its own `sample_domain=`"
        )
    if (settings == settings[0]).all():
        raise InputError("ScITSM needs two or more source settings with different `parameters=`")
    return settings


def mean_curves(series: Floats, knots: Floats, smoothing: float) -> Floats:
    """Cubic smoothing splines through one domain's means, as (features, knots).

    Each may miss the means by `smoothing` times the squared error that noise puts into them.
    """
    rows, features, steps = series.shape
    means = series.mean(axis=0)
    curves = np.empty((features, len(knots)))
    for feature, mean in enumerate(means):
        level, size = mean.mean(), np.ptp(mean) or 1.0
        # Second differences keep the noise, at six times its variance, and drop the smooth
        # differences between series, which do not make their mean rough.
        jitter = np.diff((series[:, feature] - mean) / size, n=2)
        allowance = smoothing * steps * np.mean(jitter**2) / (6 * max(rows - 1, 1))
        # With full_output FITPACK does not warn when it only comes near the allowance.
        spline, *_ = splrep(np.arange(steps), (mean - level) / size, s=allowance, full_output=True)
        curves[feature] = level + size * splev(knots, spline)
    return curves


def connection(knots: int, steps: int, window: int, gamma: float) -> Floats:
    """The (knots, steps) matrix that takes corrections at the knots to every step (Eq. 5.7)."""
    matrix = np.zeros((knots, steps))
    for step in range(steps):
        # Whole numbers decide exactly whether a step lies on a knot.
        below, remainder = divmod(step * (knots - 1), steps - 1)
        above = below + (remainder > 0)
        for depth in range(min(window, below + 1, knots - above)):
            left, right = below - depth, above + depth
            share = (depth + remainder / (steps - 1)) / max(right - left, 1)
            matrix[left, step] += gamma**depth * (1 - share)
            matrix[right, step] += gamma**depth * share
    matrix /= matrix.sum(axis=0)
    return matrix


def coupling(knots: int, window: int, decay: float) -> Floats:
    """The matrix C for which theta' C theta is Eq. 5.5's sum over neighbouring knots."""
    gaps = np.abs(np.subtract.outer(np.arange(knots), np.arange(knots)))
    weights = np.where((gaps > 0) & (gaps <= window), decay ** np.maximum(gaps - 1, 0), 0.0)
    matrix: Floats = 2 * (np.diag(weights.sum(axis=1)) - weights)  # each pair occurs twice
    return matrix


def sparse_slopes(
    curves: Floats, settings: Floats, penalty: Floats, beta: float, max_iter: int
) -> tuple[Floats, int]:
    """The minimiser of Eq. 5.5, as (features, knots, parameters), and the iterations taken.

    With m_ij the mean curve of source i at knot j, and p_i its parameters, the slopes s minimise

        sum_j [ sum_i (m_ij - s_j . p_i - c_j)^2 + beta |s_j|_1
                + alpha sum_{0 < |r - j| <= window} decay^(|r - j| - 1) |s_j - s_r|^2 ].

    `curves` (domains, features, knots) and `settings` (domains, parameters) are centred over the
    domains, which removes the biases c. The method is accelerated proximal descent with restarts.
    """
    gram = settings.T @ settings
    pull = np.einsum("sfk,sp->fkp", curves, settings)

    def half_gradient(slopes: Floats) -> Floats:
        gradient: Floats = slopes @ gram + penalty @ slopes - pull
        return gradient

    slopes, curvature = _without_sparsity(pull, gram, penalty)
    ahead, age = slopes, 0
    for iteration in range(1, max_iter + 1):
        moved = ahead - half_gradient(ahead) / curvature
        shrunk = np.sign(moved) * np.maximum(np.abs(moved) - beta / (2 * curvature), 0)
        # This is a subgradient at the new point, so it is zero only at a minimum.
        residual = curvature * (moved - shrunk) + half_gradient(shrunk)
        if np.abs(residual).max() <= _TOLERANCE * len(settings):
            return shrunk, iteration
        age = 0 if np.vdot(ahead - shrunk, shrunk - slopes) > 0 else age + 1
        ahead, slopes = shrunk + age / (age + 3) * (shrunk - slopes), shrunk
    warnings.warn(
        f"ScITSM's corrections did not converge in {max_iter} iterations; raise `max_iter=`, "
        "lower `alpha=`, or drop a parameter that nearly repeats another",
        ConvergenceWarning,
        stacklevel=3,
    )
    return slopes, max_iter


def _without_sparsity(pull: Floats, gram: Floats, penalty: Floats) -> tuple[Floats, float]:
    """The shortest minimiser at beta = 0, and the largest curvature of the quadratic part."""
    roughness, time_axes = np.linalg.eigh(penalty)
    variances, setting_axes = np.linalg.eigh(gram)
    setting_axes = setting_axes[:, spanned := variances > 1e-12 * variances[-1]]
    curvatures = np.add.outer(np.maximum(roughness, 0), variances[spanned])
    rotated = time_axes.T @ pull @ setting_axes / curvatures
    return time_axes @ rotated @ setting_axes.T, float(curvatures.max())


def _unit_rows(name: str, values: Any, is_source: NDArray[np.bool_]) -> Floats:
    """The source rows of labels or predictions, as (rows, outputs) in the unit cube."""
    try:
        given = source_labels(values, is_source, name)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name} needs equally many values in every row") from None
    kept = finite_array(given, name)
    if kept.min() < 0 or kept.max() > 1:
        raise InputError(f"Theorem 5.1 needs {name} in [0, 1]; rescale y and clip the predictions")
    return kept.reshape(len(kept), -1)


def _mean_tv(
    model: Any, series: Floats, sources: list[NDArray[np.bool_]], target: NDArray[np.bool_]
) -> tuple[float, float]:
    """The mean gap in a classifier's rates on held-out rows, and its standard error."""
    flat = series.reshape(len(series), -1)
    # The gaps share the target's rows, so averaging them need not shrink their errors.
    gap, error = np.mean([held_out(model, flat[rows], flat[target]) for rows in sources], axis=0)
    return max(float(gap) / 2, 0.0), float(error) / 2
