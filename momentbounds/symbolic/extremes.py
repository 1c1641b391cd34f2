"""Proved upper limits on the range and the total variation of each Legendre polynomial.

The exact values are algebraic numbers of high degree. The limits exceed them by less than 1e-9
of their size.
"""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import sympy

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.symbolic.abbreviation import NoSeries, WritesCode
from momentbounds.symbolic.indexed import whole
from momentbounds.symbolic.parameters import MAX_ORDER
from momentbounds.symbolic.symbols import Expr

#: Points of [0, 1] are multiples of 2^-_BITS.
_BITS = 44
_NEWTON_STEPS = 4
_SCALE = 10**13


def _derivative(coefficients: list[int]) -> list[int]:
    return [t * each for t, each in enumerate(coefficients)][1:]


def _at(coefficients: list[int], point: int) -> int:
    """The polynomial at point / 2^_BITS, times 2^(_BITS * degree)."""
    value = 0
    for steps, each in enumerate(reversed(coefficients)):
        value = value * point + (each << _BITS * steps)
    return value


@cache
def _peaks(degree: int) -> tuple[Fraction, ...]:
    """Upper limits on |P| at the degree - 1 turning points, where P(0) = 1."""
    shape = [(-1) ** t * math.comb(degree, t) * math.comb(degree + t, t) for t in range(degree + 1)]
    slope = _derivative(shape)
    bend = _derivative(slope)
    peaks, previous = [], 0
    for k in range(1, degree):
        point = int(math.sin((k + 1 / 4) * math.pi / (2 * degree + 1)) ** 2 * 2**_BITS)
        for _ in range(_NEWTON_STEPS):
            point -= _at(slope, point) // _at(bend, point)
        low, high = point - 2, point + 2
        # Sign changes on degree - 1 disjoint intervals account for every turning point.
        if not (previous < low and high < 2**_BITS and _at(slope, low) * _at(slope, high) < 0):
            raise NumericalError(f"could not isolate the turning points of eta_{degree}")
        # |P''| is largest at 0, and P' vanishes within two steps of the point.
        size = abs(_at(shape, point)) + (2 * abs(bend[0]) << _BITS * (degree - 2))
        peaks.append(Fraction((size * _SCALE >> _BITS * degree) + 1, _SCALE))
        previous = high
    return tuple(peaks)


class _OfDegree(NoSeries, WritesCode, sympy.Function):
    """A rational limit for the Legendre polynomial of one degree, scaled to be 1 at the ends."""

    is_positive = True

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        raise NotImplementedError

    @classmethod
    def eval(cls, degree: Expr) -> Expr | None:
        if not degree.is_number:
            return None
        if not 1 <= (j := whole(degree, "the degree")) <= MAX_ORDER:
            raise InputError(f"the degree must be from 1 to {MAX_ORDER}, not {j}")
        return sympy.Rational(cls.limit_at(j))

    def _code(self, printer: Any) -> str:
        table = {j: float(self.limit_at(j)) for j in range(1, MAX_ORDER + 1)}
        return f"{table}[{printer._print(self.args[0])}]"


class LegendreRange(_OfDegree):
    """At least max P - min P."""

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        return Fraction(2) if degree % 2 else 1 + max(_peaks(degree))


class LegendreVariation(_OfDegree):
    """At least the integral of |P'|: each end counts once, and each turning point twice."""

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        return 2 + 2 * sum(_peaks(degree), Fraction(0))
