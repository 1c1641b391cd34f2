"""Fits on an interval: to all orders up to m, to chosen ones, or to moments with errors."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from math import comb, factorial, sqrt
from operator import mul

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, NumericalError
from momentbounds.maxent.constraints import Constraints
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.dual import (
    ROUNDING_LEVEL,
    STEEPEST,
    OnInterval,
    Solution,
    Target,
    checked,
    legendre_series,
    normal_coefficients,
    panel_edges,
    series_at,
    solve_by_continuation,
    solve_from,
)
from momentbounds.maxent.feasibility import ROUNDING_ADVICE, best_witness, find_obstacle
from momentbounds.moments.bases import Interval, capped_float
from momentbounds.numeric.quadrature import legendre_basis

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


_DIRECT_STEPS = 40
_GRID = (1 - np.cos(np.linspace(0, np.pi, 2001))) / 2

Exact = list[Fraction]


def fit_chosen(given: Constraints, support: Interval, tolerance: float) -> MaxEntDensity:
    origin = None if given.basis == "legendre" else given.origin
    frame = _frame(given.orders, origin, support)
    target, family = frame.target(given.power_means, given.errors), OnInterval(frame.rows)
    start = np.zeros(len(given.orders))
    best = solve_from(family, start, target, tolerance * 1e-4, _DIRECT_STEPS)
    if not best.residual <= tolerance:
        if _is_impossible(frame.rows, target, tolerance):
            raise ImpossibleMomentsError(
                "no distribution on the support has these moments, within their errors; check "
                "them and `support=`, or allow larger `errors=`"
            )
        best = solve_by_continuation(family, start, target)
    if not best.residual <= tolerance:
        raise NumericalError(
            f"the best fit misses the moments by {best.residual:.1e} (tolerance {tolerance:g}); "
            "they are close to those of point masses: use fewer, or larger `errors=`"
        )
    coefficients = family.in_legendre(best.coefficients)
    basis, log_weights = OnInterval(np.eye(len(coefficients))).rule(coefficients)
    legendre = np.exp(basis @ coefficients + log_weights - best.log_partition) @ basis
    fitted = frame.as_given(legendre)
    if given.basis == "central":
        fitted[0] += float(given.origin)
    return MaxEntDensity(
        (float(support[0]), float(support[1])),
        coefficients,
        best.log_partition,
        legendre,
        best.residual,
        moments=given.met(fitted),
        basis=given.basis,
    )


class Frame:
    """An orthonormal basis for the chosen polynomials, found exactly.

    Far from 0 their powers are nearly parallel, and floats would lose the differences.
    """

    def __init__(self, series: list[Exact], scales: list[float], squares: Exact) -> None:
        """Each polynomial is its scale times a series in orthogonal polynomials, constant first.

        `squares` are the means of their squares, without the constant's.
        """
        self._series, self._scales, self._squares = series, scales, squares
        count = len(series)
        done: list[tuple[Exact, Exact, Fraction]] = []
        self._mixes: list[Exact] = []
        rows, self._lengths = [], []
        for i, (_, *row) in enumerate(series):
            mix = [Fraction(i == k) for k in range(count)]
            for (other, weighted, square), other_mix in zip(done, self._mixes, strict=True):
                if not (share := _dot(row, weighted) / square):
                    continue
                row = [a - share * b for a, b in zip(row, other, strict=True)]
                mix = [a - share * b for a, b in zip(mix, other_mix, strict=True)]
            # Scaled to entries of at most 1, so that no support overflows a float.
            largest = max(map(abs, row))
            row, mix = [a / largest for a in row], [a / largest for a in mix]
            weighted = list(map(mul, row, squares))
            done.append((row, weighted, _dot(row, weighted)))
            self._mixes.append(mix)
            self._lengths.append(sqrt(done[-1][2]))
            rows.append([float(a) * sqrt(s) for a, s in zip(row, squares, strict=True)])
        self.rows = np.array(rows) / np.array(self._lengths)[:, None]

    def target(self, values: Sequence[Fraction], errors: Sequence[Fraction]) -> Target:
        scales = list(map(Fraction, self._scales))
        means = zip(values, scales, self._series, strict=True)
        centred = [mean / scale - series[0] for mean, scale, series in means]
        centre = np.array([capped_float(_dot(mix, centred)) for mix in self._mixes])
        columns = [
            [capped_float(mix[k] * error / scales[k]) for mix in self._mixes]
            for k, error in enumerate(errors)
            if error
        ]
        reach = (np.array(columns) / self._lengths).T if columns else None
        return Target(centre / self._lengths, reach)

    def as_given(self, legendre: Floats) -> list[float]:
        """The means of the chosen polynomials, from a density's Legendre moments."""
        means = [1.0, *map(mul, legendre.tolist(), map(sqrt, self._squares))]
        exact = list(map(Fraction, means))
        pairs = zip(self._series, self._scales, strict=True)
        return [scale * float(_dot(series, exact)) for series, scale in pairs]


def _dot(left: Exact, right: Exact) -> Fraction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), Fraction(0))


@lru_cache(maxsize=32)
def _frame(orders: tuple[int, ...], origin: Fraction | None, support: Interval) -> Frame:
    squares = [Fraction(1, 2 * j + 1) for j in range(1, orders[-1] + 1)]
    return Frame(*polynomial_series(orders, origin, support), squares)


def polynomial_series(
    orders: tuple[int, ...], origin: Fraction | None, support: Interval
) -> tuple[list[Exact], list[float]]:
    """Series in P_j(2u - 1) and scales, for the powers of x - origin or else for the eta_j."""
    degrees = range(orders[-1] + 1)
    if origin is None:
        units = [[Fraction(j == order) for j in degrees] for order in orders]
        return units, [sqrt(2 * order + 1) for order in orders]
    shift, width = support[0] - origin, support[1] - support[0]
    series = []
    for order in orders:
        terms = [comb(order, i) * shift ** (order - i) * width**i for i in range(order + 1)]
        series.append([sum(map(mul, terms, _in_powers(j, order)), Fraction(0)) for j in degrees])
    return series, [1.0] * len(orders)


@lru_cache(maxsize=1024)
def _in_powers(j: int, order: int) -> Exact:
    """The coefficient of P_j(2u - 1) in each power of u up to this order."""
    return [
        Fraction((2 * j + 1) * factorial(i) ** 2, factorial(i - j) * factorial(i + j + 1))
        if i >= j
        else Fraction(0)
        for i in range(order + 1)
    ]


def _is_impossible(rows: Floats, target: Target, tolerance: float) -> bool:
    """Whether some polynomial's mean would have to exceed its largest value."""
    if np.any(np.abs(target.centre) - target.widths > rows.shape[1] + 1):
        return True
    values = legendre_basis(_GRID, rows.shape[1]) @ rows.T
    witness = best_witness(target, np.column_stack([values, -np.ones(len(values))]))
    if witness is None:
        return False
    highest = series_at(legendre_series(witness @ rows), panel_edges(witness @ rows)).max()
    return target.least_mean(witness) - float(highest) > tolerance * len(rows)
