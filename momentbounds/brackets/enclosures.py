"""Formulas of one variable, and proved limits on them: by numbers and by polynomials."""

import heapq
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy
from flint import arb, arb_series, ctx, fmpq, fmpq_poly
from numpy.polynomial import chebyshev

from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Piece,
    Polynomial,
    Range,
    Span,
    X,
    ball_ends,
    binary_size,
    chebyshev_polynomials,
    coefficients,
    control_range,
    polynomial,
    substituted,
    value_at,
)
from momentbounds.core.errors import InputError
from momentbounds.moments.known import plain_float
from momentbounds.moments.orthogonal import to_fmpq, to_fraction

LARGEST_DEGREE = 64
_FLOATS_BY_BITS = {11: np.float16, 24: np.float32, 53: np.float64}
_ZERO, _ONE = Fraction(0), Fraction(1)
#: exp beyond this argument is no float, and far beyond it would fill the memory.
_LARGEST_EXPONENT = 709
_NEGLIGIBLE_EXPONENT = Fraction(-2000)
_BITS, _TERMS = 160, 24  # of a Taylor series
_MOST_SUBCELLS = 64
#: The error of an enclosure as a share of the function's size, and its degree.
_TOLERANCE, _DEGREE = Fraction(1, 10**11), 20
#: A cell that is this share of its span is not split again, whatever its error.
_NARROWEST = Fraction(1, 2**80)
#: Whether a relation holds where its left side is below, at and above its right side.
_RELATIONS = {
    "<": (True, False, False),
    "<=": (True, True, False),
    "==": (False, True, False),
    "!=": (True, False, True),
    ">=": (False, True, True),
    ">": (False, False, True),
}


class UndefinedError(Exception):
    """The formula may have no finite real value somewhere on the cell."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A `polynomial`, or the operation `kind` on `args`.

    A "switch" has four arguments: a test, and the results where it is below, at and above zero.
    """

    kind: str
    args: tuple["Formula", ...] = ()
    polynomial: Polynomial | None = None

    @property
    def number(self) -> Fraction | None:
        """The value, if this is a rational constant."""
        p = self.polynomial
        return to_fraction(p[0]) if p is not None and p.degree() < 1 else None

    def holds(self, *kinds: str) -> bool:
        return self.kind in kinds or any(arg.holds(*kinds) for arg in self.args)


def exact(p: Polynomial) -> Formula:
    check_degree(p.degree())
    return Formula("polynomial", polynomial=p)


def check_degree(degree: Fraction | int) -> None:
    if not -LARGEST_DEGREE <= degree <= LARGEST_DEGREE:
        raise InputError(f"the function has a degree or power past the limit of {LARGEST_DEGREE}")


def constant(value: Fraction | int) -> Formula:
    return exact(polynomial([value]))


def negated(formula: Formula) -> Formula:
    return apply("product", constant(-1), formula)


def difference(left: Formula, right: Formula) -> Formula:
    return apply("sum", left, negated(right))


def apply(kind: str, *args: Formula) -> Formula:
    """The operation on these arguments, carried out as far as they are polynomials."""
    if kind in ("sum", "product"):
        return _gathered(kind, args)
    if kind == "power" and (exponent := args[1].number) is not None:
        check_degree(exponent)
        base = args[0]
        if exponent.denominator == 1 and base.number:
            return constant(base.number ** int(exponent))
        if exponent.denominator == 1 and exponent >= 0 and base.polynomial is not None:
            return _gathered("product", (base,) * int(exponent))
    return Formula(kind, args)


def _gathered(kind: str, args: tuple[Formula, ...]) -> Formula:
    flat = [part for arg in args for part in (arg.args if arg.kind == kind else (arg,))]
    known = [part.polynomial for part in flat if part.polynomial is not None]
    rest = [part for part in flat if part.polynomial is None]
    if kind == "sum":
        gathered, neutral = sum(known, ZERO), ZERO
    elif ZERO in known:  # as in Heaviside(x - 1) * log(x), where a zero switches a term off
        return exact(ZERO)
    else:
        check_degree(sum(p.degree() for p in known))
        gathered, neutral = math.prod(known, start=ONE), ONE
    parts = rest if rest and gathered == neutral else [exact(gathered), *rest]
    return parts[0] if len(parts) == 1 else Formula(kind, tuple(parts))


