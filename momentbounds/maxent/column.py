"""Fits to the moments of one column, and the route to those on an interval.

The moments of order 1 to m try Newton's method on one fixed Gauss rule first, alone or in a batch.
That answers only at rounding level. All else goes to the adaptive loop of `dual.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import inf, log, sqrt
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.maxent.constraints import Frame, Means, legendre_frame, legendre_moments
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.dual import (
    PANEL_NODES,
    ROUNDING_LEVEL,
    STEEPEST,
    SUFFICIENT_DECREASE,
    Solution,
    Tabulated,
    Target,
    checking_rule,
    legendre_series,
    panel_edges,
    series_at,
    solve_by_continuation,
    solve_from,
)
from momentbounds.maxent.feasibility import BEYOND_ERRORS, find_obstacle, has_witness, missed
from momentbounds.maxent.refine import refine
from momentbounds.maxent.unbounded_fit import fit_unbounded
from momentbounds.moments.known import Moments, Support
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis, legendre_norms, panel_rule

DEFAULT_TOLERANCE = 1e-9
_DIRECT_STEPS = 40
_WITNESS_GRID = (1 - np.cos(np.linspace(0, np.pi, 2001))) / 2
_RESIDUAL = attrgetter("residual")
_NEAR_ATOMS = "they are close to those of point masses: use fewer"

_RULE_SIZES = (48, 160)
_MAX_STEPS = 60
# Squared Newton decrements: below the first a full step is safe, below the second it is the last.
_FULL_STEP, _LAST_STEP = 1e-3, 1e-17
_SHORTEST_STEP = 1e-6
_NARROW = 0.04  # a variance below which the normal density is a better start than the uniform
_GENTLE = 0.01  # of the slope that a fixed rule can follow
_CELLS_PER_BLOCK = 50_000  # nodes times rows: keeps the working arrays in cache


def fit_column(values: Sequence[Any], basis: str, support: Any = (0, 1)) -> MaxEntDensity:
    """`fit_maxent` for callers in this package that have one column and want one type back."""
    return fit_known(Moments.read(values, basis), read_support(support))


def read_support(support: Any) -> Support:
    """`Support.read`, remembered for a pair of plain numbers: it takes a tenth of a quick fit."""
    is_pair = type(support) is tuple and set(map(type, support)) <= {int, float}
    return _read_pair(*support) if is_pair else Support.read(support)


@lru_cache(maxsize=64, typed=True)
def _read_pair(*ends: float) -> Support:
    return Support.read(ends)


def fit_known(
    known: Moments,
    support: Support,
    tolerance: float = DEFAULT_TOLERANCE,
    digits: int | None = None,
) -> MaxEntDensity:
    """The fit by the route that suits this support, these orders and these errors."""
    if known.basis == "standard" and known.m > 2 and known.lower[1] != known.upper[1]:
        raise InputError("a fit to a skewness or a kurtosis needs the exact standard deviation")
    known = known.linear()
    if not (known.is_plain and support.bounded):
        if digits is not None:
            raise InputError(
                "`digits=` needs the moments of order 1 to m, without `errors=`, on a bounded "
                "`support=`; omit it"
            )
        return (_fit_chosen if support.bounded else fit_unbounded)(known, support, tolerance)
    target = legendre_moments(known, support)
    found = _solve_quickly(target, tolerance) or _solve_carefully(known, support, target, tolerance)
    coefficients, log_partition, residual = found
    precise = None if digits is None else refine(known, support, coefficients, digits)
    listed = None if known.basis == "legendre" else known
    return MaxEntDensity(
        support.floats, coefficients, log_partition, target, residual, precise, known.basis, listed
    )


def _solve_carefully(
    known: Moments, support: Support, target: Floats, tolerance: float
) -> Solution:
    """Fit the Legendre moments of order 1 to m that the quick route gave up on, or raise."""
    means = Means.of(known)
    rounding = _frame(means, support).blur(means) if any(means.rounding) else 0 * target
    obstacle = find_obstacle(target, rounding, tolerance)
    if obstacle and obstacle.order <= 2:
        raise obstacle.error
    best = _solve_as_normal(target)
    # Below the rounding of a steep exponent, a smaller residual is luck and no better fit.
    noise = max(ROUNDING_LEVEL, 4e-16 * float(np.abs(best.coefficients).sum()))
    if best.residual > min(tolerance, noise) and not obstacle:
        slow = solve_by_continuation(_OnInterval(), np.zeros(len(target)), Target(target))
        best = min(best, slow, key=_RESIDUAL)
    if best.residual <= tolerance:
        return best
    if obstacle:
        raise obstacle.error
    raise missed(best.residual, tolerance, rounding.max(), f"{_NEAR_ATOMS} or a tighter `support=`")


def _solve_as_normal(target: Floats) -> Solution:
    """The exponential or cut normal density with the first moments, and its residual on all.

    For such densities the higher coefficients are zero, and rounding noise would swamp them.
    """
    offset = float(target[0]) / sqrt(12)
    room = max(0.5 - abs(offset), 1 / STEEPEST)
    starts = [np.array([offset / (room * (1 - room)) / sqrt(3)])]
    if len(target) > 1:
        variance, *normal = _normal_coefficients(target, 1 / STEEPEST)
        starts.append(np.array(normal) if variance < room**2 else np.append(starts[0], 0.0))
    found = []
    for start in starts:
        low = solve_from(_OnInterval(), start, Target(target[: len(start)])).coefficients
        padded = np.pad(low, (0, len(target) - len(low)))
        found.append(solve_from(_OnInterval(), padded, Target(target), steps=0))
    return min(found, key=_RESIDUAL)


def _fit_chosen(known: Moments, support: Support, tolerance: float) -> MaxEntDensity:
    """The fit on an interval to some orders only, or to moments with errors."""
    means = Means.of(known)
    frame = _frame(means, support)
    target, family, start = frame.target(means), _OnInterval(frame.rows), np.zeros(len(frame.rows))
    best = solve_from(family, start, target, tolerance * 1e-4, _DIRECT_STEPS)
    if not best.residual <= tolerance:
        if _is_impossible(frame.rows, target, tolerance):
            raise ImpossibleMomentsError(
                f"no distribution on the support has these moments, {BEYOND_ERRORS}"
            )
        best = solve_by_continuation(family, start, target)
    if not best.residual <= tolerance:
        raise missed(best.residual, tolerance, 0.0, f"{_NEAR_ATOMS}, or larger `errors=`")
    coefficients, log_partition = best.coefficients @ frame.rows, best.log_partition
    basis, log_weights = _OnInterval(np.eye(known.m)).rule(coefficients)
    legendre = np.exp(basis @ coefficients + log_weights - log_partition) @ basis
    fit = coefficients, log_partition, legendre, best.residual
    return MaxEntDensity(support.floats, *fit, None, known.basis, known)


def _frame(means: Means, support: Support) -> Frame:
    terms = tuple((j,) for j in range(means.exponents[-1][0] + 1))
    return legendre_frame(means.exponents, means.origins, (support,), terms)


def _is_impossible(rows: Floats, target: Target, tolerance: float) -> bool:
    def largest(mix: Floats) -> float:
        return float(series_at(legendre_series(mix @ rows), panel_edges(mix @ rows)).max())

    m = rows.shape[1]
    if np.any(np.abs(target.centre) - target.widths > m + 1):
        return True
    heights = np.insert(legendre_basis(_WITNESS_GRID, m) @ rows.T, len(rows), -1.0, axis=1)
    return has_witness(target, heights, largest, tolerance)


@dataclass(frozen=True, eq=False)
class _OnInterval:
    """The family on [0, 1] whose basis is eta_1..eta_m, or these orthonormal rows times that."""

    rows: Floats | None = None

    def rule(self, coefficients: Floats, checking: bool = False) -> Tabulated:
        full = coefficients if self.rows is None else coefficients @ self.rows
        fixed = _fixed_rule(len(full), _RULE_SIZES[-1])
        if self.rows is not None and fixed.slopes @ np.abs(full) <= _GENTLE:
            basis = (fixed.check_basis if checking else fixed.basis)[:, 1:]
            weights = fixed.to_checked[0] if checking else fixed.weights
        else:
            edges = panel_edges(full)
            nodes, weights = checking_rule(edges) if checking else panel_rule(edges, PANEL_NODES)
            basis = legendre_basis(nodes, len(full))
        with np.errstate(divide="ignore"):  # Halving a panel of one rounding step leaves no width.
            return Tabulated(basis if self.rows is None else basis @ self.rows.T, np.log(weights))


class _FixedRule(NamedTuple):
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
def _fixed_rule(m: int, size: int) -> _FixedRule:
    def tabulate(n: int) -> tuple[Floats, Floats]:
        nodes, weights = gauss_rule(n)
        return np.column_stack([np.ones(n), legendre_basis(nodes, m)]), weights

    check_size = 2 * size + 1
    orders = np.arange(1, m + 1)
    slopes = legendre_norms(m) * orders * (orders + 1) / (2 * check_size**2)
    (basis, weights), (check_basis, check_weights) = tabulate(size), tabulate(check_size)
    products = np.einsum("q,qi,qj->ijq", weights, basis, basis).reshape(-1, size)
    return _FixedRule(basis, weights, check_basis, check_basis.T * check_weights, products, slopes)


def _solve_quickly(target: Floats, tolerance: float) -> Solution | None:
    """The fit, if a fixed rule resolves it and a second rule confirms it."""
    goal, uniform = np.array([1.0, *target.tolist()]), [0.0] * (len(target) + 1)
    starts = [uniform]
    if len(target) > 1:
        variance, first, second = _normal_coefficients(target, 1e-4)
        if variance < _NARROW:
            starts.insert(0, [0.0, first, second, *uniform[3:]])
    with np.errstate(all="ignore"):
        for start, size in product(starts, _RULE_SIZES):
            rule = _fixed_rule(len(target), size)
            theta = _fixed_rule_newton(np.array(start), goal, rule)
            if theta is None or rule.slopes.dot(np.abs(theta[1:])) > 1:
                continue
            errors = np.abs(rule.to_checked.dot(np.exp(rule.check_basis.dot(theta))) - goal)
            residual = errors.item(errors.argmax())
            if residual <= min(tolerance, ROUNDING_LEVEL):
                return Solution(theta[1:], -float(theta[0]), residual)
    return None


def _fixed_rule_newton(theta: Floats, goal: Floats, rule: _FixedRule) -> Floats | None:
    """Coefficients of the log density, constant first; None if the iteration breaks down.

    The cost is in the number of NumPy calls, so the density is normalised only if its mass
    is far from 1. With the constant in the basis, one product holds the mass, moments and Hessian.
    """
    basis, to_products, order = rule.basis, rule.to_products, len(goal)
    products = to_products.dot(np.exp(basis.dot(theta)))
    mass = products.item(0)
    for _ in range(_MAX_STEPS):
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
        if decrement < _LAST_STEP:
            return np.asarray(theta + step)
        length, before = 1.0, mass
        while True:
            trial = theta + step
            products = to_products.dot(np.exp(basis.dot(trial)))
            mass = products.item(0)
            if 0 < mass < inf and (
                (decrement < _FULL_STEP and mass < 2)
                or log(mass / before) - step.dot(goal) < -SUFFICIENT_DECREASE * length * decrement
            ):
                break
            length, step = length / 2, step / 2
            if length < _SHORTEST_STEP:
                return None
        theta = trial
    return None


def solve_rows(targets: Floats) -> tuple[Floats, Floats]:
    """The quick route for many rows: coefficients, constant first, and residuals, or else NaN."""
    count, m = targets.shape
    thetas, residuals = np.full((count, m + 1), np.nan), np.full(count, np.nan)
    with np.errstate(all="ignore"):
        for size in _RULE_SIZES:
            rule, pending = _fixed_rule(m, size), np.flatnonzero(np.isnan(residuals))
            for start in range(0, len(pending), block := _CELLS_PER_BLOCK // size):
                rows = pending[start : start + block]
                goals = np.insert(targets[rows].T, 0, 1.0, axis=0)
                theta = _newton_on_rows(goals, rule)
                moments = rule.to_checked @ np.exp(rule.check_basis @ theta)
                residual = np.abs(moments - goals).max(axis=0)
                good = (rule.slopes @ np.abs(theta[1:]) <= 1) & (residual <= ROUNDING_LEVEL)
                thetas[rows[good]], residuals[rows[good]] = theta.T[good], residual[good]
    return thetas, residuals


def _newton_on_rows(goals: Floats, rule: _FixedRule) -> Floats:
    """`_fixed_rule_newton` for rows that run along the last axis. A failed one is NaN."""
    order, count = goals.shape
    to_moments, linearise = _product_tables(order - 1, len(rule.basis))
    finished = np.full((order, count), np.nan)
    active, theta = np.arange(count), np.zeros((order, count))
    moments = np.zeros((2 * order - 1, count))
    moments[0] = 1
    for _ in range(_MAX_STEPS):
        error = goals - moments[:order]
        step = _solve_positive((linearise @ moments).reshape(order, order, -1), error)
        decrement, gain = (error * step).sum(axis=0), (goals * step).sum(axis=0)
        alive = np.isfinite(decrement)
        moments = to_moments @ np.exp(rule.basis @ (theta + step))
        length = 1.0
        pending = np.flatnonzero(alive & ~((decrement < _FULL_STEP) & (moments[0] < 2)))
        while length >= _SHORTEST_STEP:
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
        done = alive & (decrement < _LAST_STEP)
        finished[:, active[done]] = theta[:, done]
        keep = alive & ~done
        if not keep.any():
            break
        if not keep.all():
            active, theta = active[keep], theta[:, keep]
            goals, moments = goals[:, keep], moments[:, keep]
    return finished


@lru_cache(maxsize=16)
def _product_tables(m: int, size: int) -> tuple[Floats, Floats]:
    """Maps from a density to its moments up to order 2m, and from those to all E[eta_i eta_j]."""
    double, exact = _fixed_rule(2 * m, size), _fixed_rule(2 * m, 2 * m + 1)
    low = exact.basis[:, : m + 1]
    linearise = np.einsum("q,qi,qj,qk->ijk", exact.weights, low, low, exact.basis)
    return double.basis.T * double.weights, linearise.reshape(-1, 2 * m + 1)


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


def _normal_coefficients(target: Floats, least_variance: float) -> tuple[float, float, float]:
    """The variance that two Legendre moments imply, and the coefficients of that normal."""
    first, second = target[:2].tolist()
    offset = first / sqrt(12)
    variance = max((second / sqrt(5) + 0.5) / 6 - offset**2, least_variance)
    return variance, offset / sqrt(12) / variance, -1 / sqrt(720) / variance
