"""Moment constraints in a basis that suits Newton's method.

Far from 0, or at a high order, the powers of x are nearly parallel, and floats would lose the
differences between them. So the basis is changed in exact arithmetic, and rounded afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from math import comb, sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import Table
from momentbounds.maxent.dual import Target
from momentbounds.moments.known import Moments, Position, Support, plain_float
from momentbounds.moments.orthogonal import shifted_legendre, to_fmpq
from momentbounds.numeric.quadrature import legendre_norms

_HOPELESS = 1e100  # far outside the moment space, yet safe to square
_UNIT_ROUNDOFF = 2.0**-53

Exponents = tuple[int, ...]
Rationals = NDArray[Any]
"""An array of FLINT's fractions."""


@dataclass(frozen=True)
class MetMoment:
    """A moment as it was asked for, and as the fit has it."""

    order: int | Exponents
    given: float
    error: float
    fitted: float


def met_table(moments: Sequence[MetMoment], basis: str) -> Table:
    rows = [
        (str(each.order), f"{each.given:.10g}", f"{each.error:.3g}", f"{each.fitted:.10g}")
        for each in moments
    ]
    return Table(("order", f"{basis} moment", "error", "in the fit"), rows, "rrrr")


class Means(NamedTuple):
    """Moments as means of products of powers of x - origin, or of Legendre polynomials.

    Each column has an origin: 0 for raw moments, its mean for central ones, and None for Legendre.
    """

    exponents: tuple[Exponents, ...]
    origins: tuple[Fraction | None, ...]
    values: tuple[Fraction, ...]
    errors: tuple[Fraction, ...]
    rounding: tuple[Fraction, ...]

    @classmethod
    def of(cls, known: Moments, exponents: Sequence[Exponents] = ()) -> Self:
        """`exponents` name the entries of `known`, if those are cross moments."""
        orders, (values, errors) = known.orders, known.values_and_errors()
        keys = tuple(exponents[j - 1] if exponents else (j,) for j in orders)
        d, rounding = len(keys[0]), tuple(known.rounding[j - 1] for j in orders)
        if known.basis != "central":
            origin = Fraction(0) if known.basis == "raw" else None
            return cls(keys, (origin,) * d, values, errors, rounding)
        if sum(sum(key) == 1 for key in keys) < d or (len(keys) > 1 and any(errors[:d])):
            whose = "the" if d == 1 else "every column's"
            raise InputError(
                f"central moments need {whose} mean, without an error, since they are measured "
                "from it; otherwise give raw moments"
            )
        zeros = (Fraction(0),) * d
        return cls(keys, values[:d], zeros + values[d:], errors, zeros + rounding[d:])


class Frame:
    """An orthonormal basis for the span of some polynomials and the constants, by Gram-Schmidt.

    `series` has a row of coefficients for each polynomial, with the constant first. Row i of
    `rows` mixes the first i + 1 of them, and has no constant. Its last coefficient is positive.
    """

    def __init__(self, series: Rationals) -> None:
        count, size = series.shape
        table, terms = np.hstack([series, np.eye(count, dtype=object)]), slice(1, size)
        for i, row in enumerate(table):
            row /= np.abs(row[terms]).max()  # so that its length is within the range of floats
            sign = 1 if row[terms][row[terms].nonzero()][-1] > 0 else -1
            row /= to_fmpq(sign * sqrt(row[terms] @ row[terms]))
            shares = table[i + 1 :, terms] @ row[terms] / (row[terms] @ row[terms])
            table[i + 1 :] -= np.outer(shares, row)
        self.series, self.rows = series, rounded(table[:, terms])
        self._constants, self._mixes = table[:, 0], table[:, size:]

    def target(self, means: Means) -> Target:
        """The means of `rows`."""
        centre = rounded(self._mixes @ rationals(means.values) - self._constants)
        if not any(means.errors):
            return Target(centre)
        return Target(centre, self.spread(means.errors)[:, list(map(bool, means.errors))])

    def spread(self, changes: Sequence[Fraction]) -> Floats:
        """[i, k] is how far the k-th change, in that polynomial's mean, moves the mean of row i."""
        return rounded(self._mixes * rationals(changes))

    def blur(self, means: Means) -> Floats:
        """How far the rounding of given floats may have moved the mean of each row."""
        return np.asarray(np.abs(self.spread(means.rounding)).sum(axis=1))


