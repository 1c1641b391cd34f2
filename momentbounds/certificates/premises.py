"""What the data must be like for a certificate: anything else is refused."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from momentbounds.certificates.samples import Columns, RowSample, Sample, SketchSample
from momentbounds.certificates.settings import CertifySettings
from momentbounds.core.errors import InputError
from momentbounds.moments.pilot import pilot_indices
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.unit_map import UnitMap, column_supports
from momentbounds.numeric.floats import Floats

_FEW_VALUES = 100
_ATOM_SHARE = 1 / 32
_LEAST_ATOM = 5
_INSTEAD = "leave it out, or use the default `reference=`"


def sketched_target(
    name: str,
    sketch: MomentSketch,
    positions: Sequence[int],
    source: RowSample,
    settings: CertifySettings,
) -> tuple[SketchSample, CertifySettings]:
    """The sketch's columns at `positions`, if their map has seen no row but the source's pilot."""
    chosen = list(positions)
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
        if _has_atoms(values):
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


def _has_atoms(values: Floats) -> bool:
    counts = np.unique(values, return_counts=True)[1]
    few = len(counts) <= min(_FEW_VALUES, len(values) / 2)
    return few or bool(counts.max() >= max(_LEAST_ATOM, _ATOM_SHARE * len(values)))
