"""What one column of a sketch proves about its rows, once every rounding is allowed for."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise, takewhile

from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.parts import Chart, Part
from momentbounds.brackets.pieces import Function, Piece, Span, restricted
from momentbounds.brackets.polynomials import (
    ONE,
    Polynomial,
    add,
    multiply,
    scaled,
    substituted,
    value_at,
)
from momentbounds.moments.sketch import MomentSketch

_ROUNDOFF = Fraction(1, 2**53)
_UNDERFLOW = Fraction(1, 2**1074)
_LARGEST_RADIUS = Fraction(1, 8)


@dataclass(frozen=True)
class MapChart(Chart):
    """A sketch's piecewise linear map between its outer knots, where it rises strictly."""

    name: str = "u"
    meaning: str = "u is the value after the sketch's piecewise linear map to [0, 1]."
    knots: tuple[Fraction, ...] = field(default=(), repr=False)
    levels: tuple[Fraction, ...] = field(default=(), repr=False)

    def position(self, x: Fraction) -> Fraction | None:
        inside = self.knots[0] <= x <= self.knots[-1]
        return _interpolated(x, self.knots, self.levels) if inside else None

    def point(self, v: Fraction) -> Fraction:
        return _interpolated(v, self.levels, self.knots)

    def pull_back(self, function: Function) -> Function:
        pieces: list[Piece] = []
        for (x0, u0), (x1, u1) in pairwise(zip(self.knots, self.levels, strict=True)):
            slope = (x1 - x0) / (u1 - u0)
            for piece in restricted(function, Span(x0, x1, open_high=x1 < self.knots[-1])):
                low, high = (u0 + (x - x0) / slope for x in (piece.span.low, piece.span.high))
                span = replace(piece.span, low=low, high=high)
                pulled = substituted(piece.polynomial, x0 - slope * u0, slope)
                if pieces and pieces[-1].polynomial == pulled:  # So an event stays three pieces.
                    before = pieces.pop().span
                    span = replace(span, low=before.low, open_low=before.open_low)
                pieces.append(Piece(span, pulled))
        return tuple(pieces)


def _interpolated(x: Fraction, xs: tuple[Fraction, ...], ys: tuple[Fraction, ...]) -> Fraction:
    i = bisect_right(xs, x, 1, len(xs) - 1)
    return ys[i - 1] + (x - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])


