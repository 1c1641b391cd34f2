"""One column of a joint density."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from momentbounds.core.report import Block, Heading, Paragraph
from momentbounds.core.result import Result
from momentbounds.maxent.density import checked_levels
from momentbounds.maxent.joint.cells import Mesh
from momentbounds.numeric.floats import Floats, as_floats
from momentbounds.numeric.legendre import gauss_rule, panel_rule

_NODES = 64
_BISECTIONS = 54


@dataclass(frozen=True, eq=False)
class Marginal(Result):
    """A joint density with its other columns integrated out; not itself of maximum entropy.

    Its errors are about 1e-10 of the whole, so tails that are smaller than that have no digits.
    """

    support: tuple[float, float]
    _edges: Floats
    _values: Floats
    """The density on [0, 1] at the Gauss nodes, a row per panel."""

    @classmethod
    def of(cls, mesh: Mesh, axis: int, support: tuple[float, float]) -> "Marginal":
        centres, radii = (each[:, axis] for each in mesh.cells)
        edges = np.unique(np.r_[0, centres - radii, centres + radii, 1])
        values = mesh.marginal({axis: panel_rule(edges, _NODES)[0]})
        return cls(support, edges, values.reshape(-1, _NODES))

    def pdf(self, x: ArrayLike) -> Floats:
        points, (low, high) = as_floats(x, "points"), self.support
        inside = np.maximum(self._piecewise(self._series, self._to_unit(points)), 0) / (high - low)
        return np.where((points < low) | (points > high), 0.0, inside)[()]

    def cdf(self, x: ArrayLike) -> Floats:
        unit = self._to_unit(as_floats(x, "points"))
        inside = np.clip(self._piecewise(self._cumulative, unit), 0, 1)
        return np.where((unit == 0) | (unit == 1), unit, inside)[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles at levels q in [0, 1]."""
        levels, (low, high) = checked_levels(q, "quantile levels"), self.support
        unit = np.zeros_like(levels)
        for step in 0.5 ** np.arange(1, _BISECTIONS):
            unit = unit + step * (self._piecewise(self._cumulative, unit + step) < levels)
        return np.where(levels == 1, high, low + (high - low) * unit * (levels > 0))[()]

    def mean(self) -> float:
        nodes, masses = self._masses()
        return self.support[0] + (self.support[1] - self.support[0]) * float(masses @ nodes)

    def std(self) -> float:
        nodes, masses = self._masses()
        variance = masses @ (nodes - masses @ nodes) ** 2
        return (self.support[1] - self.support[0]) * float(np.sqrt(variance))

    def report(self) -> list[Block]:
        low, high = self.support
        return [
            Heading(f"Marginal of a joint density, on [{low:.10g}, {high:.10g}]"),
            Paragraph(f"Mean {self.mean():.10g}, standard deviation {self.std():.6g}."),
        ]

    def _to_unit(self, points: Floats) -> Floats:
        low, high = self.support
        return np.asarray((np.clip(points, low, high) - low) / (high - low))

    def _masses(self) -> tuple[Floats, Floats]:
        nodes, weights = panel_rule(self._edges, _NODES)
        masses = weights * self._values.ravel()
        return nodes, masses / masses.sum()

    def _piecewise(self, series: Floats, unit: Floats) -> Floats:
        panels = np.searchsorted(self._edges[1:-1], unit, side="right")
        values = np.empty(unit.shape)
        for panel in np.unique(panels):
            inside, (left, right) = panels == panel, self._edges[panel : panel + 2]
            local = 2 * (unit[inside] - left) / (right - left) - 1
            values[inside] = legendre.legval(local, series[panel])
        return values

    @cached_property
    def _series(self) -> Floats:
        nodes, weights = gauss_rule(_NODES)
        projection = legendre.legvander(2 * nodes - 1, _NODES - 1) * (2 * np.arange(_NODES) + 1)
        return np.asarray((self._values * weights) @ projection)

    @cached_property
    def _cumulative(self) -> Floats:
        series = legendre.legint(self._series, lbnd=-1, axis=1) * np.diff(self._edges)[:, None] / 2
        masses = series.sum(axis=1)
        series[:, 0] += np.cumsum(masses) - masses
        return np.asarray(series / masses.sum())
