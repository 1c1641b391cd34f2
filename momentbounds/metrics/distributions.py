"""Distributions as arguments: SciPy's families, their text and fits, behind one interface."""

import ast
import difflib
import math
import os
import re
import warnings
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.maxent.density import UNDERFLOW_DEPTH, MaxEntDensity, ProductDensity
from momentbounds.maxent.joint_fit import JointDensity, Marginal
from momentbounds.maxent.table_fit import TableFit
from momentbounds.maxent.unbounded_fit import UnboundedDensity
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.known import MAX_ORDER
from momentbounds.numeric.quadrature import Rule, integrate, panel_rule

_CALL = re.compile(r"\s*(?:scipy\.)?(?:stats\.)?([A-Za-z_]\w*)\s*(\(.*\))\s*")
_LONGEST_TEXT = 200
_NEW_NAMES = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf"}
_PROBABILITY_SLACK = 1e-6
_TAILS = 2.0 ** -np.arange(8, 45)
_LANDMARK_LEVELS = np.concatenate([_TAILS, np.arange(1, 128) / 128, 1 - _TAILS])
_PANEL_LEVELS = np.concatenate([np.linspace(1, 0.125, 8), 8.0 ** -np.arange(2, 41)])
_LEAST_MASS = 1e-300
_RADII = 1 << np.arange(4, 21)
_PROBES = np.append(0, 2.0 ** np.arange(53))
LINE = (-math.inf, math.inf)

Interval = tuple[float, float]


class Factor(NamedTuple):
    """Points of shape (n, k), with weights that sum to 1."""

    points: Floats
    weights: Floats


Law = Sequence[Factor]
"""Independent groups of columns: one factor for a sample, or one per column for marginals."""


