"""The result of `audit`, and its report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    counted,
    first_few,
    remark_blocks,
)
from momentbounds.core.rounding import beside, confidence, figure, in_full
from momentbounds.risk.losses import METRICS

#: A verdict on slices or classes also covers any unseen one that has this share of the units.
RAREST_COVERED = 0.02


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


def verdict_of(limits: Limits, tolerance: float | None) -> str | None:
    """A pass or a fail needs both the limit and the mean on that side of the tolerance."""
    if tolerance is None or limits.mean is None:
        return None
    if max(limits.mean, limits.upper) <= tolerance:
        return "pass"
    return "fail" if min(limits.mean, limits.lower) > tolerance else "label more"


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
    """One class, with the counts of rows that are `labelled` and `predicted` as it.

    `verdict` is that of its recall against `least_recall`.
    """

    name: str
    labelled: int
    predicted: int
    precision: Limits
    recall: Limits
    f1: Limits
    verdict: str | None = None


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """What the labels prove about the risk, in the units of the loss.

    Attributes:
        lower, upper: Each is wrong with probability at most `delta`. If `paired`, they and `mean`
            are this model's risk less the other's.
        verdict: "pass", "fail" or "label more", for all the tolerances together. None without any.
        more_labels: An estimate of the labels that the overall tolerance still needs (with `once`,
            of a fresh sample's size). None where no count would help, or the table has too few.
        withheld: Why the audit cannot pass, whatever the limits are.
        skipped: The rows without a label for which the limits allow any loss.
        disagreeing_share: The share of the table on which the two models differ, if only such rows
            were drawn. The figures are scaled by it, so they speak of the whole table.
    """

    mean: float
    lower: float
    upper: float
    verdict: str | None
    more_labels: int | None
    withheld: tuple[str, ...]
    tolerance: float | None
    slice_tolerance: float | None
    least_recall: float | None
    delta: float
    once: bool
    metric: str
    loss_range: tuple[float, float]
    binary: bool
    paired: bool
    disagreeing_share: float | None
    labelled: int
    unlabelled: int
    groups: int | None
    largest_group: int | None
    slices: tuple[Slice, ...]
    classes: tuple[ClassScores, ...]
    skipped: int = 0
    _notes: tuple[str, ...] = ()
    _table_too_small: bool = False
    _ordered: bool = False
    _all_slices: bool = False
    _earlier: Callable[[], Iterable[tuple[int, float, float, float]]] = field(compare=False)

    def history(self) -> list[tuple[int, float, float, float]]:
        """(labelled, mean, lower, upper) at up to 60 points as the labels accumulate.

        With `once`, only the last limits hold. With skipped rows, the others are trivial.
        """
        return [*self._earlier(), (self.labelled, self.mean, self.lower, self.upper)]

    @property
    def quantity(self) -> str:
        """What the figures measure, in words."""
        is_rate = self.binary and self.loss_range == (0, 1) and self.metric == "mean"
        if self.paired:
            return "difference in risk"
        return "error rate" if is_rate else METRICS[self.metric]

    @property
    def remarks(self) -> tuple[str, ...]:
        """Why a pass is withheld, other caveats, and options that had no effect."""
        return *self.withheld, *self._notes

    def report(self) -> list[Block]:
        grouped = "" if self.groups is None else f" in {counted(self.groups, 'group')}"
        header, figures = (self.quantity, "lower limit", "upper limit"), self._figures(self)
        decision = [*([self._decision()] if self.verdict else []), *self.withheld]
        return [
            Heading(f"Audit of {counted(self.labelled, 'labelled row')}{grouped}"),
            Table(header, [figures], "rrr"),
            *([Paragraph("\n".join(decision))] if decision else []),
            *([] if self._ordered else [Paragraph(self._guarantee())]),
            *self._slice_blocks(),
            *self._class_blocks(),
            *remark_blocks(*self._notes),
        ]

    def _figures(self, part: "Audit | Slice") -> list[str]:
        """Four digits, or as many as keep each figure on its side of the tolerance."""
        own = None if part is self else self.slice_tolerance
        mark = self.tolerance if own is None else own
        return [beside(value, None, mark, 4) for value in (part.mean, part.lower, part.upper)]

    def _decision(self) -> str:
        if self.verdict == "pass":
            return f"Pass: {'; '.join(self._findings('pass'))}."
        if self.verdict == "fail" and self._ordered:
            return "Fail: these rows are clearly worse than a tolerance allows."
        if self.verdict == "fail":
            return f"Fail: {'; '.join(self._findings('fail'))}."
        undecided = self._findings("label more")
        if self._ordered or not undecided:
            return "No pass, for these reasons:" if self.withheld[1:] else "No pass, because:"
        return f"Label more: {'; '.join(undecided)}. {self._next_step()}".strip()

    def _findings(self, verdict: str) -> list[str]:
        """What has this verdict, gate by gate."""
        found, side = [], {"pass": "within", "fail": "above"}.get(verdict, "not yet within")
        overall = verdict_of(Limits(self.mean, self.lower, self.upper), self.tolerance)
        if self.tolerance is not None and overall == verdict:
            stands = f"the {self.quantity} is {side}"
            stands = "the limits lie on both sides of" if verdict == "label more" else stands
            found.append(f"{stands} the tolerance of {in_full(self.tolerance)}")
        slices = [part.name for part in self.slices if part.verdict == verdict]
        if self.slice_tolerance is not None and slices:
            which = "every slice" if verdict == "pass" else f"slice {first_few(slices, 6)}"
            found.append(f"{which} is {side} {in_full(self.slice_tolerance)}")
        classes = [one.name for one in self.classes if one.verdict == verdict]
        if self.least_recall is not None and classes:
            which = "every class" if verdict == "pass" else f"class {first_few(classes, 6)}"
            side = {"pass": "at least", "fail": "below"}.get(verdict, "not yet decided against")
            found.append(f"the recall of {which} is {side} {in_full(self.least_recall)}")
        return found

    def _next_step(self) -> str:
        if self.skipped > self.labelled:
            return "Most rows have no label: draw some at random, and label those."
        if self.skipped:
            return f"Start with the {counted(self.skipped, 'skipped row')}."
        if self.withheld or self.tolerance is None or self.upper <= self.tolerance:
            return ""
        if self._table_too_small and self.more_labels is None:
            return "The rest of this table would hardly decide it: that takes new rows."
        if self.more_labels is None:
            return (
                f"No count can be estimated: while the {self.quantity} stays this near the "
                "tolerance, no practical number of labels decides."
            )
        outcome = "pass" if self.mean < self.tolerance else "fail"
        needed = (
            f"a fresh sample of about {counted(self.more_labels, 'label')}"
            if self.once
            else f"about {counted(self.more_labels, 'more label')}"
        )
        needed += ", which is more than this table has," * self._table_too_small
        alone = " on that tolerance" * ((self.slice_tolerance, self.least_recall) != (None, None))
        return (
            f"As an estimate, {needed} would give a {outcome}{alone}, if the losses go on as "
            "they have."
        )

    def _guarantee(self) -> str:
        units = "rows" if self.groups is None else "groups"
        looks = (
            "at this one planned look. Adding labels and looking again voids that"
            if self.once
            else f"however often you add {units} and look again"
        )
        low, high = (in_full(end) for end in self.loss_range)
        losses = "loss" if self.metric == "mean" else "error's size"
        allowed = f"is {low} or {high}" if self.binary else f"lies between {low} and {high}"
        ranged = "" if self.classes else f", and that every {losses} {allowed}"
        paired = " A difference below 0 means that this model is the better one." * self.paired
        if self.disagreeing_share is not None:
            paired += (
                f" Only rows where the two disagree were drawn, and the figures are scaled by "
                f"their share of the table, {figure(self.disagreeing_share, digits=4)}. "
                "So their sign speaks of new rows, and their size of this table."
            )
        return (
            f"Each limit holds with {confidence(self.delta)} confidence, {looks}. It assumes that "
            f"the {units} are drawn independently at random and are new to the model{ranged}."
            f"{paired}"
        )

    def _slice_blocks(self) -> list[Block]:
        if not self.slices:
            return []
        columns = 5 if self.slices[0].verdict is None else 6
        header = "slice", "labels", self.quantity, "lower limit", "upper limit", "verdict"
        rows = [
            [part.name, f"{part.labelled:,}", *self._figures(part), part.verdict or ""][:columns]
            for part in self.slices
        ]
        text = (
            f"The slices' upper limits all hold together with {confidence(self.delta)} "
            "confidence, and so do their lower limits."
        )
        if self.slice_tolerance is not None:
            text += "" if self._all_slices else _coverage("slice")
        elif self.tolerance is not None:
            text += " They join the audit's verdict only with `slice_tolerance=`."
            if failing := [part.name for part in self.slices if part.verdict == "fail"]:
                text += f" Above the tolerance: {first_few(failing)}."
        table = Table(header[:columns], rows, "lrrrrl"[:columns])
        return [Heading("Slices"), table, *[Paragraph(text)] * (not self._ordered)]

    def _class_blocks(self) -> list[Block]:
        if not self.classes:
            return []
        columns = 5 if self.least_recall is None else 6
        header = "class", "labels", "precision", "recall", "F1", "verdict"
        rows = [
            [c.name, f"{c.labelled:,}", *map(str, (c.precision, c.recall, c.f1)), c.verdict or ""]
            for c in self.classes
        ]
        text = (
            f"A class's three lower limits hold together with {confidence(self.delta)} "
            "confidence, and so do its three upper limits. That is per class: among many classes, "
            "some will miss."
        )
        if self.least_recall is None:
            text += " Recall joins the audit's verdict only with `least_recall=`."
        else:
            text += _coverage("class")
        table = Table(header[:columns], [row[:columns] for row in rows], "lrllll"[:columns])
        return [Heading("Classes"), table, *[Paragraph(text)] * (not self._ordered)]


def _coverage(kind: str) -> str:
    return (
        f" A pass covers these, and any other {kind} with {RAREST_COVERED:.0%} or more of the data."
    )
