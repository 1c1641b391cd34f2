"""The adaptive Newton loop, for any basis and any mesh that follows the density.

It minimises the convex dual, log Z(c) - c . target, over the coefficients c of the log density.
Where the moments have errors, the target is the point among them that is least along c.
"""

from math import inf, log
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dsyevd

from momentbounds.maxent.newton import ROUNDING_LEVEL, SUFFICIENT_DECREASE, Solution
from momentbounds.numeric.floats import Floats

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
