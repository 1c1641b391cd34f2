"""The printed form of a sketch."""

from momentbounds.core.report import Block, Heading, Paragraph, Table
from momentbounds.numeric.sample_summary import SampleSummary
from momentbounds.numeric.unit_map import UnitMap, is_linear
from momentbounds.numeric.wording import first_few

_COLUMNS_SHOWN = 40


def sketch_report(
    sample: SampleSummary | None, unit_map: UnitMap, m: int, seed: int | None
) -> list[Block]:
    """What a sketch holds. `sample` is None while it has no rows."""
    heading = Heading(f"Moment sketch, m = {m} (moments to order {2 * m})")
    if sample is None:
        return [heading, Paragraph("It has no rows yet.")]
    d = len(sample.columns)
    notes = [f"Rows: {sample.rows:,}. Columns: {d:,}."]
    if sample.dropped:
        notes[0] += f" Rows dropped for missing values: {sample.dropped:,}."
    if sample.left_out:
        reasons = [f"{name or 'a column'} ({why})" for name, why in sample.left_out.items()]
        notes.append(f"Left out: {first_few(reasons, _COLUMNS_SHOWN)}.")
    if seed is not None:
        notes.append(f"The map goes through quantiles of pilot rows, chosen with seed {seed}.")
    else:
        notes.append(f"The map is {'linear' if is_linear(unit_map) else 'piecewise linear'}.")
    if beyond := int(sample.below.sum() + sample.above.sum()):
        notes.append(f"Values below or above the map count as its ends: {beyond:,} in all.")
    rows = [_row(sample, j, ends) for j, ends in enumerate(unit_map.supports[:_COLUMNS_SHOWN])]
    if d > _COLUMNS_SHOWN:
        rows.append((f"and {d - _COLUMNS_SHOWN:,} more",))
    header = ("column", "minimum", "maximum", "map", "below", "above")
    return [heading, Paragraph("\n".join(notes)), Table(header, rows, "lrrlrr")]


def _row(sample: SampleSummary, j: int, ends: tuple[float, float]) -> tuple[str, ...]:
    least, most = sample.minimum[j], sample.maximum[j]
    # A column far from zero needs more digits to show its range.
    digits = min(5 + len(f"{abs(least) / (most - least):.0f}"), 15) if most > least else 15
    minimum, maximum, low, high = (f"{value:.{digits}g}" for value in (least, most, *ends))
    counts = (f"{count[j]:,}" for count in (sample.below, sample.above))
    return sample.columns[j], minimum, maximum, f"{low} to {high}", *counts
