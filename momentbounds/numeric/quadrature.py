"""Legendre polynomials on [0, 1], Gauss rules, and adaptive and improper integrals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import roots_legendre

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MOST_PANELS = 4096
_MOST_ROUNDS = 120
# On a panel narrower than this many floats, the outer nodes would round onto its ends.
_NARROWEST_IN_FLOATS = 2.0**16
_SHRINKING, _NOT_SHRINKING = 0.9995, 1 - 1e-6  # ratios of successive terms; between them, unclear
_TOO_LARGE = "it is too large for floating point, whether or not the integral converges"

Estimate = tuple[float, float]
"""A value and its absolute error."""


class InfiniteError(ArithmeticError):
    """An integral is infinite. The message is the reason, and completes "infinite because"."""


class Rule(NamedTuple):
    """A quadrature rule: nodes, in increasing order, and their weights."""

    nodes: Floats
    weights: Floats


def legendre_norms(m: int) -> Floats:
    """The factors sqrt(2j + 1), j = 1..m, in eta_j(x) = sqrt(2j + 1) P_j(2x - 1)."""
    return np.asarray(np.sqrt(np.arange(3.0, 2 * m + 2, 2)))


def legendre_basis(x: ArrayLike, m: int) -> Floats:
    """The polynomials eta_1..eta_m, orthonormal on [0, 1], along a new last axis."""
    points = np.asarray(x, dtype=np.float64)
    values = np.polynomial.legendre.legvander(2 * points - 1, m)[..., 1:] * legendre_norms(m)
    return np.asarray(values, dtype=np.float64).reshape(*points.shape, m)


@lru_cache(maxsize=64)
def gauss_rule(n: int) -> Rule:
    """Read-only nodes and weights on [0, 1] that integrate degree 2n - 1 exactly."""
    roots = roots_legendre(n)[0]
    # SciPy's weights lose two digits by n = 100; the three-term recurrence keeps them.
    previous, current = np.ones(n), roots
    for j in range(1, n):
        previous, current = current, ((2 * j + 1) * roots * current - j * previous) / (j + 1)
    weights = (1 - roots) * (1 + roots) / (n * (previous - roots * current)) ** 2
    nodes = (roots + 1) / 2
    nodes.flags.writeable = weights.flags.writeable = False
    return Rule(nodes, weights)


def panel_rule(edges: Floats, n: int) -> Rule:
    """Nodes and weights of an n-point Gauss rule on each panel between consecutive edges."""
    nodes, weights = gauss_rule(n)
    widths = np.diff(edges)[:, None]
    return Rule((edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel())


@dataclass(frozen=True)
class Integral:
    """A value and an estimated error per integrand.

    `rule` gave the values and suits other integrands with the same features. `coarse_rule` has
    half as many nodes, so the difference between the two estimates the error of those.
    """

    value: Floats
    error: Floats
    rule: Rule
    coarse_rule: Rule


def integrate(
    integrands: Callable[[Floats], Floats],
    breaks: ArrayLike,
    *,
    rtol: float = 1e-10,
    atol: float = 1e-14,
) -> Integral:
    """Integrate from the least to the greatest of `breaks`.

    `integrands` maps n points to an array of shape (n,) or (count, n), and is not called at a
    break. Put breaks at jumps, at singularities and around narrow peaks: no rule finds a peak
    that lies between its nodes. Kinks need none. Where the tolerance is out of reach, `error`
    says how far the rule got.
    """
    edges = np.unique(np.asarray(breaks, dtype=np.float64))
    if edges.size < 2 or not np.isfinite(edges).all():
        raise NumericalError("an integral needs two or more distinct, finite break points")
    count = edges.size - 1
    panels = np.column_stack([edges[:-1], edges[1:], np.zeros(count), np.ones(count)])
    values, errors = _estimate(integrands, panels)
    for _ in range(_MOST_ROUNDS):
        allowed = np.maximum(atol, rtol * np.abs(values).sum(axis=1))[:, None]
        unfinished = errors.sum(axis=1, keepdims=True) > allowed
        split = (unfinished & (errors > allowed / len(panels))).any(axis=0) & _divisible(panels)
        if not split.any() or len(panels) > _MOST_PANELS:
            break
        halves = _halve(panels[split])
        new_values, new_errors = _estimate(integrands, halves)
        panels = np.concatenate([panels[~split], halves])
        values = np.concatenate([values[:, ~split], new_values], axis=1)
        errors = np.concatenate([errors[:, ~split], new_errors], axis=1)
    # Beside a strong singularity, halving a panel reveals only a small part of its error.
    errors = np.where(_divisible(panels), errors, 32 * errors)
    panels = panels[np.lexsort((panels[:, 2], panels[:, 0]))]
    rounding = 32 * np.finfo(np.float64).eps * np.abs(values).sum(axis=1)
    return Integral(
        values.sum(axis=1), 2 * errors.sum(axis=1) + rounding, _rule(_halve(panels)), _rule(panels)
    )


def _position(panels: Floats, t: Floats) -> Floats:
    """A panel is (low, high, t0, t1): the part t0 <= t <= t1 of the stretch between two breaks.

    The cubic map from t is flat at both breaks, which removes an inverse square root there.
    """
    low, high = panels[:, :1], panels[:, 1:2]
    near = np.minimum(t, 1 - t)
    offset = (high - low) * near**2 * (3 - 2 * near)
    return np.asarray(np.where(t < 0.5, low + offset, high - offset))


def _rule(panels: Floats) -> Rule:
    low, high, start, stop = panels.T[:, :, None]
    t = start + (stop - start) * (_NODES + 1) / 2
    weights = (high - low) * 6 * t * (1 - t) * (stop - start) * _WEIGHTS / 2
    nodes = np.clip(_position(panels, t), np.nextafter(low, high), np.nextafter(high, low))
    return Rule(nodes.ravel(), weights.ravel())


def _halve(panels: Floats) -> Floats:
    halves = np.repeat(panels, 2, axis=0)
    halves[::2, 3] = halves[1::2, 2] = panels[:, 2:].mean(axis=1)
    return halves


def _divisible(panels: Floats) -> NDArray[np.bool_]:
    start, stop = _position(panels, panels[:, 2:]).T
    spacing = np.spacing(np.maximum(np.abs(start), np.abs(stop)))
    wide = (stop - start > _NARROWEST_IN_FLOATS * spacing) & (
        panels[:, 3] - panels[:, 2] > _NARROWEST_IN_FLOATS * np.spacing(panels[:, 3])
    )
    return np.asarray(wide)


def _estimate(integrands: Callable[[Floats], Floats], panels: Floats) -> tuple[Floats, Floats]:
    """Each panel's integral from its two halves, and how far that is from the whole panel's."""
    count = len(panels)
    rule = _rule(np.concatenate([panels, _halve(panels)]))
    heights = np.atleast_2d(integrands(rule.nodes))
    if not np.isfinite(heights).all():
        where = rule.nodes[~np.isfinite(heights).all(axis=0)][0]
        raise NumericalError(f"an integrand is not finite at {where:.6g}; check the density there")
    sums = (heights * rule.weights).reshape(len(heights), 3 * count, -1).sum(axis=2)
    fine = sums[:, count::2] + sums[:, count + 1 :: 2]
    return fine, np.abs(fine - sums[:, :count])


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
