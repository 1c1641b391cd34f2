"""Fits on a half-line or the line, where the greatest entropy need not be attained."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import comb, inf, isfinite, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dgeev

from momentbounds.core.arrays import Floats, as_floats
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    NotAttainedError,
    NumericalError,
)
from momentbounds.core.result import Block, Paragraph, Table
from momentbounds.maxent.constraints import Constraints, met_table
from momentbounds.maxent.density import UNDERFLOW_DEPTH, Cumulative, MaxEntDensity
from momentbounds.maxent.dual import (
    LARGEST_RISE,
    PANEL_NODES,
    Rule,
    Solution,
    Target,
    checking_rule,
    solve_by_continuation,
    solve_from,
)
from momentbounds.maxent.feasibility import best_witness
from momentbounds.moments.bases import capped_float, exact_number, plain_float
from momentbounds.moments.orthogonal import why_degenerate, why_impossible
from momentbounds.numeric.quadrature import gauss_rule, panel_rule

# Panels and Newton families for the exponential of a polynomial on an unbounded support.
#
# A polynomial is an array of the coefficients of z, z^2, ..., with no constant.


Ends = tuple[float, float]

DEPTH = 60.0
_LADDER = 2.0 ** np.arange(-30, 40.1, 0.5)
_FURTHEST_TURN = 1e9
_MOST_PARTS = 16
_MOST_ROUNDS = 16
_MOST_PANELS = 4000
_WINDOW_NODES = 160


def value_at(polynomial: Floats, z: Floats) -> Floats:
    total = polynomial[-1] * z
    for coefficient in polynomial[-2::-1].tolist():
        total += coefficient
        total *= z
    return np.asarray(total)


def trimmed(polynomial: Floats) -> Floats:
    used = polynomial.nonzero()[0]
    return polynomial[: used[-1] + 1 if len(used) else 1]


def falls(polynomial: Floats, ends: Ends) -> bool:
    """Whether the polynomial tends to minus infinity at each infinite end."""
    polynomial = trimmed(polynomial)
    right, left = polynomial[-1], polynomial[-1] * (-1) ** len(polynomial)
    return bool((ends[1] < inf or right < 0) and (ends[0] > -inf or left < 0))


def turning_points(polynomial: Floats) -> Floats:
    """The real parts of all roots of the derivative, since a close pair may be a double root."""
    slope = trimmed(polynomial * np.arange(1, len(polynomial) + 1))
    if len(slope) == 1:
        return np.empty(0)
    companion = np.eye(len(slope) - 1, k=-1)
    companion[0] = slope[-2::-1] / -slope[-1]
    real, *_, failed = dgeev(companion, compute_vl=0, compute_vr=0)
    return np.full(1, inf) if failed else np.asarray(real)


def falling_edges(
    polynomial: Floats, ends: Ends, order: int, depth: float = DEPTH
) -> Floats | None:
    """Edges between which the exponent q is monotone, and changes little where it matters.

    It matters wherever (1 + |z|)^(order + 1) e^q is within e^-depth of the peak of e^q, which
    covers the moments up to this order. Beyond the real parts of all roots of q', both q and that
    product's logarithm are concave (Gauss-Lucas). So from the last edge on, where the product is
    that low and falling, it falls at least exponentially, and no peak can lie further out.

    None means that the mass is infinite, or lies further out than floats can follow.
    """
    if not falls(polynomial, ends):
        return None
    polynomial, (low, high) = trimmed(polynomial), ends
    with np.errstate(all="ignore"):
        turns = turning_points(polynomial)
        knots = sorted({min(max(z, low), high) for z in (0.0, *turns.tolist())})
        if not (np.isfinite(turns).all() and max(-knots[0], knots[-1]) < _FURTHEST_TURN):
            return None
        knots = sorted({*knots, *(end for end in ends if abs(end) < inf)})
        floor = value_at(polynomial, np.array(knots)).max() - depth
        for end, side in (low, -1), (high, 1):
            if abs(end) == inf:
                rungs = (knots[0] if side < 0 else knots[-1]) + side * _LADDER
                heights = value_at(polynomial, rungs) + (order + 1) * np.log1p(np.abs(rungs))
                last = max((heights > floor).nonzero()[0].tolist(), default=0) + 1
                if last == len(rungs) or not heights[last] <= floor:
                    return None
                knots = sorted([*knots, *rungs[max(last - 6, last % 2) : last + 1 : 2].tolist()])
        edges = np.array(knots)
        for _ in range(_MOST_ROUNDS):
            heights, sizes = value_at(polynomial, edges), np.log1p(np.abs(edges))
            highest = np.maximum(heights[:-1], heights[1:])
            matters = highest + (order + 1) * np.maximum(sizes[:-1], sizes[1:]) > floor
            rises = np.where(matters, np.abs(heights[1:] - heights[:-1]), 0.0) / LARGEST_RISE
            if rises.max() <= 1:
                return edges
            if len(edges) > _MOST_PANELS or not np.isfinite(floor):
                break
            parts = np.where(rises > 1, np.minimum(1.3 * rises + 1, _MOST_PARTS), 1).astype(int)
            counts = np.concatenate([[0], parts.cumsum()])
            edges = np.interp(np.arange(counts[-1] + 1), counts, edges)
    return None


def _tabulated(rows: Floats, nodes: Floats, weights: Floats) -> Rule:
    powers = np.empty((rows.shape[1], len(nodes)))
    powers[0] = nodes
    for j in range(1, len(powers)):
        np.multiply(powers[j - 1], nodes, out=powers[j])
    return Rule((rows @ powers).T, np.log(np.maximum(weights, 1e-300)))


class Falling:
    """The family between `ends`, which may be infinite, whose basis is these polynomials.

    Its rules also resolve the moments up to `order`. After this many `trials` it refuses new
    members, which ends a search that only creeps.
    """

    def __init__(self, rows: Floats, ends: Ends, order: int, trials: int = 500) -> None:
        self._rows, self._ends, self._order, self.trials = rows, ends, order, trials
        self._last: tuple[Floats | None, Floats | None] = None, None

    def edges(self, coefficients: Floats) -> Floats | None:
        if coefficients is not self._last[0]:
            polynomial = coefficients @ self._rows
            self._last = coefficients, falling_edges(polynomial, self._ends, self._order)
        return self._last[1]

    def rule(self, coefficients: Floats) -> Rule | None:
        if self.trials == 0:
            return None
        self.trials -= 1
        edges = self.edges(coefficients)
        return None if edges is None else _tabulated(self._rows, *panel_rule(edges, PANEL_NODES))

    def checking_rule(self, coefficients: Floats) -> Rule:
        if (edges := self.edges(coefficients)) is None:
            raise NumericalError("a fit has no finite mass")
        return _tabulated(self._rows, *checking_rule(edges))

    def means(self, coefficients: Floats, rows: Floats) -> Floats:
        """The means of other polynomials under one member."""
        edges = self.edges(coefficients)
        assert edges is not None, "a member has a finite mass"
        nodes, weights = panel_rule(edges, PANEL_NODES)
        basis, log_weights = _tabulated(rows, nodes, weights)
        exponents = value_at(coefficients @ self._rows, nodes) + log_weights
        masses = np.exp(exponents - exponents.max())
        return np.asarray(masses @ basis / masses.sum())


class Window:
    """The same basis on one fixed rule between finite `ends`. It only gives a starting point."""

    def __init__(self, rows: Floats, ends: Ends) -> None:
        (low, high), (nodes, weights) = ends, gauss_rule(_WINDOW_NODES)
        self._nodes, self._high, self._degree = low + (high - low) * nodes, high, rows.shape[1]
        self._rule = _tabulated(rows, self._nodes, (high - low) * weights)

    def rule(self, coefficients: Floats) -> Rule:
        return self._rule

    def checking_rule(self, coefficients: Floats) -> Rule:
        return self._rule

    def bell(self) -> Floats:
        """The member nearest to a standard normal with slightly lighter tails."""
        z, (basis, log_weights) = self._nodes, self._rule
        exponent = -z * z / 2 - (self._degree > 2) * np.abs(1.6 * z / self._high) ** (
            self._degree & ~1
        )
        # Capped, so that a wide window does not begin with all its mass on one node.
        exponent *= min(1, 200 / -exponent.min())
        weights = np.exp(log_weights / 2 + exponent / 8)
        columns = np.column_stack([basis, np.ones(len(z))]) * weights[:, None]
        return np.asarray(np.linalg.lstsq(columns, exponent * weights)[0][:-1])


UNBOUNDED_FORM = (
    "On an unbounded support the density is exp(c_1 z + ... + c_m z^m - log Z) / scale, with "
    "z = (x - centre) / scale."
)
_NEAR_END = 64.0


@dataclass(frozen=True, eq=False)
class UnboundedDensity(MaxEntDensity):
    """A `MaxEntDensity` whose `support` has an infinite end. Its tails are not cut off.

    With z = (x - centre) / scale, the log density of z is
    `coefficients . (z, z^2, ..., z^m) - log_partition`. There are no `legendre_moments`:
    `moments` lists those asked for, beside the fit's. `residual` is the largest error in the
    total mass or in a moment of z, relative to the largest moment up to it if that exceeds 1.
    """

    centre: float = 0.0
    scale: float = 1.0

    def report(self) -> list[Block]:
        rows = [(str(j), f"{c:.10g}") for j, c in enumerate(self.coefficients, 1)]
        return [
            *self._summary(),
            met_table(self.moments, self.basis),
            Table(("j", "coefficient c_j"), rows, "rr"),
            Paragraph(
                f"{UNBOUNDED_FORM} Here centre = {self.centre!r}, scale = {self.scale!r} and "
                f"log Z = {self.log_partition:.10g}."
            ),
        ]

    def break_points(self, order: int, depth: float | None = None) -> Floats:
        """Points between which a Gauss rule finds the moments up to this order, far peaks too."""
        return self._from_unit(self._edges(order, depth))

    @property
    def _width(self) -> float:
        return self.scale

    @cached_property
    def _anchor(self) -> float:
        """The end if it is near, so that points just inside it keep their digits."""
        near = (end for end in self.support if abs(end - self.centre) < _NEAR_END * self.scale)
        return next(near, self.centre)

    @property
    def _offset(self) -> float:
        return (self._anchor - self.centre) / self.scale

    def _log_density(self, unit: Floats) -> Floats:
        with np.errstate(over="ignore"):
            z = np.clip(unit + self._offset, -1e300, 1e300)
            return value_at(trimmed(self.coefficients), z) - self.log_partition

    def _to_unit(self, x: ArrayLike) -> Floats:
        inside = np.clip(as_floats(x, "points"), *self.support)
        with np.errstate(over="ignore"):
            return np.asarray((inside - self._anchor) / self.scale)

    def _from_unit(self, unit: Floats) -> Floats:
        return np.asarray(np.clip(self._anchor + self.scale * unit, *self.support))

    def _mirrored(self, unit: Floats) -> Floats:
        return -unit

    def _quantiles(self, below: Floats, above: Floats) -> Floats:
        inner = super()._quantiles(below, above)
        return np.where(below == 0, self.support[0], np.where(above == 0, self.support[1], inner))

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        low, high = (
            min(max((end - self.centre) / self.scale, -1e100), 1e100) if isfinite(end) else end
            for end in self.support
        )
        edges = falling_edges(self.coefficients, (low, high), max(order, self.m), depth or DEPTH)
        if edges is None:
            raise NumericalError("this fit's tails reach further than floats can follow")
        return edges - self._offset

    @cached_property
    def _from_right(self) -> Cumulative:
        return Cumulative(self._mirrored_log_density, -self._edges(depth=UNDERFLOW_DEPTH)[::-1])

    def _mirrored_log_density(self, unit: Floats) -> Floats:
        return self._log_density(-unit)


_ROUNDING = 2.0**-51  # a moment that was computed in floats carries a few roundings


class Reach(NamedTuple):
    """A half-line from `end` in the `direction` 1 or -1, or the line if there is no end."""

    end: Fraction | None
    direction: int = 1

    @property
    def support(self) -> tuple[float, float]:
        if self.end is None:
            return -inf, inf
        return (float(self.end), inf) if self.direction > 0 else (-inf, float(self.end))


def unbounded_support(support: Any) -> Reach | None:
    """The support if it has an infinite end. Anything else is left to be read as an interval."""
    if isinstance(support, str) or not hasattr(support, "__len__") or len(support) != 2:
        return None
    support = list(support)  # A Series is indexed by label.
    low, high = map(_infinite_side, support)
    if not (low or high):
        return None
    if low > 0 or high < 0:
        raise InputError(f"`support=` needs low < high, got {support[0]} and {support[1]}")
    if low and high:
        return Reach(None)
    end = exact_number(support[1 if low else 0], "an end of `support=`")
    if abs(end) > 1e300:
        raise InputError("a finite end of `support=` must lie within 1e300; rescale")
    return Reach(end, low or high)


def _infinite_side(end: Any) -> int:
    try:
        value = float(end)
    except (OverflowError, TypeError, ValueError):
        return 0
    return (value == inf) - (value == -inf)


class Standardised:
    """The constraints in z = (x - centre) / scale, where a half-line runs to the right.

    Row i of `rows` is a polynomial in z with a positive leading coefficient, of the degree of
    the i-th order. It mixes the given powers up to that one, so the first rows of `target` state
    the first constraints. For the orders 1 to m, the rows are multiples of the powers of z.
    `rounding` is how far rounding to floats may have moved each row's mean. If `cramped`, some
    moment leaves no room for any spread.
    """

    def __init__(self, given: Constraints, reach: Reach) -> None:
        self.given, self.reach, self.orders = given, reach, given.orders
        self.centre, size, self.cramped = _location(given, reach)
        self.scale = reach.direction * size
        centre, scale = Fraction(self.centre), Fraction(self.scale)
        self.ends = -inf if reach.end is None else capped_float((reach.end - centre) / scale), inf
        self._shift = (centre - given.origin) / scale
        self._units = [scale**order for order in self.orders]
        values = [mean / unit for mean, unit in zip(given.power_means, self._units, strict=True)]
        rows, mixes, means = _reduced(self.orders, self._shift, values)
        self.exact_means = means
        errors = [capped_float(e / abs(u)) for e, u in zip(given.errors, self._units, strict=True)]
        centres, spread = np.array(list(map(capped_float, means))), mixes * errors
        sizes = np.maximum.accumulate(np.maximum(np.abs(centres) - np.abs(spread).sum(axis=1), 1))
        self.rows, self._mixes = rows / sizes[:, None], mixes / sizes[:, None]
        self._centres, self._spread = centres / sizes, spread / sizes[:, None]
        blur = np.abs(self._mixes) @ [abs(capped_float(value)) for value in values]
        self.rounding = _ROUNDING * given.from_floats * blur

    def first(self, count: int) -> tuple[Floats, Target]:
        """The basis and the target of the first constraints."""
        spread = self._spread[:count, :count]
        loose = spread.diagonal() > 0
        target = Target(self._centres[:count], spread[:, loose] if loose.any() else None)
        return self.rows[:count, : self.orders[count - 1]], target

    def misses(self, means: Floats) -> Floats:
        """How far each row's mean lies above what its error allows, given those before it."""
        misses = means - self._centres
        for i in self._spread.diagonal().nonzero()[0]:
            room = self._spread[i, i]
            misses -= self._spread[:, i] * (np.clip(misses[i], -room, room) / room)
        return np.asarray(misses)

    def as_given(self, means: Floats) -> list[float]:
        """The moments, in the given basis, of a density whose rows have these means."""
        changes = means - self._centres
        for i in range(len(changes)):
            changes[i] = (changes[i] - self._mixes[i, :i] @ changes[:i]) / self._mixes[i, i]
        moved = zip(self.given.values, changes.tolist(), self._units, strict=True)
        return [plain_float(value + Fraction(change) * unit) for value, change, unit in moved]


