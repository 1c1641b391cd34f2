"""Encloses the value of a SymPy expression: exactly where it is rational, else in an interval.

The one guarantee: the true value lies inside the enclosure. Where an expression is undefined, the
enclosure is the whole line.

Arb computes every end and bounds its error. Its balls alone would not do, since a ball cannot say
"at least 1e1000, but too large to compute", as Lemma 3.8's constant often is. A ball around
exp(-1e-300) also reaches above 1, which would leave sqrt(1 - exp(-x)) undefined.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import MAX_EMAX, Decimal
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import sympy
from flint import arb, ctx

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Direction, Rounded, decimal_context
from momentbounds.symbolic.symbols import (
    LONGEST_SUM,
    Constant,
    Expr,
    ExpRemainder,
    Largest,
    Root,
    Summed,
    entries,
)

#: The working precision. Arb's own is global, so each public function here sets and restores it.
BITS = 192
_DIGITS = 30
#: A float with more digits than this was computed, not typed.
_TYPED_DIGITS = 12
#: exp is open-ended beyond this argument. Lemma 3.8's double exponential could fill any memory.
_LARGEST_EXPONENT = arb(10**16)
_LARGEST_EXACT_POWER = 512
_LARGEST_EXACT_FACTORIAL = 2000
#: Algebra is not tried on higher powers, which SymPy would multiply out.
_LARGEST_EXPANDED_POWER = 16
_LARGEST_TRIAL_DIVISOR = 10**4
_ZERO, _ONE, _INFINITY = arb(0), arb(1), arb.pos_inf()


class Interval(NamedTuple):
    """Holds a finite number. The ends are exact, and infinite on a side that has no limit."""

    low: arb
    high: arb


#: A Fraction or an Interval. Arb's balls are taken as inputs too.
Enclosure = Any
_WHOLE_LINE = Interval(arb.neg_inf(), _INFINITY)


class _UndefinedError(ArithmeticError):
    pass


class Encloser:
    """Evaluates expressions at one set of parameter values, sharing their common parts.

    `at_jump` is set inside a floor, a ceiling or a case's condition. There a long float is widened,
    so that its rounding cannot pick the side of the jump.
    """

    def __init__(
        self, values: Mapping[Expr, Any], *, bits: int = BITS, at_jump: bool = False
    ) -> None:
        self._values, self._bits, self._at_jump = values, bits, at_jump
        self._known: dict[Expr, Enclosure] = dict(values)

    def __call__(self, expression: Expr) -> Enclosure:
        try:
            with ctx.workprec(self._bits):
                return self._enclose(expression)
        except _UndefinedError:
            return _WHOLE_LINE

    def sum(self, terms: Iterable[Expr]) -> Enclosure:
        with ctx.workprec(self._bits):
            return _sum(*map(self, terms))

    def compare(self, left: Expr, relation: str, right: Expr) -> bool | None:
        """Whether the relation, such as "<=", holds. None where that cannot be told."""
        if relation in (">=", ">"):
            return self.compare(right, relation.replace(">", "<"), left)
        if relation == "<":
            return _negated(self.compare(right, "<=", left))
        if relation == "!=":
            return _negated(self.compare(left, "==", right))
        if relation == "==":
            return _all([self.compare(left, "<=", right), self.compare(right, "<=", left)])
        verdict = at_most(self(left), self(right))
        return True if verdict is None and self._equal(left, right) else verdict

    def holds(self, condition: Expr) -> bool | None:
        if condition in (sympy.true, sympy.false):
            return bool(condition)
        if condition.is_Relational:
            return self.compare(condition.lhs, condition.rel_op, condition.rhs)
        if isinstance(condition, sympy.And):
            return _all([self.holds(each) for each in condition.args])
        if isinstance(condition, sympy.Or):
            return _negated(_all([_negated(self.holds(each)) for each in condition.args]))
        if isinstance(condition, sympy.Not):
            return _negated(self.holds(condition.args[0]))
        if isinstance(condition, sympy.ITE | sympy.Xor | sympy.Implies):
            return self.holds(condition.to_nnf(simplify=False))
        raise InputError(f"cannot decide {condition}; write it with inequalities")

    def _equal(self, left: Expr, right: Expr) -> bool:
        if not (_is_sharp(self(left)) and _is_sharp(self(right))):
            return False
        opaque: dict[Expr, Expr] = {}
        return _is_zero(self._algebraic(left, opaque) - self._algebraic(right, opaque))

    def _algebraic(self, part: Expr, opaque: dict[Expr, Expr]) -> Expr:
        """`part` at these values, with a symbol for whatever algebra should not look into."""
        if isinstance(value := self._enclose(part), Fraction):
            return sympy.Rational(value)
        if isinstance(part, Constant | Root):
            return self._algebraic(part.unfolded(), opaque)
        is_power = part.func in (sympy.Pow, sympy.exp)
        if part.func in (sympy.Add, sympy.Mul, sympy.log) or (
            is_power and at_most(_abs(self(part.exp)), Fraction(_LARGEST_EXPANDED_POWER))
        ):
            return part.func(*(self._algebraic(each, opaque) for each in part.args))
        return part if part in _NUMBERS else opaque.setdefault(part, sympy.Dummy())

    def _at(self, more: Mapping[Expr, Any], at_jump: bool) -> "Encloser":
        return Encloser({**self._values, **more}, bits=self._bits, at_jump=at_jump)

    def _for_jump(self, decider: Expr) -> "Encloser":
        return self._at({}, at_jump=True) if decider.has(sympy.Float) else self

    def _step(self, step: Expr) -> Enclosure:
        """A floor or a ceiling. Where its argument is whole, no interval can tell the side."""
        argument = step.args[0]
        value = _OPERATIONS[step.func](self._for_jump(argument)._enclose(argument))
        if isinstance(value, Interval) and value.high - value.low == 1:
            edge = int((value.high if step.func is sympy.floor else value.low).fmpz())
            if self._for_jump(argument)._equal(argument, sympy.Integer(edge)):
                return Fraction(edge)
        return value

    def _cases(self, piecewise: Expr) -> Enclosure:
        possible = []
        for value, condition in piecewise.args:
            if (holds := self._for_jump(condition).holds(condition)) is not False:
                possible.append(self._enclose(value))
            if holds:
                return hull(*possible)
        raise _UndefinedError

    def _product_or_limit(self, product: Expr) -> Enclosure:
        try:
            return _product(*map(self._enclose, product.args))
        except _UndefinedError:
            rest = beside_zero_log_zero(product, self._vanishes)
            if rest is None:
                raise
        return _product(Fraction(0), *map(self._enclose, rest))

    def _vanishes(self, expression: Expr) -> bool:
        return isinstance(value := self(expression), Fraction) and not value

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
        if last - first > LONGEST_SUM:
            raise InputError(f"a sum of more than {LONGEST_SUM} terms is past the limit")
        return [{index: Fraction(n)} for n in range(first, last + 1)]

    def _compute(self, expression: Expr) -> Enclosure:
        if isinstance(expression, Constant):
            return self._enclose(expression.definition)
        if expression.is_Rational:
            return Fraction(expression.p, expression.q)
        if expression.is_Float:
            return _float(expression, self._at_jump)
        if expression in _NUMBERS:
            return _interval(_NUMBERS[expression]())
        if expression in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
            raise _UndefinedError
        if expression.is_Mul:
            return self._product_or_limit(expression)
        if isinstance(expression, sympy.floor | sympy.ceiling):
            return self._step(expression)
        if isinstance(expression, sympy.Piecewise):
            return self._cases(expression)
        if isinstance(expression, Summed | sympy.Sum | Largest):
            points = [self._at(row, self._at_jump) for row in self._indices(expression)]
            combine = _maximum if isinstance(expression, Largest) else _sum
            return combine(*(point._enclose(expression.args[0]) for point in points))
        arguments = [self._enclose(argument) for argument in expression.args]
        if expression.func in _OPERATIONS:
            return _OPERATIONS[expression.func](*arguments)
        # Functions of whole numbers, such as the Legendre sums, evaluate themselves.
        if arguments and all(isinstance(argument, Fraction) for argument in arguments):
            evaluated = expression.func(*map(sympy.Rational, arguments))
            if evaluated.func is not expression.func:
                return self._enclose(evaluated)
        raise InputError(f"cannot evaluate {expression} with a guaranteed error; rewrite it")


@ctx.workprec(BITS)
def rounded(x: Enclosure, side: Direction) -> Rounded:
    """The end of the enclosure on `side`, rounded further that way."""
    if isinstance(x, Fraction):
        return Rounded(decimal_context(side, _DIGITS).divide(x.numerator, x.denominator), side)
    # Neither end of a wide enclosure is the value.
    low, high = _WHOLE_LINE if side == "nearest" and not _is_sharp(x) else _interval(x)
    return Rounded(_decimal(low if side == "down" else high, side), side)


def _decimal(end: arb, side: Direction) -> Decimal:
    if not end.is_finite():
        return Decimal("inf" if end > 0 else "-inf")
    context, (mantissa, twos) = decimal_context(side, _DIGITS), map(int, end.man_exp())
    if abs(twos) < 10_000:
        return context.divide(mantissa << max(twos, 0), 1 << max(-twos, 0))
    # Too long to write out in full. Past the range of Decimal, it overflows to the right side.
    digits, error, tens = map(int, end.mid_rad_10exp(2 * _DIGITS))
    tens = max(-2 * MAX_EMAX, min(tens, 2 * MAX_EMAX))
    return context.scaleb(digits - error if side == "down" else digits + error, tens)


@ctx.workprec(BITS)
def at_most(left: Enclosure, right: Enclosure) -> bool | None:
    """Whether left <= right, or None where the enclosures cannot tell."""
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return left <= right
    left, right = _interval(left), _interval(right)
    if left.high <= right.low:
        return True
    return False if left.low > right.high else None


@ctx.workprec(BITS)
def hull(*values: Enclosure) -> Enclosure:
    """An enclosure of whichever of the values is the true one."""
    low, high = _minimum(*values), _maximum(*values)
    if isinstance(low, Fraction) and low == high:
        return low
    return Interval(_interval(low).low, _interval(high).high)


@ctx.workprec(BITS)
def _is_sharp(x: Enclosure) -> bool:
    """Whether the enclosure fixes a float, or is all but zero."""
    low, high = _interval(x)
    return bool(high - low <= _interval(_abs(x)).low * 1e-17 + 1e-40)


def _negated(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _float(number: Expr, at_jump: bool) -> Enclosure:
    """A Python float as it prints. One that is longer or out of that range keeps every bit.

    SymPy turns n/3.0 into a product with a rounded float. That must not decide the side of a jump.
    """
    sign, mantissa, twos, _ = map(int, number._mpf_)
    exact = (-1) ** sign * mantissa * arb(2) ** twos
    if at_jump and sympy.Float(float(f"{float(number):.{_TYPED_DIGITS}g}")) != number:
        error = arb(2) ** (5 - number._prec)
        return _around(exact * (1 - error), exact * (1 + error))
    return Fraction(repr(float(number))) if sympy.Float(float(number)) == number else _around(exact)


def _around(*balls: arb) -> Interval:
    """The least interval that holds these balls."""
    if any(ball.is_nan() for ball in balls):
        return _WHOLE_LINE
    return Interval(min(ball.lower() for ball in balls), max(ball.upper() for ball in balls))


def _interval(x: Enclosure) -> Interval:
    if isinstance(x, Interval):
        return x
    if not isinstance(x, Fraction):
        return _around(x)
    twos = x.numerator.bit_length() - x.denominator.bit_length() - ctx.prec + 1
    floor, rest = divmod(x.numerator << max(-twos, 0), x.denominator << max(twos, 0))
    return Interval(arb((floor, twos)), arb((floor + bool(rest), twos)))


def _rising(function: Callable[[arb], arb], x: Enclosure) -> Interval:
    """The image of x under a function that never falls. An open side stays open."""
    return _around(*(function(end) if end.is_finite() else end for end in _interval(x)))


def _exact(values: Iterable[Enclosure]) -> bool:
    return all(isinstance(value, Fraction) for value in values)


def _sum(*terms: Enclosure) -> Enclosure:
    if _exact(terms):
        return sum(terms, Fraction(0))
    (low, high), *others = map(_interval, terms)
    for other in others:
        low, high = _add_down(low, other.low), _add_up(high, other.high)
    return Interval(low, high)


def _add_down(a: arb, b: arb) -> arb:
    """A lower limit on a + b. A summand that is too small to count still has its sign."""
    return max([(a + b).lower(), *(x for x, other in ((a, b), (b, a)) if other >= 0)])


def _add_up(a: arb, b: arb) -> arb:
    return min([(a + b).upper(), *(x for x, other in ((a, b), (b, a)) if other <= 0)])


def _product(*factors: Enclosure) -> Enclosure:
    # Zero times an overflowed factor is still zero, here and at the ends below.
    if any(isinstance(factor, Fraction) and not factor for factor in factors):
        return Fraction(0)
    if _exact(factors):
        return math.prod(factors)
    product, *others = map(_interval, factors)
    for other in others:
        product = _around(*(_ZERO if a == 0 or b == 0 else a * b for a in product for b in other))
    return product


_negative = partial(_product, Fraction(-1))


def _extreme(pick: Callable[..., Any], *values: Enclosure) -> Enclosure:
    if _exact(values):
        return pick(values)
    return Interval(*map(pick, zip(*map(_interval, values), strict=True)))


_minimum, _maximum = partial(_extreme, min), partial(_extreme, max)


def _abs(x: Enclosure) -> Enclosure:
    return _maximum(x, _negative(x), Fraction(0))


def _exp(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction) and not x:
        return Fraction(1)
    (low, high), limit = _interval(x), _LARGEST_EXPONENT
    least = _ZERO if low < -limit else min(low, limit).exp().lower()
    most = _INFINITY if high > limit else max(high, -limit).exp().upper()
    return Interval(max(least, _ONE) if low >= 0 else least, min(most, _ONE) if high <= 0 else most)


def _exp_remainder(x: Enclosure) -> Enclosure:
    """For x >= 0, Taylor's formula also puts it between x^2/2 and exp(x) x^2/2."""
    if not _interval(x).low >= 0:
        raise _UndefinedError
    direct, least = _sum(_exp(x), Fraction(-1), _negative(x)), _product(x, x, Fraction(1, 2))
    return _minimum(_maximum(direct, least), _product(least, _exp(x)))


