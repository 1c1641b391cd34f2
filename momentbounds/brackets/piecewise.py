"""Piecewise polynomials with exact coefficients: their roots, their signs and their variation."""

import copyreg
import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from flint import arb, arb_poly, ctx, fmpq_poly, fmpz, fmpz_poly

from momentbounds.moments.known import Position, Support
from momentbounds.moments.orthogonal import to_fmpq, to_fraction

Polynomial = fmpq_poly
Range = tuple[Fraction, Fraction]
ZERO, ONE, X = fmpq_poly([]), fmpq_poly([1]), fmpq_poly([0, 1])
_MOST_HALVINGS = 6000


def polynomial(coefficients: Iterable[Fraction | float]) -> Polynomial:
    """From its coefficients, the constant term first."""
    return fmpq_poly(list(map(to_fmpq, coefficients)))


def constant(value: Fraction | float) -> Polynomial:
    return fmpq_poly([to_fmpq(value)])


def coefficients(p: Polynomial) -> list[Fraction]:
    return list(map(to_fraction, p.coeffs())) or [Fraction(0)]


def polynomial_texts(p: Polynomial) -> list[str]:
    return [str(c) for c in p.coeffs()] or ["0"]


def value_at(p: Polynomial, x: Position) -> Fraction:
    return to_fraction(p(to_fmpq(x)))


def substituted(p: Polynomial, shift: Fraction, slope: Fraction) -> Polynomial:
    """p(shift + slope t), as a polynomial in t."""
    return p(polynomial([shift, slope])) if p.degree() > 0 else p


def chebyshev_polynomials(m: int, low: Fraction, high: Fraction) -> list[Polynomial]:
    """T_1 to T_m of the interval from `low` to `high`."""
    score = polynomial([(low + high) / (low - high), 2 / (high - low)])
    return [fmpq_poly(fmpz_poly.chebyshev_t(j))(score) for j in range(1, m + 1)]


def ball_ends(ball: arb) -> Range:
    """The exact ends of a finite ball."""
    middle, radius = (to_fraction(part.fmpq()) for part in (ball.mid(), ball.rad()))
    return middle - radius, middle + radius


def midpoints(p: arb_poly) -> Polynomial:
    """The polynomial at the middle of the balls."""
    return fmpq_poly([c.mid().fmpq() for c in p.coeffs()])


def binary_size(x: Fraction) -> int:
    """log2 of |x|, to within 1."""
    return x.numerator.bit_length() - x.denominator.bit_length()


# So that a bracket can be copied, or sent to another process.
copyreg.pickle(fmpq_poly, lambda p: (polynomial, (coefficients(p),)))


@dataclass(frozen=True)
class Span:
    """An interval that is not empty. It may be one point, or unbounded."""

    low: Position
    high: Position
    open_low: bool = False
    open_high: bool = False

    @classmethod
    def of(cls, support: Support) -> Self:
        return cls(support.low, support.high)

    @property
    def ends(self) -> list[Fraction]:
        """The finite ones."""
        return [end for end in (self.low, self.high) if not isinstance(end, float)]

    @property
    def bounded(self) -> bool:
        return len(self.ends) == 2

    @cached_property
    def floats(self) -> tuple[float, float]:
        """The ends, rounded to floats of at most 1e30."""
        return float(min(max(self.low, -1e30), 1e30)), float(min(max(self.high, -1e30), 1e30))

    def __contains__(self, x: Position) -> bool:
        above = x > self.low if self.open_low else x >= self.low
        return above and (x < self.high if self.open_high else x <= self.high)

    def meet(self, other: "Span") -> "Span | None":
        """The common part, if there is one."""
        low, open_low = max((self.low, self.open_low), (other.low, other.open_low))
        high, closed_high = min((self.high, not self.open_high), (other.high, not other.open_high))
        is_point = low == high and isinstance(low, Fraction) and closed_high and not open_low
        return Span(low, high, open_low, not closed_high) if low < high or is_point else None

    def up_to(self, other: "Span") -> "Span":
        """From the start of this span to the end of the other."""
        return Span(self.low, other.high, self.open_low, other.open_high)

    def __str__(self) -> str:
        opening = "(" if self.open_low or self.low == -math.inf else "["
        closing = ")" if self.open_high or self.high == math.inf else "]"
        return f"{opening}{self.low}, {self.high}{closing}"


LINE = Span(-math.inf, math.inf)


