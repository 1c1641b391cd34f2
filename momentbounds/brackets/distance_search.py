"""Searches in floats for near and far pairs of members. Nothing here vouches for a bound."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from operator import mul

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, linprog

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.ends import Member
from momentbounds.brackets.float_search import Program
from momentbounds.brackets.model import Model, Part, UniformMixture
from momentbounds.brackets.piecewise import (
    Span,
    X,
    chebyshev_polynomials,
    polynomial,
)
from momentbounds.core.arrays import Floats
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.moments.orthogonal import to_fmpq

_LARGEST_ENTRY = 1e9  # A point with a larger one could hold next to no mass.
_MANY_KNOTS = 24  # Ties merge knots, and bring the moments near their edge.
_REACH = 40
"""How many standard deviations a grid extends along an unbounded support."""


def hull(models: tuple[Model, ...]) -> Span:
    """The smallest interval on which the members of both classes live."""
    spans = [model.whole_support for model in models]
    return Span(min(span.low for span in spans), max(span.high for span in spans))


def landmarks(models: tuple[Model, ...], count: int) -> Floats:
    """About `count` points for each class, close together where its mass may be."""
    span = hull(models)
    points = [float(end) for end in (span.low, span.high) if math.isfinite(end)]
    for model in models:
        for part in model.parts:
            nodes = _nodes(part.constraints, count if part is model.parts[0] else 3)
            points += [float(part.chart.point(v)) for v in nodes]
    return np.unique(points)


def _centre_and_spread(constraints: Constraints) -> tuple[Fraction, Fraction]:
    centre, square = constraints.centre_and_square
    if constraints.m > 1 and constraints.is_complete:
        centre = Fraction(constraints.mean_upper(X))
        square = Fraction(max(constraints.mean_upper(polynomial([-centre, 1]) ** 2), 0))
    return centre, Fraction(math.sqrt(square)) or Fraction(1)


def _nodes(constraints: Constraints, count: int) -> list[Fraction]:
    support = constraints.support
    centre, spread = _centre_and_spread(constraints)
    ends = support.ends
    even = []
    if len(ends) == 2:
        width = ends[1] - ends[0]
        even = [ends[0] + width * Fraction(i, count) for i in range(count)]
        if 12 * spread > width:
            return even + ends
    steps = np.sinh(np.linspace(-1, 1, count) * math.asinh(_REACH))
    nodes = (centre + spread * Fraction(step) for step in steps)
    return even[::4] + [v for v in nodes if v in support] + ends


@dataclass(frozen=True)
class Columns:
    """Weights w on `points` are a member if `rows` @ (w, s) = `totals` for some s, in `bounds`.

    With a mode, a point stands for the uniform distribution between it and the mode. With a
    `centre` of symmetry, it also stands for its mirror image. A class `is_roomy` if it is a sketch
    with a quantile map, whose moments lie far from the edge of their space.
    """

    points: Floats
    rows: sparse.csr_array
    totals: Floats
    bounds: Floats
    mode: float | None
    centre: float | None
    is_roomy: bool

    def member(self, solution: Floats) -> Member:
        weights = solution[: len(self.points)]
        points, weights = self.points[weights > 0], weights[weights > 0]
        if self.centre is not None:
            points, weights = np.r_[points, 2 * self.centre - points], np.tile(weights / 2, 2)
        if self.mode is None:
            return Discrete(points, weights)
        return UniformMixture(self.mode, points, weights / weights.sum())

    def hats(self, grid: Floats, shift: float = 0) -> sparse.csr_array:
        """The matrix H with g @ H @ (w, s) = E g(X + shift), for g linear between grid points."""
        if self.centre is not None:
            sides = self.points, 2 * self.centre - self.points
            own, other = (replace(self, points=p, centre=None).hats(grid, shift) for p in sides)
            return sparse.csr_array((own + other) / 2)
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

    @cached_property
    def _program(self) -> tuple[Program, Floats, Floats]:
        """With its scaled columns and their scales. Each solve starts from the one before."""
        atoms, slacks = np.hsplit(self.rows.toarray(), [len(self.points)])
        sizes = np.abs(atoms).max(axis=0)
        return Program(self.totals, slacks), atoms / sizes, sizes

    def greatest(self, grid: Floats, values: Floats) -> Member | None:
        """The member with the greatest mean of the broken line through these values."""
        count = len(self.points)
        if self.mode is None and self.centre is None:
            payoffs = np.r_[
                np.interp(self.points, grid, values), np.zeros(len(self.bounds) - count)
            ]
        else:
            payoffs = values @ self.hats(grid)
        if np.isfinite(self.bounds[count:]).all():  # The small simplex method is far quicker.
            program, columns, sizes = self._program
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                is_solved = program.solve(columns, payoffs[:count] / sizes, program.held(count))
                if is_solved and program.fine < 1e-11:
                    return self.member(np.bincount(*program.atoms(), minlength=count) / sizes)
        solved = solve(-payoffs, self.rows, self.totals, self.bounds)
        return None if solved is None else self.member(solved.x)


def solve(
    costs: Floats, rows: sparse.csr_array, totals: Floats, bounds: Floats, *, roomy: bool = False
) -> OptimizeResult | None:
    options = {
        "presolve": False,
        "time_limit": 5,
        "primal_feasibility_tolerance": 1e-9,
        "dual_feasibility_tolerance": 1e-9,
    }
    # The interior-point method takes half the time, but near the edge its duals prove less.
    for method in ("highs-ipm", "highs") if roomy else ("highs",):
        solved = linprog(costs, None, None, rows, totals, bounds, method, options=options)
        if solved.status == 0:
            return solved
    return None


def columns_on(model: Model, grid: Floats) -> Columns:
    points: list[float] = []
    blocks, slacks, totals, bounds = [], [], [], []
    for part in model.parts:
        atoms, nodes = _atoms(model, part, grid)
        rows, radii, own = _equations(part.constraints, nodes)
        bounds += own
        near = np.abs(rows).max(axis=0) < _LARGEST_ENTRY
        points += atoms[near].tolist()
        blocks.append(rows[:, near])
        slacks.append(radii * float(part.share))
        totals += [float(part.share)] + [0] * part.constraints.m
    matrix = sparse.csr_array(np.hstack([block_diag(*blocks), block_diag(*slacks)]))
    return Columns(
        np.array(points),
        matrix,
        np.array(totals),
        np.array([(0, np.inf)] * len(points) + bounds),
        None if model.mode is None else float(model.mode),
        None if model.centre is None else float(model.centre),
        len(model.parts[0].chart.corners()) > _MANY_KNOTS,
    )


def _atoms(model: Model, part: Part, grid: Floats) -> tuple[Floats, Floats]:
    """X at the part's ends and at the grid's points between, and there the part's variable."""
    support = part.constraints.support
    low, high = (
        x if isinstance(x, float) else float(part.chart.point(x))
        for x in (support.low, support.high)
    )
    x = np.union1d(
        grid[(grid > low) & (grid < high)], [end for end in (low, high) if math.isfinite(end)]
    )
    bends = np.array(part.chart.corners(), dtype=float)
    return x, np.interp(x, *bends.T) if len(bends) else x


