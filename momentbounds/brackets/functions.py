"""A SymPy expression as polynomial pieces, exact or with a proved error."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import sympy

from momentbounds.brackets.branches import (
    FORKS,
    MOST_PIECES,
    branches,
    coefficient_ranges,
    too_many_pieces,
)
from momentbounds.brackets.enclosures import enclosure, level_piece, undefined_near
from momentbounds.brackets.formulas import Formula, formula_of
from momentbounds.brackets.pieces import Function, Piece, Span
from momentbounds.brackets.polynomials import (
    polynomial,
    value_at,
)
from momentbounds.brackets.ranges import value_range
from momentbounds.core.errors import InputError
from momentbounds.symbolic.arithmetic import UndefinedError


def read_function(f: Any, support: Span) -> Function:
    """Pieces that cover the support, on each of which f is within `error` of the polynomial."""
    pieces: list[Piece] = []
    expression = _expression(f)
    if isinstance(f, sympy.Basic):
        _check_symbol(expression, support)
    try:
        for span, formula in branches(formula_of(expression), support):
            for piece in _pieces(formula, span):
                _append(pieces, piece)
                if len(pieces) > MOST_PIECES:
                    raise too_many_pieces()
    except UndefinedError:
        raise InputError("the function is not a finite real number on all of the support") from None
    except RecursionError:
        raise InputError("the function has too many branches, or is nested too deeply") from None
    return tuple(pieces)


def _expression(f: Any) -> Any:
    if isinstance(f, Real) and not isinstance(f, sympy.Basic):
        if isinstance(f, Rational):
            return sympy.Rational(int(f.numerator), int(f.denominator))
        return sympy.Float(float(f))
    if isinstance(f, sympy.Poly):
        f = f.as_expr()
    if not isinstance(f, sympy.Expr) or isinstance(f, sympy.Lambda):
        raise InputError(
            "the function must be a SymPy expression, such as sympy.Max(x - 1, 0) with "
            f"x = sympy.Symbol('x'), not a {type(f).__name__}"
        )
    if len(f.free_symbols) > 1:
        names = ", ".join(sorted(map(str, f.free_symbols)))
        raise InputError(f"the function must have one symbol, and it has {names}")
    return f


def _check_symbol(f: Any, support: Span) -> None:
    """SymPy has already simplified f by what its symbol assumes, so that must be true."""
    if not f.free_symbols:
        raise InputError(
            f"the function is the constant {f}. SymPy may have simplified it by what a symbol "
            "assumes; use a plain sympy.Symbol('x'), or for a constant a Python number"
        )
    (symbol,) = f.free_symbols
    signs = {
        "real": True,
        "positive": support.low > 0,
        "negative": support.high < 0,
        "nonnegative": support.low >= 0,
        "nonpositive": support.high <= 0,
    }
    true = sympy.Dummy(**{name: True for name, holds in signs.items() if holds}).assumptions0
    if not symbol.assumptions0.items() <= true.items():
        raise InputError(
            f"the symbol {symbol} has assumptions, such as positive=True or integer=True, that do "
            "not hold on all of the support, and SymPy simplifies by them; use a plain "
            f"sympy.Symbol('{symbol}')"
        )


def _append(pieces: list[Piece], piece: Piece) -> None:
    """Add a piece, and merge it with the last one if either of them describes both."""
    while pieces:
        last = pieces[-1]
        kept = last if _describes(last, piece) else piece if _describes(piece, last) else None
        if kept is None:
            break
        left, right = pieces.pop().span, piece.span
        piece = replace(kept, span=Span(left.low, right.high, left.open_low, right.open_high))
    pieces.append(piece)


def _describes(piece: Piece, other: Piece) -> bool:
    x = other.span.low
    if x != other.span.high or not isinstance(x, Fraction):
        return (piece.polynomial, piece.error) == (other.polynomial, other.error)
    apart = abs(value_at(piece.polynomial, x) - value_at(other.polynomial, x))
    return apart + other.error <= piece.error


def _pieces(formula: Formula, span: Span) -> Iterator[Piece]:
    low, high = span.low, span.high
    if formula.coefficients:
        yield Piece(span, formula.coefficients)
    elif not (isinstance(low, Fraction) and isinstance(high, Fraction)):
        first, *rest = coefficient_ranges(formula)
        if any(least != most for least, most in rest):
            raise InputError(
                "where the support is unbounded, only the constant term of a polynomial may be "
                "irrational; round the other coefficients, or give a bounded `support=`"
            )
        level = level_piece(span, first)
        yield replace(level, polynomial=polynomial([*level.polynomial, *(c for c, _ in rest)]))
    elif low == high or formula.holds(*FORKS):
        try:
            yield level_piece(span, value_range(formula, low, high))
        except UndefinedError:
            raise undefined_near(low) from None
    else:
        for piece in enclosure(formula, low, high):
            if (part := piece.span.meet(span)) is not None:
                yield replace(piece, span=part)
