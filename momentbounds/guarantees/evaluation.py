"""The result of `evaluate`, and its side-by-side report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from momentbounds.core.bound import Bound
from momentbounds.core.report import Block, Heading, Paragraph, Table
from momentbounds.core.rounding import figure
from momentbounds.guarantees.by_variant import ByVariant, risk_formula
from momentbounds.guarantees.variants import LABELS, VARIANTS
from momentbounds.symbolic import parameters
from momentbounds.symbolic.typeset import number_latex

_COEFFICIENT_DIGITS = 5
_OPEN_TERMS = {
    "source risk": "risk_p, the risk on the source sample (`source_risk=`)",
    "joint risk": "lambda*, the best classifier's source plus target risk (`lambda_star=`)",
    "moment gap": "the gap between the samples' moments (`gap=`, `gap_l2=` or `cmd=`)",
    "entropy gap": "eps, in nats (`epsilon=`)",
}


@dataclass(frozen=True)
class Evaluation(ByVariant[Bound]):
    """A `Bound` on the target risk per variant of Theorem 3.2.

    While no moment gap is given, `with_cmd` holds the same bounds in terms of the CMD.
    """

    with_cmd: Mapping[str, Bound]

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{key}={each!r}' for key, each in self.variants.items())})"

    def latex(self, variant: str | None = None) -> str:
        """Each variant, or one, as the general inequality and in figures. Needs amsmath."""
        chosen = list(self.variants) if variant is None else [variant]
        return "\n\n".join(self._variant_latex(key) for key in chosen)

    def _variant_latex(self, key: str) -> str:
        bound = self[key]
        return "\n".join(
            [
                f"% {bound.title}, at {self._setting_text()}",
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
            Heading(f"Theorem 3.2 at {self._setting_text()}"),
            Paragraph("With probability at least 1 - delta, for every classifier of the class:"),
            risk_formula([term.name for term in terms]),
            Table(("", *LABELS.values()), self._rows(), "lrrrr"),
            Paragraph("\n".join(verdicts)),
            Paragraph("\n".join(notes + self._assumption_lines())),
        ]

    def _rows(self) -> list[list[str]]:
        def row(label: str, cell: Callable[[Bound], str], by_cmd: bool = False) -> list[list[str]]:
            cells = [cell(bound) for bound in (self.with_cmd.values() if by_cmd else self)]
            return [[label, *cells]] if cells else []

        rows = [["Terms"]]
        for name in (term.name for term in self.s4.terms):
            rows += row(name, _term_cell(name))
            if name == "moment gap":
                rows += row(" or by the CMD", _term_cell(name), by_cmd=True)
        gap_name = self.as_stated.condition("moment threshold").left_text
        return [
            *rows,
            ["Conditions"],
            *row("k >= VC", _condition_cell("VC sample size", show="none")),
            *row("k at least", _condition_cell("sample size")),
            *row(f"{gap_name} at most", _condition_cell("moment threshold")),
            *row(" or cmd at most", _condition_cell("moment threshold"), by_cmd=True),
            *row("h <= 1", _condition_cell("smoothness", show="left")),
            ["Result"],
            *row("C", lambda bound: figure(bound.constants["C"])),
            *row("applies", _applies_cell),
            *row("slack", _slack_cell),
            *row("target risk", _risk_cell),
        ]


def _inputs_latex(bound: Bound) -> str:
    return ", ".join(
        f"${getattr(parameters, name).tex} = {number_latex(value, digits=15)}$"
        for name, value in bound.inputs.items()
    )


def _term_cell(name: str) -> Callable[[Bound], str]:
    def cell(bound: Bound) -> str:
        term = bound.term(name)
        if term.coefficient is None or term.coefficient == 1:
            return str(term)
        return f"{figure(term.coefficient, digits=_COEFFICIENT_DIGITS)} {term.symbol}"

    return cell


def _condition_cell(name: str, show: str = "right") -> Callable[[Bound], str]:
    def cell(bound: Bound) -> str:
        condition = next((each for each in bound.conditions if each.name == name), None)
        if condition is None:
            return "-"
        side = getattr(condition, show, None)
        verdict = condition.verdict.upper() if condition.unmet else condition.verdict
        return verdict if side is None else f"{figure(side, digits=_COEFFICIENT_DIGITS)} {verdict}"

    return cell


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
