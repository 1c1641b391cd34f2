"""A missing feature as a value of its own, so that its row stays in the certificate."""

from dataclasses import replace

import numpy as np

from momentbounds.certificates.samples import Columns, RowSample
from momentbounds.moments.pilot import pilot_indices
from momentbounds.numeric.floats import Floats


def with_gaps_as_values(
    source: RowSample, target: RowSample, columns: Columns, seed: int
) -> tuple[RowSample, RowSample, Columns]:
    """Each numeric column with gaps is filled, and gains a category that marks them.

    A gap in a text column already has a code of its own.
    """
    gapped = np.flatnonzero(np.isnan(source.numbers).any(0) | np.isnan(target.numbers).any(0))
    # Only the pilot may shape the features.
    pilot = source.numbers[source.split(pilot_indices(source.unit_count, seed))[0]]
    fills = np.array([_middle(values[~np.isnan(values)]) for values in pilot.T])

    def filled(table: RowSample) -> RowSample:
        gaps = np.isnan(table.numbers)
        return replace(
            table,
            numbers=np.where(gaps, fills, table.numbers),
            categories=np.hstack([table.categories, gaps[:, gapped]]),
        )

    marks = tuple(f"{columns.numbers[at]} is missing" for at in gapped)
    return filled(source), filled(target), replace(columns, categories=columns.categories + marks)


def _middle(values: Floats) -> float:
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0
