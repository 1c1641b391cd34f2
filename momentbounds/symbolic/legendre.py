"""The orthonormal Legendre polynomials on [0, 1], and the sums that are built from them."""

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any

import sympy

from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, checked_options, whole_number
from momentbounds.symbolic import parameters
from momentbounds.symbolic.enclosure import Encloser, at_most
from momentbounds.symbolic.record import symbol_or_number
from momentbounds.symbolic.symbols import Expr, Largest, NoSeries, Sum, WritesCode, whole

x = sympy.Symbol("x")
_LARGEST_DEGREE = 1000
_DEGREES = Domain(1, _LARGEST_DEGREE, integer=True)
_i, _t = (sympy.Dummy(name, integer=True, positive=True) for name in "it")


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
def legendre_polynomial(degree: int, *, x: Expr = x) -> Expr:
    """An orthonormal Legendre polynomial on [0, 1], as an exact SymPy expression in `x`.

    It is the thesis's eta_degree: its square integrates to 1, and its value at 1 is positive.

    Args:
        degree: The degree, from 0 to 1000.
        x: Your own symbol, expression or number. By default it is `sympy.Symbol("x")`.

    >>> legendre_polynomial(2)
    sqrt(5)*(6*x**2 - 6*x + 1)
    """
    shape, scale = _rodrigues(whole_number("degree", degree, 0, _LARGEST_DEGREE))
    return sympy.sqrt(scale) * shape.as_expr(symbol_or_number("x", x, Domain()))


def coefficient_size(degree: Expr, t: Expr) -> Expr:
    """The absolute coefficient of x^t in eta_degree, in closed form."""
    return sympy.sqrt(2 * degree + 1) * sympy.binomial(degree, t) * sympy.binomial(degree + t, t)


@checked_options
def legendre_sum(m: Expr, t: Expr) -> Expr:
    """The thesis's r_t: the absolute coefficients of x^t in eta_1, ..., eta_m, added up.

    It is a SymPy `Sum` if m or t is a symbol, and the exact value if both are numbers.

    Args:
        m: The highest degree: a symbol, or a whole number from 1 to 1000.
        t: The power of x, likewise.

    >>> legendre_sum(2, 1)
    2*sqrt(3) + 6*sqrt(5)
    >>> m = sympy.Symbol("m")
    >>> legendre_sum(m, 2).subs(m, 2)
    6*sqrt(5)
    """
    m, t = symbol_or_number("m", m, _DEGREES), symbol_or_number("t", t, _DEGREES)
    total = Sum(coefficient_size(_i, t), (_i, t, m))
    return total if total.free_symbols else total.doit()


@cache
def _sizes(degree: int) -> tuple[tuple[int, ...], int]:
    """`_rodrigues` with the absolute coefficients, from x^0 upwards, as plain integers."""
    shape, scale = _rodrigues(degree)
    return tuple(abs(int(each)) for each in reversed(shape.all_coeffs())), scale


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
    square = sum(scale * sizes[t] ** 2 for sizes, scale in map(_sizes, range(t, m + 1)))
    return sympy.Pow(square, sympy.S.Half, evaluate=False)  # factoring large squares is slow


def taylor_norm_formula(m: Expr, t: Expr) -> Expr:
    return sympy.sqrt(Sum(coefficient_size(_i, t) ** 2, (_i, t, m)))


def central_moment_limit(t: Expr) -> Expr:
    """b_t: no distribution on [0, 1] has a larger absolute central moment of order t."""
    t = sympy.sympify(t, strict=True)
    return t**t / (t + 1) ** (t + 1) + 2 ** -(t + 1)


def largest(candidates: Iterable[Expr]) -> Expr:
    enclose = Encloser({})
    best, *others = candidates
    for other in others:
        smaller = at_most(enclose(other), enclose(best))
        if smaller is None:
            best = sympy.Max(best, other, evaluate=False)
        elif not smaller:
            best = other
    return best


