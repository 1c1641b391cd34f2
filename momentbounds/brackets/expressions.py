"""A user's SymPy expression as polynomial pieces, exact or with a proved error."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import pairwise, zip_longest
from numbers import Rational, Real
from typing import Any

import sympy

from momentbounds.brackets.enclosures import (
    Formula,
    UndefinedError,
    apply,
    check_degree,
    difference,
    enclosure,
    formula_of,
    level_piece,
    magnitude,
    model_range,
    negated,
    plus,
    taylor_model,
    times,
    undefined_near,
    value_range,
)
from momentbounds.brackets.piecewise import (
    Function,
    Piece,
    Polynomial,
    Range,
    Span,
    X,
    binary_size,
    coefficients,
    polynomial,
    real_roots,
    value_at,
)
from momentbounds.core.errors import InputError

FORKS = ("switch", "max", "abs", "either")
MOST_PIECES = 400
#: The width of the cell around an irrational breakpoint, as a share of its size or of the span.
_CELL = Fraction(1, 2**48)
_NOTHING = (Fraction(0), Fraction(0))

_Signs = list[tuple[Span, int | None]]


def too_many_pieces() -> InputError:
    return InputError(
        f"the function needs more than the limit of {MOST_PIECES} pieces; simplify it, "
        "or give a narrower `support=`"
    )


def not_polynomial() -> InputError:
    return InputError(
        "where the support is unbounded, the function and its conditions must be piecewise "
        "polynomial; give a bounded `support=`"
    )


def branches(formula: Formula, span: Span) -> list[tuple[Span, Formula]]:
    """Parts of the span from left to right, with the formula on each.

    A formula keeps its forks only in a tiny cell around a breakpoint that is not known exactly.
    """
    if formula.kind == "switch":
        found = [
            case
            for part, test in branches(formula.args[0], span)
            for cell, chosen in _chosen(test, part, formula.args[1:], formula)
            for case in ([(cell, formula)] if chosen is formula else branches(chosen, cell))
        ]
    else:
        rows: list[tuple[Span, tuple[Formula, ...]]] = [(span, ())]
        for arg in formula.args:
            rows = [(cell, (*done, f)) for part, done in rows for cell, f in branches(arg, part)]
            if len(rows) > 2 * MOST_PIECES:
                raise too_many_pieces()
        found = [case for part, args in rows for case in _applied(formula, args, part)]
    if len(found) > 2 * MOST_PIECES:
        raise too_many_pieces()
    return _joined(found)


def _applied(formula: Formula, args: tuple[Formula, ...], span: Span) -> list[tuple[Span, Formula]]:
    whole = formula if args == formula.args else apply(formula.kind, *args)
    if formula.kind == "abs":
        return _chosen(args[0], span, (negated(args[0]), args[0], args[0]), whole)
    if formula.kind == "max":
        first, second = args
        return _chosen(difference(first, second), span, (second, first, first), whole)
    return [(span, whole)]


def _chosen(
    test: Formula, span: Span, results: tuple[Formula, ...], unsure: Formula
) -> list[tuple[Span, Formula]]:
    signs = [(span, None)] if test.holds(*FORKS) else _signs(test, span)
    return _joined([(cell, unsure if s is None else results[s + 1]) for cell, s in signs])


def _joined(cases: list[tuple[Span, Formula]]) -> list[tuple[Span, Formula]]:
    merged = cases[:1]
    for span, formula in cases[1:]:
        before, last = merged[-1]
        if last is formula or (
            last.polynomial is not None and last.polynomial == formula.polynomial
        ):
            merged[-1] = before.up_to(span), last
        else:
            merged.append((span, formula))
    return merged


def coefficient_ranges(formula: Formula) -> list[Range]:
    """Limits on the coefficients of a polynomial, which may be irrational."""
    if formula.polynomial is not None:
        return [(c, c) for c in coefficients(formula.polynomial)]
    args = [coefficient_ranges(arg) for arg in formula.args]
    if all(len(arg) == 1 for arg in args):
        return [value_range(formula, *_NOTHING)]
    if formula.kind == "sum":
        return [reduce(plus, column) for column in zip_longest(*args, fillvalue=_NOTHING)]
    if formula.kind == "product":
        return reduce(_convolved, args)
    exponent = formula.args[1].number if formula.kind == "power" else None
    if exponent is None or exponent.denominator > 1 or exponent < 1:
        raise not_polynomial()
    return reduce(_convolved, args[:1] * int(exponent))


def _convolved(p: list[Range], q: list[Range]) -> list[Range]:
    check_degree(len(p) + len(q) - 2)
    product = [_NOTHING] * (len(p) + len(q) - 1)
    for i, a in enumerate(p):
        for j, b in enumerate(q):
            product[i + j] = plus(product[i + j], times(a, b))
    return product


def _sign(x: Fraction | int) -> int:
    return (x > 0) - (x < 0)


def _signs(test: Formula, span: Span) -> _Signs:
    """Cells that cover the span, each with the sign of the test, or None where that is unknown."""
    if test.number is not None:
        return [(span, _sign(test.number))]
    if test.polynomial is not None:
        return _polynomial_signs(test.polynomial, span)
    low, high = span.low, span.high
    left: _Signs = []
    right: _Signs = []
    if not (isinstance(low, Fraction) and isinstance(high, Fraction)):
        *rest, leading = coefficient_ranges(test)
        if leading[0] <= 0 <= leading[1]:
            raise not_polynomial()
        # Cauchy's bound on the roots, raised to a power of two.
        cauchy = 1 + max(map(magnitude, rest), default=0) / min(map(abs, leading))
        high = Fraction(2) ** (binary_size(cauchy) + 1)
        low, sign = -high, _sign(leading[0])
        left = [(Span(-math.inf, low, open_high=True), -sign if len(rest) % 2 else sign)]
        right = [(Span(high, math.inf, open_low=True), sign)]
    inner = _smooth_signs(test, low, high)
    met = ((cell.meet(span), sign) for cell, sign in (*left, *inner, *right))
    return [(cell, sign) for cell, sign in met if cell is not None]


def _polynomial_signs(p: Polynomial, span: Span) -> _Signs:
    """Between its roots, p has the sign that it has at any one point there."""
    signs: _Signs = []
    roots = real_roots(p)
    for before, root in pairwise([Span(-math.inf, -math.inf), *roots, Span(math.inf, math.inf)]):
        gap = Span(before.high, root.low, before.bounded, root.bounded)
        inside = (
            sum(gap.ends, Fraction(0)) / 2
            if gap.bounded
            else sum(gap.ends, Fraction(0)) + (1 if gap.high == math.inf else -1)
        )
        signs += [(gap, _sign(value_at(p, inside))), (root, 0 if root.low == root.high else None)]
    if any(first.high >= second.low for first, second in pairwise(roots)):
        raise InputError("two breaks of the function lie too close together; simplify it")
    met = ((cell.meet(span), sign) for cell, sign in signs)
    return [(cell, sign) for cell, sign in met if cell is not None]


def _smooth_signs(test: Formula, low: Fraction, high: Fraction) -> _Signs:
    """Bisect until the range leaves out zero. Cells are closed on the left."""
    settled: list[tuple[Fraction, Fraction, int | None]] = []
    cells = [(low, high)]
    while cells:
        # Plain ranges are cheap, but near a flat zero they leave more and more cells open.
        crowded, level, cells = len(cells) > 8, cells, []
        for a, b in level:
            sign = _sign_on(test, a, b, crowded)
            scale = min(high - low, max(magnitude((a, b)), min(high - low, Fraction(1))))
            if sign is not None or b - a <= _CELL * scale:
                settled.append((a, b, sign))
            else:
                cells += [(a, (a + b) / 2), ((a + b) / 2, b)]
        if len(cells) > MOST_PIECES // 2:
            raise InputError(
                f"cannot tell which branch of the function applies near {float(cells[0][0]):.6g}: "
                "a condition is undefined there, or too close to equality, or changes too often"
            )
    return [(Span(a, b, open_high=b < high), sign) for a, b, sign in sorted(settled)]


def _sign_on(test: Formula, low: Fraction, high: Fraction, thorough: bool) -> int | None:
    with suppress(UndefinedError):
        least, most = value_range(test, low, high)
        if thorough and least <= 0 <= most:
            least, most = model_range(*taylor_model(test, low, high))
        if _sign(least) == _sign(most):
            return _sign(least)
    return None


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
        piece = replace(kept, span=pieces.pop().span.up_to(piece.span))
    pieces.append(piece)


def _describes(piece: Piece, other: Piece) -> bool:
    x = other.span.low
    if x != other.span.high or not isinstance(x, Fraction):
        return (piece.polynomial, piece.error) == (other.polynomial, other.error)
    apart = abs(value_at(piece.polynomial, x) - value_at(other.polynomial, x))
    return apart + other.error <= piece.error


def _pieces(formula: Formula, span: Span) -> Iterator[Piece]:
    low, high = span.low, span.high
    if formula.polynomial is not None:
        yield Piece(span, formula.polynomial)
    elif not (isinstance(low, Fraction) and isinstance(high, Fraction)):
        first, *rest = coefficient_ranges(formula)
        if any(least != most for least, most in rest):
            raise InputError(
                "where the support is unbounded, only the constant term of a polynomial may be "
                "irrational; round the other coefficients, or give a bounded `support=`"
            )
        level = level_piece(span, first)
        yield replace(level, polynomial=level.polynomial + X * polynomial(c for c, _ in rest))
    elif low == high or formula.holds(*FORKS):
        try:
            yield level_piece(span, value_range(formula, low, high))
        except UndefinedError:
            raise undefined_near(low) from None
    else:
        for piece in enclosure(formula, low, high):
            if (part := piece.span.meet(span)) is not None:
                yield replace(piece, span=part)
