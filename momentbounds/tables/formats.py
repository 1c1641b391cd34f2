"""The sources that are not text: NumPy arrays, Parquet files and folders, and workbooks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from momentbounds.core.arrays import LONG, Floats, unmasked
from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource, as_text, block_rows, index_names, reading
from momentbounds.tables.delimited import TextSource
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Names, Source, default_names, no_rows, spelling

_BLOCK_CELLS = 1 << 17
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_LOGS = ("_delta_log", ".hoodie", "_temporary")


class ArraySource(Source):
    """One row per observation; a 1-D array is a single column. Masked cells are missing."""

    def __init__(self, name: str, values: ArrayLike) -> None:
        try:
            if not isinstance(values, np.ndarray) or values.dtype == object:
                values = unmasked(values)
            array = np.asanyarray(values)
            # Lists and objects may mix floats with integers that no float equals.
            mixed = array.dtype == object or isinstance(values, list | tuple)
            if array.dtype == object:
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{name} is not a table; give a path, a data frame or equally long rows of numbers"
            ) from None
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise InputError(
                f"{name} has shape {array.shape} and type {array.dtype}; "
                "give real numbers of shape (rows,) or (rows, columns)"
            )
        if array.size == 0:
            raise no_rows(name)
        if mixed and array.dtype.kind == "f" and (np.abs(array) >= LONG).any():
            array = np.asarray(values, dtype=object)
        self._array = array[:, None] if array.ndim == 1 else array
        super().__init__(name, default_names(self._array.shape[1]), has_header=False)

    def numbers(self, positions: Sequence[int]) -> Iterator[Floats]:
        """Copies, so that a caller cannot change the user's array."""
        for block in self._blocks(positions):
            yield np.asfortranarray(np.ma.filled(block.astype(np.float64, copy=False), np.nan))

    def texts(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """From the array's own type, so that long integers keep every digit."""
        for block in self._blocks(positions):
            if block.dtype.char in "Og":  # Arrow has neither objects nor long doubles.
                cells = block.astype(str)
            else:
                cells = block.astype(block.dtype.newbyteorder("="), copy=False)
            yield [as_text(pa.array(column)) for column in cells.T]

    def _blocks(self, positions: Sequence[int]) -> Iterator[NDArray[np.generic]]:
        step = max(1, _BLOCK_CELLS // len(positions))
        for start in range(0, len(self._array), step):
            yield self._array[start : start + step, list(positions)]


@dataclass(frozen=True)
class _Part:
    """`keys` are the columns that only the folders above the file hold, as in year=2024."""

    path: Path
    name: str
    stored: tuple[str, ...]
    index: frozenset[str]
    keys: dict[str, str | None]
    rows: int

    @property
    def names(self) -> Names:
        return Names((*self.stored, *self.keys))

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = list(map(partial(spelling, self.names), names))
        counts = Counter(self.stored)
        if repeated := [name for name in wanted if counts[name] > 1]:
            raise InputError(f"{self.name}: column {repeated[0]!r} occurs twice; rename one")
        stored = [name for name in wanted if name not in self.keys]
        with (
            reading(self.name),
            pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(block_rows(len(wanted)), columns=stored):
                whole = batch
                for key, value in self.keys.items():
                    cells = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    whole = whole.append_column(key, cells)
                yield whole.select(wanted)


def parquet_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """The parts of a folder follow each other in the order of their names."""
    parts = list(_parts(path, name, path)) if path.is_dir() else [_part(path, name, ())]
    if not parts:
        raise InputError(f"{name} is a folder without Parquet parts; give the path of a table")
    first, index = parts[0], frozenset[str]().union(*(part.index for part in parts))
    # pandas saves a column for its index only in the parts where that is not a plain range.
    partial_index = {n for n in index if not all(n in part.names for part in parts)}
    names = Names(n for n in first.names if n not in partial_index)
    for part in parts[1:]:
        own = part.names
        matched = Counter(spelling(own, n) for n in names)
        present = Counter(n for n in own if n not in partial_index)
        if lone := (matched - present) + (present - matched):
            raise InputError(
                f"only one of {first.name} and {part.name} has column {min(lone)!r}; "
                "the parts of a table need the same columns"
            )
    read, files = partial(_read, parts, names), [(p.path, p.rows) for p in parts if p.path != path]
    return ArrowSource(name, names, read, options, saved_index=index, files=files)


def _read(
    parts: Sequence[_Part], names: Sequence[str], positions: Sequence[int]
) -> Iterator[pa.RecordBatch]:
    for part in parts:
        yield from part.read([names[i] for i in positions])


def _part(path: Path, name: str, folders: Sequence[str]) -> _Part:
    with reading(name), pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    keys = {k: None if v == _MISSING_KEY else v for k, v in pairs if k not in schema.names}
    return _Part(path, name, tuple(schema.names), index_names(schema), keys, rows)


def _parts(folder: Path, name: str, root: Path) -> Iterator[_Part]:
    """Writers begin the names of their own files, such as _SUCCESS, with _ or a point."""
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name in _LOGS:
            raise InputError(
                f"{name} holds {path.name}, so its parts may be outdated or unfinished; "
                "export the table as plain Parquet"
            )
        if path.is_dir() and "=" in path.name:
            yield from _parts(path, name, root)
        elif not path.name.startswith(("_", ".")):
            if not path.is_file() or path.suffix.lower() not in (".parquet", ".parq", ".pq"):
                raise InputError(
                    f"{name} is not a regular file, and holds {path.name!r}, which is no Parquet "
                    "part; give the path of a table file, or of a folder with only its parts"
                )
            within = path.relative_to(root)
            yield _part(path, str(name / within), within.parts[:-1])


def _natural_order(path: Path) -> list[str]:
    """So that part.2 comes before part.10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name]


def workbook_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """The sheet that the options name, or the only one with content. It is held in memory."""
    with reading(name, CalamineError), CalamineWorkbook.from_path(path) as book:
        sheet = _choose_sheet(book, name, options.sheet)
    if sheet.start is None:
        raise no_rows(name)
    text = io.StringIO()
    text.write("\n" * sheet.start[0])  # so that lines count as the sheet's rows do
    csv.writer(text).writerows(
        [_spelt(cell, options.decimal_mark) for cell in row] for row in sheet.to_python()
    )
    as_csv = replace(options, delimiter=",", encoding="utf-8")
    return TextSource(pa.py_buffer(text.getvalue().encode()), name, as_csv)


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        for title in book.sheet_names:
            if title.casefold() == str(wanted).casefold():
                return book.get_sheet_by_name(title)
        raise InputError(f"{name} has no sheet {wanted!r}; give `sheet=` one of {book.sheet_names}")
    sheets = [book.get_sheet_by_name(title) for title in book.sheet_names]
    filled = [sheet for sheet in sheets if sheet.start is not None]
    if len(filled) > 1:
        titles = [sheet.name for sheet in filled]
        raise InputError(f"{name} has several sheets; give `sheet=` one of {titles}")
    if not filled:
        raise no_rows(name)
    return filled[0]


def _spelt(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return str(cell)
