"""The functions of a row whose means are its moments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from momentbounds.certificates.samples import Indices, Rows
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis

_BLOCK_CELLS = 1 << 19
_INDICATOR = 2.0  # So that an even split has variance 1, as the polynomials do.


@dataclass(frozen=True, eq=False)
class Features:
    """eta_1..eta_m of each mapped number, then an indicator of each level of each category."""

    unit_map: UnitMap | None
    m: int
    levels: tuple[Indices, ...] = ()

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        numbers = len(self.unit_map.knots) if self.unit_map else 0
        return [self.m] * numbers + [len(levels) for levels in self.levels]

    def of(self, table: Rows, rows: Indices) -> Floats:
        parts = [_INDICATOR * self.indicators(table, rows)]
        if self.unit_map:
            polynomials = legendre_basis(self.unit_map(table.numbers[rows]), self.m)
            parts.insert(0, polynomials.reshape(len(rows), -1))
        return np.hstack(parts) if self.levels else parts[0]

    def indicators(self, table: Rows, rows: Indices) -> Floats:
        columns = zip(table.categories[rows].T, self.levels, strict=True)
        flags = [codes[:, None] == levels for codes, levels in columns]
        return np.hstack([np.empty((len(rows), 0)), *flags])

    def blocks(self, table: Rows, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Runs of the rows with their features, so that memory does not grow with m."""
        step = _BLOCK_CELLS // sum(self.widths) + 1
        for start in range(0, len(rows), step):
            yield rows[start : start + step], self.of(table, rows[start : start + step])

    def mean(self, table: Rows, rows: Indices) -> Floats:
        sums = sum(table.shares[run] @ values for run, values in self.blocks(table, rows))
        return np.asarray(sums / table.shares[rows].sum())
