"""What one pass over a table found, and the sentence that reports it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.wording import counted, first_few


@dataclass(frozen=True, eq=False)
class SampleSummary:
    """What one pass over a table found.

    `legendre` and `central` (mean first) have shape (d, m) and are in mapped units. `minimum` and
    `maximum` are in the table's units. `below` and `above` count the values beyond the map, which
    enter the moments as 0 and 1. `left_out` gives the reason for each column that was not used.
    """

    name: str
    columns: tuple[str, ...]
    rows: int
    dropped: int
    left_out: Mapping[str, str]
    legendre: Floats
    central: Floats
    minimum: Floats
    maximum: Floats
    below: NDArray[np.int64]
    above: NDArray[np.int64]
    _linear_map: bool = True

    def describe(self) -> str:
        """One sentence on what was read, and on anything that was left out or moved."""
        parts = [f"Read {counted(self.rows, 'row')} of {first_few(self.columns)} from {self.name}"]
        if self.dropped:
            parts.append(f"dropped {counted(self.dropped, 'row')} with missing values")
        if self.left_out:
            reasons = (f"{name or 'a column'} ({why})" for name, why in self.left_out.items())
            parts.append(f"left out {first_few(tuple(reasons))}")
        counts = zip(self.columns, self.below + self.above, strict=True)
        if beyond := tuple(f"{count:,} in {name}" for name, count in counts if count):
            extent = "the support" if self._linear_map else "the quantile map"
            parts.append(f"moved values outside {extent} to its ends ({first_few(beyond)})")
        return "; ".join(parts) + "."
