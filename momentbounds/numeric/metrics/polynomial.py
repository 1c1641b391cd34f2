"""Integral probability metrics on homogeneous polynomials (Section 4.3 of the thesis)."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.metrics.factors import Law, dimension
from momentbounds.numeric.metrics.moment_metrics import centred

_MOST_MONOMIALS = 100_000
_MOST_PRODUCTS = 5e9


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
        p, q = ([centred(factor)[1] for factor in law] for law in (p, q))
    return math.hypot(*_gaps(p, q, degree))


def power_kernel_square(p: Law, q: Law, degree: int) -> float:
    """The squared MMD of the kernel <x, y>^degree, as a sum of squares."""
    gaps = _gaps(p, q, degree)
    counts = [
        math.factorial(degree) / math.prod(map(math.factorial, Counter(monomial).values()))
        for monomial in _monomials(p, degree)
    ]
    return float(counts @ gaps**2)


def _gaps(p: Law, q: Law, degree: int) -> Floats:
    if not affordable(p, q, degree):
        raise InputError(
            f"{dimension(p)} columns have too many monomials of degree {degree} for this many "
            "points; lower the order, or choose fewer columns with `columns=`"
        )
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
