"""What a distance is asked of, and what it answers: two sides, the options, and the result."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Result, Table, remark_blocks
from momentbounds.core.validate import POSITIVE, one_of, real_number, whole_number
from momentbounds.metrics.discrete import Discrete
from momentbounds.metrics.distributions import (
    LINE,
    Distribution,
    Factor,
    Interval,
    Lattice,
    density_factors,
    has_moments,
    marginals,
)
from momentbounds.moments.running import RunningMoments, SampleSummary
from momentbounds.moments.samples import WIDEN, is_sketch, read_samples, refuse_mapped_units
from momentbounds.moments.unit_map import SupportLike, UnitMap, column_supports
from momentbounds.numeric.divergences import DivergenceGenerator
from momentbounds.tables.formats import ArraySource
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import default_names
from momentbounds.tables.table import ROLES, LongIntegers, open_tables
from momentbounds.tables.table import Table as Columns

LARGEST_ORDER = 16
_METRICS_ACROSS = 6
_COLUMNS_SHOWN = 20

Kind = Literal["exact", "numerical", "estimated"]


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
    f: Callable[[Floats], Floats] | DivergenceGenerator | None = None

    def __post_init__(self) -> None:
        for name, most in ("m", LARGEST_ORDER), ("degree", LARGEST_ORDER), ("bins", 1_000_000):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))
        one_of("density model", self.density, ("maxent", "histogram", "atoms"))
        one_of("kernel", self.kernel, ("gaussian", "linear", "polynomial"))
        if self.bandwidth is not None:
            object.__setattr__(
                self, "bandwidth", real_number("bandwidth", self.bandwidth, POSITIVE)
            )
        if not (callable(self.f) or isinstance(self.f, DivergenceGenerator | None)):
            raise InputError("`f=` must be a convex function of an array, with f(1) = 0")


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two things compared: points with weights, independent marginals, or moments.

    Attributes:
        columns: A `Discrete` or a `Distribution` with a density each. A summary has none.
        joint: The rows, if there are any.
        note: What was read to get a sample.
        summary: The moments of a sketch, or of a table that is known by its moments alone.
    """

    label: str
    columns: Sequence[Any] = ()
    joint: Discrete | None = None
    note: str | None = None
    summary: SampleSummary | None = None

    @property
    def is_sample(self) -> bool:
        return self.note is not None

    @property
    def has_density(self) -> bool:
        return any(isinstance(column, Distribution) for column in self.columns)

    def laws(self, order: int = 0, cuts: Sequence[Interval] | None = None) -> list[Any]:
        """The side as a `Law` by a fine and a coarse rule, with densities cut to `cuts`.

        It is refused if it lacks moments of this order. A summary stands for itself.
        """
        if self.summary is not None:
            return [self.summary] * 2
        if self.joint is not None:
            return [[factor] for factor in _factors(self.joint)]
        pairs = self._uncut if cuts is None else list(map(_factors, self.columns, cuts))
        for column, (fine, coarse) in zip(self.columns, pairs, strict=True):
            unbounded = isinstance(column, Distribution) and np.isinf(extent(column)).any()
            if order and unbounded and not has_moments(fine, coarse, order):
                raise InputError(
                    f"{column} has a moment of order {order} that is infinite "
                    "or too heavy-tailed to integrate; use another metric or a lower order"
                )
        return list(zip(*pairs, strict=True))

    @cached_property
    def _uncut(self) -> list[list[Factor]]:
        return list(map(_factors, self.columns))


def _factors(column: Discrete | Distribution, cut: Interval = LINE) -> list[Factor]:
    if isinstance(column, Distribution):
        return density_factors(column, cut)
    return [Factor(column.points.reshape(-1, column.d), column.masses)] * 2


def extent(column: Discrete | Distribution) -> Interval:
    """The smallest interval that holds all the mass of a column."""
    if isinstance(column, Distribution | Lattice):
        return column.low, column.high
    return float(column.points.min()), float(column.points.max())


@dataclass(frozen=True, eq=False)
class Problem:
    """Two sides that have been read. `supports` has None for a column that neither side bounds."""

    p: Side
    q: Side
    columns: tuple[str, ...]
    supports: Sequence[Interval | None]
    settings: DistanceSettings
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls, p: object, q: object, settings: DistanceSettings, options: ReadOptions
    ) -> "Problem":
        """The supports are a sketch's, else those declared, else the range of the bounded sides."""
        known = [given_side(value) for value in (p, q)]
        if is_sketch(p) or is_sketch(q):
            sides, columns, unit_map, notes = read_summaries(
                (p, q), known, options, m=settings.m, support=settings.support
            )
            return cls(sides[0], sides[1], columns, unit_map.supports, settings, notes)
        source, target, columns = _read_rows((p, q), known, options)
        supports: list[Interval | None] = []
        if settings.support is not None:
            supports += column_supports(settings.support, len(columns))
        else:
            for pair in zip(source.columns, target.columns, strict=True):
                ends = [end for own in map(extent, pair) if np.isfinite(own).all() for end in own]
                supports.append((min(ends), max(ends)) if ends else None)
        notes = tuple(side.note for side in (source, target) if side.note)
        notes += options.unused(x for x, side in zip((p, q), known, strict=True) if side is None)
        return cls(source, target, columns, supports, settings, notes)

    @property
    def sketched(self) -> bool:
        return self.p.summary is not None or self.q.summary is not None

    @property
    def has_density(self) -> bool:
        return self.p.has_density or self.q.has_density

    def refuse_points_outside(self, j: int) -> None:
        """For the metrics that would move the points of column j to the ends of its support."""
        low, high = self.supports[j] or LINE
        for role, side in zip(ROLES, (self.p, self.q), strict=True):
            if type(column := side.columns[j]) is Discrete and (
                outside := np.count_nonzero((column.points < low) | (column.points > high))
            ):
                raise InputError(
                    f"{role} has {outside:,} of {len(column.points):,} values of "
                    f"{self.columns[j]!r} outside the support ({low:.15g} to {high:.15g}); {WIDEN}"
                )

    def support_text(self) -> str:
        """The supports, for a method's description."""
        if self.sketched:
            return "the sketch's map"
        first = self.supports[0]
        if first is not None and len(set(self.supports)) == 1:
            return f"[{first[0]:.10g}, {first[1]:.10g}]"
        return "each column's " + ("range" if self.settings.support is None else "support")


