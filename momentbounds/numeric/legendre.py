"""Orthonormal Legendre polynomials and Gauss quadrature on [0, 1]."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from momentbounds.numeric.floats import Floats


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
