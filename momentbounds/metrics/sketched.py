"""The distances that a sketch determines: those between marginal moments."""

import os
from functools import partial

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.metrics.distributions import common_dimension
from momentbounds.metrics.moment_metrics import (
    central_moments,
    cmd,
    legendre_moments,
    rescaled,
)
from momentbounds.metrics.problem import Comparison, DistanceSettings, Operand, given_side
from momentbounds.metrics.result import Distance, Kind
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import is_sketch, read_samples, refuse_mapped_units
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats
from momentbounds.tables.inputs import ROLES, ReadOptions

_ACROSS_COLUMNS = ("coral", "polynomial", "central-polynomial")


def sketch_comparison(
    p: object, q: object, settings: DistanceSettings, options: ReadOptions
) -> Comparison:
    """Compare a sketch with another, a table or a distribution, on the sketch's map."""
    known = [given_side(value) for value in (p, q)]
    sampled = [index for index, side in enumerate(known) if side is None]
    sources, names = [(p, q)[i] for i in sampled], [ROLES[i] for i in sampled]
    unit_map, samples, notes = read_samples(
        sources, names, options, m=settings.m, support=settings.support
    )
    remaining = iter(samples)
    sides = [side or next(remaining) for side in known]
    common_dimension([len(side.columns) for side in sides])
    if any(known):
        refuse_mapped_units(unit_map)
    measure = partial(_measure, sides, samples[0].columns, unit_map, settings)
    return Comparison(_label(sides[0], p), _label(sides[1], q), samples[0].columns, notes, measure)


def _label(side: Operand | SampleSummary, given: object) -> str:
    if isinstance(side, Operand):
        return side.label
    if side.name in ROLES:
        return "a sketch" if is_sketch(given) else "a sample"
    return os.path.basename(side.name)


def _measure(
    sides: list[Operand | SampleSummary],
    columns: tuple[str, ...],
    unit_map: UnitMap,
    settings: DistanceSettings,
    metric: str,
) -> Distance:
    if metric in _ACROSS_COLUMNS or (metric == "cmd" and settings.cross_moments):
        raise InputError("a sketch holds no moments across columns; pass the table")
    if metric not in ("moment", "cmd"):
        raise InputError("a sketch determines only moment and cmd; pass the table")
    m = settings.m
    fine, coarse = zip(*(_moments(side, unit_map, m, metric) for side in sides), strict=True)
    per_column = {}
    if metric == "moment":
        terms, rough = (np.abs(p - q).sum(axis=1) for p, q in (fine, coarse))
        value, check = float(terms.sum()), float(rough.sum())
        per_column = dict(zip(columns, terms.tolist(), strict=True))
        method = f"l1 distance of {m} Legendre moments on the sketch's map"
    else:
        value, check = cmd(*fine), cmd(*coarse)
        method = f"central moments to order {m} on the sketch's map"
        if any(isinstance(s, SampleSummary) and (s.below + s.above).any() for s in sides):
            method += ", with points clipped to it"
    integrated = any(isinstance(side, Operand) and side.has_density for side in sides)
    kind: Kind = "numerical" if integrated else "exact"
    error = abs(value - check) + 1e-14 * (1 + value) if integrated else 0.0
    method += ", with densities cut to it" * (integrated and metric == "moment")
    return Distance(metric, value, error, kind, method, False, per_column)


def _moments(side: Operand | SampleSummary, unit_map: UnitMap, m: int, metric: str) -> list[Floats]:
    """The moments in mapped units, by a fine and a coarse rule."""
    if isinstance(side, SampleSummary):
        return [side.legendre if metric == "moment" else side.central] * 2
    supports = unit_map.supports
    low, high = np.transpose(supports)
    if (low == high).any():
        raise InputError("the sketch's map of a column is constant; leave it out with `columns=`")
    if metric == "moment":
        return [legendre_moments(law, supports, m) for law in side.laws(0, supports)]
    return [central_moments(rescaled(law, low, high - low), m) for law in side.laws(m)]
