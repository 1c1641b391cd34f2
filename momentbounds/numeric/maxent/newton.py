"""Damped Newton on the dual, on one fixed Gauss rule: the quick route for smooth densities.

The dual, log Z(theta) - theta . target, is convex. Its gradient is the moment error and its
Hessian the covariance of the basis.
"""

from functools import lru_cache
from math import inf, log
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule, legendre_basis, legendre_norms

RULE_SIZES = (48, 160)
MAX_STEPS = 60
# The quick route answers only at rounding level; anything worse goes to the adaptive solver.
ROUNDING_LEVEL = 1e-13
# Squared Newton decrements: below the first a full step is safe, below the second it is the last.
FULL_STEP, LAST_STEP = 1e-3, 1e-17
SUFFICIENT_DECREASE = 1e-4
SHORTEST_STEP = 1e-6


class Solution(NamedTuple):
    coefficients: Floats
    log_partition: float
    residual: float


class FixedRule(NamedTuple):
    """Bases (constant first) and weights on the solving nodes and on the checking nodes."""

    basis: Floats
    weights: Floats
    check_basis: Floats
    check_weights: Floats
    slopes: Floats
    """Largest |eta_j'|, scaled so that slopes . |theta| <= 1 lets no peak slip between nodes."""


@lru_cache(maxsize=64)
def fixed_rule(m: int, size: int) -> FixedRule:
    def tabulate(n: int) -> tuple[Floats, Floats]:
        nodes, weights = gauss_rule(n)
        return np.column_stack([np.ones(n), legendre_basis(nodes, m)]), weights

    check_size = 2 * size + 1
    orders = np.arange(1, m + 1)
    slopes = legendre_norms(m) * orders * (orders + 1) / (2 * check_size**2)
    return FixedRule(*tabulate(size), *tabulate(check_size), slopes)


def solve_quickly(target: Floats, tolerance: float) -> Solution | None:
    """The fit, if a fixed rule resolves it and a second rule confirms it."""
    goal = np.concatenate([[1.0], target])
    with np.errstate(all="ignore"):
        for size in RULE_SIZES:
            rule = fixed_rule(len(target), size)
            theta = _newton(goal, rule)
            if theta is None or rule.slopes @ np.abs(theta[1:]) > 1:
                continue
            masses = rule.check_weights * np.exp(rule.check_basis @ theta)
            residual = float(np.abs(masses @ rule.check_basis - goal).max())
            if residual <= min(tolerance, ROUNDING_LEVEL):
                return Solution(theta[1:], -float(theta[0]), residual)
    return None


def _newton(goal: Floats, rule: FixedRule) -> Floats | None:
    """Coefficients of the log density, constant first; None if the iteration breaks down."""
    basis, weights = rule.basis, rule.weights
    weighted = np.ascontiguousarray(basis.T * weights)
    theta, density = np.zeros(len(goal)), np.ones(len(weights))
    for _ in range(MAX_STEPS):
        # With the constant in the basis, this one product holds the moments and the Hessian.
        products = (weighted * density).dot(basis)
        error = goal - products[0]
        _, step, singular = dposv(products, error)
        decrement = error.dot(step)
        if singular or not decrement < inf:
            return None
        length, gain = 1.0, step.dot(goal)
        while True:
            trial = theta + step
            density = np.exp(basis.dot(trial))
            mass = weights.dot(density)
            if 0 < mass < inf and (
                log(mass) - length * gain < -SUFFICIENT_DECREASE * length * decrement
                or (decrement < FULL_STEP and mass < 2)
            ):
                break
            length, step = length / 2, step / 2
            if length < SHORTEST_STEP:
                return None
        theta = trial
        theta[0] -= log(mass)
        if decrement < LAST_STEP:
            return np.asarray(theta)
        density /= mass
    return None
