"""Divergences that depend on the ratio of two densities."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.metrics.line.cdf_metrics import sign_changes
from momentbounds.metrics.line.densities import Density, Estimate, InfiniteError, subdivide
from momentbounds.metrics.line.improper import improper_integral, ladder
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import panel_rule
from momentbounds.numeric.log_integrands import Terms, chi2_terms

_LOG_ERROR = 2e-15
_UNDERFLOW = (
    "a log density underflows where the divergence still needs it; use a bounded metric like tv"
)
DIFFERENT_SUPPORTS = "the supports differ: one side has mass where the other has none"
_STRAY_ROWS = 5
_PANELS, _NODES = 256, 8


def singular_part(terms: Terms, only_p: float, only_q: float) -> float:
    """What the masses that only p, and only q, can reach add to a divergence."""
    with np.errstate(all="ignore"):
        rates = terms(np.array([0.0, -inf]), np.array([-inf, 0.0]))
    total = sum(float(r) * mass for r, mass in zip(rates, (only_p, only_q), strict=True) if mass)
    if np.isnan(total):
        raise NumericalError("a limit of f is unclear; pass a DivergenceGenerator that gives it")
    if total == inf:
        raise InfiniteError(DIFFERENT_SUPPORTS)
    return total


class DensityRatio:
    """Integrals and the infimum of functions of p / q."""

    def __init__(self, p: Density, q: Density) -> None:
        self._p, self._q = p, q
        self._low, self._high = max(p.low, q.low), min(p.high, q.high)

    def divergence(self, terms: Terms) -> Estimate:
        if self._low >= self._high:
            return singular_part(terms, 1.0, 1.0), 0.0
        value, error = singular_part(terms, self._alone(self._p), self._alone(self._q)), 0.0
        for ladders in self._stretches:
            part, doubt = self._integral(terms, ladders)
            value, error = value + part, error + doubt
        size = abs(value)
        return value, error + 1e-14 * (size + sqrt(size)) + self._lost_mass * min(size, 1.0)

    def separation(self) -> Estimate:
        """1 - inf p / q. A ratio that still falls steadily at the last rung falls to zero."""
        if self._low >= self._high or self._alone(self._q):
            return 1.0, 0.0
        ladders = [rungs for pair in self._stretches for rungs in pair]
        further = max(map(self._further_fall, ladders))
        grid = np.unique(np.concatenate([subdivide(self._marks, 32), *ladders]))
        lows = []
        for _ in range(6):
            ratios = self._log_ratio(grid)
            best = int(ratios.argmin())
            lows.append(min(float(ratios[best]), 0.0))
            grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 65)
        least = min(lows)
        if further == inf:
            return 1.0, 0.0
        doubt = 2 * further + max(lows[-2:]) - least if isfinite(least) else 0.0
        return abs(float(np.expm1(least))), float(min(doubt, 1.0) * np.exp(least)) + 1e-11

    def _alone(self, side: Density) -> float:
        """The mass off the shared support: positive if there is any, even where it underflows."""
        if (side.low, side.high) == (self._low, self._high):
            return 0.0
        return max(side.mass_outside(self._low, self._high), 1e-300)

    @cached_property
    def _marks(self) -> Floats:
        return np.union1d(self._p.landmarks, self._q.landmarks)

    @cached_property
    def _stretches(self) -> list[list[Floats]]:
        """Cells towards both ends of each part of the shared support. A pole or zero splits it."""
        cuts = {self._low, self._high}
        for side in self._p, self._q:
            side.require_usual_scale()
            median = float(side.quartiles[1])
            if self._low < median < self._high and not np.isfinite(side.logpdf(median)):
                cuts.add(median)
        width, stretches = min(self._p.width, self._q.width), []
        for low, high in pairwise(sorted(cuts)):
            if isfinite(low) and isfinite(high):
                pivot = (low + high) / 2
            else:
                pivot = float(np.clip(self._p.quartiles[1], low + width, high - width))
            stretches.append([ladder(pivot, low, width), ladder(pivot, high, width)])
        return stretches

    @cached_property
    def _lost_mass(self) -> float:
        """How far the same quadrature is from the masses that the distribution functions give."""
        lost = 0.0
        for side in self._p, self._q:
            for ladders in self._stretches:
                readable = [rungs[np.isfinite(side.pdf(rungs))] for rungs in ladders]
                try:
                    lost += improper_integral(side.pdf, readable, self._marks)[0]
                except InfiniteError:  # of a mass, which is at most 1
                    lost = inf
            lost -= 1 - side.mass_outside(self._low, self._high)
        if not abs(lost) < 1e-3:
            raise NumericalError("a density is too singular to integrate; use tv or kolmogorov")
        return abs(lost)

    def _integral(self, terms: Terms, ladders: list[Floats]) -> Estimate:
        def integrand(x: Floats) -> Floats:
            log_p, log_q = self._p.logpdf(x), self._q.logpdf(x)
            with np.errstate(all="ignore"):
                return np.where(np.maximum(log_p, log_q) == -inf, 0.0, terms(log_p, log_q))

        def explained(x: Floats) -> Floats:
            heights = integrand(x)
            if np.isinf(heights).any():
                self._explain_infinity(x[np.isinf(heights)])
            return heights

        readable = []
        for rungs in ladders:
            heights, log_p, log_q = integrand(rungs), self._p.logpdf(rungs), self._q.logpdf(rungs)
            # Far inside its support, a log density of minus infinity is an underflow, not a zero.
            known = np.isfinite(log_p) & np.isfinite(log_q) & ~np.isnan(heights)
            unknown = ~known & ~np.isfinite(heights)
            unknown[: len(known) - int(known[::-1].argmax()) if known.any() else 0] = False
            kept = rungs[: int(unknown.argmax())] if unknown.any() else rungs
            if unknown.any() and (len(kept) < 6 or self._mass_past(kept) > 1e-6):
                raise NumericalError(_UNDERFLOW)
            readable.append(kept)
        value, error = improper_integral(explained, readable, self._marks)
        if any(self._may_diverge_unseen(terms, rungs) for rungs in ladders):
            raise NumericalError(_UNDERFLOW)
        return value, error

    def _explain_infinity(self, x: Floats) -> None:
        """Raise if the integrand is infinite at `x` for another reason than its size."""
        for side in self._p, self._q:
            logs = side.logpdf(x)
            if (logs == inf).any():
                raise NumericalError("a density is too singular to integrate; use tv or kolmogorov")
            if (logs == -inf).any():
                if not _truly_vanishes(side, float(x[logs == -inf][0])):
                    raise NumericalError(_UNDERFLOW)
                raise InfiniteError(DIFFERENT_SUPPORTS)

    def _mass_past(self, rungs: Floats) -> float:
        rising = rungs[-1] > rungs[0]
        return max(float((s.sf if rising else s.cdf)(rungs[-1])) for s in (self._p, self._q))

    def _may_diverge_unseen(self, terms: Terms, rungs: Floats) -> bool:
        """Whether log p underflows while log q, still above it, is falling ever faster than it."""
        log_p, log_q = self._p.logpdf(rungs), self._q.logpdf(rungs)
        seen = np.flatnonzero((log_p > -700) & np.isfinite(log_q))[-3:]
        if len(seen) < 3 or np.isfinite(log_p[seen[-1] :][:3]).all():
            return False
        with np.errstate(all="ignore"):
            earlier, later = np.diff(log_q[seen]) / np.diff(log_p[seen])
            explosive = terms(np.array([-800.0]), np.array([-1e5]))[0] > 1
        return bool(explosive and later > 1.2 * earlier > 0)

    def _log_ratio(self, x: Floats) -> Floats:
        """log(p / q) plus its rounding error, or infinity where it says nothing."""
        log_p, log_q = self._p.logpdf(x), self._q.logpdf(x)
        with np.errstate(all="ignore"):
            ratios = log_p - log_q + _LOG_ERROR * (abs(log_p) + abs(log_q))
        inside = (x > self._low) & (x < self._high)
        vanishes = inside & (log_p == -inf) & (log_q > -600)
        return np.where(vanishes, -inf, np.where(inside & np.isfinite(ratios), ratios, inf))

    def _further_fall(self, rungs: Floats) -> float:
        """How much lower log(p / q) gets past the last rung at which it has its digits."""
        log_p, log_q = self._p.logpdf(rungs), self._q.logpdf(rungs)
        trusted = np.flatnonzero((abs(log_p) < 1e5) & (abs(log_q) < 1e5))[-3:]
        if len(trusted) < 3:
            return 0.0
        earlier, later = -np.diff(log_p[trusted] - log_q[trusted])
        if later <= 4 * _LOG_ERROR * (1 + abs(log_p[trusted[-1]])):
            return 0.0
        return inf if later >= 0.999 * earlier else float(later**2 / (earlier - later))


def _truly_vanishes(side: Density, x: float) -> bool:
    """Whether the density drops to its 0 at `x` from a height far above underflow."""
    grid = np.union1d(subdivide(side.landmarks, 2), [x])
    edges = sign_changes(lambda points: (side.logpdf(points) > -inf).astype(np.float64), grid)
    edges = edges[np.isfinite(side.logpdf(edges))]
    return bool(len(edges) and side.logpdf(edges[np.abs(edges - x).argmin()]) > -300)


def tails_rule_chi2(value: float, p: Any, q: Any, samples: Sequence[Floats]) -> bool:
    """Whether most of `value` arises beyond some sample's five outermost rows at either end.

    A value above the number of rows counts too: no cell that holds a row is that thin.
    """
    if value > max(map(len, samples)):
        return True
    ordered = [np.sort(sample) for sample in samples]
    low = max(rows[:_STRAY_ROWS][-1] for rows in ordered)
    high = min(rows[-_STRAY_ROWS:][0] for rows in ordered)
    if low >= high:
        return True
    nodes, weights = panel_rule(np.linspace(low, high, _PANELS + 1), _NODES)
    with np.errstate(all="ignore"):
        body = np.nansum(weights * chi2_terms(p.logpdf(nodes), q.logpdf(nodes)))
    return bool(body < value / 2)
