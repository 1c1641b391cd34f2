"""Fitted densities: their values, quantiles and expectations, and the divergences between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import fsum, inf, log, log1p
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from momentbounds.core.arrays import Floats, as_floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table
from momentbounds.core.validate import checked_options, whole_number
from momentbounds.maxent.constraints import MetMoment, met_table
from momentbounds.maxent.dual import (
    PANEL_NODES,
    legendre_series,
    panel_edges,
    roots_inside,
    series_at,
)
from momentbounds.maxent.refine import PreciseFit
from momentbounds.moments.known import Moments, plain_float
from momentbounds.numeric.divergences import kl_terms, product_l1
from momentbounds.numeric.quadrature import gauss_rule, integrate, panel_rule

FORM = (
    "The density is exp(c_1 eta_1(u) + ... + c_m eta_m(u) - log Z) / (high - low), with "
    "u = (x - low) / (high - low) and eta_j the orthonormal Legendre polynomials on [0, 1]."
)
UNDERFLOW_DEPTH = 750.0
_HIGHEST_MOMENT = 100
_CELLS_PER_PANEL = 16
_CELL_NODES = 7
_QUANTILE_STEPS = 7
_FAINT = 1e-305
_ACCURACY = 1e-7
_L1_PANELS = 256

Seed = int | np.random.Generator | None
Curve = Callable[[Floats], Floats]


class Density(Result):
    """A density of one column, with the methods of SciPy's frozen distributions.

    A subclass gives the log density of u = (x - anchor) / width, and panels on which a Gauss rule
    integrates it. Methods take and give values in the units of `support`, and entropies in nats.
    """

    support: tuple[float, float]

    def _log_density(self, unit: Floats) -> Floats:
        raise NotImplementedError

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        """Panels down to this depth below the peak, or as deep as a moment of this order needs."""
        raise NotImplementedError

    @property
    def _anchor(self) -> float:
        return self.support[0]

    @property
    def _width(self) -> float:
        return self.support[1] - self.support[0]

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log density; minus infinity outside the support."""
        points = as_floats(x, "points")
        inside = self._log_density(self._to_unit(points)) - log(self._width)
        outside = (points < self.support[0]) | (points > self.support[1])
        return np.where(outside, -np.inf, inside)[()]

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._from_left.mass_below(self._to_unit(x))[()]

    def sf(self, x: ArrayLike) -> Floats:
        """1 - cdf, summed from the right so that small tails keep their digits."""
        return self._from_right.mass_below(-self._to_unit(x))[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles at levels q in [0, 1]."""
        levels = _checked_levels(q, "quantile levels")
        return self._quantiles(levels, 1 - levels)[()]

    def isf(self, q: ArrayLike) -> Floats:
        """The points with probability q above them. Small levels keep their digits."""
        levels = _checked_levels(q, "quantile levels")
        return self._quantiles(1 - levels, levels)[()]

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Floats, Floats]:
        """The interval that holds this probability and leaves equal tails."""
        tail = (1 - _checked_levels(confidence, "an interval's probability")) / 2
        return self.ppf(tail), self.isf(tail)

    def mean(self) -> float:
        nodes, masses = self._masses()
        return self._anchor + self._width * float(masses @ nodes)

    def std(self) -> float:
        nodes, masses = self._masses()
        return self._width * float(np.sqrt(masses @ (nodes - masses @ nodes) ** 2))

    def var(self) -> float:
        spread = self.std()
        return spread * spread  # Unlike a power, this overflows to infinity without raising.

    def moment(self, order: int) -> float:
        """The raw moment of an order up to 100."""
        order = whole_number("order", order, 0, _HIGHEST_MOMENT)
        return self._moment_about(Fraction(0), order)

    @checked_options
    def expect(
        self,
        func: Callable[[float], float] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """The integral of func(x) pdf(x) from `lb` to `ub`, as in SciPy.

        It is a numerical estimate, to about ten digits, which can miss a narrow spike of `func`.

        Args:
            func: A function of one number. By default x itself.
            lb: The lower limit, by default the support's. Put the limits at any jump of `func`.
            ub: The upper limit.
            conditional: Divide by the probability between the limits.
        """
        if func is not None and not callable(func):
            raise InputError("`func=` must be a function of one number")
        limits = as_floats([-inf if lb is None else lb, inf if ub is None else ub], "the limits")
        if limits.shape != (2,) or not limits[0] <= limits[1]:
            raise InputError("`lb=` and `ub=` must be numbers, and `lb=` at most `ub=`")
        total, mass = self._integrals(func, *self._to_unit(limits))
        if conditional and not mass > 1e-300:
            raise InputError("there is almost no mass between `lb=` and `ub=` to condition on")
        return total / mass if conditional else total

    def entropy(self) -> float:
        """The differential entropy."""
        nodes, masses = self._masses()
        return log(self._width) - float(masses @ self._log_density(nodes))

    def _to_unit(self, x: ArrayLike) -> Floats:
        inside = np.clip(as_floats(x, "points"), *self.support)
        with np.errstate(over="ignore"):
            return np.asarray((inside - self._anchor) / self._width)

    def _from_unit(self, unit: Floats) -> Floats:
        return np.asarray(np.clip(self._anchor + self._width * unit, *self.support))

    def _quantiles(self, below: Floats, above: Floats) -> Floats:
        unit, upper, (low, high) = np.empty_like(below), below > 0.5, self.support
        unit[~upper] = self._from_left.quantiles(below[~upper])
        unit[upper] = -self._from_right.quantiles(above[upper])
        return np.where(below == 0, low, np.where(above == 0, high, self._from_unit(unit)))

    def _masses(self, order: int = 2) -> tuple[Floats, Floats]:
        """Nodes and probabilities that give the moments up to this order."""
        nodes, weights = panel_rule(self._edges(order), PANEL_NODES + order // 3)
        masses = weights * np.exp(self._log_density(nodes))
        return nodes, masses / masses.sum()

    def _moment_about(self, origin: Fraction, order: int) -> float:
        nodes, masses = self._masses(order)
        points = float(Fraction(self._anchor) - origin) + self._width * nodes
        size = np.abs(points).max()
        scaled = float(masses @ (points / size) ** order)
        with np.errstate(over="ignore"):
            return float(scaled * size ** (order // 2) * size ** (order - order // 2))

    def _integrals(
        self, function: Callable[[float], float] | None, low: float, high: float
    ) -> tuple[float, float]:
        """The integral of function(x) pdf(x), and the mass, where u lies between these limits."""
        edges = self._edges(depth=UNDERFLOW_DEPTH)
        stops_short = low < edges[0] or high > edges[-1]
        if len(edges := np.unique(np.clip(edges, low, high))) < 2:
            return 0.0, 0.0

        def integrands(unit: Floats) -> Floats:
            density, values = np.exp(self._log_density(unit)), np.zeros(len(unit))
            held = density > 0
            points = self._from_unit(unit[held])
            values[held] = points if function is None else _values(function, points)
            return np.stack([values * density, np.abs(values) * density, density])

        integral = integrate(integrands, edges, atol=_FAINT)
        total, size, mass = integral.value
        nodes, weights = integral.rule.nodes, integral.rule.weights
        # What the function gathers just before the density underflows shows whether more follows.
        faint = (self._log_density(nodes) < np.log(_FAINT)) & stops_short & (mass > 1e-250)
        doubt = integral.error[0] + weights[faint] @ integrands(nodes[faint])[1]
        if not doubt <= _ACCURACY * size + _FAINT:
            raise NumericalError(
                "this expectation does not settle: `func=` grows too fast in a tail, or is too "
                "rough; narrow the range with `lb=` and `ub=`"
            )
        return float(total), float(mass)

    def _mirrored_log_density(self, unit: Floats) -> Floats:
        return self._log_density(-unit)

    @cached_property
    def _from_left(self) -> "_Cumulative":
        return _Cumulative(self._log_density, self._edges(depth=UNDERFLOW_DEPTH))

    @cached_property
    def _from_right(self) -> "_Cumulative":
        return _Cumulative(self._mirrored_log_density, -self._edges(depth=UNDERFLOW_DEPTH)[::-1])


class _Cumulative:
    """Masses of cells so small that the density is monotone and nearly flat on each."""

    def __init__(self, log_density: Curve, panels: Floats) -> None:
        """The panels must follow the density down to `UNDERFLOW_DEPTH` below its peak."""
        self._log_density = log_density
        positions = np.arange((len(panels) - 1) * _CELLS_PER_PANEL + 1) / _CELLS_PER_PANEL
        self._edges = np.interp(positions, np.arange(len(panels)), panels)
        masses = self._integral(self._edges[:-1], self._edges[1:])
        self._below = np.concatenate([[0.0], np.cumsum(masses)])

    def mass_below(self, x: Floats) -> Floats:
        x = np.clip(x, self._edges[0], self._edges[-1])
        cell = np.searchsorted(self._edges, x, side="right") - 1
        mass = self._below[cell] + self._integral(self._edges[cell], x)
        return np.asarray(np.minimum(mass / self._below[-1], 1.0))

    def quantiles(self, levels: Floats) -> Floats:
        wanted = levels * self._below[-1]
        cell = np.maximum(np.searchsorted(self._below, wanted) - 1, 0)
        left, right = self._edges[cell], self._edges[cell + 1]
        x, remaining = left, wanted - self._below[cell]
        for _ in range(_QUANTILE_STEPS):
            slope = np.maximum(self._density(x), np.finfo(float).tiny)
            x = np.clip(x + (remaining - self._integral(left, x)) / slope, left, right)
        return np.asarray(x)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Rejection sampling under each cell's higher end, which accepts most proposals."""
        heights, widths = self._density(self._edges), np.diff(self._edges)
        ceilings = np.maximum(heights[:-1], heights[1:])
        chances = ceilings * widths / (ceilings @ widths)
        draws = np.empty(0)
        while (missing := count - len(draws)) > 0:
            cell = rng.choice(len(widths), size=missing, p=chances)
            x = self._edges[cell] + widths[cell] * rng.random(missing)
            accepted = rng.random(missing) * ceilings[cell] <= self._density(x)
            draws = np.concatenate([draws, x[accepted]])
        return draws

    def _density(self, x: Floats) -> Floats:
        return np.exp(self._log_density(x))

    def _integral(self, left: Floats, right: Floats) -> Floats:
        width, total = right - left, np.zeros_like(right)
        for node, weight in zip(*gauss_rule(_CELL_NODES), strict=True):
            total += weight * self._density(left + node * width)
        return width * total


@dataclass(frozen=True, eq=False)
class MaxEntDensity(Density):
    """The density of largest entropy on `support` among those with m given moments.

    With u the point mapped to [0, 1], the log density of u is
    `coefficients . eta(u) - log_partition`, where eta_1..eta_m are the orthonormal Legendre
    polynomials. Methods take and give values in the units of `support`, and entropies in nats.

    `legendre_moments` are the moments asked for, or with chosen orders or errors the fit's own.
    `residual` is the largest error in them or in the total mass, measured on a quadrature rule
    that the solver did not use. `moments` lists those given, in their `basis`, beside the fit's.
    """

    support: tuple[float, float]
    coefficients: Floats
    log_partition: float
    legendre_moments: Floats
    residual: float
    precise: PreciseFit | None = None
    basis: str = "legendre"
    _known: Moments | None = None

    _derived: ClassVar[tuple[str, ...]] = ("moments",)

    def __post_init__(self) -> None:
        self.coefficients.flags.writeable = self.legendre_moments.flags.writeable = False

    @property
    def m(self) -> int:
        return len(self.coefficients)

    @cached_property
    def moments(self) -> tuple[MetMoment, ...]:
        """Empty where `legendre_moments` stand for them, as in a batch or a table's interval."""
        if self._known is None:
            return ()
        orders, (values, errors) = self._known.orders, self._known.values_and_errors()
        if self.basis == "legendre":
            fitted = [float(self.legendre_moments[j - 1]) for j in orders]
        else:
            origin = values[0] * (self.basis == "central")
            fitted = [self._moment_about(origin * (j > 1), j) for j in orders]
        given = map(plain_float, values), map(plain_float, errors)
        return tuple(map(MetMoment, orders, *given, fitted))

    @checked_options
    def rvs(self, size: int | tuple[int, ...] = (), random_state: Seed = None) -> Floats:
        """Independent draws."""
        shape = draw_shape(size)
        draws = self._from_left.draw(int(np.prod(shape)), generator(random_state))
        return self._from_unit(draws).reshape(shape)[()]

    def entropy_gap(self, distribution: Any) -> float:
        """KL(distribution, self), with the distribution cut to the support and renormalised.

        If this density was fitted to that distribution's moments, it equals the difference of
        their entropies. If it was not, it is larger than the distribution's own gap.
        """
        if isinstance(distribution, MaxEntDensity) and distribution.support == self.support:
            return distribution.kl(self)
        return _kl_from_distribution(distribution, self)

    def kl(self, other: "MaxEntDensity") -> float:
        """KL(self, other): never negative, and relatively accurate however close the two are."""
        if self.support[0] < _fitted(other).support[0] or self.support[1] > other.support[1]:
            return inf
        pair = _beside(self, other)
        nodes, weights = panel_rule(pair.edges, PANEL_NODES)
        return float(weights @ kl_terms(*pair.at(nodes))) + pair.outside

    def l1(self, other: "MaxEntDensity") -> float:
        """The integral of the absolute difference, which is twice the total variation."""
        pair = _beside(*sorted([self, _fitted(other)], key=lambda density: density._width))

        def gap(unit: Floats) -> Floats:
            log_p, log_q, log_ratio = pair.at(unit)
            return np.asarray(np.exp(np.maximum(log_p, log_q)) * -np.expm1(-np.abs(log_ratio)))

        edges = np.union1d(
            pair.edges, [] if pair.log_ratio is None else roots_inside(pair.log_ratio)
        )
        inside = integrate(gap, edges, rtol=1e-12, atol=0).value[0] if len(edges) > 1 else 0.0
        return min(2.0, pair.outside + float(inside))

    def report(self) -> list[Block]:
        low, high = self.support
        interval = f"{'[('[low == -inf]}{low:.10g}, {high:.10g}{'])'[high == inf]}"
        return [
            Heading(f"Maximum-entropy density on {interval}, m = {self.m}"),
            Paragraph(
                f"Mean {self.mean():.10g}, standard deviation {self.std():.6g}, "
                f"entropy {self.entropy():.10g} nats, residual {self.residual:.1e}."
            ),
            *([met_table(self.moments, self.basis)] if self.moments else []),
            *self._formula_blocks(),
            *(self.precise.report() if self.precise else []),
        ]

    def _formula_blocks(self) -> list[Block]:
        terms = enumerate(zip(self.legendre_moments, self.coefficients, strict=True), 1)
        rows = [(str(j), f"{moment:.10g}", f"{c:.10g}") for j, (moment, c) in terms]
        return [
            Table(("j", "Legendre moment", "coefficient c_j"), rows, "rrr"),
            Paragraph(f"{FORM} Here log Z = {self.log_partition:.10g}."),
        ]

    def _log_density(self, unit: Floats) -> Floats:
        return series_at(self._series, unit)

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        if order <= 2 and depth is None:
            return self._bulk_edges
        return panel_edges(self.coefficients, UNDERFLOW_DEPTH)

    @cached_property
    def _bulk_edges(self) -> Floats:
        return panel_edges(self.coefficients)

    @cached_property
    def _series(self) -> Floats:
        return legendre_series(self.coefficients, -self.log_partition)


@dataclass(frozen=True, eq=False)
class ProductDensity(Result):
    """The density of largest entropy with given moments in each of d columns.

    It is the product of the columns' own fits, so entropies and KL add over `marginals`
    (Lemma 3.10 of the thesis). Points have the d columns along their last axis.
    """

    marginals: tuple[MaxEntDensity, ...]

    @property
    def residual(self) -> float:
        return max(marginal.residual for marginal in self.marginals)

    def logpdf(self, x: ArrayLike) -> Floats:
        return np.asarray(np.sum([p.logpdf(column) for p, column in self._columns(x)], axis=0))[()]

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability that every column is at most its entry of x."""
        return np.asarray(np.prod([p.cdf(column) for p, column in self._columns(x)], axis=0))[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """Each column's own quantile at its entry of q."""
        return np.stack([p.ppf(column) for p, column in self._columns(q)], axis=-1)

    @checked_options
    def rvs(self, size: int | tuple[int, ...] = (), random_state: Seed = None) -> Floats:
        rng = generator(random_state)
        return np.stack([p.rvs(size, rng) for p in self.marginals], axis=-1)

    def entropy(self) -> float:
        return fsum(p.entropy() for p in self.marginals)

    def entropy_gap(self, distributions: Sequence[Any]) -> float:
        """The gap of independent columns with these distributions; dependence would add to it."""
        if not isinstance(distributions, Sequence) or len(distributions) != len(self.marginals):
            raise InputError(f"give a list of {len(self.marginals)} distributions, one per column")
        return fsum(p.entropy_gap(d) for p, d in zip(self.marginals, distributions, strict=True))

    def kl(self, other: "ProductDensity") -> float:
        return fsum(p.kl(q) for p, q in self._pairs(other))

    def l1(self, other: "ProductDensity") -> float:
        """The integral of the absolute difference: an estimate, to about four digits, if d > 1."""
        pairs = self._pairs(other)
        if len(pairs) == 1:
            return pairs[0][0].l1(pairs[0][1])
        return product_l1([_common_masses(p, q) for p, q in pairs])[0]

    def report(self) -> list[Block]:
        blocks: list[Block] = []
        for index, marginal in enumerate(self.marginals):
            blocks += [Heading(f"Column {index}"), *marginal.report()]
        return blocks

    def _columns(self, x: ArrayLike) -> list[tuple[MaxEntDensity, Floats]]:
        points = checked_points(x, len(self.marginals))
        return [(p, points[..., j]) for j, p in enumerate(self.marginals)]

    def _pairs(self, other: object) -> list[tuple[MaxEntDensity, MaxEntDensity]]:
        if not isinstance(other, ProductDensity) or len(other.marginals) != len(self.marginals):
            raise InputError(f"expected a density fitted to {len(self.marginals)} columns")
        return list(zip(self.marginals, other.marginals, strict=True))


class _Pair(NamedTuple):
    """Two densities p and q in the unit variable of p, where no digits are lost."""

    log_p: Curve
    log_q: Curve
    log_ratio: Floats | None
    """log q - log p as a Legendre series, if they share an interval. Subtracting would cancel."""
    edges: Floats
    """Panels that resolve both on the support that they share."""
    outside: float
    """Their masses off that support."""

    def at(self, unit: Floats) -> tuple[Floats, Floats, Floats]:
        """The arguments of `kl_terms`."""
        log_p, log_q = (np.maximum(side(unit), -1e300) for side in (self.log_p, self.log_q))
        ratio = log_p - log_q if self.log_ratio is None else -series_at(self.log_ratio, unit)
        return log_p, log_q, ratio


def _beside(p: MaxEntDensity, q: MaxEntDensity) -> _Pair:
    low, high = max(p.support[0], q.support[0]), min(p.support[1], q.support[1])
    if p.support == q.support and high - low < inf:
        edges = np.union1d(p._edges(), q._edges())
        return _Pair(p._log_density, q._log_density, _log_ratio(p, q, edges), edges, 0.0)
    shift, ratio = (p._anchor - q._anchor) / q._width, p._width / q._width
    edges = np.union1d(p._edges(q.m), (q._edges(p.m) - shift) / ratio)
    return _Pair(
        p._log_density,
        lambda unit: q._log_density(shift + ratio * unit) + log(ratio),
        None,
        np.unique(np.clip(edges, *p._to_unit([low, max(low, high)]))),
        float(sum(each.cdf(low) + each.sf(high) for each in (p, q))),
    )


def _log_ratio(p: MaxEntDensity, q: MaxEntDensity, edges: Floats) -> Floats:
    """g = log q - log p on one interval, from the differences of the coefficients.

    If it is small, E_p exp(g) = 1 fixes its constant better than two rounded log Z do.
    """
    series = np.array(legendre.legsub(q._series, p._series), dtype=np.float64)
    nodes, weights = panel_rule(edges, PANEL_NODES)
    log_p = p._log_density(nodes)
    weights /= weights @ np.exp(log_p)
    masses = weights * np.exp(log_p)
    if masses @ series_at(series, nodes) > -1e-2:
        series[0] = 0
        series[0] = -masses @ series_at(series, nodes)
        centred = series_at(series, nodes)
        series[0] -= log1p(weights @ kl_terms(log_p, log_p + centred, -centred))
    return series


def _kl_from_distribution(distribution: Any, q: MaxEntDensity) -> float:
    """KL(p, q), where p is a continuous distribution cut to q's support and renormalised."""
    if not all(hasattr(distribution, name) for name in ("logpdf", "cdf", "ppf")):
        raise InputError("an entropy gap needs a continuous distribution, like stats.beta(2, 5)")
    low, high = q.support
    below = float(distribution.cdf(low))
    if not (mass := float(distribution.cdf(high)) - below) > 1e-9:
        raise InputError(f"the distribution has almost no mass on [{low:g}, {high:g}]")
    # Quantiles find p's peaks, and crowd towards its ends, where it may be singular or jump.
    tails, far = 2.0 ** -np.arange(6, 44), mass * 2.0 ** -np.arange(44, 101)
    points = distribution.ppf(below + mass * np.r_[np.linspace(0, 1, 129), tails, 1 - tails])
    left = distribution.ppf(far) if low == -inf else np.full(len(far), low)
    right = distribution.isf(far) if high == inf else np.full(len(far), high)
    edges = np.clip(np.r_[points, left, right, q._from_unit(q._edges())], low, high)

    def integrands(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            log_p, log_q = distribution.logpdf(x) - log(mass), np.maximum(q.logpdf(x), -1e300)
        log_p = np.where(np.isfinite(log_p), log_p, -1e300)
        terms = kl_terms(log_p, log_q)
        # What p still adds in its last 20 halvings shows whether more follows.
        outermost = ((x < left[-20]) | (x > right[-20])) * np.exp(log_p) * np.abs(log_q - log_p)
        return np.stack([terms, np.exp(log_p), outermost])

    integral = integrate(integrands, edges[np.isfinite(edges)])
    gap, found_mass, unsettled = integral.value
    if not max(abs(found_mass - 1), (integral.error[0] + 10 * unsettled) / max(1, gap)) < 1e-6:
        raise NumericalError(
            "the distribution is too singular or too heavy-tailed to integrate its entropy gap, "
            "which may be infinite"
        )
    return float(gap)


def _common_masses(p: MaxEntDensity, q: MaxEntDensity) -> tuple[Floats, Floats]:
    tails = 2.0 ** -np.arange(9, 50)
    levels = np.concatenate([np.linspace(0, 1, _L1_PANELS + 1), tails, 1 - tails])
    quantiles = [points[np.isfinite(points)] for points in (p.ppf(levels), q.ppf(levels))]
    even = [np.linspace(points.min(), points.max(), _L1_PANELS + 1) for points in quantiles]
    nodes, weights = panel_rule(np.unique(np.concatenate([*quantiles, *even])), 4)
    p_masses, q_masses = weights * p.pdf(nodes), weights * q.pdf(nodes)
    return p_masses / p_masses.sum(), q_masses / q_masses.sum()


def _values(function: Callable[[float], float], points: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values = as_floats([function(x) for x in points.tolist()], "the values of `func=`")
    except OverflowError:
        values = np.full(len(points), np.inf)
    if values.shape != points.shape:
        raise InputError("`func=` must give one number for each point")
    if not np.isfinite(values).all():
        raise NumericalError(
            "`func=` overflows or is undefined where the density has mass, so the expectation "
            "may not exist; narrow the range with `lb=` and `ub=`"
        )
    return values


def generator(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError("`random_state=` must be a whole number >= 0 or a Generator") from None


def draw_shape(size: int | tuple[int, ...]) -> list[int]:
    lengths = size if isinstance(size, tuple | list) else [size]
    return [whole_number("size", length, low=0) for length in lengths]


def checked_points(x: ArrayLike, d: int) -> Floats:
    points = as_floats(x, "points")
    if points.shape[-1:] != (d,):
        raise InputError(f"points need {d} columns on their last axis, got {points.shape}")
    return points


def _checked_levels(values: ArrayLike, name: str) -> Floats:
    levels = as_floats(values, name)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise InputError(f"{name} must lie in [0, 1]")
    return levels


def _fitted(other: object) -> MaxEntDensity:
    if not isinstance(other, MaxEntDensity):
        raise InputError(f"expected a density fitted to one column, got {type(other).__name__}")
    return other
