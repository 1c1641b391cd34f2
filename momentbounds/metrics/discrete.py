"""Distributions on finitely many points, which is also how a weighted sample is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.arrays import LONG, Floats, finite_array
from momentbounds.core.errors import InputError
from momentbounds.core.validate import checked_options


@checked_options
@dataclass(frozen=True, init=False, eq=False)
class Discrete:
    """A distribution with mass `weights[i]` at `points[i]`, or a weighted sample.

    `points` has shape (n,) or (n, d) and may repeat. `weights` may be counts: they are scaled to
    sum to 1. Without them every point has the same mass and `weights` stays None. The points are
    not copied, so do not change the array afterwards.

    >>> Discrete([0, 1], weights=[1, 3]).weights
    array([0.25, 0.75])
    """

    points: Floats
    weights: Floats | None
    _long_points = None  # The points as given, if floats may have rounded some.

    def __init__(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = finite_array(points, "the points").view()
        values.flags.writeable = False
        if values.ndim not in (1, 2):
            raise InputError(f"the points must have shape (n,) or (n, d), not {values.shape}")
        if values.size == 0:
            raise InputError("there are no points; a distribution needs at least one")
        masses = None if weights is None else _normalised(weights, len(values))
        object.__setattr__(self, "points", values)
        object.__setattr__(self, "weights", masses)
        if max(-values.min(), values.max()) >= LONG:
            object.__setattr__(self, "_long_points", np.array(points, dtype=object))

    @property
    def d(self) -> int:
        """The number of columns."""
        return 1 if self.points.ndim == 1 else int(self.points.shape[1])

    @property
    def masses(self) -> Floats:
        """The mass of each point, also when no weights were given."""
        count = len(self.points)
        return np.full(count, 1 / count) if self.weights is None else self.weights

    def column(self, j: int) -> "Discrete":
        """The marginal distribution of column `j`, with points of shape (n,)."""
        if not 0 <= j < self.d:
            raise InputError(f"there is no column {j}; choose from 0 to {self.d - 1}")
        return Discrete(self.points.reshape(-1, self.d)[:, j], self.weights)


def _normalised(weights: ArrayLike, count: int) -> Floats:
    values = finite_array(weights, "the weights")
    if values.shape != (count,):
        raise InputError(f"{count} points need weights of shape ({count},), not {values.shape}")
    if values.min() < 0:
        raise InputError(f"the weights must be >= 0, but one is {values.min():g}")
    if values.max() == 0:
        raise InputError("the weights are all zero; at least one must be positive")
    # Scaling by a power of two is exact and keeps the sum from overflowing.
    scaled: Floats = np.ldexp(values, -np.frexp(values.max())[1])
    scaled /= scaled.sum()
    scaled.flags.writeable = False
    return scaled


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
    assert distribution.d == 1, "callers split a table into its columns"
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
