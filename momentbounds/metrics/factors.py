"""Any distribution as weighted points, so that its expectations are sums."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.maxent.cumulative import UNDERFLOW_DEPTH
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.unbounded.density import UnboundedDensity
from momentbounds.moments.bases import MAX_ORDER
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import panel_rule
from momentbounds.numeric.quadrature import integrate

_LEVELS = np.concatenate([np.linspace(1, 0.125, 8), 8.0 ** -np.arange(2, 41)])
_LINE = (-math.inf, math.inf)


class Factor(NamedTuple):
    """Points of shape (n, k), with weights that sum to 1."""

    points: Floats
    weights: Floats


Law = Sequence[Factor]
"""Independent groups of columns: one factor for a sample, or one per column for marginals."""


def dimension(law: Law) -> int:
    return sum(factor.points.shape[1] for factor in law)


def density_factors(density: Any, cut: tuple[float, float] = _LINE) -> tuple[Factor, Factor]:
    """A fine and a coarse quadrature of a density, cut to an interval and renormalised.

    The coarse one also stops earlier in the tails, so the two disagree on an infinite moment.
    """
    if isinstance(density, MaxEntDensity):
        quantiles = density.ppf(np.append(_LEVELS, 1 - _LEVELS))
        if isinstance(density, UnboundedDensity):
            others = density.break_points(MAX_ORDER, None if cut == _LINE else UNDERFLOW_DEPTH)
        else:
            others = np.linspace(*density.support, 65)
        edges = np.unique(np.clip(np.append(quantiles[np.isfinite(quantiles)], others), *cut))
        rules = [panel_rule(edges, nodes) for nodes in (16, 10)]
        parts = [[(nodes, weights * density.pdf(nodes)) for nodes, weights in rules]]
    else:
        low, high = cut
        halves = [
            (density.ppf, density.cdf(low), min(density.cdf(high), 0.5)),
            (density.isf, density.sf(high), min(density.sf(low), 0.5)),
        ]
        # SciPy warns about far quantiles, whose weights are too small to matter.
        with warnings.catch_warnings(action="ignore"):
            parts = [_over_levels(*half) for half in halves if half[1] < half[2]]
    if not sum(fine[1].sum() for fine, _ in parts) > 1e-250:
        raise InputError(
            f"a distribution has no mass between {cut[0]:g} and {cut[1]:g}; "
            "pass a `support=` that covers it"
        )
    fine, coarse = (np.hstack([part[rule] for part in parts]) for rule in (0, 1))
    return _normalised(*fine), _normalised(*coarse)


def _over_levels(
    quantile: Callable[[Floats], Floats], start: float, stop: float
) -> list[tuple[Floats, Floats]]:
    """Two rules over quantile levels, where a pole of the density is harmless."""
    breaks = start + (stop - start) * _LEVELS
    values = quantile(breaks)
    breaks = breaks[np.isfinite(values)]
    centre, scale = values[0], abs(values[4] - values[0]) or 1.0
    integral = integrate(lambda u: np.arctan((quantile(u) - centre) / scale), breaks, atol=1e-12)
    fine, coarse = integral.rule, integral.coarse_rule
    near = coarse.nodes - start > (stop - start) * _LEVELS[len(breaks) - 1] ** 0.85
    return [
        (quantile(fine.nodes), fine.weights),
        (quantile(coarse.nodes[near]), coarse.weights[near]),
    ]


def _normalised(nodes: Floats, weights: Floats) -> Factor:
    return Factor(nodes[:, None], weights / weights.sum())


def has_moments(fine: Factor, coarse: Factor, order: int) -> bool:
    """Whether two quadratures of a density agree on its absolute moment of this order."""
    centre = fine.points[fine.weights.argmax()]
    scale = fine.weights @ np.abs(fine.points - centre)
    with np.errstate(all="ignore"):
        first, second = (w @ np.abs((x - centre) / scale) ** order for x, w in (fine, coarse))
        return bool(np.abs(second / first - 1) < 1e-4)
