"""Tables that Dask's workers read: its arrays and data frames, and files sent to a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from momentbounds.tables.source import Source, no_rows

if TYPE_CHECKING:
    import pyarrow as pa

Opener = Callable[[Any, str], Source]
_Outline = tuple[tuple[str, ...], bool]
_Found = TypeVar("_Found")


def is_dask(source: object) -> bool:
    """Whether this is a Dask array, data frame or series. Does not import Dask."""
    return hasattr(source, "__dask_graph__") and hasattr(type(source), "to_delayed")


class PartitionedSource:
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
        self.names, self.has_header = next(self._in_turn(_outline))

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

    def numbers(self, positions: Sequence[int]) -> Iterator[NDArray[np.float64]]:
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


def _outline(source: Source) -> _Outline:
    return source.names, source.has_header
