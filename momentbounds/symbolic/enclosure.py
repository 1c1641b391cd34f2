"""Encloses the value of a SymPy expression: exactly where it is rational, else in an interval."""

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
from momentbounds.core.rounding import Direction, Rounded, decimal_context
from momentbounds.symbolic.symbols import (
    LONGEST_SUM,
    Constant,
    Expr,
    Largest,
    Root,
    Summed,
    entries,
)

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


_LARGEST_TRIAL_DIVISOR = 10**4


def is_zero(number: Expr) -> bool:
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


# Encloses the value of a SymPy expression, exactly where it is rational.
#
# The one guarantee: the true value lies inside the enclosure. Where an expression is undefined,
# the enclosure is the whole line.


_DIGITS = 30
_TYPED_DIGITS = 12
_WHOLE_LINE = iv.mpf(["-inf", "inf"])
#: Algebra is not tried on higher powers, which SymPy would multiply out.
_LARGEST_EXPANDED_POWER = 16


class Encloser:
    """Evaluates expressions at one set of parameter values, sharing their common parts."""

    def __init__(self, values: Mapping[Expr, Any], *, at_jump: bool = False) -> None:
        self._values = values
        self._at_jump = at_jump
        self._known: dict[Expr, Enclosure] = dict(values)

    def __call__(self, expression: Expr) -> Enclosure:
        try:
            return self._enclose(expression)
        except UndefinedError:
            return _WHOLE_LINE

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
        if not (is_sharp(self(left)) and is_sharp(self(right))):
            return False
        opaque: dict[Expr, Expr] = {}
        return is_zero(self._algebraic(left, opaque) - self._algebraic(right, opaque))

    def _algebraic(self, part: Expr, opaque: dict[Expr, Expr]) -> Expr:
        """`part` at these values, with a symbol for whatever algebra should not look into."""
        if isinstance(value := self._enclose(part), Fraction):
            return sympy.Rational(value)
        if isinstance(part, Constant | Root):
            return self._algebraic(part.unfolded(), opaque)
        is_power = part.func in (sympy.Pow, sympy.exp)
        if part.func in (sympy.Add, sympy.Mul, sympy.log) or (
            is_power and at_most(abs(self(part.exp)), Fraction(_LARGEST_EXPANDED_POWER))
        ):
            return part.func(*(self._algebraic(each, opaque) for each in part.args))
        return part if part in NUMBERS else opaque.setdefault(part, sympy.Dummy())

    def _for_jump(self, decider: Expr) -> "Encloser":
        return Encloser(self._values, at_jump=True) if decider.has(sympy.Float) else self

    def _step(self, step: Expr) -> Enclosure:
        """A floor or a ceiling. Where its argument is whole, no interval can tell the side."""
        argument = step.args[0]
        value = OPERATIONS[step.func](self._for_jump(argument)._enclose(argument))
        if not isinstance(value, Fraction) and value.delta == 1:
            edge = int(value.b if step.func is sympy.floor else value.a)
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
        raise UndefinedError

    def _product(self, product: Expr) -> Enclosure:
        try:
            return OPERATIONS[sympy.Mul](*map(self._enclose, product.args))
        except UndefinedError:
            rest = beside_zero_log_zero(product, self._vanishes)
            if rest is None:
                raise
        return OPERATIONS[sympy.Mul](Fraction(0), *map(self._enclose, rest))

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
        if expression in NUMBERS:
            return +NUMBERS[expression]
        if expression in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
            raise UndefinedError
        if expression.is_Mul:
            return self._product(expression)
        if isinstance(expression, sympy.floor | sympy.ceiling):
            return self._step(expression)
        if isinstance(expression, sympy.Piecewise):
            return self._cases(expression)
        if isinstance(expression, Summed | sympy.Sum | Largest):
            summand = expression.args[0]
            rows = ({**self._values, **row} for row in self._indices(expression))
            points = [Encloser(values, at_jump=self._at_jump) for values in rows]
            combine = OPERATIONS[sympy.Max] if isinstance(expression, Largest) else total
            return combine(*(point._enclose(summand) for point in points))
        arguments = [self._enclose(argument) for argument in expression.args]
        if expression.func in OPERATIONS:
            return OPERATIONS[expression.func](*arguments)
        # Functions of whole numbers, such as the Legendre sums, evaluate themselves.
        if arguments and all(isinstance(argument, Fraction) for argument in arguments):
            evaluated = expression.func(*map(sympy.Rational, arguments))
            if evaluated.func is not expression.func:
                return self._enclose(evaluated)
        raise InputError(f"cannot evaluate {expression} with a guaranteed error; rewrite it")


def _negated(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _float(number: Expr, at_jump: bool) -> Enclosure:
    """A Python float as it prints. One that is longer or out of that range keeps every bit.

    SymPy turns n/3.0 into a product with a rounded float. That must not decide the side of a jump.
    """
    exact = iv.make_mpf((number._mpf_, number._mpf_))
    if at_jump and sympy.Float(float(f"{float(number):.{_TYPED_DIGITS}g}")) != number:
        return exact * (1 + iv.mpf([-1, 1]) / 2 ** (number._prec - 5))
    return Fraction(repr(float(number))) if sympy.Float(float(number)) == number else exact


def rounded(x: Enclosure, side: Direction) -> Rounded:
    """The end of the enclosure on `side`, rounded further that way."""
    if side == "nearest" and not is_sharp(x):
        x = _WHOLE_LINE  # neither end of a wide enclosure is the value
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
