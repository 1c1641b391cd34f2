"""A test of whether neighbouring rows are alike, as rows drawn at random are not."""

import math

import numpy as np
from scipy.special import gammaincc, ndtr

from momentbounds.core.arrays import Floats, Indices

_REACHES = (1, 2, 4, 8, 16)
_LEVEL = 0.0008  # for each reach; random rows fail one or another about once in 300 times
_LEAST_ROWS = 16


def order_predicts(
    losses: Floats, errors: Floats | None = None, groups: Indices | None = None
) -> bool:
    """Whether neighbouring rows, or groups, have like losses, as in a stretch of time.

    Where misses are rare, the sizes of the errors show it far sooner. Rows that someone has sorted
    by loss have no order left to test.
    """
    known = ~np.isnan(losses)
    series = [values[known] for values in (losses, errors) if values is not None]
    if groups is not None:
        _, first, places = np.unique(groups[known], return_index=True, return_inverse=True)
        means = (np.bincount(places, values) / np.bincount(places) for values in series)
        series = [values[np.argsort(first)] for values in means]
    series = [np.nan_to_num(values) for values in series]
    return not is_sorted(series[-1]) and any(map(neighbours_are_alike, series))


def is_sorted(values: Floats) -> bool:
    """Whether the values only rise or only fall, and are not all the same."""
    steps = np.diff(values)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def neighbours_are_alike(values: Floats) -> bool:
    """Whether the order predicts the values. Rows in a random order seldom fail this test.

    With centred ranks x of variance 1, S is the sum of x_i x_j over the N pairs of rows that are
    at most L apart. In a random order S has a mean of -N / (n - 1) and a variance of about N. It
    is skewed where losses are rare, so its tail is that of a gamma distribution with its third
    moment. Summing over all lags up to L lets a cycle cancel, which does the mean no harm.

    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> neighbours_are_alike(noise), neighbours_are_alike(noise.cumsum())
    (False, True)
    """
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    n = len(values)
    if n < _LEAST_ROWS or len(ties) == 1:
        return False
    ranks = np.cumsum(ties) - ties / 2
    ranks -= n / 2
    ranks /= math.sqrt(ties @ ranks**2 / n)
    x, cubes = ranks[places], float(ties @ ranks**3) / n
    total = pairs = triangles = 0.0
    for lag in range(1, min(_REACHES[-1], n // 4) + 1):
        total += float(x[lag:] @ x[:-lag])
        pairs, triangles = pairs + n - lag, triangles + (n - lag) * (lag - 1)
        if lag in _REACHES:
            score = (total + pairs / (n - 1)) / math.sqrt(pairs)
            if _tail(score, (pairs * cubes**2 + 6 * triangles) / pairs**1.5) < _LEVEL:
                return True
    return False


def _tail(score: float, skewness: float) -> float:
    if skewness < 0.01:
        return float(ndtr(-score))
    shape = 4 / skewness**2
    return float(gammaincc(shape, max(shape + score * math.sqrt(shape), 0)))
