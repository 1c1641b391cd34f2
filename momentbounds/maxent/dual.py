"""Newton's method on the dual: on one fixed rule, or on a mesh that follows the density."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import inf, log, sqrt
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg.lapack import dposv, dsyevd

from momentbounds.core.arrays import Floats
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis, legendre_norms, panel_rule

# Damped Newton on the dual, on one fixed Gauss rule: the quick route, for one row or many.
#
# The dual, log Z(theta) - theta . target, is convex. Its gradient is the moment error and its
# Hessian the covariance of the basis.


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
            theta = _fixed_rule_newton(np.array(start), goal, rule)
            if theta is None or rule.slopes.dot(np.abs(theta[1:])) > 1:
                continue
            errors = np.abs(rule.to_checked.dot(np.exp(rule.check_basis.dot(theta))) - goal)
            residual = errors.item(errors.argmax())
            if residual <= min(tolerance, ROUNDING_LEVEL):
                return Solution(theta[1:], -float(theta[0]), residual)
    return None


def _fixed_rule_newton(theta: Floats, goal: Floats, rule: FixedRule) -> Floats | None:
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
    """The same for many rows at once. They run along the last axis; a failed one is NaN."""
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


# The adaptive Newton loop, for any basis and any mesh that follows the density.
#
# It minimises the convex dual, log Z(c) - c . target, over the coefficients c of the log density.
# Where the moments have errors, the target is the point among them that is least along c.


STEEPEST = 1e13
_SHARES = (*(10.0 ** -np.arange(0.5, 14, 0.5)), 0.0)
_STEPS = 250  # many, since a step moves a thin peak only by its own width
_PATIENCE = 2
_SHORTEST_STEP = 1e-9
_LEAST_REACH = 1e-100  # a smaller error moves nothing, and its square may underflow


class Rule(NamedTuple):
    """The basis functions at a quadrature rule's nodes, a row per node, and the log weights."""

    basis: Floats
    log_weights: Floats


class Family(Protocol):
    """The densities exp(coefficients . basis - log Z) on some support."""

    def rule(self, coefficients: Floats) -> Rule | None:
        """A rule that resolves this density, or None if it has no finite mass."""

    def checking_rule(self, coefficients: Floats) -> Rule:
        """A finer rule that shares no node with that one."""


class Target(NamedTuple):
    """The means of the basis: `centre`, plus any `reach @ u` with every |u_j| <= 1."""

    centre: Floats
    reach: Floats | None = None

    @property
    def widths(self) -> Floats | float:
        """How far the errors can move each mean."""
        return 0.0 if self.reach is None else np.asarray(np.abs(self.reach).sum(axis=1))

    def least_mean(self, coefficients: Floats) -> float:
        """The least mean of this mix of the basis that the errors allow."""
        return float(coefficients @ self.centre) - self.least_along(coefficients)

    def least_along(self, coefficients: Floats) -> float:
        """How far the errors can lower coefficients . target."""
        return 0.0 if self.reach is None else float(np.abs(coefficients @ self.reach).sum())


class _Iterate(NamedTuple):
    coefficients: Floats
    basis: Floats
    log_masses: Floats
    log_partition: float

    @classmethod
    def at(cls, family: Family, coefficients: Floats) -> "_Iterate | None":
        rule = family.rule(coefficients)
        if rule is None:
            return None
        exponents = rule.basis @ coefficients + rule.log_weights
        log_partition = _log_sum_exp(exponents)
        return cls(coefficients, rule.basis, exponents - log_partition, log_partition)


class _Step(NamedTuple):
    change: Floats
    aim: Floats
    error: float
    decrement: float


def solve_from(
    family: Family, start: Floats, target: Target, enough: float = 0.0, steps: int = _STEPS
) -> Solution:
    """Newton's method from a density of finite mass, until `enough` or rounding stops it."""
    return _checked(family, _newton(family, _start(family, start), target, enough, steps), target)


def solve_by_continuation(family: Family, start: Floats, target: Target) -> Solution:
    """The fit with the least residual on the way through mixtures with the starting density.

    These keep the tails visible to Newton's method until they have found their shape.
    """
    state = _start(family, start)
    origin = np.exp(state.log_masses) @ state.basis
    best, setbacks = _checked(family, state, target), 0
    for share in _SHARES:
        reach = None if target.reach is None else (1 - share) * target.reach
        mixture = Target((1 - share) * target.centre + share * origin, reach)
        state = _newton(family, state, mixture, 0.1 * share, _STEPS)
        solution = _checked(family, state, target)
        setbacks = 0 if solution.residual < 0.8 * best.residual else setbacks + 1
        best = min(best, solution, key=lambda solution: solution.residual)
        if setbacks == _PATIENCE or best.residual < ROUNDING_LEVEL / 100:
            break
    return best


