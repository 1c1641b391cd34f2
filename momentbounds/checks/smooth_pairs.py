"""Pairs of densities whose logs are polynomials: their families, in floats and in mpmath."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, ClassVar

import mpmath
import numpy as np
import sympy
from mpmath.calculus.quadrature import GaussLegendre
from numpy.polynomial import legendre
from scipy.optimize import brentq
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from momentbounds.checks.density_pair import Measured, Smoothness
from momentbounds.checks.search import Example, Reading
from momentbounds.core.arrays import Floats
from momentbounds.maxent.dual import legendre_series, roots_inside
from momentbounds.metrics.compare import distance
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.parameters import c, c_r, x
from momentbounds.symbolic.record import Requirement, by_symbol, put_in
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.symbols import Expr
from momentbounds.theory.examples import BUILDERS
from momentbounds.theory.learning_bound import values_for

# Two densities on [0, 1] whose logs are polynomials, measured quickly enough for a search.
#
# Differences are computed from the change of the exponent and never by subtracting two densities,
# so they keep their relative accuracy however close the pair is.


_GAUSS_NODES, _GAUSS_WEIGHTS = gauss_rule(398)
# The ends carry no mass, but the extremes of log p often lie there.
NODES = np.concatenate([[0.0], _GAUSS_NODES, [1.0]])
WEIGHTS = np.concatenate([[0.0], _GAUSS_WEIGHTS, [0.0]])
_FIT_STEPS = 8
_FREQUENCIES = np.arange(0.5, 50, 0.5)


@cache
def basis(degree: int) -> Floats:
    return legendre_basis(NODES, degree)


@cache
def _waves() -> Floats:
    angles = np.outer(_FREQUENCIES, NODES)
    return np.stack([np.cos(angles), np.sin(angles)])


@cache
def derivatives(degree: int, r: int) -> Floats:
    """Takes the coefficients of a polynomial to those of its r-th derivative, both orthonormal."""
    columns = [legendre.legder(legendre_series(row), r, scl=2) for row in np.eye(degree)]
    return np.asarray((np.array(columns) / np.sqrt(2 * np.arange(len(columns[0])) + 1)).T)


def derivative_norm(coefficients: Floats, r: int) -> float:
    """The L2 norm of the r-th derivative of `coefficients . eta`."""
    return float(np.linalg.norm(derivatives(len(coefficients), r) @ coefficients))


def log_density(coefficients: Floats) -> Floats:
    exponent = basis(len(coefficients)) @ coefficients
    exponent -= exponent.max()
    return np.asarray(exponent - math.log(WEIGHTS @ np.exp(exponent)))


def log_size(logs: Floats) -> float:
    """sup |log p|. A parabola through three nodes finds each peak between them."""
    sizes = np.abs(logs)
    peaks = 1 + np.flatnonzero((sizes[1:-1] > sizes[:-2]) & (sizes[1:-1] >= sizes[2:]))
    rise, fall = sizes[peaks] - sizes[peaks - 1], sizes[peaks] - sizes[peaks + 1]
    tops = sizes[peaks] + (rise - fall) ** 2 / (8 * (rise + fall))
    return float(max(sizes[0], sizes[-1], *tops))


def central_slopes(masses: Floats, m: int) -> Floats:
    """Row j: the function whose mean, under a small change, is the change of central moment j."""
    powers = _powers(NODES - masses @ NODES, m)
    slopes = powers[1:].copy()
    slopes[1:] -= np.outer(np.arange(2, m + 1) * (powers[1:-1] @ masses), NODES)
    return slopes


def _powers(x: Floats, m: int) -> Floats:
    return np.asarray(np.vander(x, m + 1, increasing=True).T)


def _tilt_cost(masses: Floats, tilt: Floats) -> float:
    """KL(p, p exp(tilt) / Z), which is log E exp(tilt - E tilt)."""
    t = tilt - masses @ tilt
    series = t * t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t / 120)))
    return math.log1p(masses @ np.where(np.abs(t) < 1e-3, series, np.expm1(t) - t))


def _to_fit(masses: Floats, coefficients: Floats, m: int) -> Floats:
    """log(p* / p) up to a constant, by Newton's method from the exponent's first m terms."""
    every = basis(len(coefficients))
    tilt, centred = -every[:, m:] @ coefficients[m:], every[:, :m] - masses @ every[:, :m]
    for _ in range(_FIT_STEPS if tilt.any() else 0):
        tilt -= masses @ tilt
        added = masses * np.expm1(tilt)
        step = centred @ np.linalg.solve(centred.T * (masses + added) @ centred, added @ centred)
        tilt -= step
        if np.abs(step).max() <= 1e-6 * np.abs(tilt).max():
            break
    return np.asarray(tilt)


@dataclass(frozen=True, eq=False)
class SmoothPair:
    """p is proportional to exp(base . eta), and q to exp((base + change) . eta).

    Terms above the degree m give the densities an entropy gap.
    """

    base: Floats
    change: Floats
    m: int

    @property
    def exponents(self) -> tuple[Floats, Floats]:
        return self.base, self.base + self.change

    @property
    def smoothness(self) -> Smoothness:
        return Smoothness(
            max(log_size(self._log_p), log_size(self._log_p + self._log_ratio)),
            max(derivative_norm(each, self.m) for each in self.exponents),
        )

    @property
    def entropy_gap(self) -> float:
        """The larger of KL(p, p*) and KL(q, q*)."""
        sides = zip((self._masses, self._masses + self._moved), self.exponents, strict=True)
        return max(_tilt_cost(masses, _to_fit(masses, each, self.m)) for masses, each in sides)

    @cached_property
    def _log_p(self) -> Floats:
        return log_density(self.base)

    @cached_property
    def _masses(self) -> Floats:
        return np.asarray(WEIGHTS * np.exp(self._log_p))

    @cached_property
    def _log_ratio(self) -> Floats:
        tilt = basis(len(self.change)) @ self.change
        return np.asarray(tilt - self._masses @ tilt - _tilt_cost(self._masses, tilt))

    @cached_property
    def _moved(self) -> Floats:
        """The masses of q, less those of p."""
        return np.asarray(self._masses * np.expm1(self._log_ratio))

    def distance(self, name: str) -> float:
        """A metric of the relation graph, or "l1", or "moment_l2" for |dmu|_2."""
        moved, masses = self._moved, self._masses
        match name:
            case "l1" | "tv":
                value = np.abs(moved).sum() / (2 if name == "tv" else 1)
            case "moment" | "moment_l2":
                value = np.linalg.norm(moved @ basis(self.m), 1 if name == "moment" else 2)
            case "cmd":
                value = self._cmd()
            case "kl":
                value = _tilt_cost(masses, self._log_ratio)
            case "chi2":
                value = (masses + moved) @ np.expm1(-self._log_ratio) ** 2
            case "hellinger":
                value = math.sqrt(masses @ np.expm1(self._log_ratio / 2) ** 2)
            case "separation":
                value = -math.expm1(-self._log_ratio.max())
            case "zolotarev":
                value = np.minimum(np.hypot(*(_waves() @ moved)) / 2, 1 / _FREQUENCIES).max()
            case _:
                value = self._from_cdfs(name)
        return float(value)

    def _cmd(self) -> float:
        shift, offsets = self._moved @ NODES, NODES - self._masses @ NODES
        about_q = _powers(offsets - shift, self.m)
        total, between = abs(shift), about_q[0]
        for j in range(2, self.m + 1):
            # about_q[j] - offsets^j is -shift times `between`.
            between = between * offsets + about_q[j - 1]
            total += abs(self._moved @ about_q[j] - shift * (self._masses @ between))
        return float(total)

    def _from_cdfs(self, name: str) -> float:
        gaps, ends = np.cumsum(self._moved), np.cumsum(WEIGHTS)
        if name == "kolmogorov":
            return float(np.abs(gaps).max())
        if name == "discrepancy":
            return float(np.ptp(gaps))
        if name == "wasserstein":
            return float(np.abs(gaps[:-1]) @ np.diff(NODES))
        # Levy's metric is the gap between the graphs along x + y = constant. It also guides the
        # search for Prokhorov's, which it bounds from below.
        diagonal = ends + np.cumsum(self._masses)
        return float(np.abs(np.interp(diagonal, diagonal + gaps, ends) - ends).max())


@dataclass(frozen=True)
class SmoothBound:
    """A formula and its conditions, in the known distance x and the pair's own c and c_r.

    It is not cut off at the trivial bound, against which any two distant densities look extreme.
    """

    formula: Expr
    conditions: tuple[Requirement, ...] = ()

    @classmethod
    def of_steps(
        cls, steps: Sequence[Statement], variable: str, values: Mapping[str, Fraction]
    ) -> "SmoothBound":
        """Each step takes the result of the one before as its parameter `variable`."""
        formula, conditions = x, list[Requirement]()
        for step in steps:
            given = by_symbol(step.parameters, values_for(step, values))
            given[step.parameters[variable]] = formula
            conditions += [
                Requirement(put_in(each.left, given), each.relation, put_in(each.right, given))
                for each in step.conditions.values()
            ]
            formula = put_in(sympy.Add(*step.terms.values()), given)
        return cls(formula, tuple(conditions))

    def quick(self, known: float, own: Smoothness) -> tuple[float, float]:
        """The bound, and the room that the conditions leave: below 1, one of them fails."""
        try:
            total, *sides = map(float, self._in_floats(known, own.size, own.derivative))
        except (ArithmeticError, TypeError, ValueError):
            return math.nan, 0.0
        limits = zip(sides[::2], sides[1::2], strict=True)
        return total, min((high / low for low, high in limits if low > high), default=1.0)

    def safe(self, known: float, own: Smoothness) -> float | None:
        """The bound, rounded up. None unless every condition certainly holds."""
        enclose = Encloser(
            {x: Fraction(known), c: Fraction(own.size), c_r: Fraction(own.derivative)}
        )
        if not all(enclose.compare(t.left, t.relation, t.right) for t in self.conditions):
            return None
        return float(rounded(enclose(self.formula), "up"))

    @cached_property
    def _in_floats(self) -> Callable[[float, float, float], list[float]]:
        """The formula, and then the lower and the upper side of each condition."""
        parts = [optimize(self.formula, [expm1_opt, log1p_opt])]
        for each in self.conditions:
            parts += [each.left, each.right][:: 1 if "<" in each.relation else -1]
        function: Callable[..., list[float]] = sympy.lambdify(
            (x, c, c_r), parts, ["math", "mpmath"]
        )
        return function


DIGITS = 60
MEASURED = ("l1", "tv", "moment", "moment_l2", "cmd", "kl", "hellinger")
# A context of our own, since mpmath's global one is shared with the user.
_mp = mpmath.MPContext()
_mp.dps = DIGITS
_ROUNDING = 1e-14  # of the results to floats, and of the roots that split the integrals
_NOISE = 10.0 ** (10 - DIGITS)
_SMOOTH_PRECISE_FIT_STEPS = 4

Reals = Any  # an array of mpmath numbers


def _exact(values: Any) -> Reals:
    return np.array([_mp.mpf(float(value)) for value in values])


def _apply(function: Any, values: Reals) -> Reals:
    return np.array([function(value) for value in values])


def _series(coefficients: Floats) -> Reals:
    """`coefficients . eta` as a Legendre series in 2x - 1."""
    norms = _apply(_mp.sqrt, range(3, 2 * len(coefficients) + 2, 2))
    return np.append(_mp.zero, _exact(coefficients) * norms)


@cache
def _gauss_rule(level: int) -> Reals:
    """3 * 2^(level - 1) nodes and weights on [-1, 1]."""
    return np.array(GaussLegendre(_mp).calc_nodes(level, _mp.prec)).T


class _Table:
    """Both densities on a Gauss rule over panels."""

    def __init__(self, series: Sequence[Reals], edges: Sequence[float], level: int) -> None:
        points, weights = _gauss_rule(level)
        panels = [(low, (high - low) / 2) for low, high in pairwise(_exact(edges))]
        self.nodes = np.concatenate([(points + 1) * half + low for low, half in panels])
        weights = np.concatenate([weights * half for _, half in panels])
        self.legendre = [np.full(len(weights), _mp.one), self.nodes * 2 - 1]
        for j in range(1, len(series[0]) - 1):
            before, last = self.legendre[-2:]
            self.legendre.append((self.legendre[1] * last * (2 * j + 1) - before * j) / (j + 1))
        exponents = [self._values(each) for each in series]
        masses = [weights * _apply(_mp.exp, each) for each in exponents]
        totals = [_mp.fsum(each) for each in masses]
        self.log_partitions = [_mp.log(total) for total in totals]
        self.masses = [each / total for each, total in zip(masses, totals, strict=True)]
        self._log_ratio = exponents[0] - exponents[1] + _mp.log(totals[1] / totals[0])

    def _values(self, series: Reals) -> Reals:
        return np.array([_mp.fdot(series, row) for row in zip(*self.legendre, strict=True)])

    def distance(self, name: str, m: int) -> Any:
        p, q = self.masses
        if name in ("l1", "tv"):
            return _mp.fsum(p - q, absolute=True) / (2 if name == "tv" else 1)
        if name == "kl":
            return _mp.fdot(p, self._log_ratio)
        if name == "hellinger":
            return _mp.norm(list(_apply(_mp.sqrt, p) - _apply(_mp.sqrt, q)))
        if name == "cmd":
            return _mp.fsum(self._central(p, m) - self._central(q, m), absolute=True)
        moved = p - q
        gaps = [_mp.fdot(moved, self.legendre[j]) * _mp.sqrt(2 * j + 1) for j in range(1, m + 1)]
        return _mp.norm(gaps, 1 if name == "moment" else 2)

    def _central(self, masses: Reals, m: int) -> Reals:
        mean = _mp.fdot(masses, self.nodes)
        offsets = self.nodes - mean
        return np.array([mean, *(_mp.fdot(masses, offsets**j) for j in range(2, m + 1))])

    def entropy_gap(self, masses: Reals, series: Reals, m: int) -> Any:
        """KL to a density with an exponent of degree m. An unfinished fit errs upwards."""
        rows = self.legendre[1 : m + 1]
        centred = np.array([row - _mp.fdot(masses, row) for row in rows])
        plain = centred.astype(float)
        covariance = plain * masses.astype(float) @ plain.T
        tilt = -series
        tilt[: m + 1] = _mp.zero
        least = _mp.inf
        for _ in range(_SMOOTH_PRECISE_FIT_STEPS):
            values = self._values(tilt)
            fitted = masses * _apply(_mp.exp, values)
            least = min(least, _mp.log(_mp.fsum(fitted)) - _mp.fdot(masses, values))
            residual = [float(_mp.fdot(fitted, row) / _mp.fsum(fitted)) for row in centred]
            tilt[1 : m + 1] -= _exact(np.linalg.solve(covariance, residual))
        return least


@dataclass(frozen=True, eq=False)
class PrecisePair:
    """The densities with these Legendre coefficients of their logs, taken as exact numbers."""

    exponents: tuple[Floats, Floats]
    m: int

    @cached_property
    def _series(self) -> list[Reals]:
        return [_series(each) for each in self.exponents]

    @cached_property
    def _tables(self) -> tuple[_Table, _Table]:
        """A fine and a coarse rule, whose panels end where the densities cross."""
        panels = (1 - np.cos(np.linspace(0, np.pi, len(self.exponents[0]) + 2))) / 2
        log_partitions = _Table(self._series, panels.tolist(), 4).log_partitions
        log_ratio = self._series[0] - self._series[1]
        log_ratio[0] = log_partitions[1] - log_partitions[0]
        edges = np.union1d(panels, roots_inside(log_ratio.astype(float))).tolist()
        return _Table(self._series, edges, 4), _Table(self._series, edges, 3)

    def distance(self, name: str) -> Measured:
        """One of `MEASURED`."""
        return _measured(*(table.distance(name, self.m) for table in self._tables))

    @cached_property
    def entropy_gap(self) -> float:
        """An upper estimate of the larger of KL(p, p*) and KL(q, q*)."""
        gaps = [
            _measured(*(t.entropy_gap(t.masses[side], series, self.m) for t in self._tables)).upper
            for side, series in enumerate(self._series)
            if any(series[self.m + 1 :])
        ]
        return max(gaps, default=0.0)

    @cached_property
    def smoothness(self) -> Smoothness:
        """Upper estimates, for the derivative of order m."""
        sizes, norms = [], []
        for side, series in enumerate(self._series):
            fine, coarse = (table.log_partitions[side] for table in self._tables)
            turns = np.append(roots_inside(legendre.legder(series.astype(float))), [0, 1])
            logs = legendre.legval(_exact(turns) * 2 - 1, series) - fine
            sizes.append(np.abs(logs).max() + 2 * abs(fine - coarse))
            derivative = enumerate(legendre.legder(series, self.m, scl=2))
            norms.append(_mp.sqrt(_mp.fsum(each**2 / (2 * j + 1) for j, each in derivative)))
        return Smoothness(*(float(max(each)) * (1 + _ROUNDING) for each in (sizes, norms)))


def _measured(fine: Any, coarse: Any) -> Measured:
    value = math.fabs(float(fine))
    return Measured(value, 2 * float(abs(fine - coarse)) + _ROUNDING * value + _NOISE)


_LARGEST_LOG = 15.0  # the grid of the search resolves no sharper peak
_LEAST_ACCURACY = 1e-2


@dataclass(frozen=True)
class SmoothQuestion:
    """`left` is at most `bound` at `by`. Both are names that `SmoothPair.distance` knows."""

    left: str
    by: str
    bound: SmoothBound
    values: Mapping[str, Fraction]

    @property
    def m(self) -> int:
        return int(self.values["m"])

    @property
    def epsilon(self) -> float:
        return float(self.values.get("epsilon", 0))

    @cached_property
    def limits(self) -> Smoothness:
        """The given limits. Without one, the search stays in the class at order 5 or above."""
        size, derivative = class_limits(max(self.m, 5))
        values = {"c": size, "c_r": derivative, **self.values}
        return Smoothness(min(float(values["c"]), _LARGEST_LOG), float(values["c_r"]))

    @property
    def small_change(self) -> float:
        """Small enough for first order to rule, and large enough to be measured again."""
        return 1e-7 if {self.left, self.by} <= {*MEASURED} else 1e-5

    def read(self, pair: SmoothPair) -> tuple[Reading, float] | None:
        """The reading, and the room under the thresholds. None beyond the limits, or for p = q."""
        own = pair.smoothness
        if not pair.change.any() or not self._within_limits(own):
            return None
        if len(pair.base) > self.m and pair.entropy_gap > self.epsilon:
            return None
        known = pair.distance(self.by)
        bound, room = self.bound.quick(known, own)
        if not math.isfinite(bound):
            return None
        return Reading(pair.distance(self.left), known, bound), room

    def confirm(self, pair: SmoothPair) -> Example | None:
        precise = PrecisePair(pair.exponents, self.m)
        own, gap = precise.smoothness, precise.entropy_gap
        if not self._within_limits(own) or gap > self.epsilon:
            return None
        p, q = (BUILDERS["legendre"](each) for each in pair.exponents)
        left, known = (
            _smooth_question_measured(name, precise, p, q) for name in (self.left, self.by)
        )
        bound = self.bound.safe(known.upper, own)
        if bound is None or any(x.error > _LEAST_ACCURACY * x.value for x in (left, known)):
            return None
        in_mpmath = f"in {DIGITS}-digit arithmetic"
        return Example(
            p,
            q,
            Reading(left.value, known.value, bound),
            violates=left.lower > bound,
            description={
                name: {"Legendre coefficients of the log density": each.tolist()}
                for name, each in zip("pq", pair.exponents, strict=True)
            },
            precision=in_mpmath
            if {self.left, self.by} <= {*MEASURED}
            else "by adaptive quadrature",
            details={
                "sup |log density|": own.size,
                f"L2 norm of its derivative {self.m}": own.derivative,
                "entropy gap": gap,
            },
        )

    def _within_limits(self, own: Smoothness) -> bool:
        values = self.values
        sizes = {"c": own.size, "c_r": own.derivative}
        return all(Fraction(size) <= values[name] for name, size in sizes.items() if name in values)


def _smooth_question_measured(name: str, precise: PrecisePair, p: Any, q: Any) -> Measured:
    if name in MEASURED:
        return precise.distance(name)
    found = distance(p, q, name)
    return Measured(found.value, found.error or 0.0)


# Families of smooth pairs, which turn each point of a cube into a pair within given limits.
#
# The worst pairs touch their limits, often at several places. So a point sets the shape of log p,
# and one more coordinate sets how far that shape is scaled towards the limit on sup |log p|.


_INSIDE = 1 - 1e-4  # leaves room for the second density, and for the grid's error
_EXTRA_DEGREES = 3
_SHRINKS = 4
_ASCENTS = 3


@cache
def _from_heights(count: int) -> Floats:
    """Takes a polynomial's values at the Chebyshev extrema to its Legendre coefficients."""
    points = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    values = np.column_stack([np.ones(count), legendre_basis(points, count - 1)])
    return np.asarray(np.linalg.inv(values)[1:])


