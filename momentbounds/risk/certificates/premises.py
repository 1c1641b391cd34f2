"""What the data must be like for a certificate, and signs that they are not."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.unit_map import UnitMap, column_supports, pilot_indices
from momentbounds.numeric.order import is_sorted, neighbours_are_alike
from momentbounds.risk.certificates.samples import (
    CertifySettings,
    Columns,
    RowSample,
    Sample,
    SketchSample,
)

_FEW_VALUES = 100
_ATOM_SHARE = 1 / 32
_LEAST_ATOM = 5
_INSTEAD = "leave it out, or use the default `reference=`"
_MOST_FEATURES = 1000
_LEAST_VALUES = 10
_LEAST_SHUFFLED = 100
_FIRST_SERIAL_DATE = 20_000  # 1954, in a spreadsheet's count of days
_LEAST_DISTINCT_ROWS = 30
_GLANCE_ROWS = 1000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Doubt(str):
    """A warning that the bound cannot be trusted. The gate does not pass beside one."""


SAME_ROWS = Doubt(
    "The source and the target seem to share their rows. The confidence needs two independent "
    "samples."
)


def refuse_too_many_moments(count: int) -> None:
    if count > _MOST_FEATURES:
        raise InputError(
            f"these columns have {count:,} moments or more, and the limit is {_MOST_FEATURES:,}; "
            "pass a smaller `m=`, or fewer `columns=`"
        )


def sketched_target(
    name: str,
    sketch: MomentSketch,
    chosen: list[int],
    source: RowSample,
    settings: CertifySettings,
) -> tuple[SketchSample, CertifySettings]:
    """The sketch's `chosen` columns, if their map has seen no row but the source's pilot."""
    unit_map = UnitMap(
        tuple(sketch.unit_map.knots[i] for i in chosen),
        tuple(sketch.unit_map.levels[i] for i in chosen),
    )
    if not sketch.rows:
        raise InputError(f"{name} has no rows; sketch the target's table first")
    if settings.m > sketch.m:
        raise InputError(f"{name} was made with m = {sketch.m}; pass that or less as `m=`")
    if source.groups is not None and (sketch.dropped or settings.reference == "uniform"):
        raise InputError(f"{name} does not know its groups; with `group=`, give the target's rows")
    seed = settings.seed
    if sketch.seed is not None or unit_map != UnitMap.linear(unit_map.supports):
        if settings.reference == "uniform" or source.groups is not None:
            raise InputError(
                f"{name} has a quantile map, which suits neither `group=` nor the uniform "
                "reference; sketch the target with `support=`"
            )
        if sketch.seed is None or not _made_by_pilot(unit_map, source, sketch.seed):
            raise InputError(
                f"the map of {name} was not fitted on the pilot rows of {source.name}; sketch "
                "that table's complete rows, then the target with `like=` that sketch"
            )
        seed = sketch.seed
    support = settings.support
    if support is not None and tuple(column_supports(support, len(chosen))) != unit_map.supports:
        raise InputError(f"`support=` differs from the map of {name}; omit it")
    beyond = (sketch.below + sketch.above)[chosen]
    target = SketchSample(name, sketch.rows, sketch.dropped, sketch.legendre[chosen], beyond)
    return target, dataclasses.replace(settings, sketch_map=unit_map, seed=seed)


def declared_map(
    source: RowSample, target: Sample, columns: Columns, settings: CertifySettings
) -> UnitMap:
    """The linear map of C1, if every column is numeric and every row lies in its support."""
    if columns.categories:
        raise InputError(
            f"column {columns.categories[0]!r} is text, which has no density; {_INSTEAD}"
        )
    if settings.sketch_map is not None:
        unit_map = settings.sketch_map
    elif settings.support is not None:
        unit_map = UnitMap.linear(column_supports(settings.support, len(columns.numbers)))
    else:
        raise InputError(
            "the uniform reference needs `support=`: the range that each column can take, "
            "chosen without looking at these rows"
        )
    for table in (source, target):
        beyond = table.count_beyond(unit_map)
        for i, column in enumerate(columns.numbers):
            if beyond[i]:
                low, high = unit_map.supports[i]
                raise InputError(
                    f"{table.name}: {beyond[i]:,} of column {column!r}'s values lie outside "
                    f"{low:g}:{high:g}; declare a wider `support=`"
                )
    return unit_map


def refuse_atoms(table: Sample, columns: Columns) -> None:
    """Ties among independent rows show that a column has no density."""
    for column, values in zip(columns.numbers, table.number_columns(), strict=False):
        counts = np.unique(values, return_counts=True)[1]
        few = len(counts) <= min(_FEW_VALUES, len(values) / 2)
        if few or counts.max() >= max(_LEAST_ATOM, _ATOM_SHARE * len(values)):
            raise InputError(
                f"{table.name}: column {column!r} is discrete or has tied values, which "
                f"makes epsilon infinite for the uniform reference; {_INSTEAD}"
            )


def _made_by_pilot(unit_map: UnitMap, source: RowSample, seed: int) -> bool:
    """Whether the source's pilot rows give this map.

    The sketch's fingerprint would not do: it covers all its columns, and only some may be in use.
    """
    again = UnitMap.from_quantiles(source.numbers[pilot_indices(len(source), seed)])
    # Measured by the narrowest piece, since one outlier can make the whole range huge.
    return again.levels == unit_map.levels and all(
        np.allclose(ours, theirs, rtol=1e-15, atol=1e-9 * min(np.diff(ours), default=0))
        for ours, theirs in zip(again.knots, unit_map.knots, strict=True)
    )


def counter_warnings(names: Sequence[str], numbers: Floats) -> list[str]:
    """For numeric features that count the rows or the days."""
    return [
        f"Column {name!r} looks like a row counter or a date, yet is used as a feature. If it is "
        "one, leave it out with `exclude=`."
        for name, values in zip(names, numbers.T, strict=True)
        if _counts(values)
    ]


def shared_row_warnings(source: RowSample, target: RowSample) -> list[str]:
    """For the same rows in any order, or a sample that is mostly part of the other."""
    ours, theirs = _row_hashes(source), _row_hashes(target)
    same = np.array_equal(ours, theirs)
    ours, theirs = np.sort(ours), np.sort(theirs)
    for whole, part in ((ours, theirs), (theirs, ours)):
        # Where rows repeat within a sample, they repeat between samples by chance.
        if np.count_nonzero(np.diff(whole)) >= 0.95 * len(whole):
            found = whole[np.minimum(np.searchsorted(whole, part), len(whole) - 1)] == part
            same |= bool(found.mean() > 0.5)
    return [SAME_ROWS] if same else []


def own_sketch_warnings(source: RowSample, sketch: MomentSketch, positions: list[int]) -> list[str]:
    """For a sketch of the source given in place of the target's."""
    if sketch.rows != len(source):
        return []
    summary = sketch.summary()
    rows = np.zeros((len(source), len(sketch.columns)))
    rows[:, positions] = source.numbers
    gaps = (sketch.unit_map(rows).mean(axis=0) - summary.central[:, 0])[positions]
    return [SAME_ROWS] if np.abs(gaps).max() < 1e-12 else []