@dataclass(frozen=True)
class Piece:
    """On `span`, the function is within `error` of `polynomial` / `divisor`.

    The divisor is positive on the closed span. Only the reduction of a mode makes use of it.
    """

    span: Span
    polynomial: Polynomial
    error: Fraction = Fraction(0)
    divisor: Polynomial = field(default_factory=lambda: ONE)

    @property
    def is_constant(self) -> bool:
        return self.polynomial.degree() < 1 and self.divisor == ONE


Function = tuple[Piece, ...]
"""Pieces from left to right, which cover the support and do not overlap."""
IDENTITY: Function = (Piece(LINE, X),)


def indicator(event: Span) -> Function:
    """1 on `event`, and 0 on the rest of the line."""
    left = LINE.meet(Span(-math.inf, event.low, open_high=not event.open_low))
    right = LINE.meet(Span(event.high, math.inf, open_low=not event.open_high))
    parts = ((left, ZERO), (event, ONE), (right, ZERO))
    return tuple(Piece(span, level) for span, level in parts if span is not None)


def hinge(s: Fraction) -> Function:
    """max(x - s, 0)."""
    return (
        Piece(Span(-math.inf, s, open_high=True), ZERO),
        Piece(Span(s, math.inf), polynomial([-s, 1])),
    )


def restricted(function: Function, *spans: Span) -> Function:
    """The function on these spans alone."""
    pieces: list[Piece] = []
    for span in spans:
        # Only the outer pieces of a long function can be cut.
        first = bisect_left(function, span.low, key=lambda p: p.span.high)
        near = function[first : bisect_right(function, span.high, first, key=lambda p: p.span.low)]
        for i, p in enumerate(near):
            if 2 <= i < len(near) - 2 and p.span.low > span.low and p.span.high < span.high:
                pieces.append(p)
            elif met := p.span.meet(span):
                pieces.append(Piece(met, p.polynomial, p.error, p.divisor))
    return tuple(pieces)


def joined(function: Iterable[Piece]) -> Function:
    """Equal neighbours as one piece, so that a step stays a step."""
    pieces: list[Piece] = []
    for piece in function:
        if (
            pieces
            and pieces[-1].polynomial == piece.polynomial
            and replace(pieces[-1], span=piece.span) == piece
        ):
            piece = replace(piece, span=pieces.pop().span.up_to(piece.span))
        pieces.append(piece)
    return tuple(pieces)


def added(first: Function, second: Function) -> Function:
    """The sum of two functions whose pieces have no error and no divisor."""
    pieces, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        one, other = first[i], second[j]
        if span := one.span.meet(other.span):
            pieces.append(Piece(span, one.polynomial + other.polynomial))
        own, others = ((p.span.high, not p.span.open_high) for p in (one, other))
        i, j = i + (own <= others), j + (others <= own)
    return tuple(pieces)


def signed_upper(function: Function, sign: int) -> Function:
    """Pieces without an error that lie on or above `sign` times the function."""
    return tuple(
        Piece(p.span, sign * p.polynomial + to_fmpq(p.error) * p.divisor, divisor=p.divisor)
        for p in function
    )


def real_roots(p: Polynomial, bits: int = 64) -> list[Span]:
    """From left to right: a point for a rational root, and for any other a span of so many bits."""
    spans = []
    for factor, _ in p.factor()[1]:
        if factor.degree() == 1:
            root = to_fraction(-factor[0] / factor[1])
            spans.append(Span(root, root))
            continue
        with ctx.workprec(bits):
            balls: Any = factor.numer().complex_roots()
        spans += [Span(*ball_ends(ball.real)) for ball, _ in balls if ball.imag.is_zero()]
    return sorted(spans, key=lambda span: span.low)


def control_range(p: Polynomial, low: Fraction, high: Fraction) -> Range:
    """Quick limits on p over a cell: it stays between its Bernstein control points."""
    if p.degree() < 2 or low == high:
        ends = value_at(p, low), value_at(p, high)
        return min(ends), max(ends)
    points, denominator = _control_points(p, low, high - low, bounded=True)
    return Fraction(min(points), denominator), Fraction(max(points), denominator)


def _turning_values(p: Polynomial, low: Fraction, high: Fraction) -> list[Range]:
    """Limits on p at the ends and at each turning point, between which it is monotone."""
    roots = real_roots(p.derivative(), 128) if p.degree() > 1 else []
    turns = (root.meet(Span(low, high)) for root in roots)
    cells = [(low, low), *(turn.ends for turn in turns if turn), (high, high)]
    return [control_range(p, *cell) for cell in cells]


