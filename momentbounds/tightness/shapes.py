"""Pairs of a few atoms or steps in a given space, each built from a point of the unit cube.

Masses and lengths vary over many decades and can be exactly 0, since that is where bounds are met.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from momentbounds.tightness.pieces import Pieces, Real

_DEAD_END = 0.08  # the share of a coordinate's range that stands for 0, and likewise for 1
_DECADES = 7


@dataclass(frozen=True)
class Space:
    """Where the pair lives, measured from `origin`. None means no limit.

    Attributes:
        side: The length of the support.
        diameter: The length of the stretch that holds both distributions.
    """

    origin: Fraction = Fraction(0)
    side: Fraction | None = None
    diameter: Fraction | None = None
    min_distance: Fraction | None = None
    density_bound: Fraction | None = None
    countable: bool = False
    dominated: bool = False
    m: int = 5


class Dials:
    """Hands out the coordinates of a point as masses and positions, in floats or in fractions."""

    def __init__(self, point: Iterator[float], space: Space, *, exact: bool, placed: bool) -> None:
        self._point, self.space, self._exact, self._placed = point, space, exact, placed

    def number(self, x: Real) -> Real:
        if not self._exact:
            return float(x)
        return Fraction(f"{x:.9g}") if isinstance(x, float) else Fraction(x)

    def even(self) -> float:
        return min(max((next(self._point) - _DEAD_END) / (1 - 2 * _DEAD_END), 0.0), 1.0)

    def small(self) -> Real:
        """A number from 0 to 1, which is as easily tiny as it is ordinary."""
        u = self.even()
        return self.number(10 ** (-_DECADES * (1 - u) ** 2) if u else 0.0)

    def shares(self, count: int) -> list[Real]:
        return normalised([self.small() for _ in range(count)])

    def positions(self, count: int, gap: Real = 0, length: Real = 0) -> list[Real]:
        """Rising points, at least `gap` apart, that span at least `length`."""
        space, gap = self.space, self.number(gap)
        least = max(self.number(length), gap * (count - 1))
        if not self._placed:
            span = self.number(space.diameter or max(least, 1))
            return [span * index / (count - 1) for index in range(count)]
        if space.diameter is None:
            u = self.even()
            span = least + self.number(10 ** (10 * u - 7) if u else 0.0) * max(least, 1)
        else:
            span = least + (self.number(space.diameter) - least) * self.small()
        first = self.number(0)
        if space.side is not None:
            first = (self.number(space.side) - span) * self.number(self.even())
        return self.spaced(first, span, gap, self.shares(count - 1))

    def spaced(self, first: Real, span: Real, gap: Real, shares: Sequence[Real]) -> list[Real]:
        """Points from `first` on, that divide by `shares` what the gaps leave of `span`."""
        spare = span - gap * len(shares)
        offsets = list(accumulate((spare * share for share in shares), initial=0 * spare))
        if self._exact and span:
            # Decimals of 15 digits survive as floats, and with them the gaps and the span.
            unit = Fraction(10) ** (
                math.floor(math.log10(abs(self.space.origin) + first + span)) - 14
            )
            first, *offsets = (x // unit * unit for x in (first, *offsets))
        return [first + gap * index + offset for index, offset in enumerate(offsets)]

    def atom_positions(self, count: int) -> list[Real]:
        return self.positions(count, self.space.min_distance or 0)

    def as_printed(self, x: Real) -> Real:
        """The position that the user's floats will stand for."""
        origin = self.space.origin
        return Fraction(repr(float(origin + x))) - origin if self._exact else x

    def pieces(self, *parts: Sequence[Real]) -> Pieces:
        starts, ends, p, q = parts
        return Pieces(starts, ends, p, q, self.space.m, self.number(self.space.side or 1))


def normalised(weights: Sequence[Real]) -> list[Real]:
    total = sum(weights)
    return [w / total if total else (w + 1) / len(weights) for w in weights]


