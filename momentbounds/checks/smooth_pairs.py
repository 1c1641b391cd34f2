"""Families of two densities on [0, 1] whose logs are polynomials, for the search.

The worst pairs touch their limits, often at several places. So a point of the cube sets the shape
of log p, and one more coordinate sets how far that is scaled towards the limit on sup |log p|.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial import legendre
from scipy.optimize import brentq

from momentbounds.checks.density_pair import Measured, TabulatedPair
from momentbounds.checks.precise_pair import DIGITS, MEASURED, measure_precisely
from momentbounds.checks.search import Example, Family, Inequality, Reading
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, NumericalError
from momentbounds.metrics.compare import distance
from momentbounds.numeric.quadrature import Rule, gauss_rule, legendre_basis, legendre_norms
from momentbounds.symbolic.constants import class_limits
from momentbounds.theory.examples import BUILDERS

# The ends carry no mass, but the extremes of log p often lie there.
_NODES = np.concatenate([[0.0], gauss_rule(398).nodes, [1.0]])
_WEIGHTS = np.pad(gauss_rule(398).weights, 1)
_FREQUENCIES = np.arange(0.5, 50, 0.5)
_WAVES = np.stack([wave(np.outer(_FREQUENCIES, _NODES)) for wave in (np.cos, np.sin)])
LARGEST_LOG = 15.0  # the nodes resolve no sharper peak
_LEAST_ACCURACY = 1e-2
_INSIDE = 1 - 1e-4  # leaves room for the second density, and for the grid's error
_EXTRA_DEGREES = 5
_SHRINKS = 4
_ASCENTS = 3

_Exponents = Callable[[Floats], tuple[Floats, Floats]]
"""From a point of the cube to the exponent of p, and its change towards q."""


@dataclass(frozen=True, eq=False)
class SmoothPair(TabulatedPair):
    """Densities proportional to exp(exponent . eta). Terms above degree m give an entropy gap."""

    exponents: tuple[Floats, Floats]

    @classmethod
    def of(cls, base: Floats, change: Floats, m: int) -> "SmoothPair":
        """The pair is handed out as floats, so only the `change` that survives rounding counts."""
        log_p, tilt = _log_density(base), _basis(len(base)) @ ((base + change) - base)
        masses = _WEIGHTS * np.exp(log_p)
        tilt -= masses @ tilt
        # log(p / q) = log E exp(tilt) - tilt. No digits of the first term that matter are lost.
        log_ratio = math.log1p(masses @ np.expm1(tilt)) - tilt
        logs = np.stack([log_p, log_p - log_ratio])
        return cls(Rule(_NODES, _WEIGHTS), _basis(m), logs, log_ratio, (base, base + change))

    def smoothness(self, r: int) -> dict[str, float]:
        """The larger of the two sides' figures, by their names in the statements."""
        c_r = max(_derivative_norm(each, r) for each in self.exponents)
        return {"c": max(map(_log_size, self.logs)), "c_r": c_r}

    @cached_property
    def entropy_gap(self) -> float:
        """The larger of the two, or NaN if a fit fails."""
        if len(self.exponents[0]) <= self.basis.shape[1]:
            return 0.0
        try:
            return float(self.entropy_gaps(self.of_fits(self.fits())).max())
        except (ImpossibleMomentsError, NumericalError):
            return math.nan

    def distance(self, name: str) -> float:
        """A metric of the relation graph, a name in `MEASURED`, or "entropy_gap"."""
        moved, (p, q) = self.moved, self.masses
        match name:
            case "l1" | "tv":
                value = np.abs(moved).sum() / (2 if name == "tv" else 1)
            case "moment" | "moment_l2":
                value = np.linalg.norm(self.moment_gaps, 1 if name == "moment" else 2)
            case "cmd":
                value = np.abs(self.central_gaps).sum()
            case "kl":
                value = self.kl
            case "symmetric_kl":
                value = -moved @ self.log_ratio
            case "entropy_gap":
                value = self.entropy_gap
            case "chi2":
                value = q @ np.expm1(self.log_ratio) ** 2
            case "hellinger":
                value = math.sqrt(q @ np.expm1(self.log_ratio / 2) ** 2)
            case "separation":
                value = -math.expm1(self.log_ratio.min())
            case "zolotarev":
                value = np.minimum(np.hypot(*(_WAVES @ moved)) / 2, 1 / _FREQUENCIES).max()
            case "kolmogorov":
                value = np.abs(moved.cumsum()).max()
            case "discrepancy":
                value = np.ptp(moved.cumsum())
            case "wasserstein":
                value = np.abs(moved.cumsum()[:-1]) @ np.diff(_NODES)
            case _:
                # Levy's metric is the gap between the graphs along x + y = constant. It also guides
                # the search for Prokhorov's, which it bounds from below.
                ends, diagonal = _WEIGHTS.cumsum(), (_WEIGHTS + p).cumsum()
                value = np.abs(np.interp(diagonal, diagonal + moved.cumsum(), ends) - ends).max()
        return float(value)


