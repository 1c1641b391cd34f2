"""`draw_rows`: rows to label, in a seeded random order that a later draw continues."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentbounds.core.arrays import Indices
from momentbounds.core.errors import InputError
from momentbounds.core.output import FilePath, check_destination
from momentbounds.core.result import Block, Paragraph, Result, remark_blocks
from momentbounds.core.validate import checked_options, no_effect, whole_number
from momentbounds.risk import draw_file as own
from momentbounds.risk.columns import Column, as_classes, number_in
from momentbounds.risk.draw_file import Disagreement, Sheet, Stamp, whole_numbers
from momentbounds.tables.arrow import GAP_WORDS, ArrowSource, reading, strings
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import Source, find_column, listed_names, no_rows, places
from momentbounds.tables.table import open_source

_LONGEST_ROW = 250_000  # characters; a longer one could not be read back
_UNWRITTEN = "lists, bytes or extension types (such as periods and UUIDs)"
_DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}


@dataclass(frozen=True)
class Draw(Result):
    """`rows` are positions in the table, from 0, in the order in which to label them.

    `added` of them were new to the file at `path`. `groups` counts the groups among them. With
    `against`, they come from the `disagreeing` rows on which the two models differ.
    """

    rows: tuple[int, ...]
    table_rows: int
    seed: int
    groups: int | None
    largest_group: int | None
    path: str | None
    added: int
    disagreeing: int | None = None
    _notes: tuple[str, ...] = ()

    def report(self) -> list[Block]:
        grouped = "" if self.groups is None else f", in {self.groups:,} whole group(s)"
        if self.disagreeing is not None:
            grouped = f", from the {self.disagreeing:,} where the models disagree"
        lines = [
            f"Drew {len(self.rows):,} of {self.table_rows:,} rows{grouped} (seed {self.seed})."
        ]
        if self.path is not None:
            lines[0] += f" Added {self.added:,} to {self.path}."
            lines.append(f"Label them in the order of {own.ORDER}, and skip none.")
        return [Paragraph("\n".join(lines)), *remark_blocks(*self._notes)]


@checked_options
def draw_rows(
    table: Any,
    count: int,
    path: FilePath | None = None,
    *,
    seed: int = 0,
    group: str | None = None,
    label: str | None = None,
    prediction: str | None = None,
    against: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> Draw:
    """The first `count` rows of a random order, to be labelled for `audit`.

    Args:
        table: A path, a frame or an array. Its cells are copied, never parsed.
        count: How many rows in all, with those of an earlier draw. With `group`, how many groups.
        path: The CSV or TSV file to write. An earlier draw there is only added to, and any other
            file is refused.
        seed: Chooses the order.
        group: A column of IDs, such as users or days, to draw whole groups.
        label: The name of an empty column to add for the labels.
        prediction: With `against`, the column of one model's classes.
        against: The column of another model's classes. Only rows where the two disagree are then
            drawn, since the others cannot show which is the better.
        **reading: How the table is read; `fit` describes these options. `columns` chooses those
            to write.

    >>> table = {"text": list("abcdefgh")}
    >>> draw_rows(table, 5).rows[:3] == draw_rows(table, 3).rows
    True
    """
    count, seed = whole_number("count", count), whole_number("seed", seed, 0, 2**53)
    if not all(isinstance(name, str | None) for name in (label, prediction, against)):
        raise InputError("`label=`, `prediction=` and `against=` must be names of columns")
    options = ReadOptions(**reading)
    file = None if path is None else _destination(path, table)
    source = open_source(table, "the table", options)
    if any(source.has(name) for name in own.OWN_COLUMNS):
        raise InputError(f"{source.name} is itself a draw; draw from the table that it came from")
    printable = _printable_columns(source)
    if not printable:
        raise InputError(f"{source.name} has only {_UNWRITTEN}; add a column that names each row")
    roles = {"group": group, "prediction": prediction, "against": against}
    columns = {
        option: Column(source, find_column(source, str(name), option), options)
        for option, name in roles.items()
        if name is not None
    }
    groups = columns.pop("group").groups("group").codes if "group" in columns else None
    table_rows, digests = _survey(source, printable)
    units = np.arange(table_rows) if groups is None else groups
    sizes = np.bincount(units)
    largest = None if groups is None else int(sizes.max())
    stamp = Stamp(seed, largest, _fingerprint(digests.values(), groups))
    turns, kind = _turns(len(sizes), seed)[units], "rows" if groups is None else "groups"
    if columns:
        if len(columns) < 2 or group is not None:
            raise InputError(
                "a draw of disagreements needs both `prediction=` and `against=`, and no `group=`; "
                "omit the two to draw from all rows"
            )
        differ = _disagreeing(*columns.values())
        only = Disagreement(len(differ), table_rows, Disagreement.digest(prediction, against))
        stamp, turns = replace(stamp, disagreement=only), np.full(table_rows, table_rows + 1)
        turns[differ], kind = _turns(len(differ), seed), "rows where the models disagree"
    available = stamp.disagreement.rows if stamp.disagreement else len(sizes)

    notes = [*options.unused([table])]
    notes += no_effect(ReadOptions, "any row can be drawn", drop_missing=options.drop_missing)
    if count > available:
        notes.append(f"{source.name} has only {available:,} {kind}, so all are drawn.")
    earlier, held = Sheet.read(file) if file is not None and file.exists() else None, []
    if earlier is not None:
        stamp = _same_draw(earlier, str(path), stamp, source, digests, groups)
        held = _held_rows(earlier, str(path), turns)
    before = int(turns[held].max(initial=0))
    if count <= before:
        notes.append(
            f"The draw had {before:,} {kind} already. The number is a total: for {count:,} more, "
            f"pass {before + count}."
        )
    count = min(max(count, before), available)
    rows = np.flatnonzero(turns <= count)
    rows = rows[np.argsort(turns[rows], kind="stable")]

    added: list[list[str]] = []
    if file is not None:
        writable = sorted(set(printable) - set(_garbled_columns(table, source)))
        models = [column.position for column in columns.values()]
        chosen = _chosen_columns(source, writable, models, options, earlier, notes)
        blank = _label_column(source, chosen, label, earlier)
        cells = _cells_of(source, chosen, rows)
        _refuse_long_rows(source, chosen, cells)
        names = [own.ORDER, *blank, *(source.names[at] for at in chosen), own.ROW, own.STAMP]
        names += [own.GROUP_ROWS] * (groups is not None)
        lines = {
            str(row): [str(turns[row]), *[""] * len(blank), *cells[row], str(row + 1), str(stamp)]
            + [str(sizes[units[row]])] * (groups is not None)
            for row in rows.tolist()
        }
        sheet = earlier or Sheet.new(names, _delimiter(file, options))
        added = sheet.fitted(names, lines, list(map(str, held)))
        if deleted := np.count_nonzero(turns <= before) - len(held):
            notes.append(f"{deleted:,} row(s) had been deleted from the file, and are back.")
        if earlier is not None and file.read_bytes() != earlier.text.encode():
            raise InputError(f"{path} was saved during the draw; close it and draw again")
        if added:
            sheet.write(file, added)
    else:
        notes += no_effect(draw_rows, "no file is written", label=label)
    return Draw(
        rows=tuple(rows.tolist()),
        table_rows=table_rows,
        seed=seed,
        groups=None if groups is None else count,
        largest_group=stamp.largest_group,
        path=None if path is None else os.fspath(path),
        added=len(added),
        disagreeing=stamp.disagreement.rows if stamp.disagreement else None,
        _notes=tuple(notes),
    )


def _turns(count: int, seed: int) -> Indices:
    """Each unit's place in the order, from 1. NumPy keeps raw streams the same across versions."""
    order = np.argsort(np.random.PCG64(seed).random_raw(count), kind="stable")
    return np.argsort(order) + 1


