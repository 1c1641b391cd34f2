"""The figures of a certificate, the assumptions that they rest on, and its report."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import ClassVar

from momentbounds.core.arrays import Floats
from momentbounds.core.ledger import Budget
from momentbounds.core.result import (
    WIDTH,
    Block,
    Paragraph,
    Result,
    Table,
    counted,
    first_few,
    printable,
    to_text,
)
from momentbounds.core.rounding import (
    Direction,
    beside,
    confidence,
    figure,
    in_full,
    rounded_fraction,
)
from momentbounds.core.validate import real_number
from momentbounds.risk.certificates.curve import ColumnShift, Curve, largest_epsilon
from momentbounds.risk.certificates.premises import SAME_ROWS, Doubt
from momentbounds.risk.certificates.samples import SampleCount
from momentbounds.risk.limits import largest_mean_under_p

_SHOWN_EPSILONS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
_SCREEN_LINES = 40
_SAME_ENDING = 60  # characters
_CLEAR_FLOOR = 0.01  # Without a shift, the floor stays below this.
_CLEAR_NOISE = 0.01  # nats
_EXAMPLE_RISK = _EXAMPLE_EPSILON = 0.01
_CLEAR_SHIFT = 2  # times what sampling alone gives


@dataclass(frozen=True)
class Scenario:
    """The bound if epsilon had this value, and whether the data refute that value."""

    epsilon: float
    upper: float
    refuted: bool


@dataclass(frozen=True, eq=False)
class Certificate(Result):
    """An upper bound on the target risk that holds if an assumption of size epsilon does.

    With probability 1 - `delta`, `upper_at(e)` holds for every e at which the assumption is true.
    Data can refute an epsilon, but never confirm one: with probability 1 - `delta` again, the true
    one is at least `epsilon_floor`. That is the larger of `unlabelled_floor` and `labelled_floor`.
    `labelled_upper` is the bound from the labelled target rows alone, which needs no epsilon.
    `labelled_mean` is their mean loss, and `labelled_group_mean` the mean of their groups' means.

    `source_risk`, `estimate`, `effective_rows`, `shifts` and `divergence` (the KL divergence that
    the moments explain, in nats) are estimates. Risks are in the units of the loss. `reason` says
    why nothing can be certified at any epsilon, if that is so.
    """

    reference: str
    m: int
    delta: float
    seed: int
    epsilon: float | None
    tolerance: float | None
    loss_range: tuple[float, float]
    source: SampleCount
    target: SampleCount
    columns: tuple[str, ...]
    left_out: Mapping[str, str]
    source_risk: float
    estimate: float | None
    effective_rows: float | None
    divergence: float | None
    unlabelled_floor: float | None
    labelled_rows: int
    labelled_floor: float | None
    labelled_upper: float | None
    shifts: tuple[ColumnShift, ...]
    warnings: tuple[str, ...]
    reason: str | None
    _curve: Curve
    _dropped_share: float
    labelled_mean: float | None = None
    labelled_group_mean: float | None = None
    _noise: float | None = None
    _weights: Floats | None = None
    _ledger: Mapping[str, Budget] = field(default_factory=dict)
    _label_doubt: str | None = None
    _unused_options: tuple[str, ...] = ()

    _derived: ClassVar = (
        "epsilon_floor",
        "refuted",
        "upper",
        "certified",
        "withheld",
        "labels_pass",
        "labels_veto",
        "overlooked_epsilon",
        "low_power",
        "break_even",
        "curve",
        "assumptions",
        "unseen",
    )

    def upper_at(self, epsilon: float) -> float:
        """The bound if epsilon had this value, whether or not the data refute it."""
        complete = self._curve.at(real_number("epsilon", epsilon))
        return in_units(complete, self._dropped_share, self.loss_range)

    @property
    def epsilon_floor(self) -> float:
        return max(self.unlabelled_floor or 0.0, self.labelled_floor or 0.0)

    @property
    def refuted(self) -> bool | None:
        """Whether the given epsilon is below the floor. None without one."""
        return None if self.epsilon is None else self.epsilon < self.epsilon_floor

    @property
    def upper(self) -> float | None:
        """The bound at the given epsilon: None without one, and the largest loss if refuted."""
        if self.epsilon is None:
            return None
        return self.loss_range[1] if self.refuted else self.upper_at(self.epsilon)

    @property
    def certified(self) -> bool | None:
        """The gate, or None without a tolerance.

        `upper` must be within it, the labels must not veto, and nothing may be `withheld`. Without
        an epsilon the labels decide alone.
        """
        upper = self.upper
        if upper is None or self.tolerance is None:
            return self.labels_pass
        return upper <= self.tolerance and not self.labels_veto and not self.withheld

    @property
    def withheld(self) -> tuple[str, ...]:
        """The warnings that distrust the deciding bound, and so keep the gate from passing."""
        doubts = (str(warning) for warning in self.warnings if isinstance(warning, Doubt))
        return tuple(doubt for doubt in doubts if doubt == SAME_ROWS or not self._labels_decide)

    @property
    def labels_pass(self) -> bool | None:
        """Whether the labelled rows alone meet the tolerance. None without either."""
        if self.labelled_upper is None or self.tolerance is None:
            return None
        is_new = SAME_ROWS not in self.warnings
        return self.labelled_upper <= self.tolerance and not self.labels_veto and is_new

    @property
    def labels_veto(self) -> bool | None:
        """Whether the labels' mean, by row or by group, exceeds the tolerance."""
        mean = self._largest_mean
        return None if mean is None or self.tolerance is None else mean > self.tolerance

    @property
    def overlooked_epsilon(self) -> float | None:
        """An estimate: the true epsilon could be this large, and sampling noise hide it."""
        if self._noise is None:
            return None
        return (math.sqrt(self.epsilon or 0.0) + math.sqrt(self._noise)) ** 2

    @property
    def low_power(self) -> bool:
        """Whether the run had too few independent units to test epsilon, or no test."""
        if self._noise is None or (hidden := self.overlooked_epsilon) is None:
            return True
        # The truth could be twice epsilon, and well above 0, without a refutation.
        return self._noise > _CLEAR_NOISE and hidden > 2 * (self.epsilon or 0.0)

    @property
    def source_weights(self) -> Floats | None:
        """One weight per row of the source table, with mean 1. A dropped row has 0.

        They give the source about the target's moments. None if no weights could be fitted.
        """
        return None if self._weights is None else self._weights.copy()

    @property
    def break_even(self) -> float | None:
        """The largest epsilon whose bound is within the tolerance, if any. It may be refuted."""
        return None if self.tolerance is None else largest_epsilon(self.upper_at, self.tolerance)

    @property
    def curve(self) -> tuple[Scenario, ...]:
        """The bound at several values of epsilon, the given one included."""
        epsilons = sorted({*_SHOWN_EPSILONS, self.epsilon or 0.0})
        return tuple(Scenario(e, self.upper_at(e), e < self.epsilon_floor) for e in epsilons)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What must be true for the bound to hold."""
        return self._assumptions("epsilon")

    def _assumptions(self, epsilon: str) -> tuple[str, ...]:
        clauses = [f"the target is within {epsilon} of the reweighted source"]
        if self.reference == "uniform":
            clauses = [
                f"both entropy gaps are at most {epsilon}",
                "the expected loss given the columns is the same in both domains (no test covers "
                "that)",
            ]
        units = "rows" if self.source.groups is None else "groups"
        return (*clauses, f"{units} are independent", "the model saw neither sample")

    @property
    def unseen(self) -> tuple[str, ...]:
        """Changes that could break the assumption, and that this run had no way to notice."""
        changes = [
            "a change in the labelling too small for the labelled rows to show"
            if self.labelled_rows
            else "a change in the labelling (no target row has a loss)"
        ]
        if self.target.is_sketch:
            changes.append("changes between columns (a sketch hides them)")
            if self.reference == "uniform":
                changes.append("the target's entropy gap and its tied values")
        if self.left_out:
            changes.append("shifts in the columns left out")
        return tuple(changes)

    @property
    def _largest_mean(self) -> float | None:
        means = self.labelled_mean, self.labelled_group_mean
        return max((mean for mean in means if mean is not None), default=None)

    @property
    def _labels_decide(self) -> bool:
        return self.epsilon is None and self.labels_pass is not None

    def __repr__(self) -> str:
        names = ("upper", "epsilon", "epsilon_floor", "refuted", "source_risk", "estimate")
        figures = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"Certificate({figures}, {len(self.warnings)} warning(s))"

    @property
    def remarks(self) -> tuple[str, ...]:
        """What this run could not see, its warnings, and options that had no effect."""
        unseen = f"This run could not see: {'; '.join(self.unseen)}."
        return unseen, *_warning_lines(self.warnings), *self._unused_options

    def report(self) -> list[Block]:
        blocks: list[Block] = [Paragraph("\n".join(_verdict(self)))]
        if self.reason is None:
            blocks.append(_curve_table(self))
        sections = _epsilon_lines(self), [*_data_lines(self), *_shift_lines(self)], self.remarks
        texts = ["\n".join(lines) for lines in sections]
        spaced = [*blocks, *map(Paragraph, texts)]
        fits = len(to_text(spaced).splitlines()) <= _SCREEN_LINES
        return spaced if fits else [*blocks, Paragraph("\n".join(texts))]


def in_units(complete: float, dropped_share: float, loss_range: tuple[float, float]) -> float:
    """A limit in [0, 1] for complete rows as a limit for all rows, rounded up in loss units."""
    low, high = map(Fraction, loss_range)
    exact = high - (high - low) * (1 - Fraction(complete)) * (1 - Fraction(dropped_share))
    if exact == high:
        return loss_range[1]
    return rounded_fraction(exact, "up")


def verdict_warnings(result: Certificate) -> Iterator[str]:
    """For a bound that stands at the given epsilon and is not trivial."""
    epsilon, upper = result.epsilon, result.upper
    if epsilon is None or upper is None or upper >= result.loss_range[1]:
        return
    mean = result._largest_mean
    if mean is not None and mean > upper:
        yield Doubt(
            f"The mean loss of the labelled rows, {beside(mean, 'nearest', upper)}, exceeds the "
            "bound. Epsilon may be too small: label more rows before you rely on it."
        )
    if estimate_is_unreliable(result):
        yield Doubt(
            "The data show a change that the weights miss, so they give no reason to believe "
            f"epsilon = {in_full(epsilon)}. Let labelled target rows decide."
        )
    hidden = result.overlooked_epsilon
    if hidden is None:
        yield Doubt("This run could not test epsilon at all. Give the target's rows.")
    if hidden is not None and result.low_power:
        units, then = "rows" if result.source.groups is None else "groups", result.upper_at(hidden)
        weak = (
            f"With so few independent {units}, the unlabelled test has little power to refute "
            f"epsilon = {in_full(epsilon)}. Noise alone could hide a true epsilon of about "
            f"{figure(hidden, digits=2)}, where the bound is {risk(result, then, 'up')}"
        )
        if result.tolerance is not None and then <= result.tolerance:
            yield f"{weak}, and still within the tolerance."
        else:
            yield Doubt(f"{weak}. Let labelled target rows decide.")


def estimate_is_unreliable(result: Certificate) -> bool:
    """Whether the data show a change that the estimate's weights do not follow."""
    return result.epsilon_floor > _CLEAR_FLOOR or any(shift.unmatched for shift in result.shifts)


