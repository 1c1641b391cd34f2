"""Digests of rows, by which a sketch knows the tables that it holds.

Sketch files store these marks, so the way they are computed may not change.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from momentbounds.moments.pilot import split_mix
from momentbounds.numeric.floats import Floats

_VARIED = 8  # distinct rows
_LEAST_UNUSUAL = 16  # rows other than the commonest
_BASE, _WORD = 0x9E3779B97F4A7C15, 2**64
_CACHED_CELLS = 1 << 15


@dataclass(frozen=True)
class Content:
    """Sums, modulo 2^64, over the hashes h_i of rows. `a + b` is a's rows and then b's.

    `total` sums h_i, and `ordered` sums h_i base^i. `ordered` and the `counts` of each hash are
    complete only while there are fewer than `_VARIED` distinct rows.
    """

    rows: int = 0
    total: int = 0
    ordered: int = 0
    counts: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, block: Floats) -> "Content":
        hashes, ordered = _row_hashes(block), 0
        for part in hashes[: 4 * _VARIED], hashes:  # The first rows usually spare a long sort.
            values, counts = (each[:_VARIED] for each in np.unique(part, return_counts=True))
            if len(values) == _VARIED:
                break
        else:
            ordered = int(np.full(len(hashes), _BASE, np.uint64).cumprod() @ hashes)
        tally = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return cls(len(block), int(hashes.sum()), ordered, tally)

    def __add__(self, other: "Content") -> "Content":
        return Content(
            self.rows + other.rows,
            (self.total + other.total) % _WORD,
            (self.ordered + other.ordered * pow(_BASE, self.rows, _WORD)) % _WORD,
            self.counts + other.counts if len(self.counts) < _VARIED else self.counts,
        )

    def mark(self, origin: str) -> str:
        """What only a copy of these rows shares. The plainer they are, the more must agree."""
        known = f"{self.rows} {self.total}"
        if len(self.counts) < _VARIED:
            known += f" {self.ordered}"
            if self.rows - max(self.counts.values()) < _LEAST_UNUSUAL:
                known += f" {origin}"
        return hashlib.sha256(known.encode()).hexdigest()[:16]


def _row_hashes(block: Floats) -> NDArray[np.uint64]:
    weights = split_mix(np.arange(1, block.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes, step = np.empty(len(block), np.uint64), max(256, _CACHED_CELLS // len(weights))
    for start in range(0, len(block), step):
        bits = block[start : start + step].view(np.uint64)
        folded = bits >> np.uint64(32)  # Round numbers differ only in their top bits.
        folded ^= bits
        hashes[start : start + step] = split_mix(np.einsum("ij,j->i", folded, weights))
    return hashes