def _reciprocal(u: Formula) -> Formula:
    return apply("power", u, constant(-1))


def _half(u: Formula) -> Formula:
    return apply("product", constant(Fraction(1, 2)), u)


def _greatest(*args: Formula) -> Formula:
    return reduce(lambda left, right: apply("max", left, right), args)


_KINDS = {
    sympy.Add: "sum",
    sympy.Mul: "product",
    sympy.Pow: "power",
    sympy.Abs: "abs",
    sympy.exp: "exp",
    sympy.log: "log",
    sympy.sin: "sin",
    sympy.cos: "cos",
    sympy.atan: "atan",
    sympy.tanh: "tanh",
}
_REWRITTEN: dict[Any, Callable[..., Formula]] = {
    sympy.tan: lambda u: apply("product", apply("sin", u), _reciprocal(apply("cos", u))),
    sympy.sinh: lambda u: _half(difference(apply("exp", u), apply("exp", negated(u)))),
    sympy.cosh: lambda u: _half(apply("sum", apply("exp", u), apply("exp", negated(u)))),
    sympy.Max: _greatest,
    sympy.Min: lambda *args: negated(_greatest(*map(negated, args))),
    sympy.re: lambda u: u,  # SymPy writes Abs(exp(x)) as exp(re(x))
}


def formula_of(expression: Any) -> Formula:
    """Translate a SymPy expression in one symbol, which is taken to be real."""
    if expression.is_Symbol:
        return exact(X)
    if expression.is_Rational:
        return constant(Fraction(expression.p, expression.q))
    if expression.is_Float:
        return constant(_as_printed(expression))
    if expression.func is sympy.im and expression.args[0].is_Symbol:
        return exact(ZERO)
    if expression is sympy.pi:
        return Formula("pi")
    if expression is sympy.E:
        return apply("exp", constant(1))
    if expression in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
        return Formula("undefined")
    if expression.func is sympy.Piecewise:
        result = Formula("undefined")
        for value, condition in reversed(expression.args):
            result = _choice(condition, formula_of(value), result)
        return result
    if expression.func in (sympy.sign, sympy.Heaviside):
        test, *at_zero = expression.args
        levels = sympy.Tuple(0, *at_zero, 1) if at_zero else sympy.Tuple(-1, 0, 1)
        return _switch(test, sympy.S.Zero, list(map(formula_of, levels)))
    if expression.func is sympy.log and len(expression.args) == 2:
        value, base = (apply("log", formula_of(arg)) for arg in expression.args)
        return apply("product", value, _reciprocal(base))
    if expression.func in _KINDS:
        return apply(_KINDS[expression.func], *map(formula_of, expression.args))
    if expression.func in _REWRITTEN:
        return _REWRITTEN[expression.func](*map(formula_of, expression.args))
    raise InputError(
        f"cannot bound {expression.func.__name__} with a proved error; use polynomials, powers, "
        "Max, Min, Abs, sign, Heaviside, Piecewise, exp, log, sin, cos, tan, atan, sinh, cosh, tanh"
    )


def _as_printed(number: Any) -> Fraction:
    if not sys.float_info.min <= abs(float(number)) <= sys.float_info.max and not number.is_zero:
        raise InputError(f"the number {number} in the function is beyond the range of floats")
    kind = _FLOATS_BY_BITS.get(number._prec)
    return Fraction(str(kind(float(number)) if kind else number))


