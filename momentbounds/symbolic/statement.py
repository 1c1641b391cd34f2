"""A statement: its value, LaTeX and exact form all come from the one record."""

from collections.abc import Mapping
from fractions import Fraction

import sympy

from momentbounds.core.bound import Bound
from momentbounds.core.validate import Number, one_of
from momentbounds.symbolic.evaluation import evaluate, with_defaults
from momentbounds.symbolic.record import Record
from momentbounds.symbolic.symbols import Expr, Parameter, written_out
from momentbounds.symbolic.typeset import statement_latex


class Statement(Record):
    """A theorem that can be evaluated, written out and typeset. See `Record` for its fields."""

    def bind(self, values: Mapping[str, Number | None]) -> dict[Parameter, Fraction]:
        """The given values, checked and exact, with the defaults that they determine."""
        known = {}
        for name, value in values.items():
            parameter = self.parameters[one_of(f"parameter of {self.name}", name, self.parameters)]
            if value is not None:
                known[parameter] = parameter.domain.exact(name, value)
        return with_defaults(known, self.parameters.values())

    def evaluate(self, **values: Number | None) -> Bound:
        """The bound at these values, rounded to the safe side. Others stay symbols."""
        return evaluate(self, self.bind(values))

    def expression(self, **values: Number | None) -> Expr:
        """The right-hand side as an exact SymPy expression, with any given values put in.

        Its remaining symbols are those of `parameters`.
        """
        known = {symbol: sympy.Rational(value) for symbol, value in self.bind(values).items()}
        return written_out(sympy.Add(*self.terms.values())).xreplace(known)

    def latex(self) -> str:
        """The inequality with its conditions and constants, as an `aligned` block."""
        return statement_latex(self)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
