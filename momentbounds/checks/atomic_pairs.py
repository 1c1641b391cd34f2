"""Families of pairs of a few atoms or steps, for the search, and the distances between them.

The same code runs on floats, to search, and on fractions, where it is exact or gives an interval.
On so few points it is also many times quicker than the array code of `metrics`. Masses and lengths
vary over many decades and can be exactly 0, since that is where bounds are met.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from flint import acb, arb, ctx
from scipy import stats
from scipy.optimize import brentq

from momentbounds.checks.search import Example, Family, Inequality, Reading
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.compare import distance
from momentbounds.metrics.discrete import Discrete
from momentbounds.symbolic.enclosure import BITS, hull

#: A float or a Fraction. A distance can also be an interval.
Real = Any
Masses = tuple[list[Real], list[Real]]

_BISECTIONS = 90
_FREQUENCIES = np.geomspace(1e-2, 1e6, 700)
_DEAD_END = 0.08  # the share of a coordinate's range that stands for 0, and likewise for 1
_DECADES = 7
#: Metrics that do not depend on where the masses lie.
_PLACELESS = {"tv", "hellinger", "separation", "kl", "chi2"}
#: Below this left side, floats would steer the search by their rounding errors.
_SMALLEST = 1e-7
_TRIES_PER_COORDINATE = 220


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


def atomic_families(inequality: Inequality, space: Space) -> list[Family]:
    """The families that fit in the space, the simplest first."""
    ends = inequality.bounded, inequality.by
    placed = not {*ends} <= _PLACELESS
    in_lengths = inequality.bounded in ("wasserstein", "levy", "prokhorov", "zolotarev")
    smallest = _SMALLEST * (min(1.0, float(space.diameter or 1)) if in_lengths else 1)

    def measure(shape: "Shape", point: Floats) -> Reading | None:
        pair = shape(Coordinates(point, space, exact=False, placed=placed))
        if pair is None or (space.dominated and not pair.dominated):
            return None
        if (left := getattr(pair, inequality.bounded)()) < smallest:
            return None
        bound = inequality.curve(known := getattr(pair, inequality.by)())
        return Reading(left, known, bound) if math.isfinite(known + bound) else None

    @ctx.workprec(BITS)
    def confirm(shape: "Shape", point: Floats) -> Example | None:
        pair = shape(Coordinates(point, space, exact=True, placed=placed))
        if pair is None or not fits(pair, space):
            return None
        (p, p_data), (q, q_data) = (pair.distribution(x, space.origin) for x in (pair.p, pair.q))
        left, known = (getattr(pair, name)() for name in ends)
        precision = f"in fractions and {BITS}-bit intervals"
        if inequality.by == "zolotarev":
            # One frequency gives only a lower limit, which would make the bound too small.
            try:
                found = distance(p, q, "zolotarev")
            except NumericalError:
                return None
            known = hull(known, Fraction(found.value + found.error))
            precision += ", with zolotarev's upper limit from floats and their error"
        # A float is infinite here, and then nothing is claimed.
        verdict = None if isinstance(known, float) else inequality.judge(left, known)
        return verdict and Example(*verdict, (p, q), {"p": p_data, "q": q_data}, precision, {})

    def family(name: str, shape: "Shape") -> Family:
        shape(middle := Coordinates(np.full(100, 0.5), space, exact=False, placed=placed))
        tries, start = _TRIES_PER_COORDINATE * middle.read, lambda rng: rng.random(middle.read)
        return Family(name, tries, start, partial(measure, shape), partial(confirm, shape))

    moments = inequality.by in ("moment", "cmd", "chebyshev_gap")
    return [family(*each) for each in shapes(space, placed=placed, moments=moments).items()]


@dataclass(frozen=True)
class Pieces:
    """p and q spread the masses `p[i]` and `q[i]` evenly from `starts[i]` to `ends[i]`.

    The pieces are in order. Either all are atoms, or all are steps and each touches the next.
    `moment` and `cmd` take the order `m` and the support [0, `side`].

    >>> half, zero = Fraction(1, 2), Fraction(0)
    >>> Pieces([zero, half], [zero, half], [half, half], [2 * half, zero]).wasserstein()
    Fraction(1, 4)
    """

    starts: Sequence[Real]
    ends: Sequence[Real]
    p: Sequence[Real]
    q: Sequence[Real]
    m: int = 5
    side: Real = 1

    @property
    def atomic(self) -> bool:
        return bool(self.starts[0] == self.ends[0])

    @property
    def exact(self) -> bool:
        return isinstance(self.ends[-1], Fraction)

    def distribution(self, masses: Sequence[Real], origin: Real = 0) -> tuple[Any, dict[str, Any]]:
        """One side, moved by `origin`, as an input of `distance` and as JSON data."""
        held = [index for index, mass in enumerate(masses) if mass]
        if self.atomic:
            points = [float(origin + self.starts[index]) for index in held]
            weights = [float(masses[index]) for index in held]
            return Discrete(points, weights), {"points": points, "masses": weights}
        steps = slice(held[0], held[-1] + 1)
        edges = [float(origin + edge) for edge in (self.starts[held[0]], *self.ends[steps])]
        weights = [float(mass) for mass in masses[steps]]
        staircase = stats.rv_histogram((weights, edges), density=False, name="staircase")
        return staircase(), {"edges": edges, "masses": weights}

    def tv(self) -> Real:
        return sum(abs(a - b) for a, b in self._masses) / 2

    def separation(self) -> Real:
        return max((b - a) / b for a, b in self._masses if b)

    def chi2(self) -> Real:
        return sum((a - b) ** 2 / b for a, b in self._masses if b) if self.dominated else math.inf

    def kl(self) -> Real:
        if not self.dominated:
            return math.inf
        # Each term is of second order in a - b, so that near-equal pairs keep their digits.
        terms = (
            self._real(b - a) + (self._real(a) * self._log_ratio(a, b) if a else 0)
            for a, b in self._masses
        )
        return sum(terms)

    def hellinger(self) -> Real:
        gaps = (self._real(a - b) / (self._root(a) + self._root(b)) for a, b in self._masses)
        return self._root(sum(gap**2 for gap in gaps))

    def kolmogorov(self) -> Real:
        return max(map(abs, self._gaps))

    def discrepancy(self) -> Real:
        return max(self._gaps) - min(self._gaps)

    def wasserstein(self) -> Real:
        area = 0
        for (a, b), (left, right) in zip(pairwise(self._gaps), pairwise(self._knots), strict=True):
            size = abs(a) + abs(b)
            area += (right - left) * (size if a * b >= 0 else (a * a + b * b) / size) / 2
        return area

    def levy(self) -> Real:
        """The largest gap between the graphs of the CDFs along a line x + y = constant."""
        graphs = [
            ([x + y for x, y in zip(self._knots, levels, strict=True)], levels)
            for levels in self._levels
        ]
        return max(
            abs(level - _height(*other, line))
            for own, other in (graphs, graphs[::-1])
            for line, level in zip(*own, strict=True)
        )

    def prokhorov(self) -> Real:
        if self.atomic:
            # The unmatched mass falls with the radius, and only at a distance between two atoms.
            radii = sorted({abs(a - b) for a in self.starts for b in self.starts})
            enough = bisect_left(radii, True, key=lambda radius: self._unmatched(radius) <= radius)
            nearby = radii[max(enough - 1, 0) : enough + 1]
            return min(max(radius, self._unmatched(radius)) for radius in nearby)
        if self.exact:
            low, high = Fraction(0), Fraction(1)
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                low, high = (low, middle) if self._excess(middle) <= middle else (middle, high)
            return hull(low, high)
        return brentq(lambda r: min(self._excess(r), 1) - r, 0, 1, xtol=1e-14, disp=False)

    def zolotarev(self) -> Real:
        """A lower limit: min(|f - g| / 2, 1 / t) at the best frequency t of a refined grid."""
        starts, ends, p, q = np.array([self.starts, self.ends, self.p, self.q], dtype=float)
        grid = _FREQUENCIES / max(1, math.sqrt(ends[-1] - starts[0]))
        for _ in range(4 if self.exact else 2):
            waves = np.exp(1j * np.outer(grid, (starts + ends) / 2))
            if not self.atomic:
                waves *= np.sinc(np.outer(grid, (ends - starts) / (2 * np.pi)))
            values = np.minimum(np.abs(waves @ (p - q)) / 2, 1 / grid)
            best = int(values.argmax())
            low, t, high = grid.take([best - 1, best, best + 1], mode="clip")
            grid = np.linspace(low, high, 65)
        return self._zolotarev_at(arb(float(t))) if self.exact else float(values[best])

    def moment(self) -> Real:
        gaps = self._mean_gaps(_legendre_means)
        terms = [self._root((2 * j + 1) * gap**2) for j, gap in enumerate(gaps, 1) if gap]
        return sum(terms) if terms else gaps[0]

    def chebyshev_gap(self) -> Real:
        """S5's norm of the gaps between the means of the Chebyshev polynomials."""
        pi: Real = arb.pi() if self.exact else math.pi
        tan: Any = arb.tan if self.exact else math.tan
        angle, gaps = pi / (2 * self.m + 2), self._mean_gaps(_chebyshev_means)
        terms = (angle * self._real(gap) / tan(j * angle) for j, gap in enumerate(gaps, 1))
        return self._root(sum(term**2 for term in terms))

    def cmd(self) -> Real:
        pairs = zip(self._central_moments(self.p), self._central_moments(self.q), strict=True)
        return sum(abs(a - b) / self.side**j for j, (a, b) in enumerate(pairs, 1))

    @property
    def dominated(self) -> bool:
        return all(b for _, b in self._masses)

    @cached_property
    def _masses(self) -> list[tuple[Real, Real]]:
        return [(a, b) for a, b in zip(self.p, self.q, strict=True) if a or b]

    @cached_property
    def _knots(self) -> list[Real]:
        return [x for piece in zip(self.starts, self.ends, strict=True) for x in piece]

    @cached_property
    def _levels(self) -> list[list[Real]]:
        """The CDFs of p and q at the knots."""
        sums = (accumulate(masses, initial=0 * masses[0]) for masses in (self.p, self.q))
        return [[level for piece in pairwise(each) for level in piece] for each in sums]

    @cached_property
    def _gaps(self) -> list[Real]:
        return [a - b for a, b in zip(*self._levels, strict=True)]

    def _mean_gaps(self, means_over: Callable[[Real, Real, int], list[Real]]) -> list[Real]:
        gaps = [0] * self.m
        for start, end, a, b in zip(self.starts, self.ends, self.p, self.q, strict=True):
            means = means_over(2 * start / self.side - 1, 2 * end / self.side - 1, self.m)
            gaps = [gap + (a - b) * mean for gap, mean in zip(gaps, means, strict=True)]
        return gaps

    def _real(self, x: Real) -> Real:
        return arb(x.numerator) / x.denominator if isinstance(x, Fraction) else x

    def _root(self, x: Real) -> Real:
        return arb(self._real(x)).sqrt() if self.exact else math.sqrt(x)

    def _log_ratio(self, a: Real, b: Real) -> Real:
        if self.exact:
            return self._real(a / b).log()
        return math.log1p((a - b) / b) if 2 * a > b else math.log(a / b)

    def _unmatched(self, radius: Real) -> Real:
        """The mass of p's atoms that finds none of q's within `radius`, matching from the left."""
        free, unmatched = list(self.q), 0 * radius
        for x, mass in zip(self.starts, self.p, strict=True):
            for index, y in enumerate(self.starts):
                if mass and abs(x - y) <= radius:
                    taken = min(mass, free[index])
                    mass, free[index] = mass - taken, free[index] - taken
            unmatched += mass
        return unmatched

    def _excess(self, radius: Real) -> Real:
        """For steps, the largest p(B) - q(B widened by `radius`) over unions B of intervals."""
        knots, (p, q) = self._knots, self._levels
        outside, inside = 0, -2
        for x in sorted({knot + shift for knot in knots for shift in (-radius, 0, radius)}):
            level = _height(knots, p, x)
            inside = max(inside, outside + _height(knots, q, x - radius) - level)
            outside = max(outside, inside + level - _height(knots, q, x + radius))
        return outside

    def _zolotarev_at(self, t: Real) -> Real:
        cosine = sine = arb(0)
        for start, end, a, b in zip(self.starts, self.ends, self.p, self.q, strict=True):
            phase, half = t * self._real((start + end) / 2), t * self._real((end - start) / 2)
            size = self._real(a - b) * (1 if self.atomic else half.sin() / half)
            cosine, sine = cosine + size * phase.cos(), sine + size * phase.sin()
        return min((abs(acb(cosine, sine)) / 2).lower(), (1 / t).lower())

    def _central_moments(self, masses: Sequence[Real]) -> list[Real]:
        """The mean, and then the central moments of the orders 2 to m."""
        held = [piece for piece in zip(self.starts, self.ends, masses, strict=True) if piece[2]]
        mean = sum(mass * (start + end) / 2 for start, end, mass in held)
        moments = [mean] + [0] * (self.m - 1)
        for start, end, mass in held:
            low, high = start - mean, end - mean
            products = low + high  # (high^(j+1) - low^(j+1)) / (high - low), without cancellation
            for j in range(2, self.m + 1):
                products = products * high + low**j
                moments[j - 1] += mass * products / (j + 1)
        return moments