def _verdict(result: Certificate) -> Iterator[str]:
    bound, gate, labels = [_bound_sentence(result)], _gate_lines(result), _label_lines(result)
    yield from (*gate, *labels, *bound) if result._labels_decide else (*bound, *gate, *labels)
    risks = f"Source risk {risk(result, result.source_risk)}."
    if result.estimate is not None:
        risks += f" Estimated target risk {risk(result, result.estimate)} (no guarantee"
        unreliable = ", and UNRELIABLE: the weights miss part of the change"
        risks += unreliable * estimate_is_unreliable(result) + ")."
    yield risks


def _gate_lines(result: Certificate) -> Iterator[str]:
    if result.tolerance is None:
        return
    if result.labels_veto:
        outcome = "NOT met. The mean loss of the labelled rows exceeds it."
    elif result.labels_pass and result._labels_decide:
        outcome = "met by the labelled rows alone."
    elif result._labels_decide:
        outcome = "NOT met by the labelled rows alone."
        outcome += " More labels may meet it." * (not (result._label_doubt or result.withheld))
    else:
        met = "met under these assumptions" if result.certified else "NOT met"
        outcome = f"{met}. {_break_even(result)}"
        if result.withheld and result.upper is not None and result.upper <= result.tolerance:
            outcome = "NOT met. The bound is within it, but cannot be trusted: see the warnings."
        if result.labels_pass:
            outcome += " The labelled rows alone would pass"
            outcome += " too." if result.certified else ": without an epsilon, they decide."
    yield f"Tolerance {in_full(result.tolerance)}: {outcome}"


