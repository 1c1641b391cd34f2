"""C2: the source, reweighted to the target's moments, as the reference; and its floor.

The weights are exp(coefficients @ features), fitted on pilot rows. The other rows give a limit
for the reweighted risk. See "C2: the source as reference" in docs/certificate-proofs.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.ledger import Budget
from momentbounds.moments.unit_map import UnitMap, pilot_indices
from momentbounds.numeric.quadrature import legendre_norms
from momentbounds.risk.certificates.curve import (
    MOST_TEST_ROWS,
    MOST_TRAINING_ROWS,
    Curve,
    Outcome,
    column_shifts,
    floor,
    nothing,
    sampling_noise,
    stranger_event,
    telling_event,
    too_many,
)
from momentbounds.risk.certificates.premises import refuse_too_many_moments
from momentbounds.risk.certificates.samples import (
    CertifySettings,
    Columns,
    Features,
    HoldOut,
    RowSample,
    Sample,
    SketchSample,
    subsample,
)
from momentbounds.risk.limits import count_upper, mean_upper

_RIDGES = tuple(10 ** (-j / 2) for j in range(-4, 9))
_FOLDS = 4
_MOST_STEPS = 40
_CONVERGED = 1e-7
_MOST_EXPONENT = 700.0
_LEAST_SOURCE_UNITS = 32
_LEAST_TARGET_UNITS = 3
_LEAST_TOTAL_WEIGHT = 50  # With less, no limit is far below 1 and nothing can be refuted.
_TEST_SHARE = 1 / 3


def certify_from_source(
    source: RowSample,
    target: Sample,
    columns: Columns,
    settings: CertifySettings,
    test_budget: Budget,
) -> Outcome:
    """`test_budget` is for the test of epsilon on the unlabelled rows."""
    if source.unit_count < _LEAST_SOURCE_UNITS or target.unit_count < _LEAST_TARGET_UNITS:
        return nothing(
            f"it takes at least {_LEAST_SOURCE_UNITS} independent source rows or groups, and "
            f"{_LEAST_TARGET_UNITS} from the target; add more"
        )
    rng = np.random.default_rng(settings.seed)
    pilot_units = pilot_indices(source.unit_count, settings.seed)
    pilot, rest = source.split(pilot_units)
    pilot = subsample(pilot, MOST_TRAINING_ROWS, rng)
    held = target.hold_out(_TEST_SHARE, rng)
    if len(np.unique(source.units[pilot])) < 2 or not len(rest):
        return nothing("too few source rows fell on each side of the random split; add more")
    if held is None:
        return nothing("too few target groups have a complete row; add more")

    features = _features(source, pilot, target, held.training, columns, settings)
    moments = target.feature_means(features, held.training)
    tilt = fit_tilt(
        source.features(features, pilot),
        source.shares[pilot],
        source.units[pilot],
        moments,
        moment_rows=held.training_units,
        least_mean_weight=min(0.25, _LEAST_TOTAL_WEIGHT / (source.unit_count - len(pilot_units))),
    )
    weights, plain_moments, tilted_moments = _weigh(source, features, tilt)
    tilted = TiltedSource(source, features, tilt, pilot, rest, weights)

    least = (
        rows_floor(tilted, target, held, test_budget, rng)
        if isinstance(target, RowSample)
        else sketch_floor(tilted, moments, target, test_budget)
    )
    masses = source.unit_means(rest, weights[rest] / weights[rest].max())
    effective = float(masses.sum() ** 2 / (masses**2).sum())
    tested = target.unit_count - held.training_units or target.unit_count  # A sketch tests all.
    return Outcome(
        cache(lambda budget: Curve(tilted.upper(rest, source.losses[rest], budget))),
        reason=f"the source rows that resemble the target (effectively {effective:.0f}) are too "
        "few or nearly all fail; add such rows, or use a smaller m or fewer columns",
        estimate=float(np.average(source.losses[rest], weights=(weights * source.shares)[rest])),
        effective_rows=effective,
        unlabelled_floor=least,
        shifts=column_shifts(
            columns,
            source,
            target,
            features.widths,
            moments - plain_moments,
            (moments - tilted_moments, effective),
        ),
        divergence=_divergence(weights[rest], source.shares[rest]),
        weights=weights,
        noise=None if least is None else sampling_noise(tested, effective, settings.delta),
    )


def _features(
    source: RowSample,
    pilot: Indices,
    target: Sample,
    training: Indices,
    columns: Columns,
    settings: CertifySettings,
) -> Features:
    """Features that depend on no row of a confidence limit."""
    seen = np.vstack([source.categories[pilot], target.categories[training]])
    unit_map = settings.sketch_map
    if unit_map is None and columns.numbers:
        unit_map = UnitMap.from_quantiles(source.numbers[pilot], settings.support)
    features = Features(unit_map, settings.m, tuple(np.unique(codes) for codes in seen.T))
    refuse_too_many_moments(sum(features.widths))
    return features


def _weigh(source: RowSample, features: Features, tilt: "Tilt") -> tuple[Floats, Floats, Floats]:
    """The weight of each row, and the moments without and with the weights."""
    weights, sums = np.empty(len(source)), np.zeros((2, sum(features.widths)))
    for run, values in source.feature_blocks(features, np.arange(len(source))):
        weights[run] = tilt.weights(values)
        sums += np.array([source.shares[run], source.shares[run] * weights[run]]) @ values
    return weights, sums[0] / source.shares.sum(), sums[1] / (source.shares @ weights)


def _divergence(weights: Floats, shares: Floats) -> float:
    """An estimate of the KL divergence from the reweighted source to the source."""
    ratios = weights / np.average(weights, weights=shares)
    return max(0.0, float(np.average(ratios * np.log(ratios), weights=shares)))


@dataclass(frozen=True, eq=False)
class Tilt:
    """Weights in (0, 1], capped at the largest that they take on the rows of the fit."""

    coefficients: Floats
    cap: float
    ridge: float

    def weights(self, features: Floats) -> Floats:
        exponents = features @ self.coefficients - self.cap
        return np.asarray(np.exp(np.clip(exponents, -_MOST_EXPONENT, 0.0)))


def fit_tilt(
    features: Floats,
    shares: Floats,
    units: Indices,
    moments: Floats,
    *,
    moment_rows: int,
    least_mean_weight: float,
) -> Tilt:
    """Tilt rows, each counted by its share, towards `moments`, a mean of `moment_rows` rows.

    The ridge is the one with the least cross-validated KL divergence from the target to the
    tilted rows, among those that keep `least_mean_weight`. Rows of a unit stay in one fold.
    """
    centred = features - moments
    folds = np.unique(units, return_inverse=True)[1] % _FOLDS
    kept = [np.where(folds == fold, 0.0, shares) for fold in np.unique(folds)]
    coefficients, by_fold = np.zeros(len(moments)), np.zeros((len(kept), len(moments)))
    best, least_score = Tilt(coefficients, 0.0, np.inf), 0.0
    for ridge in _RIDGES:
        coefficients = _minimise(centred, shares, ridge, coefficients)
        tilt = Tilt(coefficients, float((features @ coefficients).max()), ridge)
        if np.average(tilt.weights(features), weights=shares) < least_mean_weight:
            break
        held_out = np.empty(len(centred))
        for fold, training in enumerate(kept):
            by_fold[fold] = _minimise(centred, training, ridge, by_fold[fold])
            held_out[folds == fold] = centred[folds == fold] @ by_fold[fold]
        # The target's moments are noisy too, and a fit to them flatters itself by this much.
        optimism = _free_parameters(centred, shares, ridge, coefficients) / moment_rows
        score = _log_mean_exp(held_out, shares)[0] + optimism
        if score < least_score:
            best, least_score = tilt, score
        elif ridge < best.ridge / 5 and ridge < 1:
            break
    return best


def _log_mean_exp(exponents: Floats, shares: Floats) -> tuple[float, Floats]:
    """The log of the mean of exp(exponents), and the masses that it gives the rows."""
    top = exponents[shares > 0].max()
    masses = shares * np.exp(np.minimum(exponents - top, 0.0))
    return float(top + np.log(masses.sum() / shares.sum())), masses / masses.sum()


def _mean_and_covariance(centred: Floats, masses: Floats) -> tuple[Floats, Floats]:
    mean = masses @ centred
    scaled = (centred - mean) * np.sqrt(masses)[:, None]
    return mean, scaled.T @ scaled


def _free_parameters(centred: Floats, shares: Floats, ridge: float, at: Floats) -> float:
    _, covariance = _mean_and_covariance(centred, _log_mean_exp(centred @ at, shares)[1])
    spectrum = np.linalg.eigvalsh(covariance)
    return float((spectrum / (spectrum + ridge)).sum())


def _minimise(centred: Floats, shares: Floats, ridge: float, start: Floats) -> Floats:
    """Damped Newton steps on the dual. Any weights are valid, so stopping short does no harm."""

    def objective(at: Floats) -> tuple[float, Floats]:
        value, masses = _log_mean_exp(centred @ at, shares)
        return value + ridge * float(at @ at) / 2, masses

    point, (value, masses) = start, objective(start)
    for _ in range(_MOST_STEPS):
        mean, covariance = _mean_and_covariance(centred, masses)
        gradient = mean + ridge * point
        step = cho_solve(cho_factor(covariance + ridge * np.eye(len(point))), -gradient)
        decrement = -float(gradient @ step)
        while decrement > _CONVERGED:
            trial, trial_masses = objective(point + step)
            if trial <= value - decrement / 4:
                break
            step, decrement = step / 2, decrement / 2
        else:
            break
        point, value, masses = point + step, trial, trial_masses
    return point


@dataclass(frozen=True, eq=False)
class TiltedSource:
    """The reference of C2: the source, reweighted towards the target's moments.

    The `pilot` rows made the weights, so only the `rest` may enter a confidence limit.
    """

    source: RowSample
    features: Features
    tilt: Tilt
    pilot: Indices
    rest: Indices
    weights: Floats

    def upper(self, rows: Indices, values: Floats, budget: Budget) -> float:
        return self.source.weighted_upper(rows, self.weights[rows], values, budget)


def rows_floor(
    tilted: TiltedSource,
    target: RowSample,
    held: HoldOut,
    budget: Budget,
    rng: np.random.Generator,
) -> float:
    """What the held-out rows refute: by a classifier's event, or by rows outside the source."""

    def inputs(table: RowSample, rows: Indices) -> Floats:
        return np.hstack([table.numbers[rows], tilted.features.indicators(table.categories[rows])])

    source, pilot = tilted.source, tilted.pilot
    training, test, rest = subsample(held.training, MOST_TRAINING_ROWS, rng), held.test, tilted.rest
    if source.groups is None:  # Thinning rows would make groups depend on each other.
        test, rest = subsample(test, MOST_TEST_ROWS, rng), subsample(rest, MOST_TEST_ROWS, rng)
    event = telling_event(
        inputs(target, training),
        target.shares[training],
        inputs(source, pilot),
        source.shares[pilot] * tilted.weights[pilot],
    )

    def floor_from(indicator: Callable[[RowSample, Indices], Floats], part: Budget) -> float:
        for_target, for_source = part.split("target", "source")
        return floor(
            target.share_lower(test, indicator(target, test), for_target),
            tilted.upper(rest, indicator(source, rest), for_source),
        )

    def classified(table: RowSample, rows: Indices) -> Floats:
        return event(inputs(table, rows))

    # Neither `test` nor `rest` has a say in how delta is divided.
    if strange := stranger_event(source, pilot, target, training):
        return max(
            floor_from(classified, budget.part("classifier", 0.9)),
            floor_from(strange, budget.part("outside the source", 0.1)),
        )
    return floor_from(classified, budget.part("classifier", 1))


