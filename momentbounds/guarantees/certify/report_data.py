"""The lines of a certificate's report that say what was read and how it moved."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from momentbounds.core.render import WIDTH
from momentbounds.core.rounding import figure
from momentbounds.guarantees.certify.shifts import ColumnShift
from momentbounds.guarantees.certify.wording import given, listed, short_name
from momentbounds.numeric.wording import counted

if TYPE_CHECKING:
    from momentbounds.guarantees.certify.result import Certificate, SampleCount

_CLEAR_SHIFT = 2  # times what sampling alone gives


def data_lines(result: "Certificate") -> Iterator[str]:
    low, high = map(given, result.loss_range)
    source = _sample("Source", result.source)
    if result.effective_rows is not None:
        units = counted(round(result.effective_rows), "group" if result.source.groups else "row")
        source += f"; effectively {units} once weighted"
    yield source + "."
    counting = f", counted as loss {high}" * bool(result.target.dropped)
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


def shift_lines(result: "Certificate") -> Iterator[str]:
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


def _sample(role: str, sample: "SampleCount") -> str:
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
    room = WIDTH - len(label) - 3 + (lines - 1) * WIDTH * 2 // 3  # Wrapping wastes some of a line.
    return f"{label}: {listed(items, room)}."
