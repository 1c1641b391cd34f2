"""The pilot rows that fit a quantile map. Their positions depend on a seed, never on values.

Sketch files refer to this choice and to the fingerprint, so neither may change.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.validate import whole_number
from momentbounds.numeric.floats import Floats

LARGEST_SEED = 2**53  # Every JSON reader keeps whole numbers up to here.
_MOST_ROWS = 20_000
_LEAST_ROWS = 16
_QUARTER = np.uint64(1 << 62)
_POSITIONS_AT_ONCE = 1 << 16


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
