"""Sample moments, accumulated block by block in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.legendre import legendre_basis
from momentbounds.numeric.unit_map import UnitMap

_CACHED_CELLS = 1 << 14
_NAMES_SHOWN = 12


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
    legendre: NDArray[np.float64]
    central: NDArray[np.float64]
    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]
    below: NDArray[np.int64]
    above: NDArray[np.int64]

    def describe(self) -> str:
        """One sentence on what was read, and on anything that was left out or moved."""
        parts = [f"Read {_counted(self.rows, 'row')} of {_listed(self.columns)} from {self.name}"]
        if self.dropped:
            parts.append(f"dropped {_counted(self.dropped, 'row')} with missing values")
        if self.left_out:
            reasons = (f"{name or 'a column'} ({why})" for name, why in self.left_out.items())
            parts.append(f"left out {_listed(tuple(reasons))}")
        counts = zip(self.columns, self.below + self.above, strict=True)
        if beyond := tuple(f"{count:,} in {name}" for name, count in counts if count):
            parts.append(f"moved values outside the support to its ends ({_listed(beyond)})")
        return "; ".join(parts) + "."


class RunningMoments:
    """Moments of order 1..m of mapped rows, with their extremes and counts.

    Powers are summed about the running mean, so a narrow column loses no digits and a constant
    one has central moments of exactly 0.
    """

    def __init__(self, unit_map: UnitMap, m: int) -> None:
        d = len(unit_map.knots)
        self._map, self._m, self._rows = unit_map, m, 0
        self._legendre_sums = np.zeros((d, m))
        self._centre = np.zeros(d)
        self._power_sums = np.zeros((m + 1, d))
        self._minimum, self._maximum = np.full(d, np.inf), np.full(d, -np.inf)
        self._beyond = np.zeros((2, d), dtype=np.int64)

    def update(self, block: NDArray[np.float64]) -> None:
        """Add finite rows of shape (rows, d), in the table's units."""
        if len(block) == 0:
            return
        block = np.asfortranarray(block)
        self._minimum = np.minimum(self._minimum, block.min(axis=0))
        self._maximum = np.maximum(self._maximum, block.max(axis=0))
        self._beyond += self._map.count_beyond(block)
        columns = self._map(block).T
        step = max(1, _CACHED_CELLS // len(block))
        for start in range(0, len(columns), step):
            part = slice(start, start + step)
            self._legendre_sums[part] += legendre_basis(columns[part], self._m).sum(axis=1)
        self._add_powers(columns)
        self._rows += len(block)

    def summary(
        self, name: str, columns: tuple[str, ...], *, dropped: int, left_out: Mapping[str, str]
    ) -> SampleSummary:
        """The moments of the rows so far, of which there must be at least one."""
        offset = self._power_sums[1] / self._rows
        central = _recentred(self._power_sums, offset)[1:] / self._rows
        central[0] = self._centre + offset
        below, above = self._beyond.copy()
        return SampleSummary(
            name=name,
            columns=columns,
            rows=self._rows,
            dropped=dropped,
            left_out=left_out,
            legendre=self._legendre_sums / self._rows,
            central=central.T,
            minimum=self._minimum,
            maximum=self._maximum,
            below=below,
            above=above,
        )

    def _add_powers(self, columns: NDArray[np.float64]) -> None:
        rows = columns.shape[1]
        if self._rows == 0:
            self._centre = columns[:, 0].copy()
        pull = (columns - self._centre[:, None]).sum(axis=1)
        centre = self._centre + pull / (self._rows + rows)
        self._power_sums = _recentred(self._power_sums, centre - self._centre)
        self._centre = centre
        deviations = columns - centre[:, None]
        power = np.ones_like(deviations)
        self._power_sums[0] += rows
        for sums in self._power_sums[1:]:
            power *= deviations
            sums += power.sum(axis=1)


def _recentred(power_sums: NDArray[np.float64], shift: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sums of (x - c)^j, for j = 0..m, as sums of (x - c - shift)^j."""
    orders = range(len(power_sums))
    shifts = np.vander(-shift, len(power_sums), increasing=True).T
    binomials = [[float(comb(j, i)) for i in range(j + 1)] for j in orders]
    return np.array([binomials[j] @ (power_sums[: j + 1] * shifts[j::-1]) for j in orders])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(items: tuple[str, ...]) -> str:
    rest = len(items) - _NAMES_SHOWN
    return ", ".join(items[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
