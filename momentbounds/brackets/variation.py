"""The total variation of a piecewise polynomial, bounded from above."""

import math
from fractions import Fraction
from itertools import pairwise

from momentbounds.brackets.control_points import control_points, halves
from momentbounds.brackets.pieces import Function, Span, restricted
from momentbounds.brackets.polynomials import Polynomial, value_at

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