def _switch(left: Any, right: Any, results: list[Formula]) -> Formula:
    """The three results, where `left` is below, at and above `right`.

    SymPy turns 1 - x >= 0.9 into x <= 0.09999999999999998, which it prints as x <= 0.1. Where the
    two readings disagree, either result may apply.
    """
    as_given = difference(formula_of(left), formula_of(right))  # It refuses floats out of range.
    floats = (f for f in sympy.Tuple(left, right).atoms(sympy.Float) if f._prec == 53)
    short = {f: Fraction(str(f)) for f in floats if Fraction(str(f)) == Fraction(str(f.n(12)))}
    shown = {f: sympy.Rational(value) for f, value in short.items() if value != _as_printed(f)}
    if shown:
        test = difference(*(formula_of(side.xreplace(shown)) for side in (left, right)))
        results = [
            apply("switch", test, *(a if a is b else apply("either", a, b) for b in results))
            for a in results
        ]
    return apply("switch", as_given, *results)


def _choice(condition: Any, yes: Formula, no: Formula) -> Formula:
    """The formula that is `yes` where the condition holds, and `no` elsewhere."""
    if condition is sympy.true or condition is sympy.false:
        return yes if condition else no
    if condition.is_Relational:
        results = [yes if holds else no for holds in _RELATIONS[condition.rel_op]]
        left, right = condition.args
        if right is sympy.oo or left is -sympy.oo:
            return results[0]
        if left is sympy.oo or right is -sympy.oo:
            return results[2]
        return _switch(left, right, results)
    if condition.func is sympy.And:
        return reduce(lambda inner, part: _choice(part, inner, no), condition.args, yes)
    if condition.func is sympy.Or:
        return reduce(lambda inner, part: _choice(part, yes, inner), condition.args, no)
    if condition.func is sympy.Not:
        return _choice(condition.args[0], no, yes)
    if condition.func is sympy.ITE:
        test, first, second = condition.args
        return _choice(test, _choice(first, yes, no), _choice(second, yes, no))
    raise InputError(f"cannot read the condition {condition}; join comparisons with &, | and ~")


def magnitude(x: Range) -> Fraction:
    return max(-x[0], x[1])


def plus(x: Range, y: Range) -> Range:
    return x[0] + y[0], x[1] + y[1]


def times(x: Range, y: Range) -> Range:
    corners = [a * b for a in x for b in y]
    return min(corners), max(corners)


def _through(function: Callable[[arb], arb], x: Range, *, monotone: bool = True) -> Range:
    """A function over a range, in ball arithmetic."""
    with ctx.workprec(_BITS):
        low, high = (arb(to_fmpq(end)) for end in x)
        balls = [function(low), function(high)] if monotone else [function(low.union(high))]
    ends = [end for ball in balls for end in ball_ends(ball)]
    return min(ends), max(ends)


def _wave(kind: str, x: Range) -> Range:
    """sin or cos: monotone where the other keeps its sign, and never beyond 1."""
    slopes = _through(arb.cos if kind == "sin" else arb.sin, x, monotone=False)
    low, high = _through(getattr(arb, kind), x, monotone=not slopes[0] <= 0 <= slopes[1])
    return max(low, -_ONE), min(high, _ONE)


def _exp(x: Range) -> Range:
    if x[1] > _LARGEST_EXPONENT:
        raise UndefinedError
    low, high = _through(
        arb.exp, (max(x[0], _NEGLIGIBLE_EXPONENT), max(x[1], _NEGLIGIBLE_EXPONENT))
    )
    return (_ZERO if x[0] < _NEGLIGIBLE_EXPONENT else low), high


def _log(x: Range) -> Range:
    if x[0] <= 0:
        raise UndefinedError
    return _through(arb.log, x)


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


_RANGES: dict[str, Callable[..., Range]] = {
    "pi": lambda: _through(lambda one: one * arb.pi(), (_ONE, _ONE)),
    "sum": lambda *terms: reduce(plus, terms),
    "product": lambda *factors: reduce(times, factors),
    "power": _power,
    "abs": lambda x: (max(x[0], -x[1], _ZERO), magnitude(x)),
    "max": lambda x, y: (max(x[0], y[0]), max(x[1], y[1])),
    "exp": _exp,
    "log": _log,
    "sin": lambda x: _wave("sin", x),
    "cos": lambda x: _wave("cos", x),
    "atan": lambda x: _through(arb.atan, x),
    "tanh": lambda x: _through(arb.tanh, x),
}