def _label_lines(result: Certificate) -> Iterator[str]:
    if result.labelled_upper is None:
        return
    text = f"From {counted(result.labelled_rows, 'labelled target row')} alone"
    if result._label_doubt is None:
        text += (
            f", if drawn at random: at most {risk(result, result.labelled_upper, 'up')} "
            f"({confidence(result.delta)}, needs no epsilon)."
        )
    else:
        text += f": no bound, as {result._label_doubt}. If chance chose them, pass `random=`."
    if result.labelled_mean is not None:
        text += f" Their mean is {risk(result, result.labelled_mean)}"
        if result.labelled_group_mean is not None:
            text += f", or {risk(result, result.labelled_group_mean)} by group"
        text += "."
    yield text


def _bound_sentence(result: Certificate) -> str:
    trivial = f"the trivial bound {in_full(result.loss_range[1])}"
    if result.reason is not None:
        return f"Nothing can be certified, at any epsilon, beyond {trivial}: {result.reason}."
    floor = result.epsilon_floor
    if floor and result.upper_at(floor) >= result.loss_range[1]:
        return (
            f"Nothing can be certified beyond {trivial}: every epsilon that gives less is REFUTED. "
            "Add source rows that resemble the target, or label target rows."
        )
    sure = f"With {confidence(result.delta)} confidence"
    if result.epsilon is None or result.upper is None:
        return (
            f"No epsilon was given, so these bounds are scenarios. {sure} each holds if "
            f"{_all_of(result.assumptions)}."
        )
    epsilon = f"epsilon = {in_full(result.epsilon)}"
    if result.refuted:
        return f"REFUTED: the data rule out {epsilon}, which leaves only {trivial}."
    bound = risk(result, result.upper, "up")
    if result.upper >= result.loss_range[1]:
        bound += " (the trivial bound: this epsilon allows any risk)"
    conditions = _all_of(result._assumptions(epsilon))
    return f"{sure} the target risk is at most {bound}, if {conditions}."