def _legendre_means(low: Any, high: Any, m: int) -> list[Any]:
    """The means of P_1 to P_m over [low, high], which may be a single point."""
    # `slopes` are the divided differences of the P_j, and (2j + 1) P_j = (P_(j+1) - P_(j-1))'.
    values, slopes = [1, low], [0, 1]
    for j in range(1, m + 1):
        slopes.append(((2 * j + 1) * (values[j] + high * slopes[j]) - j * slopes[j - 1]) / (j + 1))
        values.append(((2 * j + 1) * low * values[j] - j * values[j - 1]) / (j + 1))
    return [(slopes[j + 1] - slopes[j - 1]) / (2 * j + 1) for j in range(1, m + 1)]


def _chebyshev_means(low: Any, high: Any, m: int) -> list[Any]:
    """Likewise for T_1 to T_m, where 2 T_j = (T_(j+1) / (j + 1) - T_(j-1) / (j - 1))'."""
    values, slopes = [1, low], [0 * low, 0 * low + 1]
    for j in range(1, m + 1):
        slopes.append(2 * (values[j] + high * slopes[j]) - slopes[j - 1])
        values.append(2 * low * values[j] - values[j - 1])
    return [(slopes[j + 1] / (j + 1) - slopes[j - 1] / max(j - 1, 1)) / 2 for j in range(1, m + 1)]


