"""Panels on [0, 1] on which the exponential of a polynomial is easy to integrate."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from momentbounds.maxent.dual import Rule
from momentbounds.maxent.newton import RULE_SIZES, FixedRule, fixed_rule
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis, legendre_norms, panel_rule

PANEL_NODES = 20
_CHECK_NODES = 27
LARGEST_RISE = 6.0
_MAX_HALVINGS = 48
_GENTLE = 0.01


def legendre_series(coefficients: Floats, constant: float = 0.0) -> Floats:
    """constant + coefficients . eta, as a NumPy Legendre series in 2x - 1."""
    return np.concatenate([[constant], coefficients * legendre_norms(len(coefficients))])


def series_at(series: Floats, x: Floats) -> Floats:
    return np.asarray(legendre.legval(2 * x - 1, series), dtype=np.float64)


def roots_inside(series: Floats) -> Floats:
    """Points of (0, 1) that include every real root of the series."""
    trimmed = legendre.legtrim(series, 1e-15 * float(np.abs(series).max()))
    # Complex roots are kept too: a close pair may be a double root, and a spare edge is harmless.
    roots = (np.real(legendre.legroots(trimmed)) + 1) / 2
    return np.asarray(roots[(roots > 0) & (roots < 1)], dtype=np.float64)


def panel_edges(coefficients: Floats, depth: float = 60.0) -> Floats:
    """Edges between which the exponent is monotone and changes little.

    Turning points are edges, so no peak can hide inside a panel. Panels that stay more than
    `depth` below the highest point are left wide.
    """
    series = legendre_series(coefficients)
    start = (1 - np.cos(np.linspace(0, np.pi, max(len(coefficients), 4) + 1))) / 2
    edges = np.union1d(start, roots_inside(np.asarray(legendre.legder(series), np.float64)))
    for _ in range(_MAX_HALVINGS):
        heights = series_at(series, edges)
        matters = np.maximum(heights[:-1], heights[1:]) > heights.max() - depth
        steep = matters & (np.abs(np.diff(heights)) > LARGEST_RISE)
        if not steep.any():
            break
        edges = np.union1d(edges, (edges[:-1][steep] + edges[1:][steep]) / 2)
    return edges


def checking_rule(edges: Floats) -> tuple[Floats, Floats]:
    """A finer rule that shares no node with the one the solver uses on these panels."""
    return panel_rule(np.union1d(edges, (edges[:-1] + edges[1:]) / 2), _CHECK_NODES)


def _fixed_rule_for(coefficients: Floats) -> FixedRule | None:
    """A rule without panels, if the exponent is gentle enough for one."""
    rule = fixed_rule(len(coefficients), RULE_SIZES[-1])
    return rule if rule.slopes @ np.abs(coefficients) <= _GENTLE else None


@dataclass(frozen=True, eq=False)
class OnInterval:
    """The family on [0, 1] whose basis is eta_1..eta_m, or these orthonormal rows times that."""

    rows: Floats | None = None

    def in_legendre(self, coefficients: Floats) -> Floats:
        return coefficients if self.rows is None else coefficients @ self.rows

    def rule(self, coefficients: Floats) -> Rule:
        full = self.in_legendre(coefficients)
        if self.rows is not None and (fixed := _fixed_rule_for(full)):
            return Rule(fixed.basis[:, 1:] @ self.rows.T, np.log(fixed.weights))
        return self._tabulated(*panel_rule(panel_edges(full), PANEL_NODES), len(full))

    def checking_rule(self, coefficients: Floats) -> Rule:
        full = self.in_legendre(coefficients)
        if self.rows is not None and (fixed := _fixed_rule_for(full)):
            return Rule(fixed.check_basis[:, 1:] @ self.rows.T, np.log(fixed.to_checked[0]))
        return self._tabulated(*checking_rule(panel_edges(full)), len(full))

    def _tabulated(self, nodes: Floats, weights: Floats, m: int) -> Rule:
        basis = legendre_basis(nodes, m)
        with np.errstate(divide="ignore"):  # Halving a panel of one rounding step leaves no width.
            return Rule(basis if self.rows is None else basis @ self.rows.T, np.log(weights))
