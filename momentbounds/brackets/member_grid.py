"""The members of a class that live on a grid, as the columns of a linear program in floats."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress
from operator import mul

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

from momentbounds.brackets.bounds import Member
from momentbounds.brackets.knowledge import Knowledge
from momentbounds.brackets.parts import Model, Part
from momentbounds.brackets.pieces import Span
from momentbounds.brackets.polynomials import ONE, Polynomial, add, monomial, multiply, scaled
from momentbounds.brackets.unimodal import UniformMixture
from momentbounds.metrics.discrete import Discrete
from momentbounds.numeric.floats import Floats

_LARGEST_ENTRY = 1e9  # A point with a larger one could hold next to no mass.
_REACH = 40
"""How many standard deviations a grid extends along an unbounded support."""


def hull(models: tuple[Model, Model]) -> Span:
    """The smallest interval on which the members of both classes live."""
    spans = [model.whole_support for model in models]
    return Span(min(span.low for span in spans), max(span.high for span in spans))


def landmarks(models: tuple[Model, Model], count: int) -> Floats:
    """About `count` points for each class, close together where its mass may be."""
    span = hull(models)
    points = [float(end) for end in (span.low, span.high) if math.isfinite(end)]
    for model in models:
        for part in model.parts:
            nodes = _nodes(part.knowledge, count if part is model.parts[0] else 3)
            points += [float(part.chart.point(v)) for v in nodes]
    return np.unique(points)


def _centre_and_spread(knowledge: Knowledge) -> tuple[Fraction, Fraction]:
    ends = [e for e in (knowledge.support.low, knowledge.support.high) if isinstance(e, Fraction)]
    centre = sum(ends, Fraction(0)) / max(len(ends), 1)
    if knowledge.m >= 1:
        centre = Fraction(knowledge.mean_upper(monomial(1)))
    spread = max((abs(end - centre) for end in ends), default=Fraction(1))
    if knowledge.m >= 2:
        offset = (-centre, Fraction(1))
        spread = Fraction(
            math.sqrt(max(float(knowledge.mean_upper(multiply(offset, offset))), 0.0))
        )
    return centre, spread or Fraction(1)


def _nodes(knowledge: Knowledge, count: int) -> list[Fraction]:
    support = knowledge.support
    centre, spread = _centre_and_spread(knowledge)
    ends = [end for end in (support.low, support.high) if isinstance(end, Fraction)]
    steps = np.sinh(np.linspace(-1, 1, count) * math.asinh(_REACH))
    nodes = [centre + spread * Fraction(step) for step in steps]
    if len(ends) == 2:
        width = ends[1] - ends[0]
        even = [ends[0] + width * Fraction(i, count) for i in range(count)]
        nodes = even if 12 * spread > width else even[::4] + nodes
    return [v for v in (*nodes, *ends) if v in support]


@dataclass(frozen=True)
class Columns:
    """Weights w >= 0 on `points` are a member if `rows` @ (w, s) = `totals` for an s in [-1, 1].

    With a mode, a point stands for the uniform distribution between it and the mode.
    """

    points: Floats
    rows: sparse.csr_array
    totals: Floats
    mode: float | None

    @property
    def bounds(self) -> Floats:
        slacks = self.rows.shape[1] - len(self.points)
        return np.array([(0, np.inf)] * len(self.points) + [(-1, 1)] * slacks)

    def member(self, solution: Floats) -> Member:
        weights = solution[: len(self.points)]
        points, weights = self.points[weights > 0], weights[weights > 0]
        if self.mode is None:
            return Discrete(points, weights)
        return UniformMixture(self.mode, points, weights / weights.sum())

    def hats(self, grid: Floats, shift: float = 0) -> sparse.csr_array:
        """The matrix H with g @ H @ (w, s) = E g(X + shift), for g linear between grid points."""
        shape, count = (len(grid), self.rows.shape[1]), len(self.points)
        place = np.interp(self.points + shift, grid, np.arange(len(grid)))
        cell = np.minimum(place.astype(int), len(grid) - 2)
        entries = np.r_[1 - (place - cell), place - cell]
        at = np.r_[cell, cell + 1], np.tile(np.arange(count), 2)
        atoms = sparse.csr_array((entries, at), shape=shape)
        if self.mode is None:
            return atoms
        widths = np.diff(grid)[:, None]
        beyond = np.r_[self.points, self.mode] + shift - grid[:-1, None]
        areas = np.clip(beyond, 0, widths) ** 2 / (2 * widths) + np.maximum(beyond - widths, 0)
        lengths = self.points - self.mode
        wide = np.flatnonzero(np.abs(lengths) > 1e-9 * (grid[-1] - grid[0]))
        ramps = (areas[:, wide] - areas[:, -1:]) / lengths[wide]
        dense = atoms.toarray()
        dense[:, wide] = -np.diff(ramps, axis=0, prepend=1, append=0)
        return sparse.csr_array(dense)

    def greatest(self, grid: Floats, values: Floats) -> Member | None:
        """The member with the greatest mean of the broken line through these values."""
        solved = solve(-(values @ self.hats(grid)), self.rows, self.totals, self.bounds)
        return None if solved is None else self.member(solved.x)


def solve(
    costs: Floats, rows: sparse.csr_array, totals: Floats, bounds: Floats
) -> OptimizeResult | None:
    options = {
        "presolve": False,
        "time_limit": 5,
        "primal_feasibility_tolerance": 1e-9,
        "dual_feasibility_tolerance": 1e-9,
    }
    solved = linprog(costs, A_eq=rows, b_eq=totals, bounds=bounds, options=options)
    return solved if solved.status == 0 else None


def columns_on(model: Model, grid: Floats) -> Columns:
    points: list[float] = []
    blocks, slacks, totals = [], [], []
    for part in model.parts:
        atoms = _atoms(model, part, grid)
        rows, radii = _equations(part.knowledge, list(atoms))
        near = np.abs(rows).max(axis=0) < _LARGEST_ENTRY
        points += compress(atoms.values(), near)
        blocks.append(sparse.csr_array(rows[:, near]))
        slacks.append(sparse.csr_array(radii * float(part.share)))
        totals += [float(part.share)] + [0] * part.knowledge.m
    matrix = sparse.hstack([sparse.block_diag(blocks), sparse.block_diag(slacks)], format="csr")
    mode = None if model.mode is None else float(model.mode)
    return Columns(np.array(points), matrix, np.array(totals), mode)


def _atoms(model: Model, part: Part, grid: Floats) -> dict[Fraction, float]:
    """X at some values of the part's variable: its ends, and those of the grid."""
    support = part.knowledge.support
    place = part.chart.position if model.mode is None else Fraction
    atoms = {place(Fraction(x)): float(x) for x in grid}
    ends = [end for end in (support.low, support.high) if isinstance(end, Fraction)]
    atoms |= {end: float(part.chart.point(end)) for end in ends}
    return {v: x for v, x in atoms.items() if v is not None and v in support}