def _reduced(
    orders: tuple[int, ...], shift: Fraction, values: list[Fraction]
) -> tuple[Floats, Floats, list[Fraction]]:
    """Polynomials in z that span the powers of z + shift, their mixes of those, and their means.

    Far from 0 the powers are nearly parallel, so the elimination is exact.
    """
    count, top = len(orders), orders[-1]
    if count == top:
        means, factor = [Fraction(1), *values], -capped_float(shift)
        for start in range(1, top + 1 if shift else 0):
            for j in range(top, start - 1, -1):
                means[j] -= shift * means[j - 1]
        powers = [
            capped_float((-shift) ** j) if abs(factor) > 1e4 else factor**j for j in range(top)
        ]
        mixes = [[comb(k, i) * powers[abs(k - i)] for i in orders] for k in orders]
        return np.eye(top), np.array(mixes), means[1:]
    done: list[tuple[int, list[Fraction]]] = []
    for i, (order, value) in enumerate(zip(orders, values, strict=True)):
        row = [comb(order, j) * shift ** max(order - j, 0) for j in range(1, top + 1)]
        row += [*(Fraction(i == k) for k in range(count)), value - shift**order]
        for pivot, other in done:
            if share := row[pivot] / other[pivot]:
                row = [a - share * b if b else a for a, b in zip(row, other, strict=True)]
        pivot = max(range(top), key=lambda j: abs(row[j]))
        done.append((pivot, [a / abs(row[pivot]) for a in row]))
    table = np.array([list(map(capped_float, row)) for _, row in done])
    return table[:, :top], table[:, top:-1], [row[-1] for _, row in done]


