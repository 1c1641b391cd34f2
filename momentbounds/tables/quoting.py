"""Refuses malformed quoting, after which Arrow would read whole rows as the text of one cell.

Python's strict CSV parser is too slow for this, and rejects padding after a closing quote. So
Arrow's regular expressions check the text against the grammar of a cell.
"""

import re
from collections.abc import Iterator
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.errors import InputError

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


def _lines(text: TextIO, size: int) -> str:
    block = text.read(size) + text.readline()
    return block if block.endswith("\n") or not block else block + "\n"


def _matches(text: str, pattern: str) -> bool:
    cell = pa.scalar(text.encode(), pa.large_binary())
    return bool(pc.match_substring_regex(cell, rf"\A{pattern}\z").as_py())