class OfOrder(NoSeries, WritesCode, sympy.Function):
    """A constant of the order m. It prints briefly, and `doit()` unfolds it into sums.

    It exists only at whole m, so its derivative in m stays unevaluated.
    """

    tex: str
    text: str
    is_real = True

    @staticmethod
    def derive(m: int) -> Expr:
        """The exact value."""
        raise NotImplementedError

    @staticmethod
    def formula(m: Expr) -> Expr:
        """The same for a symbol m, in terms of `indexed.Sum` and `indexed.Largest`."""
        raise NotImplementedError

    @classmethod
    def eval(cls, m: Expr) -> Expr | None:
        if not m.is_number:
            return None
        if not 1 <= (order := whole(m, "the order m")) <= parameters.MAX_ORDER:
            raise InputError(f"the order m must be from 1 to {parameters.MAX_ORDER}, not {order}")
        return cls.derive(order)

    def doit(self, **hints: Any) -> Expr:
        return self.formula(self.args[0])

    def _code(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    def _sympystr(self, printer: Any) -> str:
        return self.text if self.args[0] == parameters.m else f"({printer._print(self.doit())})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        tex = self.tex if self.args[0] == parameters.m else printer._print(self.doit())
        return tex if exp is None else rf"\left({tex}\right)^{{{exp}}}"


#: What the printed forms of these constants mention: its mark there, and its definition.
_NOTATION = {
    r"\br_": (
        "r_t = sum_{i=t..m} sqrt(2i+1) binom(i,t) binom(i+t,t)",
        r"r_t = \sum_{i=t}^{m} \sqrt{2i+1} \binom{i}{t} \binom{i+t}{t}",
    ),
    r"\bA_": (
        "A_t = sqrt(sum_{i=t..m} (2i+1) binom(i,t)^2 binom(i+t,t)^2)",
        r"A_t = \sqrt{\sum_{i=t}^{m} (2i+1) \binom{i}{t}^2 \binom{i+t}{t}^2}",
    ),
    r"\bw_": (
        "w_j = pi/(2(m+1)) cot(j pi/(2(m+1)))",
        r"w_j = \frac{\pi}{2(m+1)} \cot\frac{j \pi}{2(m+1)}",
    ),
    r"\bb_": (
        "b_t = t^t/(t+1)^(t+1) + 2^-(t+1)",
        r"b_t = \frac{t^t}{(t+1)^{t+1}} + 2^{-(t+1)}",
    ),
}


def notation(formulas: Iterable[Expr]) -> list[tuple[str, str]]:
    """The definitions, as text and as LaTeX, that a reader of these formulas needs."""
    shown = " ".join(each.text for formula in formulas for each in formula.atoms(OfOrder))
    return [forms for mark, forms in _NOTATION.items() if re.search(mark, shown)]


class LargestCoefficientSum(OfOrder):
    """C_m of the thesis's Eq. 4.21."""

    tex = r"\max_{t \le m} r_t"
    text = "max_{t<=m} r_t"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        # Roots rounded down lose less than half, which rules out most t at little cost.
        floors = {
            t: sum(math.isqrt(scale) * sizes[t] for sizes, scale in map(_sizes, range(t, m + 1)))
            for t in range(1, m + 1)
        }
        top = max(floors.values())
        return largest(coefficient_sum(m, t) for t, low in floors.items() if 2 * low >= top)

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Largest(legendre_sum(m, _t), (_t, 1, m))


def cmd_factor(m: int, norm: Callable[[int, int], Expr]) -> Expr:
    """S2's constant, where `norm(m, t)` measures the t-th Taylor coefficients."""
    norms = {t: norm(m, t) for t in range(1, m + 1)}
    shifts = (
        sympy.Mul((t + 1) * central_moment_limit(t), norms[t + 1], evaluate=False)
        for t in range(2, m)
    )
    on_the_mean = sympy.Add(norms[1], *shifts, evaluate=False)
    return largest([on_the_mean, *(norms[t] for t in range(2, m + 1))])


def cmd_factor_formula(m: Expr, norm: Callable[[Expr, Expr], Expr]) -> Expr:
    shifts = Sum((_t + 1) * central_moment_limit(_t) * norm(m, _t + 1), (_t, 2, m - 1))
    return sympy.Max(norm(m, 1) + shifts, Largest(norm(m, _t), (_t, 2, m)), evaluate=False)


class CmdFactor(OfOrder):
    """K_m of S2: |dmu|_2 <= K_m cmd_m for all distributions on the unit cube."""

    tex = r"\max\Bigl(A_1 + \sum_{t=2}^{m-1} (t+1) A_{t+1} b_t, A_2, \dots, A_m\Bigr)"
    text = "max(A_1 + sum_{t=2..m-1} (t+1) A_{t+1} b_t, A_2, ..., A_m)"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return cmd_factor(m, taylor_norm)

    @staticmethod
    def formula(m: Expr) -> Expr:
        return cmd_factor_formula(m, taylor_norm_formula)
