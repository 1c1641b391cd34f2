"""The maximum-entropy density of several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading
from momentbounds.core.result import Result
from momentbounds.maxent.density import MaxEntDensity, Seed, checked_points, generator
from momentbounds.numeric.density_gaps import product_l1
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import panel_rule

_L1_PANELS = 256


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


def _common_masses(p: MaxEntDensity, q: MaxEntDensity) -> tuple[Floats, Floats]:
    tails = 2.0 ** -np.arange(9, 50)
    levels = np.concatenate([np.linspace(0, 1, _L1_PANELS + 1), tails, 1 - tails])
    quantiles = [points[np.isfinite(points)] for points in (p.ppf(levels), q.ppf(levels))]
    even = [np.linspace(points.min(), points.max(), _L1_PANELS + 1) for points in quantiles]
    nodes, weights = panel_rule(np.unique(np.concatenate([*quantiles, *even])), 4)
    p_masses, q_masses = weights * p.pdf(nodes), weights * q.pdf(nodes)
    return p_masses / p_masses.sum(), q_masses / q_masses.sum()
