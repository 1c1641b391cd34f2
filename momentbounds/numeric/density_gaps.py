"""L1 and KL gaps between densities given by their masses on common quadrature nodes."""

from collections.abc import Callable, Sequence

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.log_integrands import kl_terms

# An atom is a mass (p + q) / 2 and a contrast (p - q) / (p + q). Unlike the ratio p / q, the
# contrast is finite everywhere and keeps its digits when p and q nearly agree.
_Atoms = tuple[Floats, Floats]

_ROUNDING = 4 * float(np.finfo(np.float64).eps)


def product_l1(
    columns: Sequence[tuple[Floats, Floats]], *, atoms: int = 256
) -> tuple[float, float]:
    """The L1 distance between two product distributions, and a bound on its error.

    Each column is (p_masses, q_masses) on common nodes. Columns are multiplied in one at a time,
    with the product cut back to about `atoms` likelihood ratios. Merging neighbouring ratios can
    only lower the distance and spreading them apart can only raise it, so the two runs bracket
    it. The error does not cover the quadrature that gave the masses.
    """
    factors = [_atoms(np.ravel(p), np.ravel(q)) for p, q in columns]
    low, high = (_distance(factors, shrink, atoms) for shrink in (_merge, _spread))
    return min((low + high) / 2, 2.0), abs(high - low) / 2 + _ROUNDING * len(factors)


def kl_divergence(log_p: Floats, log_q: Floats, weights: Floats) -> float:
    """KL(p, q) from log densities on the nodes of a rule."""
    if (log_q[log_p > -np.inf] == -np.inf).any():
        return float("inf")
    with np.errstate(invalid="ignore", over="ignore"):
        return float(weights @ kl_terms(log_p, log_q))


def _atoms(p: Floats, q: Floats) -> _Atoms:
    total = p + q
    kept = total > 0
    return total[kept] / 2, (p - q)[kept] / total[kept]


def _distance(
    factors: list[_Atoms], shrink: Callable[[_Atoms, Floats], _Atoms], size: int
) -> float:
    def small(atoms: _Atoms) -> _Atoms:
        return atoms if atoms[0].size <= size else shrink(atoms, _edges(atoms, size))

    product = factors[0] if len(factors) > 1 else (np.ones(1), np.zeros(1))
    for factor in factors[1:-1]:
        product = _multiply(small(product), small(factor))
    # The last factor needs no shrinking: sum 2 a b |s + t| through running totals over sorted t.
    (a, s), (b, t) = product, factors[-1]
    order = np.argsort(t)
    mass = np.concatenate([[0.0], np.cumsum(b[order])])
    moment = np.concatenate([[0.0], np.cumsum((b * t)[order])])
    below = np.searchsorted(t[order], -s)
    return 2 * float(a @ (s * (mass[-1] - 2 * mass[below]) + moment[-1] - 2 * moment[below]))


def _multiply(first: _Atoms, second: _Atoms) -> _Atoms:
    (a, s), (b, t) = first, second
    overlap = 1 + np.outer(s, t)
    mass = np.outer(a, b) * overlap
    kept = mass > 0
    return mass[kept], np.clip(np.add.outer(s, t)[kept] / overlap[kept], -1, 1)


def _edges(atoms: _Atoms, size: int) -> Floats:
    """Quantiles of the contrast, closer together in the tails."""
    mass, contrast = atoms
    order = np.argsort(contrast)
    running = np.cumsum(mass[order])
    levels = running[-1] * np.sin(np.linspace(0, np.pi / 2, size)[1:-1]) ** 2
    inner = contrast[order[np.searchsorted(running, levels)]]
    return np.concatenate([[contrast.min()], inner, [contrast.max()]])


def _merge(atoms: _Atoms, edges: Floats) -> _Atoms:
    """The mass between each pair of neighbouring edges, and its mean contrast."""
    mass, contrast = atoms
    group = np.searchsorted(edges[1:-1], contrast)
    total = np.bincount(group, mass, edges.size - 1).astype(np.float64)
    moment = np.bincount(group, mass * contrast, edges.size - 1)
    return total, np.clip(moment / np.where(total > 0, total, 1), edges[:-1], edges[1:])


def _spread(atoms: _Atoms, edges: Floats) -> _Atoms:
    """Move each group's mass out to its two edges, keeping its mean contrast."""
    total, mean = _merge(atoms, edges)
    width = np.diff(edges)
    upper = total * (mean - edges[:-1]) / np.where(width > 0, width, 1)
    return np.append(total - upper, 0) + np.append(0, upper), edges
