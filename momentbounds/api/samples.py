"""From tables to their moments on a common unit map."""

from collections.abc import Sequence

import numpy as np

from momentbounds.numeric.moments import RunningMoments, SampleSummary
from momentbounds.numeric.unit_map import Support, UnitMap, column_supports
from momentbounds.tables.table import Table


def summarise(
    tables: Sequence[Table], *, m: int, support: Support | None = None
) -> tuple[UnitMap, list[SampleSummary]]:
    """Moments of order 1..m of tables with the same columns, and the linear map that they share.

    `support` is one (low, high) or one per column. Without it, an extra pass finds the pooled
    minimum and maximum.
    """
    if support is None:
        unit_map = UnitMap.linear(_pooled_range(tables))
    else:
        unit_map = UnitMap.linear(column_supports(support, len(tables[0].columns)))
    return unit_map, [_summary(table, unit_map, m) for table in tables]


def _pooled_range(tables: Sequence[Table]) -> Support:
    d = len(tables[0].columns)
    low, high = np.full(d, np.inf), np.full(d, -np.inf)
    for table in tables:
        for block in table.blocks():
            low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    return np.column_stack([low, high])


def _summary(table: Table, unit_map: UnitMap, m: int) -> SampleSummary:
    moments = RunningMoments(unit_map, m)
    dropped = 0
    for block, missing in table.scan():
        moments.update(block)
        dropped += missing
    return moments.summary(table.name, table.columns, dropped=dropped, left_out=table.left_out)
