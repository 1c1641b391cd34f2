"""The verdict on each statement about two densities or two samples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy

from momentbounds.checks.density_pair import ColumnPair, Measured, PairGaps, smoothness
from momentbounds.core.arrays import Floats
from momentbounds.core.bound import Bound, Condition
from momentbounds.core.rounding import figure
from momentbounds.symbolic import parameters
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import LOG_TAIL, class_limits

Verdict = Literal["holds", "does not apply", "violated", "unsettled"]


class Theorem(NamedTuple):
    """`quantity` is a key of `Premises.quantities`, and `needs` names parts of Definition 3.2.

    A `superseded` one is reported only if it is violated, since a smaller bound stands beside it.
    """

    title: str
    quantity: str
    needs: tuple[str, ...] = ()
    superseded: bool = False


_RISK = "target risk"
_CLASS = ("A1", "A2", "A3", "A4")
# These take the pair's own smoothness, and their records carry the condition on it.
_SMOOTH = ("A1", "A3")
#: By their names in the catalogue. Each takes its parameters from `Premises.inputs`.
THEOREMS = {
    "s6": Theorem("S6", "L1", _SMOOTH),
    "s11": Theorem("S11", "L1"),
    "s15": Theorem("S15", "L1"),
    "s12": Theorem("S12", "L1"),
    "s8-tv-cmd": Theorem("S8", "TV", _SMOOTH),
    "s10": Theorem("S10", "KL(p*, q*)", ("A3",)),
    "s14": Theorem("S14", "KL(p, p*)"),
    "s15-entropy-gap": Theorem("S15 gap", "KL(p, p*)"),
    "s4": Theorem("S4", _RISK, _SMOOTH),
    "s13": Theorem("S13", _RISK),
    "theorem-3.1": Theorem("Theorem 3.1", "L1", _CLASS),
    "corollary-4.2": Theorem("Corollary 4.2", "TV", _CLASS),
    "lemma-3.8": Theorem("Lemma 3.8", "KL(p*, q*)", ("A3",)),
    "theorem-3.2": Theorem("Theorem 3.2", _RISK, _CLASS),
    "s1": Theorem("S1", "L1", _SMOOTH, superseded=True),
    "s2": Theorem("S2", "TV", _SMOOTH, superseded=True),
}
LABELS = {name: theorem[:2] for name, theorem in THEOREMS.items()}
POPULATION = tuple(name for name, theorem in THEOREMS.items() if theorem.quantity != _RISK)
#: The statements that take a derivative of any order: its limit, and the least order.
ANY_ORDER = {"s11": ("c_r", 1), "s12": ("d_r", 1), "s13": ("c_r", 1), "s14": ("c_r", 2)}
ANY_ORDER |= {"s15": ("c_r", 1), "s15-entropy-gap": ("c_r", 1)}
_NO_DERIVATIVE = {
    "c_r": "no derivative of log p could be measured, as at a zero, a kink or a pole",
    "d_r": "no derivative of p could be measured, as at a jump, a kink or a pole",
}
_NO_TAIL = "a sample's fit has nothing beyond degree m, so it does not show the smoothness"
_NO_FIT = "a maximum-entropy fit failed, so the entropy gap is unknown"
_VC_OF_THRESHOLDS = 2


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
    `ratio` is the measured value, less its numerical error, over `bound`. `inputs` are the values
    that the bound was given.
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
    inputs: Mapping[str, Any] = field(default_factory=dict, hash=False)


class Premises:
    """What the statements need to know of one pair. `estimated` marks fits of samples.

    Attributes:
        assumptions: Definition 3.2. Without `epsilon`, the measured entropy gap takes its place.
        inputs: Upper estimates of the statements' parameters. One that is None stays open.
        quantities: What the statements bound.
    """

    def __init__(
        self,
        columns: Sequence[ColumnPair],
        gaps: PairGaps,
        m: int,
        epsilon: float | None = None,
        estimated: bool = False,
    ) -> None:
        self.d, self.estimated, fitted = len(columns), estimated, gaps.fitted
        marginals = [(x, column.coarse.rule.nodes) for column in columns for x in column.densities]
        logs = [smoothness(density.logpdf, m + 1, probes) for density, probes in marginals]
        heights = [smoothness(density.pdf, m + 1, probes) for density, probes in marginals]
        self._m, self._norms = (
            m,
            {
                limit: {r: max(each.derivatives[r] for each in found) for r in range(1, m + 2)}
                for limit, found in (("c_r", logs), ("d_r", heights))
            },
        )
        c, c_r = max(each.size for each in logs), self._norms["c_r"][m]
        most_c, most_c_r = map(float, class_limits(m))
        gap = fitted.entropy_gap if fitted else None
        within = gap is not None and (epsilon is None or gap.lower <= epsilon)
        rows = [
            ("A1", "entropy gap <= epsilon", gap.upper if gap else None, epsilon, within),
            ("A2", "sup |log p| <= c", c, most_c, c <= most_c),
            ("A3", f"log p has {m} derivatives in L2", None, None, math.isfinite(c_r)),
            ("A4", f"L2 norm of derivative {m} of log p <= c_r", c_r, most_c_r, c_r <= most_c_r),
        ]
        self.assumptions = tuple(Assumption(*row, settled=not estimated) for row in rows)
        self.inputs: dict[str, float | None] = {
            "m": m,
            "d": self.d,
            "c": c,
            "c_r": c_r,
            "epsilon": max(gap.upper, epsilon or 0) if gap else None,
            "tau": gaps.dependence.upper,
            "gap": gaps.moment_l1.upper,
            "gap_l2": gaps.moment_l2.upper,
            "cmd": gaps.cmd.upper,
        }
        l1 = fitted.l1 if fitted and estimated else gaps.l1
        self.quantities = {"L1": l1, "TV": l1.halved(), "KL(p, p*)": gap}
        self.quantities["KL(p*, q*)"] = fitted.kl if fitted else None

    def best_order(self, limit: str, least: int) -> dict[str, float]:
        """The order r that leaves the least beyond degree m, and the derivative's norm there."""
        norms, tails = self._norms[limit], _unit_tails(self._m)
        r = min(range(least, self._m + 2), key=lambda r: norms[r] * tails[r])
        return {"r": r, limit: norms[r]}


