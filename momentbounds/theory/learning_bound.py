"""Theorem 3.2 in its variants: `evaluate` term by term, and `plan` for the least sample size.

    target risk <= source risk + VC + joint risk + moment gap + moment sampling + entropy gap

The terms and conditions of each variant are a `Statement` in symbolic/statements/learning_bound.py.
`Statement.evaluate` encloses them in intervals, and rounds each figure to the safe side.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic, TypeVar

from momentbounds.core.bound import Bound, Term, inputs_text
from momentbounds.core.errors import InputError
from momentbounds.core.result import (
    Block,
    Formula,
    Heading,
    Paragraph,
    Result,
    Table,
    remark_blocks,
)
from momentbounds.core.rounding import count_or_figure, figure
from momentbounds.core.validate import (
    PROBABILITY,
    Number,
    checked_options,
    failure_probability,
    one_of,
)
from momentbounds.symbolic import parameters
from momentbounds.symbolic.constants import C_cmd, K_m, class_limits
from momentbounds.symbolic.evaluation import plain_number
from momentbounds.symbolic.parameters import cmd, d, gap, gap_l2, m
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import learning_bound
from momentbounds.symbolic.symbols import Expr, Parameter, Root
from momentbounds.symbolic.typeset import number_latex

VARIANTS = {
    "as_stated": learning_bound.AS_STATED,
    "worked_example": learning_bound.WORKED_EXAMPLE,
    "sharper_repair": learning_bound.SHARPER_REPAIR,
    "s4": learning_bound.S4,
}
LABELS = {key: "S4" if key == "s4" else key.replace("_", " ") for key in VARIANTS}

#: Section 4.4.1's limits on smoothness, and the least order at which Lemma 3.8 accepts them.
_EXAMPLE_LIMITS = (5, 10)
_EXAMPLE_ORDER = 5
_REQUIRED = ("k", "d", "vc", "delta")

_GAP_MEASURES = (gap, gap_l2, cmd)
#: Users copy the two norms of a gap as rounded figures, so the two may disagree by this factor.
_ROUNDING_ALLOWANCE = Fraction(101, 100)
#: (norm that a statement uses, measure that is known) -> factor that makes it an upper bound.
_NORM_FACTORS: dict[tuple[Parameter, Parameter], Expr] = {
    (gap, gap_l2): Root(d * m),  # Cauchy-Schwarz
    (gap, cmd): C_cmd,  # Eq. 4.21
    (gap_l2, gap): 1,
    (gap_l2, cmd): K_m,  # S2
}
_COEFFICIENT_DIGITS = 5
_OPEN_TERMS = {
    "source risk": "risk_p, the risk on the source sample (`source_risk=`)",
    "joint risk": "lambda*, the best classifier's source plus target risk (`lambda_star=`)",
    "moment gap": "the gap between the samples' moments (`gap=`, `gap_l2=` or `cmd=`)",
    "entropy gap": "eps, in nats (`epsilon=`)",
}

Each = TypeVar("Each")


@checked_options
def evaluate(
    *,
    m: int,
    k: float,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    r: int | None = None,
    source_risk: Number | None = None,
    gap: Number | None = None,
    gap_l2: Number | None = None,
    cmd: Number | None = None,
    epsilon: Number | None = None,
    lambda_star: Number | None = None,
) -> "Evaluation":
    """The thesis's learning bound, Theorem 3.2, in four variants.

    The theorem bounds a classifier's risk on the target from its risk on a source sample and the
    gap between the two samples' moments. The defaults are those of the thesis's Section 4.4.1.

    Figures are rounded to the safe side. A term that is not given stays a symbol, and each bound's
    `value` is None until all are given.

    Args:
        m: The highest moment order.
        k: The number of rows in each sample.
        d: The number of columns.
        vc: The VC dimension of the classifiers.
        delta: The probability that the bound fails.
        c: A limit on sup|log p| for every marginal density p. By default 5, or for m <= 4 the
            limit of Definition 3.2.
        c_r: A limit on the L2 norm of the r-th derivative of log p. By default 10, or for m <= 4
            the limit of Definition 3.2.
        r: The order of that derivative; m by default.
        source_risk: The risk on the source sample.
        gap: The l1 norm of the difference between the samples' Legendre moments.
        gap_l2: Its l2 norm, which S4 uses. If only one norm is given, the other is bounded by it.
        cmd: The samples' central moment discrepancy, in place of the two norms.
        epsilon: A limit on each density's entropy gap, in nats: how far its entropy lies below
            the largest that its moments allow.
        lambda_star: The least sum of source and target risk that any of the classifiers has.

    >>> result = evaluate(m=5, k=6.3e9)
    >>> result.as_stated.applies, round(result.worked_example.slack, 5)
    (False, 0.01474)
    """
    setting = _setting(
        {"m": m, "k": k, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r}
        | {"source_risk": source_risk, "gap": gap, "gap_l2": gap_l2, "cmd": cmd}
        | {"epsilon": epsilon, "lambda_star": lambda_star}
    )
    measures = [each for each in _GAP_MEASURES if each.name in setting]
    if len(measures) > 1:
        _check_gaps_agree(setting)
    # With both norms, or with none, each variant keeps the one that it is stated in.
    bounds = _bounds(setting, measures[0] if len(measures) == 1 else None)
    with_cmd = {} if measures else _bounds(setting, parameters.cmd)
    return Evaluation(shown_setting(setting), bounds, with_cmd)


@checked_options
def plan(
    *,
    m: int,
    slack: Number,
    d: int = 5,
    vc: int = 6,
    delta: Number = 0.2,
    c: Number | None = None,
    c_r: Number | None = None,
    r: int | None = None,
) -> "Plan":
    """The least sample size k at which each variant of Theorem 3.2 applies with at most this slack.

    Each answer is checked by evaluating the variant at that k. The variants also need a small gap
    between the samples' moments, which no choice of k can promise.

    Args:
        m: The highest moment order.
        slack: The most that the terms which shrink with k may add to the risk.
        d: The number of columns.
        vc: The VC dimension of the classifiers.
        delta: The probability that the bound fails.
        c: A limit on sup|log p| for every marginal density p. By default 5, or for m <= 4 the
            limit of Definition 3.2.
        c_r: A limit on the L2 norm of the r-th derivative of log p. By default 10, or for m <= 4
            the limit of Definition 3.2.
        r: The order of that derivative; m by default.

    >>> plan(m=5, slack=0.05).worked_example.k
    6219760105
    """
    target = PROBABILITY.exact("slack", slack)
    setting = _setting({"m": m, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r})
    sizes = {key: _least_rows(each, setting, target) for key, each in VARIANTS.items()}
    return Plan(shown_setting(setting), sizes, float(target))


def _setting(values: Mapping[str, Number | None]) -> dict[str, Fraction]:
    """The given values, checked, with the default smoothness limits filled in."""
    order = int(m.domain.exact("m", values["m"]))
    c, c_r = _EXAMPLE_LIMITS if order >= _EXAMPLE_ORDER else class_limits(order)
    defaults = {"c": c, "c_r": c_r, "r": order}
    setting: dict[str, Fraction] = {}
    for name, value in values.items():
        value = defaults.get(name) if value is None else value
        if value is not None or name in _REQUIRED:
            setting[name] = getattr(parameters, name).domain.exact(name, value)
    failure_probability(setting["delta"])
    if setting["r"] > order:
        raise InputError(f"`r=` must be at most m = {order}, not {setting['r']}")
    return setting


def _check_gaps_agree(setting: Mapping[str, Fraction]) -> None:
    """If no vector has both norms, one is too small, and so is the bound that uses it."""
    if "cmd" in setting:
        raise InputError("give the moment gap either as `cmd=` or as `gap=` and `gap_l2=`")
    l1, l2, entries = setting["gap"], setting["gap_l2"], setting["d"] * setting["m"]
    if l2 > _ROUNDING_ALLOWANCE * l1 or l1**2 > entries * (_ROUNDING_ALLOWANCE * l2) ** 2:
        raise InputError(
            f"no moment gap has both norms: `gap=` must be 1 to sqrt({entries}) times `gap_l2=`; "
            "check that they are not swapped, or give only one"
        )


def _bounds(setting: Mapping[str, Fraction], measure: Parameter | None) -> dict[str, Bound]:
    restated = {key: _in_terms_of(each, measure) for key, each in VARIANTS.items()}
    return {key: each.evaluate(**values_for(each, setting)) for key, each in restated.items()}


def _in_terms_of(statement: Statement, measure: Parameter | None) -> Statement:
    """`statement` with its moment gap bounded by another measure of that gap."""
    norm = gap if gap.name in statement.parameters else gap_l2
    if measure is None or measure == norm:
        return statement
    factor = _NORM_FACTORS[norm, measure]
    return replace(
        statement,
        terms={name: x.xreplace({norm: factor * measure}) for name, x in statement.terms.items()},
        conditions={
            name: Requirement(measure, "<=", each.right / factor) if each.left == norm else each
            for name, each in statement.conditions.items()
        },
    )


def _least_rows(
    statement: Statement, setting: Mapping[str, Fraction], slack: Fraction
) -> "SampleSize":
    values = values_for(statement, setting)
    without_k = statement.evaluate(**values)
    if not without_k.applies:
        return SampleSize(None, without_k.verdict, None)
    solution = statement.solve("k", slack=slack, **values)
    k = None if solution.value is None else int(solution.value)
    return SampleSize(k, solution.reason, solution.bound)


def shown_setting(setting: Mapping[str, Fraction]) -> dict[str, float]:
    return {name: plain_number(value) for name, value in setting.items()}


def values_for(statement: Statement, setting: Mapping[str, Fraction]) -> dict[str, Fraction]:
    return {name: value for name, value in setting.items() if name in statement.parameters}


@dataclass(frozen=True)
class ByVariant(Result, Generic[Each]):
    """One answer per variant: `result.s4`, `result["s4"]`, or iterate over all four."""

    setting: Mapping[str, float]
    variants: Mapping[str, Each]

    def __getitem__(self, variant: str) -> Each:
        return self.variants[one_of("variant", variant, self.variants)]

    def __iter__(self) -> Iterator[Each]:
        return iter(self.variants.values())

    @property
    def as_stated(self) -> Each:
        return self.variants["as_stated"]

    @property
    def worked_example(self) -> Each:
        return self.variants["worked_example"]

    @property
    def sharper_repair(self) -> Each:
        return self.variants["sharper_repair"]

    @property
    def s4(self) -> Each:
        return self.variants["s4"]

    def _assumption_lines(self) -> list[str]:
        c, c_r = (figure(float(limit)) for limit in class_limits(int(self.setting["m"])))
        lines = [
            "All variants assume densities on the unit cube with entropy gaps of at most eps, "
            "sup|log p| <= c, and an r-th derivative of log p with L2 norm at most c_r on every "
            "marginal; and two independent samples, with the features fixed beforehand.",
            f"The first always assumes Definition 3.2 (c = {c}, c_r = {c_r}, r = m). The others "
            "take c, c_r and r from the setting. The last two are ours, and not peer-reviewed.",
        ]
        if self.setting["m"] == 2:
            lines.append("At m = 2, Definition 3.2 admits only uniform marginals.")
        return lines


def _risk_formula(terms: Sequence[str]) -> Formula:
    """The bound as a sum of named terms, typeset on two lines so that it fits a narrow window."""
    words, half = [rf"\text{{{term}}}" for term in terms], len(terms) // 2
    first, second = " + ".join(words[:half]), " + ".join(words[half:])
    return Formula(
        f"target risk <= {' + '.join(terms)}",
        rf"\begin{{aligned}} \text{{target risk}} \le {{}} & {first} \\ & + {second} "
        r"\end{aligned}",
    )


@dataclass(frozen=True)
class Evaluation(ByVariant[Bound]):
    """A `Bound` on the target risk per variant of Theorem 3.2.

    While no moment gap is given, `with_cmd` holds the same bounds in terms of the CMD.
    """

    with_cmd: Mapping[str, Bound]

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{key}={each!r}' for key, each in self.variants.items())})"

    @checked_options
    def latex(self, variant: str | None = None) -> str:
        """Each variant, or one, as the general inequality and in figures. Needs amsmath."""
        chosen = list(self.variants) if variant is None else [variant]
        return "\n\n".join(self._variant_latex(key) for key in chosen)

    def _variant_latex(self, key: str) -> str:
        bound = self[key]
        return "\n".join(
            [
                f"% {bound.title}, at {inputs_text(self.setting)}",
                f"% It {bound.verdict}.",
                *(f"% Assumes: {assumption}" for assumption in bound.assumptions),
                r"With probability at least $1 - \delta$, for every classifier $f$ of the class,",
                f"\\[\n{VARIANTS[key].latex()}\n\\]",
                f"For {_inputs_latex(bound)}, this reads",
                f"\\[\n{bound.latex}\n\\]",
            ]
        )

    def report(self) -> list[Block]:
        terms = self.s4.terms
        verdicts = [f"{LABELS[key]}: {bound.verdict}." for key, bound in self.variants.items()]
        notes = ["The slack is the part that shrinks with k. It is not a risk."]
        if missing := [_OPEN_TERMS[term.name] for term in terms if term.value is None]:
            notes[0] += f" A risk bound also needs: {'; '.join(missing)}."
        return [
            Heading(f"Theorem 3.2 at {inputs_text(self.setting)}"),
            Paragraph("With probability at least 1 - delta, for every classifier of the class:"),
            _risk_formula([term.name for term in terms]),
            Table(("", *LABELS.values()), self._rows(), "lrrrr"),
            *remark_blocks(*verdicts),
            *remark_blocks(*notes, *self._assumption_lines()),
        ]

    def _rows(self) -> list[list[str]]:
        by_cmd, rows = self.with_cmd.values(), [["Terms"]]
        for name in (term.name for term in self.s4.terms):
            rows.append([name, *(_term_cell(bound.term(name)) for bound in self)])
            if name == "moment gap" and by_cmd:
                rows.append([" or by the CMD", *(_term_cell(bound.term(name)) for bound in by_cmd)])

        def condition(label: str, name: str, side: str, bounds: Iterable[Bound] = self) -> None:
            rows.append([label, *(_condition_cell(bound, name, side) for bound in bounds)])

        gap_name = self.as_stated.condition("moment threshold").left_text
        rows.append(["Conditions"])
        condition("k >= VC", "VC sample size", "neither")
        condition("k at least", "sample size", "right")
        condition(f"{gap_name} at most", "moment threshold", "right")
        if by_cmd:
            condition(" or cmd at most", "moment threshold", "right", by_cmd)
        condition("h <= 1", "smoothness", "left")
        return [
            *rows,
            ["Result"],
            ["C", *(figure(bound.constants["C"]) for bound in self)],
            ["applies", *map(_applies_cell, self)],
            ["slack", *map(_slack_cell, self)],
            ["target risk", *map(_risk_cell, self)],
        ]


def _inputs_latex(bound: Bound) -> str:
    return ", ".join(
        f"${getattr(parameters, name).tex} = {number_latex(value, digits=15)}$"
        for name, value in bound.inputs.items()
    )


def _term_cell(term: Term) -> str:
    if term.coefficient is None or term.coefficient == 1:
        return str(term)
    return f"{figure(term.coefficient, digits=_COEFFICIENT_DIGITS)} {term.symbol}"


def _condition_cell(bound: Bound, name: str, side: str) -> str:
    condition = next((each for each in bound.conditions if each.name == name), None)
    if condition is None:
        return "-"
    value = getattr(condition, side, None)
    verdict = condition.verdict.upper() if condition.unmet else condition.verdict
    return verdict if value is None else f"{figure(value, digits=_COEFFICIENT_DIGITS)} {verdict}"


def _applies_cell(bound: Bound) -> str:
    if not bound.applies:
        return "NO"
    if any(caveat.unmet for caveat in bound.caveats):
        return "as printed only"
    return "if gap is small" if any(c.verdict == "open" for c in bound.conditions) else "yes"


def _slack_cell(bound: Bound) -> str:
    text = "" if bound.slack is None else figure(bound.slack)
    return text if bound.applies else f"({text})"


def _risk_cell(bound: Bound) -> str:
    if not bound.applies:
        return "no bound"
    if bound.vacuous:
        return "1, vacuous"
    if bound.value is None or bound.total is None:
        return "terms missing"
    if any(caveat.unmet for caveat in bound.caveats):
        return f"unproved: {figure(bound.total, digits=4)}"
    return f"<= {figure(bound.value)}"


@dataclass(frozen=True)
class SampleSize:
    """The least rows per sample for one variant.

    Attributes:
        k: None where no sample size will do.
        reason: What sets k, or why there is none.
        bound: The variant evaluated afresh at k, as a check.
    """

    k: int | None
    reason: str
    bound: Bound | None


@dataclass(frozen=True)
class Plan(ByVariant[SampleSize]):
    """A `SampleSize` per variant of Theorem 3.2."""

    slack: float

    def __repr__(self) -> str:
        sizes = ", ".join(f"{key}: k={size.k}" for key, size in self.variants.items())
        return f"Plan(slack={self.slack}, {sizes})"

    def report(self) -> list[Block]:
        rows, remarks = [], []
        for key, size in self.variants.items():
            if size.k is None or size.bound is None or size.bound.slack is None:
                rows.append([LABELS[key], "none", "", ""])
                remarks.append(f"{LABELS[key]}: {size.reason}.")
            else:
                k, slack = count_or_figure(size.k, "up"), figure(size.bound.slack)
                rows.append([LABELS[key], k, slack, size.reason])
                remarks.append(f"{LABELS[key]}: {size.bound.verdict}.")
        meaning = (
            "The slack is the part of the bound that shrinks with k. The source risk, lambda* and "
            "the terms in the moment gap and eps come on top."
        )
        return [
            Heading(
                f"Rows per sample for a slack of {figure(self.slack, digits=15)}, "
                f"at {inputs_text(self.setting)}"
            ),
            Table(("", "least k", "slack there", "set by"), rows, "lrrl"),
            *remark_blocks(*remarks),
            _risk_formula(["source risk", "joint risk", "moment gap", "entropy gap", "slack"]),
            *remark_blocks(meaning, *self._assumption_lines()),
        ]