def _equations(
    constraints: Constraints, nodes: Floats
) -> tuple[Floats, Floats, list[tuple[float, float]]]:
    """Rows for the total and the moments, in a basis of good condition, and for their slacks."""
    m, support = constraints.m, constraints.support
    centre, spread = _centre_and_spread(constraints)
    low = Fraction(max(support.low, centre - 4 * spread))
    high = Fraction(min(support.high, centre + 4 * spread))
    high = high if high > low else low + 1
    origin = float((low + high) / 2)  # It is taken off first, as a narrow class may lie far from 0.
    scores = (nodes - origin - float((low + high) / 2 - Fraction(origin))) / float((high - low) / 2)
    rows = chebyshev.chebvander(np.clip(scores, -_LARGEST_ENTRY, _LARGEST_ENTRY), m).T
    radii, middles, halves, bounds = np.zeros((m + 1, m)), [], [], []
    for j, (least, most) in enumerate(constraints.limits, 1):
        # A moment without a limit is measured from the other, in the natural size of its feature.
        middle = next((end for end in (least, most) if end is not None), fmpq())
        half = constraints.features[j - 1].leading_coefficient() * to_fmpq(spread) ** j
        if least is not None and most is not None:
            middle, half = (least + most) / 2, (most - least) / 2
        middles.append(middle)
        halves.append(half)
        ends = (least is not None, most is not None)
        bounds.append(
            (-1, 1) if all(ends) else (0 if ends[1] else -np.inf, 0 if ends[0] else np.inf)
        )
    for j, feature in enumerate(chebyshev_polynomials(m, low, high), 1):
        level, *factors = constraints.multipliers(feature)
        rows[j] -= float(sum(map(mul, factors, middles), level))
        radii[j] = [float(y * half) for y, half in zip(factors, halves, strict=True)]
    return np.asarray(rows, dtype=float), radii, bounds


