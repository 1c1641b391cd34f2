"""The loss of each row, from an array, a column, or labels and predictions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import LONG
from momentbounds.core.errors import InputError
from momentbounds.core.validate import real_number
from momentbounds.losses.cells import (
    NUMBER,
    Cells,
    Labels,
    TableColumns,
    comparable,
    one_column,
    read_labels,
    read_numbers,
)
from momentbounds.numeric.floats import Floats
from momentbounds.tables.inputs import ReadOptions
from momentbounds.tables.long_integers import has_rounded
from momentbounds.tables.source import Source, locate

_MOST_FRACTIONS = 20
_ENOUGH_LABELS = 20
_ROUND_UP = 1 + 2**-50


@dataclass(frozen=True, eq=False)
class Losses:
    """Losses in [0, 1], with NaN where there is none. `address` names a row's cell in messages.

    `unpredicted` marks the rows that have a label but no prediction.
    """

    values: Floats
    address: Callable[[int], str]
    unpredicted: NDArray[np.bool_] | bool = False


@dataclass(frozen=True, eq=False)
class LossRule:
    """Where one table's losses come from: the `given` array, or else the columns of `roles`."""

    given: Any
    roles: tuple[str, ...]
    error_above: float | None
    loss_range: tuple[float, float]
    option: str

    def positions(self, side: TableColumns) -> tuple[list[int], list[int]]:
        """The columns to read as numbers, and those to read as labels."""
        if self.given is not None or not set(self.roles) <= set(side.roles):
            return [], []
        places = [side.roles[role] for role in self.roles]
        if len(places) == 1:
            as_labels = side.contents.get(places[0]) in ("text", "empty")
        else:
            as_labels = self.error_above is None
        return ([], places) if as_labels else (places, [])

    def classes(self, cells: Cells) -> list[Labels]:
        """The labels and the predictions, if they are compared as classes."""
        text = self.positions(cells.side)[1]
        return [cells.labels[at] for at in text] if len(text) == 2 else []

    def losses(self, cells: Cells, beside: Sequence[Labels] = ()) -> Losses:
        """`beside` holds the other table's `classes`, since both tables need the same loss."""
        table = cells.side.table
        numeric, text = self.positions(cells.side)
        places = numeric + text
        if self.given is not None:
            values = given_losses(self.given, self.option)
            if len(values) != len(cells):
                raise InputError(
                    f"`{self.option}=` has {len(values):,} values and {table.name} has "
                    f"{len(cells):,} rows; give one per row"
                )
            return self._scaled(values, lambda row: f"`{self.option}=`, row {row + 1}")
        if not places:
            return Losses(np.full(len(cells), np.nan), str)
        if len(places) == 1:
            at = places[0]
            values = cells.column(at) if numeric else _truths(table, at, cells.labels[at])
            return self._scaled(values, lambda row: locate(table, at, row))
        if self.error_above is None:
            labels, predictions, *_ = comparable(*self.classes(cells), *beside)
            _refuse_incomparable(labels, predictions, table.name, self.option == "losses")
            both = list({*labels.values, *predictions.values})
            unlabelled = labels.codes < 0
            blank = unlabelled | (predictions.codes < 0)
            wrong = labels.among(both) != predictions.among(both)
        else:
            truth, predicted = map(cells.column, places)
            unlabelled = np.isnan(truth)
            blank = unlabelled | np.isnan(predicted)
            with np.errstate(invalid="ignore", over="ignore"):
                errors, sizes = np.abs(truth - predicted), np.abs([truth, predicted]).max(axis=0)
                wrong = ~(errors <= self.error_above)
                close = np.abs(errors - self.error_above) <= np.spacing(sizes)
            unsure = close & (sizes >= LONG)
            if unsure.any() and any(has_rounded(table, at) for at in places):
                raise InputError(
                    f"{locate(table, places[0], int(unsure.argmax()))} is too long for floating "
                    "point to compare its error with `error_above=`; subtract a common offset"
                )
        return Losses(
            np.where(blank, np.nan, wrong),
            lambda row: locate(table, places[0 if unlabelled[row] else 1], row),
            blank & ~unlabelled,
        )

    def _scaled(self, values: Floats, address: Callable[[int], str]) -> Losses:
        low, high = self.loss_range
        check_range(values, self.loss_range, address)
        if (low, high) == (0, 1):
            return Losses(values, address)
        return Losses(np.minimum((values - low) / (high - low) * _ROUND_UP, 1.0), address)


