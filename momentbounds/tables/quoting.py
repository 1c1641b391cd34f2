"""Refuses stray quotes, after which Arrow would read whole rows as the text of one cell.

Python's strict CSV parser is too slow for this, and rejects padding after a closing quote. So
Arrow's regular expressions check the text against the grammar of a cell.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.errors import InputError
from momentbounds.tables.cells import looks_numeric, tidy

_OPEN_CELL = '"[^"]*(?:""[^"]*)*'


def checked_blocks(
    text: TextIO, name: str, delimiter: str, first_line: int, size: int
) -> Iterator[None]:
    """Check the rest of `text`, at least `size` characters at each step."""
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


def refuse_swallowed_rows(batch: pa.RecordBatch, name: str, delimiter: str) -> None:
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
