"""Bets against a candidate for E[weighted] / E[weights], where 0 <= weighted <= weights <= 1.

A bet in [0, 1] is the share of the wealth that each unit puts at risk. At the true ratio the game
is fair, and every payoff rises with the candidate. docs/audit-proofs.md has the proofs.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from momentbounds.numeric.floats import Floats

# The uniform prior on the bet, in cells that shrink towards both ends.
_LOG_ODDS = np.arange(-12, 6.25, 0.25)
_EVERY_BET = expit(_LOG_ODDS)
_PRIOR = np.diff(expit(_LOG_ODDS[:-1] + 0.125), prepend=0.0, append=1.0)
_ROUNDING = 1e-14  # Per logarithm and per nat: several times what the float operations can lose.
_BOLDEST = 1 - 1e-15
_BLOCK_CELLS = 1 << 15
_KNOTS = 1024
_SHARE_STEPS = 1 << 20  # Whole steps add up without rounding.


@dataclass(frozen=True, eq=False)
class Units:
    """The distinct independent units, and how often each occurs. Their order is forgotten."""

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
        """The log of the mean wealth over the bets, rounded down."""
        payoffs = self._payoffs(t)
        step = _BLOCK_CELLS // (len(payoffs) + 1) + 1
        logs = [self._wealth(payoffs, bets[at : at + step]) for at in range(0, len(bets), step)]
        return float(logsumexp(np.concatenate(logs) + np.log(prior))) - 100 * _ROUNDING

    def best_wealth(self, t: float) -> float:
        """The log of the wealth of the best bet in hindsight, rounded down."""
        payoffs = self._payoffs(t)

        def slope(bet: float) -> float:
            return float(self.counts @ ((payoffs - 1) / (1 - bet + bet * payoffs)))

        if not slope(0.0) > 0:
            return 0.0
        bet = _BOLDEST if slope(_BOLDEST) >= 0 else brentq(slope, 0, _BOLDEST)
        return float(self._wealth(payoffs, np.array([bet]))[0])

    def _payoffs(self, t: float) -> Floats:
        # Terms of one sign, so that nothing cancels.
        return (1 - self.weights) + (self.weights - self.weighted) / (1 - t)

    def _wealth(self, payoffs: Floats, bets: Floats) -> Floats:
        logs = np.log(1 - bets[:, None] + bets[:, None] * payoffs)
        logs *= self.counts
        slack = _ROUNDING * (self.counts.sum() + np.abs(logs).sum(axis=1))
        return np.asarray(logs.sum(axis=1) - slack)
