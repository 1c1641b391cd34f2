"""Fits on a half-line or the line, where the greatest entropy need not be attained.

The dual is least at one polynomial, whose degree may be below the highest order. Call an order
binding if its power can hold the tails down: any on a half-line, an even one on the line. By the
optimality conditions, a fit to the first few moments is that polynomial exactly when it also
meets all those below the highest binding order, and does not exceed that one (Junk, 2000). No
density with the moments has more entropy. If the fit meets the rest too, it is the answer. If
not, ever less mass ever further out makes up the difference at ever less cost, and no density is
the best.

A polynomial here is an array of the coefficients of z, z^2, ..., with no constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import comb, inf, isfinite, log2
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeev

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    NotAttainedError,
    NumericalError,
)
from momentbounds.core.result import Block, Paragraph, Table
from momentbounds.maxent.constraints import Frame, Means, MetMoment, binomials, rationals, rounded
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.dual import (
    DEPTH,
    LARGEST_RISE,
    PANEL_NODES,
    Solution,
    Tabulated,
    Target,
    checking_rule,
    solve_by_continuation,
    solve_from,
)
from momentbounds.maxent.feasibility import BEYOND_ERRORS, has_witness
from momentbounds.moments.known import Moments, Support, plain_float
from momentbounds.moments.orthogonal import (
    first_obstacle,
    recurrences,
    why_degenerate,
    why_impossible,
)
from momentbounds.numeric.quadrature import gauss_rule, panel_rule

UNBOUNDED_FORM = (
    "On an unbounded support the density is exp(c_1 z + ... + c_m z^m - log Z) / scale, with "
    "z = (x - centre) / scale."
)
_NEAR_END = 64.0  # scales from the centre
_ROUNDINGS = 3  # that a moment carries if it was computed in floats
_LARGE_ROUNDING, _MOST_BLUR, _NOISE = 1e-6, 0.01, 1e-12  # of a standardised moment
_LEAST_FALL, _CLEARLY_FALLING, _STEEP = 1e-9, 1e-6, 1e5  # of a coefficient
_WITNESS_GRID = np.sinh(np.linspace(-8, 8, 1601))

_WINDOW_NODES = 160
_WINDOW_STEPS, _POLISHING_STEPS = 60, 25
_WIDENINGS = (1, 2, 4, 10, 30, 100, 300, 1000)
_MOST_TRIALS = 4000
_STUCK, _FAR_BELOW = 1e-9, 1000.0

_LADDER = 2.0 ** np.arange(-30, 40.1, 0.5)
_FURTHEST_TURN = 1e9
_MOST_PARTS = 16
_MOST_ROUNDS = 16
_MOST_PANELS = 4000

Ends = tuple[float, float]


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

    def break_points(self, order: int, depth: float | None = None) -> Floats:
        """Points between which a Gauss rule finds the moments up to this order, far peaks too."""
        return self._from_unit(self._edges(order, depth))

    def _formula_blocks(self) -> list[Block]:
        rows = [(str(j), f"{c:.10g}") for j, c in enumerate(self.coefficients, 1)]
        return [
            Table(("j", "coefficient c_j"), rows, "rr"),
            Paragraph(
                f"{UNBOUNDED_FORM} Here centre = {self.centre!r}, scale = {self.scale!r} and "
                f"log Z = {self.log_partition:.10g}."
            ),
        ]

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
            return _value_at(_trimmed(self.coefficients), z) - self.log_partition

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        low, high = (
            min(max((end - self.centre) / self.scale, -1e100), 1e100) if isfinite(end) else end
            for end in self.support
        )
        edges = falling_edges(self.coefficients, (low, high), max(order, self.m), depth or DEPTH)
        if edges is None:
            raise NumericalError("this fit's tails reach further than floats can follow")
        return edges - self._offset


def fit_unbounded(known: Moments, support: Support, tolerance: float) -> UnboundedDensity:
    if known.basis == "legendre":
        raise InputError("Legendre moments need a bounded `support=`; give raw or central moments")
    problem = _Standardised(known, support)
    counts = [i for i, k in enumerate(problem.orders, 1) if not (problem.on_line and k % 2)]
    if not counts:
        raise NotAttainedError(
            "the greatest entropy is not attained: on the line, moments of odd order do not limit "
            "the spread, so the entropy has no bound; add a moment of even order, or give "
            "`support=` an end"
        )
    for order, error, blur in zip(problem.orders, problem.means.errors, problem.blur, strict=True):
        if blur > _MOST_BLUR and not error:
            raise InputError(
                f"this far from 0, rounding to floats hides what moment {order} says; give exact "
                "moments (fractions) or central moments (`basis=` central)"
            )
    if problem.cramped:
        _refuse_impossible(problem, tolerance)
    (coefficients, log_partition, residual), misses = _least_dual(problem, counts, tolerance)
    if known.is_plain and np.abs(coefficients).max() > _STEEP:
        _refuse_impossible(problem, tolerance)  # Spikes come within any tolerance of point masses.
    misses[: len(coefficients)] = residual
    signs = np.sign(problem.scale) ** np.arange(1, known.m + 1)
    density = UnboundedDensity(
        support.floats,
        coefficients @ problem.rows[: len(coefficients)] * signs + 0.0,
        log_partition,
        np.empty(0),
        float(np.abs(misses).max()),
        basis=known.basis,
        _known=known,
        centre=problem.centre,
        scale=abs(problem.scale),
    )
    if (missed := np.abs(misses) > problem.allowed(tolerance)).any():
        raise _not_attained(problem, density.moments[int(missed.argmax())])
    return density


class _Standardised:
    """The constraints in z = (x - centre) / scale, where a half-line runs to the right.

    Row i of `rows` is a polynomial in z with a positive leading coefficient, of the degree of
    the i-th order. It mixes the given powers up to that one, so the first rows state the first
    constraints. For the orders 1 to m, the rows are multiples of the powers of z.
    `blur` is how far rounding to floats may have moved each row's mean. If `cramped`, some
    moment leaves no room for any spread.
    """

    def __init__(self, known: Moments, support: Support) -> None:
        self.known, self.support, self.orders = known, support, known.orders
        self.means = means = Means.of(known)
        self.origin, self.on_line = means.origins[0] or Fraction(0), support == Support()
        side, end = (1, support.low) if support.high == inf else (-1, support.high)
        self.centre, size, self.cramped = self._location(side, end)
        self.scale, centre = side * size, Fraction(self.centre)
        self.ends = (
            -inf if self.on_line else float(rounded(side * (end - centre) / Fraction(size))),
            inf,
        )
        frame = Frame(binomials(centre - self.origin, self.scale, known.m)[list(self.orders)])
        centres, spread = frame.target(means).centre, frame.spread(means.errors)
        sizes = np.maximum.accumulate(np.maximum(np.abs(centres) - np.abs(spread).sum(axis=1), 1))
        self.rows, self.blur = frame.rows / sizes[:, None], _ROUNDINGS * frame.blur(means) / sizes
        self._centres, self._spread = centres / sizes, spread / sizes[:, None]

    def first(self, count: int) -> tuple[Floats, Target]:
        """The basis and the target of the first constraints."""
        spread = self._spread[:count, :count]
        loose = spread.diagonal() != 0
        target = Target(self._centres[:count], spread[:, loose] if loose.any() else None)
        return self.rows[:count, : self.orders[count - 1]], target

    def misses(self, means: Floats) -> Floats:
        """How far each row's mean lies above what its error allows, given those before it."""
        misses = means - self._centres
        for i in self._spread.diagonal().nonzero()[0]:
            room = self._spread[i, i]
            misses -= self._spread[:, i] * (np.clip(misses[i], -abs(room), abs(room)) / room)
        return np.asarray(misses)

    def allowed(self, tolerance: float) -> Floats:
        """The misses that count as none."""
        return np.asarray(max(tolerance, _NOISE) + self.blur)

    def _location(self, side: int, end: Fraction | float) -> tuple[float, float, bool]:
        """A centre, a power of two near the widest spread that the moments allow, and `cramped`.

        The fit does not depend on them; they only keep its numbers of moderate size.
        """
        end, errors = -inf if self.on_line else side * (end - self.origin), self.means.errors
        means = [mean * side**k for k, mean in zip(self.orders, self.means.values, strict=True)]
        has_mean, point = self.orders[0] == 1, Fraction(0)
        if has_mean:
            point = min(max(point, means[0] - errors[0]), means[0] + errors[0])
        point, spreads, cramped = Fraction(end if end > point else point), [], False
        for order, mean, error in zip(self.orders, means, errors, strict=True):
            if order % 2 and self.on_line:
                continue
            start, first = point, 2 if has_mean else 1
            if order % 2 and (order == 1 or end < 0):
                start, first = Fraction(end), 1
            if (excess := mean + error - start**order) > 0:
                room, size = _log2(excess), _log2(abs(start)) if start else 0.0
                powers = range(first if start else order, order + 1)
                spreads.append(
                    min((room - log2(comb(order, i)) - (order - i) * size) / i for i in powers)
                )
            cramped |= excess <= 0
            if order == 2 and has_mean and not any(errors):
                break
        centre, exponent = plain_float(self.origin + side * point), round(min(spreads, default=0))
        if abs(centre) > 1e300 or abs(exponent) > 1000:
            raise InputError(
                "these moments describe sizes beyond the range of floats; rescale them"
            )
        return centre, 2.0**exponent, cramped