def value_range(formula: Formula, low: Fraction, high: Fraction) -> Range:
    """Limits on [low, high]. UndefinedError means that the formula may be undefined there."""
    if formula.polynomial is not None:
        return control_range(formula.polynomial, low, high)
    if formula.kind == "undefined":
        raise UndefinedError
    if formula.kind == "either":
        ends = [*value_range(formula.args[0], low, high)]
        with suppress(UndefinedError):  # The second reading may leave a branch's domain.
            ends += value_range(formula.args[1], low, high)
        return min(ends), max(ends)
    if formula.kind == "switch":
        least, most = value_range(formula.args[0], low, high)
        reached = zip(formula.args[1:], (least < 0, least <= 0 <= most, most > 0), strict=True)
        ranges = [value_range(branch, low, high) for branch in {b for b, may in reached if may}]
        return min(x[0] for x in ranges), max(x[1] for x in ranges)
    try:
        return _RANGES[formula.kind](*(value_range(arg, low, high) for arg in formula.args))
    except UndefinedError:
        if formula.kind == "product":
            return _vanishing_product(formula.args, low, high)
        if (
            formula.kind == "power"
            and formula.args[1].polynomial
            and formula.args[1].number is None
        ):  # x**x at zero
            base, exponent = formula.args
            return _exp(value_range(apply("product", exponent, apply("log", base)), low, high))
        raise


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
    inner = [base.args[0].polynomial for base, _ in parts if base.kind == "log"]
    zeros = [end for end in (low, high) if any(p and not value_at(p, end) for p in inner)]
    if not zeros:
        raise UndefinedError
    end, inwards = zeros[0], _ONE if zeros[0] == low else -_ONE

    def split(p: Polynomial) -> tuple[int, Range]:
        """j and the range of q, where p = t**j q."""
        local = substituted(p, end, inwards)
        j = next((j for j, c in enumerate(local.coeffs()) if c), 1)
        return j, control_range(local.right_shift(j), _ZERO, width)

    size, order, logs = _ONE, _ZERO, _ZERO
    log_width = _log((width, width)) if width else (_ZERO, _ZERO)
    for factor, (base, exponent) in zip(factors, parts, strict=True):
        counts = exponent > 0 and exponent.denominator == 1
        if base.kind == "log" and base.args[0].polynomial and counts:
            j, rest = split(base.args[0].polynomial)
            logs += exponent
            if width or not j:
                size *= (magnitude(_log(rest)) + j * magnitude(log_width)) ** int(exponent)
            continue
        reach = magnitude(value_range(factor, low, high))
        if base.polynomial and exponent > 0:
            j, rest = split(base.polynomial)
            order += j * exponent
            reach = _power((_ZERO, magnitude(rest) * width**j), (exponent, exponent))[1]
        size *= reach
    if not order or (width and -log_width[1] < math.ceil(logs / order)):
        raise UndefinedError
    return -size, size


@contextmanager
def _taylor_precision() -> Iterator[None]:
    """FLINT's number of terms is global, so it is set only for the length of the work."""
    before, ctx.cap = ctx.cap, _TERMS + 1
    try:
        with ctx.workprec(_BITS):
            yield
    finally:
        ctx.cap = before


_SERIES: dict[str, Callable[..., Any]] = {
    "pi": lambda: arb_series([arb.pi()]),
    "sum": lambda *terms: sum(terms),
    "product": lambda *factors: math.prod(factors),
    "power": lambda base, exponent: (exponent * base.log()).exp(),
    "tanh": lambda u: 1 - 2 / (1 + (2 * u).exp()),
    **{name: getattr(arb_series, name) for name in ("exp", "log", "sin", "cos", "atan")},
}


