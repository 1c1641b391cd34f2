"""Proofs of how near and how far the members of two classes can be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.distance_search import hull
from momentbounds.brackets.ends import Evidence, cdf_limits, rechecked_limit
from momentbounds.brackets.majorants import CanonicalRule
from momentbounds.brackets.model import Model, Part
from momentbounds.brackets.piecewise import (
    IDENTITY,
    ONE,
    ZERO,
    Function,
    Piece,
    Span,
    added,
    chebyshev_polynomials,
    constant,
    polynomial,
    polynomial_texts,
    restricted,
    signed_upper,
    supremum,
    value_at,
    variation,
)
from momentbounds.brackets.proofs import SIGNS, MeanProof, Side
from momentbounds.core.arrays import Floats
from momentbounds.symbolic.constants import chebyshev_weight
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.statements.densities import S5, chebyshev_gap

# Proofs that every member of one class is at some distance from every member of another.
#
# Each has a test function g with E g >= a on the first class and E g <= b on the second.


BrokenLine = tuple[tuple[Fraction, Fraction], ...]
"""Points (x, y) from left to right. The line is constant before the first and after the last."""


def kinks(grid: Floats, values: Floats, room: Floats | float = 0) -> BrokenLine:
    """A broken line through few of these points, at most `room` below and above the others."""
    kept, (below, above) = [0], np.broadcast_to(room, (2, len(grid))) + 1e-11
    while (last := kept[-1]) < len(grid) - 1:
        later = slice(last + 1, None)
        rise, run = values[later] - values[last], grid[later] - grid[last]
        least = np.maximum.accumulate((rise - below[later]) / run)
        most = np.minimum.accumulate((rise + above[later]) / run)
        kept.append(last + 1 + np.flatnonzero((least <= rise / run) & (rise / run <= most))[-1])
    return tuple((Fraction(grid[i]), Fraction(values[i])) for i in kept)


def broken_line(line: BrokenLine) -> Function:
    pieces = [Piece(Span(-math.inf, line[0][0], open_high=True), constant(line[0][1]))]
    for (x, y), (next_x, next_y) in pairwise(line):
        slope = (next_y - y) / (next_x - x)
        pieces.append(Piece(Span(x, next_x, open_high=True), polynomial((y - slope * x, slope))))
    return (*pieces, Piece(Span(line[-1][0], math.inf), constant(line[-1][1])))


def levy_tests(
    rising: BrokenLine, falling: BrokenLine, shift: Fraction
) -> tuple[Function, Function]:
    """rising(x) + falling(x), and rising(x + shift) + falling(x - shift)."""
    left = tuple((x - shift, y) for x, y in rising)
    right = tuple((x + shift, y) for x, y in falling)
    return added(broken_line(rising), broken_line(falling)), added(
        broken_line(left), broken_line(right)
    )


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
            return sum(supremum(signed_upper(pieces, sign), sharp=True) for sign in (1, -1))
        for left, right in pairwise(pieces):
            x = Fraction(left.span.high)
            if value_at(left.polynomial, x) != value_at(right.polynomial, x):
                return math.inf
        slopes = tuple(Piece(piece.span, piece.polynomial.derivative()) for piece in pieces)
        return max(supremum(signed_upper(slopes, sign), sharp=True) for sign in (1, -1))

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
                "coefficients": polynomial_texts(piece.polynomial),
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
    if parts == (Part(Fraction(1), Constraints(model.whole_support)),):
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


def _ratio(difference: Fraction | float, norm: Fraction | float) -> Fraction:
    if difference > 0 and 0 < norm < math.inf:
        return Fraction(difference) / Fraction(norm)
    return Fraction(0)


# The greatest distance between two classes, from the limits of their CDFs on a grid.
#
# A CDF rises, so on a cell it is at least its lower limit at the cell's start, and at most its
# upper limit at the cell's end. The functions work in floats for the search, and in fractions for
# the proof.


Numbers = NDArray[Any]
"""Floats, or fractions as objects."""


def limits_at(models: tuple[Model, Model], points: Sequence[Fraction]) -> tuple[Numbers, Numbers]:
    """The limits and their evidence, indexed by the class, by lower or upper, and by the point."""
    limits, evidence = np.empty((2, 2, 2, len(points)), dtype=object)
    for i, model in enumerate(models):
        for j, (own, found) in enumerate(cdf_limits(model, points)):
            limits[i, j], evidence[i, j] = own, np.fromiter(found, dtype=object)
    return limits, evidence


def excesses(
    metric: str, starts: Numbers, tops: Numbers, points: Numbers, floor: Numbers
) -> tuple[Numbers, NDArray[np.intp]]:
    """How far each corner (start, top) lies above a staircase, and the step that decides it.

    The staircase is 0 before `points[0]`, and `floor[i]` from `points[i]` on. Levy measures along
    the diagonal: it is the least e with top <= staircase(start + e) + e.
    """
    heights = np.concatenate([[0], floor])
    if metric != "levy":
        step = np.searchsorted(points, starts, "right")
        return tops - heights[step], step - 1
    # The diagonal meets either the tread before this step's upper corner, or the riser below it.
    step = np.searchsorted(points + floor, starts + tops, "left")
    on_tread = tops - heights[step]
    on_riser = points[np.minimum(step, len(points) - 1)] - starts
    return np.where(step < len(points), np.minimum(on_tread, on_riser), on_tread), step - 1


def cell_bounds(metric: str, points: Numbers, limits: Numbers) -> list[tuple[Numbers, Numbers]]:
    """`excesses` of either class's upper limit over the other's lower one, for each cell.

    Cell i starts at `points[i]`. The last one has no end.
    """
    found = []
    for own in (0, 1):
        floor = np.maximum.accumulate(limits[1 - own, 0])
        tops = np.concatenate([limits[own, 1, 1:], [1]])
        found.append(excesses(metric, points, tops, points, floor))
    return found


def outside(low: Fraction, high: Fraction) -> Function:
    """The distance to the interval from `low` to `high`."""
    return (
        Piece(Span(-math.inf, low, open_high=True), polynomial([low, -1])),
        Piece(Span(low, high), ZERO),
        Piece(Span(high, math.inf, open_low=True), polynomial([-high, 1])),
    )


@dataclass(frozen=True)
class StaircaseProof:
    """No pair is further apart than the limits of the two CDFs at `points` allow.

    For Wasserstein that is the area between them. If mass can lie beyond the points, `tails`
    bounds each class's mean distance to their range. With `means`, the lower and the upper limit
    of each class's mean, it is also at most the difference of the means and twice the area on the
    side where the CDFs are in the other order.
    """

    models: tuple[Model, Model]
    metric: str
    points: tuple[Fraction, ...]
    limits: Numbers
    evidence: Numbers
    tails: tuple[MeanProof, ...] = ()
    means: tuple[MeanProof, ...] = ()

    @cached_property
    def bound(self) -> Fraction | float:
        points, span = np.array(self.points, dtype=object), hull(self.models)
        (first, _), (second, _) = cell_bounds(self.metric, points, self.limits)
        first, second = np.maximum(first, 0), np.maximum(second, 0)
        if self.metric != "wasserstein":
            before = max(self.limits[:, 1, 0]) if points[0] > span.low else 0
            return Fraction(max(before, *first, *second))
        if not self.tails and (points[0] > span.low or points[-1] < span.high):
            return math.inf
        beyond = sum((tail.bound for tail in self.tails), Fraction(0))
        either, first_above, second_above = (
            sum(heights[:-1] * np.diff(points), beyond)
            for heights in (np.maximum(first, second), first, second)
        )
        if not self.means:
            return either
        first_low, first_high, second_low, second_high = (mean.bound for mean in self.means)
        rightwards = second_high - first_low + 2 * second_above
        return min(either, rightwards, first_high - second_low + 2 * first_above)

    def establishes(self, side: Side, value: Fraction) -> bool:
        points, beyond = self.points, outside(self.points[0], self.points[-1])
        claims: tuple[tuple[Sequence[MeanProof], list[tuple[Model, Function, Side]]], ...] = (
            (self.tails, [(model, beyond, "upper") for model in self.models]),
            (self.means, [(model, IDENTITY, end) for model in self.models for end in SIGNS]),
        )
        for proofs, about in claims:
            if proofs and not (
                len(proofs) == len(about)
                and all(
                    proves_mean(proof, *claim) for proof, claim in zip(proofs, about, strict=True)
                )
            ):
                return False
        again = [
            [
                rechecked_limit(model, points, end, found)
                for end, found in zip(SIGNS, both, strict=True)
            ]
            for model, both in zip(self.models, self.evidence, strict=True)
        ]
        return (
            side == "upper"
            and sorted(set(points)) == list(points)
            and replace(self, limits=np.array(again, dtype=object)).bound <= value
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": "envelopes",
            "metric": self.metric,
            "points": [str(x) for x in self.points],
            "limits": [
                {"lower": [str(p) for p in lower], "upper": [str(p) for p in upper]}
                for lower, upper in self.limits
            ],
            "evidence": [
                {
                    side: [list(map(_as_data, parts)) for parts in found]
                    for side, found in zip(SIGNS, both, strict=True)
                }
                for both in self.evidence
            ],
            "tails": [tail.to_dict() for tail in self.tails],
            "means": [mean.to_dict() for mean in self.means],
        }


def _as_data(evidence: Evidence) -> dict[str, Any]:
    """A rule's atoms are in the part's standardised variable, and a polynomial is in its own."""
    if isinstance(evidence, CanonicalRule):
        return {"atoms": evidence.points}
    return {"polynomial": polynomial_texts(evidence)}


_j = sympy.Dummy("j")


@dataclass(frozen=True)
class ChebyshevProof:
    """S5 for the first `m` moments, scaled to the interval that holds both classes."""

    models: tuple[Model, Model]
    m: int

    @property
    def bound(self) -> Fraction | float:
        span = hull(self.models)
        if not span.bounded or span.low == span.high or not 0 <= self.m <= usable(self.models):
            return math.inf
        low, high = Fraction(span.low), Fraction(span.high)
        first, second = (model.parts[0].constraints for model in self.models)
        order, squares = {m: Fraction(self.m)}, Fraction(0)
        for j, p in enumerate(chebyshev_polynomials(self.m, low, high), 1):
            gap = max(first.mean_upper(sign * p) + second.mean_upper(-sign * p) for sign in (1, -1))
            weight = _above(chebyshev_weight(_j, m), {**order, _j: Fraction(j)})
            squares += (Fraction(min(gap, 2)) * weight) ** 2
        gap = _above(sympy.sqrt(chebyshev_gap), {chebyshev_gap: squares})
        total = _above(sympy.Add(*S5.terms.values()), {**order, chebyshev_gap: gap})
        margins = sum(model.population.margin for model in self.models if model.population)
        return (total + margins) * (high - low)

    def establishes(self, side: Side, value: Fraction) -> bool:
        return side == "upper" and self.bound <= value

    def to_dict(self) -> dict[str, Any]:
        span = hull(self.models)
        return {"kind": "chebyshev", "m": self.m, "interval": [str(span.low), str(span.high)]}


def _above(expression: Any, values: dict[Any, Fraction]) -> Fraction:
    return Fraction(rounded(Encloser(values)(expression), "up"))


def usable(models: tuple[Model, Model]) -> int:
    """How many moments of X itself both classes give."""
    if not all(model.is_in_x for model in models):
        return 0
    return min(model.parts[0].constraints.m for model in models)
