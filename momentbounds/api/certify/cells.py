"""Whole columns of a table in memory, as numbers or as labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa

from momentbounds.api.inputs import ReadOptions, open_source
from momentbounds.core.errors import InputError
from momentbounds.guarantees.certify.rows import Indices
from momentbounds.numeric.floats import Floats
from momentbounds.tables.source import Source, no_rows

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"false": "0", "true": "1"}


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as places in `values`, with -1 for a missing cell."""

    codes: Indices
    values: list[str]

    def among(self, values: Sequence[str]) -> Indices:
        """Each cell's place in a list that holds all of this column's values, or -1."""
        place = {value: i for i, value in enumerate(values)}
        places = np.array([*(place[value] for value in self.values), -1], dtype=np.intp)
        return places[self.codes]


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
    spelt = [_spelling(text, options) for text in encoded.dictionary.to_pylist()]
    values = list(dict.fromkeys(spelt))
    return Labels(Labels(encoded.indices.fill_null(-1).to_numpy(), spelt).among(values), values)


def _spelling(text: str, options: ReadOptions) -> str:
    number = text.replace(options.decimal_mark, ".")
    if NUMBER.fullmatch(number):
        # Decimal keeps every digit of a long ID, where a float would merge neighbours.
        exact = Decimal(number).normalize(Context(prec=len(number)))
        return f"{exact:f}" if exact else "0"
    return _BOOLEANS.get(text.lower()) or unicodedata.normalize("NFC", " ".join(text.split()))
