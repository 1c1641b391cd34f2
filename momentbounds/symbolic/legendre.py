"""The orthonormal Legendre polynomials on [0, 1], and the sums that are built from them."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Any

import sympy

from momentbounds.core.options import checked_options
from momentbounds.core.validate import whole_number
from momentbounds.symbolic.arithmetic import at_most
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.symbols import Expr

x = sympy.Symbol("x", real=True)
_LARGEST_DEGREE = 1000


@cache
def _rodrigues(degree: int) -> tuple[Any, int]:
    """Rodrigues' polynomial with whole coefficients, and the reciprocal of its squared norm."""
    weight = sympy.Poly([1, -1, 0], x) ** degree
    shape = (weight.diff((x, degree)) if degree else weight).exquo_ground(math.factorial(degree))
    # The square's coefficient of x^n integrates to 1/(n+1) on [0, 1].
    square = reversed((shape**2).all_coeffs())
    squared_norm = sum(Fraction(int(coefficient), n + 1) for n, coefficient in enumerate(square))
    return shape, int(1 / squared_norm)


@checked_options
def legendre_polynomial(degree: int) -> Expr:
    """An orthonormal Legendre polynomial on [0, 1], as an exact SymPy expression in `x`.

    It is the thesis's eta_degree: its square integrates to 1, and its value at 1 is positive.

    Args:
        degree: The degree, from 0 to 1000.

    >>> legendre_polynomial(2)
    sqrt(5)*(6*x**2 - 6*x + 1)
    """
    shape, scale = _rodrigues(whole_number("degree", degree, 0, _LARGEST_DEGREE))
    return sympy.sqrt(scale) * shape.as_expr()


def coefficient_sum(m: int, t: int) -> Expr:
    """r_t: the absolute coefficients of x^t in eta_1, ..., eta_m, added up."""
    polynomials = map(_rodrigues, range(t, m + 1))
    return sympy.Add(*(sympy.sqrt(scale) * abs(shape.nth(t)) for shape, scale in polynomials))


def steepest_slope(degree: int) -> Expr:
    """The Lipschitz constant of eta_degree on [0, 1], which it attains at the ends."""
    shape, scale = _rodrigues(degree)
    return sympy.sqrt(scale) * abs(shape.nth(1))


def taylor_norm(m: int, t: int) -> Expr:
    """A_t: the largest norm on [0, 1] of the t-th Taylor coefficients of (eta_1, ..., eta_m).

    Every derivative of a Legendre polynomial peaks at the ends, so x = 0 gives it.
    """
    polynomials = map(_rodrigues, range(t, m + 1))
    square = sum(scale * shape.nth(t) ** 2 for shape, scale in polynomials)
    return sympy.Pow(square, sympy.S.Half, evaluate=False)  # factoring large squares is slow


def central_moment_limit(t: Expr) -> Expr:
    """b_t: no distribution on [0, 1] has a larger absolute central moment of order t."""
    t = sympy.sympify(t, strict=True)
    return t**t / (t + 1) ** (t + 1) + 2 ** -(t + 1)


def _largest(candidates: Iterable[Expr]) -> Expr:
    enclose = Encloser({})
    best, *others = candidates
    for other in others:
        smaller = at_most(enclose(other), enclose(best))
        if smaller is None:
            best = sympy.Max(best, other, evaluate=False)
        elif not smaller:
            best = other
    return best


class OfOrder(sympy.Function):
    """A constant that stays a symbol until the order m is a number."""

    tex: str
    text: str

    @staticmethod
    def derive(m: int) -> Expr:
        raise NotImplementedError

    @classmethod
    def eval(cls, m: Expr) -> Expr | None:
        return cls.derive(int(m)) if m.is_Integer else None

    def _sympystr(self, printer: Any) -> str:
        return self.text

    def _latex(self, printer: Any) -> str:
        return self.tex


class LargestCoefficientSum(OfOrder):
    """C_m of the thesis's Eq. 4.21."""

    tex = r"\max_{t \le m} r_t"
    text = "max_{t<=m} r_t"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return _largest(coefficient_sum(m, t) for t in range(1, m + 1))


class CmdFactor(OfOrder):
    """K_m of S2: |dmu|_2 <= K_m cmd_m for all distributions on the unit cube."""

    tex = r"\max\Bigl(A_1 + \sum_{t=2}^{m-1} (t+1) A_{t+1} b_t, A_2, \dots, A_m\Bigr)"
    text = "max(A_1 + sum_{t=2..m-1} (t+1) A_{t+1} b_t, A_2, ..., A_m)"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        norms = {t: taylor_norm(m, t) for t in range(1, m + 1)}
        shifts = (
            sympy.Mul((t + 1) * central_moment_limit(t), norms[t + 1], evaluate=False)
            for t in range(2, m)
        )
        on_the_mean = sympy.Add(norms[1], *shifts, evaluate=False)
        return _largest([on_the_mean, *(norms[t] for t in range(2, m + 1))])
