"""Metrics on the line where at least one side has a density."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.atomic import CdfGaps, sign_changes
from momentbounds.metrics.discrete import Atoms, Discrete, sorted_atoms
from momentbounds.metrics.distributions import Density, Estimate, InfiniteError, subdivide
from momentbounds.numeric import divergences as log_integrands
from momentbounds.numeric.divergences import DivergenceGenerator, Terms, as_generator, chi2_terms
from momentbounds.numeric.quadrature import integrate, panel_rule

_SHRINKING, _NOT_SHRINKING = 0.9995, 1 - 1e-6  # ratios of successive terms; between them, unclear
_TOO_LARGE = "it is too large for floating point, whether or not the integral converges"


def ladder(start: float, end: float, width: float) -> Floats:
    """Rungs from `start` that halve their distance to `end`, or double `width` towards infinity."""
    if not isfinite(end):
        with np.errstate(over="ignore"):
            steps = width * 2.0 ** np.arange(260)
        return np.asarray(start + np.sign(end) * steps[steps < 1e300])
    gaps = (start - end) * 2.0 ** -np.arange(600)
    # Any closer to the end, rounding the nodes to floats would blur a pole.
    spacing = np.spacing(abs(end))
    closest = np.clip(min(abs(start - end), width) / 2**14, 2**10 * spacing, 2**26 * spacing)
    return np.asarray(end + gaps[np.abs(gaps) > max(closest, 1e-290)])


def improper_integral(
    integrand: Callable[[Floats], Floats], ladders: list[Floats], breaks: Floats
) -> Estimate:
    """Integrate over the span of `ladders`, and on past the last rung of each.

    A power law gives a geometric series over the rungs, which is summed to its end. If the series
    does not shrink, or the integrand overflows, `InfiniteError` says so.
    """
    if min(map(len, ladders)) < 6:
        raise NumericalError("a support is too narrow for floats; centre and rescale the pair")

    def bounded(x: Floats) -> Floats:
        heights = integrand(x)
        if (heights > 1e300).any():
            raise InfiniteError(_TOO_LARGE)
        return heights

    rungs = np.concatenate(ladders)
    edges = np.append(rungs, breaks[(breaks > rungs.min()) & (breaks < rungs.max())])
    with np.errstate(over="ignore", invalid="ignore"):
        body = integrate(bounded, edges, atol=1e-24)
        terms = bounded(body.rule.nodes) * body.rule.weights
    value, error = float(body.value[0]), float(body.error[0])
    if not isfinite(value):
        raise InfiniteError(_TOO_LARGE)
    negligible = 1e-9 * max(float(np.abs(terms).sum()), 1e-15)
    for steps in ladders:
        cuts = np.searchsorted(body.rule.nodes, steps[-12:])
        shells = np.array([terms[min(pair) : max(pair)].sum() for pair in pairwise(cuts)])
        rest, doubt = _remainder(shells, negligible)
        value, error = value + rest, error + doubt
    return value, error


def _remainder(shells: Floats, negligible: float) -> Estimate:
    """The sum of the terms that follow `shells`, the end of a sum of a few geometric series."""
    first, second, last = map(float, shells[-3:])
    if abs(last) <= 1e-6 * negligible:
        return 0.0, abs(last)
    if first and second:
        earlier, ratio = second / first, last / second
        if min(earlier, ratio) >= _NOT_SHRINKING and last > 0 and _keeps_growing(shells):
            raise InfiniteError("the integral diverges in a tail or at an end of the support")
        if min(earlier, ratio) > 0 and max(earlier, ratio) < _SHRINKING:
            rest, spread = _extrapolate(shells)
            # A series like 1 / k, which diverges, drifts by as much as it seems to have left.
            drift = abs(ratio - earlier) / (1 - ratio) ** 2
            doubt = 2 * spread / (1 - ratio)
            if doubt < max(negligible, abs(rest) * (0.1 if drift < 0.7 else 0.005)):
                return rest, doubt
    if max(abs(second), abs(last)) < negligible:
        return 0.0, 4 * max(abs(second), abs(last))
    raise NumericalError("cannot tell whether the integral converges; use a bounded metric like tv")


def _keeps_growing(shells: Floats) -> bool:
    """Whether the ratio of successive terms stays at 1 or above.

    A pole times a logarithm gives terms k r^k, which grow for a while even if r < 1. Their ratios
    fall to r like 1 / k, so that limit is read from three of them.
    """
    with np.errstate(all="ignore"):
        ratios = shells[1:] / shells[:-1]
        # Just past a root of the integrand, where the densities cross, a few terms grow too.
        if not (ratios[-7:] >= _NOT_SHRINKING).all():
            return False
        first, second, last = ratios[-3:]
        if last >= second - 1e-7:
            return True
        slowing = 1 / (last - second) - 1 / (second - first)
        return bool(slowing < 0 and second + 2 / slowing >= _NOT_SHRINKING)


def _extrapolate(shells: Floats) -> Estimate:
    """Wynn's epsilon algorithm: the remainder by the order whose last three values agree best."""
    scale = float(np.abs(shells[-1]))
    column = np.append(0.0, np.cumsum(shells / scale))
    column, previous = column - column[-1], np.zeros(len(column) + 1)
    rest, spread = 0.0, inf
    with np.errstate(all="ignore"):
        while len(column) >= 5:
            for _ in range(2):
                column, previous = previous[1:-1] + 1 / np.diff(column), column
            if np.ptp(column[-3:]) < spread:
                rest, spread = float(column[-1]), float(np.ptp(column[-3:]))
    return rest * scale, spread * scale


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


