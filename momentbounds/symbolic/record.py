"""A theorem as data: the fields of a statement, apart from what can be done with it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import sympy

from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    constants_in,
    parameters_in,
)


@dataclass(frozen=True)
class Requirement:
    """A condition on the parameters: `left <= right` or `left >= right`."""

    left: Expr
    relation: Literal["<=", ">="]
    right: Expr

    def __post_init__(self) -> None:
        for side in ("left", "right"):
            object.__setattr__(self, side, sympy.sympify(getattr(self, side), strict=True))

    @property
    def parameters(self) -> frozenset[Parameter]:
        return parameters_in(self.left) | parameters_in(self.right)


@dataclass(frozen=True)
class Quantity:
    """What a statement bounds, and the bound that holds without any theorem."""

    text: str
    latex: str
    trivial: float = math.inf


@dataclass(frozen=True, kw_only=True)
class Record:
    """`quantity <= sum of terms`, where the conditions and the assumptions hold.

    Attributes:
        terms: Named, non-negative summands in `Parameter` and `Constant` symbols.
        conditions: What can be checked from the parameters.
        assumptions: What cannot, in words.
        caveats: Conditions that the proof needs, but the printed statement leaves out.
    """

    name: str
    title: str
    source: str
    quantity: Quantity
    terms: Mapping[str, Expr]
    conditions: Mapping[str, Requirement] = field(default_factory=dict)
    caveats: Mapping[str, Requirement] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    erratum: str | None = None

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
