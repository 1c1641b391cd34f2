"""Panels and Newton families for the exponential of a polynomial on an unbounded support.

A polynomial is an array of the coefficients of z, z^2, ..., with no constant.
"""

from math import inf

import numpy as np
from scipy.linalg.lapack import dgeev

from momentbounds.core.errors import NumericalError
from momentbounds.maxent.dual import Rule
from momentbounds.maxent.mesh import LARGEST_RISE, PANEL_NODES, checking_rule
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule, panel_rule

Ends = tuple[float, float]

DEPTH = 60.0
_LADDER = 2.0 ** np.arange(-30, 40.1, 0.5)
_FURTHEST_TURN = 1e9
_MOST_PARTS = 16
_MOST_ROUNDS = 16
_MOST_PANELS = 4000
_WINDOW_NODES = 160


def value_at(polynomial: Floats, z: Floats) -> Floats:
    total = polynomial[-1] * z
    for coefficient in polynomial[-2::-1].tolist():
        total += coefficient
        total *= z
    return np.asarray(total)


def trimmed(polynomial: Floats) -> Floats:
    used = polynomial.nonzero()[0]
    return polynomial[: used[-1] + 1 if len(used) else 1]


def falls(polynomial: Floats, ends: Ends) -> bool:
    """Whether the polynomial tends to minus infinity at each infinite end."""
    polynomial = trimmed(polynomial)
    right, left = polynomial[-1], polynomial[-1] * (-1) ** len(polynomial)
    return bool((ends[1] < inf or right < 0) and (ends[0] > -inf or left < 0))


def turning_points(polynomial: Floats) -> Floats:
    """The real parts of all roots of the derivative, since a close pair may be a double root."""
    slope = trimmed(polynomial * np.arange(1, len(polynomial) + 1))
    if len(slope) == 1:
        return np.empty(0)
    companion = np.eye(len(slope) - 1, k=-1)
    companion[0] = slope[-2::-1] / -slope[-1]
    real, *_, failed = dgeev(companion, compute_vl=0, compute_vr=0)
    return np.full(1, inf) if failed else np.asarray(real)


def falling_edges(
    polynomial: Floats, ends: Ends, order: int, depth: float = DEPTH
) -> Floats | None:
    """Edges between which the exponent q is monotone, and changes little where it matters.

    It matters wherever (1 + |z|)^(order + 1) e^q is within e^-depth of the peak of e^q, which
    covers the moments up to this order. Beyond the real parts of all roots of q', both q and that
    product's logarithm are concave (Gauss-Lucas). So from the last edge on, where the product is
    that low and falling, it falls at least exponentially, and no peak can lie further out.

    None means that the mass is infinite, or lies further out than floats can follow.
    """
    if not falls(polynomial, ends):
        return None
    polynomial, (low, high) = trimmed(polynomial), ends
    with np.errstate(all="ignore"):
        turns = turning_points(polynomial)
        knots = sorted({min(max(z, low), high) for z in (0.0, *turns.tolist())})
        if not (np.isfinite(turns).all() and max(-knots[0], knots[-1]) < _FURTHEST_TURN):
            return None
        knots = sorted({*knots, *(end for end in ends if abs(end) < inf)})
        floor = value_at(polynomial, np.array(knots)).max() - depth
        for end, side in (low, -1), (high, 1):
            if abs(end) == inf:
                rungs = (knots[0] if side < 0 else knots[-1]) + side * _LADDER
                heights = value_at(polynomial, rungs) + (order + 1) * np.log1p(np.abs(rungs))
                last = max((heights > floor).nonzero()[0].tolist(), default=0) + 1
                if last == len(rungs) or not heights[last] <= floor:
                    return None
                knots = sorted([*knots, *rungs[max(last - 6, last % 2) : last + 1 : 2].tolist()])
        edges = np.array(knots)
        for _ in range(_MOST_ROUNDS):
            heights, sizes = value_at(polynomial, edges), np.log1p(np.abs(edges))
            highest = np.maximum(heights[:-1], heights[1:])
            matters = highest + (order + 1) * np.maximum(sizes[:-1], sizes[1:]) > floor
            rises = np.where(matters, np.abs(heights[1:] - heights[:-1]), 0.0) / LARGEST_RISE
            if rises.max() <= 1:
                return edges
            if len(edges) > _MOST_PANELS or not np.isfinite(floor):
                break
            parts = np.where(rises > 1, np.minimum(1.3 * rises + 1, _MOST_PARTS), 1).astype(int)
            counts = np.concatenate([[0], parts.cumsum()])
            edges = np.interp(np.arange(counts[-1] + 1), counts, edges)
    return None


