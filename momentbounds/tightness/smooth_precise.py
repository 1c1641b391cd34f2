"""A smooth pair measured again in mpmath, by plain subtraction and with no code of the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
from mpmath.calculus.quadrature import GaussLegendre
from numpy.polynomial import legendre

from momentbounds.checks.pair_gaps import Measured
from momentbounds.checks.smoothness import Smoothness
from momentbounds.maxent.mesh import roots_inside
from momentbounds.numeric.floats import Floats

DIGITS = 60
MEASURED = ("l1", "tv", "moment", "moment_l2", "cmd", "kl", "hellinger")
# A context of our own, since mpmath's global one is shared with the user.
_mp = mpmath.MPContext()
_mp.dps = DIGITS
_ROUNDING = 1e-14  # of the results to floats, and of the roots that split the integrals
_NOISE = 10.0 ** (10 - DIGITS)
_FIT_STEPS = 4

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
        for _ in range(_FIT_STEPS):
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
