"""C2: the target is within epsilon of the source, tilted to the target's moments."""

from functools import cache

import numpy as np

from momentbounds.certificates.curve import Curve, Outcome, nothing
from momentbounds.certificates.evidence import MOST_TRAINING_ROWS
from momentbounds.certificates.features import Features
from momentbounds.certificates.power import sampling_noise
from momentbounds.certificates.samples import Columns, RowSample, Sample, subsample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.certificates.shifts import column_shifts
from momentbounds.certificates.source_floor import TiltedSource, rows_floor, sketch_floor
from momentbounds.certificates.tilt import Tilt, fit_tilt
from momentbounds.confidence.ledger import Budget
from momentbounds.core.errors import InputError
from momentbounds.moments.pilot import pilot_indices
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats, Indices

_MOST_FEATURES = 1000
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
        weigh=lambda rows: weights,
        noise=None if least is None else sampling_noise(tested, effective, settings.delta),
    )


def refuse_too_many_moments(count: int) -> None:
    if count > _MOST_FEATURES:
        raise InputError(
            f"these columns have {count:,} moments or more, and the limit is {_MOST_FEATURES:,}; "
            "pass a smaller `m=`, or fewer `columns=`"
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


def _weigh(source: RowSample, features: Features, tilt: Tilt) -> tuple[Floats, Floats, Floats]:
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
