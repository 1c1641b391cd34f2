"""`audit`: limits and a verdict from labelled rows. docs/audit-proofs.md has the proofs."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any, Self, Unpack

import numpy as np

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.errors import InputError
from momentbounds.core.ledger import Budget
from momentbounds.core.result import counted, first_few
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.core.validate import checked_options, no_effect
from momentbounds.risk.audit_result import (
    RAREST_COVERED,
    Audit,
    ClassScores,
    Limits,
    Slice,
    verdict_of,
)
from momentbounds.risk.audit_sample import (
    MOST_CLASSES,
    MOST_SLICES,
    AuditSettings,
    Sample,
    read_sample,
)
from momentbounds.risk.columns import Column
from momentbounds.risk.draw_file import Order, is_draw, without_apostrophes
from momentbounds.risk.limits import Units, labelled_lower, labelled_upper, units_to_reach
from momentbounds.risk.losses import LossRule
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import Source, find_column
from momentbounds.tables.table import open_source

_HISTORY_POINTS = 60
_GATES = ("tolerance", "slice_tolerance", "least_recall")
_SHARES = AuditSettings()


def assemble(sample: Sample, settings: AuditSettings) -> Audit:
    """The audit of these rows. The verdict is proved in "The verdict" of docs/audit-proofs.md."""
    losses = _Quantity.of(sample, settings)
    skipped = int(np.isnan(sample.losses).sum())
    # Any one gate can fail the audit, so the gates share the delta of their failing ends.
    gates = [name for name in _GATES if getattr(settings, name) is not None]
    failing = {name: Budget(settings.delta, name) for name in _GATES}
    failing |= zip(gates, Budget(settings.delta, "a wrong fail").split(*gates), strict=True)

    overall = losses.limits(losses.all_rows, failing["tolerance"], Budget(settings.delta))
    slices = tuple(_slices(sample, losses, failing["slice_tolerance"]))
    classes = tuple(_classes(sample, losses, failing["least_recall"]))
    verdicts = {"tolerance": [verdict_of(overall, settings.tolerance)]}
    verdicts["slice_tolerance"] = [part.verdict for part in slices]
    verdicts["least_recall"] = [one.verdict for one in classes if one.labelled]
    found = {verdict for gate in gates for verdict in verdicts[gate]}
    withheld = tuple(_withheld(sample, losses))
    verdict = "fail" if "fail" in found else "pass" if found == {"pass"} else "label more"
    verdict = "label more" if verdict == "pass" and withheld else verdict

    more = None
    if verdict == "label more" == verdicts["tolerance"][0] and not withheld:
        more = _more_labels(losses, overall)
    too_many = more is not None and sample.rows_left is not None and more > sample.rows_left
    assert overall.mean is not None
    result = Audit(
        mean=overall.mean,
        lower=overall.lower,
        upper=overall.upper,
        verdict=verdict if gates else None,
        more_labels=None if too_many and not settings.once else more,
        withheld=withheld,
        tolerance=settings.tolerance,
        slice_tolerance=settings.slice_tolerance,
        least_recall=settings.least_recall,
        delta=settings.delta,
        once=settings.once,
        metric=settings.rule.metric,
        loss_range=settings.rule.loss_range,
        binary=sample.binary,
        paired=settings.paired,
        disagreeing_share=None if settings.share == 1 else float(settings.share),
        labelled=len(sample.losses) - skipped,
        unlabelled=sample.unlabelled,
        skipped=skipped,
        groups=None if sample.groups is None else losses.labelled_units,
        largest_group=None if sample.groups is None else losses.cap,
        slices=slices,
        classes=classes,
        _history=lambda: [],
        _notes=(*sample.remarks, *_advice(sample, settings, classes)),
        _table_too_small=too_many,
        _ordered=sample.ordered,
        _all_slices=settings.slices is not None,
    )
    result = _without_limits(result, settings) if sample.ordered else result
    return replace(result, _history=_History(losses, result, failing["tolerance"]))


@dataclass(frozen=True, eq=False)
class _Quantity:
    """A value for each row, NaN if unknown, in independent units of at most `cap` rows."""

    values: Floats
    binary: bool
    groups: Indices | None
    cap: int
    settings: AuditSettings

    @classmethod
    def of(cls, sample: Sample, settings: AuditSettings) -> Self:
        seen = 1 if sample.groups is None else int(np.bincount(sample.groups).max())
        cap = 1 if sample.groups is None else settings.largest_group or seen
        if seen > cap:
            raise InputError(f"`largest_group=` is {cap:,}, but a group has {seen:,} rows")
        return cls(sample.losses, sample.binary, sample.groups, cap, settings)

    @property
    def all_rows(self) -> Indices:
        return np.arange(len(self.values))

    @cached_property
    def labelled_units(self) -> int:
        known = ~np.isnan(self.values)
        return int(known.sum()) if self.groups is None else len(np.unique(self.groups[known]))

    @property
    def events(self) -> bool:
        return self.binary and self.groups is None

    def units(self, rows: Indices, unknown: float) -> Units:
        shares = np.nan_to_num(self.settings.to_unit(self.values[rows]), nan=unknown)
        if self.groups is None:
            return Units.of(np.ones(len(rows)), shares)
        places = np.unique(self.groups[rows], return_inverse=True)[1]
        return Units.of(np.bincount(places) / self.cap, np.bincount(places, shares) / self.cap)

    def limits(self, rows: Indices, low: Budget, high: Budget) -> Limits:
        """For the mean over such rows. Each limit takes the unknown values at their worst."""
        settings, known = self.settings, self.values[rows][~np.isnan(self.values[rows])]
        least = self.units(rows, 0.0)
        most = least if len(known) == len(rows) else self.units(rows, 1.0)
        lower = labelled_lower(least, low, once=settings.once, events=self.events)
        upper = labelled_upper(most, high, once=settings.once, events=self.events)
        mean = _mean(known, settings) if len(known) else None
        return Limits(mean, settings.from_unit(lower, "down"), settings.from_unit(upper, "up"))


def _mean(losses: Floats, settings: AuditSettings) -> float:
    scale = 2.0 ** (math.frexp(np.abs(losses).max())[1] - 1)  # exact, and prevents overflow
    if settings.rule.metric == "rmse":
        return scale * math.sqrt(math.fsum((losses / scale) ** 2) / len(losses))
    return scale * (math.fsum(losses / scale) / len(losses)) * float(settings.share)


def _slices(sample: Sample, losses: _Quantity, low: Budget) -> Iterator[Slice]:
    """See "Slices" in docs/audit-proofs.md."""
    if sample.by is None:
        return
    codes, settings = sample.by.codes, losses.settings
    present = np.unique(codes[codes >= 0])
    if len(present) > min(MOST_SLICES, settings.slices or MOST_SLICES):
        limit = f"`slices=` is {settings.slices:,}" if settings.slices else ""
        limit = limit if len(present) <= MOST_SLICES else f"at most {MOST_SLICES} can be shown"
        raise InputError(f"`by=` has {len(present):,} values, and {limit}")
    among = settings.slices
    if sample.groups is not None:
        among = among or MOST_SLICES  # Which slices a group shows may depend on its losses.
    elif settings.once:  # Half of delta is left for a slice that no label shows.
        among = among or max(len(present), 1 + (settings.slice_tolerance is not None))
    keys = list(map(str, present))
    lows, highs = (
        claim.split(*keys, among=among) if among else claim.split_so_far(*keys)
        for claim in (low, Budget(settings.delta, "the slices' upper limits"))
    )
    mark = settings.tolerance if settings.slice_tolerance is None else settings.slice_tolerance
    for code, own_low, own_high in zip(present, lows, highs, strict=True):
        rows = np.flatnonzero((codes == code) | (codes < 0))
        found = losses.limits(rows, own_low, own_high)
        if found.mean is not None:
            labelled, name = int((~np.isnan(sample.losses[rows])).sum()), sample.by.values[code]
            yield Slice(
                name, labelled, found.mean, found.lower, found.upper, verdict_of(found, mark)
            )


def _classes(sample: Sample, losses: _Quantity, recall_fails: Budget) -> Iterator[ClassScores]:
    """See "MAE, RMSE and classes" in docs/audit-proofs.md."""
    settings, least = losses.settings, losses.settings.least_recall
    if sample.classes is None or (settings.paired and least is None):
        return
    (truth, guess), names = (column.codes for column in sample.classes), sample.classes[0].values
    unknown = truth < 0
    present = np.setdiff1d(np.r_[truth, guess[~unknown]], [-1])
    if len(present) > MOST_CLASSES and least is not None:
        raise InputError(f"`least_recall=` takes {MOST_CLASSES} classes, not {len(present):,}")
    if len(present) > MOST_CLASSES:
        return
    right = replace(
        losses,
        values=np.where(unknown, np.nan, truth == guess),
        binary=True,
        settings=replace(_SHARES, once=settings.once),
    )
    keys = list(map(str, present))
    recall_lows = [Budget(settings.delta).split("recall", among=3)[0] for _ in keys]
    recall_highs = [Budget(settings.delta).split("recall", among=3)[0] for _ in keys]
    if least is not None and sample.groups is None:
        recall_highs = recall_fails.split(*keys, among=max(3, len(keys) * (len(keys) + 1)))
    elif least is not None:  # Which classes a group shows may depend on its losses.
        recall_lows = Budget(settings.delta).split(*keys, among=2 * MOST_CLASSES)
        recall_highs = recall_fails.split(*keys, among=MOST_CLASSES)
    for code, recall_low, recall_high in zip(present, recall_lows, recall_highs, strict=True):
        actual, predicted = truth == code, guess == code
        lows, highs = (Budget(settings.delta).split("precision", "F1", among=3) for _ in range(2))
        perhaps_predicted = predicted | (unknown & (guess < 0))
        precision = right.limits(np.flatnonzero(perhaps_predicted), lows[0], highs[0])
        recall = right.limits(np.flatnonzero(actual | unknown), recall_low, recall_high)
        overlap = right.limits(np.flatnonzero(actual | predicted | unknown), lows[1], highs[1])
        verdict = None
        if least is not None and recall.mean is not None:
            verdict = verdict_of(Limits(-recall.mean, -recall.upper, -recall.lower), -least)
            # A skipped row may hide a class, which the proof has to count.
            verdict = "label more" if unknown.any() else verdict
        counts = int(actual.sum()), int((predicted & ~unknown).sum())
        yield ClassScores(names[code], *counts, precision, recall, _f1(overlap), verdict)


def _f1(overlap: Limits) -> Limits:
    """F1 is 2 j / (1 + j), which rises with j = TP / (TP + FP + FN)."""
    low, high = (2 * Fraction(j) / (1 + Fraction(j)) for j in (overlap.lower, overlap.upper))
    return Limits(
        None if overlap.mean is None else 2 * overlap.mean / (1 + overlap.mean),
        Rounded(decimal_context("down", 30).divide(low.numerator, low.denominator), "down"),
        Rounded(decimal_context("up", 30).divide(high.numerator, high.denominator), "up"),
    )


def _withheld(sample: Sample, losses: _Quantity) -> Iterator[str]:
    """Why the audit cannot pass, whatever the limits are."""
    settings, known = losses.settings, ~np.isnan(sample.losses)
    if sample.ordered:
        yield (
            f"Neighbouring {'rows' if sample.groups is None else 'groups'} have like losses, as in "
            "a stretch of time, so they prove nothing about others and the limits are trivial. "
            "Label a random draw. If chance did choose them, and they were sorted later, pass "
            "`random=`."
        )
    if sample.groups is not None and settings.largest_group is None:
        yield (
            f"The limits hold only if no group, seen or unseen, has more than "
            f"{counted(losses.cap, 'row')}. A rare larger group could carry much of the risk: "
            "declare `largest_group=`, or draw whole groups."
        )
    open_ended = []
    if sample.by is not None and settings.slice_tolerance is not None:
        seen = set(sample.by.codes[known].tolist())
        if unseen := [name for i, name in enumerate(sample.by.values) if i not in seen]:
            yield f"These slices have no label yet: {first_few(unseen, 8)}."
        elif len(seen) < (settings.slices or 2):
            yield (
                f"The labels show only {counted(len(seen), 'slice')}. Label the others, or give "
                "their true number as `slices=`."
            )
        if (sample.by.codes < 0).any():
            yield "A skipped row has no value in `by=`, and may hide a slice."
        open_ended += ["slice"] * (settings.slices is None)
    if sample.classes is not None and settings.least_recall is not None:
        truth = sample.classes[0]
        seen = set(truth.codes[known].tolist())
        if unseen := [name for i, name in enumerate(truth.values) if i not in seen]:
            yield (
                f"These classes are predicted, but no label shows them yet: "
                f"{first_few(unseen, 8)}. If one is no class, leave those predictions empty."
            )
        elif len(seen) < 2:
            yield "The labels show only one class, so the recall of the others is unknown."
        if not known.all():
            yield "No recall is decided while a row has no label, as it may hide a class."
        open_ended.append("class")
    unseen_level = Budget(settings.delta).part("a slice or class that no label shows", 0.5).spend()
    needed = math.ceil(math.log(unseen_level) / math.log1p(-RAREST_COVERED))
    if open_ended and losses.labelled_units < needed:
        yield (
            f"It takes {needed} labelled {'rows' if sample.groups is None else 'groups'} to rule "
            f"out an unseen {' or '.join(open_ended)} in {RAREST_COVERED:.0%} of them."
            + " For slices, `slices=` says that there is none."
            * ("slice" in open_ended)
        )


def _without_limits(result: Audit, settings: AuditSettings) -> Audit:
    """Rows that chance did not choose prove no limit. What they show may still fail the gate."""
    lower, upper = settings.from_unit(0, "down"), settings.from_unit(1, "up")

    def unproved(verdict: str | None) -> str | None:
        return "label more" if verdict == "pass" else verdict

    slices = (
        replace(part, lower=lower, upper=upper, verdict=unproved(part.verdict))
        for part in result.slices
    )
    classes = (
        ClassScores(
            one.name,
            one.labelled,
            one.predicted,
            Limits(one.precision.mean, 0.0, 1.0),
            Limits(one.recall.mean, 0.0, 1.0),
            Limits(one.f1.mean, 0.0, 1.0),
            unproved(one.verdict),
        )
        for one in result.classes
    )
    return replace(result, lower=lower, upper=upper, slices=(*slices,), classes=(*classes,))


def _more_labels(losses: _Quantity, overall: Limits) -> int | None:
    """For `once` the size of a fresh sample, since the planned look is used up."""
    settings, rows = losses.settings, np.flatnonzero(~np.isnan(losses.values))
    if settings.tolerance is None or overall.mean == settings.tolerance:
        return None
    if len(rows) < len(losses.values):
        return None
    units = losses.units(rows, 0.0)
    target = float(settings.to_unit(np.array(settings.tolerance / float(settings.share))))
    if units.ratio > target:
        units, target = units.mirrored(), 1 - target
    budget = Budget(settings.delta)
    times = units_to_reach(units, target, budget, once=settings.once, events=losses.events)
    if times is None:
        return None
    more = max(1, math.ceil(len(rows) * times) - (0 if settings.once else len(rows)))
    return int(decimal_context("up", 2).plus(Decimal(more)))


def _advice(
    sample: Sample, settings: AuditSettings, classes: tuple[ClassScores, ...]
) -> Iterator[str]:
    at_ends = np.isin(sample.losses[~np.isnan(sample.losses)], settings.ends).all()
    if at_ends and settings.once and not (sample.binary or settings.paired):
        yield from [
            "Every loss so far is at an end of the range. If no other can occur, `binary=` "
            "gives the tighter limits of Clopper and Pearson."
        ] * (sample.groups is None)
    if sample.classes is not None and not classes and not settings.paired:
        yield (
            "There are too many classes to list. If the labels are measurements, pass "
            "`error_above=` or `metric=`: as it is, any difference counts as a miss."
        )


@dataclass(frozen=True, eq=False)
class _History:
    """The mean and the limits as the units arrive. Groups come whole, by their first rows."""

    losses: _Quantity
    final: Audit
    low: Budget

    def __call__(self) -> list[tuple[int, float, float, float]]:
        losses, final, settings = self.losses, self.final, self.losses.settings
        rows = np.flatnonzero(~np.isnan(losses.values))
        arrival = np.arange(len(rows))
        if losses.groups is not None:
            _, first, at = np.unique(losses.groups[rows], return_index=True, return_inverse=True)
            arrival = np.argsort(np.argsort(first))[at]
        shares = np.linspace(0, 1, _HISTORY_POINTS + 1)[1:] ** 1.5
        points = []
        for seen in np.unique(np.ceil((arrival.max() + 1) * shares))[:-1]:
            own = rows[arrival < seen]
            ends = settings.from_unit(0, "down"), settings.from_unit(1, "up")
            if not (final.skipped or final._ordered):
                found = losses.limits(own, self.low.rehearsal(), Budget(settings.delta))
                ends = found.lower, found.upper
            points.append((len(own), _mean(losses.values[own], settings), *ends))
        return [*points, (final.labelled, final.mean, final.lower, final.upper)]


@checked_options
def audit(
    losses: Any = None,
    *,
    table: Any = None,
    tolerance: float | None = None,
    delta: float = 0.05,
    loss_range: tuple[float, float] = (0, 1),
    once: bool = False,
    random: bool = False,
    by: Any = None,
    slices: int | None = None,
    slice_tolerance: float | None = None,
    groups: Any = None,
    largest_group: int | None = None,
    label: Any = None,
    prediction: Any = None,
    against: Any = None,
    least_recall: float | None = None,
    error_above: float | None = None,
    metric: str = "mean",
    binary: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Audit:
    """Limits for a model's risk from rows labelled at random, and a verdict at a tolerance.

    Each limit is wrong with probability at most `delta`, and so is the verdict, however often you
    add labels and look again. docs/audit-proofs.md has the proofs.

    Args:
        losses: One loss per row, with NaN where a row has no label.
        table: A file or a frame, such as one from `draw_rows`. `losses`, `label`, `prediction`,
            `by` and `groups` then name its columns. With `label`, it may be the first argument.
        tolerance: The largest acceptable risk. The verdict is "pass", "fail" or "label more".
        delta: The chance that each limit may be wrong.
        loss_range: The least and the largest loss that can occur, not just those seen.
        once: Tighter limits, for a single look at a number of labels chosen in advance.
        random: States that chance chose the labelled rows. Without it or a draw, a row with no
            label counts as any loss, and rows whose order predicts their loss cannot pass.
        by: One value per row, such as its month. Each value gets limits, and they hold together.
        slices: How many values `by` can ever take. This tightens their limits between looks.
        slice_tolerance: The largest acceptable risk of any one slice. It joins the verdict.
        groups: One ID per row. Groups then are the independent units; the risk stays per row.
        largest_group: The most labelled rows that a group can ever have. A pass needs it, unless
            whole groups were drawn with `draw_rows`.
        label: The true values, in place of `losses`. Classes get precision, recall and F1.
        prediction: The model's values. The loss is 1 where it misses `label`.
        against: Another model's predictions, or with `losses` its losses. The figures and the
            tolerance are then this model's risk less the other's, so 0 asks "no worse?".
        least_recall: The least acceptable recall of any one class. It joins the verdict.
        error_above: For regression: only an error above this is a miss.
        metric: "mean" for the mean loss. "mae" and "rmse" take errors, from `losses` or from
            `label` and `prediction`; `loss_range` then bounds an error's size.
        binary: Declares that only the two ends of `loss_range` can occur, so that `once` gives
            Clopper and Pearson's limits. Misses, Booleans and integers in (0, 1) imply it.
        **reading: How `table` is read; `fit` describes these options.

    >>> result = audit([1] * 14 + [0] * 186, tolerance=0.2)
    >>> result.verdict, result.mean, f"{result.upper:.2f}"
    ('pass', 0.07, '0.14')
    """
    rule = LossRule(loss_range=loss_range, error_above=error_above, metric=metric, binary=binary)
    settings = AuditSettings(
        rule=rule,
        paired=against is not None,
        tolerance=tolerance,
        slice_tolerance=slice_tolerance,
        least_recall=least_recall,
        delta=delta,
        once=once,
        random=random,
        largest_group=largest_group,
        slices=slices,
    )
    if table is None and isinstance(label, str):
        table, losses = losses, None
    rule.check_sources(losses, label, prediction)
    if slice_tolerance is not None and by is None:
        raise InputError("`slice_tolerance=` needs `by=`, which says what the slices are")
    if least_recall is not None and not (label is not None and rule.compares_classes):
        raise InputError("`least_recall=` needs classes, given as `label=` and `prediction=`")
    given = {"losses": losses, "label": label, "prediction": prediction, "against": against}
    given = {k: v for k, v in (given | {"groups": groups, "by": by}).items() if v is not None}
    options, order, unused = ReadOptions(**reading), None, tuple[str, ...]()
    if table is not None:
        source = open_source(table, "the table", options)
        if is_draw(source):
            source = without_apostrophes(source)
            order = Order.read(source)
        elif (gap := getattr(source, "hidden_gap", None)) and not random and (line := gap()):
            raise InputError(
                f"{source.name}: line {line} is blank, and could be a row without a label; write "
                "NA there, or remove the line"
            )
        columns = _named_columns(source, given, options)
        unused += options.unused([table])
        unused += no_effect(ReadOptions, "only the named columns are read", columns=options.columns)
        unused += no_effect(
            ReadOptions, "a blank label is not yet labelled", drop_missing=options.drop_missing
        )
    elif any(isinstance(value, str | os.PathLike) for value in given.values()):
        raise InputError("to name columns, pass their file or frame as `table=`")
    else:
        options.refuse_without_tables()
        columns = {option: Column.of(values, option) for option, values in given.items()}
    if order is not None:
        settings = _settings_of_draw(settings, order, given)
        unused += no_effect(audit, "a draw says itself which rows count", random=random)
    result = assemble(read_sample(columns, settings, order), settings)
    if result.groups is None:
        unused += no_effect(audit, "there are no groups", largest_group=largest_group)
    if by is None:
        unused += no_effect(audit, "there is no `by=`", slices=slices)
    return replace(result, _notes=(*result._notes, *unused))


def _named_columns(
    table: Source, names: Mapping[str, object], options: ReadOptions
) -> dict[str, Column]:
    """The column that each option names. No other is parsed."""
    columns = {}
    for option, name in names.items():
        if not isinstance(name, str):
            raise InputError(f"with a table, `{option}=` must be the name of one of its columns")
        columns[option] = Column(table, find_column(table, name, option), options)
    for (option, column), (other, second) in combinations(columns.items(), 2):
        if column.position == second.position and other != "by":
            raise InputError(
                f"`{option}=` and `{other}=` both name {table.names[column.position]!r}; name two "
                "columns"
            )
    return columns


def _settings_of_draw(
    settings: AuditSettings, order: Order, names: Mapping[str, str]
) -> AuditSettings:
    """A draw knows its table's largest group, and whether it holds only disagreements."""
    stamp = order.stamp
    if stamp.largest_group is not None:
        return replace(
            settings, largest_group=max(stamp.largest_group, settings.largest_group or 0)
        )
    if stamp.disagreement is None:
        return settings
    only = "this draw holds only rows where two models disagree"
    if not stamp.disagreement.is_between(names.get("prediction"), names.get("against")):
        raise InputError(f"{only}; pass the `prediction=` and `against=` that it was drawn with")
    if "by" in names or "groups" in names or settings.least_recall is not None:
        raise InputError(
            f"{only}, so it shows no slices, groups or recall; for those, draw without `against=`"
        )
    return replace(settings, share=stamp.disagreement.share)
