"""Arithmetic on enclosures: exact on fractions, and rounded outwards on intervals."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import sympy
from mpmath.ctx_iv import MPIntervalContext
from mpmath.libmp import to_rational

from momentbounds.symbolic.symbols import Root

#: A Fraction or an mpmath interval.
Enclosure = Any

iv = MPIntervalContext()  # private, so that the user's mpmath precision is left alone
iv.prec = 192
#: exp is open-ended beyond this argument. Lemma 3.8's double exponential could fill any memory.
_LARGEST_EXPONENT = 10**16
_LARGEST_EXACT_POWER = 512
_LARGEST_EXACT_FACTORIAL = 2000


class UndefinedError(ArithmeticError):
    pass


def _interval(x: Enclosure) -> Enclosure:
    return iv.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x


def _fold(operation: Callable[[Any, Any], Any], values: tuple[Enclosure, ...]) -> Enclosure:
    if all(isinstance(value, Fraction) for value in values):
        return reduce(operation, values)
    return reduce(operation, map(_interval, values))


def _product(*factors: Enclosure) -> Enclosure:
    # Zero times an overflowed factor is still zero.
    if any(isinstance(factor, Fraction) and not factor for factor in factors):
        return Fraction(0)
    return _fold(operator.mul, factors)


def _exp(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction) and not x:
        return Fraction(1)
    x, limit = _interval(x), _LARGEST_EXPONENT
    if -limit <= x.a and x.b <= limit:
        return iv.exp(x)
    low = 0 if x.a < -limit else iv.exp(min(x.a, iv.mpf(limit))).a
    high = "inf" if x.b > limit else iv.exp(max(x.b, iv.mpf(-limit))).b
    return iv.mpf([low, high])


def _log(x: Enclosure) -> Enclosure:
    if not _interval(x).a > 0:
        raise UndefinedError
    return Fraction(0) if isinstance(x, Fraction) and x == 1 else iv.log(_interval(x))


def _cot(x: Enclosure) -> Enclosure:
    sine = iv.sin(_interval(x))
    if 0 in sine:
        raise UndefinedError
    return iv.cos(_interval(x)) / sine


def _power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    if isinstance(base, Fraction) and not base:
        if at_most(exponent, Fraction(0)) is not False:
            raise UndefinedError
        return base
    if isinstance(exponent, Fraction) and abs(exponent) <= _LARGEST_EXACT_POWER:
        if exponent.denominator == 1:
            return base ** int(exponent)
        if exponent.denominator == 2 and _interval(base).a >= 0:
            return _square_root(base) ** exponent.numerator
    return _exp(_product(exponent, _log(base)))


def _square_root(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction):
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return iv.sqrt(_interval(x))


def hull(*values: Enclosure) -> Enclosure:
    """An enclosure of whichever of the values is the true one."""
    low, high = _extreme(min, values), _extreme(max, values)
    if isinstance(low, Fraction) and low == high:
        return low
    return iv.mpf([_interval(low).a, _interval(high).b])


def is_sharp(x: Enclosure) -> bool:
    """Whether the enclosure fixes a float, or is all but zero."""
    return isinstance(x, Fraction) or bool(x.delta.b <= (abs(x).a * 1e-17 + 1e-40).a)


def _extreme(pick: Callable[..., Any], values: tuple[Enclosure, ...]) -> Enclosure:
    if all(isinstance(value, Fraction) for value in values):
        return pick(values)
    intervals = [_interval(value) for value in values]
    return iv.mpf([pick(x.a for x in intervals), pick(x.b for x in intervals)])


def _factorial(n: Enclosure) -> Enclosure:
    if not isinstance(n, Fraction) or n.denominator != 1 or n < 0:
        raise UndefinedError
    if n <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.factorial(int(n)))
    return _exp(iv.loggamma(_interval(n + 1)))


def _binomial(n: Enclosure, k: Enclosure) -> Enclosure:
    if not all(isinstance(x, Fraction) and x.denominator == 1 and x >= 0 for x in (n, k)):
        raise UndefinedError
    if min(k, n - k) <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.comb(int(n), int(k)))
    return _product(_factorial(n), *(_power(_factorial(x), Fraction(-1)) for x in (k, n - k)))


def _floor(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction):
        return Fraction(math.floor(x))
    if not abs(x).b < 2**iv.prec:
        return x + iv.mpf([-1, 0])
    low, high = (math.floor(Fraction(*map(int, to_rational(end)))) for end in x._mpi_)
    return Fraction(low) if low == high else iv.mpf([low, high])


def total(*terms: Enclosure) -> Enclosure:
    return _fold(operator.add, (Fraction(0), *terms))


NUMBERS = {sympy.E: iv.e, sympy.pi: iv.pi}
OPERATIONS: dict[Any, Callable[..., Enclosure]] = {
    sympy.Add: total,
    sympy.Mul: _product,
    sympy.Pow: _power,
    Root: partial(_power, exponent=Fraction(1, 2)),
    sympy.exp: _exp,
    sympy.log: _log,
    sympy.cot: _cot,
    sympy.factorial: _factorial,
    sympy.binomial: _binomial,
    sympy.floor: _floor,
    sympy.ceiling: lambda x: -_floor(-x),
    sympy.Abs: abs,
    sympy.Max: lambda *values: _extreme(max, values),
    sympy.Min: lambda *values: _extreme(min, values),
}


def at_most(left: Enclosure, right: Enclosure) -> bool | None:
    """Whether left <= right, or None where the enclosures cannot tell."""
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return left <= right
    left, right = _interval(left), _interval(right)
    if left.b <= right.a:
        return True
    return False if left.a > right.b else None
