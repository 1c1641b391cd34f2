"""CSV and TSV files: their layout, their quoting, and their cells as text or floats."""

import csv
import functools
import io
import itertools
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource, looks_numeric, tidy
from momentbounds.tables.options import ReadOptions, compression
from momentbounds.tables.source import FEW_BLANK_ROWS, default_names, no_rows

_OPEN_CELL = '"[^"]*(?:""[^"]*)*'
_DELIMITERS = "\t;|,"  # A tie goes to the earlier one: commas also occur inside numbers.
_LINES_SAMPLED = 100
_CELLS_OF_A_WIDE_ROW = 3
_LONGEST_CELL = 1 << 20  # Arrow reads blocks of this size, and a row must fit in one.
_QUOTED = re.compile(r'"[^"]*"|["\']')
_JSON_ROW = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:|\s*[\[{]\s*$')
_TOTAL_LABELS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Layout:
    """A text table's shape. The data begin after `lines_before` lines."""

    delimiter: str
    names: tuple[str, ...]
    has_header: bool
    lines_before: int


@dataclass(frozen=True)
class Record:
    """The trimmed fields of a row, and the first and last of the lines that it takes up."""

    fields: list[str]
    first_line: int
    last_line: int


class TextSource(ArrowSource):
    """A text table, streamed anew on each read."""

    def __init__(self, file: Path | pa.Buffer, name: str, options: ReadOptions) -> None:
        self.file, self.layout = file, find_layout(file, name, options)
        super().__init__(name, self.layout.names, self._read, options, self._read_numbers)
        self.has_header = self.layout.has_header

    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._select(positions, floats=())
        except pa.ArrowInvalid:
            self._refuse_ragged_line()
            raise

    def blank_rows(self) -> list[int]:
        """Those at the end are padding if few, or if a real row would have kept some cell."""
        mark, width = self.layout.delimiter, len(self.names)
        cells = re.escape(mark).join(['(?:"")?'] * width)
        blank = re.compile((cells if width > 1 else rf"(?:\s*{re.escape(mark)}\s*)?") + "\n?")
        found, between, last = list[int](), 0, ""
        with _open_text(self.file, self.options) as text:
            for at, line in itertools.islice(enumerate(text, 1), self.layout.lines_before, None):
                if blank.fullmatch(line):
                    found.append(at)
                elif line != "\n":
                    between, last = len(found), line
        filled = sum(bool(field) for row in records([last], mark, 0) for field in row.fields)
        is_padding = len(found) - between <= FEW_BLANK_ROWS or filled >= _CELLS_OF_A_WIDE_ROW
        return found[:between] if is_padding else found

    def _read_numbers(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Floats up to the first block that Arrow refuses, then text, whose cells can be named."""
        done = 0
        try:
            for batch in self._select(positions, floats=positions):
                yield batch
                done += 1
        except pa.ArrowInvalid:
            # Blocks are cut by bytes, so both reads cut them at the same rows.
            yield from itertools.islice(self._read(positions), done, None)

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
        return max(1 << 20, 2048 * len(self.names))

    def _checked_stream(self, floats: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """The check of the quotes keeps pace with Arrow, so a look at the first rows is quick."""
        layout = self.layout
        with _open_text(self.file, self.options) as text:
            deque(itertools.islice(text, layout.lines_before), maxlen=0)
            checks = checked_blocks(
                text, self.name, layout.delimiter, layout.lines_before + 1, self._block_size
            )
            try:
                for batch in self._stream(floats):
                    next(checks, None)
                    _refuse_swallowed_rows(batch, self.name, layout.delimiter)
                    yield batch
            except pa.ArrowInvalid:
                if not floats:  # Otherwise the file is read again, as text.
                    deque(checks, maxlen=0)
                raise
            deque(checks, maxlen=0)

    def _stream(self, floats: Sequence[int]) -> Iterator[pa.RecordBatch]:
        keys = [str(i) for i in range(len(self.names))]
        types = dict.fromkeys(keys, pa.string()) | {keys[i]: pa.float64() for i in floats}
        with arrow_csv.open_csv(
            _open_bytes(self.file),
            arrow_csv.ReadOptions(
                column_names=keys,
                skip_rows=self.layout.lines_before,
                encoding=self.options.encoding,
                block_size=self._block_size,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=self.options.decimal_mark,
            ),
        ) as reader:
            yield from reader

    def _refuse_ragged_line(self) -> None:
        """Arrow counts rows, not lines, so find the line that an editor would show."""
        width = len(self.names)
        with _open_text(self.file, self.options) as text:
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


def _open_bytes(file: Path | pa.Buffer) -> pa.NativeFile:
    """The file's content, decompressed if its name says so."""
    return pa.input_stream(file, compression(file) if isinstance(file, Path) else None)


def _open_text(file: Path | pa.Buffer, options: ReadOptions) -> io.TextIOWrapper:
    """The file's content as text."""
    return io.TextIOWrapper(_open_bytes(file), options.encoding)


def records(lines: Iterable[str], delimiter: str, lines_before: int) -> Iterator[Record]:
    """The rows after `lines_before` lines, without the blank ones."""
    rest = itertools.islice(lines, lines_before, None)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=delimiter != " ")
    done = lines_before
    while (row := _next_row(reader)) is not None:
        record = Record([field.strip() for field in row], done + 1, lines_before + reader.line_num)
        done = record.last_line
        if any(record.fields):
            yield record


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """The module's limit on a cell is global, so it is raised only for the length of the call."""
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def _first_lines(text: Iterable[str], skipped: int) -> list[str]:
    """The sample goes on to the end of a quoted cell, unless that is too far to be one."""
    lines = [line.lstrip("\ufeff") for line in itertools.islice(text, skipped + _LINES_SAMPLED)]
    quotes, size, more = sum(line.count('"') for line in lines[skipped:]), 0, []
    while quotes % 2 and size < _LONGEST_CELL and (line := next(iter(text), "")):
        quotes, size = quotes + line.count('"'), size + len(line)
        more.append(line)
    return lines if quotes % 2 else lines + more


def find_layout(file: Path | pa.Buffer, name: str, options: ReadOptions) -> Layout:
    """Read the layout off the first lines. What the options state is never second-guessed."""
    skipped = options.skip_rows or 0
    with _open_text(file, options) as text:
        lines = _first_lines(text, skipped)
    if lines and "\0" in lines[0]:
        raise UnicodeError  # UTF-16 without a byte-order mark is also valid UTF-8.
    if len(lines) > skipped and _JSON_ROW.match(lines[skipped]):
        raise InputError(f"{name} holds JSON, which is not read as a table; save it as CSV")
    delimiter = options.delimiter or _sniff("".join(lines[skipped:]), name, options)
    try:
        rows = list(records(lines, delimiter, skipped))
    except csv.Error:  # A cell is too long, perhaps because its quote never closes.
        _check_quotes(lines, Record([], skipped + 1, len(lines)), delimiter, name)
        raise
    if not rows:
        raise no_rows(name)

    rows = _with_even_header(rows, name, options)
    start = 0 if options.skip_rows is not None else _count_titles(rows)
    first = rows[start]
    for row in rows[:start]:
        if row.first_line < row.last_line:
            _check_quotes(lines, row, delimiter, name)
    names_above = start and sum(map(bool, rows[start - 1].fields)) > 1
    if names_above and options.header is None and any(map(_is_number, first.fields)):
        raise _mismatch(rows[start - 1], first, name)
    has_header = _is_header(rows[start:], name) if options.header is None else options.header
    if has_header:
        _check_quotes(lines, first, delimiter, name)
    if start and (not has_header or any(map(_is_number, rows[start - 1].fields[:1]))):
        raise _mismatch(rows[start - 1], first, name)
    if has_header and len(rows) == 1 and len(lines) < skipped + _LINES_SAMPLED:
        raise no_rows(name)
    if delimiter == ";" and options.decimal is None and options.thousands is None:
        _refuse_doubtful_points(rows[start + has_header :], name)
    if has_header:
        return Layout(delimiter, tuple(first.fields), True, first.last_line)
    return Layout(delimiter, default_names(len(first.fields)), False, first.first_line - 1)


def _check_quotes(lines: list[str], row: Record, delimiter: str, name: str) -> None:
    """For the lines above the data, where `records` also takes a quote after spaces for one."""
    text = "".join(lines[row.first_line - 1 : row.last_line])
    text = re.sub(f'(^|{re.escape(delimiter)}) +"', r'\1"', text, flags=re.MULTILINE)
    list(checked_blocks(io.StringIO(text), name, delimiter, row.first_line, len(text)))


def _mismatch(above: Record, below: Record, name: str) -> InputError:
    return InputError(
        f"{name}: line {above.first_line} does not match the fields of line {below.first_line}; "
        "correct it, or pass `skip_rows=` for a title, or `decimal=` for decimal commas"
    )


def _with_even_header(rows: list[Record], name: str, options: ReadOptions) -> list[Record]:
    """Give the header the data's width, if only separators at the ends of lines set them apart."""
    start = _count_titles(rows)
    if not start or options.header is False or (options.skip_rows is not None and start > 1):
        return rows
    above, first = rows[start - 1 : start + 1]
    width, named = len(first.fields), _filled_width(above)
    if any(map(_is_number, above.fields)) and not options.header:
        return rows
    if not max(map(_filled_width, rows[start:])) <= named <= width:
        return rows
    if options.skip_rows is None and not any(map(_is_number, first.fields)):
        if named == 1:
            return rows  # a title
        raise _mismatch(above, first, name)  # Either line could hold the names.
    header = replace(above, fields=above.fields[:named] + [""] * (width - named))
    return [*rows[: start - 1], header, *rows[start:]]


def _filled_width(row: Record) -> int:
    return next(i for i in range(len(row.fields), 0, -1) if row.fields[i - 1])


def _sniff(text: str, name: str, options: ReadOptions) -> str:
    # Unquoted decimal commas cannot also separate fields.
    marks = _DELIMITERS[:-1] if options.decimal == "," and '"' not in text else _DELIMITERS
    # Quoted text and titles say nothing about the delimiter, so the sample leaves them out.
    # The sniffer only counts marks, and is slow on long lines, so all else goes too.
    others = bytes(set(range(256)) - set(f"{marks}\n".encode()))
    lines = _QUOTED.sub("", text).encode().translate(None, others).decode().split("\n")
    sample = "\n".join(filter(None, lines))
    found = [mark for mark in marks if mark in sample]
    if len(found) < 2:
        return (found or marks)[-1]  # With none, the table is a single column.
    sniffer = csv.Sniffer()
    sniffer.preferred = list(marks)
    try:
        return sniffer.sniff(sample, marks).delimiter
    except csv.Error:
        raise InputError(
            f"{name}: the first lines do not agree on a separator; name it with `delimiter=`"
        ) from None


def _count_titles(rows: list[Record]) -> int:
    """Leading rows of another width, or padded to the width with empty fields."""
    width = statistics.mode(len(row.fields) for row in rows)
    fits = (len(row.fields) == width and (width == 1 or any(row.fields[1:])) for row in rows)
    return next((i for i, fit in enumerate(fits) if fit), 0)


def _is_header(rows: list[Record], name: str) -> bool:
    first = [field for field in rows[0].fields if field]
    if not any(map(_is_number, first)) or "audit_order" in first:  # A draw always has names.
        return True
    if all(map(_is_number, first)) and not _could_be_labels(first, rows[1:]):
        return False
    raise InputError(
        f"{name}: line {rows[0].first_line} could be column names or data; pass `header=` if it "
        "is names, --no-header (header=False) if it is data, or `skip_rows=` if it is neither"
    )


def _could_be_labels(first: list[str], rest: list[Record]) -> bool:
    """Rising whole numbers, such as years, above other numbers; or pandas' 0, 1, 2."""
    if not all(field.isdecimal() for field in first):
        return False
    labels = [float(field) for field in first]
    whole = all(field.isdecimal() for row in rest for field in row.fields)
    counting = len(labels) > 1 and labels == list(range(len(labels)))
    return counting or (not whole and labels == sorted(set(labels)))


def _refuse_doubtful_points(rows: list[Record], name: str) -> None:
    """Semicolons come from regions where 1.250 can mean 1250; one 0.5 or 1.25 rules that out."""
    pointed = [
        (row.first_line, field)
        for row in rows
        for field in row.fields
        if "." in field and _is_number(field)
    ]
    if pointed and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", field) for _, field in pointed):
        line, field = pointed[0]
        raise InputError(
            f"{name}: the point in {field!r} on line {line} could mark decimals or thousands; "
            "pass '.' as `decimal=` or as `thousands=`"
        )


def _is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def checked_blocks(
    text: TextIO, name: str, delimiter: str, first_line: int, size: int
) -> Iterator[None]:
    """Refuse stray quotes, after which Arrow would read whole rows as the text of one cell.

    Each step checks at least `size` characters against the grammar of a cell. Python's strict CSV
    parser is too slow for this, and rejects padding after a closing quote.
    """
    mark = rf"\x{ord(delimiter):02x}"
    padding = "[" + " \t".replace(delimiter, "") + "]*"
    # A quote is special only at the start of a cell, so 5" is plain text.
    cells = rf'(?:(?:{_OPEN_CELL}"{padding}|[^"{mark}\n][^{mark}\n]*|)[{mark}\n])*'
    line, opened = first_line, None  # `opened` is the line of a cell that the last block left open
    block = _lines(text, size).removeprefix("\ufeff")
    while block:
        following = _lines(text, size)
        if opened is not None:
            block = '"' + block
        if '"' not in block or _matches(block, cells):
            opened = None
        else:
            # The + stops Python from keeping a way back at every cell.
            start = next(re.finditer(cells + "+", block)).end()
            if start or opened is None:
                opened = line + block.count("\n", 0, start)
            if not following or not _matches(block[start:], _OPEN_CELL):
                raise InputError(
                    f"{name}: a quote opens a cell on line {opened}, but none ends that cell; "
                    'remove or close it, and write a quote inside a quoted cell as ""'
                )
        line += block.count("\n")
        block = following
        yield


def _refuse_swallowed_rows(batch: pa.RecordBatch, name: str, delimiter: str) -> None:
    """Two stray quotes in one column, such as ditto marks, make a valid cell of the rows between.

    Each line then has the table's fields, with numbers where the cell's own row has them. Prose
    differs by the space after its commas.
    """
    between = batch.num_columns - 1
    for j, cells in enumerate(batch.columns):
        if not between or cells.type != pa.string() or not _holds(cells, delimiter):
            continue
        breaks = pc.count_substring_regex(cells, r"[\r\n]+").to_numpy(zero_copy_only=False)
        marks = pc.count_substring(cells, delimiter).to_numpy(zero_copy_only=False)
        for i in np.flatnonzero((breaks > 0) & (marks == breaks * between)):
            row = [str(column[i].as_py()) for column in batch.columns]
            lines = [line.split(delimiter) for line in re.split(r"[\r\n]+", row[j])]
            lines[0], lines[-1] = row[:j] + lines[0], lines[-1] + row[j + 1 :]
            if f"{delimiter} " in row[j] or any(len(line) != len(row) for line in lines):
                continue
            others = (fields for k, fields in enumerate(zip(*lines, strict=True)) if k != j)
            if all(map(_of_one_kind, others)):
                raise InputError(
                    f"{name}: the quotes round {row[j]!r:.60} make one cell of {len(lines)} rows; "
                    "remove them, or if it is one cell, save the table as Parquet or xlsx"
                )


def _holds(cells: pa.Array, delimiter: str) -> bool:
    """A quick look at the text of all cells together."""
    text = bytes(cells.buffers()[2] or b"")
    return delimiter.encode() in text and (b"\n" in text or b"\r" in text)


def _of_one_kind(fields: Sequence[str]) -> bool:
    return len(looks_numeric(tidy(pa.array(fields)).drop_null()).unique()) < 2


def _lines(text: TextIO, size: int) -> str:
    block = text.read(size) + text.readline()
    return block if block.endswith("\n") or not block else block + "\n"


def _matches(text: str, pattern: str) -> bool:
    cell = pa.scalar(text.encode(), pa.large_binary())
    return bool(pc.match_substring_regex(cell, rf"\A{pattern}\z").as_py())