def _destination(path: FilePath, table: Any) -> Path:
    file = Path(os.path.expanduser(path))
    check_destination(file, [table] if isinstance(table, str | os.PathLike) else [])
    if file.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"a draw is written as text; end the name {str(path)!r} in .csv or .tsv")
    return file


def _delimiter(file: Path, options: ReadOptions) -> str:
    if file.suffix.lower() == ".tsv":
        return "\t"
    return ";" if options.decimal_mark == "," else ","


def _disagreeing(new: Column, old: Column) -> Indices:
    ours, theirs = as_classes([new.labels, old.labels], new.options, new.table.name)
    old.refuse_missing(theirs.codes < 0, "a comparison needs the other model on every row")
    if not len(rows := np.flatnonzero(ours.codes != theirs.codes)):
        raise InputError(f"{new.name!r} and {old.name!r} agree on every row, so their risks do too")
    return rows


def _chosen_columns(
    source: Source,
    writable: Sequence[int],
    models: Sequence[int],
    options: ReadOptions,
    earlier: Sheet | None,
    notes: list[str],
) -> list[int]:
    wanted: Sequence[int] = range(len(source.names))
    if options.column_names is not None:
        wanted = list(dict.fromkeys(find_column(source, name) for name in options.column_names))
    if left_out := [source.names[at] for at in wanted if at not in writable]:
        if len(left_out) == len(wanted):
            raise InputError(f"the columns hold only {_UNWRITTEN}, which a CSV file cannot")
        notes.append(
            f"Columns of {_UNWRITTEN} are not written: {listed_names(left_out)}. {own.ROW} "
            "gives each row's number in the table, from 1."
        )
    chosen = [at for at in wanted if at in writable]
    if earlier is None:
        return list(dict.fromkeys([*chosen, *models]))
    held = [at for at, name in enumerate(source.names) if places(earlier.names, name)]
    if options.columns is not None and (differing := sorted({*chosen, *models} ^ {*held, *models})):
        names = listed_names([source.names[at] for at in differing])
        raise InputError(
            f"`columns=` and the draw differ in {names}. A draw keeps its columns; omit "
            "`columns=`, or choose another name for a new one"
        )
    return [at for at in held if at in writable]