class SmoothSearch:
    """The pairs that may be set against an inequality, within the limits that `values` give.

    Without a limit on `c` or `c_r`, the search stays in Definition 3.2's class at order 5 or above.
    Without `epsilon`, any entropy gap will do.
    """

    def __init__(self, inequality: Inequality, values: Mapping[str, Fraction]) -> None:
        self._inequality, self._values = inequality, values
        self._m, self._epsilon = int(values["m"]), float(values.get("epsilon", math.inf))
        self._r = int(values.get("r", self._m))
        c, c_r = class_limits(max(self._m, 5))
        self._c = min(float(values.get("c", c)), LARGEST_LOG)
        # Near the uniform density, the derivatives of p and of log p agree.
        self._c_r = float(values.get("c_r", values.get("d_r", c_r)))
        self._of_density = "d_r" in {*values, *inequality.symbols}
        self._in_balls = {inequality.bounded, inequality.by} <= {*MEASURED, "entropy_gap", "c_r"}

    def families(self) -> list[Family]:
        def start(free: int, rng: np.random.Generator) -> Floats:
            return np.append(self._start_of_shape(rng), rng.random(free))

        def two_starts(rng: np.random.Generator) -> Floats:
            return np.concatenate([start(1, rng), start(1, rng), [rng.choice([0, rng.random()])]])

        def ripples(rng: np.random.Generator) -> Floats:
            # The centre of the cube is the first ripple alone, at its full size.
            weights = 0.5 + rng.integers(2) * rng.uniform(-0.5, 0.5, _EXTRA_DEGREES)
            return np.append(self._start_of_shape(rng), weights)

        directions = 0 if self._inequality.by in ("moment", "moment_l2", "cmd") else self._m
        rippled = 600 if self._epsilon < math.inf else 2400  # a limit leaves little to choose
        kinds: list[tuple[str, int, Callable[..., Floats], _Exponents]] = [
            ("near-equal smooth densities", 2400, partial(start, directions), self._near_equal),
            ("distant smooth densities", 1200, two_starts, self._distant),
            ("smooth densities with an entropy gap", rippled, ripples, self._equal_moments),
        ]
        if self._inequality.bounded == "entropy_gap":
            kinds = kinds[2:]
        return [
            Family(name, tries, first, partial(self._measure, build), partial(self._confirm, build))
            for name, tries, first, build in kinds[: 3 if self._epsilon else 2]
        ]

    def _remeasured(self, pair: SmoothPair) -> Example | None:
        """The pair measured again, or None if it then misses a condition."""
        if math.isnan(pair.entropy_gap):
            return None
        fits = pair.fits() if pair.exponents[0].size > self._m else []
        coefficients = [fit.coefficients for fit in fits]
        found = measure_precisely(pair.exponents, self._m, coefficients, self._r)
        own, gap = {name: found[name].upper for name in ("c", "c_r", "d_r")}, found["entropy_gap"]
        if not (self._within_limits(own) and gap.upper <= self._epsilon):
            return None
        found["entropy_gap"] = Measured(gap.value, gap.error + found["misfit"].upper)
        p, q = map(BUILDERS["legendre"], pair.exponents)
        names = self._inequality.bounded, self._inequality.by
        for each in (distance(p, q, name) for name in names if name not in found):
            found[each.metric] = Measured(each.value, each.error)
        left, known = (found[name] for name in names)
        if not all(x.error <= _LEAST_ACCURACY * x.value < math.inf for x in (left, known)):
            return None
        verdict = self._inequality.judge(Fraction(left.lower), Fraction(known.upper), **own)
        data = ({"Legendre coefficients of the log density": x.tolist()} for x in pair.exponents)
        how = f"in {DIGITS}-digit arithmetic" if self._in_balls else "by adaptive quadrature"
        details = {
            "sup |log density|": own["c"],
            f"L2 norm of its derivative {self._r}": own["c_r"],
            "entropy gap": gap.upper,
        }
        if self._of_density:
            details[f"L2 norm of derivative {self._r} of the density"] = own["d_r"]
        return verdict and Example(
            *verdict, (p, q), dict(zip("pq", data, strict=True)), how, details
        )

    def _measure(self, build: _Exponents, point: Floats) -> Reading | None:
        found = self._admissible(*build(point))
        return found[1] if found else None

    def _confirm(self, build: _Exponents, point: Floats) -> Example | None:
        found = self._admissible(*build(point))
        return self._remeasured(found[0]) if found else None

    @np.errstate(all="ignore")  # a pair that overflows is beyond the limits, or has no finite bound
    def _admissible(self, base: Floats, change: Floats) -> tuple[SmoothPair, Reading] | None:
        """The pair, with q drawn towards p until the thresholds hold."""
        for _ in range(_SHRINKS):
            pair = SmoothPair.of(base, change, self._m)
            own = pair.smoothness(self._r)
            if self._of_density:
                own["d_r"] = max(_density_derivative_norm(x, self._r) for x in pair.exponents)
            if not (pair.moved.any() and self._within_limits(own)):
                return None
            by = self._inequality.by
            known = own[by] if by in own else pair.distance(by)
            bound, room = self._inequality.quick(known, **own)
            wide = self._epsilon < math.inf and not pair.entropy_gap <= self._epsilon
            if wide or not math.isfinite(bound):
                return None
            if room >= 1:
                return pair, Reading(pair.distance(self._inequality.bounded), known, bound)
            change = change * room * 0.99
        return None

    def _within_limits(self, own: Mapping[str, float]) -> bool:
        return all(x <= self._values[name] for name, x in own.items() if name in self._values)

    def _start_of_shape(self, rng: np.random.Generator) -> Floats:
        """Heights on the cube's faces give deep troughs, and bumps at the ends or between them."""
        heights = rng.uniform(-0.5, 1.5, self._r).clip(0, 1)
        if rng.random() < 0.25:  # the ratio has narrow peaks at mirror-symmetric densities
            heights = np.minimum(heights, heights[::-1])
        # A limit on the derivative of p itself leaves most room near the uniform density.
        chances = [0.7, 0.2, 0.1] if self._of_density else [0.1, 0.2, 0.7]
        return np.append(heights, rng.choice([0, rng.random(), 1], p=chances))

    def _centre(self, point: Floats, size: float, degree: int) -> Floats:
        """An exponent with no r-th derivative, as `degree` coefficients."""
        return np.pad(_shape(point[: self._r + 1], size, 0.0), (0, degree))[:degree]

    def _near_equal(self, point: Floats) -> tuple[Floats, Floats]:
        """A small change of p, in the direction where the bound's distance sees least of it."""
        base, free = self._centre(point, self._c, self._m), point[self._r + 1 :]
        direction = 2 * free - 1 if len(free) else self._hidden(base)
        # Small enough for first order to rule, and large enough to be measured again.
        size = min(1e-7 if self._in_balls else 1e-5, self._c * (1 - _INSIDE) / 4)
        change = direction * size / max(np.abs(_basis(self._m) @ direction).max(), 1e-9)
        if (norm := _derivative_norm(change, self._r)) > self._c_r * _INSIDE:
            change *= self._c_r * _INSIDE / norm
        # Changes to either side of `base` cancel the second order, which the cmd would see.
        return base - change / 2, change

    def _hidden(self, base: Floats) -> Floats:
        """To first order L1 is convex in the moments' change, so it peaks at an extreme point."""
        m, masses = self._m, _WEIGHTS * np.exp(_log_density(base))
        centred = _basis(m) - masses @ _basis(m)
        features = _central_slopes(masses, m) if self._inequality.by == "cmd" else centred.T
        per_unit = np.linalg.inv(features * masses @ centred)
        if self._inequality.by != "moment_l2":
            return np.asarray(per_unit[:, np.argmax(masses @ np.abs(centred @ per_unit))])
        direction = np.linalg.eigh(per_unit)[1][:, -1]
        for _ in range(0 if self._inequality.bounded == "kl" else _ASCENTS):
            direction = per_unit @ (per_unit @ (masses * np.sign(centred @ direction) @ centred))
            direction /= np.linalg.norm(direction)
        return np.asarray(direction)

    def _distant(self, point: Floats) -> tuple[Floats, Floats]:
        """q lies on the way from p to a second density, at any distance."""
        top = _INSIDE * self._c_r / _derivatives(self._r, self._r)[0, -1]
        sides = point[:-1].reshape(2, -1)
        first, second = (_shape(side[:-1], self._c, top * (2 * side[-1] - 1)) for side in sides)
        return first, (second - first) * 1e-4 ** point[-1]

    def _equal_moments(self, point: Floats) -> tuple[Floats, Floats]:
        """Opposite ripples on one density, which its first m moments do not see."""
        m, degree, free = self._m, self._m + _EXTRA_DEGREES, point[self._r + 1 :]
        centre = self._centre(point, self._c * (1 - 1e-3), degree)
        masses = _WEIGHTS * np.exp(_log_density(centre))
        centred = _basis(degree) - masses @ _basis(degree)
        # Polynomials orthonormal under the density. Those above degree m leave its moments alone.
        hidden = np.linalg.inv(np.linalg.qr(centred * np.sqrt(masses)[:, None], "r"))[:, m:]
        if self._epsilon == math.inf:  # only the derivative limits the ripple: the smoothest first
            hidden = hidden @ np.linalg.svd(_derivatives(degree, self._r) @ hidden)[2][::-1].T
        ripple = hidden @ np.append(1, (2 * free[:-1] - 1) ** 3)
        # A ripple with variance v gives the entropy gap v / 2.
        ripple *= 1e-4 ** max(2 * free[-1] - 1, 0) * min(
            math.sqrt(2 * self._epsilon / (masses @ (centred @ ripple) ** 2)) * (1 - 1e-3),
            self._c_r * _INSIDE / _derivative_norm(ripple, self._r),
        )
        return centre + ripple, -2 * ripple


