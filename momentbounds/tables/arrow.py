"""Anything that yields Arrow batches as a source, and its text cells as numbers."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.arrays import LONG, Floats, has_masked, unmasked
from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Source, default_names, no_rows

#: Marks for a missing value, in lower case. Those that are no `ERROR_MARKS` can be classes too.
ERROR_MARKS = frozenset(["#n/a", "<na>", "-nan"])
GAP_WORDS = ERROR_MARKS | {"na", "n/a", "nan", "null"}
_MISSING = pa.array(["", "none", *GAP_WORDS])  # Among labels, "none" is a usual category.
_DOTTED_DATE = r"^\d{1,4}\.\d{1,2}\.\d{1,4}\.?$"
# Also "1,5", "$12", "(3)" and "12 kg": such a column must be refused, not left out as text.
_NUMBER_LIKE = (
    r"^[^\pL\pN]*\pN[\pN.,'\x{2019}\pZ]*([eE][+-]?\d+)?[^\pN]{0,8}$|^[+-]?(?i:inf|infinity)$"
)
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BLOCK_CELLS = 1 << 18
_CELLS_AT_ONCE = 1 << 17  # Arrow compiles a pattern on each call, so short columns share one.
_CELLS_JUDGED = 1000
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")  # how pandas and R save row labels
Reader = Callable[[Sequence[int]], Iterable[pa.RecordBatch]]


@dataclass
class ArrowSource(Source):
    """`read` gives the columns at some positions as they are stored, so text stays text.

    `read_numbers` gives the same rows, for a format that can parse numbers faster itself.
    """

    read: Reader
    options: ReadOptions
    read_numbers: Reader | None = None

    def non_numeric(self) -> dict[int, str]:
        """Each column is judged by its first values, however far down they are."""
        reasons = {i: "no name" for i, name in enumerate(self.names) if name in _INDEX_NAMES}
        undecided = set(range(len(self.names))) - set(reasons)
        rows = 0
        for batch in self._batches(self.read, range(len(self.names))):
            rows += len(batch)
            for position, content in _contents(batch, sorted(undecided)):
                if content != "empty":
                    undecided.remove(position)
                    if content != "numbers":
                        reasons[position] = content
            if not undecided:
                break
        if not rows:
            raise no_rows(self.name)
        return reasons | dict.fromkeys(undecided, "empty")

    def numbers(self, positions: Sequence[int]) -> Iterator[Floats]:
        """Column-major blocks, with NaN for a missing value."""
        rows = 0
        for batch in self._batches(self.read_numbers or self.read, positions):
            floats = batch
            if set(batch.schema.types) != {pa.float64()}:
                floats = self._floats(batch, positions, rows)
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

    def _floats(
        self, batch: pa.RecordBatch, positions: Sequence[int], rows_before: int
    ) -> pa.RecordBatch:
        columns, rows, text = list(map(_decoded, batch.columns)), len(batch), []
        for j, cells in enumerate(columns):
            if cells.type in TEXT_TYPES:
                text.append(j)
            elif _is_number(cells.type):
                # Arrow's direct cast of the decimal 0.70 gives 0.7000000000000001.
                exact = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
                columns[j] = exact.cast(pa.float64(), safe=False)
            else:
                raise InputError(
                    f"{self.name}: column {self.names[positions[j]]!r} holds {cells.type}, not "
                    "numbers; pick other columns with `columns=`"
                )
        for group, cells in _joined(columns, text):
            parsed = _parsed(cells, self.options)
            if isinstance(parsed, int):
                position, row = positions[group[parsed // rows]], rows_before + parsed % rows
                raise _not_a_number(self.address(position, row), tidy(cells)[parsed].as_py(), row)
            for i, j in enumerate(group):
                columns[j] = parsed.slice(i * rows, rows)
        return pa.record_batch(columns, names=batch.schema.names)


def frame_source(frame: Any, name: str, options: ReadOptions) -> ArrowSource:
    """A data frame, a series or a dict of columns. The index of a pandas frame is not data."""
    unnamed = False
    if hasattr(frame, "to_frame"):
        unnamed = not hasattr(frame, "iloc") and getattr(frame, "name", None) == ""
        frame = frame.to_frame()
    if isinstance(frame, Mapping) or hasattr(frame, "iloc"):
        # Column by column, since Arrow refuses repeated labels and columns of mixed objects.
        labels = list(frame.keys())
        columns = [_column(values, options) for _, values in frame.items()]
        table = pa.table(columns, names=list(map(str, labels)))
    else:
        table = pa.table(frame)
        labels = table.column_names
    has_header = not unnamed and labels != list(range(table.num_columns))
    names = default_names(1) if unnamed else tuple(table.column_names)
    read, index = partial(_read_table, table), index_names(table.schema)
    return ArrowSource(name, names, read, options, has_header=has_header, saved_index=index)


def index_names(schema: pa.Schema) -> frozenset[str]:
    """The columns that were the index of a pandas frame."""
    listed = (schema.pandas_metadata or {}).get("index_columns", ())
    return frozenset(name for name in listed if isinstance(name, str))


def vector_source(values: Any, name: str) -> ArrowSource:
    """A list or an array of numbers, Booleans or any other values, as a table of one column."""
    with reading(name, TypeError, OverflowError, RuntimeError):
        cells = unmasked(values, None)
        array = np.asarray(cells)
        # NumPy would turn a list's NaN into text beside text, and its long integers into floats.
        kind, listed = array.dtype.kind, not hasattr(cells, "dtype")
        if kind not in "biufUM" or (listed and (kind == "U" or (abs(array) >= LONG).any())):
            array = np.asarray(cells, dtype=object)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"{name} must have one value per row, not the shape {array.shape}")
    array = array.ravel()
    if array.dtype.char in "OMg":  # objects, dates and long doubles
        column = pa.array(list(map(_cell_text, array)), pa.string())
    else:
        column = pa.array(array.astype(array.dtype.newbyteorder("=")))
    return ArrowSource(name, ("",), partial(_read_table, pa.table({"": column})), ReadOptions())


def _not_a_number(address: str, text: str, row: int) -> InputError:
    """`row` counts from the table's top."""
    holds = f"{address} holds {text[:40]!r}"
    if re.fullmatch(r"[+-]?[0-9][0-9.,'\s]*([eE][+-]?[0-9]+)?", text):
        return InputError(
            f"{holds}; name its decimal and thousands marks with `decimal=` and `thousands=`"
        )
    remedy = "correct it"
    if row == 0 and not re.search(r"\d", text):
        remedy = "remove a row of units, pass `skip_rows=` for lines above the names"
    return InputError(
        f"{holds}, which is not a number; {remedy}, or pick other columns with `columns=`"
    )


