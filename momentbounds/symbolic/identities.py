"""Exact facts that no interval can show: that two numbers are equal, and that 0 log 0 is 0."""

from collections.abc import Callable

import sympy

from momentbounds.symbolic.symbols import Expr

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
