"""From samples to a certificate: which limit gets which part of delta."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from momentbounds.certificates.curve import largest_epsilon
from momentbounds.certificates.premises import declared_map
from momentbounds.certificates.result import Certificate, SampleCount, in_units
from momentbounds.certificates.samples import Columns, Moments, Rows
from momentbounds.certificates.settings import Settings
from momentbounds.certificates.source_reference import certify_from_source
from momentbounds.certificates.uniform_reference import certify_from_uniform
from momentbounds.certificates.warnings import floor_warnings, loss_warnings
from momentbounds.confidence.mean_limits import count_upper, mean_upper

_DROPPED_PART = 0.1  # of delta


def assemble(
    source: Rows,
    target: Rows | Moments,
    columns: Columns,
    settings: Settings,
    *,
    left_out: Mapping[str, str],
    warnings: Sequence[str] = (),
) -> Certificate:
    """The certificate. Each table needs a complete row, and both have groups or neither does."""
    # Given that no row was dropped, rows are still a fair sample, but groups need not be.
    reserved = target.dropped or source.groups is not None
    delta = settings.delta * (1 - _DROPPED_PART if reserved else 1)
    dropped_share = _dropped_upper(target, settings.delta * _DROPPED_PART)
    labelled = (
        np.flatnonzero(~np.isnan(target.losses)) if isinstance(target, Rows) else np.arange(0)
    )
    uniform = settings.reference == "uniform"
    # A floor rests on a test of unlabelled rows; and on the curve and the labels, if it uses them.
    floor_delta = settings.delta / (3 if len(labelled) else 2 if uniform else 1)

    if uniform:
        unit_map = declared_map(source, target, columns, settings)
        rng = np.random.default_rng([settings.seed, 1])
        independent = target.one_per_unit(rng) if isinstance(target, Rows) else target
        outcome = certify_from_uniform(
            source.one_per_unit(rng), independent, columns, unit_map, settings, floor_delta
        )
    else:
        outcome = certify_from_source(source, target, columns, settings, floor_delta)
    curve = outcome.curve(delta)

    labelled_floor = labelled_upper = None
    if isinstance(target, Rows) and len(labelled):
        losses, events = target.losses[labelled], bool(np.isin(source.losses, (0, 1)).all())
        at_least = target.lower(labelled, losses, floor_delta, events=events)
        labelled_floor = largest_epsilon(outcome.curve(floor_delta).at, at_least) or 0.0
        at_most = target.upper(labelled, losses, delta, events=events)
        labelled_upper = in_units(at_most, dropped_share, settings.loss_range)

    low, high = settings.loss_range
    estimate = outcome.estimate
    if estimate is not None:
        estimate = low + (high - low) * (estimate + (1 - estimate) * _dropped_part(target))
    result = Certificate(
        reference=settings.reference,
        m=settings.m,
        delta=settings.delta,
        seed=settings.seed,
        epsilon=settings.epsilon,
        tolerance=settings.tolerance,
        loss_range=settings.loss_range,
        source=_counted(source),
        target=_counted(target),
        columns=columns.numbers + columns.categories,
        left_out=dict(left_out),
        source_risk=low + (high - low) * float(np.average(source.losses, weights=source.shares)),
        estimate=estimate,
        effective_rows=outcome.effective_rows,
        divergence=outcome.divergence,
        unlabelled_floor=outcome.unlabelled_floor,
        labelled_rows=len(labelled),
        labelled_floor=labelled_floor,
        labelled_upper=labelled_upper,
        shifts=outcome.shifts,
        warnings=(*loss_warnings(source), *warnings),
        reason=outcome.reason if curve.at(0.0) >= 1 else None,
        _curve=curve,
        _dropped_share=dropped_share,
    )
    doubts = floor_warnings(source, target, columns) if result.refuted else []
    return replace(result, warnings=(*result.warnings, *doubts))


def _dropped_part(target: Rows | Moments) -> float:
    if isinstance(target, Rows) and target.groups is not None:
        return max(0.0, 1 - target.shares.sum() / target.unit_count)
    return 1 - len(target) / (len(target) + target.dropped)


def _dropped_upper(target: Rows | Moments, delta: float) -> float:
    """A limit for the share of incomplete target rows. With none, only complete ones count."""
    if not target.dropped:
        return 0.0
    if isinstance(target, Rows) and target.groups is not None:
        return mean_upper(_dropped_part(target), target.unit_count, delta)
    return count_upper(target.dropped, len(target) + target.dropped, delta)


def _counted(table: Rows | Moments) -> SampleCount:
    groups = table.unit_count if isinstance(table, Rows) and table.groups is not None else None
    return SampleCount(table.name, len(table), table.dropped, groups, isinstance(table, Moments))
