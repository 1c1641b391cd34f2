"""From labelled rows to limits and a verdict. docs/audit-proofs.md has the proofs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from momentbounds.audits import caveats
from momentbounds.audits.labels import Coded, Labels
from momentbounds.audits.result import Audit, ClassScores, Limits, Slice
from momentbounds.audits.settings import MOST_SLICES, AuditSettings
from momentbounds.confidence.betting import Units
from momentbounds.confidence.ledger import Budget
from momentbounds.confidence.mean_limits import labelled_lower, labelled_upper, units_to_reach
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.numeric.floats import Floats, Indices

MOST_CLASSES = 100
_HISTORY_POINTS = 60
_SHARES = AuditSettings()


@dataclass(frozen=True, eq=False)
class _Design:
    """How rows make up independent units. No group has more than `cap` labelled rows."""

    groups: Indices | None
    cap: int
    once: bool

    def units(self, rows: Indices, values: Floats) -> Units:
        if self.groups is None:
            return Units.of(np.ones(len(rows)), values)
        places = np.unique(self.groups[rows], return_inverse=True)[1]
        return Units.of(np.bincount(places) / self.cap, np.bincount(places, values) / self.cap)

    def ends(self, units: Units, low: Budget, high: Budget, *, binary: bool) -> tuple[float, float]:
        events = binary and self.groups is None
        return (
            labelled_lower(units, low, once=self.once, events=events),
            labelled_upper(units, high, once=self.once, events=events),
        )


def assemble(labels: Labels, settings: AuditSettings, notes: tuple[str, ...] = ()) -> Audit:
    """The audit of these rows. `notes` are further remarks for its report."""
    rows = _labelled_rows(labels, settings)
    design = _design(labels, settings, rows)
    units = design.units(rows, settings.to_unit(labels.losses[rows]))
    # Each end is a claim of its own, and only one of them can give a wrong verdict.
    lower, upper = design.ends(units, *_two_claims(settings), binary=labels.binary)
    mean = _mean(labels.losses[rows], settings)
    lower, upper = settings.from_unit(lower, "down"), settings.from_unit(upper, "up")
    verdict = verdict_of(mean, lower, upper, settings.tolerance)
    classes = tuple(_classes(labels, settings, design, rows))
    more = None
    if verdict == "label more" and mean != settings.tolerance:
        more = _more_labels(units, len(rows), settings, labels.binary and design.groups is None)
    return Audit(
        mean=mean,
        lower=lower,
        upper=upper,
        verdict=verdict,
        more_labels=more,
        tolerance=settings.tolerance,
        delta=settings.delta,
        once=settings.once,
        metric=settings.metric,
        loss_range=settings.loss_range,
        binary=labels.binary,
        labelled=len(rows),
        unlabelled=len(labels.losses) - len(rows),
        groups=None if design.groups is None else round(units.counts.sum()),
        largest_group=None if design.groups is None else design.cap,
        slices=tuple(_slices(labels, settings, design, rows)),
        classes=classes,
        _history=partial(_history, labels, settings, design, rows),
        _notes=(*notes, *caveats.of(labels, settings, design.cap, has_classes=bool(classes))),
    )


def _history(
    labels: Labels, settings: AuditSettings, design: _Design, rows: Indices
) -> list[tuple[int, float, float, float]]:
    """Groups arrive whole, in the order of their first rows."""
    arrival = np.arange(len(rows))
    if design.groups is not None:
        _, first, places = np.unique(design.groups[rows], return_index=True, return_inverse=True)
        arrival = np.argsort(np.argsort(first))[places]
    count, points = arrival.max() + 1, []
    for seen in np.unique(np.ceil(count * np.linspace(0, 1, _HISTORY_POINTS + 1)[1:] ** 1.5)):
        own = rows[arrival < seen]
        units = design.units(own, settings.to_unit(labels.losses[own]))
        lower, upper = design.ends(units, *_two_claims(settings), binary=labels.binary)
        ends = settings.from_unit(lower, "down"), settings.from_unit(upper, "up")
        points.append((len(own), _mean(labels.losses[own], settings), *ends))
    return points


def _two_claims(settings: AuditSettings) -> tuple[Budget, Budget]:
    return Budget(settings.delta, "the lower limits"), Budget(settings.delta, "the upper limits")


def _labelled_rows(labels: Labels, settings: AuditSettings) -> Indices:
    losses, (low, high) = labels.losses, settings.loss_range
    rows = np.flatnonzero(~np.isnan(losses))
    if not len(rows):
        raise InputError("no row has a label yet")
    if len(outside := np.flatnonzero((losses < low) | (losses > high))):
        raise InputError(
            f"row {outside[0]} has a loss of {losses[outside[0]]:.15g}, outside {low:g} to "
            f"{high:g}; set `loss_range=` to the least and the largest that can ever occur"
        )
    if labels.binary and len(inside := np.flatnonzero((losses > low) & (losses < high))):
        raise InputError(
            f"`binary=` allows only losses of {low:g} and {high:g}, but row {inside[0]} has "
            f"{losses[inside[0]]:.15g}"
        )
    for option, column in ("groups", labels.groups), ("by", labels.by):
        if column is None:
            continue
        if len(column.codes) != len(losses):
            raise InputError(
                f"`{option}=` has {len(column.codes):,} values for {len(losses):,} rows"
            )
        if len(blank := rows[column.codes[rows] < 0]):
            raise InputError(f"row {blank[0]} has a label, but no value in `{option}=`")
    return rows


def _design(labels: Labels, settings: AuditSettings, rows: Indices) -> _Design:
    if labels.groups is None:
        return _Design(None, 1, settings.once)
    groups = labels.groups.codes
    if settings.largest_group is None:
        return _Design(groups, int(np.bincount(groups[groups >= 0]).max()), settings.once)
    if (seen := np.bincount(groups[rows]).max()) > settings.largest_group:
        raise InputError(
            f"`largest_group=` is {settings.largest_group:,}, but a group has {seen:,} labels"
        )
    return _Design(groups, settings.largest_group, settings.once)


def _mean(losses: Floats, settings: AuditSettings) -> float:
    scale = 2.0 ** (math.frexp(np.abs(losses).max())[1] - 1)  # exact, and prevents overflow
    if settings.metric == "rmse":
        return scale * math.sqrt(math.fsum((losses / scale) ** 2) / len(losses))
    return scale * (math.fsum(losses / scale) / len(losses))


def verdict_of(mean: float, lower: float, upper: float, tolerance: float | None) -> str | None:
    if tolerance is None:
        return None
    if max(mean, upper) <= tolerance:
        return "pass"
    return "fail" if min(mean, lower) > tolerance else "label more"


def _more_labels(units: Units, rows: int, settings: AuditSettings, events: bool) -> int | None:
    """For `once` the size of a fresh sample, since the planned look is used up."""
    target = float(settings.to_unit(np.array(settings.tolerance)))
    if units.ratio > target:
        units, target = units.mirrored(), 1 - target
    times = units_to_reach(units, target, Budget(settings.delta), once=settings.once, events=events)
    if times is None:
        return None
    more = max(1, math.ceil(rows * times) - (0 if settings.once else rows))
    return int(decimal_context("up", 2).plus(Decimal(more)))


def _slices(
    labels: Labels, settings: AuditSettings, design: _Design, rows: Indices
) -> Iterator[Slice]:
    if labels.by is None:
        return
    present = np.unique(labels.by.codes[rows])
    if len(present) > MOST_SLICES:
        raise InputError(
            f"`by=` has {len(present):,} values, and at most {MOST_SLICES} can be shown"
        )
    if settings.slices is not None and len(present) > settings.slices:
        raise InputError(f"`slices=` is {settings.slices:,}, but `by=` has {len(present):,} values")
    keys = list(map(str, present))
    lows, highs = (
        claim.split(*keys, among=settings.slices)
        if settings.once or settings.slices
        else claim.split_so_far(*keys)
        for claim in _two_claims(settings)
    )
    for code, low, high in zip(present, lows, highs, strict=True):
        own = rows[labels.by.codes[rows] == code]
        units = design.units(own, settings.to_unit(labels.losses[own]))
        lower, upper = design.ends(units, low, high, binary=labels.binary)
        lower, upper = settings.from_unit(lower, "down"), settings.from_unit(upper, "up")
        mean = _mean(labels.losses[own], settings)
        verdict = verdict_of(mean, lower, upper, settings.tolerance)
        yield Slice(labels.by.names[code], len(own), mean, lower, upper, verdict)


def _classes(
    labels: Labels, settings: AuditSettings, design: _Design, rows: Indices
) -> Iterator[ClassScores]:
    if labels.classes is None:
        return
    truth, guess = (Coded(column.codes[rows], column.names) for column in labels.classes)
    present = np.union1d(truth.codes, guess.codes)
    if len(present) > MOST_CLASSES:
        return
    right = (truth.codes == guess.codes).astype(np.float64)
    for code in present:
        actual, predicted = truth.codes == code, guess.codes == code
        lows, highs = (claim.split("precision", "recall", "F1") for claim in _two_claims(settings))
        shares = []
        for among, low, high in zip(
            (predicted, actual, actual | predicted), lows, highs, strict=True
        ):
            lower, upper = design.ends(
                design.units(rows[among], right[among]), low, high, binary=True
            )
            share = float(right[among].mean()) if among.any() else None
            shares.append(
                Limits(share, _SHARES.from_unit(lower, "down"), _SHARES.from_unit(upper, "up"))
            )
        precision, recall, overlap = shares
        counts = int(actual.sum()), int(predicted.sum())
        yield ClassScores(truth.names[code], *counts, precision, recall, _f1(overlap))


def _f1(overlap: Limits) -> Limits:
    """F1 is 2 j / (1 + j), which rises with j = TP / (TP + FP + FN)."""
    low, high = (2 * Fraction(j) / (1 + Fraction(j)) for j in (overlap.lower, overlap.upper))
    return Limits(
        None if overlap.mean is None else 2 * overlap.mean / (1 + overlap.mean),
        Rounded(decimal_context("down", 30).divide(low.numerator, low.denominator), "down"),
        Rounded(decimal_context("up", 30).divide(high.numerator, high.denominator), "up"),
    )
