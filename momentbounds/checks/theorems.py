"""The verdict on each statement about two densities or two samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from momentbounds.checks.density_pair import ColumnPair, Measured, PairGaps, Smoothness, smoothness
from momentbounds.core.arrays import Floats
from momentbounds.core.bound import Bound, Condition
from momentbounds.core.rounding import figure
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import class_limits

Verdict = Literal["holds", "does not apply", "violated", "unsettled"]

LABELS = {
    "theorem-3.1": ("Theorem 3.1", "L1"),
    "corollary-4.2": ("Corollary 4.2", "TV"),
    "s1": ("S1", "L1"),
    "s2": ("S2", "TV"),
    "lemma-3.8": ("Lemma 3.8", "KL(p*, q*)"),
    "theorem-3.2": ("Theorem 3.2", "target risk"),
    "s4": ("S4", "target risk"),
}


@dataclass(frozen=True)
class Assumption:
    """One of (A1)-(A4) of Definition 3.2, at the worst of the marginals of both densities.

    `settled` is False when `value` and `met` describe a fit that stands in for a sample.
    """

    name: str
    text: str
    value: float | None
    limit: float | None
    met: bool
    settled: bool


@dataclass(frozen=True)
class Finding:
    """One statement beside the quantity that it bounds.

    `bound` is the formula's value, which bounds nothing when the statement does not apply.
    `ratio` is the measured value, less its numerical error, over `bound`.
    """

    name: str
    title: str
    quantity: str
    verdict: Verdict
    reason: str
    bound: float | None = None
    measured: Measured | None = None
    ratio: float | None = None
    conditions: tuple[Condition, ...] = ()


def not_applicable(name: str, reason: str, measured: Measured | None = None) -> Finding:
    """The finding for a statement that cannot even be evaluated."""
    return Finding(name, *LABELS[name], "does not apply", reason, measured=measured)


def judge(
    name: str,
    bound: Bound,
    measured: Measured | None,
    *,
    obstacles: Sequence[str] = (),
    doubt: str | None = None,
) -> Finding:
    """Compare, given any `obstacles` outside the bound's own conditions.

    With a `doubt` about the assumptions, neither outcome proves anything.
    """
    conditions, total, ratio = bound.conditions, bound.total, None
    if rough := [each for each in conditions if each.name == "smoothness" and each.unmet]:
        # Lemma 3.8 then gives no constant C, and every other figure is made from it.
        conditions, total = tuple(rough), None
    obstacles = [*obstacles, *(_shortfall(each) for each in conditions if each.unmet)]
    exceeded = False
    if total is not None and measured is not None:
        exceeded = measured.lower > total
        ratio = measured.lower / total if total else float("inf") if exceeded else 0.0
    verdict: Verdict
    if obstacles or ratio is None:
        verdict, reason = "does not apply", "; ".join(obstacles)
    elif doubt:
        verdict, reason = "unsettled", f"{'above' if exceeded else 'within'} the bound, but {doubt}"
    elif exceeded:
        verdict, reason = "violated", "above the bound by more than the numerical error"
    elif total is not None and measured is not None and measured.upper > total:
        verdict, reason = "unsettled", "the numerical error reaches across the bound"
    else:
        verdict, reason = "holds", "the bound is vacuous" if bound.vacuous else ""
    return Finding(name, *LABELS[name], verdict, reason, total, measured, ratio, conditions)


def _shortfall(condition: Condition) -> str:
    left, right = condition.left, condition.right
    if condition.name == "moment threshold" and left and right and left > 2 * right:
        return f"the moment gap is {figure(left / right, digits=2)} times the threshold"
    if condition.name == "smoothness":
        return f"log p is too large or too rough for Lemma 3.8, which needs {condition}"
    return f"it needs {condition}"


NO_FIT = "a maximum-entropy fit failed, so the entropy gap is unknown"
POPULATION = ("theorem-3.1", "corollary-4.2", "s1", "s2", "lemma-3.8")

# The thesis's theorems need the whole of Definition 3.2. The others take the pair's own
# smoothness, and their records carry the condition on it.
_NEEDS = {
    "theorem-3.1": ("A1", "A2", "A3", "A4"),
    "corollary-4.2": ("A1", "A2", "A3", "A4"),
    "theorem-3.2": ("A1", "A2", "A3", "A4"),
    "s1": ("A1", "A3"),
    "s2": ("A1", "A3"),
    "s4": ("A1", "A3"),
    "lemma-3.8": ("A3",),
}


@dataclass(frozen=True)
class Premises:
    """`smoothness` and `epsilon` are upper estimates; `estimated` marks fits of samples."""

    m: int
    d: int
    gaps: PairGaps
    smoothness: Smoothness
    epsilon: float | None
    assumptions: tuple[Assumption, ...]
    estimated: bool

    @property
    def doubt(self) -> str | None:
        return "samples cannot settle the assumptions" if self.estimated else None

    def failures(self, *names: str) -> list[str]:
        """A phrase on those of the named assumptions that are not met."""
        failed = [f"({a.name})" for a in self.assumptions if a.name in names and not a.met]
        where = " on the fits" if self.estimated else ""
        return [f"{', '.join(failed)} not met{where}"] if failed else []


def smoothness_limits(m: int) -> Smoothness:
    """The limits of Definition 3.2."""
    return Smoothness(*map(float, class_limits(m)))


def premises(
    columns: Sequence[ColumnPair],
    gaps: PairGaps,
    m: int,
    *,
    epsilon: float | None = None,
    estimated: bool = False,
) -> Premises:
    """Test Definition 3.2. Without `epsilon`, the measured entropy gap takes its place."""
    marginals = [
        smoothness(density.logpdf, m, column.coarse.rule.nodes)
        for column in columns
        for density in column.densities
    ]
    worst = Smoothness(max(s.size for s in marginals), max(s.derivative for s in marginals))
    limits = smoothness_limits(m)
    gap = gaps.fitted.entropy_gap if gaps.fitted else None
    within = gap is not None and (epsilon is None or gap.lower <= epsilon)
    rows = [
        ("A1", "entropy gap <= epsilon", gap.upper if gap else None, epsilon, within),
        ("A2", "sup |log p| <= c", worst.size, limits.size, worst.size <= limits.size),
        ("A3", f"log p has {m} derivatives in L2", None, None, math.isfinite(worst.derivative)),
        (
            "A4",
            f"L2 norm of derivative {m} of log p <= c_r",
            worst.derivative,
            limits.derivative,
            worst.derivative <= limits.derivative,
        ),
    ]
    return Premises(
        m,
        len(columns),
        gaps,
        worst,
        max(gap.upper, epsilon or 0) if gap else None,
        tuple(Assumption(*row, settled=not estimated) for row in rows),
        estimated,
    )


def population_findings(pair: Premises) -> list[Finding]:
    """Each bound takes the upper ends of the measured inputs."""
    gaps, fitted = pair.gaps, pair.gaps.fitted
    l1 = fitted.l1 if fitted and pair.estimated else gaps.l1
    own = own_smoothness(pair)
    cmd, gap_l2, epsilon = gaps.cmd.upper, gaps.moment_l2.upper, pair.epsilon
    return [
        finding("theorem-3.1", pair, l1, gap=gaps.moment_l1.upper, epsilon=epsilon),
        finding("corollary-4.2", pair, l1.halved(), d=pair.d, cmd=cmd, epsilon=epsilon),
        finding("s1", pair, l1, **own, gap_l2=gap_l2, epsilon=epsilon),
        finding("s2", pair, l1.halved(), **own, cmd=cmd, epsilon=epsilon),
        finding("lemma-3.8", pair, fitted.kl if fitted else None, **own, gap_l2=gap_l2),
    ]


def own_smoothness(pair: Premises) -> dict[str, float]:
    return {"c": pair.smoothness.size, "c_r": pair.smoothness.derivative}


def finding(
    name: str, pair: Premises, measured: Measured | None, **inputs: float | None
) -> Finding:
    """Evaluate a statement for the pair, and judge it. An input that is None stays open."""
    if pair.gaps.fitted is None:
        return not_applicable(name, NO_FIT, measured)
    obstacles = pair.failures(*_NEEDS[name])
    given = {key: value for key, value in inputs.items() if value is not None}
    if not all(map(math.isfinite, given.values())):
        return not_applicable(name, "; ".join(obstacles) or "an input is infinite", measured)
    bound = statement(name).evaluate(m=pair.m, **given)
    return judge(name, bound, measured, obstacles=obstacles, doubt=pair.doubt)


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