def leak_warnings(names: Sequence[str], numbers: Floats, losses: Floats) -> list[str]:
    """For a loss that was given as an array and is also a column of both tables."""
    return [
        f"Column {name!r} equals the losses, yet is used as a feature. If it is the loss, pass "
        "its name as `losses=`."
        for name, values in zip(names, numbers.T, strict=True)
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


def _row_hashes(rows: RowSample) -> NDArray[np.uint64]:
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for column in (*rows.numbers.T, *rows.categories.T):
        hashes ^= column.astype(np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes


def loss_doubts(source: RowSample, *, random: bool) -> list[str]:
    """Signs that the source's losses are not what the confidence limits take them for."""
    rows = np.arange(len(source))
    present = source.unit_means(rows, np.ones(len(source)))
    means = source.unit_means(rows, source.losses)[present > 0] / present[present > 0]
    doubts = []
    units = "rows" if source.groups is None else "groups"
    unless = "If chance chose them, and they were sorted later, pass `random=`"
    if _is_sorted(means) and not random:
        doubts.append(
            f"The source {units} are sorted by loss, so their split is not random and the "
            f"confidence is overstated. Shuffle the table and run again. {unless}."
        )
    elif source.ordered and not random:
        remedy = "pass `group=`" if source.groups is None else "choose longer groups"
        too_few = ", or are too few to show otherwise" * (source.groups is not None)
        doubts.append(
            f"Neighbouring source {units} have correlated losses{too_few}, so the confidence is "
            f"overstated. If they depend on each other, {remedy}, such as days or users. {unless}."
        )
    if source.losses.mean() > 1.1 * means.mean() + 0.005:
        doubts.append(
            "Large groups have higher losses. Each group counts equally here, so the risk per "
            "row may exceed the bound."
        )
    if source.groups is None and not random and (copies := _copied_rows(source)):
        doubts.append(
            f"{copies:,} of the {len(source):,} source rows repeat another row. If they are "
            f"copies, the confidence is overstated: remove them, or pass `group=`. {unless}."
        )
    return list(map(Doubt, doubts))


def floor_warnings(source: RowSample, target: Sample, columns: Columns) -> list[str]:
    """For a refuted epsilon: dependent rows can differ by more than chance without any shift."""
    if source.groups is not None:
        return []
    for table in (source, target):
        for name, values in zip(columns.numbers, table.number_columns(), strict=False):
            if neighbours_are_alike(values):
                return [
                    f"Neighbouring rows of {table.name} are alike in "
                    f"{name!r}, which can refute a true epsilon. If the "
                    "table is sorted, shuffle it. If rows depend on each other, pass `group=`, "
                    "but that weakens the test: a pass then does not overturn this refutation. "
                    "Labelled target rows can settle it."
                ]
    return []


def _copied_rows(source: RowSample) -> int:
    """How many rows repeat another, or 0 if few do or the columns are coarse enough to tie."""
    numbers = source.numbers
    if numbers.shape[1] < 2:
        return 0
    second, finest = np.argsort([len(np.unique(part)) for part in numbers[:_GLANCE_ROWS].T])[-2:]
    values, counts = np.unique(numbers[:, finest], return_counts=True)
    if len(values) < _LEAST_DISTINCT_ROWS or (counts > 1).mean() < 0.1:
        return 0
    if len(np.unique(numbers[:, second])) < len(values) / 2:
        return 0
    order = np.argsort(numbers[:, finest])
    same = np.ones(len(source) - 1, dtype=bool)
    for column in (*numbers.T, source.losses):
        same &= column[order[1:]] == column[order[:-1]]
    return int(same.sum()) if same.sum() >= 0.9 * (len(source) - len(values)) else 0


def _is_sorted(values: Floats) -> bool:
    """Whether they only rise or only fall, where chance would hardly arrange them so."""
    if len(values) < _LEAST_DISTINCT_ROWS or not is_sorted(values):
        return False
    return bool(values[1] != values[-1] and values[0] != values[-2])
