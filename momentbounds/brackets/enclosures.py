"""Formulas of one variable, and proved limits on them: by numbers and by polynomials."""

import heapq
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from itertools import zip_longest
from operator import mul
from typing import Any

import numpy as np
import sympy
from mpmath.libmp import to_rational

from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Piece,
    Polynomial,
    Span,
    add,
    control_points,
    monomial,
    multiply,
    polynomial,
    scaled,
    substituted,
    value_at,
)
from momentbounds.core.errors import InputError
from momentbounds.symbolic.enclosure import UndefinedError, iv

LARGEST_DEGREE = 64
_FLOATS_BY_BITS = {11: np.float16, 24: np.float32, 53: np.float64}


@dataclass(frozen=True, eq=False)
class Formula:
    """A polynomial with `coefficients`, or the operation `kind` on `args`.

    A "switch" has four arguments: a test, and the results where it is below, at and above zero.
    """

    kind: str
    args: tuple["Formula", ...] = ()
    coefficients: Polynomial = ()

    @property
    def number(self) -> Fraction | None:
        """The value, if this is a rational constant."""
        return self.coefficients[0] if len(self.coefficients) == 1 else None

    def holds(self, *kinds: str) -> bool:
        return self.kind in kinds or any(arg.holds(*kinds) for arg in self.args)


def exact(coefficients: Polynomial) -> Formula:
    check_degree(len(coefficients) - 1)
    return Formula("polynomial", coefficients=coefficients)


def check_degree(degree: Fraction | int) -> None:
    if not -LARGEST_DEGREE <= degree <= LARGEST_DEGREE:
        raise InputError(f"the function has a degree or power past the limit of {LARGEST_DEGREE}")


def constant(value: Fraction | int) -> Formula:
    return exact((Fraction(value),))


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
        if exponent.denominator == 1 and exponent >= 0 and base.coefficients:
            return _gathered("product", (base,) * int(exponent))
    return Formula(kind, args)


def _gathered(kind: str, args: tuple[Formula, ...]) -> Formula:
    flat = [part for arg in args for part in (arg.args if arg.kind == kind else (arg,))]
    known = [part.coefficients for part in flat if part.coefficients]
    rest = [part for part in flat if not part.coefficients]
    if kind == "sum":
        joined, neutral = add(ZERO, *known), ZERO
    elif ZERO in known:  # as in Heaviside(x - 1) * log(x), where a zero switches a term off
        return exact(ZERO)
    else:
        check_degree(sum(len(p) - 1 for p in known))
        joined, neutral = reduce(multiply, known, ONE), ONE
    parts = rest if rest and joined == neutral else [exact(joined), *rest]
    return parts[0] if len(parts) == 1 else Formula(kind, tuple(parts))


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
    sympy.sign: lambda u: apply("switch", u, constant(-1), constant(0), constant(1)),
    sympy.Heaviside: lambda u, at: apply("switch", u, constant(0), at, constant(1)),
    sympy.Max: lambda *args: _greatest(*args),
    sympy.Min: lambda *args: negated(_greatest(*map(negated, args))),
    sympy.re: lambda u: u,  # SymPy writes Abs(exp(x)) as exp(re(x))
}
#: Whether a relation holds where its left side is below, at and above its right side.
_RELATIONS = {
    "<": (True, False, False),
    "<=": (True, True, False),
    "==": (False, True, False),
    "!=": (True, False, True),
    ">=": (False, True, True),
    ">": (False, False, True),
}


def _reciprocal(u: Formula) -> Formula:
    return apply("power", u, constant(-1))


def _half(u: Formula) -> Formula:
    return apply("product", constant(Fraction(1, 2)), u)


def _greatest(*args: Formula) -> Formula:
    return reduce(lambda left, right: apply("max", left, right), args)


def formula_of(expression: Any) -> Formula:
    """Translate a SymPy expression in one symbol, which is taken to be real."""
    if expression.is_Symbol:
        return exact(monomial(1))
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
        return apply("switch", difference(formula_of(left), formula_of(right)), *results)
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


# Smooth formulas on a cell as Chebyshev sums with a proved remainder.
#
# The cell is mapped to [-1, 1], where every Chebyshev polynomial is at most 1 in size. So whatever
# is dropped or rounded away adds its absolute value to the remainder. Elementary functions are
# Taylor series around the argument's constant term, whose value there comes from interval
# arithmetic.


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


_UNIT_SUM = _number(1)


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
        total = _UNIT_SUM + w * _number(step(k)) * total
    return total