def _location(given: Constraints, reach: Reach) -> tuple[float, float, bool]:
    """A centre, a power of two near the widest spread that the moments allow, and whether it is 0.

    The fit does not depend on them; they only keep its numbers of moderate size.
    """
    side, origin = reach.direction, given.origin
    end = None if reach.end is None else side * (reach.end - origin)
    means = [mean * side**k for k, mean in zip(given.orders, given.power_means, strict=True)]
    has_mean, point = given.orders[0] == 1, Fraction(0)
    if has_mean:
        point = min(max(point, means[0] - given.errors[0]), means[0] + given.errors[0])
    point = point if end is None else max(point, end)
    spreads, cramped = [], False
    for order, mean, error in zip(given.orders, means, given.errors, strict=True):
        if order % 2 and end is None:
            continue
        start, first = point, 2 if has_mean else 1
        if end is not None and order % 2 and (order == 1 or end < 0):
            start, first = end, 1
        if (excess := mean + error - start**order) > 0:
            room, size = _log2(excess), _log2(abs(start)) if start else 0.0
            powers = range(first if start else order, order + 1)
            spreads.append(
                min((room - log2(comb(order, i)) - (order - i) * size) / i for i in powers)
            )
        cramped |= excess <= 0
        if order == 2 and has_mean and not any(given.errors):
            break
    centre, exponent = plain_float(origin + side * point), round(min(spreads, default=0))
    if abs(centre) > 1e300 or abs(exponent) > 1000:
        raise InputError("these moments describe sizes beyond the range of floats; rescale them")
    return centre, 2.0**exponent, cramped