def _warning_lines(warnings: tuple[str, ...]) -> Iterator[str]:
    """A warning that repeats for each of many columns is shown once."""
    kinds: dict[str, list[str]] = {}
    for warning in warnings:
        kinds.setdefault(warning[-_SAME_ENDING:], []).append(warning)
    for first, *others in kinds.values():
        yield f"Warning: {first}" + f" ({len(others)} more like this in `warnings`.)" * bool(others)


def _all_of(clauses: tuple[str, ...]) -> str:
    return f"{', '.join(clauses[:-1])}, and {clauses[-1]}"


def _break_even(result: Certificate) -> str:
    epsilon = result.break_even
    if epsilon is None:
        return "No epsilon would meet it, not even 0."
    text = f"The break-even epsilon is {beside(epsilon, 'down', result.epsilon)}"
    if epsilon < result.epsilon_floor:
        return f"{text}, which the data refute."
    return f"{text}: any larger one fails."


def _curve_table(result: Certificate) -> Table:
    points = result.curve
    rows = [
        ["if epsilon is", *(in_full(point.epsilon) for point in points)],
        ["target risk at most", *(risk(result, point.upper, "up") for point in points)],
    ]
    if any(point.refuted for point in points):
        rows.append(["", *("refuted" * point.refuted for point in points)])
    return Table((), rows, "l" + "r" * len(points))


def _epsilon_lines(result: Certificate) -> Iterator[str]:
    if result.reference == "uniform":
        yield (
            "Epsilon is each domain's entropy gap: how far it is, in nats, from the flattest "
            "density with its moments. Dependence between columns adds to it, even with no shift."
        )
    else:
        raised = figure(100 * largest_mean_under_p(_EXAMPLE_RISK, _EXAMPLE_EPSILON), digits=2)
        yield (
            "Epsilon is the change, labels included, that reweighting the source misses (KL, in "
            f"nats): {_EXAMPLE_EPSILON} can turn a risk of {_EXAMPLE_RISK:.0%} into {raised}%. "
            "It is never 0, since the weights are only fitted."
        )
    yield f"Unlabelled data can refute an epsilon but never confirm one. {_floor_sentence(result)}"