def loss_rules(
    losses: Any,
    target_losses: Any,
    *,
    label: object,
    prediction: object,
    error_above: float | None,
    loss_range: tuple[float, float],
) -> tuple[LossRule, LossRule]:
    """The rules for the source and the target, if the options agree with each other."""
    if losses is not None and not (label is None and prediction is None and error_above is None):
        raise InputError("`losses=` rules out `label=`, `prediction=` and `error_above=`")
    if losses is None and (label is None or prediction is None):
        raise InputError("give the source's losses with `losses=`, or `label=` and `prediction=`")
    if losses is None and loss_range != (0, 1):
        raise InputError("`label=` and `prediction=` give losses of 0 or 1; omit `loss_range=`")
    if error_above is not None:
        error_above = real_number("error_above", error_above)
    roles = ("label", "prediction") if losses is None else ("losses",)

    def rule(given: Any, option: str) -> LossRule:
        if isinstance(given, str):
            return LossRule(None, (option,), None, loss_range, option)
        return LossRule(given, roles, error_above, loss_range, option)

    return rule(losses, "losses"), rule(target_losses, "target_losses")


def check_range(values: Floats, ends: tuple[float, float], address: Callable[[int], str]) -> None:
    low, high = ends
    if (outside := (values < low) | (values > high)).any():
        row = int(outside.argmax())
        raise InputError(
            f"{address(row)} is {float(values[row])!r}, outside {low:g}:{high:g}; declare the "
            "range that a loss can take with `loss_range=`, or cap the losses"
        )


def column_losses(table: Source, position: int, options: ReadOptions) -> Floats:
    """A column of numbers, or of true and false, as floats."""
    try:
        return read_numbers(table, [position])[:, 0]
    except InputError:
        return _truths(table, position, read_labels(table, [position], options)[position])


def given_losses(values: Any, option: str) -> Floats:
    """An array of losses as floats, in the user's units."""
    return column_losses(one_column(values, option), 0, ReadOptions())


def _truths(table: Source, position: int, labels: Labels) -> Floats:
    """True and false as 1 and 0. Any other text gets the reader's error."""
    if not set(labels.values) <= {"0", "1"}:
        return read_numbers(table, [position])[:, 0]
    return np.array([0.0, 1.0, np.nan])[labels.among(["0", "1"])]


def _refuse_incomparable(labels: Labels, predictions: Labels, name: str, is_source: bool) -> None:
    truths, predicted = set(labels.values), set(predictions.values)
    # A handful of labelled target rows may all be wrong by chance.
    few = not is_source and np.count_nonzero(labels.codes >= 0) < _ENOUGH_LABELS
    if few or not truths or not predicted:
        return
    numbers = set(filter(NUMBER.fullmatch, truths | predicted))
    fractions = {number for number in numbers if "." in number}
    if len(fractions) > _MOST_FRACTIONS or (
        len(fractions) > 2 and not fractions & truths & predicted
    ):
        raise InputError(
            f"{name}: the labels or predictions are continuous, so they hardly ever match; pass "
            "the largest acceptable error as `error_above=`, or turn scores into classes"
        )
    if not truths & predicted and numbers != truths | predicted:
        raise InputError(
            f"{name}: the labels (such as {labels.values[0][:40]!r}) and the predictions (such as "
            f"{predictions.values[0][:40]!r}) have no value in common; spell the classes alike"
        )


def checked_range(ends: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise InputError(f"`loss_range=` must be a finite (low, high), not {ends!r}")
    return low, high