def _log2(value: Fraction) -> float:
    return log2(value.numerator) - log2(value.denominator)


_GRID = np.sinh(np.linspace(-8, 8, 1601))
_LARGE_ROUNDING = 1e-6
_LEAST_FALL = 1e-9


def refuse_impossible(problem: Standardised, tolerance: float) -> None:
    counts = range(1, len(problem.orders) + 1)
    if problem.given.is_plain:
        _refuse_by_hankel(problem)
    elif problem.cramped or any(_has_witness(problem, n, tolerance) for n in counts):
        raise ImpossibleMomentsError(
            "no density on the support has these moments, within their errors; check them "
            "and `support=`, or allow larger `errors=`"
        )


def _refuse_by_hankel(problem: Standardised) -> None:
    """Exactly: q^2 needs a positive mean for every polynomial q, and so does (z - end) q^2."""
    means, (end, direction) = [Fraction(1), *problem.exact_means], problem.reach
    pivots = {2 * j: pivot for j, pivot in enumerate(_pivots(means))}
    if end is not None:
        low = (end - Fraction(problem.centre)) / Fraction(problem.scale)
        shifted = [above - low * mean for mean, above in pairwise(means)]
        pivots |= {2 * j + 1: pivot for j, pivot in enumerate(_pivots(shifted))}
    for order in sorted(order for order, pivot in pivots.items() if pivot <= 0)[:1]:
        weight = "1" if order % 2 == 0 else "x" if direction > 0 else "1-x"
        message = (why_impossible if pivots[order] else why_degenerate)(order, weight)
        if order > 1 and problem.rounding[order - 1] > _LARGE_ROUNDING:
            message += " (floats may lose them this far from 0: give exact or central moments)"
        raise ImpossibleMomentsError(message)


