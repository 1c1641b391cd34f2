"""The one result type for bounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from momentbounds.core.result import Block, Formula, Heading, Result, Table, remark_blocks
from momentbounds.core.rounding import figure

Verdict = Literal["holds", "fails", "open", "undecided"]


def _in_full_if_whole(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 and abs(value) < 1e15 else figure(value)


@dataclass(frozen=True)
class Term:
    """One summand of a bound.

    While an input is missing, `value` is None and the term is `coefficient` times `symbol`.
    """

    name: str
    value: float | None
    coefficient: float | None = None
    symbol: str | None = None

    def __str__(self) -> str:
        if self.value is not None:
            return _in_full_if_whole(self.value)
        if self.coefficient is None or self.coefficient == 1:
            return f"{self.symbol}"
        return f"{figure(self.coefficient)} {self.symbol}"


@dataclass(frozen=True)
class Condition:
    """`left <= right` (or `>=`), with each side rounded against the condition.

    The verdict is "open" while an input is missing; that side is then None. It is "undecided"
    when the sides are too close or too large to tell apart, which counts as not met.
    """

    name: str
    left_text: str
    relation: Literal["<=", ">="]
    right_text: str
    left: float | None
    right: float | None
    verdict: Verdict

    @property
    def unmet(self) -> bool:
        return self.verdict in ("fails", "undecided")

    def __str__(self) -> str:
        right = self.right_text if self.right is None else figure(self.right)
        return f"{self.left_text} {self.relation} {right}"

    def with_actual(self) -> str:
        """The requirement, followed by the value that it met or missed."""
        return str(self) if self.left is None else f"{self} (it is {figure(self.left)})"


def inputs_text(inputs: Mapping[str, Any]) -> str:
    def shown(value: float | tuple[float, ...]) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(shown, value))})"
        return min(figure(value, digits=15), str(value), key=len)

    return ", ".join(f"{name} = {shown(value)}" for name, value in inputs.items())


@dataclass(frozen=True, repr=False)
class Bound(Result):
    """A statement at given inputs. Every figure is rounded to the safe side.

    Attributes:
        value: The figure to quote, under `assumptions`. None until every input is given. It is
            the trivial bound where a condition or caveat is not met, or the terms add up to more.
            A formula (relation "=") has no trivial value, so it gives None there.
        total: The plain sum of the terms, whether or not the conditions hold.
        slack: The sum of the terms that depend on the sample size.
        applies: False when a condition is not met, or the statement is false as printed. Open
            conditions still have to be met.
        vacuous: The known terms alone reach the trivial bound.
        caveats: Conditions that the proof needs, but the printed statement leaves out.
    """

    name: str
    title: str
    quantity: str
    relation: Literal["<=", ">=", "="]
    value: float | None
    total: float | None
    slack: float | None
    applies: bool
    vacuous: bool
    false_as_printed: bool
    erratum: str | None
    terms: tuple[Term, ...]
    conditions: tuple[Condition, ...]
    caveats: tuple[Condition, ...]
    constants: Mapping[str, float]
    inputs: Mapping[str, Any]
    assumptions: tuple[str, ...]
    latex: str

    def term(self, name: str) -> Term:
        return {term.name: term for term in self.terms}[name]

    def condition(self, name: str) -> Condition:
        return {condition.name: condition for condition in self.conditions}[name]

    @property
    def verdict(self) -> str:
        """Whether the bound applies, in words that name any condition in the way."""
        if self.false_as_printed:
            return f"is false as printed (erratum {self.erratum}), and is shown only for comparison"
        if unmet := [each.with_actual() for each in self.conditions if each.unmet]:
            return f"does not apply: it needs {' and '.join(unmet)}"
        words = "applies"
        if pending := [str(each) for each in self.conditions if each.verdict == "open"]:
            words += f" if {' and '.join(pending)}"
        if self.vacuous:
            words += ", but is vacuous"
        if unproved := [each.with_actual() for each in self.caveats if each.unmet]:
            words += f"; as printed only, since its proof needs {' and '.join(unproved)}"
        return words

    def __repr__(self) -> str:
        return f"Bound({self.name!r}, value={self.value}, slack={self.slack}, {self.verdict})"

    def report(self) -> list[Block]:
        text = f"{self.quantity} {self.relation} {' + '.join(map(str, self.terms))}"
        sections = {
            "Terms": [(term.name, str(term)) for term in self.terms],
            "Conditions": [
                (each.name, f"{each.with_actual()}: {each.verdict}") for each in self.conditions
            ],
            "Constants": [(name, figure(value)) for name, value in self.constants.items()],
        }
        rows = [row for name, part in sections.items() if part for row in [(name,), *part]]
        lines = [f"The {'formula' if self.relation == '=' else 'bound'} {self.verdict}."]
        if self.total is not None and self.total != self.value:
            lines.append(f"Its terms add up to {figure(self.total)}.")
        if self.value is not None:
            lines.append(
                f"Safe to quote: {self.quantity} {self.relation} {_in_full_if_whole(self.value)}."
            )
        lines += [f"Assumes: {assumption}" for assumption in self.assumptions]
        inputs = inputs_text(self.inputs)
        return [
            Heading(f"{self.title} at {inputs}" if inputs else self.title),
            Formula(text, self.latex),
            Table((), rows),
            *remark_blocks(*lines),
        ]
