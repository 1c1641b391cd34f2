"""The Levy metric between distributions on finitely many points."""

import numpy as np
from numpy.typing import NDArray

from momentbounds.numeric.metrics.atoms import Atoms, exact_sum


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
