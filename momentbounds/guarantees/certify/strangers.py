"""Evidence against epsilon from target rows that lie where the source's pilot has none.

No weight can move mass there. A classifier blurs such rows with its other guesses, and a flat map
hides them from the moments, so they get a test of their own when there are many.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from momentbounds.guarantees.certify.rows import Indices, Rows
from momentbounds.numeric.floats import Floats

_CHANCE_FACTOR = 10  # With no shift, about 2 rows in a pilot's worth fall outside its range.


def too_many(shares: Floats, source: Rows, pilot: Indices) -> NDArray[np.bool_]:
    """Whether each share of rows outside the pilot's range is well above chance."""
    return np.asarray(shares * len(np.unique(source.units[pilot])) > _CHANCE_FACTOR)


def stranger_event(
    source: Rows, pilot: Indices, target: Rows, training: Indices
) -> Callable[[Rows, Indices], Floats] | None:
    """The indicator of rows unlike any pilot row, or None if few `training` rows are."""
    known = source.numbers[pilot]
    low, high, levels = known.min(axis=0), known.max(axis=0), source.categories[pilot].T

    def outside(table: Rows, rows: Indices) -> NDArray[np.bool_]:
        numbers, texts = table.numbers[rows], zip(table.categories[rows].T, levels, strict=True)
        unseen = [~np.isin(codes, seen) for codes, seen in texts]
        return np.column_stack([(numbers < low) | (numbers > high), *unseen])

    telling = too_many(outside(target, training).mean(axis=0), source, pilot)
    if not telling.any():
        return None
    return lambda table, rows: np.where(outside(table, rows)[:, telling].any(axis=1), 1.0, 0.0)
