"""What an audit is given: its settings, and the rows that count, in their order."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self, TypeVar

import numpy as np

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.errors import InputError
from momentbounds.core.result import counted, first_few
from momentbounds.core.validate import (
    PROBABILITY,
    checked_flag,
    no_effect,
    real_number,
    whole_number,
)
from momentbounds.numeric.order import order_predicts
from momentbounds.risk.columns import (
    Column,
    Labels,
    as_slices,
    check_lengths,
    named_columns,
    spelt_twice,
)
from momentbounds.risk.draw_file import ORDER, Disagreement, Order, is_draw, without_apostrophes
from momentbounds.risk.losses import Losses, RiskSettings
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.table import open_source

MOST_SLICES = 500
_BLANK = "(blank)"
_End = TypeVar("_End", float, Decimal)


@dataclass(kw_only=True)
class AuditSettings(RiskSettings):
    """The checked options of `audit`. If `paired`, a row's value is one loss less another."""

    paired: bool
    slice_tolerance: float | None
    least_recall: float | None
    once: bool
    largest_group: int | None
    slices: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.once = checked_flag("once", self.once)
        self.slice_tolerance = self._checked_tolerance("slice_tolerance", self.slice_tolerance)
        if self.least_recall is not None:
            self.least_recall = real_number("least_recall", self.least_recall, PROBABILITY)
        if self.largest_group is not None:
            self.largest_group = whole_number("largest_group", self.largest_group, 1, 1e15)
        if self.slices is not None:
            self.slices = whole_number("slices", self.slices, 1, 1e15)
        if self.paired and self.loss.metric == "rmse":
            raise InputError(
                "a difference of two RMSEs is no mean over rows; with `against=`, use `metric=` "
                "mae, or compare columns of squared errors"
            )

    @property
    def ends(self) -> tuple[float, float]:
        return value_range(*self.loss.loss_range, self.paired)


def value_range(low: _End, high: _End, paired: bool) -> tuple[_End, _End]:
    """The range of a row's value: that of a loss, or of the difference between two."""
    return (low - high, high - low) if paired else (low, high)


@dataclass(frozen=True, eq=False)
class AuditSample:
    """One entry per row. A loss of NaN is unknown, and may be anything.

    Attributes:
        by: The slices. A row of unknown loss may have none, and then may lie in any.
        classes: The labels and the predictions.
        unlabelled: The rows of the input that have no label, whether they count or not.
        rows_left: About how many more rows could be labelled, if that is known.
        largest_group: The most rows that a group can have, if the user or a draw says so.
        blank_lines: A file, and its skipped lines that could be rows without a label.
        share: The part of the table that the rows come from. On the rest, two models agree.
        ordered: The order of the rows predicts their loss, so chance did not choose them.
    """

    losses: Floats
    binary: bool
    groups: Indices | None
    by: Labels | None
    classes: tuple[Labels, Labels] | None
    unlabelled: int
    remarks: tuple[str, ...]
    largest_group: int | None
    rows_left: int | None = None
    share: Fraction = Fraction(1)
    ordered: bool = False
    unused_options: tuple[str, ...] = ()
    blank_lines: tuple[str, Sequence[int]] = ("", ())

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.losses)

    def take(self, rows: Indices, *remarks: str) -> Self:
        """These rows, with further remarks. The row -1 is one of which nothing is known."""
        return replace(
            self,
            losses=np.append(self.losses, np.nan)[rows],
            groups=None if self.groups is None else self.groups[rows],
            by=self.by and self.by.take(rows),
            classes=self.classes and (self.classes[0].take(rows), self.classes[1].take(rows)),
            remarks=(*remarks, *self.remarks),
        )


def read_sample(
    given: Mapping[str, Any], table: Any, options: ReadOptions, settings: AuditSettings
) -> AuditSample:
    """The rows that count. `given` maps options of `audit` to arrays, or to columns of `table`.

    An array is read as a table of one column, so that both give the same losses.
    """
    if table is None:
        if any(isinstance(value, str | os.PathLike) for value in given.values()):
            raise InputError("to name columns, pass their file or frame as `table=`")
        options.refuse_without_tables()
        columns = {option: Column.of(values, f"`{option}=`") for option, values in given.items()}
        return _counted_rows(columns, settings, order=None)

    source, order = open_source(table, "the table", options), None
    if is_draw(source):
        source = without_apostrophes(source)
        order = Order.read(source)
    if unnamed := [option for option, name in given.items() if not isinstance(name, str)]:
        raise InputError(f"with a table, `{unnamed[0]}=` must be the name of one of its columns")
    columns = named_columns(source, given, options)
    if order is not None and order.stamp.disagreement is not None:
        _check_disagreements(order.stamp.disagreement, given, settings)
    sample = _counted_rows(columns, settings, order)
    unused = (
        *options.unused([table]),
        *no_effect(ReadOptions, "only the named columns are read", columns=options.columns),
        *no_effect(
            ReadOptions, "a blank label is not yet labelled", drop_missing=options.drop_missing
        ),
    )
    if order is not None:
        unused += no_effect(
            RiskSettings, "a draw says itself which rows count", random=settings.random
        )
    blanks = source.blank_rows() if order is None and not settings.random else []
    return replace(sample, unused_options=unused, blank_lines=(source.name, blanks))


