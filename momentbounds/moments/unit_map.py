"""The map that takes each column to [0, 1], and the pilot rows that fit one to quantiles.

The pilot's positions depend on a seed, never on values. Sketch files refer to that choice and to
the fingerprint, so neither may change.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import Floats, as_floats, unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.validate import checked_options, whole_number
from momentbounds.moments.known import Support

SupportLike = str | Sequence[Any] | Floats
"""One (low, high) for all columns, or one per column, in any spelling that `Support` reads."""

_QUANTILE_PIECES = 32
_LEAST_KNOT = 1e-290  # Between smaller ones the slope could overflow.
_TINY_COLUMN = 1e-250  # Below it, small knots are the data themselves and must stay apart.
_CACHED_CELLS = 1 << 15
_LEAST_LOOKUP_ROWS = 1024
_MOST_LOOKUPS = 256  # of 64 kB each
_CELLS = 1 << 16

LARGEST_SEED = 2**53  # Every JSON reader keeps whole numbers up to here.
_MOST_ROWS = 20_000
_LEAST_ROWS = 16
_QUARTER = np.uint64(1 << 62)
_POSITIONS_AT_ONCE = 1 << 16


@checked_options
@dataclass(frozen=True)
class UnitMap:
    """An increasing, piecewise linear map of each column onto [0, 1], flat beyond its knots.

    Column j takes `knots[j][i]` to `levels[j][i]`. A constant column has one knot, at level 1/2.

    >>> UnitMap.linear((10, 20))([10, 15, 30]).tolist()
    [0.0, 0.5, 1.0]
    """

    knots: tuple[tuple[float, ...], ...]
    levels: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if not self.knots or list(map(len, self.knots)) != list(map(len, self.levels)):
            raise InputError("a unit map needs at least one column, and a level for each knot")
        for knots, levels in zip(self.knots, self.levels, strict=True):
            if not knots or not math.isfinite(knots[-1] - knots[0]) or not _rises(knots):
                raise InputError(f"knots must rise over a finite range, unlike {knots}; rescale")
            if not (_rises(levels) and levels[0] >= 0 and levels[-1] <= 1):
                raise InputError(f"levels must rise within [0, 1], unlike {levels}")

    @classmethod
    @checked_options
    def linear(cls, supports: SupportLike) -> Self:
        """Stretch each column's (low, high) onto [0, 1]; low = high marks a constant column."""
        ends = np.atleast_2d(as_floats(supports, "`support=`"))
        if ends.shape[1:] != (2,):
            raise InputError("`support=` must be one (low, high), or one per column")
        pairs = ends.tolist()
        return cls(
            tuple((low,) if low == high else (low, high) for low, high in pairs),
            tuple((0.5,) if low == high else (0.0, 1.0) for low, high in pairs),
        )

    @classmethod
    @checked_options
    def from_quantiles(cls, pilot: ArrayLike, support: SupportLike | None = None) -> Self:
        """Make pilot rows, of shape (rows,) or (rows, d), roughly uniform.

        The knots are 33 equally spaced quantiles, with ties merged. The ends of `support`
        replace the outer ones.
        """
        rows = as_floats(pilot, "pilot rows")
        if rows.ndim not in (1, 2) or rows.size == 0 or not np.isfinite(rows).all():
            raise InputError("pilot rows must be finite numbers of shape (rows,) or (rows, d)")
        levels = np.linspace(0, 1, _QUANTILE_PIECES + 1)
        quantiles = np.quantile(rows.reshape(len(rows), -1), levels, axis=0)
        if support is not None:
            low, high = np.transpose(column_supports(support, quantiles.shape[1]))
            quantiles = np.clip(quantiles, low, high)
            quantiles[0], quantiles[-1] = low, high
        merged = [_merge_ties(column, levels) for column in quantiles.T]
        return cls(tuple(knots for knots, _ in merged), tuple(levels for _, levels in merged))

    @property
    def supports(self) -> tuple[tuple[float, float], ...]:
        """The outer knots of each column."""
        return tuple((knots[0], knots[-1]) for knots in self.knots)

    def __call__(self, block: ArrayLike) -> Floats:
        """Map rows of shape (rows, d), or (rows,) for a single column, keeping their shape."""
        columns = self._columns(block)
        mapped = np.empty(columns.shape)
        tabulate = len(columns) <= _MOST_LOOKUPS and columns.shape[1] >= _LEAST_LOOKUP_ROWS
        for values, out, knots, levels in zip(
            columns, mapped, self.knots, self.levels, strict=True
        ):
            if levels == (0.0, 1.0):  # Several times faster than interpolating.
                out[:] = (np.clip(values, knots[0], knots[1]) - knots[0]) / (knots[1] - knots[0])
            elif tabulate:
                lookup = _PieceLookup(knots, levels)
                for start in range(0, len(values), _CACHED_CELLS):
                    part = slice(start, start + _CACHED_CELLS)
                    lookup.apply(values[part], out[part])
            else:
                out[:] = np.interp(values, knots, levels, left=0.0, right=1.0)
        return mapped.T.reshape(np.shape(block))

    def count_beyond(self, block: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """How many values of each column lie below its first knot, and above its last."""
        columns = self._columns(block)
        ends = np.array(self.supports)
        return (columns < ends[:, :1]).sum(axis=1), (columns > ends[:, 1:]).sum(axis=1)

    def _columns(self, block: ArrayLike) -> Floats:
        values = as_floats(block, "the values to map")
        columns = np.atleast_2d(values.T)
        if columns.ndim != 2 or len(columns) != len(self.knots):
            raise InputError(
                f"this map takes rows of shape (rows, {len(self.knots)}), not {values.shape}"
            )
        return columns


def is_linear(unit_map: UnitMap) -> bool:
    """Whether the map only stretches, so that results can be put in the columns' own units."""
    return all(levels in ((0.0, 1.0), (0.5,)) for levels in unit_map.levels)


def column_supports(
    support: SupportLike, d: int, *, bounded: bool = True
) -> list[tuple[float, float]]:
    """A declared support as one (low, high) for each of d columns, in the floats that rows have."""
    return [each.floats for each in Support.per_column(_widened(support), d, bounded=bounded)]


def _widened(support: Any) -> Any:
    """float32 ends as the doubles that such rows become, so that a column's extremes are inside."""
    if isinstance(support, list | tuple):
        return list(map(_widened, support))
    return np.asarray(unmasked(support)).tolist() if hasattr(support, "ndim") else support


def _rises(values: tuple[float, ...]) -> bool:
    return all(low < high for low, high in pairwise(values))


def _merge_ties(quantiles: Floats, levels: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    tiny = np.abs(quantiles).max() < _TINY_COLUMN
    if not tiny:
        quantiles = np.where(np.abs(quantiles) < _LEAST_KNOT, 0.0, quantiles)
        if (quantiles[1:] > quantiles[:-1]).all():  # The usual case, and far quicker.
            return tuple(quantiles.tolist()), tuple(levels.tolist())
    knots, group = np.unique(quantiles, return_inverse=True)
    if tiny and (np.diff(knots) < np.finfo(np.float64).tiny).any():
        raise InputError("a column's values lie too close to 0 for a quantile map; rescale it")
    merged = np.bincount(group, levels) / np.bincount(group)
    if len(knots) > 1:
        merged[0], merged[-1] = 0.0, 1.0
    return tuple(knots.tolist()), tuple(merged.tolist())


@lru_cache(_MOST_LOOKUPS)
class _PieceLookup:
    """One column's piecewise linear map: 0 below its knots and 1 above.

    A value's cell is the top 16 bits of its distance from the middle knot as a float32, so cells
    grow with that distance and suit very uneven knots. Cells keep the order of values: one that
    holds no knot lies within one piece. The few values that share a cell with a knot are searched
    for, so the result is that of `numpy.interp`.
    """

    def __init__(self, knots: tuple[float, ...], levels: tuple[float, ...]) -> None:
        self._knots, self._levels = np.array(knots, np.float64), np.array(levels, np.float64)
        self._pivot = knots[len(knots) // 2]
        with np.errstate(over="ignore"):
            slopes = np.diff(self._levels) / np.diff(self._knots)
            cells = self._cells(self._knots)
        # The pieces: below the knots, between them, above them, and "search for it".
        self._slopes = np.r_[0, slopes, 0, np.nan]
        self._starts = np.r_[knots[0], knots, 0.0]
        self._heights = np.r_[0.0, levels[:-1], 1, 0]
        pieces = np.searchsorted(_ranks(cells), _ranks(np.arange(_CELLS)))
        pieces[cells] = pieces[[0, _CELLS // 2]] = len(knots) + 1  # 0.0 and -0.0 are one value.
        self._pieces = pieces.astype(np.min_scalar_type(len(knots) + 1))

    def apply(self, values: Floats, out: Floats) -> None:
        """Write the mapped values to `out`."""
        with np.errstate(over="ignore", invalid="ignore"):
            pieces = self._pieces.take(self._cells(values), mode="wrap").astype(np.intp)
            taken = self._starts.take(pieces, mode="wrap")  # The mode without a bounds check.
            np.subtract(values, taken, out=out)
            out *= self._slopes.take(pieces, mode="wrap", out=taken)
            out += self._heights.take(pieces, mode="wrap", out=taken)
        unsure = np.flatnonzero(np.isnan(out))
        out[unsure] = np.interp(values[unsure], self._knots, self._levels, left=0.0, right=1.0)

    def _cells(self, values: Floats) -> NDArray[np.intp]:
        bits = (values - self._pivot).astype(np.float32).view(np.uint32)
        bits >>= 16
        return bits.astype(np.intp)


def _ranks(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """Floats store a sign and a size, so the negative cells run backwards."""
    return np.where(cells < _CELLS // 2, cells, _CELLS // 2 - 1 - cells)


class PilotCollector:
    """Gathers the rows at `pilot_indices` from a stream of blocks, in constant memory."""

    def __init__(self, seed: int) -> None:
        self._offset = split_mix(np.array([whole_number("seed", seed, 0, LARGEST_SEED)], np.uint64))
        self._seen = self._held = 0
        self._largest_useful = np.uint64(2**64 - 1)
        self._keys: list[NDArray[np.uint64]] = []
        self._rows: list[Floats] = []

    def update(self, block: Floats) -> None:
        """Offer the next rows of the stream."""
        positions = np.arange(self._seen, self._seen + len(block), dtype=np.uint64)
        keys = split_mix(positions * np.uint64(0x9E3779B97F4A7C15) + self._offset)
        self._seen += len(block)
        useful = np.flatnonzero(keys <= self._largest_useful)
        if len(useful):
            self._keys.append(keys[useful])
            self._rows.append(block[useful])
            self._held += len(useful)
        if self._held > _MOST_ROWS * 5 // 4:
            self._prune()

    def rows(self) -> Floats:
        """The pilot of the rows so far, in their order. There must have been at least one."""
        self._prune()
        return self._rows[0]

    def _prune(self) -> None:
        keys = np.concatenate(self._keys)
        count = min(max(int((keys < _QUARTER).sum()), _LEAST_ROWS), _MOST_ROWS)
        kept = np.sort(np.argsort(keys)[:count])
        self._keys, self._rows = [keys[kept]], [np.concatenate(self._rows)[kept]]
        self._held = len(kept)
        if self._held == _MOST_ROWS:
            self._largest_useful = keys[kept].max()


def pilot_indices(n_rows: int, seed: int) -> NDArray[np.int64]:
    """The rising positions of the pilot among `n_rows` rows.

    Each position gets a pseudo-random key in [0, 1). The pilot has the keys below 1/4, but no
    more than the 20,000 smallest and no fewer than the 16 smallest. So a table of up to 16 rows
    is all pilot.
    """
    collector = PilotCollector(seed)
    for start in range(0, whole_number("n_rows", n_rows), _POSITIONS_AT_ONCE):
        collector.update(np.arange(start, min(start + _POSITIONS_AT_ONCE, n_rows), dtype=float))
    return collector.rows().astype(np.int64)


def fingerprint(pilot_rows: ArrayLike) -> str:
    """A SHA-256 digest of rows of shape (rows, d), whatever the order of their columns."""
    rows = np.asarray(pilot_rows, dtype=np.float64)
    columns = rows.reshape(len(rows), -1).T
    # Adding zero turns -0.0 into 0.0, which formats do not all tell apart.
    digests = (hashlib.sha256((x + 0.0).astype("<f8").tobytes()).digest() for x in columns)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def split_mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 bijection (Steele, Lea and Flood), so no two positions share a key."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
