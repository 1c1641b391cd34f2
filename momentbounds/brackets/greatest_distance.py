"""The greatest distance between two classes: a proved bound, and the furthest pair found."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from momentbounds.brackets.bounds import Extreme, Member, extreme
from momentbounds.brackets.chebyshev_bound import ChebyshevProof, usable
from momentbounds.brackets.member_grid import columns_on, hull
from momentbounds.brackets.pairs import Pair, corners, levels, measured, pushed
from momentbounds.brackets.parts import Model
from momentbounds.brackets.pieces import LINE, Function, Piece, Span, indicator
from momentbounds.brackets.polynomials import monomial
from momentbounds.brackets.proofs import SIGNS, MeanProof, Side
from momentbounds.brackets.separation import RangeProof, broken_line, kinks
from momentbounds.brackets.staircases import (
    IDENTITY,
    Numbers,
    StaircaseProof,
    cell_bounds,
    excesses,
    limits_at,
    outside,
)
from momentbounds.numeric.floats import Floats

_FAST_POINTS, _AREA_POINTS, _SLOW_POINTS = 1500, 400, 90
_TOLERANCE = 1e-8


def greatest(models: tuple[Model, Model], metric: str, grid: Floats, pairs: list[Pair]) -> Extreme:
    """The upper end. `pairs` are known pairs of members."""
    proof: RangeProof | StaircaseProof | ChebyshevProof = RangeProof("upper")
    remarks: tuple[str, ...] = ()
    if metric == "tv":
        remarks = (
            "The greatest TV is given as 1. Moments leave room for two distributions that share "
            "no point, unless they force an atom. A smaller bound needs smooth densities.",
        )
    elif metric == "wasserstein":
        proof = _wasserstein_proof(models, grid)
        pairs = pairs + _alternated(models, grid) + _interlaced(models)
    else:
        proof = _staircases(models, metric, grid)
        pairs = pairs + _at_widest_gap(proof)
    witness = max(pairs, key=lambda pair: measured(pair, metric), default=None)
    reached = 0.0 if witness is None else measured(witness, metric)
    bound = proof.bound
    if bound == math.inf:
        remark = "No finite bound was found: too little is known of how far out the mass can lie."
        return Extreme(bound, None, witness, reached, (remark,))
    return Extreme(bound, proof, witness, reached, remarks)


def _staircases(models: tuple[Model, Model], metric: str, grid: Floats) -> StaircaseProof:
    """Split the cells that hold the bound up, until it is sharp or the points are used up."""
    most = _AREA_POINTS if metric == "wasserstein" else _FAST_POINTS
    budget = most if all(map(_has_quick_envelope, models)) else _SLOW_POINTS
    start = np.linspace(0, len(grid) - 1, min(budget // 3, 65)).round().astype(int)
    points = np.unique(grid[start])
    limits, evidence = limits_at(models, _exact(points, hull(models)))
    rounded = limits.astype(float)
    while len(points) < budget:
        share = max(len(points) // 4, 4) if metric == "wasserstein" else max(budget // 24, 4)
        cells = _cells_to_split(metric, points, rounded, min(share, budget - len(points)))
        new = np.setdiff1d((points[cells] + points[cells + 1]) / 2, points)
        if not len(new):
            break
        at = np.searchsorted(points, new)
        found, reasons = limits_at(models, list(map(Fraction, new)))
        points, limits = np.insert(points, at, new), np.insert(limits, at, found, axis=2)
        evidence = np.insert(evidence, at, reasons, axis=2)
        rounded = np.insert(rounded, at, found.astype(float), axis=2)
    return StaircaseProof(models, metric, _exact(points, hull(models)), limits, evidence)


def _has_quick_envelope(model: Model) -> bool:
    """Whether the canonical rules are likely to give the limits, with no linear program."""
    known = model.parts[0].knowledge
    ranges = zip(known.values, known.radii, strict=True)
    is_tight = all(radius <= max(abs(value), Fraction(1)) / 10**8 for value, radius in ranges)
    return is_tight and model.support.bounded and model.mode is None and known.obstacle is None


def _exact(points: Floats, span: Span) -> tuple[Fraction, ...]:
    """The points as fractions, with the support's own ends in place of their floats."""
    ends = {float(end): end for end in (span.low, span.high) if isinstance(end, Fraction)}
    return tuple(ends.get(x, Fraction(x)) for x in points)


def _cells_to_split(metric: str, points: Floats, limits: Floats, count: int) -> Numbers:
    points = points - points[0]
    priority = np.zeros(len(points))
    if metric == "wasserstein":
        priority[:-1] = np.diff(points) * np.abs(np.diff(limits)).sum(axis=(0, 1))
    else:
        reached = max(gaps.max() for gaps, _ in _attained(metric, points, limits))
        for bounds, partners in cell_bounds(metric, points, limits):
            spare = np.where(bounds > reached + _TOLERANCE, bounds - reached, 0)
            np.maximum.at(priority, np.maximum(partners, 0), spare)
            priority = np.maximum(priority, spare)
    cells = np.argsort(-priority[:-1], kind="stable")[:count]
    return cells[priority[cells] > 0]


def _attained(metric: str, points: Floats, limits: Floats) -> list[tuple[Floats, Numbers]]:
    """Like `cell_bounds`, but with every doubt about a cell settled for the smaller gap."""
    found = []
    for own in (0, 1):
        floor = np.maximum.accumulate(limits[1 - own, 0])
        if metric == "levy":
            floor = np.r_[floor[1:], 1]
        found.append(excesses(metric, points, limits[own, 1], points, floor))
    return found