def _series_exp(u: ChebyshevSum) -> ChebyshevSum:
    if u.deviation.range[1] > _WIDEST_ARGUMENT:
        raise UndefinedError
    return _at("exp", u.centre) * _series(u.deviation, lambda k: Fraction(1, k + 1))


def _relative(u: ChebyshevSum) -> ChebyshevSum:
    """The w with u = centre (1 + w)."""
    if not u.centre:
        raise UndefinedError
    return u.deviation * _number(1 / u.centre)


def _series_log(u: ChebyshevSum) -> ChebyshevSum:
    w = _relative(u)
    return _at("log", u.centre) + w * _series(w, lambda k: Fraction(-k - 1, k + 2), 1)


def _series_power(u: ChebyshevSum, exponent: Fraction) -> ChebyshevSum:
    if exponent.denominator == 1 and exponent >= 0:
        return reduce(mul, [u] * int(exponent), _UNIT_SUM)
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
    z = u.deviation * _series_power(_UNIT_SUM + _number(u.centre) * u, Fraction(-1))
    return _at("atan", u.centre) + z * _series(z * z, lambda k: Fraction(-2 * k - 1, 2 * k + 3), 1)


def _series_tanh(u: ChebyshevSum) -> ChebyshevSum:
    sign = 1 if u.centre > 0 else -1
    logistic = _series_power(_UNIT_SUM + _series_exp(_number(-2 * sign) * u), Fraction(-1))
    return _number(2 * sign) * logistic + _number(-sign)


_OPERATIONS: dict[str, Callable[..., ChebyshevSum]] = {
    "sum": lambda *terms: reduce(operator.add, terms),
    "product": lambda *factors: reduce(mul, factors),
    "power": lambda *args: _series_exp(args[1] * _series_log(args[0])),
    "exp": _series_exp,
    "log": _series_log,
    "sin": partial(_wave, kind="sin"),
    "cos": partial(_wave, kind="cos"),
    "atan": _atan,
    "tanh": _series_tanh,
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
            return _series_power(chebyshev_sum(formula.args[0], low, high), exponent)
        return _OPERATIONS[formula.kind](*(chebyshev_sum(arg, low, high) for arg in formula.args))
    except UndefinedError:  # a term without a series may still be too small to matter
        return ChebyshevSum.between(*value_range(formula, low, high))


#: The error of an enclosure, as a share of the function's size.
_TOLERANCE = Fraction(1, 10**11)
_DEGREE = 20
#: A cell that is this share of its span is not split again, whatever its error.
_NARROWEST = Fraction(1, 2**80)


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
    return Piece(span, ((low + high) / 2,), (high - low) / 2)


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
    """The polynomial of least degree that meets the tolerance on [a, b], if there is one."""
    model = chebyshev_sum(formula, a, b)
    least, most = model.range
    tolerance = _TOLERANCE * max(size, least, -most)
    terms, slack, allowed = list(model.terms), model.slack, tolerance / model.unit
    while len(terms) > 1 and slack + abs(terms[-1]) <= allowed:
        slack += abs(terms.pop())
    if slack > allowed or len(terms) > _DEGREE + 1:
        return None
    error = slack * model.unit
    if len(terms) == 1:
        return level_piece(span, (model.centre - error, model.centre + error))
    # Round the coefficients around a short number near the middle, where little is lost by it.
    middle, radius = (a + b) / 2, (b - a) / 2
    grid = Fraction(2) ** (binary_size(radius) - 3)
    origin = round(middle / grid) * grid
    local = substituted(_powers(terms), (origin - middle) / radius, 1 / radius)
    reach, short = radius + abs(origin - middle), []
    for j, c in enumerate(scaled(local, model.unit)):
        unit = Fraction(2) ** (binary_size(tolerance / reach**j) - 8)
        short.append(round(c / unit) * unit)
        error += abs(c - short[-1]) * reach**j
    unit = Fraction(2) ** (binary_size(tolerance) - 12)
    p = substituted(polynomial(short), -origin, Fraction(1))
    return Piece(span, p, math.ceil(error / unit) * unit)


def _powers(terms: list[int]) -> Polynomial:
    """A Chebyshev sum in powers of its variable."""
    basis = [ONE, monomial(1)]
    while len(basis) < len(terms):
        basis.append(add(multiply(scaled(monomial(1), 2), basis[-1]), scaled(basis[-2], -1)))
    return add(*map(scaled, basis, terms))
