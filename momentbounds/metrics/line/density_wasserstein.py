"""The Wasserstein distance, the area between two distribution functions, with a density."""

from math import inf

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.metrics.discrete import Atoms
from momentbounds.metrics.line.cdf_metrics import sign_changes
from momentbounds.metrics.line.densities import Density, Estimate, subdivide
from momentbounds.metrics.line.improper import improper_integral, ladder
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.quadrature import integrate

_BLOCK = 2**16


def wasserstein(p: Density | Atoms, q: Density) -> Estimate:
    """The integral of |F - G|; infinite if the tails differ by one that has no mean."""
    for side in p, q:
        if isinstance(side, Density):
            side.require_usual_scale()
    if isinstance(p, Atoms):
        edges = np.union1d(p.points, q.landmarks)
        value, error = _area_from_steps(p, q, edges)
    else:
        edges = np.union1d(p.landmarks, q.landmarks)
        value, error = _area_between(p, q, edges)
    for start, end in (edges[0], -inf), (edges[-1], inf):
        tail, doubt = _tail(p, q, float(start), end, float(np.ptp(edges)))
        value, error = value + tail, error + doubt
    return value, error + 1e-14 * (q.width + value)


def _area_between(p: Density, q: Density, edges: Floats) -> Estimate:
    middle = max(p.quartiles[1], q.quartiles[1])

    def gap(x: Floats) -> Floats:
        upper, gaps = x > middle, np.empty_like(x)
        gaps[upper] = q.sf(x[upper]) - p.sf(x[upper])
        gaps[~upper] = p.cdf(x[~upper]) - q.cdf(x[~upper])
        return gaps

    kinks = sign_changes(lambda x: np.sign(gap(x)), subdivide(edges, 2))
    breaks = np.append(edges, kinks[: len(kinks) // 2])
    area = integrate(lambda x: np.abs(gap(x)), breaks, rtol=1e-11, atol=1e-15 * q.width)
    return float(area.value[0]), float(area.error[0])


def _area_from_steps(p: Atoms, q: Density, edges: Floats) -> Estimate:
    """Cut at every atom and wherever G passes a step, so that each cell is smooth."""
    at_atoms, inner = q.cdf(p.points), p.cdf[1:-1]
    passed = inner[(at_atoms[:-1] < inner) & (inner < at_atoms[1:])]
    # Cells that double in width serve a heavy tail between the last landmark and a far atom.
    rungs = np.concatenate([ladder(q.quartiles[1], end, q.width) for end in (-inf, inf)])
    rungs = rungs[(rungs > edges[0]) & (rungs < edges[-1])]
    cuts = np.unique(np.concatenate([subdivide(q.landmarks, 8), edges, rungs, q.ppf(passed)]))
    orders = (8, 5) if len(cuts) < _BLOCK else (4, 3)
    fine, coarse = (
        np.concatenate(
            [
                _cell_areas(p, q, cuts[start : start + _BLOCK + 1], order)
                for start in range(0, len(cuts) - 1, _BLOCK)
            ]
        )
        for order in orders
    )
    rounding = len(p.points) * 2.0**-53 * q.width
    return float(fine.sum()), float(4 * np.abs(fine - coarse).sum() + rounding)


def _cell_areas(p: Atoms, q: Density, cuts: Floats, order: int) -> Floats:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(cuts) / 2
    x = cuts[:-1, None] + halves[:, None] * (nodes + 1)
    level = p.cdf[np.searchsorted(p.points, cuts[:-1], side="right"), None]
    upper, gaps = cuts[:-1] > q.quartiles[1], np.empty_like(x)
    gaps[upper] = q.sf(x[upper]) - (1 - level[upper])
    gaps[~upper] = q.cdf(x[~upper]) - level[~upper]
    return np.asarray(halves * (np.abs(gaps) @ weights))


def _tail(p: Density | Atoms, q: Density, start: float, end: float, span: float) -> Estimate:
    """The area past `start`, as a moment of p - q: far out, densities keep more digits."""

    def moment(x: Floats) -> Floats:
        other = 0.0 if isinstance(p, Atoms) else p.pdf(x)
        return np.asarray(np.abs(x - start) / q.width * np.abs(q.pdf(x) - other))

    rungs = np.append(start, ladder(start, end, span / 1024)[:100])
    readable = np.isfinite(moment(rungs[1:]))
    if not readable[:6].all():
        raise NumericalError("a density is not finite in its tail; check its parameters")
    # In units of q's width, so that what counts as negligible does not depend on the scale.
    area, error = improper_integral(moment, [rungs[: 1 + np.cumprod(readable).sum()]], rungs)
    return area * q.width, error * q.width
