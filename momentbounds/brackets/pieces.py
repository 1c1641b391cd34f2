"""Piecewise polynomials: the functions whose means are bracketed."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from momentbounds.brackets.polynomials import ONE, ZERO, Polynomial, add, scaled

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
