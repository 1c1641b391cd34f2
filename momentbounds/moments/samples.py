"""Tables and sketches as arguments, and their moments on a common unit map."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import counted
from momentbounds.core.validate import one_of
from momentbounds.moments.running import RunningMoments, SampleSummary
from momentbounds.moments.sketch import MomentSketch, map_difference
from momentbounds.moments.unit_map import SupportLike, UnitMap, column_supports, is_linear
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Names, Source, spelling
from momentbounds.tables.table import (
    Table,
    choose_columns,
    open_source,
    open_tables,
    sketch_pattern,
)

MAPPED_UNITS = (
    "Results are in mapped units: the sketch's quantile map takes each column to [0, 1]. "
    "For the columns' own units, make the sketch with `support=`."
)
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:')
WIDEN = "widen `support=`, omit it, or remove those rows"
_SKETCH_AGAIN = (
    "the sketch's map",
    "sketch again with a `support=` that covers all rows, or use bracket",
)


def load_sketch(source: Any) -> MomentSketch | None:
    """`source` as a sketch, or None if it is neither a sketch nor the path of one."""
    if isinstance(source, MomentSketch):
        return source
    return MomentSketch.load(source) if is_sketch(source) else None


def is_sketch(source: object) -> bool:
    """Whether this is a sketch, or a file meant as one by its suffix or its start as a JSON object.

    Rows saved as JSON, in a list or one to a line, are not.
    """
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, MomentSketch)
    suffix = Path(source).suffix.lower()
    named = suffix in (".json", ".sketch")
    if suffix in (".jsonl", ".ndjson") or not os.path.isfile(source):
        return named
    with open(source, "rb") as file:
        start = file.read(1 << 20)
    rows = re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{[^\n]*\}\s*\n\s*\{)", start)
    return not rows and (named or bool(_JSON_OBJECT.match(start)))


def source_name(source: object, otherwise: str) -> str:
    """What messages call a source."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def with_sketch_columns(source: Source, columns: tuple[str, ...], options: ReadOptions) -> Table:
    """A table with a sketch's columns, matched by name or, where names are lacking, in order."""
    like = sketch_pattern(columns, source)
    return choose_columns(source, replace(options, columns=None), like).for_moments()


def read_samples(
    sources: Sequence[object],
    names: Sequence[str],
    options: ReadOptions,
    *,
    m: int,
    support: SupportLike | None,
) -> tuple[UnitMap, list[SampleSummary], tuple[str, ...]]:
    """Like `summarise`, for tables and sketches, and with the notes that a report should show.

    A sketch imposes its map and columns. Values beyond a linear map are refused.
    """
    sketched = {}
    for i, source in enumerate(sources):
        if (sketch := load_sketch(source)) is not None:
            sketched[i] = _chosen(sketch, source_name(source, names[i]), options, m)
    if sketched:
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
        tables, samples = [], []
        for i, source in enumerate(sources):
            if i in sketched:
                samples.append(_unclipped(sketched[i][1], unit_map, *_SKETCH_AGAIN))
            else:
                opened = open_source(source, names[i], options)
                tables.append(with_sketch_columns(opened, first.columns, options))
                samples.append(summary_within(tables[-1], unit_map, m, _SKETCH_AGAIN))
    else:
        tables = open_tables(sources, options, names=names)
        unit_map, samples = summarise(tables, m=m, support=support)
    notes = [sample.describe() for sample in samples]
    notes += [note for table in tables for note in table.notes]
    return unit_map, samples, (*notes, *(() if is_linear(unit_map) else (MAPPED_UNITS,)))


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
    known = Names(sketch.columns)
    wanted = (spelling(known, column) for column in options.column_names or ())
    columns = tuple(dict.fromkeys(one_of("column", c, sketch.columns) for c in wanted))
    position = {column: j for j, column in enumerate(sketch.columns)}
    at = [position[column] for column in columns or sketch.columns]
    whole, (knots, levels) = sketch.summary(name), (sketch.unit_map.knots, sketch.unit_map.levels)
    parts = {key: getattr(whole, key)[at] for key in ("minimum", "maximum", "below", "above")}
    parts |= {key: getattr(whole, key)[at, :m] for key in ("legendre", "central")}
    unit_map = UnitMap(tuple(knots[j] for j in at), tuple(levels[j] for j in at))
    return unit_map, replace(whole, columns=columns or sketch.columns, **parts)


def summarise(
    tables: Sequence[Table], *, m: int, support: SupportLike | None = None
) -> tuple[UnitMap, list[SampleSummary]]:
    """Moments of order 1..m of tables with the same columns, and the linear map that they share.

    `support` is one (low, high) or one per column. Without it, an extra pass finds the pooled
    minimum and maximum. Values beyond it are refused.
    """
    tables = [table.for_moments() for table in tables]
    if support is None:
        unit_map = UnitMap.linear(pooled_range(tables))
    else:
        unit_map = UnitMap.linear(column_supports(support, len(tables[0].columns)))
    return unit_map, [summary_within(table, unit_map, m) for table in tables]


def _unclipped(sample: SampleSummary, unit_map: UnitMap, extent: str, remedy: str) -> SampleSummary:
    """Results on a linear map are in the columns' own units, which clipping would falsify."""
    beyond = sample.below + sample.above
    if beyond.any() and is_linear(unit_map):
        j = int(beyond.argmax())
        (low, high), rows = unit_map.supports[j], counted(sample.rows, "row")
        raise InputError(
            f"column {sample.columns[j]!r} of {sample.name} runs from {sample.minimum[j]:.15g} to "
            f"{sample.maximum[j]:.15g}, with {beyond[j]:,} of {rows} outside "
            f"{extent} ({low:.15g} to {high:.15g}); {remedy}"
        )
    return sample


def pooled_range(tables: Sequence[Table]) -> Floats:
    """The least and the greatest value of each column, in a row for each."""
    d = len(tables[0].columns)
    low, high = np.full(d, np.inf), np.full(d, -np.inf)
    for table in tables:
        for block in table.blocks():
            low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    return np.column_stack([low, high])


def summary_within(
    table: Table, unit_map: UnitMap, m: int, advice: tuple[str, str] = ("the support", WIDEN)
) -> SampleSummary:
    """One pass over a table, all of whose values must lie within a linear map."""
    moments, dropped = RunningMoments(unit_map, m), 0
    for block, missing in table.scan():
        moments.update(block)
        dropped += missing
    sample = moments.summary(table.name, table.columns, dropped=dropped, left_out=table.left_out)
    return _unclipped(sample, unit_map, *advice)
