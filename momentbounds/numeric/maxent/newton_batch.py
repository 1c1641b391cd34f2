"""The quick Newton iteration for many rows at once. Rows run along the last axis."""

from functools import lru_cache

import numpy as np

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.maxent.newton import (
    FULL_STEP,
    LAST_STEP,
    MAX_STEPS,
    SHORTEST_STEP,
    SUFFICIENT_DECREASE,
    FixedRule,
    fixed_rule,
)

_CELLS_PER_BLOCK = 50_000  # nodes times rows: keeps the working arrays in cache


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
            theta = _newton(goals, rule)
            moments = (rule.check_basis.T * rule.check_weights) @ np.exp(rule.check_basis @ theta)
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


def _newton(goals: Floats, rule: FixedRule) -> Floats:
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
