"""A sheet of a workbook as a source. It is read as CSV text, so the same rules hold for both."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.delimited import delimited_source
from momentbounds.tables.failures import reading
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import no_rows


def workbook_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """The sheet that the options name, or the only one with content. It is held in memory."""
    with reading(name, CalamineError), CalamineWorkbook.from_path(path) as book:
        sheet = _choose_sheet(book, name, options.sheet)
    if sheet.start is None:
        raise no_rows(name)
    text = io.StringIO()
    text.write("\n" * sheet.start[0])  # so that lines count as the sheet's rows do
    csv.writer(text).writerows(
        [_spelt(cell, options.decimal_mark) for cell in row] for row in sheet.to_python()
    )
    as_csv = replace(options, delimiter=",", encoding="utf-8")
    return delimited_source(pa.py_buffer(text.getvalue().encode()), name, as_csv)


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        for title in book.sheet_names:
            if title.casefold() == str(wanted).casefold():
                return book.get_sheet_by_name(title)
        raise InputError(f"{name} has no sheet {wanted!r}; give `sheet=` one of {book.sheet_names}")
    sheets = [book.get_sheet_by_name(title) for title in book.sheet_names]
    filled = [sheet for sheet in sheets if sheet.start is not None]
    if len(filled) > 1:
        titles = [sheet.name for sheet in filled]
        raise InputError(f"{name} has several sheets; give `sheet=` one of {titles}")
    if not filled:
        raise no_rows(name)
    return filled[0]


def _spelt(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return str(cell)
