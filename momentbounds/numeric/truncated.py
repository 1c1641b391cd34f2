"""Continuous distributions cut to a support, renormalised and rescaled to [0, 1]."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.maxent.density import MaxEntDensity

_TAILS = np.array([1e-15, 1e-9, 1e-5, 1e-2, 0.15, 0.5])


@dataclass(frozen=True)
class UnitDensity:
    """A density on [0, 1], with break points that show a quadrature where its mass lies."""

    logpdf: Callable[[Floats], Floats]
    breaks: Floats


def truncate(distribution: Any, support: tuple[float, float]) -> UnitDensity:
    """Cut a frozen continuous SciPy distribution, or a fitted density, to `support`."""
    low, high = support
    width = high - low
    fitted = isinstance(distribution, MaxEntDensity)
    tail, quantile = distribution.cdf, distribution.ppf
    # Far in the upper tail the CDF has rounded to 1; the survival function keeps its digits.
    if not fitted and distribution.cdf(low) > 0.5:
        tail, quantile = distribution.sf, distribution.isf
    start, stop = sorted(tail(np.array(support, dtype=np.float64)))
    mass = stop - start
    if not mass > 1e-290:
        raise InputError(
            f"a distribution has no mass between {low:g} and {high:g}; "
            "pass a `support=` that covers it"
        )
    with np.errstate(all="ignore"):
        inner = quantile(np.concatenate([start + mass * _TAILS, stop - mass * _TAILS[:-1]]))
    own = distribution.support if fitted else distribution.support()
    ends = np.append((np.array(own) - low) / width, [0, 1])
    inner = (inner - low) / width
    # A break just beside an end would leave a singularity at that end between two floats.
    breaks = np.append(ends, inner[np.abs(inner[:, None] - ends).min(axis=1) > 1e-6])
    shift = np.log(width) - np.log(mass)
    logpdf = partial(_cut_logpdf, distribution, low, high, shift)  # A closure would not pickle.
    return UnitDensity(logpdf, np.unique(breaks[(breaks >= 0) & (breaks <= 1)]))


def _cut_logpdf(distribution: Any, low: float, high: float, shift: float, x: Floats) -> Floats:
    points = np.clip(low + (high - low) * x, low, high)
    with np.errstate(all="ignore"):
        return np.asarray(distribution.logpdf(points) + shift, dtype=np.float64)
