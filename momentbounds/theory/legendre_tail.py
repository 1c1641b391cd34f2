"""Two derivations: the tail of a Legendre series, and from it the number of moments."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import sympy
from sympy import Derivative, Integral, Matrix, binomial, exp, factorial, log, sqrt

from momentbounds.core.validate import POSITIVE
from momentbounds.symbolic.parameters import c, c_r, m
from momentbounds.symbolic.parameters import tail_r as r
from momentbounds.symbolic.symbols import Expr, Parameter, Root, Sum
from momentbounds.theory import derivation
from momentbounds.theory.derivation import Argument, Method, by_algebra, eq, le, quantity

n = sympy.Symbol("n", integer=True, nonnegative=True)
x = sympy.Symbol("x", real=True)
_degree = sympy.Symbol("D", integer=True, positive=True)
_eta = quantity("eta", r"\eta_{#0}(#1)", "eta_#0(#1)", signed=True)(n, x)
_f = quantity("f", "f(#0)", "f(#0)", signed=True)(x)
_f_n = quantity("f_n", "f_{#0}", "f_#0", signed=True)(n)
_weight = quantity("w", "w(#0)", "w(#0)")
_energy = quantity("Q", "Q")(r)
_tail = quantity("tail", r"\|t\|", "|t|")(m)
_limit = Parameter("L", "L2 norm of the r-th derivative of f")
_l1 = Parameter("L1", "L1 distance of p and q", latex=r"\|p - q\|_{L^1}")
_l2 = Parameter("l2", "L2 distance of p and q", POSITIVE, text="|p - q|", latex=r"\|p - q\|")
_divergence = Parameter("J", "KL(p, q) + KL(q, p)", POSITIVE)
_goal = Parameter("l1", "the L1 distance to reach", POSITIVE, text="eps", latex=r"\varepsilon")


def rodrigues_formula(argument: Argument) -> Expr:
    return argument.define(
        _eta,
        sqrt(2 * n + 1) / factorial(n) * Derivative((x**2 - x) ** n, (x, n)),
        "Rodrigues' formula",
        "These are the Legendre polynomials on [0, 1], which are orthogonal.",
    )


def _cases(order: int) -> Iterator[dict[Expr, int]]:
    return ({m: order, r: each, _degree: order + 2} for each in range(1, order + 2))


def derive_legendre_tail(argument: Argument) -> None:
    rodrigues, bump = rodrigues_formula(argument), (x * (1 - x)) ** r
    weight = argument.define(
        _weight(n), factorial(n - r) / factorial(n + r), "Weights", "They are for n >= r."
    )
    argument.add(
        eq((-1) ** r * Derivative(bump * Derivative(_eta, (x, r)), (x, r)), _eta / _weight(n)),
        "Legendre's equation",
        "By partial integration, the r-th derivatives are therefore orthogonal under this factor.",
        argument.on_range(
            lambda order: ({n: order + 1, r: each} for each in range(1, order + 2)),
            "1 <= r <= n = m + 1, with ",
            [rodrigues, weight],
        ),
    )
    tail = argument.define(
        _tail,
        sqrt(Sum(_f_n**2, (n, m + 1, _degree))),
        "Parseval's identity",
        "Let f be a polynomial of any degree D, with the Legendre coefficients f_n. This is the "
        "norm of its part t beyond degree m.",
    )
    total = Sum(_f_n**2 / _weight(n), (n, r, _degree))
    energy = argument.define(_energy, total, "Weighted sum", "High degrees count for more.")
    of_power = factorial(_degree) ** 2 / factorial(_degree - n) / factorial(_degree + n + 1)
    on_powers = argument.on_range(
        _cases,
        "f = x^D, D = m + 2 and 1 <= r <= m + 1, with ",
        [eq(_f, x**_degree), eq(_f_n, sqrt(2 * n + 1) * of_power), weight, tail, energy],
    )
    square = Derivative(_f, (x, r)) ** 2
    integral = eq(_energy, Integral(bump * square, (x, 0, 1)))
    argument.add(integral, "Parseval's identity", "Apply it to the derivatives.", on_powers)
    top = le(x * (1 - x), sympy.Rational(1, 4))
    argument.add(top, "Parabola", "It peaks in the middle.", by_algebra("for all x"))
    norm = Integral(square, (x, 0, 1))
    flat = argument.add(le(_energy, norm / 4**r), "Parabola", "Put that in.", on_powers)
    named = argument.define(norm, _limit**2, "Smoothness", "Call the derivative's norm L.")
    falling = le(sympy.combsimp(weight.rhs.subs(n, n + 1) / weight.rhs), 1)
    method = by_algebra("for all n >= r", {n: r + n})
    argument.add(falling, "Weights", "This is w(n + 1)/w(n), so they fall.", method)
    least = le(_tail, sqrt(_energy * _weight(m + 1)))
    argument.add(least, "Weights", "So none beyond degree m exceeds w(m + 1).", on_powers)
    first = argument.specialise(weight, {n: m + 1}, "Weights", "This needs r <= m + 1.")
    argument.results["tail"] = argument.deduce(
        _tail, [least, flat, named, first], "Legendre tail", "Join the steps.", sympy.powdenest
    )
    argument.remarks = (
        "The bound does not depend on D, so by approximation it holds for every f whose r-th "
        "derivative has the norm L.",
    )


def _step_pairs(order: int) -> Iterator[dict[Expr, Expr]]:
    """The exact figures of two pairs p, q = 1 +- h, with h constant on each of m + 2 equal cells.

    Its heights are those of a difference of order m + 1, so the first m moments agree.
    """
    cells = order + 2
    edges = [sympy.Rational(2 * i, cells) - 1 for i in range(cells + 1)]
    integrals = [sympy.legendre_poly(j, x, polys=True).integrate() for j in range(order + 1)]
    areas = [[(each(b) - each(a)) / 2 for a, b in pairwise(edges)] for each in integrals]
    signed = [(-1) ** i * binomial(order + 1, i) for i in range(cells)]
    for size in (sympy.Rational(1, 100), sympy.Rational(9, 10)):
        heights = [size * each / max(map(abs, signed)) for each in signed]
        gap, ratio = 2 * Matrix(heights), Matrix([log((1 + h) / (1 - h)) for h in heights])
        within = sum((2 * j + 1) * ratio.dot(row) ** 2 for j, row in enumerate(areas))
        yield {
            _l1: gap.norm(1) / cells,
            _l2: sqrt(gap.dot(gap) / cells),
            _divergence: gap.dot(ratio) / cells,
            _tail: Root(ratio.dot(ratio) / cells - within),
            c: -log(1 - size),
        }


def derive_number_of_moments(argument: Argument) -> None:
    on_pairs = argument.on_range(_step_pairs, "two pairs of step densities, with ")
    s = exp(c / 2)
    split = argument.add(
        le(_divergence, _l2 * _tail),
        "Cauchy-Schwarz inequality",
        "The sum J of the two KL divergences is the integral of (p - q) log(p/q). With equal "
        "moments, only the part t of log(p/q) beyond degree m counts.",
        on_pairs,
    )
    reason = "The quotient of p - q and log(p/q) lies between p and q, so it is at most e^c."
    close = argument.add(le(_l2, s * sqrt(_divergence)), "Mean value theorem", reason, on_pairs)
    confirms = partial(derivation.is_product, split.lhs / split.rhs * close.lhs / close.rhs)
    method = argument.proved_from([split, close], confirms)
    joined = argument.add(le(sqrt(_divergence), s * _tail), "S11", "Multiply the two.", method)
    reason = "The smaller of the two divergences is at most J/2."
    pinsker = argument.add(le(_l1, sqrt(_divergence)), "Pinsker's inequality", reason, on_pairs)

    derive_legendre_tail(earlier := Argument())
    premises = [earlier.results["tail"], eq(_limit, 2 * c_r)]
    text = "proved by machine, given the derivation legendre-tail"
    tail = argument.add(
        le(_tail, derivation.substituted(_tail, premises)),
        "Legendre tail",
        "The r-th derivative of log(p/q) has a norm of at most 2 c_r.",
        Method("proved", text, partial(derivation.follows, premises)),
    )
    bound = argument.deduce(_l1, [pinsker, joined, tail], "S11", "Join the steps.")
    power = argument.add(
        le(bound.rhs, 2 * s * c_r / (2 * (m + 2 - r)) ** r),
        "Factorials",
        "Their quotient has 2r factors, and the least is m + 2 - r.",
        argument.on_range(
            lambda order: ({**case, c: 1, c_r: 1} for case in _cases(order)),
            "1 <= r <= m + 1, with ",
        ),
    )
    order = quantity("m_0", "m_0")(r, c, c_r, _goal)
    confirms = partial(derivation.solves, eq(power.rhs, _goal), m)
    enough = argument.add(
        eq(order, r - 2 + (2 * s * c_r / _goal) ** (1 / r) / 2),
        "Number of moments",
        "That limit falls with m, and here it reaches the distance eps.",
        Method("proved", "proved by machine, by putting it back in", confirms),
    )
    argument.results = {"m": enough, "l1": bound}
    argument.remarks = (
        "For one column, equal moments up to any m >= m_0, with r <= m + 1, force an L1 distance "
        "of at most eps. `plan` keeps the factorials, so its m can be smaller.",
    )
