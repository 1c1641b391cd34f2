"""The difference of two characteristic functions, for frequencies up to a horizon."""

from dataclasses import dataclass

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.metrics.densities import Density, subdivide

_ORDER = 16  # of the Taylor series in a bin, whose next term is below 1 / 16! = 5e-14
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_PANEL_PHASE = 12.0  # radians that one Gauss panel integrates to rounding
_MOST_PANELS = 2**13


class Spectrum:
    """Half the modulus of sum_j masses_j exp(i t points_j), for 0 <= t <= horizon.

    The sorted points are gathered into bins of width 2 / horizon, each with a Taylor series, so a
    frequency costs a term per bin rather than per point, and a whole grid costs a few FFTs.
    """

    def __init__(self, points: Floats, masses: Floats, horizon: float) -> None:
        self._horizon = horizon
        scaled = points * horizon
        bins = np.rint(scaled / 2)
        starts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
        offsets, term, rows = scaled - 2 * bins, masses.copy(), []
        for k in range(1, _ORDER + 1):
            rows.append(np.add.reduceat(term, starts))
            term *= offsets
            term /= k
        self._bins, self._series = bins[starts], np.array(rows)
        reach = (2 * np.abs(self._bins) + np.arange(_ORDER)[:, None]) / horizon
        self._sizes = np.abs(self._series).sum(axis=0)
        self._curvatures = (np.abs(self._series) * np.minimum(reach, 1e150) ** 2).sum(axis=0)
        self.rounding = 1e-13 + float(np.abs(masses) @ np.minimum(1e-15 * np.abs(scaled), 1))

    def __len__(self) -> int:
        return len(self._bins)

    def on_grid(self, size: int) -> tuple[Floats, Floats]:
        """Frequencies pi horizon / size apart, up to the horizon or just short, and the values."""
        fractions = np.pi * np.arange(int(size / np.pi) + 1) / size
        slots, total = np.mod(self._bins, size).astype(np.intp), np.zeros(len(fractions), complex)
        for row in self._series[::-1]:
            sums = np.fft.rfft(np.bincount(slots, row, size))[: len(fractions)]
            total = total * (-1j * fractions) + sums
        return fractions * self._horizon, np.abs(total) / 2

    def at(self, frequencies: Floats) -> Floats:
        values = []
        for block in np.array_split(frequencies, 1 + len(frequencies) * len(self) // 2**20):
            fractions = block[:, None] / self._horizon
            phases = 2 * fractions * self._bins
            sums = np.cos(phases) @ self._series.T + 1j * (np.sin(phases) @ self._series.T)
            values.append(np.abs((sums * (1j * fractions) ** np.arange(_ORDER)).sum(axis=1)) / 2)
        return np.concatenate(values)

    def bulge(self, step: float) -> float:
        """A bound on how far the value between two frequencies `step` apart exceeds their chord."""
        return float(np.minimum(2 * self._sizes, self._curvatures * step**2 / 8).sum() / 2)


@dataclass(frozen=True)
class Nodes:
    """Signed atoms that stand in for one density, or the difference of two, up to a horizon.

    Panels too wide for the horizon are left out. They add at most `left_mass`, and at most
    `left_variation` / t, to the transform. `variation` / t bounds the whole transform likewise.
    """

    points: Floats
    masses: Floats
    error: float
    left_mass: float
    left_variation: float
    variation: float


def density_nodes(sides: list[tuple[Density, float]], horizon: float) -> Nodes:
    """Gauss nodes for the sum of `sides`, each a density and its sign, on shared panels."""
    width = _PANEL_PHASE / horizon
    marks = subdivide(np.unique(np.concatenate([side.landmarks for side, _ in sides])), 2)
    steps = np.arange(-_MOST_PANELS, _MOST_PANELS + 1)
    even = np.concatenate([(side.quartiles[1] // width + steps) * width for side, _ in sides])
    edges = np.union1d(marks, even[(even > marks[0]) & (even < marks[-1])])
    widths = np.diff(edges)
    points = edges[:-1, None] + widths[:, None] * (_NODES + 1) / 2
    kept = widths < 1.001 * width
    masses, heights, misfit = np.zeros_like(points), np.zeros_like(points), np.zeros_like(widths)
    for side, sign in sides:
        pdf = np.nan_to_num(side.pdf(points), posinf=0.0)
        raw, exact = pdf * widths[:, None] * _WEIGHTS / 2, np.diff(side.cdf(edges))
        # Whatever a panel's rule misses, beside a pole or a jump, is spread over its nodes.
        missed = exact - raw.sum(axis=1)
        masses += sign * (raw + missed[:, None] * _WEIGHTS / 2)
        heights += sign * pdf
        misfit += np.abs(missed)
    return Nodes(
        points[kept].ravel(),
        masses[kept].ravel(),
        error=float(misfit[kept] @ np.minimum(horizon * widths[kept], 2)) + 1e-12,
        left_mass=float(np.abs(masses[~kept]).sum()),
        left_variation=_variation(heights * ~kept[:, None]),
        variation=_variation(heights),
    )


def _variation(heights: Floats) -> float:
    """The total variation, with a margin for the peaks between the nodes."""
    return 1.1 * float(np.abs(np.diff(np.pad(heights.ravel(), 1))).sum())
