"""Each row's loss, and the settings that `audit` and `certify` share.

Arrays, frames, files and draws all come here, so the same labels give the same losses.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from typing import TypeVar

import numpy as np

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import decimal_context
from momentbounds.core.validate import (
    Domain,
    checked_flag,
    failure_probability,
    one_of,
    real_number,
)
from momentbounds.moments.known import Support
from momentbounds.risk.columns import Column, Labels, as_classes, check_lengths, number_in
from momentbounds.tables.arrow import ERROR_MARKS, GAP_WORDS
from momentbounds.tables.options import ReadOptions

METRICS = {"mean": "mean loss", "mae": "MAE", "rmse": "RMSE"}
_FRACTION = re.compile(r"-?\d+\.\d*[1-9]0*")
_SCORE = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)? ?%?")
_BINARY = {"0", "1", "false", "true"}
_MOST_FRACTIONS = 20
_MANY_CLASSES = 10_000
_ENOUGH_LABELS = 20  # A handful of rows may all be wrong by chance.
_CLOSE = 2.0**-22  # Even single precision is nearer than this to the digits that it prints.
_Values = TypeVar("_Values", float, Floats)


@dataclass(frozen=True, eq=False)
class Losses:
    """One loss per row in the user's units, with NaN where a row has no label.

    Attributes:
        address: Names a row's cell in a message.
        binary: Only the ends of the range can occur, which the values alone cannot show.
        unpredicted: The rows with a label and no prediction. They have the largest loss.
        errors: The sizes of the errors, if a threshold has turned them into misses.
        classes: The labels and the predictions, if they were compared as classes.
    """

    values: Floats
    address: Callable[[int], str]
    binary: bool
    unpredicted: Mask | bool = False
    errors: Floats | None = None
    classes: tuple[Labels, Labels] | None = None


@dataclass(kw_only=True)
class LossDefinition:
    """What counts as a loss. For MAE and RMSE, `loss_range` bounds the size of an error."""

    loss_range: tuple[float, float] = (0.0, 1.0)
    error_above: float | None = None
    metric: str = "mean"
    binary: bool = False

    def __post_init__(self) -> None:
        self.loss_range = Support.read(self.loss_range, "loss_range", bounded=True).floats
        self.binary = checked_flag("binary", self.binary)
        if self.error_above is not None:
            self.error_above = real_number("error_above", self.error_above)
        if one_of("metric", self.metric, METRICS) == "mean":
            return
        if self.error_above is not None:
            raise InputError("`error_above=` counts misses, so it cannot go with MAE or RMSE")
        if self.loss_range[0] < 0:
            raise InputError(
                f"for {METRICS[self.metric]}, `loss_range=` bounds the size of an error, so it "
                "cannot start below 0"
            )

    def check_sources(self, losses: object, label: object, prediction: object) -> None:
        """Refuse options that do not say where the losses come from, or say it twice."""
        if losses is not None and any(x is not None for x in (label, prediction, self.error_above)):
            raise InputError("`losses=` rules out `label=`, `prediction=` and `error_above=`")
        if losses is None and (label is None or prediction is None):
            raise InputError("give the losses with `losses=`, or `label=` and `prediction=`")
        if losses is None and self.metric == "mean" and self.loss_range != (0, 1):
            raise InputError(
                "`label=` and `prediction=` give losses of 0 or 1; omit `loss_range=`, or audit "
                "the size of the errors with `metric=` mae or rmse"
            )

    @property
    def compares_classes(self) -> bool:
        return self.metric == "mean" and self.error_above is None

    def from_unit(self, shares: _Values) -> _Values:
        """Estimates on [0, 1] in the units of the loss. Limits need their own rounding."""
        low, high = self.loss_range
        return low + (high - low) * shares

    def from_column(self, column: Column) -> Losses:
        """From a column of losses, or of true and false."""
        try:
            values = column.numbers.copy()
        except InputError:
            if not all(number_in(text, column.options) for text in column.ids.values):
                raise
            values = np.array([*map(float, column.ids.values), np.nan])[column.ids.codes]
        else:
            # Rounding can move a loss across an end of the range, so there its digits decide.
            low, high = self.loss_range
            off = np.minimum(np.abs(np.abs(values) - abs(low)), np.abs(np.abs(values) - abs(high)))
            if len(rows := np.flatnonzero((off > 0) & (off / _CLOSE < np.abs(values)))):
                values[rows] = list(map(float, column.decimals(rows)))
        values = values if self.metric == "mean" else np.abs(values)
        self._check_range(values, column.address)
        # Integers and Booleans declare that nothing else can occur, and floats do not.
        whole = not ((values > 0) & (values < 1)).any()
        typed = self.loss_range == (0, 1) and whole and not column.has_float_type
        declared = typed and set(column.labels.without_gap_words().values) <= _BINARY
        return Losses(values, column.address, declared or self.binary)

    def from_predictions(
        self,
        label: Column,
        *predictions: Column,
        beside: Sequence[Column] = (),
        turns: Indices | None = None,
    ) -> list[Losses]:
        """The losses of each column of predictions.

        `beside` holds another table's labels and predictions, since both need the same loss.
        `turns` holds the rows' places in a draw.
        """
        if not self.compares_classes:
            return [self._errors(label, prediction) for prediction in predictions]
        for prediction in predictions:
            _refuse_ids(label, prediction)
            check_lengths(label.table, label.rows, prediction.table, prediction.rows)
        columns = [column.labels for column in (label, *predictions, *beside)]
        truth, *guesses = as_classes(columns, label.options, label.table.name)
        are_numbers = all(number_in(text, ReadOptions()) for text in truth.values)
        _refuse_gap_words(label, predictions if are_numbers else None, turns)
        return [
            _misses(label, prediction, truth, guess)
            for prediction, guess in zip(predictions, guesses, strict=False)
        ]

    def _errors(self, label: Column, prediction: Column) -> Losses:
        truth, guess = label.numbers, prediction.numbers
        check_lengths(label.table, len(truth), prediction.table, len(guess))
        if (infinite := np.isinf(truth)).any():
            raise InputError(f"{label.address(int(infinite.argmax()))} is infinite; correct it")
        # Where floats could put an error on the wrong side of a mark, its decimals decide.
        marks = self.loss_range if self.error_above is None else (self.error_above,)
        with np.errstate(over="ignore", invalid="ignore"):
            errors, sizes = np.abs(truth - guess), np.maximum(np.abs(truth), np.abs(guess))
            unsure = np.abs(errors - np.array(marks)[:, None]).min(axis=0) <= _CLOSE * sizes
            if self.error_above is None:
                unsure |= np.spacing(sizes) > 1e-12 * marks[-1]
        rows = np.flatnonzero(unsure & np.isfinite(errors))
        with localcontext(decimal_context("up", 1000)):
            written = (label.decimals(rows), prediction.decimals(rows)) if len(rows) else ((), ())
            exact = [abs(a - b) for a, b in zip(*written, strict=True)]
        errors[rows] = list(map(float, exact))
        unpredicted, address = np.isnan(guess) & ~np.isnan(truth), _either(label, prediction, truth)
        if self.error_above is None:
            self._check_range(errors, lambda row: f"the error at {prediction.address(row)}")
            values = np.where(unpredicted, self.loss_range[1], errors)
            return Losses(values, address, self.binary, unpredicted)
        missed = ~(errors <= self.error_above)
        missed[rows] = [error > Decimal(repr(self.error_above)) for error in exact]
        values = np.where(np.isnan(truth), np.nan, missed)
        return Losses(values, address, True, unpredicted, np.where(unpredicted, np.inf, errors))

    def _check_range(self, values: Floats, address: Callable[[int], str]) -> None:
        """Refuse a value that cannot occur."""
        low, high = self.loss_range
        if (outside := (values < low) | (values > high)).any():
            row = int(outside.argmax())
            raise InputError(
                f"{address(row)} is {float(values[row])!r}, outside {low:g}:{high:g}; declare the "
                "range that a loss can take with `loss_range=`, or cap the losses"
            )
        if self.binary and (inside := (values > low) & (values < high)).any():
            cell = address(int(inside.argmax()))
            raise InputError(f"{cell} is at neither end of `loss_range=`, as `binary=` requires")


@dataclass(kw_only=True)
class RiskSettings:
    """The checked options of both `audit` and `certify`. `tolerance` is in the loss's units."""

    loss: LossDefinition = field(default_factory=LossDefinition)
    delta: float = 0.05
    tolerance: float | None = None
    random: bool = False

    def __post_init__(self) -> None:
        self.delta = real_number("delta", failure_probability(self.delta), Domain(1e-12))
        self.random = checked_flag("random", self.random)
        self.tolerance = self._checked_tolerance("tolerance", self.tolerance)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the largest value of a row."""
        return self.loss.loss_range

    def _checked_tolerance(self, name: str, value: float | None) -> float | None:
        within = Domain(*self.ends, open_high=True)
        return None if value is None else real_number(name, value, within)


def _either(label: Column, prediction: Column, truth: Floats) -> Callable[[int], str]:
    return lambda row: (label if np.isnan(truth[row]) else prediction).address(row)


def _misses(label: Column, prediction: Column, truth: Labels, guess: Labels) -> Losses:
    _refuse_incomparable(truth, guess, prediction.table.name)
    values = np.where(truth.codes < 0, np.nan, truth.codes != guess.codes)
    unpredicted = (guess.codes < 0) & (truth.codes >= 0)
    address = _either(label, prediction, values)
    return Losses(values, address, True, unpredicted, classes=(truth, guess))


def _refuse_gap_words(
    label: Column, predictions: Sequence[Column] | None, turns: Indices | None
) -> None:
    """Among classes that are words, NA may be North America, and to drop it would hide its misses.

    Among numbers it is in doubt only if the `predictions` hold it too, and then not on rows that
    lack both. After the last label of a draw it does no harm, since every start is a valid look.
    """
    gaps = GAP_WORDS - ERROR_MARKS
    if predictions is not None:
        gaps &= {text.lower() for each in predictions for text in each.labels.values} - {"nan"}
    words = [text for text in label.labels.values if text.lower() in gaps]
    if not words:
        return
    doubtful, labelled = label.labels.among(words) >= 0, label.ids.codes >= 0
    if predictions is not None:
        doubtful &= np.any([each.ids.codes >= 0 for each in predictions], axis=0)
    if turns is not None:
        doubtful &= turns <= turns[labelled].max(initial=-1)
    if labelled.any() and doubtful.any():
        row = int(doubtful.argmax())
        raise InputError(
            f"{label.address(row)} holds {label.labels.values[label.labels.codes[row]]!r}, which "
            "could be a class or a missing label; leave a missing label empty, or rename the class"
        )


def _refuse_ids(label: Column, prediction: Column) -> None:
    """At once, since so many classes take a minute to compare."""
    ours, theirs = label.spellings, prediction.spellings
    if ours > max(_MANY_CLASSES, 100 * theirs) or (theirs > _MANY_CLASSES and 0 < ours <= 3):
        raise InputError(
            f"{label.table.name}: the labels have {ours:,} different value(s) and the predictions "
            f"{theirs:,}; name two columns of classes, turn scores into classes, or pass the "
            "largest acceptable error as `error_above=`"
        )


def _refuse_incomparable(labels: Labels, predictions: Labels, name: str) -> None:
    truths, predicted = labels.present, predictions.present
    if not truths or not predicted:
        return
    enough = np.count_nonzero(labels.codes >= 0) >= _ENOUGH_LABELS
    # Commas may also join the classes of one row, but then the labels have them too.
    comma = "0," if any("," in text for text in truths) else "0."
    pointed = [text.replace("0,", comma, 1) for text in predicted]
    graded, scored = (set(filter(_FRACTION.fullmatch, texts)) for texts in (truths, pointed))
    fractions = len(graded | scored)
    are_scores = scored and not graded and (enough or any(0 < float(s) < 1 for s in scored))
    are_continuous = fractions > _MOST_FRACTIONS or (fractions > 2 and not graded & scored)
    shared = {*truths} & {*predicted}
    if enough and shared and (len(truths) == 2 or {*truths} <= _BINARY):  # such as percents
        judged = predictions.take(np.flatnonzero(labels.codes >= 0))
        strays = list(filter(_SCORE.fullmatch, {*judged.present} - {*truths}))
        share = np.mean(judged.among(strays) >= 0)
        if len(strays) > 1 and share > (0.2 if len(strays) > _MOST_FRACTIONS else 0.5):
            are_scores, scored = True, set(strays)
    if are_scores or (enough and are_continuous):
        raise InputError(
            f"{name}: the labels or predictions are continuous, such as {min(scored or graded)}, "
            "so they hardly ever match; pass the largest acceptable error as `error_above=`, or "
            "turn scores into classes"
        )
    is_one_number = len(predicted) == 1 and number_in(predicted[0], ReadOptions())
    if enough and not shared and not (is_one_number and truths[0][-1].isdigit()):
        raise InputError(
            f"{name}: the labels (such as {truths[0][:40]!r}) and the predictions (such as "
            f"{predicted[0][:40]!r}) have no value in common; spell the classes alike"
        )
