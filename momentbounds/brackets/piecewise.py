"""Piecewise polynomials with exact coefficients, and proofs of their signs."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise, zip_longest
from typing import TypeVar

Polynomial = tuple[Fraction, ...]
_Number = TypeVar("_Number")

ZERO: Polynomial = (Fraction(0),)
ONE: Polynomial = (Fraction(1),)


def polynomial(coefficients: Iterable[Fraction | int]) -> Polynomial:
    """These coefficients without leading zeros, so that the length tells the degree."""
    terms = [c if type(c) is Fraction else Fraction(c) for c in coefficients]
    while len(terms) > 1 and not terms[-1]:
        terms.pop()
    return tuple(terms) or ZERO


def monomial(degree: int) -> Polynomial:
    return ZERO * degree + ONE


def add(*terms: Polynomial) -> Polynomial:
    columns = zip_longest(*terms, fillvalue=ZERO[0])
    return polynomial(sum(filter(None, rest), first) for first, *rest in columns)


def scaled(p: Polynomial, factor: Fraction | int) -> Polynomial:
    if factor == -1:
        return tuple(-c for c in p)
    return p if factor == 1 else polynomial(c * factor for c in p)


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    if q == ONE:
        return p
    product = [Fraction(0)] * (len(p) + len(q) - 1)
    for i, a in enumerate(p):
        if a:
            for j, b in enumerate(q):
                product[i + j] += a * b
    return polynomial(product)


def substituted(p: Polynomial, shift: Fraction, slope: Fraction) -> Polynomial:
    """The polynomial p(shift + slope t) in t."""
    if len(p) == 1 or (not shift and slope == 1):
        return polynomial(p)
    terms, denominator = integer_substituted(p, shift, slope)
    return polynomial(Fraction(c, denominator) for c in terms)


def integer_substituted(p: Polynomial, shift: Fraction, slope: Fraction) -> tuple[list[int], int]:
    """The same as numerators and one denominator. Integers spare a gcd at every step."""
    numerators, denominator = over_one_denominator(p)
    (a, b), unit = over_one_denominator((shift, slope))
    terms = [numerators.pop()]
    scale = 1
    for c in reversed(numerators):
        scale *= unit
        terms = [a * x + b * y for x, y in zip([*terms, 0], [0, *terms], strict=True)]
        terms[0] += c * scale
    return terms, denominator * scale


def over_one_denominator(values: Sequence[Fraction]) -> tuple[list[int], int]:
    denominator = math.lcm(*(c.denominator for c in values))
    return [c.numerator * (denominator // c.denominator) for c in values], denominator


def derivative(p: Polynomial) -> Polynomial:
    return polynomial(j * c for j, c in enumerate(p) if j)


def antiderivative(p: Polynomial) -> Polynomial:
    return polynomial([0, *(c / j for j, c in enumerate(p, 1))])


def value_at(p: Sequence[_Number], x: _Number) -> _Number:
    """Horner's rule, in the arithmetic of the arguments."""
    total = p[-1]
    for c in p[-2::-1]:
        total = total * x + c  # type: ignore[operator]
    return total


Position = Fraction | float
"""A point of the line. The only floats are the two infinities."""


@dataclass(frozen=True)
class Span:
    """An interval that is not empty. It may be one point, or unbounded."""

    low: Position
    high: Position
    open_low: bool = False
    open_high: bool = False

    @property
    def bounded(self) -> bool:
        return isinstance(self.low, Fraction) and isinstance(self.high, Fraction)

    def __contains__(self, x: Position) -> bool:
        above = x > self.low if self.open_low else x >= self.low
        return above and (x < self.high if self.open_high else x <= self.high)

    def meet(self, other: "Span") -> "Span | None":
        """The common part, if there is one."""
        low, open_low = max((self.low, self.open_low), (other.low, other.open_low))
        high, closed_high = min((self.high, not self.open_high), (other.high, not other.open_high))
        is_point = low == high and isinstance(low, Fraction) and closed_high and not open_low
        return Span(low, high, open_low, not closed_high) if low < high or is_point else None


LINE = Span(-math.inf, math.inf)


@dataclass(frozen=True)
class Piece:
    """On `span`, the function is within `error` of `polynomial` / `divisor`.

    The divisor is positive on the closed span. Only the reduction of a mode makes use of it.
    """

    span: Span
    polynomial: Polynomial
    error: Fraction = Fraction(0)
    divisor: Polynomial = ONE


Function = tuple[Piece, ...]
"""Pieces from left to right, which cover the support and do not overlap."""


def indicator(event: Span) -> Function:
    """1 on `event`, and 0 on the rest of the line."""
    left = LINE.meet(Span(-math.inf, event.low, open_high=not event.open_low))
    right = LINE.meet(Span(event.high, math.inf, open_low=not event.open_high))
    parts = ((left, ZERO), (event, ONE), (right, ZERO))
    return tuple(Piece(span, level) for span, level in parts if span is not None)


def restricted(function: Function, *spans: Span) -> Function:
    """The function on these spans alone."""
    met = ((piece, piece.span.meet(span)) for span in spans for piece in function)
    return tuple(replace(piece, span=span) for piece, span in met if span is not None)


def ceiling(function: Function, sign: int) -> Function:
    """Pieces without an error that lie on or above `sign` times the function."""
    return tuple(
        Piece(
            piece.span,
            add(scaled(piece.polynomial, sign), scaled(piece.divisor, piece.error))
            if piece.error
            else scaled(piece.polynomial, sign),
            divisor=piece.divisor,
        )
        for piece in function
    )


