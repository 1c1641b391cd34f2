"""Draw rows to label, in a seeded random order that a later draw continues."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from momentbounds.audits.drawing import sheet as own
from momentbounds.audits.drawing.sheet import Sheet, Stamp, one_stamp
from momentbounds.audits.drawing.source import cells_of, printable_columns, survey
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.output import FilePath, check_destination
from momentbounds.core.report import Block, Paragraph, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.validate import whole_number
from momentbounds.losses.cells import read_labels
from momentbounds.numeric.floats import Indices
from momentbounds.tables.inputs import ReadKeywords, ReadOptions, open_source
from momentbounds.tables.source import Source, find_column, has_column, listed_names, locate, places


@dataclass(frozen=True)
class Draw(Result):
    """`rows` are positions in the table, from 0, in the order in which to label them.

    `added` of them were new to the file at `path`. `groups` counts the groups among them.
    """

    rows: tuple[int, ...]
    table_rows: int
    seed: int
    groups: int | None
    largest_group: int | None
    path: str | None
    added: int
    _notes: tuple[str, ...] = ()

    def report(self) -> list[Block]:
        grouped = "" if self.groups is None else f", in {self.groups:,} whole group(s)"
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
        **reading: How the table is read; `fit` describes these options. `columns` chooses those
            to write.

    >>> table = {"text": list("abcdefgh")}
    >>> draw_rows(table, 5).rows[:3] == draw_rows(table, 3).rows
    True
    """
    count, seed = whole_number("count", count), whole_number("seed", seed, 0, 2**53)
    options = ReadOptions(**reading)
    file = None if path is None else _destination(path, table)
    source = open_source(table, "the table", options)
    if any(has_column(source, name) for name in own.OWN_COLUMNS):
        raise InputError(f"{source.name} is itself a draw; draw from the table that it came from")
    printable = printable_columns(source)
    if not printable:
        raise InputError(f"{source.name} has only lists or bytes; add a column that names each row")
    groups = None if group is None else _group_codes(source, group, options)
    table_rows, fingerprint = survey(source, printable, groups)
    units = np.arange(table_rows) if groups is None else groups
    sizes = np.bincount(units)
    stamp = Stamp(seed, None if groups is None else int(sizes.max()), fingerprint)
    turns = _turns(len(sizes), seed)[units]

    notes = [*options.unused([table])]
    notes += no_effect(ReadOptions, "any row can be drawn", drop_missing=options.drop_missing)
    kind = "rows" if groups is None else "groups"
    if count > len(sizes):
        notes.append(f"{source.name} has only {len(sizes):,} {kind}, so all are drawn.")
    earlier = Sheet.read(file) if file is not None and file.exists() else None
    held = [] if earlier is None else _held_rows(earlier, str(path), stamp, turns, source.name)
    before = int(turns[held].max(initial=0))
    if count <= before:
        notes.append(
            f"The draw had {before:,} {kind} already. The number is a total: for {count:,} more, "
            f"pass {before + count}."
        )
    count = min(max(count, before), len(sizes))
    rows = np.flatnonzero(turns <= count)
    rows = rows[np.argsort(turns[rows], kind="stable")]

    added: list[list[str]] = []
    if file is not None:
        chosen = _chosen_columns(source, printable, options, notes)
        blank = [] if label is None or places([source.names[i] for i in chosen], label) else [label]
        cells = cells_of(source, chosen, rows)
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
    return Draw(
        rows=tuple(rows.tolist()),
        table_rows=table_rows,
        seed=seed,
        groups=None if groups is None else count,
        largest_group=stamp.largest_group,
        path=None if path is None else os.fspath(path),
        added=len(added),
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


def _group_codes(source: Source, group: str, options: ReadOptions) -> Indices:
    at = find_column(source, str(group), "group")
    codes = read_labels(source, [at], options)[at].codes
    if (missing := codes < 0).any():
        cell = locate(source, at, int(missing.argmax()))
        raise InputError(f"{cell} is missing; with `group=`, every row needs its group's ID")
    return codes


def _chosen_columns(
    source: Source, printable: Sequence[int], options: ReadOptions, notes: list[str]
) -> list[int]:
    wanted: Sequence[int] = range(len(source.names))
    if options.column_names is not None:
        wanted = list(dict.fromkeys(find_column(source, name) for name in options.column_names))
    usable = set(printable)
    if left_out := [source.names[at] for at in wanted if at not in usable]:
        if len(left_out) == len(wanted):
            raise InputError("`columns=` names only lists or bytes, which a CSV file cannot hold")
        notes.append(
            f"Lists and bytes are not written: {listed_names(left_out)}. {own.ROW} gives each "
            "row's number in the table, from 1."
        )
    return [at for at in wanted if at in usable]


def _held_rows(sheet: Sheet, name: str, stamp: Stamp, turns: Indices, table: str) -> list[int]:
    """The positions of the file's rows, once it is known to be the start of the same draw."""
    earlier = one_stamp(sheet.column(own.STAMP, name), name)
    elsewhere = "or choose another name for a new draw"
    if earlier.seed != stamp.seed:
        raise InputError(f"{name} was drawn with `seed=` {earlier.seed}; pass that, {elsewhere}")
    if (earlier.largest_group is None) != (stamp.largest_group is None):
        how = "without" if earlier.largest_group is None else "with"
        raise InputError(f"{name} was drawn {how} `group=`; do the same now, {elsewhere}")
    if earlier != stamp:
        changed = table + " or its grouping" * (stamp.largest_group is not None)
        raise InputError(
            f"{changed} has changed since {name} was drawn; use the table as it was, {elsewhere}"
        )
    try:
        pairs = zip(sheet.column(own.ROW, name), sheet.column(own.ORDER, name), strict=True)
        found = [(float(row), float(turn)) for row, turn in pairs]
        intact = all(row % 1 == 0 and row > 0 and turns[int(row) - 1] == t for row, t in found)
    except InputError:
        raise
    except (ValueError, IndexError):
        intact = False
    if not intact or len(set(found)) < len(found):
        raise InputError(
            f"{name}: {own.ORDER} and {own.ROW} no longer agree with the draw; remove repeated "
            "rows, and undo any edit or sorting of these columns alone"
        )
    return [int(row) - 1 for row, _ in found]
