"""Damped Newton on the dual, on one fixed Gauss rule: the quick route, for one row or many.

The dual, log Z(theta) - theta . target, is convex. Its gradient is the moment error and its
Hessian the covariance of the basis.
"""

from functools import lru_cache
from itertools import product
from math import inf, log, sqrt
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
_NARROW = 0.04  # a variance below which the normal density is a better start than the uniform
_CELLS_PER_BLOCK = 50_000  # nodes times rows: keeps the working arrays in cache


class Solution(NamedTuple):
    coefficients: Floats
    log_partition: float
    residual: float


class FixedRule(NamedTuple):
    """The basis, constant first, on the solving nodes and on the checking nodes."""

    basis: Floats
    weights: Floats
    check_basis: Floats
    to_checked: Floats
    """From a density on the checking nodes to its moments."""
    to_products: Floats
    """From a density on the solving nodes to the means of all products of two basis functions."""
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
    (basis, weights), (check_basis, check_weights) = tabulate(size), tabulate(check_size)
    products = np.einsum("q,qi,qj->ijq", weights, basis, basis).reshape(-1, size)
    return FixedRule(basis, weights, check_basis, check_basis.T * check_weights, products, slopes)


def normal_coefficients(target: Floats, least_variance: float) -> tuple[float, float, float]:
    """The variance that two Legendre moments imply, and the coefficients of that normal."""
    first, second = target[:2].tolist()
    offset = first / sqrt(12)
    variance = max((second / sqrt(5) + 0.5) / 6 - offset**2, least_variance)
    return variance, offset / sqrt(12) / variance, -1 / sqrt(720) / variance


def solve_quickly(target: Floats, tolerance: float) -> Solution | None:
    """The fit, if a fixed rule resolves it and a second rule confirms it."""
    goal, uniform = np.array([1.0, *target.tolist()]), [0.0] * (len(target) + 1)
    starts = [uniform]
    if len(target) > 1:
        variance, first, second = normal_coefficients(target, 1e-4)
        if variance < _NARROW:
            starts.insert(0, [0.0, first, second, *uniform[3:]])
    with np.errstate(all="ignore"):
        for start, size in product(starts, RULE_SIZES):
            rule = fixed_rule(len(target), size)
            theta = _newton(np.array(start), goal, rule)
            if theta is None or rule.slopes.dot(np.abs(theta[1:])) > 1:
                continue
            errors = np.abs(rule.to_checked.dot(np.exp(rule.check_basis.dot(theta))) - goal)
            residual = errors.item(errors.argmax())
            if residual <= min(tolerance, ROUNDING_LEVEL):
                return Solution(theta[1:], -float(theta[0]), residual)
    return None


def _newton(theta: Floats, goal: Floats, rule: FixedRule) -> Floats | None:
    """Coefficients of the log density, constant first; None if the iteration breaks down.

    The cost is in the number of NumPy calls, so the density is normalised only if its mass
    is far from 1. With the constant in the basis, one product holds the mass, moments and Hessian.
    """
    basis, to_products, order = rule.basis, rule.to_products, len(goal)
    products = to_products.dot(np.exp(basis.dot(theta)))
    mass = products.item(0)
    for _ in range(MAX_STEPS):
        if not 0.9 < mass < 1.1:
            if not 0 < mass < inf:
                return None
            theta[0] -= log(mass)
            products /= mass
            mass = 1.0
        error = goal - products[:order]
        _, step, singular = dposv(products.reshape(order, order), error)
        decrement = float(error.dot(step))
        if singular or not decrement < inf:
            return None
        if decrement < LAST_STEP:
            return np.asarray(theta + step)
        length, before = 1.0, mass
        while True:
            trial = theta + step
            products = to_products.dot(np.exp(basis.dot(trial)))
            mass = products.item(0)
            if 0 < mass < inf and (
                (decrement < FULL_STEP and mass < 2)
                or log(mass / before) - step.dot(goal) < -SUFFICIENT_DECREASE * length * decrement
            ):
                break
            length, step = length / 2, step / 2
            if length < SHORTEST_STEP:
                return None
        theta = trial
    return None


