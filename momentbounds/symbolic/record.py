"""A theorem as data: the fields of a statement, apart from what can be done with it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import one_of
from momentbounds.symbolic.formulas import substitute
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    as_formula,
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
    _RELATIONS: ClassVar[tuple[str, ...]] = ("<=", ">=")

    def __post_init__(self) -> None:
        one_of("relation", self.relation, self._RELATIONS)
        for side in ("left", "right"):
            formula = as_formula(f"the {side} side of a condition", getattr(self, side))
            object.__setattr__(self, side, formula)

    def expression(self, /, **values: Any) -> Expr:
        """The condition as a SymPy relation, with any given symbols or numbers put in by name."""
        return substitute(self, **values)

    def subs(self, *arguments: Any, **options: Any) -> Expr:
        """SymPy's `subs` on the relation."""
        return self._sympy_().subs(*arguments, **options)

    def _sympy_(self) -> Expr:
        return sympy.Rel(self.left, self.right, self.relation, evaluate=False)

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self._sympy_()))

    def _repr_latex_(self) -> str:
        return f"${sympy.latex(self)}$"


class _StrictRequirement(Requirement):
    """What `left < right` or `left > right`, written in SymPy, becomes."""

    _RELATIONS = ("<", ">")


def _requirements(name: str, condition: object) -> list[Requirement]:
    if isinstance(condition, Requirement):
        return [condition]
    if condition is sympy.true:  # SymPy has seen that the parameter's domain implies it
        return []
    if condition is sympy.false:
        raise InputError(f"the condition {name!r} holds nowhere in its parameters' domains")
    if isinstance(condition, sympy.And):
        return [each for part in condition.args for each in _requirements(name, part)]
    if isinstance(condition, sympy.Eq):
        return [Requirement(condition.lhs, way, condition.rhs) for way in (">=", "<=")]
    if isinstance(condition, sympy.Le | sympy.Ge | sympy.Lt | sympy.Gt):
        kind = Requirement if "=" in condition.rel_op else _StrictRequirement
        return [kind(condition.lhs, condition.rel_op, condition.rhs)]
    raise InputError(
        f"the condition {name!r} must be a Requirement, a SymPy inequality, an Eq or an And of "
        f"them, not {condition!r}"
    )


def _by_name(role: str, conditions: object) -> dict[str, Requirement]:
    if not isinstance(conditions, Mapping):
        raise InputError(f'`{role}=` takes a name for each, as in {{"small": x <= 0.5}}')
    found: dict[str, Requirement] = {}
    for name, condition in conditions.items():
        parts = _requirements(name, condition)
        for number, part in enumerate(parts, 1):
            label = f"{name} ({number})" if len(parts) > 1 else name
            if found.setdefault(label, part) != part:
                raise InputError(f"two of the {role} are named {label!r}")
    return found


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
        conditions: What can be checked from the parameters. A SymPy relation, such as
            `x <= 0.5`, becomes a `Requirement`.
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
        if not isinstance(self.terms, Mapping):
            raise InputError('`terms=` takes a name for each, as in {"sampling": 1 / n}')
        terms = {name: as_formula(f"the term {name!r}", x) for name, x in self.terms.items()}
        if not terms:
            raise InputError(f"{self.name} needs at least one term")
        object.__setattr__(self, "terms", terms)
        for role in ("conditions", "caveats"):
            object.__setattr__(self, role, _by_name(role, getattr(self, role)))
        seen: dict[str, Expr] = {}
        for symbol in {s for x in self._formulas for s in (*x.free_symbols, *constants_in(x))}:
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
