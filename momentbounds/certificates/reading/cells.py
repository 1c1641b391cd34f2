"""A table's columns in memory: numbers, and text with few values. Others are refused by name."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from momentbounds.certificates.reading.columns import TableColumns
from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.inputs import ReadOptions, open_source
from momentbounds.tables.source import Source, find_column, has_column, locate, no_rows

_MOST_VALUES = 50
_MOST_DISTINCT_SHARE = 0.8

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"false": "0", "true": "1"}


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as places in `values`, with -1 for a missing cell.

    `written` is the same column with each number left as it is spelt.
    """

    codes: Indices
    values: list[str]
    written: "Labels | None" = None

    def among(self, values: Sequence[str]) -> Indices:
        """Each cell's place in a list that holds all of this column's values, or -1."""
        place = {value: i for i, value in enumerate(values)}
        places = np.array([*(place[value] for value in self.values), -1], dtype=np.intp)
        return places[self.codes]


def comparable(*columns: Labels) -> tuple[Labels, ...]:
    """Beside a code such as V10, 250.0 and 250.00 are codes too, and so they differ."""
    if all(NUMBER.fullmatch(value) for column in columns for value in column.values):
        return columns
    return tuple(column.written or column for column in columns)


def read_numbers(table: Source, positions: Sequence[int]) -> Floats:
    """Shape (rows, columns), with NaN for a missing cell."""
    blocks = list(table.numbers(positions))
    if not blocks:
        raise no_rows(table.name)
    return np.concatenate(blocks)


def read_labels(table: Source, positions: Sequence[int], options: ReadOptions) -> dict[int, Labels]:
    """The columns by position. Spellings of one value, such as 1, 1.0 and TRUE, become one."""
    if not positions:
        return {}
    blocks = list(table.texts(positions))
    if not blocks:
        raise no_rows(table.name)
    columns = zip(positions, zip(*blocks, strict=True), strict=True)
    return {at: _labels(pa.chunked_array(parts), options) for at, parts in columns}


def one_column(values: object, option: str) -> Source:
    """An argument with one value per row, as a table."""
    table = open_source(values, f"`{option}=`", ReadOptions())
    if len(table.names) != 1:
        raise InputError(f"`{option}=` has {len(table.names)} columns; give one value per row")
    return table


def _labels(cells: pa.ChunkedArray, options: ReadOptions) -> Labels:
    encoded = cells.combine_chunks().dictionary_encode()
    codes, texts = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    written = _merged(codes, [_tidy_text(text) for text in texts])
    return replace(_merged(codes, [_spelling(text, options) for text in texts]), written=written)


def _merged(codes: Indices, spelt: list[str]) -> Labels:
    values = list(dict.fromkeys(spelt))
    return Labels(Labels(codes, spelt).among(values), values)


def _tidy_text(text: str) -> str:
    if text.lower() in _BOOLEANS:
        return text.lower()
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _spelling(text: str, options: ReadOptions) -> str:
    number = text.replace(options.decimal_mark, ".")
    if NUMBER.fullmatch(number):
        # Decimal keeps every digit of a long ID, where a float would merge neighbours.
        exact = Decimal(number).normalize(Context(prec=len(number)))
        return f"{exact:f}" if exact else "0"
    return _BOOLEANS.get(text.lower()) or _tidy_text(text)


