"""The maximum mean discrepancy: the root of the biased (plug-in) square, so never negative."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from momentbounds.core.errors import InputError
from momentbounds.metrics.factors import Factor, Law, dimension
from momentbounds.metrics.moment_metrics import (
    about_mean,
    affordable,
    central_moments,
    in_common_unit,
    power_kernel_mmd,
    rescaled,
)
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.scaling import norm, scaled_back

_Kernel = Callable[[Floats, Floats], Floats]
_BLOCK = 256
_MOST_POINTS = 50_000
# Up to this squared norm, distances from inner products keep twelve digits.
_SAFE_SQUARE = 1e3


def linear_mmd(p: Law, q: Law) -> float:
    """The kernel <x, y>, which gives the distance between the means."""
    return norm(_mean_gap(p, q))


def polynomial_mmd(p: Law, q: Law, degree: int) -> float:
    """The kernel (1 + <x, y>)^degree, from moments unless there are too many monomials."""
    if len(p) == len(q) == 1 and not affordable(p, q, degree):
        difference = _difference(p[0], q[0])
        _refuse_vanishing_squares(p, q)
        return _root(_form(difference, lambda x, y: _power_less_one(x @ y.T, degree)))
    orders = range(degree, 0, -1)
    return math.hypot(*(math.comb(degree, j) ** 0.5 * power_kernel_mmd(p, q, j) for j in orders))


def _refuse_vanishing_squares(p: Law, q: Law) -> None:
    *_, unit = in_common_unit(p, q)
    scaled_back(1.0, unit, 2)


def _power_less_one(z: Floats, degree: int) -> Floats:
    """(1 + z)^degree - 1, without rounding a small z away. Signed weights cancel the 1 anyway."""
    total = z
    for _ in range(degree - 1):
        total = total * (1 + z) + z
    return total


def pooled_spread(p: Law, q: Law) -> float:
    """The root of the total variance of an equal mixture of p and q, or 1 if that is 0."""
    gap = norm(_mean_gap(p, q))
    p, q, unit = in_common_unit(about_mean(p), about_mean(q))
    variances = central_moments(p, 2)[:, 1] + central_moments(q, 2)[:, 1]
    return math.hypot(math.sqrt(variances.sum() / 2) * unit, gap / 2) or 1.0


def gaussian_mmd(p: Law, q: Law, bandwidth: float) -> float:
    """The kernel exp(-|x - y|^2 / (2 bandwidth^2)), summed in blocks."""
    p, q = (rescaled(law, _origin(p), bandwidth * math.sqrt(2)) for law in (p, q))
    _refuse_vanishing_squares(p, q)
    if len(p) == len(q) == 1:
        # The signed weights sum to 0, so the kernel may lose its constant, and less cancels.
        return _root(_form(_difference(p[0], q[0]), lambda x, y: np.expm1(_exponents(x, y))))
    own = sum(math.prod(_form(factor, _gaussian) for factor in law) for law in (p, q))
    return _root(own - 2 * _against_marginals(*sorted((p, q), key=len)))


def _origin(law: Law) -> Floats:
    return np.concatenate([points[weights.argmax()] for points, weights in law])


def _mean_gap(p: Law, q: Law) -> Floats:
    first, second = (central_moments(rescaled(law, _origin(p)), 1)[:, 0] for law in (p, q))
    return first - second


def _root(square: float) -> float:
    return math.sqrt(max(square, 0.0))


def _exponents(x: Floats, y: Floats) -> Floats:
    x_squares, y_squares = (np.einsum("ij,ij->i", z, z) for z in (x, y))
    if x.shape[1] == 1 or max(x_squares.max(), y_squares.max()) > _SAFE_SQUARE:
        return -np.asarray(cdist(x, y, "sqeuclidean"))
    exponents: Floats = (2 * x) @ y.T
    exponents -= x_squares[:, None]
    exponents -= y_squares
    return exponents


def _gaussian(x: Floats, y: Floats) -> Floats:
    return np.exp(_exponents(x, y))


def check_size(count: int) -> None:
    if count > _MOST_POINTS:
        raise InputError(
            f"this kernel visits every pair of points, and {count:,} points are past the limit "
            f"of {_MOST_POINTS:,}; use a subsample, or set `kernel=` to linear"
        )


def _difference(p: Factor, q: Factor) -> Factor:
    """p - q as signed weights. Shared points cancel here, so equal samples give exactly 0."""
    check_size(len(p.weights) + len(q.weights))
    points, group = np.unique(np.vstack([p.points, q.points]), axis=0, return_inverse=True)
    in_p, in_q = np.split(group.ravel(), [len(p.weights)])
    signed = np.bincount(in_p, p.weights, len(points)) - np.bincount(in_q, q.weights, len(points))
    return Factor(points, np.asarray(signed, dtype=np.float64))


def _blocks(factor: Factor) -> list[Factor]:
    check_size(len(factor.weights))
    cuts = range(_BLOCK, len(factor.weights), _BLOCK)
    return list(map(Factor, np.split(factor.points, cuts), np.split(factor.weights, cuts)))


def _form(factor: Factor, kernel: _Kernel) -> float:
    """The sum of w_i w_j k(x_i, x_j), from the blocks on and above the diagonal."""
    blocks = _blocks(factor)
    terms = [
        (1 + (j > 0)) * (w @ kernel(x, y) @ v)
        for i, (x, w) in enumerate(blocks)
        for j, (y, v) in enumerate(blocks[i:])
    ]
    return float(np.sum(terms))


def _against_marginals(law: Law, marginals: Law) -> float:
    """The mean Gaussian kernel between a law and independent columns, over which it factors."""
    total = 1.0
    for index, factor in enumerate(law):
        matching = marginals[index : index + dimension([factor])]
        mean = 0.0
        for points, weights in _blocks(factor):
            columns = zip(points.T, matching, strict=True)
            kernels = [_gaussian(x[:, None], y) @ v for x, (y, v) in columns]
            mean += float(weights @ np.prod(kernels, axis=0))
        total *= mean
    return total
