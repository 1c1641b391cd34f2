"""Reading moments in any basis, and taking them without rounding to the Legendre basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import comb, inf, lcm, sqrt
from numbers import Rational
from operator import mul
from typing import Any

import numpy as np
from mpmath.libmp import to_rational

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.validate import one_of
from momentbounds.numeric.quadrature import legendre_norms

BASES = ("raw", "central", "legendre")
MAX_ORDER = 24
_UNIT_ROUNDOFF = 2.0**-53
_LARGEST_EXPONENT = 400
_LARGEST_TEXT = Decimal("1e308")
_HOPELESS = 10**100  # far outside the moment space, yet safe to square

_FLOATS = (float, np.floating)

Interval = tuple[Fraction, Fraction]


def exact_number(value: Any, what: str) -> Fraction:
    """The exact value of a float, rational, Decimal, mpmath number or text such as "1/3"."""
    try:
        if isinstance(value, (float, int)):
            return Fraction(*value.as_integer_ratio())
        if isinstance(value, Rational):
            return Fraction(int(value.numerator), int(value.denominator))
        if isinstance(value, str) and "/" in value:
            return Fraction(value)
        if isinstance(value, str | Decimal):
            # Checked first, because expanding 1e-999999999 would take hours.
            if abs(Decimal(value).adjusted()) > _LARGEST_EXPONENT:
                raise OverflowError
            if Decimal(value).copy_abs() > _LARGEST_TEXT:
                raise OverflowError
            return Fraction(Decimal(value))
        if hasattr(value, "_mpf_") and 0 < abs(float(value)) < inf:
            return Fraction(*map(int, to_rational(value._mpf_)))
        return Fraction(float(value))
    except (ArithmeticError, TypeError, ValueError) as error:
        advice = "give a finite number such as 0.25 or 1/3"
        if isinstance(error, OverflowError):
            advice += ", and rescale one that is beyond the range of floats"
        raise InputError(f"{what} is {str(value)[:40]!r}; {advice}") from None


def exact_support(support: Any) -> Interval:
    """The two ends of a bounded interval."""
    if isinstance(support, str) or not hasattr(support, "__len__") or len(support) != 2:
        raise InputError("`support=` must be an interval (low, high)")
    low, high = (exact_number(end, "an end of `support=`") for end in support)
    if not -1e300 <= plain_float(low) < plain_float(high) <= 1e300:
        raise InputError(f"`support=` needs finite low < high, got {support[0]} and {support[1]}")
    return low, high


def plain_float(value: Fraction) -> float:
    """The nearest float, which is infinite where `float` would raise."""
    try:
        return value.numerator / value.denominator
    except OverflowError:
        return inf if value > 0 else -inf


def capped_float(value: Fraction) -> float:
    """Capped far outside the moment space, where it is still safe to square."""
    return _divide(value.numerator, value.denominator)


def check_basis_and_order(basis: str, m: int) -> None:
    one_of("basis", basis, BASES)
    if not 1 <= m <= MAX_ORDER:
        raise InputError(f"a density is fitted to between 1 and {MAX_ORDER} moments, got {m}")


@lru_cache(maxsize=MAX_ORDER)
def shifted_legendre(m: int) -> tuple[tuple[int, ...], ...]:
    """Integer coefficients of P_j(2x - 1) for j = 1..m, constant term first."""
    return tuple(
        tuple((-1) ** (j + i) * comb(j, i) * comb(j + i, i) for i in range(j + 1))
        for j in range(1, m + 1)
    )


@dataclass(frozen=True)
class Moments:
    """The moments of one column as the user gave them."""

    values: tuple[Fraction, ...]
    basis: str
    support: Interval
    from_floats: bool

    @classmethod
    def read(cls, values: Sequence[Any], basis: str, support: Any) -> "Moments":
        check_basis_and_order(basis, len(values))
        exact = tuple(exact_number(value, f"moment {j}") for j, value in enumerate(values, 1))
        from_floats = any(isinstance(value, _FLOATS) for value in values)
        return cls(exact, basis, exact_support(support), from_floats)

    def unit_powers(self) -> list[Fraction]:
        """Raw moments of order 0..m of the variable mapped to [0, 1] (not for Legendre input)."""
        low, high = self.support
        powers, shift = [Fraction(1), *self.values], -low
        if self.basis == "central":
            powers[1], shift = Fraction(0), self.values[0] - low
        if shift:
            for start in range(1, len(powers)):
                for j in range(len(powers) - 1, start - 1, -1):
                    powers[j] += shift * powers[j - 1]
        width = high - low
        return powers if width == 1 else [power / width**j for j, power in enumerate(powers)]

    def legendre(self) -> Floats:
        """The expectations of eta_1..eta_m, rounded only after all cancellation is over."""
        if self.basis == "legendre":
            return np.array([capped_float(value) for value in self.values])
        powers = self.unit_powers()
        ratios = [power.as_integer_ratio() for power in powers]
        denominator = lcm(*[below for _, below in ratios])
        numerators = [above * (denominator // below) for above, below in ratios]
        sums = [sum(map(mul, row, numerators)) for row in shifted_legendre(len(self.values))]
        return np.array([sqrt(2 * j + 3) * _divide(s, denominator) for j, s in enumerate(sums)])

    def rounding(self) -> Floats:
        """How far rounding the input to float64 may have moved each Legendre moment."""
        if not self.from_floats:
            return np.zeros(len(self.values))
        row = np.array([[capped_float(value) for value in self.values]])
        return np.asarray(convert_rows(row, self.basis, self.support)[1][0])


def _divide(numerator: int, denominator: int) -> float:
    if abs(numerator) > _HOPELESS * denominator:
        return float(_HOPELESS if numerator > 0 else -_HOPELESS)
    return numerator / denominator


def convert_rows(rows: Floats, basis: str, support: Interval) -> tuple[Floats, Floats]:
    """Legendre moments of many rows in float arithmetic, and the size of their rounding errors."""
    if basis == "legendre":
        return rows.copy(), _UNIT_ROUNDOFF * np.abs(rows)
    count, m = rows.shape
    low, width = float(support[0]), float(support[1] - support[0])
    matrix = np.zeros((m, m + 1))
    for j, coefficients in enumerate(shifted_legendre(m)):
        matrix[j, : j + 2] = coefficients
    matrix *= legendre_norms(m)[:, None]
    with np.errstate(all="ignore"):
        powers = np.vstack([np.ones(count), rows.T]) / width ** np.arange(m + 1)[:, None]
        shift = np.full(count, -low / width)
        if basis == "central":
            powers[1], shift = 0, (rows[:, 0] - low) / width
        sizes = np.abs(powers)
        for start in range(1, m + 1):
            powers[start:] += shift * powers[start - 1 : -1]
            sizes[start:] += np.abs(shift) * sizes[start - 1 : -1]
        errors = _UNIT_ROUNDOFF * (np.abs(matrix) @ sizes).T
        hopeless = float(_HOPELESS)
        return (matrix @ powers).T.copy(), np.nan_to_num(errors, nan=hopeless, posinf=hopeless)
