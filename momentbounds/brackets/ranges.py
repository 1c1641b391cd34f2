"""Limits on a formula's values over a cell: exact on fractions, else rounded outwards."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from mpmath.libmp import to_rational

from momentbounds.brackets.control_points import control_points
from momentbounds.brackets.formulas import Formula, apply
from momentbounds.brackets.polynomials import Polynomial, polynomial, substituted, value_at
from momentbounds.symbolic.arithmetic import UndefinedError, iv

Range = tuple[Fraction, Fraction]

_ZERO, _ONE = Fraction(0), Fraction(1)
#: exp beyond this argument is no float, and far beyond it would fill the memory.
_LARGEST_EXPONENT = 709
_NEGLIGIBLE_EXPONENT = Fraction(-2000)


def magnitude(x: Range) -> Fraction:
    return max(-x[0], x[1])


def plus(x: Range, y: Range) -> Range:
    return x[0] + y[0], x[1] + y[1]


def times(x: Range, y: Range) -> Range:
    corners = [a * b for a in x for b in y]
    return min(corners), max(corners)


def _through(function: Callable[[Any], Any], x: Range) -> Range:
    low, high = (iv.mpf(end.numerator) / end.denominator for end in x)
    below, above = function(iv.mpf([low.a, high.b]))._mpi_
    return Fraction(*map(int, to_rational(below))), Fraction(*map(int, to_rational(above)))


def _exp(x: Range) -> Range:
    if x[1] > _LARGEST_EXPONENT:
        raise UndefinedError
    low, high = _through(iv.exp, (max(x[0], _NEGLIGIBLE_EXPONENT), max(x[1], _NEGLIGIBLE_EXPONENT)))
    return (_ZERO if x[0] < _NEGLIGIBLE_EXPONENT else low), high


def _log(x: Range) -> Range:
    if x[0] <= 0:
        raise UndefinedError
    return _through(iv.log, x)


def _tanh(x: Range) -> Range:
    def at(u: Fraction) -> list[Fraction]:
        return [(1 - e) / (1 + e) * (1 if u > 0 else -1) for e in _exp((-2 * abs(u),) * 2)]

    return min(at(x[0])), max(at(x[1]))


def _power(base: Range, exponent: Range) -> Range:
    low, high = base
    if exponent[0] == exponent[1] and exponent[0].denominator == 1 and magnitude(exponent) < 100:
        n, crosses = int(exponent[0]), low <= 0 <= high
        if n < 0 and crosses:
            raise UndefinedError
        values = [low**n, high**n, *([_ZERO**n] if crosses else [])]
        return min(values), max(values)
    if low == 0 and exponent[0] > 0:
        return _ZERO, _power((high, high), exponent)[1] if high else _ZERO
    return _exp(times(exponent, _log(base)))


OPERATIONS: dict[str, Callable[..., Range]] = {
    "pi": lambda: _through(lambda one: one * iv.pi, (_ONE, _ONE)),
    "sum": lambda *terms: reduce(plus, terms),
    "product": lambda *factors: reduce(times, factors),
    "power": _power,
    "abs": lambda x: (max(x[0], -x[1], _ZERO), magnitude(x)),
    "max": lambda x, y: (max(x[0], y[0]), max(x[1], y[1])),
    "exp": _exp,
    "log": _log,
    "sin": lambda x: _through(iv.sin, x),
    "cos": lambda x: _through(iv.cos, x),
    "atan": lambda x: _through(lambda u: iv.atan2(u, iv.mpf(1)), x),
    "tanh": _tanh,
}


def value_range(formula: Formula, low: Fraction, high: Fraction) -> Range:
    """Limits on [low, high]. UndefinedError means that the formula may be undefined there."""
    if formula.coefficients:
        return _polynomial_range(formula.coefficients, low, high)
    if formula.kind == "undefined":
        raise UndefinedError
    if formula.kind == "switch":
        least, most = value_range(formula.args[0], low, high)
        reached = zip(formula.args[1:], (least < 0, least <= 0 <= most, most > 0), strict=True)
        ranges = [value_range(branch, low, high) for branch in {b for b, may in reached if may}]
        return min(x[0] for x in ranges), max(x[1] for x in ranges)
    try:
        return OPERATIONS[formula.kind](*(value_range(arg, low, high) for arg in formula.args))
    except UndefinedError:
        if formula.kind == "product":
            return _vanishing_product(formula.args, low, high)
        if formula.kind == "power" and len(formula.args[1].coefficients) > 1:  # x**x at zero
            base, exponent = formula.args
            return _exp(value_range(apply("product", exponent, apply("log", base)), low, high))
        raise


def _polynomial_range(p: Polynomial, low: Fraction, high: Fraction) -> Range:
    if len(p) <= 2 or low == high:
        ends = value_at(p, low), value_at(p, high)
        return min(ends), max(ends)
    points, denominator = control_points(p, low, high)
    return Fraction(min(points), denominator), Fraction(max(points), denominator)


def _as_power(factor: Formula) -> tuple[Formula, Fraction]:
    if factor.kind == "power" and (exponent := factor.args[1].number) is not None:
        return factor.args[0], exponent
    return factor, _ONE


def _vanishing_product(factors: tuple[Formula, ...], low: Fraction, high: Fraction) -> Range:
    """Limits on a product such as x log(x), whose logarithms blow up at one end of the cell.

    At a distance t from that end its size is at most C t**order (L + |log t|)**logs, which rises
    with t while |log t| >= logs / order. At the end itself the product counts as its limit, 0.
    """
    width = high - low
    parts = [_as_power(factor) for factor in factors]
    inner = [base.args[0].coefficients for base, _ in parts if base.kind == "log"]
    zeros = [end for end in (low, high) if any(p and not value_at(p, end) for p in inner)]
    if not zeros:
        raise UndefinedError
    end, inwards = zeros[0], _ONE if zeros[0] == low else -_ONE

    def split(p: Polynomial) -> tuple[int, Range]:
        """j and the range of q, where p = t**j q."""
        local = substituted(p, end, inwards)
        j = next((j for j, c in enumerate(local) if c), 1)
        return j, _polynomial_range(polynomial(local[j:]), _ZERO, width)

    size, order, logs = _ONE, _ZERO, _ZERO
    log_width = _log((width, width)) if width else (_ZERO, _ZERO)
    for factor, (base, exponent) in zip(factors, parts, strict=True):
        counts = exponent > 0 and exponent.denominator == 1
        if base.kind == "log" and base.args[0].coefficients and counts:
            j, rest = split(base.args[0].coefficients)
            logs += exponent
            if width or not j:
                size *= (magnitude(_log(rest)) + j * magnitude(log_width)) ** int(exponent)
            continue
        reach = magnitude(value_range(factor, low, high))
        if base.coefficients and exponent > 0:
            j, rest = split(base.coefficients)
            order += j * exponent
            reach = _power((_ZERO, magnitude(rest) * width**j), (exponent, exponent))[1]
        size *= reach
    if not order or (width and -log_width[1] < math.ceil(logs / order)):
        raise UndefinedError
    return -size, size
