"""From two tables, or a table and a sketch, to the rows that a certificate is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.certificates.reading.cells import (
    category,
    complete_rows,
    refusal,
    text_features,
    unreadable,
)
from momentbounds.certificates.reading.columns import Choice, unmatched
from momentbounds.certificates.samples import Columns, DroppedLabels, RowSample
from momentbounds.core.errors import InputError
from momentbounds.losses.cells import (
    Cells,
    Labels,
    TableColumns,
    read_cells,
    read_labels,
    read_numbers,
)
from momentbounds.losses.rules import LossRule, given_losses
from momentbounds.numeric.floats import Indices
from momentbounds.tables.inputs import ReadOptions, open_source
from momentbounds.tables.long_integers import LongIntegers
from momentbounds.tables.source import find_column, has_column, locate


@dataclass(frozen=True, eq=False)
class Request:
    """How to read both tables. `rules` and `groups` (arrays of IDs, or None) hold one per table."""

    choice: Choice
    rules: tuple[LossRule, LossRule]
    groups: tuple[Any, Any]
    options: ReadOptions
    keep_missing: bool = False


def read_both(
    source: TableColumns, target: TableColumns, request: Request
) -> tuple[RowSample, RowSample, Columns, list[str]]:
    """The rows of both tables, their features, and warnings."""
    sides = (source, target)
    problems = _unmatched(source, target, request)
    text = [n for n in text_features(source, target, sketched=False) if n not in problems]
    problems |= {name: why for name in text if (why := unreadable(name, sides))}
    columns = _columns(source, [name for name in text if name not in problems], list(problems))
    tables = [
        _read(side, columns, rule, request.options)
        for side, rule in zip(sides, request.rules, strict=True)
    ]
    codes = {name: category(name, tables) for name in columns.categories}
    problems |= {name: why for name, why in codes.items() if isinstance(why, str)}
    if problems:
        raise refusal(problems, request.choice.exclude)
    _check_long_integers(tables, columns)

    warnings: list[str] = []
    ids = [_group_ids(cells, given) for cells, given in zip(tables, request.groups, strict=True)]
    if ids[0] and ids[1] and (shared := len({*ids[0].values} & {*ids[1].values})):
        warnings.append(
            f"{shared:,} group ID(s) occur in both tables. If they mean the same groups, the two "
            "samples are not independent and the confidence is overstated."
        )
    if "label" in target.roles and "prediction" not in target.roles:
        warnings.append("The target has labels but no predictions, so its labels are not used.")
    rows = []
    for i, cells in enumerate(tables):
        complete = complete_rows(
            cells,
            *_places(cells.side, columns),
            drop_missing=request.options.drop_missing,
            keep_missing=request.keep_missing,
        )
        losses = request.rules[i].losses(cells, request.rules[1 - i].classes(tables[1 - i]))
        if i == 0 and (blank := complete & np.isnan(losses.values)).any():
            if not request.options.drop_missing or not (complete := complete & ~blank).any():
                raise _no_loss(losses.address(int(blank.argmax())), "pass `drop_missing=`")
            warnings.append(
                f"{blank.sum():,} source row(s) without a loss were dropped. If the model fails "
                "more often on such rows, the bound is too low."
            )
        values = losses.values
        if i == 1 and (unpredicted := np.count_nonzero(losses.unpredicted)):
            values = np.where(losses.unpredicted, 1.0, values)
            warnings.append(
                f"{unpredicted:,} target row(s) have a label but no prediction, and count as wrong."
            )
        categories = [pair[i] for pair in codes.values() if not isinstance(pair, str)]
        rows.append(_rows(cells, columns, categories, values, complete, ids[i]))
    return rows[0], rows[1], columns, warnings


def read_for_sketch(
    source: TableColumns, sketch: TableColumns, request: Request
) -> tuple[RowSample, Columns]:
    """The source's rows: those that a sketch of the same columns has seen, in the same order."""
    text = text_features(source, sketch, sketched=True)
    problems = _unmatched(source, sketch, request)
    problems |= dict.fromkeys(text, "not numbers, so not in a sketch")
    if problems:
        raise refusal(problems, request.choice.exclude)
    columns, drop_missing = _columns(source, [], []), request.options.drop_missing
    shared = (name for name in sketch.table.names if has_column(source.table, name))
    sketched = [find_column(source.table, name) for name in shared] if drop_missing else []
    also = [at for at in sketched if at not in source.contents]
    cells = _read(source, columns, request.rules[0], request.options, also)
    _check_long_integers([cells], columns)
    complete = complete_rows(cells, source.features + also, [], drop_missing=drop_missing)
    losses = request.rules[0].losses(cells)
    if (blank := complete & np.isnan(losses.values)).any():
        raise _no_loss(losses.address(int(blank.argmax())), "remove such rows before sketching")
    ids = _group_ids(cells, request.groups[0])
    return _rows(cells, columns, [], losses.values, complete, ids), columns