@cache
def _unit_tails(m: int) -> dict[int, float]:
    """Delta(m, r, 1) for each r."""
    symbols = parameters.m, parameters.tail_r, parameters.c_r
    tail = sympy.lambdify(symbols, LOG_TAIL.doit(), "math")
    return {r: tail(m, r, 1) for r in range(1, m + 2)}


def reported(name: str, violated: bool) -> bool:
    return violated or not THEOREMS[name].superseded


def population_findings(pair: Premises) -> list[Finding]:
    return [
        _finding(name, pair, pair.quantities[THEOREMS[name].quantity], {}) for name in POPULATION
    ]


def risk_findings(pair: Premises, k: int, delta: float, trial: "Trial | None") -> list[Finding]:
    """The statements on samples. Without a trial's labels, only their conditions can be read."""
    inputs, risk = {"k": k, "delta": delta}, None
    if trial:
        inputs |= {"gap": trial.moment_l1, "gap_l2": trial.moment_l2, "vc": _VC_OF_THRESHOLDS}
        inputs |= {"source_risk": trial.source_risk, "lambda_star": 0}
        risk = Measured(trial.target_risk)
    chance = "above the bound on this draw, which the statement allows with probability delta"
    findings = []
    for each in (_finding(name, pair, risk, inputs) for name in THEOREMS if name not in POPULATION):
        if not trial and each.name not in ANY_ORDER:
            reason = "; ".join(filter(None, [each.reason, "no labels, so no risk"]))
            each = replace(each, reason=reason)
        elif each.verdict == "violated":
            each = replace(each, verdict="unsettled", reason=chance)
        findings.append(each)
    return findings


def _finding(
    name: str, pair: Premises, measured: Measured | None, more: Mapping[str, float]
) -> Finding:
    """Evaluate a statement at the pair's inputs and `more`, and judge it."""
    record, needs = statement(name), THEOREMS[name].needs
    if name in ANY_ORDER:
        if pair.estimated:
            return not_applicable(name, _NO_TAIL)
        limit, least = ANY_ORDER[name]
        more = {**more, **pair.best_order(limit, least)}
        if math.isinf(more[limit]):
            return not_applicable(name, _NO_DERIVATIVE[limit], measured)
    if pair.inputs["epsilon"] is None and ("A1" in needs or measured is None):
        return not_applicable(name, _NO_FIT, measured)
    failed = ", ".join(f"({a.name})" for a in pair.assumptions if a.name in needs and not a.met)
    obstacles = [f"{failed} not met{' on the fits' * pair.estimated}"] if failed else []
    inputs = {**pair.inputs, **more}
    given = {key: x for key, x in inputs.items() if key in record.parameters and x is not None}
    if not all(map(math.isfinite, given.values())):
        return not_applicable(name, "; ".join(obstacles) or "an input is infinite", measured)
    return judge(name, record.evaluate(**given), measured, obstacles, pair.estimated)


def not_applicable(name: str, reason: str, measured: Measured | None = None) -> Finding:
    """The finding for a statement that cannot even be evaluated."""
    return Finding(name, *LABELS[name], "does not apply", reason, measured=measured)


def judge(
    name: str,
    bound: Bound,
    measured: Measured | None,
    obstacles: Sequence[str] = (),
    estimated: bool = False,
) -> Finding:
    """Compare, given any `obstacles` outside the bound's own conditions."""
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
    elif estimated:
        side = "above" if exceeded else "within"
        verdict, reason = (
            "unsettled",
            f"{side} the bound, but samples cannot settle the assumptions",
        )
    elif exceeded:
        verdict, reason = "violated", "above the bound by more than the numerical error"
    elif total is not None and measured is not None and measured.upper > total:
        verdict, reason = "unsettled", "the numerical error reaches across the bound"
    else:
        verdict, reason = "holds", "the bound is vacuous" if bound.vacuous else ""
    finding = Finding(name, *LABELS[name], verdict, reason, total, measured, ratio, conditions)
    return replace(finding, inputs=bound.inputs)


def _shortfall(condition: Condition) -> str:
    left, right = condition.left, condition.right
    if condition.name == "moment threshold" and left and right and left > 2 * right:
        return f"the moment gap is {figure(left / right, digits=2)} times the threshold"
    if condition.name == "smoothness":
        return f"log p is too large or too rough for Lemma 3.8, which needs {condition}"
    return f"it needs {condition}"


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
