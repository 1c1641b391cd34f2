"""From the Levy distance, through Lemma 3.4 and Theorem 2.5, to Lemma 3.1 and Corollary 4.1."""

import sympy
from sympy import Max, binomial, exp, sqrt

from momentbounds.core.validate import POSITIVE
from momentbounds.derivations.argument import Argument, quantity
from momentbounds.derivations.legendre_sums import coefficient_sum, known_sums
from momentbounds.symbolic.indexed import Sum
from momentbounds.symbolic.parameters import diameter, m, x
from momentbounds.symbolic.proving import by_algebra, eq, le
from momentbounds.symbolic.symbols import Expr, Parameter, with_plain_roots
from momentbounds.symbolic.zolotarev import LEMMA_3_4, c_z, levy

n, j = sympy.symbols("n j", integer=True, nonnegative=True)
_eps = Parameter(
    "eps", "limit on the characteristic functions' gap", POSITIVE, latex=r"\varepsilon"
)
_reach = Parameter("T_0", "how far that limit reaches", POSITIVE, latex="T_0")
_zolotarev = Parameter("zolotarev", "the Zolotarev distance", latex=r"d_{\mathrm{Z}}")
_gap = quantity("gap", "sup_{|t|<=#0} |f(t) - g(t)|", r"\sup_{|t| \le #0} |f(t) - g(t)|")(_reach)
_raw = quantity("raw", "|drho_#0|", r"|\Delta\rho_{#0}|")
_load = quantity("Q", "Q_#0", "Q_{#0}")(n, _eps, _reach, c_z)
_moment = quantity("moment", "moment", r"d_{\mathrm{M}}")(m)
_cmd = quantity("cmd", "cmd", r"\mathrm{cmd}_{#0}")(m)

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
        le(_zolotarev, with_plain_roots(LEMMA_3_4).xreplace({diameter: 1, x: levy})),
        "Lemma 3.4",
        "On [0, 1], the Levy distance bounds the Zolotarev distance.",
    )
    at_most_one = argument.cite(le(levy, 1), "Levy distance", "It never exceeds 1.")
    bracket = argument.deduce(
        lemma.rhs**2 / levy, [at_most_one], "Eq. 3.12", "So the lemma's bracket is bounded."
    )
    distance = argument.deduce(_zolotarev, [lemma, bracket], "Eq. 3.12", "Put that into the lemma.")
    close = argument.cite(
        le(_gap, 2 * _zolotarev),
        "Definition 3.3",
        "Let f and g be the characteristic functions, and let T_0 attain the minimum that defines "
        "the Zolotarev distance.",
    )
    far = argument.cite(le(1 / _reach, _zolotarev), "Definition 3.3", "The same T_0 is large.")
    gap = argument.deduce(_gap, [close, distance], "Eq. 3.12", "So f and g are close up to T_0.")
    eps = argument.define(_eps, gap.rhs, "Proof of Lemma 3.1", "Give that limit a name.")
    return eps, argument.deduce(far.lhs, [far, distance], "Eq. 3.12", "This limit is half of eps.")


def _threshold(argument: Argument, eps: Expr, reach: Expr) -> Expr:
    load = argument.define(
        _load,
        2 * n**3 * c_z ** (1 / (n + 1)) * _eps ** (n / (n + 1)) / _reach,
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
        _load,
        [load, cubes, roots, powers, reach, eps],
        "Eq. 3.13",
        "This holds for each 1 <= n <= m, while eps <= 1.",
    )
    threshold = argument.solve(
        quantity("M_L", "M_L", "M_L")(m, c_z),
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


def derive(argument: Argument) -> None:
    eps, reach = _characteristic_functions(argument)
    threshold = _threshold(argument, eps, reach)
    theorem = argument.cite(
        le(_raw(n), c_z * n**3 * _eps ** (1 / (n + 1))),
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
        _raw(n),
        [theorem, slowest, eps],
        "Eq. 3.14",
        "One power serves all 1 <= n <= m, at a distance of at most M_L.",
        _under_one_power,
    )
    mean = argument.specialise(raw, {n: sympy.S.One}, "Eq. 3.14", "For the means, take n = 1.")
    combined = argument.cite(
        le(_moment, Sum(coefficient_sum(n, m) * _raw(n), (n, 1, m))),
        "Triangle inequality",
        "The Legendre moments combine the raw ones. The derivation legendre-sums gives r_n.",
    )
    lemma = argument.deduce(
        _moment, [combined, raw], "Lemma 3.1", "Put the raw moments in.", sympy.factor_terms
    )
    spread = binomial(j, n) * (_raw(n) + (j - n) * _raw(1))
    central = argument.cite(
        le(_cmd, _raw(1) + Sum(spread, (n, 0, j), (j, 2, m))),
        "Proof of Corollary 4.1",
        "Expand each central moment by the binomial theorem. All raw moments lie in [0, 1].",
    )
    corollary = argument.deduce(
        _cmd, [central, raw, mean], "Corollary 4.1", "Put the raw moments in.", sympy.factor_terms
    )
    sums, _ = known_sums()
    power = sums.lhs.args[0]
    apart = sums.rhs.xreplace({sums.rhs.variables[0]: j}).xreplace({power: n})
    argument.results = {"cmd": corollary, "moment": lemma, "threshold": threshold}
    argument.unfolded = [eq(coefficient_sum(n, m), apart)]
    argument.remarks = (
        "L is the Levy distance, drho_n the gap between the raw moments of order n, moment the "
        "l1 gap between the Legendre moments, and cmd the central moment discrepancy.",
        "Both bounds need a Levy distance of at most M_L.",
        "Nobody knows C_Z, so these bounds give no number (erratum G6). S3 bounds both distances "
        "linearly in the Levy distance, with known constants and no threshold.",
    )
