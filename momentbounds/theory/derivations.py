"""`derive`: the thesis's constants and conditions, step by step."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import sympy
from sympy import E, Max, binomial, exp, factorial, floor, log, sqrt

from momentbounds.core.result import Formula, Table
from momentbounds.core.rounding import Direction, figure
from momentbounds.core.validate import POSITIVE, checked_options, one_of
from momentbounds.symbolic import constants, parameters
from momentbounds.symbolic.constants import CLASS_C, SMOOTH_C, norm_ratio
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.parameters import c, c_r, cmd, d, delta, diameter, m, r
from momentbounds.symbolic.statements.densities import THEOREM_3_1
from momentbounds.symbolic.symbols import (
    Expr,
    Largest,
    Parameter,
    Sum,
    with_plain_roots,
    written_out,
)
from momentbounds.symbolic.typeset import latex, number_latex, plain_text
from momentbounds.symbolic.zolotarev import LEMMA_3_4, c_z, levy
from momentbounds.theory.derivation import (
    LAST_CHECKED,
    Argument,
    Derivation,
    Method,
    Step,
    by_algebra,
    by_induction,
    cancelled,
    eq,
    follows,
    identical,
    is_product,
    le,
    quantity,
    substituted,
    worked_out,
)
from momentbounds.theory.legendre_tail import (
    derive_legendre_tail,
    derive_number_of_moments,
    n,
    rodrigues_formula,
    x,
)
from momentbounds.theory.lemma_3_9 import FIRST_STEP, INEQUALITIES

_DIGITS = 6

j, t = sympy.symbols("j t", integer=True, nonnegative=True)
_coefficient = quantity("a", "a_{#0,#1}", "a_{#0,#1}", signed=True)(n, t)
_at_three = quantity("D", "D_{#0}", "D_#0")(m)
_r = quantity("r", "r_{#0}", "r_#0")
_C_m = quantity("C_m", "C_{#0}", "C_#0")(m)


class _Limit(sympy.Limit):
    def _sympystr(self, printer: Any) -> str:
        return "lim_{{{1}->{2}}} {0}".format(*map(printer._print, self.args[:3]))


def _degrees(order: int) -> Iterator[dict[Expr, int]]:
    return ({n: degree} for degree in range(1, order + 1))


def _terms(order: int) -> Iterator[dict[Expr, int]]:
    return ({**degree, t: power} for degree in _degrees(order) for power in range(degree[n] + 1))


def _coefficient_sums(argument: Argument) -> list[Expr]:
    """The steps up to C_m. Returns the equations of r_t and C_m."""
    weight, scale = (x**2 - x) ** n, sqrt(2 * n + 1) / factorial(n)
    rodrigues = rodrigues_formula(argument)
    by_degree = partial(argument.on_range, _degrees, "1 <= n <= m, with ", [rodrigues])
    argument.add(
        eq(sympy.Integral(rodrigues.lhs**2, (x, 0, 1)), 1),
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
        eq(rodrigues.lhs, Sum(scale * term, (t, 0, n))),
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
        _r(t, m),
        Sum(size.lhs, (n, t, m)),
        "Proof of Corollary 4.2",
        "For t >= 1, add up the absolute coefficients of the power t over the degrees up to m.",
    )
    sums = argument.deduce(total.lhs, [total, size], "Coefficient sums", "Put the coefficients in.")
    largest = argument.define(
        _C_m, Largest(sums.lhs, (t, 1, m)), "Eq. 4.21", "Take the largest of these sums."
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
        le(_C_m, m * scale * above.rhs),
        "Upper limit",
        "Each r_t has at most m terms, and none exceeds the sum for degree m.",
        checked,
    )
    lower = argument.add(
        le(scale * below.lhs / (m + 1), _C_m),
        "Lower limit",
        "The largest absolute coefficient of degree m is at least their mean, and its power t is "
        "not 0, which has the smallest.",
        checked,
    )
    confirms = partial(_squeezed, lower.lhs, upper.rhs)
    rate = argument.add(
        eq(_Limit(log(_C_m) / m, m, sympy.oo), _rate(upper.rhs)),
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


def _derive_legendre_sums(argument: Argument) -> None:
    sums, largest = _coefficient_sums(argument)
    factor = _growth(argument, sums, largest)
    argument.results = {
        "C_m": eq(largest.lhs, substituted(largest.rhs, [sums])),
        "r_t": sums,
        "growth": eq(_Limit(_C_m ** (1 / m), m, sympy.oo), factor),
    }
    argument.table = _table(sums, argument.order)
    argument.remarks = (
        "The rate of growth rests on limits that are argued for all m, but checked by machine "
        "only on the stated range.",
    )


def _known_sums() -> tuple[Expr, Expr]:
    """The equations of r_t and C_m in full, for derivations that start from them."""
    sums, largest = _coefficient_sums(Argument())
    return sums, eq(largest.lhs, substituted(largest.rhs, [sums]))


_gap = quantity("gap", parameters.gap.tex, parameters.gap.text)(m)
_raw_gap = quantity("raw", r"\|\Delta\rho_{#0}\|_1", "|drho_#0|_1")
_central_gap = quantity("central", r"\|\Delta c_{#0}\|_1", "|dc_#0|_1")
_C_cmd = quantity("C_cmd", r"C_{\mathrm{cmd}}")(m, d)
_tv = Parameter("tv", "total variation distance", text="TV", latex=r"d_{\mathrm{TV}}")


def _binomial_indices(order: int) -> Iterator[dict[Expr, int]]:
    return ({m: order, n: row, t: at} for row in range(1, order + 1) for at in range(row + 1))


def _eq_4_21(argument: Argument) -> Expr:
    combined = argument.cite(
        le(_gap, Sum(_r(n, m) * _raw_gap(n), (n, 1, m))),
        "Triangle inequality",
        "The Legendre moments combine the raw ones. Each norm runs over the d columns.",
    )
    largest = argument.cite(
        le(_r(n, m), _C_m),
        "Coefficient sums",
        "C_m is the largest of the sums r_n. See the derivation legendre-sums.",
    )
    term = (n - t) * _raw_gap(1) + _central_gap(t)
    raw = argument.cite(
        le(_raw_gap(n), Sum(binomial(n, t) * term, (t, 0, n))),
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
        argument.on_range(_binomial_indices, "0 <= t <= n <= m, with "),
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


def _derive_cmd_constant(argument: Argument) -> None:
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
    limit = written_out(THEOREM_3_1.conditions["moment threshold"].right)
    allowed = argument.cite(
        eq(quantity("gap_max", r"\Delta_{\max}")(m), limit),
        "Theorem 3.1",
        "This is the threshold on the moment gap.",
    )
    threshold = argument.solve(
        quantity("cmd_max", r"\mathrm{cmd}_{\max}")(m, d),
        eq(short.rhs, allowed.rhs),
        cmd,
        "Corollary 4.2",
        "Up to this CMD, Eq. 4.21 keeps the moment gap below it.",
    )
    argument.results = {"C_cmd": constant, "tv": corollary, "threshold": threshold}
    argument.unfolded = [constant, _known_sums()[1]]
    argument.remarks = (
        "The bound on total variation needs the class of Definition 3.2, entropy gaps of at most "
        "eps, and a CMD up to the threshold. Eq. 4.21 needs only the unit cube.",
    )


def _abbreviates(bound: Expr, name: Expr, claim: Expr) -> bool:
    return follows([bound], claim.func(claim.lhs, substituted(claim.rhs, [name]), evaluate=False))


_gamma = quantity("gamma", r"\gamma")(m, c_r)
_xi = quantity("xi", r"\xi")(m, c, c_r)
_h = quantity("h", "h")(m, c, c_r)
C = quantity("C", "C")(m, c, c_r)
_NAMES = {constants.gamma: _gamma, constants.xi: _xi, constants.h: _h, constants.SMOOTH_C: C}
_MEANINGS = (
    "At r = m, a polynomial of degree m is uniformly this close to the log-density.",
    "This bounds its error in the norm that the density weights.",
    "The lemma needs this to be at most 1.",
    "Then the KL divergence of the maximum-entropy densities is at most C times their squared "
    "moment gap, for gaps below a threshold.",
)


def _at_most_a_number(argument: Argument, limit: Expr, factors: list[Expr], source: str) -> Expr:
    """Bounds the right side of `limit` by a number, using two of the lemma's inequalities."""
    ratios = sympy.Mul(*(factor.lhs / factor.rhs for factor in factors))
    return argument.add(
        le(limit.rhs, sympy.sqrt(cancelled((limit.rhs / ratios) ** 2))),
        source,
        "Multiply two of the inequalities. All that depends on m cancels.",
        argument.proved_from(factors, partial(is_product, ratios)),
    )


