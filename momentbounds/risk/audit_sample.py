"""What an audit is given: its settings, and the rows that count, in their order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Literal, Self

import numpy as np

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.errors import InputError
from momentbounds.core.result import counted, first_few
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.core.validate import (
    PROBABILITY,
    Domain,
    checked_flag,
    failure_probability,
    real_number,
    whole_number,
)
from momentbounds.numeric.order import order_predicts
from momentbounds.risk.columns import Column, Labels, as_slices, spelt_twice
from momentbounds.risk.draw_file import ORDER, Order
from momentbounds.risk.losses import Losses, LossRule, check_lengths

MOST_SLICES = 500
MOST_CLASSES = 100


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """Tolerances are in the user's units: those of the error, for RMSE too.

    If `paired`, a row's value is one model's loss less another's. `share` is the part of the table
    that the rows were drawn from. On the rest, the two models agree.
    """

    rule: LossRule = field(default_factory=LossRule)
    paired: bool = False
    share: Fraction = Fraction(1)
    tolerance: float | None = None
    slice_tolerance: float | None = None
    least_recall: float | None = None
    delta: float = 0.05
    once: bool = False
    random: bool = False
    largest_group: int | None = None
    slices: int | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "delta": real_number("delta", failure_probability(self.delta), Domain(1e-12)),
            "once": checked_flag("once", self.once),
            "random": checked_flag("random", self.random),
        }
        within = Domain(*self.ends, open_high=True)
        domains = {"tolerance": within, "slice_tolerance": within, "least_recall": PROBABILITY}
        for name, domain in domains.items():
            if getattr(self, name) is not None:
                checked[name] = real_number(name, getattr(self, name), domain)
        for name in "largest_group", "slices":
            if getattr(self, name) is not None:
                checked[name] = whole_number(name, getattr(self, name), 1, 1e15)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.paired and self.rule.metric == "rmse":
            raise InputError(
                "a difference of two RMSEs is no mean over rows; with `against=`, use `metric=` "
                "mae, or compare columns of squared errors"
            )

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the largest value of a row."""
        low, high = self.rule.loss_range
        return (low - high, high - low) if self.paired else (low, high)

    def to_unit(self, values: Floats) -> Floats:
        """The rows' values, or for RMSE their squares, on [0, 1]."""
        low, high = self.ends
        shares = (values / 2 - low / 2) / (high / 2 - low / 2)
        if self.rule.metric == "rmse":
            shares = shares * ((values / high + low / high) / (1 + low / high))
        return np.clip(shares, 0, 1)

    def from_unit(self, mean: float, side: Literal["up", "down"]) -> float:
        """A mean on [0, 1] in the user's units, rounded to `side`."""
        power = 2 if self.rule.metric == "rmse" else 1
        # So many digits hold sums and products of floats exactly.
        with localcontext(decimal_context(side, 6000)):
            low, high = (Decimal(repr(end)) ** power for end in self.rule.loss_range)
            low, high = (low - high, high - low) if self.paired else (low, high)
            value = (low + (high - low) * Decimal(mean)) * self.share.numerator
            value /= self.share.denominator
        if power == 2:
            context = decimal_context(side, 40)
            root = context.sqrt(value)  # always to the nearest
            step = context.next_plus if side == "up" else context.next_minus
            value = step(root) if 0 < mean < 1 else root
        return Rounded(value, side)


_BLANK = "(blank)"


