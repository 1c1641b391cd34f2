"""From one column's moments to a checked solution, with a careful solver for the hard cases.

Its quadrature follows the density. It approaches the target through mixtures with the uniform
density, which keeps the tails visible to Newton's method until they have found their shape.
"""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.maxent.feasibility import ROUNDING_ADVICE, find_obstacle
from momentbounds.maxent.mesh import PANEL_NODES, checking_rule, panel_edges
from momentbounds.maxent.newton import ROUNDING_LEVEL, SUFFICIENT_DECREASE, Solution
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis, panel_rule

DEFAULT_TOLERANCE = 1e-9


def solve_carefully(target: Floats, rounding: Floats, tolerance: float) -> Solution:
    """Fit Legendre moments that the quick route gave up on, or raise."""
    obstacle = find_obstacle(target, rounding, tolerance)
    if obstacle and obstacle.order <= 2:
        raise obstacle.error
    best = solve_as_normal(target)
    if best.residual > min(tolerance, ROUNDING_LEVEL) and not obstacle:
        best = min(best, solve_by_continuation(target), key=lambda solution: solution.residual)
    if best.residual <= tolerance:
        return best
    if obstacle:
        raise obstacle.error
    if rounding.max() > tolerance:
        advice = f"rounding to floats may have moved them by {rounding.max():.0e}: "
        advice += ROUNDING_ADVICE
    else:
        advice = "they are close to those of point masses: use fewer or a tighter `support=`"
    raise NumericalError(
        f"the best fit misses the moments by {best.residual:.1e} (tolerance {tolerance:g}); "
        + advice
    )


_UNIFORM_SHARES = (*(10.0 ** -np.arange(0.5, 14, 0.5)), 0.0)
_STEPS_PER_SHARE = 250  # many, since a step moves a thin peak only by its own width
_PATIENCE = 2
_SHORTEST_STEP = 1e-9
_STEEPEST = 1e13


class _Iterate(NamedTuple):
    coefficients: Floats
    edges: Floats
    basis: Floats
    log_masses: Floats
    log_partition: float


def solve_as_normal(target: Floats) -> Solution:
    """The exponential or cut normal density with the first moments, and its residual on all.

    For such densities the higher coefficients are zero, and rounding noise would swamp them.
    """
    offset = float(target[0]) / sqrt(12)
    room = max(0.5 - abs(offset), 1 / _STEEPEST)
    starts = [np.array([offset / (room * (1 - room)) / sqrt(3)])]
    if len(target) > 1:
        variance = max((float(target[1]) / sqrt(5) + 0.5) / 6 - offset**2, 1 / _STEEPEST)
        normal = np.array([offset / sqrt(12), -1 / sqrt(720)]) / variance
        starts.append(normal if variance < room**2 else np.append(starts[0], 0.0))
    found = []
    for start in starts:
        low = _newton(_iterate(start), target[: len(start)], 0.0).coefficients
        found.append(_checked(_iterate(np.pad(low, (0, len(target) - len(low)))), target))
    return min(found, key=lambda solution: solution.residual)


def solve_by_continuation(target: Floats) -> Solution:
    """The fit with the least residual on the way from the uniform density to the target."""
    state = _iterate(np.zeros(len(target)))
    best, setbacks = _checked(state, target), 0
    for share in _UNIFORM_SHARES:
        state = _newton(state, (1 - share) * target, 0.1 * share)
        solution = _checked(state, target)
        setbacks = 0 if solution.residual < 0.8 * best.residual else setbacks + 1
        best = min(best, solution, key=lambda solution: solution.residual)
        if setbacks == _PATIENCE or best.residual < ROUNDING_LEVEL / 100:
            break
    return best


def _iterate(coefficients: Floats) -> _Iterate:
    edges = panel_edges(coefficients)
    nodes, weights = panel_rule(edges, PANEL_NODES)
    basis = legendre_basis(nodes, len(coefficients))
    exponents = basis @ coefficients + np.log(weights)
    log_partition = _log_sum_exp(exponents)
    return _Iterate(coefficients, edges, basis, exponents - log_partition, log_partition)


def _log_sum_exp(exponents: Floats) -> float:
    peak = float(exponents.max())
    return peak + log(np.exp(exponents - peak).sum())


def _checked(state: _Iterate, target: Floats) -> Solution:
    nodes, weights = checking_rule(state.edges)
    basis = legendre_basis(nodes, len(target))
    masses = weights * np.exp(np.minimum(basis @ state.coefficients - state.log_partition, 100))
    residual = max(abs(masses.sum() - 1), np.abs(masses @ basis - target).max())
    return Solution(state.coefficients, state.log_partition, float(residual))


def _newton(state: _Iterate, target: Floats, enough: float) -> _Iterate:
    """Step until the error and the squared decrement are below `enough`, or rounding stops it."""
    previous = inf
    for _ in range(_STEPS_PER_SHARE):
        masses = np.exp(state.log_masses)
        masses /= masses.sum()
        moments = masses @ state.basis
        # Factoring the Hessian's square root loses half as many digits as factoring the Hessian.
        root = np.linalg.qr(np.sqrt(masses)[:, None] * (state.basis - moments), mode="r")
        _, spreads, directions = np.linalg.svd(root)
        spreads = np.maximum(spreads, 1e-14)
        scaled_error = directions @ (target - moments) / spreads
        decrement = float(scaled_error @ scaled_error)
        error = float(np.abs(target - moments).max())
        if max(decrement, error) <= enough or previous <= decrement < 1e-18:
            break
        moved = _line_search(state, target, (scaled_error / spreads) @ directions, decrement)
        if moved is None:
            break
        state, previous = moved, decrement
    return state


def _line_search(
    state: _Iterate, target: Floats, step: Floats, decrement: float
) -> _Iterate | None:
    shifts = (state.basis - target) @ step
    noise = 4e-15 * (1 + float(np.abs(state.coefficients).sum()))
    length = 1.0
    while length > _SHORTEST_STEP:
        wanted = noise - SUFFICIENT_DECREASE * length * decrement
        coefficients = state.coefficients + length * step
        # The old panels screen a step cheaply; new ones reveal any peak that the step raises.
        screened = _log_sum_exp(state.log_masses + length * shifts) <= wanted
        if screened and np.abs(coefficients).max() < _STEEPEST:
            trial = _iterate(coefficients)
            if trial.log_partition - state.log_partition - length * (step @ target) <= wanted:
                return trial
        length /= 2
    return None
