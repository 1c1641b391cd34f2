"""The metrics that take all columns together: by moments, from rows or sketches, and the MMD."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from momentbounds.core.arrays import Floats, binary_unit, norm, scaled_back
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.central import weighted_terms
from momentbounds.metrics.distributions import Factor, Law, common_dimension, dimension
from momentbounds.metrics.problem import (
    Comparison,
    Distance,
    DistanceSettings,
    Interval,
    Kind,
    Operand,
    Problem,
    extent,
    given_side,
)
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import is_sketch, read_samples, refuse_mapped_units
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.quadrature import legendre_basis
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.table import ROLES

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
    return float(weighted_terms(np, list((p_moments - q_moments).T)).sum())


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


_Measure = Callable[[Law, Law], float | Floats]


def _measured(
    problem: Problem,
    metric: str,
    method: str,
    measure: _Measure,
    order: int = 0,
    cuts: Sequence[Interval] | None = None,
) -> Distance:
    """Apply `measure`, which gives a value or one term per column, and estimate its error."""
    fine, coarse = zip(problem.p.laws(order, cuts), problem.q.laws(order, cuts), strict=True)
    kind: Kind = "numerical" if problem.p.has_density or problem.q.has_density else "exact"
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


def _moment(problem: Problem) -> Distance:
    m, supports = problem.settings.m, [each for each in problem.supports if each is not None]
    if len(supports) < len(problem.columns):
        raise InputError("Legendre moments need a bounded interval; pass `support=`")
    for j in range(len(supports)):
        problem.refuse_points_outside(j)
    pairs = zip(problem.p.columns, problem.q.columns, supports, strict=True)
    beyond = any(a < low or b > high for *pair, (low, high) in pairs for a, b in map(extent, pair))
    method = f"l1 distance of {m} Legendre moments on {problem.support_text()}"
    method += ", with densities cut and points clipped to it" * beyond

    def measure(p: Law, q: Law) -> Floats:
        gaps = legendre_moments(p, supports, m) - legendre_moments(q, supports, m)
        return np.asarray(np.abs(gaps).sum(axis=1))

    return _measured(problem, "moment", method, measure, cuts=supports)


def _cmd(problem: Problem) -> Distance:
    m, cross = problem.settings.m, problem.settings.cross_moments
    if cross:
        check_monomials(len(problem.columns), m)
    low, high = np.transpose([support or (0.0, 1.0) for support in problem.supports])
    weights = f"1/(b - a)^j for {problem.support_text()}" if any(problem.supports) else "1"
    if any(problem.supports) and not all(problem.supports):
        weights += ", or 1 if it is unbounded"

    def measure(*laws: Law) -> float:
        p, q = (rescaled(law, low, np.where(high > low, high - low, 1.0)) for law in laws)
        if cross:
            return sum(polynomial_metric(p, q, j, central=j > 1) for j in range(m, 0, -1))
        return cmd(central_moments(p, m), central_moments(q, m))

    method = f"central {'and cross ' * cross}moments to order {m}, weights {weights}"
    return _measured(problem, "cmd", method, measure, m)


def _mmd(problem: Problem) -> Distance:
    settings = problem.settings
    if settings.kernel == "linear":
        return _measured(problem, "mmd", "linear kernel", linear_mmd, 1)
    if settings.kernel == "polynomial":
        method = f"kernel (1 + <x, y>)^{settings.degree}; root of the biased square"
        measure = partial(polynomial_mmd, degree=settings.degree)
        return _measured(problem, "mmd", method, measure, settings.degree)
    check_size(sum(len(s.joint.points) for s in (problem.p, problem.q) if s.joint is not None))
    bandwidth = settings.bandwidth or _default_bandwidth(problem)
    method = f"Gaussian kernel, bandwidth {bandwidth:.6g}; root of the biased square"
    return _measured(problem, "mmd", method, partial(gaussian_mmd, bandwidth=bandwidth))


def _default_bandwidth(problem: Problem) -> float:
    try:
        with np.errstate(over="raise"):
            return pooled_spread(problem.p.laws(2)[0], problem.q.laws(2)[0])
    except (InputError, FloatingPointError):
        raise InputError("no finite variance sets the kernel's width; pass `bandwidth=`") from None


def _coral(problem: Problem) -> Distance:
    check_coral_size(len(problem.columns))
    return _measured(problem, "coral", "Frobenius distance of covariances", coral, 2)


def _polynomial(problem: Problem, *, central: bool) -> Distance:
    degree = problem.settings.degree
    check_monomials(len(problem.columns), degree)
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


_ACROSS_COLUMNS = ("coral", "polynomial", "central-polynomial")


def sketch_comparison(
    p: object, q: object, settings: DistanceSettings, options: ReadOptions
) -> Comparison:
    """Compare a sketch with another, a table or a distribution, on the sketch's map."""
    known = [given_side(value) for value in (p, q)]
    sampled = [index for index, side in enumerate(known) if side is None]
    sources, names = [(p, q)[i] for i in sampled], [ROLES[i] for i in sampled]
    unit_map, samples, notes = read_samples(
        sources, names, options, m=settings.m, support=settings.support
    )
    remaining = iter(samples)
    sides = [side or next(remaining) for side in known]
    common_dimension([len(side.columns) for side in sides])
    if any(known):
        refuse_mapped_units(unit_map)
    measure = partial(_measure, sides, samples[0].columns, unit_map, settings)
    return Comparison(_label(sides[0], p), _label(sides[1], q), samples[0].columns, notes, measure)