def _log2(value: Fraction) -> float:
    return log2(value.numerator) - log2(value.denominator)


class _Fit(NamedTuple):
    """A fit to the first constraints, and how far it misses each of them all."""

    solution: Solution
    misses: Floats


def _least_dual(problem: _Standardised, counts: list[int], tolerance: float) -> _Fit:
    """The fit that meets the optimality conditions, of the lowest degree in a tie."""
    top, allowed = counts[-1], problem.allowed(tolerance)
    full = _fit_first(problem, top, tolerance, patient=False)
    sharp = problem.blur[:top].max() < tolerance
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
            _refuse_impossible(problem, tolerance)
            unsolved.insert(0, top)
    raise NumericalError(
        f"no fit was found within the tolerance {tolerance:g}: the moments are close to those of "
        "point masses, or need a tiny peak far out in a tail; use fewer, larger `errors=`, or a "
        "bounded `support=`"
    )


def _fit_first(
    problem: _Standardised, count: int, tolerance: float, *, patient: bool
) -> _Fit | None:
    rows, target = problem.first(count)
    whole = count == len(problem.orders)
    for start in _starts(rows, target, problem.ends, patient=patient, whole=whole):
        family = _Falling(rows, problem.ends, problem.orders[-1])
        if family.edges(start) is not None:
            steps = _POLISHING_STEPS * (4 if patient else 1)
            solution = solve_from(family, start, target, min(tolerance, 1e-9) * 1e-4, steps)
            if solution.residual <= tolerance:
                means = family.means(solution.coefficients, problem.rows)
                return _Fit(solution, problem.misses(means))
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
        window = _Window(rows, windows[0])
        yield solve_from(window, window.bell(), target, 1e-14, _WINDOW_STEPS).coefficients
        return
    trials = _MOST_TRIALS if whole else _MOST_TRIALS // 4
    for each in windows:
        cut = _Falling(rows, each, degree, trials // 2)
        found = solve_by_continuation(cut, np.zeros(len(rows)), target)
        yield found.coefficients
        walls = np.array([wall for wall in each if wall not in ends])
        heights = _value_at(found.coefficients @ rows, walls) - found.log_partition
        if found.residual > _STUCK and heights.max() < -_FAR_BELOW:
            return  # It failed without leaning on the window, so a wider one will not help.
        trials -= trials // 2 - cut.trials


def _refuse_impossible(problem: _Standardised, tolerance: float) -> None:
    if not problem.known.is_plain:
        counts = range(1, len(problem.orders) + 1)
        if problem.cramped or any(_has_witness(problem, count, tolerance) for count in counts):
            raise ImpossibleMomentsError(
                f"no density on the support has these moments, {BEYOND_ERRORS}"
            )
        return
    support = Support(problem.support.low - problem.origin, problem.support.high - problem.origin)
    if found := first_obstacle(recurrences(list(rationals([1, *problem.means.values])), support)):
        message = (why_impossible if found.norms[-1] else why_degenerate)(found.order, found.weight)
        if found.order > 1 and problem.blur[found.order - 1] > _LARGE_ROUNDING:
            message += " (floats may lose them this far from 0: give exact or central moments)"
        raise ImpossibleMomentsError(message)


def _has_witness(problem: _Standardised, count: int, tolerance: float) -> bool:
    """Whether a mix of the first rows would need a mean above its largest value."""
    (rows, target), low = problem.first(count), problem.ends[0]

    def largest(mix: Floats) -> float:
        if not _falls(polynomial := mix @ rows, problem.ends):
            return inf
        with np.errstate(all="ignore"):
            points = np.append(_turning_points(polynomial), low if isfinite(low) else 0.0)
            return float(_value_at(polynomial, np.maximum(points, low)).max())

    if not _falls(-rows[-1], problem.ends):
        return False
    grid = np.maximum(_WITNESS_GRID, low)
    heights = np.column_stack([*(_value_at(row, grid) for row in rows), -np.ones(len(grid))])
    heights /= np.abs(heights).max(axis=1, keepdims=True)
    return has_witness(target, heights, largest, tolerance, last=(-1, -_LEAST_FALL))


def _not_attained(problem: _Standardised, moment: MetMoment) -> NotAttainedError:
    order = int(np.sum(moment.order))
    stated = f"{moment.given:.10g}" + f" +- {moment.error:.3g}" * bool(moment.error)
    cause, name = "", "central " * (problem.known.basis == "central") + f"moment {order}"
    if problem.on_line and order % 2:
        cause = "on the line an odd power cannot be the highest in the exponent, and "
    elif problem.orders[:2] == (1, 2) and order == 2:
        cause = "the standard deviation exceeds the mean's distance from the end, and "
    noise = abs(moment.fitted) ** (1 / order) < _NOISE ** (1 / order) * abs(problem.scale)
    reached = 0.0 if noise else moment.fitted
    advice = f"leave out moment {order}, add one of higher{' even' * problem.on_line}"
    return NotAttainedError(
        f"the greatest entropy is not attained: {cause}the fit to the lower moments has "
        f"{reached:.10g} as {name}, not {stated}, so densities come near the "
        "greatest entropy only by putting ever less mass ever further out; "
        f"{advice} order, allow for the difference with `errors=`, or give a bounded `support=` "
        "if there is a true limit (the fit will depend on it)"
    )


class _Falling:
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

    def rule(self, coefficients: Floats, checking: bool = False) -> Tabulated | None:
        if not checking:
            if self.trials == 0:
                return None
            self.trials -= 1
        if (edges := self.edges(coefficients)) is None:
            return None
        rule = checking_rule(edges) if checking else panel_rule(edges, PANEL_NODES)
        return _tabulated(self._rows, *rule)

    def means(self, coefficients: Floats, rows: Floats) -> Floats:
        """The means of other polynomials under one member."""
        edges = self.edges(coefficients)
        assert edges is not None, "a member has a finite mass"
        nodes, weights = panel_rule(edges, PANEL_NODES)
        basis, log_weights = _tabulated(rows, nodes, weights)
        exponents = _value_at(coefficients @ self._rows, nodes) + log_weights
        masses = np.exp(exponents - exponents.max())
        return np.asarray(masses @ basis / masses.sum())


class _Window:
    """The same basis on one fixed rule between finite `ends`. It only gives a starting point."""

    def __init__(self, rows: Floats, ends: Ends) -> None:
        (low, high), (nodes, weights) = ends, gauss_rule(_WINDOW_NODES)
        self._nodes, self._high, self._degree = low + (high - low) * nodes, high, rows.shape[1]
        self._rule = _tabulated(rows, self._nodes, (high - low) * weights)

    def rule(self, coefficients: Floats, checking: bool = False) -> Tabulated:
        return self._rule

    def bell(self) -> Floats:
        """The member nearest to a standard normal with slightly lighter tails."""
        z, (basis, log_weights) = self._nodes, self._rule
        even = self._degree - self._degree % 2
        exponent = -z * z / 2 - (self._degree > 2) * np.abs(1.6 * z / self._high) ** even
        # Capped, so that a wide window does not begin with all its mass on one node.
        exponent *= min(1, 200 / -exponent.min())
        weights = np.exp(log_weights / 2 + exponent / 8)
        columns = np.column_stack([basis, np.ones(len(z))]) * weights[:, None]
        return np.asarray(np.linalg.lstsq(columns, exponent * weights)[0][:-1])


def _tabulated(rows: Floats, nodes: Floats, weights: Floats) -> Tabulated:
    powers = np.empty((rows.shape[1], len(nodes)))
    powers[0] = nodes
    for j in range(1, len(powers)):
        np.multiply(powers[j - 1], nodes, out=powers[j])
    return Tabulated((rows @ powers).T, np.log(np.maximum(weights, 1e-300)))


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
    if not _falls(polynomial, ends):
        return None
    polynomial, (low, high) = _trimmed(polynomial), ends
    with np.errstate(all="ignore"):
        turns = _turning_points(polynomial)
        knots = sorted({min(max(z, low), high) for z in (0.0, *turns.tolist())})
        if not (np.isfinite(turns).all() and max(-knots[0], knots[-1]) < _FURTHEST_TURN):
            return None
        knots = sorted({*knots, *(end for end in ends if abs(end) < inf)})
        floor = _value_at(polynomial, np.array(knots)).max() - depth
        for end, side in (low, -1), (high, 1):
            if abs(end) == inf:
                rungs = (knots[0] if side < 0 else knots[-1]) + side * _LADDER
                heights = _value_at(polynomial, rungs) + (order + 1) * np.log1p(np.abs(rungs))
                last = max((heights > floor).nonzero()[0].tolist(), default=0) + 1
                if last == len(rungs) or not heights[last] <= floor:
                    return None
                knots = sorted([*knots, *rungs[max(last - 6, last % 2) : last + 1 : 2].tolist()])
        edges = np.array(knots)
        for _ in range(_MOST_ROUNDS):
            heights, sizes = _value_at(polynomial, edges), np.log1p(np.abs(edges))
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


def _falls(polynomial: Floats, ends: Ends) -> bool:
    """Whether the polynomial tends to minus infinity at each infinite end."""
    polynomial = _trimmed(polynomial)
    right, left = polynomial[-1], polynomial[-1] * (-1) ** len(polynomial)
    return bool((ends[1] < inf or right < 0) and (ends[0] > -inf or left < 0))


def _turning_points(polynomial: Floats) -> Floats:
    """The real parts of all roots of the derivative, since a close pair may be a double root."""
    slope = _trimmed(polynomial * np.arange(1, len(polynomial) + 1))
    if len(slope) == 1:
        return np.empty(0)
    companion = np.eye(len(slope) - 1, k=-1)
    companion[0] = slope[-2::-1] / -slope[-1]
    # NumPy's roots, polyval and polyvander would make a whole fit a third slower.
    real, *_, failed = dgeev(companion, compute_vl=0, compute_vr=0)
    return np.full(1, inf) if failed else np.asarray(real)


def _trimmed(polynomial: Floats) -> Floats:
    used = polynomial.nonzero()[0]
    return polynomial[: used[-1] + 1 if len(used) else 1]


def _value_at(polynomial: Floats, z: Floats) -> Floats:
    total = polynomial[-1] * z
    for coefficient in polynomial[-2::-1].tolist():
        total += coefficient
        total *= z
    return np.asarray(total)
