"""Where the rows of a labelled file stand in their draw, and which of them were passed over."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from momentbounds.audits.drawing.sheet import GROUP_ROWS, ORDER, ROW, STAMP, one_stamp
from momentbounds.core.errors import InputError
from momentbounds.losses.cells import read_labels, read_numbers
from momentbounds.numeric.floats import Indices
from momentbounds.tables.inputs import ReadOptions
from momentbounds.tables.source import Source, find_column, has_column, locate

_LARGEST = 10**7


@dataclass(frozen=True, eq=False)
class Order:
    """Each row's turn, from 0. `sizes` holds the rows that were drawn at each turn.

    A deleted group has the largest size. `largest_group` is None if single rows were drawn.
    """

    turns: Indices
    sizes: Indices
    largest_group: int | None

    def lacking(self, labelled: NDArray[np.bool_]) -> Indices:
        """How many rows without a label each turn has, up to the last turn that has a label."""
        done = np.bincount(self.turns[labelled])
        return self.sizes[: len(done)] - done


def is_draw(table: Source) -> bool:
    return has_column(table, ORDER) or has_column(table, STAMP)


def read_order(table: Source, options: ReadOptions) -> Order:
    turns, largest = _counts(table, ORDER, _LARGEST) - 1, None
    if has_column(table, STAMP) or has_column(table, GROUP_ROWS):
        at = _position(table, STAMP)
        stamps = read_labels(table, [at], options)[at].values
        largest = one_stamp(stamps, table.name).largest_group
    sizes = np.full(turns.max() + 1, largest or 1)
    if largest is not None:
        sizes[turns] = _counts(table, GROUP_ROWS, largest)
    rows = turns if largest is None else _counts(table, ROW, 2**53)
    if len(np.unique(rows)) < len(rows) or (np.bincount(turns) > sizes).any():
        raise InputError(
            f"{table.name} holds a row of the draw twice ({ORDER if largest is None else ROW} "
            "repeats); keep one, since a repeated label is no further evidence"
        )
    return Order(turns, sizes, largest)


def _position(table: Source, name: str) -> int:
    if not has_column(table, name):
        raise InputError(f"{table.name} is a draw, but has lost its column {name!r}; restore it")
    return find_column(table, name)


def _counts(table: Source, name: str, most: int) -> Indices:
    at = _position(table, name)
    values = read_numbers(table, [at])[:, 0]
    if (bad := ~((values >= 1) & (values <= most) & (values == np.floor(values)))).any():
        raise InputError(
            f"{locate(table, at, int(bad.argmax()))} is not what the draw wrote; restore it, or "
            "remove the row if it was not drawn"
        )
    return values.astype(np.intp)