def control_points(p: Polynomial, low: Fraction, high: Fraction) -> tuple[list[int], int]:
    """The control points on [low, high], as numerators and their common denominator."""
    row, denominator = ray_points(p, low, high - low)
    points = []
    while row:
        points.append(row[0])
        row = list(map(operator.add, row, row[1:]))
    return points, denominator


def ray_points(p: Polynomial, start: Fraction, step: Fraction) -> tuple[list[int], int]:
    """The same for (1 - u)^degree p(start + step u / (1 - u)), which covers a half-line."""
    terms, denominator = integer_substituted(p, start, step)
    while len(terms) > 1 and not terms[-1]:
        terms.pop()
    binomials = [math.comb(len(terms) - 1, j) for j in range(len(terms))]
    common = math.lcm(*binomials)
    return [c * (common // b) for c, b in zip(terms, binomials, strict=True)], denominator * common


def halves(points: list[int]) -> tuple[list[int], list[int]]:
    """The control points of the two halves, times 2**degree."""
    left, right = [], []
    for missing in reversed(range(len(points))):
        left.append(points[0] << missing)
        right.append(points[-1] << missing)
        points = list(map(operator.add, points, points[1:]))
    return left, right[::-1]


# Proving in integers that a polynomial is not negative on an interval.
#
# A polynomial lies between its least and greatest Bernstein coefficient. Halving the interval
# brings the coefficients closer to its values, and takes only additions.


_MOST_HALVINGS = 6000


def point_not_above(r: Polynomial, piece: Piece) -> Fraction | None:
    """None if r >= the piece is proved on its closed span. Else a point where the proof fails."""
    difference = add(multiply(r, piece.divisor), scaled(piece.polynomial, -1))
    for start, step, bounded in _rays(piece.span):
        fraction = _doubtful_fraction(_bernstein(difference, start, step, bounded)[0])
        if fraction is not None:
            return start + step * (fraction if bounded else fraction / (1 - fraction))
    return None


def constant_above(function: Function) -> Position:
    """A number that no piece exceeds, which may be infinity. The pieces have no divisor."""
    tops: list[Position] = []
    for piece in function:
        for start, step, bounded in _rays(piece.span):
            points, denominator = _bernstein(piece.polynomial, start, step, bounded)
            if bounded or all(c <= 0 for c in points[1:]):
                tops.append(Fraction(max(points) if bounded else points[0], denominator))
            else:
                tops.append(math.inf)
    return max(tops)


def _rays(span: Span) -> list[tuple[Fraction, Fraction, bool]]:
    """The span as points start + step s, with s in [0, 1] if it is bounded and else s >= 0."""
    ends = ((span.low, Fraction(1)), (span.high, Fraction(-1)))
    finite = [(end, step) for end, step in ends if isinstance(end, Fraction)]
    if len(finite) == 2:
        return [(finite[0][0], finite[1][0] - finite[0][0], True)]
    return [(end, step, False) for end, step in finite or [(Fraction(0), s) for _, s in ends]]


def _bernstein(
    p: Polynomial, start: Fraction, step: Fraction, bounded: bool
) -> tuple[list[int], int]:
    """On a ray these belong to (1 - u)^degree p, as a function of u = s / (1 + s)."""
    return control_points(p, start, start + step) if bounded else ray_points(p, start, step)


def _doubtful_fraction(points: list[int]) -> Fraction | None:
    """A point of [0, 1) by which the polynomial is negative or undecided, if there is one."""
    cells = [(points, 0, 0)]
    halvings = 0
    while cells:
        row, index, depth = cells.pop()
        if min(row) >= 0:
            continue
        halvings += 1
        if row[0] < 0 or halvings > _MOST_HALVINGS:
            return Fraction(index, 1 << depth)
        left, right = halves(row)
        both = [(left, 2 * index, depth + 1), (right, 2 * index + 1, depth + 1)]
        # The lower half goes first, so that a fault is found near its deepest point.
        cells += both if min(right) < min(left) else both[::-1]
    return None


#: A turning point adds at most this share of the variation to the bound.
_EXCESS = Fraction(1, 2**44)


def variation(function: Function, support: Span) -> Fraction | float:
    """At least the total variation on the support, jumps included. `error` is left out."""
    total = Fraction(0)
    ends: list[tuple[Fraction, Fraction]] = []
    for piece in restricted(function, support):
        p, low, high = piece.polynomial, piece.span.low, piece.span.high
        if len(p) == 1:
            ends.append((p[0], p[0]))
        elif isinstance(low, Fraction) and isinstance(high, Fraction):
            ends.append((value_at(p, low), value_at(p, high)))
            total += _within(p, low, high)
        else:
            return math.inf
    return total + sum(abs(after[0] - before[1]) for before, after in pairwise(ends))


def _within(p: Polynomial, low: Fraction, high: Fraction) -> Fraction:
    """A polynomial varies no more than its control points do, and as much if they are monotone."""
    total = least = Fraction(0)
    cells = [control_points(p, low, high)]
    for points, denominator in cells:  # breadth first, so that `least` grows early
        upper = Fraction(sum(abs(b - a) for a, b in pairwise(points)), denominator)
        lower = Fraction(abs(points[-1] - points[0]), denominator)
        least = max(least, lower)
        if upper - lower <= _EXCESS * least:
            total += upper
        else:
            cells += [(half, denominator << (len(points) - 1)) for half in halves(points)]
    return total
