"""Proving in integers that a polynomial is not negative on an interval.

A polynomial lies between its least and greatest Bernstein coefficient. Halving the interval brings
the coefficients closer to its values, and takes only additions.
"""

import math
from fractions import Fraction

from momentbounds.brackets.control_points import control_points, halves, ray_points
from momentbounds.brackets.pieces import Function, Piece, Position, Span
from momentbounds.brackets.polynomials import Polynomial, add, multiply, scaled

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
