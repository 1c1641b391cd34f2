"""Seeded exponentials of polynomials on unbounded supports, integrated without the package."""

from math import inf
from typing import NamedTuple

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.special import roots_legendre

import momentbounds as mb

KINDS = ("half-line", "left half-line", "line", "two peaks", "chosen", "errors")
_NODES, _WEIGHTS = roots_legendre(24)


class Case(NamedTuple):
    exponent: Polynomial
    support: tuple[float, float]
    moments: dict[int, float]
    errors: dict[int, float] | None


def rule(support):
    """Equal panels up to 8, and growing ones out to 1e4."""
    far = np.geomspace(8, 1e4, 600)
    edges = np.unique(np.clip(np.r_[-far, np.linspace(-8, 8, 801), far], *support))
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def true_masses(exponent, support):
    x, weights = rule(support)
    masses = weights * np.exp(exponent(x) - exponent(x).max())
    return x, masses / masses.sum()


def draw(kind, rng):
    support = {"half-line": (0, inf), "left half-line": (-inf, 1)}.get(kind, (-inf, inf))
    if kind in ("chosen", "errors") and rng.random() < 0.5:
        support = (0, inf)
    m = int(2 * rng.integers(1, 5) if support == (-inf, inf) else rng.integers(1, 7))
    orders = list(range(1, m + 1))
    if kind == "chosen":
        orders = [k for k in orders if k == m or rng.random() < 0.5]
    series = np.zeros(m + 1)
    series[orders] = rng.normal(size=len(orders)) / orders
    series[m] = -(10 ** rng.uniform(-0.7, 0.5)) / m * (-1 if support[1] == 1 else 1) ** m
    exponent = Polynomial(series)
    if kind == "two peaks":
        left, right = -rng.uniform(0.5, 2), rng.uniform(0.5, 2)
        exponent = -(10 ** rng.uniform(-0.5, 1.3)) * Polynomial.fromroots([left, right] * 2)
        exponent += Polynomial([0, rng.normal()])
        support, orders = (-3 if rng.random() < 0.3 else -inf, inf), [1, 2, 3, 4]
    x, masses = true_masses(exponent, support)
    moments, errors = {k: float(masses @ x**k) for k in orders}, None
    if kind == "errors":
        # At the optimum each moment is at the end that its coefficient points away from.
        errors = {k: 10 ** rng.uniform(-4, -1) * float(masses @ abs(x) ** k) for k in orders}
        moments = {k: moments[k] + np.sign(series[k]) * errors[k] for k in orders}
    return Case(exponent, support, moments, errors)


def misfit(case, fit):
    """The largest relative error in the mass or a moment, and the L1 distance from the truth."""
    (x, true), (_, weights) = true_masses(case.exponent, case.support), rule(case.support)
    masses = weights * fit.pdf(x)
    misses = [abs((masses - true) @ x**k) / max(1, true @ abs(x) ** k) for k in (0, *case.moments)]
    return max(misses), np.abs(masses - true).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_seeded_exponential_families_are_recovered(kind):
    for seed in range(8):
        case = draw(kind, np.random.default_rng([0, seed, KINDS.index(kind)]))
        fit = mb.fit_maxent(case.moments, support=case.support, errors=case.errors)
        miss, l1 = misfit(case, fit)
        assert miss < 1e-8
        assert l1 < 1e-6