class Distribution:
    """A fit, or a SciPy distribution of either style, evaluated quietly however far out.

    The methods have the names of SciPy's old style. [`low`, `high`] is the support.
    """

    def __init__(self, given: Any) -> None:
        self.given, self._new_style = given, _is_new_style(type(given))
        ends = given.support if isinstance(given, MaxEntDensity) else self._call("support")
        if np.ndim(ends) > 1:
            name = given if self._new_style else given.dist.name
            raise InputError(
                f"{name} has array parameters; pass a list of one distribution per column"
            )
        self.low, self.high = map(float, ends)

    def __str__(self) -> str:
        """As it would be typed, on one line."""
        if isinstance(self.given, MaxEntDensity):
            return f"a fit of order {self.given.m}"
        if self._new_style:
            return " ".join(str(self.given).split())
        values = [_typed(value) for value in self.given.args]
        values += [f"{name}={_typed(value)}" for name, value in self.given.kwds.items()]
        return f"{self.given.dist.name}({', '.join(values)})"

    @property
    def discrete(self) -> bool:
        if _is_frozen(self.given):
            return isinstance(self.given.dist, stats.rv_discrete)
        return any(base.__name__ == "DiscreteDistribution" for base in type(self.given).__mro__)

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._call("logpdf", x)

    def pdf(self, x: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return np.exp(self.logpdf(x))

    def pmf(self, x: ArrayLike) -> Floats:
        return self._call("pmf", x)

    def logpmf(self, x: ArrayLike) -> Floats:
        return self._call("logpmf", x)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._probabilities("cdf", x)

    def sf(self, x: ArrayLike) -> Floats:
        return self._probabilities("sf", x)

    def ppf(self, levels: ArrayLike) -> Floats:
        return self._quantiles("ppf", levels)

    def isf(self, levels: ArrayLike) -> Floats:
        return self._quantiles("isf", levels)

    def mass_outside(self, low: float, high: float) -> float:
        return float(self.cdf(low) + self.sf(high))

    @cached_property
    def quartiles(self) -> Floats:
        quartiles = self.ppf([0.25, 0.5, 0.75])
        if not 0 < quartiles[2] - quartiles[0] < np.inf:
            raise NumericalError("a distribution is too narrow for floats; centre and rescale it")
        return quartiles

    @property
    def width(self) -> float:
        """The interquartile range."""
        return float(self.quartiles[2] - self.quartiles[0])

    @cached_property
    def landmarks(self) -> Floats:
        """Finite ends, and quantiles out to 6e-14 in each tail: they show where the mass lies."""
        points = np.concatenate([self.quartiles, self.ppf(_LANDMARK_LEVELS), [self.low, self.high]])
        return np.unique(np.clip(points[np.isfinite(points)], self.low, self.high))

    def _quantiles(self, name: str, levels: ArrayLike) -> Floats:
        try:
            return self._call(name, levels)
        except NumericalError:
            if not self._new_style:
                raise
            # SciPy 1.17 means to invert by itself far in a tail, but passes its arguments wrongly.
            return self._call(name, levels, method="inversion")

    def _probabilities(self, name: str, x: ArrayLike) -> Floats:
        values = self._call(name, x)
        if not (np.abs(values - 0.5) <= 0.5 + _PROBABILITY_SLACK).all():
            raise NumericalError(
                f"SciPy's {name} of {self} gives values that are no probabilities; "
                "pass a sample of it"
            )
        return values

    def _call(self, name: str, *arguments: ArrayLike, **options: str) -> Floats:
        method = getattr(self.given, _NEW_NAMES.get(name, name) if self._new_style else name)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return np.asarray(method(*arguments, **options), dtype=np.float64)
        except (ArithmeticError, MemoryError, RuntimeError, TypeError, ValueError) as error:
            raise NumericalError(
                f"SciPy cannot compute the {name} of {self} everywhere; pass a sample of it"
            ) from error


def marginals(value: object, *, discrete: bool = False) -> list[Distribution] | None:
    """The distributions of independent columns that `value` stands for, or None for a sample."""
    if isinstance(value, TableFit):
        raise InputError("a table's fit cannot be compared; pass the table, or the fit's .density")
    if isinstance(value, JointDensity | Marginal):
        raise InputError("a joint fit cannot be compared; pass the table, or rows from its .rvs()")
    if isinstance(value, ProductDensity):
        return list(map(Distribution, value.marginals))
    if isinstance(value, MaxEntDensity):
        return [Distribution(value)]
    if _is_family(value) or (isinstance(value, type) and _is_new_style(value)):
        raise InputError("a SciPy distribution needs its parameters, as in stats.norm(0.5, 0.25)")
    if _is_frozen(value) or _is_new_style(type(value)):
        return [_checked(value, discrete)]
    if isinstance(value, str) and _names_a_family(value) and not os.path.exists(value):
        return [_parsed(value, discrete)]
    if isinstance(value, list | tuple) and value and marginals(value[0], discrete=discrete):
        parts = [marginals(item, discrete=discrete) for item in value]
        if not all(parts):
            raise InputError("a list of marginals must hold only densities, one per column")
        return [marginal for part in parts for marginal in part or []]
    return None


def _is_frozen(value: object) -> bool:
    """Whether this is a distribution in the old style, such as `stats.norm(0, 1)`."""
    return isinstance(value, stats.distributions.rv_frozen)


def _is_new_style(kind: type) -> bool:
    """Whether this is a class like `stats.Normal`. SciPy does not export their common base."""
    return all(hasattr(kind, name) for name in ("icdf", "iccdf", "logpdf", "support"))


def _names_a_family(text: str) -> bool:
    """Whether the text has the form name(...), or is an unfinished one such as "norm"."""
    return _CALL.fullmatch(text) is not None or _is_family(vars(stats).get(text.partition("(")[0]))


def _is_family(value: object) -> bool:
    """Whether this is a SciPy distribution that still lacks its parameters."""
    return isinstance(value, stats.rv_continuous | stats.rv_discrete)


def _parsed(text: str, discrete: bool) -> Distribution:
    """The frozen SciPy distribution that `text` names: a continuous one, unless `discrete`."""
    match = _CALL.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    malformed = InputError(
        f"cannot read {text[:_LONGEST_TEXT]!r} as a distribution; "
        'write a SciPy name with plain numbers, such as "norm(0.5, scale=0.25)"'
    )
    if match is None:
        raise malformed
    family = _family(match[1])
    try:
        call = ast.parse("f" + match[2], mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise malformed
        values = [_number(node) for node in call.args]
        named = {str(word.arg): _number(word.value) for word in call.keywords}
    except (OverflowError, SyntaxError, TypeError, ValueError):
        raise malformed from None
    try:
        return _checked(family(*values, **named), discrete)
    except TypeError:
        scale = "scale=1" if isinstance(family, stats.rv_continuous) else None
        parameters = ", ".join(filter(None, [family.shapes, "loc=0", scale]))
        raise InputError(f"wrong parameters in {text!r}; write {match[1]}({parameters})") from None


def _number(node: ast.expr) -> float:
    """A literal number, or inf with or without a sign."""
    text = ast.unparse(node)
    return float(text if text in ("inf", "+inf", "-inf") else ast.literal_eval(node))


def _family(name: str) -> Any:
    families = {key: value for key, value in vars(stats).items() if _is_family(value)}
    if name not in families:
        close = difflib.get_close_matches(name.lower(), families, n=1)
        advice = f"did you mean {close[0]!r}?" if close else "use a name from scipy.stats"
        raise InputError(f"SciPy has no distribution {name!r}; {advice}")
    return families[name]


def _typed(parameter: Any) -> str:
    return f"[{', '.join(map(_typed, parameter))}]" if np.ndim(parameter) else f"{parameter:.15g}"


def _checked(given: Any, discrete: bool) -> Distribution:
    """The distribution, once it is known to be one valid distribution of a right kind."""
    distribution, frozen = Distribution(given), _is_frozen(given)
    name = given.dist.name if frozen else str(distribution)
    if distribution.discrete and not discrete:
        raise InputError(f"{name} is discrete and has no density; use a continuous distribution")
    if frozen and isinstance(given.dist, type(stats.vonmises)) and np.isinf(given.support()).all():
        raise InputError(f"{name} repeats along the whole line; use vonmises_line, its one turn")
    parameters = [*given.args, *given.kwds.values()] if frozen else []
    # Infinity is a fine parameter for truncnorm or t. Where it is not, it leaves no quartiles.
    usual = all(np.isfinite(np.asarray(value, dtype=np.float64)).all() for value in parameters)
    if not distribution.low <= distribution.high or not (usual or _has_quartiles(distribution)):
        raise InputError(
            f"{distribution} has a parameter out of range; "
            f"see {f'scipy.stats.{name}' if frozen else 'the manual of SciPy'} for the ranges"
        )
    return distribution


def _has_quartiles(distribution: Distribution) -> bool:
    levels = [0.25, 0.75]
    try:
        quartiles = distribution.ppf(levels)
        if distribution.discrete:
            return bool(np.isfinite(distribution.logpmf(quartiles)).all())
        has_density = np.isfinite(distribution.logpdf(quartiles)).all()
        return bool(has_density and np.allclose(distribution.cdf(quartiles), levels))
    except NumericalError:
        return False


def no_mass(cut: Interval) -> InputError:
    return InputError(
        f"a distribution has no mass between {cut[0]:g} and {cut[1]:g}; "
        "pass a `support=` that covers it"
    )


def density_factors(density: Distribution, cut: Interval) -> list[Factor]:
    """A fine and a coarse quadrature of a density, cut to an interval and renormalised.

    The coarse one also stops earlier in the tails, so the two disagree on an infinite moment.
    """
    if isinstance(fit := density.given, MaxEntDensity):
        quantiles = fit.ppf(np.append(_PANEL_LEVELS, 1 - _PANEL_LEVELS))
        if isinstance(fit, UnboundedDensity):
            others = fit.break_points(MAX_ORDER, None if cut == LINE else UNDERFLOW_DEPTH)
        else:
            others = np.linspace(*fit.support, 65)
        edges = np.unique(np.clip(np.append(quantiles[np.isfinite(quantiles)], others), *cut))
        rules = [panel_rule(edges, nodes) for nodes in (16, 10)]
        parts = [[Rule(nodes, weights * fit.pdf(nodes)) for nodes, weights in rules]]
    else:
        low, high = cut
        halves = [
            (density.ppf, float(density.cdf(low)), min(float(density.cdf(high)), 0.5)),
            (density.isf, float(density.sf(high)), min(float(density.sf(low)), 0.5)),
        ]
        # Far quantiles may overflow, but their weights are too small to matter.
        with np.errstate(all="ignore"):
            parts = [_over_levels(*half) for half in halves if half[1] < half[2]]
    if not sum(fine.weights.sum() for fine, _ in parts) > 1e-250:
        raise no_mass(cut)
    joined = (np.hstack(halves) for halves in zip(*parts, strict=True))
    return [Factor(nodes[:, None], weights / weights.sum()) for nodes, weights in joined]


def _over_levels(quantile: Callable[[Floats], Floats], start: float, stop: float) -> list[Rule]:
    """Two rules over quantile levels, where a pole of the density is harmless."""
    breaks = start + (stop - start) * _PANEL_LEVELS
    values = quantile(breaks)
    breaks = breaks[np.isfinite(values)]
    centre, scale = values[0], abs(values[4] - values[0]) or 1.0
    integral = integrate(lambda u: np.arctan((quantile(u) - centre) / scale), breaks, atol=1e-12)
    fine, coarse = integral.rule, integral.coarse_rule
    near = coarse.nodes - start > (stop - start) * _PANEL_LEVELS[len(breaks) - 1] ** 0.85
    return [
        Rule(quantile(fine.nodes), fine.weights),
        Rule(quantile(coarse.nodes[near]), coarse.weights[near]),
    ]


def has_moments(fine: Factor, coarse: Factor, order: int) -> bool:
    """Whether two quadratures of a density agree on its absolute moment of this order."""
    centre = fine.points[fine.weights.argmax()]
    scale = fine.weights @ np.abs(fine.points - centre)
    with np.errstate(all="ignore"):
        first, second = (w @ np.abs((x - centre) / scale) ** order for x, w in (fine, coarse))
        return bool(np.abs(second / first - 1) < 1e-4)


class Lattice(Discrete):
    """A discrete distribution, listed as far as floating point holds its masses.

    SciPy is asked only at whole numbers, since it misses the points that `loc=0.1` has rounded.
    """

    def __init__(self, distribution: Distribution) -> None:
        self._unshifted, shift = _without_shift(distribution)
        # In decimal, so that shifts of 0.1 and 1.1 give the same points.
        whole, fraction = divmod(Fraction(repr(shift)), 1)
        self._whole, self._fraction = float(whole), float(fraction)
        own = getattr(getattr(distribution.given, "dist", None), "xk", None)
        steps = _steps(self._unshifted) if own is None else np.asarray(own, dtype=np.float64)
        masses = self._unshifted.pmf(steps)
        if not abs(masses.sum() - 1) < 1e-8:
            raise NumericalError(
                f"the masses of {distribution} do not add up to 1; "
                "pass its points and weights as a Discrete"
            )
        kept = masses > (_LEAST_MASS if own is None else 0)
        super().__init__(self._placed(steps[kept]), masses[kept])
        if (np.diff(self.points) == 0).any():
            raise NumericalError(f"floats cannot tell the points of {distribution} apart; shift it")
        # A family has mass all over its support, unless it is degenerate like bernoulli(0).
        self.complete = own is not None or kept.sum() == 1
        ends = np.array([self._unshifted.low, self._unshifted.high])
        self.low, self.high = map(float, self._placed(ends))

    def log_masses(self, points: Floats) -> Floats:
        """Minus infinity only where there is no mass. One that underflows is merely very low."""
        steps = np.rint(points - self._whole - self._fraction)
        held = (self._placed(steps) == points) & (points >= self.low) & (points <= self.high)
        logs = np.full(len(points), -np.inf)
        logs[held] = np.fmax(self._unshifted.logpmf(steps[held]), 2 * math.log(_LEAST_MASS))
        return logs

    def beyond(self, points: Floats) -> Floats:
        """Its own ends, and its points just outside the range of `points`."""
        steps = np.rint(np.array([points.min(), points.max()]) - self._whole - self._fraction)
        return np.append(self._placed(steps + np.array([-1, 1])), [self.low, self.high])

    def _placed(self, steps: Floats) -> Floats:
        return steps + self._whole + self._fraction


def _without_shift(distribution: Distribution) -> tuple[Distribution, float]:
    given = distribution.given
    if not _is_frozen(given):
        return distribution, 0.0
    named, count = dict(given.kwds), given.dist.numargs
    shift = named.pop("loc", given.args[count] if len(given.args) > count else 0)
    return Distribution(given.dist(*given.args[:count], **named)), float(shift)


def _steps(distribution: Distribution) -> Floats:
    too_wide = InputError(
        f"{distribution} spreads over more than two million points; "
        "pass a sample of it, or its main points as a Discrete"
    )
    # SciPy finds some medians by adding up masses, which never ends for a heavy tail.
    low = distribution.low
    held = _PROBES[distribution.pmf((low if np.isfinite(low) else 0) + _PROBES) > _LEAST_MASS]
    if len(held) and np.ptp(held) > 2 * _RADII[-1]:
        raise too_wide
    median = float(distribution.ppf(0.5))
    radii = _RADII[
        distribution.pmf(median - _RADII) + distribution.pmf(median + _RADII) < _LEAST_MASS
    ]
    if not len(radii):
        raise too_wide
    return median + np.arange(-radii[0], radii[0] + 1.0)


def matched_atoms(p: Discrete, q: Discrete) -> list[tuple[Discrete, Discrete]]:
    """Both sides on common points, with the tails followed far and less far.

    A point where one mass underflows is left out of both, lest it be taken for an empty cell. A
    point that only one side can reach is kept, however small its mass.
    """
    lattices = [side for side in (p, q) if isinstance(side, Lattice) and not side.complete]
    points = np.append(p.points, q.points)
    for _ in range(2):  # first out to the ends of both supports, then one step past them
        points = np.unique(np.concatenate([points, *(side.beyond(points) for side in lattices)]))
        points = points[np.isfinite(points)]
    logs = np.stack([_log_masses(side, points) for side in (p, q)])
    alone = (logs == -np.inf).any(axis=0)
    masses = np.where(logs == -np.inf, 0.0, np.maximum(np.exp(logs), _LEAST_MASS))
    pairs = []
    for floor in (_LEAST_MASS, math.sqrt(_LEAST_MASS)):
        kept = alone | (logs > math.log(floor)).all(axis=0)
        if masses[:, ~kept].sum() > 1e-12:
            raise NumericalError("one side has mass where the other's underflows; use tv instead")
        first, second = (Discrete(points[kept], row[kept]) for row in masses)
        pairs.append((first, second))
    return pairs


def _log_masses(side: Discrete, points: Floats) -> Floats:
    if isinstance(side, Lattice) and not side.complete:
        return side.log_masses(points)
    cells = np.searchsorted(points, side.points.ravel())
    with np.errstate(divide="ignore"):
        return np.log(np.bincount(cells, side.masses, len(points)))
