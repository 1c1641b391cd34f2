"""`distance` and `distances`, and the metrics that take one column at a time."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from functools import cache, partial
from typing import Any, Unpack

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.result import first_few
from momentbounds.core.validate import checked_options, no_effect, one_of
from momentbounds.maxent.column import fit_column
from momentbounds.metrics.atomic import LinePair
from momentbounds.metrics.continuous import DensityPair, MixedPair
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.metrics.distributions import (
    Distribution,
    Factor,
    Interval,
    Lattice,
    matched_atoms,
)
from momentbounds.metrics.joint import JOINT, legendre_moments
from momentbounds.metrics.problem import Distance, Distances, DistanceSettings, Kind, Problem
from momentbounds.metrics.zolotarev import zolotarev
from momentbounds.moments.unit_map import SupportLike
from momentbounds.numeric.divergences import DivergenceGenerator, chi2_terms, terms_of
from momentbounds.numeric.quadrature import Estimate, InfiniteError, panel_rule
from momentbounds.tables.options import ReadKeywords, ReadOptions

_OF_RATIOS = ("separation", "kl", "chi2", "f-divergence")
_OF_DENSITIES = ("tv", "hellinger", *_OF_RATIOS)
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
_STRAY_ROWS = 5
#: Metrics that do not depend on a column's units, and so can rank columns. The steadiest are first.
_UNIT_FREE = ("kolmogorov", "discrepancy", "tv", "hellinger", "moment", "kl", "chi2", "separation")
_LEADING_COLUMNS = 5

_Pair = LinePair | MixedPair | DensityPair
_PairOf = Callable[[int, bool], _Pair]
"""From a column's index, and whether samples are modelled, to the pair that is measured."""


class DistanceKeywords(ReadKeywords, total=False):
    m: int
    support: SupportLike | None
    density: str
    bins: int
    kernel: str
    bandwidth: float | None
    degree: int
    cross_moments: bool
    f: Callable[[Floats], Floats] | DivergenceGenerator | None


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
    problem, notes = _read(p, q, [metric], dict(options))
    found = _measure(problem, metric, partial(_pair, problem))
    return replace(found, notes=_moved_most([found]) + notes)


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
    problem, notes = _read(p, q, names, dict(options))
    pair_of = cache(partial(_pair, problem))  # the metrics share sorted points and fits
    found, skipped = {}, {}
    for name in names:
        try:
            found[name] = _measure(problem, name, pair_of)
        except MomentBoundsError as error:
            skipped[name] = str(error)
    notes = _moved_most(found.values()) + notes
    return Distances(problem.p.label, problem.q.label, problem.columns, found, skipped, notes)


def _moved_most(found: Collection[Distance]) -> tuple[str, ...]:
    """A remark that names the leading columns of a wide table. Further metrics break ties."""
    split = {each.metric: each.per_column for each in found if each.per_column}
    metrics = [name for name in _UNIT_FREE if name in split] or list(split)[:1]
    if not metrics or len(values := split[metrics[0]]) <= _LEADING_COLUMNS:
        return ()
    ranked = sorted(values, key=lambda name: [-split[metric][name] for metric in metrics])
    leaders = [f"{name} ({values[name]:.3g})" for name in ranked[:_LEADING_COLUMNS] if values[name]]
    by = metrics[0] + " in each column's own units" * (metrics[0] not in _UNIT_FREE)
    return (
        f"Of {len(values):,} columns, these moved most by {by}: {', '.join(leaders) or 'none'}.",
    )


def _read(
    p: object, q: object, metrics: Collection[str], options: dict[str, Any]
) -> tuple[Problem, tuple[str, ...]]:
    """The problem, and its notes with a remark on each option that none of the metrics uses."""
    own = options.keys() & {each.name for each in fields(DistanceSettings)}
    settings = DistanceSettings(**{name: options.pop(name) for name in own})
    problem = Problem.read(p, q, settings, ReadOptions(**options))
    # What will be computed: the metrics, with the density model and the kernel that they need.
    work, notes, sides = set(metrics), problem.notes, (problem.p, problem.q)
    can_model = any(s.is_sample for s in sides) and all(s.is_sample or s.has_density for s in sides)
    if can_model and work & {*_OF_DENSITIES}:
        work.add(settings.density)
    if "mmd" in work:
        work.add(f"{settings.kernel} kernel")
    for name, (users, words) in _USED_BY.items():
        if work.isdisjoint(users):
            given = {name: getattr(settings, name)}
            notes += no_effect(DistanceSettings, f"it is for {words}", **given)
    return problem, notes