def _height(xs: Sequence[Real], ys: Sequence[Real], x: Real) -> Real:
    """A broken line at x. Beyond its ends it is level."""
    after = bisect_right(xs, x)
    if after in (0, len(xs)):
        return ys[-1] if after else ys[0]
    rise = ys[after] - ys[after - 1]
    if not rise:
        return ys[after]
    return ys[after - 1] + rise * (x - xs[after - 1]) / (xs[after] - xs[after - 1])


class Coordinates:
    """Hands out the coordinates of a point as masses and positions, in floats or in fractions."""

    def __init__(self, point: Floats, space: Space, *, exact: bool, placed: bool) -> None:
        self._point, self.space, self._exact, self._placed = point.tolist(), space, exact, placed
        self.read = 0

    def number(self, x: Real) -> Real:
        if not self._exact:
            return float(x)
        return Fraction(f"{x:.9g}") if isinstance(x, float) else Fraction(x)

    def even(self) -> float:
        self.read += 1
        return min(max((self._point[self.read - 1] - _DEAD_END) / (1 - 2 * _DEAD_END), 0.0), 1.0)

    def small(self) -> Real:
        """A number from 0 to 1, which is as easily tiny as it is ordinary."""
        u = self.even()
        return self.number(10 ** (-_DECADES * (1 - u) ** 2) if u else 0.0)

    def shares(self, count: int) -> list[Real]:
        return _normalised([self.small() for _ in range(count)])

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