Pair = tuple[Member, Member]


def corners(member: Member) -> Floats:
    """The points between which the CDF is linear."""
    if isinstance(member, Discrete):
        return np.unique(member.points)
    return np.unique(np.r_[member.ends, member.mode])


def heaviest(member: Member, count: int) -> Floats:
    """The atoms, or the ends of the uniform parts, that have the most mass."""
    if isinstance(member, Discrete):
        return member.points[np.argsort(-member.masses)[:count]]
    return np.asarray(member.ends)[np.argsort(member.weights)[-count:]]


def levels(member: Member, points: Floats) -> Floats:
    """The CDF just before and at each point, in turn."""
    if isinstance(member, Discrete):
        atoms = sorted_atoms(member)
        before = atoms.cdf[np.searchsorted(atoms.points, points, "left")]
        at = atoms.cdf[np.searchsorted(atoms.points, points, "right")]
    else:
        at = np.asarray(member.cdf(points), dtype=float)
        atom = np.sum(member.weights, where=np.equal(member.ends, member.mode))
        before = at - atom * (points == member.mode)
    return np.column_stack([before, at]).ravel()


def measured(pair: Pair, metric: str) -> float:
    """The distance of `mb.distance`, for CDFs that are linear between their jumps."""
    points = np.union1d(*map(corners, pair))
    first, second = (levels(member, points) for member in pair)
    # Measured from the median, since a speck of mass may lie so far out that floats lose the rest.
    median = points[np.argmax(first[1::2] + second[1::2] >= 1)]
    gaps, x = first - second, np.repeat(points - median, 2)
    if metric == "kolmogorov":
        return float(np.abs(gaps).max())
    if metric == "tv":
        return min(1.0, float(np.abs(np.diff(gaps)).sum() / 2))
    if metric == "levy":
        # The largest difference in height between the graphs along a line x + y = constant.
        lines = np.r_[x + first, x + second]
        heights = np.interp(lines, x + first, first), np.interp(lines, x + second, second)
        return float(np.abs(heights[0] - heights[1]).max())
    sizes = np.abs(gaps[:-1]) + np.abs(gaps[1:])
    crossing = np.maximum(-gaps[:-1] * gaps[1:], 0) / np.where(sizes > 0, sizes, 1)
    return float(np.diff(x) @ (sizes / 2 - crossing))


def margin_of(model: Model) -> float:
    return 0.0 if model.population is None else float(model.population.margin)


def pulled_together(pair: Pair, models: tuple[Model, Model]) -> Pair:
    """Use each population's margin to move its member towards the other member."""
    members = list(pair)
    for own, model in enumerate(models):
        member, other = members[own], members[1 - own]
        if model.population and isinstance(member, Discrete):
            points = np.union1d(corners(member), corners(other))
            members[own] = _moved(member, model, points, levels(other, points)[1::2])
    return members[0], members[1]


def pushed(member: Member, model: Model, direction: int, reach: tuple[float, float]) -> Member:
    """Use the population's margin to raise (1) or lower (-1) the CDF within `reach`."""
    if model.population is None or not isinstance(member, Discrete):
        return member
    points = np.union1d(corners(member), reach)
    return _moved(member, model, points, np.full(len(points), direction > 0, dtype=float))


