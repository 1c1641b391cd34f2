"""Metrics that are suprema over sets, read from two distribution functions F and G.

F(x) - G(x + shift) turns only at an atom, or where the two densities cross. So each supremum is a
maximum over finitely many points, and needs no quadrature.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from momentbounds.metrics.discrete import Atoms
from momentbounds.metrics.line.densities import Density, Estimate, subdivide
from momentbounds.metrics.line.prokhorov import best_gain, transitions
from momentbounds.numeric.floats import Floats

# The error that SciPy's distribution functions may have.
_CDF_ERROR = 1e-13


class CdfGaps:
    """The metrics between `p` and `q`. All are symmetric, so atoms always come first."""

    def __init__(self, p: Density | Atoms, q: Density) -> None:
        self._p, self._q = p, q

    def kolmogorov(self) -> Estimate:
        return self._checked(lambda parts: float(np.abs(self._gaps(0.0, parts)).max()))

    def discrepancy(self) -> Estimate:
        return self._checked(lambda parts: float(np.ptp(self._gaps(0.0, parts))))

    def tv(self) -> Estimate:
        if isinstance(self._p, Atoms):
            return 1.0, 0.0
        return self._checked(lambda parts: float(np.abs(np.diff(self._gaps(0.0, parts))).sum() / 2))

    def levy(self) -> Estimate:
        def excess(radius: float, parts: int) -> float:
            return float(max(self._gaps(radius, parts).max(), -self._gaps(-radius, parts).min()))

        return self._least_radius(excess)

    def prokhorov(self) -> Estimate:
        def excess(radius: float, parts: int) -> float:
            points, below, upto = self._turning_points([-radius, radius], parts)
            opening = self._q.cdf(points - radius) - below
            return best_gain(transitions(opening, upto - self._q.cdf(points + radius)))

        return self._least_radius(excess)

    def _gaps(self, shift: float, parts: int) -> Floats:
        """F(x) - G(x + shift) on both sides of each turning point, from 0 back to 0."""
        points, below, upto = self._turning_points([shift], parts)
        gaps = np.column_stack([below, upto]) - self._q.cdf(points + shift)[:, None]
        return np.pad(gaps.ravel(), 1)

    def _turning_points(self, shifts: list[float], parts: int) -> tuple[Floats, Floats, Floats]:
        """The points, and F just before and at each."""
        if isinstance(self._p, Atoms):
            return self._p.points, self._p.cdf[:-1], self._p.cdf[1:]
        found = [_crossings(self._p, self._q, shift, parts) for shift in shifts]
        points = np.unique(np.concatenate([self._p.landmarks, *found]))
        levels = self._p.cdf(points)
        return points, levels, levels

    def _checked(self, metric: Callable[[int], float]) -> Estimate:
        """The metric on a fine search grid; a coarser grid shows whether crossings were missed."""
        fine, coarse = metric(32), metric(13)
        return min(max(fine, coarse), 1.0), 2 * abs(fine - coarse) + self._rounding()

    def _least_radius(self, excess: Callable[[float, int], float]) -> Estimate:
        """Solve excess(r) = r. The excess falls with r, so an error in it moves r by no more."""

        @cache
        def surplus(radius: float) -> float:
            return min(max(excess(radius, 32), 0.0), 1.0) - radius

        radius = float(brentq(surplus, 0.0, 1.0, xtol=1e-15, maxiter=500))
        missed = abs(min(excess(radius, 13), 1.0) - radius - surplus(radius))
        shift_rounding = float(np.spacing(np.abs(self._q.quartiles).max()))
        return radius, 2 * missed + self._rounding() + 2 * shift_rounding

    def _rounding(self) -> float:
        """Rounding in F and G, and the mass that both hold within one float of a pole."""
        p, q = self._p, self._q
        if isinstance(p, Atoms):
            return _CDF_ERROR + len(p.points) * 2.0**-53
        poles = np.unique([p.low, p.high, p.quartiles[1]])
        poles = poles[np.isfinite(poles)]
        around = np.nextafter(poles, [[-np.inf], [np.inf]])
        hidden = np.minimum(np.diff(p.cdf(around), axis=0), np.diff(q.cdf(around), axis=0))
        return 4 * _CDF_ERROR + float(np.abs(hidden).sum())


def _crossings(p: Density, q: Density, shift: float, parts: int) -> Floats:
    """Where p(x) - q(x + shift) changes sign, searched at `parts` points between landmarks."""

    def side(x: Floats) -> Floats:
        log_p, log_q = p.logpdf(x), q.logpdf(x + shift)
        return np.asarray(1.0 * (log_p > log_q) - (log_p < log_q))

    marks = np.union1d(p.landmarks, q.landmarks - shift)
    grid = subdivide(marks, parts)
    return np.concatenate([marks, sign_changes(side, grid)])


def sign_changes(side: Callable[[Floats], Floats], grid: Floats) -> Floats:
    """Both ends of a tight bracket in each cell of `grid` whose ends differ in `side`."""
    sides = side(grid)
    cells = np.flatnonzero(sides[:-1] != sides[1:])
    low, high, rows = grid[cells], grid[cells + 1], np.arange(len(cells))
    # Few cells are cut many ways at once, since a call costs more than its points do.
    ways, rounds = (64, 8) if len(cells) < 64 else (2, 40)
    for _ in range(rounds if len(cells) else 0):
        cuts = np.linspace(low, high, ways + 1, axis=1)
        changed = side(cuts[:, 1:-1]) != sides[cells, None]
        first = np.column_stack([changed, np.ones(len(cells))]).argmax(axis=1)
        low, high = cuts[rows, first], cuts[rows, first + 1]
    return np.concatenate([low, high])
