"""Proofs that every member of one class is at some distance from every member of another.

Each has a test function g with E g >= a on the first class and E g <= b on the second.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any

import numpy as np

from momentbounds.brackets.control_points import control_points, halves
from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.member_grid import hull
from momentbounds.brackets.parts import Model, Part
from momentbounds.brackets.pieces import Function, Piece, Span, restricted
from momentbounds.brackets.polynomials import ONE, add, derivative, polynomial, scaled, value_at
from momentbounds.brackets.proofs import MeanProof, Side
from momentbounds.brackets.variation import variation
from momentbounds.numeric.floats import Floats

_HALVINGS = 20

BrokenLine = tuple[tuple[Fraction, Fraction], ...]
"""Points (x, y) from left to right. The line is constant before the first and after the last."""


def kinks(grid: Floats, values: Floats) -> BrokenLine:
    """The points of a broken line, less those that lie on the way from one to the next."""
    kept = [0]
    for i in range(1, len(grid) - 1):
        ends = [kept[-1], i + 1]
        if abs(np.interp(grid[i], grid[ends], values[ends]) - values[i]) > 1e-11:
            kept.append(i)
    return tuple((Fraction(grid[i]), Fraction(values[i])) for i in (*kept, -1))


def broken_line(line: BrokenLine) -> Function:
    pieces = [Piece(Span(-math.inf, line[0][0], open_high=True), (line[0][1],))]
    for (x, y), (next_x, next_y) in pairwise(line):
        slope = (next_y - y) / (next_x - x)
        pieces.append(Piece(Span(x, next_x, open_high=True), polynomial((y - slope * x, slope))))
    return (*pieces, Piece(Span(line[-1][0], math.inf), (line[-1][1],)))


def levy_tests(
    rising: BrokenLine, falling: BrokenLine, shift: Fraction
) -> tuple[Function, Function]:
    """rising(x) + falling(x), and rising(x + shift) + falling(x - shift)."""
    left = tuple((x - shift, y) for x, y in rising)
    right = tuple((x + shift, y) for x, y in falling)
    return _sum(broken_line(rising), broken_line(falling)), _sum(
        broken_line(left), broken_line(right)
    )


def _sum(first: Function, second: Function) -> Function:
    """The sum of two broken lines."""
    pieces, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        one, other = first[i], second[j]
        if span := one.span.meet(other.span):
            pieces.append(Piece(span, add(one.polynomial, other.polynomial)))
        i += one.span.high <= other.span.high
        j += other.span.high <= one.span.high
    return tuple(pieces)


@dataclass(frozen=True)
class RangeProof:
    """A distance is at least 0, and TV is at most 1."""

    side: Side

    @property
    def bound(self) -> Fraction:
        return Fraction(self.side == "upper")

    def establishes(self, side: Side, value: Fraction) -> bool:
        return side == self.side and (value >= 1 if side == "upper" else value <= 0)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "range", "side": self.side, "bound": str(self.bound)}


@dataclass(frozen=True)
class Separation:
    """The distance is at least (a - b) / `norm`.

    The norm of g is its range for TV, its variation for Kolmogorov, and its steepest slope for
    Wasserstein.
    """

    models: tuple[Model, Model]
    metric: str
    test: Function
    first: MeanProof
    second: MeanProof

    @property
    def norm(self) -> Fraction | float:
        span = hull(self.models)
        if self.metric == "kolmogorov":
            return variation(self.test, span)
        pieces = restricted(self.test, span)
        if self.metric == "tv":
            return _supremum(pieces, 1) + _supremum(pieces, -1)
        for left, right in pairwise(pieces):
            x = Fraction(left.span.high)
            if value_at(left.polynomial, x) != value_at(right.polynomial, x):
                return math.inf
        slopes = tuple(Piece(piece.span, derivative(piece.polynomial)) for piece in pieces)
        return max(_supremum(slopes, 1), _supremum(slopes, -1))

    @property
    def bound(self) -> Fraction:
        return _ratio(self.first.bound - self.second.bound, self.norm)

    def establishes(self, side: Side, value: Fraction) -> bool:
        return (
            side == "lower"
            and all(piece.error == 0 and piece.divisor == ONE for piece in self.test)
            and all(left.span.high == right.span.low for left, right in pairwise(self.test))
            and value <= self.bound
            and proves_mean(self.first, self.models[0], self.test, "lower")
            and proves_mean(self.second, self.models[1], self.test, "upper")
        )

    def to_dict(self) -> dict[str, Any]:
        pieces = [
            {
                "low": str(piece.span.low),
                "high": str(piece.span.high),
                "coefficients": [str(c) for c in piece.polynomial],
            }
            for piece in self.test
        ]
        return {
            "kind": "separation",
            "metric": self.metric,
            "test_function": pieces,
            "norm": str(self.norm),
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
        }


@dataclass(frozen=True)
class LevySeparation:
    """The Levy distance is at least the smaller of `shift` and (a - b) / (the two variations).

    At a distance e <= shift, E u(X) <= E u(Y + shift) + e variation(u) for a rising u, and likewise
    with Y - shift for a falling one. Here a and b bound the means of the two `levy_tests`.
    """

    models: tuple[Model, Model]
    rising: BrokenLine
    falling: BrokenLine
    shift: Fraction
    first: MeanProof
    second: MeanProof

    @property
    def bound(self) -> Fraction:
        norm = self.rising[-1][1] - self.rising[0][1] + self.falling[0][1] - self.falling[-1][1]
        return min(self.shift, _ratio(self.first.bound - self.second.bound, norm))

    def establishes(self, side: Side, value: Fraction) -> bool:
        is_monotone = all(
            x < next_x and sign * y <= sign * next_y
            for sign, line in ((1, self.rising), (-1, self.falling))
            for (x, y), (next_x, next_y) in pairwise(line)
        )
        if side != "lower" or not is_monotone or value > self.bound:
            return False
        own, shifted = levy_tests(self.rising, self.falling, self.shift)
        above = proves_mean(self.first, self.models[0], own, "lower")
        return above and proves_mean(self.second, self.models[1], shifted, "upper")

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": "levy separation",
            "rising": [[str(x), str(y)] for x, y in self.rising],
            "falling": [[str(x), str(y)] for x, y in self.falling],
            "shift": str(self.shift),
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
        }


def proves_mean(proof: MeanProof, model: Model, function: Function, side: Side) -> bool:
    """Whether the proof holds, and is about this class and this function."""
    parts = tuple(term.part for term in proof.terms)
    if parts == (Part(Fraction(1), Knowledge((), (), (), model.whole_support)),):
        is_about_class = proof.population is None or proof.population == model.population
    else:
        is_about_class = parts == model.parts and proof.population == model.population
    return (
        is_about_class
        and (proof.population is None or proof.function == function)
        and all(term.function == term.part.function(function) for term in proof.terms)
        and isinstance(proof.bound, Fraction)
        and proof.establishes(side, proof.bound)
    )


def _supremum(pieces: Function, sign: int) -> Fraction | float:
    """At least the greatest value of `sign` times the function, and very little more."""
    tops: list[Fraction | float] = []
    for piece in pieces:
        p, low, high = scaled(piece.polynomial, sign), piece.span.low, piece.span.high
        if len(p) == 1:
            tops.append(p[0])
        elif isinstance(low, Fraction) and isinstance(high, Fraction):
            points, denominator = control_points(p, low, high)
            cells = [(-Fraction(max(points), denominator), points, denominator)]
            for _ in range(_HALVINGS * (len(p) - 2)):
                _, points, denominator = heappop(cells)
                denominator <<= len(p) - 1
                for half in halves(points):
                    heappush(cells, (-Fraction(max(half), denominator), half, denominator))
            tops.append(-cells[0][0])
        else:
            return math.inf
    return max(tops)


def _ratio(difference: Fraction | float, norm: Fraction | float) -> Fraction:
    if difference > 0 and 0 < norm < math.inf:
        return Fraction(difference) / Fraction(norm)
    return Fraction(0)
