"""The Prokhorov metric between distributions on finitely many points of the line.

The metric is the least eps with excess(eps) <= eps, where excess(eps) is the largest value of
p(B) - q(B^eps) over all sets B. By Strassen's theorem that is also the mass which cannot be matched
within a distance eps. It is a falling step function that jumps only at distances between a point of
p and a point of q, so the metric is one of its levels or one of those distances.

A run from point i to point j >= i gains opening[i] + closing[j]. Choosing runs is a best path
through two states, outside and inside a run, and so a product of 2 x 2 matrices in the (max, +)
algebra. Taken as a tree, it needs log n array steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentbounds.metrics.discrete import Atoms, exact_sum
from momentbounds.numeric.floats import Floats

# Points handled at once, so that the temporaries stay in the processor's cache.
_BLOCK = 1 << 14
# Products of this many matrices or fewer cost more in calls than in arithmetic.
_SHORT = 256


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


def prokhorov_distance(p: Atoms, q: Atoms, levy: float) -> float:
    """The Prokhorov metric, searched upwards from the Levy metric, which never exceeds it."""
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
        best = best_gain(np.concatenate(products, axis=2))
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
        product = multiplied(transitions(opening, closing), down_to=_SHORT)
        return _Block(product, float(farthest_in), float(nearest_out))

    def _windows(self, x: Floats, eps: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """How many points of q are below x - eps, and how many are at most x + eps."""
        left, left_lost = exact_sum(x, -eps)
        right, right_lost = exact_sum(x, eps)
        before, through = self._count_up_to(left), self._count_up_to(right)
        # A point that equals a rounded edge belongs on the side that the rounding error gives.
        before -= (self._y[before] == left) & (left_lost <= 0)
        through -= (self._y[through] == right) & (right_lost < 0)
        return before, through

    def _count_up_to(self, edges: Floats) -> NDArray[np.intp]:
        first, last = np.searchsorted(self._y, edges[[0, -1]], side="right")
        counts: NDArray[np.intp] = np.searchsorted(self._y[first:last], edges, side="right")
        counts += first - 1
        return counts


def best_gain(matrices: Floats) -> float:
    """The largest total gain of a path that starts and ends outside."""
    return float(multiplied(matrices, down_to=1)[0, 0, 0])


def transitions(opening: Floats, closing: Floats) -> Floats:
    """Entry [a, b, i] is the best gain at point i from state a to state b (0 outside, 1 inside)."""
    matrices = np.zeros((2, 2, len(opening)))
    np.maximum(opening + closing, 0, out=matrices[0, 0])
    matrices[0, 1], matrices[1, 0] = opening, closing
    return matrices


def multiplied(matrices: Floats, down_to: int) -> Floats:
    """Join neighbours by the (max, +) product until at most `down_to` matrices are left."""
    while (count := matrices.shape[2]) > down_to:
        left, right = matrices[..., : count - 1 : 2], matrices[..., 1::2]
        joined = left[:, :1] + right[:1]
        np.maximum(joined, left[:, 1:] + right[1:], out=joined)
        matrices = np.concatenate([joined, matrices[..., -1:]], axis=2) if count % 2 else joined
    return matrices
