"""Where each branch of Max, Abs and Piecewise applies."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import pairwise, zip_longest

import sympy

from momentbounds.brackets.chebyshev_sums import binary_size, chebyshev_sum
from momentbounds.brackets.control_points import control_points, halves
from momentbounds.brackets.formulas import Formula, apply, check_degree, difference, negated
from momentbounds.brackets.pieces import Span
from momentbounds.brackets.polynomials import Polynomial, value_at
from momentbounds.brackets.ranges import Range, magnitude, plus, times, value_range
from momentbounds.core.errors import InputError
from momentbounds.symbolic.arithmetic import UndefinedError

FORKS = ("switch", "max", "abs")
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
    joined = cases[:1]
    for span, formula in cases[1:]:
        before, last = joined[-1]
        if last is formula or (last.coefficients and last.coefficients == formula.coefficients):
            joined[-1] = Span(before.low, span.high, before.open_low, span.open_high), last
        else:
            joined.append((span, formula))
    return joined


def coefficient_ranges(formula: Formula) -> list[Range]:
    """Limits on the coefficients of a polynomial, which may be irrational."""
    if formula.coefficients:
        return [(c, c) for c in formula.coefficients]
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
    if test.coefficients:
        inner = list(_polynomial_signs(test.coefficients, low, high))
    else:
        inner = _smooth_signs(test, low, high)
    met = ((cell.meet(span), sign) for cell, sign in (*left, *inner, *right))
    return [(cell, sign) for cell, sign in met if cell is not None]


def _polynomial_signs(
    p: Polynomial, low: Fraction, high: Fraction
) -> Iterator[tuple[Span, int | None]]:
    if len(p) == 2:
        roots = [-p[0] / p[1]]
    else:
        found = sympy.Poly(p[::-1], sympy.Dummy(), domain="QQ").ground_roots()
        roots = [Fraction(root.p, root.q) for root in found]
    yield Span(low, low), _sign(value_at(p, low))
    for start, end in pairwise(sorted({low, high, *(r for r in roots if low < r < high)})):
        stack = [(start, end, control_points(p, start, end)[0])]
        while stack:
            a, b, points = stack.pop()
            signs = {_sign(point) for point in points} - {0}
            if len(signs) == 1 or b - a <= _CELL * min(high - low, magnitude((a, b))):
                yield Span(a, b, True, True), signs.pop() if len(signs) == 1 else None
                yield Span(b, b), _sign(points[-1])
            else:
                first, second = halves(points)
                stack += [((a + b) / 2, b, second), (a, (a + b) / 2, first)]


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
            least, most = chebyshev_sum(test, low, high).range
        if _sign(least) == _sign(most):
            return _sign(least)
    return None
