"""Distances that compare moments: Legendre, central (CMD), covariance and polynomial ones."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import block_diag

from momentbounds.core.errors import InputError
from momentbounds.metrics.central.definition import terms
from momentbounds.metrics.factors import Factor, Law, dimension
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis
from momentbounds.numeric.scaling import binary_unit, norm, scaled_back

_BLOCK_ROWS = 1 << 13
_MOST_CORAL_COLUMNS = 5000
_MOST_MONOMIALS = 100_000
_MOST_PRODUCTS = 5e9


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


def in_common_unit(p: Law, q: Law) -> tuple[Law, Law, float]:
    """Both laws in a unit in which their powers stay within floats, and that unit."""
    size = max(max(points.max(), -points.min()) for points, _ in (*p, *q))
    if 2.0**-20 < size < 2.0**20:
        return p, q, 1.0
    unit = binary_unit(size)
    p, q = ([Factor(points / unit, weights) for points, weights in law] for law in (p, q))
    return p, q, unit


def about_mean(law: Law) -> Law:
    return [centred(factor)[1] for factor in law]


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


def check_coral_size(d: int) -> None:
    if d > _MOST_CORAL_COLUMNS:
        raise InputError(
            f"coral takes at most {_MOST_CORAL_COLUMNS:,} columns; choose some with `columns=`"
        )


def coral(p: Law, q: Law) -> float:
    """The Frobenius norm of the difference between the covariance matrices."""
    p, q, unit = in_common_unit(about_mean(p), about_mean(q))
    return scaled_back(norm(_second_moments(p) - _second_moments(q)), unit, 2)


def _second_moments(law: Law) -> Floats:
    return np.asarray(block_diag(*((x.T * w) @ x for x, w in law)))


def check_monomials(d: int, degree: int) -> None:
    """The part of the limit that is known before any density is tabulated."""
    if math.comb(d + degree - 1, degree) > _MOST_MONOMIALS:
        raise _too_many_monomials(d, degree)


def _too_many_monomials(d: int, degree: int) -> InputError:
    return InputError(
        f"{d} columns have too many monomials of degree {degree} for this many "
        "points; lower the order, or choose fewer columns with `columns=`"
    )


def affordable(p: Law, q: Law, degree: int) -> bool:
    """Whether all monomials of this degree can be averaged within seconds."""
    count = math.comb(dimension(p) + degree - 1, degree)
    rows = sum(len(factor.weights) for factor in (*p, *q))
    return count <= _MOST_MONOMIALS and count * rows * degree <= _MOST_PRODUCTS


def polynomial_metric(p: Law, q: Law, degree: int, *, central: bool = False) -> float:
    """The Euclidean distance between the means of all monomials of this degree.

    That is the supremum over the class of Eq. 4.3, or with `central` the metric of Eq. 4.7.
    """
    if central:
        p, q = about_mean(p), about_mean(q)
    p, q, unit = in_common_unit(p, q)
    return scaled_back(norm(_gaps(p, q, degree)), unit, degree)


def power_kernel_mmd(p: Law, q: Law, degree: int) -> float:
    """The MMD of the kernel <x, y>^degree, as a norm."""
    gaps = _gaps(p, q, degree)
    counts = [
        math.factorial(degree) / math.prod(map(math.factorial, Counter(monomial).values()))
        for monomial in _monomials(p, degree)
    ]
    return norm(np.sqrt(counts) * gaps)


def _gaps(p: Law, q: Law, degree: int) -> Floats:
    if not affordable(p, q, degree):
        raise _too_many_monomials(dimension(p), degree)
    return _monomial_means(p, degree) - _monomial_means(q, degree)


def _monomials(law: Law, degree: int) -> Iterator[tuple[int, ...]]:
    """Each monomial as the columns that it multiplies: (0, 0, 1) is x1^2 x2."""
    return combinations_with_replacement(range(dimension(law)), degree)


def _monomial_means(law: Law, degree: int) -> Floats:
    columns = [(i, x) for i, factor in enumerate(law) for x in factor.points.T.copy()]
    means = []
    for monomial in _monomials(law, degree):
        products: dict[int, Floats] = {}
        for i, values in (columns[j] for j in monomial):
            products[i] = products.get(i, law[i].weights) * values
        means.append(math.prod(product.sum() for product in products.values()))
    return np.array(means)