def _shape(point: Floats, size: float, top: float) -> Floats:
    """An exponent of degree m: m heights, then how close sup |log p| comes to `size`.

    `top` is the coefficient of eta_m, which the limit on the derivative keeps small.
    """
    shape = np.append(_from_heights(len(point) - 1) @ point[:-1], 0.0)
    last = top * np.eye(len(shape))[-1]
    spread, goal = np.ptp(basis(len(shape)) @ shape), size * point[-1] * _INSIDE

    def excess(scale: float) -> float:
        return float(log_size(log_density(scale * shape + last)) - goal)

    if spread < 1e-9 or excess(0) >= 0:
        return np.asarray(last)
    # sup |log p| is at least half the range of log p.
    return np.asarray(brentq(excess, 0, 4.1 * goal / spread, xtol=1e-7) * shape + last)


def _sup(coefficients: Floats) -> float:
    return float(np.abs(basis(len(coefficients)) @ coefficients).max())


@dataclass(frozen=True)
class SmoothFamily(ABC):
    question: SmoothQuestion
    name: ClassVar[str]

    @property
    def evaluations(self) -> int:
        return 1200

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        """The exponent of p, and its change towards q."""

    def measure(self, point: Floats) -> Reading | None:
        found = self._admissible(point)
        return found[1] if found else None

    def confirm(self, point: Floats) -> Example | None:
        found = self._admissible(point)
        return self.question.confirm(found[0]) if found else None

    def _admissible(self, point: Floats) -> tuple[SmoothPair, Reading] | None:
        """The pair, with q drawn towards p until the thresholds hold."""
        base, change = self._exponents(point)
        for _ in range(_SHRINKS):
            # The pair is handed out as floats, so only a change that survives rounding counts.
            pair = SmoothPair(base, (base + change) - base, self.question.m)
            if (read := self.question.read(pair)) is None:
                return None
            reading, room = read
            if room >= 1:
                return pair, reading
            change = change * room * 0.99
        return None

    def _start_of_shape(self, rng: np.random.Generator) -> Floats:
        """Heights on the cube's faces give deep troughs, and bumps at the ends or between them."""
        heights = rng.uniform(-0.5, 1.5, self.question.m).clip(0, 1)
        if rng.random() < 0.25:  # the ratio has narrow peaks at mirror-symmetric densities
            heights = np.minimum(heights, heights[::-1])
        return np.append(heights, rng.choice([0, rng.random(), 1], p=[0.1, 0.2, 0.7]))


