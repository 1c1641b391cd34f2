"""Text cells to numbers. A cell is read in the one declared way or refused, never guessed."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.tables.options import ReadOptions

#: Marks for a missing value, in lower case. Those that are no `ERROR_MARKS` can be classes too.
ERROR_MARKS = frozenset(["#n/a", "<na>", "-nan"])
GAP_WORDS = ERROR_MARKS | {"na", "n/a", "nan", "null"}
_MISSING = pa.array(["", "none", *GAP_WORDS])  # Among labels, "none" is a usual category.
_DOTTED_DATE = r"^\d{1,4}\.\d{1,2}\.\d{1,4}\.?$"
# Also "1,5", "$12", "(3)" and "12 kg": such a column must be refused, not left out as text.
_NUMBER_LIKE = (
    r"^[^\pL\pN]*\pN[\pN.,'\x{2019}\pZ]*([eE][+-]?\d+)?[^\pN]{0,8}$|^[+-]?(?i:inf|infinity)$"
)


class NotANumberError(Exception):
    """Carries the offending cell's index and text."""

    def __init__(self, index: int, text: str) -> None:
        super().__init__(index, text)
        self.index, self.text = index, text

    def explain(self, row: int) -> str:
        """Cause and next step, to follow the cell's address. `row` counts from the table's top."""
        holds = f"holds {self.text[:40]!r}"
        if re.fullmatch(r"[+-]?[0-9][0-9.,'\s]*([eE][+-]?[0-9]+)?", self.text):
            return f"{holds}; name its decimal and thousands marks with `decimal=` and `thousands=`"
        if row == 0 and not re.search(r"\d", self.text):
            return (
                f"{holds}, which is not a number; remove a row of units, pass `skip_rows=` for "
                "lines above the names, or pick other columns with `columns=`"
            )
        return f"{holds}, which is not a number; correct it, or pick other columns with `columns=`"


def tidy(cells: pa.Array) -> pa.Array:
    """Trimmed cells, with null for each spelling of a missing value."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(_strings(cells)), "\u2212", "-")
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any simple type as trimmed strings, with null for an empty one or a float's NaN."""
    blank = "nan" if pa.types.is_floating(cells.type) else ""
    cells = pc.utf8_trim_whitespace(_strings(cells))
    return pc.if_else(pc.equal(cells, blank), None, cells)


def looks_numeric(cells: pa.Array) -> pa.Array:
    """Which tidy cells were meant as numbers, in whatever notation."""
    return pc.and_not(
        pc.match_substring_regex(cells, _NUMBER_LIKE), pc.match_substring_regex(cells, _DOTTED_DATE)
    )


def parse_numbers(cells: pa.Array, options: ReadOptions) -> pa.Array:
    """The cells as float64, null where missing. Raises `NotANumberError` at the first bad one."""
    if options.decimal_mark == ".":
        try:
            return _strings(cells).cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # Some cell is padded, missing, grouped or bad: the checks below tell which.
    cells = tidy(cells)
    separator = r"\pZ" if options.thousands == " " else re.escape(options.thousands or "")
    valid = pc.match_substring_regex(cells, _number_pattern(options.decimal_mark, separator))
    if (index := pc.index(valid, False).as_py()) >= 0:
        raise NotANumberError(index, cells[index].as_py())
    if separator:
        cells = pc.replace_substring_regex(cells, separator, "")
    return pc.replace_substring(cells, options.decimal_mark, ".").cast(pa.float64())


def _strings(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):  # Arrow cannot cast Polars' categories in one step.
        return cells.dictionary.cast(pa.string()).take(cells.indices)
    return cells.cast(pa.string())


def _number_pattern(decimal: str, separator: str) -> str:
    # Groups must have three digits, so a wrong separator cannot turn 1000.25 into 100025.
    whole = rf"\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+" if separator else r"\d+"
    mark = re.escape(decimal)
    return rf"^[+-]?((({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
