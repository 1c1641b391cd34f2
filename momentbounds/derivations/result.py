"""A derivation, its report and its LaTeX."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from momentbounds.core.report import Block, Formula, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.symbolic.steps import Step
from momentbounds.symbolic.symbols import Expr

#: What is mathematics in a sentence: lone letters, subscripted ones, Greek names and relations.
_ATOM = r"(?:\b(?:[A-Za-z]_[A-Za-z0-9]|delta|eps|[b-zC])\b(?<!'s)(?<!-c)|\b\d+\b(?!\.\d))"
_MATHEMATICS = re.compile(rf"{_ATOM}(?: (?:<=|>=|=|>) {_ATOM})*")
_MACROS = {"<=": r"\le", ">=": r"\ge", "delta": r"\delta", "eps": r"\varepsilon", "c": r"c_\infty"}


@dataclass(frozen=True)
class Derivation(Result):
    """Steps from the thesis's definitions to one of its constants.

    Attributes:
        m: The order at which the results are worked out. The steps are for every order.
        steps: Each has a `claim` in SymPy, a `reason`, and in `checked` how it was checked.
        results: All that was derived, by name, as SymPy expressions.
    """

    name: str
    title: str
    m: int | None
    steps: tuple[Step, ...]
    results: Mapping[str, Expr]
    _conclusions: Mapping[str, Formula] = field(repr=False)
    _table: Table | None = field(repr=False)
    _remarks: tuple[str, ...] = field(repr=False)

    _derived: ClassVar[tuple[str, ...]] = ("result", "verified", "table")

    @property
    def result(self) -> Expr:
        """The first of the `results`."""
        return next(iter(self.results.values()))

    @property
    def verified(self) -> bool:
        """Whether no machine check fails. It says nothing about the cited steps."""
        return all(step.holds is not False for step in self.steps)

    @property
    def table(self) -> list[dict[str, str]]:
        """The rows of the report's table, if it has one."""
        if self._table is None:
            return []
        return [dict(zip(self._table.header, row, strict=True)) for row in self._table.rows]

    def _tally(self) -> str:
        if failed := [str(n) for n, step in enumerate(self.steps, 1) if step.holds is False]:
            return f"NOT verified. The check fails at step {', '.join(failed)}."
        words = {
            "proved": "proved by machine",
            "range": "checked on a range",
            "cited": "cited",
            "definition": "defining a name",
        }
        kinds = [step.kind for step in self.steps]
        counts = (f"{kinds.count(kind)} {text}" for kind, text in words.items() if kind in kinds)
        return f"Of the {len(kinds)} steps: {', '.join(counts)}."

    def _named_results(self) -> Iterator[Formula]:
        for name, formula in self._conclusions.items():
            label = name.replace("_", r"\_")
            tex = rf"\texttt{{{label}}}\colon\quad {formula.latex}"
            named = formula.text.startswith(f"{name} ")
            yield formula if named else Formula(f"{name}: {formula.text}", tex)

    def report(self) -> list[Block]:
        blocks: list[Block] = [Heading(self.title)]
        for number, step in enumerate(self.steps, 1):
            blocks.append(Paragraph(f"{number}. {step._caption}"))
            blocks.append(Formula(step.text, step.latex))
        blocks.append(Heading(self._outcome))
        blocks += self._named_results()
        blocks += [] if self._table is None else [self._table]
        return blocks + remark_blocks(self._tally(), *self._remarks)

    @property
    def _outcome(self) -> str:
        return "Results" if self.m is None else f"Results at m = {self.m}, rounded to the safe side"

    def latex(self) -> str:
        """The steps and the results as LaTeX for the body of a document. Needs amsmath."""
        lines = [rf"\subsection*{{{_prose(self.title)}}}", r"\begin{enumerate}"]
        for step in self.steps:
            lines.append(
                rf"\item {{\raggedright\textbf{{{_prose(step.source)}.}} {_prose(step.reason)} "
                rf"\emph{{[{_prose(step.checked)}]}}"
            )
            lines.append(rf"\[ {step.latex} \]\par}}")
        lines += [r"\end{enumerate}", rf"\subsubsection*{{{_prose(self._outcome)}}}"]
        lines += [rf"\[ {formula.latex} \]" for formula in self._named_results()]
        if self._table is not None:
            lines += _tabular(self._table)
        remarks = " ".join(map(_prose, (self._tally(), *self._remarks)))
        return "\n".join([*lines, rf"{{\raggedright {remarks}\par}}"])


def _prose(text: str) -> str:
    """One of our own sentences as LaTeX."""

    def typeset(found: re.Match[str]) -> str:
        words = found[0].split()
        return found[0] if found[0].isdigit() else f"${' '.join(_MACROS.get(w, w) for w in words)}$"

    return _MATHEMATICS.sub(typeset, text).replace("Levy", r"L\'evy").replace("[0, 1]", "$[0, 1]$")


def _tabular(table: Table, rows_per_piece: int = 25) -> list[str]:
    """The table in pieces, since a tabular cannot run over the end of a page."""
    lines = []
    for first in range(0, len(table.rows), rows_per_piece):
        rows = table.rows[first : first + rows_per_piece]
        lines += [
            rf"\begin{{center}}\begin{{tabular}}{{{table.align}}}",
            " & ".join(map(_prose, table.header)) + r" \\ \hline",
            *(" & ".join(map(_number, row)) + r" \\" for row in rows),
            r"\end{tabular}\end{center}",
        ]
    return lines


def _number(text: str) -> str:
    return "$" + re.sub(r"e(.+)", r" \\cdot 10^{\1}", text) + "$"