def _pivots(means: list[Fraction]) -> list[Fraction]:
    """Those of the Hankel matrix, up to the first that is not positive."""
    size, pivots = (len(means) + 1) // 2, []
    matrix = [means[i : i + size] for i in range(size)]
    while matrix:
        (pivot, *first), *rest = matrix
        pivots.append(pivot)
        if pivot <= 0:
            break
        matrix = [
            [a - lead * b / pivot for a, b in zip(row, first, strict=True)] for lead, *row in rest
        ]
    return pivots


def _has_witness(problem: Standardised, count: int, tolerance: float) -> bool:
    """Whether a mix of the first rows would need a mean above its largest value."""
    (rows, target), low = problem.first(count), problem.ends[0]
    if not falls(-rows[-1], problem.ends):
        return False
    grid = np.maximum(_GRID, low)
    values = np.column_stack([*(value_at(row, grid) for row in rows), -np.ones(len(grid))])
    values /= np.abs(values).max(axis=1, keepdims=True)
    witness = best_witness(target, values, last=(-1, -_LEAST_FALL))
    if witness is None or not falls(polynomial := witness @ rows, problem.ends):
        return False
    points = np.append(turning_points(polynomial), low if np.isfinite(low) else 0.0)
    with np.errstate(all="ignore"):
        highest = value_at(polynomial, np.maximum(points, low)).max()
    return bool(target.least_mean(witness) - highest > tolerance * count)


