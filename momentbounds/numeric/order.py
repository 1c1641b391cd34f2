"""A test of whether neighbouring rows are alike, as rows drawn at random are not."""

import math

import numpy as np
from scipy.special import gammaincc, ndtr, ndtri

from momentbounds.core.arrays import Floats, Indices

_LEVEL = 0.0008  # Random rows fail one test or another under 1% of the time.
#: Each reach, and its level. The far ones see many series that take turns, as machines by the hour.
_REACHES = dict.fromkeys((1, 2, 4, 8, 16), _LEVEL) | dict.fromkeys((64, 256), _LEVEL / 4)
_LEAST_ROWS = 16
_ENOUGH_GROUPS = 100  # With fewer, consecutive days often pass for random ones.


def order_predicts(
    losses: Floats, errors: Floats | None = None, groups: Indices | None = None
) -> bool:
    """Whether neighbouring rows, or groups, have like losses, as in a stretch of time.

    Where misses are rare, the sizes of the errors show it far sooner. Rows that someone has sorted
    by loss have no order left to test. A few groups that are each a series count as one too.
    """
    known = ~np.isnan(losses)
    series = [np.nan_to_num(values[known]) for values in (losses, errors) if values is not None]
    if groups is None:
        return not is_sorted(series[-1]) and any(map(neighbours_are_alike, series))
    _, first, places = np.unique(groups[known], return_index=True, return_inverse=True)
    sizes = np.bincount(places)
    means = [(np.bincount(places, values) / sizes)[np.argsort(first)] for values in series]
    if is_sorted(series[-1]) or is_sorted(means[-1]):
        return False
    too_few_to_tell = len(sizes) < _ENOUGH_GROUPS and _groups_are_series(series[-1], places)
    return too_few_to_tell or any(map(neighbours_are_alike, means))


def _groups_are_series(values: Floats, groups: Indices) -> bool:
    """Whether rows are more like the next in their group than like its others, as hours are."""
    order = np.argsort(groups, kind="stable")
    ranks, groups = np.searchsorted(np.unique(values), values[order]), groups[order]
    x = ranks - (np.bincount(groups, ranks) / np.bincount(groups))[groups]
    products = (x[1:] * x[:-1])[groups[1:] == groups[:-1]]
    return bool(products.sum() > -ndtri(_LEVEL) * np.linalg.norm(products))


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
    sums = np.r_[0, np.cumsum(x)]
    for reach, level in _REACHES.items():
        if 4 * reach > n:
            break
        lags = np.arange(1.0, reach + 1)
        pairs, triangles = float(np.sum(n - lags)), float((n - lags) @ (lags - 1))
        total = float(x @ (sums[:-1] - np.r_[np.zeros(reach), sums[: n - reach]]))
        score = (total + pairs / (n - 1)) / math.sqrt(pairs)
        if _tail(score, (pairs * cubes**2 + 6 * triangles) / pairs**1.5) < level:
            return True
    return False


def _tail(score: float, skewness: float) -> float:
    if skewness < 0.01:
        return float(ndtr(-score))
    shape = 4 / skewness**2
    return float(gammaincc(shape, max(shape + score * math.sqrt(shape), 0)))
