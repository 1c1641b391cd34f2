"""The file to label. Each row carries its place in the draw, so sorting the file loses nothing."""

import copy
import hashlib
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.arrays import Indices, Mask
from momentbounds.core.errors import InputError
from momentbounds.core.output import replacing
from momentbounds.risk.columns import Column
from momentbounds.tables.arrow import TEXT_TYPES, ArrowSource, reading, strings
from momentbounds.tables.delimited import find_layout, records
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Names, Source, find_column, places

ORDER, ROW, STAMP, GROUP_ROWS = OWN_COLUMNS = (
    "audit_order",
    "audit_row",
    "audit_draw",
    "audit_group_rows",
)

_LONGEST_DRAW = 10**7
# Python and Arrow both read this pattern, and their \s differ, so it lists Python's white space.
_SPACES = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
_FORMULA = rf"'*{_SPACES}[=+\-@]"
_NUMBER_LIKE = re.compile(r"\s*[+-]?([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)?\s*")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?")
_STAMP = re.compile(
    r"seed(\d{1,20})_(?:rows|groups_of_(\d{1,12})|differ_([1-9]\d{0,14})_of_(\d{1,15})_(\w{6}))"
    r"_([0-9a-f]{12})x"
)


@dataclass(frozen=True)
class Disagreement:
    """Two models differ on `rows` of the table's rows. `models` is a digest of their names."""

    rows: int
    table_rows: int
    models: str

    @staticmethod
    def digest(*names: str | None) -> str:
        folded = sorted(str(name).strip().casefold() for name in names)
        return hashlib.sha256("\0".join(folded).encode()).hexdigest()[:6]

    def is_between(self, first: str | None, second: str | None) -> bool:
        return self.models == self.digest(first, second)

    @property
    def share(self) -> Fraction:
        return Fraction(self.rows, self.table_rows)


@dataclass(frozen=True)
class Stamp:
    """What decides the order. `largest_group` is None if single rows are drawn."""

    seed: int
    largest_group: int | None
    fingerprint: str
    disagreement: Disagreement | None = None

    def __str__(self) -> str:
        units = "rows" if self.largest_group is None else f"groups_of_{self.largest_group}"
        if (only := self.disagreement) is not None:
            units = f"differ_{only.rows}_of_{only.table_rows}_{only.models}"
        # A spreadsheet would count up a trailing digit when the cell is filled down.
        return f"seed{self.seed}_{units}_{self.fingerprint}x"

    @classmethod
    def read(cls, cells: Sequence[str], name: str) -> Self:
        """The stamp that all these cells hold."""
        if len(set(cells)) > 1:
            raise InputError(
                f"{name} mixes rows of several draws ({STAMP} differs); keep them apart"
            )
        found = _STAMP.fullmatch(next(iter(cells), ""))
        if not found or (found[3] and int(found[3]) > int(found[4])):
            raise InputError(f"{name}: column {STAMP!r} has been edited; restore it")
        only = Disagreement(int(found[3]), int(found[4]), found[5]) if found[3] else None
        return cls(int(found[1]), int(found[2]) if found[2] else None, found[6], only)


@dataclass(frozen=True, eq=False)
class Order:
    """Each row's turn in a draw, from 0. `sizes` holds the rows that were drawn at each turn.

    A deleted group has the largest size. `table_rows` estimates how many rows could be drawn.
    """

    turns: Indices
    sizes: Indices
    stamp: Stamp
    table_rows: int | None

    @classmethod
    def read(cls, table: Source) -> Self:
        stamp = Stamp.read(_own_column(table, STAMP).labels.values, table.name)
        turns, largest = _counts(table, ORDER, _LONGEST_DRAW) - 1, stamp.largest_group
        sizes = np.full(turns.max() + 1, largest or 1)
        if largest is not None:
            sizes[turns] = _counts(table, GROUP_ROWS, largest)
        rows = _counts(table, ROW, 2**53) if largest or table.has(ROW) else turns
        if len(np.unique(rows)) < len(rows) or (np.bincount(turns) > sizes).any():
            raise InputError(
                f"{table.name} holds a row of the draw twice ({ORDER if largest is None else ROW} "
                "repeats); keep one, since a repeated label is no further evidence"
            )
        estimate = None if rows is turns else int(rows.max()) * (len(sizes) + 1) // len(sizes) - 1
        return cls(turns, sizes, stamp, stamp.disagreement.rows if stamp.disagreement else estimate)

    def lacking(self, labelled: Mask) -> Indices:
        """How many rows without a label each turn has, up to the last turn that has a label."""
        done = np.bincount(self.turns[labelled])
        return self.sizes[: len(done)] - done


