"""Where the table starts in a text file, and how its fields are separated."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions, compression
from momentbounds.tables.quoting import checked_blocks
from momentbounds.tables.source import default_names, no_rows

_DELIMITERS = "\t;|,"  # A tie goes to the earlier one: commas also occur inside numbers.
_LINES_SAMPLED = 100
_LONGEST_CELL = 1 << 20  # Arrow reads blocks of this size, and a row must fit in one.
_QUOTED = re.compile(r'"[^"]*"|["\']')
_JSON_ROW = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:|\s*[\[{]\s*$')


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


def open_bytes(file: Path | pa.Buffer) -> pa.NativeFile:
    """The file's content, decompressed if its name says so."""
    return pa.input_stream(file, compression(file) if isinstance(file, Path) else None)


def open_text(file: Path | pa.Buffer, options: ReadOptions) -> io.TextIOWrapper:
    """The file's content as text."""
    return io.TextIOWrapper(open_bytes(file), options.encoding)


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
    with open_text(file, options) as text:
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
