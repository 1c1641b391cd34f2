"""What a certificate is made from: its settings, its samples and their features.

A target is a `RowSample` or a `SketchSample`. Both answer the same questions, each as well as it
can, so that the certificates need not ask which they have.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.ledger import Budget
from momentbounds.core.validate import one_of, real_number, whole_number
from momentbounds.moments.unit_map import LARGEST_SEED, SupportLike, UnitMap
from momentbounds.numeric.quadrature import legendre_basis
from momentbounds.risk.limits import count_upper, mean_upper, ratio_upper
from momentbounds.risk.losses import RiskSettings

_INDICATOR = 2.0  # So that an even split has variance 1, as the polynomials do.
_BLOCK_CELLS = 1 << 19
_NO_ROWS = np.arange(0)
_MOST_MOMENTS = 10


@dataclass(kw_only=True)
class CertifySettings(RiskSettings):
    """The checked options of `certify`. `sketch_map` is the map of a sketched target."""

    m: int = 5
    epsilon: float | None = None
    reference: str = "source"
    support: SupportLike | None = None
    seed: int = 0
    sketch_map: UnitMap | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.m = whole_number("m", self.m, 1, _MOST_MOMENTS)
        self.seed = whole_number("seed", self.seed, 0, LARGEST_SEED)
        one_of("reference", self.reference, ("source", "uniform"))
        if self.epsilon is not None:
            self.epsilon = real_number("epsilon", self.epsilon)


@dataclass(frozen=True)
class Columns:
    """The names of the features. Text columns are the categories."""

    numbers: tuple[str, ...]
    categories: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Features:
    """Legendre polynomials 1..m of each mapped number, then an indicator of each text's levels."""

    unit_map: UnitMap | None
    m: int
    levels: tuple[Indices, ...] = ()

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        numbers = len(self.unit_map.knots) if self.unit_map else 0
        return [self.m] * numbers + [len(levels) for levels in self.levels]

    def of(self, numbers: Floats, categories: Indices) -> Floats:
        parts = [_INDICATOR * self.indicators(categories)]
        if self.unit_map:
            polynomials = legendre_basis(self.unit_map(numbers), self.m)
            parts.insert(0, polynomials.reshape(len(numbers), -1))
        return np.hstack(parts) if self.levels else parts[0]

    def indicators(self, categories: Indices) -> Floats:
        columns = zip(categories.T, self.levels, strict=True)
        flags = [codes[:, None] == levels for codes, levels in columns]
        return np.hstack([np.empty((len(categories), 0)), *flags])


@dataclass(frozen=True)
class SampleCount:
    """A sample's complete rows, those dropped for missing values, and its groups if any."""

    name: str
    rows: int
    dropped: int
    groups: int | None
    is_sketch: bool


class HoldOut(NamedTuple):
    """The rows that may shape the weights, from `training_units` units, and those kept to test."""

    training: Indices
    test: Indices
    training_units: int


class DroppedLabels(NamedTuple):
    """The known losses of incomplete rows, and their groups if the table has any."""

    losses: Floats = np.empty(0)
    groups: Indices = _NO_ROWS