def _shape(point: Floats, size: float, top: float) -> Floats:
    """An exponent of degree m: m heights, then how close sup |log p| comes to `size`.

    `top` is the coefficient of eta_m, which the limit on the derivative keeps small.
    """
    shape = np.append(_from_heights(len(point) - 1) @ point[:-1], 0.0)
    last = top * np.eye(len(shape))[-1]
    spread, goal = np.ptp(_basis(len(shape)) @ shape), size * point[-1] * _INSIDE

    def excess(scale: float) -> float:
        return float(_log_size(_log_density(scale * shape + last)) - goal)

    if spread < 1e-9 or excess(0) >= 0:
        return np.asarray(last)
    # sup |log p| is at least half the range of log p.
    return np.asarray(brentq(excess, 0, 4.1 * goal / spread, xtol=1e-7) * shape + last)


@cache
def _from_heights(count: int) -> Floats:
    """Takes a polynomial's values at the Chebyshev extrema to its Legendre coefficients."""
    points = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    values = np.column_stack([np.ones(count), legendre_basis(points, count - 1)])
    return np.asarray(np.linalg.inv(values)[1:])


@cache
def _basis(degree: int) -> Floats:
    return legendre_basis(_NODES, degree)


@cache
def _derivatives(degree: int, r: int) -> Floats:
    """Takes the coefficients of a polynomial to those of its r-th derivative, both orthonormal."""
    norms = np.append(1, legendre_norms(degree))
    columns = legendre.legder(np.diag(norms)[:, 1:], r, scl=2)
    return np.asarray(columns / norms[: len(columns), None])


