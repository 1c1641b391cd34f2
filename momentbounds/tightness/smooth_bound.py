"""A bound for smooth densities, in floats for the search and in intervals for its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import sympy
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from momentbounds.checks.smoothness import Smoothness
from momentbounds.learning_bound.variants import values_for
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.formulas import by_symbol, put_in
from momentbounds.symbolic.parameters import c, c_r, x
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.symbols import Expr


@dataclass(frozen=True)
class SmoothBound:
    """A formula and its conditions, in the known distance x and the pair's own c and c_r.

    It is not cut off at the trivial bound, against which any two distant densities look extreme.
    """

    formula: Expr
    conditions: tuple[Requirement, ...] = ()

    @classmethod
    def of_steps(
        cls, steps: Sequence[Statement], variable: str, values: Mapping[str, Fraction]
    ) -> "SmoothBound":
        """Each step takes the result of the one before as its parameter `variable`."""
        formula, conditions = x, list[Requirement]()
        for step in steps:
            given = by_symbol(step.parameters, values_for(step, values))
            given[step.parameters[variable]] = formula
            conditions += [
                Requirement(put_in(each.left, given), each.relation, put_in(each.right, given))
                for each in step.conditions.values()
            ]
            formula = put_in(sympy.Add(*step.terms.values()), given)
        return cls(formula, tuple(conditions))

    def quick(self, known: float, own: Smoothness) -> tuple[float, float]:
        """The bound, and the room that the conditions leave: below 1, one of them fails."""
        try:
            total, *sides = map(float, self._in_floats(known, own.size, own.derivative))
        except (ArithmeticError, TypeError, ValueError):
            return math.nan, 0.0
        limits = zip(sides[::2], sides[1::2], strict=True)
        return total, min((high / low for low, high in limits if low > high), default=1.0)

    def safe(self, known: float, own: Smoothness) -> float | None:
        """The bound, rounded up. None unless every condition certainly holds."""
        enclose = Encloser(
            {x: Fraction(known), c: Fraction(own.size), c_r: Fraction(own.derivative)}
        )
        if not all(enclose.compare(t.left, t.relation, t.right) for t in self.conditions):
            return None
        return float(rounded(enclose(self.formula), "up"))

    @cached_property
    def _in_floats(self) -> Callable[[float, float, float], list[float]]:
        """The formula, and then the lower and the upper side of each condition."""
        parts = [optimize(self.formula, [expm1_opt, log1p_opt])]
        for each in self.conditions:
            parts += [each.left, each.right][:: 1 if "<" in each.relation else -1]
        function: Callable[..., list[float]] = sympy.lambdify(
            (x, c, c_r), parts, ["math", "mpmath"]
        )
        return function