def _derive_constant_c(argument: Argument) -> None:
    log_limit = argument.cite(
        le(c, constants.CLASS_LOG_LIMIT),
        "Definition 3.2",
        "The class limits the absolute log-density of every marginal.",
    )
    derivative_limit = argument.cite(
        le(c_r, constants.CLASS_DERIVATIVE_LIMIT),
        "Definition 3.2",
        "It also limits the norm of its derivative of order r = m.",
    )
    gamma, xi, h, constant = (
        argument.cite(eq(name, _at_full_order(known.definition)), "Lemma 3.8", meaning)
        for (known, name), meaning in zip(_NAMES.items(), _MEANINGS, strict=True)
    )
    first, second, third = (
        argument.add(
            claim, source, "One of Lemma 3.9's three inequalities.", by_induction(FIRST_STEP)
        )
        for source, claim in INEQUALITIES.items()
    )
    limit = argument.deduce(
        _gamma, [gamma, derivative_limit], "Lemma 3.9", "Put the class's limit in."
    )
    number = _at_most_a_number(argument, limit, [first, third], "Eq. 3.33")
    small_gamma = argument.deduce(_gamma, [limit, number], "Eq. 3.33", "Join the last two steps.")
    premises = [h, xi, small_gamma, log_limit, derivative_limit]
    limit = argument.deduce(_h, premises, "Lemma 3.9", "Do the same for h.", sympy.powsimp)
    number = _at_most_a_number(argument, limit, [first, second], "Lemma 3.9")
    # Lemma 3.8 needs exactly this, so the check must fail if the steps give a larger number.
    small_h = argument.add(
        le(_h, 1),
        "Lemma 3.9",
        "The last two steps give what Lemma 3.8 needs.",
        argument.proved_from([limit, number], partial(follows, [limit, number])),
    )
    argument.results["C"] = argument.deduce(
        C,
        [constant, small_gamma, small_h, log_limit],
        "Lemma 3.9",
        "So Lemma 3.8 applies to the whole class, and its constant is at most this.",
    )
    argument.remarks = (
        f"The printed proof checks m = 2 to 7 and starts its induction at m = {FIRST_STEP}. That "
        "case is checked here too (erratum G9).",
    )


