"""An argument in steps: its report, how it is built, and the machine checks of each claim.

A check that gives False means only "not shown".
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import sympy
from sympy import factorial
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef, UndefinedFunction

from momentbounds.core.result import (
    Block,
    Formula,
    Heading,
    Paragraph,
    Result,
    Table,
    fields_data,
    remark_blocks,
    to_html,
)
from momentbounds.symbolic.enclosure import Encloser, at_most
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import RELATION_LATEX, latex, plain_text, prose

#: Claims that the machine cannot prove are checked up to this order.
LAST_CHECKED = 10
#: The order that was asked for is checked too, up to here. Beyond, that would take minutes.
_LAST_ADDED = 25
_FOR_ALL_M = "for all m >= 2"
_above_two = sympy.Dummy("above_two", integer=True, nonnegative=True)
_below_end = sympy.Dummy("below_end", integer=True, nonnegative=True)

_prose = partial(prose, symbols={"eps": r"\varepsilon", "c": r"c_\infty"})


@dataclass(frozen=True)
class Method:
    """How a claim is checked. `confirms` sees the claim itself, so it notices a changed one."""

    kind: Literal["proved", "range", "cited", "definition"]
    text: str
    confirms: Callable[[Expr], bool] | None = field(default=None, compare=False, repr=False)


_CITED = Method("cited", "cited, not checked by machine")
_DEFINITION = Method("definition", "a definition, with nothing to check")


@dataclass(frozen=True)
class Step:
    """A claim and why it holds.

    Attributes:
        claim: A SymPy relation: `claim.lhs` is equal to `claim.rhs`, or at most that.
        source: Where it stands in the papers, or what it is called.
    """

    claim: Expr
    reason: str
    source: str = ""
    _method: Method = field(default=_CITED, repr=False)

    _derived: ClassVar[tuple[str, ...]] = ("text", "latex", "kind", "checked", "holds")

    @property
    def kind(self) -> str:
        """One of "proved", "range", "cited" and "definition"."""
        return self._method.kind

    @cached_property
    def holds(self) -> bool | None:
        """Whether the machine confirms the claim. None for a citation or a definition."""
        confirms = self._method.confirms
        return None if confirms is None else bool(confirms(self.claim))

    @property
    def checked(self) -> str:
        """How the claim was checked, in words. Reading it runs the check."""
        return ("FAILED: could not be " if self.holds is False else "") + self._method.text

    @property
    def _relation(self) -> str:
        return "=" if self.claim.is_Equality else str(self.claim.rel_op)

    @property
    def text(self) -> str:
        return f"{plain_text(self.claim.lhs)} {self._relation} {plain_text(self.claim.rhs)}"

    @property
    def latex(self) -> str:
        return f"{latex(self.claim.lhs)} {RELATION_LATEX[self._relation]} {latex(self.claim.rhs)}"

    def to_dict(self) -> dict[str, Any]:
        """The public fields as strict JSON."""
        data = fields_data(self)
        return data | {"claim": re.sub(r"\bE\b", "e", data["claim"])}

    def _repr_html_(self) -> str:
        return to_html([Paragraph(self._caption), Formula(self.text, self.latex)])

    @property
    def _caption(self) -> str:
        return f"{self.source}. {self.reason} [{self.checked}]"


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


class _Quantity(AppliedUndef):
    def _spelt(self, template: str, printer: Any) -> str:
        return re.sub(r"#(\d)", lambda place: printer._print(self.args[int(place[1])]), template)

    def _sympystr(self, printer: Any) -> str:
        return self._spelt(self.text, printer)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name = self._spelt(self.tex, printer)
        return name if exp is None else f"{{{name}}}^{{{exp}}}"


def quantity(name: str, tex: str, text: str = "", *, signed: bool = False) -> Any:
    """A function that prints as a name, so that calculus still sees what it depends on.

    In `text` and `tex`, #0 stands for the first argument.
    """
    facts = {"real" if signed else "nonnegative": True}
    return UndefinedFunction(name, bases=(_Quantity,), text=text or name, tex=tex, **facts)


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
        return self.add(claim, source, reason, _CITED)

    def define(self, name: Expr, value: Expr, source: str, reason: str) -> Expr:
        return self.add(eq(name, value), source, reason, _DEFINITION)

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
        method = self.proved_from(premises, partial(follows, premises))
        return self.add(claim, source, reason, method)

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
        text = f"proved by machine {_FOR_ALL_M}, by putting it back in"
        method = Method("proved", text, partial(solves, equation, unknown))
        return self.add(eq(name, root), source, reason, method)

    def proved_from(self, premises: Iterable[Expr], confirms: Callable[[Expr], bool]) -> Method:
        claims = [step.claim for step in self.steps]
        *others, last = sorted({claims.index(premise) + 1 for premise in premises})
        listed = f"steps {', '.join(map(str, others))} and {last}" if others else f"step {last}"
        return Method("proved", f"proved by machine {_FOR_ALL_M}, given {listed}", confirms)

    def on_range(
        self,
        points: Callable[[int], Iterable[Mapping[Expr, Expr]]] = lambda order: [{m: order}],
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


def is_product(ratios: Expr, claim: Expr) -> bool:
    """Whether the claim is a product of inequalities, whose sides have the quotient `ratios`."""
    return nonnegative(claim.gts) and identical(claim.lts / claim.gts, ratios)


def solves(equation: Expr, unknown: Expr, claim: Expr) -> bool:
    return identical(*(side.xreplace({unknown: claim.rhs}) for side in equation.args))


def le(left: Expr, right: Expr) -> Expr:
    return sympy.Le(left, right, evaluate=False)


def eq(left: Expr, right: Expr) -> Expr:
    return sympy.Eq(left, right, evaluate=False)


def _sides(claim: Expr) -> tuple[Expr, ...]:
    """The two sides of an equation, or the smaller and the larger side of an inequality."""
    return (claim.lhs, claim.rhs) if claim.is_Equality else (claim.lts, claim.gts)


def cancelled(product: Expr) -> Expr:
    """Cancels the powers and factorials of a product."""
    powers, factorials = product.as_independent(factorial, as_Add=False)
    split = sympy.expand_power_exp(sympy.expand_power_base(powers))
    return sympy.factor(sympy.powsimp(split) * sympy.combsimp(factorials))


def nonnegative(expression: Expr) -> bool:
    """Proves the sign for all m >= 2, from the signs that the other symbols declare."""
    shifted = expression.xreplace({m: _above_two + 2})
    return bool(shifted.is_nonnegative or sympy.factor(shifted).is_nonnegative)


def identical(left: Expr, right: Expr) -> bool:
    if left == right:
        return True
    # `simplify` can search for minutes where the sides differ, so settle plain cases first.
    if (ratio := sympy.factor_terms(left) / sympy.factor_terms(right)).is_Rational:
        return bool(ratio == 1)
    if nonnegative(left) and nonnegative(right) and cancelled((left / right) ** 2) == 1:
        return True
    return bool(sympy.simplify((left - right).doit().rewrite(factorial)) == 0)


def _by_algebra(cases: Sequence[Mapping[Expr, Expr]], claim: Expr) -> bool:
    def confirms(left: Expr, right: Expr) -> bool:
        if claim.is_Equality:
            return identical(left, right)
        if nonnegative(right - left):
            return True
        logs = sympy.expand_log(sympy.log(right) - sympy.log(left))
        return bool(left.is_positive and right.is_positive and nonnegative(logs))

    return all(confirms(*(side.xreplace(case) for side in _sides(claim))) for case in cases)


def by_algebra(scope: str = _FOR_ALL_M, *cases: Mapping[Expr, Expr]) -> Method:
    """An identity or a sign. Together the `cases`, which are substitutions, must cover `scope`."""
    return Method("proved", f"proved by machine {scope}", partial(_by_algebra, cases or ({},)))


def at_most_one_from(fraction: Expr, first: int) -> bool:
    """Proves that a rational function of m is at most 1 for all m >= `first`.

    It suffices that the denominator, and its excess over the numerator, have no negative
    coefficient as polynomials in m - `first`.
    """
    if not fraction.is_rational_function(m):
        return False
    top, bottom = (part.subs(m, m + first) for part in sympy.fraction(sympy.together(fraction)))
    enclose, zero = Encloser({}), Fraction(0)
    coefficients = [a for part in (bottom, bottom - top) for a in sympy.Poly(part, m).all_coeffs()]
    positive = at_most(enclose(bottom.subs(m, 0)), zero) is False
    return positive and all(at_most(zero, enclose(a)) for a in coefficients)


def growth(ratio: Expr) -> Expr:
    """The factor by which the square of `ratio` changes from m to m + 1."""
    return (ratio.subs(m, m + 1) / ratio) ** 2


def growth_limit(ratio: Expr) -> Expr:
    """`growth`, or a rational function above it: one that gives away (m/(m+1))^(2m) < 1."""
    factor = cancelled(growth(ratio))
    if factor.is_rational_function(m):
        return factor
    return cancelled(growth(ratio) * (m + 1) ** (2 * m) / m ** (2 * m))


def _by_induction(first: int, claim: Expr) -> bool:
    ratio = claim.lts / claim.gts
    cases = (Encloser({m: Fraction(order)})(ratio) for order in range(2, first + 1))
    return (
        all(map(nonnegative, claim.args))
        and all(at_most(case, Fraction(1)) for case in cases)
        and at_most_one_from(growth_limit(ratio), first)
    )


def by_induction(first: int) -> Method:
    text = f"proved by machine {_FOR_ALL_M}, in intervals up to m = {first} and then by induction"
    return Method("proved", text, partial(_by_induction, first))


def _rises(expression: Expr, part: Expr, ends: Mapping[Expr, Expr]) -> bool:
    """Proves that `expression` never falls as `part` grows. `ends` counts indices from the top."""

    def signed(factor: Expr) -> bool:
        return nonnegative(factor) or any(
            nonnegative(factor.xreplace({i: e})) for i, e in ends.items()
        )

    if expression == part or part not in sympy.preorder_traversal(expression):
        return True
    if isinstance(expression, sympy.Sum):
        tops = {index: last - _below_end for index, _, last in expression.limits}
        fixed = not any(part in sympy.preorder_traversal(each) for each in expression.limits)
        return fixed and _rises(expression.function, part, {**ends, **tops})
    if expression.is_Pow:
        base, power = expression.args
        return signed(base) and signed(power) and not power.has(part) and _rises(base, part, ends)
    if expression.is_Mul:
        moving = [factor for factor in expression.args if part in sympy.preorder_traversal(factor)]
        # A single moving factor may have either sign.
        if not all(signed(factor) for factor in expression.args if [factor] != moving):
            return False
    elif not (expression.is_Add or isinstance(expression, sympy.exp)):
        return False
    return all(_rises(argument, part, ends) for argument in expression.args)


def substituted(expression: Expr, premises: Sequence[Expr]) -> Expr:
    """`expression` with the left side of each premise, in turn, replaced by its right side."""
    for premise in premises:
        expression = expression.xreplace({premise.lhs: premise.rhs})
    return expression


def follows(premises: Sequence[Expr], claim: Expr) -> bool:
    """Proves `claim` by putting the premises into its left side, which must rise with each."""
    if not all(isinstance(each, sympy.Eq | sympy.Le) for each in (claim, *premises)):
        return False
    expression = claim.lhs
    for premise in premises:
        if not premise.is_Equality and (
            claim.is_Equality or not _rises(expression, premise.lhs, {})
        ):
            return False
        expression = substituted(expression, [premise])
    return identical(expression, claim.rhs)


def holds_at(
    points: Sequence[Mapping[Expr, Expr]], definitions: Sequence[Expr], claim: Expr
) -> bool:
    """Checks `claim` at each point: an equation exactly, and an inequality in intervals."""
    sides = _sides(claim)
    for definition in reversed(definitions):
        formula = sympy.Lambda(definition.lhs.args, definition.rhs)
        sides = tuple(side.replace(definition.lhs.func, formula) for side in sides)
    for point in points:
        left, right = (worked_out(side.subs(point)) for side in sides)
        if claim.is_Equality:
            if sympy.expand(left - right) != 0:
                return False
        elif not at_most(Encloser({})(left), Encloser({})(right)):
            return False
    return bool(points)


def worked_out(expression: Expr) -> Expr:
    """A far quicker `doit` for polynomials and finite sums. It leaves open-ended sums alone."""
    if isinstance(expression, sympy.Integral):
        variable, low, high = expression.limits[0]
        integral = sympy.Poly(worked_out(expression.function), variable).integrate()
        return integral.eval(high) - integral.eval(low)
    if isinstance(expression, sympy.Derivative):
        ((variable, order),) = expression.variable_count
        return sympy.Poly(worked_out(expression.expr), variable).diff((variable, order)).as_expr()
    if isinstance(expression, sympy.Sum):
        *inner, (index, first, last) = expression.limits
        if not (first.is_Integer and last.is_Integer):
            return expression
        term = sympy.Sum(expression.function, *inner) if inner else expression.function
        indices = map(sympy.Integer, range(first, last + 1))
        return sympy.Add(*(worked_out(term.xreplace({index: at})) for at in indices))
    if isinstance(expression, ExprWithLimits):
        return expression.doit()
    if not expression.has(sympy.Derivative, ExprWithLimits):
        return expression
    return expression.func(*map(worked_out, expression.args))
