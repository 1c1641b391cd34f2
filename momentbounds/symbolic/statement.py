"""A statement: its value, sweep, inverse, LaTeX and exact form all come from the one record.

`Record` holds the data, and `Statement` adds the methods that users call. At given values a record
is a `Point`, which works out the figures, and they are handed back as a `Bound`.
"""

from collections.abc import Mapping
from typing import Any, Literal, overload

import sympy

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Formula, Heading, Paragraph, Result, Table
from momentbounds.core.validate import Domain, Number, checked_options, one_of, refuse_unknown
from momentbounds.symbolic import typeset
from momentbounds.symbolic.evaluation import BoundArray, Point, evaluate_arrays
from momentbounds.symbolic.record import (
    Precondition,
    Record,
    by_symbol,
    is_array,
    put_in,
    read_values,
)
from momentbounds.symbolic.solving import Optimum, Search, Solution, best, solve
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import plain_text, relation_text


@checked_options
class Statement(Record, Result):
    """A theorem as data: `quantity <= sum of terms`, under its conditions and assumptions.

    Terms are SymPy expressions in `Parameter` and `Constant` symbols.

    >>> import momentbounds as mb
    >>> n = mb.Parameter("n", "rows", mb.Domain(1, integer=True), sample_size=True)
    >>> hoeffding = mb.Statement(
    ...     name="hoeffding",
    ...     title="Hoeffding's inequality at 95%",
    ...     quantity=mb.Quantity("deviation", "D", trivial=1),
    ...     terms={"sampling": sympy.sqrt(sympy.log(20) / (2 * n))},
    ... )
    >>> hoeffding.solve("n", target=0.01).value
    14979
    """

    @overload
    def evaluate(self, /, **values: Number | None) -> Bound: ...
    @overload
    def evaluate(self, /, **values: Any) -> Bound | BoundArray: ...
    def evaluate(self, /, **values: Any) -> Bound | BoundArray:
        """The bound at these values, rounded to the safe side. Others stay symbols.

        Arrays broadcast, and give a `BoundArray` with the figures at every point.
        """
        refuse_unknown(self.name, values, self.parameters)
        swept = {n: x for n, x in values.items() if is_array(x) and not self.parameters[n].listed}
        scalars = {name: x for name, x in values.items() if name not in swept}
        fixed = read_values(self.parameters, scalars, Domain.exact)
        self._check_preconditions(fixed)
        if not swept:
            return Point(self, fixed).bound()
        return evaluate_arrays(self, fixed, {self.parameters[n]: x for n, x in swept.items()})

    def _check_preconditions(self, given: Mapping[Expr, Any]) -> None:
        for each in (x for x in self.conditions.values() if isinstance(x, Precondition)):
            relation = sympy.S(each)
            used = {
                p: sympy.S(given[p])
                for p in self.parameters.values()
                if p in given and relation.has(p)
            }
            if relation.xreplace(used) is sympy.false:
                at = ", ".join(f"{parameter} = {value}" for parameter, value in used.items())
                raise InputError(f"{self.title} needs {relation}, but {relation.negated} at {at}")

    def solve(
        self,
        unknown: str,
        /,
        *,
        target: Number | None = None,
        slack: Number | None = None,
        **values: Any,
    ) -> Solution:
        """The values of `unknown` at which the statement applies and reaches a goal.

        The goal is a `target` for the whole bound, which needs every other term, or a `slack`
        for the terms that depend on the sample size.
        """
        refuse_unknown(self.name, values, [*self.parameters, "target", "slack"])
        search = self._search("solve for", unknown, "value" if slack is None else "slack", values)
        if (target is None) == (slack is None):
            raise InputError("give one goal to solve for: `target=` or `slack=`")
        if target is not None:
            return solve(search, Domain().exact("target", target))
        if not self.slack_terms:
            raise InputError(f"no term of {self.name} depends on a sample size; use `target=`")
        return solve(search, Domain().exact("slack", slack))

    def best(
        self,
        unknown: str,
        /,
        *,
        goal: Literal["value", "slack"] = "value",
        within: tuple[Number, Number] | None = None,
        **values: Any,
    ) -> Optimum:
        """Minimises the bound over `unknown`, where no condition fails. A lower bound is maximised.

        Args:
            unknown: The parameter to choose.
            goal: "slack" compares only the terms that depend on the sample size.
            within: Search only from this low to this high value.
            values: The other parameters. Terms without `unknown` need none.
        """
        refuse_unknown(self.name, values, [*self.parameters, "goal", "within"])
        one_of("goal", goal, ("value", "slack"))
        return best(self._search("choose", unknown, goal, values), within)

    def _search(
        self, verb: str, unknown: str, goal: Literal["value", "slack"], values: Mapping[str, Any]
    ) -> Search:
        parameter = self.parameters[one_of(f"parameter of {self.name}:", unknown, self.parameters)]
        if parameter.listed or values.get(unknown) is not None:
            raise InputError(f"cannot {verb} {unknown}: it is a list, or has a value already")
        self._check_preconditions(known := read_values(self.parameters, values, Domain.exact))
        return Search(self, parameter, known, goal)

    def expression(self, /, **values: Any) -> Expr:
        """The right-hand side as an exact SymPy expression, with any given values put in.

        A value is a number or your own SymPy symbol or expression. The other symbols are those of
        `parameters`.
        """
        refuse_unknown(self.name, values, self.parameters)
        self._check_preconditions(given := by_symbol(self.parameters, values))
        return put_in(sympy.Add(*self.terms.values()), given)

    def latex(self) -> str:
        """The inequality with its conditions and constants, as an `aligned` block."""
        return typeset.statement_latex(self)

    def _latex(self, printer: object) -> str:
        return self.latex()

    def report(self) -> list[Block]:
        rows = [*map(typeset.parameter_row, self.parameters.values())]
        return [
            Heading(typeset.heading(self)),
            Formula("\n".join(typeset.formula_lines(self)), self.latex()),
            Table(("Parameter", "meaning", "values"), rows),
            Paragraph("\n".join(self.remarks)),
        ]

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the statement assumes, and where it comes from."""
        return tuple(typeset.remarks(self))

    def to_dict(self) -> dict[str, Any]:
        plain = ("name", "title", "about", "source", "erratum", "false_as_printed")
        return {name: getattr(self, name) for name in plain} | {
            "aliases": list(self.aliases),
            "formula": typeset.formula_lines(self)[0],
            "latex": self.latex(),
            "terms": {name: plain_text(term) for name, term in self.terms.items()},
            "conditions": {name: relation_text(each) for name, each in self.conditions.items()},
            "caveats": {name: relation_text(each) for name, each in self.caveats.items()},
            "constants": {name: plain_text(c.definition) for name, c in self.constants.items()},
            "parameters": {
                name: {"meaning": meaning, "values": domain}
                for name, meaning, domain in map(typeset.parameter_row, self.parameters.values())
            },
            "assumptions": list(self.assumptions),
            "remarks": list(self.remarks),
        }

    def __repr__(self) -> str:
        return f"Statement({self.name!r})"