def _log(x: Enclosure) -> Enclosure:
    if not _interval(x).low > 0:
        raise _UndefinedError
    return Fraction(0) if isinstance(x, Fraction) and x == 1 else _rising(arb.log, x)


def _cot(x: Enclosure) -> Enclosure:
    if not (ball := arb.union(*_interval(x)).cot()).is_finite():
        raise _UndefinedError
    return _around(ball)


def _power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    if isinstance(base, Fraction) and not base:
        if at_most(exponent, Fraction(0)) is not False:
            raise _UndefinedError
        return base
    if isinstance(exponent, Fraction) and abs(exponent) <= _LARGEST_EXACT_POWER:
        if exponent.denominator == 1:
            return _whole_power(base, exponent.numerator)
        if exponent.denominator == 2 and _interval(base).low >= 0:
            return _whole_power(_square_root(base), exponent.numerator)
    return _exp(_product(exponent, _log(base)))


def _whole_power(x: Enclosure, n: int) -> Enclosure:
    if isinstance(x, Fraction):
        return x**n
    low, high = _rising(lambda end: end ** abs(n), x if n % 2 else _abs(x))
    if n >= 0:
        return Interval(low, high) if n else _around(_ONE)
    if low < 0 < high or low == high == 0:
        return _WHOLE_LINE
    return _around(-_INFINITY if high == 0 else 1 / high, _INFINITY if low == 0 else 1 / low)


