"""KL and L1 between exponentials of polynomials, without cancellation when they nearly agree."""

from collections.abc import Callable
from math import factorial, inf, log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Legendre, legendre, polynomial

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.maxent.dual import (
    PANEL_NODES,
    checking_rule,
    roots_inside,
    series_at,
)
from momentbounds.numeric.quadrature import integrate, panel_rule

_EXP_TAIL = [0.0, 0.0, *(1 / factorial(k) for k in range(2, 12))]


class Shape(NamedTuple):
    """A log density on [0, 1] as a Legendre series, its panels, and the interval it stands for."""

    series: Floats
    edges: Floats
    support: tuple[float, float]

    def seen_from(self, support: tuple[float, float]) -> "Shape":
        """The part on a smaller interval, in that interval's unit coordinates, not renormalised."""
        if support == self.support:
            return self
        low, high = self.support
        start, end = ((point - low) / (high - low) for point in support)
        series = Legendre(self.series, domain=[0, 1]).convert(domain=[start, end]).coef.copy()
        series[0] += np.log(end - start)
        edges = np.union1d([0.0, 1.0], np.clip((self.edges - start) / (end - start), 0, 1))
        return Shape(np.asarray(series, dtype=np.float64), edges, support)

    def mass_outside(self, support: tuple[float, float]) -> float:
        low, high = self.support
        start, end = ((point - low) / (high - low) for point in support)
        nodes, weights = panel_rule(np.union1d(self.edges, [start, end]), PANEL_NODES)
        outside = (nodes < start) | (nodes > end)
        return float(weights[outside] @ np.exp(series_at(self.series, nodes[outside])))


def kl(p: Shape, q: Shape) -> float:
    """KL(p, q), the mean of log(p/q) under p."""
    if p.support[0] < q.support[0] or p.support[1] > q.support[1]:
        return inf
    cut_off = 0.0 if p.support == q.support else q.mass_outside(p.support)
    q = q.seen_from(p.support)
    nodes, weights = panel_rule(np.union1d(p.edges, q.edges), PANEL_NODES)
    log_p = series_at(p.series, nodes)
    masses = weights * np.exp(log_p)
    masses /= masses.sum()
    difference = np.asarray(legendre.legsub(q.series, p.series), dtype=np.float64)
    direct = -float(masses @ series_at(difference, nodes))
    if direct > 1e-2:
        return direct
    return _small_kl(difference, nodes, weights, log_p) - log1p(-cut_off)


def _small_kl(difference: Floats, nodes: Floats, weights: Floats, log_p: Floats) -> float:
    """log E exp(g), with g the centred log ratio: the partition functions drop out."""
    masses = weights * np.exp(log_p)
    g = series_at(np.concatenate([[0.0], difference[1:]]), nodes)
    g -= masses @ g / masses.sum()
    return log1p(float(weights @ _times_exp_tail(log_p, g) / masses.sum()))


def _times_exp_tail(log_p: Floats, g: Floats) -> Floats:
    """p (e^g - 1 - g), which is never negative."""
    p = np.exp(log_p)
    near = p * polynomial.polyval(np.clip(g, -0.1, 0.1), _EXP_TAIL)
    return np.where(np.abs(g) < 0.1, near, np.exp(log_p + g) - p * (1 + g))


def l1(p: Shape, q: Shape) -> float:
    """The integral of |p - q|, split where the densities cross."""
    shared = max(p.support[0], q.support[0]), min(p.support[1], q.support[1])
    if shared[0] >= shared[1]:
        return 2.0
    same_support = p.support == q.support
    outside = 0.0 if same_support else p.mass_outside(shared) + q.mass_outside(shared)
    p, q = p.seen_from(shared), q.seen_from(shared)
    edges = np.union1d(p.edges, q.edges)
    difference = np.asarray(legendre.legsub(q.series, p.series), dtype=np.float64)
    if same_support:
        # The log ratio has mean -KL, which fixes its constant better than two rounded log Z do.
        nodes, weights = panel_rule(edges, PANEL_NODES)
        masses = weights * np.exp(series_at(p.series, nodes))
        if (divergence := kl(p, q)) < 1:
            difference[0] = 0
            difference[0] = -divergence - masses @ series_at(difference, nodes) / masses.sum()
    nodes, weights = panel_rule(np.union1d(edges, roots_inside(difference)), PANEL_NODES)
    larger = np.exp(np.maximum(series_at(p.series, nodes), series_at(q.series, nodes)))
    inside = weights @ (larger * -np.expm1(-np.abs(series_at(difference, nodes))))
    return min(2.0, outside + float(inside))