def _label_column(
    source: Source, chosen: Sequence[int], label: str | None, earlier: Sheet | None
) -> list[str]:
    """The empty column to add, if any. One that is filled in already would pass for labels."""
    if label is None:
        return []
    if earlier is not None and not places(earlier.names, label):
        raise InputError(f"the draw has no column {label!r}; omit `label=`, and add it by hand")
    found = places(source.names, label)
    if places(own.OWN_COLUMNS, label) or any(Column(source, at).ids.values for at in found):
        raise InputError(
            f"{source.name} has values in column {label!r} already; give `label=` a new name, or "
            "omit it if those are the true labels"
        )
    return [] if set(found) & set(chosen) else [label]


def _refuse_long_rows(
    source: Source, chosen: Sequence[int], cells: Mapping[int, list[str]]
) -> None:
    for row, texts in cells.items():
        if sum(map(len, texts)) > _LONGEST_ROW:
            cell = source.address(chosen[texts.index(max(texts, key=len))], row)
            raise InputError(
                f"{cell} makes its row longer than {_LONGEST_ROW:,} characters; leave that column "
                "out with `columns=`"
            )


def _same_draw(
    sheet: Sheet,
    name: str,
    stamp: Stamp,
    source: Source,
    digests: Mapping[int, bytes],
    groups: Indices | None,
) -> Stamp:
    """The file's stamp, if it is that of this draw. The table may have gained columns since."""
    earlier = Stamp.read(sheet.column(own.STAMP, name), name)
    elsewhere = "or choose another name for a new draw"
    if earlier.seed != stamp.seed:
        raise InputError(f"{name} was drawn with `seed=` {earlier.seed}; pass that, {elsewhere}")
    for option, then, now in (
        ("`group=`", earlier.largest_group, stamp.largest_group),
        ("`prediction=` and `against=`", earlier.disagreement, stamp.disagreement),
    ):
        if (then is None) != (now is None):
            how = "without" if then is None else "with"
            raise InputError(f"{name} was drawn {how} {option}; do the same now, {elsewhere}")
    absent = [at for at in digests if not places(sheet.names, source.names[at])]
    additions = [absent[start:] for start in range(len(absent) + 1)]
    additions += [list(some) for count in (1, 2) for some in combinations(absent[:50], count)]
    prints = (
        _fingerprint((digest for at, digest in digests.items() if at not in new), groups)
        for new in additions
    )
    if (
        replace(stamp, fingerprint=earlier.fingerprint) != earlier
        or earlier.fingerprint not in prints
    ):
        chosen = " or a model" if stamp.disagreement else ""
        chosen = chosen if groups is None else " or its grouping"
        raise InputError(
            f"{source.name}{chosen} has changed since {name} was drawn: a cell, the rows, or the "
            f"set or order of its columns. Use the table as it was, {elsewhere}"
        )
    return earlier


