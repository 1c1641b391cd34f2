"""Signs that rows or groups are not the independent units that the confidence limits need."""

import math

import numpy as np

from momentbounds.guarantees.certify.rows import Columns, Moments, Rows
from momentbounds.numeric.floats import Floats

_LEAST_CORRELATION = 0.05
_LEAST_DISTINCT_ROWS = 30
_GLANCE_ROWS = 1000


def loss_warnings(source: Rows) -> list[str]:
    """Signs that the source's losses are not what the confidence limits take them for."""
    rows = np.arange(len(source))
    present = source.unit_means(rows, np.ones(len(source)))
    means = source.unit_means(rows, source.losses)[present > 0] / present[present > 0]
    warnings = []
    if correlation := _serial_correlation(means):
        units = "rows" if source.groups is None else "groups"
        remedy = "pass `group=`" if source.groups is None else "choose longer groups"
        warnings.append(
            f"Neighbouring source {units} have correlated losses ({correlation:.2f}). Unless "
            f"the table is just sorted, the confidence is overstated: {remedy}, such as "
            "days or users."
        )
    if source.losses.mean() > 1.1 * means.mean() + 0.005:
        warnings.append(
            "Large groups have higher losses. Each group counts equally here, so the risk per "
            "row may exceed the bound."
        )
    if source.groups is None and (copies := _copied_rows(source)):
        warnings.append(
            f"{copies:,} of the {len(source):,} source rows repeat another row. If they are "
            "copies, the confidence is overstated: remove them, or pass `group=`."
        )
    return warnings


def floor_warnings(source: Rows, target: Rows | Moments, columns: Columns) -> list[str]:
    """For a refuted epsilon: dependent rows can differ by more than chance without any shift."""
    if source.groups is not None:
        return []
    for table in (source, target):
        if isinstance(table, Rows):
            for name, values in zip(columns.numbers, table.numbers.T, strict=True):
                if correlation := _serial_correlation(values):
                    return [
                        f"Neighbouring rows of {table.name} are alike (correlation "
                        f"{correlation:.2f} in {name!r}). Unless the table is just sorted, that "
                        "can refute a true epsilon: pass `group=`, such as days or users."
                    ]
    return []


def _copied_rows(source: Rows) -> int:
    """How many rows repeat another, or 0 if few do or the columns are coarse enough to tie."""
    numbers = source.numbers
    if numbers.shape[1] < 2:
        return 0
    second, finest = np.argsort([len(np.unique(part)) for part in numbers[:_GLANCE_ROWS].T])[-2:]
    values, counts = np.unique(numbers[:, finest], return_counts=True)
    if len(values) < _LEAST_DISTINCT_ROWS or (counts > 1).mean() < 0.1:
        return 0
    if len(np.unique(numbers[:, second])) < len(values) / 2:
        return 0
    order = np.argsort(numbers[:, finest])
    same = np.ones(len(source) - 1, dtype=bool)
    for column in (*numbers.T, source.losses):
        same &= column[order[1:]] == column[order[:-1]]
    return int(same.sum()) if same.sum() >= 0.9 * (len(source) - len(values)) else 0


def _serial_correlation(values: Floats) -> float:
    """The correlation between neighbours, or 0 unless it is clearly positive."""
    scaled = values / (np.abs(values).max() or 1.0)  # Squares of large values would overflow.
    if not np.ptp(scaled):
        return 0.0
    centred = (scaled - scaled.mean()) / np.ptp(scaled)
    correlation = float(centred[1:] @ centred[:-1] / (centred @ centred))
    clear = correlation > max(_LEAST_CORRELATION, 3.5 / math.sqrt(len(values)))
    return correlation if clear else 0.0
