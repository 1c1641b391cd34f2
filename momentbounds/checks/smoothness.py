"""The size and the derivatives of a log density on [0, 1], from its Chebyshev series."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.fft import dct

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule

_DEGREES = (32, 128, 512)
_NOISE = 16 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Smoothness:
    """Upper estimates of sup |log p| and of the L2 norm of its r-th derivative.

    `derivative` is infinite when no series converges: at a kink, a jump, a zero or a pole.
    """

    size: float
    derivative: float


def smoothness(logpdf: Callable[[Floats], Floats], r: int, probes: Floats) -> Smoothness:
    """Measure log p. The series must also match it at `probes`, which expose narrow features."""
    probed = logpdf(probes)
    for degree in _DEGREES:
        values = logpdf((1 + np.cos(np.linspace(0, np.pi, degree + 1))) / 2)
        size = float(np.abs(np.concatenate([values, probed])).max())
        if not math.isfinite(size):
            return Smoothness(math.inf, math.inf)
        if size == 0:
            return Smoothness(0.0, 0.0)
        series = dct(values, type=1) / degree
        series[[0, -1]] /= 2
        noise = _NOISE * max(size, 1)
        series = chebyshev.chebtrim(series, noise)
        if series.size > degree * 3 // 4:
            continue
        if np.abs(chebyshev.chebval(2 * probes - 1, series) - probed).max() < 1e4 * noise:
            # The first terms that drowned in rounding noise weigh most in a derivative.
            hidden = np.append(np.zeros(series.size + 1), 2 * noise)
            derivative = _derivative_norm(series, r) + _derivative_norm(hidden, r)
            return Smoothness(_supremum(series) + 1e4 * noise, derivative)
    return Smoothness(size, math.inf)


def _supremum(series: Floats) -> float:
    turning = chebyshev.chebroots(chebyshev.chebder(series)).real
    candidates = np.append(np.clip(turning, -1, 1), [-1, 1])
    return float(np.abs(chebyshev.chebval(candidates, series)).max())


def _derivative_norm(series: Floats, r: int) -> float:
    nodes, weights = gauss_rule(series.size)
    values = chebyshev.chebval(2 * nodes - 1, chebyshev.chebder(series, r, scl=2))
    return math.sqrt(weights @ values**2)
