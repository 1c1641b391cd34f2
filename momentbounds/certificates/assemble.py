"""From samples to a certificate: which limit gets which part of delta."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from momentbounds.certificates.curve import Outcome, largest_epsilon
from momentbounds.certificates.doubts import verdict_warnings
from momentbounds.certificates.findings import in_units
from momentbounds.certificates.labels import LabelledRows
from momentbounds.certificates.premises import declared_map
from momentbounds.certificates.result import Certificate
from momentbounds.certificates.samples import Columns, RowSample, Sample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.certificates.source_reference import certify_from_source
from momentbounds.certificates.uniform_reference import certify_from_uniform
from momentbounds.certificates.warnings import floor_warnings, loss_doubts
from momentbounds.confidence.ledger import Budget
from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats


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
    # The source says whether losses are 0 or 1, since the labels must not choose their own limit.
    events = bool(np.isin(source.losses, (0, 1)).all())
    labels = LabelledRows.of(target, events=events) if isinstance(target, RowSample) else None
    if settings.tolerance is not None and settings.epsilon is None and labels is None:
        raise InputError(
            "`tolerance=` needs `epsilon=` or labelled target rows: without labels, a bound holds "
            "only under that assumption. Run without both to see the bound at several values"
        )
    uniform, floor = settings.reference == "uniform", ledger["floor"]
    if labels:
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
    dropped_share, complete_rows = _allow_for_dropped(
        source, target, ledger["bound"], events=events or labels is None
    )
    curve = outcome.curve(complete_rows)

    low, high = settings.loss_range
    labelled_floor = labelled_upper = mean = group_mean = label_doubt = None
    if labels:
        at_least = labels.complete_lower(floor["labelled rows"])
        labelled_floor = largest_epsilon(outcome.curve(floor["curve"]).at, at_least) or 0.0
        labelled_upper = _labelled_upper(source, labels, ledger["labelled"], settings.loss_range)
        if not settings.random and (doubt := labels.why_not_random()):
            labelled_upper, label_doubt = high, doubt
        mean, group_mean = (
            None if value is None else low + (high - low) * value
            for value in (float(labels.losses.mean()), labels.group_mean)
        )

    estimate = outcome.estimate
    if estimate is not None:
        estimate = low + (high - low) * (
            estimate * (1 - target.dropped_share) + target.dropped_risk
        )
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
        labelled_rows=len(labels.losses) if labels else 0,
        labelled_floor=labelled_floor,
        labelled_upper=labelled_upper,
        labelled_mean=mean,
        labelled_group_mean=group_mean,
        shifts=outcome.shifts,
        warnings=(*loss_doubts(source, random=settings.random), *warnings),
        reason=outcome.reason if curve.at(0.0) >= 1 else None,
        _curve=curve,
        _dropped_share=dropped_share,
        _noise=outcome.noise,
        _weights=_table_weights(source, outcome),
        _ledger=ledger,
        _label_doubt=label_doubt,
    )
    doubts = floor_warnings(source, target, columns) if result.refuted else []
    return replace(result, warnings=(*verdict_warnings(result), *result.warnings, *doubts))


def _labelled_upper(
    source: RowSample, labels: LabelledRows, claim: Budget, loss_range: tuple[float, float]
) -> float:
    if not labels.neglects_incomplete:
        return in_units(labels.upper(claim, complete_only=False), 0.0, loss_range)
    # Perhaps only the complete rows were drawn at random. Either case is covered.
    if_drawn = in_units(labels.upper(claim.rehearsal(), complete_only=False), 0.0, loss_range)
    share, complete_rows = _allow_for_dropped(source, labels.target, claim, events=True)
    if_not = in_units(labels.upper(complete_rows, complete_only=True), share, loss_range)
    return max(if_not, if_drawn)


def _table_weights(source: RowSample, outcome: Outcome) -> Floats | None:
    """The weights in the order of the table, with 0 for its dropped rows."""
    if outcome.weigh is None:
        return None
    weights = np.zeros(len(source) if source.complete is None else len(source.complete))
    weights[... if source.complete is None else source.complete] = (
        outcome.weigh(source) * source.shares
    )
    return weights / float(weights.mean())


def _allow_for_dropped(
    source: RowSample, target: Sample, claim: Budget, *, events: bool
) -> tuple[float, Budget]:
    """A limit for what incomplete target rows add, and the budget left for complete ones."""
    # Given that no row was dropped, rows are still a fair sample, but groups need not be.
    if not target.dropped and source.groups is None:
        return 0.0, claim.part("complete rows", 1)
    dropped = claim.part("dropped rows", 0.1)
    added = target.dropped_upper(dropped, events=events) if target.dropped else 0.0
    return added, claim.part("complete rows", 0.9)
