"""Exact metrics between two distributions on finitely many points of the line."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.errors import NumericalError
from momentbounds.metrics.discrete import Atoms, Discrete, sorted_atoms
from momentbounds.numeric.divergences import Terms
from momentbounds.numeric.quadrature import InfiniteError

DIFFERENT_SUPPORTS = "the supports differ: one side has mass where the other has none"
# Points handled at once, so that the temporaries stay in the processor's cache.
_BLOCK = 1 << 14
# Products of this many matrices or fewer cost more in calls than in arithmetic.
_SHORT = 256


class LinePair:
    """The metrics of the thesis's Section 2.1.1 between p and q, from one shared sort.

    Values are exact up to the rounding of the masses. TV, Hellinger, separation, KL, chi-square and
    f-divergences compare the atoms as they are, so samples with no value in common are as far apart
    as each of them allows. An infinite divergence raises `InfiniteError`.

    >>> LinePair(Discrete([0, 1]), Discrete([0, 0.25])).levy()
    0.5
    """

    def __init__(self, p: Discrete, q: Discrete) -> None:
        self._p, self._q = sorted_atoms(p), sorted_atoms(q)
        pooled = np.concatenate([self._p.points, self._q.points])
        order = np.argsort(pooled, kind="stable")  # merges the two sorted runs in linear time
        pooled = pooled[order]
        is_new = np.r_[True, pooled[1:] != pooled[:-1]]
        slots = np.cumsum(is_new) - 1
        from_p = order < len(self._p.points)
        self._points = pooled[is_new]
        # On a common denominator the masses of plain samples are whole numbers.
        self._total = self._p.total * self._q.total
        self._p_weights, self._q_weights = np.zeros((2, len(self._points)))
        self._p_weights[slots[from_p]] = self._p.weights * self._q.total
        self._q_weights[slots[~from_p]] = self._q.weights * self._p.total

    def kolmogorov(self) -> float:
        """The largest gap between the distribution functions."""
        return min(1.0, float(np.abs(self._cdf_gaps).max(initial=0)))

    def discrepancy(self) -> float:
        """The largest difference in the mass of a closed interval."""
        return min(1.0, float(self._cdf_gaps.max(initial=0) - self._cdf_gaps.min(initial=0)))

    def levy(self) -> float:
        """The least eps with P(x - eps) - eps <= Q(x) <= P(x + eps) + eps for all x."""
        return self._levy

    def prokhorov(self) -> float:
        """The least eps with p(B) <= q(B^eps) + eps for all sets B."""
        return _prokhorov_distance(self._p, self._q, self._levy)

    def wasserstein(self) -> float:
        """The area between the distribution functions (order 1)."""
        # Halved, so that the gap between two huge points of opposite sign stays finite.
        return 2 * float(np.sum(np.abs(self._cdf_gaps) * np.diff(self._points / 2)))

    def tv(self) -> float:
        """Total variation: half the L1 distance, in [0, 1]."""
        return min(1.0, float(np.abs(self._p_weights - self._q_weights).sum()) / (2 * self._total))

    def hellinger(self) -> float:
        """sqrt(sum (sqrt p - sqrt q)^2), in [0, sqrt 2]."""
        p, q = self._masses
        root_gaps = (p - q) / (np.sqrt(p) + np.sqrt(q))
        return math.sqrt(min(2.0, float(np.sum(root_gaps**2))))

    def separation(self) -> float:
        """The largest 1 - p/q over the atoms of q, in [0, 1]."""
        p, q = self._masses
        short = p < q
        return float(((q[short] - p[short]) / q[short]).max(initial=0))

    def kl(self) -> float:
        """sum p log(p/q) in nats; infinite if p has an atom that q lacks."""
        p, q = self._dominated_masses()
        # The added terms sum to 0 and cancel the first-order rounding error of the masses.
        return max(0.0, float(np.sum(rel_entr(p, q) + (q - p))))

    def chi2(self) -> float:
        """sum (p - q)^2 / q; infinite if p has an atom that q lacks."""
        p, q = self._dominated_masses()
        with np.errstate(over="ignore"):
            return float(np.sum((p - q) / q * (p - q)))

    def f_divergence(self, terms: Terms) -> float:
        """sum q f(p/q), whose summands `terms` gives."""
        p, q = self._masses
        both = (p > 0) & (q > 0)
        with np.errstate(all="ignore"):
            shared = float(terms(np.log(p[both]), np.log(q[both])).sum())
        if not shared > -math.inf:
            raise NumericalError("f has no value at some ratio p/q; define it for every t > 0")
        return max(0.0, shared + singular_part(terms, p[q == 0].sum(), q[p == 0].sum()))

    def _dominated_masses(self) -> tuple[Floats, Floats]:
        if len(self._q.points) < len(self._points):
            raise InfiniteError(DIFFERENT_SUPPORTS)
        return self._masses

    @cached_property
    def _levy(self) -> float:
        return levy_distance(self._p, self._q)

    @cached_property
    def _masses(self) -> tuple[Floats, Floats]:
        return self._p_weights / self._total, self._q_weights / self._total

    @cached_property
    def _cdf_gaps(self) -> Floats:
        """P - Q between neighbouring points, summed from the nearer end to keep light tails."""
        differences = self._p_weights - self._q_weights
        middle = np.searchsorted(np.cumsum(self._p_weights + self._q_weights), self._total)
        lower = np.cumsum(differences[:middle])
        upper = np.cumsum(differences[:middle:-1])[::-1]
        gaps: Floats = np.concatenate([lower, -upper]) / self._total
        return gaps


def singular_part(terms: Terms, only_p: float, only_q: float) -> float:
    """What the masses that only p, and only q, can reach add to a divergence."""
    with np.errstate(all="ignore"):
        rates = terms(np.array([0.0, -np.inf]), np.array([-np.inf, 0.0]))
    total = float(sum(r * mass for r, mass in zip(rates, (only_p, only_q), strict=True) if mass))
    if math.isnan(total):
        raise NumericalError(
            "a limit of f cannot be read from its values; "
            "pass DivergenceGenerator(f, at_zero=..., slope_at_infinity=...)"
        )
    if total == math.inf:
        raise InfiniteError(DIFFERENT_SUPPORTS)
    return total


def levy_distance(p: Atoms, q: Atoms) -> float:
    """The largest gap between the completed graphs of the two CDFs along an anti-diagonal."""
    p_diagonals, q_diagonals = _anti_diagonals(p), _anti_diagonals(q)
    return max(
        _largest_lead(p, q, np.searchsorted(q_diagonals, p_diagonals)),
        _largest_lead(q, p, np.searchsorted(p_diagonals, q_diagonals)),
    )


def _anti_diagonals(atoms: Atoms) -> NDArray[np.complex128]:
    """x + F(x) at the top of each jump, unrounded: complex numbers sort by real part first."""
    keys = np.empty(len(atoms.points), dtype=np.complex128)
    keys.real, keys.imag = _exact_sum(atoms.points, atoms.cdf[1:])
    return keys


def _largest_lead(p: Atoms, q: Atoms, crossing: Indices) -> float:
    """The least eps with P(x) <= Q(x + eps) + eps for all x.

    Going down and right from the top of p's jump i, one meets q's jump `crossing[i]` or the
    level stretch before it, whichever is nearer.
    """
    with np.errstate(over="ignore"):
        to_jump = np.append(q.points, np.inf)[crossing] - p.points
    to_level = p.cdf[1:] - q.cdf[crossing]
    return max(0.0, float(np.minimum(to_jump, to_level).max()))


def _exact_sum(a: Floats, b: Floats | float) -> tuple[Floats, Floats]:
    """The rounded a + b and what the rounding lost (Knuth's two-sum).

    Levy and Prokhorov add probabilities to positions. A plain sum would drop the probability
    beside a timestamp, and a tiny position beside the probability.
    """
    rounded = a + b
    b_part = rounded - a
    return rounded, (a - (rounded - b_part)) + (b - b_part)


class _Step(NamedTuple):
    """The excess is `level` for every eps in [start, end)."""

    level: float
    start: float
    end: float


class _Block(NamedTuple):
    """The partly multiplied matrices of a block of points, valid for eps in [start, end)."""

    product: Floats
    start: float
    end: float


def _prokhorov_distance(p: Atoms, q: Atoms, levy: float) -> float:
    """The Prokhorov metric, searched upwards from the Levy metric, which never exceeds it.

    It is the least eps with excess(eps) <= eps, for excess(eps) = max over B of p(B) - q(B^eps).
    That is a falling step function, which jumps only at distances between a point of p and a point
    of q. So the metric is one of its levels or one of those distances.
    """
    excess = _Excess(p, q) if len(p.points) <= len(q.points) else _Excess(q, p)
    low, high = levy, 1.0
    # The two metrics often agree, and then this first trial is the only one.
    eps = math.nextafter(levy, 1.0)
    previous: tuple[float, float] | None = None
    least_miss = math.inf
    while True:
        step = excess.step_at(eps)
        if step.start <= step.level < step.end:
            return max(step.level, levy)
        if step.level < step.start:
            low, high = max(low, step.level), min(high, step.start)
        else:
            low, high = max(low, step.end), min(high, step.level)
        if low >= high:
            return max(high, levy)
        trial = (eps, step.level - eps)
        # Secant steps suit a smooth excess; bisection takes over where it jumps.
        stalled = abs(trial[1]) > 0.75 * least_miss
        if previous is None or previous[1] == trial[1] or stalled:
            eps = math.sqrt(low) * math.sqrt(high)
        else:
            eps -= trial[1] * (eps - previous[0]) / (trial[1] - previous[1])
        eps = min(max(eps, low), math.nextafter(high, 0.0))
        previous, least_miss = trial, min(least_miss, abs(trial[1]))


class _Excess:
    """The largest p(B) - q(B^eps), in one pass over the points of p.

    The best B is a union of runs of neighbouring points. A run from point i to point j is worth
    P(x_j) - Q(x_j + eps) for its end plus Q(x_i - eps) - P(x_i), with left limits, for its start.
    """

    def __init__(self, p: Atoms, q: Atoms) -> None:
        self._x = p.points
        self._y = np.concatenate([[-np.inf], q.points, [np.inf]])
        # On a common denominator the masses of plain samples are whole numbers.
        self._p_mass = p.cumulative * q.total
        self._q_mass = q.cumulative * p.total
        self._total = p.total * q.total
        self._blocks: dict[int, _Block] = {}

    def step_at(self, eps: float) -> _Step:
        """The excess at `eps`, and the nearest distances at which it can change."""
        for first in range(0, len(self._x), _BLOCK):
            # Late in the search eps moves so little that most blocks stay as they were.
            known = self._blocks.get(first)
            if known is None or not known.start < eps < known.end:
                self._blocks[first] = self._block_at(first, eps)
        products, starts, ends = zip(*self._blocks.values(), strict=True)
        best = float(_multiplied(np.concatenate(products, axis=2), down_to=1)[0, 0, 0])
        # A distance just above eps may round to eps, and the search has to move on.
        end = max(min(ends), math.nextafter(eps, math.inf))
        return _Step(best / self._total, max(0.0, *starts), end)

    def _block_at(self, first: int, eps: float) -> _Block:
        x = self._x[first : first + _BLOCK]
        p_mass = self._p_mass[first : first + _BLOCK + 1]
        before, through = self._windows(x, eps)
        with np.errstate(over="ignore"):
            farthest_in = max((x - self._y[1:][before]).max(), (self._y[through] - x).max())
            nearest_out = min((x - self._y[before]).min(), (self._y[1:][through] - x).min())
        opening = self._q_mass[before] - p_mass[:-1]
        closing = p_mass[1:] - self._q_mass[through]
        product = _multiplied(_transitions(opening, closing), down_to=_SHORT)
        return _Block(product, float(farthest_in), float(nearest_out))

    def _windows(self, x: Floats, eps: float) -> tuple[Indices, Indices]:
        """How many points of q are below x - eps, and how many are at most x + eps."""
        left, left_lost = _exact_sum(x, -eps)
        right, right_lost = _exact_sum(x, eps)
        before, through = self._count_up_to(left), self._count_up_to(right)
        # A point that equals a rounded edge belongs on the side that the rounding error gives.
        before -= (self._y[before] == left) & (left_lost <= 0)
        through -= (self._y[through] == right) & (right_lost < 0)
        return before, through

    def _count_up_to(self, edges: Floats) -> Indices:
        first, last = np.searchsorted(self._y, edges[[0, -1]], side="right")
        counts: Indices = np.searchsorted(self._y[first:last], edges, side="right")
        counts += first - 1
        return counts


def best_runs(opening: Floats, closing: Floats) -> float:
    """The largest gain of disjoint runs, where one from i to j >= i gains opening[i] + closing[j].

    That is a best path through two states, outside and inside a run, and so a product of 2 x 2
    matrices in the (max, +) algebra. Taken as a tree, it needs log n array steps.
    """
    return float(_multiplied(_transitions(opening, closing), down_to=1)[0, 0, 0])


def _transitions(opening: Floats, closing: Floats) -> Floats:
    """Entry [a, b, i] is the best gain at point i from state a to state b (0 outside, 1 inside)."""
    matrices = np.zeros((2, 2, len(opening)))
    np.maximum(opening + closing, 0, out=matrices[0, 0])
    matrices[0, 1], matrices[1, 0] = opening, closing
    return matrices


def _multiplied(matrices: Floats, down_to: int) -> Floats:
    """Join neighbours by the (max, +) product until at most `down_to` matrices are left."""
    while (count := matrices.shape[2]) > down_to:
        left, right = matrices[..., : count - 1 : 2], matrices[..., 1::2]
        joined = left[:, :1] + right[:1]
        np.maximum(joined, left[:, 1:] + right[1:], out=joined)
        matrices = np.concatenate([joined, matrices[..., -1:]], axis=2) if count % 2 else joined
    return matrices