def _normalised(weights: Sequence[Real]) -> list[Real]:
    total = sum(weights)
    return [w / total if total else (w + 1) / len(weights) for w in weights]


def _free(at: Coordinates, count: int) -> Masses:
    return at.shares(count), at.shares(count)


def _near_equal(at: Coordinates, count: int) -> Masses:
    """Both mix one common part with a little of their own."""
    common, own = at.shares(count), at.small()
    p, q = (
        [(1 - own) * c + own * x for c, x in zip(common, side, strict=True)]
        for side in _free(at, count)
    )
    return p, q


def _near_disjoint(at: Coordinates, count: int) -> Masses:
    """They take the points in turn, and each leaks a little to the points of the other."""
    weights = [at.small() for _ in range(count)]
    first = at.even() < 0.5
    p, q = (
        _normalised([w * (1 if index % 2 == turn else leak) for index, w in enumerate(weights)])
        for turn, leak in ((first, at.small()), (not first, at.small()))
    )
    return p, q


def _merged(
    at: Coordinates, points: Sequence[Real], p: Sequence[Real], q: Sequence[Real]
) -> Pieces:
    masses: dict[Real, tuple[Real, Real]] = {}
    for x, a, b in zip(map(at.as_printed, points), p, q, strict=True):
        before = masses.get(x, (0, 0))
        masses[x] = before[0] + a, before[1] + b
    held = sorted(x for x in masses if any(masses[x]))
    return at.pieces(held, held, *zip(*(masses[x] for x in held), strict=True))


