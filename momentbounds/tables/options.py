"""How a table is read. Imports nothing heavy, so the command line can use it."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from momentbounds.core.errors import InputError
from momentbounds.core.validate import no_effect, whole_number

#: The options that only some kinds of table use. A frame's cells may hold numbers as text.
_USED_BY = {
    ("sheet",): ({"workbook"}, "no workbook is read"),
    ("encoding", "delimiter"): ({"text"}, "no text file is read"),
    ("header", "skip_rows"): ({"text", "workbook"}, "no text file or workbook is read"),
    ("decimal", "thousands"): ({"text", "workbook", "frame"}, "no numbers are read from text"),
    ("drop_missing",): ({"text", "workbook", "frame", "array"}, "no rows are read"),
}
#: The format that each suffix stands for. Any other suffix means delimited text.
_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".npy": "array",
    **dict.fromkeys((".xls", ".ods", ".npz", ".feather", ".pkl"), "unread"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "unread"),
    **dict.fromkeys((".zip", ".xz", ".7z", ".tar", ".tgz"), "archive"),
}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}


class PipedTable(str):
    """Stands for standard input where a path would. The text is its name, and `copy` holds it."""

    copy: str


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, for functions that take them as keywords."""

    columns: str | Sequence[str] | None
    sheet: str | None
    encoding: str
    delimiter: str | None
    decimal: str | None
    thousands: str | None
    header: bool | None
    skip_rows: int | None
    drop_missing: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Which columns to read, and how a text file spells them. None leaves it to the file."""

    columns: str | Sequence[str] | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    drop_missing: bool = False

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is not an encoding; give `encoding=` one such as cp1252"
            ) from None
        if self.delimiter is not None and (
            len(self.delimiter.encode()) != 1 or self.delimiter in '\r\n"\0'
        ):
            raise InputError(f"`delimiter=` must be one character such as ; not {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal=` must be '.' or ',', not {self.decimal!r}")
        if self.thousands not in (None, ",", ".", " ", "'"):
            raise InputError(
                f"`thousands=` must be a comma, point, space or apostrophe, not {self.thousands!r}"
            )
        if self.thousands == self.decimal_mark:
            raise InputError("`thousands=` and `decimal=` must differ")
        if self.skip_rows is not None:
            whole_number("skip_rows", self.skip_rows, 0, 1_000_000)
        if self.columns is not None and len(self.columns) == 0:
            raise InputError("`columns=` names no column; name one, or omit it to read them all")

    @property
    def column_names(self) -> list[str] | None:
        """`columns` as a list of texts."""
        if self.columns is None:
            return None
        return [self.columns] if isinstance(self.columns, str) else list(map(str, self.columns))

    def refuse_without_tables(self) -> None:
        """For a call that reads no table, where these options would be ignored."""
        if self != ReadOptions():
            raise InputError(
                "`columns=` and the other reading options are for samples; leave them out"
            )

    def unused(self, tables: Iterable[object]) -> tuple[str, ...]:
        """A remark on each option that means nothing to any of these paths, frames and arrays."""
        kinds, remarks = set(map(_kind, tables)), list[str]()
        for names, (users, reason) in _USED_BY.items():
            if not kinds & users:
                remarks += no_effect(ReadOptions, reason, **{n: getattr(self, n) for n in names})
        return tuple(remarks)

    @property
    def decimal_mark(self) -> str:
        """The decimal mark in force."""
        return self.decimal or ("," if self.thousands == "." else ".")


def compression(path: str | os.PathLike[str]) -> str | None:
    """Arrow's name for the compression that a file's suffix stands for, in any letter case."""
    return _CODECS.get(os.path.splitext(path)[1].lower())


def file_format(path: str | os.PathLike[str]) -> str:
    """One of text, workbook, parquet and array; or archive or unread, which are refused."""
    stem, suffix = os.path.splitext(path)
    if compression(path):
        return "text" if file_format(stem) == "text" else "archive"
    return _FORMATS.get(suffix.lower(), "text")


def _kind(table: object) -> str:
    if isinstance(table, str | os.PathLike):
        if os.path.isdir(os.path.expanduser(table)):  # of Parquet parts
            return "frame"
        return file_format(table).replace("parquet", "frame")
    return "frame" if any(hasattr(table, a) for a in ("keys", "columns", "to_frame")) else "array"