def sketch_floor(
    tilted: TiltedSource, moments: Floats, target: SketchSample, budget: Budget
) -> float | None:
    """What a sketch can refute: by the moment that the weights miss most, or rows off its map."""
    source, features, rest, rows = tilted.source, tilted.features, tilted.rest, target.rows
    if source.groups is not None:
        return None  # A sketch does not know its groups.
    ends = np.tile(legendre_norms(features.m), len(moments) // features.m)
    on_pilot = source.features(features, tilted.pilot)
    gaps = (moments - np.average(on_pilot, axis=0, weights=tilted.weights[tilted.pilot])) / ends
    worst = int(np.abs(gaps).argmax())
    scale = math.copysign(1 / ends[worst], gaps[worst])
    values = np.concatenate(
        [block[:, worst] * scale for _, block in source.feature_blocks(features, rest)]
    )
    shortfall = float(np.clip((1 - moments[worst] * scale) / 2, 0, 1))
    for_target, for_source = budget.split("target", "source")
    # The target chose the moment, its sign and the column, so its limits must hold for all of them.
    for_target.split(
        *(f"moment {j} too {side}" for j in range(len(moments)) for side in ("high", "low")),
        *(f"column {j} off the map" for j in range(len(target.beyond))),
    )
    chosen = for_target[f"moment {worst} too {'high' if scale > 0 else 'low'}"]
    at_least, values = 1 - mean_upper(shortfall, rows, chosen), np.clip((1 + values) / 2, 0, 1)
    if features.unit_map is None or not too_many(target.beyond / rows, source, tilted.pilot).any():
        return floor(at_least, tilted.upper(rest, values, for_source.part("moment", 1)))
    column = int(target.beyond.argmax())
    (low, high), numbers = features.unit_map.supports[column], source.numbers[rest, column]
    beyond = ((numbers < low) | (numbers > high)).astype(np.float64)
    on_map = rows - int(target.beyond[column])
    return max(
        floor(at_least, tilted.upper(rest, values, for_source.part("moment", 0.9))),
        floor(
            1 - count_upper(on_map, rows, for_target[f"column {column} off the map"]),
            tilted.upper(rest, beyond, for_source.part("off the map", 0.1)),
        ),
    )
