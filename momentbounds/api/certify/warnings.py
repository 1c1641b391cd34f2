"""Signs in the input that a certificate is not what the user takes it for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from momentbounds.guarantees.certify.rows import Rows
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.sketch import MomentSketch

_LEAST_VALUES = 10
_LEAST_SHUFFLED = 100
_FIRST_SERIAL_DATE = 20_000  # 1954, in a spreadsheet's count of days
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SAME_ROWS = (
    "The source and the target seem to share their rows. The confidence needs two independent "
    "samples."
)


def counter_warnings(names: Sequence[str], numbers: Floats) -> list[str]:
    """For numeric features that count the rows or the days."""
    return [
        f"Column {name!r} looks like a row counter or a date, yet is used as a feature. If it is "
        "one, leave it out with `exclude=`."
        for name, values in zip(names, numbers.T, strict=True)
        if _counts(values)
    ]


def shared_row_warnings(source: Rows, target: Rows) -> list[str]:
    """For the same rows in any order, or a sample that is mostly part of the other."""
    ours, theirs = _row_hashes(source), _row_hashes(target)
    same = np.array_equal(ours, theirs)
    ours, theirs = np.sort(ours), np.sort(theirs)
    for whole, part in ((ours, theirs), (theirs, ours)):
        # Where rows repeat within a sample, they repeat between samples by chance.
        if np.count_nonzero(np.diff(whole)) >= 0.95 * len(whole):
            found = whole[np.minimum(np.searchsorted(whole, part), len(whole) - 1)] == part
            same |= bool(found.mean() > 0.5)
    return [_SAME_ROWS] if same else []


def own_sketch_warnings(source: Rows, sketch: MomentSketch, positions: list[int]) -> list[str]:
    """For a sketch of the source given in place of the target's."""
    if sketch.rows != len(source):
        return []
    summary = sketch.summary()
    rows = np.zeros((len(source), len(sketch.columns)))
    rows[:, positions] = source.numbers
    gaps = (sketch.unit_map(rows).mean(axis=0) - summary.central[:, 0])[positions]
    return [_SAME_ROWS] if np.abs(gaps).max() < 1e-12 else []


def leak_warnings(names: Sequence[str], source: Rows, loss_range: tuple[float, float]) -> list[str]:
    """For a loss that was given as an array and is also a column of both tables."""
    losses = loss_range[0] + (loss_range[1] - loss_range[0]) * source.losses
    return [
        f"Column {name!r} equals the losses, yet is used as a feature. If it is the loss, pass "
        "its name as `losses=`."
        for name, values in zip(names, source.numbers.T, strict=True)
        if np.isclose(values[0], losses[0]) and np.allclose(values, losses)
    ]


def _counts(values: Floats) -> bool:
    head = values[:_LEAST_SHUFFLED]
    whole = bool((head == np.round(head)).all())
    if not whole and head.min() < _FIRST_SERIAL_DATE:
        return False
    steps = np.diff(values)
    if (steps >= 0).all() or (steps <= 0).all():
        return int(np.count_nonzero(steps)) >= _LEAST_VALUES - 1
    dense = whole and len(values) >= _LEAST_SHUFFLED and np.ptp(values) < 10 * len(values)
    return bool(dense and np.diff(np.sort(values)).all())


def _row_hashes(rows: Rows) -> NDArray[np.uint64]:
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for column in (*rows.numbers.T, *rows.categories.T):
        hashes ^= column.astype(np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes
