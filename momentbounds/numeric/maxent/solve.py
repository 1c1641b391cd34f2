"""From one column's moments to a checked solution, or to the reason there is none."""

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.maxent.adaptive import solve_as_normal, solve_by_continuation
from momentbounds.numeric.maxent.feasibility import ROUNDING_ADVICE, find_obstacle
from momentbounds.numeric.maxent.newton import ROUNDING_LEVEL, Solution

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
