"""`audit`: limits and a verdict from labelled rows. docs/audit-proofs.md has the proofs.

`read_sample` gives each row's loss. `Observations.limits` scales the losses to [0, 1], takes
`risk_lower` and `risk_upper`, and scales those back. `verdict_of` sets them against a tolerance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal, Self, Unpack

import numpy as np

from momentbounds.core.arrays import Floats, Indices, binary_unit
from momentbounds.core.errors import InputError
from momentbounds.core.ledger import Budget
from momentbounds.core.result import counted, first_few
from momentbounds.core.rounding import Rounded, decimal_context, rounded_fraction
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
    MOST_SLICES,
    AuditSample,
    AuditSettings,
    read_sample,
    value_range,
)
from momentbounds.risk.limits import Units, risk_lower, risk_upper, units_to_reach
from momentbounds.risk.losses import LossDefinition
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import unclear_blanks

MOST_CLASSES = 100
_HISTORY_POINTS = 60
_GATES = ("tolerance", "slice_tolerance", "least_recall")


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
    loss = LossDefinition(
        loss_range=loss_range, error_above=error_above, metric=metric, binary=binary
    )
    settings = AuditSettings(
        loss=loss,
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
    loss.check_sources(losses, label, prediction)
    if slice_tolerance is not None and by is None:
        raise InputError("`slice_tolerance=` needs `by=`, which says what the slices are")
    if least_recall is not None and not (label is not None and loss.compares_classes):
        raise InputError("`least_recall=` needs classes, given as `label=` and `prediction=`")
    given = {"losses": losses, "label": label, "prediction": prediction, "against": against}
    given = {k: v for k, v in (given | {"groups": groups, "by": by}).items() if v is not None}
    sample = read_sample(given, table, ReadOptions(**reading), settings)
    result, (file, lines) = _audit_of(sample, settings), sample.blank_lines
    if lines:  # They may be skipped only if the verdict stands whatever their losses.
        padded = sample.take(np.r_[: len(sample.losses), np.full(len(lines), -1)])
        testable = result.verdict and groups is None
        if not testable or _audit_of(padded, settings).verdict != result.verdict:
            raise unclear_blanks(file, lines)
        remark = f"Left out, as they cannot change the verdict: {len(lines):,} blank row(s)."
        result = replace(result, _notes=(remark, *result._notes))
    return result


def _audit_of(sample: AuditSample, settings: AuditSettings) -> Audit:
    """The limits and the verdict. See "The verdict" in docs/audit-proofs.md."""
    observed = Observations.of(sample, settings)
    # A wrong pass needs one given limit to be wrong, so each passing end has all of delta. Any
    # gate can fail the audit, so the gates that are set share delta among their failing ends.
    gates = [name for name in _GATES if getattr(settings, name) is not None]
    shared = dict(zip(gates, Budget(settings.delta, "a wrong fail").split(*gates), strict=True))
    failing = {name: shared.get(name, Budget(settings.delta, name)) for name in _GATES}

    every_row = np.arange(len(sample.losses))
    overall = observed.limits(every_row, failing["tolerance"], Budget(settings.delta))
    slices = tuple(_slices(sample, observed, settings, failing["slice_tolerance"]))
    classes = tuple(_classes(sample, observed, settings, failing["least_recall"]))

    verdicts = {
        "tolerance": [verdict_of(overall, settings.tolerance)],
        "slice_tolerance": [part.verdict for part in slices],
        "least_recall": [one.verdict for one in classes if one.labelled],
    }
    found = {verdict for gate in gates for verdict in verdicts[gate]}
    withheld = tuple(_withheld(sample, observed, settings))
    passes = found == {"pass"} and not withheld
    verdict = "fail" if "fail" in found else "pass" if passes else "label more"

    labels_would_help = verdicts["tolerance"] == ["label more"] and "fail" not in found
    more = _more_labels(observed, overall, settings) if labels_would_help and not withheld else None
    too_many = more is not None and sample.rows_left is not None and more > sample.rows_left
    labelled = int(sample.labelled.sum())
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
        metric=settings.loss.metric,
        loss_range=settings.loss.loss_range,
        binary=sample.binary,
        paired=settings.paired,
        disagreeing_share=None if sample.share == 1 else float(sample.share),
        labelled=labelled,
        unlabelled=sample.unlabelled,
        skipped=len(sample.losses) - labelled,
        groups=None if sample.groups is None else observed.labelled_units,
        largest_group=None if sample.groups is None else observed.largest_group,
        slices=slices,
        classes=classes,
        _earlier=partial(_earlier_looks, sample, observed, failing["tolerance"], settings.delta),
        _notes=tuple(_remarks(sample, settings, classes)),
        _table_too_small=too_many,
        _ordered=sample.ordered,
        _all_slices=settings.slices is not None,
    )
    return _without_limits(result, observed.scale) if sample.ordered else result


@dataclass(frozen=True)
class Scale:
    """The linear map between [0, 1] and the rows' values, or for RMSE their squares.

    `paired` values are differences of two losses. Their mean is multiplied by `share`.
    """

    loss_range: tuple[float, float] = (0.0, 1.0)
    squared: bool = False
    paired: bool = False
    share: Fraction = Fraction(1)

    def to_unit(self, values: Floats) -> Floats:
        """(x - low) / (high - low), or (x^2 - low^2) / (high^2 - low^2), without overflow."""
        low, high = value_range(*self.loss_range, self.paired)
        shares = (values / 2 - low / 2) / (high / 2 - low / 2)
        if self.squared:
            shares = shares * ((values / high + low / high) / (1 + low / high))
        return np.clip(shares, 0, 1)

    def from_unit(self, mean: float, side: Literal["up", "down"]) -> float:
        """A mean on [0, 1] in the user's units, rounded to `side`."""
        # So many digits hold sums and products of floats exactly.
        with localcontext(decimal_context(side, 6000)):
            low, high = (Decimal(repr(end)) ** (1 + self.squared) for end in self.loss_range)
            low, high = value_range(low, high, self.paired)
            value = (low + (high - low) * Decimal(mean)) * self.share.numerator
            value /= self.share.denominator
        if self.squared:
            context = decimal_context(side, 40)
            root = context.sqrt(value)  # always to the nearest
            step = context.next_plus if side == "up" else context.next_minus
            value = step(root) if 0 < mean < 1 else root
        return Rounded(value, side)

    @property
    def trivial(self) -> tuple[float, float]:
        return self.from_unit(0, "down"), self.from_unit(1, "up")

    def mean(self, values: Floats) -> float:
        unit = binary_unit(float(np.abs(values).max()))  # exact, and prevents overflow
        if self.squared:
            return unit * math.sqrt(math.fsum((values / unit) ** 2) / len(values))
        return unit * (math.fsum(values / unit) / len(values)) * float(self.share)


