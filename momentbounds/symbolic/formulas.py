"""Turns a formula of a record into the one that a caller gets, in their symbols or numbers."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, refuse_unknown
from momentbounds.core.validate import Domain
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.identities import beside_zero_log_zero
from momentbounds.symbolic.indexed import Sum
from momentbounds.symbolic.symbols import Expr, Parameter, Summed, as_formula, entries, written_out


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


def symbol_or_number(name: str, value: object, domain: Domain) -> Expr:
    """What a caller gave for `name`: an expression of theirs, or an exact number in `domain`."""
    if isinstance(value, sympy.Expr) and not value.is_Number:
        if not value.is_number:
            return value
        if value.is_real and not domain.integer and domain.low < value < domain.high:
            return value
    return sympy.Rational(domain.exact(name, value))


def by_symbol(symbols: Mapping[str, Expr], values: Mapping[str, Any]) -> dict[Expr, Any]:
    """The values that were given by name, checked, and the defaults that follow from them."""
    given: dict[Expr, Any] = {}
    for name, value in values.items():
        if value is None:
            continue
        symbol = symbols[name]
        domain = getattr(symbol, "domain", Domain())
        if not getattr(symbol, "listed", False):
            given[symbol] = symbol_or_number(name, value, domain)
        elif not (each := list(value) if is_array(value) else [value]):
            raise InputError(f"`{name}=` must have at least one entry")
        else:
            given[symbol] = tuple(symbol_or_number(name, entry, domain) for entry in each)
    defaults = {
        symbol: as_formula("a default", symbol.default)
        for symbol in symbols.values()
        if isinstance(symbol, Parameter) and symbol.default is not None and symbol not in given
    }
    return given | {
        symbol: symbol_or_number(symbol.name, put_in(default, given), symbol.domain)
        for symbol, default in defaults.items()
        if default.free_symbols <= given.keys()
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
