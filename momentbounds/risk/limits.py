"""Confidence limits for means of values in [0, 1]: by betting, by the binomial tail and by KL.

Each spends a budget, and lies on the wrong side of the true mean with at most that probability.

A unit has a weight w and a weighted loss y, with 0 <= y <= w <= 1, and the risk is E[y] / E[w].
Against a candidate t for the risk, a bet b in [0, 1] turns a stake of 1 into the wealth

    W(t, b) = the product over the units of (1 - b + b X),   X = (1 - w) + (w - y) / (1 - t).

X rises with t, and has mean 1 at the true risk. An upper limit is a t at which the wealth reaches
1 / delta. See "The game" and the two sections after it in docs/audit-proofs.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from flint import arb, ctx
from scipy.optimize import brentq
from scipy.special import betaincc, expit, logsumexp

from momentbounds.core.arrays import Floats
from momentbounds.core.ledger import Budget

# The uniform prior on the bet, in cells that shrink towards both ends.
_LOG_ODDS = np.arange(-12, 6.25, 0.25)
_EVERY_BET = expit(_LOG_ODDS)
_PRIOR = np.diff(expit(_LOG_ODDS[:-1] + 0.125), prepend=0.0, append=1.0)
_ROUNDING = 1e-14  # Per logarithm and per nat: several times what the float operations can lose.
_BOLDEST = 1 - 1e-15
_BLOCK_CELLS = 1 << 15
_KNOTS = 1024
_SHARE_STEPS = 1 << 20  # Whole steps add up without rounding.
_FEW_BETS = np.array([0.99, 0.75, *(2.0**-j for j in range(1, 11))])
_MOST_UNITS = 1e9
_STEP = 1e-9  # Far above the rounding of a sum or a quantile, far below any sampling error.


@dataclass(frozen=True, eq=False)
class Units:
    """The distinct independent units, as w, y and how often each occurs, in no order."""

    weights: Floats
    weighted: Floats
    counts: Floats

    @classmethod
    def of(cls, weights: Floats, weighted: Floats) -> Self:
        """From one entry per unit. A unit without weight says nothing, and is left out."""
        pairs, counts = np.unique((weights + 1j * weighted)[weights != 0], return_counts=True)
        return cls(pairs.real.copy(), pairs.imag.copy(), counts.astype(np.float64))

    @property
    def ratio(self) -> float:
        return float(self.counts @ self.weighted / (self.counts @ self.weights))

    def mirrored(self) -> Self:
        """The units of one minus the ratio."""
        return replace(self, weighted=self.weights - self.weighted)

    def repeated(self, times: float) -> Self:
        return replace(self, counts=self.counts * times)

    def coarsened(self) -> Self:
        """Fewer distinct units, with no more wealth at any bet, if many have the same weight.

        Each is shared out between the knots on its two sides. The log wealth is concave in the
        loss and falls with it, so the share of the higher knot rounds up.
        """
        if len(self.counts) <= 4 * _KNOTS or np.ptp(self.weights) > 0:
            return self
        values = np.sort(self.weighted)
        evenly = np.linspace(values[0], values[-1], _KNOTS)
        knots = np.union1d(values[:: len(values) // _KNOTS], evenly)
        if len(knots) == 1:
            return self
        above = np.searchsorted(knots, self.weighted).clip(1)
        shares = (self.weighted - knots[above - 1]) / np.diff(knots)[above - 1]
        raised = self.counts * np.ceil(shares * _SHARE_STEPS) / _SHARE_STEPS
        counts = np.bincount(np.r_[above - 1, above], np.r_[self.counts - raised, raised])
        return type(self)(np.full(len(knots), self.weights[0]), knots, np.asarray(counts))

    def mixed_wealth(self, t: float, bets: Floats = _EVERY_BET, prior: Floats = _PRIOR) -> float:
        """log of the mean of W(t, b) over the bets, rounded down.

        At the true risk that mean is a martingale, so by Ville's inequality it serves every look.
        """
        payoffs = self._payoffs(t)
        step = _BLOCK_CELLS // (len(payoffs) + 1) + 1
        logs = [self._log_wealth(payoffs, bets[i : i + step]) for i in range(0, len(bets), step)]
        return float(logsumexp(np.concatenate(logs) + np.log(prior))) - 100 * _ROUNDING

    def best_wealth(self, t: float) -> float:
        """log of the largest W(t, b), rounded down. It serves one planned look."""
        payoffs = self._payoffs(t)

        def slope(bet: float) -> float:
            return float(self.counts @ ((payoffs - 1) / (1 - bet + bet * payoffs)))

        if not slope(0.0) > 0:
            return 0.0
        bet = _BOLDEST if slope(_BOLDEST) >= 0 else brentq(slope, 0, _BOLDEST)
        return float(self._log_wealth(payoffs, np.array([bet]))[0])

    def _payoffs(self, t: float) -> Floats:
        # Terms of one sign, so that nothing cancels.
        return (1 - self.weights) + (self.weights - self.weighted) / (1 - t)

    def _log_wealth(self, payoffs: Floats, bets: Floats) -> Floats:
        logs = np.log(1 - bets[:, None] + bets[:, None] * payoffs)
        logs *= self.counts
        slack = _ROUNDING * (self.counts.sum() + np.abs(logs).sum(axis=1))
        return np.asarray(logs.sum(axis=1) - slack)


def risk_upper(units: Units, budget: Budget, *, once: bool, binary: bool = False) -> float:
    """A limit for the risk E[weighted] / E[weights], never below the units' own ratio.

    It holds at all looks together as units are added, or with `once` at one planned look. `binary`
    says that only weights of 1 and losses of 0 and 1 can occur, and must not depend on the losses.

    >>> units = Units.of(np.ones(100), np.arange(100) < 5)
    >>> ways = (False, False), (True, False), (True, True)
    >>> [round(risk_upper(units, Budget(0.05), once=o, binary=e), 3) for o, e in ways]
    [0.134, 0.122, 0.102]
    """
    if once and binary:
        hits = math.ceil(units.counts @ np.ceil(units.weighted))
        trials, delta = math.ceil(units.counts.sum()), budget.rehearsal().spend()
        limit = count_upper(hits, trials, budget)
        if hits < trials:  # Rows drawn without replacement need this; see "A fixed table".
            limit = max(limit, _stepped_up((hits + 1 - delta * (hits + 1 == trials)) / trials))
    else:
        few = units.coarsened()
        limit = _least_rejected(few.best_wealth if once else few.mixed_wealth, budget.spend())
    return max(limit, units.ratio) if limit < 1 else 1.0


def risk_lower(units: Units, budget: Budget, *, once: bool, binary: bool = False) -> float:
    """The other end of `risk_upper`."""
    return 1 - risk_upper(units.mirrored(), budget, once=once, binary=binary)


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


def ratio_upper(weights: Floats, weighted: Floats, budget: Budget) -> float:
    """A limit for E[weighted] / E[weights] from the mean wealth of a few bets."""
    units, prior = Units.of(weights, weighted), np.full(len(_FEW_BETS), 1 / len(_FEW_BETS))
    return _least_rejected(lambda t: units.mixed_wealth(t, _FEW_BETS, prior), budget.spend())


def units_to_reach(
    units: Units, target: float, budget: Budget, *, once: bool, binary: bool = False
) -> float | None:
    """An estimate: how many times these units would bring `risk_upper` down to `target`.

    It is None if a billion units would not.
    """
    delta, count = budget.rehearsal().spend(), units.counts.sum()
    few = units.coarsened()

    def surplus(log_times: float) -> float:
        more = few.repeated(math.exp(log_times))
        if once and binary:
            hits = more.counts @ more.weighted
            return float(delta - betaincc(hits + 1, more.counts.sum() - hits, target))
        return (more.best_wealth if once else more.mixed_wealth)(target) + math.log(delta)

    most = math.log(_MOST_UNITS / count)
    if not (units.ratio < target < 1 and surplus(most) > 0):
        return None
    return 1.0 if surplus(0.0) >= 0 else math.exp(brentq(surplus, 0.0, most, xtol=1e-6))


def count_upper(hits: int, trials: int, budget: Budget) -> float:
    """Clopper and Pearson's limit: the least p with P(Binomial(trials, p) <= hits) <= delta.

    SciPy proposes it, and ball arithmetic vouches for it. SciPy's own inverse will not do even
    for that: in 1.17 it is far off for 999 hits. Arb's incomplete beta function is too slow.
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
    """The Chernoff-Hoeffding limit: the largest p with count kl(mean, p) <= log(1 / delta)."""
    delta = budget.spend()
    return _stepped_up(largest_mean_under_q(mean, -math.log(delta) / count)) if count else 1.0


def coin_kl(a: float, b: float) -> float:
    """kl(a, b) = a log(a / b) + (1 - a) log((1 - a) / (1 - b)), rounded down."""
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
