"""From Rodrigues' formula to the coefficient sums r_t, their maximum C_m and its growth."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import sympy
from sympy import binomial, factorial, log, sqrt

from momentbounds.core.report import Table
from momentbounds.core.rounding import figure
from momentbounds.derivations.argument import LAST_CHECKED, Argument, quantity
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.indexed import Largest, Sum
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.proving import eq, identical, le, substituted, worked_out
from momentbounds.symbolic.steps import Method
from momentbounds.symbolic.symbols import Expr

n, t = sympy.symbols("n t", integer=True, nonnegative=True)
x = sympy.Symbol("x", real=True)
_eta = quantity("eta", "eta_#0(#1)", r"\eta_{#0}(#1)", signed=True)
_coefficient = quantity("a", "a_{#0,#1}", "a_{#0,#1}", signed=True)(n, t)
_at_three = quantity("D", "D_#0", "D_{#0}")(m)
coefficient_sum = quantity("r", "r_#0", "r_{#0}")
largest_sum = quantity("C_m", "C_#0", "C_{#0}")(m)


class _Limit(sympy.Limit):
    def _sympystr(self, printer: Any) -> str:
        return "lim_{{{1}->{2}}} {0}".format(*map(printer._print, self.args[:3]))


def _degrees(order: int) -> Iterator[dict[Expr, int]]:
    return ({n: degree} for degree in range(1, order + 1))


def _terms(order: int) -> Iterator[dict[Expr, int]]:
    return ({**degree, t: power} for degree in _degrees(order) for power in range(degree[n] + 1))


def coefficient_sums(argument: Argument) -> list[Expr]:
    """The steps up to C_m. Returns the equations of r_t and C_m."""
    weight, scale = (x**2 - x) ** n, sqrt(2 * n + 1) / factorial(n)
    rodrigues = argument.define(
        _eta(n, x),
        scale * sympy.Derivative(weight, (x, n)),
        "Rodrigues' formula",
        "These are the Legendre polynomials on [0, 1], which are orthogonal.",
    )
    by_degree = partial(argument.on_range, _degrees, "1 <= n <= m, with ", [rodrigues])
    argument.add(
        eq(sympy.Integral(_eta(n, x) ** 2, (x, 0, 1)), 1),
        "Norm",
        "The factor in front makes them orthonormal.",
        by_degree(),
    )
    power = x ** (n + t)
    expanded = argument.add(
        eq(weight, Sum((-1) ** (n - t) * binomial(n, t) * power, (t, 0, n))),
        "Binomial theorem",
        "Expand the power.",
        by_degree(),
    )
    lowered = argument.add(
        eq(sympy.Derivative(power, (x, n)), factorial(n) * binomial(n + t, t) * x**t),
        "Power rule",
        "Each term is differentiated n times.",
        argument.on_range(_terms, "0 <= t <= n <= m, with "),
    )
    term = expanded.rhs.function.xreplace({power: lowered.rhs})
    polynomial = argument.add(
        eq(_eta(n, x), Sum(scale * term, (t, 0, n))),
        "Coefficients",
        "Put both into Rodrigues' formula.",
        by_degree(),
    )
    coefficient = argument.define(
        _coefficient,
        polynomial.rhs.function / x**t,
        "Coefficients",
        "Read off the coefficient of the power t.",
    )
    size = argument.deduce(
        abs(_coefficient), [coefficient], "Signs", "The absolute value drops the sign."
    )
    total = argument.define(
        coefficient_sum(t, m),
        Sum(size.lhs, (n, t, m)),
        "Proof of Corollary 4.2",
        "For t >= 1, add up the absolute coefficients of the power t over the degrees up to m.",
    )
    sums = argument.deduce(total.lhs, [total, size], "Coefficient sums", "Put the coefficients in.")
    largest = argument.define(
        largest_sum, Largest(sums.lhs, (t, 1, m)), "Eq. 4.21", "Take the largest of these sums."
    )
    return [sums, largest]


def _rate(limit: Expr) -> Expr:
    return sympy.limit(sympy.expand_log(log(limit), force=True) / m, m, sympy.oo)


def _squeezed(lower: Expr, upper: Expr, claim: Expr) -> bool:
    return all(identical(_rate(limit), claim.rhs) for limit in (lower, upper))


def _growth(argument: Argument, sums: Expr, largest: Expr) -> Expr:
    scale = sqrt(2 * m + 1)
    row = argument.define(
        _at_three,
        Sum(sums.rhs.function.xreplace({n: m}) / scale, (t, 0, m)),
        "Delannoy numbers",
        "Without their common root, the absolute coefficients of degree m add up to the "
        "classical Legendre polynomial at 3.",
    )
    checked = argument.on_range(definitions=[sums, largest, row])
    base = 3 + sqrt(3**2 - 1)
    above = argument.add(
        le(_at_three, base**m),
        "Laplace's integral",
        "That value is a mean of powers, whose base is at most this one.",
        checked,
    )
    below = argument.add(
        le(base**m / (2 * sqrt(m)), _at_three),
        "Laplace's integral",
        "The same mean is at least the first term of its expansion, whose factor binom(2m, m)/4^m "
        "is at least 1/(2 sqrt(m)).",
        checked,
    )
    upper = argument.add(
        le(largest_sum, m * scale * above.rhs),
        "Upper limit",
        "Each r_t has at most m terms, and none exceeds the sum for degree m.",
        checked,
    )
    lower = argument.add(
        le(scale * below.lhs / (m + 1), largest_sum),
        "Lower limit",
        "The largest absolute coefficient of degree m is at least their mean, and its power t is "
        "not 0, which has the smallest.",
        checked,
    )
    confirms = partial(_squeezed, lower.lhs, upper.rhs)
    rate = argument.add(
        eq(_Limit(log(largest_sum) / m, m, sympy.oo), _rate(upper.rhs)),
        "Rate of growth",
        "Both limits grow at the same rate.",
        Method("proved", "proved by machine, if the last two steps hold for all m", confirms),
    )
    return sympy.exp(rate.rhs)


def _table(sums: Expr, order: int | None) -> Table:
    def values(last: int) -> list[float]:
        exact = (worked_out(sums.rhs.subs({m: last, t: power})) for power in range(1, last + 1))
        return [rounded(Encloser({})(value), "up") for value in exact]

    if order is not None:
        rows = [(str(power), figure(value)) for power, value in enumerate(values(order), 1)]
        return Table(("t", "r_t"), rows, "rr")
    table, before = [], max(values(1))
    for last in range(2, LAST_CHECKED + 1):
        largest = max(row := values(last))
        place = str(row.index(largest) + 1)
        table.append((str(last), place, figure(largest), f"{largest / before:.3f}"))
        before = largest
    return Table(("m", "largest at t", "C_m", "growth"), table, "rrrr")


def derive(argument: Argument) -> None:
    sums, largest = coefficient_sums(argument)
    factor = _growth(argument, sums, largest)
    argument.results = {
        "C_m": eq(largest.lhs, substituted(largest.rhs, [sums])),
        "r_t": sums,
        "growth": eq(_Limit(largest_sum ** (1 / m), m, sympy.oo), factor),
    }
    argument.table = _table(sums, argument.order)
    argument.remarks = (
        "The rate of growth rests on limits that are argued for all m, but checked by machine "
        "only on the stated range.",
    )


def known_sums() -> tuple[Expr, Expr]:
    """The equations of r_t and C_m in full, for derivations that start from them."""
    sums, largest = coefficient_sums(Argument())
    return sums, eq(largest.lhs, substituted(largest.rhs, [sums]))