def solve_rows(targets: Floats, size: int) -> tuple[Floats, Floats]:
    """Log-density coefficients (constant first) and residuals; infinite where a row failed."""
    count, m = targets.shape
    rule = fixed_rule(m, size)
    thetas, residuals = np.empty((count, m + 1)), np.empty(count)
    block = _CELLS_PER_BLOCK // size
    with np.errstate(all="ignore"):
        for start in range(0, count, block):
            rows = slice(start, start + block)
            goals = np.insert(targets[rows].T, 0, 1.0, axis=0)
            theta = _newton_on_rows(goals, rule)
            moments = rule.to_checked @ np.exp(rule.check_basis @ theta)
            residual = np.abs(moments - goals).max(axis=0)
            resolved = (rule.slopes @ np.abs(theta[1:]) <= 1) & np.isfinite(residual)
            thetas[rows], residuals[rows] = theta.T, np.where(resolved, residual, np.inf)
    return thetas, residuals


@lru_cache(maxsize=16)
def _product_tables(m: int, size: int) -> tuple[Floats, Floats]:
    """Maps from a density to its moments up to order 2m, and from those to all E[eta_i eta_j]."""
    double, exact = fixed_rule(2 * m, size), fixed_rule(2 * m, 2 * m + 1)
    low = exact.basis[:, : m + 1]
    linearise = np.einsum("q,qi,qj,qk->ijk", exact.weights, low, low, exact.basis)
    return double.basis.T * double.weights, linearise.reshape(-1, 2 * m + 1)


def _newton_on_rows(goals: Floats, rule: FixedRule) -> Floats:
    """`_newton` for many rows at once. They run along the last axis; a failed one is NaN."""
    order, count = goals.shape
    to_moments, linearise = _product_tables(order - 1, len(rule.weights))
    finished = np.full((order, count), np.nan)
    active, theta = np.arange(count), np.zeros((order, count))
    moments = np.zeros((2 * order - 1, count))
    moments[0] = 1
    for _ in range(MAX_STEPS):
        error = goals - moments[:order]
        step = _solve_positive((linearise @ moments).reshape(order, order, -1), error)
        decrement, gain = (error * step).sum(axis=0), (goals * step).sum(axis=0)
        alive = np.isfinite(decrement)
        moments = to_moments @ np.exp(rule.basis @ (theta + step))
        length = 1.0
        pending = np.flatnonzero(alive & ~((decrement < FULL_STEP) & (moments[0] < 2)))
        while length >= SHORTEST_STEP:
            change = np.log(moments[0, pending]) - length * gain[pending]
            enough = change < -SUFFICIENT_DECREASE * length * decrement[pending]
            pending = pending[~(enough & np.isfinite(change))]
            if not pending.size:
                break
            length /= 2
            step[:, pending] /= 2
            moments[:, pending] = to_moments @ np.exp(
                rule.basis @ (theta[:, pending] + step[:, pending])
            )
        alive[pending] = False
        theta += step
        theta[0] -= np.log(moments[0])
        moments /= moments[0].copy()
        done = alive & (decrement < LAST_STEP)
        finished[:, active[done]] = theta[:, done]
        keep = alive & ~done
        if not keep.any():
            break
        if not keep.all():
            active, theta = active[keep], theta[:, keep]
            goals, moments = goals[:, keep], moments[:, keep]
    return finished


def _solve_positive(matrices: Floats, right: Floats) -> Floats:
    """Elimination without pivoting, in place. Unlike LAPACK's, one singular row harms no other."""
    solution = right.copy()
    for j in range(len(right) - 1):
        factors = matrices[j, j + 1 :] / matrices[j, j]
        matrices[j + 1 :, j + 1 :] -= factors[:, None] * matrices[j, j + 1 :]
        solution[j + 1 :] -= factors * solution[j]
    for j in reversed(range(len(right))):
        solution[j] /= matrices[j, j]
        solution[:j] -= matrices[:j, j] * solution[j]
    return solution
