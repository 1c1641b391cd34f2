"""The Zolotarev metric (Definition 3.3 of the thesis), by branch and bound over frequencies."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.metrics.atoms import sorted_atoms
from momentbounds.numeric.metrics.characteristic import Nodes, Spectrum, density_nodes
from momentbounds.numeric.metrics.densities import Density, Estimate
from momentbounds.numeric.metrics.discrete import Discrete

_TOLERANCE = 1e-10
_LARGEST_GRID = 2**20
_GRID_PER_RADIAN = 8
_MOST_TERMS = 2e7
_NO_DENSITY = Nodes(np.empty(0), np.empty(0), 0.0, 0.0, 0.0, 0.0)


def zolotarev(p: Any, q: Any) -> Estimate:
    """min over T of max(max over |t| <= T of |f(t) - g(t)| / 2, 1 / T), and its error.

    f and g are the characteristic functions of `p` and `q`, each a frozen continuous SciPy
    distribution, a `MaxEntDensity` or a one-column `Discrete`. The metric equals the supremum
    over t > 0 of min(|f - g| / 2, 1 / t), which is searched with a bound on the curvature of f - g.

    For two discrete sides the error is a bound; a density adds an estimated quadrature error.
    It is usually below 1e-8, and up to about 1e-4 for heavy tails or very unequal scales. The
    search ends at t = 1e5 / (the range of the central 98% of the mass), so with atoms the error is
    large if 1 / value lies beyond that: for nearly equal samples, or samples in large units. The
    value is the largest one found, so the metric lies between value and value + error.

    >>> from scipy import stats
    >>> round(zolotarev(stats.norm(0, 1), stats.norm(0, 2))[0], 8)
    0.2362352
    """
    signed = [(p, 1.0), (q, -1.0)]
    densities = [(Density(side), sign) for side, sign in signed if not isinstance(side, Discrete)]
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
    # Two discrete sides have |f - g| <= t W, with W the Wasserstein distance.
    ceiling = 1.0 if densities else np.sqrt(np.abs(np.cumsum(masses)[:-1]) @ np.diff(atoms) / 2)
    last_horizon = _LARGEST_GRID / _GRID_PER_RADIAN / span
    horizon, lower, upper = 64 / span, 0.0, min(float(ceiling), 1.0)
    while True:
        nodes = density_nodes(densities, horizon) if densities else _NO_DENSITY
        points = np.concatenate([atoms, nodes.points]) - centre
        order = np.argsort(points, kind="stable")
        if not len(points):
            break
        spectrum = Spectrum(points[order], np.append(masses, nodes.masses)[order], horizon)
        wanted = max(_GRID_PER_RADIAN * horizon * span, 8 * len(spectrum), 2**14)
        size = min(2 ** int(np.ceil(np.log2(wanted))), _LARGEST_GRID)
        slack = partial(_slack, nodes, spectrum.rounding + 2.0**-53 * len(atoms) ** 0.5)
        found, within, reached = _search(spectrum, size, slack, lower)
        beyond = min(1 / reached, (atom_mass + nodes.variation / reached) / 2)
        lower, upper = found, min(upper, max(within, beyond))
        if beyond <= max(within, lower + _TOLERANCE) or horizon >= last_horizon:
            break
        horizon = min(8 * horizon, 1.01 / max(lower, _TOLERANCE), last_horizon)
    return lower, max(upper - lower, 0.0) + 1e-15


def _slack(nodes: Nodes, rounding: float, t: Floats) -> Floats:
    """How far the computed |f - g| / 2 may be from the true one, at t and above."""
    left_out = np.minimum(nodes.left_mass, nodes.left_variation / np.maximum(t, 1e-100))
    return np.asarray(rounding + (nodes.error + left_out) / 2)


def _search(
    spectrum: Spectrum, size: int, slack: Callable[[Floats], Floats], lower: float
) -> tuple[float, float, float]:
    """Raise `lower`, and bound the supremum from above up to a frequency, which comes third."""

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