def _at_full_order(definition: Expr) -> Expr:
    return with_plain_roots(definition.xreplace(_NAMES).xreplace({r: m}))


_eps = Parameter(
    "eps", "limit on the characteristic functions' gap", POSITIVE, latex=r"\varepsilon"
)
_t0 = Parameter("T_0", "how far that limit reaches", POSITIVE, latex="T_0")
_zolotarev = Parameter("zolotarev", "the Zolotarev distance", latex=r"d_{\mathrm{Z}}")
_sup_gap = quantity("gap", r"\sup_{|t| \le #0} |f(t) - g(t)|", "sup_{|t|<=#0} |f(t) - g(t)|")(_t0)
_drho = quantity("raw", r"|\Delta\rho_{#0}|", "|drho_#0|")
_Q = quantity("Q", "Q_{#0}", "Q_#0")(n, _eps, _t0, c_z)
_moment = quantity("moment", r"d_{\mathrm{M}}")(m)
_cmd = quantity("cmd", r"\mathrm{cmd}_{#0}")(m)

# Substitutions that cover a scope, in symbols whose signs SymPy knows.
_u, _v = sympy.symbols("u v", cls=sympy.Dummy, nonnegative=True)
_i, _room = sympy.symbols("i room", cls=sympy.Dummy, integer=True, nonnegative=True)
_SMALL = {_eps: exp(-_u), n: _i + 1, m: _i + 1 + _room}
_SMALL_SCOPE = "for all 1 <= n <= m and eps <= 1"


def _under_one_power(formula: Expr) -> Expr:
    """Writes (sqrt(a) sqrt(b))^p as (a b)^(p/2)."""
    return formula.replace(
        lambda part: part.is_Pow and part.base.is_Mul and not part.exp.is_number,
        lambda power: (power.base**2) ** (power.exp / 2),
    )


