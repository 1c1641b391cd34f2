"""The metrics that take all columns together: by moments, from rows or sketches, and the MMD."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from momentbounds.core.arrays import Floats, binary_unit, norm, scaled_back
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.central import (
    MOST_COVARIANCE_COLUMNS,
    MOST_MONOMIALS,
    MOST_PRODUCTS,
    monomial_count,
)
from momentbounds.metrics.distributions import Factor, Interval, Law
from momentbounds.metrics.problem import Distance, Kind, Problem, extent
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.quadrature import legendre_basis

_BLOCK_ROWS = 1 << 13
_KERNEL_BLOCK = 256
_MOST_POINTS = 50_000
# Up to this squared norm, distances from inner products keep twelve digits.
_SAFE_SQUARE = 1e3


def _moment(problem: Problem) -> Distance:
    m, supports = problem.settings.m, [each for each in problem.supports if each is not None]
    if len(supports) < len(problem.columns):
        raise InputError("Legendre moments need a bounded interval; pass `support=`")
    for j in range(0 if problem.sketched else len(supports)):
        problem.refuse_points_outside(j)
    extents = [list(map(extent, side.columns)) for side in (problem.p, problem.q) if side.columns]
    beyond = any((np.subtract(own, supports) * [-1, 1] > 0).any() for own in extents)
    method = f"l1 distance of {m} Legendre moments on {problem.support_text()}"
    method += ", with densities cut and points clipped to it" * beyond

    def moments(law: Law | SampleSummary) -> Floats:
        return (
            law.legendre if isinstance(law, SampleSummary) else legendre_moments(law, supports, m)
        )

    def measure(p: Law, q: Law) -> Floats:
        return np.asarray(np.abs(moments(p) - moments(q)).sum(axis=1))

    return _measured(problem, "moment", method, measure, cuts=supports)


def _cmd(problem: Problem) -> Distance:
    """Eq. 4.9: the sum over j of |c_j(p) - c_j(q)|_2, in units of the support."""
    m, cross = problem.settings.m, problem.settings.cross_moments
    if cross:
        _check_monomials(len(problem.columns), m)
    low, high = np.transpose([support or (0.0, 1.0) for support in problem.supports])
    in_units = partial(_rescaled, origin=low, width=np.where(high > low, high - low, 1.0))
    method = f"central {'and cross ' * cross}moments to order {m}"
    if summaries := [side.summary for side in (problem.p, problem.q) if side.summary]:
        clipped = any((each.below + each.above).any() for each in summaries)
        method += " on the sketch's map" + ", with points clipped to it" * clipped
    elif any(problem.supports):
        method += f", weights 1/(b - a)^j for {problem.support_text()}"
        method += ", or 1 if it is unbounded" * (not all(problem.supports))
    else:
        method += ", weights 1"

    def moments(law: Law | SampleSummary) -> Floats:
        return law.central if isinstance(law, SampleSummary) else _central_moments(in_units(law), m)

    def measure(p: Law, q: Law) -> float:
        if not cross:
            return sum(map(norm, (moments(p) - moments(q)).T))
        p, q = in_units(p), in_units(q)
        return sum(polynomial_metric(p, q, j, central=j > 1) for j in range(m, 0, -1))

    return _measured(problem, "cmd", method, measure, m)


def _mmd(problem: Problem) -> Distance:
    settings = problem.settings
    if settings.kernel == "linear":
        return _measured(problem, "mmd", "linear kernel", _mean_distance, 1)
    if settings.kernel == "polynomial":
        method = f"kernel (1 + <x, y>)^{settings.degree}; root of the biased square"
        measure = partial(_polynomial_mmd, degree=settings.degree)
        return _measured(problem, "mmd", method, measure, settings.degree)
    _check_points(sum(len(s.joint.points) for s in (problem.p, problem.q) if s.joint is not None))
    bandwidth = settings.bandwidth or _default_bandwidth(problem)
    method = f"Gaussian kernel, bandwidth {bandwidth:.6g}; root of the biased square"
    return _measured(problem, "mmd", method, partial(_gaussian_mmd, bandwidth=bandwidth))


def _default_bandwidth(problem: Problem) -> float:
    try:
        with np.errstate(over="raise"):
            return _pooled_spread(problem.p.laws(2)[0], problem.q.laws(2)[0])
    except (InputError, FloatingPointError):
        raise InputError("no finite variance sets the kernel's width; pass `bandwidth=`") from None


def _coral(problem: Problem) -> Distance:
    if len(problem.columns) > MOST_COVARIANCE_COLUMNS:
        raise InputError(
            f"coral takes at most {MOST_COVARIANCE_COLUMNS:,} columns; choose some with `columns=`"
        )
    return _measured(problem, "coral", "Frobenius distance of covariances", coral, 2)


def _polynomial(problem: Problem, *, central: bool) -> Distance:
    degree = problem.settings.degree
    _check_monomials(len(problem.columns), degree)
    method = f"homogeneous polynomials of degree {degree}{' about the mean' * central}"
    measure = partial(polynomial_metric, degree=degree, central=central)
    return _measured(problem, "central-" * central + "polynomial", method, measure, degree)


JOINT: Mapping[str, Callable[[Problem], Distance]] = {
    "moment": _moment,
    "cmd": _cmd,
    "mmd": _mmd,
    "coral": _coral,
    "polynomial": partial(_polynomial, central=False),
    "central-polynomial": partial(_polynomial, central=True),
}


def _measured(
    problem: Problem,
    metric: str,
    method: str,
    measure: Callable[[Any, Any], float | Floats],
    order: int = 0,
    cuts: Sequence[Interval] | None = None,
) -> Distance:
    """Apply `measure`, which gives a value or one term per column, and estimate its error."""
    fine, coarse = zip(problem.p.laws(order, cuts), problem.q.laws(order, cuts), strict=True)
    kind: Kind = "numerical" if problem.has_density else "exact"
    with np.errstate(all="ignore"):
        terms = np.asarray(measure(*fine))
        value = float(terms.sum())
        error = abs(value - float(np.sum(measure(*coarse)))) if kind == "numerical" else 0.0
    if not np.isfinite(value + error):
        raise NumericalError(f"{metric} overflows in floating point; rescale the columns")
    if kind == "numerical":
        # The Gaussian MMD is the root of a sum whose rounding both rules may share.
        rounding = 1e-15 / max(value, 3e-8) if cuts is None and not order else 1e-14 * (1 + value)
        error += rounding
    per_column = dict(zip(problem.columns, terms.tolist(), strict=True)) if terms.ndim else {}
    return Distance(metric, value, error, kind, method, False, per_column)


def legendre_moments(law: Law, supports: Sequence[Interval], m: int) -> Floats:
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


def _central_moments(law: Law, m: int) -> Floats:
    """Central moments of order 1..m, the mean first, in shape (d, m)."""
    parts = []
    for factor in law:
        mean, (deviations, weights) = _centred(factor)
        power, moments = deviations.copy(), [mean]
        for _ in range(1, m):
            power *= deviations
            moments.append(weights @ power)
        parts.append(np.column_stack(moments))
    return np.vstack(parts)


def coral(p: Law, q: Law) -> float:
    """The Frobenius norm of the difference between the covariance matrices."""
    p, q, unit = _in_common_unit(p, q, central=True)
    first, second = (block_diag(*((x.T * w) @ x for x, w in law)) for law in (p, q))
    return scaled_back(norm(first - second), unit, 2)


def polynomial_metric(p: Law, q: Law, degree: int, *, central: bool = False) -> float:
    """The Euclidean distance between the means of all monomials of this degree.

    That is the supremum over the class of Eq. 4.3, or with `central` the metric of Eq. 4.7.
    """
    p, q, unit = _in_common_unit(p, q, central=central)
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
    _check_monomials(_dimension(p), degree, _rows(p, q))
    return _monomial_means(p, degree) - _monomial_means(q, degree)


def _monomials(law: Law, degree: int) -> Iterator[tuple[int, ...]]:
    """Each monomial as the columns that it multiplies: (0, 0, 1) is x1^2 x2."""
    return combinations_with_replacement(range(_dimension(law)), degree)


def _monomial_means(law: Law, degree: int) -> Floats:
    columns = [(i, x) for i, factor in enumerate(law) for x in factor.points.T.copy()]
    means = []
    for monomial in _monomials(law, degree):
        products: dict[int, Floats] = {}
        for i, values in (columns[j] for j in monomial):
            products[i] = products.get(i, law[i].weights) * values
        means.append(math.prod(product.sum() for product in products.values()))
    return np.array(means)


def _affordable(d: int, degree: int, rows: int) -> bool:
    """Whether all monomials of this degree can be averaged within seconds."""
    count = monomial_count(d, degree)
    return count <= MOST_MONOMIALS and count * rows * degree <= MOST_PRODUCTS


def _check_monomials(d: int, degree: int, rows: int = 0) -> None:
    if not _affordable(d, degree, rows):
        raise InputError(
            f"{d} columns have too many monomials of degree {degree} for this many "
            "points; lower the order, or choose fewer columns with `columns=`"
        )


def _polynomial_mmd(p: Law, q: Law, degree: int) -> float:
    """The kernel (1 + <x, y>)^degree, from moments unless there are too many monomials."""

    def less_one(x: Floats, y: Floats) -> Floats:
        """The kernel less 1, which keeps a small product. Signed weights cancel the 1 anyway."""
        total = product = x @ y.T
        for _ in range(degree - 1):
            total = total * (1 + product) + product
        return total

    if len(p) == len(q) == 1 and not _affordable(_dimension(p), degree, _rows(p, q)):
        _refuse_vanishing_squares(p, q)
        return _root(_form(_difference(p[0], q[0]), less_one))
    orders = range(degree, 0, -1)
    return math.hypot(*(math.comb(degree, j) ** 0.5 * power_kernel_mmd(p, q, j) for j in orders))


def _pooled_spread(p: Law, q: Law) -> float:
    """The root of the total variance of an equal mixture of p and q, or 1 if that is 0."""
    gap = _mean_distance(p, q)
    p, q, unit = _in_common_unit(p, q, central=True)
    variances = _central_moments(p, 2)[:, 1] + _central_moments(q, 2)[:, 1]
    return math.hypot(math.sqrt(variances.sum() / 2) * unit, gap / 2) or 1.0


def _gaussian_mmd(p: Law, q: Law, bandwidth: float) -> float:
    """The kernel exp(-|x - y|^2 / (2 bandwidth^2)), summed in blocks."""
    p, q = (_rescaled(law, _origin(p), bandwidth * math.sqrt(2)) for law in (p, q))
    _refuse_vanishing_squares(p, q)
    if len(p) == len(q) == 1:
        # The signed weights sum to 0, so the kernel may lose its constant, and less cancels.
        return _root(_form(_difference(p[0], q[0]), lambda x, y: np.expm1(_exponents(x, y))))
    own = sum(math.prod(_form(factor, _gaussian) for factor in law) for law in (p, q))
    return _root(own - 2 * _against_marginals(*sorted((p, q), key=len)))


def _mean_distance(p: Law, q: Law) -> float:
    """The distance between the means, which is the MMD of the kernel <x, y>."""
    first, second = (_central_moments(_rescaled(law, _origin(p)), 1) for law in (p, q))
    return norm(first - second)


def _refuse_vanishing_squares(p: Law, q: Law) -> None:
    scaled_back(1.0, _in_common_unit(p, q)[2], 2)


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


def _check_points(count: int) -> None:
    if count > _MOST_POINTS:
        raise InputError(
            f"this kernel visits every pair of points, and {count:,} points are past the limit "
            f"of {_MOST_POINTS:,}; use a subsample, or set `kernel=` to linear"
        )


def _difference(p: Factor, q: Factor) -> Factor:
    """p - q as signed weights. Shared points cancel here, so equal samples give exactly 0."""
    _check_points(len(p.weights) + len(q.weights))
    points, group = np.unique(np.vstack([p.points, q.points]), axis=0, return_inverse=True)
    in_p, in_q = np.split(group.ravel(), [len(p.weights)])
    signed = np.bincount(in_p, p.weights, len(points)) - np.bincount(in_q, q.weights, len(points))
    return Factor(points, np.asarray(signed, dtype=np.float64))


def _blocks(factor: Factor) -> list[Factor]:
    _check_points(len(factor.weights))
    cuts = range(_KERNEL_BLOCK, len(factor.weights), _KERNEL_BLOCK)
    return list(map(Factor, np.split(factor.points, cuts), np.split(factor.weights, cuts)))


def _form(factor: Factor, kernel: Callable[[Floats, Floats], Floats]) -> float:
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
        matching = marginals[index : index + factor.points.shape[1]]
        mean = 0.0
        for points, weights in _blocks(factor):
            columns = zip(points.T, matching, strict=True)
            kernels = [_gaussian(x[:, None], y) @ v for x, (y, v) in columns]
            mean += float(weights @ np.prod(kernels, axis=0))
        total *= mean
    return total


def _dimension(law: Law) -> int:
    return sum(factor.points.shape[1] for factor in law)


def _rows(p: Law, q: Law) -> int:
    return sum(len(factor.weights) for factor in (*p, *q))


def _origin(law: Law) -> Floats:
    return np.concatenate([points[weights.argmax()] for points, weights in law])


def _centred(factor: Factor) -> tuple[Floats, Factor]:
    """The mean, and the factor about it. An offset costs no digits, and a constant gives 0."""
    origin = factor.points[factor.weights.argmax()]
    shifted = factor.points - origin
    offset = factor.weights @ shifted
    return origin + offset, Factor(shifted - offset, factor.weights)


def _rescaled(law: Law, origin: Floats, width: Floats | float = 1.0) -> Law:
    """The law of (x - origin) / width."""
    cuts = np.cumsum([factor.points.shape[1] for factor in law])[:-1]
    parts = np.split(origin, cuts), np.split(np.broadcast_to(width, origin.shape), cuts)
    return [Factor((x - a) / b, w) for (x, w), a, b in zip(law, *parts, strict=True)]


def _in_common_unit(p: Law, q: Law, *, central: bool = False) -> tuple[Law, Law, float]:
    """Both laws, about their means if `central`, in a unit that keeps powers within floats."""
    if central:
        p, q = ([_centred(factor)[1] for factor in law] for law in (p, q))
    size = max(max(points.max(), -points.min()) for points, _ in (*p, *q))
    if 2.0**-20 < size < 2.0**20:
        return p, q, 1.0
    unit = binary_unit(size)
    p, q = ([Factor(points / unit, weights) for points, weights in law] for law in (p, q))
    return p, q, unit
