"""One view of SciPy distributions and fitted densities, for the metrics that compare them."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.numeric.floats import Floats

Estimate = tuple[float, float]
"""A value and its absolute error."""

_TAILS = 2.0 ** -np.arange(8, 45)
_LEVELS = np.concatenate([_TAILS, np.arange(1, 128) / 128, 1 - _TAILS])


class InfiniteError(ArithmeticError):
    """A distance is infinite. The message is the reason, and completes "infinite because"."""


class Density:
    """A distribution on the line with a density, evaluated quietly however far out."""

    def __init__(self, distribution: Any) -> None:
        if not all(hasattr(distribution, name) for name in ("logpdf", "cdf", "sf", "ppf")):
            raise InputError("expected a continuous distribution, such as stats.norm(0, 1)")
        self._distribution = distribution
        fitted = isinstance(distribution, MaxEntDensity)
        ends = np.asarray(distribution.support if fitted else distribution.support())
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise InputError("a distribution has invalid parameters; give one valid value for each")
        self.low, self.high = float(ends[0]), float(ends[1])
        self.quartiles = _quietly(distribution.ppf, [0.25, 0.5, 0.75])
        self.width = float(self.quartiles[2] - self.quartiles[0])
        if not 0 < self.width < np.inf:
            raise NumericalError("a distribution is too narrow for floats; centre and rescale it")

    def require_usual_scale(self) -> None:
        """Integrals follow tails and poles over a hundred decades, which floats must still hold."""
        if not 1e-100 < self.width < 1e100:
            raise NumericalError(
                f"a distribution of width {self.width:.0e} is too extreme to integrate; rescale it"
            )

    def require_falling_tails(self) -> None:
        """Some of SciPy's densities stick at a floor far out, which would mimic a heavy tail."""
        reach = min(self.width * 2.0**200, 1e300)
        if (self.pdf(self.quartiles[1] + np.array([-reach, reach])) > 2 / reach).any():
            raise NumericalError("a density stops falling far in its tail; use tv or kolmogorov")

    def logpdf(self, x: ArrayLike) -> Floats:
        return _quietly(self._distribution.logpdf, x)

    def pdf(self, x: ArrayLike) -> Floats:
        return _quietly(lambda points: np.exp(self.logpdf(points)), x)

    def cdf(self, x: ArrayLike) -> Floats:
        return _probabilities(self._distribution.cdf, x)

    def sf(self, x: ArrayLike) -> Floats:
        return _probabilities(self._distribution.sf, x)

    def ppf(self, levels: ArrayLike) -> Floats:
        return _quietly(self._distribution.ppf, levels)

    def mass_outside(self, low: float, high: float) -> float:
        return float(self.cdf(low) + self.sf(high))

    @cached_property
    def landmarks(self) -> Floats:
        """Finite ends, and quantiles out to 6e-14 in each tail: they show where the mass lies."""
        points = np.append(self.ppf(_LEVELS), [self.low, self.high])
        return np.unique(np.clip(points[np.isfinite(points)], self.low, self.high))


def subdivide(edges: Floats, parts: int) -> Floats:
    """Cut each gap between sorted `edges` into equal parts."""
    inner = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(parts) / parts)
    return np.unique(np.append(inner, edges[-1]))


def _quietly(function: Callable[[ArrayLike], ArrayLike], x: ArrayLike) -> Floats:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return np.asarray(function(x), dtype=np.float64)


def _probabilities(function: Callable[[ArrayLike], ArrayLike], x: ArrayLike) -> Floats:
    values = _quietly(function, x)
    if np.isnan(values).any():
        raise NumericalError("a distribution function returned NaN; check its parameters")
    return values