@lru_cache(maxsize=32)
def legendre_frame(
    exponents: tuple[Exponents, ...],
    origins: tuple[Fraction | None, ...],
    box: tuple[Support, ...],
    terms: tuple[Exponents, ...],
) -> Frame:
    """The frame of these moments, in the products of orthonormal Legendre polynomials `terms`."""
    degree, factors = sum(terms[-1]), []
    columns = zip(origins, box, np.transpose(exponents), np.transpose(terms), strict=True)
    for origin, support, own_exponents, own_terms in columns:
        series = np.eye(degree + 1, dtype=object) * fmpq(1)
        if origin is not None:
            in_unit = binomials(support.low - origin, support.high - support.low, degree)
            series = in_unit @ powers_in_legendre(degree)
        factors.append(series[np.ix_(own_exponents, own_terms)])
    return Frame(reduce(np.multiply, factors))


def binomials(shift: Position, scale: Position, degree: int) -> Rationals:
    """[k, i] is the coefficient of u^i in (shift + scale u)^k."""
    a, b, orders = to_fmpq(shift), to_fmpq(scale), range(degree + 1)
    return np.array([[comb(k, i) * a ** max(k - i, 0) * b**i for i in orders] for k in orders])


@lru_cache
def legendre_in_powers(degree: int) -> fmpq_mat:
    """[j, i] is the coefficient of u^i in P_j(2u - 1)."""
    return fmpq_mat([shifted_legendre(j) + [0] * (degree - j) for j in range(degree + 1)])


@lru_cache
def powers_in_legendre(degree: int) -> Rationals:
    """[i, j] is the coefficient of eta_j in u^i. Only the factor sqrt(2j + 1) is rounded."""
    inverse = np.array(legendre_in_powers(degree).inv().tolist())
    return np.asarray(inverse / rationals([1.0, *legendre_norms(degree)]))


def unit_powers(known: Moments, support: Support) -> list[fmpq]:
    """E u^k for k = 0..m and u = (x - low) / (high - low), from plain raw or central moments."""
    powers, low = [fmpq(1), *map(to_fmpq, known.lower)], to_fmpq(support.low)
    shift, width = -low, to_fmpq(support.high) - low
    if known.basis == "central":
        powers[1], shift = fmpq(0), powers[1] - low
    for start in range(1, len(powers) if shift else 0):
        for k in reversed(range(start, len(powers))):
            powers[k] += shift * powers[k - 1]
    return powers if width == 1 else [power / width**k for k, power in enumerate(powers)]


def legendre_moments(known: Moments, support: Support) -> Floats:
    """The means of eta_1..eta_m, from plain moments."""
    if known.basis == "legendre":
        return rounded(known.lower)
    means = legendre_in_powers(known.m) * fmpq_mat(known.m + 1, 1, unit_powers(known, support))
    return rounded(means.entries()[1:]) * legendre_norms(known.m)


def legendre_rows(rows: Floats, basis: str, support: Support) -> tuple[Floats, Floats]:
    """The same for many rows in float arithmetic, and the size of each row's rounding errors."""
    if basis == "legendre":
        return rows, _UNIT_ROUNDOFF * np.abs(rows).max(axis=1)
    count, m = rows.shape
    low, width = float(support.low), float(support.high - support.low)
    matrix = rounded(legendre_in_powers(m).tolist())[1:] * legendre_norms(m)[:, None]
    with np.errstate(all="ignore"):
        powers = np.vstack([np.ones(count), rows.T]) / width ** np.arange(m + 1)[:, None]
        shift = np.full(count, -low / width)
        if basis == "central":
            powers[1], shift = 0, (rows[:, 0] - low) / width
        sizes = np.abs(powers)
        for start in range(1, m + 1):
            powers[start:] += shift * powers[start - 1 : -1]
            sizes[start:] += np.abs(shift) * sizes[start - 1 : -1]
        return (matrix @ powers).T.copy(), _UNIT_ROUNDOFF * (np.abs(matrix) @ sizes).max(axis=0)


def rationals(values: Any) -> Rationals:
    return np.array(list(map(to_fmpq, values)))


def rounded(values: Any) -> Floats:
    """An exact array as floats, capped where no distribution's moments are."""
    try:
        floats = np.array(values, dtype=np.float64)
    except OverflowError:
        floats = np.vectorize(plain_float, otypes=[float])(values)
    return np.asarray(np.minimum(np.maximum(floats, -_HOPELESS), _HOPELESS))
