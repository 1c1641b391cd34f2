"""From samples to a certificate: which limit gets which part of delta."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from momentbounds.certificates.curve import largest_epsilon
from momentbounds.certificates.findings import in_units
from momentbounds.certificates.premises import declared_map
from momentbounds.certificates.result import Certificate
from momentbounds.certificates.samples import Columns, RowSample, Sample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.certificates.source_reference import certify_from_source
from momentbounds.certificates.uniform_reference import certify_from_uniform
from momentbounds.certificates.warnings import floor_warnings, loss_warnings
from momentbounds.confidence.ledger import Budget


def assemble(
    source: RowSample,
    target: Sample,
    columns: Columns,
    settings: CertifySettings,
    *,
    left_out: Mapping[str, str],
    warnings: Sequence[str] = (),
) -> Certificate:
    """The certificate. Each table needs a complete row, and both have groups or neither does."""
    # Three claims, each of which may fail with probability delta.
    ledger = {claim: Budget(settings.delta, claim) for claim in ("bound", "floor", "labelled")}
    uniform, labelled = settings.reference == "uniform", len(target.labelled)
    floor = ledger["floor"]
    if labelled:
        floor.split("unlabelled test", "curve", "labelled rows")
    elif uniform:
        floor.split("unlabelled test", "curve")
    else:
        floor.split("unlabelled test")

    if uniform:
        unit_map = declared_map(source, target, columns, settings)
        rng = np.random.default_rng([settings.seed, 1])
        independent = target.one_per_unit(rng)
        outcome = certify_from_uniform(
            source.one_per_unit(rng), independent, columns, unit_map, settings, floor
        )
    else:
        outcome = certify_from_source(source, target, columns, settings, floor["unlabelled test"])
    dropped_share, complete_rows = _allow_for_dropped(source, target, ledger["bound"])
    curve = outcome.curve(complete_rows)

    labelled_floor = labelled_upper = None
    if labelled:
        events = bool(np.isin(source.losses, (0, 1)).all())
        at_least = target.labelled_lower(floor["labelled rows"], events=events)
        labelled_floor = largest_epsilon(outcome.curve(floor["curve"]).at, at_least) or 0.0
        share, complete_rows = _allow_for_dropped(source, target, ledger["labelled"])
        at_most = target.labelled_upper(complete_rows, events=events)
        labelled_upper = in_units(at_most, share, settings.loss_range)

    low, high = settings.loss_range
    estimate = outcome.estimate
    if estimate is not None:
        estimate = low + (high - low) * (estimate + (1 - estimate) * target.dropped_share)
    result = Certificate(
        reference=settings.reference,
        m=settings.m,
        delta=settings.delta,
        seed=settings.seed,
        epsilon=settings.epsilon,
        tolerance=settings.tolerance,
        loss_range=settings.loss_range,
        source=source.count(),
        target=target.count(),
        columns=columns.numbers + columns.categories,
        left_out=dict(left_out),
        source_risk=low + (high - low) * float(np.average(source.losses, weights=source.shares)),
        estimate=estimate,
        effective_rows=outcome.effective_rows,
        divergence=outcome.divergence,
        unlabelled_floor=outcome.unlabelled_floor,
        labelled_rows=labelled,
        labelled_floor=labelled_floor,
        labelled_upper=labelled_upper,
        shifts=outcome.shifts,
        warnings=(*loss_warnings(source), *warnings),
        reason=outcome.reason if curve.at(0.0) >= 1 else None,
        _curve=curve,
        _dropped_share=dropped_share,
        _ledger=ledger,
    )
    doubts = floor_warnings(source, target, columns) if result.refuted else []
    return replace(result, warnings=(*result.warnings, *doubts))


def _allow_for_dropped(source: RowSample, target: Sample, claim: Budget) -> tuple[float, Budget]:
    """A limit for the share of incomplete target rows, and the budget left for complete ones."""
    # Given that no row was dropped, rows are still a fair sample, but groups need not be.
    if not target.dropped and source.groups is None:
        return 0.0, claim.part("complete rows", 1)
    dropped = claim.part("dropped rows", 0.1)
    return target.dropped_upper(dropped) if target.dropped else 0.0, claim.part(
        "complete rows", 0.9
    )
