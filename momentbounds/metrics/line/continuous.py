"""Metrics on the line where at least one side has a density."""

from collections.abc import Callable
from math import inf, sqrt
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.discrete import Discrete, sorted_atoms
from momentbounds.metrics.line.cdf_metrics import CdfGaps
from momentbounds.metrics.line.densities import Density, Estimate, InfiniteError
from momentbounds.metrics.line.density_divergences import (
    DIFFERENT_SUPPORTS,
    DensityRatio,
    singular_part,
)
from momentbounds.metrics.line.density_wasserstein import wasserstein
from momentbounds.numeric import log_integrands
from momentbounds.numeric.divergence_generators import DivergenceGenerator, as_generator
from momentbounds.numeric.floats import Floats


class DensityPair:
    """Two distributions on the line, at least one with a density.

    A side is a frozen continuous SciPy distribution, a `MaxEntDensity` or a one-column `Discrete`.
    Each method returns `(value, error)`. The error is an estimate, not a guarantee, and is usually
    below 1e-8 (relative, for values above 1). The densities are inspected at some thousands of
    points placed by their quantiles, so a feature that lies between those points can be missed.

    Atoms and a density are mutually singular: TV and separation are 1, Hellinger is sqrt(2), and
    KL and chi-square are infinite. After an infinite value, `why_infinite` holds the reason.
    Where convergence cannot be told, the method raises `NumericalError`.

    >>> from scipy import stats
    >>> value, error = DensityPair(stats.norm(0, 1), stats.norm(1, 1)).kl()
    >>> round(value, 9), error < 1e-8
    (0.5, True)
    """

    def __init__(self, p: Any, q: Any) -> None:
        if isinstance(p, Discrete) and isinstance(q, Discrete):
            raise InputError("neither side has a density; compare them as discrete distributions")
        # A side with atoms can go first: the metrics that then use the sides are symmetric.
        first, second = (q, p) if isinstance(q, Discrete) else (p, q)
        self._p = sorted_atoms(first) if isinstance(first, Discrete) else Density(first)
        self._q = Density(second)
        self.why_infinite = ""
        self._gaps = CdfGaps(self._p, self._q)
        self._ratio = DensityRatio(self._p, self._q) if isinstance(self._p, Density) else None

    def kolmogorov(self) -> Estimate:
        """sup |F - G|, taken at the atoms or where the densities cross."""
        return self._gaps.kolmogorov()

    def discrepancy(self) -> Estimate:
        """The largest difference in the mass of a closed interval: the range of F - G."""
        return self._gaps.discrepancy()

    def levy(self) -> Estimate:
        """The least r with F(x - r) - r <= G(x) <= F(x + r) + r for all x, by root finding."""
        return self._gaps.levy()

    def prokhorov(self) -> Estimate:
        """The least r with P(B) <= Q(B widened by r) + r for all B, by root finding.

        For each r the worst B is a union of intervals, found by dynamic programming.
        """
        return self._gaps.prokhorov()

    def wasserstein(self) -> Estimate:
        """The integral of |F - G|, by quadrature, with power-law tails summed to infinity."""
        return self._or_infinite(lambda: wasserstein(self._p, self._q))

    def tv(self) -> Estimate:
        """Half the L1 distance, in [0, 1], from F - G at the crossings of the densities."""
        return self._gaps.tv()

    def hellinger(self) -> Estimate:
        """The root of the integral of (sqrt p - sqrt q)^2, in [0, sqrt 2]."""
        square, error = self._divergence(log_integrands.hellinger_terms)
        if square == inf:
            raise NumericalError("a density is too singular to integrate; use tv or kolmogorov")
        value = sqrt(min(square, 2.0))
        return value, min(sqrt(error), error / value) if value else sqrt(error)

    def separation(self) -> Estimate:
        """sup (1 - p / q) where q > 0: the thesis's countable definition, read for densities."""
        return self._ratio.separation() if self._ratio else (1.0, 0.0)

    def kl(self) -> Estimate:
        """The mean of log(p / q) under p, in nats."""
        return self._divergence(log_integrands.kl_terms)

    def chi2(self) -> Estimate:
        """The integral of (p - q)^2 / q."""
        return self._divergence(log_integrands.chi2_terms)

    def f_divergence(self, f: DivergenceGenerator | Callable[[Floats], Floats]) -> Estimate:
        """The integral of q f(p / q), for a convex `f` with f(1) = 0 that takes arrays.

        Mass where q = 0 counts at the limit of f(t) / t, and mass where p = 0 at that of f at 0.
        """
        value, error = self._divergence(log_integrands.terms_of(as_generator(f)))
        # Unlike the named divergences, f may lose the digits of a ratio near 1.
        return max(value, 0.0), error + 1e-14 * bool(np.isfinite(value))

    def _divergence(self, terms: log_integrands.Terms) -> Estimate:
        if ratio := self._ratio:
            return self._or_infinite(lambda: ratio.divergence(terms))
        return self._or_infinite(lambda: (singular_part(terms, 1.0, 1.0), 0.0))

    def _or_infinite(self, compute: Callable[[], Estimate]) -> Estimate:
        try:
            return compute()
        except InfiniteError as reason:
            self.why_infinite = str(reason)
            for side in self._p, self._q:
                if isinstance(side, Density) and self.why_infinite != DIFFERENT_SUPPORTS:
                    side.require_falling_tails()
            return inf, 0.0
