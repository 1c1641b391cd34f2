"""A Parquet file, or a folder of parts, as a source. Only the wanted columns are decoded."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import ArrowSource, block_rows, index_names
from momentbounds.tables.failures import reading
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Names, spelling

_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_LOGS = ("_delta_log", ".hoodie", "_temporary")


@dataclass(frozen=True)
class _Part:
    """`keys` are the columns that only the folders above the file hold, as in year=2024."""

    path: Path
    name: str
    stored: tuple[str, ...]
    index: frozenset[str]
    keys: dict[str, str | None]

    @property
    def names(self) -> Names:
        return Names((*self.stored, *self.keys))

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = list(map(partial(spelling, self.names), names))
        counts = Counter(self.stored)
        if repeated := [name for name in wanted if counts[name] > 1]:
            raise InputError(f"{self.name}: column {repeated[0]!r} occurs twice; rename one")
        stored = [name for name in wanted if name not in self.keys]
        with (
            reading(self.name),
            pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(block_rows(len(wanted)), columns=stored):
                whole = batch
                for key, value in self.keys.items():
                    cells = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    whole = whole.append_column(key, cells)
                yield whole.select(wanted)


def parquet_source(path: Path, name: str, options: ReadOptions) -> ArrowSource:
    """The parts of a folder follow each other in the order of their names."""
    parts = _parts(path, name) if path.is_dir() else [_part(path, name, ())]
    first, index = parts[0], frozenset[str]().union(*(part.index for part in parts))
    # pandas saves a column for its index only in the parts where that is not a plain range.
    partial_index = {n for n in index if not all(n in part.names for part in parts)}
    names = Names(n for n in first.names if n not in partial_index)
    for part in parts[1:]:
        own = part.names
        matched = Counter(spelling(own, n) for n in names)
        present = Counter(n for n in own if n not in partial_index)
        if lone := (matched - present) + (present - matched):
            raise InputError(
                f"only one of {first.name} and {part.name} has column {min(lone)!r}; "
                "the parts of a table need the same columns"
            )
    return ArrowSource(name, names, partial(_read, parts, names), options, saved_index=index)


def _read(
    parts: Sequence[_Part], names: Sequence[str], positions: Sequence[int]
) -> Iterator[pa.RecordBatch]:
    for part in parts:
        yield from part.read([names[i] for i in positions])


def _part(path: Path, name: str, folders: Sequence[str]) -> _Part:
    with reading(name), pq.ParquetFile(path) as file:
        schema = file.schema_arrow
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    keys = {k: None if v == _MISSING_KEY else v for k, v in pairs if k not in schema.names}
    return _Part(path, name, tuple(schema.names), index_names(schema), keys)


def _parts(folder: Path, name: str) -> list[_Part]:
    parts = [
        _part(path, str(name / path.relative_to(folder)), path.relative_to(folder).parts[:-1])
        for path in _files(folder, name)
    ]
    if not parts:
        raise InputError(f"{name} is a folder without Parquet parts; give the path of a table")
    return parts


def _files(folder: Path, name: str) -> Iterator[Path]:
    """Writers begin the names of their own files, such as _SUCCESS, with _ or a point."""
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name in _LOGS:
            raise InputError(
                f"{name} holds {path.name}, so its parts may be outdated or unfinished; "
                "export the table as plain Parquet"
            )
        if path.is_dir() and "=" in path.name:
            yield from _files(path, name)
        elif not path.name.startswith(("_", ".")):
            if not path.is_file() or path.suffix.lower() not in (".parquet", ".parq", ".pq"):
                raise InputError(
                    f"{name} is not a regular file, and holds {path.name!r}, which is no Parquet "
                    "part; give the path of a table file, or of a folder with only its parts"
                )
            yield path


def _natural_order(path: Path) -> list[str]:
    """So that part.2 comes before part.10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name]
