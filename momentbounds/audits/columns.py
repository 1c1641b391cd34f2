"""The rows of an audit, from named columns of a table. No other column is parsed."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

import numpy as np

from momentbounds.audits.labels import Coded, Labels, check_comparison
from momentbounds.audits.settings import AuditSettings
from momentbounds.core.errors import InputError
from momentbounds.core.wording import counted
from momentbounds.losses import cells as table_cells
from momentbounds.losses.cells import NUMBER, TableColumns, comparable, read_cells, read_labels
from momentbounds.losses.rules import check_range, column_losses, loss_rules
from momentbounds.numeric.floats import Floats
from momentbounds.tables.inputs import ReadOptions
from momentbounds.tables.source import Source, find_column, locate


def find_roles(table: Source, names: Mapping[str, object]) -> dict[str, int]:
    """The position of the column that each option names."""
    roles = {}
    for option, name in names.items():
        if isinstance(name, str):
            roles[option] = find_column(table, name, option)
        elif name is not None:
            raise InputError(f"with a table, `{option}=` must be the name of one of its columns")
    for (option, at), (other, other_at) in combinations(roles.items(), 2):
        if at == other_at and other != "by":
            raise InputError(
                f"`{option}=` and `{other}=` both name {table.names[at]!r}; name two columns"
            )
    return roles


def read_rows(
    table: Source,
    roles: dict[str, int],
    error_above: float | None,
    binary: bool,
    settings: AuditSettings,
    options: ReadOptions,
) -> tuple[Labels, list[str]]:
    """Every row of the table, and remarks."""
    notes: list[str] = []
    if "losses" in roles:
        labels = _given(table, roles["losses"], binary, settings, options)
    else:
        check_comparison(error_above, settings)
        labels = _compared(
            TableColumns(table, [], roles, {}, {}), error_above, settings, options, notes
        )
    read = read_labels(table, list({roles[o] for o in ("groups", "by") if o in roles}), options)
    if "groups" in roles:
        ids = read[roles["groups"]]
        if (missing := (ids.codes < 0) & ~np.isnan(labels.losses)).any():
            cell = locate(table, roles["groups"], int(missing.argmax()))
            raise InputError(f"{cell} is missing; with `groups=`, a label needs its group's ID")
        labels = replace(labels, groups=Coded(ids.codes, tuple(ids.values)))
    if "by" in roles:
        labels = replace(labels, by=_sorted(comparable(read[roles["by"]]), "(blank)")[0])
    return replace(labels, binary=binary or labels.binary), notes


def _given(
    table: Source, at: int, declared: bool, settings: AuditSettings, options: ReadOptions
) -> Labels:
    values = column_losses(table, at, options)
    values = values if settings.metric == "mean" else np.abs(values)
    check_range(values, settings.loss_range, lambda row: locate(table, at, row))
    inside = ~np.isnan(values) & ~np.isin(values, settings.loss_range)
    if declared and inside.any():
        cell = locate(table, at, int(inside.argmax()))
        raise InputError(f"{cell} is at neither end of `loss_range=`, as `binary=` requires")
    binary = not declared and settings.loss_range == (0, 1) and not inside.any()
    if binary:  # As for arrays, integers and Booleans declare it, and 1.0 does not.
        written = read_labels(table, [at], options)[at].written
        binary = written is not None and set(written.values) <= {"0", "1", "false", "true"}
    return Labels(values, binary=bool(binary))


def _compared(
    side: TableColumns,
    error_above: float | None,
    settings: AuditSettings,
    options: ReadOptions,
    notes: list[str],
) -> Labels:
    places = [side.roles["label"], side.roles["prediction"]]
    if settings.metric == "mean":
        rule = loss_rules(
            None, None, label=True, prediction=True, error_above=error_above, loss_range=(0, 1)
        )[0]
        cells = read_cells(side, *rule.positions(side), options)
        found = rule.losses(cells)
        labels, unpredicted = Labels(found.values, binary=True), found.unpredicted
        if classes := rule.classes(cells):
            truth, guess = _sorted(comparable(*classes), "(no prediction)")
            labels = replace(labels, classes=(truth, guess))
            notes += _misspelt(truth.names)
    else:
        values, predicted = map(read_cells(side, places, [], options).column, places)
        unpredicted = np.isnan(predicted) & ~np.isnan(values)
        errors = _errors(values, predicted, lambda row: locate(side.table, places[0], row))
        check_range(
            errors,
            settings.loss_range,
            lambda row: f"{side.table.name}: the error in data row {row + 1}",
        )
        labels = Labels(errors)
    if count := int(np.count_nonzero(unpredicted)):
        notes.append(
            f"A label with no prediction counts as the largest loss: {counted(count, 'row')}."
        )
    return replace(labels, losses=np.where(unpredicted, settings.loss_range[1], labels.losses))


def _errors(values: Floats, predicted: Floats, address: Callable[[int], str]) -> Floats:
    if (infinite := np.isinf(values)).any():
        raise InputError(f"{address(int(infinite.argmax()))} is infinite; correct it")
    with np.errstate(over="ignore"):
        return np.abs(values - predicted)


def _sorted(columns: tuple[table_cells.Labels, ...], blank: str) -> list[Coded]:
    """The columns with the same names: numbers by size, then texts, then one for blank cells."""
    names = sorted(
        {value for column in columns for value in column.values},
        key=lambda name: (0, Decimal(name), name) if NUMBER.fullmatch(name) else (1, 0, name),
    )
    places = (column.among(names) for column in columns)
    return [Coded(np.where(at < 0, len(names), at), (*names, blank)) for at in places]


def _misspelt(classes: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in classes:
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            return [
                f"{other!r} and {name!r} count as two classes. If they are one, spell them alike."
            ]
    return []