@dataclass(frozen=True)
class StoredColumn:
    """One column of `RunningMoments.state` with its map, as exact numbers."""

    rows: int
    below: int
    above: int
    minimum: Fraction
    maximum: Fraction
    low: Fraction
    high: Fraction
    chebyshev: tuple[Fraction, ...]
    knots: tuple[Fraction, ...]
    levels: tuple[Fraction, ...]

    @classmethod
    def of(cls, sketch: MomentSketch, j: int) -> "StoredColumn":
        state = sketch._moments.state()
        return cls(
            rows=sketch.rows,
            below=int(state["below"][j]),
            above=int(state["above"][j]),
            minimum=Fraction(state["minimum"][j]),
            maximum=Fraction(state["maximum"][j]),
            low=Fraction(state["low"][j]),
            high=Fraction(state["high"][j]),
            chebyshev=tuple(map(Fraction, takewhile(math.isfinite, state["chebyshev"][j]))),
            knots=tuple(map(Fraction, sketch.unit_map.knots[j])),
            levels=tuple(map(Fraction, sketch.unit_map.levels[j])),
        )

    @property
    def inside(self) -> int:
        """The number of rows between the map's outer knots."""
        return self.rows - self.below - self.above

    def parts(self, m: int) -> tuple[Part, ...]:
        """The rows within the map, with at most m moments, then those below and above it."""
        beyond = (
            (self.below, self.minimum, min(self.knots[0], self.maximum)),
            (self.above, max(self.knots[-1], self.minimum), self.maximum),
        )
        others = (self._unknown(count, Span(low, high)) for count, low, high in beyond if count)
        return (self._main(m), *others) if self.inside else tuple(others)

    def radius(self, j: int) -> Fraction:
        """How far the stored mean of T_j, for j <= 24, can be from that of the exactly mapped rows.

        Errors are in units of e = 2^-53, and follow moments/running.py and chebyshev.py.

        An error in the means on one interval does not compound. The final T_j is at most 1 on it,
        so its Chebyshev coefficients there sum to at most sqrt(2j) < 7 in size. The sources are:

        - A block's sums: under 2^14 e from dot products of 4,096 terms, and 2 j^2 e from the
          recurrence.
        - Averaging in a block or a sketch: 7 e, weighted by the share of the final rows that it
          then holds. A sketch does not record how it grew, so assume the worst, one row at a
          time. The shares then sum to (n + 1) / 2.
        - Moving to a wider interval: 9 e a step of the recurrence, which grows to at most
          4.5 j^2 sqrt(2j + 1) e. The ends lie on a grid, so they move at most 131 times while
          the width doubles. By Markov's inequality, an interval r times the final width passes on
          only j^2 r of its error, so all doublings count as 12. That is under 2^15 j^3 e in all.
        - The argument t of T_j: mapping a row rounds u by 6 e u, plus underflow in the slope or
          the result, and the interval's middle is off by e high. T_j has slope at most j^2 on
          [-1, 1], and under 2 j^2 as far outside as a radius of 1/8 lets t stray.

        What is spare in these constants covers the terms of second order.
        """
        in_u = 8 * _ROUNDOFF * self.high + _UNDERFLOW * (1 + self.knots[-1] - self.knots[0])
        in_t = 2 * in_u / (self.high - self.low) + 4 * _ROUNDOFF
        return _ROUNDOFF * (2**17 + 32 * self.rows + 2**15 * j**3) + 2 * j**2 * in_t

    def _unknown(self, count: int, span: Span) -> Part:
        return Part(Fraction(count, self.rows), Knowledge((), (), (), span))

    def _main(self, m: int) -> Part:
        first, last = max(self.minimum, self.knots[0]), min(self.maximum, self.knots[-1])
        known = self._inside_means(m) if first < last and self.low < self.high else []
        if not known:
            return self._unknown(self.inside, Span(first, last))
        features, values, radii = zip(*known, strict=True)
        share = Fraction(self.inside, self.rows)
        if len(self.knots) == 2:
            slope = (self.levels[1] - self.levels[0]) / (self.knots[1] - self.knots[0])
            shift = self.levels[0] - slope * self.knots[0]
            features = tuple(substituted(feature, shift, slope) for feature in features)
            return Part(share, Knowledge(features, values, radii, Span(first, last)))
        low, high = (_interpolated(x, self.knots, self.levels) for x in (first, last))
        chart = MapChart(knots=self.knots, levels=self.levels)
        return Part(share, Knowledge(features, values, radii, Span(low, high)), chart)

    def _inside_means(self, m: int) -> list[tuple[Polynomial, Fraction, Fraction]]:
        """Each usable T_j as a polynomial in u, with its mean and radius over the rows inside."""
        width = self.high - self.low
        t = (-(self.low + self.high) / width, 2 / width)
        previous, current = ONE, tuple(t)
        known = []
        for j, mean in enumerate(self.chebyshev[:m], 1):
            if (radius := self.radius(j)) > _LARGEST_RADIUS:
                break
            # The rows beyond the map were counted at u = 0 and u = 1.
            beyond = self.below * current[0] + self.above * value_at(current, Fraction(1))
            value = (mean * self.rows - beyond) / self.inside
            known.append((current, value, _short_above(radius * self.rows / self.inside)))
            previous, current = current, add(multiply(current, scaled(t, 2)), scaled(previous, -1))
        return known


def _short_above(radius: Fraction) -> Fraction:
    """A number just above it with few digits, which keeps exact arithmetic and proofs small."""
    return Fraction(math.ceil(radius * 2**53), 2**53)
