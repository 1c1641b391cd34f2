"""The orthonormal Legendre polynomials eta_j on [0, 1], and the sums that are built from them."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import sympy
from flint import ctx, fmpq_poly

from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, checked_options, whole_number
from momentbounds.symbolic import parameters
from momentbounds.symbolic.enclosure import Encloser, at_most
from momentbounds.symbolic.record import symbol_or_number
from momentbounds.symbolic.symbols import Expr, Largest, NoSeries, Sum, WritesCode, whole

x = sympy.Symbol("x")
_LARGEST_DEGREE = 1000
_DEGREES = Domain(1, _LARGEST_DEGREE, integer=True)
_PEAK_SCALE = 10**13
_i, _t = (sympy.Dummy(name, integer=True, positive=True) for name in "it")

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
    degree = whole_number("degree", degree, 0, _LARGEST_DEGREE)
    shifted = fmpq_poly.legendre_p(degree)(fmpq_poly([-1, 2]))
    shape = sympy.Poly([int(each.p) for each in reversed(shifted.coeffs())], sympy.Dummy())
    return sympy.sqrt(2 * degree + 1) * shape.as_expr(symbol_or_number(Domain(), "x", x))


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
    m, t = symbol_or_number(_DEGREES, "m", m), symbol_or_number(_DEGREES, "t", t)
    return coefficient_sum(*(int(each) if each.is_Integer else each for each in (m, t)))


def total(term: Callable[[Expr], Expr], index: Expr, first: Expr, last: Expr) -> Expr:
    """term(first) + ... + term(last): worked out if both ends are ints, and else a `Sum`."""
    if isinstance(first, int) and isinstance(last, int):
        return sympy.Add(*map(term, range(first, last + 1)))
    return Sum(term(index), (index, first, last))


def greatest(term: Callable[[Expr], Expr], index: Expr, first: int, last: Expr) -> Expr:
    """The largest of term(first), ..., term(last), in the same way."""
    if isinstance(last, int):
        return _largest(map(term, range(first, last + 1)))
    return Largest(term(index), (index, first, last))


def _largest(numbers: Iterable[Expr]) -> Expr:
    enclose = Encloser({})
    best, *others = numbers
    for other in others:
        smaller = at_most(enclose(other), enclose(best))
        if smaller is None:
            best = sympy.Max(best, other, evaluate=False)
        elif not smaller:
            best = other
    return best


def _whole_part(j: Expr, t: Expr) -> Expr:
    binomial = math.comb if isinstance(j + t, int) else sympy.binomial
    return binomial(j, t) * binomial(j + t, t)


@cache
def coefficient_size(j: Expr, t: Expr) -> Expr:
    """sqrt(2j+1) binom(j,t) binom(j+t,t), the absolute coefficient of x^t in eta_j.

    `derive("legendre-sums")` gets it from Rodrigues' formula.
    """
    return sympy.sqrt(2 * j + 1) * _whole_part(j, t)


def coefficient_sum(m: Expr, t: Expr) -> Expr:
    """r_t: the l1 norm of the coefficients of x^t in eta_1, ..., eta_m."""
    return total(lambda j: coefficient_size(j, t), _i, t, m)


def largest_coefficient_sum(m: Expr) -> Expr:
    """C_m = max r_t over 1 <= t <= m."""
    if not isinstance(m, int):
        return greatest(partial(coefficient_sum, m), _t, 1, m)
    # Roots rounded down lose less than half, which rules out most t at little cost.
    floors = {
        t: sum(math.isqrt(2 * j + 1) * _whole_part(j, t) for j in range(t, m + 1))
        for t in range(1, m + 1)
    }
    top = max(floors.values())
    return _largest(coefficient_sum(m, t) for t, low in floors.items() if 2 * low >= top)


def taylor_norm(m: Expr, t: Expr) -> Expr:
    """A_t: the largest l2 norm on [0, 1] of the t-th Taylor coefficients of (eta_1, ..., eta_m).

    Every derivative of a Legendre polynomial peaks at the ends, so x = 0 gives it.
    """
    square = total(lambda j: (2 * j + 1) * _whole_part(j, t) ** 2, _i, t, m)
    return sympy.sqrt(square, evaluate=False)  # factoring large squares is slow


def central_moment_limit(t: Expr) -> Expr:
    """b_t: no distribution on [0, 1] has a larger absolute central moment of order t."""
    t = sympy.sympify(t, strict=True)
    return t**t / (t + 1) ** (t + 1) + 2 ** -(t + 1)


def cmd_factor(m: Expr, norm: Callable[[Expr, Expr], Expr]) -> Expr:
    """max(A_1 + sum_{t=2..m-1} (t+1) A_{t+1} b_t, A_2, ..., A_m), with A_t = norm(m, t).

    The proof is that of S2 in docs/proofs.md.
    """
    size = cache(partial(norm, m))

    def shift(t: Expr) -> Expr:
        factors = (t + 1) * central_moment_limit(t), size(t + 1)
        return sympy.Mul(*factors, evaluate=not isinstance(t, int))

    if isinstance(m, int):  # left unevaluated, or SymPy would factor the squares after all
        on_the_mean = sympy.Add(size(1), *map(shift, range(2, m)), evaluate=False)
        return _largest([on_the_mean, *map(size, range(2, m + 1))])
    on_the_mean = size(1) + total(shift, _t, 2, m - 1)
    return sympy.Max(on_the_mean, greatest(size, _t, 2, m), evaluate=False)


def _order(number: Expr, role: str) -> int:
    if not 1 <= (order := whole(number, role)) <= parameters.MAX_ORDER:
        raise InputError(f"{role} must be from 1 to {parameters.MAX_ORDER}, not {order}")
    return order


class OfOrder(NoSeries, WritesCode, sympy.Function):
    """A constant of the order m. It prints briefly, and `doit()` unfolds it into sums.

    It exists only at whole m, so its derivative in m stays unevaluated.
    """

    tex: str
    text: str
    is_real = True

    @staticmethod
    def formula(m: Expr) -> Expr:
        """The exact value where m is an int, and the sums where it is a symbol."""
        raise NotImplementedError

    @classmethod
    @cache
    def eval(cls, m: Expr) -> Expr | None:
        return cls.formula(_order(m, "the order m")) if m.is_number else None

    def doit(self, **hints: Any) -> Expr:
        return self.formula(self.args[0])

    def _code(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    def _sympystr(self, printer: Any) -> str:
        return self.text if self.args[0] == parameters.m else f"({printer._print(self.doit())})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        tex = self.tex if self.args[0] == parameters.m else printer._print(self.doit())
        return tex if exp is None else rf"\left({tex}\right)^{{{exp}}}"


def of_order(text: str, tex: str) -> Callable[[Callable[[Expr], Expr]], Any]:
    """Turns a `formula` into the `OfOrder` of its name, which prints as `text` and `tex`."""

    def declare(formula: Callable[[Expr], Expr]) -> Any:
        members = {"text": text, "tex": tex, "formula": staticmethod(formula)}
        return type(formula.__name__, (OfOrder,), {**members, "__module__": formula.__module__})

    return declare


def notation(formulas: Iterable[Expr]) -> list[tuple[str, str]]:
    """The definitions, as text and as LaTeX, that a reader of these formulas needs."""
    shown = " ".join(each.text for formula in formulas for each in formula.atoms(OfOrder))
    return [forms for mark, forms in _NOTATION.items() if re.search(mark, shown)]


@cache
def _peaks(degree: int) -> tuple[Expr, ...]:
    """Upper limits on |P| at the turning points of the Legendre polynomial P with P(1) = 1.

    The exact values are algebraic numbers of high degree, so they are rounded up to 13 places.
    """
    with ctx.workprec(80):
        roots: Any = fmpq_poly.legendre_p(degree).derivative().complex_roots()  # real and simple
        sizes = [(abs(x.real.legendre_p(degree)) * _PEAK_SCALE).upper().ceil() for x, _ in roots]
    return tuple(sympy.Rational(int(size.fmpz()), _PEAK_SCALE) for size in sizes)


class _OfDegree(NoSeries, WritesCode, sympy.Function):
    """A rational limit for the polynomial P of one degree."""

    is_positive = True

    @staticmethod
    def limit_at(degree: int) -> Expr:
        raise NotImplementedError

    @classmethod
    def eval(cls, degree: Expr) -> Expr | None:
        return cls.limit_at(_order(degree, "the degree")) if degree.is_number else None

    def _code(self, printer: Any) -> str:
        table = {j: float(self.limit_at(j)) for j in range(1, parameters.MAX_ORDER + 1)}
        return f"{table}[{printer._print(self.args[0])}]"


class LegendreRange(_OfDegree):
    """At least max P - min P."""

    @staticmethod
    def limit_at(degree: int) -> Expr:
        return sympy.Integer(2) if degree % 2 else 1 + max(_peaks(degree))


class LegendreVariation(_OfDegree):
    """At least the integral of |P'|: each end counts once, and each turning point twice."""

    @staticmethod
    def limit_at(degree: int) -> Expr:
        return 2 + 2 * sympy.Add(*_peaks(degree))
