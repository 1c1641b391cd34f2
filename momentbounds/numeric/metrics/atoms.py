"""A distribution on the line as sorted, distinct points of positive mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.metrics.discrete import Discrete


@dataclass(frozen=True, eq=False)
class Atoms:
    """`weights[i]` sits at `points[i]`, and `cumulative[i]` is the weight of the first i points.

    A plain sample keeps its counts as weights, so that sums of them are exact.
    """

    points: Floats
    weights: Floats
    cumulative: Floats

    @property
    def total(self) -> float:
        return float(self.cumulative[-1])

    @cached_property
    def cdf(self) -> Floats:
        """The levels of the distribution function, from 0 to 1."""
        return self.cumulative / self.total


def sorted_atoms(distribution: Discrete) -> Atoms:
    """Sort one column, join its ties and drop the points of weight zero."""
    if distribution.d != 1:
        raise InputError(
            f"this metric needs points on the line, not {distribution.d} columns; pass one column"
        )
    points = distribution.points.ravel()
    if distribution.weights is None:
        points, weights = np.sort(points), np.ones(len(points))
    else:
        order = np.argsort(points)
        order = order[(distribution.weights > 0)[order]]
        points, weights = points[order], distribution.weights[order]
    is_new = np.r_[True, points[1:] != points[:-1]]
    if not is_new.all():
        starts = np.flatnonzero(is_new)
        points, weights = points[starts], np.add.reduceat(weights, starts)
    cumulative = np.zeros(len(points) + 1)
    cumulative[1:] = np.cumsum(weights, dtype=np.longdouble)
    return Atoms(points, weights, cumulative)


def exact_sum(a: Floats, b: Floats | float) -> tuple[Floats, Floats]:
    """The rounded a + b and what the rounding lost (Knuth's two-sum).

    Levy and Prokhorov add probabilities to positions. A plain sum would drop the probability
    beside a timestamp, and a tiny position beside the probability.
    """
    rounded = a + b
    b_part = rounded - a
    return rounded, (a - (rounded - b_part)) + (b - b_part)
