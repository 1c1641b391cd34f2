"""CSV and TSV files as a source. No type is inferred: a cell is text, or a float64 on request."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.layout import Layout, find_layout, open_bytes, open_text, records
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.quoting import checked_blocks, refuse_swallowed_rows

_TOTAL_LABELS = ("total", "totals", "grand total", "sum")


def delimited_source(file: Path | pa.Buffer, name: str, options: ReadOptions) -> ArrowSource:
    """A text table, streamed anew on each read."""
    layout = find_layout(file, name, options)
    text = _TextTable(file, name, layout, options)
    source = ArrowSource(
        name, layout.names, text.read, options, layout.has_header, text.read_numbers
    )
    source.hidden_gap = text.hidden_gap
    return source


@dataclass(frozen=True)
class _TextTable:
    file: Path | pa.Buffer
    name: str
    layout: Layout
    options: ReadOptions

    def read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._select(positions, floats=())
        except pa.ArrowInvalid:
            self._refuse_ragged_line()
            raise

    def hidden_gap(self) -> int | None:
        """In a file of one column, a blank line between two rows, which may be an empty cell."""
        with open_text(self.file, self.options) as text:
            lines = itertools.islice(enumerate(text, 1), self.layout.lines_before, None)
            pairs = itertools.pairwise(lines if len(self.layout.names) == 1 else ())
            return next((at for (at, a), (_, b) in pairs if b.strip() and not a.strip()), None)

    def read_numbers(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Floats up to the first block that Arrow refuses, then text, whose cells can be named."""
        done = 0
        try:
            for batch in self._select(positions, floats=positions):
                yield batch
                done += 1
        except pa.ArrowInvalid:
            # Blocks are cut by bytes, so both reads cut them at the same rows.
            yield from itertools.islice(self.read(positions), done, None)

    def _select(self, positions: Sequence[int], floats: Sequence[int]) -> Iterator[pa.RecordBatch]:
        last = None
        for batch in map(_without_blank_rows, self._checked_stream(floats)):
            if len(batch):
                last = batch
                yield batch.select(list(positions))
        if last is not None:
            _refuse_total_row(last, self.name)

    @property
    def _block_size(self) -> int:
        return max(1 << 20, 2048 * len(self.layout.names))

    def _checked_stream(self, floats: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """The check of the quotes keeps pace with Arrow, so a look at the first rows is quick."""
        layout = self.layout
        with open_text(self.file, self.options) as text:
            deque(itertools.islice(text, layout.lines_before), maxlen=0)
            checks = checked_blocks(
                text, self.name, layout.delimiter, layout.lines_before + 1, self._block_size
            )
            try:
                for batch in self._stream(floats):
                    next(checks, None)
                    refuse_swallowed_rows(batch, self.name, layout.delimiter)
                    yield batch
            except pa.ArrowInvalid:
                if not floats:  # Otherwise the file is read again, as text.
                    deque(checks, maxlen=0)
                raise
            deque(checks, maxlen=0)

    def _stream(self, floats: Sequence[int]) -> Iterator[pa.RecordBatch]:
        keys = [str(i) for i in range(len(self.layout.names))]
        types = dict.fromkeys(keys, pa.string()) | {keys[i]: pa.float64() for i in floats}
        with csv.open_csv(
            open_bytes(self.file),
            csv.ReadOptions(
                column_names=keys,
                skip_rows=self.layout.lines_before,
                encoding=self.options.encoding,
                block_size=self._block_size,
                use_threads=False,
            ),
            csv.ParseOptions(
                delimiter=self.layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=self.options.decimal_mark,
            ),
        ) as reader:
            yield from reader

    def _refuse_ragged_line(self) -> None:
        """Arrow counts rows, not lines, so find the line that an editor would show."""
        width = len(self.layout.names)
        with open_text(self.file, self.options) as text:
            for row in records(text, self.layout.delimiter, self.layout.lines_before):
                if len(row.fields) != width:
                    raise InputError(
                        f"{self.name}: line {row.first_line} has {len(row.fields)} field(s) where "
                        f"the table has {width}; correct that line, or pass `delimiter=`"
                    )


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Spreadsheets save a blank row as ",,,". In a single column, "" is a missing value."""
    if batch.num_columns == 1 or not all(cells.null_count for cells in batch.columns):
        return batch
    return batch.filter(functools.reduce(pc.or_, (cells.is_valid() for cells in batch.columns)))


def _refuse_total_row(batch: pa.RecordBatch, name: str) -> None:
    for cells in (cells for cells in batch.columns if cells.type == pa.string()):
        label = cells[-1].as_py() or ""
        if label.strip(" :").lower() in _TOTAL_LABELS and pc.equal(cells, label).true_count == 1:
            raise InputError(
                f"{name}: the last row is labelled {label!r}; remove the row of totals"
            )
