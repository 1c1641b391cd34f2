"""A chain of inequalities and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from momentbounds.chains.examples import NOTATION, Example
from momentbounds.core.report import Block, Formula, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.symbolic.steps import Step
from momentbounds.symbolic.symbols import Expr


@dataclass(frozen=True, kw_only=True)
class Link(Step):
    """One inequality of a chain. `value` is the bound on `bounded` after this step.

    `example` is the best known pair for this inequality alone, in a setting of its own. Where there
    is none, `no_example` says why.
    """

    bounded: str
    by: str
    needs: tuple[str, ...]
    value: float | None
    example: Example | None = None
    no_example: str | None = None

    _derived: ClassVar[tuple[str, ...]] = (*Step._derived, "formula")

    @property
    def formula(self) -> str:
        """The same as `text`."""
        return self.text


@dataclass(frozen=True)
class Chain(Result):
    """A bound on the metric `bounded` in terms of the metric `by`.

    Attributes:
        value: The bound where `by` is at most `given`, rounded up. None without `given`, or
            unless the chain applies.
        applies: The setting meets every condition of the chain.
        steps: Empty where no inequality leads from `by` to `bounded`.
        conditions: Everything that the chain needs.
        missing: What the setting lacks for it.
        zolotarev: The thesis's derivation, for moments in terms of the Levy distance.
    """

    bounded: str
    by: str
    given: float | None
    setting: Mapping[str, float]
    value: float | None = None
    applies: bool = False
    vacuous: bool = False
    steps: tuple[Link, ...] = ()
    formula: str | None = None
    latex: str | None = None
    constants: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    zolotarev: tuple[Step, ...] = ()
    _expression: Expr | None = field(default=None, repr=False)

    @property
    def expression(self) -> Expr | None:
        """The composed bound in SymPy, where the symbol named x is the known distance."""
        return self._expression

    def document(self) -> str:
        """The steps, the composed bound and any derivation, as LaTeX. Needs amsmath."""
        parts = [f"% {note}" for note in self.notes]
        parts += [f"% {step.source}\n\\[ {step.latex} \\]" for step in self.steps]
        if self.latex is not None:
            parts.append(f"% Together\n\\[\n{self.latex}\n\\]")
        parts += [f"% {s.source}. {s.reason}\n\\[ {s.latex} \\]" for s in self.zolotarev]
        return "\n".join(parts)

    def report(self) -> list[Block]:
        setting = ", ".join(f"{name} = {figure(value)}" for name, value in self.setting.items())
        title = f"{self.bounded} in terms of {self.by}" + (f", at {setting}" if setting else "")
        if self.formula is None or self.latex is None:
            return [Heading(title), *remark_blocks(*self.notes)]
        lines = [f"Where {constant}." for constant in self.constants]
        lines.append(f"Needs: {'; '.join(self.conditions) or 'nothing'}.")
        return [
            Heading(title),
            self._table(),
            Formula(self.formula, self.latex),
            *remark_blocks(*lines, *self.notes, *self._outcome()),
            *self._examples(),
            *self._derivation(),
        ]

    def _table(self) -> Table:
        header = ["Step", "source", "needs"]
        rows = [[step.formula, step.source, ", ".join(step.needs) or "-"] for step in self.steps]
        if self.value is None:
            return Table(header, rows)
        values = ["" if step.value is None else figure(step.value) for step in self.steps]
        rows = [[*row, value] for row, value in zip(rows, values, strict=True)]
        return Table([*header, "at most"], rows, "lllr")

    def _outcome(self) -> list[str]:
        if self.given is None:
            return []
        premise = f"{self.by} <= {figure(self.given, digits=15)}"
        if self.value is None:
            return [f"No chain applies at {premise}. The nearest lacks: {'; '.join(self.missing)}."]
        vacuous = ", which is vacuous" if self.vacuous else ""
        return [f"If {premise}, then {self.bounded} <= {figure(self.value)}{vacuous}."]

    def _examples(self) -> list[Block]:
        known = [step.example for step in self.steps if step.example]
        kinds = {side.kind for each in known for side in (each.p, each.q)}
        lines = [line for step in self.steps for line in _example_lines(step)]
        caveat = "A ratio is the left side over the bound"
        if any(each.setting for each in known):
            caveat += ", and belongs to the example's setting, which may not be yours"
        notation = "; ".join(" ".join(each) for kind, each in NOTATION.items() if kind in kinds)
        several = " A chain of sharp steps need not be sharp." * (len(self.steps) > 1)
        search = f"momentbounds worst-case {self.bounded} {self.by}"
        reading = [f"{notation}.", f"{caveat}.{several}"] if known else []
        if len(known) == len(self.steps):
            reading.append(f"To search in your own setting, give its options to: {search}")
        paragraphs = (Paragraph("\n".join(each)) for each in (lines, reading) if each)
        return [Heading("Best known examples"), *paragraphs]

    def _derivation(self) -> list[Block]:
        if not self.zolotarev:
            return []
        blocks: list[Block] = [Heading("The thesis's chain through the Zolotarev distance")]
        for step in self.zolotarev:
            blocks += [Paragraph(f"{step.source}. {step.reason}"), Formula(step.text, step.latex)]
        return blocks


def _example_lines(step: Link) -> list[str]:
    name, example = f"{step.bounded} by {step.by}", step.example
    if example is None:
        return [f"{name}: no example. {step.no_example or ''}".rstrip()]
    setting = f" at {example.setting_text}" if example.setting else ""
    sharp = f"sharp ({example.sharp})" if example.sharp else "not known to be sharp"
    return [f"{name}: ratio {figure(example.ratio)}{setting}, {sharp}.", f"Pair: {example.text}."]