def _series(formula: Formula, x: arb_series) -> Any:
    """The formula of a power series. Where it is not analytic, the coefficients are not finite."""
    if formula.polynomial is not None:
        terms = reversed(formula.polynomial.coeffs())
        return reduce(lambda total, c: total * x + arb(c), terms, arb_series([]))
    if formula.kind not in _SERIES:
        raise ValueError(formula.kind)
    exponent = formula.args[1].number if formula.kind == "power" else None
    if exponent is not None and exponent.denominator == 1:  # The base may then be negative.
        base = _series(formula.args[0], x)
        return math.prod([base if exponent > 0 else 1 / base] * abs(int(exponent)))
    return _SERIES[formula.kind](*(_series(arg, x) for arg in formula.args))


def taylor_model(formula: Formula, low: Fraction, high: Fraction) -> tuple[Polynomial, Fraction]:
    """p and e with |f - p(u)| <= e on the cell, as u runs over [-1, 1].

    p is Taylor's polynomial at the middle. By Lagrange's form of the remainder, e is the next
    coefficient at its largest over the cell, which ball arithmetic gives. Without a series, p is
    the middle of the formula's range.
    """
    try:
        with _taylor_precision():
            middle, radius = arb(to_fmpq((low + high) / 2)), arb(to_fmpq((high - low) / 2))
            at_middle = _series(formula, arb_series([middle, radius]))
            anywhere = _series(formula, arb_series([middle + radius * arb(0, 1), radius]))
            terms = [at_middle[j] for j in range(_TERMS)]
            error = sum((term.rad() for term in terms), abs(anywhere[_TERMS]))
            if all(
                c.is_finite() and abs(c) < sys.float_info.max for c in (error, anywhere[0], *terms)
            ):
                unit = max(abs(term).upper() for term in terms) / 2**_BITS + arb(2) ** -4000
                kept = [term.mid().fmpq() if abs(term) > unit else fmpq() for term in terms]
                return fmpq_poly(kept), ball_ends(error + 3 * _TERMS * unit)[1]
    except (ValueError, ZeroDivisionError):
        pass
    least, most = value_range(formula, low, high)
    return polynomial([(least + most) / 2]), (most - least) / 2


def model_range(p: Polynomial, error: Fraction) -> Range:
    """Limits on a function from its `taylor_model`."""
    least, most = control_range(p, -_ONE, _ONE)
    return least - error, most + error


def undefined_near(x: Fraction) -> InputError:
    return InputError(
        f"the function is undefined, unbounded or too large near {float(x):.6g}, or cannot be "
        "shown to be finite there; change it there, or leave that point out of `support=`"
    )


def level_piece(span: Span, values: Range) -> Piece:
    """A constant piece with short numbers that holds this range."""
    low, high = values
    if low != high:
        unit = Fraction(2) ** (binary_size(max(high - low, magnitude(values) / 2**60)) - 24)
        low, high = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
    return Piece(span, polynomial([(low + high) / 2]), (high - low) / 2)


def _typical_size(formula: Formula, low: Fraction, high: Fraction) -> Fraction:
    """The size that errors are measured against. The search for it also finds any pole."""

    def cell(a: Fraction, b: Fraction) -> tuple[Fraction | float, Fraction, Fraction]:
        try:
            return -magnitude(value_range(formula, a, b)), b - a, a
        except UndefinedError:
            return -math.inf, b - a, a

    def size_at(x: Fraction) -> Fraction:
        if isinstance(size := -cell(x, x)[0], float) or size > sys.float_info.max:
            raise undefined_near(x)
        return size

    samples = [size_at(low + (high - low) * k / 8) for k in range(9)]
    peak, cells, steps = max(samples), [cell(low, high)], 0
    while (most := -cells[0][0]) > 4 * peak and (steps < 64 or isinstance(most, float)):
        _, width, a = heapq.heappop(cells)
        steps += 1
        if isinstance(most, float) and (width < _NARROWEST * (high - low) or steps > 2000):
            raise undefined_near(a)
        middle = a + width / 2
        peak = max(peak, size_at(middle))
        heapq.heappush(cells, cell(a, middle))
        heapq.heappush(cells, cell(middle, a + width))
    # A tall, narrow peak must not blur the rest of the function.
    return max(sorted(samples)[4], max(peak, Fraction(most) / 10**6) / 1000)