def _measure(problem: Problem, metric: str, pair_of: _PairOf) -> Distance:
    if problem.sketched:
        _refuse_beyond_sketch(problem, metric)
    if metric in JOINT:
        return JOINT[metric](problem)
    if metric == "f-divergence" and problem.settings.f is None:
        raise InputError("f-divergence needs its function: pass f to momentbounds.distance")
    found, reasons, several = {}, [], len(problem.columns) > 1
    for j, name in enumerate(problem.columns):
        try:
            found[name] = _of_column(problem, metric, j, pair_of)
        except InfiniteError as reason:
            found[name] = math.inf, 0.0
            reasons.append(str(reason))
        except MomentBoundsError as error:
            raise type(error)(f"column {name!r}: " * several + str(error)) from None
    per_column = {name: float(value) for name, (value, _) in found.items()}
    kind, method = _method(problem, metric)
    if reasons:
        method += f"; infinite because {', or '.join(dict.fromkeys(reasons))}"
    if metric == "chi2" and problem.settings.density == "maxent":
        values = enumerate(per_column.items())
        if ruled := [name for j, (name, chi2) in values if _tails_rule(problem, j, chi2)]:
            where = f" in {first_few(ruled, 3)}" * several
            method += f"; unreliable{where}: mostly from tails with almost no rows"
    largest = max(per_column.values())
    # Another column's error matters only if it could lift that column above the largest.
    worst = max(float(e + (v - largest)) for v, e in found.values()) if largest < math.inf else 0.0
    kind = "numerical" if kind == "exact" and worst else kind
    return Distance(metric, largest, worst, kind, method, several, per_column)


def _refuse_beyond_sketch(problem: Problem, metric: str) -> None:
    crossed = metric == "cmd" and problem.settings.cross_moments
    if crossed or metric in ("coral", "polynomial", "central-polynomial"):
        raise InputError("a sketch holds no moments across columns; pass the table")
    if metric not in ("moment", "cmd"):
        raise InputError("a sketch determines only moment and cmd; pass the table")
    constant = any(low == high for low, high in filter(None, problem.supports))
    if constant and (problem.p.columns or problem.q.columns):
        raise InputError("the sketch's map of a column is constant; leave it out with `columns=`")


def _method(problem: Problem, metric: str) -> tuple[Kind, str]:
    settings, of_densities = problem.settings, metric in _OF_DENSITIES
    if any(_modelled(problem, metric, j) for j in range(len(problem.columns))):
        model = f"maximum-entropy fits, m = {settings.m}"
        if settings.density == "histogram":
            model = f"histograms, {settings.bins} equal bins"
        return "estimated", f"{model}, on {problem.support_text()}"
    if metric == "zolotarev":
        return "numerical", "search over the characteristic functions"
    if problem.has_density:
        return "numerical", f"from the {'densities' if of_densities else 'distribution functions'}"
    empirical = "empirical " * (problem.p.is_sample or problem.q.is_sample)
    return "exact", f"from the {empirical}{'masses' if of_densities else 'distribution functions'}"


def _modelled(problem: Problem, metric: str, j: int) -> bool:
    """Whether a sample needs a density. Against atoms, it is taken as atoms too."""
    p, q = problem.p, problem.q
    return (
        metric in _OF_DENSITIES
        and problem.settings.density != "atoms"
        and (p.is_sample or q.is_sample)
        and all(side.is_sample or isinstance(side.columns[j], Distribution) for side in (p, q))
    )


