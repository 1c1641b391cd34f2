"""The reader for each kind of file."""

import os
from pathlib import Path

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.tables.arrays import ArraySource
from momentbounds.tables.arrow import parquet_source
from momentbounds.tables.delimited import delimited_source
from momentbounds.tables.failures import reading
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Source
from momentbounds.tables.workbook import workbook_source

_WORKBOOKS = (".xlsx", ".xlsm")
_UNSUPPORTED = (".xls", ".ods", ".npz", ".json", ".jsonl", ".zip", ".feather", ".pkl")


def file_source(name: str, options: ReadOptions) -> Source:
    """Open a local file by its extension; an unknown one is taken for delimited text."""
    path = Path(os.path.expanduser(name))
    suffix = path.suffix.lower()
    with reading(name):
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{name} {problem}; give the path of a table file")
        if suffix in _UNSUPPORTED:
            raise InputError(f"{name}: {suffix} files are not read; save it as CSV, Parquet or npy")
        if suffix == ".npy":
            return ArraySource(name, np.lib.format.open_memmap(path, mode="r"))
        if suffix in _WORKBOOKS:
            return workbook_source(path, name, options)
        if suffix in (".parquet", ".pq"):
            return parquet_source(path, name, options)
        return delimited_source(path, name, options)