def _tabulated(rows: Floats, nodes: Floats, weights: Floats) -> Rule:
    powers = np.empty((rows.shape[1], len(nodes)))
    powers[0] = nodes
    for j in range(1, len(powers)):
        np.multiply(powers[j - 1], nodes, out=powers[j])
    return Rule((rows @ powers).T, np.log(np.maximum(weights, 1e-300)))


class Falling:
    """The family between `ends`, which may be infinite, whose basis is these polynomials.

    Its rules also resolve the moments up to `order`. After this many `trials` it refuses new
    members, which ends a search that only creeps.
    """

    def __init__(self, rows: Floats, ends: Ends, order: int, trials: int = 500) -> None:
        self._rows, self._ends, self._order, self.trials = rows, ends, order, trials
        self._last: tuple[Floats | None, Floats | None] = None, None

    def edges(self, coefficients: Floats) -> Floats | None:
        if coefficients is not self._last[0]:
            polynomial = coefficients @ self._rows
            self._last = coefficients, falling_edges(polynomial, self._ends, self._order)
        return self._last[1]

    def rule(self, coefficients: Floats) -> Rule | None:
        if self.trials == 0:
            return None
        self.trials -= 1
        edges = self.edges(coefficients)
        return None if edges is None else _tabulated(self._rows, *panel_rule(edges, PANEL_NODES))

    def checking_rule(self, coefficients: Floats) -> Rule:
        if (edges := self.edges(coefficients)) is None:
            raise NumericalError("a fit has no finite mass")
        return _tabulated(self._rows, *checking_rule(edges))

    def means(self, coefficients: Floats, rows: Floats) -> Floats:
        """The means of other polynomials under one member."""
        edges = self.edges(coefficients)
        assert edges is not None, "a member has a finite mass"
        nodes, weights = panel_rule(edges, PANEL_NODES)
        basis, log_weights = _tabulated(rows, nodes, weights)
        exponents = value_at(coefficients @ self._rows, nodes) + log_weights
        masses = np.exp(exponents - exponents.max())
        return np.asarray(masses @ basis / masses.sum())


class Window:
    """The same basis on one fixed rule between finite `ends`. It only gives a starting point."""

    def __init__(self, rows: Floats, ends: Ends) -> None:
        (low, high), (nodes, weights) = ends, gauss_rule(_WINDOW_NODES)
        self._nodes, self._high, self._degree = low + (high - low) * nodes, high, rows.shape[1]
        self._rule = _tabulated(rows, self._nodes, (high - low) * weights)

    def rule(self, coefficients: Floats) -> Rule:
        return self._rule

    def checking_rule(self, coefficients: Floats) -> Rule:
        return self._rule

    def bell(self) -> Floats:
        """The member nearest to a standard normal with slightly lighter tails."""
        z, (basis, log_weights) = self._nodes, self._rule
        exponent = -z * z / 2 - (self._degree > 2) * np.abs(1.6 * z / self._high) ** (
            self._degree & ~1
        )
        # Capped, so that a wide window does not begin with all its mass on one node.
        exponent *= min(1, 200 / -exponent.min())
        weights = np.exp(log_weights / 2 + exponent / 8)
        columns = np.column_stack([basis, np.ones(len(z))]) * weights[:, None]
        return np.asarray(np.linalg.lstsq(columns, exponent * weights)[0][:-1])
