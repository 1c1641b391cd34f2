"""The distribution function, quantiles and draws of a density that is given on panels."""

from collections.abc import Callable

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule

UNDERFLOW_DEPTH = 750.0
_CELLS_PER_PANEL = 16
_CELL_NODES = 7
_QUANTILE_STEPS = 7


class Cumulative:
    """Masses of cells so small that the density is monotone and nearly flat on each."""

    def __init__(self, log_density: Callable[[Floats], Floats], panels: Floats) -> None:
        """The panels must follow the density down to `UNDERFLOW_DEPTH` below its peak."""
        self._log_density = log_density
        positions = np.arange((len(panels) - 1) * _CELLS_PER_PANEL + 1) / _CELLS_PER_PANEL
        self._edges = np.interp(positions, np.arange(len(panels)), panels)
        masses = self._integral(self._edges[:-1], self._edges[1:])
        self._below = np.concatenate([[0.0], np.cumsum(masses)])

    def mass_below(self, x: Floats) -> Floats:
        x = np.clip(x, self._edges[0], self._edges[-1])
        cell = np.searchsorted(self._edges, x, side="right") - 1
        mass = self._below[cell] + self._integral(self._edges[cell], x)
        return np.asarray(np.minimum(mass / self._below[-1], 1.0))

    def quantiles(self, levels: Floats) -> Floats:
        wanted = levels * self._below[-1]
        cell = np.maximum(np.searchsorted(self._below, wanted) - 1, 0)
        left, right = self._edges[cell], self._edges[cell + 1]
        x, remaining = left, wanted - self._below[cell]
        for _ in range(_QUANTILE_STEPS):
            slope = np.maximum(self._density(x), np.finfo(float).tiny)
            x = np.clip(x + (remaining - self._integral(left, x)) / slope, left, right)
        return np.asarray(x)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Rejection sampling under each cell's higher end, which accepts most proposals."""
        heights, widths = self._density(self._edges), np.diff(self._edges)
        ceilings = np.maximum(heights[:-1], heights[1:])
        chances = ceilings * widths / (ceilings @ widths)
        draws = np.empty(0)
        while (missing := count - len(draws)) > 0:
            cell = rng.choice(len(widths), size=missing, p=chances)
            x = self._edges[cell] + widths[cell] * rng.random(missing)
            accepted = rng.random(missing) * ceilings[cell] <= self._density(x)
            draws = np.concatenate([draws, x[accepted]])
        return draws

    def _density(self, x: Floats) -> Floats:
        return np.exp(self._log_density(x))

    def _integral(self, left: Floats, right: Floats) -> Floats:
        width, total = right - left, np.zeros_like(right)
        for node, weight in zip(*gauss_rule(_CELL_NODES), strict=True):
            total += weight * self._density(left + node * width)
        return width * total
