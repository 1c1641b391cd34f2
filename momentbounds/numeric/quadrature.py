"""Legendre polynomials on [0, 1], Gauss rules, and adaptive quadrature with an error estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import roots_legendre

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError


def legendre_norms(m: int) -> Floats:
    """The factors sqrt(2j + 1), j = 1..m, in eta_j(x) = sqrt(2j + 1) P_j(2x - 1)."""
    return np.asarray(np.sqrt(np.arange(3.0, 2 * m + 2, 2)))


def legendre_basis(x: ArrayLike, m: int) -> Floats:
    """The polynomials eta_1..eta_m, orthonormal on [0, 1], along a new last axis."""
    points = np.asarray(x, dtype=np.float64)
    values = np.polynomial.legendre.legvander(2 * points - 1, m)[..., 1:] * legendre_norms(m)
    return np.asarray(values, dtype=np.float64).reshape(*points.shape, m)


@lru_cache(maxsize=64)
def gauss_rule(n: int) -> tuple[Floats, Floats]:
    """Read-only nodes and weights on [0, 1] that integrate degree 2n - 1 exactly."""
    roots = roots_legendre(n)[0]
    # SciPy's weights lose two digits by n = 100; the three-term recurrence keeps them.
    previous, current = np.ones(n), roots
    for j in range(1, n):
        previous, current = current, ((2 * j + 1) * roots * current - j * previous) / (j + 1)
    weights = (1 - roots) * (1 + roots) / (n * (previous - roots * current)) ** 2
    nodes = (roots + 1) / 2
    nodes.flags.writeable = weights.flags.writeable = False
    return nodes, weights


def panel_rule(edges: Floats, n: int) -> tuple[Floats, Floats]:
    """Nodes and weights of an n-point Gauss rule on each panel between consecutive edges."""
    nodes, weights = gauss_rule(n)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MOST_PANELS = 4096
_MOST_ROUNDS = 120
# On a panel narrower than this many floats, the outer nodes would round onto its ends.
_NARROWEST_IN_FLOATS = 2.0**16


@dataclass(frozen=True)
class Rule:
    """Nodes, in increasing order, and their weights."""

    nodes: Floats
    weights: Floats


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
