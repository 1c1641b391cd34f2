"""Random pairs of smooth densities on [0, 1], from unrelated ones to ones 1e-13 apart."""

import numpy as np
from numpy.polynomial import Legendre

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule
from momentbounds.numeric.smoothness import Smoothness
from momentbounds.numeric.truncated import UnitDensity

_ENDS = np.array([0.0, 1.0])
_GRID = np.linspace(0, 1, 257)


def random_pair(
    rng: np.random.Generator, *, r: int, degree: int, limits: Smoothness, distance: float
) -> tuple[UnitDensity, UnitDensity]:
    """Two densities whose logs are polynomials of `degree`, smooth to order r within `limits`.

    The second lies `distance` of the way from the first to an unrelated one, so 1 gives an
    independent pair.
    """
    first, other = (_exponent(rng, r, degree, limits) for _ in range(2))
    return _density(first), _density(first + distance * (other - first))


def _exponent(rng: np.random.Generator, r: int, degree: int, limits: Smoothness) -> Floats:
    nodes, weights = gauss_rule(64)
    series = rng.normal(size=degree + 1) * rng.uniform(0.2, 1) ** np.arange(degree + 1)
    size, derivative = np.minimum(rng.uniform(0.01, 2, 2), 0.99)
    # Only the terms from degree r on have an r-th derivative, and its limit leaves them tiny. The
    # others set the range of the exponent, which bounds |log p|.
    norm = np.sqrt(weights @ _polynomial(series).deriv(r)(nodes) ** 2)
    series[r:] *= derivative * limits.derivative / norm
    series[:r] *= size * limits.size / np.ptp(_polynomial(series[:r])(_GRID))
    return series


def _polynomial(series: Floats) -> Legendre:
    return Legendre(series, domain=_ENDS)


def _density(series: Floats) -> UnitDensity:
    nodes, weights = gauss_rule(64)
    normalised = series.copy()
    normalised[0] -= np.log(weights @ np.exp(_polynomial(series)(nodes)))
    return UnitDensity(_polynomial(normalised), _ENDS)