@dataclass(frozen=True, eq=False)
class Sample:
    """One entry per row. A loss of NaN is unknown, and may be anything.

    Attributes:
        by: The slices. A row of unknown loss may have none, and then may lie in any.
        classes: The labels and the predictions.
        unlabelled: The rows of the input that have no label, whether they count or not.
        rows_left: About how many more rows could be labelled, if that is known.
        ordered: The order of the rows predicts their loss, so chance did not choose them.
    """

    losses: Floats
    binary: bool
    groups: Indices | None
    by: Labels | None
    classes: tuple[Labels, Labels] | None
    unlabelled: int
    remarks: tuple[str, ...]
    rows_left: int | None = None
    ordered: bool = False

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
    columns: Mapping[str, Column], settings: AuditSettings, order: Order | None
) -> Sample:
    """`columns` maps the options of `audit` to what they name. `order` is that of a draw."""
    if "by" in columns and (count := columns["by"].spellings) > 2 * MOST_SLICES:
        raise InputError(f"`by=` has {count:,} values, and at most {MOST_SLICES} can be shown")
    first, rule = columns.get("label") or columns["losses"], settings.rule
    models = [columns[name] for name in ("losses", "prediction", "against") if name in columns]
    if "label" in columns:
        new, *old = rule.compared(first, *models, turns=order.turns if order else None)
    else:
        new, *old = map(rule.given, models)
    labelled, remarks = ~np.isnan(new.values), list[str]()
    if not labelled.any():
        name = first.table.names[first.position]
        remedy = f"; fill in column {name!r}" * bool(name)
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
        groups = columns["groups"].ids.codes
        check_lengths(first, len(losses), columns["groups"], len(groups))
        counted_rows = labelled | (order is None and not settings.random)
        if (missing := (groups < 0) & counted_rows).any():
            cell = columns["groups"].address(int(missing.argmax()))
            raise InputError(f"{cell} is missing; with `groups=`, a row needs its group's ID")
    if "by" in columns:
        by = as_slices(columns["by"].labels)
        check_lengths(first, len(losses), columns["by"], len(by.codes))
        if (blank := labelled & (by.codes < 0)).any():
            by = Labels(np.where(blank, len(by.values), by.codes), [*by.values, _BLANK])
        remarks += _spelling_remarks(by, "slices")
    unlabelled = int(np.count_nonzero(~labelled))
    binary = new.binary and not old
    sample = Sample(losses, binary, groups, by, new.classes, unlabelled, tuple(remarks))
    if order is not None:
        return _in_drawn_order(sample, order, settings)
    sample = replace(sample, rows_left=unlabelled or None)
    if settings.random:
        return _labelled_only(sample)
    if unlabelled:
        sample = sample.take(
            np.arange(len(losses)),
            f"Without a label: {counted(unlabelled, 'row')}. The limits allow for any loss there, "
            "since they may be the hard ones. If chance chose which rows to label, pass `random=`.",
        )
    series = [(each.values, each.errors) for each in (new, *old)] + [(losses, None)] * len(old)
    return replace(sample, ordered=any(order_predicts(*each, groups) for each in series))


def _spelling_remarks(column: Labels, kind: str) -> list[str]:
    if (pair := spelt_twice(column.values)) is None:
        return []
    return [f"{pair[0]!r} and {pair[1]!r} count as two {kind}. If they are one, spell them alike."]


def _difference(new: Losses, old: Losses, first: Column, against: Column) -> Floats:
    """Whatever makes the old model look worse flatters the new one, so it is refused."""
    check_lengths(first, len(new.values), against, len(old.values))
    if (lacking := ~np.isnan(new.values) & (np.isnan(old.values) | old.unpredicted)).any():
        cell = against.address(int(lacking.argmax()))
        raise InputError(f"{cell} is missing; a comparison needs both models on every labelled row")
    if old.classes and new.classes:
        truth, theirs, ours = (
            {column.values[code] for code in np.unique(column.codes[column.codes >= 0])}
            for column in (*old.classes, new.classes[1])
        )
        strange, unused = sorted(theirs - truth - ours), sorted(truth - theirs)
        pair = spelt_twice(old.classes[0].values)
        if (pair and not truth.issuperset(pair)) or (strange and unused):
            one, other = pair or (strange[0], unused[0])
            raise InputError(
                f"{one!r} and {other!r} could be one class or two, which would decide the "
                "comparison; spell the classes alike, or compare two columns of losses"
            )
    return new.values - old.values


def _labelled_only(sample: Sample) -> Sample:
    labelled = ~np.isnan(sample.losses)
    remarks = []
    if sample.groups is not None:
        partly = len(np.intersect1d(sample.groups[labelled], sample.groups[~labelled]))
        remarks = [
            f"Only partly labelled: {counted(partly, 'group')}. A group weighs as much as its "
            "labelled rows, so this is the risk per row only if every row had the same chance of "
            "a label. Between looks, add new groups and not more rows of old ones."
        ] * bool(partly)
    return sample.take(np.flatnonzero(labelled), *remarks)


def _in_drawn_order(sample: Sample, order: Order, settings: AuditSettings) -> Sample:
    """The rows up to the last label. Those that were skipped or deleted have unknown losses."""
    labelled, turns, remarks = ~np.isnan(sample.losses), order.turns, []
    grouped, lacking = order.stamp.largest_group is not None, order.lacking(labelled)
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
        rows_left=order.table_rows and max(order.table_rows - int(labelled.sum()), 0),
    )
