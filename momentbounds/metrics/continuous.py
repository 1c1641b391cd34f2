"""Metrics on the line where at least one side has a density.

Each is an `Estimate`, whose error is usually below 1e-8 (relative, for values above 1). Densities
are inspected at some thousands of points placed by their quantiles, so a feature between those can
be missed. An infinite value raises `InfiniteError`, and unclear convergence `NumericalError`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise
from math import inf, isfinite, sqrt

import numpy as np
from scipy.optimize import brentq

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.atomic import DIFFERENT_SUPPORTS, best_runs, singular_part
from momentbounds.metrics.discrete import Atoms
from momentbounds.metrics.distributions import Distribution
from momentbounds.numeric.divergences import Terms, chi2_terms, hellinger_terms, kl_terms
from momentbounds.numeric.quadrature import (
    Estimate,
    InfiniteError,
    gauss_rule,
    improper_integral,
    integrate,
    ladder,
)

_CDF_ERROR = 1e-13  # that SciPy's distribution functions may have
_LOG_ERROR = 2e-15
_BLOCK = 2**16
_SINGULAR = "a density is too singular to integrate; use tv or kolmogorov"
_UNDERFLOW = (
    "a log density underflows where the divergence still needs it; use a bounded metric like tv"
)


class _AgainstDensity(ABC):
    """The metrics between p, with the distribution function F, and a density q, with G.

    F(x) - G(x + shift) turns only at an atom, or where the two densities cross. So each supremum is
    a maximum over finitely many points, and needs no quadrature.
    """

    _q: Distribution

    def kolmogorov(self) -> Estimate:
        """sup |F - G|."""
        return self._checked(lambda gaps: np.abs(gaps).max())

    def discrepancy(self) -> Estimate:
        """The largest difference in the mass of a closed interval: the range of F - G."""
        return self._checked(np.ptp)

    def levy(self) -> Estimate:
        """The least r with F(x - r) - r <= G(x) <= F(x + r) + r for all x."""

        def excess(radius: float, parts: int) -> float:
            return float(max(self._gaps(radius, parts).max(), -self._gaps(-radius, parts).min()))

        return self._least_radius(excess)

    def prokhorov(self) -> Estimate:
        """The least r with p(B) <= q(B widened by r) + r for all unions B of intervals."""

        def excess(radius: float, parts: int) -> float:
            points, below, upto = self._turning_points([-radius, radius], parts)
            opening = self._q.cdf(points - radius) - below
            return best_runs(opening, upto - self._q.cdf(points + radius))

        return self._least_radius(excess)

    def hellinger(self) -> Estimate:
        """The root of the integral of (sqrt p - sqrt q)^2, in [0, sqrt 2]."""
        try:
            square, error = self._divergence(hellinger_terms)
        except InfiniteError:
            raise NumericalError(_SINGULAR) from None
        value = sqrt(min(square, 2.0))
        return value, min(sqrt(error), error / value) if value else sqrt(error)

    def kl(self) -> Estimate:
        """The mean of log(p / q) under p, in nats."""
        return self._divergence(kl_terms)

    def chi2(self) -> Estimate:
        """The integral of (p - q)^2 / q."""
        return self._divergence(chi2_terms)

    def f_divergence(self, terms: Terms) -> Estimate:
        """The integral of q f(p / q), which `terms` gives."""
        value, error = self._divergence(terms)
        # Unlike the named divergences, f may lose the digits of a ratio near 1.
        return max(value, 0.0), error + 1e-14

    @abstractmethod
    def _divergence(self, terms: Terms) -> Estimate: ...

    @abstractmethod
    def _turning_points(self, shifts: list[float], parts: int) -> tuple[Floats, Floats, Floats]:
        """The points, searched on a grid of this fineness, and F just before and at each."""

    @abstractmethod
    def _rounding(self) -> float:
        """How far rounding may have moved F - G."""

    def _gaps(self, shift: float, parts: int) -> Floats:
        """F(x) - G(x + shift) on both sides of each turning point, from 0 back to 0."""
        points, below, upto = self._turning_points([shift], parts)
        gaps = np.column_stack([below, upto]) - self._q.cdf(points + shift)[:, None]
        return np.pad(gaps.ravel(), 1)

    def _checked(self, metric: Callable[[Floats], float]) -> Estimate:
        """The metric on a fine search grid; a coarser grid shows whether crossings were missed."""
        fine, coarse = (float(metric(self._gaps(0.0, parts))) for parts in (32, 13))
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


class MixedPair(_AgainstDensity):
    """Atoms and a density. They are mutually singular, so their order matters to no metric."""

    def __init__(self, p: Atoms, q: Distribution) -> None:
        self._p, self._q = p, q

    def tv(self) -> Estimate:
        return 1.0, 0.0

    def separation(self) -> Estimate:
        return 1.0, 0.0

    def wasserstein(self) -> Estimate:
        """The integral of |F - G|, on cells that end at each atom and where G passes a step."""
        p, q = self._p, self._q
        _require_usual_scale(q)
        edges = np.union1d(p.points, q.landmarks)
        at_atoms, inner = q.cdf(p.points), p.cdf[1:-1]
        passed = inner[(at_atoms[:-1] < inner) & (inner < at_atoms[1:])]
        # Cells that double in width serve a heavy tail between the last landmark and a far atom.
        rungs = np.concatenate([ladder(q.quartiles[1], end, q.width) for end in (-inf, inf)])
        rungs = rungs[(rungs > edges[0]) & (rungs < edges[-1])]
        cuts = np.unique(np.concatenate([subdivide(q.landmarks, 8), edges, rungs, q.ppf(passed)]))
        orders = (8, 5) if len(cuts) < _BLOCK else (4, 3)
        blocks = [cuts[start : start + _BLOCK + 1] for start in range(0, len(cuts) - 1, _BLOCK)]
        fine, coarse = (np.concatenate([self._areas(each, n) for each in blocks]) for n in orders)
        error = 4 * np.abs(fine - coarse).sum() + len(p.points) * 2.0**-53 * q.width
        return _with_tails((float(fine.sum()), float(error)), edges, q)

    def _areas(self, cuts: Floats, order: int) -> Floats:
        p, q, (nodes, weights) = self._p, self._q, gauss_rule(order)
        x = cuts[:-1, None] + np.diff(cuts)[:, None] * nodes
        level = p.cdf[np.searchsorted(p.points, cuts[:-1], side="right"), None]
        upper, gaps = cuts[:-1] > q.quartiles[1], np.empty_like(x)
        gaps[upper] = q.sf(x[upper]) - (1 - level[upper])
        gaps[~upper] = q.cdf(x[~upper]) - level[~upper]
        return np.asarray(np.diff(cuts) * (np.abs(gaps) @ weights))

    def _divergence(self, terms: Terms) -> Estimate:
        return singular_part(terms, 1.0, 1.0), 0.0

    def _turning_points(self, shifts: list[float], parts: int) -> tuple[Floats, Floats, Floats]:
        return self._p.points, self._p.cdf[:-1], self._p.cdf[1:]

    def _rounding(self) -> float:
        return _CDF_ERROR + len(self._p.points) * 2.0**-53


class DensityPair(_AgainstDensity):
    """Two densities.

    >>> from scipy import stats
    >>> value, error = DensityPair(Distribution(stats.norm()), Distribution(stats.norm(1))).kl()
    >>> round(value, 9), error < 1e-8
    (0.5, True)
    """

    def __init__(self, p: Distribution, q: Distribution) -> None:
        self._p, self._q = p, q
        self._low, self._high = max(p.low, q.low), min(p.high, q.high)
        self._marks = np.union1d(p.landmarks, q.landmarks)

    def tv(self) -> Estimate:
        """Half the L1 distance, in [0, 1], from F - G at the crossings of the densities."""
        return self._checked(lambda gaps: np.abs(np.diff(gaps)).sum() / 2)

    def wasserstein(self) -> Estimate:
        """The integral of |F - G|; infinite if the tails differ by one that has no mean."""
        p, q = self._p, self._q
        _require_usual_scale(p, q)
        middle = max(p.quartiles[1], q.quartiles[1])

        def gap(x: Floats) -> Floats:
            upper, gaps = x > middle, np.empty_like(x)
            gaps[upper] = q.sf(x[upper]) - p.sf(x[upper])
            gaps[~upper] = p.cdf(x[~upper]) - q.cdf(x[~upper])
            return gaps

        kinks = _sign_changes(lambda x: np.sign(gap(x)), subdivide(self._marks, 2))
        breaks = np.append(self._marks, kinks[: len(kinks) // 2])
        area = integrate(lambda x: np.abs(gap(x)), breaks, rtol=1e-11, atol=1e-15 * q.width)
        return _with_tails((float(area.value[0]), float(area.error[0])), self._marks, q, p)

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

    def _turning_points(self, shifts: list[float], parts: int) -> tuple[Floats, Floats, Floats]:
        found = [self._crossings(shift, parts) for shift in shifts]
        points = np.unique(np.concatenate(found))
        levels = self._p.cdf(points)
        return points, levels, levels

    def _crossings(self, shift: float, parts: int) -> Floats:
        """Where p(x) - q(x + shift) changes sign, searched at `parts` points between landmarks."""

        def side(x: Floats) -> Floats:
            log_p, log_q = self._p.logpdf(x), self._q.logpdf(x + shift)
            return np.asarray(1.0 * (log_p > log_q) - (log_p < log_q))

        marks = np.union1d(self._p.landmarks, self._q.landmarks - shift)
        return np.concatenate([marks, _sign_changes(side, subdivide(marks, parts))])

    def _rounding(self) -> float:
        """Rounding in F and G, and the mass that both hold within one float of a pole."""
        p, q = self._p, self._q
        poles = np.unique([p.low, p.high, p.quartiles[1]])
        poles = poles[np.isfinite(poles)]
        around = np.nextafter(poles, [[-np.inf], [np.inf]])
        hidden = np.minimum(np.diff(p.cdf(around), axis=0), np.diff(q.cdf(around), axis=0))
        return 4 * _CDF_ERROR + float(np.abs(hidden).sum())

    def _divergence(self, terms: Terms) -> Estimate:
        if self._low >= self._high:
            return singular_part(terms, 1.0, 1.0), 0.0
        value, error = singular_part(terms, self._alone(self._p), self._alone(self._q)), 0.0
        for ladders in self._stretches:
            part, doubt = self._integral(terms, ladders)
            value, error = value + part, error + doubt
        size = abs(value)
        return value, error + 1e-14 * (size + sqrt(size)) + self._lost_mass * min(size, 1.0)

    def _alone(self, side: Distribution) -> float:
        """The mass off the shared support: positive if there is any, even where it underflows."""
        if (side.low, side.high) == (self._low, self._high):
            return 0.0
        return max(side.mass_outside(self._low, self._high), 1e-300)

    @cached_property
    def _stretches(self) -> list[list[Floats]]:
        """Cells towards both ends of each part of the shared support. A pole or zero splits it."""
        cuts = {self._low, self._high}
        _require_usual_scale(self._p, self._q)
        for side in self._p, self._q:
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
            raise NumericalError(_SINGULAR)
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
        value, error = _improper(explained, readable, self._marks, self._p, self._q)
        if any(self._may_diverge_unseen(terms, rungs) for rungs in ladders):
            raise NumericalError(_UNDERFLOW)
        return value, error

    def _explain_infinity(self, x: Floats) -> None:
        """Raise if the integrand is infinite at `x` for another reason than its size."""
        for side in self._p, self._q:
            logs = side.logpdf(x)
            if (logs == inf).any():
                raise NumericalError(_SINGULAR)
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


def _truly_vanishes(side: Distribution, x: float) -> bool:
    """Whether the density drops to its 0 at `x` from a height far above underflow."""
    grid = np.union1d(subdivide(side.landmarks, 2), [x])
    edges = _sign_changes(lambda points: (side.logpdf(points) > -inf).astype(np.float64), grid)
    edges = edges[np.isfinite(side.logpdf(edges))]
    return bool(len(edges) and side.logpdf(edges[np.abs(edges - x).argmin()]) > -300)


def _with_tails(
    body: Estimate, edges: Floats, q: Distribution, p: Distribution | None = None
) -> Estimate:
    """Add the area of |F - G| beyond the edges, as a moment of p - q, which keeps more digits."""
    (value, error), sides = body, [q, p] if p else [q]
    for start, end in (edges[0], -inf), (edges[-1], inf):

        def moment(x: Floats, start: float = start) -> Floats:
            # In units of q's width, so that what counts as negligible does not depend on the scale.
            return np.asarray(abs(x - start) / q.width * abs(q.pdf(x) - (p.pdf(x) if p else 0.0)))

        rungs = np.append(start, ladder(start, end, np.ptp(edges) / 1024)[:100])
        readable = np.cumprod(np.isfinite(moment(rungs[1:]))).sum()
        if readable < min(6, len(rungs) - 1):
            raise NumericalError("a density is not finite in its tail; check its parameters")
        area, doubt = _improper(moment, [rungs[: 1 + readable]], rungs, *sides)
        value, error = value + area * q.width, error + doubt * q.width
    return value, error + 1e-14 * (q.width + value)


def _improper(
    integrand: Callable[[Floats], Floats], ladders: list[Floats], breaks: Floats, *of: Distribution
) -> Estimate:
    """Some of SciPy's densities stick at a floor far out, which would mimic a heavy tail."""
    try:
        return improper_integral(integrand, ladders, breaks)
    except InfiniteError as reason:
        for side in of if str(reason) != DIFFERENT_SUPPORTS else ():
            far = min(side.width * 2.0**200, 1e300)
            if (side.pdf(side.quartiles[1] + np.array([-far, far])) > 2 / far).any():
                raise NumericalError(
                    "a density stops falling far in its tail; use tv or kolmogorov"
                ) from None
        raise


def _require_usual_scale(*sides: Distribution) -> None:
    """Integrals follow tails and poles over a hundred decades, which floats must still hold."""
    for side in sides:
        if not 1e-100 < side.width < 1e100:
            raise NumericalError(
                f"a distribution of width {side.width:.0e} is too extreme to integrate; rescale it"
            )


def subdivide(edges: Floats, parts: int) -> Floats:
    """Cut each gap between sorted `edges` into equal parts."""
    inner = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(parts) / parts)
    return np.unique(np.append(inner, edges[-1]))


def _sign_changes(side: Callable[[Floats], Floats], grid: Floats) -> Floats:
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
