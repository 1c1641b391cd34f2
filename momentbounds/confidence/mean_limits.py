"""Finite-sample upper confidence limits for means of independent values in [0, 1].

Each spends a budget, and falls below the true mean with at most that probability.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainccinv, logsumexp

from momentbounds.confidence.bernoulli import largest_mean_under_q
from momentbounds.confidence.ledger import Budget
from momentbounds.numeric.floats import Floats

_BETS = (0.99, 0.75, *(2.0**-j for j in range(1, 11)))
_STEP = 1e-9  # Far above the rounding of a sum or a quantile, far below any sampling error.


def count_upper(hits: int, trials: int, budget: Budget) -> float:
    """Clopper and Pearson's limit for the probability of an event."""
    delta = budget.spend()
    if hits >= trials:
        return 1.0
    return _stepped_up(float(betainccinv(hits + 1, trials - hits, delta)))


def mean_upper(mean: float, count: int, budget: Budget) -> float:
    """The Chernoff-Hoeffding limit, from the mean of `count` values."""
    delta = budget.spend()
    return _stepped_up(largest_mean_under_q(mean, -math.log(delta) / count)) if count else 1.0


def ratio_upper(weights: Floats, weighted: Floats, budget: Budget) -> float:
    """A limit for E[weighted] / E[weights], where 0 <= weighted <= weights <= 1.

    A candidate t is rejected once bets that the ratio is below t have multiplied a stake by
    1 / delta. At the true ratio they are fair, and their gain rises with t.
    """
    delta = budget.spend()

    def surplus(t: float) -> float:
        gains = (t * weights - weighted) / (1 - t)
        wealth = logsumexp([np.log1p(bet * gains).sum() for bet in _BETS])
        return float(wealth) + math.log(delta / len(_BETS))  # the mean wealth over the bets

    highest = 1 - 1e-6
    if not surplus(highest) > 0:
        return 1.0
    limit = _stepped_up(brentq(surplus, 0.0, highest, xtol=_STEP / 4))
    return limit if surplus(limit) >= 0 else 1.0


def _stepped_up(limit: float) -> float:
    return limit + _STEP if limit < 1 - _STEP else 1.0
