"""C1: each domain is within epsilon of the maximum-entropy density with its moments."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from momentbounds.certificates.curve import Curve, Outcome, nothing
from momentbounds.certificates.evidence import (
    MOST_TEST_ROWS,
    MOST_TRAINING_ROWS,
    floor,
    telling_event,
)
from momentbounds.certificates.features import Features
from momentbounds.certificates.moment_region import FittedColumn, fit_radius
from momentbounds.certificates.power import sampling_noise
from momentbounds.certificates.premises import refuse_atoms
from momentbounds.certificates.samples import Columns, RowSample, Sample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.certificates.shifts import column_shifts
from momentbounds.confidence.ledger import Budget
from momentbounds.confidence.mean_limits import count_upper, mean_upper
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.product import ProductDensity
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats, Indices

_LEAST_ROWS = 20
_MOST_COLUMNS = 500
_ADVICE = "add rows, or use a smaller m, fewer columns or a tighter support"
_FIT_MARGIN = 1e-9


def refuse_too_many_columns(count: int) -> None:
    if count > _MOST_COLUMNS:
        raise InputError(
            f"the uniform reference takes at most {_MOST_COLUMNS} columns, not {count:,}; "
            "choose some with `columns=`"
        )


def certify_from_uniform(
    source: RowSample,
    target: Sample,
    columns: Columns,
    unit_map: UnitMap,
    settings: CertifySettings,
    floor_budget: Budget,
) -> Outcome:
    """The rows must be independent. `floor_budget` has the parts "curve" and "unlabelled test"."""
    if min(len(source), len(target)) < _LEAST_ROWS:
        return nothing(f"it takes at least {_LEAST_ROWS} independent rows or groups; add more")
    for table in (source, target):
        refuse_atoms(table, columns)
    m = settings.m
    p_moments, q_moments = (_moments(table, unit_map, 2 * m) for table in (source, target))
    shifts = column_shifts(
        columns, source, target, [m] * len(p_moments), (q_moments - p_moments)[:, :m].ravel()
    )
    try:
        p, q = (_fitted(moments, m) for moments in (p_moments, q_moments))
    except MomentBoundsError:
        reason = f"no density could be fitted to some column's moments; {_ADVICE}"
        return replace(nothing(reason), shifts=shifts)
    p_fit, q_fit = (ProductDensity(tuple(column.fit for column in side)) for side in (p, q))
    divergence = q_fit.kl(p_fit)

    @cache
    def curve(budget: Budget) -> Curve:
        risk, source_fit, target_fit = budget.split("source risk", "source fit", "target fit")
        return Curve(
            mean_upper(float(source.losses.mean()), len(source), risk),
            fit_radius(p, q, len(source), source_fit),
            divergence * (1 + _FIT_MARGIN) + _FIT_MARGIN * len(p),
            fit_radius(q, p, len(target), target_fit),
        )

    rng = np.random.default_rng(settings.seed)
    radii = curve(floor_budget["curve"])
    for_source, for_target = floor_budget["unlabelled test"].split("source", "target")
    floors = [
        _entropy_gap_floor(table, unit_map, fit, budget, rng) - radius
        for table, fit, radius, budget in (
            (source, p_fit, radii.source_radius, for_source),
            (target, q_fit, radii.target_radius, for_target),
        )
        if isinstance(table, RowSample) and radius is not None and radius < math.inf
    ]

    def weigh(rows: RowSample) -> Floats:
        mapped = unit_map(rows.numbers)
        exponents = q_fit.logpdf(mapped) - p_fit.logpdf(mapped)
        return np.asarray(np.exp(exponents - exponents.max()))

    weights, tested = weigh(source), min(len(source), len(target)) / 2
    radius = max(radii.source_radius or 0.0, radii.target_radius)
    loose = math.inf in (radii.source_radius, radii.target_radius)
    return Outcome(
        curve,
        reason=f"these rows do not pin down {m} moments of every column; {_ADVICE}"
        if loose
        else "the fitted densities are too far apart or too uncertain; add rows, use fewer "
        "columns, or take the source as the reference",
        estimate=float(np.average(source.losses, weights=weights)),
        effective_rows=float(weights.sum() ** 2 / (weights**2).sum()),
        unlabelled_floor=max([0.0, *floors]),
        shifts=shifts,
        divergence=divergence,
        weigh=weigh,
        noise=None if loose else sampling_noise(tested, tested, settings.delta) + radius,
    )


def _moments(table: Sample, unit_map: UnitMap, order: int, rows: Indices | None = None) -> Floats:
    return table.feature_means(Features(unit_map, order), rows).reshape(-1, order)


def _fitted(moments: Floats, m: int) -> list[FittedColumn]:
    return [FittedColumn(row, fit_column(row[:m].tolist(), "legendre")) for row in moments]


def _entropy_gap_floor(
    table: RowSample,
    unit_map: UnitMap,
    fit: ProductDensity,
    budget: Budget,
    rng: np.random.Generator,
) -> float:
    """A lower limit for the KL divergence from the table's distribution to its fit."""
    m = fit.marginals[0].m
    training, test = np.array_split(rng.permutation(len(table)), 2)
    training, test = training[:MOST_TRAINING_ROWS], test[:MOST_TEST_ROWS]
    try:  # The event must not depend on the test rows, and `fit` does.
        stand_in = _fitted(_moments(table, unit_map, m, training), m)
    except MomentBoundsError:
        return 0.0
    draws = ProductDensity(tuple(column.fit for column in stand_in)).rvs(len(training), rng)
    even = np.ones(len(training))
    event = telling_event(unit_map(table.numbers[training]), even, draws, even)
    hits = int(event(fit.rvs(len(test), rng)).sum())
    for_rows, for_draws = budget.split("rows", "draws from the fit")
    return floor(
        table.lower(test, event(unit_map(table.numbers[test])), for_rows, events=True),
        count_upper(hits, len(test), for_draws),
    )
