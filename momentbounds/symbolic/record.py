"""A theorem as data: the fields of a statement, apart from what can be done with it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import one_of
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    constants_in,
    parameters_in,
)


@checked_options
@dataclass(frozen=True)
class Requirement:
    """A condition on the parameters: `left <= right` or `left >= right`."""

    left: Expr
    relation: Literal["<=", ">="]
    right: Expr

    def __post_init__(self) -> None:
        one_of("relation", self.relation, ("<=", ">="))
        for side in ("left", "right"):
            object.__setattr__(self, side, sympy.sympify(getattr(self, side), strict=True))


@checked_options
@dataclass(frozen=True)
class Quantity:
    """What a statement bounds, and the bound that holds without any theorem.

    `relation` is ">=" for a lower bound, and "=" for a formula.
    """

    text: str
    latex: str
    trivial: float = math.inf
    relation: Literal["<=", ">=", "="] = "<="

    def __post_init__(self) -> None:
        one_of("relation", self.relation, ("<=", ">=", "="))
        if self.relation == ">=" and self.trivial == math.inf:
            object.__setattr__(self, "trivial", -math.inf)


@dataclass(frozen=True, kw_only=True)
class Record:
    """`quantity <= sum of terms`, where the conditions and the assumptions hold.

    Attributes:
        about: What it says, in a few words.
        terms: Named, non-negative summands in `Parameter` and `Constant` symbols.
        conditions: What can be checked from the parameters.
        assumptions: What cannot, in words.
        caveats: Conditions that the proof needs, but the printed statement leaves out.
        erratum: The finding that concerns it, such as "W1".
        false_as_printed: It is kept only for comparison, and never gives a figure to quote.
        aliases: Other names that it is found by, such as the number of an equation.
    """

    name: str
    title: str
    about: str = ""
    source: str = ""
    quantity: Quantity
    terms: Mapping[str, Expr]
    conditions: Mapping[str, Requirement] = field(default_factory=dict)
    caveats: Mapping[str, Requirement] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    erratum: str | None = None
    false_as_printed: bool = False
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        terms = {name: sympy.sympify(term, strict=True) for name, term in self.terms.items()}
        if not terms:
            raise InputError(f"{self.name} needs at least one term")
        object.__setattr__(self, "terms", terms)
        constants = [c for formula in self._formulas for c in constants_in(formula)]
        formulas = [*self._formulas, *(constant.definition for constant in constants)]
        seen: dict[str, Expr] = {}
        for symbol in {symbol for formula in formulas for symbol in formula.free_symbols}:
            if not isinstance(symbol, Parameter | Constant):
                raise InputError(f"{self.name} uses {symbol}; declare it as a Parameter")
            if seen.setdefault(symbol.name, symbol) != symbol:
                raise InputError(f"{self.name} has two different symbols named {symbol.name}")

    @cached_property
    def _formulas(self) -> tuple[Expr, ...]:
        requirements = [*self.conditions.values(), *self.caveats.values()]
        sides = [side for each in requirements for side in (each.left, each.right)]
        return (*self.terms.values(), *sides)

    @cached_property
    def parameters(self) -> Mapping[str, Parameter]:
        """The inputs by keyword."""
        found = {p.name: p for formula in self._formulas for p in parameters_in(formula)}
        return dict(sorted(found.items()))

    @cached_property
    def constants(self) -> Mapping[str, Constant]:
        """The named constants, each after those that define it."""
        return {c.name: c for formula in self._formulas for c in constants_in(formula)}