@dataclass(frozen=True, eq=False)
class RowSample:
    """The complete rows of a table, in its order.

    `numbers` has shape (n, d). `categories`, of shape (n, c), holds each text's place among the
    sorted texts of its column in both tables. `losses` lie in [0, 1], with NaN for an unlabelled
    target row. `groups` numbers the groups from 0 in order of first appearance, and
    `group_sizes` counts their rows, the `dropped` ones included. If rows were dropped, `complete`
    marks the table's rows that were not. `ordered` says that their order predicts their losses.

    The independent units are the groups, or else the rows. Every unit counts equally.
    """

    name: str
    numbers: Floats
    categories: Indices
    losses: Floats
    dropped: int = 0
    groups: Indices | None = None
    group_sizes: Indices | None = None
    complete: Mask | None = None
    dropped_labels: DroppedLabels = field(default_factory=DroppedLabels)
    ordered: bool = False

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

    def weighted_upper(
        self, rows: Indices, weights: Floats, values: Floats, budget: Budget
    ) -> float:
        """An upper limit for E[weights values] / E[weights]. Both lie in [0, 1]."""
        weighted = self.unit_means(rows, weights * values)
        return ratio_upper(self.unit_means(rows, weights), weighted, budget)

    def share_upper(self, rows: Indices, event: Floats, budget: Budget) -> float:
        """An upper limit for the probability of an event, given as 0 or 1 for each row."""
        if self.groups is not None:
            return self.weighted_upper(rows, np.ones(len(rows)), event, budget)
        return count_upper(int(np.count_nonzero(event)), len(rows), budget)

    def share_lower(self, rows: Indices, event: Floats, budget: Budget) -> float:
        return 1 - self.share_upper(rows, 1 - event, budget)

    @property
    def dropped_share(self) -> float:
        """The part of a unit that was dropped, on average."""
        if self.groups is None:
            return 1 - len(self) / (len(self) + self.dropped)
        return max(0.0, float(1 - self.shares.sum() / self.unit_count))

    @property
    def dropped_risk(self) -> float:
        """What dropped rows add to the mean loss, with 1 for each unknown loss."""
        losses, groups = self.dropped_labels
        sizes: int | Indices = len(self) + self.dropped
        if self.group_sizes is not None:
            sizes = self.group_sizes[groups] * self.unit_count
        return max(0.0, self.dropped_share - float(((1 - losses) / sizes).sum()))

    def dropped_upper(self, budget: Budget, *, events: bool) -> float:
        """An upper limit for `dropped_risk`. With `events`, known losses round up to 0 or 1."""
        units = len(self) + self.dropped if self.groups is None else self.unit_count
        if self.groups is not None or not events:
            return mean_upper(self.dropped_risk, units, budget)
        hits = self.dropped - int((self.dropped_labels.losses == 0).sum())
        return count_upper(hits, units, budget)

    def count(self) -> SampleCount:
        groups = None if self.groups is None else self.unit_count
        return SampleCount(self.name, len(self), self.dropped, groups, is_sketch=False)

    def count_beyond(self, unit_map: UnitMap) -> NDArray[np.int64]:
        """How many values of each numeric column lie outside the map."""
        return np.asarray(np.add(*unit_map.count_beyond(self.numbers)))

    def number_columns(self) -> list[Floats]:
        return list(self.numbers.T)

    def beside(self, source: "RowSample") -> Iterator[tuple[int, float | None, float | None]]:
        """For each column, the count of values that `source` does not reach, and both means."""
        for known, values in zip(source.numbers.T, self.numbers.T, strict=True):
            outside = np.count_nonzero((values < known.min()) | (values > known.max()))
            yield int(outside), _mean(known), _mean(values)
        for levels, codes in zip(source.categories.T, self.categories.T, strict=True):
            yield int(np.count_nonzero(~np.isin(codes, levels))), None, None

    def hold_out(self, share: float, rng: np.random.Generator) -> HoldOut | None:
        """Keeps a random share of the units for a test. None if either side is left empty."""
        tested = rng.permutation(self.unit_count)[: round(self.unit_count * share)]
        test, training = self.split(tested)
        units = self.unit_count - len(tested)
        return HoldOut(training, test, units) if len(test) and len(training) else None

    def features(self, features: Features, rows: Indices) -> Floats:
        return features.of(self.numbers[rows], self.categories[rows])

    def feature_blocks(self, features: Features, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Runs of the rows with their features, so that memory does not grow with m."""
        step = _BLOCK_CELLS // sum(features.widths) + 1
        for start in range(0, len(rows), step):
            run = rows[start : start + step]
            yield run, self.features(features, run)

    def feature_means(self, features: Features, rows: Indices | None = None) -> Floats:
        """The moments of these rows, or of all."""
        rows = np.arange(len(self)) if rows is None else rows
        sums = sum(self.shares[run] @ values for run, values in self.feature_blocks(features, rows))
        return np.asarray(sums / self.shares[rows].sum())

    def one_per_unit(self, rng: np.random.Generator) -> "RowSample":
        """Independent rows: one drawn from each group, or none if the draw is a dropped row."""
        if self.groups is None or self.group_sizes is None:
            return self
        kept = np.bincount(self.groups, minlength=self.unit_count)
        draws = rng.integers(self.group_sizes)
        places = (np.cumsum(kept) - kept + draws)[draws < kept]
        rows = np.argsort(self.groups, kind="stable")[places]
        return RowSample(
            self.name,
            self.numbers[rows],
            self.categories[rows],
            self.losses[rows],
            self.unit_count - len(rows),
        )


@dataclass(frozen=True, eq=False)
class SketchSample:
    """A target known from a sketch: Legendre moments of shape (d, 2m) on a map, and counts.

    It shows no single row, so it has no labels, texts or groups, and nothing to hold out.
    """

    name: str
    rows: int
    dropped: int
    legendre: Floats
    beyond: NDArray[np.int64]

    categories = np.empty((0, 0), np.intp)

    def __len__(self) -> int:
        return self.rows

    @property
    def unit_count(self) -> int:
        return self.rows

    @property
    def dropped_share(self) -> float:
        return 1 - self.rows / (self.rows + self.dropped)

    @property
    def dropped_risk(self) -> float:
        return self.dropped_share

    def dropped_upper(self, budget: Budget, *, events: bool) -> float:
        return count_upper(self.dropped, self.rows + self.dropped, budget)

    def count(self) -> SampleCount:
        return SampleCount(self.name, self.rows, self.dropped, None, is_sketch=True)

    def count_beyond(self, unit_map: UnitMap) -> NDArray[np.int64]:
        return self.beyond

    def number_columns(self) -> list[Floats]:
        return []

    def beside(self, source: RowSample) -> Iterator[tuple[int, float | None, float | None]]:
        for known, beyond in zip(source.numbers.T, self.beyond.tolist(), strict=True):
            yield beyond, _mean(known), None

    def hold_out(self, share: float, rng: np.random.Generator) -> HoldOut:
        return HoldOut(_NO_ROWS, _NO_ROWS, self.rows)

    def feature_means(self, features: Features, rows: Indices | None = None) -> Floats:
        return self.legendre[:, : features.m].ravel()

    def one_per_unit(self, rng: np.random.Generator) -> Self:
        return self


Sample = RowSample | SketchSample


def subsample(rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    """All the rows, or `most` of them at random."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _mean(values: Floats) -> float:
    return float((values / len(values)).sum())  # Dividing first cannot overflow.
