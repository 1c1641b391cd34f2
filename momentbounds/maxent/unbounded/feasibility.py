"""Whether no density on a half-line or the line has the given moments, and why."""

from fractions import Fraction
from itertools import pairwise

import numpy as np

from momentbounds.core.errors import ImpossibleMomentsError
from momentbounds.maxent.feasibility import best_witness, why_degenerate, why_impossible
from momentbounds.maxent.unbounded.standardised import Standardised
from momentbounds.maxent.unbounded.tails import falls, turning_points, value_at

_GRID = np.sinh(np.linspace(-8, 8, 1601))
_LARGE_ROUNDING = 1e-6
_LEAST_FALL = 1e-9


def refuse_impossible(problem: Standardised, tolerance: float) -> None:
    counts = range(1, len(problem.orders) + 1)
    if problem.given.is_plain:
        _refuse_by_hankel(problem)
    elif problem.cramped or any(_has_witness(problem, n, tolerance) for n in counts):
        raise ImpossibleMomentsError(
            "no density on the support has these moments, within their errors; check them "
            "and `support=`, or allow larger `errors=`"
        )


def _refuse_by_hankel(problem: Standardised) -> None:
    """Exactly: q^2 needs a positive mean for every polynomial q, and so does (z - end) q^2."""
    means, (end, direction) = [Fraction(1), *problem.exact_means], problem.reach
    pivots = {2 * j: pivot for j, pivot in enumerate(_pivots(means))}
    if end is not None:
        low = (end - Fraction(problem.centre)) / Fraction(problem.scale)
        shifted = [above - low * mean for mean, above in pairwise(means)]
        pivots |= {2 * j + 1: pivot for j, pivot in enumerate(_pivots(shifted))}
    for order in sorted(order for order, pivot in pivots.items() if pivot <= 0)[:1]:
        weight = "1" if order % 2 == 0 else "x" if direction > 0 else "1-x"
        message = (why_impossible if pivots[order] else why_degenerate)(order, weight)
        if order > 1 and problem.rounding[order - 1] > _LARGE_ROUNDING:
            message += " (floats may lose them this far from 0: give exact or central moments)"
        raise ImpossibleMomentsError(message)


def _pivots(means: list[Fraction]) -> list[Fraction]:
    """Those of the Hankel matrix, up to the first that is not positive."""
    size, pivots = (len(means) + 1) // 2, []
    matrix = [means[i : i + size] for i in range(size)]
    while matrix:
        (pivot, *first), *rest = matrix
        pivots.append(pivot)
        if pivot <= 0:
            break
        matrix = [
            [a - lead * b / pivot for a, b in zip(row, first, strict=True)] for lead, *row in rest
        ]
    return pivots


def _has_witness(problem: Standardised, count: int, tolerance: float) -> bool:
    """Whether a mix of the first rows would need a mean above its largest value."""
    (rows, target), low = problem.first(count), problem.ends[0]
    if not falls(-rows[-1], problem.ends):
        return False
    grid = np.maximum(_GRID, low)
    values = np.column_stack([*(value_at(row, grid) for row in rows), -np.ones(len(grid))])
    values /= np.abs(values).max(axis=1, keepdims=True)
    witness = best_witness(target, values, last=(-1, -_LEAST_FALL))
    if witness is None or not falls(polynomial := witness @ rows, problem.ends):
        return False
    points = np.append(turning_points(polynomial), low if np.isfinite(low) else 0.0)
    with np.errstate(all="ignore"):
        highest = value_at(polynomial, np.maximum(points, low)).max()
    return bool(target.least_mean(witness) - highest > tolerance * count)
