"""From two tables, or a table and a sketch, to the rows that a certificate is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.certificates.reading.cells import (
    Cells,
    category,
    complete_rows,
    read_cells,
    refusal,
    text_features,
    unreadable,
)
from momentbounds.certificates.reading.columns import Choice, TableColumns, unmatched
from momentbounds.certificates.samples import Columns, DroppedLabels, RowSample
from momentbounds.certificates.warnings import Doubt
from momentbounds.confidence.order import order_predicts
from momentbounds.core.errors import InputError
from momentbounds.losses.columns import Column, Labels, read_numbers
from momentbounds.losses.rules import Losses, LossRule
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.tables.inputs import ReadOptions
from momentbounds.tables.long_integers import LongIntegers
from momentbounds.tables.source import find_column, has_column, locate

_ROUND_UP = 1 + 2**-50


@dataclass(frozen=True, eq=False)
class Request:
    """How to read both tables. `losses` and `groups` hold an argument for each, or None."""

    choice: Choice
    rule: LossRule
    losses: tuple[Any, Any]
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
    tables = [_read(side, columns) for side in sides]
    codes = {name: category(name, tables, request.options) for name in columns.categories}
    problems |= {name: why for name, why in codes.items() if isinstance(why, str)}
    if problems:
        raise refusal(problems, request.choice.exclude)
    _check_long_integers(tables, columns)

    warnings: list[str] = []
    ids = [
        _group_ids(cells, given, request.options)
        for cells, given in zip(tables, request.groups, strict=True)
    ]
    if ids[0] and ids[1] and (shared := len({*ids[0].values} & {*ids[1].values})):
        warnings.append(
            Doubt(
                f"{shared:,} group ID(s) occur in both tables. If they mean the same groups, the "
                "two samples are not independent and the confidence is overstated. If not, "
                "rename them."
            )
        )
    if "label" in target.roles and "prediction" not in target.roles:
        warnings.append("The target has labels but no predictions, so its labels are not used.")
    rows = []
    for i, (cells, losses) in enumerate(zip(tables, _losses(tables, request), strict=True)):
        complete = complete_rows(
            cells,
            *_places(cells.side, columns),
            drop_missing=request.options.drop_missing,
            keep_missing=request.keep_missing,
        )
        if i == 0 and (blank := complete & (np.isnan(losses.values) | losses.unpredicted)).any():
            if not request.options.drop_missing or not (complete := complete & ~blank).any():
                raise _no_loss(losses.address(int(blank.argmax())), "pass `drop_missing=`")
            warnings.append(
                Doubt(
                    f"{blank.sum():,} source row(s) without a loss were dropped. If the model "
                    "fails more often on such rows, the bound is too low. Give them the largest "
                    "loss."
                )
            )
        if i == 1 and (unpredicted := np.count_nonzero(losses.unpredicted)):
            warnings.append(
                f"{unpredicted:,} target row(s) have a label but no prediction, and count as wrong."
            )
        categories = [pair[i] for pair in codes.values() if not isinstance(pair, str)]
        rows.append(_rows(cells, columns, categories, losses, request.rule, complete, ids[i]))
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
    cells = _read(source, columns, also)
    _check_long_integers([cells], columns)
    complete = complete_rows(cells, source.features + also, [], drop_missing=drop_missing)
    (losses,) = _losses([cells], request)
    if (blank := complete & (np.isnan(losses.values) | losses.unpredicted)).any():
        raise _no_loss(losses.address(int(blank.argmax())), "remove such rows before sketching")
    ids = _group_ids(cells, request.groups[0], request.options)
    return _rows(cells, columns, [], losses, request.rule, complete, ids), columns


def _check_long_integers(tables: Sequence[Cells], columns: Columns) -> None:
    shared = LongIntegers(moments_only=True)
    for cells in tables:
        features = cells.matrix[:, : len(columns.numbers)]
        ends = np.array([np.fmin.reduce(features), np.fmax.reduce(features)])
        shared.check(cells.side.table, _places(cells.side, columns)[0], ends)


def _unmatched(source: TableColumns, target: TableColumns, request: Request) -> dict[str, str]:
    problems = unmatched(source, target, request.choice)
    names, given = source.table.names, request.losses[0]
    suspects = [at for at in source.features if names[at] in problems and at not in source.contents]
    if given is not None and not isinstance(given, str) and suspects:
        losses = request.rule.given(Column.of(given, "losses")).values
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


def _read(side: TableColumns, columns: Columns, also: Sequence[int] = ()) -> Cells:
    """The numeric features come first in the matrix."""
    numeric, text = _places(side, columns)
    return read_cells(side, [*numeric, *also], text)


def _losses(tables: Sequence[Cells], request: Request) -> list[Losses]:
    """Each table's losses: those given for it, or else those of its own columns."""
    named = [
        {
            role: Column(cells.side.table, at, request.options)
            for role, at in cells.side.roles.items()
        }
        for cells in tables
    ]
    pairs = [[own[role] for role in ("label", "prediction") if role in own] for own in named]
    found = []
    for i, (cells, own, option) in enumerate(
        zip(tables, named, ("losses", "target_losses"), strict=False)
    ):
        given = request.losses[i]
        if given is not None and not isinstance(given, str):
            losses = request.rule.given(Column.of(given, option))
        elif column := own.get(option) or own.get("losses"):
            losses = request.rule.given(column)
        elif len(pairs[i]) == 2:
            beside = [column for pair in pairs if pair is not pairs[i] for column in pair]
            (losses,) = request.rule.compared(*pairs[i], beside=beside)
        else:
            losses = Losses(np.full(len(cells), np.nan), str, False)
        if len(losses.values) != len(cells):
            raise InputError(
                f"`{option}=` has {len(losses.values):,} values and {cells.side.table.name} has "
                f"{len(cells):,} rows; give one per row"
            )
        found.append(losses)
    return found


def _on_unit_interval(values: Floats, rule: LossRule) -> Floats:
    low, high = rule.loss_range
    if (low, high) == (0, 1):
        return values
    return np.minimum((values - low) / (high - low) * _ROUND_UP, 1.0)


def _group_ids(cells: Cells, given: Any, options: ReadOptions) -> Labels | None:
    table, at = cells.side.table, cells.side.roles.get("group")
    name = f"`group=` for {table.name}"
    if at is None and given is None:
        return None
    ids = (Column.of(given, "group") if at is None else Column(table, at, options)).ids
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
    found: Losses,
    rule: LossRule,
    complete: NDArray[np.bool_],
    ids: Labels | None,
) -> RowSample:
    losses, dropped = _on_unit_interval(found.values, rule), len(cells) - int(complete.sum())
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
        order_predicts(found.values, found.errors, None if ids is None else ids.codes),
    )
