"""The one place where paths, arrays and frames become named, checked blocks of numbers."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from momentbounds.core.arrays import LONG, Floats, refuse_blurred
from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import frame_source, reading
from momentbounds.tables.delimited import TextSource
from momentbounds.tables.formats import ArraySource, parquet_source, workbook_source
from momentbounds.tables.options import PipedTable, ReadOptions, file_format
from momentbounds.tables.source import (
    SAVED_INDEX,
    PartitionedSource,
    Source,
    default_names,
    find_column,
    is_dask,
    listed_names,
    no_rows,
)

_INTEGER = r"^(?P<digits>[+-]?(?:\d{1,308}|\d{1,3}(?:[^\d]\d{3}){5,100}))(?:[.,]0*)?$"
_NEGLIGIBLE = 1e-9  # the spacing of floats, as a share of the column's range
_MOST_REMEMBERED = 200_000
ROLES = ("the source", "the target")


@dataclass
class LongIntegers:
    """Shared by tables that are compared, because two values may merge across them.

    With `moments_only`, values may merge if the column's range is so wide that no moment shows it.
    """

    moments_only: bool = False
    _seen: dict[int, list[tuple[Source, int]]] = field(default_factory=dict)

    def check(self, source: Source, positions: Sequence[int], ends: Floats) -> None:
        """`ends` holds the columns' minima, then their maxima. Short numbers cost no reading."""
        sizes = np.abs(ends).max(axis=0)
        for j in np.flatnonzero((sizes >= LONG) & np.isfinite(sizes)).tolist():
            span = float(ends[1, j]) - float(ends[0, j])
            if self.moments_only and sizes[j] * 2.0**-52 <= _NEGLIGIBLE * span:
                continue
            columns = self._seen.setdefault(j, [])
            if not any(other is source for other, _ in columns):
                self._refuse([*columns, (source, positions[j])])
                columns.append((source, positions[j]))

    def _refuse(self, columns: Sequence[tuple[Source, int]]) -> None:
        rounded = [any(float(n) != n for n in _written(*column)) for column in columns]
        if not any(rounded):
            return
        parts = (
            _written(*column) if is_rounded else _as_read(*column)
            for column, is_rounded in zip(columns, rounded, strict=True)
        )
        tables = " and ".join(source.name for source, _ in columns)
        source, position = columns[-1]
        name = f"{tables}, column {source.names[position]!r}"
        most = _MOST_REMEMBERED if self.moments_only else np.inf
        refuse_blurred(chain.from_iterable(parts), name, most=most)


def _written(source: Source, position: int) -> Iterator[int]:
    for (cells,) in source.texts([position]):
        found = pc.extract_regex(cells, _INTEGER).drop_null()
        for digits in found.field(0).unique().to_pylist():
            yield int(digits if digits.isdecimal() else re.sub(r"[^\d-]", "", digits))


def _as_read(source: Source, position: int) -> Iterator[int]:
    for block in source.numbers([position]):
        yield from map(int, np.unique(block[np.isfinite(block) & (np.abs(block) >= LONG)]))


class NoCompleteRowsError(InputError):
    """Dropping the rows with a missing value has left none."""


@dataclass
class Pattern(Source):
    """The columns that a table is to have. They are matched by name if both sides have names."""

    long_integers: LongIntegers = field(default_factory=LongIntegers, compare=False)


@dataclass(frozen=True)
class Table:
    """Numeric columns that can be read any number of times, in constant memory."""

    source: Source
    positions: tuple[int, ...]
    columns: tuple[str, ...]
    left_out: Mapping[str, str]
    drop_missing: bool
    #: Says so if the columns were matched to another table's by position.
    notes: tuple[str, ...] = ()
    long_integers: LongIntegers = field(default_factory=LongIntegers, compare=False)

    @property
    def name(self) -> str:
        """What messages and reports call the table."""
        return self.source.name

    @property
    def pattern(self) -> Pattern:
        """What another table needs in order to be compared with this one."""
        named = self.source.has_header
        return Pattern(self.name, self.columns, self.long_integers, has_header=named)

    def blocks(self) -> Iterator[Floats]:
        """Finite float64 arrays of shape (rows, d). There is at least one, and none is empty."""
        return (block for block, _ in self.scan() if len(block))

    def scan(self) -> Iterator[tuple[Floats, int]]:
        """Each block, possibly empty, with the number of rows that were dropped from it."""
        seen = kept = 0
        ends = np.full((2, len(self.positions)), [[np.inf], [-np.inf]])
        for block in self.source.numbers(self.positions):
            complete = block
            if not -LONG < block.min() <= block.max() < LONG:  # also if a value is missing
                complete = self._complete_rows(block, seen)
                ends[0] = np.minimum(ends[0], complete.min(axis=0, initial=np.inf))
                ends[1] = np.maximum(ends[1], complete.max(axis=0, initial=-np.inf))
            seen += len(block)
            kept += len(complete)
            yield complete, len(block) - len(complete)
        if not seen:
            raise no_rows(self.name)
        if not kept:
            raise no_complete_rows(self.name)
        self.long_integers.check(self.source, self.positions, ends)

    def for_moments(self) -> "Table":
        """The same table, for a caller to whom it does not matter whether values stay distinct."""
        self.long_integers.moments_only = True
        return self

    def _complete_rows(self, block: Floats, rows_before: int) -> Floats:
        finite = np.isfinite(block)
        if finite.all():
            return block
        refused = np.isinf(block) if self.drop_missing else ~finite
        if not refused.any():
            return np.asfortranarray(block[finite.all(axis=1)])
        row, column = np.argwhere(refused)[0]
        cell = self.source.address(self.positions[column], rows_before + row)
        if np.isinf(block[row, column]):
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        raise InputError(f"{cell} is missing; pass `drop_missing=` to leave such rows out")