def _characteristic_functions(argument: Argument) -> tuple[Expr, Expr]:
    """Returns the equation of eps and the limit on 1/T_0."""
    lemma = argument.cite(
        le(_zolotarev, with_plain_roots(LEMMA_3_4).xreplace({diameter: 1, parameters.x: levy})),
        "Lemma 3.4",
        "On [0, 1], the Levy distance bounds the Zolotarev distance.",
    )
    at_most_one = argument.cite(le(levy, 1), "Levy distance", "It never exceeds 1.")
    bracket = argument.deduce(
        lemma.rhs**2 / levy, [at_most_one], "Eq. 3.12", "So the lemma's bracket is bounded."
    )
    distance = argument.deduce(_zolotarev, [lemma, bracket], "Eq. 3.12", "Put that into the lemma.")
    close = argument.cite(
        le(_sup_gap, 2 * _zolotarev),
        "Definition 3.3",
        "Let f and g be the characteristic functions, and let T_0 attain the minimum that defines "
        "the Zolotarev distance.",
    )
    far = argument.cite(le(1 / _t0, _zolotarev), "Definition 3.3", "The same T_0 is large.")
    gap = argument.deduce(
        _sup_gap, [close, distance], "Eq. 3.12", "So f and g are close up to T_0."
    )
    eps = argument.define(_eps, gap.rhs, "Proof of Lemma 3.1", "Give that limit a name.")
    return eps, argument.deduce(far.lhs, [far, distance], "Eq. 3.12", "This limit is half of eps.")


def _threshold(argument: Argument, eps: Expr, reach: Expr) -> Expr:
    load = argument.define(
        _Q,
        2 * n**3 * c_z ** (1 / (n + 1)) * _eps ** (n / (n + 1)) / _t0,
        "Eq. 2.34",
        "Theorem 2.5 applies to the order n if Q_n <= 1. Its constant C_Z has no known value.",
    )
    reason = "Bound each factor for all orders at once."
    cubes = argument.add(
        le(n**3, m**3), "Orders", reason, by_algebra("for all 1 <= n <= m", _SMALL)
    )
    larger = Max(1, c_z)
    cases = [
        {**_SMALL, larger: top, c_z: value} for top, value in [(exp(_u), exp(_u)), (1, exp(-_u))]
    ]
    roots = argument.add(
        le(c_z ** (1 / (n + 1)), sqrt(larger)),
        "Orders",
        "The root is at least a square root.",
        by_algebra("for all n >= 1 and C_Z > 0", *cases),
    )
    powers = argument.add(
        le(_eps ** (n / (n + 1)), sqrt(_eps)),
        "Orders",
        "While eps <= 1, the least exponent gives the most. The threshold below ensures that.",
        by_algebra(_SMALL_SCOPE, _SMALL),
    )
    worst = argument.deduce(
        _Q,
        [load, cubes, roots, powers, reach, eps],
        "Eq. 3.13",
        "This holds for each 1 <= n <= m, while eps <= 1.",
    )
    threshold = argument.solve(
        quantity("M_L", "M_L")(m, c_z),
        eq(worst.rhs, 1),
        levy,
        "Lemma 3.1",
        "That limit is 1 at this Levy distance. From here on, the distance is at most M_L.",
    )
    argument.add(
        le(eps.rhs.xreplace({levy: threshold.rhs}), 1),
        "Threshold",
        "This is eps at the distance M_L. So eps <= 1 from here on, as the steps on orders need.",
        by_algebra("for all m >= 1 and C_Z > 0", *({**case, m: exp(_v)} for case in cases)),
    )
    return threshold


def _derive_levy_chain(argument: Argument) -> None:
    eps, reach = _characteristic_functions(argument)
    threshold = _threshold(argument, eps, reach)
    theorem = argument.cite(
        le(_drho(n), c_z * n**3 * _eps ** (1 / (n + 1))),
        "Theorem 2.5",
        "The raw moments of order n then differ by at most this. At n = 0, both sides are 0.",
    )
    slowest = argument.add(
        le(_eps ** (1 / (n + 1)), _eps ** (1 / (m + 1))),
        "Orders",
        "Order m has the least exponent.",
        by_algebra(_SMALL_SCOPE, _SMALL),
    )
    raw = argument.deduce(
        _drho(n),
        [theorem, slowest, eps],
        "Eq. 3.14",
        "One power serves all 1 <= n <= m, at a distance of at most M_L.",
        _under_one_power,
    )
    mean = argument.specialise(raw, {n: sympy.S.One}, "Eq. 3.14", "For the means, take n = 1.")
    combined = argument.cite(
        le(_moment, Sum(_r(n, m) * _drho(n), (n, 1, m))),
        "Triangle inequality",
        "The Legendre moments combine the raw ones. The derivation legendre-sums gives r_n.",
    )
    lemma = argument.deduce(
        _moment, [combined, raw], "Lemma 3.1", "Put the raw moments in.", sympy.factor_terms
    )
    spread = binomial(j, n) * (_drho(n) + (j - n) * _drho(1))
    central = argument.cite(
        le(_cmd, _drho(1) + Sum(spread, (n, 0, j), (j, 2, m))),
        "Proof of Corollary 4.1",
        "Expand each central moment by the binomial theorem. All raw moments lie in [0, 1].",
    )
    corollary = argument.deduce(
        _cmd, [central, raw, mean], "Corollary 4.1", "Put the raw moments in.", sympy.factor_terms
    )
    sums, _ = _known_sums()
    power = sums.lhs.args[0]
    apart = sums.rhs.xreplace({sums.rhs.variables[0]: j}).xreplace({power: n})
    argument.results = {"cmd": corollary, "moment": lemma, "threshold": threshold}
    argument.unfolded = [eq(_r(n, m), apart)]
    argument.remarks = (
        "L is the Levy distance, drho_n the gap between the raw moments of order n, moment the "
        "l1 gap between the Legendre moments, and cmd the central moment discrepancy.",
        "Both bounds need a Levy distance of at most M_L.",
        "Nobody knows C_Z, so these bounds give no number (erratum G6). S3 bounds both distances "
        "linearly in the Levy distance, with known constants and no threshold.",
    )


