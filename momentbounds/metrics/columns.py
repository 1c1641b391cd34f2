"""The metrics that take one column at a time, and the density models that some of them need."""

import math
from functools import cache
from typing import Any

import numpy as np

from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.wording import first_few
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.discrete import Discrete
from momentbounds.metrics.factors import Factor
from momentbounds.metrics.line.atomic import LinePair
from momentbounds.metrics.line.continuous import DensityPair
from momentbounds.metrics.line.density_divergences import DIFFERENT_SUPPORTS, tails_rule_chi2
from momentbounds.metrics.line.lattice import Lattice, matched_atoms
from momentbounds.metrics.line.zolotarev import zolotarev
from momentbounds.metrics.moment_metrics import legendre_moments
from momentbounds.metrics.problem import Interval, Problem, is_density, listed
from momentbounds.metrics.result import Distance, Kind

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