def _atoms(masses: Callable[[Coordinates, int], Masses], count: int, at: Coordinates) -> Pieces:
    return _merged(at, at.atom_positions(count), *masses(at, count))


def _moved_atoms(count: int, at: Coordinates) -> Pieces:
    """Each atom of p has a neighbour in q, with the same mass but for a little."""
    points, (p, q) = at.atom_positions(2 * count), _near_equal(at, count)
    p_all, q_all = [0 * p[0]] * (2 * count), [0 * p[0]] * (2 * count)
    for index in range(count):
        turn = at.even() < 0.5
        p_all[2 * index + turn], q_all[2 * index + 1 - turn] = p[index], q[index]
    return _merged(at, points, p_all, q_all)


def _spread_points(at: Coordinates, count: int) -> list[Real] | None:
    """Distinct points from one end of the space to the other, none of them crowded."""
    gap = at.number(at.space.min_distance or 0)
    span = at.number(at.space.diameter or 1)
    shares = _normalised([at.number(0.05 + at.even()) for _ in range(count - 1)])
    points = [at.as_printed(x) for x in at.spaced(0 * span, span, gap, shares)]
    return points if len(set(points)) == count else None


def _one_moment_apart(at: Coordinates) -> Pieces | None:
    """The same atoms, with masses that differ in one central moment of order t >= 2 alone.

    Each mass changes by the t-th coefficient of its Lagrange polynomial about the mean.
    """
    m = at.space.m
    points, order = _spread_points(at, m + 1), 2 + round(at.even() * (m - 2))
    # Every atom needs some mass to give, and the worst pairs keep nearly all of it on one.
    main, rest = round(at.even() * m), at.small()
    if points is None or not rest:
        return None
    q = _normalised([rest + (index == main) for index in range(m + 1)])
    mean = sum(x * mass for x, mass in zip(points, q, strict=True))
    changes = []
    for x in points:
        terms = [1 + 0 * x]
        for y in (y for y in points if y != x):
            terms = [(a + (mean - y) * b) / (x - y) for a, b in pairwise([0, *terms, 0])]
        changes.append(terms[order])
    step = min(q) / max(map(abs, changes)) / 2
    return _merged(at, points, [a + step * b for a, b in zip(q, changes, strict=True)], q)


