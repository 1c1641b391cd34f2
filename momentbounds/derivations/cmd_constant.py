"""From the coefficient sums to Eq. 4.21 and Corollary 4.2."""

from collections.abc import Iterator
from functools import partial

import sympy
from sympy import binomial, floor, sqrt

from momentbounds.derivations.argument import Argument, quantity
from momentbounds.derivations.legendre_sums import coefficient_sum, known_sums, largest_sum
from momentbounds.symbolic import parameters
from momentbounds.symbolic.indexed import Sum
from momentbounds.symbolic.parameters import d, m
from momentbounds.symbolic.proving import by_algebra, eq, follows, le, substituted
from momentbounds.symbolic.statements.densities import THEOREM_3_1
from momentbounds.symbolic.symbols import Expr, Parameter, written_out

n, t = sympy.symbols("n t", integer=True, nonnegative=True)
cmd = parameters.cmd
_gap = quantity("gap", parameters.gap.text, parameters.gap.tex)(m)
_raw = quantity("raw", "|drho_#0|_1", r"\|\Delta\rho_{#0}\|_1")
_central = quantity("central", "|dc_#0|_1", r"\|\Delta c_{#0}\|_1")
_C_cmd = quantity("C_cmd", "C_cmd", r"C_{\mathrm{cmd}}")(m, d)
_tv = Parameter("tv", "total variation distance", text="TV", latex=r"d_{\mathrm{TV}}")


def _terms(order: int) -> Iterator[dict[Expr, int]]:
    return ({m: order, n: row, t: at} for row in range(1, order + 1) for at in range(row + 1))


def _eq_4_21(argument: Argument) -> Expr:
    combined = argument.cite(
        le(_gap, Sum(coefficient_sum(n, m) * _raw(n), (n, 1, m))),
        "Triangle inequality",
        "The Legendre moments combine the raw ones. Each norm runs over the d columns.",
    )
    largest = argument.cite(
        le(coefficient_sum(n, m), largest_sum),
        "Coefficient sums",
        "C_m is the largest of the sums r_n. See the derivation legendre-sums.",
    )
    term = (n - t) * _raw(1) + _central(t)
    raw = argument.cite(
        le(_raw(n), Sum(binomial(n, t) * term, (t, 0, n))),
        "Proof of Corollary 4.2",
        "Expand each raw moment about the mean. No mean or central moment exceeds 1 in size.",
    )
    by_cmd = argument.cite(
        le(term, m * sqrt(d) * cmd),
        "Cauchy-Schwarz inequality",
        "The central moments agree for t <= 1. Otherwise these are two different terms of the "
        "CMD, which takes Euclidean norms.",
    )
    middle = argument.add(
        le(binomial(n, t), binomial(m, floor(m / 2))),
        "Pascal's triangle",
        "The largest entry is in the middle of the last row.",
        argument.on_range(_terms, "0 <= t <= n <= m, with "),
    )
    counted = argument.deduce(
        _gap,
        [combined, largest, raw, by_cmd, middle],
        "Eq. 4.21",
        "Put these in, and count the terms.",
        lambda total: sympy.factor(total.doit()),
    )
    generous = argument.add(
        le(m + 3, 2 * (m + 1)),
        "Eq. 4.21",
        "The thesis lets t run up to m for every n, which costs less than a factor of 2.",
        by_algebra(),
    )
    return argument.deduce(
        _gap, [counted, generous], "Eq. 4.21", "This is the printed form.", sympy.factor
    )


def derive(argument: Argument) -> None:
    bound = _eq_4_21(argument)
    constant = argument.define(_C_cmd, bound.rhs / cmd, "Eq. 4.21", "Name the factor of the CMD.")
    short = argument.add(
        le(_gap, _C_cmd * cmd),
        "Eq. 4.21",
        "Write it with that name.",
        argument.proved_from([bound, constant], partial(_abbreviates, bound, constant)),
    )
    l1 = written_out(sympy.Add(*THEOREM_3_1.terms.values())).xreplace({parameters.gap: _gap})
    theorem = argument.cite(
        le(_tv, l1 / 2),
        "Theorem 3.1",
        "On the class of Definition 3.2, with the C of the derivation constant-c, while the moment "
        "gap is below a threshold. Total variation is half of the theorem's distance.",
    )
    corollary = argument.deduce(_tv, [theorem, short], "Corollary 4.2", "Put Eq. 4.21 in.")
    allowed = argument.cite(
        eq(
            quantity("gap_max", "gap_max", r"\Delta_{\max}")(m),
            written_out(THEOREM_3_1.conditions["moment threshold"].right),
        ),
        "Theorem 3.1",
        "This is the threshold on the moment gap.",
    )
    threshold = argument.solve(
        quantity("cmd_max", "cmd_max", r"\mathrm{cmd}_{\max}")(m, d),
        eq(short.rhs, allowed.rhs),
        cmd,
        "Corollary 4.2",
        "Up to this CMD, Eq. 4.21 keeps the moment gap below it.",
    )
    argument.results = {"C_cmd": constant, "tv": corollary, "threshold": threshold}
    argument.unfolded = [constant, known_sums()[1]]
    argument.remarks = (
        "The bound on total variation needs the class of Definition 3.2, entropy gaps of at most "
        "eps, and a CMD up to the threshold. Eq. 4.21 needs only the unit cube.",
    )


def _abbreviates(bound: Expr, name: Expr, claim: Expr) -> bool:
    return follows([bound], claim.func(claim.lhs, substituted(claim.rhs, [name]), evaluate=False))
