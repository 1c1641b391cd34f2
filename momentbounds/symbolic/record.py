"""A theorem as data, and its formulas in the symbols that a caller asks for."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Literal

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, checked_options, one_of, refuse_unknown
from momentbounds.symbolic.enclosure import Encloser, beside_zero_log_zero
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    Sum,
    Summed,
    as_formula,
    constants_in,
    entries,
    parameters_in,
    written_out,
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

    def xreplace(self, rule: Mapping[Expr, Expr]) -> "Requirement":
        """The condition with SymPy's `xreplace` on both sides."""
        return type(self)(self.left.xreplace(rule), self.relation, self.right.xreplace(rule))

    def _sympy_(self) -> Expr:
        return sympy.Rel(self.left, self.right, self.relation, evaluate=False)

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self._sympy_()))

    def _repr_latex_(self) -> str:
        return f"${sympy.latex(self)}$"


class Precondition(Requirement):
    """A condition without which the formula means nothing, so that the input is refused."""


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
        slack: The names of the terms in its slack. By default, those that depend on a sample size.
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
    slack: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.terms, Mapping):
            raise InputError('`terms=` takes a name for each, as in {"sampling": 1 / n}')
        terms = {name: as_formula(f"the term {name!r}", x) for name, x in self.terms.items()}
        if not terms:
            raise InputError(f"{self.name} needs at least one term")
        object.__setattr__(self, "terms", terms)
        refuse_unknown(f"the slack of {self.name}", dict.fromkeys(self.slack), terms)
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
    def slack_terms(self) -> list[Expr]:
        """The terms that `slack` names, or else those that depend on a sample size."""
        if self.slack:
            return [self.terms[name] for name in self.slack]
        return [x for x in self.terms.values() if any(p.sample_size for p in parameters_in(x))]

    @cached_property
    def constants(self) -> Mapping[str, Constant]:
        """The named constants, each after those that define it."""
        return {c.name: c for formula in self._formulas for c in constants_in(formula)}


@checked_options
def symbols_of(formula: Expr) -> dict[str, Expr]:
    """The symbols of a formula by name, to hand to `sympy.diff`, `limit` or `lambdify`.

    Args:
        formula: A SymPy expression or relation, or a `Requirement`.

    >>> import momentbounds as mb
    >>> bound = mb.chain("cmd", "levy").expression
    >>> bound.diff(symbols_of(bound)["m"])
    2*x
    """
    found: dict[str, Expr] = {}
    for symbol in sorted(_checked(formula).free_symbols, key=str):
        if found.setdefault(symbol.name, symbol) != symbol:
            raise InputError(f"the formula has two different symbols named {symbol.name}")
    return found


def substitute(formula: Expr, /, **values: Any) -> Expr:
    """A formula with its constants written out, and with your symbols or numbers put in by name.

    Numbers are checked against the parameter's domain and kept exact: 0.2 is 1/5.

    Args:
        formula: A SymPy expression or relation, or a `Requirement`.
        values: A number or a SymPy expression for any of its symbols. A listed parameter takes
            a list of them.

    >>> import momentbounds as mb
    >>> substitute(mb.statement("theorem-3.1").constants["C"], m=sympy.Symbol("n"))
    2*exp(3*n/2 - 1/2)
    """
    formula = _checked(formula)
    symbols = symbols_of(formula) if values else {}
    refuse_unknown("the formula", values, symbols)
    return put_in(formula, by_symbol(symbols, values))


def _checked(formula: object) -> Expr:
    return as_formula("the formula", formula, (sympy.Expr, sympy.logic.boolalg.Boolean))


def is_array(value: object) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def symbol_or_number(domain: Domain, name: str, value: object) -> Expr:
    """What a caller gave for `name`: an expression of theirs, or an exact number in `domain`."""
    if isinstance(value, sympy.Expr) and not value.is_Number:
        if not value.is_number:
            return value
        if value.is_real and not domain.integer and domain.low < value < domain.high:
            return value
    return sympy.Rational(domain.exact(name, value))


