"""Encloses the value of a SymPy expression, exactly where it is rational.

The one guarantee: the true value lies inside the enclosure. Where an expression is undefined,
the enclosure is the whole line.
"""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy
from mpmath.libmp import finf, fnan, fninf, to_rational

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Direction, Rounded, decimal_context
from momentbounds.symbolic.arithmetic import (
    NUMBERS,
    OPERATIONS,
    Enclosure,
    UndefinedError,
    iv,
    total,
)
from momentbounds.symbolic.symbols import Constant, Expr, Summed, entries

_DIGITS = 30
_WHOLE_LINE = iv.mpf(["-inf", "inf"])
_LONGEST_SUM = 2000


class Encloser:
    """Evaluates expressions at one set of parameter values, sharing their common parts."""

    def __init__(self, values: Mapping[Expr, Any]) -> None:
        self._values = values
        self._known: dict[Expr, Enclosure] = dict(values)

    def __call__(self, expression: Expr) -> Enclosure:
        try:
            return self._enclose(expression)
        except UndefinedError:
            return _WHOLE_LINE

    def _enclose(self, expression: Expr) -> Enclosure:
        if expression not in self._known:
            self._known[expression] = self._compute(expression)
        return self._known[expression]

    def _indices(self, expression: Expr) -> list[dict[Expr, Any]]:
        if isinstance(expression, Summed):
            return entries(expression.args[0], self._values)
        index, *limits = expression.limits[0]
        ends = [self._enclose(end) for end in limits]
        whole = all(isinstance(end, Fraction) and end.denominator == 1 for end in ends)
        # SymPy does not take a sum that runs backwards for an empty one.
        if len(expression.limits) > 1 or not whole or ends[1] < ends[0] - 1:
            raise InputError(f"{expression} must run upwards over one index, between whole numbers")
        first, last = map(int, ends)
        if last - first > _LONGEST_SUM:
            raise InputError(f"a sum of more than {_LONGEST_SUM} terms is past the limit")
        return [{index: Fraction(n)} for n in range(first, last + 1)]

    def _compute(self, expression: Expr) -> Enclosure:
        if isinstance(expression, Constant):
            return self._enclose(expression.definition)
        if expression.is_Rational:
            return Fraction(expression.p, expression.q)
        if expression.is_Float:
            return _float(expression)
        if expression in NUMBERS:
            return +NUMBERS[expression]
        if expression in (sympy.nan, sympy.zoo):
            raise UndefinedError
        if isinstance(expression, Summed | sympy.Sum):
            summand = expression.args[0]
            points = [Encloser({**self._values, **row}) for row in self._indices(expression)]
            return total(*(point._enclose(summand) for point in points))
        arguments = [self._enclose(argument) for argument in expression.args]
        if expression.func in OPERATIONS:
            return OPERATIONS[expression.func](*arguments)
        # Functions of whole numbers, such as the Legendre sums, evaluate themselves.
        if arguments and all(isinstance(argument, Fraction) for argument in arguments):
            evaluated = expression.func(*map(sympy.Rational, arguments))
            if evaluated.func is not expression.func:
                return self._enclose(evaluated)
        raise InputError(f"cannot evaluate {expression} with a guaranteed error; rewrite it")


def _float(number: Expr) -> Enclosure:
    """A Python float as it prints. One that is longer or out of that range keeps every bit."""
    if sympy.Float(float(number)) == number:
        return Fraction(repr(float(number)))
    return iv.make_mpf((number._mpf_, number._mpf_))


def rounded(x: Enclosure, side: Direction) -> Rounded:
    """The end of the enclosure on `side`, rounded further that way."""
    return Rounded(_decimal_end(x, side), side)


def _decimal_end(x: Enclosure, side: Direction) -> Decimal:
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
    tens = int((iv.log(2) / iv.log(10) * exponent).a)
    scaled = iv.make_mpf((end, end)) / iv.mpf(10) ** tens
    return context.scaleb(_decimal_end(scaled, side), tens)
