"""The functions of a row whose means are its moments."""

from dataclasses import dataclass

import numpy as np

from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.numeric.legendre import legendre_basis

_INDICATOR = 2.0  # So that an even split has variance 1, as the polynomials do.


@dataclass(frozen=True, eq=False)
class Features:
    """Legendre polynomials 1..m of each mapped number, then an indicator of each text's levels."""

    unit_map: UnitMap | None
    m: int
    levels: tuple[Indices, ...] = ()

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        numbers = len(self.unit_map.knots) if self.unit_map else 0
        return [self.m] * numbers + [len(levels) for levels in self.levels]

    def of(self, numbers: Floats, categories: Indices) -> Floats:
        parts = [_INDICATOR * self.indicators(categories)]
        if self.unit_map:
            polynomials = legendre_basis(self.unit_map(numbers), self.m)
            parts.insert(0, polynomials.reshape(len(numbers), -1))
        return np.hstack(parts) if self.levels else parts[0]

    def indicators(self, categories: Indices) -> Floats:
        columns = zip(categories.T, self.levels, strict=True)
        flags = [codes[:, None] == levels for codes, levels in columns]
        return np.hstack([np.empty((len(categories), 0)), *flags])