def _check_disagreements(
    drawn: Disagreement, names: Mapping[str, str], settings: AuditSettings
) -> None:
    only = "this draw holds only rows where two models disagree"
    if not drawn.is_between(names.get("prediction"), names.get("against")):
        raise InputError(f"{only}; pass the `prediction=` and `against=` that it was drawn with")
    if "by" in names or "groups" in names or settings.least_recall is not None:
        raise InputError(
            f"{only}, so it shows no slices, groups or recall; for those, draw without `against=`"
        )


def _counted_rows(
    columns: Mapping[str, Column], settings: AuditSettings, order: Order | None
) -> AuditSample:
    """Every row's loss, and then the rows that count. `order` is that of a draw."""
    if "by" in columns and (count := columns["by"].spellings) > 2 * MOST_SLICES:
        raise InputError(f"`by=` has {count:,} values, and at most {MOST_SLICES} can be shown")
    first = columns.get("label") or columns["losses"]
    models = [columns[name] for name in ("losses", "prediction", "against") if name in columns]
    if "label" in columns:
        turns = order.turns if order else None
        new, *old = settings.loss.from_predictions(first, *models, turns=turns)
    else:
        new, *old = map(settings.loss.from_column, models)
    labelled, remarks = ~np.isnan(new.values), list[str]()
    if not labelled.any():
        remedy = f"; fill in column {first.name!r}" if first.name else ""
        raise InputError(f"{first.table.name}: no row has a label yet{remedy}")
    if count := int(np.count_nonzero(new.unpredicted)):
        remarks.append(
            f"A label with no prediction counts as the largest loss: {counted(count, 'row')}."
        )
    if new.classes:
        remarks += _spelling_remarks(new.classes[0], "classes")
    losses = _difference(new, old[0], first, models[1]) if old else new.values
    groups = by = None
    if "groups" in columns:
        ids = columns["groups"]
        check_lengths(first.table, len(losses), ids.table, len(ids.labels.codes))
        every_row_counts = order is None and not settings.random
        groups = ids.groups("groups", labelled | every_row_counts).codes
    if "by" in columns:
        by = as_slices(columns["by"].labels)
        check_lengths(first.table, len(losses), columns["by"].table, len(by.codes))
        if (blank := labelled & (by.codes < 0)).any():
            by = Labels(np.where(blank, len(by.values), by.codes), [*by.values, _BLANK])
        remarks += _spelling_remarks(by, "slices")
    binary, unlabelled = new.binary and not old, int(np.count_nonzero(~labelled))
    sample = AuditSample(
        losses, binary, groups, by, new.classes, unlabelled, tuple(remarks), settings.largest_group
    )
    if order is not None:
        return _in_drawn_order(sample, order, settings)
    sample = replace(sample, rows_left=unlabelled or None)
    return _labelled_only(sample) if settings.random else _unvouched(sample, [new, *old])


def _spelling_remarks(column: Labels, kind: str) -> list[str]:
    if (pair := spelt_twice(column.values)) is None:
        return []
    return [f"{pair[0]!r} and {pair[1]!r} count as two {kind}. If they are one, spell them alike."]


def _difference(new: Losses, old: Losses, first: Column, against: Column) -> Floats:
    """Whatever makes the old model look worse flatters the new one, so it is refused."""
    check_lengths(first.table, len(new.values), against.table, len(old.values))
    lacking = ~np.isnan(new.values) & (np.isnan(old.values) | old.unpredicted)
    against.refuse_missing(lacking, "a comparison needs both models on every labelled row")
    if old.classes and new.classes:
        truth, theirs, ours = (set(column.present) for column in (*old.classes, new.classes[1]))
        strange, unused = sorted(theirs - truth - ours), sorted(truth - theirs)
        pair = spelt_twice(old.classes[0].values)
        if (pair and not truth.issuperset(pair)) or (strange and unused):
            one, other = pair or (strange[0], unused[0])
            raise InputError(
                f"{one!r} and {other!r} could be one class or two, which would decide the "
                "comparison; spell the classes alike, or compare two columns of losses"
            )
    return new.values - old.values


