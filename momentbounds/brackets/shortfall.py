"""Limits of the conditional value at risk (CVaR, or expected shortfall).

At the level a, CVaR is the least value over s of g(s) = s + E max(X - s, 0) / (1 - a)
(Rockafellar and Uryasev, 2000). So any one s proves an upper end, and the lower end needs all s.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import sympy
from scipy.optimize import brentq

from momentbounds.brackets.ends import (
    Extreme,
    MeanExtreme,
    Member,
    extreme,
    quantile_extreme,
    quantile_of,
)
from momentbounds.brackets.model import Model, UniformMixture
from momentbounds.brackets.piecewise import IDENTITY, Piece, Span, X, hinge, supremum
from momentbounds.brackets.proofs import MeanProof, Side
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.known import Position
from momentbounds.moments.orthogonal import to_fmpq

_MOST_POINTS = 70
_ACCURACY = Fraction(1, 10**7)  # of the lower end, in standard deviations


@dataclass(frozen=True)
class ShortfallProof:
    """Limits on the excess over each of `points`.

    For the lower end, `mean` covers every s before them. Between two points, their polynomials
    mixed linearly in s exceed max(x - s, 0) by at most that cell's dip.
    """

    level: Fraction
    points: tuple[Fraction, ...]
    excesses: tuple[MeanProof, ...]
    dips: tuple[Fraction, ...] = ()
    mean: MeanProof | None = None

    @property
    def split(self) -> Fraction:
        """The point with the least g."""
        pairs = zip(self.points, self.excesses, strict=True)
        return min(pairs, key=lambda pair: pair[0] + pair[1].bound / (1 - self.level))[0]

    @property
    def deciding(self) -> MeanProof:
        return self.excesses[self.points.index(self.split)]

    @property
    def polynomial(self) -> sympy.Poly:
        """The polynomial that limits the excess at that point."""
        return self.deciding.polynomial

    def to_dict(self) -> dict[str, Any]:
        return {
            "level": str(self.level),
            "points": list(map(str, self.points)),
            "excesses": [proof.to_dict() for proof in self.excesses],
            "dips": list(map(str, self.dips)),
            "mean": self.mean and self.mean.to_dict(),
        }


def shortfall_extreme(model: Model, level: Fraction, side: Side) -> Extreme:
    """A limit of the mean of the upper 1 - `level` of the distribution."""
    low, high = model.middle
    centre, spread = (low + high) / 2, (high - low) / 2 or Fraction(1)
    if side == "upper":
        return _upper_end(model, level, centre, spread)
    found = _lower_end(model, level, centre, spread)
    # A population's margin costs much in a mean, and CVaR is at least the quantile.
    if model.population and (other := quantile_extreme(model, level, side)).bound > found.bound:
        return replace(found, bound=other.bound, proof=other.proof, remarks=other.remarks)
    return found


def _upper_end(model: Model, level: Fraction, centre: Fraction, spread: Fraction) -> Extreme:
    """The limit of g is convex, and falls while the witness has more than 1 - level beyond s."""
    tried: dict[Fraction, MeanExtreme] = {}
    support = model.whole_support

    def surplus(t: float) -> float:
        s = Fraction(min(max(centre + spread * Fraction(f"{t:.12g}"), support.low), support.high))
        tried[s] = found = tried.get(s) or extreme(model, hinge(s), "upper", model.precision)
        if found.witness is None or s == support.high:
            return -1.0
        return 1.0 if s == support.low else _tail(found.witness, float(s)) - float(1 - level)

    steps = [4.0**k for k in range(12)]
    low = next((-step for step in steps if surplus(-step) > 0), None)
    high = next((step for step in steps if surplus(step) <= 0), None)
    if low is not None and high is not None:
        brentq(surplus, low, high, xtol=1e-9, maxiter=40, disp=False)
    if isinstance(support.high, Fraction):
        surplus(float((support.high - centre) / spread) + 1)
    best = min(tried, key=lambda s: s + tried[s].bound / (1 - level))
    if (proof := tried[best].proof) is None or tried[best].bound == math.inf:
        return Extreme(math.inf, None, None, math.inf, tried[best].remarks)
    nearest = sorted(tried, key=lambda s: abs(s - best))
    members = [member for s in nearest if (member := tried[s].witness) is not None]
    witness = max(_mixtures(members, level), key=lambda m: _shortfall(m, level), default=None)
    reached = -math.inf if witness is None else _shortfall(witness, level)
    bound = best + tried[best].bound / (1 - level)
    return Extreme(
        bound, ShortfallProof(level, (best,), (proof,)), witness, reached, tried[best].remarks
    )


def _lower_end(model: Model, level: Fraction, centre: Fraction, spread: Fraction) -> Extreme:
    """Branch and bound: the cell of s with the least limit of g is split until that is sharp."""
    mean, rare = extreme(model, IDENTITY, "lower", model.precision), 1 - level
    if mean.proof is None or isinstance(mean.bound, float):
        return replace(mean, proof=None)
    tried: dict[Fraction, MeanExtreme] = {}
    dips: dict[tuple[Fraction, Fraction], Fraction] = {}

    def g(s: Fraction) -> Position:
        tried[s] = tried.get(s) or extreme(model, hinge(s), "lower", model.precision)
        return s + tried[s].bound / rare

    def least(cell: tuple[Fraction, Fraction]) -> Position:
        value = min(map(g, cell))
        if cell not in dips:
            dips[cell] = _dip(model, cell, tried[cell[0]].proof, tried[cell[1]].proof)
        return value - dips[cell] / rare

    # g(s) >= s, and before the mean g(s) >= s + (mean - s) / (1 - level), which falls with s.
    start = Fraction(
        min(
            max(round(mean.bound / spread, 12) * spread, model.whole_support.low),
            model.whole_support.high,
        )
    )
    if isinstance(stop := g(start), float):
        return Extreme(-math.inf, None, None, -math.inf, tried[start].remarks)
    first = min(start, mean.bound - (stop - mean.bound) * rare / level)
    points = sorted(
        {
            Fraction(math.floor(first / spread * 64), 64) * spread,
            start,
            Fraction(math.ceil(stop / spread * 64) + 1, 64) * spread,
        }
    )
    while True:
        worst = min(pairwise(points), key=least)
        if min(map(g, points)) - least(worst) <= _ACCURACY * spread or len(points) >= _MOST_POINTS:
            break
        points = sorted([*points, (worst[0] + worst[1]) / 2])
    proofs = tuple(proof for s in points if (proof := tried[s].proof) is not None)
    whole = ShortfallProof(
        level, (*points,), proofs, tuple(dips[cell] for cell in pairwise(points)), mean.proof
    )
    bound = min(least(worst), points[-1], points[0] + (mean.bound - points[0]) / rare)
    bound = max(bound, mean.bound)
    members = (found.witness for found in tried.values() if found.witness is not None)
    witness = min(members, key=lambda member: _shortfall(member, level), default=None)
    return Extreme(
        bound, whole, witness, math.inf if witness is None else _shortfall(witness, level)
    )


def _dip(model: Model, cell: tuple[Fraction, Fraction], *proofs: MeanProof | None) -> Fraction:
    """The most by which the mix of the two polynomials exceeds max(x - s, 0), which is at x = s."""
    (a, b), (first, second) = cell, proofs
    if first is None or second is None or model.population or not model.is_in_x:
        return (b - a) / 4
    p, q = first.terms[0].polynomial, second.terms[0].polynomial
    diagonal = (p * (to_fmpq(b) - X) + q * (X - to_fmpq(a))) / to_fmpq(b - a)
    top, unit = supremum((Piece(Span(a, b), diagonal),), sharp=True), (b - a) / 2**50
    top += model.precision.slack(max(-a, b)) if model.precision else 0
    return min(max(math.ceil(top / unit) * unit, Fraction(0)), (b - a) / 4)


def _tail(member: Member, s: float) -> float:
    if isinstance(member, Discrete):
        return float(member.masses @ (member.points > s))
    return 1 - float(member.cdf(s))


def _shortfall(member: Member, level: Fraction) -> float:
    s = quantile_of(member, level, 0)
    if isinstance(member, Discrete):
        return s + float(member.masses @ np.maximum(member.points - s, 0) / float(1 - level))
    low, high = np.minimum(member.ends, member.mode), np.maximum(member.ends, member.mode)
    across = np.maximum(high - s, 0) ** 2 / (2 * np.where(high > low, high - low, 1))
    return s + float(
        member.weights @ np.where(low >= s, (low + high) / 2 - s, across) / float(1 - level)
    )


def _mixtures(members: list[Member], level: Fraction) -> list[Member]:
    """The nearest member, and mixes of it with the next ones: at a kink of g, the best is one."""
    if not members:
        return []
    first, mixes = members[0], list[Member]()
    for other in members[1:4]:
        for share in np.linspace(0, 1, 33)[1:]:
            if isinstance(first, Discrete) and isinstance(other, Discrete):
                weights = np.r_[(1 - share) * first.masses, share * other.masses]
                points, index = np.unique(np.r_[first.points, other.points], return_inverse=True)
                mixes.append(Discrete(points, np.bincount(index, weights)))
            elif isinstance(first, UniformMixture) and share == 1:
                mixes.append(other)
    best = max(mixes, key=lambda member: _shortfall(member, level), default=first)
    return [best if _shortfall(best, level) > _shortfall(first, level) + 1e-9 else first]
