"""A user's SymPy expression as a small tree, with its polynomial parts multiplied out exactly."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy

from momentbounds.brackets.polynomials import ONE, ZERO, Polynomial, add, monomial, multiply
from momentbounds.core.errors import InputError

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