def supremum(function: Function, *, sharp: bool = False) -> Position:
    """A number that no piece exceeds, which may be infinity. The pieces have no divisor.

    With `sharp` it is the least one, up to rounding, wherever the piece is bounded.
    """
    tops: list[Position] = []
    for piece in function:
        if piece.is_constant:
            tops.append(to_fraction(piece.polynomial[0]))
        elif piece.span.bounded and sharp and piece.polynomial.degree() > 1:
            tops += (most for _, most in _turning_values(piece.polynomial, *piece.span.ends))
        elif piece.span.bounded:
            tops.append(control_range(piece.polynomial, *piece.span.ends)[1])
        else:
            for start, step, _ in _rays(piece.span):
                (first, *rest), unit = _control_points(piece.polynomial, start, step, bounded=False)
                tops.append(Fraction(first, unit) if max(rest) <= 0 else math.inf)
    return max(tops)


def variation(function: Function, support: Span) -> Position:
    """At least the total variation on the support, jumps included. `error` is left out."""
    values: list[Range] = []
    for piece in restricted(function, support):
        if piece.is_constant:
            values.append((to_fraction(piece.polynomial[0]),) * 2)
        elif piece.span.bounded:
            values += _turning_values(piece.polynomial, *piece.span.ends)
        else:
            return math.inf
    steps = (max(b[1] - a[0], a[1] - b[0]) for a, b in pairwise(values))
    return sum(steps, Fraction(0))


def lies_above(r: Polynomial, function: Function) -> bool:
    """Whether r >= the function is proved, where the two may touch."""
    return all(point_not_above(r, piece, touching=True) is None for piece in function)


def point_not_above(r: Polynomial, piece: Piece, *, touching: bool = False) -> Fraction | None:
    """None if r >= the piece is proved on its closed span. Else a point where the proof fails.

    Halving an interval brings the control points of r - f closer to its values, in integers.
    """
    difference = r * piece.divisor - piece.polynomial
    if touching and difference.degree() > 1 and piece.span.low != piece.span.high:
        # Halving never settles a point of contact, so squares are divided out.
        constant_factor, factors = difference.factor_squarefree()
        odd = (factor for factor, power in factors if power % 2)
        difference = math.prod(odd, start=ONE) * constant_factor
    for start, step, bounded in _rays(piece.span):
        share = _doubtful_share(_control_points(difference, start, step, bounded=bounded)[0])
        if share is not None:
            return start + step * (share if bounded else share / (1 - share))
    return None


def _rays(span: Span) -> list[tuple[Fraction, Fraction, bool]]:
    """The span as points start + step s, with s in [0, 1] if it is bounded and else s >= 0."""
    if span.bounded:
        return [(span.ends[0], span.ends[1] - span.ends[0], True)]
    steps = [1] * (span.high == math.inf) + [-1] * (span.low == -math.inf)
    return [((*span.ends, Fraction(0))[0], Fraction(step), False) for step in steps]


def _control_points(
    p: Polynomial, start: Fraction, step: Fraction, *, bounded: bool
) -> tuple[list[int], int]:
    """Their numerators and denominator. On a ray they are those of p(s) / (1 + s)^degree."""
    local = substituted(p, start, step)
    terms = local.numer().coeffs() or [fmpz(0)]
    if bounded:  # s / (1 + s) takes the ray to [0, 1].
        shifted = fmpz_poly(terms[::-1])(fmpz_poly([1, 1]))
        terms = [shifted[j] for j in reversed(range(len(terms)))]
    binomials = [math.comb(len(terms) - 1, j) for j in range(len(terms))]
    common = math.lcm(*binomials)
    points = [int(c) * (common // b) for c, b in zip(terms, binomials, strict=True)]
    return points, int(local.denom()) * common


def _doubtful_share(points: list[int]) -> Fraction | None:
    """A point of [0, 1) by which the polynomial is negative or undecided, if there is one."""
    cells, halvings = [(points, 0, 0)], 0
    while cells:
        row, index, depth = cells.pop()
        if min(row) >= 0:
            continue
        halvings += 1
        if row[0] < 0 or halvings > _MOST_HALVINGS:
            return Fraction(index, 1 << depth)
        left, right = [], []
        for missing in reversed(range(len(row))):  # de Casteljau's steps, times 2^degree
            left.append(row[0] << missing)
            right.append(row[-1] << missing)
            row = list(map(operator.add, row, row[1:]))
        both = [(left, 2 * index, depth + 1), (right[::-1], 2 * index + 1, depth + 1)]
        # The lower half goes first, so that a fault is found near its deepest point.
        cells += both if min(right) < min(left) else both[::-1]
    return None