def _square_root(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction):
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return _rising(arb.sqrt, x)


def _factorial(n: Enclosure) -> Enclosure:
    if not isinstance(n, Fraction) or n.denominator != 1 or n < 0:
        raise _UndefinedError
    if n <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.factorial(int(n)))
    return _exp(arb(int(n) + 1).lgamma())


def _binomial(n: Enclosure, k: Enclosure) -> Enclosure:
    if not all(isinstance(x, Fraction) and x.denominator == 1 and x >= 0 for x in (n, k)):
        raise _UndefinedError
    if min(k, n - k) <= _LARGEST_EXACT_FACTORIAL:
        return Fraction(math.comb(int(n), int(k)))
    return _product(_factorial(n), *(_power(_factorial(x), Fraction(-1)) for x in (k, n - k)))


def _floor(x: Enclosure) -> Enclosure:
    if isinstance(x, Fraction):
        return Fraction(math.floor(x))
    low, high = floors = _rising(arb.floor, x)
    return Fraction(int(low.fmpz())) if low == high and abs(low) < 2**ctx.prec else floors


_NUMBERS = {sympy.E: arb.const_e, sympy.pi: arb.pi}
_OPERATIONS: dict[Any, Callable[..., Enclosure]] = {
    sympy.Add: _sum,
    sympy.Pow: _power,
    Root: partial(_power, exponent=Fraction(1, 2)),
    sympy.exp: _exp,
    ExpRemainder: _exp_remainder,
    sympy.log: _log,
    sympy.cot: _cot,
    sympy.factorial: _factorial,
    sympy.binomial: _binomial,
    sympy.floor: _floor,
    sympy.ceiling: lambda x: _negative(_floor(_negative(x))),
    sympy.Abs: _abs,
    sympy.Max: _maximum,
    sympy.Min: _minimum,
}


