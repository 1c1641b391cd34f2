"""From tables and sketches to their moments on a common unit map."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from momentbounds.api.inputs import ReadOptions, open_source, open_tables
from momentbounds.core.errors import InputError
from momentbounds.core.validate import one_of
from momentbounds.numeric.moments import RunningMoments, SampleSummary
from momentbounds.numeric.sketch import MomentSketch
from momentbounds.numeric.sketch_checks import is_linear, map_difference
from momentbounds.numeric.sketch_file import is_sketch_path
from momentbounds.numeric.unit_map import Support, UnitMap, column_supports
from momentbounds.tables.table import Source, Table, choose_columns, default_names

MAPPED_UNITS = (
    "Results are in mapped units: the sketch's quantile map takes each column to [0, 1]. "
    "For the columns' own units, make the sketch with `support=`."
)


def load_sketch(source: object) -> MomentSketch | None:
    """`source` as a sketch, or None if it is neither a sketch nor the path of one."""
    if isinstance(source, str | os.PathLike) and is_sketch_path(source):
        return MomentSketch.load(source)
    return source if isinstance(source, MomentSketch) else None


def is_sketch(source: object) -> bool:
    """Whether `load_sketch` would take `source` for a sketch."""
    is_path = isinstance(source, str | os.PathLike)
    return is_sketch_path(cast(str, source)) if is_path else isinstance(source, MomentSketch)


def source_name(source: object, otherwise: str) -> str:
    """What messages call a source."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def open_like(source: object, columns: tuple[str, ...], options: ReadOptions, name: str) -> Table:
    """A table with a sketch's columns, matched by name or, where names are lacking, in order."""
    options = replace(options, columns=None)
    opened = open_source(source, name, options)
    named = columns != default_names(len(columns)) or set(columns) <= set(opened.names)
    pattern = Table(cast(Source, _Names("the sketch", named)), (), columns, {}, False)
    return choose_columns(opened, options, pattern)


@dataclass(frozen=True)
class _Names:
    """All that matching columns asks of the table to match."""

    name: str
    has_header: bool


def read_samples(
    sources: Sequence[object],
    names: Sequence[str],
    options: ReadOptions,
    *,
    m: int,
    support: Support | None,
) -> tuple[UnitMap, list[SampleSummary]]:
    """Like `summarise`, for tables and sketches. A sketch imposes its map and columns."""
    sketched = {}
    for i, source in enumerate(sources):
        if (sketch := load_sketch(source)) is not None:
            sketched[i] = _chosen(sketch, source_name(source, names[i]), options, m)
    if not sketched:
        return summarise(open_tables(sources, options, names=names), m=m, support=support)
    (unit_map, first), *others = sketched.values()
    for other_map, other in others:
        if difference := map_difference(first.columns, unit_map, other.columns, other_map):
            raise InputError(
                f"{first.name} and {other.name} cannot be compared: {difference}; "
                "sketch one with `like=` the other"
            )
    if support is not None and (
        UnitMap.linear(column_supports(support, len(first.columns))) != unit_map
    ):
        raise InputError(f"{first.name} has its own map, which cannot change; omit `support=`")
    return unit_map, [
        sketched[i][1]
        if i in sketched
        else _summary(open_like(source, first.columns, options, names[i]), unit_map, m)
        for i, source in enumerate(sources)
    ]


def shown_supports(unit_map: UnitMap) -> tuple[tuple[float, float], ...]:
    """The intervals that results refer to: in mapped units unless the map is linear."""
    return unit_map.supports if is_linear(unit_map) else ((0.0, 1.0),) * len(unit_map.knots)


def refuse_mapped_units(unit_map: UnitMap) -> None:
    """For a comparison with a distribution, which is in the columns' own units."""
    if not is_linear(unit_map):
        raise InputError(
            "a sketch with a quantile map cannot be compared with a distribution; "
            "make the sketch with `support=`"
        )


def _chosen(
    sketch: MomentSketch, name: str, options: ReadOptions, m: int
) -> tuple[UnitMap, SampleSummary]:
    if m > 2 * sketch.m:
        raise InputError(
            f"{name} holds moments to order {2 * sketch.m}, not {m}; lower `m=`, or sketch again"
        )
    named = [options.columns] if isinstance(options.columns, str) else options.columns
    spelt = {column.casefold(): column for column in sketch.columns}
    wanted = (
        c if c in sketch.columns else spelt.get(c.casefold(), c) for c in map(str, named or ())
    )
    columns = tuple(dict.fromkeys(one_of("column", c, sketch.columns) for c in wanted))
    position = {column: j for j, column in enumerate(sketch.columns)}
    at = [position[column] for column in columns or sketch.columns]
    whole, (knots, levels) = sketch.summary(name), (sketch.unit_map.knots, sketch.unit_map.levels)
    parts = {key: getattr(whole, key)[at] for key in ("minimum", "maximum", "below", "above")}
    parts |= {key: getattr(whole, key)[at, :m] for key in ("legendre", "central")}
    unit_map = UnitMap(tuple(knots[j] for j in at), tuple(levels[j] for j in at))
    return unit_map, replace(whole, columns=columns or sketch.columns, **parts)


def summarise(
    tables: Sequence[Table], *, m: int, support: Support | None = None
) -> tuple[UnitMap, list[SampleSummary]]:
    """Moments of order 1..m of tables with the same columns, and the linear map that they share.

    `support` is one (low, high) or one per column. Without it, an extra pass finds the pooled
    minimum and maximum.
    """
    if support is None:
        unit_map = UnitMap.linear(_pooled_range(tables))
    else:
        unit_map = UnitMap.linear(column_supports(support, len(tables[0].columns)))
    return unit_map, [_summary(table, unit_map, m) for table in tables]


def _pooled_range(tables: Sequence[Table]) -> Support:
    d = len(tables[0].columns)
    low, high = np.full(d, np.inf), np.full(d, -np.inf)
    for table in tables:
        for block in table.blocks():
            low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    return np.column_stack([low, high])


def _summary(table: Table, unit_map: UnitMap, m: int) -> SampleSummary:
    moments = RunningMoments(unit_map, m)
    dropped = 0
    for block, missing in table.scan():
        moments.update(block)
        dropped += missing
    return moments.summary(table.name, table.columns, dropped=dropped, left_out=table.left_out)
