"""Distances between samples and distributions."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack

from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.validate import one_of
from momentbounds.metrics.columns import Columnwise
from momentbounds.metrics.joint import JOINT
from momentbounds.metrics.problem import Comparison, Problem, Settings, read_sides
from momentbounds.metrics.result import Distance, Distances
from momentbounds.metrics.sketched import sketch_comparison
from momentbounds.moments.samples import is_sketch
from momentbounds.moments.unit_map import Support, column_supports
from momentbounds.numeric.floats import Floats
from momentbounds.tables.inputs import ReadKeywords, ReadOptions

_STANDARD = (
    *("kolmogorov", "discrepancy", "levy", "prokhorov", "wasserstein", "tv", "hellinger"),
    *("separation", "kl", "chi2", "zolotarev", "moment", "cmd", "mmd", "coral"),
)
_NAMES = (*_STANDARD, "polynomial", "central-polynomial", "f-divergence")


class DistanceKeywords(ReadKeywords, total=False):
    m: int
    support: Support | None
    density: str
    bins: int
    kernel: str
    bandwidth: float | None
    degree: int
    cross_moments: bool
    f: Callable[[Floats], Floats] | None


def distance(p: object, q: object, metric: str, **options: Unpack[DistanceKeywords]) -> Distance:
    """One distance from p to q.

    Each is a sample (an array, a frame or a path), a `Discrete`, a frozen SciPy distribution or
    its text, a fitted density, or a list of distributions, one per independent column.

    kolmogorov, discrepancy, levy, prokhorov, wasserstein, zolotarev, tv, hellinger, separation,
    kl, chi2 and f-divergence (with `f`) go column by column, and give the largest value. Those
    from tv on replace a sample by a `density` model: "maxent" (the default, of order `m`),
    "histogram" (20 `bins`) or "atoms". kl and chi2 have q in the denominator.

    moment and cmd (order `m`, 5 by default; cmd with `cross_moments` if asked), coral, polynomial
    and central-polynomial (`degree` 2 by default) and mmd take the columns together. mmd's `kernel`
    is "gaussian" (the default, with a `bandwidth`), "linear" or "polynomial" (with a `degree`).

    `support` serves moment, cmd and the density models. It defaults to the pooled range.
    A sketch or its path gives moment and cmd, on the sketch's map.

    >>> round(float(distance([0, 1], [0, 0.5, 1], "wasserstein")), 6)
    0.166667
    """
    metric = one_of("metric", metric, _NAMES)
    pair = _comparison(p, q, dict(options), reuse=False)
    return replace(pair.measure(metric), notes=pair.notes)


def distances(
    p: object, q: object, metrics: Sequence[str] | None = None, **options: Unpack[DistanceKeywords]
) -> Distances:
    """The listed metrics, or the fifteen standard ones, with the options of `distance`.

    A metric that cannot be computed is listed in `skipped` with the reason.

    >>> distances([0, 1], [0, 2], ["kolmogorov", "tv"])["kolmogorov"].value
    0.5
    """
    wanted = _STANDARD if metrics is None else [metrics] if isinstance(metrics, str) else metrics
    names = dict.fromkeys(one_of("metric", name, _NAMES) for name in wanted)
    if not names:
        raise InputError("the list of metrics is empty; name some, or leave it out to get all")
    pair = _comparison(p, q, dict(options), reuse=True)
    found, skipped = {}, {}
    for name in names:
        try:
            found[name] = pair.measure(name)
        except MomentBoundsError as error:
            skipped[name] = str(error)
    return Distances(pair.source, pair.target, pair.columns, found, skipped, pair.notes)


def _comparison(p: object, q: object, options: dict[str, Any], *, reuse: bool) -> Comparison:
    for name in options:
        one_of("option", name, DistanceKeywords.__annotations__)
    own = {each.name: options.pop(each.name) for each in fields(Settings) if each.name in options}
    settings = Settings(**own)
    if is_sketch(p) or is_sketch(q):
        return sketch_comparison(p, q, settings, ReadOptions(**options))
    problem = Problem(*read_sides(p, q, ReadOptions(**options)), settings)
    if settings.support is not None:
        # A bad support is the caller's mistake, not a reason to skip some metrics.
        column_supports(settings.support, len(problem.columns))
    notes = tuple(side.note for side in (problem.p, problem.q) if side.note)
    measure = partial(_measure, problem, Columnwise(problem, reuse=reuse))
    return Comparison(problem.p.label, problem.q.label, problem.columns, notes, measure)


def _measure(problem: Problem, columnwise: Columnwise, metric: str) -> Distance:
    return JOINT[metric](problem) if metric in JOINT else columnwise.measure(metric)
