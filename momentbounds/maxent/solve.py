"""From one column's moments on an interval to a checked solution, where the quick route fails."""

from math import sqrt

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.maxent.dual import STEEPEST, Target, checked, solve_by_continuation, solve_from
from momentbounds.maxent.feasibility import ROUNDING_ADVICE, find_obstacle
from momentbounds.maxent.mesh import OnInterval
from momentbounds.maxent.newton import ROUNDING_LEVEL, Solution, normal_coefficients
from momentbounds.numeric.floats import Floats

DEFAULT_TOLERANCE = 1e-9


def solve_carefully(target: Floats, rounding: Floats, tolerance: float) -> Solution:
    """Fit Legendre moments that the quick route gave up on, or raise."""
    obstacle = find_obstacle(target, rounding, tolerance)
    if obstacle and obstacle.order <= 2:
        raise obstacle.error
    best = solve_as_normal(target)
    # Below the rounding of a steep exponent, a smaller residual is luck and no better fit.
    noise = max(ROUNDING_LEVEL, 4e-16 * float(np.abs(best.coefficients).sum()))
    if best.residual > min(tolerance, noise) and not obstacle:
        slow = solve_by_continuation(OnInterval(), np.zeros(len(target)), Target(target))
        best = min(best, slow, key=lambda solution: solution.residual)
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


def solve_as_normal(target: Floats) -> Solution:
    """The exponential or cut normal density with the first moments, and its residual on all.

    For such densities the higher coefficients are zero, and rounding noise would swamp them.
    """
    offset = float(target[0]) / sqrt(12)
    room = max(0.5 - abs(offset), 1 / STEEPEST)
    starts = [np.array([offset / (room * (1 - room)) / sqrt(3)])]
    if len(target) > 1:
        variance, *normal = normal_coefficients(target, 1 / STEEPEST)
        starts.append(np.array(normal) if variance < room**2 else np.append(starts[0], 0.0))
    found = []
    for start in starts:
        low = solve_from(OnInterval(), start, Target(target[: len(start)])).coefficients
        found.append(
            checked(OnInterval(), np.pad(low, (0, len(target) - len(low))), Target(target))
        )
    return min(found, key=lambda solution: solution.residual)
