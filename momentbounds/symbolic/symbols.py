"""Symbols that know what they stand for, so a formula alone says what it needs."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.rounding import Direction
from momentbounds.core.validate import NON_NEGATIVE, Domain

#: A SymPy expression. SymPy ships no types.
Expr = Any


class _Named(sympy.Symbol):
    """A symbol with its own printed forms. Two are equal when declared alike."""

    text: str
    tex: str
    _declaration: tuple[tuple[Any, ...], dict[str, Any]]
    _identity: tuple[Any, ...]

    @classmethod
    def _declare(cls, name: str, text: str | None, latex: str | None, **facts: bool) -> Self:
        symbol: Self = sympy.Symbol.__xnew__(cls, name, **facts)
        symbol.text = text or name
        symbol.tex = latex or (name if len(name) == 1 else sympy.latex(sympy.Symbol(name)))
        return symbol

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.name, self.text, self.tex, *self._identity)

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._declaration

    def _latex(self, printer: object) -> str:
        return self.tex


class Parameter(_Named):
    """An input of a statement. One declaration drives validation, printing and the manual.

    Args:
        name: The keyword that sets it.
        default: An expression in other parameters, used when it is not given.
        sample_size: Terms that depend on it count towards a bound's slack.
        listed: Its value is a list, whose entries `Summed` goes through.
    """

    meaning: str
    domain: Domain
    default: Expr | None
    sample_size: bool
    listed: bool

    @checked_options
    def __new__(
        cls,
        name: str,
        meaning: str,
        domain: Domain = NON_NEGATIVE,
        *,
        text: str | None = None,
        latex: str | None = None,
        default: Expr | None = None,
        sample_size: bool = False,
        listed: bool = False,
    ) -> Self:
        sign = "real" if domain.low < 0 else "nonnegative"
        if domain.low > 0 or (domain.low == 0 and domain.open_low):
            sign = "positive"
        facts = {sign: True} | ({"integer": True} if domain.integer else {})
        self = cls._declare(name, text, latex, **facts)
        self.meaning, self.domain = meaning, domain
        self.default, self.sample_size, self.listed = default, sample_size, listed
        self._identity = (
            meaning,
            repr(domain),
            sample_size,
            listed,
            getattr(default, "name", repr(default)),
        )
        self._declaration = (
            (name, meaning, domain),
            {
                "text": text,
                "latex": latex,
                "default": default,
                "sample_size": sample_size,
                "listed": listed,
            },
        )
        return self


class Trailing(Parameter):
    """A parameter that is printed after its coefficient: (m + 1) x, not x (m + 1)."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, cls.__name__


class Constant(_Named):
    """A name for an expression, which results report rounded to `side`."""

    definition: Expr
    side: Direction

    @checked_options
    def __new__(
        cls,
        name: str,
        definition: Expr,
        *,
        text: str | None = None,
        latex: str | None = None,
        side: Direction = "up",
    ) -> Self:
        self = cls._declare(name, text, latex, real=True)
        self.definition, self.side = sympy.sympify(definition, strict=True), side
        self._identity = (self.definition, side)
        self._declaration = ((name, definition), {"text": text, "latex": latex, "side": side})
        return self


class Root(sympy.Function):
    """A square root that SymPy leaves whole, so that a formula prints as the paper has it."""

    def _sympystr(self, printer: Any) -> str:
        return f"sqrt({printer.doprint(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        root = rf"\sqrt{{{printer._print(self.args[0])}}}"
        return root if exp is None else f"{root}^{{{exp}}}"


class Summed(sympy.Function):
    """The sum of an expression over the entries of the listed parameters in it, in step."""

    def _sympystr(self, printer: Any) -> str:
        return f"sum_i({printer.doprint(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left(\sum_i {printer.parenthesize(self.args[0], 45)}\right)" + (
            "" if exp is None else f"^{{{exp}}}"
        )


def entries(summand: Expr, values: Mapping[Expr, Any]) -> list[dict[Expr, Any]]:
    """The values of the listed parameters for each term of a `Summed`."""
    lists = {p: values[p] for p in parameters_in(summand) if p.listed}
    if len(set(map(len, lists.values()))) != 1:
        names = " and ".join(sorted(p.name for p in lists))
        raise InputError(f"{names} must be lists of the same length")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def with_plain_roots(expression: Expr) -> Expr:
    return expression.replace(Root, sympy.sqrt)


def _direct(expression: Expr) -> list[Expr]:
    return sorted(expression.free_symbols, key=lambda symbol: symbol.name)


@cache
def constants_in(expression: Expr) -> tuple[Constant, ...]:
    """The constants that `expression` uses, each after those that define it."""
    found: list[Constant] = []
    for symbol in _direct(expression):
        if isinstance(symbol, Constant):
            found += [*constants_in(symbol.definition), symbol]
    return tuple(dict.fromkeys(found))


@cache
def parameters_in(expression: Expr) -> frozenset[Parameter]:
    """The parameters that `expression` depends on, also through its constants."""
    parts = [expression, *(constant.definition for constant in constants_in(expression))]
    return frozenset(s for part in parts for s in part.free_symbols if isinstance(s, Parameter))


def written_out(expression: Expr) -> Expr:
    """`expression` with every constant replaced by its definition, in plain SymPy functions."""
    for constant in reversed(constants_in(expression)):
        expression = expression.xreplace({constant: constant.definition})
    return with_plain_roots(expression)
