"""The one place where paths, arrays and frames become named blocks of numbers."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from momentbounds.tables.arrays import ArraySource
from momentbounds.tables.arrow import frame_source
from momentbounds.tables.failures import reading
from momentbounds.tables.files import file_source
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.partitioned import PartitionedSource, is_dask
from momentbounds.tables.source import Source
from momentbounds.tables.table import Table, choose_columns

__all__ = [
    "ROLES",
    "ReadKeywords",
    "ReadOptions",
    "Table",
    "open_source",
    "open_tables",
]

ROLES = ("the source", "the target")


def open_tables(
    sources: Sequence[object],
    options: ReadOptions | None = None,
    *,
    names: Sequence[str] | None = None,
) -> list[Table]:
    """Open several tables, all with the columns of the first, in its order.

    Columns are matched by name in any letter case, or by position if a table has no names.
    `names` is what to call the sources that are not files.
    """
    options = options or ReadOptions()
    names = names or [f"sample {i + 1}" for i in range(len(sources))]
    tables: list[Table] = []
    for source, name in zip(sources, names, strict=True):
        like = tables[0].pattern if tables else None
        tables.append(choose_columns(open_source(source, name, options), options, like))
    return tables


def open_source(source: Any, name: str, options: ReadOptions) -> Source:
    """Every column of a table, numeric or not. `name` is what to call it unless it is a file."""
    if isinstance(source, str | os.PathLike):
        return file_source(os.fspath(source), options)
    if is_dask(source):
        return PartitionedSource(source, name, partial(open_source, options=options))
    if isinstance(source, Mapping) or hasattr(source, "columns") or hasattr(source, "to_frame"):
        with reading(name, TypeError, OverflowError):
            return frame_source(source, name, options)
    return ArraySource(name, source)
