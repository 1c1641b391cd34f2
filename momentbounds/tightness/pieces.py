"""Distances between two distributions made of a few atoms or steps.

The same code runs on floats, for the search, and on fractions, where it is exact or gives an
interval. On so few points it is also many times quicker than the array code of `metrics`.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from momentbounds.metrics.discrete import Discrete
from momentbounds.symbolic.arithmetic import hull, iv
from momentbounds.tightness.polynomial_means import chebyshev_means, legendre_means

#: A float or a Fraction. A distance can also be an interval.
Real = Any

_BISECTIONS = 90
_FREQUENCIES = np.geomspace(1e-2, 1e6, 700)


@dataclass(frozen=True)
class Pieces:
    """p and q spread the masses `p[i]` and `q[i]` evenly from `starts[i]` to `ends[i]`.

    The pieces are in order. Either all are atoms, or all are steps and each touches the next.
    `moment` and `cmd` take the order `m` and the support [0, `side`].

    >>> half, zero = Fraction(1, 2), Fraction(0)
    >>> Pieces([zero, half], [zero, half], [half, half], [2 * half, zero]).wasserstein()
    Fraction(1, 4)
    """

    starts: Sequence[Real]
    ends: Sequence[Real]
    p: Sequence[Real]
    q: Sequence[Real]
    m: int = 5
    side: Real = 1

    @property
    def atomic(self) -> bool:
        return bool(self.starts[0] == self.ends[0])

    @property
    def exact(self) -> bool:
        return isinstance(self.ends[-1], Fraction)

    def distribution(self, masses: Sequence[Real], origin: Real = 0) -> tuple[Any, dict[str, Any]]:
        """One side, moved by `origin`, as an input of `distance` and as JSON data."""
        held = [index for index, mass in enumerate(masses) if mass]
        if self.atomic:
            points = [float(origin + self.starts[index]) for index in held]
            weights = [float(masses[index]) for index in held]
            return Discrete(points, weights), {"points": points, "masses": weights}
        steps = slice(held[0], held[-1] + 1)
        edges = [float(origin + edge) for edge in (self.starts[held[0]], *self.ends[steps])]
        weights = [float(mass) for mass in masses[steps]]
        staircase = stats.rv_histogram((weights, edges), density=False, name="staircase")
        return staircase(), {"edges": edges, "masses": weights}

    def tv(self) -> Real:
        return sum(abs(a - b) for a, b in self._masses) / 2

    def separation(self) -> Real:
        return max((b - a) / b for a, b in self._masses if b)

    def chi2(self) -> Real:
        return sum((a - b) ** 2 / b for a, b in self._masses if b) if self.dominated else math.inf

    def kl(self) -> Real:
        if not self.dominated:
            return math.inf
        # Each term is of second order in a - b, so that near-equal pairs keep their digits.
        terms = (
            self._real(b - a) + (self._real(a) * self._log_ratio(a, b) if a else 0)
            for a, b in self._masses
        )
        return sum(terms)

    def hellinger(self) -> Real:
        gaps = (self._real(a - b) / (self._root(a) + self._root(b)) for a, b in self._masses)
        return self._root(sum(gap**2 for gap in gaps))

    def kolmogorov(self) -> Real:
        return max(map(abs, self._gaps))

    def discrepancy(self) -> Real:
        return max(self._gaps) - min(self._gaps)

    def wasserstein(self) -> Real:
        area = 0
        for (a, b), (left, right) in zip(pairwise(self._gaps), pairwise(self._knots), strict=True):
            size = abs(a) + abs(b)
            area += (right - left) * (size if a * b >= 0 else (a * a + b * b) / size) / 2
        return area

    def levy(self) -> Real:
        """The largest gap between the graphs of the CDFs along a line x + y = constant."""
        graphs = [
            ([x + y for x, y in zip(self._knots, levels, strict=True)], levels)
            for levels in self._levels
        ]
        return max(
            abs(level - _height(*other, line))
            for own, other in (graphs, graphs[::-1])
            for line, level in zip(*own, strict=True)
        )

    def prokhorov(self) -> Real:
        if self.atomic:
            # The unmatched mass falls with the radius, and only at a distance between two atoms.
            radii = sorted({abs(a - b) for a in self.starts for b in self.starts})
            enough = bisect_left(radii, True, key=lambda radius: self._unmatched(radius) <= radius)
            nearby = radii[max(enough - 1, 0) : enough + 1]
            return min(max(radius, self._unmatched(radius)) for radius in nearby)
        if self.exact:
            low, high = Fraction(0), Fraction(1)
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                low, high = (low, middle) if self._excess(middle) <= middle else (middle, high)
            return hull(low, high)
        return brentq(lambda r: min(self._excess(r), 1) - r, 0, 1, xtol=1e-14, disp=False)

    def zolotarev(self) -> Real:
        """A lower limit: min(|f - g| / 2, 1 / t) at the best frequency t of a refined grid."""
        starts, ends, p, q = np.array([self.starts, self.ends, self.p, self.q], dtype=float)
        grid = _FREQUENCIES / max(1, math.sqrt(ends[-1] - starts[0]))
        for _ in range(4 if self.exact else 2):
            waves = np.exp(1j * np.outer(grid, (starts + ends) / 2))
            if not self.atomic:
                waves *= np.sinc(np.outer(grid, (ends - starts) / (2 * np.pi)))
            values = np.minimum(np.abs(waves @ (p - q)) / 2, 1 / grid)
            best = int(values.argmax())
            low, t, high = grid.take([best - 1, best, best + 1], mode="clip")
            grid = np.linspace(low, high, 65)
        return self._zolotarev_at(iv.mpf(float(t))) if self.exact else float(values[best])

    def moment(self) -> Real:
        gaps = self._mean_gaps(legendre_means)
        terms = [self._root((2 * j + 1) * gap**2) for j, gap in enumerate(gaps, 1) if gap]
        return sum(terms) if terms else gaps[0]

    def chebyshev_gap(self) -> Real:
        """S5's norm of the gaps between the means of the Chebyshev polynomials."""
        library = iv if self.exact else math
        angle, gaps = library.pi / (2 * self.m + 2), self._mean_gaps(chebyshev_means)
        terms = (angle * self._real(gap) / library.tan(j * angle) for j, gap in enumerate(gaps, 1))
        return self._root(sum(term**2 for term in terms))

    def cmd(self) -> Real:
        pairs = zip(self._central_moments(self.p), self._central_moments(self.q), strict=True)
        return sum(abs(a - b) / self.side**j for j, (a, b) in enumerate(pairs, 1))

    @property
    def dominated(self) -> bool:
        return all(b for _, b in self._masses)

    @cached_property
    def _masses(self) -> list[tuple[Real, Real]]:
        return [(a, b) for a, b in zip(self.p, self.q, strict=True) if a or b]

    @cached_property
    def _knots(self) -> list[Real]:
        return [x for piece in zip(self.starts, self.ends, strict=True) for x in piece]

    @cached_property
    def _levels(self) -> list[list[Real]]:
        """The CDFs of p and q at the knots."""
        sums = (accumulate(masses, initial=0 * masses[0]) for masses in (self.p, self.q))
        return [[level for piece in pairwise(each) for level in piece] for each in sums]

    @cached_property
    def _gaps(self) -> list[Real]:
        return [a - b for a, b in zip(*self._levels, strict=True)]

    def _mean_gaps(self, means_over: Callable[[Real, Real, int], list[Real]]) -> list[Real]:
        gaps = [0] * self.m
        for start, end, a, b in zip(self.starts, self.ends, self.p, self.q, strict=True):
            means = means_over(2 * start / self.side - 1, 2 * end / self.side - 1, self.m)
            gaps = [gap + (a - b) * mean for gap, mean in zip(gaps, means, strict=True)]
        return gaps

    def _real(self, x: Real) -> Real:
        return iv.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x

    def _root(self, x: Real) -> Real:
        return iv.sqrt(self._real(x)) if self.exact else math.sqrt(x)

    def _log_ratio(self, a: Real, b: Real) -> Real:
        if self.exact:
            return iv.log(self._real(a / b))
        return math.log1p((a - b) / b) if 2 * a > b else math.log(a / b)

    def _unmatched(self, radius: Real) -> Real:
        """The mass of p's atoms that finds none of q's within `radius`, matching from the left."""
        free, unmatched = list(self.q), 0 * radius
        for x, mass in zip(self.starts, self.p, strict=True):
            for index, y in enumerate(self.starts):
                if mass and abs(x - y) <= radius:
                    taken = min(mass, free[index])
                    mass, free[index] = mass - taken, free[index] - taken
            unmatched += mass
        return unmatched

    def _excess(self, radius: Real) -> Real:
        """For steps, the largest p(B) - q(B widened by `radius`) over unions B of intervals."""
        knots, (p, q) = self._knots, self._levels
        outside, inside = 0, -2
        for x in sorted({knot + shift for knot in knots for shift in (-radius, 0, radius)}):
            level = _height(knots, p, x)
            inside = max(inside, outside + _height(knots, q, x - radius) - level)
            outside = max(outside, inside + level - _height(knots, q, x + radius))
        return outside

    def _zolotarev_at(self, t: Real) -> Real:
        cosine = sine = iv.mpf(0)
        for start, end, a, b in zip(self.starts, self.ends, self.p, self.q, strict=True):
            phase, half = t * self._real((start + end) / 2), t * self._real((end - start) / 2)
            size = self._real(a - b) * (1 if self.atomic else iv.sin(half) / half)
            cosine, sine = cosine + size * iv.cos(phase), sine + size * iv.sin(phase)
        return min((iv.sqrt(cosine**2 + sine**2) / 2).a, (1 / t).a)

    def _central_moments(self, masses: Sequence[Real]) -> list[Real]:
        """The mean, and then the central moments of the orders 2 to m."""
        held = [piece for piece in zip(self.starts, self.ends, masses, strict=True) if piece[2]]
        mean = sum(mass * (start + end) / 2 for start, end, mass in held)
        moments = [mean] + [0] * (self.m - 1)
        for start, end, mass in held:
            low, high = start - mean, end - mean
            products = low + high  # (high^(j+1) - low^(j+1)) / (high - low), without cancellation
            for j in range(2, self.m + 1):
                products = products * high + low**j
                moments[j - 1] += mass * products / (j + 1)
        return moments


def _height(xs: Sequence[Real], ys: Sequence[Real], x: Real) -> Real:
    """A broken line at x. Beyond its ends it is level."""
    after = bisect_right(xs, x)
    if after in (0, len(xs)):
        return ys[-1] if after else ys[0]
    rise = ys[after] - ys[after - 1]
    if not rise:
        return ys[after]
    return ys[after - 1] + rise * (x - xs[after - 1]) / (xs[after] - xs[after - 1])
