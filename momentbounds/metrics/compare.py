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
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.atomic import LinePair
from momentbounds.metrics.continuous import DIFFERENT_SUPPORTS, DensityPair, tails_rule_chi2
from momentbounds.metrics.discrete import Discrete
from momentbounds.metrics.distributions import Factor, Lattice, matched_atoms
from momentbounds.metrics.joint import JOINT, legendre_moments, sketch_comparison
from momentbounds.metrics.problem import (
    Comparison,
    Distance,
    Distances,
    DistanceSettings,
    Interval,
    Kind,
    Problem,
    given_side,
    is_density,
    listed,
    read_sides,
)
from momentbounds.metrics.zolotarev import zolotarev
from momentbounds.moments.samples import is_sketch
from momentbounds.moments.unit_map import SupportLike, column_supports
from momentbounds.tables.options import ReadKeywords, ReadOptions

_OF_RATIOS = ("separation", "kl", "chi2", "f-divergence")
OF_DENSITIES = ("tv", "hellinger", *_OF_RATIOS)
_Pair = LinePair | DensityPair


class Columnwise:
    """Measures each column, sharing sorted points and fits between metrics."""

    def __init__(self, problem: Problem, *, reuse: bool) -> None:
        self._problem = problem
        self._reasons: list[str] = []  # for the infinite values of the metric in hand
        self._pair = cache(self._new_pair) if reuse else self._new_pair

    def measure(self, metric: str) -> Distance:
        problem = self._problem
        if metric == "f-divergence" and problem.settings.f is None:
            raise InputError("f-divergence needs its function: pass f to momentbounds.distance")
        self._reasons = []
        results, several = [], len(problem.columns) > 1
        for j, name in enumerate(problem.columns):
            try:
                results.append(self._column(metric, j))
            except MomentBoundsError as error:
                raise type(error)(f"column {name!r}: " * several + str(error)) from None
        per_column = {name: float(v) for name, (v, _) in zip(problem.columns, results, strict=True)}
        kind, method = self._method(metric)
        if self._reasons:
            method += f"; infinite because {', or '.join(dict.fromkeys(self._reasons))}"
        if metric == "chi2" and problem.settings.density == "maxent":
            method += self._tail_warning(per_column)
        largest = max(per_column.values())
        # Another column's error matters only if it could lift that column above the largest.
        worst = max(float(e + (v - largest)) for v, e in results) if largest < math.inf else 0.0
        if kind == "exact" and worst:
            kind = "numerical"
        return Distance(metric, largest, worst, kind, method, several, per_column)

    def _sides(self, j: int) -> tuple[Any, Any]:
        return self._problem.p.columns[j], self._problem.q.columns[j]

    def _modelled(self, metric: str, j: int) -> bool:
        """Whether a sample needs a density. Against atoms, it is taken as atoms too."""
        p, q = self._problem.p, self._problem.q
        return (
            metric in OF_DENSITIES
            and self._problem.settings.density != "atoms"
            and (p.is_sample or q.is_sample)
            and all(side.is_sample or is_density(side.columns[j]) for side in (p, q))
        )

    def _method(self, metric: str) -> tuple[Kind, str]:
        problem, settings = self._problem, self._problem.settings
        if any(self._modelled(metric, j) for j in range(len(problem.columns))):
            model = f"maximum-entropy fits, m = {settings.m}"
            if settings.density == "histogram":
                model = f"histograms, {settings.bins} equal bins"
            return "estimated", f"{model}, on {problem.support_text()}"
        if metric == "zolotarev":
            return "numerical", "search over the characteristic functions"
        subject = "masses" if metric in OF_DENSITIES else "distribution functions"
        if problem.p.has_density or problem.q.has_density:
            return "numerical", f"from the {subject.replace('masses', 'densities')}"
        return (
            "exact",
            f"from the {'empirical ' * (problem.p.is_sample or problem.q.is_sample)}{subject}",
        )

    def _tail_warning(self, chi2: dict[str, float]) -> str:
        """Names the columns whose chi2 is large only because the fits' tails differ."""
        ruled = []
        for j, (name, value) in enumerate(chi2.items()):
            if value > 1 and self._modelled("chi2", j):
                samples = [side.points for side in self._sides(j) if not is_density(side)]
                if tails_rule_chi2(value, *self._compared(j, modelled=True), samples):
                    ruled.append(name)
        if not ruled:
            return ""
        where = f" in {first_few(ruled, 3)}" * (len(chi2) > 1)
        return f"; unreliable{where}: mostly from tails with almost no rows"

    def _column(self, metric: str, j: int) -> tuple[float, float]:
        sides = self._sides(j)
        if metric == "zolotarev":
            return zolotarev(*map(listed, sides))
        kinds = set(map(type, sides))
        if metric in _OF_RATIOS and Lattice in kinds and kinds <= {Lattice, Discrete}:
            far, near = (self._call(metric, LinePair(*pair))[0] for pair in matched_atoms(*sides))
            if not math.isclose(far, near, rel_tol=1e-8, abs_tol=1e-14):
                raise NumericalError(
                    f"{metric} is decided in tails beyond floating point, and may be "
                    f"{'1' if metric == 'separation' else 'infinite'}; use tv or hellinger"
                )
            return far, 0.0 if far == near else abs(far - near)
        return self._call(metric, self._pair(j, self._modelled(metric, j)))

    def _call(self, metric: str, pair: _Pair) -> tuple[float, float]:
        arguments = [self._problem.settings.f] if metric == "f-divergence" else []
        result = getattr(pair, metric.replace("-", "_"))(*arguments)
        value, error = (result, 0.0) if isinstance(pair, LinePair) else result
        if math.isnan(value + error):
            raise NumericalError(f"{metric} cannot be computed in floating point; rescale the pair")
        if value == math.inf:
            self._reasons.append(_why_infinite(metric, pair))
        return value, error

    def _new_pair(self, j: int, modelled: bool) -> _Pair:
        p, q = self._compared(j, modelled=modelled)
        return DensityPair(p, q) if is_density(p) or is_density(q) else LinePair(p, q)

    def _compared(self, j: int, *, modelled: bool) -> tuple[Any, Any]:
        p, q = map(listed, self._sides(j))
        settings, support = self._problem.settings, self._problem.supports[j]
        if modelled:
            assert support is not None, "a sample is bounded"
            self._problem.refuse_points_outside(j)
            if settings.density == "histogram":
                p, q = (_histogram(side, support, settings.bins) for side in (p, q))
            else:
                p, q = (x if is_density(x) else _fit(x, support, settings.m) for x in (p, q))
        return p, q


