"""Steps 1 and 3 of ScITSM: from time steps to knots, and back."""

import numpy as np
from scipy.interpolate import splev, splrep

from momentbounds.numeric.floats import Floats


def mean_curves(series: Floats, knots: Floats, smoothing: float) -> Floats:
    """Cubic smoothing splines through one domain's means, as (features, knots).

    Each may miss the means by `smoothing` times the squared error that noise puts into them.
    """
    rows, features, steps = series.shape
    means = series.mean(axis=0)
    curves = np.empty((features, len(knots)))
    for feature, mean in enumerate(means):
        level, size = mean.mean(), np.ptp(mean) or 1.0
        # Second differences keep the noise, at six times its variance, and drop the smooth
        # differences between series, which do not make their mean rough.
        jitter = np.diff((series[:, feature] - mean) / size, n=2)
        allowance = smoothing * steps * np.mean(jitter**2) / (6 * max(rows - 1, 1))
        # With full_output FITPACK does not warn when it only comes near the allowance.
        spline, *_ = splrep(np.arange(steps), (mean - level) / size, s=allowance, full_output=True)
        curves[feature] = level + size * splev(knots, spline)
    return curves


def connection(knots: int, steps: int, window: int, gamma: float) -> Floats:
    """The (knots, steps) matrix that takes corrections at the knots to every step (Eq. 5.7)."""
    matrix = np.zeros((knots, steps))
    for step in range(steps):
        # Whole numbers decide exactly whether a step lies on a knot.
        below, remainder = divmod(step * (knots - 1), steps - 1)
        above = below + (remainder > 0)
        for depth in range(min(window, below + 1, knots - above)):
            left, right = below - depth, above + depth
            share = (depth + remainder / (steps - 1)) / max(right - left, 1)
            matrix[left, step] += gamma**depth * (1 - share)
            matrix[right, step] += gamma**depth * share
    matrix /= matrix.sum(axis=0)
    return matrix
