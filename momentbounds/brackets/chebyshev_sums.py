"""Smooth formulas on a cell as Chebyshev sums with a proved remainder.

The cell is mapped to [-1, 1], where every Chebyshev polynomial is at most 1 in size. So whatever
is dropped or rounded away adds its absolute value to the remainder. Elementary functions are Taylor
series around the argument's constant term, whose value there comes from interval arithmetic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from itertools import zip_longest
from operator import add, mul

from momentbounds.brackets.formulas import Formula
from momentbounds.brackets.polynomials import substituted
from momentbounds.brackets.ranges import OPERATIONS, Range, magnitude, value_range
from momentbounds.symbolic.arithmetic import UndefinedError

_BITS = 160
_TERMS = 28
_LONGEST_SERIES = 120
_SERIES_TOLERANCE = 2.0**-100
_WIDEST_ARGUMENT = 24


def binary_size(x: Fraction) -> int:
    """log2 of |x|, to within 1."""
    return x.numerator.bit_length() - x.denominator.bit_length()


@dataclass(frozen=True)
class ChebyshevSum:
    """The functions within `slack` of the sum of terms[j] T_j, in units of 2**exponent."""

    terms: list[int]
    slack: int
    exponent: int

    @staticmethod
    def between(low: Fraction, high: Fraction) -> "ChebyshevSum":
        exponent = binary_size(magnitude((low, high))) - _BITS
        unit = Fraction(2) ** exponent
        below, above = math.floor(low / unit), math.ceil(high / unit)
        return ChebyshevSum([below + above], above - below, exponent - 1)

    @property
    def unit(self) -> Fraction:
        return Fraction(2) ** self.exponent

    @property
    def centre(self) -> Fraction:
        return self.terms[0] * self.unit

    @property
    def norm(self) -> int:
        return sum(map(abs, self.terms)) + self.slack

    @property
    def deviation(self) -> "ChebyshevSum":
        return ChebyshevSum([0, *self.terms[1:]], self.slack, self.exponent)

    @property
    def range(self) -> Range:
        radius = self.deviation.norm * self.unit
        return self.centre - radius, self.centre + radius

    def _shortened(self) -> "ChebyshevSum":
        terms, slack = self.terms[:_TERMS], self.slack + sum(map(abs, self.terms[_TERMS:]))
        excess = max(self.norm.bit_length() - _BITS, 0)
        if excess:
            terms, slack = [c >> excess for c in terms], (slack >> excess) + 1 + len(terms)
        while len(terms) > 1 and abs(terms[-1]) <= 1:
            slack += abs(terms.pop())
        return ChebyshevSum(terms, slack, self.exponent + excess)

    def __add__(self, other: "ChebyshevSum") -> "ChebyshevSum":
        fine, coarse = (self, other) if self.exponent <= other.exponent else (other, self)
        shift = coarse.exponent - fine.exponent
        terms = [a + (b << shift) for a, b in zip_longest(fine.terms, coarse.terms, fillvalue=0)]
        return ChebyshevSum(terms, fine.slack + (coarse.slack << shift), fine.exponent)._shortened()

    def __mul__(self, other: "ChebyshevSum") -> "ChebyshevSum":
        terms = [0] * (len(self.terms) + len(other.terms) - 1)
        for i, a in enumerate(self.terms):
            for j, b in enumerate(other.terms if a else ()):
                product = a * b  # 2 T_i T_j = T_(i+j) + T_|i-j|
                terms[i + j] += product
                terms[abs(i - j)] += product
        slack = self.slack * other.norm + other.slack * (self.norm - self.slack)
        return ChebyshevSum(terms, 2 * slack, self.exponent + other.exponent - 1)._shortened()


def _number(x: Fraction | int) -> ChebyshevSum:
    top, bottom = x.numerator, x.denominator
    shift = _BITS + bottom.bit_length()
    whole, rest = divmod(top << shift, bottom)
    return ChebyshevSum([whole], int(rest > 0), -shift)


_ONE = _number(1)


def _at(kind: str, *args: Fraction) -> ChebyshevSum:
    return ChebyshevSum.between(*OPERATIONS[kind](*((x, x) for x in args)))


def _series(w: ChebyshevSum, step: Callable[[int], Fraction], limit: int = 0) -> ChebyshevSum:
    """1 + step(0) w (1 + step(1) w (...)), where no later |step| exceeds this one and `limit`."""
    radius = w.norm * w.unit
    if radius > _WIDEST_ARGUMENT**2 or radius * limit >= 1:
        raise UndefinedError
    count, term, rough = 0, 1.0, float(radius)
    while count < _LONGEST_SERIES and term > _SERIES_TOLERANCE:
        term *= abs(float(step(count))) * rough
        count += 1
    ratio = max(abs(step(count)), Fraction(limit)) * radius
    if ratio >= 1:
        raise UndefinedError
    total = ChebyshevSum.between(1 - ratio / (1 - ratio), 1 + ratio / (1 - ratio))
    for k in reversed(range(count)):
        total = _ONE + w * _number(step(k)) * total
    return total


def _exp(u: ChebyshevSum) -> ChebyshevSum:
    if u.deviation.range[1] > _WIDEST_ARGUMENT:
        raise UndefinedError
    return _at("exp", u.centre) * _series(u.deviation, lambda k: Fraction(1, k + 1))


def _relative(u: ChebyshevSum) -> ChebyshevSum:
    """The w with u = centre (1 + w)."""
    if not u.centre:
        raise UndefinedError
    return u.deviation * _number(1 / u.centre)


def _log(u: ChebyshevSum) -> ChebyshevSum:
    w = _relative(u)
    return _at("log", u.centre) + w * _series(w, lambda k: Fraction(-k - 1, k + 2), 1)


def _power(u: ChebyshevSum, exponent: Fraction) -> ChebyshevSum:
    if exponent.denominator == 1 and exponent >= 0:
        return reduce(mul, [u] * int(exponent), _ONE)
    binomial = _series(_relative(u), lambda k: (exponent - k) / (k + 1), 1)
    return _at("power", u.centre, exponent) * binomial


def _wave(u: ChebyshevSum, kind: str) -> ChebyshevSum:
    v = u.deviation
    square = v * v
    cos = _series(square, lambda k: Fraction(-1, (2 * k + 1) * (2 * k + 2)))
    sin = v * _series(square, lambda k: Fraction(-1, (2 * k + 2) * (2 * k + 3)))
    slope = _at("cos", u.centre) if kind == "sin" else _at("sin", -u.centre)
    return _at(kind, u.centre) * cos + slope * sin


def _atan(u: ChebyshevSum) -> ChebyshevSum:
    # The addition formula needs a positive divisor. Its centre is, and the reciprocal refuses zero.
    z = u.deviation * _power(_ONE + _number(u.centre) * u, Fraction(-1))
    return _at("atan", u.centre) + z * _series(z * z, lambda k: Fraction(-2 * k - 1, 2 * k + 3), 1)


def _tanh(u: ChebyshevSum) -> ChebyshevSum:
    sign = 1 if u.centre > 0 else -1
    logistic = _power(_ONE + _exp(_number(-2 * sign) * u), Fraction(-1))
    return _number(2 * sign) * logistic + _number(-sign)


_OPERATIONS: dict[str, Callable[..., ChebyshevSum]] = {
    "sum": lambda *terms: reduce(add, terms),
    "product": lambda *factors: reduce(mul, factors),
    "power": lambda *args: _exp(args[1] * _log(args[0])),
    "exp": _exp,
    "log": _log,
    "sin": partial(_wave, kind="sin"),
    "cos": partial(_wave, kind="cos"),
    "atan": _atan,
    "tanh": _tanh,
}
_VARIABLE = ChebyshevSum([0, 1], 0, 0)


def chebyshev_sum(formula: Formula, low: Fraction, high: Fraction) -> ChebyshevSum:
    """The formula on [low, high]. UndefinedError means that it may be undefined there."""
    if formula.coefficients:
        local = substituted(formula.coefficients, (low + high) / 2, (high - low) / 2)
        return reduce(lambda total, c: total * _VARIABLE + c, map(_number, reversed(local)))
    if formula.kind not in _OPERATIONS:
        return ChebyshevSum.between(*value_range(formula, low, high))
    try:
        if formula.kind == "power" and (exponent := formula.args[1].number) is not None:
            return _power(chebyshev_sum(formula.args[0], low, high), exponent)
        return _OPERATIONS[formula.kind](*(chebyshev_sum(arg, low, high) for arg in formula.args))
    except UndefinedError:  # a term without a series may still be too small to matter
        return ChebyshevSum.between(*value_range(formula, low, high))
