"""What every format offers, and how its columns and cells are found and named."""

import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa


SAVED_INDEX = "a saved index"


class Names(tuple[str, ...]):
    """Column names that `places` searches in constant time."""

    @cached_property
    def by_folded(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self):
            found.setdefault(_folded(name), []).append(position)
        return found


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
        """Blocks of the same rows, as one string array per column, with null for an empty cell.

        Blocks need not end at the same rows as those of `numbers`.
        """


def index_positions(source: Source) -> list[int]:
    """The columns in which pandas saved its index. They are data only if a user names them."""
    saved = getattr(source, "saved_index", ())
    return [i for i, name in enumerate(source.names) if name in saved]


def locate(source: Source, position: int, row: int) -> str:
    """A cell's address for a message. Rows count from 1, after the header."""
    return f"{source.name}: column {source.names[position]!r}, data row {row + 1}"


def no_rows(name: str) -> InputError:
    """The error for a table without data."""
    return InputError(f"{name} has no rows of data; check that it is the right, complete table")


def default_names(count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return Names(f"x{i + 1}" for i in range(count))


def find_column(source: Source, name: str, option: str = "columns") -> int:
    """The position of a column, in any letter case. A refusal points to `option`."""
    found = places(source.names, name)
    if len(found) > 1:
        raise InputError(f"{source.name}: more than one column is called {name!r}; rename one")
    if not found:
        spellings = {_folded(other): other for other in source.names}
        close = difflib.get_close_matches(_folded(name), spellings, cutoff=0.5)
        nearest = [spellings[other] for other in close]
        hint = (
            f"nearest: {listed_names(nearest)}"
            if nearest
            else f"it has {listed_names(source.names)}"
        )
        raise InputError(f"{source.name} has no column {name!r} ({hint}); choose with `{option}=`")
    return found[0]


def places(names: Sequence[str], name: str) -> list[int]:
    """Where `name` stands as it is spelt, or failing that, in any letter case."""
    indexed = names if isinstance(names, Names) else Names(names)
    alike = indexed.by_folded.get(_folded(name), [])
    return [i for i in alike if names[i] == name] or list(alike)


def spelling(names: Sequence[str], name: str) -> str:
    """`name` as `names` spells it. It stays as it is unless just one of them fits."""
    found = places(names, name)
    return names[found[0]] if len(found) == 1 else name


def has_column(source: Source, name: str) -> bool:
    """Whether some column has this name, in any letter case."""
    return bool(places(source.names, name))


def same_name(name: str, other: str) -> bool:
    """Whether two names differ at most in letter case and spelling of the same characters."""
    return _folded(name) == _folded(other)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listed_names(names: Sequence[str], most: int = 12) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(name[:40]) for name in names[:most]) + ", ..." * (len(names) > most)
