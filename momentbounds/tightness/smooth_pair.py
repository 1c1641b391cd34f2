"""Two densities on [0, 1] whose logs are polynomials, measured quickly enough for a search.

Differences are computed from the change of the exponent and never by subtracting two densities,
so they keep their relative accuracy however close the pair is.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from momentbounds.checks.smoothness import Smoothness
from momentbounds.maxent.mesh import legendre_series
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule, legendre_basis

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
