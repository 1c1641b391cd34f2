"""How each column moved. These are estimates, and no bound depends on them."""

import math
from dataclasses import dataclass

import numpy as np

from momentbounds.certificates.samples import Columns, RowSample, Sample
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
    source: RowSample,
    target: Sample,
    widths: list[int],
    gaps: Floats,
    weighted: tuple[Floats, float] | None = None,
) -> tuple[ColumnShift, ...]:
    """The columns, largest shift first.

    `gaps` are the differences of the moments, `widths` of them for each column. If the source was
    reweighted, `weighted` holds the gaps that remain and its effective number of rows.
    """
    starts = np.cumsum([0, *widths[:-1]])
    remaining, effective = weighted or (gaps, source.unit_count)
    shifts = []
    for name, width, shift, left, facts in zip(
        columns.numbers + columns.categories,
        widths,
        np.sqrt(np.add.reduceat(gaps**2, starts)).tolist(),
        np.sqrt(np.add.reduceat(remaining**2, starts)).tolist(),
        target.beside(source),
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
