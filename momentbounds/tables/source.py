"""What every format offers, how its cells are named, and the tables that Dask's workers read."""

import difflib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa


FEW_BLANK_ROWS = 5  # So many are taken for padding.
SAVED_INDEX = "a saved index"
_Found = TypeVar("_Found")


class Names(tuple[str, ...]):
    """Column names that `places` searches in constant time."""

    @cached_property
    def by_folded(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self):
            found.setdefault(_folded(name), []).append(position)
        return found


@dataclass
class Source:
    """A table's columns, to which each format adds its rows. They go by position, as names repeat.

    `saved_index` names those in which pandas saved its index. They are data only if asked for.
    `files` are the parts of a folder, with their numbers of rows. No block spans two.
    """

    name: str
    names: tuple[str, ...]
    _: KW_ONLY
    has_header: bool = True
    saved_index: frozenset[str] = frozenset()
    files: Sequence[tuple[Path, int]] = ()

    def __post_init__(self) -> None:
        self.names = Names(self.names)

    def non_numeric(self) -> dict[int, str]:
        """The columns that hold no numbers, with what they hold instead."""
        return {}

    def numbers(self, positions: Sequence[int]) -> Iterator[Floats]:
        """Blocks of these columns from the first row on, with NaN for a missing value."""
        raise NotImplementedError

    def texts(self, positions: Sequence[int]) -> Iterator[list["pa.Array"]]:
        """Blocks of the same rows, as one string array per column, with null for an empty cell.

        Blocks need not end at the same rows as those of `numbers`.
        """
        raise NotImplementedError

    def blank_rows(self) -> list[int]:
        """The lines that were skipped as blank, but may be rows whose cells are all missing."""
        return []

    @property
    def index_positions(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if name in self.saved_index]

    def has(self, name: str) -> bool:
        """Whether some column has this name, in any letter case."""
        return bool(places(self.names, name))

    def address(self, position: int, row: int) -> str:
        """A cell's address for a message. Rows count from 1, after the header."""
        return f"{self.name}: column {self.names[position]!r}, data row {row + 1}"


def no_rows(name: str) -> InputError:
    """The error for a table without data."""
    return InputError(f"{name} has no rows of data; check that it is the right, complete table")


def unclear_blanks(name: str, lines: Sequence[int]) -> InputError:
    """The error for `Source.blank_rows` that matter."""
    more = f", like {len(lines) - 1:,} more" * (len(lines) > 1)
    return InputError(
        f"{name}: line {lines[0]} is blank{more}, and could be a row with empty cells; remove "
        "such lines, or if they are rows, add a column that numbers all rows"
    )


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


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listed_names(names: Sequence[str], most: int = 12) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(name[:40]) for name in names[:most]) + ", ..." * (len(names) > most)


Opener = Callable[[Any, str], Source]


def is_dask(source: object) -> bool:
    """Whether this is a Dask array, data frame or series. Does not import Dask."""
    return hasattr(source, "__dask_graph__") and hasattr(type(source), "to_delayed")


class PartitionedSource(Source):
    """A Dask collection, or anything else as one partition. `opener` opens one, given its name."""

    def __init__(self, source: Any, name: str, opener: Opener) -> None:
        import dask

        self.name, self._opener = name, opener
        if not is_dask(source):
            self._parts = [(dask.delayed(source, traverse=False), name)]
        else:
            if hasattr(source, "rechunk") and source.ndim > 1:
                source = source.rechunk(dict.fromkeys(range(1, source.ndim), -1))
            parts = source.to_delayed()
            parts = parts.ravel() if isinstance(parts, np.ndarray) else parts
            self._parts = [(part, f"{name}, partition {i}") for i, part in enumerate(parts)]
        outline = attrgetter("names", "has_header", "saved_index")
        self.names, self.has_header, self.saved_index = next(self._in_turn(outline))
        self._opener = partial(_open_like, opener, self.names)

    @property
    def partitions(self) -> int:
        """How many there are, counting empty ones."""
        return len(self._parts)

    def non_numeric(self) -> dict[int, str]:
        """Each column is judged by the first partition in which it is not empty."""
        reasons = dict.fromkeys(range(len(self.names)), "empty")
        for found in self._in_turn(lambda source: source.non_numeric()):
            reasons = {
                i: found[i] if why == "empty" else why
                for i, why in reasons.items()
                if why != "empty" or i in found
            }
            if "empty" not in reasons.values():
                break
        return reasons

    def numbers(self, positions: Sequence[int]) -> Iterator[Floats]:
        """Fetches one partition at a time."""
        for blocks in self._in_turn(lambda source: list(source.numbers(positions))):
            yield from blocks

    def texts(self, positions: Sequence[int]) -> Iterator[list["pa.Array"]]:
        """Fetches one partition at a time."""
        for blocks in self._in_turn(lambda source: list(source.texts(positions))):
            yield from blocks

    def task(self, index: int, work: Callable[[Source], Any]) -> Any:
        """The Dask task of `work` on one partition. It gives None if that has no rows."""
        import dask

        part, name = self._parts[index]
        # Bound beforehand, or Dask would search the options and names for tasks.
        return dask.delayed(partial(_on_partition, self._opener, name, work))(part)

    def _in_turn(self, work: Callable[[Source], _Found]) -> Iterator[_Found]:
        empty = True
        for index in range(self.partitions):
            if (found := self.task(index, work).compute()) is not None:
                empty = False
                yield found
        if empty:
            raise no_rows(self.name)


def _on_partition(opener: Opener, name: str, work: Callable[[Source], Any], part: Any) -> Any:
    return None if getattr(part, "shape", ())[:1] == (0,) else work(opener(part, name))


def _open_like(opener: Opener, names: tuple[str, ...], part: Any, name: str) -> Source:
    """Dask does not see to it that a frame's partitions have their columns in one order."""
    source = opener(part, name)
    if source.names == names:
        return source
    if len(source.names) != len(names):
        raise InputError(
            f"{name} has the columns {listed_names(source.names)}, but an earlier one has "
            f"{listed_names(names)}; give all partitions the same"
        )
    order = [find_column(source, column) for column in names]
    return source if order == [0] else opener(part.iloc[:, order], name)