def enclosure(formula: Formula, low: Fraction, high: Fraction) -> Iterator[Piece]:
    """Pieces that are closed on the left, and smaller towards a point without a series."""
    size = _typical_size(formula, low, high)

    def fit(a: Fraction, b: Fraction) -> Piece | None:
        try:
            return _fit(formula, Span(a, b, open_high=b < high), a, b, size)
        except UndefinedError:
            return None

    stack = [(low, high, fit(low, high))]
    while stack:
        a, b, piece = stack.pop()
        if piece is None and b - a <= _NARROWEST * (high - low):
            piece = level_piece(Span(a, b, open_high=b < high), value_range(formula, a, b))
        if piece is not None:
            yield piece
            continue
        width, cuts = b - a, [(a + b) / 2]
        if a == low and fit(a, a + width / 256) is None:
            cuts = [a + width / 16, a + width / 4]
        elif b == high and fit(b - width / 256, b) is None:
            cuts = [b - width / 16, b - width / 4]
        for cut in cuts:
            left, right = fit(a, cut), fit(cut, b)
            if left is not None or right is not None:
                break
        stack += [(cut, b, right), (a, cut, left)]


def _fit(formula: Formula, span: Span, a: Fraction, b: Fraction, size: Fraction) -> Piece | None:
    """A polynomial of low degree that meets the tolerance on [a, b], if floats find one.

    They interpolate at Chebyshev's points. Taylor models on parts of the cell prove the error.
    """
    middle, radius = (a + b) / 2, (b - a) / 2
    nodes = chebyshev.chebpts1(_DEGREE + 8)
    points = (middle + radius * Fraction(u) for u in nodes)
    values = np.array([plain_float(value_range(formula, x, x)[0] / (size or 1)) for x in points])
    tolerance = _TOLERANCE * size * Fraction(max(1, np.abs(np.clip(values, -1e300, 1e300)).min()))
    least, most = (
        value_range(formula, a, b)
        if np.isfinite(values).all() and np.ptp(values) < 1e-10
        else (-math.inf, math.inf)
    )
    if most - least <= 2 * tolerance:
        return level_piece(span, (Fraction(least), Fraction(most)))
    terms = chebyshev.chebfit(nodes, np.clip(values, -1e300, 1e300), _DEGREE + 7)
    tails = np.cumsum(np.abs(terms[::-1]))[::-1]
    degree = max(int(np.count_nonzero(tails > 0.9 * tolerance / (size or 1))) - 1, 0)
    if degree > _DEGREE:
        return None
    basis = ONE, *chebyshev_polynomials(degree, a, b)
    p = sum((to_fmpq(size * Fraction(c)) * t for c, t in zip(terms, basis, strict=False)), ZERO)
    # Round the coefficients around a short number near the middle, where little is lost by it.
    grid = Fraction(2) ** (binary_size(radius) - 3)
    origin, short = round(middle / grid) * grid, []
    for j, c in enumerate(coefficients(substituted(p, origin, _ONE))):
        unit = Fraction(2) ** (binary_size(tolerance / (radius + grid) ** j) - 10)
        short.append(round(c / unit) * unit)
    p, error = substituted(polynomial(short), -origin, _ONE), _ZERO
    cells = [(a, middle), (middle, b)]
    for low, high in cells:
        local, rest = taylor_model(formula, low, high)
        local -= substituted(p, (low + high) / 2, (high - low) / 2)
        if (found := magnitude(model_range(local, rest))) <= tolerance * Fraction(11, 10):
            error = max(error, found)
        elif len(cells) < _MOST_SUBCELLS:
            cells += [(low, (low + high) / 2), ((low + high) / 2, high)]
        else:
            return None
    unit = Fraction(2) ** (binary_size(tolerance) - 12)
    return Piece(span, p, math.ceil(error / unit) * unit)