def kl_from_distribution(distribution: Any, q: Shape) -> float:
    """KL(p, q), where p is a continuous distribution cut to q's support and renormalised."""
    (low, high), (below, above) = q.support, _levels_of_ends(distribution, q.support)
    # Quantiles find p's peaks, and crowd towards its ends, where it may be singular or jump.
    tails = 2.0 ** -np.arange(6, 44)
    levels = np.concatenate([np.linspace(0, 1, 129), tails, 1 - tails])
    quantiles = (distribution.ppf(below + (above - below) * levels) - low) / (high - low)
    edges = np.union1d(q.edges, np.clip(quantiles, 0, 1))
    values = []
    for nodes, weights in panel_rule(edges, PANEL_NODES), checking_rule(edges):
        log_p = distribution.logpdf(low + (high - low) * nodes)
        log_p = log_p + np.log((high - low) / (above - below))
        log_q = series_at(q.series, nodes)
        finite = np.isfinite(log_p)
        terms = np.exp(log_q)
        terms[finite] = _times_exp_tail(log_p[finite], (log_q - log_p)[finite])
        values.append(float(weights @ terms))
    lost_mass = abs(weights[finite] @ np.exp(log_p[finite]) - 1)
    if not max(lost_mass, abs(values[0] - values[1])) < 1e-6:
        raise NumericalError("the distribution is too singular to integrate its entropy gap")
    return max(values)


def _levels_of_ends(distribution: Any, support: tuple[float, float]) -> tuple[float, float]:
    if not all(hasattr(distribution, name) for name in ("logpdf", "cdf", "ppf")):
        raise InputError("an entropy gap needs a continuous distribution, like stats.beta(2, 5)")
    below, above = (float(distribution.cdf(end)) for end in support)
    if not above - below > 1e-9:
        low, high = support
        raise InputError(f"the distribution has almost no mass on [{low:g}, {high:g}]")
    return below, above


def kl_over_levels(
    distribution: Any, log_q: Callable[[Floats], Floats], support: tuple[float, float]
) -> float:
    """`kl_from_distribution` on an unbounded support, as an integral over p's quantile levels."""
    below, above = _levels_of_ends(distribution, support)
    mass = above - below

    def log_ratio(shares: Floats) -> Floats:
        lower = distribution.ppf(below + mass * shares)
        upper = distribution.isf(distribution.sf(support[1]) + mass * shares)
        points = np.clip([lower, upper], *support)
        with np.errstate(all="ignore"):
            ratios = distribution.logpdf(points) - np.log(mass) - log_q(points)
        # A far quantile may round onto an end of p's own support, where p is 0 or has a pole.
        kept = np.where(np.isfinite(ratios) | (shares > 1e-9), ratios, 0.0)
        return np.asarray(kept.sum(axis=0))

    main, far = (integrate(log_ratio, 2.0 ** -np.arange(*span)) for span in [(1, 81), (80, 101)])
    if not main.error[0] + abs(far.value[0]) < 1e-7 * max(1, abs(main.value[0])):
        raise NumericalError(
            "the distribution is too singular or too heavy-tailed to integrate its entropy gap, "
            "which may be infinite"
        )
    return max(float(main.value[0] + far.value[0]), 0.0)


class Panels(NamedTuple):
    """Two log densities, panels that resolve both, and their masses off the shared support."""

    log_p: Callable[[Floats], Floats]
    log_q: Callable[[Floats], Floats]
    edges: Floats
    outside: float


def kl_on_panels(pair: Panels) -> float:
    """KL(p, q) for a p within q's support, as a sum of terms that are never negative."""
    nodes, weights = panel_rule(pair.edges, PANEL_NODES)
    log_p, log_q = (np.maximum(side(nodes), -1e300) for side in (pair.log_p, pair.log_q))
    terms = np.exp(log_q)
    held = log_p > -800
    terms[held] = _times_exp_tail(log_p[held], (log_q - log_p)[held])
    return float(weights @ terms) + pair.outside


def l1_on_panels(pair: Panels) -> float:
    def gap(points: Floats) -> Floats:
        return np.asarray(np.abs(np.exp(pair.log_p(points)) - np.exp(pair.log_q(points))))

    inside = integrate(gap, pair.edges, rtol=1e-12).value[0] if len(pair.edges) > 1 else 0.0
    return min(2.0, pair.outside + float(inside))