def checked(family: Family, coefficients: Floats, target: Target) -> Solution:
    """These coefficients as they are, with their residual."""
    return _checked(family, _start(family, coefficients), target)


def _start(family: Family, coefficients: Floats) -> _Iterate:
    state = _Iterate.at(family, coefficients)
    assert state is not None, "a start needs a finite mass"
    return state


def _checked(family: Family, state: _Iterate, target: Target) -> Solution:
    """With errors, the residual is to the next step's aim, so it measures optimality too."""
    aim = target.centre if target.reach is None else _step(state, target).aim
    basis, log_weights = family.checking_rule(state.coefficients)
    exponents = basis @ state.coefficients - state.log_partition + log_weights
    masses = np.exp(np.minimum(exponents, 100))
    residual = max(abs(masses.sum() - 1), np.abs(masses @ basis - aim).max())
    return Solution(state.coefficients, state.log_partition, float(residual))


def _newton(family: Family, state: _Iterate, target: Target, enough: float, steps: int) -> _Iterate:
    """Step until the error and the squared decrement are below `enough`, or rounding stops it."""
    previous = inf
    for _ in range(steps):
        step = _step(state, target)
        if max(step.decrement, step.error) <= enough or previous <= step.decrement < 1e-18:
            break
        moved = _line_search(family, state, target, step)
        if moved is None:
            break
        state, previous = moved, step.decrement
    return state


