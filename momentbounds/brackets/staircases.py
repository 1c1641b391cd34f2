"""The greatest distance between two classes, from the limits of their CDFs on a grid.

A CDF rises, so on a cell it is at least its lower limit at the cell's start, and at most its
upper limit at the cell's end. The functions work in floats for the search, and in fractions for
the proof.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.brackets.canonical import Rule
from momentbounds.brackets.envelope import Evidence, limit_with_evidence, rechecked_limit
from momentbounds.brackets.member_grid import hull
from momentbounds.brackets.parts import Model
from momentbounds.brackets.pieces import LINE, Function, Piece, Span
from momentbounds.brackets.polynomials import ZERO, monomial
from momentbounds.brackets.proofs import SIGNS, MeanProof, Side
from momentbounds.brackets.separation import proves_mean

Numbers = NDArray[Any]
"""Floats, or fractions as objects."""


IDENTITY: Function = (Piece(LINE, monomial(1)),)


def limits_at(models: tuple[Model, Model], points: Sequence[Fraction]) -> tuple[Numbers, Numbers]:
    """The limits and their evidence, indexed by the class, by lower or upper, and by the point."""
    limits, evidence = np.empty((2, 2, 2, len(points)), dtype=object)
    for (i, model), (j, side) in product(enumerate(models), enumerate(SIGNS)):
        limits[i, j], found = limit_with_evidence(model, points, side)
        evidence[i, j] = np.fromiter(found, dtype=object)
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
        Piece(Span(-math.inf, low, open_high=True), (low, Fraction(-1))),
        Piece(Span(low, high), ZERO),
        Piece(Span(high, math.inf, open_low=True), (-high, Fraction(1))),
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
    if isinstance(evidence, Rule):
        return {"atoms": evidence.points}
    return {"polynomial": [str(c) for c in evidence]}
