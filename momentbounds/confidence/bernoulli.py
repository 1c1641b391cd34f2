"""The KL divergence between two coins, and its inverses rounded to the safe side."""

import math
from collections.abc import Callable

_ROUNDING = 1e-14


def coin_kl(a: float, b: float) -> float:
    """KL(Bernoulli(a), Bernoulli(b)), rounded down."""
    terms = _term(a, b, a - b), _term(1 - a, 1 - b, b - a)
    if math.inf in terms:
        return math.inf
    return max(0.0, sum(terms) - _ROUNDING * sum(map(abs, terms)))


def largest_mean_under_p(under_q: float, nats: float) -> float:
    """The most that a value in [0, 1] can average under P, given Q's mean and KL(P, Q) <= nats.

    >>> round(largest_mean_under_p(0.01, 0.01), 4)
    0.027
    """
    if nats == 0:
        return under_q
    return crossing(lambda mean: coin_kl(mean, under_q) > nats, under_q, 1.0)[1]


def largest_mean_under_q(under_p: float, nats: float) -> float:
    """The most that a value in [0, 1] can average under Q, given P's mean and KL(P, Q) <= nats."""
    if nats == 0:
        return under_p
    return crossing(lambda mean: coin_kl(under_p, mean) > nats, under_p, 1.0)[1]


def crossing(passed: Callable[[float], bool], low: float, high: float) -> tuple[float, float]:
    """The neighbouring floats between which `passed` turns true. The ends are never tried."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if passed(middle) else (middle, high)
    return low, high


def _term(x: float, y: float, difference: float) -> float:
    if x == 0:
        return 0.0
    if y == 0:
        return math.inf
    if abs(difference) < y / 2:
        return x * math.log1p(difference / y)
    # Two logarithms of tiny numbers would cancel, so they serve only where the ratio overflows.
    return x * (math.log(x / y) if x / y < math.inf else math.log(x) - math.log(y))
