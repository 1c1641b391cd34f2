"""The four variants of Theorem 3.2, which `evaluate` and `plan` set side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic, TypeVar

from momentbounds.core.bound import inputs_text
from momentbounds.core.errors import InputError
from momentbounds.core.report import Formula
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.core.validate import Number, failure_probability, one_of
from momentbounds.symbolic import parameters
from momentbounds.symbolic.constants import C_cmd, K_m, class_limits
from momentbounds.symbolic.evaluation import plain_number
from momentbounds.symbolic.parameters import cmd, d, gap, gap_l2, m
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import learning_bound
from momentbounds.symbolic.symbols import Expr, Parameter, Root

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

#: (norm that a statement uses, measure that is known) -> factor that makes it an upper bound.
_NORM_FACTORS: dict[tuple[Parameter, Parameter], Expr] = {
    (gap, gap_l2): Root(d * m),
    (gap, cmd): C_cmd,
    (gap_l2, gap): 1,
    (gap_l2, cmd): K_m,
}


def complete_setting(values: Mapping[str, Number | None]) -> dict[str, Fraction]:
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


def shown_setting(setting: Mapping[str, Fraction]) -> dict[str, float]:
    return {name: plain_number(value) for name, value in setting.items()}


def values_for(statement: Statement, setting: Mapping[str, Fraction]) -> dict[str, Fraction]:
    return {name: value for name, value in setting.items() if name in statement.parameters}


def in_terms_of(statement: Statement, measure: Parameter) -> Statement:
    """`statement` with its moment gap bounded by another measure of that gap."""
    norm = gap if gap.name in statement.parameters else gap_l2
    if norm == measure:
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


Each = TypeVar("Each")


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

    def _setting_text(self) -> str:
        return inputs_text(self.setting)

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


def risk_formula(terms: Sequence[str]) -> Formula:
    """The bound as a sum of named terms, typeset on two lines so that it fits a narrow window."""
    words, half = [rf"\text{{{term}}}" for term in terms], len(terms) // 2
    first, second = " + ".join(words[:half]), " + ".join(words[half:])
    return Formula(
        f"target risk <= {' + '.join(terms)}",
        rf"\begin{{aligned}} \text{{target risk}} \le {{}} & {first} \\ & + {second} "
        r"\end{aligned}",
    )