def no_complete_rows(name: str) -> NoCompleteRowsError:
    """The error for a table that loses all its rows to missing values."""
    return NoCompleteRowsError(
        f"{name}: every row has a missing value; pick other columns with `columns=`"
    )


def sketch_pattern(columns: tuple[str, ...], source: Source) -> Pattern:
    """A sketch's x1, x2, ... are made-up names, unless `source` has columns that are so called."""
    shared = source.has_header and set(columns) <= set(source.names)
    named = shared or columns != default_names(len(columns))
    return Pattern("the sketch", columns, has_header=named)


def choose_columns(source: Source, options: ReadOptions, like: Pattern | None = None) -> Table:
    """The columns of `like` if given, else those named in the options, else all numeric ones."""
    named = options.column_names
    left_out: dict[int, str] = {}
    by_position = like is not None and like.has_header and not source.has_header
    if named is not None and not by_position:
        positions = [find_column(source, name) for name in named]
    else:
        left_out = source.non_numeric() | dict.fromkeys(source.index_positions, SAVED_INDEX)
        positions = [i for i in range(len(source.names)) if i not in left_out]
        if not positions:
            raise InputError(
                f"{source.name} has no numeric column among {listed_names(source.names)}; "
                "check the file, or pass `delimiter=` if its fields were not split"
            )
        if like is not None:
            numeric, positions = positions, _match(source, positions, like)
            left_out |= dict.fromkeys(set(numeric) - set(positions), f"not used in {like.name}")
    names = tuple(source.names[i] for i in positions)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source.name}: column {repeated[0]!r} occurs twice; "
            "rename one, or name each column once in `columns=`"
        )
    reasons = {source.names[i]: left_out[i] for i in sorted(left_out.keys() - set(positions))}
    columns = names if like is None else tuple(like.names)
    notes = () if like is None else position_notes(like, source)
    shared = LongIntegers() if like is None else like.long_integers
    return Table(source, tuple(positions), columns, reasons, options.drop_missing, notes, shared)


def position_notes(first: Source, second: Source) -> tuple[str, ...]:
    """What a report should say if only one of two tables names its columns."""
    if first.has_header == second.has_header:
        return ()
    bare, headed = (first, second) if second.has_header else (second, first)
    return (f"Matched by position: {headed.name} has column names and {bare.name} has none.",)


def _match(source: Source, numeric: list[int], like: Pattern) -> list[int]:
    if source.has_header and like.has_header:
        return [find_column(source, name) for name in like.names]
    if len(numeric) != len(like.names):
        raise InputError(
            f"{like.name} has {len(like.names)} numeric columns and {source.name} has "
            f"{len(numeric)}; without names they are matched in order, so give both the same"
        )
    return numeric


def open_tables(
    sources: Sequence[object],
    options: ReadOptions | None = None,
    *,
    names: Sequence[str] | None = None,
) -> list[Table]:
    """Open several tables, all with the columns of the first, in its order.

    Columns are matched by name in any letter case, or by position if a table has no names.
    `names` is what to call the sources that are not files.
    """
    options = options or ReadOptions()
    names = names or [f"sample {i + 1}" for i in range(len(sources))]
    tables: list[Table] = []
    for source, name in zip(sources, names, strict=True):
        like = tables[0].pattern if tables else None
        tables.append(choose_columns(open_source(source, name, options), options, like))
    return tables


def open_source(source: Any, name: str, options: ReadOptions) -> Source:
    """Every column of a table, numeric or not. `name` is what to call it unless it is a file."""
    if isinstance(source, str | os.PathLike):
        return _file_source(os.fspath(source), options)
    if is_dask(source):
        return PartitionedSource(source, name, partial(open_source, options=options))
    if isinstance(source, Mapping) or hasattr(source, "columns") or hasattr(source, "to_frame"):
        with reading(name, TypeError, OverflowError):
            return frame_source(source, name, options)
    return ArraySource(name, source)


def _file_source(name: str, options: ReadOptions) -> Source:
    """Open a local file by its extension; an unknown one is taken for delimited text."""
    path = Path(name.copy if isinstance(name, PipedTable) else os.path.expanduser(name))
    kind, suffix = file_format(path), path.suffix.lower()
    with reading(name):
        if (name and path.is_dir()) or (kind == "parquet" and path.is_file()):
            return parquet_source(path, name, options)
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{name} {problem}; give the path of a table file")
        if kind == "archive":
            raise InputError(f"{name}: {suffix} files of this kind are not read; unpack it first")
        if kind == "unread":
            raise InputError(f"{name}: {suffix} files are not read; save it as CSV, Parquet or npy")
        if kind == "array":
            return ArraySource(name, np.lib.format.open_memmap(path, mode="r"))
        if kind == "workbook":
            return workbook_source(path, name, options)
        return TextSource(path, name, options)
