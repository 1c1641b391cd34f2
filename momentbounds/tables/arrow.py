"""Anything that yields Arrow batches as a source: text files, Parquet and data frames."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.tables.cells import NotANumberError, as_text, looks_numeric, parse_numbers, tidy
from momentbounds.tables.failures import reading
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import locate, no_rows

_BLOCK_CELLS = 1 << 18
_CELLS_JUDGED = 1000
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")  # how pandas and R save row labels

Reader = Callable[[Sequence[int]], Iterable[pa.RecordBatch]]


@dataclass
class ArrowSource:
    """`read` gives the columns at some positions as they are stored, so text stays text.

    `read_numbers` gives the same rows, for a format that can parse numbers faster itself.
    """

    name: str
    names: tuple[str, ...]
    read: Reader
    options: ReadOptions
    has_header: bool = True
    read_numbers: Reader | None = None

    def non_numeric(self) -> dict[int, str]:
        """Each column is judged by its first values, however far down they are."""
        reasons = {i: "no name" for i, name in enumerate(self.names) if name in _INDEX_NAMES}
        undecided = set(range(len(self.names))) - set(reasons)
        rows = 0
        for batch in self._batches(self.read, range(len(self.names))):
            rows += len(batch)
            for position in sorted(undecided):
                if (content := _content(batch.column(position))) != "empty":
                    undecided.remove(position)
                    if content != "numbers":
                        reasons[position] = content
            if not undecided:
                break
        if not rows:
            raise no_rows(self.name)
        return reasons | dict.fromkeys(undecided, "empty")

    def numbers(self, positions: Sequence[int]) -> Iterator[NDArray[np.float64]]:
        """Column-major blocks, with NaN for a missing value."""
        rows = 0
        for batch in self._batches(self.read_numbers or self.read, positions):
            floats = batch
            if any(kind != pa.float64() for kind in batch.schema.types):
                pairs = zip(batch.columns, positions, strict=True)
                columns = [self._floats(cells, position, rows) for cells, position in pairs]
                floats = pa.record_batch(columns, names=batch.schema.names)
            yield np.asarray(floats.to_tensor(null_to_nan=True, row_major=False))
            rows += len(batch)

    def texts(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Text as it is written; other types as Arrow spells them, such as "true" and "3"."""
        with reading(self.name):
            for batch in self._batches(self.read, positions):
                yield [as_text(cells) for cells in batch.columns]

    def _batches(self, read: Reader, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        with reading(self.name):
            yield from (batch for batch in read(positions) if len(batch))

    def _floats(self, cells: pa.Array, position: int, rows_before: int) -> pa.Array:
        if _is_number(cells.type):
            return cells.cast(pa.float64(), safe=False)
        if not _is_text(cells.type):
            raise InputError(
                f"{self.name}: column {self.names[position]!r} holds {cells.type}, not numbers; "
                "pick other columns with `columns=`"
            )
        try:
            return parse_numbers(cells, self.options)
        except NotANumberError as error:
            row = rows_before + error.index
            raise InputError(f"{locate(self, position, row)} {error.explain(row)}") from None


def parquet_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """A Parquet file, of which only the wanted columns are decoded."""
    with pq.ParquetFile(path) as file:
        names = tuple(file.schema_arrow.names)
    return ArrowSource(name, names, partial(_read_parquet, path, names), options)


def frame_source(frame: Any, name: str, options: ReadOptions) -> ArrowSource:
    """A data frame, a series or a dict of columns. The index of a pandas frame is not data."""
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    if isinstance(frame, Mapping) or hasattr(frame, "iloc"):
        # Column by column, since Arrow refuses repeated labels and columns of mixed objects.
        labels = list(frame.keys())
        table = pa.table([_column(c) for _, c in frame.items()], names=list(map(str, labels)))
    else:
        table = pa.table(frame)
        labels = table.column_names
    numbered = labels == list(range(table.num_columns))
    names = tuple(table.column_names)
    return ArrowSource(name, names, partial(_read_table, table), options, has_header=not numbered)


def _column(values: Any) -> pa.ChunkedArray:
    if hasattr(values, "iloc"):
        values = pa.array(values.astype("string") if values.dtype == object else values)
    return pa.table({"": values}).column(0)


def _read_parquet(
    path: Path, names: Sequence[str], positions: Sequence[int]
) -> Iterator[pa.RecordBatch]:
    wanted = [names[i] for i in positions]
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        for batch in file.iter_batches(_block_rows(positions), columns=wanted):
            yield batch.select(wanted)


def _read_table(table: pa.Table, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
    yield from table.select(list(positions)).to_batches(_block_rows(positions))


def _block_rows(positions: Sequence[int]) -> int:
    return max(256, _BLOCK_CELLS // max(1, len(positions)))


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(kind) for test in tests)


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type) or _is_number(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _content(cells: pa.Array) -> str:
    if _is_text(cells.type):
        filled = tidy(cells).drop_null()[:_CELLS_JUDGED]
        if len(filled) == 0:
            return "empty"
        return "numbers" if 2 * looks_numeric(filled).true_count >= len(filled) else "text"
    if cells.null_count == len(cells):
        return "empty"
    if _is_number(cells.type):
        return "numbers"
    return "dates or times" if pa.types.is_temporal(cells.type) else "not numbers"
