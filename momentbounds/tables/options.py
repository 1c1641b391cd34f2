"""How a table is read. Imports nothing heavy, so the command line can use it."""

import difflib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypedDict

from momentbounds.core.errors import InputError
from momentbounds.core.validate import whole_number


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

    def __new__(cls, **options: object) -> Self:
        # Public functions pass on every keyword that they do not know, so typos end up here.
        known = ReadKeywords.__annotations__
        for keyword in options:
            if keyword not in known:
                close = difflib.get_close_matches(keyword, known, 1)
                listed = ", ".join(f"`{name}=`" for name in close or known)
                hint = f"did you mean {listed}?" if close else f"those for reading are {listed}"
                raise InputError(f"there is no option `{keyword}=`; {hint}")
        return super().__new__(cls)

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

    @property
    def decimal_mark(self) -> str:
        """The decimal mark in force."""
        return self.decimal or ("," if self.thousands == "." else ".")
