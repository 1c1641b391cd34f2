"""Builds a derivation: each conclusion is computed from the claims before it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sympy
from sympy.core.function import AppliedUndef, UndefinedFunction

from momentbounds.core.report import Table
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.proving import eq, follows, holds_at, identical, le, substituted
from momentbounds.symbolic.steps import CITED, DEFINITION, Method, Step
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
