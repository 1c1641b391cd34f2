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


def raised_first(b: float, nats: float) -> float:
    """The largest a with kl(a, b) <= nats: the most that E_P can be if E_Q = b, KL(P, Q) <= nats.

    >>> round(raised_first(0.01, 0.01), 4)
    0.027
    """
    return b if nats == 0 else crossing(lambda a: coin_kl(a, b) > nats, b, 1.0)[1]


def raised_second(a: float, nats: float) -> float:
    """The largest b with kl(a, b) <= nats: the most that E_Q can be if E_P = a."""
    return a if nats == 0 else crossing(lambda b: coin_kl(a, b) > nats, a, 1.0)[1]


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