# Fits on a half-line or the line, where the greatest entropy need not be attained.
#
# The dual is least at one polynomial, whose degree may be below the highest order. Call an order
# binding if its power can hold the tails down: any on a half-line, an even one on the line. By the
# optimality conditions, a fit to the first few moments is that polynomial exactly when it also
# meets all those below the highest binding order, and does not exceed that one (Junk, 2000). No
# density with the moments has more entropy. If the fit meets the rest too, it is the answer. If
# not, ever less mass ever further out makes up the difference at ever less cost, and no density is
# the best.


_CLEARLY_FALLING = 1e-6
_WINDOW_STEPS, _POLISHING_STEPS = 60, 25
_WIDENINGS = (1, 2, 4, 10, 30, 100, 300, 1000)
_MOST_TRIALS = 4000
_STUCK, _FAR_BELOW = 1e-9, 1000.0
_NOISE = 1e-12
_STEEP = 1e5
_MOST_BLUR = 0.01  # of a standardised moment


class _Fit(NamedTuple):
    """A fit to the first constraints, with the means and the misses of all of them."""

    solution: Solution
    means: Floats
    misses: Floats


def fit_unbounded(given: Constraints, reach: Reach, tolerance: float) -> UnboundedDensity:
    if given.basis == "legendre":
        raise InputError("Legendre moments need a bounded `support=`; give raw or central moments")
    counts = [i for i, k in enumerate(given.orders, 1) if reach.end is not None or k % 2 == 0]
    if not counts:
        raise NotAttainedError(
            "the greatest entropy is not attained: on the line, moments of odd order do not limit "
            "the spread, so the entropy has no bound; add a moment of even order, or give "
            "`support=` an end"
        )
    problem = Standardised(given, reach)
    for order, error, blur in zip(given.orders, given.errors, problem.rounding, strict=True):
        if blur > _MOST_BLUR and not error:
            raise InputError(
                f"this far from 0, rounding to floats hides what moment {order} says; give exact "
                "moments (fractions) or central moments (`basis=` central)"
            )
    if problem.cramped:
        refuse_impossible(problem, tolerance)
    fit = _least_dual(problem, counts, tolerance)
    coefficients, log_partition, residual = fit.solution
    if given.is_plain and np.abs(coefficients).max() > _STEEP:
        refuse_impossible(problem, tolerance)  # Spikes come within any tolerance of point masses.
    fitted, misses = problem.as_given(fit.means), np.abs(fit.misses)
    misses[: len(coefficients)] = residual
    if (missed := misses > _allowed(problem, tolerance)).any():
        raise _not_attained(problem, int(missed.argmax()), fitted)
    powers = np.arange(1, given.orders[-1] + 1)
    return UnboundedDensity(
        reach.support,
        coefficients @ problem.rows[: len(coefficients)] * reach.direction**powers + 0.0,
        log_partition,
        np.empty(0),
        float(misses.max()),
        moments=given.met(fitted),
        basis=given.basis,
        centre=problem.centre,
        scale=abs(problem.scale),
    )


def _allowed(problem: Standardised, tolerance: float) -> Floats:
    return np.asarray(max(tolerance, _NOISE) + problem.rounding)


