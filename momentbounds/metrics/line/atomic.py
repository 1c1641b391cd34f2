"""Exact metrics between two samples or discrete distributions on the line."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from momentbounds.metrics.discrete import Atoms, Discrete, exact_sum, sorted_atoms
from momentbounds.metrics.line.prokhorov import prokhorov_distance
from momentbounds.numeric.divergence_generators import (
    DivergenceGenerator,
    as_generator,
    atom_terms,
)
from momentbounds.numeric.floats import Floats


class LinePair:
    """The metrics of the thesis's Section 2.1.1 between p and q, from one shared sort.

    Values are exact up to the rounding of the masses. TV, Hellinger, separation, KL, chi-square and
    f-divergences compare the atoms as they are, so samples with no value in common are as far apart
    as each of them allows.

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
        self.p_lacks_atoms = len(self._p.points) < len(self._points)
        self.q_lacks_atoms = len(self._q.points) < len(self._points)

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
        return prokhorov_distance(self._p, self._q, self._levy)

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
        p, q = self._masses
        # The added terms sum to 0 and cancel the first-order rounding error of the masses.
        return max(0.0, float(np.sum(rel_entr(p, q) + (q - p))))

    def chi2(self) -> float:
        """sum (p - q)^2 / q; infinite if p has an atom that q lacks."""
        p, q = self._masses
        with np.errstate(divide="ignore", over="ignore"):
            return float(np.sum((p - q) / q * (p - q)))

    def f_divergence(self, f: DivergenceGenerator | Callable[[Floats], Floats]) -> float:
        """sum q f(p/q) for a convex f with f(1) = 0; an atom that q lacks counts p f'(infinity)."""
        return max(0.0, float(atom_terms(as_generator(f), *self._masses).sum()))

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
    keys.real, keys.imag = exact_sum(atoms.points, atoms.cdf[1:])
    return keys


def _largest_lead(p: Atoms, q: Atoms, crossing: NDArray[np.intp]) -> float:
    """The least eps with P(x) <= Q(x + eps) + eps for all x.

    Going down and right from the top of p's jump i, one meets q's jump `crossing[i]` or the
    level stretch before it, whichever is nearer.
    """
    with np.errstate(over="ignore"):
        to_jump = np.append(q.points, np.inf)[crossing] - p.points
    to_level = p.cdf[1:] - q.cdf[crossing]
    return max(0.0, float(np.minimum(to_jump, to_level).max()))