def is_draw(table: Source) -> bool:
    return table.has(ORDER) or table.has(STAMP)


def _own_column(table: Source, name: str) -> Column:
    if not table.has(name):
        raise InputError(f"{table.name} is a draw, but has lost its column {name!r}; restore it")
    return Column(table, find_column(table, name))


def _counts(table: Source, name: str, most: int) -> Indices:
    column = _own_column(table, name)
    values = np.array([*whole_numbers(column.labels.values), 0])[column.labels.codes]
    if (bad := (values < 1) | (values > most)).any():
        raise InputError(
            f"{column.address(int(bad.argmax()))} is not what the draw wrote; restore it, or "
            "remove the row if it was not drawn"
        )
    return values.astype(np.intp)


def whole_numbers(cells: Sequence[str]) -> list[int]:
    """The draw's own counts as a spreadsheet may save them: 1437, 1,437 or 1437.0. Else 0."""
    pattern = r"(\d{1,3}(?:[.,'\s]\d{3}){1,4}|\d{1,15})(?:[.,]0*)?"
    if all(re.fullmatch(r"\d+[.,]000", cell) for cell in cells):
        pattern = r"(\d{1,15})[.,]000"
    found = (re.fullmatch(pattern, cell) for cell in cells)
    return [int(re.sub(r"\D", "", match[1])) if match else 0 for match in found]


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. Signed numbers need none."""
    return f"'{cell}" if re.match(_FORMULA, cell) and not _NUMBER_LIKE.fullmatch(cell) else cell


def _plain(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def without_apostrophes(table: Source) -> Source:
    """The table with `as_text` undone, so that a class such as -ve equals the one typed in.

    If one column has ''-ve, the class is '-ve, and a column with only that spelling was typed.
    """
    if not isinstance(table, ArrowSource):
        return table
    doubled = [set[str]() for _ in table.names]
    with reading(table.name):
        for batch in table.read(range(len(doubled))):
            for found, cells in zip(doubled, batch.columns, strict=True):
                texts = cells.unique().drop_null().to_pylist() if cells.type in TEXT_TYPES else ()
                found.update(_plain(text) for text in texts if text.startswith("''"))
    anywhere = set().union(*doubled)
    typed = [pa.array(anywhere - own, pa.string()) for own in doubled]

    def plain(at: int, cells: pa.Array) -> pa.Array:
        if cells.type not in TEXT_TYPES:
            return cells
        cells = strings(cells)
        bare = pc.replace_substring_regex(cells, f"^ *'({_FORMULA})", r"\1")
        return pc.if_else(pc.is_in(cells, typed[at]), cells, bare)

    def read(positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        for batch in table.read(positions):
            columns = list(map(plain, positions, batch.columns))
            yield pa.record_batch(columns, names=batch.schema.names)

    unescaped = copy.copy(table)
    unescaped.names, unescaped.read = Names(map(_plain, table.names)), read
    return unescaped


@dataclass(frozen=True)
class Sheet:
    """A file to label. `text` is all that it holds, and is only ever added to."""

    text: str
    delimiter: str
    names: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def new(cls, names: Sequence[str], delimiter: str) -> "Sheet":
        # Without the byte-order mark, Excel reads UTF-8 as a local code page.
        return cls("\ufeff" + _lines([names], delimiter, "\r\n"), delimiter, names, [])

    @classmethod
    def read(cls, path: Path) -> "Sheet":
        name, content = str(path), path.read_bytes()
        try:
            text = content.decode()
        except UnicodeError:
            raise InputError(f"{name} is not UTF-8 text; save it as CSV UTF-8 first") from None
        if ORDER not in text.lower():
            raise InputError(
                f"{name} exists and is no earlier draw, as it has no {ORDER}; choose another name"
            )
        # No cell is parsed here, so it does not matter which the decimal mark is.
        beside = re.search(rf'(?i)([,;\t|]) *"?{STAMP}|{STAMP}"? *([,;\t|])', text)
        options = ReadOptions(
            header=True, decimal=".", delimiter=beside and (beside[1] or beside[2])
        )
        with reading(name):
            layout = find_layout(pa.py_buffer(content), name, options)
            lines = io.StringIO(text, newline=None)
            rows = [row.fields for row in records(lines, layout.delimiter, layout.lines_before)]
        if any(len(row) != len(layout.names) for row in rows):
            raise InputError(f"{name} has rows of different widths; save it again as CSV")
        return cls(text, layout.delimiter, list(map(_plain, layout.names)), rows)

    def column(self, name: str, file: str) -> list[str]:
        if len(found := places(self.names, name)) != 1:
            raise InputError(f"{file} needs exactly one column {name!r} to be extended; restore it")
        return [row[found[0]] for row in self.rows]

    def write(self, path: Path, added: Sequence[Sequence[str]]) -> None:
        end = next((end for end in ("\r\n", "\r") if self.text.endswith(end)), "\n")
        text = self.text if self.text.endswith(end) else self.text + end
        with replacing(path) as file:
            file.write((text + _lines(added, self.delimiter, end)).encode())

    def fitted(
        self, names: Sequence[str], rows: Mapping[str, Sequence[str]], held: Sequence[str]
    ) -> list[list[str]]:
        """The `rows` that are not yet `held`, in this file's columns and with its decimal mark."""
        free = dict(enumerate(names))
        sources = []
        for name in self.names:  # names may repeat
            at = next((at for at in places(names, name) if at in free), None)
            sources.append(at)
            if at is not None:
                del free[at]
        laid_out = {
            key: ["" if at is None else row[at] for at in sources] for key, row in rows.items()
        }
        present = set(held)
        old = [(laid_out[key], row) for key, row in zip(held, self.rows, strict=True)]
        new = [row for key, row in laid_out.items() if key not in present]
        # A spreadsheet may have saved the numbers with the other decimal mark, and left the text.
        # Only a column's own cells show which it is: 401.9 may be a code.
        for j in range(len(self.names)):
            if len(found := {_marks(a[j], b[j]) for a, b in old} - {""}) == 1:
                drawn, saved = list(found.pop())
                for row in new:
                    row[j] = row[j].replace(drawn, saved) if _NUMBER.fullmatch(row[j]) else row[j]
        return new


def _marks(drawn: str, saved: str) -> str:
    """The decimal marks with which a number was drawn and saved, if the cells show both."""
    marks = re.sub("[^.,]", "", drawn + saved)
    if not (len(marks) == 2 and _NUMBER.fullmatch(drawn) and _NUMBER.fullmatch(saved)):
        return ""
    first, second = (Decimal(cell.replace(",", ".")) for cell in (drawn, saved))
    return marks if abs(first - second) <= abs(first) / 100 else ""


def _lines(rows: Sequence[Sequence[str]], delimiter: str, end: str) -> str:
    """Text is quoted, or a spreadsheet with another delimiter could find a formula within it."""

    def field(cell: str) -> str:
        needs_quotes = delimiter in cell or re.search(r'[;\t|"\r\n]|,(?!\d)', cell)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    return "".join(delimiter.join(field(as_text(cell)) for cell in row) + end for row in rows)
