"""The options of a distance, its two sides in the forms that the metrics need, and its result."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Result, Table, remark_blocks
from momentbounds.core.validate import POSITIVE, one_of, real_number, whole_number
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.discrete import Discrete
from momentbounds.metrics.distributions import (
    Factor,
    Lattice,
    Law,
    SciPyDistribution,
    common_dimension,
    density_factors,
    has_moments,
    marginals,
    marginals_text,
)
from momentbounds.moments.running import RunningMoments
from momentbounds.moments.samples import WIDEN
from momentbounds.moments.unit_map import SupportLike, UnitMap, column_supports
from momentbounds.tables.formats import ArraySource
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import default_names
from momentbounds.tables.table import ROLES, LongIntegers, open_tables
from momentbounds.tables.table import Table as Columns

Kind = Literal["exact", "numerical", "estimated"]
_METRICS_ACROSS = 6


@dataclass(frozen=True)
class Distance(Result):
    """One distance; `float(result)` is its `value`.

    `kind` is "exact" (up to rounding, with samples taken as they are), "numerical" (`error` is the
    estimated error of the computation) or "estimated" (a density model stands in for a sample).
    `error` never covers sampling error or the model's own. If `columnwise`, each column was
    measured alone and `value` is the largest of `per_column`.
    """

    metric: str
    value: float
    error: float
    kind: Kind
    method: str
    columnwise: bool
    per_column: Mapping[str, float]
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return self.value

    def report(self) -> list[Block]:
        error = f", numerical error {self.error:.0e}" if self.error else ""
        return [
            Heading(f"{self.metric} = {self.value:.8g} ({self.kind}{error})"),
            *remark_blocks(*self.notes, f"Method: {self.method}.", *_caveats([self])),
            *_column_tables([self]),
        ]


@dataclass(frozen=True)
class Distances(Result):
    """Several distances: `result["levy"]` is one. `skipped` says why any other is missing."""

    source: str
    target: str
    columns: tuple[str, ...]
    distances: Mapping[str, Distance]
    skipped: Mapping[str, str]
    notes: tuple[str, ...]

    def __getitem__(self, metric: str) -> Distance:
        if metric in self.skipped:
            raise InputError(f"{metric} was not computed: {self.skipped[metric]}")
        return self.distances[one_of("metric", metric, self.distances)]

    def __contains__(self, metric: object) -> bool:
        return metric in self.distances

    def report(self) -> list[Block]:
        found = list(self.distances.values())
        blocks: list[Block] = [Heading(f"Distances from {self.source} (p) to {self.target} (q)")]
        blocks += remark_blocks(*self.notes)
        if found:
            blocks.append(
                Table(("metric", "value", "error", "kind", "method"), _rows(found), "lrrll")
            )
        blocks += remark_blocks(*_caveats(found))
        blocks += _column_tables(found)
        if self.skipped:
            blocks.append(Table(("not computed", "reason"), list(self.skipped.items())))
        return blocks


def _rows(found: Sequence[Distance]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for columnwise, title in (True, "Largest over the columns"), (False, "All columns together"):
        group = [each for each in found if each.columnwise == columnwise]
        if group and any(each.columnwise for each in found):
            rows.append((title,))
        for each in group:
            error = f"{each.error:.0e}" if each.error else ""
            rows.append((each.metric, f"{each.value:.6g}", error, each.kind, each.method))
    return rows


def _caveats(found: Sequence[Distance]) -> list[str]:
    caveats = []
    if any(each.columnwise for each in found):
        caveats.append(
            "The largest value over the columns comes from measuring each column alone, so it "
            "misses any change in how columns depend on each other."
        )
    if any(each.kind == "estimated" for each in found):
        caveats.append(
            "An estimated value is the distance between density models of the samples. It bounds "
            "nothing, and its error leaves out that of the model."
        )
    return caveats


def _column_tables(found: Sequence[Distance]) -> list[Block]:
    split = [each for each in found if len(each.per_column) > 1]
    tables: list[Block] = []
    for start in range(0, len(split), _METRICS_ACROSS):
        group = split[start : start + _METRICS_ACROSS]
        header = ("column", *(each.metric for each in group))
        rows = [
            (name, *(f"{each.per_column[name]:.5g}" for each in group))
            for name in group[0].per_column
        ]
        tables.append(Table(header, rows, "l" + "r" * len(group)))
    return tables


_LARGEST_ORDER = 16

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Operand:
    """Points with weights, or independent marginals.

    Each of `columns` is a Discrete, a Lattice or a density. `joint` holds the rows, if there are
    any, and `note` says what was read to get a sample.
    """

    label: str
    columns: Sequence[Any]
    joint: Discrete | None = None
    note: str | None = None

    @property
    def is_sample(self) -> bool:
        return self.note is not None

    @property
    def has_density(self) -> bool:
        return any(map(is_density, self.columns))

    def laws(self, order: int = 0, cuts: Sequence[Interval] | None = None) -> tuple[Law, Law]:
        """The side as weighted points, by a fine and a coarse rule, with densities cut to `cuts`.

        It is refused if it lacks moments of this order.
        """
        if self.joint is not None:
            return [_factor(self.joint)], [_factor(self.joint)]
        pairs = self._uncut if cuts is None else list(map(_factors, self.columns, cuts))
        for column, pair in zip(self.columns, pairs, strict=True):
            unbounded = is_density(column) and np.isinf(extent(column)).any()
            if order and unbounded and not has_moments(*pair, order):
                raise InputError(
                    f"{marginals_text([column])} has a moment of order {order} that is infinite "
                    "or too heavy-tailed to integrate; use another metric or a lower order"
                )
        return [fine for fine, _ in pairs], [coarse for _, coarse in pairs]

    @cached_property
    def _uncut(self) -> list[tuple[Factor, Factor]]:
        return [_factors(column, (-math.inf, math.inf)) for column in self.columns]


def is_density(column: object) -> bool:
    return not isinstance(column, Discrete | Lattice)


def listed(column: Any) -> Any:
    """A column as a Discrete or a density."""
    return column.atoms if isinstance(column, Lattice) else column


def extent(column: Any) -> Interval:
    """The smallest interval that holds all the mass of a column."""
    if isinstance(column, Discrete):
        return float(column.points.min()), float(column.points.max())
    if isinstance(column, MaxEntDensity):
        return column.support
    if isinstance(column, Lattice):
        return column.low, column.high
    low, high = column.support()
    return float(low), float(high)


def read_sides(
    p: object, q: object, options: ReadOptions
) -> tuple[Operand, Operand, tuple[str, ...]]:
    """The source, the target and the names of their columns."""
    known = [given_side(value) for value in (p, q)]
    sampled = [index for index, side in enumerate(known) if side is None]
    tables = open_tables([(p, q)[i] for i in sampled], options, names=[ROLES[i] for i in sampled])
    if not tables:
        options.refuse_without_tables()
    d = common_dimension([len(each.columns) for each in (*known, *tables) if each is not None])
    long_integers = tables[0].long_integers if tables else LongIntegers()
    for role, value in zip(ROLES, (p, q), strict=True):
        if isinstance(value, Discrete) and value._long_points is not None:
            ends = np.array([value.points.min(axis=0), value.points.max(axis=0)]).reshape(2, d)
            long_integers.check(ArraySource(role, value._long_points), range(d), ends)
    samples = map(_sample, tables)
    source, target = (side or next(samples) for side in known)
    return source, target, tables[0].columns if tables else default_names(d)


def given_side(value: object) -> Operand | None:
    """The side for a distribution, or None for a sample."""
    if isinstance(value, Discrete):
        if value.weights is not None and not (held := value.weights > 0).all():
            value = Discrete(value.points[held], value.weights[held])
        return _of_rows("a discrete distribution", value)
    if (columns := marginals(value, discrete=True)) is None:
        return None
    lines = [Lattice(c) if isinstance(c, SciPyDistribution) and c.discrete else c for c in columns]
    return Operand(marginals_text(columns), lines)


def _sample(table: Columns) -> Operand:
    blocks, dropped = zip(*table.scan(), strict=True)
    rows = np.concatenate(blocks)
    seen = RunningMoments(UnitMap.linear(np.column_stack([rows.min(0), rows.max(0)])), 1)
    for block in blocks:
        seen.update(block)
    summary = seen.summary(table.name, table.columns, dropped=sum(dropped), left_out=table.left_out)
    label = "a sample" if table.name in ROLES else os.path.basename(table.name)
    return _of_rows(label, Discrete(rows), " ".join([summary.describe(), *table.notes]))


def _of_rows(label: str, rows: Discrete, note: str | None = None) -> Operand:
    return Operand(label, [rows.column(j) for j in range(rows.d)], rows, note)


def _factor(atoms: Discrete) -> Factor:
    return Factor(atoms.points.reshape(-1, atoms.d), atoms.masses)


def _factors(column: Any, cut: Interval) -> tuple[Factor, Factor]:
    return density_factors(column, cut) if is_density(column) else (_factor(listed(column)),) * 2


@dataclass(frozen=True)
class DistanceSettings:
    """The options of `distance` and `distances`, with their defaults."""

    m: int = 5
    support: SupportLike | None = None
    density: str = "maxent"
    bins: int = 20
    kernel: str = "gaussian"
    bandwidth: float | None = None
    degree: int = 2
    cross_moments: bool = False
    f: Callable[[Floats], Floats] | None = None

    def __post_init__(self) -> None:
        for name, most in ("m", _LARGEST_ORDER), ("degree", _LARGEST_ORDER), ("bins", 1_000_000):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))
        one_of("density model", self.density, ("maxent", "histogram", "atoms"))
        one_of("kernel", self.kernel, ("gaussian", "linear", "polynomial"))
        if self.bandwidth is not None:
            object.__setattr__(
                self, "bandwidth", real_number("bandwidth", self.bandwidth, POSITIVE)
            )
        if self.f is not None and not callable(self.f):
            raise InputError("`f=` must be a convex function of an array, with f(1) = 0")


@dataclass(frozen=True)
class Comparison:
    """Two sides that have been read, and a function that measures a named metric between them."""

    source: str
    target: str
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    measure: Callable[[str], Distance]


@dataclass(frozen=True, eq=False)
class Problem:
    p: Operand
    q: Operand
    columns: tuple[str, ...]
    settings: DistanceSettings

    @cached_property
    def supports(self) -> list[Interval | None]:
        """The declared supports, else the range of the bounded sides, else None."""
        if self.settings.support is not None:
            return [*column_supports(self.settings.support, len(self.columns))]
        supports: list[Interval | None] = []
        for pair in zip(self.p.columns, self.q.columns, strict=True):
            ends = [end for own in map(extent, pair) if np.isfinite(own).all() for end in own]
            supports.append((min(ends), max(ends)) if ends else None)
        return supports

    def refuse_points_outside(self, j: int) -> None:
        """For the metrics that would move the points of column j to the ends of its support."""
        low, high = self.supports[j] or (-math.inf, math.inf)
        for role, side in zip(ROLES, (self.p, self.q), strict=True):
            if isinstance(column := side.columns[j], Discrete) and (
                outside := np.count_nonzero((column.points < low) | (column.points > high))
            ):
                raise InputError(
                    f"{role} has {outside:,} of {len(column.points):,} values of "
                    f"{self.columns[j]!r} outside the support ({low:.15g} to {high:.15g}); {WIDEN}"
                )

    def support_text(self) -> str:
        """The supports, for a method's description."""
        first = self.supports[0]
        if first is not None and len(set(self.supports)) == 1:
            return f"[{first[0]:.10g}, {first[1]:.10g}]"
        return "each column's " + ("range" if self.settings.support is None else "support")
