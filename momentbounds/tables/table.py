"""A table: chosen columns of a source, checked and served in blocks."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa


class Source(Protocol):
    """What a format must offer. Columns are addressed by position, as names can repeat."""

    name: str
    names: tuple[str, ...]
    has_header: bool

    def non_numeric(self) -> dict[int, str]:
        """The columns that hold no numbers, with what they hold instead."""

    def numbers(self, positions: Sequence[int]) -> Iterator[NDArray[np.float64]]:
        """Blocks of these columns from the first row on, with NaN for a missing value."""

    def texts(self, positions: Sequence[int]) -> Iterator[list["pa.Array"]]:
        """Blocks of the same rows, as one string array per column, with null for a missing value.

        Blocks need not end at the same rows as those of `numbers`.
        """


@dataclass(frozen=True)
class Table:
    """Numeric columns that can be read any number of times, in constant memory."""

    source: Source
    positions: tuple[int, ...]
    columns: tuple[str, ...]
    left_out: Mapping[str, str]
    drop_missing: bool

    @property
    def name(self) -> str:
        """What messages and reports call the table."""
        return self.source.name

    def blocks(self) -> Iterator[NDArray[np.float64]]:
        """Finite float64 arrays of shape (rows, d). There is at least one, and none is empty."""
        return (block for block, _ in self.scan() if len(block))

    def scan(self) -> Iterator[tuple[NDArray[np.float64], int]]:
        """Each block, possibly empty, with the number of rows that were dropped from it."""
        seen = kept = 0
        for block in self.source.numbers(self.positions):
            complete = self._complete_rows(block, seen)
            seen += len(block)
            kept += len(complete)
            yield complete, len(block) - len(complete)
        if not seen:
            raise no_rows(self.name)
        if not kept:
            raise InputError(
                f"{self.name}: every row has a missing value; pick other columns with `columns=`"
            )

    def _complete_rows(self, block: NDArray[np.float64], rows_before: int) -> NDArray[np.float64]:
        finite = np.isfinite(block)
        if finite.all():
            return block
        refused = np.isinf(block) if self.drop_missing else ~finite
        if not refused.any():
            return np.asfortranarray(block[finite.all(axis=1)])
        row, column = np.argwhere(refused)[0]
        cell = locate(self.source, self.positions[column], rows_before + row)
        if np.isinf(block[row, column]):
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        raise InputError(f"{cell} is missing; pass `drop_missing=` to leave such rows out")


def choose_columns(source: Source, options: ReadOptions, like: Table | None = None) -> Table:
    """The columns of `like` if given, else those named in the options, else all numeric ones."""
    named = [options.columns] if isinstance(options.columns, str) else options.columns
    left_out: dict[int, str] = {}
    by_position = like is not None and like.source.has_header and not source.has_header
    if named is not None and not by_position:
        positions = [find_column(source, str(name)) for name in named]
    else:
        left_out = source.non_numeric()
        positions = [i for i in range(len(source.names)) if i not in left_out]
        if not positions:
            raise InputError(
                f"{source.name} has no numeric column among {_listed(source.names)}; "
                "check the file, or pass `delimiter=` if its fields were not split"
            )
        if like is not None:
            numeric, positions = positions, _match(source, positions, like)
            left_out |= dict.fromkeys(set(numeric) - set(positions), f"not used in {like.name}")
    names = tuple(source.names[i] for i in positions)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source.name}: column {repeated[0]!r} occurs twice; "
            "rename one, or name each column once in `columns=`"
        )
    reasons = {source.names[i]: reason for i, reason in sorted(left_out.items())}
    columns = names if like is None else like.columns
    return Table(source, tuple(positions), columns, reasons, options.drop_missing)


def locate(source: Source, position: int, row: int) -> str:
    """A cell's address for a message. Rows count from 1, after the header."""
    return f"{source.name}: column {source.names[position]!r}, data row {row + 1}"


def no_rows(name: str) -> InputError:
    """The error for a table without data."""
    return InputError(f"{name} has no rows of data; check that it is the right, complete table")


def default_names(count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"x{i + 1}" for i in range(count))


def _match(source: Source, numeric: list[int], like: Table) -> list[int]:
    if source.has_header and like.source.has_header:
        return [find_column(source, name) for name in like.columns]
    if len(numeric) != len(like.columns):
        raise InputError(
            f"{like.name} has {len(like.columns)} numeric columns and {source.name} has "
            f"{len(numeric)}; without names they are matched in order, so give both the same"
        )
    return numeric


def find_column(source: Source, name: str, option: str = "columns") -> int:
    """The position of a column, in any letter case. A refusal points to `option`."""
    found = [i for i, other in enumerate(source.names) if other == name] or [
        i for i, other in enumerate(source.names) if _folded(other) == _folded(name)
    ]
    if len(found) > 1:
        raise InputError(f"{source.name}: more than one column is called {name!r}; rename one")
    if not found:
        spellings = {_folded(other): other for other in source.names}
        close = difflib.get_close_matches(_folded(name), spellings, cutoff=0.5)
        nearest = [spellings[other] for other in close]
        hint = f"nearest: {_listed(nearest)}" if nearest else f"it has {_listed(source.names)}"
        raise InputError(f"{source.name} has no column {name!r} ({hint}); choose with `{option}=`")
    return found[0]


def has_column(source: Source, name: str) -> bool:
    """Whether some column has this name, in any letter case."""
    return name in source.names or any(same_name(name, other) for other in source.names)


def same_name(name: str, other: str) -> bool:
    """Whether two names differ at most in letter case and spelling of the same characters."""
    return _folded(name) == _folded(other)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(repr(name[:40]) for name in names[:most]) + ", ..." * (len(names) > most)
