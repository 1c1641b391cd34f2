"""Finds the columns whose integers are too long for floats, from the cells as they are written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from momentbounds.core.arrays import LONG, refuse_blurred
from momentbounds.tables.source import Source

_INTEGER = r"^(?P<digits>[+-]?(?:\d{1,308}|\d{1,3}(?:[^\d]\d{3}){5,100}))(?:[.,]0*)?$"
_NEGLIGIBLE = 1e-9  # the spacing of floats, as a share of the column's range
_MOST_REMEMBERED = 200_000


@dataclass
class LongIntegers:
    """Shared by tables that are compared, because two values may merge across them.

    With `moments_only`, values may merge if the column's range is so wide that no moment shows it.
    """

    moments_only: bool = False
    _seen: dict[int, list[tuple[Source, int]]] = field(default_factory=dict)

    def check(self, source: Source, positions: Sequence[int], ends: NDArray[np.float64]) -> None:
        """`ends` holds the columns' minima, then their maxima. Short numbers cost no reading."""
        sizes = np.abs(ends).max(axis=0)
        for j in np.flatnonzero((sizes >= LONG) & np.isfinite(sizes)).tolist():
            span = float(ends[1, j]) - float(ends[0, j])
            if self.moments_only and sizes[j] * 2.0**-52 <= _NEGLIGIBLE * span:
                continue
            columns = self._seen.setdefault(j, [])
            if not any(other is source for other, _ in columns):
                self._refuse([*columns, (source, positions[j])])
                columns.append((source, positions[j]))

    def _refuse(self, columns: Sequence[tuple[Source, int]]) -> None:
        rounded = [has_rounded(*column) for column in columns]
        if any(rounded):
            parts = (
                _written(*column) if is_rounded else _as_read(*column)
                for column, is_rounded in zip(columns, rounded, strict=True)
            )
            tables = " and ".join(source.name for source, _ in columns)
            source, position = columns[-1]
            refuse_blurred(
                chain.from_iterable(parts),
                f"{tables}, column {source.names[position]!r}",
                most=_MOST_REMEMBERED if self.moments_only else np.inf,
            )


def has_rounded(source: Source, position: int) -> bool:
    """Whether the column holds an integer that no float equals."""
    return any(float(value) != value for value in _written(source, position))


def _written(source: Source, position: int) -> Iterator[int]:
    for (cells,) in source.texts([position]):
        found = pc.extract_regex(cells, _INTEGER).drop_null()
        for digits in found.field(0).unique().to_pylist():
            yield int(digits if digits.isdecimal() else re.sub(r"[^\d-]", "", digits))


def _as_read(source: Source, position: int) -> Iterator[int]:
    for block in source.numbers([position]):
        yield from map(int, np.unique(block[np.isfinite(block) & (np.abs(block) >= LONG)]))