@dataclass(frozen=True, eq=False)
class Observations:
    """A value for each row, or NaN if it is unknown. The independent units are groups, or rows.

    `binary` says that each unit is a single row whose value can only be at an end of the scale.
    """

    values: Floats
    scale: Scale
    groups: Indices | None
    largest_group: int
    binary: bool
    once: bool

    @classmethod
    def of(cls, sample: AuditSample, settings: AuditSettings) -> Self:
        loss, groups = settings.loss, sample.groups
        seen = 1 if groups is None else int(np.bincount(groups).max())
        cap = 1 if groups is None else sample.largest_group or seen
        if seen > cap:
            raise InputError(f"`largest_group=` is {cap:,}, but a group has {seen:,} rows")
        scale = Scale(loss.loss_range, loss.metric == "rmse", settings.paired, sample.share)
        binary = sample.binary and groups is None
        return cls(sample.losses, scale, groups, cap, binary, settings.once)

    def limits(self, rows: Indices, for_lower: Budget, for_upper: Budget) -> Limits:
        """For the mean over such rows. Each limit takes the unknown values at their worst."""
        scale, known = self.scale, self.values[rows][~np.isnan(self.values[rows])]
        least = self.units(rows, unknown=0.0)
        most = least if len(known) == len(rows) else self.units(rows, unknown=1.0)
        lower = risk_lower(least, for_lower, once=self.once, binary=self.binary)
        upper = risk_upper(most, for_upper, once=self.once, binary=self.binary)
        mean = scale.mean(known) if len(known) else None
        return Limits(mean, scale.from_unit(lower, "down"), scale.from_unit(upper, "up"))

    def units(self, rows: Indices, unknown: float) -> Units:
        """Each unit's w = its rows / largest_group, and y = its summed values / largest_group."""
        values = np.nan_to_num(self.scale.to_unit(self.values[rows]), nan=unknown)
        if self.groups is None:
            return Units.of(np.ones(len(rows)), values)
        places, cap = np.unique(self.groups[rows], return_inverse=True)[1], self.largest_group
        return Units.of(np.bincount(places) / cap, np.bincount(places, values) / cap)

    @cached_property
    def labelled_units(self) -> int:
        known = ~np.isnan(self.values)
        return int(known.sum()) if self.groups is None else len(np.unique(self.groups[known]))