class NearEqual(SmoothFamily):
    """A small change of p, in the direction where the bound's distance sees least of it."""

    name = "near-equal smooth densities"

    @property
    def evaluations(self) -> int:
        return 2400

    def start(self, rng: np.random.Generator) -> Floats:
        return np.append(self._start_of_shape(rng), rng.random(self._free_directions))

    @property
    def _free_directions(self) -> int:
        return 0 if self.question.by in ("moment", "moment_l2", "cmd") else self.question.m

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        base = _shape(point[: m + 1], limits.size, 0.0)
        direction = 2 * point[m + 1 :] - 1 if self._free_directions else self._hidden(base)
        size = min(self.question.small_change, limits.size * (1 - _INSIDE) / 4)
        change = direction * size / max(_sup(direction), 1e-9)
        if (norm := derivative_norm(change, m)) > limits.derivative * _INSIDE:
            change *= limits.derivative * _INSIDE / norm
        # Changes to either side of `base` cancel the second order, which the cmd would see.
        return base - change / 2, change

    def _hidden(self, base: Floats) -> Floats:
        """To first order L1 is convex in the moments' change, so it peaks at an extreme point."""
        m, masses = self.question.m, WEIGHTS * np.exp(log_density(base))
        centred = basis(m) - masses @ basis(m)
        features = central_slopes(masses, m) if self.question.by == "cmd" else centred.T
        per_unit = np.linalg.inv(features * masses @ centred)
        if self.question.by != "moment_l2":
            return np.asarray(per_unit[:, np.argmax(masses @ np.abs(centred @ per_unit))])
        direction = np.linalg.eigh(per_unit)[1][:, -1]
        for _ in range(0 if self.question.left == "kl" else _ASCENTS):
            direction = per_unit @ (per_unit @ (masses * np.sign(centred @ direction) @ centred))
            direction /= np.linalg.norm(direction)
        return np.asarray(direction)


