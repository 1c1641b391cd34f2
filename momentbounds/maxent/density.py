"""A fitted density on one interval: its values, distribution function, quantiles and draws."""

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Paragraph, Table
from momentbounds.core.result import Result
from momentbounds.core.validate import whole_number
from momentbounds.maxent import divergences
from momentbounds.maxent.constraints import MetMoment, met_table
from momentbounds.maxent.mesh import PANEL_NODES, legendre_series, panel_edges, series_at
from momentbounds.maxent.refine import PreciseFit
from momentbounds.numeric.floats import Floats, as_floats
from momentbounds.numeric.legendre import gauss_rule, panel_rule

_UNDERFLOW_DEPTH = 750.0
_CELLS_PER_PANEL = 16
_CELL_NODES = 7
_QUANTILE_STEPS = 7


class Cumulative:
    """Masses of cells so small that the density is monotone and nearly flat on each."""

    def __init__(self, coefficients: Floats, log_partition: float) -> None:
        self._series = legendre_series(coefficients, -log_partition)
        panels = panel_edges(coefficients, _UNDERFLOW_DEPTH)
        positions = np.arange((len(panels) - 1) * _CELLS_PER_PANEL + 1) / _CELLS_PER_PANEL
        self._edges = np.interp(positions, np.arange(len(panels)), panels)
        masses = self._integral(self._edges[:-1], self._edges[1:])
        self._below = np.concatenate([[0.0], np.cumsum(masses)])

    def mass_below(self, x: Floats) -> Floats:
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
        return np.exp(series_at(self._series, x))

    def _integral(self, left: Floats, right: Floats) -> Floats:
        width, total = right - left, np.zeros_like(right)
        for node, weight in zip(*gauss_rule(_CELL_NODES), strict=True):
            total += weight * self._density(left + node * width)
        return width * total


Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False)
class MaxEntDensity(Result):
    """The density of largest entropy on `support` among those with m given moments.

    With u the point mapped to [0, 1], the log density of u is
    `coefficients . eta(u) - log_partition`, where eta_1..eta_m are the orthonormal Legendre
    polynomials. Methods take and give values in the units of `support`, and entropies in nats.

    `legendre_moments` are the moments asked for. `residual` is the largest error in them or in
    the total mass, measured on a quadrature rule that the solver did not use. With chosen
    orders or errors, `legendre_moments` are the fit's own, and `moments` lists each one that was
    asked for, in its `basis`, beside the fit's.
    """

    support: tuple[float, float]
    coefficients: Floats
    log_partition: float
    legendre_moments: Floats
    residual: float
    precise: PreciseFit | None = None
    moments: tuple[MetMoment, ...] = ()
    basis: str = "legendre"

    def __post_init__(self) -> None:
        self.coefficients.flags.writeable = self.legendre_moments.flags.writeable = False

    @property
    def m(self) -> int:
        return len(self.coefficients)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log density; minus infinity outside the support."""
        points = as_floats(x, "points")
        inside = series_at(self._series, self._to_unit(points)) - log(self._width)
        outside = (points < self.support[0]) | (points > self.support[1])
        return np.where(outside, -np.inf, inside)[()]

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._from_left.mass_below(self._to_unit(x))[()]

    def sf(self, x: ArrayLike) -> Floats:
        """1 - cdf, summed from the right so that small tails keep their digits."""
        return self._from_right.mass_below(1 - self._to_unit(x))[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles at levels q in [0, 1]."""
        levels = as_floats(q, "quantile levels")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError("quantile levels must lie in [0, 1]")
        unit, upper = np.empty_like(levels), levels > 0.5
        unit[~upper] = self._from_left.quantiles(levels[~upper])
        unit[upper] = 1 - self._from_right.quantiles(1 - levels[upper])
        return self._from_unit(unit)[()]

    @checked_options
    def rvs(self, size: int | tuple[int, ...] = (), random_state: Seed = None) -> Floats:
        """Independent draws."""
        lengths = size if isinstance(size, tuple | list) else [size]
        shape = [whole_number("size", length, low=0) for length in lengths]
        draws = self._from_left.draw(int(np.prod(shape)), generator(random_state))
        return self._from_unit(draws).reshape(shape)[()]

    def mean(self) -> float:
        nodes, masses = self._masses()
        return self.support[0] + self._width * float(masses @ nodes)

    def std(self) -> float:
        nodes, masses = self._masses()
        return self._width * float(np.sqrt(masses @ (nodes - masses @ nodes) ** 2))

    def entropy(self) -> float:
        """The differential entropy."""
        nodes, masses = self._masses()
        return log(self._width) - float(masses @ series_at(self._series, nodes))

    def entropy_gap(self, distribution: Any) -> float:
        """KL(distribution, self), with the distribution cut to the support and renormalised.

        If this density was fitted to that distribution's moments, it equals the difference of
        their entropies. If it was not, it is larger than the distribution's own gap.
        """
        if isinstance(distribution, MaxEntDensity) and distribution.support == self.support:
            return distribution.kl(self)
        return divergences.kl_from_distribution(distribution, self._shape)

    def kl(self, other: "MaxEntDensity") -> float:
        """KL(self, other): never negative, and relatively accurate however close the two are."""
        return divergences.kl(self._shape, _shape_of(other))

    def l1(self, other: "MaxEntDensity") -> float:
        """The integral of the absolute difference, which is twice the total variation."""
        return divergences.l1(self._shape, _shape_of(other))

    def report(self) -> list[Block]:
        low, high = self.support
        rows = [
            (str(j), f"{moment:.10g}", f"{coefficient:.10g}")
            for j, (moment, coefficient) in enumerate(
                zip(self.legendre_moments, self.coefficients, strict=True), 1
            )
        ]
        return [
            Heading(f"Maximum-entropy density on [{low:.10g}, {high:.10g}], m = {self.m}"),
            Paragraph(
                f"Mean {self.mean():.10g}, standard deviation {self.std():.6g}, "
                f"entropy {self.entropy():.10g} nats, residual {self.residual:.1e}."
            ),
            *([met_table(self.moments, self.basis)] if self.moments else []),
            Table(("j", "Legendre moment", "coefficient c_j"), rows, "rrr"),
            Paragraph(f"{FORM} Here log Z = {self.log_partition:.10g}."),
            *(self.precise.report() if self.precise else []),
        ]

    @property
    def _width(self) -> float:
        return self.support[1] - self.support[0]

    def _to_unit(self, x: ArrayLike) -> Floats:
        inside = np.clip(as_floats(x, "points"), *self.support)
        return np.asarray((inside - self.support[0]) / self._width)

    def _from_unit(self, unit: Floats) -> Floats:
        low, high = self.support
        return np.where(unit < 0.5, low + self._width * unit, high - self._width * (1 - unit))

    def _masses(self) -> tuple[Floats, Floats]:
        nodes, weights = panel_rule(self._shape.edges, PANEL_NODES)
        masses = weights * np.exp(series_at(self._series, nodes))
        return nodes, masses / masses.sum()

    @cached_property
    def _series(self) -> Floats:
        return legendre_series(self.coefficients, -self.log_partition)

    @cached_property
    def _shape(self) -> divergences.Shape:
        return divergences.Shape(self._series, panel_edges(self.coefficients), self.support)

    @cached_property
    def _from_left(self) -> Cumulative:
        return Cumulative(self.coefficients, self.log_partition)

    @cached_property
    def _from_right(self) -> Cumulative:
        mirror = (-1.0) ** np.arange(1, self.m + 1)
        return Cumulative(self.coefficients * mirror, self.log_partition)


FORM = (
    "The density is exp(c_1 eta_1(u) + ... + c_m eta_m(u) - log Z) / (high - low), with "
    "u = (x - low) / (high - low) and eta_j the orthonormal Legendre polynomials on [0, 1]."
)


def generator(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError("`random_state=` must be a whole number >= 0 or a Generator") from None


def _shape_of(other: object) -> divergences.Shape:
    if not isinstance(other, MaxEntDensity):
        raise InputError(f"expected a density fitted to one column, got {type(other).__name__}")
    return other._shape
