"""NumPy arrays, in memory or mapped from an npy file, as a source."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import LONG, unmasked
from momentbounds.core.errors import InputError
from momentbounds.tables.cells import as_text
from momentbounds.tables.source import default_names, no_rows

_BLOCK_CELLS = 1 << 17


class ArraySource:
    """One row per observation; a 1-D array is a single column. Masked cells are missing."""

    has_header = False

    def __init__(self, name: str, values: ArrayLike) -> None:
        try:
            if not isinstance(values, np.ndarray) or values.dtype == object:
                values = unmasked(values)
            array = np.asanyarray(values)
            # Lists and objects may mix floats with integers that no float equals.
            mixed = array.dtype == object or isinstance(values, list | tuple)
            if array.dtype == object:
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{name} is not a table; give a path, a data frame or equally long rows of numbers"
            ) from None
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise InputError(
                f"{name} has shape {array.shape} and type {array.dtype}; "
                "give real numbers of shape (rows,) or (rows, columns)"
            )
        if array.size == 0:
            raise no_rows(name)
        if mixed and array.dtype.kind == "f" and (np.abs(array) >= LONG).any():
            array = np.asarray(values, dtype=object)
        self._array = array[:, None] if array.ndim == 1 else array
        self.name = name
        self.names = default_names(self._array.shape[1])

    def non_numeric(self) -> dict[int, str]:
        """Nothing: every column of an array is numeric."""
        return {}

    def numbers(self, positions: Sequence[int]) -> Iterator[NDArray[np.float64]]:
        """Copies, so that a caller cannot change the user's array."""
        for block in self._blocks(positions):
            yield np.asfortranarray(np.ma.filled(block.astype(np.float64, copy=False), np.nan))

    def texts(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """From the array's own type, so that long integers keep every digit."""
        for block in self._blocks(positions):
            if block.dtype == object:
                yield [as_text(pa.array(list(map(str, column)))) for column in block.T]
                continue
            native = block.astype(block.dtype.newbyteorder("="), copy=False)
            yield [as_text(pa.array(column)) for column in native.T]

    def _blocks(self, positions: Sequence[int]) -> Iterator[NDArray[np.generic]]:
        step = max(1, _BLOCK_CELLS // len(positions))
        for start in range(0, len(self._array), step):
            yield self._array[start : start + step, list(positions)]