_BLOCK = 2**16


def wasserstein(p: Density | Atoms, q: Density) -> Estimate:
    """The integral of |F - G|; infinite if the tails differ by one that has no mean."""
    for side in p, q:
        if isinstance(side, Density):
            side.require_usual_scale()
    if isinstance(p, Atoms):
        edges = np.union1d(p.points, q.landmarks)
        value, error = _area_from_steps(p, q, edges)
    else:
        edges = np.union1d(p.landmarks, q.landmarks)
        value, error = _area_between(p, q, edges)
    for start, end in (edges[0], -inf), (edges[-1], inf):
        tail, doubt = _tail(p, q, float(start), end, float(np.ptp(edges)))
        value, error = value + tail, error + doubt
    return value, error + 1e-14 * (q.width + value)


def _area_between(p: Density, q: Density, edges: Floats) -> Estimate:
    middle = max(p.quartiles[1], q.quartiles[1])

    def gap(x: Floats) -> Floats:
        upper, gaps = x > middle, np.empty_like(x)
        gaps[upper] = q.sf(x[upper]) - p.sf(x[upper])
        gaps[~upper] = p.cdf(x[~upper]) - q.cdf(x[~upper])
        return gaps

    kinks = sign_changes(lambda x: np.sign(gap(x)), subdivide(edges, 2))
    breaks = np.append(edges, kinks[: len(kinks) // 2])
    area = integrate(lambda x: np.abs(gap(x)), breaks, rtol=1e-11, atol=1e-15 * q.width)
    return float(area.value[0]), float(area.error[0])


def _area_from_steps(p: Atoms, q: Density, edges: Floats) -> Estimate:
    """Cut at every atom and wherever G passes a step, so that each cell is smooth."""
    at_atoms, inner = q.cdf(p.points), p.cdf[1:-1]
    passed = inner[(at_atoms[:-1] < inner) & (inner < at_atoms[1:])]
    # Cells that double in width serve a heavy tail between the last landmark and a far atom.
    rungs = np.concatenate([ladder(q.quartiles[1], end, q.width) for end in (-inf, inf)])
    rungs = rungs[(rungs > edges[0]) & (rungs < edges[-1])]
    cuts = np.unique(np.concatenate([subdivide(q.landmarks, 8), edges, rungs, q.ppf(passed)]))
    orders = (8, 5) if len(cuts) < _BLOCK else (4, 3)
    fine, coarse = (
        np.concatenate(
            [
                _cell_areas(p, q, cuts[start : start + _BLOCK + 1], order)
                for start in range(0, len(cuts) - 1, _BLOCK)
            ]
        )
        for order in orders
    )
    rounding = len(p.points) * 2.0**-53 * q.width
    return float(fine.sum()), float(4 * np.abs(fine - coarse).sum() + rounding)


def _cell_areas(p: Atoms, q: Density, cuts: Floats, order: int) -> Floats:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(cuts) / 2
    x = cuts[:-1, None] + halves[:, None] * (nodes + 1)
    level = p.cdf[np.searchsorted(p.points, cuts[:-1], side="right"), None]
    upper, gaps = cuts[:-1] > q.quartiles[1], np.empty_like(x)
    gaps[upper] = q.sf(x[upper]) - (1 - level[upper])
    gaps[~upper] = q.cdf(x[~upper]) - level[~upper]
    return np.asarray(halves * (np.abs(gaps) @ weights))


def _tail(p: Density | Atoms, q: Density, start: float, end: float, span: float) -> Estimate:
    """The area past `start`, as a moment of p - q: far out, densities keep more digits."""

    def moment(x: Floats) -> Floats:
        other = 0.0 if isinstance(p, Atoms) else p.pdf(x)
        return np.asarray(np.abs(x - start) / q.width * np.abs(q.pdf(x) - other))

    rungs = np.append(start, ladder(start, end, span / 1024)[:100])
    readable = np.isfinite(moment(rungs[1:]))
    if not readable[:6].all():
        raise NumericalError("a density is not finite in its tail; check its parameters")
    # In units of q's width, so that what counts as negligible does not depend on the scale.
    area, error = improper_integral(moment, [rungs[: 1 + np.cumprod(readable).sum()]], rungs)
    return area * q.width, error * q.width


class DensityPair:
    """Two distributions on the line, at least one with a density.

    A side is a frozen continuous SciPy distribution, a `MaxEntDensity` or a one-column `Discrete`.
    Each method returns `(value, error)`. The error is an estimate, not a guarantee, and is usually
    below 1e-8 (relative, for values above 1). The densities are inspected at some thousands of
    points placed by their quantiles, so a feature that lies between those points can be missed.

    Atoms and a density are mutually singular: TV and separation are 1, Hellinger is sqrt(2), and
    KL and chi-square are infinite. After an infinite value, `why_infinite` holds the reason.
    Where convergence cannot be told, the method raises `NumericalError`.

    >>> from scipy import stats
    >>> value, error = DensityPair(stats.norm(0, 1), stats.norm(1, 1)).kl()
    >>> round(value, 9), error < 1e-8
    (0.5, True)
    """

    def __init__(self, p: Any, q: Any) -> None:
        if isinstance(p, Discrete) and isinstance(q, Discrete):
            raise InputError("neither side has a density; compare them as discrete distributions")
        # A side with atoms can go first: the metrics that then use the sides are symmetric.
        first, second = (q, p) if isinstance(q, Discrete) else (p, q)
        self._p = sorted_atoms(first) if isinstance(first, Discrete) else Density(first)
        self._q = Density(second)
        self.why_infinite = ""
        self._gaps = CdfGaps(self._p, self._q)
        self._ratio = DensityRatio(self._p, self._q) if isinstance(self._p, Density) else None

    def kolmogorov(self) -> Estimate:
        """sup |F - G|, taken at the atoms or where the densities cross."""
        return self._gaps.kolmogorov()

    def discrepancy(self) -> Estimate:
        """The largest difference in the mass of a closed interval: the range of F - G."""
        return self._gaps.discrepancy()

    def levy(self) -> Estimate:
        """The least r with F(x - r) - r <= G(x) <= F(x + r) + r for all x, by root finding."""
        return self._gaps.levy()

    def prokhorov(self) -> Estimate:
        """The least r with P(B) <= Q(B widened by r) + r for all B, by root finding.

        For each r the worst B is a union of intervals, found by dynamic programming.
        """
        return self._gaps.prokhorov()

    def wasserstein(self) -> Estimate:
        """The integral of |F - G|, by quadrature, with power-law tails summed to infinity."""
        return self._or_infinite(lambda: wasserstein(self._p, self._q))

    def tv(self) -> Estimate:
        """Half the L1 distance, in [0, 1], from F - G at the crossings of the densities."""
        return self._gaps.tv()

    def hellinger(self) -> Estimate:
        """The root of the integral of (sqrt p - sqrt q)^2, in [0, sqrt 2]."""
        square, error = self._divergence(log_integrands.hellinger_terms)
        if square == inf:
            raise NumericalError("a density is too singular to integrate; use tv or kolmogorov")
        value = sqrt(min(square, 2.0))
        return value, min(sqrt(error), error / value) if value else sqrt(error)

    def separation(self) -> Estimate:
        """sup (1 - p / q) where q > 0: the thesis's countable definition, read for densities."""
        return self._ratio.separation() if self._ratio else (1.0, 0.0)

    def kl(self) -> Estimate:
        """The mean of log(p / q) under p, in nats."""
        return self._divergence(log_integrands.kl_terms)

    def chi2(self) -> Estimate:
        """The integral of (p - q)^2 / q."""
        return self._divergence(log_integrands.chi2_terms)

    def f_divergence(self, f: DivergenceGenerator | Callable[[Floats], Floats]) -> Estimate:
        """The integral of q f(p / q), for a convex `f` with f(1) = 0 that takes arrays.

        Mass where q = 0 counts at the limit of f(t) / t, and mass where p = 0 at that of f at 0.
        """
        value, error = self._divergence(log_integrands.terms_of(as_generator(f)))
        # Unlike the named divergences, f may lose the digits of a ratio near 1.
        return max(value, 0.0), error + 1e-14 * bool(np.isfinite(value))

    def _divergence(self, terms: log_integrands.Terms) -> Estimate:
        if ratio := self._ratio:
            return self._or_infinite(lambda: ratio.divergence(terms))
        return self._or_infinite(lambda: (singular_part(terms, 1.0, 1.0), 0.0))

    def _or_infinite(self, compute: Callable[[], Estimate]) -> Estimate:
        try:
            return compute()
        except InfiniteError as reason:
            self.why_infinite = str(reason)
            for side in self._p, self._q:
                if isinstance(side, Density) and self.why_infinite != DIFFERENT_SUPPORTS:
                    side.require_falling_tails()
            return inf, 0.0
