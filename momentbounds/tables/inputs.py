"""The one place where paths, arrays and frames become named blocks of numbers."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.tables.arrays import ArraySource
from momentbounds.tables.arrow import frame_source
from momentbounds.tables.delimited import delimited_source
from momentbounds.tables.failures import reading
from momentbounds.tables.options import PipedTable, ReadKeywords, ReadOptions, file_format
from momentbounds.tables.parquet import parquet_source
from momentbounds.tables.partitioned import PartitionedSource, is_dask
from momentbounds.tables.source import Source
from momentbounds.tables.table import Table, choose_columns
from momentbounds.tables.workbook import workbook_source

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


def file_source(name: str, options: ReadOptions) -> Source:
    """Open a local file by its extension; an unknown one is taken for delimited text."""
    path = Path(name.copy if isinstance(name, PipedTable) else os.path.expanduser(name))
    kind, suffix = file_format(path), path.suffix.lower()
    with reading(name):
        if name and path.is_dir():
            return parquet_source(path, name, options)
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{name} {problem}; give the path of a table file")
        if kind == "archive":
            raise InputError(f"{name}: {suffix} files of this kind are not read; unpack it first")
        if kind == "unread":
            raise InputError(f"{name}: {suffix} files are not read; save it as CSV, Parquet or npy")
        if kind == "array":
            return ArraySource(name, np.lib.format.open_memmap(path, mode="r"))
        if kind == "workbook":
            return workbook_source(path, name, options)
        if kind == "parquet":
            return parquet_source(path, name, options)
        return delimited_source(path, name, options)
