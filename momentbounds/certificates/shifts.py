"""How each column moved. These are estimates, and no bound depends on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from momentbounds.certificates.samples import Columns, Moments, Rows
from momentbounds.numeric.floats import Floats

_VISIBLE_GAP = 0.1
_NOISE_FACTOR = 2.5


@dataclass(frozen=True)
class ColumnShift:
    """An estimate of one column's change.

    `shift` is the distance between the samples' moments; sampling alone gives about `noise`.
    `remaining` is what the weights leave of it, and `unmatched` says if that is more than chance.
    `outside` counts target values beyond the source's range (for a sketch, beyond its map), or
    texts that the source lacks. The means are None for text, and the target's for a sketch.
    """

    column: str
    shift: float
    noise: float
    remaining: float | None
    unmatched: bool
    outside: int
    source_mean: float | None
    target_mean: float | None


def column_shifts(
    columns: Columns,
    source: Rows,
    target: Rows | Moments,
    widths: list[int],
    gaps: Floats,
    weighted: tuple[Floats, float] | None = None,
) -> tuple[ColumnShift, ...]:
    """The columns, largest shift first. `weighted` has the gaps left, and the effective rows."""
    starts = np.cumsum([0, *widths[:-1]])
    remaining, effective = weighted or (gaps, source.unit_count)
    shifts = []
    for name, width, shift, left, facts in zip(
        columns.numbers + columns.categories,
        widths,
        np.sqrt(np.add.reduceat(gaps**2, starts)).tolist(),
        np.sqrt(np.add.reduceat(remaining**2, starts)).tolist(),
        _facts(source, target),
        strict=True,
    ):
        spread = width if name in columns.numbers else min(width, 4)  # The features' variance.
        noise, chance = (
            math.sqrt(spread * (1 / rows + 1 / target.unit_count))
            for rows in (source.unit_count, effective)
        )
        unmatched = bool(weighted) and left > max(_VISIBLE_GAP, _NOISE_FACTOR * chance)
        shifts.append(
            ColumnShift(name, shift, noise, left if weighted else None, unmatched, *facts)
        )
    return tuple(sorted(shifts, key=lambda column: -column.shift))


def _facts(
    source: Rows, target: Rows | Moments
) -> Iterator[tuple[int, float | None, float | None]]:
    if isinstance(target, Moments):
        for values, beyond in zip(source.numbers.T, target.beyond.tolist(), strict=True):
            yield beyond, _mean(values), None
        return
    for values, moved in zip(source.numbers.T, target.numbers.T, strict=True):
        outside = np.count_nonzero((moved < values.min()) | (moved > values.max()))
        yield int(outside), _mean(values), _mean(moved)
    for known, codes in zip(source.categories.T, target.categories.T, strict=True):
        yield int(np.count_nonzero(~np.isin(codes, known))), None, None


def _mean(values: Floats) -> float:
    return float((values / len(values)).sum())  # Dividing first cannot overflow.