def _equations(knowledge: Knowledge, nodes: list[Fraction]) -> tuple[Floats, Floats]:
    """Rows for the total and the moments, in a basis of good condition, and for their slacks."""
    m, support = knowledge.m, knowledge.support
    centre, spread = _centre_and_spread(knowledge)
    low = Fraction(max(support.low, centre - 4 * spread))
    high = Fraction(min(support.high, centre + 4 * spread))
    high = high if high > low else low + 1
    scores = np.array([float((2 * v - low - high) / (high - low)) for v in nodes])
    rows = chebyshev.chebvander(np.clip(scores, -_LARGEST_ENTRY, _LARGEST_ENTRY), m).T
    radii = np.zeros((m + 1, m))
    for j, feature in enumerate(chebyshev_polynomials(m, low, high), 1):
        constant, *factors = knowledge.multipliers(feature)
        rows[j] -= float(constant + sum(map(mul, factors, knowledge.values)))
        radii[j] = list(map(mul, factors, knowledge.radii))
    return rows, radii


def chebyshev_polynomials(m: int, low: Fraction, high: Fraction) -> list[Polynomial]:
    """T_1 to T_m of the interval from `low` to `high`."""
    score = ((low + high) / (low - high), 2 / (high - low))
    found = [ONE, score]
    while len(found) <= m:
        found.append(add(multiply(found[-1], scaled(score, 2)), scaled(found[-2], -1)))
    return found[1 : m + 1]