def read_values(
    symbols: Mapping[str, Expr], values: Mapping[str, Any], read: Callable[[Domain, str, Any], Any]
) -> dict[Expr, Any]:
    """The values that were given by name, each checked by `read`. A list becomes a tuple."""
    given: dict[Expr, Any] = {}
    for name, value in values.items():
        if value is None:
            continue
        symbol = symbols[name]
        domain = getattr(symbol, "domain", Domain())
        if not getattr(symbol, "listed", False):
            given[symbol] = read(domain, name, value)
        elif not (each := list(value) if is_array(value) else [value]):
            raise InputError(f"`{name}=` must have at least one entry")
        else:
            given[symbol] = tuple(read(domain, name, entry) for entry in each)
    return given


def by_symbol(symbols: Mapping[str, Expr], values: Mapping[str, Any]) -> dict[Expr, Any]:
    """The symbols or numbers that were given by name, and the defaults that follow from them."""
    given = read_values(symbols, values, symbol_or_number)
    return given | {
        symbol: symbol_or_number(symbol.domain, symbol.name, put_in(default, given))
        for symbol in symbols.values()
        if isinstance(symbol, Parameter) and (default := symbol.default_at(given)) is not None
    }


def put_in(formula: Expr, given: Mapping[Expr, Any]) -> Expr:
    """`formula` written out, with all of `given` put in at once."""
    result = _Substitution(given)(written_out(formula))
    if result.has(sympy.nan) and not formula.has(sympy.nan):
        raise InputError(f"{formula} is undefined at these values")
    return result


class _Substitution:
    """Like `xreplace`, but it settles steps, cases and 0 log 0 as `evaluate` does."""

    def __init__(self, given: Mapping[Expr, Any]) -> None:
        self._given = given
        self._numbers = {
            symbol: Fraction(value.p, value.q)
            for symbol, value in given.items()
            if isinstance(value, sympy.Rational)
        }
        self._enclose = Encloser(self._numbers)

    def __call__(self, part: Expr) -> Expr:
        if isinstance(part, Summed):
            return self._spelt_out(part.args[0])
        if part in self._given:
            if isinstance(self._given[part], tuple):
                raise InputError(f"{part} is a list, but stands outside a sum over its entries")
            return self._given[part]
        if (settled := self._settled(part)) is not None:
            return settled
        if isinstance(part, sympy.Piecewise):
            return self._cases(part)
        if isinstance(part, sympy.Derivative):
            for symbol in self._given.keys() & part.variables:
                if not isinstance(self._given[symbol], sympy.Symbol):
                    raise InputError(f"{part} has no closed form, so {symbol} must stay a symbol")
        inner = self
        if bound := self._given.keys() & getattr(part, "bound_symbols", ()):
            if bound & part.free_symbols:
                raise InputError(f"{part} uses one symbol as its index and as a parameter")
            inner = _Substitution({s: x for s, x in self._given.items() if s not in bound})
        arguments = tuple(map(inner, part.args))
        if isinstance(part, sympy.Sum):
            return Sum(*arguments)
        result = part if arguments == part.args else part.func(*arguments)
        if part.is_Mul and result is sympy.nan:
            rest = beside_zero_log_zero(part, lambda factor: bool(self(factor) == 0))
            if rest is not None and not any(self(x).has(sympy.nan, sympy.zoo) for x in rest):
                return sympy.S.Zero
        return result

    def _settled(self, part: Expr) -> Expr | None:
        jumps = isinstance(part, sympy.floor | sympy.ceiling) or part.is_Relational
        if jumps and part.free_symbols <= self._numbers.keys():
            with suppress(InputError):  # SymPy knows functions that we cannot enclose
                if part.is_Relational:
                    holds = self._enclose.holds(part)
                    return None if holds is None else sympy.S(holds)
                if isinstance(value := self._enclose(part), Fraction):
                    return sympy.Rational(value)
        return None

    def _cases(self, piecewise: Expr) -> Expr:
        cases = []
        for value, condition in piecewise.args:
            if (condition := self(condition)) is not sympy.false:
                cases.append((self(value), condition))
            if condition is sympy.true:
                break
        return sympy.Piecewise(*cases) if cases else sympy.nan

    def _spelt_out(self, summand: Expr) -> Expr:
        lists = {s for s in summand.free_symbols if getattr(s, "listed", False)}
        if not lists & self._given.keys():
            return Summed(self(summand))
        if missing := lists - self._given.keys():
            raise InputError(f"give the list `{min(map(str, missing))}=` as well")
        rows = entries(summand, self._given)
        return sympy.Add(*(_Substitution({**self._given, **row})(summand) for row in rows))
