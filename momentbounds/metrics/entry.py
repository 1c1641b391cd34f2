"""Distances between samples and distributions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack

from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import one_of
from momentbounds.metrics.columns import OF_DENSITIES, Columnwise
from momentbounds.metrics.joint import JOINT
from momentbounds.metrics.problem import (
    Comparison,
    DistanceSettings,
    Problem,
    given_side,
    read_sides,
)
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
#: For each option, the metrics, density models and kernels that use it, and the same in words.
_USED_BY = {
    "m": ({"moment", "cmd", "maxent"}, "moment, cmd and the maxent model of a sample"),
    "support": ({"moment", "cmd", "maxent", "histogram"}, "moment, cmd and a sample's density"),
    "density": ({"maxent", "histogram", "atoms"}, "metrics that need a sample's density"),
    "bins": ({"histogram"}, "the histogram model of a sample"),
    "kernel": ({"mmd"}, "mmd"),
    "bandwidth": ({"gaussian kernel"}, "mmd with the gaussian kernel"),
    "degree": (
        {"polynomial", "central-polynomial", "polynomial kernel"},
        "polynomial, central-polynomial and mmd with the polynomial kernel",
    ),
    "cross_moments": ({"cmd"}, "cmd"),
    "f": ({"f-divergence"}, "f-divergence"),
}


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


@checked_options
def distance(p: object, q: object, metric: str, **options: Unpack[DistanceKeywords]) -> Distance:
    """One distance from p to q.

    These metrics measure each column alone and give the largest value: kolmogorov, discrepancy,
    levy, prokhorov, wasserstein, zolotarev, tv, hellinger, separation, kl, chi2 and f-divergence.
    The last six compare densities, so they replace a sample by a model of its density. kl and chi2
    have q in the denominator. These metrics take all columns together: moment, cmd, mmd, coral,
    polynomial and central-polynomial.

    The result's `kind` says whether the value is exact, numerical or estimated. Its `error` never
    covers sampling error. An option that the metric does not use gets a remark.

    Args:
        p, q: Each is a sample (an array, a data frame or a path), a `Discrete`, a frozen SciPy
            distribution or its text, a fitted density, or a list of distributions, one per
            independent column. A sketch or its path will do for moment and cmd, which are then
            measured after the sketch's map to [0, 1].
        metric: One of the names above.
        m: The highest moment order of moment, cmd and the "maxent" model; 5 by default.
        support: One (low, high), or one per column. moment and cmd rescale it to [0, 1], and the
            density models live on it. All but cmd refuse points outside it. By default it is the
            range of p and q together.
        density: The model of a sample: "maxent" (the default, a maximum-entropy fit), "histogram",
            or "atoms", which leaves the sample as point masses.
        bins: The number of cells of the "histogram" model; 20 by default.
        kernel: The kernel of mmd: "gaussian" (the default), "linear" or "polynomial".
        bandwidth: The width of the "gaussian" kernel; by default the spread of p and q together.
        degree: The degree of the two polynomial metrics and the "polynomial" kernel; 2 by default.
        cross_moments: Whether cmd also compares the moments of products of columns.
        f: The function of f-divergence: convex with f(1) = 0, or a `DivergenceGenerator`.
        **options: How tables are read, such as `columns`. `fit` describes these options.

    >>> round(float(distance([0, 1], [0, 0.5, 1], "wasserstein")), 6)
    0.166667
    """
    metric = one_of("metric", metric, _NAMES)
    pair = _comparison(p, q, [metric], dict(options), reuse=False)
    return replace(pair.measure(metric), notes=pair.notes)


@checked_options
def distances(
    p: object, q: object, metrics: Sequence[str] | None = None, **options: Unpack[DistanceKeywords]
) -> Distances:
    """Several distances from p to q, which are read only once.

    A metric that cannot be computed raises no error: `skipped` lists it with the reason.

    Args:
        p, q: Samples or distributions, as in `distance`.
        metrics: Names of metrics. By default, all but polynomial, central-polynomial and
            f-divergence.
        **options: Those of `distance`. One that none of the metrics uses gets a remark.

    >>> distances([0, 1], [0, 2], ["kolmogorov", "tv"])["kolmogorov"].value
    0.5
    """
    wanted = _STANDARD if metrics is None else [metrics] if isinstance(metrics, str) else metrics
    names = dict.fromkeys(one_of("metric", name, _NAMES) for name in wanted)
    if not names:
        raise InputError("the list of metrics is empty; name some, or leave it out to get all")
    pair = _comparison(p, q, names, dict(options), reuse=True)
    found, skipped = {}, {}
    for name in names:
        try:
            found[name] = pair.measure(name)
        except MomentBoundsError as error:
            skipped[name] = str(error)
    return Distances(pair.source, pair.target, pair.columns, found, skipped, pair.notes)


def _comparison(
    p: object, q: object, metrics: Collection[str], options: dict[str, Any], *, reuse: bool
) -> Comparison:
    """Read p and q. `reuse` keeps sorted points and fitted densities for the next metric."""
    own = {
        each.name: options.pop(each.name)
        for each in fields(DistanceSettings)
        if each.name in options
    }
    settings, reading = DistanceSettings(**own), ReadOptions(**options)
    if is_sketch(p) or is_sketch(q):
        pair = sketch_comparison(p, q, settings, reading)
        tables = [each for each in (p, q) if not is_sketch(each) and given_side(each) is None]
        unused = _unused(settings, metrics, can_model=False) + reading.unused(tables)
        return replace(pair, notes=pair.notes + unused)
    problem = Problem(*read_sides(p, q, reading), settings)
    if settings.support is not None:
        # A bad support is the caller's mistake, not a reason to skip some metrics.
        column_supports(settings.support, len(problem.columns))
    sides = problem.p, problem.q
    tables = [given for given, side in zip((p, q), sides, strict=True) if side.is_sample]
    # A sample that is compared with a discrete distribution is taken as it is, without a model.
    can_model = bool(tables) and all(side.is_sample or side.has_density for side in sides)
    notes = tuple(side.note for side in sides if side.note)
    notes += _unused(settings, metrics, can_model=can_model) + reading.unused(tables)
    measure = partial(_measure, problem, Columnwise(problem, reuse=reuse))
    return Comparison(problem.p.label, problem.q.label, problem.columns, notes, measure)


def _unused(
    settings: DistanceSettings, metrics: Collection[str], *, can_model: bool
) -> tuple[str, ...]:
    """A remark on each option that none of these metrics looks at."""
    # What will be computed: the metrics, with the density model and the kernel that they need.
    work = set(metrics)
    if can_model and work & {*OF_DENSITIES}:
        work.add(settings.density)
    if "mmd" in work:
        work.add(f"{settings.kernel} kernel")
    remarks: tuple[str, ...] = ()
    for name, (users, words) in _USED_BY.items():
        if work.isdisjoint(users):
            remarks += no_effect(
                DistanceSettings, f"it is for {words}", **{name: getattr(settings, name)}
            )
    return remarks


def _measure(problem: Problem, columnwise: Columnwise, metric: str) -> Distance:
    return JOINT[metric](problem) if metric in JOINT else columnwise.measure(metric)