def tidy(cells: pa.Array) -> pa.Array:
    """Trimmed cells, with null for each spelling of a missing value."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(strings(cells)), "\u2212", "-")
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any simple type as trimmed strings, with null for an empty one or a float's NaN."""
    blank = "nan" if pa.types.is_floating(cells.type) else ""
    cells = pc.utf8_trim_whitespace(strings(cells))
    return pc.if_else(pc.equal(cells, blank), None, cells)


def looks_numeric(cells: pa.Array) -> pa.Array:
    """Which tidy cells were meant as numbers, in whatever notation."""
    return pc.and_not(
        pc.match_substring_regex(cells, _NUMBER_LIKE), pc.match_substring_regex(cells, _DOTTED_DATE)
    )


def _parsed(cells: pa.Array, options: ReadOptions) -> "pa.Array | int":
    """The cells as float64, null where missing; or the index of the first that is no number."""
    if options.decimal_mark == ".":
        with suppress(pa.ArrowInvalid):  # Some cell is padded, missing, grouped or bad.
            return cells.cast(pa.float64())
    cells = tidy(cells)
    separator = r"\pZ" if options.thousands == " " else re.escape(options.thousands or "")
    valid = pc.match_substring_regex(cells, _number_pattern(options.decimal_mark, separator))
    if (index := pc.index(valid, False).as_py()) >= 0:
        return int(index)
    if separator:
        cells = pc.replace_substring_regex(cells, separator, "")
    return pc.replace_substring(cells, options.decimal_mark, ".").cast(pa.float64())


def strings(cells: pa.Array) -> pa.Array:
    return _decoded(cells).cast(pa.string())  # Arrow cannot cast Polars' categories in one step.


def _number_pattern(decimal: str, separator: str) -> str:
    # Groups must have three digits, so a wrong separator cannot turn 1000.25 into 100025.
    whole = rf"\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+" if separator else r"\d+"
    mark = re.escape(decimal)
    return rf"^[+-]?((({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