_share = Parameter("share", "failure probability of one fit", delta.domain, text="s", latex="s")
_C = quantity("C", "C")(m, r, c, c_r)
_A = quantity("A", "A")(m, c)
_b = quantity("b", "b")(m, r, c, c_r)
_rows = quantity("k_0", r"k_0\!\left(#0\right)", "k_0(#0)")
_failure = quantity("failure", r"\Pr(\text{failure at } #0)", "P(failure at #0)")


def _lemma_3_11(argument: Argument) -> Expr:
    rows = argument.cite(
        eq(_rows(_share, m, r, c, c_r), (4 * E * _b * _A) ** 2 * m / _share),
        "Corollary 2.3",
        "With this many rows, the maximum-entropy fit to one column of one sample exists and is "
        "close, except with probability s. This is Markov's inequality for the squared moment "
        "error.",
    )
    norms = argument.cite(
        le(_A, norm_ratio(c)),
        "Lemma 3.7",
        "This bounds the supremum of a polynomial over its weighted norm.",
    )
    ratio = argument.cite(
        le(_b, _C * exp(-c) / (2 * E)),
        "Lemma 3.8",
        "This bounds the ratio of a density to its maximum-entropy density, in terms of the "
        "lemma's constant C.",
    )
    return argument.deduce(rows.lhs, [rows, norms, ratio], "Lemma 3.11", "Put both limits in.")


def _derive_sample_size(argument: Argument) -> None:
    lemma = _lemma_3_11(argument)
    whole = argument.specialise(
        lemma, {_share: delta}, "Theorem 3.2", "The printed proof gives all of delta to each fit."
    )
    dropped = argument.add(
        le(exp(-c), 1),
        "Theorem 3.2",
        "It also drops this factor.",
        by_algebra("for all c >= 0"),
    )
    printed = argument.deduce(
        whole.lhs, [whole, dropped], "Theorem 3.2", "The printed condition asks for this many rows."
    )
    in_class = argument.cite(
        le(_C, written_out(CLASS_C)),
        "Lemma 3.9",
        "This holds on the class of Definition 3.2, at r = m. See the derivation constant-c.",
    )
    stated = argument.deduce(
        whole.lhs,
        [printed, in_class],
        "Theorem 3.2",
        "On that class, this many suffice.",
        sympy.powsimp,
    )
    union = argument.cite(
        le(_failure(_share, d), (2 * d + 1) * _share),
        "Union bound",
        "There are d fits in each of two samples, and the VC bound may fail too.",
    )
    argument.specialise(
        union, {_share: delta}, "Erratum G2", "So the printed proof gives only this, and not delta."
    )

    def repair(name: str, spent: Expr, source: str, how: str) -> Expr:
        chosen = quantity(f"s_{name}", rf"s_{{\mathrm{{{name}}}}}")(delta, d)
        share = argument.solve(chosen, spent, _share, source, how)
        return argument.specialise(lemma, {_share: share.rhs}, source, "These rows then suffice.")

    how = "Choose s so that the union bound equals delta."
    repaired = repair("union", eq(union.rhs, delta), "Smallest repair", how)
    some_fit_fails = quantity("pooled", r"\Pr(\text{some fit fails})", "P(some fit fails)")
    pooled = argument.cite(
        le(some_fit_fails(_share, d), 2 * d * _share),
        "Markov's inequality",
        "Applied once, to the sum of all squared moment errors, it also bounds that sum, which "
        "shrinks the theorem's sampling term.",
    )
    how = "Give half of delta to that event, and half to the VC bound."
    sharper = repair("pooled", eq(pooled.rhs, delta / 2), "Sharper repair", how)
    argument.results = {
        "printed": stated,
        "example": printed,
        "union": repaired,
        "sharper": sharper,
    }
    argument.lengthy = [eq(_C, written_out(SMOOTH_C))]
    argument.remarks = (
        "The result named example is the printed condition with the constant C of Lemma 3.8, as "
        "Section 4.4.1 uses it. Both repairs use that constant too, which needs h <= 1.",
        "Each right side is a number of rows that suffices for the fits.",
    )


