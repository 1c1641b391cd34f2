"""Test the theorems on two densities or samples, or on many random pairs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from momentbounds.checks.column_pair import UnitDensity, pair_column, truncate
from momentbounds.checks.findings import LABELS, not_applicable
from momentbounds.checks.learning import draw_trial, trial_findings, unlabelled_findings
from momentbounds.checks.pair_gaps import pair_gaps
from momentbounds.checks.population import population_findings, premises
from momentbounds.checks.result import Check, Subject
from momentbounds.checks.sweep import Sweep, run_sweep
from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import failure_probability, real_number, whole_number
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.distributions import common_dimension, marginals, marginals_text
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import (
    is_sketch,
    read_samples,
    refuse_mapped_units,
    shown_supports,
)
from momentbounds.moments.unit_map import Support, column_supports, is_linear
from momentbounds.tables.inputs import ROLES, ReadKeywords, ReadOptions
from momentbounds.tables.source import default_names

_LARGEST_M = 16


@checked_options
def check(
    p: object,
    q: object,
    *,
    m: int = 5,
    support: Support | None = None,
    epsilon: float | None = None,
    k: float = 1e14,
    delta: float = 0.2,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Check:
    """Set each theorem's bound beside the measured gap between a source p and a target q.

    For two densities, each verdict says whether the theorem applies and holds. Theorem 3.2 and S4
    speak of samples, so they are tried on rows drawn from the densities. A sample that you give is
    replaced by its maximum-entropy fit, so its gaps are estimates and prove nothing.

    Args:
        p, q: Each is a frozen SciPy distribution or its text, a fitted density, a list of those
            (one per independent column), or a sample: an array, a data frame, a sketch or a path.
            A table that is compared with a sketch goes through the sketch's map to [0, 1].
        m: The number of moments per column, from 2 to 16.
        support: One (low, high), or one per column. Densities are cut to it and renormalised,
            and samples must lie in it. By default it is the range of the samples, else of the
            fitted densities, else [0, 1].
        epsilon: A limit on the entropy gap, in nats: how far a density's entropy lies below that
            of its maximum-entropy fit. By default the measured gap is used.
        k: The number of rows to draw from each of two densities.
        delta: The probability with which Theorem 3.2 and S4 may fail.
        seed: Chooses the rows that are drawn.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> check("norm(0.5, 0.25)", "norm(0.500002, 0.25)", m=5)["theorem-3.1"].verdict
    'holds'
    """
    m, seed = whole_number("m", m, 2, _LARGEST_M), whole_number("seed", seed, 0)
    k, delta = whole_number("k", k, 2, 1e15), failure_probability(delta)
    epsilon = None if epsilon is None else real_number("epsilon", epsilon)
    sides, subject = _read((p, q), m, support, ReadOptions(**reading))
    if subject.rows is not None:
        unused = no_effect(check, "rows are drawn only if p and q are densities", k=k, seed=seed)
        subject = replace(subject, notes=subject.notes + unused)
    elif support is None:
        for side in sides:
            _refuse_mostly_cut(cast(list[Any], side), subject.supports)
    try:
        source, target = (_on_unit_interval(side, subject) for side in sides)
    except _NoFitError as error:
        return unfitted(subject, m, str(error))
    return compare(source, target, subject, m=m, epsilon=epsilon, k=k, delta=delta, seed=seed)


@checked_options
def sweep(pairs: int, *, m: int = 5, seed: int = 0) -> Sweep:
    """Look for violations of the theorems among random pairs from the class of Definition 3.2.

    Pairs have 1 to 5 columns, with and without an entropy gap, and range from unrelated to 1e-13
    apart. Finding no violation is evidence for the theorems, not a proof.

    Args:
        pairs: How many pairs to draw, up to 100,000.
        m: The number of moments per column, from 3 to 8. Below 3 the class holds only the uniform
            density.
        seed: Chooses the pairs.

    >>> sweep(2, m=3).violated
    False
    """
    pairs = whole_number("pairs", pairs, 1, 100_000)
    return run_sweep(pairs, whole_number("m", m, 3, 8), whole_number("seed", seed, 0))


def _refuse_mostly_cut(densities: list[Any], supports: Sequence[tuple[float, float]]) -> None:
    for density, (low, high) in zip(densities, supports, strict=True):
        if density.cdf(high) - density.cdf(low) < 0.01:
            raise InputError(
                f"over 99% of a distribution lies outside the default support {low:g}:{high:g}; "
                "pass the `support=` to cut it to"
            )


class _NoFitError(Exception):
    """A sample has a column that no density fits."""


_Side = list[Any] | SampleSummary


def _read(
    inputs: Sequence[object], m: int, support: Support | None, options: ReadOptions
) -> tuple[list[_Side], Subject]:
    known = [marginals(value) for value in inputs]
    sampled = [index for index, side in enumerate(known) if side is None]
    densities = [side for side in known if side is not None]
    summaries: list[SampleSummary] = []
    notes: tuple[str, ...] = ()
    mapped = False
    if sampled:
        sources, names = [inputs[i] for i in sampled], [ROLES[i] for i in sampled]
        unit_map, summaries, notes = read_samples(sources, names, options, m=m, support=support)
        notes += options.unused(source for source in sources if not is_sketch(source))
        columns, supports = summaries[0].columns, shown_supports(unit_map)
        common_dimension([*map(len, densities), len(columns)])
        if densities:
            refuse_mapped_units(unit_map)
        for summary in summaries:
            _refuse_all_outside(summary, unit_map.supports)
        mapped = not is_linear(unit_map)
    else:
        options.refuse_without_tables()
        columns = default_names(common_dimension(list(map(len, densities))))
        ranges = [_range(pair) for pair in zip(*densities, strict=True)]
        if support is None and np.isinf(ranges).any():
            raise InputError(
                "the theorems are about a bounded interval, and a fit is unbounded; give a "
                "`support=` to cut it to"
            )
        supports = tuple(column_supports(ranges if support is None else support, len(columns)))
    remaining = iter(summaries)
    sides: list[_Side] = [side or next(remaining) for side in known]
    rows = min((summary.rows for summary in summaries), default=None)
    source, target = map(_label, sides, inputs)
    return sides, Subject(source, target, columns, supports, rows, notes, mapped)


def _refuse_all_outside(sample: SampleSummary, supports: Sequence[tuple[float, float]]) -> None:
    for j, (low, high) in enumerate(supports):
        if sample.below[j] + sample.above[j] == sample.rows:
            raise InputError(
                f"column {sample.columns[j]!r} of {sample.name} runs from {sample.minimum[j]:g} to "
                f"{sample.maximum[j]:g}, with every row outside the sketch's map ({low:g} to "
                f"{high:g}); sketch again with a `support=` that covers both sides"
            )


def _range(densities: Sequence[Any]) -> tuple[float, float]:
    fitted = [each.support for each in densities if isinstance(each, MaxEntDensity)] or [(0, 1)]
    return min(low for low, _ in fitted), max(high for _, high in fitted)


def _label(side: _Side, given: object) -> str:
    if isinstance(side, SampleSummary):
        kind = "a sketch" if is_sketch(given) else "a sample"
        return kind if side.name in ROLES else f"{kind}, {os.path.basename(side.name)}"
    return marginals_text(side)


def _on_unit_interval(side: _Side, subject: Subject) -> list[UnitDensity]:
    for name, (low, high) in zip(subject.columns, subject.supports, strict=True):
        if low == high:
            raise _NoFitError(f"Column {name!r} is constant; leave it out with `columns=`.")
    if not isinstance(side, SampleSummary):
        return list(map(truncate, side, subject.supports))
    fits = []
    for name, moments in zip(side.columns, side.legendre, strict=True):
        try:
            fits.append(truncate(fit_column(moments.tolist(), "legendre"), (0, 1)))
        except (ImpossibleMomentsError, NumericalError) as error:
            raise _NoFitError(
                f"Column {name!r} of {side.name} has no fit: {error}. "
                "Try a smaller `m=`, or leave it out with `columns=`."
            ) from None
    return fits


def compare(
    source: Sequence[UnitDensity],
    target: Sequence[UnitDensity],
    subject: Subject,
    *,
    m: int,
    epsilon: float | None,
    k: int,
    delta: float,
    seed: int,
) -> Check:
    """Check two densities with independent columns, each given as one density per column."""
    columns = tuple(pair_column(p, q, m) for p, q in zip(source, target, strict=True))
    gaps = pair_gaps(columns)
    pair = premises(columns, gaps, m, epsilon=epsilon, estimated=subject.rows is not None)
    findings, trial = population_findings(pair), None
    if subject.rows is None:
        trial = draw_trial(columns, k=k, delta=delta, seed=seed)
        findings += trial_findings(pair, trial)
    else:
        findings += unlabelled_findings(pair, k=subject.rows, delta=delta)
    failures = (
        f"Column {name!r} has no fit: {column.failure}."
        for name, column in zip(subject.columns, columns, strict=True)
        if column.failure
    )
    failure = next(failures, None)
    return Check(
        subject, m, tuple(findings), gaps, pair.assumptions, pair.epsilon, trial, failure, columns
    )


def unfitted(subject: Subject, m: int, failure: str) -> Check:
    """The check of a sample that no density fits."""
    findings = tuple(not_applicable(name, failure) for name in LABELS)
    return Check(subject, m, findings, failure=failure)