def _check_long_integers(tables: Sequence[Cells], columns: Columns) -> None:
    shared = LongIntegers(moments_only=True)
    for cells in tables:
        features = cells.matrix[:, : len(columns.numbers)]
        ends = np.array([np.fmin.reduce(features), np.fmax.reduce(features)])
        shared.check(cells.side.table, _places(cells.side, columns)[0], ends)


def _unmatched(source: TableColumns, target: TableColumns, request: Request) -> dict[str, str]:
    problems = unmatched(source, target, request.choice)
    names, given = source.table.names, request.rules[0].given
    suspects = [at for at in source.features if names[at] in problems and at not in source.contents]
    if given is not None and suspects:
        losses = given_losses(given, "losses")
        for at, values in zip(suspects, read_numbers(source.table, suspects).T, strict=True):
            if np.array_equal(values, losses, equal_nan=True):
                raise InputError(
                    f"{source.table.name}: column {names[at]!r} holds the losses, so it cannot be "
                    f"a feature; pass its name, {names[at]!r}, as `losses=`"
                )
    return problems


def _columns(source: TableColumns, text: Sequence[str], refused: Sequence[str]) -> Columns:
    names = (source.table.names[at] for at in source.features)
    others = {*text, *refused}
    return Columns(tuple(name for name in names if name not in others), tuple(text))


def _places(side: TableColumns, columns: Columns) -> tuple[list[int], list[int]]:
    return (
        [find_column(side.table, name) for name in columns.numbers],
        [find_column(side.table, name) for name in columns.categories],
    )


def _read(
    side: TableColumns,
    columns: Columns,
    rule: LossRule,
    options: ReadOptions,
    also: Sequence[int] = (),
) -> Cells:
    """The numeric features come first in the matrix."""
    (numeric, text), (loss_numeric, loss_text) = _places(side, columns), rule.positions(side)
    group = [side.roles["group"]] if "group" in side.roles else []
    return read_cells(side, [*numeric, *loss_numeric, *also], text + loss_text + group, options)


def _group_ids(cells: Cells, given: Any) -> Labels | None:
    table, at = cells.side.table, cells.side.roles.get("group")
    name = f"`group=` for {table.name}"
    if at is not None:
        ids = cells.labels[at]
    elif given is not None:
        ids = read_labels(open_source({"ID": given}, name, ReadOptions()), [0], ReadOptions())[0]
    else:
        return None
    if len(ids.codes) != len(cells):
        raise InputError(f"{name} has {len(ids.codes):,} IDs for {len(cells):,} rows")
    if (missing := ids.codes < 0).any():
        row = int(missing.argmax())
        cell = f"{name}, row {row + 1}" if at is None else locate(table, at, row)
        raise InputError(f"{cell} is missing; with `group=`, every row needs its group's ID")
    return ids


def _no_loss(cell: str, remedy: str) -> InputError:
    return InputError(
        f"{cell} is missing, and a source row needs a loss within `loss_range=`; fill it in, "
        f"or {remedy}"
    )


def _rows(
    cells: Cells,
    columns: Columns,
    categories: Sequence[Indices],
    losses: NDArray[np.float64],
    complete: NDArray[np.bool_],
    ids: Labels | None,
) -> RowSample:
    dropped = len(cells) - int(complete.sum())
    kept = complete if dropped else slice(None)
    codes = np.array(categories, dtype=np.intp).reshape(len(categories), len(cells)).T
    known = np.flatnonzero(~complete & ~np.isnan(losses))
    return RowSample(
        cells.side.table.name,
        cells.matrix[kept, : len(columns.numbers)],
        codes[kept],
        losses[kept],
        dropped,
        None if ids is None else ids.codes[kept],
        None if ids is None else np.bincount(ids.codes),
        complete if dropped else None,
        DroppedLabels(losses[known], known[:0] if ids is None else ids.codes[known]),
    )
