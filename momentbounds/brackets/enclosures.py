"""Polynomials that enclose a smooth formula on a bounded span."""

import heapq
import math
import sys
from collections.abc import Iterator
from fractions import Fraction

from momentbounds.brackets.chebyshev_sums import binary_size, chebyshev_sum
from momentbounds.brackets.formulas import Formula
from momentbounds.brackets.pieces import Piece, Span
from momentbounds.brackets.polynomials import (
    ONE,
    Polynomial,
    add,
    monomial,
    multiply,
    polynomial,
    scaled,
    substituted,
)
from momentbounds.brackets.ranges import Range, magnitude, value_range
from momentbounds.core.errors import InputError
from momentbounds.symbolic.arithmetic import UndefinedError

#: The error of an enclosure, as a share of the function's size.
_TOLERANCE = Fraction(1, 10**11)
_DEGREE = 20
#: A cell that is this share of its span is not split again, whatever its error.
_NARROWEST = Fraction(1, 2**80)


def undefined_near(x: Fraction) -> InputError:
    return InputError(
        f"the function is undefined, unbounded or too large near {float(x):.6g}, or cannot be "
        "shown to be finite there; change it there, or leave that point out of `support=`"
    )


def level_piece(span: Span, values: Range) -> Piece:
    """A constant piece with short numbers that holds this range."""
    low, high = values
    if low != high:
        unit = Fraction(2) ** (binary_size(max(high - low, magnitude(values) / 2**60)) - 24)
        low, high = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
    return Piece(span, ((low + high) / 2,), (high - low) / 2)


def _typical_size(formula: Formula, low: Fraction, high: Fraction) -> Fraction:
    """The size that errors are measured against. The search for it also finds any pole."""

    def cell(a: Fraction, b: Fraction) -> tuple[Fraction | float, Fraction, Fraction]:
        try:
            return -magnitude(value_range(formula, a, b)), b - a, a
        except UndefinedError:
            return -math.inf, b - a, a

    def size_at(x: Fraction) -> Fraction:
        if isinstance(size := -cell(x, x)[0], float) or size > sys.float_info.max:
            raise undefined_near(x)
        return size

    samples = [size_at(low + (high - low) * k / 8) for k in range(9)]
    peak, cells, steps = max(samples), [cell(low, high)], 0
    while (most := -cells[0][0]) > 4 * peak and (steps < 64 or isinstance(most, float)):
        _, width, a = heapq.heappop(cells)
        steps += 1
        if isinstance(most, float) and (width < _NARROWEST * (high - low) or steps > 2000):
            raise undefined_near(a)
        middle = a + width / 2
        peak = max(peak, size_at(middle))
        heapq.heappush(cells, cell(a, middle))
        heapq.heappush(cells, cell(middle, a + width))
    # A tall, narrow peak must not blur the rest of the function.
    return max(sorted(samples)[4], max(peak, Fraction(most) / 10**6) / 1000)


def enclosure(formula: Formula, low: Fraction, high: Fraction) -> Iterator[Piece]:
    """Pieces that are closed on the left, and smaller towards a point without a series."""
    size = _typical_size(formula, low, high)

    def fit(a: Fraction, b: Fraction) -> Piece | None:
        try:
            return _fit(formula, Span(a, b, open_high=b < high), a, b, size)
        except UndefinedError:
            return None

    stack = [(low, high, fit(low, high))]
    while stack:
        a, b, piece = stack.pop()
        if piece is None and b - a <= _NARROWEST * (high - low):
            piece = level_piece(Span(a, b, open_high=b < high), value_range(formula, a, b))
        if piece is not None:
            yield piece
            continue
        width, cuts = b - a, [(a + b) / 2]
        if a == low and fit(a, a + width / 256) is None:
            cuts = [a + width / 16, a + width / 4]
        elif b == high and fit(b - width / 256, b) is None:
            cuts = [b - width / 16, b - width / 4]
        for cut in cuts:
            left, right = fit(a, cut), fit(cut, b)
            if left is not None or right is not None:
                break
        stack += [(cut, b, right), (a, cut, left)]


def _fit(formula: Formula, span: Span, a: Fraction, b: Fraction, size: Fraction) -> Piece | None:
    """The polynomial of least degree that meets the tolerance on [a, b], if there is one."""
    model = chebyshev_sum(formula, a, b)
    least, most = model.range
    tolerance = _TOLERANCE * max(size, least, -most)
    terms, slack, allowed = list(model.terms), model.slack, tolerance / model.unit
    while len(terms) > 1 and slack + abs(terms[-1]) <= allowed:
        slack += abs(terms.pop())
    if slack > allowed or len(terms) > _DEGREE + 1:
        return None
    error = slack * model.unit
    if len(terms) == 1:
        return level_piece(span, (model.centre - error, model.centre + error))
    # Round the coefficients around a short number near the middle, where little is lost by it.
    middle, radius = (a + b) / 2, (b - a) / 2
    grid = Fraction(2) ** (binary_size(radius) - 3)
    origin = round(middle / grid) * grid
    local = substituted(_powers(terms), (origin - middle) / radius, 1 / radius)
    reach, short = radius + abs(origin - middle), []
    for j, c in enumerate(scaled(local, model.unit)):
        unit = Fraction(2) ** (binary_size(tolerance / reach**j) - 8)
        short.append(round(c / unit) * unit)
        error += abs(c - short[-1]) * reach**j
    unit = Fraction(2) ** (binary_size(tolerance) - 12)
    p = substituted(polynomial(short), -origin, Fraction(1))
    return Piece(span, p, math.ceil(error / unit) * unit)


def _powers(terms: list[int]) -> Polynomial:
    """A Chebyshev sum in powers of its variable."""
    basis = [ONE, monomial(1)]
    while len(basis) < len(terms):
        basis.append(add(multiply(scaled(monomial(1), 2), basis[-1]), scaled(basis[-2], -1)))
    return add(*map(scaled, basis, terms))
