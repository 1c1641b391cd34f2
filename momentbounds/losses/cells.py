"""A table's columns in memory, as numbers or as labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.tables.inputs import ReadOptions, open_source
from momentbounds.tables.source import Source, no_rows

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


@dataclass(frozen=True)
class TableColumns:
    """A table with the positions of its features and roles, and what its other columns hold."""

    table: Source
    features: list[int]
    roles: dict[str, int]
    contents: dict[int, str]
    left_out: dict[str, str]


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


def read_cells(
    side: TableColumns, numeric: list[int], text: list[int], options: ReadOptions
) -> Cells:
    """One pass for the numbers, and one for the text if there is any."""
    labels = read_labels(side.table, list(dict.fromkeys(text)), options)
    numeric = list(dict.fromkeys(numeric))
    if numeric:
        return Cells(side, numeric, read_numbers(side.table, numeric), labels)
    return Cells(side, [], np.empty((len(labels[text[0]].codes), 0)), labels)
