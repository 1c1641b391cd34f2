"""The result of `audit`, and its report."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from momentbounds.audits.settings import METRICS
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.core.wording import counted, first_few


@dataclass(frozen=True)
class Limits:
    """A share among the labelled rows, or None if it has no rows, and limits for the true one."""

    mean: float | None
    lower: float
    upper: float

    def __str__(self) -> str:
        if self.mean is None:
            return "no rows"
        return f"{self.mean:.3f} ({self.lower:.3f} to {self.upper:.3f})"


@dataclass(frozen=True)
class Slice:
    """The rows with one value of `by`."""

    name: str
    labelled: int
    mean: float
    lower: float
    upper: float
    verdict: str | None


@dataclass(frozen=True)
class ClassScores:
    """One class, with the counts of rows that are `labelled` and `predicted` as it."""

    name: str
    labelled: int
    predicted: int
    precision: Limits
    recall: Limits
    f1: Limits


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """What the labels prove about the risk, in the units of the loss.

    `lower` and `upper` are each wrong with probability at most `delta`. `verdict` is "pass", "fail"
    or "label more", and None without a tolerance; it covers all rows together. `more_labels` is an
    estimate of the labels still needed (with `once`, of a fresh sample's size). It is None after a
    pass or a fail, and where the mean is too near the tolerance to tell. `skipped` counts the rows
    of a draw that were passed over; `lower` and `upper` allow for any loss there.
    """

    mean: float
    lower: float
    upper: float
    verdict: str | None
    more_labels: int | None
    tolerance: float | None
    delta: float
    once: bool
    metric: str
    loss_range: tuple[float, float]
    binary: bool
    labelled: int
    unlabelled: int
    groups: int | None
    largest_group: int | None
    slices: tuple[Slice, ...]
    classes: tuple[ClassScores, ...]
    skipped: int = 0
    _notes: tuple[str, ...] = ()
    _history: Callable[[], list[tuple[int, float, float, float]]] = field(compare=False)

    def history(self) -> list[tuple[int, float, float, float]]:
        """(labelled, mean, lower, upper) at up to 60 points as the labels accumulate.

        With `once`, only the last limits hold. None allows for skipped rows.
        """
        return self._history()

    @property
    def quantity(self) -> str:
        """What the figures measure, in words."""
        is_rate = self.binary and self.loss_range == (0, 1) and self.metric == "mean"
        return "error rate" if is_rate else METRICS[self.metric]

    def report(self) -> list[Block]:
        grouped = "" if self.groups is None else f" in {counted(self.groups, 'group')}"
        return [
            Heading(f"Audit of {counted(self.labelled, 'labelled row')}{grouped}"),
            Table((self.quantity, "lower limit", "upper limit"), [self._figures(self)], "rrr"),
            *([Paragraph(self._decision(self.tolerance))] if self.tolerance is not None else []),
            Paragraph(self._guarantee()),
            *self._slice_blocks(),
            *self._class_blocks(),
            *remark_blocks(*self._notes),
        ]

    @property
    def _confidence(self) -> str:
        return f"{(100 - 100 * Decimal(repr(self.delta))).normalize():f}%"

    def _figures(self, part: "Audit | Slice") -> list[str]:
        """Four digits, or as many as keep each figure on its side of the tolerance."""
        shown, mark = [], math.inf if self.tolerance is None else self.tolerance
        for value in part.mean, part.lower, part.upper:
            texts = [figure(value, digits=digits) for digits in range(4, 18)]
            faithful = (text for text in texts if (float(text) > mark) == (value > mark))
            shown.append(next(faithful, texts[-1]))
        return shown

    def _decision(self, tolerance: float) -> str:
        mark = f"the tolerance of {figure(tolerance, digits=17)}"
        if self.verdict == "pass":
            return f"Pass: the {self.quantity} is within {mark}."
        if self.verdict == "fail":
            return f"Fail: the {self.quantity} is above {mark}."
        start = f"Label more: the limits lie on both sides of {mark}."
        if self.skipped:
            return f"{start} Start with the {counted(self.skipped, 'skipped row')}."
        if self.more_labels is None:
            return (
                f"{start} No count can be estimated: while the {self.quantity} stays this near "
                "the tolerance, no practical number of labels decides."
            )
        outcome = "pass" if self.mean < tolerance else "fail"
        needed = (
            f"a fresh sample of about {counted(self.more_labels, 'label')}"
            if self.once
            else f"about {counted(self.more_labels, 'more label')}"
        )
        return (
            f"{start} As an estimate, {needed} would give a {outcome}, if the losses go on as "
            "they have."
        )

    def _guarantee(self) -> str:
        units = "rows" if self.groups is None else "groups"
        looks = (
            "at this one planned look. Adding labels and looking again voids that"
            if self.once
            else f"however often you add {units} and look again"
        )
        low, high = (figure(end, digits=17) for end in self.loss_range)
        losses = "loss" if self.metric == "mean" else "error's size"
        allowed = f"is {low} or {high}" if self.binary else f"lies between {low} and {high}"
        ranged = "" if self.classes else f", and that every {losses} {allowed}"
        return (
            f"Each limit holds with {self._confidence} confidence, {looks}. It assumes that the "
            f"{units} are drawn independently at random and are new to the model{ranged}."
        )

    def _slice_blocks(self) -> list[Block]:
        if not self.slices:
            return []
        columns = 5 if self.tolerance is None else 6
        header = "slice", "labels", self.quantity, "lower limit", "upper limit", "verdict"
        rows = [
            [part.name, f"{part.labelled:,}", *self._figures(part), part.verdict or ""][:columns]
            for part in self.slices
        ]
        text = (
            f"The slices' upper limits all hold together with {self._confidence} confidence, and "
            "so do their lower limits."
        )
        if self.tolerance is not None:
            text += " The audit's verdict covers all rows together, and not each slice."
        if failing := [part.name for part in self.slices if part.verdict == "fail"]:
            text += f" Above the tolerance: {first_few(failing)}."
        return [
            Heading("Slices"),
            Table(header[:columns], rows, "lrrrrl"[:columns]),
            Paragraph(text),
        ]

    def _class_blocks(self) -> list[Block]:
        if not self.classes:
            return []
        rows = [
            [one.name, f"{one.labelled:,}", str(one.precision), str(one.recall), str(one.f1)]
            for one in self.classes
        ]
        return [
            Heading("Classes"),
            Table(("class", "labels", "precision", "recall", "F1"), rows, "lrlll"),
            Paragraph(
                f"A class's three lower limits hold together with {self._confidence} confidence, "
                "and so do its three upper limits. That is per class: among many classes, some "
                "will miss. The verdict does not depend on them."
            ),
        ]