def _of_column(problem: Problem, metric: str, j: int, pair_of: _PairOf) -> Estimate:
    def value(pair: _Pair) -> Estimate:
        f = problem.settings.f if metric == "f-divergence" else None
        result = getattr(pair, metric)() if f is None else pair.f_divergence(terms_of(f))
        found, error = result if isinstance(result, tuple) else (result, 0.0)
        if math.isnan(found + error):
            raise NumericalError(f"{metric} cannot be computed in floating point; rescale the pair")
        if found == math.inf:
            raise NumericalError(f"{metric} is finite, but overflows in floating point; use tv")
        return found, error

    sides = problem.p.columns[j], problem.q.columns[j]
    if metric == "zolotarev":
        return zolotarev(*sides)
    kinds = set(map(type, sides))
    if metric in _OF_RATIOS and Lattice in kinds and Distribution not in kinds:
        far, near = (value(LinePair(*pair))[0] for pair in matched_atoms(*sides))
        if not math.isclose(far, near, rel_tol=1e-8, abs_tol=1e-14):
            raise NumericalError(
                f"{metric} is decided in tails beyond floating point, and may be "
                f"{'1' if metric == 'separation' else 'infinite'}; use tv or hellinger"
            )
        return far, abs(far - near)
    return value(pair_of(j, _modelled(problem, metric, j)))


def _pair(problem: Problem, j: int, modelled: bool) -> _Pair:
    p, q = _models(problem, j) if modelled else (problem.p.columns[j], problem.q.columns[j])
    if isinstance(p, Discrete):
        return LinePair(p, q) if isinstance(q, Discrete) else MixedPair(sorted_atoms(p), q)
    return MixedPair(sorted_atoms(q), p) if isinstance(q, Discrete) else DensityPair(p, q)


def _models(problem: Problem, j: int) -> list[Any]:
    """Column j of both sides, with samples replaced by models of their densities."""
    sides, settings = (problem.p.columns[j], problem.q.columns[j]), problem.settings
    support = problem.supports[j]
    assert support is not None, "a sample is bounded"
    problem.refuse_points_outside(j)
    if settings.density == "histogram":
        return [_histogram(side, support, settings.bins) for side in sides]
    return [_fit(x, support, settings.m) if isinstance(x, Discrete) else x for x in sides]


def _fit(sample: Discrete, support: Interval, m: int) -> Distribution:
    advice = "set `density=` to histogram or atoms"
    if np.ptp(sample.points) == 0:
        raise InputError(f"a sample is constant, so it has no density; {advice}")
    if max(map(abs, support)) > 1e300:
        raise NumericalError(f"a fit cannot reach beyond 1e300; rescale the pair, or {advice}")
    moments = legendre_moments([Factor(sample.points[:, None], sample.masses)], [support], m)
    try:
        return Distribution(fit_column(moments[0].tolist(), "legendre", support))
    except (ImpossibleMomentsError, NumericalError) as error:
        raise type(error)(
            f"a sample has too few distinct values, or is too narrow, for a fit of order {m}; "
            f"lower `m=`, or {advice}"
        ) from None


def _histogram(column: Discrete | Distribution, support: Interval, bins: int) -> Discrete:
    """Masses of equal cells, of which the outer two also take what lies beyond the support."""
    inner = np.linspace(*support, bins + 1)[1:-1]
    if isinstance(column, Distribution):
        # Each tail is taken from its own end, so that a far cell does not round to empty.
        below = np.concatenate([[0], column.cdf(inner), [1]])
        above = np.concatenate([[1], column.sf(inner), [0]])
        masses = np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)
    else:
        masses = np.bincount(np.searchsorted(inner, column.points, "right"), minlength=bins)
    return Discrete(np.arange(bins), masses)


def _tails_rule(problem: Problem, j: int, chi2: float) -> bool:
    """Whether most of a large chi2 between fits arises beyond some sample's five outermost rows.

    A value above the number of rows counts too: no cell that holds a row is that thin.
    """
    if chi2 <= 1 or not _modelled(problem, "chi2", j):
        return False
    samples = [np.sort(side.columns[j].points) for side in (problem.p, problem.q) if side.is_sample]
    low = max(rows[:_STRAY_ROWS][-1] for rows in samples)
    high = min(rows[-_STRAY_ROWS:][0] for rows in samples)
    if chi2 > max(map(len, samples)) or low >= high:
        return True
    (p, q), (nodes, weights) = _models(problem, j), panel_rule(np.linspace(low, high, 257), 8)
    with np.errstate(all="ignore"):
        return bool(np.nansum(weights * chi2_terms(p.logpdf(nodes), q.logpdf(nodes))) < chi2 / 2)