def _slices(
    sample: AuditSample, observed: Observations, settings: AuditSettings, low: Budget
) -> Iterator[Slice]:
    """See "Slices" in docs/audit-proofs.md."""
    if sample.by is None:
        return
    codes, labelled_rows = sample.by.codes, sample.labelled
    present = np.unique(codes[codes >= 0])
    if len(present) > min(MOST_SLICES, settings.slices or MOST_SLICES):
        limit = f"`slices=` is {settings.slices:,}" if settings.slices else ""
        limit = limit if len(present) <= MOST_SLICES else f"at most {MOST_SLICES} can be shown"
        raise InputError(f"`by=` has {len(present):,} values, and {limit}")
    # With k slices seen, each limit has delta / among, or else delta / (k (k + 1)).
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
        found = observed.limits(rows, own_low, own_high)
        if found.mean is not None:
            labelled, name = int(labelled_rows[rows].sum()), sample.by.values[code]
            verdict = verdict_of(found, mark)
            yield Slice(name, labelled, found.mean, found.lower, found.upper, verdict)


def _classes(
    sample: AuditSample, observed: Observations, settings: AuditSettings, recall_fails: Budget
) -> Iterator[ClassScores]:
    """See "MAE, RMSE and classes" in docs/audit-proofs.md."""
    least = settings.least_recall
    if sample.classes is None or (settings.paired and least is None):
        return
    (truth, guess), names = (column.codes for column in sample.classes), sample.classes[0].values
    unknown = truth < 0
    present = np.setdiff1d(np.r_[truth, guess[~unknown]], [-1])
    if len(present) > MOST_CLASSES and least is not None:
        raise InputError(f"`least_recall=` takes {MOST_CLASSES} classes, not {len(present):,}")
    if len(present) > MOST_CLASSES:
        return
    hits = np.where(unknown, np.nan, truth == guess)
    right = replace(observed, values=hits, scale=Scale(), binary=sample.groups is None)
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
            # Negated, since a recall passes above its mark and a risk below.
            verdict = verdict_of(Limits(-recall.mean, -recall.upper, -recall.lower), -least)
            # A skipped row may hide a class, which the proof has to count.
            verdict = "label more" if unknown.any() else verdict
        counts = int(actual.sum()), int((predicted & ~unknown).sum())
        yield ClassScores(names[code], *counts, precision, recall, _f1(overlap), verdict)


def _f1(overlap: Limits) -> Limits:
    """F1 is 2 j / (1 + j), which rises with j = TP / (TP + FP + FN)."""
    low, high = (2 * Fraction(j) / (1 + Fraction(j)) for j in (overlap.lower, overlap.upper))
    mean = None if overlap.mean is None else 2 * overlap.mean / (1 + overlap.mean)
    return Limits(mean, rounded_fraction(low, "down"), rounded_fraction(high, "up"))