def _equal_moments(at: Coordinates) -> Pieces | None:
    """Interlaced atoms with the same m moments, as the witnesses of a bracket are.

    The divided difference over m + 2 points vanishes on polynomials of degree m, and its weights
    alternate in sign. Its positive part is p and its negative part is q.
    """
    if (points := _spread_points(at, at.space.m + 2)) is None:
        return None
    weights = [1 / math.prod((x - y) / points[-1] for y in points if y != x) for x in points]
    p, q = (_normalised([max(sign * w, 0 * w) for w in weights]) for sign in (1, -1))
    return _merged(at, points, p, q)


def _staircases(
    masses: Callable[[Coordinates, int], Masses], count: int, at: Coordinates
) -> Pieces | None:
    """What q has above its limit is shared among the steps that have room."""
    assert at.space.density_bound is not None
    limit = at.number(at.space.density_bound)
    # A little more than q needs, so that the rounded edges still leave it room.
    length = min(at.number(1.00000002 / limit), at.space.diameter or math.inf)
    edges = [at.as_printed(x) for x in at.positions(count + 1, length=length)]
    p, q = masses(at, count)
    kept = [index for index in range(count) if edges[index] < edges[index + 1]]
    starts, ends = [edges[i] for i in kept], [edges[i + 1] for i in kept]
    most = [limit * (end - start) for start, end in zip(starts, ends, strict=True)]
    q = [min(q[index], top) for index, top in zip(kept, most, strict=True)]
    lacking, room = 1 - sum(q), _normalised([top - x for top, x in zip(most, q, strict=True)])
    q = [max(x + lacking * share, 0 * x) for x, share in zip(q, room, strict=True)]
    return at.pieces(starts, ends, _normalised([p[index] for index in kept]), q) if kept else None


Shape = Callable[[Coordinates], Pieces | None]


def shapes(space: Space, *, placed: bool, moments: bool) -> dict[str, Shape]:
    """`placed` says that the positions matter, and `moments` that the bound takes a moment gap."""
    if space.density_bound is not None:
        return {
            **{f"{n} steps": partial(_staircases, _free, n) for n in (2, 3, 5)},
            "near-equal steps": partial(_staircases, _near_equal, 3),
            "near-disjoint steps": partial(_staircases, _near_disjoint, 4),
        }
    room = math.inf
    if space.diameter is not None and space.min_distance is not None:
        room = space.diameter // space.min_distance + 1
    few, many = int(min(3, room)), int(min(space.m + 2 if moments else 4, room))
    kinds: list[tuple[str, Shape, bool]] = [
        *((f"{n} atoms", partial(_atoms, _free, n), n <= room) for n in (2, 3, 4)),
        ("near-equal atoms", partial(_atoms, _near_equal, few), True),
        ("near-disjoint atoms", partial(_atoms, _near_disjoint, many), True),
        ("moved atoms", partial(_moved_atoms, 2), placed and room >= 4),
        ("equal moments", _equal_moments, moments and room >= space.m + 2),
        ("one moment apart", _one_moment_apart, moments and room >= space.m + 2 and space.m > 1),
    ]
    return {name: shape for name, shape, possible in kinds if possible}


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
