"""Distances between samples and distributions."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Unpack

from momentbounds.api.distance_columns import Columnwise
from momentbounds.api.distance_joint import JOINT
from momentbounds.api.distance_problem import Problem, Settings
from momentbounds.api.distance_result import Distance, Distances
from momentbounds.api.distance_sides import read_sides
from momentbounds.api.inputs import ReadKeywords, ReadOptions
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.validate import one_of
from momentbounds.numeric.legendre import Floats
from momentbounds.numeric.unit_map import Support, column_supports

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

    >>> round(float(distance([0, 1], [0, 0.5, 1], "wasserstein")), 6)
    0.166667
    """
    metric = one_of("metric", metric, _NAMES)
    problem = _problem(p, q, dict(options))
    result = _measure(problem, Columnwise(problem, reuse=False), metric)
    return replace(result, notes=_notes(problem))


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
    problem = _problem(p, q, dict(options))
    columnwise = Columnwise(problem, reuse=True)
    found, skipped = {}, {}
    for name in names:
        try:
            found[name] = _measure(problem, columnwise, name)
        except MomentBoundsError as error:
            skipped[name] = str(error)
    labels = problem.p.label, problem.q.label
    return Distances(*labels, problem.columns, found, skipped, _notes(problem))


def _problem(p: object, q: object, options: dict[str, Any]) -> Problem:
    for name in options:
        one_of("option", name, DistanceKeywords.__annotations__)
    own = {each.name: options.pop(each.name) for each in fields(Settings) if each.name in options}
    settings = Settings(**own)
    problem = Problem(*read_sides(p, q, ReadOptions(**options)), settings)
    if settings.support is not None:
        # A bad support is the caller's mistake, not a reason to skip some metrics.
        column_supports(settings.support, len(problem.columns))
    return problem


def _measure(problem: Problem, columnwise: Columnwise, metric: str) -> Distance:
    return JOINT[metric](problem) if metric in JOINT else columnwise.measure(metric)


def _notes(problem: Problem) -> tuple[str, ...]:
    return tuple(side.note for side in (problem.p, problem.q) if side.note)