def _moved(member: Discrete, model: Model, points: Floats, target: Floats) -> Discrete:
    """The member of the population's band whose CDF is nearest to `target` at `points`."""
    assert model.population is not None
    support, margin = model.population.support, margin_of(model)
    own = levels(member, points)[1::2]
    cdf = np.clip(target, own - margin, own + margin)
    cdf[-1] = 1
    weights = np.diff(cdf, prepend=0)
    inside = np.clip(points, float(support.low), float(support.high))
    return Discrete(inside[weights > 0], weights[weights > 0])


@dataclass(frozen=True)
class Nearest:
    """The optimum, its pair, and the values on the grid of one test function for each shift.

    At each point, the sum of the tests may fall by `room[0]` or rise by `room[1]` at no loss.
    """

    value: float
    pair: Pair
    tests: list[Floats]
    room: Floats


def nearest(
    columns: tuple[Columns, Columns], grid: Floats, margin: float, metric: str, shift: float = 0
) -> Nearest | None:
    """The least distance on the grid, where the CDFs may differ by `margin` at no cost.

    For "levy" it is the least t with F(x - shift) - t <= G(x) <= F(x + shift) + t.

    Each row of a link equates the two masses at a grid point, up to what flows to its neighbours.
    The flow across a cell is the difference of the CDFs there.
    """
    first, second = columns
    cells = len(grid) - 1
    flow = sparse.eye_array(cells + 1, cells) - sparse.eye_array(cells + 1, cells, k=-1)
    shifts: tuple[float, ...] = (0,)
    positive = (0, np.inf)
    # Each further group of unknowns has its block in every link, its costs and its bounds.
    groups: list[tuple[list[sparse.sparray | None], Floats | float, tuple[float, float]]]
    if metric == "tv":
        unmatched = sparse.eye_array(cells + 1)
        groups = [([unmatched], 0.5, positive), ([-unmatched], 0.5, positive)]
    elif metric == "wasserstein":
        widths = np.diff(grid) / np.median(np.diff(grid)) / cells
        groups = [([flow], widths, positive), ([-flow], widths, positive)]
    else:
        # A flow is t less a slack, or -t plus one.
        along = sparse.csr_array(flow.sum(axis=1)[:, None])
        shifts = (shift, -shift)
        groups = [
            ([-flow, None], 0, positive),
            ([None, flow], 0, positive),
            ([along, -along], 1, positive),
        ]
    if margin and len(shifts) == 1:
        groups.append(([flow], 0, (-margin, margin)))
    blocks = [
        [first.hats(grid), -second.hats(grid, moved), *(group[0][link] for group in groups)]
        for link, moved in enumerate(shifts)
    ]
    blocks += [
        [first.rows, None] + [None] * len(groups),
        [None, second.rows] + [None] * len(groups),
    ]
    sizes = [next(b for b in group[0] if b is not None).shape[1] for group in groups]
    members = first.rows.shape[1], second.rows.shape[1]
    costs = [np.broadcast_to(group[1], size) for group, size in zip(groups, sizes, strict=True)]
    bounds = [np.tile(group[2], (size, 1)) for group, size in zip(groups, sizes, strict=True)]
    links, roomy = len(shifts) * len(grid), first.is_roomy and second.is_roomy
    solved = solve(
        np.concatenate([np.zeros(sum(members)), *costs]),
        sparse.block_array(blocks, format="csr"),
        np.r_[np.zeros(links), first.totals, second.totals],
        np.concatenate([first.bounds, second.bounds, *bounds]),
        roomy=roomy,
    )
    if solved is None:
        return None
    pair = first.member(solved.x), second.member(solved.x[members[0] :])
    tests = -solved.eqlin.marginals[:links].reshape(len(shifts), -1)
    room = np.zeros((2, len(grid)))
    if roomy:  # Each class leaves the room of its atoms' reduced costs, and any where it has none.
        room += np.inf
        for own, start, spare in zip(columns, (0, members[0]), room, strict=True):
            reduced = np.maximum(solved.lower.marginals[start : start + len(own.points)], 0)
            np.minimum.at(spare, np.searchsorted(grid[:-1], own.points), reduced)
    return Nearest(solved.fun - margin * (len(shifts) == 2), pair, list(tests), room)