Masses = tuple[list[Real], list[Real]]


def _free(dials: Dials, count: int) -> Masses:
    return dials.shares(count), dials.shares(count)


def _near_equal(dials: Dials, count: int) -> Masses:
    """Both mix one common part with a little of their own."""
    common, own = dials.shares(count), dials.small()
    p, q = (
        [(1 - own) * c + own * x for c, x in zip(common, side, strict=True)]
        for side in _free(dials, count)
    )
    return p, q


def _near_disjoint(dials: Dials, count: int) -> Masses:
    """They take the points in turn, and each leaks a little to the points of the other."""
    weights = [dials.small() for _ in range(count)]
    first = dials.even() < 0.5
    p, q = (
        normalised([w * (1 if index % 2 == turn else leak) for index, w in enumerate(weights)])
        for turn, leak in ((first, dials.small()), (not first, dials.small()))
    )
    return p, q


def _merged(dials: Dials, points: Sequence[Real], p: Sequence[Real], q: Sequence[Real]) -> Pieces:
    masses: dict[Real, tuple[Real, Real]] = {}
    for x, a, b in zip(map(dials.as_printed, points), p, q, strict=True):
        before = masses.get(x, (0, 0))
        masses[x] = before[0] + a, before[1] + b
    held = sorted(x for x in masses if any(masses[x]))
    return dials.pieces(held, held, *zip(*(masses[x] for x in held), strict=True))


def _atoms(masses: Callable[[Dials, int], Masses], count: int, dials: Dials) -> Pieces:
    return _merged(dials, dials.atom_positions(count), *masses(dials, count))


def _moved_atoms(count: int, dials: Dials) -> Pieces:
    """Each atom of p has a neighbour in q, with the same mass but for a little."""
    points, (p, q) = dials.atom_positions(2 * count), _near_equal(dials, count)
    p_all, q_all = [0 * p[0]] * (2 * count), [0 * p[0]] * (2 * count)
    for index in range(count):
        turn = dials.even() < 0.5
        p_all[2 * index + turn], q_all[2 * index + 1 - turn] = p[index], q[index]
    return _merged(dials, points, p_all, q_all)


def _spread_points(dials: Dials, count: int) -> list[Real] | None:
    """Distinct points from one end of the space to the other, none of them crowded."""
    gap = dials.number(dials.space.min_distance or 0)
    span = dials.number(dials.space.diameter or 1)
    shares = normalised([dials.number(0.05 + dials.even()) for _ in range(count - 1)])
    points = [dials.as_printed(x) for x in dials.spaced(0 * span, span, gap, shares)]
    return points if len(set(points)) == count else None


def _one_moment_apart(dials: Dials) -> Pieces | None:
    """The same atoms, with masses that differ in one central moment of order t >= 2 alone.

    Each mass changes by the t-th coefficient of its Lagrange polynomial about the mean.
    """
    m = dials.space.m
    points, order = _spread_points(dials, m + 1), 2 + round(dials.even() * (m - 2))
    # Every atom needs some mass to give, and the worst pairs keep nearly all of it on one.
    main, rest = round(dials.even() * m), dials.small()
    if points is None or not rest:
        return None
    q = normalised([rest + (index == main) for index in range(m + 1)])
    mean = sum(x * mass for x, mass in zip(points, q, strict=True))
    changes = []
    for x in points:
        terms = [1 + 0 * x]
        for y in (y for y in points if y != x):
            terms = [(a + (mean - y) * b) / (x - y) for a, b in pairwise([0, *terms, 0])]
        changes.append(terms[order])
    step = min(q) / max(map(abs, changes)) / 2
    return _merged(dials, points, [a + step * b for a, b in zip(q, changes, strict=True)], q)