def _step(state: _Iterate, target: Target) -> _Step:
    masses = np.exp(state.log_masses)
    masses /= masses.sum()
    moments = masses @ state.basis
    spreads, directions = _principal_axes(np.sqrt(masses)[:, None] * (state.basis - moments))
    whiten, aim = directions / spreads[:, None], target.centre
    if target.reach is not None:
        # The point within the errors where the entropy's quadratic model is greatest.
        free = whiten @ (moments - aim) - spreads * (directions @ state.coefficients)
        pulls = state.coefficients @ target.reach
        aim = aim + target.reach @ _nearest_in_cube(whiten @ target.reach, free, pulls)
    scaled_error = whiten @ (aim - moments)
    error = float(np.abs(aim - moments).max())
    return _Step(scaled_error @ whiten, aim, error, float(scaled_error @ scaled_error))


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The singular values, and the right singular vectors as rows."""
    variances, vectors, failed = dsyevd(centred.T @ centred)
    if not failed and variances[0] > 1e-9 * variances[-1]:
        return np.sqrt(variances), vectors.T
    # Factoring the Hessian's square root loses half as many digits as factoring the Hessian.
    _, spreads, directions = np.linalg.svd(np.linalg.qr(centred, mode="r"))
    return np.maximum(spreads, 1e-14), directions


def _nearest_in_cube(matrix: Floats, wanted: Floats, pulls: Floats) -> Floats:
    """The u with every |u_j| <= 1 that makes |matrix @ u - wanted| least, by an active set.

    It starts from the faces that the last step's multipliers, `pulls`, point to. They seldom
    change, and SciPy's solver takes no starting point.
    """
    held = np.abs(pulls) > 1e-9 * np.abs(pulls).max()
    u, sizes = np.where(held, -np.sign(pulls), 0.0), np.sqrt((matrix**2).sum(axis=0))
    units = np.where(sizes > _LEAST_REACH, matrix, 0.0) / (sizes := np.maximum(sizes, _LEAST_REACH))
    for _ in range(10 * len(u)):
        if not held.all():
            move = np.zeros(len(u))
            move[~held] = np.linalg.lstsq(units[:, ~held], wanted - matrix @ u)[0] / sizes[~held]
            if np.abs(u + move).max() > 1:
                room = (1 - np.sign(move) * u) / np.maximum(np.abs(move), 1e-300)
                first = np.where(move == 0, inf, room).argmin()
                u = np.clip(u + room[first] * move, -1, 1)
                u[first], held[first] = np.sign(move[first]), True
                continue
            u += move
        inwards = held * u * ((matrix @ u - wanted) @ units)
        if inwards.max() <= 1e-15 * np.abs(wanted).max():
            break
        held[inwards.argmax()] = False
    return u


def _line_search(family: Family, state: _Iterate, target: Target, step: _Step) -> _Iterate | None:
    shifts = (state.basis - target.centre) @ step.change
    sizes = np.abs(state.coefficients)
    noise = 4e-15 * (1 + float(sizes.sum()))
    if target.reach is not None:
        noise += 4e-15 * float((sizes @ np.abs(target.reach)).sum())
    slack, length = target.least_along(state.coefficients), 1.0
    while length > _SHORTEST_STEP:
        coefficients = state.coefficients + length * step.change
        wanted = noise - SUFFICIENT_DECREASE * length * step.decrement
        wanted += slack - target.least_along(coefficients)
        # The old mesh screens a step cheaply; a new one reveals any peak that the step raises.
        screened = _log_sum_exp(state.log_masses + length * shifts) <= wanted
        if screened and np.abs(coefficients).max() < STEEPEST:
            trial = _Iterate.at(family, coefficients)
            gain = length * (step.change @ target.centre)
            if trial is not None and trial.log_partition - state.log_partition - gain <= wanted:
                return trial
        length /= 2
    return None


def _log_sum_exp(exponents: Floats) -> float:
    peak = float(exponents.max())
    return peak + log(np.exp(exponents - peak).sum())


PANEL_NODES = 20
_CHECK_NODES = 27
LARGEST_RISE = 6.0
_MAX_HALVINGS = 48
_GENTLE = 0.01


def legendre_series(coefficients: Floats, constant: float = 0.0) -> Floats:
    """constant + coefficients . eta, as a NumPy Legendre series in 2x - 1."""
    return np.concatenate([[constant], coefficients * legendre_norms(len(coefficients))])


def series_at(series: Floats, x: Floats) -> Floats:
    return np.asarray(legendre.legval(2 * x - 1, series), dtype=np.float64)


def roots_inside(series: Floats) -> Floats:
    """Points of (0, 1) that include every real root of the series."""
    trimmed = legendre.legtrim(series, 1e-15 * float(np.abs(series).max()))
    # Complex roots are kept too: a close pair may be a double root, and a spare edge is harmless.
    roots = (np.real(legendre.legroots(trimmed)) + 1) / 2
    return np.asarray(roots[(roots > 0) & (roots < 1)], dtype=np.float64)


def panel_edges(coefficients: Floats, depth: float = 60.0) -> Floats:
    """Edges between which the exponent is monotone and changes little.

    Turning points are edges, so no peak can hide inside a panel. Panels that stay more than
    `depth` below the highest point are left wide.
    """
    series = legendre_series(coefficients)
    start = (1 - np.cos(np.linspace(0, np.pi, max(len(coefficients), 4) + 1))) / 2
    edges = np.union1d(start, roots_inside(np.asarray(legendre.legder(series), np.float64)))
    for _ in range(_MAX_HALVINGS):
        heights = series_at(series, edges)
        matters = np.maximum(heights[:-1], heights[1:]) > heights.max() - depth
        steep = matters & (np.abs(np.diff(heights)) > LARGEST_RISE)
        if not steep.any():
            break
        edges = np.union1d(edges, (edges[:-1][steep] + edges[1:][steep]) / 2)
    return edges


def checking_rule(edges: Floats) -> tuple[Floats, Floats]:
    """A finer rule that shares no node with the one the solver uses on these panels."""
    return panel_rule(np.union1d(edges, (edges[:-1] + edges[1:]) / 2), _CHECK_NODES)


def _fixed_rule_for(coefficients: Floats) -> FixedRule | None:
    """A rule without panels, if the exponent is gentle enough for one."""
    rule = fixed_rule(len(coefficients), RULE_SIZES[-1])
    return rule if rule.slopes @ np.abs(coefficients) <= _GENTLE else None


@dataclass(frozen=True, eq=False)
class OnInterval:
    """The family on [0, 1] whose basis is eta_1..eta_m, or these orthonormal rows times that."""

    rows: Floats | None = None

    def in_legendre(self, coefficients: Floats) -> Floats:
        return coefficients if self.rows is None else coefficients @ self.rows

    def rule(self, coefficients: Floats) -> Rule:
        full = self.in_legendre(coefficients)
        if self.rows is not None and (fixed := _fixed_rule_for(full)):
            return Rule(fixed.basis[:, 1:] @ self.rows.T, np.log(fixed.weights))
        return self._tabulated(*panel_rule(panel_edges(full), PANEL_NODES), len(full))

    def checking_rule(self, coefficients: Floats) -> Rule:
        full = self.in_legendre(coefficients)
        if self.rows is not None and (fixed := _fixed_rule_for(full)):
            return Rule(fixed.check_basis[:, 1:] @ self.rows.T, np.log(fixed.to_checked[0]))
        return self._tabulated(*checking_rule(panel_edges(full)), len(full))

    def _tabulated(self, nodes: Floats, weights: Floats, m: int) -> Rule:
        basis = legendre_basis(nodes, m)
        with np.errstate(divide="ignore"):  # Halving a panel of one rounding step leaves no width.
            return Rule(basis if self.rows is None else basis @ self.rows.T, np.log(weights))
