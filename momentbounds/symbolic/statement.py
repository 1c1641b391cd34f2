"""A statement: its value, sweep, inverse, LaTeX and exact form all come from the one record."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, overload

import sympy

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Result
from momentbounds.core.validate import Domain, Number, checked_options, one_of, refuse_unknown
from momentbounds.symbolic import typeset as description
from momentbounds.symbolic.evaluation import Values, evaluate, slack_terms, with_defaults
from momentbounds.symbolic.record import Record, by_symbol, is_array, put_in
from momentbounds.symbolic.solving import Optimum, Solution, best, solve
from momentbounds.symbolic.symbols import Expr, Parameter
from momentbounds.symbolic.typeset import statement_latex

if TYPE_CHECKING:
    from momentbounds.symbolic.evaluation import BoundArray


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

    def _parameter(self, name: str) -> Parameter:
        return self.parameters[one_of(f"parameter of {self.name}:", name, self.parameters)]

    def _exact(self, values: Mapping[str, Any]) -> Values:
        refuse_unknown(self.name, values, self.parameters)
        known: dict[Parameter, Fraction | tuple[Fraction, ...]] = {}
        for name, value in values.items():
            parameter = self.parameters[name]
            if value is None:
                continue
            if not parameter.listed:
                known[parameter] = parameter.domain.exact(name, value)
            elif not (each := list(value) if is_array(value) else [value]):
                raise InputError(f"`{name}=` must have at least one entry")
            else:
                known[parameter] = tuple(parameter.domain.exact(name, entry) for entry in each)
        return known

    def _bind(self, values: Mapping[str, Any]) -> Values:
        return with_defaults(self._exact(values), self.parameters.values())

    @overload
    def evaluate(self, /, **values: Number | None) -> Bound: ...
    @overload
    def evaluate(self, /, **values: Any) -> "Bound | BoundArray": ...
    def evaluate(self, /, **values: Any) -> "Bound | BoundArray":
        """The bound at these values, rounded to the safe side. Others stay symbols.

        Arrays broadcast, and give a `BoundArray` with the figures at every point.
        """
        refuse_unknown(self.name, values, self.parameters)
        swept = {n: x for n, x in values.items() if is_array(x) and not self.parameters[n].listed}
        if not swept:
            return evaluate(self, self._bind(values))
        from momentbounds.symbolic.evaluation import evaluate_arrays  # NumPy is slow to load

        fixed = self._exact({name: x for name, x in values.items() if name not in swept})
        return evaluate_arrays(self, fixed, {self.parameters[n]: x for n, x in swept.items()})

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
        parameter = self._parameter(unknown)
        if parameter.listed or values.get(unknown) is not None:
            raise InputError(f"cannot solve for {unknown}: it is a list, or has a value already")
        if (target is None) == (slack is None):
            raise InputError("give one goal to solve for: `target=` or `slack=`")
        known = self._exact(values)
        if target is not None:
            return solve(self, parameter, known, "value", Domain().exact("target", target))
        if not slack_terms(self):
            raise InputError(f"no term of {self.name} depends on a sample size; use `target=`")
        return solve(self, parameter, known, "slack", Domain().exact("slack", slack))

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
        parameter = self._parameter(unknown)
        if parameter.listed or values.get(unknown) is not None:
            raise InputError(f"cannot choose {unknown}: it is a list, or has a value already")
        one_of("goal", goal, ("value", "slack"))
        return best(self, parameter, self._exact(values), goal, within)

    def expression(self, /, **values: Any) -> Expr:
        """The right-hand side as an exact SymPy expression, with any given values put in.

        A value is a number or your own SymPy symbol or expression. The other symbols are those of
        `parameters`.
        """
        refuse_unknown(self.name, values, self.parameters)
        return put_in(sympy.Add(*self.terms.values()), by_symbol(self.parameters, values))

    def latex(self) -> str:
        """The inequality with its conditions and constants, as an `aligned` block."""
        return statement_latex(self)

    def _latex(self, printer: object) -> str:
        return self.latex()

    def report(self) -> list[Block]:
        return description.report(self)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the statement assumes, and where it comes from."""
        return tuple(description.remarks(self))

    def to_dict(self) -> dict[str, Any]:
        return description.data(self) | {"remarks": list(self.remarks)}

    def __repr__(self) -> str:
        return f"Statement({self.name!r})"