def _equal_moments(dials: Dials) -> Pieces | None:
    """Interlaced atoms with the same m moments, as the witnesses of a bracket are.

    The divided difference over m + 2 points vanishes on polynomials of degree m, and its weights
    alternate in sign. Its positive part is p and its negative part is q.
    """
    if (points := _spread_points(dials, dials.space.m + 2)) is None:
        return None
    weights = [1 / math.prod((x - y) / points[-1] for y in points if y != x) for x in points]
    p, q = (normalised([max(sign * w, 0 * w) for w in weights]) for sign in (1, -1))
    return _merged(dials, points, p, q)


def _staircases(masses: Callable[[Dials, int], Masses], count: int, dials: Dials) -> Pieces | None:
    """What q has above its limit is shared among the steps that have room."""
    assert dials.space.density_bound is not None
    limit = dials.number(dials.space.density_bound)
    # A little more than q needs, so that the rounded edges still leave it room.
    length = min(dials.number(1.00000002 / limit), dials.space.diameter or math.inf)
    edges = [dials.as_printed(x) for x in dials.positions(count + 1, length=length)]
    p, q = masses(dials, count)
    kept = [index for index in range(count) if edges[index] < edges[index + 1]]
    starts, ends = [edges[i] for i in kept], [edges[i + 1] for i in kept]
    most = [limit * (end - start) for start, end in zip(starts, ends, strict=True)]
    q = [min(q[index], top) for index, top in zip(kept, most, strict=True)]
    lacking, room = 1 - sum(q), normalised([top - x for top, x in zip(most, q, strict=True)])
    q = [max(x + lacking * share, 0 * x) for x, share in zip(q, room, strict=True)]
    return dials.pieces(starts, ends, normalised([p[index] for index in kept]), q) if kept else None


class Shape(NamedTuple):
    name: str
    build: Callable[[Dials], Pieces | None]


def shapes(space: Space, *, placed: bool, moments: bool) -> list[Shape]:
    """The shapes that fit in the space, the simplest first.

    `placed` says that the positions matter, and `moments` that the bound takes a moment distance.
    """
    if space.density_bound is not None:
        return [
            *(Shape(f"{n} steps", partial(_staircases, _free, n)) for n in (2, 3, 5)),
            Shape("near-equal steps", partial(_staircases, _near_equal, 3)),
            Shape("near-disjoint steps", partial(_staircases, _near_disjoint, 4)),
        ]
    room = math.inf
    if space.diameter is not None and space.min_distance is not None:
        room = space.diameter // space.min_distance + 1
    few, many = int(min(3, room)), int(min(space.m + 2 if moments else 4, room))
    found = [Shape(f"{n} atoms", partial(_atoms, _free, n)) for n in (2, 3, 4) if n <= room]
    found.append(Shape("near-equal atoms", partial(_atoms, _near_equal, few)))
    found.append(Shape("near-disjoint atoms", partial(_atoms, _near_disjoint, many)))
    if placed and room >= 4:
        found.append(Shape("moved atoms", partial(_moved_atoms, 2)))
    if moments and room >= space.m + 2:
        found.append(Shape("equal moments", _equal_moments))
        found += [Shape("one moment apart", _one_moment_apart)] * (space.m > 1)
    return found


def fits(pair: Pieces, space: Space) -> bool:
    """Whether a pair in fractions is two distributions that meet every condition of the space."""
    low, high = pair.starts[0], pair.ends[-1]
    steps = zip(pair.starts, pair.ends, pair.q, strict=True)
    return (
        all(sum(masses) == 1 and min(masses) >= 0 for masses in (pair.p, pair.q))
        and (space.side is None or 0 <= low <= high <= space.side)
        and (space.diameter is None or high - low <= space.diameter)
        and all(b - a >= (space.min_distance or 0) for a, b in pairwise(pair.starts))
        and (pair.atomic or not space.countable)
        and (pair.dominated or not space.dominated)
        and (
            space.density_bound is None
            or all(mass <= space.density_bound * (end - start) for start, end, mass in steps)
        )
    )