def _why_infinite(metric: str, pair: _Pair) -> str:
    if isinstance(pair, DensityPair):
        return pair.why_infinite
    lacking = pair.q_lacks_atoms or (metric == "f-divergence" and pair.p_lacks_atoms)
    if metric == "wasserstein" or not lacking:
        raise NumericalError(f"{metric} is finite, but overflows in floating point; use tv")
    return DIFFERENT_SUPPORTS


def _fit(sample: Discrete, support: Interval, m: int) -> MaxEntDensity:
    advice = "set `density=` to histogram or atoms"
    if np.ptp(sample.points) == 0:
        raise InputError(f"a sample is constant, so it has no density; {advice}")
    if max(map(abs, support)) > 1e300:
        raise NumericalError(f"a fit cannot reach beyond 1e300; rescale the pair, or {advice}")
    moments = legendre_moments([Factor(sample.points[:, None], sample.masses)], [support], m)
    try:
        return fit_column(moments[0].tolist(), "legendre", support)
    except (ImpossibleMomentsError, NumericalError) as error:
        raise type(error)(
            f"a sample has too few distinct values, or is too narrow, for a fit of order {m}; "
            f"lower `m=`, or {advice}"
        ) from None


def _histogram(column: Any, support: Interval, bins: int) -> Discrete:
    """Masses of equal cells, of which the outer two also take what lies beyond the support."""
    inner = np.linspace(*support, bins + 1)[1:-1]
    if is_density(column):
        # Each tail is taken from its own end, so that a far cell does not round to empty.
        below = np.concatenate([[0], column.cdf(inner), [1]])
        above = np.concatenate([[1], column.sf(inner), [0]])
        masses = np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)
    else:
        masses = np.bincount(np.searchsorted(inner, column.points, "right"), minlength=bins)
    return Discrete(np.arange(bins), masses)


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
    support: SupportLike | None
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
