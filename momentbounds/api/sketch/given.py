"""A sketch as an argument: recognising it, and reading a table to match it."""

import os
from dataclasses import replace

from momentbounds.api.inputs import ReadOptions
from momentbounds.numeric.sketch import MomentSketch
from momentbounds.numeric.sketch_file import is_sketch_path
from momentbounds.tables.source import Source
from momentbounds.tables.table import Table, choose_columns, sketch_pattern


def load_sketch(source: object) -> MomentSketch | None:
    """`source` as a sketch, or None if it is neither a sketch nor the path of one."""
    if isinstance(source, str | os.PathLike) and is_sketch_path(source):
        return MomentSketch.load(source)
    return source if isinstance(source, MomentSketch) else None


def is_sketch(source: object) -> bool:
    """Whether `load_sketch` would take `source` for a sketch."""
    if isinstance(source, str | os.PathLike):
        return is_sketch_path(source)
    return isinstance(source, MomentSketch)


def source_name(source: object, otherwise: str) -> str:
    """What messages call a source."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def with_sketch_columns(source: Source, columns: tuple[str, ...], options: ReadOptions) -> Table:
    """A table with a sketch's columns, matched by name or, where names are lacking, in order."""
    return choose_columns(source, replace(options, columns=None), sketch_pattern(columns, source))