def _unvouched(sample: AuditSample, models: list[Losses]) -> AuditSample:
    """Rows for which neither a draw nor `random=` says that chance chose the labelled ones."""
    if sample.unlabelled:
        remark = (
            f"Without a label: {counted(sample.unlabelled, 'row')}. The limits allow for any loss "
            "there, since they may be the hard ones. If chance chose which rows to label, pass "
            "`random=`."
        )
        sample = replace(sample, remarks=(remark, *sample.remarks))
    series = [(each.values, each.errors) for each in models]
    if len(models) == 2:  # Their difference may follow the order where neither loss does.
        series.append((sample.losses, None))
    return replace(sample, ordered=any(order_predicts(*each, sample.groups) for each in series))


def _labelled_only(sample: AuditSample) -> AuditSample:
    labelled, groups, remarks = sample.labelled, sample.groups, []
    if groups is not None and (partly := len(np.intersect1d(groups[labelled], groups[~labelled]))):
        remarks.append(
            f"Only partly labelled: {counted(partly, 'group')}. A group weighs as much as its "
            "labelled rows, so this is the risk per row only if every row had the same chance of "
            "a label. Between looks, add new groups and not more rows of old ones."
        )
    return sample.take(np.flatnonzero(labelled), *remarks)


def _in_drawn_order(sample: AuditSample, order: Order, settings: AuditSettings) -> AuditSample:
    """The rows up to the last label. Those that were skipped or deleted have unknown losses."""
    labelled, turns, remarks = sample.labelled, order.turns, []
    largest, only = order.stamp.largest_group, order.stamp.disagreement
    grouped, lacking = largest is not None, order.lacking(labelled)
    if grouped and sample.groups is not None:
        ids, named_turns = sample.groups[sample.groups >= 0], turns[sample.groups >= 0]
        if len(np.unique([ids, named_turns], axis=1).T) > len(np.unique(ids)):
            raise InputError(
                "`groups=` names other groups than those that were drawn; omit it, or draw again"
            )
    if not grouped and sample.groups is not None and not settings.once:
        raise InputError(
            "these rows were drawn one by one, so their table's risk needs no `groups=`. To speak "
            "of new groups, draw whole groups, or look only `once=`"
        )
    if grouped and lacking[-1]:  # Its first rows are no random sample of it.
        remarks.append(f"The group with {ORDER} {len(lacking)} counts once it is fully labelled.")
        labelled &= turns < len(lacking) - 1
        if not labelled.any():
            raise InputError("no group is fully labelled yet; label every row of the first")
        lacking = order.lacking(labelled)
    rows = np.flatnonzero(turns < len(lacking))
    if waiting := len(turns) - len(rows):
        planned = " With `once=`, this must be where you planned to stop." * settings.once
        remarks.append(f"Drawn and still to be labelled: {counted(waiting, 'row')}.{planned}")
    if lacking.any():
        places = first_few([str(turn + 1) for turn in np.flatnonzero(lacking)], 8)
        if sample.groups is not None and not grouped:  # No worst case without their groups.
            raise InputError(f"label the skipped rows ({ORDER} {places}), or omit `groups=`")
        remarks.insert(
            0,
            f"The labelled rows are not the start of the order. Skipped or deleted: "
            f"{counted(int(lacking.sum()), 'row')}, at {ORDER} {places}. The limits allow for any "
            "loss there. Label them; drawing again restores deleted rows.",
        )
    deleted = order.sizes[: len(lacking)] - np.bincount(turns[rows])
    counted_turns = np.r_[turns[rows], np.repeat(np.arange(len(lacking)), deleted)]
    arrival = np.argsort(counted_turns, kind="stable")
    sample = sample.take(np.r_[rows, np.full(deleted.sum(), -1)][arrival], *remarks)
    return replace(
        sample,
        groups=counted_turns[arrival] if grouped else sample.groups,
        unlabelled=int(np.count_nonzero(~labelled)),
        largest_group=max(largest or 0, settings.largest_group or 0) or None,
        share=only.share if only else Fraction(1),
        rows_left=order.table_rows and max(order.table_rows - int(labelled.sum()), 0),
    )