def _floor_sentence(result: Certificate) -> str:
    floor = result.epsilon_floor
    if result.unlabelled_floor is None and not floor:
        return "This run could not test it on the columns."
    if not floor:
        text = "This run refutes none, which does not show that epsilon is small."
    else:
        witness = "labelled rows" if floor == result.labelled_floor else "data"
        text = (
            f"The {witness} refute any below the floor {beside(floor, 'down', result.epsilon)} "
            f"({confidence(result.delta)} confidence). A bound at the floor is a scenario, not a "
            "certificate."
        )
    hidden = result.overlooked_epsilon or 0.0
    if result.epsilon is None and result.low_power and hidden > floor:
        size = figure(hidden, digits=2)
        text += f" The test has little power: noise alone could hide an epsilon of about {size}."
    if result.target.is_sketch and result.reference == "source":
        text += " A sketch refutes only through missed moments and values off its map."
    return text


def _data_lines(result: Certificate) -> Iterator[str]:
    low, high = map(in_full, result.loss_range)
    source = _sample("Source", result.source)
    if result.effective_rows is not None:
        units = counted(round(result.effective_rows), "group" if result.source.groups else "row")
        source += f"; effectively {units} once weighted"
    yield source + "."
    counting = f", counted as loss {high}" * bool(result.target.dropped)
    counting += " unless labelled" * bool(result.target.dropped and result.labelled_rows)
    yield f"{_sample('Target', result.target)}{counting}."
    method = f"Method: {result.reference} reference, m = {result.m}."
    if result.loss_range != (0, 1):
        method += f" Risks in loss units, {low} to {high}."
    if result.source.groups is not None:
        method += " Each group counts equally."
    yield method
    yield _line(f"Columns ({len(result.columns)})", [short_name(name) for name in result.columns])
    if result.left_out:
        yield _line(
            "Left out", [f"{short_name(name)} ({why})" for name, why in result.left_out.items()]
        )


def _shift_lines(result: Certificate) -> Iterator[str]:
    if not result.shifts:
        return
    moved = [column for column in result.shifts if column.shift > _CLEAR_SHIFT * column.noise]
    if moved:
        yield _line("Moved most", [_movement(column) for column in moved], lines=2)
    else:
        yield "Moved most: no column's moments moved clearly more than chance."
    outside = sorted((c for c in result.shifts if c.outside), key=lambda c: -c.outside)
    if outside:
        limits = "sketch's map" if result.target.is_sketch else "source's range"
        counts = [f"{column.outside:,} in {short_name(column.column)}" for column in outside]
        yield _line(f"Target values outside the {limits}", counts)
    unmatched = [short_name(column.column) for column in result.shifts if column.unmatched]
    if unmatched:
        yield _line("The weights failed to match the moments of", unmatched)


def _sample(role: str, sample: SampleCount) -> str:
    unnamed = f"the {role.lower()}", f"the {role.lower()}'s sketch"
    name = "" if sample.name in unnamed else sample.name
    text = f"{role} {short_name(name, 28)}".strip() + ": "
    text += "a sketch of " * sample.is_sketch + counted(sample.rows, "row")
    if sample.groups is not None:
        text += f" in {counted(sample.groups, 'group')}"
    if sample.dropped:
        text += f"; {sample.dropped:,} more dropped as incomplete"
    return text


def _movement(column: ColumnShift) -> str:
    facts = f"shift {figure(column.shift, digits=2)}"
    if column.source_mean is not None and column.target_mean is not None:
        means = column.source_mean, column.target_mean
        digits = next((n for n in range(3, 8) if len({figure(x, digits=n) for x in means}) > 1), 3)
        facts += f", mean {' to '.join(figure(mean, digits=digits) for mean in means)}"
    return f"{short_name(column.column)} ({facts})"


def _line(label: str, items: list[str], lines: int = 1) -> str:
    """As many items as fit, but at least one, and a count of the others."""
    room = WIDTH - len(label) - 3 + (lines - 1) * WIDTH * 2 // 3  # Wrapping wastes some of a line.
    texts = (first_few(items, count) for count in range(min(len(items), room), 0, -1))
    return f"{label}: {next((text for text in texts if len(text) <= room), first_few(items, 1))}."


def risk(result: Certificate, value: float, side: Direction = "nearest") -> str:
    low, high = result.loss_range
    # A range far from zero needs more digits to show the same detail.
    digits = 3 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    text = beside(value, side, result.tolerance, digits)
    return in_full(high) if float(text) > high else text


def short_name(name: str, width: int = 24) -> str:
    """`name` on one line. Long names often differ only at their ends, so the middle goes."""
    name, half = printable(name).replace("\n", " "), (width - 3) // 2
    return name if len(name) <= width else f"{name[:half]}...{name[-half:]}"
