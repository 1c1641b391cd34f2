"""Distances that compare moments: Legendre, central (CMD) and covariances (CORAL)."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from momentbounds.core.errors import InputError
from momentbounds.numeric.cmd.definition import terms
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis
from momentbounds.numeric.metrics.factors import Factor, Law, dimension
from momentbounds.numeric.unit_map import UnitMap

_BLOCK_ROWS = 1 << 13
_MOST_CORAL_COLUMNS = 5000


def centred(factor: Factor) -> tuple[Floats, Factor]:
    """The mean, and the factor about it. An offset costs no digits, and a constant gives 0."""
    origin = factor.points[factor.weights.argmax()]
    shifted = factor.points - origin
    offset = factor.weights @ shifted
    return origin + offset, Factor(shifted - offset, factor.weights)


def rescaled(law: Law, origin: Floats, width: Floats | float = 1.0) -> Law:
    """The law of (x - origin) / width."""
    cuts = np.cumsum([factor.points.shape[1] for factor in law])[:-1]
    parts = np.split(origin, cuts), np.split(np.broadcast_to(width, origin.shape), cuts)
    return [Factor((x - a) / b, w) for (x, w), a, b in zip(law, *parts, strict=True)]


def central_moments(law: Law, m: int) -> Floats:
    """Central moments of order 1..m, the mean first, in shape (d, m)."""
    parts = []
    for factor in law:
        mean, (deviations, weights) = centred(factor)
        power, moments = deviations.copy(), [mean]
        for _ in range(1, m):
            power *= deviations
            moments.append(weights @ power)
        parts.append(np.column_stack(moments))
    return np.vstack(parts)


def cmd(p_moments: Floats, q_moments: Floats) -> float:
    """Eq. 4.9 with the monomials of Eq. 4.10, from central moments in unit coordinates."""
    return float(terms(np, list((p_moments - q_moments).T)).sum())


def legendre_moments(law: Law, supports: Sequence[tuple[float, float]], m: int) -> Floats:
    """Legendre moments in shape (d, m). Points beyond the support count as its ends."""
    columns = ((column, weights) for points, weights in law for column in points.T)
    moments = np.zeros((len(supports), m))
    for (column, weights), support, sums in zip(columns, supports, moments, strict=True):
        unit = UnitMap.linear(support)(column)
        for start in range(0, len(unit), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            sums += weights[block] @ legendre_basis(unit[block], m)
    # Weights sum to 1 only up to rounding, which must not set two constant columns apart.
    moments[[low == high for low, high in supports]] = 0
    return moments


def coral(p: Law, q: Law) -> float:
    """The Frobenius norm of the difference between the covariance matrices."""
    if dimension(p) > _MOST_CORAL_COLUMNS:
        raise InputError(
            f"coral takes at most {_MOST_CORAL_COLUMNS:,} columns; choose some with `columns=`"
        )
    return float(np.linalg.norm(_covariance(p) - _covariance(q)))


def _covariance(law: Law) -> Floats:
    about_mean = (centred(factor)[1] for factor in law)
    return np.asarray(block_diag(*((x.T * w) @ x for x, w in about_mean)))