def _derivative_norm(coefficients: Floats, r: int) -> float:
    """The L2 norm of the r-th derivative of `coefficients . eta`."""
    return float(np.linalg.norm(_derivatives(len(coefficients), r) @ coefficients))


def _density_derivative_norm(coefficients: Floats, r: int) -> float:
    """The L2 norm of the density's own r-th derivative, by Leibniz's rule for p' = p (log p)'."""
    degree = len(coefficients)
    basis = np.column_stack([np.ones_like(_NODES), _basis(degree)])
    slopes = (_derivatives(degree, order) @ coefficients for order in range(1, r + 1))
    of_log = [basis[:, : len(each)] @ each for each in slopes]
    found = [np.exp(_log_density(coefficients))]
    for n in range(r):
        found.append(np.sum([math.comb(n, k) * of_log[k] * found[n - k] for k in range(n + 1)], 0))
    return math.sqrt(_WEIGHTS @ found[-1] ** 2)


def _log_density(coefficients: Floats) -> Floats:
    exponent = _basis(len(coefficients)) @ coefficients
    exponent -= exponent.max()
    return np.asarray(exponent - math.log(_WEIGHTS @ np.exp(exponent)))


def _log_size(logs: Floats) -> float:
    """sup |log p|. A parabola through three nodes finds each peak between them."""
    sizes = np.abs(logs)
    peaks = 1 + np.flatnonzero((sizes[1:-1] > sizes[:-2]) & (sizes[1:-1] >= sizes[2:]))
    rise, fall = sizes[peaks] - sizes[peaks - 1], sizes[peaks] - sizes[peaks + 1]
    tops = sizes[peaks] + (rise - fall) ** 2 / (8 * (rise + fall))
    return float(max(sizes[0], sizes[-1], *tops))


def _central_slopes(masses: Floats, m: int) -> Floats:
    """Row j: the function whose mean, under a small change, is the change of central moment j."""
    powers = np.vander(_NODES - masses @ _NODES, m + 1, increasing=True).T
    slopes = powers[1:].copy()
    slopes[1:] -= np.outer(np.arange(2, m + 1) * (powers[1:-1] @ masses), _NODES)
    return np.asarray(slopes)
