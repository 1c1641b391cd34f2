"""Encloses the value of a SymPy expression, exactly where it is rational.

The one guarantee: the true value lies inside the enclosure. Where an expression is undefined,
the enclosure is the whole line.
"""

import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import sympy
from mpmath.ctx_iv import MPIntervalContext
from mpmath.libmp import finf, fnan, fninf, to_rational

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Rounded, Side, decimal_context
from momentbounds.symbolic.symbols import Constant, Expr, Root, Summed, entries

#: A Fraction or an mpmath interval.
Enclosure = Any

_iv = MPIntervalContext()  # private, so that the user's mpmath precision is left alone
_iv.prec = 192
_DIGITS = 30
_WHOLE_LINE = _iv.mpf(["-inf", "inf"])
#: exp is open-ended beyond this argument. Lemma 3.8's double exponential could fill any memory.
_LARGEST_EXPONENT = 10**16
_LARGEST_EXACT_POWER = 512
_LARGEST_EXACT_FACTORIAL = 2000
_LONGEST_SUM = 2000


class _UndefinedError(ArithmeticError):
    pass


class Encloser:
    """Evaluates expressions at one set of parameter values, sharing their common parts."""

    def __init__(self, values: Mapping[Expr, Any]) -> None:
        self._values = values
        self._known: dict[Expr, Enclosure] = dict(values)

    def __call__(self, expression: Expr) -> Enclosure:
        try:
            return self._enclose(expression)
        except _UndefinedError:
            return _WHOLE_LINE

    def _enclose(self, expression: Expr) -> Enclosure:
        if expression not in self._known:
            self._known[expression] = self._compute(expression)
        return self._known[expression]

    def _indices(self, expression: Expr) -> list[dict[Expr, Any]]:
        if isinstance(expression, Summed):
            return entries(expression.args[0], self._values)
        ((index, first, last),) = expression.limits
        first, last = (math.floor(self._enclose(end)) for end in (first, last))
        if last - first > _LONGEST_SUM:
            raise InputError(f"a sum of more than {_LONGEST_SUM} terms is past the limit")
        return [{index: Fraction(n)} for n in range(first, last + 1)]

    def _compute(self, expression: Expr) -> Enclosure:
        if isinstance(expression, Constant):
            return self._enclose(expression.definition)
        if expression.is_Rational:
            return Fraction(expression.p, expression.q)
        if expression.is_Float:
            return Fraction(repr(float(expression)))
        if expression in _NUMBERS:
            return +_NUMBERS[expression]
        if expression in (sympy.nan, sympy.zoo):
            raise _UndefinedError
        if isinstance(expression, Summed | sympy.Sum):
            summand = expression.args[0]
            points = [Encloser({**self._values, **row}) for row in self._indices(expression)]
            return total(*(point._enclose(summand) for point in points))
        arguments = [self._enclose(argument) for argument in expression.args]
        if expression.func in _OPERATIONS:
            return _OPERATIONS[expression.func](*arguments)
        # Functions of whole numbers, such as the Legendre sums, evaluate themselves.
        if arguments and all(isinstance(argument, Fraction) for argument in arguments):
            evaluated = expression.func(*map(sympy.Rational, arguments))
            if evaluated.func is not expression.func:
                return self._enclose(evaluated)
        raise InputError(f"cannot evaluate {expression} with a guaranteed error; rewrite it")


def _interval(x: Enclosure) -> Enclosure:
    return _iv.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x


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
        return _iv.exp(x)
    low = 0 if x.a < -limit else _iv.exp(min(x.a, _iv.mpf(limit))).a
    high = "inf" if x.b > limit else _iv.exp(max(x.b, _iv.mpf(-limit))).b
    return _iv.mpf([low, high])


def _log(x: Enclosure) -> Enclosure:
    if not _interval(x).a > 0:
        raise _UndefinedError
    return Fraction(0) if isinstance(x, Fraction) and x == 1 else _iv.log(_interval(x))


def _power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    if isinstance(base, Fraction) and not base:
        if at_most(exponent, Fraction(0)) is not False:
            raise _UndefinedError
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
    return _iv.sqrt(_interval(x))


def _extreme(pick: Callable[..., Any], values: tuple[Enclosure, ...]) -> Enclosure:
    if all(isinstance(value, Fraction) for value in values):
        return pick(values)
    intervals = [_interval(value) for value in values]
    return _iv.mpf([pick(x.a for x in intervals), pick(x.b for x in intervals)])


def _factorial(n: Enclosure) -> Enclosure:
    if not isinstance(n, Fraction) or n.denominator != 1 or n < 0:
        raise _UndefinedError
    if n <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.factorial(int(n)))
    return _exp(_iv.loggamma(_interval(n + 1)))


def _binomial(n: Enclosure, k: Enclosure) -> Enclosure:
    if not all(isinstance(x, Fraction) and x.denominator == 1 and x >= 0 for x in (n, k)):
        raise _UndefinedError
    if min(k, n - k) <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.comb(int(n), int(k)))
    return _product(_factorial(n), *(_power(_factorial(x), Fraction(-1)) for x in (k, n - k)))


def _floor(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction):
        return Fraction(math.floor(x))
    if not abs(x).b < 2**_iv.prec:
        return x + _iv.mpf([-1, 0])
    low, high = (math.floor(Fraction(*to_rational(end))) for end in x._mpi_)
    return Fraction(low) if low == high else _iv.mpf([low, high])


def total(*terms: Enclosure) -> Enclosure:
    return _fold(operator.add, (Fraction(0), *terms))


_NUMBERS = {sympy.E: _iv.e, sympy.pi: _iv.pi}
_OPERATIONS: dict[Any, Callable[..., Enclosure]] = {
    sympy.Add: total,
    sympy.Mul: _product,
    sympy.Pow: _power,
    Root: partial(_power, exponent=Fraction(1, 2)),
    sympy.exp: _exp,
    sympy.log: _log,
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


def rounded(x: Enclosure, side: Side) -> Rounded:
    """The end of the enclosure on `side`, rounded further that way."""
    return Rounded(_decimal_end(x, side), side)


def _decimal_end(x: Enclosure, side: Side) -> Decimal:
    context = decimal_context(side, _DIGITS)
    if isinstance(x, Fraction):
        return context.divide(x.numerator, x.denominator)
    end = x._mpi_[side != "down"]
    if end in (finf, fninf, fnan):
        negative = side == "down" if end == fnan else end == fninf
        return Decimal("-inf" if negative else "inf")
    exponent = end[2]
    if abs(exponent) < 10_000:
        return context.divide(*map(int, to_rational(end)))
    # Too long to write out in full, so scale it by a power of ten first.
    tens = int((_iv.log(2) / _iv.log(10) * exponent).a)
    scaled = _iv.make_mpf((end, end)) / _iv.mpf(10) ** tens
    return context.scaleb(_decimal_end(scaled, side), tens)
