"""The Zolotarev metric (Definition 3.3 of the thesis), by branch and bound over frequencies."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.continuous import subdivide
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.metrics.distributions import Distribution
from momentbounds.numeric.quadrature import Estimate, gauss_rule

_ORDER = 16  # of the Taylor series in a bin, whose next term is below 1 / 16! = 5e-14
_TOLERANCE = 1e-10
_LARGEST_GRID = 2**20
_GRID_PER_RADIAN = 8
_MOST_TERMS = 2e7
_NODES, _WEIGHTS = gauss_rule(16)
_PANEL_PHASE = 12.0  # radians that one Gauss panel integrates to rounding
_MOST_PANELS = 2**13


def zolotarev(p: Discrete | Distribution, q: Discrete | Distribution) -> Estimate:
    """min over T of max(max over |t| <= T of |f(t) - g(t)| / 2, 1 / T), and its error.

    f and g are the characteristic functions of `p` and `q`. The metric equals the supremum
    over t > 0 of min(|f - g| / 2, 1 / t), which is searched with a bound on the curvature of f - g.

    For two discrete sides the error is a bound; a density adds an estimated quadrature error.
    It is usually below 1e-8, and up to about 1e-4 for heavy tails or very unequal scales. The
    search ends at t = 1e5 / (the range of the central 98% of the mass), so with atoms the error is
    large if 1 / value lies beyond that: for nearly equal samples, or samples in large units. The
    value is the largest one found, so the metric lies between value and value + error.
    """
    signed = [(p, 1.0), (q, -1.0)]
    densities = [(side, sign) for side, sign in signed if isinstance(side, Distribution)]
    steps = [(sorted_atoms(side), sign) for side, sign in signed if isinstance(side, Discrete)]
    atoms, where = np.unique(
        np.concatenate([np.empty(0), *(side.points for side, _ in steps)]), return_inverse=True
    )
    jumps = np.concatenate([np.empty(0), *(sign * np.diff(side.cdf) for side, sign in steps)])
    masses = np.bincount(where, jumps, len(atoms)).astype(np.float64)
    atom_mass = float(np.abs(masses).sum())
    if not densities and atom_mass == 0:
        return 0.0, 0.0
    levels = [0.01, 0.5, 0.99]
    quantiles = np.array(
        [side.ppf(levels) for side, _ in densities]
        + [side.points[np.searchsorted(side.cdf, levels) - 1] for side, _ in steps]
    )
    centre, span = quantiles[:, 1].mean(), float(np.ptp(quantiles) or np.ptp(atoms))
    if not 1e-100 < span < 1e100:  # The bound on the curvature squares both it and its inverse.
        raise NumericalError(f"a range of {span:.0e} is too extreme to search; rescale the pair")
    # Two discrete sides have |f - g| <= t W, with W the Wasserstein distance.
    ceiling = 1.0 if densities else np.sqrt(np.abs(np.cumsum(masses)[:-1]) @ np.diff(atoms) / 2)
    last_horizon = _LARGEST_GRID / _GRID_PER_RADIAN / span
    horizon, lower, upper = 64 / span, 0.0, min(float(ceiling), 1.0)
    while True:
        nodes = (
            _density_nodes(densities, horizon) if densities else _Nodes(np.empty(0), np.empty(0))
        )
        points = np.concatenate([atoms, nodes.points]) - centre
        order = np.argsort(points, kind="stable")
        if not len(points):
            break
        spectrum = _Spectrum(points[order], np.append(masses, nodes.masses)[order], horizon)
        wanted = max(_GRID_PER_RADIAN * horizon * span, 8 * len(spectrum), 2**14)
        size = min(2 ** int(np.ceil(np.log2(wanted))), _LARGEST_GRID)
        slack = partial(nodes.slack, spectrum.rounding + 2.0**-53 * len(atoms) ** 0.5)
        found, within, reached = _search(spectrum, size, slack, lower)
        beyond = min(1 / reached, (atom_mass + nodes.variation / reached) / 2)
        lower, upper = found, min(upper, max(within, beyond))
        if beyond <= max(within, lower + _TOLERANCE) or horizon >= last_horizon:
            break
        horizon = min(8 * horizon, 1.01 / max(lower, _TOLERANCE), last_horizon)
    return lower, max(upper - lower, 0.0) + 1e-15


class _Spectrum:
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


class _Nodes(NamedTuple):
    """Signed atoms that stand in for one density, or the difference of two, up to a horizon.

    Panels too wide for the horizon are left out. They add at most `left_mass`, and at most
    `left_variation` / t, to the transform. `variation` / t bounds the whole transform likewise.
    """

    points: Floats
    masses: Floats
    error: float = 0.0
    left_mass: float = 0.0
    left_variation: float = 0.0
    variation: float = 0.0

    def slack(self, rounding: float, t: Floats) -> Floats:
        """How far the computed |f - g| / 2 may be from the true one, at t and above."""
        left_out = np.minimum(self.left_mass, self.left_variation / np.maximum(t, 1e-100))
        return np.asarray(rounding + (self.error + left_out) / 2)


def _density_nodes(sides: list[tuple[Distribution, float]], horizon: float) -> _Nodes:
    """Gauss nodes for the sum of `sides`, each a density and its sign, on shared panels."""
    width = _PANEL_PHASE / horizon
    marks = subdivide(np.unique(np.concatenate([side.landmarks for side, _ in sides])), 2)
    steps = np.arange(-_MOST_PANELS, _MOST_PANELS + 1)
    even = np.concatenate([(side.quartiles[1] // width + steps) * width for side, _ in sides])
    edges = np.union1d(marks, even[(even > marks[0]) & (even < marks[-1])])
    widths = np.diff(edges)
    points = edges[:-1, None] + widths[:, None] * _NODES
    kept = widths < 1.001 * width
    masses, heights, misfit = np.zeros_like(points), np.zeros_like(points), np.zeros_like(widths)
    for side, sign in sides:
        pdf = np.nan_to_num(side.pdf(points), posinf=0.0)
        raw, exact = pdf * widths[:, None] * _WEIGHTS, np.diff(side.cdf(edges))
        # Whatever a panel's rule misses, beside a pole or a jump, is spread over its nodes.
        missed = exact - raw.sum(axis=1)
        masses += sign * (raw + missed[:, None] * _WEIGHTS)
        heights += sign * pdf
        misfit += np.abs(missed)
    return _Nodes(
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


def _search(
    spectrum: _Spectrum, size: int, slack: Callable[[Floats], Floats], lower: float
) -> tuple[float, float, float]:
    """A better `lower`, an upper limit on the supremum, and the highest frequency it covers."""

    def reciprocal(t: Floats) -> Floats:
        return 1 / np.maximum(t, 1.0)

    def attained(t: Floats, values: Floats) -> float:
        return float(np.minimum(values - slack(t), reciprocal(t)).max())

    grid, values = spectrum.on_grid(size)
    lower = max(lower, attained(grid, values))
    step, starts, left, right = float(grid[1]), grid[:-1], values[:-1], values[1:]
    upper, budget = lower, _MOST_TERMS
    while True:
        tops = np.maximum(left, right) + spectrum.bulge(step)
        bounds = np.minimum(tops + slack(starts), reciprocal(starts))
        undecided = (bounds > lower + _TOLERANCE) & (tops - slack(starts) > lower + _TOLERANCE)
        undecided &= spectrum.bulge(step) + np.abs(left - right) > _TOLERANCE
        # With too many open cells, the most promising go on and the others keep their bounds.
        open_cells = np.flatnonzero(undecided)
        affordable = int(budget / 8 / (len(spectrum) + 32))
        chosen = open_cells[np.argsort(-np.minimum(tops, bounds)[open_cells])[:affordable]]
        upper = max(upper, float(np.delete(bounds, chosen).max(initial=0.0)))
        if not len(chosen):
            return lower, upper, float(grid[-1])
        budget -= len(chosen) * (len(spectrum) + 32)
        step, starts, left, right = step / 2, starts[chosen], left[chosen], right[chosen]
        middle = spectrum.at(starts + step)
        lower = max(lower, attained(starts + step, middle))
        starts = np.concatenate([starts, starts + step])
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