def _is_zero(number: Expr) -> bool:
    """True only if algebra cancels `number`, with the logarithms of rationals split into primes."""

    def split(logarithm: Expr) -> Expr:
        powers = sympy.factorrat(logarithm.args[0], limit=_LARGEST_TRIAL_DIVISOR)
        return sympy.Add(*(n * sympy.log(factor) for factor, n in powers.items()))

    number = sympy.expand_log(number).replace(
        lambda part: isinstance(part, sympy.log) and part.args[0].is_Rational and part.args[0] > 0,
        split,
    )
    return bool(sympy.expand(sympy.numer(sympy.together(number))) == 0)


def beside_zero_log_zero(product: Expr, vanishes: Callable[[Expr], bool]) -> list[Expr] | None:
    """If `product` has the form 0 log 0, the parts that must be finite for it to tend to 0.

    That is so where a positive power of u meets powers of log(u^a v), as in p log(p/q) at p = 0.
    """
    zeros, logarithms, others = [], [], []
    for factor in product.args:
        base, power = factor.as_base_exp()
        if isinstance(base, sympy.log) and power.is_positive:
            logarithms.append(base.args[0])
        elif power.is_positive and vanishes(base):
            zeros.append(base)
        else:
            others.append(factor)
    found = False
    for argument in logarithms:
        rest = []
        for factor in sympy.Mul.make_args(argument):
            base, power = factor.as_base_exp()
            if power.is_number and vanishes(base):
                if not any(sympy.cancel(zero / base).is_number for zero in zeros):
                    return None
                found = True
            else:
                rest.append(factor)
        others.append(sympy.log(sympy.Mul(*rest)))
    return others if found else None