def _held_rows(sheet: Sheet, name: str, turns: Indices) -> list[int]:
    """The positions in the table of the file's rows."""
    rows, places_in_order = (whole_numbers(sheet.column(c, name)) for c in (own.ROW, own.ORDER))
    pairs = zip(rows, places_in_order, strict=True)
    intact = all(0 < row <= len(turns) and turns[row - 1] == turn for row, turn in pairs)
    if not intact or len(set(rows)) < len(rows):
        raise InputError(
            f"{name}: {own.ORDER} and {own.ROW} no longer agree with the draw; remove repeated "
            "rows, and undo any edit or sorting of these columns alone"
        )
    return [row - 1 for row in rows]


def _printable_columns(table: Source) -> list[int]:
    """The positions of all columns but those of lists, records, bytes and extension types."""
    every = list(range(len(table.names)))
    types = pa.types
    tests = [types.is_nested, types.is_binary, types.is_large_binary, types.is_binary_view]
    tests += [types.is_fixed_size_binary, lambda kind: isinstance(kind, pa.BaseExtensionType)]
    for block in _blocks(table, every):
        return [at for at in every if not any(test(block[at].type) for test in tests)]
    raise no_rows(table.name)


def _garbled_columns(frame: Any, table: Source) -> Iterator[int]:
    """Arrays or bytes in a pandas frame, and types that Arrow knows only as their bare storage."""
    if isinstance(table, ArrowSource):
        fields = enumerate(next(iter(table.read(range(len(table.names))))).schema)
        yield from (at for at, field in fields if b"ARROW:extension:name" in (field.metadata or ()))
    is_pandas = hasattr(frame, "iloc") and hasattr(frame, "columns")
    for at, (_, cells) in enumerate(frame.items() if is_pandas else ()):
        first = next(iter(cells.dropna()), "") if cells.dtype == object else ""
        if hasattr(first, "__len__") and not isinstance(first, str):
            yield at


def _survey(table: Source, positions: Sequence[int]) -> tuple[int, dict[int, bytes]]:
    """The number of rows, and a digest of each of these columns."""
    count, hashes = 0, {at: hashlib.sha256() for at in positions}
    for block in _blocks(table, positions):
        count += len(block[0])
        for digest, cells in zip(hashes.values(), block, strict=True):
            with reading(table.name):
                cells = strings(cells).fill_null("")
            if not isinstance(table, ArrowSource):  # part of the format of a draw
                cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(GAP_WORDS)), "", cells)
            whole = pa.ListArray.from_arrays([0, len(cells)], cells)
            digest.update(pc.binary_join(whole, "\0")[0].as_buffer())
            digest.update(b"\0")
    return count, {at: digest.digest() for at, digest in hashes.items()}


def _fingerprint(digests: Iterable[bytes], groups: Indices | None) -> str:
    """Of these columns and of the grouping."""
    grouping = b"" if groups is None else groups.astype("<i8").tobytes()
    return hashlib.sha256(b"".join(digests) + grouping).hexdigest()[:12]


def _cells_of(table: Source, positions: Sequence[int], rows: Indices) -> dict[int, list[str]]:
    """The cells of these rows, by row."""
    wanted, start, found = np.sort(rows), 0, dict[int, list[str]]()
    for block in _blocks(table, positions):
        first, last = np.searchsorted(wanted, [start, start + len(block[0])])
        here = wanted[first:last]
        if len(here):
            columns = (_written(cells, here - start) for cells in block)
            found.update(zip(here.tolist(), map(list, zip(*columns, strict=True)), strict=True))
        start += len(block[0])
    return found


def _written(cells: pa.Array, rows: Indices) -> list[str]:
    texts: list[str] = strings(cells).take(rows).fill_null("").to_pylist()
    if not pa.types.is_duration(cells.type):
        return texts
    unit = f"e-{_DIGITS_OF_UNIT[cells.type.unit]}"  # Arrow writes a bare count of these units.
    return [text and f"{number_in(text + unit, ReadOptions())} s" for text in texts]


def _blocks(table: Source, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
    with reading(table.name):
        if isinstance(table, ArrowSource):  # Its `texts` would trim the cells.
            yield from (batch.columns for batch in table.read(positions) if len(batch))
        else:
            yield from table.texts(positions)