def _least_dual(problem: Standardised, counts: list[int], tolerance: float) -> _Fit:
    """The fit that meets the optimality conditions, of the lowest degree in a tie."""
    top, allowed = counts[-1], _allowed(problem, tolerance)
    full = _fit_first(problem, top, tolerance, patient=False)
    sharp = problem.rounding[:top].max() < tolerance
    if full and sharp and full.solution.coefficients[-1] < -_CLEARLY_FALLING:
        return full
    unsolved = counts[:-1]
    for patient in False, True:
        for count in list(unsolved):
            if fit := _fit_first(problem, count, tolerance, patient=patient):
                unsolved.remove(count)
                between = slice(count, top - 1)
                meets = (np.abs(fit.misses[between]) <= allowed[between]).all()
                if count == top or (meets and fit.misses[top - 1] <= allowed[top - 1]):
                    return fit
        if full:
            return full
        if not patient:
            refuse_impossible(problem, tolerance)
            unsolved.insert(0, top)
    raise NumericalError(
        f"no fit was found within the tolerance {tolerance:g}: the moments are close to those of "
        "point masses, or need a tiny peak far out in a tail; use fewer, larger `errors=`, or a "
        "bounded `support=`"
    )


def _fit_first(
    problem: Standardised, count: int, tolerance: float, *, patient: bool
) -> _Fit | None:
    rows, target = problem.first(count)
    whole = count == len(problem.orders)
    for start in _starts(rows, target, problem.ends, patient=patient, whole=whole):
        family = Falling(rows, problem.ends, problem.orders[-1])
        if family.edges(start) is not None:
            steps = _POLISHING_STEPS * (4 if patient else 1)
            solution = solve_from(family, start, target, min(tolerance, 1e-9) * 1e-4, steps)
            if solution.residual <= tolerance:
                means = family.means(solution.coefficients, problem.rows)
                return _Fit(solution, means, problem.misses(means))
    return None


def _starts(
    rows: Floats, target: Target, ends: Ends, *, patient: bool, whole: bool
) -> Iterator[Floats]:
    """Fits on finite windows, where Newton's method cannot jam against infinite masses."""
    degree = rows.shape[1]
    size = float(np.abs(rows[-1]).max()) ** (-1 / degree)
    width = size * (1.75 + (10 if ends[0] == -inf else 17) / degree)
    windows = [(max(ends[0], -factor * width), factor * width) for factor in _WIDENINGS]
    if not patient:
        window = Window(rows, windows[0])
        yield solve_from(window, window.bell(), target, 1e-14, _WINDOW_STEPS).coefficients
        return
    trials = _MOST_TRIALS if whole else _MOST_TRIALS // 4
    for each in windows:
        cut = Falling(rows, each, degree, trials // 2)
        found = solve_by_continuation(cut, np.zeros(len(rows)), target)
        yield found.coefficients
        walls = np.array([wall for wall in each if wall not in ends])
        heights = value_at(found.coefficients @ rows, walls) - found.log_partition
        if found.residual > _STUCK and heights.max() < -_FAR_BELOW:
            return  # It failed without leaning on the window, so a wider one will not help.
        trials -= trials // 2 - cut.trials


def _not_attained(problem: Standardised, index: int, fitted: list[float]) -> NotAttainedError:
    given, order = problem.given, problem.orders[index]
    value, error = float(given.values[index]), float(given.errors[index])
    stated = f"{value:.10g}" + f" +- {error:.3g}" * bool(error)
    cause, name = "", "central " * (given.basis == "central") + f"moment {order}"
    if problem.reach.end is None and order % 2:
        cause = "on the line an odd power cannot be the highest in the exponent, and "
    elif given.orders[:2] == (1, 2) and order == 2:
        cause = "the standard deviation exceeds the mean's distance from the end, and "
    noise = abs(fitted[index]) ** (1 / order) < _NOISE ** (1 / order) * abs(problem.scale)
    reached = 0.0 if noise else fitted[index]
    advice = f"leave out moment {order}, add one of higher{' even' * (problem.reach.end is None)}"
    return NotAttainedError(
        f"the greatest entropy is not attained: {cause}the fit to the lower moments has "
        f"{reached:.10g} as {name}, not {stated}, so densities come near the "
        "greatest entropy only by putting ever less mass ever further out; "
        f"{advice} order, allow for the difference with `errors=`, or give a bounded `support=` "
        "if there is a true limit (the fit will depend on it)"
    )