def _at_widest_gap(proof: StaircaseProof) -> list[Pair]:
    """One member with the most mass up to a point, and one with the least."""
    points = np.array(proof.points, dtype=float)
    gaps = [
        gap for gap, _ in _attained(proof.metric, points - points[0], proof.limits.astype(float))
    ]
    own, cell = divmod(int(np.argmax(gaps)), len(points))
    x = proof.points[cell]
    shifted = x + Fraction(max(gaps[own][cell], 0)) if proof.metric == "levy" else x
    reach = min(points[0], float(x)), max(points[-1], float(shifted))
    members = {}
    asked: list[tuple[int, Fraction, Side]] = [(own, x, "upper"), (1 - own, shifted, "lower")]
    for index, at, side in asked:
        if (member := cdf_witness(proof.models[index], at, side)) is None:
            return []
        members[index] = pushed(member, proof.models[index], 1 if side == "upper" else -1, reach)
    return [(members[0], members[1])]


def cdf_witness(model: Model, x: Fraction, side: Side) -> Member | None:
    return extreme(model, indicator(Span(-math.inf, x)), side).witness


def _wasserstein_proof(
    models: tuple[Model, Model], grid: Floats
) -> StaircaseProof | ChebyshevProof:
    span, areas = hull(models), [_staircases(models, "wasserstein", grid)]
    if not span.bounded:
        # With one point c and no area, the bound is E|X - c| + E|Y - c|.
        middles = np.mean(areas[0].limits.astype(float), axis=(0, 1))
        centre = areas[0].points[np.argmin(np.abs(middles - 0.5))]
        for c in (centre, *(end for end in (span.low, span.high) if isinstance(end, Fraction))):
            areas.append(StaircaseProof(models, "wasserstein", (c,), *limits_at(models, [c])))
        areas = [
            replace(area, tails=_means(models, outside(area.points[0], area.points[-1]), "upper"))
            for area in areas
        ]
    areas[0] = replace(areas[0], means=_means(models, IDENTITY, *SIGNS))
    by_moments = [ChebyshevProof(models, m) for m in range(1, usable(models) + 1)]
    proofs: list[StaircaseProof | ChebyshevProof] = [*areas, *by_moments]
    return min(proofs, key=lambda proof: proof.bound)


def _means(models: tuple[Model, Model], function: Function, *sides: Side) -> tuple[MeanProof, ...]:
    """A proof for each class and side, or none if a limit is infinite."""
    proofs = [extreme(model, function, side).proof for model in models for side in sides]
    finite = tuple(proof for proof in proofs if proof and isinstance(proof.bound, Fraction))
    return finite if len(finite) == len(proofs) else ()


def _interlaced(models: tuple[Model, Model]) -> list[Pair]:
    """The members with the least and the greatest next moment, such as Gauss and Lobatto rules."""
    if not (m := usable(models)) or not hull(models).bounded:
        return []
    power = (Piece(LINE, monomial(m + 1)),)
    first, second = ([extreme(model, power, side).witness for side in SIGNS] for model in models)
    pairs = zip(first, reversed(second), strict=True)
    return [(one, other) for one, other in pairs if one is not None and other is not None]


def _alternated(models: tuple[Model, Model], grid: Floats) -> list[Pair]:
    """Far pairs. The sign of F - G gives a test function, and that gives a pair at least as far.

    The problem is not convex, so the search starts from zigzags with different numbers of turns.
    """
    columns = columns_on(models[0], grid), columns_on(models[1], grid)
    middles, widths = (grid[:-1] + grid[1:]) / 2, np.diff(grid)
    m = max(model.parts[0].knowledge.m for model in models)
    angles = np.arccos(np.linspace(-1, 1, len(widths)))
    found: list[tuple[float, Pair]] = []
    for turns, sign in product({0, 1, max(m - 1, 0), m}, (1, -1)):
        slopes, reached = sign * np.sign(np.sin((turns + 1) * angles)), -1.0
        for _ in range(6):
            values = np.r_[0, np.cumsum(slopes * widths)]
            values /= np.ptp(values) or 1
            first, second = columns[0].greatest(grid, values), columns[1].greatest(grid, -values)
            if first is None or second is None:
                break
            distance = measured((first, second), "wasserstein")
            if distance <= reached * (1 + 1e-6):
                break
            reached = distance
            found.append((distance, (first, second)))
            slopes = np.sign(levels(second, middles) - levels(first, middles))[::2]
    if not found:
        return []
    pair = _polished(models, max(found, key=lambda each: each[0])[1])
    reach = grid[0], grid[-1]
    apart = [
        (pushed(pair[0], models[0], sign, reach), pushed(pair[1], models[1], -sign, reach))
        for sign in (1, -1)
    ]
    return [pair, *apart]


def _polished(models: tuple[Model, Model], pair: Pair) -> Pair:
    """One more step of the search, off the grid."""
    points = np.union1d(*map(corners, pair))
    if len(points) < 2:
        return pair
    middles = (points[:-1] + points[1:]) / 2
    slopes = np.sign(levels(pair[1], middles) - levels(pair[0], middles))[::2]
    values = np.r_[0, np.cumsum(slopes * np.diff(points))]
    test = broken_line(kinks(points, values))
    first, second = extreme(models[0], test, "upper"), extreme(models[1], test, "lower")
    if first.witness is None or second.witness is None:
        return pair
    return max(pair, (first.witness, second.witness), key=lambda p: measured(p, "wasserstein"))