@contextmanager
def reading(name: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a failure to open, decode or parse, or an error in `also`, into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, csv.Error, pa.ArrowException, *also) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                f"{name} is not text in the expected encoding; "
                "name the right one with `encoding=`, such as cp1252 or utf-16"
            ) from error
        cause = str(error).partition("\n")[0][:160].rstrip(".")
        raise InputError(
            f"{name} cannot be read ({cause}); check that it is complete and of the right format"
        ) from error


def _cell_text(cell: object) -> str | None:
    text = str(float(cell) if isinstance(cell, Fraction) else cell)
    is_gap = not isinstance(cell, str) and text.lower() in ("none", "nan", "<na>", "nat")
    return None if is_gap else text


def _column(values: Any, options: ReadOptions) -> pa.ChunkedArray:
    if hasattr(values, "iloc"):
        values = _from_pandas(values, options)
    elif has_masked(values):
        values = unmasked(values, None)
    try:
        return pa.table({"": values}).column(0)
    except (pa.ArrowException, OverflowError):  # a list of several types
        return pa.chunked_array([[_cell_text(_spelt(v, options.decimal_mark)) for v in values]])


def _from_pandas(values: Any, options: ReadOptions) -> pa.Array:
    """Objects, and the types that only pandas has, such as periods and intervals, become text."""
    with suppress(pa.ArrowException, TypeError, UnicodeError):
        if values.dtype == object:
            cells = unmasked(values, None)
            if options.decimal_mark != ".":
                cells = [_spelt(cell, options.decimal_mark) for cell in cells]
            values = type(values)(cells, dtype=object).astype("string")
        cells = pa.array(values)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if not isinstance(kind, pa.ExtensionType):
            return cells
    return pa.array([_cell_text(_spelt(v, options.decimal_mark)) for v in values], pa.string())


def _spelt(cell: object, decimal_mark: str) -> object:
    """A number among objects, in the notation in which the column's text will be read."""
    if isinstance(cell, Real | Decimal) and cell == cell:
        return str(cell).replace(".", decimal_mark)
    return cell


def _read_table(table: pa.Table, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
    yield from table.select(list(positions)).to_batches(block_rows(len(positions)))


def block_rows(columns: int) -> int:
    """How many rows to read at once."""
    return max(256, _BLOCK_CELLS // max(1, columns))


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(kind) for test in tests)


def _decoded(cells: pa.Array) -> pa.Array:
    """Categories as their values, so that numbers among them stay numbers."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    values = cells.dictionary
    return (values.cast(pa.string()) if values.type in TEXT_TYPES else values).take(cells.indices)


def _joined(columns: Sequence[pa.Array], text: list[int]) -> Iterator[tuple[list[int], pa.Array]]:
    """Groups of the text columns, each with its columns end to end."""
    step = max(1, _CELLS_AT_ONCE // len(columns[0]))
    for start in range(0, len(text), step):
        group = text[start : start + step]
        parts = (columns[j] for j in group)
        yield group, pa.concat_arrays([c if c.type == pa.string() else strings(c) for c in parts])


def _contents(batch: pa.RecordBatch, positions: Sequence[int]) -> Iterator[tuple[int, str]]:
    columns, text = list(map(_decoded, batch.columns)), []
    for position in positions:
        cells = columns[position]
        if cells.type in TEXT_TYPES:
            text.append(position)
        elif cells.null_count == len(cells):
            yield position, "empty"
        elif _is_number(cells.type):
            yield position, "numbers"
        else:
            yield position, "dates or times" if pa.types.is_temporal(cells.type) else "not numbers"
    for group, joined in _joined(columns, text):
        cells = tidy(joined)
        filled = np.asarray(cells.is_valid()).reshape(len(group), -1)
        judged = filled & (filled.cumsum(axis=1) <= _CELLS_JUDGED)
        numeric = np.zeros_like(judged)
        numeric[judged] = np.asarray(looks_numeric(cells.filter(judged.ravel())))
        counts = zip(group, judged.sum(axis=1), numeric.sum(axis=1), strict=True)
        for position, count, numbers in counts:
            yield position, "empty" if not count else "numbers" if 2 * numbers >= count else "text"