DERIVATIONS = {
    "legendre-sums": ("From Rodrigues' formula to the sums r_t and C_m", _derive_legendre_sums),
    "constant-c": ("From Definition 3.2 to the constant C", _derive_constant_c),
    "sample-size": ("From Lemma 3.11 to the rows that Theorem 3.2 needs", _derive_sample_size),
    "levy-chain": ("From the Levy distance to Lemma 3.1 and Corollary 4.1", _derive_levy_chain),
    "cmd-constant": (
        "From the coefficient sums to Eq. 4.21 and Corollary 4.2",
        _derive_cmd_constant,
    ),
    "legendre-tail": ("From a derivative to the tail of a Legendre series", derive_legendre_tail),
    "number-of-moments": ("From smoothness to the number of moments", derive_number_of_moments),
}


@checked_options
def derive(name: str, *, m: int | None = None) -> Derivation:
    """Derive one of the thesis's constants, or the number of moments, step by step.

    Each step is a SymPy relation, and the results are computed from the steps. A step is proved
    by machine for all m, checked on a stated range, cited, or a definition, and says which.

    Args:
        name: "legendre-sums", "constant-c", "sample-size", "levy-chain", "cmd-constant",
            "legendre-tail" or "number-of-moments".
        m: The highest moment order, from 2 to 100, at which to work out the results. The steps
            keep it as a symbol.

    >>> derive("constant-c", m=5).result
    2*exp(7)
    """
    title, build = DERIVATIONS[one_of("derivation", name, DERIVATIONS)]
    order = None if m is None else int(parameters.m.domain.exact("m", m))
    argument = Argument(order)
    build(argument)
    results, conclusions = {}, {}
    for label, claim in argument.results.items():
        right = substituted(claim.rhs, argument.unfolded)
        if order is None:
            step = Step(claim, "")
            conclusions[label] = Formula(step.text, step.latex)
        else:
            right = worked_out(right.subs(parameters.m, order))
            side: Direction = "down" if label == "threshold" else "up"
            conclusions[label] = _in_figures(claim, right, order, side)
        definitions = (each.subs(parameters.m, order or parameters.m) for each in argument.lengthy)
        results[label] = substituted(right, list(definitions))
    return Derivation(
        name,
        title,
        order,
        tuple(argument.steps),
        results,
        conclusions,
        argument.table,
        argument.remarks,
    )


def _in_figures(claim: Expr, right: Expr, order: int, side: Direction) -> Formula:
    """The claim with the figure in front of each term rounded, as the exact ones fill pages."""
    texts, formulas = [], []
    for term in sympy.Add.make_args(right) if right.free_symbols else [right]:
        number, rest = term.as_independent(*term.free_symbols, as_Add=False)
        number, rest = (term, 1) if term.is_number else (number, rest)
        value = rounded(Encloser({})(number), side)
        parts = [(figure(value, side, _DIGITS), number_latex(value, side, _DIGITS))] * (number != 1)
        parts += [(plain_text(rest), latex(rest))] * (rest != 1 or not parts)
        texts.append("*".join(text for text, _ in parts).replace("*1/", "/"))
        formulas.append(r" \, ".join(tex for _, tex in parts))
    left = claim.lhs if claim.lhs.has(sympy.Limit) else claim.lhs.subs(parameters.m, order)
    text, tex = ("=", "=") if claim.is_Equality else ("<=", r"\le")
    return Formula(
        f"{plain_text(left)} {text} {' + '.join(texts)}",
        f"{latex(left)} {tex} {' + '.join(formulas)}",
    )
