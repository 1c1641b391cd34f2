"""Check every statement on one pair of densities."""

from collections.abc import Sequence

from momentbounds.guarantees.check.findings import LABELS, not_applicable
from momentbounds.guarantees.check.learning import draw_trial, trial_findings, unlabelled_findings
from momentbounds.guarantees.check.population import population_findings
from momentbounds.guarantees.check.premises import premises
from momentbounds.guarantees.check.result import Check, Subject
from momentbounds.numeric.column_pair import pair_column
from momentbounds.numeric.pair_gaps import pair_gaps
from momentbounds.numeric.truncated import UnitDensity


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
    """Check the products of these marginals."""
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
