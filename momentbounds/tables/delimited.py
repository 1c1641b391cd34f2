"""CSV and TSV files as a source. Every cell is read as text, so no type is inferred wrongly."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.layout import Layout, find_layout, open_text, records
from momentbounds.tables.options import ReadOptions

_TOTAL_LABELS = ("total", "totals", "grand total", "sum")


def delimited_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """A text table, streamed anew on each read."""
    layout = find_layout(path, name, options)

    def read(positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        last = None
        try:
            for batch in map(_without_blank_rows, _stream(path, layout, options)):
                last = batch if len(batch) else last
                yield batch.select(list(positions))
        except pa.ArrowInvalid:
            _refuse_ragged_line(path, name, layout, options)
            raise
        if last is not None:
            _refuse_total_row(last, name)

    return ArrowSource(name, layout.names, read, options, layout.has_header)


def _stream(path: Path, layout: Layout, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    keys = [str(i) for i in range(len(layout.names))]
    with csv.open_csv(
        path,
        csv.ReadOptions(
            column_names=keys,
            skip_rows=layout.lines_before,
            encoding=options.encoding,
            block_size=max(1 << 20, 2048 * len(keys)),
            use_threads=False,
        ),
        csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ) as reader:
        yield from reader


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Spreadsheets save a blank row as ",,,". In a single column, "" is a missing value."""
    if batch.num_columns == 1 or not all(cells.null_count for cells in batch.columns):
        return batch
    return batch.filter(functools.reduce(pc.or_, (cells.is_valid() for cells in batch.columns)))


def _refuse_ragged_line(path: Path, name: str, layout: Layout, options: ReadOptions) -> None:
    """Arrow counts rows, not lines, so find the line that an editor would show."""
    with open_text(path, options) as text:
        for row in records(text, layout.delimiter, layout.lines_before):
            if len(row.fields) != len(layout.names):
                raise InputError(
                    f"{name}: line {row.first_line} has {len(row.fields)} field(s) where the table "
                    f"has {len(layout.names)}; correct that line, or pass `delimiter=`"
                )


def _refuse_total_row(batch: pa.RecordBatch, name: str) -> None:
    for cells in batch.columns:
        label = cells[-1].as_py() or ""
        if label.strip(" :").lower() in _TOTAL_LABELS and pc.equal(cells, label).true_count == 1:
            raise InputError(
                f"{name}: the last row is labelled {label!r}; remove the row of totals"
            )
