"""The rows of an audit, from arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from momentbounds.audits.settings import AuditSettings
from momentbounds.core.arrays import unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.validate import real_number
from momentbounds.numeric.floats import Floats, Indices, as_floats


class Coded(NamedTuple):
    """Each row's place among the sorted `names`, or -1 where it is blank."""

    codes: Indices
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    """One entry per row. `losses` are in the user's units, and NaN where a row has no label.

    `binary` says that only the ends of the range can occur, which the values cannot show.
    `classes` holds the labels and the predictions, with the same names.
    """

    losses: Floats
    binary: bool = False
    groups: Coded | None = None
    by: Coded | None = None
    classes: tuple[Coded, Coded] | None = None

    def take(self, rows: Indices) -> "Labels":
        def cut(column: Coded) -> Coded:
            return Coded(column.codes[rows], column.names)

        return Labels(
            self.losses[rows],
            self.binary,
            self.groups and cut(self.groups),
            self.by and cut(self.by),
            self.classes and (cut(self.classes[0]), cut(self.classes[1])),
        )


def array_losses(losses: Any, settings: AuditSettings) -> Labels:
    values = _numbers(losses, "losses")
    whole = np.asarray(losses).dtype.kind in "biu"
    return Labels(
        values if settings.metric == "mean" else np.abs(values),
        binary=whole and settings.loss_range == (0, 1),
    )


def check_comparison(error_above: float | None, settings: AuditSettings) -> None:
    if settings.metric == "mean" and settings.loss_range != (0, 1):
        raise InputError(
            "a miss counts as 1, so `loss_range=` does not apply; for the size of the errors, "
            "pass `metric=` mae or rmse"
        )
    if settings.metric != "mean" and error_above is not None:
        raise InputError("`error_above=` counts misses, so it cannot go with MAE or RMSE")


def compared(
    label: Any, prediction: Any, error_above: float | None, settings: AuditSettings
) -> Labels:
    """The losses of predictions: their errors for MAE and RMSE, and otherwise their misses."""
    check_comparison(error_above, settings)
    if settings.metric == "mean" and error_above is None:
        truth, guess = _cells(label, "label"), _cells(prediction, "prediction")
        _refuse_unpredicted(*(np.array([c is None for c in cells]) for cells in (truth, guess)))
        both = _coded(truth + guess)
        ours, theirs = (Coded(codes, both.names) for codes in np.split(both.codes, 2))
        misses = np.where(ours.codes < 0, np.nan, ours.codes != theirs.codes)
        return Labels(misses, binary=True, classes=(ours, theirs))
    values, predicted = _numbers(label, "label"), _numbers(prediction, "prediction")
    _refuse_unpredicted(np.isnan(values), np.isnan(predicted))
    with np.errstate(over="ignore"):
        errors = np.abs(values - predicted)
    if error_above is None:
        return Labels(errors)
    threshold = real_number("error_above", error_above)
    return Labels(np.where(np.isnan(errors), np.nan, errors > threshold), binary=True)


def coded(values: Any, option: str) -> Coded | None:
    return None if values is None else _coded(_cells(values, option))


def _coded(cells: list[Any]) -> Coded:
    distinct = sorted(set(cells) - {None}, key=lambda cell: (isinstance(cell, str), cell))
    names = {name: place for place, name in enumerate(dict.fromkeys(map(str, distinct)))}
    places = {cell: names[str(cell)] for cell in distinct}  # The text "1" is the number 1 too.
    codes = np.array([places.get(cell, -1) for cell in cells], dtype=np.intp)
    return Coded(codes, tuple(names))


def _cells(values: Any, option: str) -> list[Any]:
    """Numbers, texts, and None for blanks. 1, 1.0 and True are the same value."""
    is_dated = getattr(getattr(values, "dtype", None), "kind", "") == "M"
    array = np.asarray(values.astype(str) if is_dated else unmasked(values, None), dtype=object)
    if array.ndim != 1:
        raise InputError(f"`{option}=` must have one value per row")
    return [_cell(value) for value in array.tolist()]


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return None if np.isnan(value) else int(value) if value.is_integer() else value
    if value is None or isinstance(value, int):
        return value
    return None if (text := str(value).strip()) in ("", "<NA>", "NaT") else text


def _numbers(values: Any, option: str) -> Floats:
    array = as_floats(values, f"`{option}=`")
    if array.ndim != 1:
        raise InputError(f"`{option}=` must have one value per row, not the shape {array.shape}")
    if np.isinf(array).any():
        raise InputError(f"row {np.isinf(array).argmax()} of `{option}=` is infinite")
    return array


def _refuse_unpredicted(unlabelled: Any, unpredicted: Any) -> None:
    if len(unlabelled) != len(unpredicted):
        raise InputError(
            f"`label=` has {len(unlabelled):,} values and `prediction=` has {len(unpredicted):,}"
        )
    if len(rows := np.flatnonzero(unpredicted > unlabelled)):
        raise InputError(f"row {rows[0]} has a label but no prediction")