class Distant(SmoothFamily):
    """q lies on the way from p to a second density, at any distance."""

    name = "distant smooth densities"

    def start(self, rng: np.random.Generator) -> Floats:
        sides = [np.append(self._start_of_shape(rng), rng.random()) for _ in range(2)]
        return np.concatenate([*sides, [rng.choice([0, rng.random()])]])

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        top = _INSIDE * limits.derivative / derivatives(m, m)[0, -1]
        first, second = (
            _shape(side[:-1], limits.size, top * (2 * side[-1] - 1))
            for side in point[:-1].reshape(2, -1)
        )
        return first, (second - first) * 1e-4 ** point[-1]


class EqualMoments(SmoothFamily):
    """Opposite ripples on one density, which its first m moments do not see."""

    name = "smooth densities with an entropy gap"

    @property
    def evaluations(self) -> int:
        return 600

    def start(self, rng: np.random.Generator) -> Floats:
        return np.append(self._start_of_shape(rng), rng.random(_EXTRA_DEGREES - 1))

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        centre = _shape(point[: m + 1], limits.size * (1 - 1e-3), 0.0)
        masses = WEIGHTS * np.exp(log_density(centre))
        centred = basis(m + _EXTRA_DEGREES) - masses @ basis(m + _EXTRA_DEGREES)
        # Polynomials orthonormal under the density. Those above degree m leave its moments alone.
        orthonormal = np.linalg.inv(np.linalg.qr(centred * np.sqrt(masses)[:, None], "r"))
        ripple = orthonormal[:, m:] @ np.append(1, (2 * point[m + 1 :] - 1) ** 3)
        # A ripple with variance v gives the entropy gap v / 2.
        ripple *= min(
            math.sqrt(2 * self.question.epsilon / (masses @ (centred @ ripple) ** 2)) * (1 - 1e-3),
            limits.derivative * _INSIDE / derivative_norm(ripple, m),
        )
        return np.append(centre, np.zeros(_EXTRA_DEGREES)) + ripple, -2 * ripple
