"""The verdict on one statement, and the rule that reaches it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from momentbounds.checks.pair_gaps import Measured
from momentbounds.core.bound import Bound, Condition
from momentbounds.core.rounding import figure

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
