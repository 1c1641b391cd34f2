"""The statements about samples, Theorem 3.2 and S4, on a seeded learning problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from momentbounds.checks.column_pair import ColumnPair
from momentbounds.checks.findings import Finding
from momentbounds.checks.pair_gaps import Measured
from momentbounds.checks.population import Premises, finding, own_smoothness
from momentbounds.numeric.floats import Floats

_VC_OF_THRESHOLDS = 2


@dataclass(frozen=True)
class Trial:
    """Two samples of k rows, and the classifier whose source risk flatters it most."""

    k: int
    delta: float
    seed: int
    moment_l1: float
    moment_l2: float
    source_risk: float
    target_risk: float


def draw_trial(columns: Sequence[ColumnPair], *, k: int, delta: float, seed: int) -> Trial:
    """Draw both samples. Counts on nodes cost the same for any k, and keep the moments' noise."""
    rng = np.random.default_rng(seed)
    tables = [column.fine for column in columns]
    shares = [rng.multinomial(k, table.masses) / k for table in tables]
    gap = np.array([(s[0] - s[1]) @ table.basis for s, table in zip(shares, tables, strict=True)])
    source, target = tables[0].masses
    median = int(np.searchsorted(np.cumsum(source), 0.5))
    empirical, actual = _threshold_risks(shares[0][0], median), _threshold_risks(target, median)
    worst = np.argmax(actual - empirical)
    norms = float(np.abs(gap).sum()), float(np.linalg.norm(gap))
    return Trial(k, delta, seed, *norms, float(empirical[worst]), float(actual[worst]))


def _threshold_risks(masses: Floats, label_cut: int) -> Floats:
    """The risk of cutting before each node, then of each of those classifiers reversed."""
    below = np.concatenate([[0], np.cumsum(masses)])
    between = np.minimum(np.abs(below - below[label_cut]), 1)
    return np.concatenate([between, 1 - between])


def trial_findings(pair: Premises, trial: Trial) -> list[Finding]:
    findings = _findings(
        pair,
        Measured(trial.target_risk),
        trial.moment_l1,
        trial.moment_l2,
        k=trial.k,
        delta=trial.delta,
        vc=_VC_OF_THRESHOLDS,
        source_risk=trial.source_risk,
        lambda_star=0,
    )
    chance = "above the bound on this draw, which the statement allows with probability delta"
    return [
        replace(each, verdict="unsettled", reason=chance) if each.verdict == "violated" else each
        for each in findings
    ]


def unlabelled_findings(pair: Premises, *, k: int, delta: float) -> list[Finding]:
    """Without labels there is no risk to measure, but the conditions can still be read."""
    gaps = pair.gaps
    findings = _findings(pair, None, gaps.moment_l1.upper, gaps.moment_l2.upper, k=k, delta=delta)
    return [
        replace(each, reason="; ".join(filter(None, [each.reason, "no labels, so no risk"])))
        for each in findings
    ]


def _findings(
    pair: Premises, risk: Measured | None, gap: float, gap_l2: float, **problem: float
) -> list[Finding]:
    shared = {"d": pair.d, "epsilon": pair.epsilon, **problem}
    return [
        finding("theorem-3.2", pair, risk, gap=gap, **shared),
        finding("s4", pair, risk, gap_l2=gap_l2, **own_smoothness(pair), **shared),
    ]