def given_side(value: object, *, discrete: bool = True) -> Side | None:
    """The side for a distribution, which must have a density unless `discrete`. Else None."""
    if isinstance(value, Discrete) and discrete:
        if value.weights is not None and not (held := value.weights > 0).all():
            value = Discrete(value.points[held], value.weights[held])
        return _of_rows("a discrete distribution", value)
    if (columns := marginals(value, discrete=discrete)) is None:
        return None
    return Side(" x ".join(map(str, columns)), [Lattice(c) if c.discrete else c for c in columns])


def read_summaries(
    inputs: Sequence[object],
    known: Sequence[Side | None],
    options: ReadOptions,
    *,
    m: int,
    support: SupportLike | None,
) -> tuple[list[Side], tuple[str, ...], UnitMap, tuple[str, ...]]:
    """Both sides, with summaries for those not `known`; their columns, their map and notes."""
    sources = {ROLES[i]: inputs[i] for i, side in enumerate(known) if side is None}
    unit_map, samples, notes = read_samples(
        list(sources.values()), list(sources), options, m=m, support=support
    )
    common_dimension([len(each.columns) for each in (*known, *samples) if each is not None])
    if any(known):
        refuse_mapped_units(unit_map)
    summarised = (
        Side(_label(sample.name, "a sketch" if is_sketch(source) else "a sample"), summary=sample)
        for sample, source in zip(samples, sources.values(), strict=True)
    )
    notes += options.unused(source for source in sources.values() if not is_sketch(source))
    return [side or next(summarised) for side in known], samples[0].columns, unit_map, notes


def _read_rows(
    inputs: Sequence[object], known: Sequence[Side | None], options: ReadOptions
) -> tuple[Side, Side, tuple[str, ...]]:
    """Both sides, with rows for those not `known`, and the names of their columns."""
    sources = {ROLES[i]: inputs[i] for i, side in enumerate(known) if side is None}
    tables = open_tables(list(sources.values()), options, names=list(sources))
    if not tables:
        options.refuse_without_tables()
    d = common_dimension([len(each.columns) for each in (*known, *tables) if each is not None])
    long_integers = tables[0].long_integers if tables else LongIntegers()
    for role, value in zip(ROLES, inputs, strict=True):
        if isinstance(value, Discrete) and value._long_points is not None:
            ends = np.array([value.points.min(axis=0), value.points.max(axis=0)]).reshape(2, d)
            long_integers.check(ArraySource(role, value._long_points), range(d), ends)
    samples = map(_sample, tables)
    source, target = (side or next(samples) for side in known)
    return source, target, tables[0].columns if tables else default_names(d)


def _sample(table: Columns) -> Side:
    blocks, dropped = zip(*table.scan(), strict=True)
    rows = np.concatenate(blocks)
    seen = RunningMoments(UnitMap.linear(np.column_stack([rows.min(0), rows.max(0)])), 1)
    seen.update(rows)
    summary = seen.summary(table.name, table.columns, dropped=sum(dropped), left_out=table.left_out)
    note = " ".join([summary.describe(), *table.notes])
    return _of_rows(_label(table.name, "a sample"), Discrete(rows), note)


def _of_rows(label: str, rows: Discrete, note: str | None = None) -> Side:
    return Side(label, [rows.column(j) for j in range(rows.d)], rows, note)


def _label(name: str, kind: str) -> str:
    return kind if name in ROLES else os.path.basename(name)


def common_dimension(counts: Collection[int]) -> int:
    """The number of columns, on which both sides must agree."""
    if min(counts) != max(counts):
        raise InputError(
            f"one side has d = {min(counts)} and the other d = {max(counts)}; "
            "give one density per column, or choose columns with `columns=`"
        )
    return min(counts)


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
        names, title = list(group[0].per_column), "column"
        if len(names) > _COLUMNS_SHOWN:
            title = f"top {_COLUMNS_SHOWN} of {len(names):,} columns"
            names = sorted(names, key=group[0].per_column.__getitem__, reverse=True)
        header = (title, *(each.metric for each in group))
        rows = [
            (name, *(f"{each.per_column[name]:.5g}" for each in group))
            for name in names[:_COLUMNS_SHOWN]
        ]
        tables.append(Table(header, rows, "l" + "r" * len(group)))
    return tables
