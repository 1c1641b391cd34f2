"""The file to label. Each row carries its place in the draw, so sorting the file loses nothing."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.errors import InputError
from momentbounds.core.output import replacing
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.failures import reading
from momentbounds.tables.layout import find_layout, records
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Source, places

ORDER, ROW, STAMP, GROUP_ROWS = OWN_COLUMNS = (
    "audit_order",
    "audit_row",
    "audit_draw",
    "audit_group_rows",
)

_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = re.compile(r"\s*[+-]?([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)?\s*")
_STAMP = re.compile(r"seed(\d{1,20})_(?:rows|groups_of_(\d{1,12}))_([0-9a-f]{12})x")


@dataclass(frozen=True)
class Stamp:
    """What decides the order. `largest_group` is None if single rows are drawn."""

    seed: int
    largest_group: int | None
    fingerprint: str

    def __str__(self) -> str:
        units = "rows" if self.largest_group is None else f"groups_of_{self.largest_group}"
        # A spreadsheet would count up a trailing digit when the cell is filled down.
        return f"seed{self.seed}_{units}_{self.fingerprint}x"


def one_stamp(cells: Sequence[str], name: str) -> Stamp:
    """The stamp that all these cells hold."""
    if len(set(cells)) > 1:
        raise InputError(f"{name} mixes rows of several draws ({STAMP} differs); keep them apart")
    if not (found := _STAMP.fullmatch(next(iter(cells), ""))):
        raise InputError(f"{name}: column {STAMP!r} has been edited; restore it")
    return Stamp(int(found[1]), int(found[2]) if found[2] else None, found[3])


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. Signed numbers need none."""
    return f"'{cell}" if re.match(_FORMULA, cell) and not _NUMBER.fullmatch(cell) else cell


def _plain(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def without_apostrophes(table: Source) -> Source:
    """The table with `as_text` undone, so that a class such as -ve equals the one typed in."""
    if not isinstance(table, ArrowSource):
        return table

    def plain(cells: pa.Array) -> pa.Array:
        if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
            return cells
        return pc.replace_substring_regex(cells.cast(pa.string()), f"^'({_FORMULA})", r"\1")

    def read(positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        for batch in table.read(positions):
            yield pa.record_batch(list(map(plain, batch.columns)), names=batch.schema.names)

    return replace(table, names=tuple(map(_plain, table.names)), read=read)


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
        with reading(name):
            layout = find_layout(pa.py_buffer(content), name, ReadOptions(header=True))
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
        # A spreadsheet may have saved the file with the other decimal mark.
        swapped = any(
            ours != theirs == _other_mark(ours)
            for key, old in zip(held, self.rows, strict=True)
            for ours, theirs in zip(laid_out.get(key, ()), old, strict=False)
        )
        present = set(held)
        new = [row for key, row in laid_out.items() if key not in present]
        return [list(map(_other_mark, row)) for row in new] if swapped else new


def _other_mark(cell: str) -> str:
    return cell.translate(str.maketrans(".,", ",.")) if _NUMBER.fullmatch(cell) else cell


def _lines(rows: Sequence[Sequence[str]], delimiter: str, end: str) -> str:
    """Text is quoted, or a spreadsheet with another delimiter could find a formula within it."""

    def field(cell: str) -> str:
        needs_quotes = delimiter in cell or re.search(r'[;\t|"\r\n]|,(?!\d)', cell)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    return "".join(delimiter.join(field(as_text(cell)) for cell in row) + end for row in rows)
