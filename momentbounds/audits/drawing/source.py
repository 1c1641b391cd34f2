"""The table that rows are drawn from. It is streamed, and its cells are copied without parsing."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.numeric.floats import Indices
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.cells import GAP_WORDS
from momentbounds.tables.failures import reading
from momentbounds.tables.source import Source, no_rows


def printable_columns(table: Source) -> list[int]:
    """The positions of all columns but those of lists, records and bytes."""
    every = list(range(len(table.names)))
    types = pa.types
    tests = [types.is_nested, types.is_binary, types.is_large_binary, types.is_binary_view]
    tests += [types.is_fixed_size_binary, lambda kind: isinstance(kind, pa.BaseExtensionType)]
    for block in _blocks(table, every):
        return [at for at in every if not any(test(block[at].type) for test in tests)]
    raise no_rows(table.name)


def object_columns(frame: object) -> list[int]:
    """The columns in which a pandas frame holds arrays or bytes, whose text is cut or garbled."""
    columns = frame.items() if hasattr(frame, "iloc") and hasattr(frame, "columns") else ()  # type: ignore[attr-defined]
    firsts = (
        next(iter(cells.dropna()), "") if cells.dtype == object else "" for _, cells in columns
    )
    return [
        at
        for at, cell in enumerate(firsts)
        if hasattr(cell, "__len__") and not isinstance(cell, str)
    ]


def survey(table: Source, positions: Sequence[int]) -> tuple[int, dict[int, bytes]]:
    """The number of rows, and a digest of each of these columns."""
    count, hashes = 0, {at: hashlib.sha256() for at in positions}
    for block in _blocks(table, positions):
        count += len(block[0])
        for digest, cells in zip(hashes.values(), block, strict=True):
            cells = _strings(cells, table.name)
            if not isinstance(table, ArrowSource):  # part of the format of a draw
                cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(GAP_WORDS)), "", cells)
            whole = pa.ListArray.from_arrays([0, len(cells)], cells)
            digest.update(pc.binary_join(whole, "\0")[0].as_buffer())
            digest.update(b"\0")
    return count, {at: digest.digest() for at, digest in hashes.items()}


def fingerprint(digests: Iterable[bytes], groups: Indices | None) -> str:
    """Of these columns and of the grouping."""
    grouping = b"" if groups is None else groups.astype("<i8").tobytes()
    return hashlib.sha256(b"".join(digests) + grouping).hexdigest()[:12]


def cells_of(table: Source, positions: Sequence[int], rows: Indices) -> dict[int, list[str]]:
    """The cells of these rows, by row."""
    wanted, start, found = np.sort(rows), 0, dict[int, list[str]]()
    for block in _blocks(table, positions):
        first, last = np.searchsorted(wanted, [start, start + len(block[0])])
        here = wanted[first:last]
        if len(here):
            columns = (_strings(c, table.name).take(here - start).to_pylist() for c in block)
            found.update(zip(here.tolist(), map(list, zip(*columns, strict=True)), strict=True))
        start += len(block[0])
    return found


def _blocks(table: Source, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
    with reading(table.name):
        if isinstance(table, ArrowSource):  # Its `texts` would trim the cells.
            yield from (batch.columns for batch in table.read(positions) if len(batch))
        else:
            yield from table.texts(positions)


def _strings(cells: pa.Array, name: str) -> pa.Array:
    with reading(name):
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary.cast(pa.string()).take(cells.indices)
        return cells.cast(pa.string()).fill_null("")