_DATE = re.compile(
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{2,4}|\d{4}-\d\d$|\d\d?:\d\d"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)


@dataclass(frozen=True, eq=False)
class Cells:
    """What was read of a table, by position. `matrix` holds the `numeric` columns in that order."""

    side: TableColumns
    numeric: list[int]
    matrix: Floats
    labels: dict[int, Labels]

    def __len__(self) -> int:
        return len(self.matrix)

    def column(self, position: int) -> Floats:
        return self.matrix[:, self.numeric.index(position)]


def text_features(source: TableColumns, target: TableColumns, *, sketched: bool) -> list[str]:
    """The source's features that hold something other than numbers in either table."""
    names = [source.table.names[i] for i in source.features]
    found = set()
    for side in (source, target):
        # A sketch has taken a frame's booleans for numbers.
        other = {*side.contents, *(() if sketched else _booleans(side))}
        shared = (name for name in names if has_column(side.table, name))
        found |= {name for name in shared if find_column(side.table, name) in other}
    return [name for name in names if name in found]


def read_cells(
    side: TableColumns, numeric: list[int], text: list[int], options: ReadOptions
) -> Cells:
    """One pass for the numbers, and one for the text if there is any."""
    labels = read_labels(side.table, list(dict.fromkeys(text)), options)
    numeric = list(dict.fromkeys(numeric))
    if numeric:
        return Cells(side, numeric, read_numbers(side.table, numeric), labels)
    return Cells(side, [], np.empty((len(labels[text[0]].codes), 0)), labels)


def unreadable(name: str, sides: Sequence[TableColumns]) -> str | None:
    """Why a column cannot be a category, as far as its type tells."""
    for side in sides:
        content = side.contents.get(find_column(side.table, name))
        if content not in (None, "text"):
            return f"empty in {side.table.name}" if content == "empty" else content
    return None


def category(name: str, tables: Sequence[Cells]) -> list[Indices] | str:
    """The column's codes in both tables, or why it is no category."""
    places = [find_column(cells.side.table, name) for cells in tables]
    ours, theirs = comparable(*(c.labels[at] for c, at in zip(tables, places, strict=True)))
    values = {*ours.values, *theirs.values}
    is_text = [at in cells.side.contents for cells, at in zip(tables, places, strict=True)]
    if is_text[0] != is_text[1] and not values <= {"0", "1"}:
        text, numbers = (cells.side.table.name for cells in tables[:: 1 if is_text[0] else -1])
        return f"text in {text} but numbers in {numbers}"
    if 2 * sum(bool(_DATE.match(value)) for value in ours.values[:100]) > len(ours.values[:100]):
        return "dates or times"
    mostly_distinct = len(ours.values) > max(2, _MOST_DISTINCT_SHARE * len(ours.codes))
    if mostly_distinct or len(values) > _MOST_VALUES:
        return f"text with {len(values):,} different values"
    return [labels.among(sorted(values)) for labels in (ours, theirs)]


def refusal(problems: Mapping[str, str], excluded: Sequence[str]) -> InputError:
    """One message for all the columns that cannot be features, with the list to exclude."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow([*excluded, *problems])
    quoted = line.getvalue().replace("'", "'\\''")  # safe to paste into a shell
    listed = ", ".join(f"{name!r} ({reason})" for name, reason in problems.items())
    return InputError(
        f"cannot compare {listed}. No column is ignored silently: to certify without "
        f"{'it' if len(problems) == 1 else 'them'}, pass `exclude=` '{quoted}', or choose "
        "the features with `columns=`"
    )


def complete_rows(
    cells: Cells, numeric: Sequence[int], text: Sequence[int], *, drop_missing: bool
) -> NDArray[np.bool_]:
    """Which rows have all these cells. Without `drop_missing`, a gap is an error."""
    table, complete = cells.side.table, np.ones(len(cells), dtype=bool)
    for at in (*numeric, *text):
        if at in text:
            missing = cells.labels[at].codes < 0
        elif (infinite := np.isinf(cells.column(at))).any():
            cell = locate(table, at, int(infinite.argmax()))
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        else:
            missing = np.isnan(cells.column(at))
        if not drop_missing and missing.any():
            cell = locate(table, at, int(missing.argmax()))
            raise InputError(
                f"{cell} is missing; pass `drop_missing=` to leave such rows out (those of the "
                "target then count as the largest loss)"
            )
        complete &= ~missing
    if not complete.any():
        raise InputError(
            f"{table.name}: every row has a missing value; leave columns out with `exclude=`"
        )
    return complete


def _booleans(side: TableColumns) -> list[int]:
    """A frame's booleans are categories, as they would be in a CSV file."""
    if not isinstance(side.table, ArrowSource) or side.table.read_numbers or not side.features:
        return []
    kinds = next(iter(side.table.read(side.features))).schema.types
    return [at for at, kind in zip(side.features, kinds, strict=True) if pa.types.is_boolean(kind)]
