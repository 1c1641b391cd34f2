"""Fits on a half-line or the line, where the greatest entropy need not be attained.

The dual is least at one polynomial, whose degree may be below the highest order. Call an order
binding if its power can hold the tails down: any on a half-line, an even one on the line. By the
optimality conditions, a fit to the first few moments is that polynomial exactly when it also meets
all those below the highest binding order, and does not exceed that one (Junk, 2000). No density
with the moments has more entropy. If the fit meets the rest too, it is the answer. If not, ever
less mass ever further out makes up the difference at ever less cost, and no density is the best.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from momentbounds.core.errors import InputError, NotAttainedError, NumericalError
from momentbounds.maxent.constraints import Constraints
from momentbounds.maxent.dual import Target, solve_by_continuation, solve_from
from momentbounds.maxent.newton import Solution
from momentbounds.maxent.unbounded.density import UnboundedDensity
from momentbounds.maxent.unbounded.feasibility import refuse_impossible
from momentbounds.maxent.unbounded.standardised import Reach, Standardised
from momentbounds.maxent.unbounded.tails import Ends, Falling, Window, value_at
from momentbounds.numeric.floats import Floats

_CLEARLY_FALLING = 1e-6
_WINDOW_STEPS, _POLISHING_STEPS = 60, 25
_WIDENINGS = (1, 2, 4, 10, 30, 100, 300, 1000)
_MOST_TRIALS = 4000
_STUCK, _FAR_BELOW = 1e-9, 1000.0
_NOISE = 1e-12
_STEEP = 1e5
_MOST_BLUR = 0.01  # of a standardised moment


class _Fit(NamedTuple):
    """A fit to the first constraints, with the means and the misses of all of them."""

    solution: Solution
    means: Floats
    misses: Floats


def fit_unbounded(given: Constraints, reach: Reach, tolerance: float) -> UnboundedDensity:
    if given.basis == "legendre":
        raise InputError("Legendre moments need a bounded `support=`; give raw or central moments")
    counts = [i for i, k in enumerate(given.orders, 1) if reach.end is not None or k % 2 == 0]
    if not counts:
        raise NotAttainedError(
            "the greatest entropy is not attained: on the line, moments of odd order do not limit "
            "the spread, so the entropy has no bound; add a moment of even order, or give "
            "`support=` an end"
        )
    problem = Standardised(given, reach)
    for order, error, blur in zip(given.orders, given.errors, problem.rounding, strict=True):
        if blur > _MOST_BLUR and not error:
            raise InputError(
                f"this far from 0, rounding to floats hides what moment {order} says; give exact "
                "moments (fractions) or central moments (`basis=` central)"
            )
    if problem.cramped:
        refuse_impossible(problem, tolerance)
    fit = _least_dual(problem, counts, tolerance)
    coefficients, log_partition, residual = fit.solution
    if given.is_plain and np.abs(coefficients).max() > _STEEP:
        refuse_impossible(problem, tolerance)  # Spikes come within any tolerance of point masses.
    fitted, misses = problem.as_given(fit.means), np.abs(fit.misses)
    misses[: len(coefficients)] = residual
    if (missed := misses > _allowed(problem, tolerance)).any():
        raise _not_attained(problem, int(missed.argmax()), fitted)
    powers = np.arange(1, given.orders[-1] + 1)
    return UnboundedDensity(
        reach.support,
        coefficients @ problem.rows[: len(coefficients)] * reach.direction**powers + 0.0,
        log_partition,
        np.empty(0),
        float(misses.max()),
        moments=given.met(fitted),
        basis=given.basis,
        centre=problem.centre,
        scale=abs(problem.scale),
    )


def _allowed(problem: Standardised, tolerance: float) -> Floats:
    return np.asarray(max(tolerance, _NOISE) + problem.rounding)


def _least_dual(problem: Standardised, counts: list[int], tolerance: float) -> _Fit:
    """The fit that meets the optimality conditions, of the lowest degree in a tie."""
    top, allowed = counts[-1], _allowed(problem, tolerance)
    full = _fit_first(problem, top, tolerance, patient=False)
    sharp = problem.rounding[:top].max() < tolerance
    if full and sharp and full.solution.coefficients[-1] < -_CLEARLY_FALLING:
        return full
    unsolved = counts[:-1]
    for patient in False, True:
        for count in list(unsolved):
            if fit := _fit_first(problem, count, tolerance, patient=patient):
                unsolved.remove(count)
                between = slice(count, top - 1)
                meets = (np.abs(fit.misses[between]) <= allowed[between]).all()
                if count == top or (meets and fit.misses[top - 1] <= allowed[top - 1]):
                    return fit
        if full:
            return full
        if not patient:
            refuse_impossible(problem, tolerance)
            unsolved.insert(0, top)
    raise NumericalError(
        f"no fit was found within the tolerance {tolerance:g}: the moments are close to those of "
        "point masses, or need a tiny peak far out in a tail; use fewer, larger `errors=`, or a "
        "bounded `support=`"
    )


def _fit_first(
    problem: Standardised, count: int, tolerance: float, *, patient: bool
) -> _Fit | None:
    rows, target = problem.first(count)
    whole = count == len(problem.orders)
    for start in _starts(rows, target, problem.ends, patient=patient, whole=whole):
        family = Falling(rows, problem.ends, problem.orders[-1])
        if family.edges(start) is not None:
            steps = _POLISHING_STEPS * (4 if patient else 1)
            solution = solve_from(family, start, target, min(tolerance, 1e-9) * 1e-4, steps)
            if solution.residual <= tolerance:
                means = family.means(solution.coefficients, problem.rows)
                return _Fit(solution, means, problem.misses(means))
    return None


def _starts(
    rows: Floats, target: Target, ends: Ends, *, patient: bool, whole: bool
) -> Iterator[Floats]:
    """Fits on finite windows, where Newton's method cannot jam against infinite masses."""
    degree = rows.shape[1]
    size = float(np.abs(rows[-1]).max()) ** (-1 / degree)
    width = size * (1.75 + (10 if ends[0] == -inf else 17) / degree)
    windows = [(max(ends[0], -factor * width), factor * width) for factor in _WIDENINGS]
    if not patient:
        window = Window(rows, windows[0])
        yield solve_from(window, window.bell(), target, 1e-14, _WINDOW_STEPS).coefficients
        return
    trials = _MOST_TRIALS if whole else _MOST_TRIALS // 4
    for each in windows:
        cut = Falling(rows, each, degree, trials // 2)
        found = solve_by_continuation(cut, np.zeros(len(rows)), target)
        yield found.coefficients
        walls = np.array([wall for wall in each if wall not in ends])
        heights = value_at(found.coefficients @ rows, walls) - found.log_partition
        if found.residual > _STUCK and heights.max() < -_FAR_BELOW:
            return  # It failed without leaning on the window, so a wider one will not help.
        trials -= trials // 2 - cut.trials


def _not_attained(problem: Standardised, index: int, fitted: list[float]) -> NotAttainedError:
    given, order = problem.given, problem.orders[index]
    value, error = float(given.values[index]), float(given.errors[index])
    stated = f"{value:.10g}" + f" +- {error:.3g}" * bool(error)
    cause, name = "", "central " * (given.basis == "central") + f"moment {order}"
    if problem.reach.end is None and order % 2:
        cause = "on the line an odd power cannot be the highest in the exponent, and "
    elif given.orders[:2] == (1, 2) and order == 2:
        cause = "the standard deviation exceeds the mean's distance from the end, and "
    noise = abs(fitted[index]) ** (1 / order) < _NOISE ** (1 / order) * abs(problem.scale)
    reached = 0.0 if noise else fitted[index]
    advice = f"leave out moment {order}, add one of higher{' even' * (problem.reach.end is None)}"
    return NotAttainedError(
        f"the greatest entropy is not attained: {cause}the fit to the lower moments has "
        f"{reached:.10g} as {name}, not {stated}, so densities come near the "
        "greatest entropy only by putting ever less mass ever further out; "
        f"{advice} order, allow for the difference with `errors=`, or give a bounded `support=` "
        "if there is a true limit (the fit will depend on it)"
    )
