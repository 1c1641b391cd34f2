"""The samples that a certificate is made from, and confidence limits over their units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from momentbounds.confidence.mean_limits import count_upper, mean_upper, ratio_upper
from momentbounds.numeric.floats import Floats

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Columns:
    """The names of the features. Text columns are the categories."""

    numbers: tuple[str, ...]
    categories: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Rows:
    """The complete rows of a table, in its order.

    `numbers` has shape (n, d). `categories`, of shape (n, c), holds each text's place among the
    sorted texts of its column in both tables. `losses` lie in [0, 1], with NaN for an unlabelled
    target row. `groups` numbers the groups from 0 in order of first appearance, and
    `group_sizes` counts their rows, the `dropped` ones included.

    The independent units are the groups, or else the rows. Every unit counts equally.
    """

    name: str
    numbers: Floats
    categories: Indices
    losses: Floats
    dropped: int = 0
    groups: Indices | None = None
    group_sizes: Indices | None = None

    def __len__(self) -> int:
        return len(self.losses)

    @property
    def unit_count(self) -> int:
        return len(self) if self.group_sizes is None else len(self.group_sizes)

    @cached_property
    def units(self) -> Indices:
        """The unit of each row."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def shares(self) -> Floats:
        """The part of its unit that each row makes up."""
        return np.ones(len(self)) if self.group_sizes is None else 1 / self.group_sizes[self.units]

    def split(self, units: Indices) -> tuple[Indices, Indices]:
        """The rows of these units, and all the other rows."""
        chosen = np.zeros(self.unit_count, dtype=bool)
        chosen[units] = True
        return np.flatnonzero(chosen[self.units]), np.flatnonzero(~chosen[self.units])

    def unit_means(self, rows: Indices, values: Floats) -> Floats:
        """Each unit's mean of `values`, which belong to `rows`. Its other rows count as 0."""
        if self.groups is None:
            return values
        sums = np.bincount(self.groups[rows], values * self.shares[rows], self.unit_count)
        return np.minimum(sums, 1.0)

    def weighted_upper(self, rows: Indices, weights: Floats, values: Floats, delta: float) -> float:
        """An upper limit for E[weights values] / E[weights]. Both lie in [0, 1]."""
        weighted = self.unit_means(rows, weights * values)
        return ratio_upper(self.unit_means(rows, weights), weighted, delta)

    def upper(self, rows: Indices, values: Floats, delta: float, *, events: bool) -> float:
        """An upper limit for the mean of values in [0, 1]. With `events` they round up to 0 or 1.

        `events` must not depend on these values.
        """
        if self.groups is not None:
            return self.weighted_upper(rows, np.ones(len(rows)), values, delta)
        if events:
            return count_upper(int(np.count_nonzero(values)), len(rows), delta)
        return mean_upper(float(values.mean()), len(rows), delta) if len(rows) else 1.0

    def lower(self, rows: Indices, values: Floats, delta: float, *, events: bool) -> float:
        return 1 - self.upper(rows, 1 - values, delta, events=events)

    def one_per_unit(self, rng: np.random.Generator) -> "Rows":
        """Independent rows: one drawn from each group, or none if the draw is a dropped row."""
        if self.groups is None or self.group_sizes is None:
            return self
        kept = np.bincount(self.groups, minlength=self.unit_count)
        draws = rng.integers(self.group_sizes)
        places = (np.cumsum(kept) - kept + draws)[draws < kept]
        rows = np.argsort(self.groups, kind="stable")[places]
        return Rows(
            self.name,
            self.numbers[rows],
            self.categories[rows],
            self.losses[rows],
            self.unit_count - len(rows),
        )


@dataclass(frozen=True, eq=False)
class Moments:
    """A target known from a sketch: Legendre moments of shape (d, 2m) on a map, and counts."""

    name: str
    rows: int
    dropped: int
    legendre: Floats
    beyond: NDArray[np.int64]

    def __len__(self) -> int:
        return self.rows

    @property
    def unit_count(self) -> int:
        return self.rows


def some(rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    """All the rows, or `most` of them at random."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
