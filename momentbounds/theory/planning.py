"""`plan`: how many rows a slack takes, and how many moments.

Floats compare the orders m. Intervals then find, and vouch for, the answer at the best of them.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, overload

import sympy

from momentbounds.core.bound import Bound, inputs_text
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.rounding import count_or_figure, figure
from momentbounds.core.validate import PROBABILITY, Domain, Number, checked_options, no_effect
from momentbounds.symbolic.evaluation import Point
from momentbounds.symbolic.parameters import MAX_ORDER, k
from momentbounds.symbolic.solving import SEARCH_LIMIT, Search, solve
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.densities import S11, S12, S15
from momentbounds.symbolic.symbols import constants_in
from momentbounds.theory.learning_bound import (
    LABELS,
    SLACK,
    VARIANTS,
    ByVariant,
    Setting,
    known_for,
    read_setting,
    restated,
    risk_formula,
    shown_setting,
)

_L1 = Domain(0, 2, open_low=True, open_high=True)
_ASSUMED_LIMITS = ("c_r", "d_r", "c", "tau")
#: Halving the range of log k this often leaves k with 12 digits.
_HALVINGS = 50


@overload
def plan(*, slack: Number, l1: None = None, **setting: Number | None) -> "Plan": ...
@overload
def plan(*, l1: Number, slack: None = None, **setting: Number | None) -> "OrderPlan": ...
@checked_options  # type: ignore[misc]
def plan(
    *,
    m: int | None = None,
    slack: Number | None = None,
    l1: Number | None = None,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    d_r: Number | None = None,
    r: int | None = None,
    tau: Number | None = None,
) -> "Plan | OrderPlan":
    """How many rows the learning bound needs, or how many moments fix a smooth density.

    With `slack`, it gives the least sample size k at which each variant of Theorem 3.2 applies with
    at most that slack. Some variants also need a small gap between the samples' moments, which no
    k can promise. With `l1`, it gives the least m at which equal moments force that distance, by
    S11 or S12. Each answer is checked by evaluating the bound there.

    Args:
        m: The highest moment order. By default, the one up to 100 that needs the fewest rows.
        slack: The most that the terms in k, and S13's in the smoothness, may add to the risk.
        l1: In place of `slack`, the L1 distance that equal moments are to force.
        d: The number of columns.
        vc: The VC dimension of the classifiers.
        delta: The probability that the bound fails.
        c: A limit on sup|log p| for every marginal density p. By default 5, or for m <= 4 the
            limit of Definition 3.2.
        c_r: A limit on the L2 norm of the r-th derivative of log p. By default 10, or for m <= 4
            the limit of Definition 3.2.
        d_r: With `l1`, a limit on the L2 norm of the r-th derivative of p itself, in place of `c`
            and `c_r`. The densities may then touch 0.
        r: The order of that derivative; m by default. While m is chosen, r stays fixed: give it
            with `c_r` or `d_r`, or it is 5.
        tau: A limit on the KL divergence of each density from the product of its marginals. It is
            0 for one column or independent ones.

    >>> plan(m=5, slack=0.05).worked_example.k
    6219760105
    >>> found = plan(slack=0.05, d=1, vc=2, c=2, c_r=10, r=2).s13
    >>> found.m, found.k
    (20, 8691073)
    >>> plan(l1=0.01, d=1, c=2, c_r=10, r=2).m
    36
    """
    if (slack is None) == (l1 is None):
        raise InputError("give one goal: `slack=` for the rows, or `l1=` for the number of moments")
    if m is None and r is None and (c_r is not None or d_r is not None):
        raise InputError("while m is chosen, give `r=`: the order of the derivative that you limit")
    if l1 is None:
        given = {"d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r, "tau": tau}
        setting = read_setting(given if m is None else {"m": m, **given})
        notes = no_effect(plan, "the learning bound needs smooth log-densities", d_r=d_r)
        return _plan_rows(setting, PROBABILITY.exact("slack", slack), notes)
    if m is not None:
        raise InputError("`l1=` asks for the least m, so leave out `m=`")
    notes = no_effect(plan, "the moments are exact, and no sample is drawn", vc=vc, delta=delta)
    if d_r is not None:
        notes += no_effect(plan, "with `d_r=`, S12 needs no limit on log p", c=c, c_r=c_r)
    limits = {"c": c, "c_r": c_r} if d_r is None else {"d_r": d_r}
    setting = read_setting({"d": d, **limits, "r": r, "tau": tau})
    return _plan_order(S11 if d_r is None else S12, setting, _L1.exact("l1", l1), notes)


def _orders(setting: Setting) -> range:
    return range(max(2, int(setting["r"]) - 1), MAX_ORDER + 1)


def _plan_rows(setting: Setting, slack: Fraction, notes: tuple[str, ...]) -> "Plan":
    sizes, curves = {}, {}
    for key in VARIANTS:
        statement = restated(key, setting)
        if "m" in setting:
            sizes[key] = _least_rows(statement, setting, slack)
        elif "c" not in statement.parameters:
            reason = "its assumptions change with m, so give `m=`"
            sizes[key] = SampleSize(None, None, reason, None)
        else:
            curves[key] = _estimated_rows(statement, setting, float(slack))
            sizes[key] = _at_best_order(statement, setting, slack, curves[key])
    return Plan(shown_setting(setting), sizes, float(slack), curves, notes)


def _least_rows(statement: Statement, setting: Setting, slack: Fraction) -> "SampleSize":
    order, known = int(setting["m"]), known_for(statement, setting)
    without_k = Point(statement, known).bound()
    floor = without_k.term("smoothness").value if "smoothness" in statement.terms else 0
    if without_k.applies and floor is not None and floor < slack:
        found = solve(Search(statement, k, known, "slack"), slack)
        rows = None if found.value is None else int(found.value)
        return SampleSize(order, rows, found.reason, found.bound)
    reason = without_k.verdict
    if without_k.applies:
        reason = f"has a smoothness term of {figure(floor or math.inf)}, which no k reduces"
    endless = {**setting, "k": Fraction(SEARCH_LIMIT)}
    return SampleSize(order, None, reason + _stronger(statement, endless, "slack", slack), None)


def _at_best_order(
    statement: Statement, setting: Setting, slack: Fraction, estimates: Mapping[int, float]
) -> "SampleSize":
    # Floats can misjudge a close call, so the runner-up gets a turn. The last explains a failure.
    for order in [*sorted(estimates, key=estimates.__getitem__)[:2], MAX_ORDER]:
        size = _least_rows(statement, {**setting, "m": Fraction(order)}, slack)
        if size.k is not None:
            return size
    reason = f"no m up to {MAX_ORDER} is enough. At m = {MAX_ORDER}: {size.reason}"
    return SampleSize(None, None, reason, None)


def _estimated_rows(statement: Statement, setting: Setting, slack: float) -> dict[int, float]:
    """The least k in floats, at each order that has one.

    What does not depend on k comes from intervals, since factorials leave the range of floats.
    """
    formula = sympy.Add(*statement.slack_terms)
    named = [*formula.free_symbols, *constants_in(formula)]
    fixed = {each: sympy.Dummy() for each in named if not each.has(k)}
    slack_at = sympy.lambdify([k, *fixed.values()], formula.xreplace(fixed), "math")
    sizes = [each.right for each in statement.conditions.values() if each.left == k]
    estimates = {}
    for order in _orders(setting):
        point = Point(statement, known_for(statement, {**setting, "m": Fraction(order)}))
        if not point.applies():
            continue
        values = [point.sum(each) for each in fixed]
        low, high = max(point.sum(each) or 1.0 for each in sizes), float(SEARCH_LIMIT)
        if low <= high and slack_at(high, *values) <= slack:
            for _ in range(_HALVINGS):
                middle = math.sqrt(low) * math.sqrt(high)
                low, high = (low, middle) if slack_at(middle, *values) <= slack else (middle, high)
            estimates[order] = high
    return estimates


def _stronger(
    statement: Statement, setting: Setting, goal: Literal["value", "slack"], target: Fraction
) -> str:
    """A sentence on which of the assumed limits, changed alone, would reach the target."""
    if "smoothness" in statement.conditions and not 2 <= setting["r"] <= setting["m"]:
        return ""  # no limit makes up for the order of the derivative
    enough = []
    for name in _ASSUMED_LIMITS:
        if name in statement.parameters and setting.get(name):
            known = known_for(statement, setting)
            del known[unknown := statement.parameters[name]]
            search = Search(statement, unknown, known, goal)
            if limit := _largest_limit(search, target):
                enough.append(f"{name} below {figure(limit, digits=4)}")
    if not enough:
        return ". Several of the assumed limits would have to be smaller at once"
    return f". It would take {' or '.join(enough)}"


def _largest_limit(search: Search, target: Fraction) -> float | None:
    """The largest number of four digits, from 1e-300 on, at which a rising bound is met."""

    def number(index: int) -> Fraction:
        decade, step = divmod(index, 9000)
        return (1000 + step) * Fraction(10) ** (decade - 303)

    indices = range(9000 * 608)
    met = bisect_left(indices, True, key=lambda index: not search.reaches(number(index), target))
    return float(number(met - 1)) if met else None


def _over_orders(statement: Statement, equal_moments: Setting) -> Search:
    return Search(
        statement, statement.parameters["m"], known_for(statement, equal_moments), "value"
    )


def _least_order(search: Search, setting: Setting, l1: Fraction) -> int | None:
    return next((m for m in _orders(setting) if search.reaches(Fraction(m), l1)), None)


def _plan_order(
    statement: Statement, setting: Setting, l1: Fraction, notes: tuple[str, ...]
) -> "OrderPlan":
    equal_moments = {"tau": Fraction(0), **setting, "gap_l2": Fraction(0)}
    search = _over_orders(statement, equal_moments)
    curve = {order: search.at(Fraction(order)).total() or 0.0 for order in _orders(setting)}
    least = _least_order(search, setting, l1)
    lacks_tau = "tau" not in setting and setting["d"] > 1
    if least is None:
        last = {**equal_moments, "m": Fraction(MAX_ORDER)}
        reason = (
            f"no m up to {MAX_ORDER} is enough{', even for independent columns' * lacks_tau}. "
            f"At m = {MAX_ORDER}, {statement.title} gives {figure(curve[MAX_ORDER])}"
            f"{_stronger(statement, last, 'value', l1)}"
        )
    elif lacks_tau:
        reason = (
            f"m = {least} is enough if the {setting['d']} columns are independent. Moments of "
            "single columns cannot show that, so give `tau=`, which is 0 if they are"
        )
        least = None
    elif least == 2:
        reason = f"m = 2 is enough by {statement.title}, and no smaller order is tried"
    else:
        reason = f"m = {least} is the least at which {statement.title} proves it"
    if statement is S11 and not lacks_tau:
        fewer = _least_order(_over_orders(S15, equal_moments), setting, l1)
        if fewer and fewer < (least or math.inf):
            notes += (f"S15, which needs no limit c at equal moments, proves it at m = {fewer}.",)
    bound = None if least is None else search.at(Fraction(least)).bound()
    return OrderPlan(shown_setting(setting), float(l1), least, reason, bound, curve, notes)


@dataclass(frozen=True)
class SampleSize:
    """The least rows per sample for one variant.

    Attributes:
        m: The order that was given, or the one that needs the fewest rows. None if none will do.
        k: None where no sample size will do.
        reason: What sets k, or why there is none.
        bound: The variant evaluated afresh at m and k, as a check.
    """

    m: int | None
    k: int | None
    reason: str
    bound: Bound | None


@dataclass(frozen=True)
class Plan(ByVariant[SampleSize]):
    """A `SampleSize` per variant of Theorem 3.2."""

    slack: float
    #: If m was chosen: for each variant, the estimated least k at each m.
    _curves: Mapping[str, Mapping[int, float]] = field(compare=False)
    _notes: tuple[str, ...]

    def __repr__(self) -> str:
        sizes = ", ".join(
            f"{key}: k={size.k}" + f" at m={size.m}" * bool(self._curves and size.k)
            for key, size in self.variants.items()
        )
        return f"Plan(slack={self.slack}, {sizes})"

    def report(self) -> list[Block]:
        rows, labels = [], dict[str, list[str]]()
        for key, size in self.variants.items():
            if size.k is None or size.bound is None or size.bound.slack is None:
                rows.append([LABELS[key], "", "none", "", ""])
                labels.setdefault(size.reason, []).append(LABELS[key])
            else:
                least, slack = count_or_figure(size.k, "up"), figure(size.bound.slack)
                rows.append([LABELS[key], str(size.m), least, slack, size.reason])
                labels.setdefault(size.bound.verdict, []).append(LABELS[key])
        meaning = (
            f"{SLACK} The source risk, lambda* and the terms in the moment gap and eps come on "
            "top. S13 has a term in tau in place of that in eps."
        )
        if self._curves:
            meaning += " Only S13's m weighs what few moments miss: the others leave that to eps."
        return [
            Heading(
                f"Rows per sample for a slack of {figure(self.slack, digits=15)}, "
                f"at {inputs_text(self.setting)}"
            ),
            Table(("", "m", "least k", "slack there", "set by"), rows, "lrrrl"),
            *remark_blocks(*(f"{', '.join(names)}: {text}." for text, names in labels.items())),
            risk_formula(["source risk", "joint risk", "moment gap", "entropy gap", "slack"]),
            *remark_blocks(meaning, *self._assumption_lines(), *self._notes),
        ]


@dataclass(frozen=True)
class OrderPlan(Result):
    """The number of moments that fixes a smooth density to within an L1 distance.

    Attributes:
        setting: What was assumed.
        l1: The distance that was asked for.
        m: The least order from 2 on at which equal moments force it. None if no order up to 100
            does, or while several columns lack their `tau`.
        reason: The answer in words. Without an m, it says which assumption is in the way.
        bound: S11 or S12, evaluated afresh at m.
    """

    setting: Mapping[str, float]
    l1: float
    m: int | None
    reason: str
    bound: Bound | None
    #: The bound at each m, for independent columns unless tau was given.
    _curve: Mapping[int, float] = field(compare=False)
    _notes: tuple[str, ...]

    def report(self) -> list[Block]:
        goal = f"an L1 distance of at most {figure(self.l1, digits=15)}"
        return [
            Heading(f"Equal moments for {goal}, at {inputs_text(self.setting)}"),
            Paragraph(f"Answer: {self.reason}."),
            *([] if self.bound is None else self.bound.report()),
            *remark_blocks(*self._notes),
        ]
