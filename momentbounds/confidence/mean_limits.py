"""Finite-sample confidence limits for means of independent values in [0, 1].

Each spends a budget, and lies on the wrong side of the true mean with at most that probability.
"""

import math
from collections.abc import Callable

import numpy as np
from flint import arb, ctx
from scipy.optimize import brentq
from scipy.special import betaincc

from momentbounds.confidence.bernoulli import largest_mean_under_q
from momentbounds.confidence.betting import Units
from momentbounds.confidence.ledger import Budget
from momentbounds.numeric.floats import Floats

_BETS = np.array([0.99, 0.75, *(2.0**-j for j in range(1, 11))])
_MOST_UNITS = 1e9
_STEP = 1e-9  # Far above the rounding of a sum or a quantile, far below any sampling error.


def count_upper(hits: int, trials: int, budget: Budget) -> float:
    """Clopper and Pearson's limit: the least p with P(Binomial(trials, p) <= hits) <= delta.

    SciPy proposes it, and ball arithmetic vouches for it. SciPy's own inverse will not do even
    for that: in 1.17 it is far off for 999 hits.
    """
    delta = budget.spend()
    if hits >= trials:
        return 1.0
    limit = brentq(lambda p: betaincc(hits + 1, trials - hits, p) - delta, 0, 1, xtol=_STEP / 1e4)
    step = _STEP
    while limit + step < 1 and not _binomial_tail(hits, trials, limit + step) < delta:
        step *= 2
    return min(float(limit) + step, 1.0)


def _binomial_tail(hits: int, trials: int, p: float) -> arb:
    """A ball at or above P(Binomial(trials, p) <= hits), summed from the last term down."""
    with ctx.workprec(128):
        chance, rest = arb(p), 1 - arb(p)
        ways = arb(trials + 1).lgamma() - arb(hits + 1).lgamma() - arb(trials - hits + 1).lgamma()
        total = term = ways.exp() * chance**hits * rest ** (trials - hits)
        for k in range(hits, 0, -1):
            ratio = rest * k / (chance * (trials - k + 1))
            # The ratios fall with k, so a geometric series lies above all the other terms.
            if k % 32 == 0 and term * 2**50 < total * (1 - ratio):
                return total + term * ratio / (1 - ratio)
            term *= ratio
            total += term
        return total


def mean_upper(mean: float, count: int, budget: Budget) -> float:
    """The Chernoff-Hoeffding limit, from the mean of `count` values."""
    delta = budget.spend()
    return _stepped_up(largest_mean_under_q(mean, -math.log(delta) / count)) if count else 1.0


def ratio_upper(weights: Floats, weighted: Floats, budget: Budget) -> float:
    """A limit for E[weighted] / E[weights], where 0 <= weighted <= weights <= 1.

    A candidate t is rejected once bets that the ratio is below t have multiplied a stake by
    1 / delta. At the true ratio they are fair, and their gain rises with t.
    """
    units, prior = Units.of(weights, weighted), np.full(len(_BETS), 1 / len(_BETS))
    return _least_rejected(lambda t: units.mixed_wealth(t, _BETS, prior), budget.spend())


def labelled_upper(units: Units, budget: Budget, *, once: bool, events: bool = False) -> float:
    """A limit for the risk E[weighted] / E[weights], never below the units' own ratio.

    It holds at all looks together as units are added, or with `once` at one planned look. `events`
    says that only weights of 1 and losses of 0 and 1 can occur, and must not depend on the losses.

    >>> units = Units.of(np.ones(100), np.arange(100) < 5)
    >>> ways = (False, False), (True, False), (True, True)
    >>> [round(labelled_upper(units, Budget(0.05), once=o, events=e), 3) for o, e in ways]
    [0.134, 0.122, 0.102]
    """
    if once and events:
        hits = math.ceil(units.counts @ np.ceil(units.weighted))
        trials, delta = math.ceil(units.counts.sum()), budget.rehearsal().spend()
        limit = count_upper(hits, trials, budget)
        if hits < trials:  # Rows drawn without replacement need this; see "A fixed table".
            limit = max(limit, _stepped_up((hits + 1 - delta * (hits + 1 == trials)) / trials))
    else:
        few = units.coarsened()
        limit = _least_rejected(few.best_wealth if once else few.mixed_wealth, budget.spend())
    return max(limit, units.ratio) if limit < 1 else 1.0


def labelled_lower(units: Units, budget: Budget, *, once: bool, events: bool = False) -> float:
    """The other end of `labelled_upper`."""
    return 1 - labelled_upper(units.mirrored(), budget, once=once, events=events)


def units_to_reach(
    units: Units, target: float, budget: Budget, *, once: bool, events: bool = False
) -> float | None:
    """An estimate: how many times these units would bring `labelled_upper` down to `target`.

    It is None if a billion units would not.
    """
    delta, count = budget.rehearsal().spend(), units.counts.sum()
    few = units.coarsened()

    def surplus(log_times: float) -> float:
        more = few.repeated(math.exp(log_times))
        if once and events:
            hits = more.counts @ more.weighted
            return float(delta - betaincc(hits + 1, more.counts.sum() - hits, target))
        return (more.best_wealth if once else more.mixed_wealth)(target) + math.log(delta)

    most = math.log(_MOST_UNITS / count)
    if not (units.ratio < target < 1 and surplus(most) > 0):
        return None
    return 1.0 if surplus(0.0) >= 0 else math.exp(brentq(surplus, 0.0, most, xtol=1e-6))


def _least_rejected(log_wealth: Callable[[float], float], delta: float) -> float:
    """A candidate whose wealth is checked to reach 1 / delta, just above the least one."""

    def surplus(t: float) -> float:
        return log_wealth(t) + math.log(delta)

    highest = 1 - 1e-6
    if not surplus(highest) > 0:
        return 1.0
    limit = _stepped_up(brentq(surplus, 0.0, highest, xtol=_STEP / 4))
    return limit if surplus(limit) >= 0 else 1.0


def _stepped_up(limit: float) -> float:
    return limit + _STEP if limit < 1 - _STEP else 1.0