def _label(side: Operand | SampleSummary, given: object) -> str:
    if isinstance(side, Operand):
        return side.label
    if side.name in ROLES:
        return "a sketch" if is_sketch(given) else "a sample"
    return os.path.basename(side.name)


def _measure(
    sides: list[Operand | SampleSummary],
    columns: tuple[str, ...],
    unit_map: UnitMap,
    settings: DistanceSettings,
    metric: str,
) -> Distance:
    if metric in _ACROSS_COLUMNS or (metric == "cmd" and settings.cross_moments):
        raise InputError("a sketch holds no moments across columns; pass the table")
    if metric not in ("moment", "cmd"):
        raise InputError("a sketch determines only moment and cmd; pass the table")
    m = settings.m
    fine, coarse = zip(*(_moments(side, unit_map, m, metric) for side in sides), strict=True)
    per_column = {}
    if metric == "moment":
        terms, rough = (np.abs(p - q).sum(axis=1) for p, q in (fine, coarse))
        value, check = float(terms.sum()), float(rough.sum())
        per_column = dict(zip(columns, terms.tolist(), strict=True))
        method = f"l1 distance of {m} Legendre moments on the sketch's map"
    else:
        value, check = cmd(*fine), cmd(*coarse)
        method = f"central moments to order {m} on the sketch's map"
        if any(isinstance(s, SampleSummary) and (s.below + s.above).any() for s in sides):
            method += ", with points clipped to it"
    integrated = any(isinstance(side, Operand) and side.has_density for side in sides)
    kind: Kind = "numerical" if integrated else "exact"
    error = abs(value - check) + 1e-14 * (1 + value) if integrated else 0.0
    method += ", with densities cut to it" * (integrated and metric == "moment")
    return Distance(metric, value, error, kind, method, False, per_column)


def _moments(side: Operand | SampleSummary, unit_map: UnitMap, m: int, metric: str) -> list[Floats]:
    """The moments in mapped units, by a fine and a coarse rule."""
    if isinstance(side, SampleSummary):
        return [side.legendre if metric == "moment" else side.central] * 2
    supports = unit_map.supports
    low, high = np.transpose(supports)
    if (low == high).any():
        raise InputError("the sketch's map of a column is constant; leave it out with `columns=`")
    if metric == "moment":
        return [legendre_moments(law, supports, m) for law in side.laws(0, supports)]
    return [central_moments(rescaled(law, low, high - low), m) for law in side.laws(m)]
