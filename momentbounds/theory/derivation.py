"""A derivation: how its steps are built, its report and its LaTeX."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import sympy
from sympy.core.function import AppliedUndef, UndefinedFunction

from momentbounds.core.result import (
    Block,
    Formula,
    Heading,
    Paragraph,
    Result,
    Table,
    remark_blocks,
)
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.proving import (
    CITED,
    DEFINITION,
    Method,
    Step,
    eq,
    follows,
    holds_at,
    identical,
    le,
    substituted,
)
from momentbounds.symbolic.symbols import Expr

#: Claims that the machine cannot prove are checked up to this order.
LAST_CHECKED = 10
#: The order that was asked for is checked too, up to here. Beyond, that would take minutes.
_LAST_ADDED = 25


class _Quantity(AppliedUndef):
    def _spelt(self, template: str, printer: Any) -> str:
        return re.sub(r"#(\d)", lambda place: printer._print(self.args[int(place[1])]), template)

    def _sympystr(self, printer: Any) -> str:
        return self._spelt(self.text, printer)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name = self._spelt(self.tex, printer)
        return name if exp is None else f"{{{name}}}^{{{exp}}}"


def quantity(name: str, text: str, tex: str, *, signed: bool = False) -> Any:
    """A function that prints as a name, so that calculus still sees what it depends on.

    In `text` and `tex`, #0 stands for the first argument.
    """
    facts = {"real" if signed else "nonnegative": True}
    return UndefinedFunction(name, bases=(_Quantity,), text=text, tex=tex, **facts)


@dataclass
class Argument:
    """The steps so far. Each method adds one and returns its claim.

    Attributes:
        order: The m that was asked for.
        results: The concluding claims by name, the main one first.
        unfolded: Equations for the quantities that remain on their right sides.
        lengthy: The same for quantities that stay names in print.
    """

    order: int | None = None
    steps: list[Step] = field(default_factory=list)
    results: dict[str, Expr] = field(default_factory=dict)
    unfolded: list[Expr] = field(default_factory=list)
    lengthy: list[Expr] = field(default_factory=list)
    table: Table | None = None
    remarks: tuple[str, ...] = ()

    def add(self, claim: Expr, source: str, reason: str, method: Method) -> Expr:
        self.steps.append(Step(claim, reason, source, method))
        return claim

    def cite(self, claim: Expr, source: str, reason: str) -> Expr:
        return self.add(claim, source, reason, CITED)

    def define(self, name: Expr, value: Expr, source: str, reason: str) -> Expr:
        return self.add(eq(name, value), source, reason, DEFINITION)

    def deduce(
        self,
        left: Expr,
        premises: list[Expr],
        source: str,
        reason: str,
        tidy: Callable[[Expr], Expr] = lambda right: right,
    ) -> Expr:
        """What the premises give for `left`. The check also covers what `tidy` does to it."""
        relation = eq if all(premise.is_Equality for premise in premises) else le
        claim = relation(left, tidy(substituted(left, premises)))
        return self.add(
            claim, source, reason, self.proved_from(premises, partial(follows, premises))
        )

    def specialise(
        self, premise: Expr, values: Mapping[Expr, Expr], source: str, reason: str
    ) -> Expr:
        """`premise`, with `values` for symbols that it leaves free."""
        claim = premise.func(*(side.xreplace(values) for side in premise.args), evaluate=False)
        return self.add(claim, source, reason, self.proved_from([premise], partial(_same, claim)))

    def solve(self, name: Expr, equation: Expr, unknown: Expr, source: str, reason: str) -> Expr:
        """Gives `name` to the value of `unknown` at which a power of it meets `equation`."""
        factor, power = (equation.lhs / equation.rhs).as_independent(unknown, as_Add=False)
        root = sympy.powdenest(factor ** (-1 / sympy.powdenest(power).as_base_exp()[1]))
        text = "proved by machine for all m >= 2, by putting it back in"
        method = Method("proved", text, partial(_solves, equation, unknown))
        return self.add(eq(name, root), source, reason, method)

    def proved_from(self, premises: Iterable[Expr], confirms: Callable[[Expr], bool]) -> Method:
        claims = [step.claim for step in self.steps]
        *others, last = sorted({claims.index(premise) + 1 for premise in premises})
        listed = f"steps {', '.join(map(str, others))} and {last}" if others else f"step {last}"
        return Method("proved", f"proved by machine for all m >= 2, given {listed}", confirms)

    def on_range(
        self,
        points: Callable[[int], Iterable[Mapping[Expr, int]]] = lambda order: [{m: order}],
        scope: str = "",
        definitions: Iterable[Expr] = (),
    ) -> Method:
        """A check at the `points` of each order, with the quantities in `definitions` put in."""
        orders, text = [*range(2, LAST_CHECKED + 1)], f"m = 2 to {LAST_CHECKED}"
        if self.order is not None and LAST_CHECKED < self.order <= _LAST_ADDED:
            orders, text = [*orders, self.order], f"{text} and m = {self.order}"
        distinct = {tuple(point.items()) for order in orders for point in points(order)}
        confirms = partial(holds_at, [dict(point) for point in distinct], tuple(definitions))
        return Method("range", f"checked by machine for {scope}{text}", confirms)


def _same(expected: Expr, claim: Expr) -> bool:
    return claim.func is expected.func and all(map(identical, claim.args, expected.args))


def _solves(equation: Expr, unknown: Expr, claim: Expr) -> bool:
    return identical(*(side.xreplace({unknown: claim.rhs}) for side in equation.args))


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
