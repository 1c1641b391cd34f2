"""What a sketch asks of its columns, its rows and another sketch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.unit_map import UnitMap


def checked_columns(columns: Sequence[str], unit_map: UnitMap) -> tuple[str, ...]:
    """One distinct name for each column of the map."""
    if not isinstance(unit_map, UnitMap):
        raise InputError("a sketch needs a UnitMap, such as UnitMap.linear([(0, 1), (0, 40)])")
    names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
    if not len(names) == len(set(names)) == len(unit_map.knots):
        raise InputError(
            f"a sketch needs a distinct name for each of its map's {len(unit_map.knots)} "
            f"column(s), not {list(names)}"
        )
    return names


def checked_rows(rows: Any, columns: tuple[str, ...]) -> Floats:
    """Finite numbers of shape (rows, d). A frame's named columns are taken by name."""
    labels = list(getattr(rows, "column_names", getattr(rows, "columns", ())))
    if any(isinstance(label, str) for label in labels):
        if absent := [name for name in columns if name not in labels]:
            raise InputError(f"the rows have no column {absent[0]!r}, which the sketch needs")
        rows = np.column_stack([np.asarray(rows[name]) for name in columns])
    try:
        given = np.ma.asarray(rows) if np.ma.isMaskedArray(rows) else np.asarray(rows)
        if given.dtype.kind not in "biufO":
            raise TypeError
        block = np.ma.filled(given.astype(np.float64, copy=False), np.nan)
    except (TypeError, ValueError):
        raise InputError("the rows must be a rectangle of real numbers") from None
    if block.ndim == 1 and (len(columns) == 1 or not block.size):
        block = block.reshape(-1, len(columns))
    if block.ndim != 2 or block.shape[1] != len(columns):
        raise InputError(f"the sketch takes shape (rows, {len(columns)}), not {block.shape}")
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        fault = "missing" if np.isnan(block[row, column]) else "infinite"
        raise InputError(
            f"column {columns[column]!r}, row {row + 1} is {fault}; correct it or remove the row"
        )
    return np.asarray(block)


def map_difference(
    columns: Sequence[str], unit_map: UnitMap, other_columns: Sequence[str], other_map: UnitMap
) -> str | None:
    """The first difference between two sets of mapped columns, in words."""
    if tuple(columns) != tuple(other_columns):
        if lone := set(columns) ^ set(other_columns):
            return f"only one has column {min(lone)!r}"
        return "their columns are in different orders"
    for j, name in enumerate(columns):
        own, other = ((each.knots[j], each.levels[j]) for each in (unit_map, other_map))
        if own != other:
            first, second = _shape(own[0]), _shape(other[0])
            how = f"{first} and {second}" if first != second else "different knots or levels"
            return f"their maps of column {name!r} differ ({how})"
    return None


def _shape(knots: tuple[float, ...]) -> str:
    return f"{f'{len(knots)} knots' if len(knots) > 2 else 'linear'} on {knots[0]}:{knots[-1]}"