def _withheld(
    sample: AuditSample, observed: Observations, settings: AuditSettings
) -> Iterator[str]:
    """Why the audit cannot pass, whatever the limits are."""
    known, units = sample.labelled, "rows" if sample.groups is None else "groups"
    if sample.ordered:
        too_few = ", or are too few to show otherwise" * (sample.groups is not None)
        later = ", and they were sorted later" * (sample.groups is None)
        yield (
            f"Neighbouring {units} have like losses, as in a stretch of time{too_few}, so they "
            "prove nothing about others and the limits are trivial. Label a random draw. If "
            f"chance did choose them{later}, pass `random=`."
        )
    if sample.groups is not None and sample.largest_group is None:
        yield (
            f"The limits hold only if no group, seen or unseen, has more than "
            f"{counted(observed.largest_group, 'row')}. A rare larger group could carry much of "
            "the risk: declare `largest_group=`, or draw whole groups."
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
        if settings.slices is None:
            open_ended.append("slice")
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
    # A share s stays unseen in n units with probability (1 - s)^n.
    unseen_level = Budget(settings.delta).part("a slice or class that no label shows", 0.5).spend()
    needed = math.ceil(math.log(unseen_level) / math.log1p(-RAREST_COVERED))
    if open_ended and observed.labelled_units < needed:
        hint = " For slices, `slices=` says that there is none." if "slice" in open_ended else ""
        yield (
            f"It takes {needed} labelled {units} to rule out an unseen "
            f"{' or '.join(open_ended)} in {RAREST_COVERED:.0%} of them.{hint}"
        )


def _without_limits(result: Audit, scale: Scale) -> Audit:
    """Rows that chance did not choose prove no limit. What they show may still fail the gate."""
    lower, upper = scale.trivial
    slices, classes = [], []
    for part in result.slices:
        verdict = "label more" if part.verdict == "pass" else part.verdict
        slices.append(replace(part, lower=lower, upper=upper, verdict=verdict))
    for one in result.classes:
        verdict = "label more" if one.verdict == "pass" else one.verdict
        precision, recall, f1 = (
            Limits(x.mean, 0.0, 1.0) for x in (one.precision, one.recall, one.f1)
        )
        classes.append(replace(one, precision=precision, recall=recall, f1=f1, verdict=verdict))
    return replace(result, lower=lower, upper=upper, slices=(*slices,), classes=(*classes,))


def _more_labels(observed: Observations, overall: Limits, settings: AuditSettings) -> int | None:
    """For `once` the size of a fresh sample, since the planned look is used up."""
    rows, scale = np.arange(len(observed.values)), observed.scale
    if settings.tolerance in (None, overall.mean) or np.isnan(observed.values).any():
        return None
    units = observed.units(rows, unknown=0.0)
    target = float(scale.to_unit(np.array(settings.tolerance) / float(scale.share)))
    if units.ratio > target:
        units, target = units.mirrored(), 1 - target
    budget = Budget(settings.delta)
    times = units_to_reach(units, target, budget, once=settings.once, binary=observed.binary)
    if times is None:
        return None
    more = max(1, math.ceil(len(rows) * times) - (0 if settings.once else len(rows)))
    return int(decimal_context("up", 2).plus(Decimal(more)))


def _remarks(
    sample: AuditSample, settings: AuditSettings, classes: tuple[ClassScores, ...]
) -> Iterator[str]:
    yield from sample.remarks
    undeclared = settings.once and sample.groups is None and not (sample.binary or settings.paired)
    if undeclared and np.isin(sample.losses[sample.labelled], settings.ends).all():
        yield (
            "Every loss so far is at an end of the range. If no other can occur, `binary=` "
            "gives the tighter limits of Clopper and Pearson."
        )
    if sample.classes is not None and not classes and not settings.paired:
        yield (
            "There are too many classes to list. If the labels are measurements, pass "
            "`error_above=` or `metric=`: as it is, any difference counts as a miss."
        )
    yield from sample.unused_options
    if sample.groups is None:
        yield from no_effect(audit, "there are no groups", largest_group=settings.largest_group)
    if sample.by is None:
        yield from no_effect(audit, "there is no `by=`", slices=settings.slices)


def _earlier_looks(
    sample: AuditSample, observed: Observations, low: Budget, delta: float
) -> Iterator[tuple[int, float, float, float]]:
    """The mean and the limits as the units arrive. Groups come whole, by their first rows."""
    rows = np.flatnonzero(sample.labelled)
    arrival = np.arange(len(rows))
    if observed.groups is not None:
        _, first, at = np.unique(observed.groups[rows], return_index=True, return_inverse=True)
        arrival = np.argsort(np.argsort(first))[at]
    shares = np.linspace(0, 1, _HISTORY_POINTS + 1)[1:] ** 1.5
    for seen in np.unique(np.ceil((arrival.max() + 1) * shares))[:-1]:
        own, ends = rows[arrival < seen], observed.scale.trivial
        if len(rows) == len(sample.losses) and not sample.ordered:
            found = observed.limits(own, low.rehearsal(), Budget(delta))
            ends = found.lower, found.upper
        yield len(own), observed.scale.mean(observed.values[own]), *ends
