"""`evaluate`: Theorem 3.2 in its variants, term by term.

    target risk <= source risk + VC + joint risk + moment gap + moment sampling + entropy gap

S13 has terms in the smoothness and the columns' dependence in place of the entropy gap.
The terms and conditions of each variant are a `Statement` in symbolic/statements/learning_bound.py.
`Statement.evaluate` encloses them in intervals, and rounds each figure to the safe side.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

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
from momentbounds.core.rounding import figure
from momentbounds.core.validate import (
    Number,
    checked_options,
    failure_probability,
    one_of,
)
from momentbounds.symbolic import parameters
from momentbounds.symbolic.constants import C_cmd, C_m, N_m, class_limits
from momentbounds.symbolic.evaluation import Point, plain_number
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import learning_bound
from momentbounds.symbolic.statements.common import ENOUGH_FOR_VC
from momentbounds.symbolic.symbols import Parameter, Root
from momentbounds.symbolic.typeset import document

VARIANTS = {
    "as_stated": learning_bound.AS_STATED,
    "worked_example": learning_bound.WORKED_EXAMPLE,
    "sharper_repair": learning_bound.SHARPER_REPAIR,
    "s4": learning_bound.S4,
    "s13": learning_bound.S13,
}
LABELS = {key: key.replace("_", " ") if "_" in key else key.upper() for key in VARIANTS}

#: Section 4.4.1's limits on smoothness, and the least order at which Lemma 3.8 accepts them.
_EXAMPLE_LIMITS = (5, 10)
_EXAMPLE_ORDER = 5
_REQUIRED = ("k", "d", "vc", "delta")

#: Users copy the two norms of a gap as rounded figures, so the two may disagree by this factor.
_ROUNDING_ALLOWANCE = Fraction(101, 100)
#: (norm that a statement uses, measure that is known) -> factor that makes it an upper bound.
_NORM_FACTORS = {
    ("gap", "gap_l2"): Root(parameters.d * parameters.m),  # Cauchy-Schwarz
    ("gap", "cmd"): Root(parameters.d) * C_m,  # S8
    ("gap_l2", "gap"): 1,
    ("gap_l2", "cmd"): N_m,  # S8
}
#: These keep the factor of Eq. 4.21 on the CMD, as the thesis has it.
_AS_IN_THE_THESIS = ("as_stated", "worked_example")
_COEFFICIENT_DIGITS = 5
#: Four columns this wide fit on a line, with a narrower one for S13, which has only terms.
_CELL_WIDTH = 15
_OPEN_TERMS = {
    "source risk": "risk_p, the risk on the source sample (`source_risk=`)",
    "joint risk": "lambda*, the best classifier's source plus target risk (`lambda_star=`)",
    "moment gap": "the gap between the samples' moments (`gap=`, `gap_l2=` or `cmd=`)",
    "entropy gap": "eps, in nats, except in S13 (`epsilon=`)",
    "dependence": "in S13, tau, which is 0 for independent columns (`tau=`)",
}
SLACK = "The slack is the part that shrinks with k, and in S13 also the smoothness term."

Each = TypeVar("Each")
Setting = Mapping[str, Fraction]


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
    tau: Number | None = None,
) -> "Evaluation":
    """The thesis's learning bound, Theorem 3.2, in five variants. The last, S13, needs no epsilon.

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
        r: The order of that derivative; m by default. S13 takes 1 to m + 1, and the others 2 to m.
        source_risk: The risk on the source sample.
        gap: The l1 norm of the difference between the samples' Legendre moments.
        gap_l2: Its l2 norm, which S4 and S13 use. A norm that is not given is bounded by the other.
        cmd: The samples' central moment discrepancy, in place of the two norms.
        epsilon: A limit on each density's entropy gap, in nats: how far its entropy lies below
            the largest that its moments allow.
        lambda_star: The least sum of source and target risk that any of the classifiers has.
        tau: For S13, a limit on the KL divergence of each density from the product of its
            marginals. It is 0 for one column or independent ones.

    >>> result = evaluate(m=5, k=6.3e9)
    >>> result.as_stated.applies, round(result.worked_example.slack, 5)
    (False, 0.01474)
    """
    setting = read_setting(
        {"m": m, "k": k, "d": d, "vc": vc, "delta": delta, "c": c, "c_r": c_r, "r": r}
        | {"source_risk": source_risk, "gap": gap, "gap_l2": gap_l2, "cmd": cmd}
        | {"epsilon": epsilon, "lambda_star": lambda_star, "tau": tau}
    )
    if len(_measures(setting)) > 1:
        _check_gaps_agree(setting)
    return Evaluation(shown_setting(setting), _bounds(setting, _measures(setting)), setting)


def _measures(setting: Setting) -> list[str]:
    return [name for name in ("gap", "gap_l2", "cmd") if name in setting]


def _bounds(setting: Setting, measures: Sequence[str]) -> dict[str, Bound]:
    stated = {key: restated(key, setting, measures) for key in VARIANTS}
    return {key: Point(each, known_for(each, setting)).bound() for key, each in stated.items()}


def read_setting(values: Mapping[str, Number | None]) -> dict[str, Fraction]:
    """The given values, checked, with the default smoothness limits filled in."""
    order = int(parameters.m.domain.exact("m", values.get("m", _EXAMPLE_ORDER)))
    c, c_r = _EXAMPLE_LIMITS if order >= _EXAMPLE_ORDER else class_limits(order)
    defaults = {"c": c, "c_r": c_r, "r": order}
    setting: dict[str, Fraction] = {}
    for name, value in values.items():
        value = defaults.get(name) if value is None else value
        if value is not None or name in _REQUIRED:
            parameter = parameters.tail_r if name == "r" else getattr(parameters, name)
            setting[name] = parameter.domain.exact(name, value)
    if "delta" in setting:
        failure_probability(setting["delta"])
    if "m" in setting and setting["r"] > order + 1:
        raise InputError(
            f"no bound holds for r > m + 1: `r=` must be at most {order + 1}, not {setting['r']}"
        )
    return setting


def _check_gaps_agree(setting: Setting) -> None:
    """If no vector has both norms, one is too small, and so is the bound that uses it."""
    if "cmd" in setting:
        raise InputError("give the moment gap either as `cmd=` or as `gap=` and `gap_l2=`")
    l1, l2, entries = setting["gap"], setting["gap_l2"], setting["d"] * setting["m"]
    if l2 > _ROUNDING_ALLOWANCE * l1 or l1**2 > entries * (_ROUNDING_ALLOWANCE * l2) ** 2:
        raise InputError(
            f"no moment gap has both norms: `gap=` must be 1 to sqrt({entries}) times `gap_l2=`; "
            "check that they are not swapped, or give only one"
        )


def restated(key: str, setting: Setting, measures: Sequence[str] = ()) -> Statement:
    """The variant in these `measures` of the moment gap, or else in its own."""
    statement = VARIANTS[key]
    term, conditions = statement.terms["moment gap"], dict(statement.conditions)
    if key == "s13" and not _measures(setting):
        term = learning_bound.S13_LINEAR_GAP
    elif "gap" in measures and setting["d"] > 1:
        term = learning_bound.L1_GAP_TERMS.get(key, term)
    norm = "gap" if "gap" in statement.parameters else "gap_l2"
    if measures and norm not in measures:
        (name,) = measures
        measure, factor = getattr(parameters, name), _NORM_FACTORS[norm, name]
        if name == "cmd" and key in _AS_IN_THE_THESIS:
            factor = C_cmd
        limits = {statement.parameters[norm]: factor * measure}
        term = term.xreplace({learning_bound.SUMMED_GAPS: parameters.gap, **limits})
        if threshold := conditions.get("moment threshold"):
            conditions["moment threshold"] = Requirement(measure, "<=", threshold.right / factor)
    if "smoothness" in conditions and setting["r"] < 2:
        # Lemma 3.8 has no constant here, so the conditions that use it say nothing.
        conditions = {**ENOUGH_FOR_VC, "derivative order": Requirement(parameters.r, ">=", 2)}
    return replace(statement, terms={**statement.terms, "moment gap": term}, conditions=conditions)


def shown_setting(setting: Setting) -> dict[str, float]:
    return {name: plain_number(value) for name, value in setting.items()}


def values_for(statement: Statement, setting: Setting) -> dict[str, Fraction]:
    return {name: value for name, value in setting.items() if name in statement.parameters}


def known_for(statement: Statement, setting: Setting) -> dict[Parameter, Fraction]:
    return {statement.parameters[name]: x for name, x in values_for(statement, setting).items()}


@dataclass(frozen=True)
class ByVariant(Result, Generic[Each]):
    """One answer per variant: `result.s4`, `result["s4"]`, or iterate over all five."""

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

    @property
    def s13(self) -> Each:
        """The variant that needs no entropy gap."""
        return self.variants["s13"]

    def _assumption_lines(self) -> list[str]:
        lines = [
            "All variants assume densities on the unit cube with sup|log p| <= c and an r-th "
            "derivative of log p with L2 norm at most c_r on every marginal; and two independent "
            "samples, with the features fixed beforehand. S13 assumes that each density is within "
            "a KL divergence of tau from the product of its marginals, and the others that its "
            "entropy gap is at most eps. The last three are ours, and not peer-reviewed."
        ]
        if "m" in self.setting:
            c, c_r = (figure(float(limit)) for limit in class_limits(int(self.setting["m"])))
            lines.append(
                f"The first always assumes Definition 3.2 (c = {c}, c_r = {c_r}, r = m). The "
                "others take c, c_r and r from the setting."
            )
        if self.setting.get("m") == 2:
            lines.append("At m = 2, Definition 3.2 admits only uniform marginals.")
        return lines


def risk_formula(terms: Sequence[str]) -> Formula:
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
    """A `Bound` on the target risk per variant of Theorem 3.2."""

    _exact: Setting = field(compare=False)

    _derived: ClassVar[tuple[str, ...]] = ("with_cmd",)

    @cached_property
    def with_cmd(self) -> Mapping[str, Bound]:
        """While no moment gap is given, the same bounds in terms of the CMD."""
        return {} if _measures(self._exact) else _bounds(self._exact, ["cmd"])

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{key}={each!r}' for key, each in self.variants.items())})"

    @checked_options
    def latex(self, variant: str | None = None) -> str:
        """Each variant, or one, as the general inequality and in figures. Needs amsmath."""
        chosen = list(self.variants) if variant is None else [variant]
        shown = ((self[key], restated(key, self._exact, _measures(self._exact))) for key in chosen)
        return "\n\n".join(document(statement, bound) for bound, statement in shown)

    def _terms(self) -> dict[str, Term]:
        return {term.name: term for bound in self for term in bound.terms}

    def report(self) -> list[Block]:
        verdicts = [f"{LABELS[key]}: {bound.verdict}." for key, bound in self.variants.items()]
        notes = [f"{SLACK} It is not a risk."]
        if missing := [_OPEN_TERMS[name] for name, x in self._terms().items() if x.value is None]:
            notes[0] += f" A risk bound also needs: {'; '.join(missing)}."
        return [
            Heading(f"Theorem 3.2 at {inputs_text(self.setting)}"),
            Paragraph("With probability at least 1 - delta, for every classifier of the class:"),
            risk_formula([term.name for term in self.s4.terms]),
            Paragraph("S13 has smoothness + dependence in place of the entropy gap."),
            Table(("", *LABELS.values()), self._rows(), "lrrrrr"),
            *remark_blocks(*verdicts),
            *remark_blocks(*notes, *self._assumption_lines()),
        ]

    def _rows(self) -> list[list[str]]:
        by_cmd, rows = self.with_cmd.values(), [["Terms"]]
        for name in self._terms():
            rows.append([name, *(_term_cell(bound, name) for bound in self)])
            if name == "moment gap" and by_cmd:
                rows.append([" or by the CMD", *(_term_cell(bound, name) for bound in by_cmd)])

        def condition(label: str, name: str, side: str, bounds: Iterable[Bound] = self) -> None:
            rows.append([label, *(_condition_cell(bound, name, side) for bound in bounds)])

        gap_name = self.as_stated.condition("moment threshold").left_text
        rows.append(["Conditions"])
        condition("k >= VC", "VC sample size", "neither")
        condition("k at least", "sample size", "right")
        condition(f"{gap_name} at most", "moment threshold", "right")
        if by_cmd:
            condition(" or cmd at most", "moment threshold", "right", by_cmd)
        if not 2 <= self.setting["r"] <= self.setting["m"]:
            condition("r in range", "derivative order", "neither")
        condition("h <= 1", "smoothness", "left")
        return [
            *rows,
            ["Result"],
            ["C", *(figure(x.constants["C"]) if "C" in x.constants else "-" for x in self)],
            ["applies", *map(_applies_cell, self)],
            ["slack", *map(_slack_cell, self)],
            ["target risk", *map(_risk_cell, self)],
        ]


def _term_cell(bound: Bound, name: str) -> str:
    term = next((each for each in bound.terms if each.name == name), None)
    if term is None or term.coefficient is None or term.coefficient == 1:
        return str(term or "-")
    return _fitted(term.coefficient, f"{term.symbol}", _CELL_WIDTH - 1)


def _fitted(value: float, label: str, width: int) -> str:
    text = f"{figure(value, digits=_COEFFICIENT_DIGITS)} {label}"
    return text if len(text) <= width else f"{figure(value, digits=3)} {label}"


def _condition_cell(bound: Bound, name: str, side: str) -> str:
    condition = next((each for each in bound.conditions if each.name == name), None)
    if condition is None:
        return "-"
    value = getattr(condition, side, None)
    verdict = condition.verdict.upper() if condition.unmet else condition.verdict
    return verdict if value is None else _fitted(value, verdict, _CELL_WIDTH)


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
