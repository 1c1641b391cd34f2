"""The thesis's route from the Levy distance to moments on [0, 1]."""

from functools import cache

import sympy
from sympy import Max, Rational, binomial

from momentbounds.core.validate import COUNT, POSITIVE
from momentbounds.symbolic.legendre import OfOrder, coefficient_sum, legendre_sum
from momentbounds.symbolic.parameters import diameter, m, x
from momentbounds.symbolic.proving import Step, le
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root, Sum, with_plain_roots
from momentbounds.symbolic.typeset import plain_text

c_z = Parameter("c_z", "Theorem 2.5's constant, of unknown size", POSITIVE, text="C_Z", latex="C_Z")
_order, _power = (sympy.Dummy(name, integer=True, nonnegative=True) for name in "jn")
_n = Parameter("n", "order of a raw moment", COUNT)
levy = Parameter("levy", "the Levy distance", POSITIVE, text="L", latex=r"d_{\mathrm{L}}")

#: Lemma 3.4, for distributions on an interval of this length.
LEMMA_3_4 = Root((diameter + 24 * Root(x) + Rational(1, 2)) * x)

# The characteristic functions differ by at most twice the Zolotarev distance. The lemma's bracket
# is largest at a Levy distance of 1.
_SCALE = (2 * with_plain_roots(LEMMA_3_4).xreplace({diameter: 1, x: 1})) ** 2


def _exponent(order: Expr) -> Expr:
    """Theorem 2.5 takes the (order + 1)-th root of a square root of the Levy distance."""
    return 1 / (2 * (order + 1))


_EXPONENT = _exponent(m)


class _LegendreWeight(OfOrder):
    """What the raw moments' factors n^3 add up to in the Legendre moments."""

    tex = r"\sum_{n=1}^{m} r_n n^3"
    text = "(sum_{n=1..m} r_n n^3)"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return sympy.Add(*(coefficient_sum(m, n) * n**3 for n in range(1, m + 1)))

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Sum(legendre_sum(m, _power) * _power**3, (_power, 1, m))


class _CentralWeight(OfOrder):
    """What they add up to in the central moments, by the binomial theorem."""

    tex = r"\Bigl(1 + \sum_{j=2}^{m} \sum_{n=0}^{j} \binom{j}{n} (n^3 + j - n)\Bigr)"
    text = "(1 + sum_{j=2..m} sum_{n=0..j} binom(j,n) (n^3 + j - n))"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        pairs = ((j, n) for j in range(2, m + 1) for n in range(j + 1))
        return 1 + sum(binomial(j, n) * (n**3 + j - n) for j, n in pairs)

    @staticmethod
    def formula(m: Expr) -> Expr:
        j, n = _order, _power
        return 1 + Sum(Sum(binomial(j, n) * (n**3 + j - n), (n, 0, j)), (j, 2, m))


MOMENT_C_L = Constant("C_L", c_z * _SCALE**_EXPONENT * _LegendreWeight(m), latex="C_L")
CMD_C_L = Constant("C_L", c_z * _SCALE**_EXPONENT * _CentralWeight(m), latex="C_L")

# Theorem 2.5 asks for n^3 C_Z^(1/(n+1)) (102 L)^((2n+1)/(2n+2)) <= 1 at each n <= m. The last two
# factors are largest at n = 1, and the first at n = m.
_LEAST_POWER = 1 - _exponent(sympy.S.One)
M_L = Constant(
    "M_L",
    sympy.powdenest((m**3 * sympy.sqrt(Max(1, c_z))) ** (-1 / _LEAST_POWER)) / _SCALE,
    latex="M_L",
    side="down",
)

LEMMA_3_1 = MOMENT_C_L * x**_EXPONENT
COROLLARY_4_1 = CMD_C_L * x**_EXPONENT


def _step(source: str, reason: str, left: tuple[str, str], right: Expr) -> Step:
    text, tex = left
    bounded = Parameter(text, f"what {source} bounds", latex=tex)
    return Step(le(bounded, right.xreplace({x: levy})), reason, source)


def derivation() -> tuple[Step, ...]:
    """The milestones of `derive("levy-chain")`, with L the Levy distance."""
    raw = sympy.Mul(
        c_z, _n**3, sympy.Pow(_SCALE * levy, _exponent(_n), evaluate=False), evaluate=False
    )
    return (
        _step(
            "Lemma 3.4",
            "On [0, 1], the Levy distance L bounds the Zolotarev distance.",
            ("zolotarev", r"d_{\mathrm{Z}}"),
            LEMMA_3_4.xreplace({diameter: 1}),
        ),
        _step(
            "Definition 3.3",
            "As L <= 1, the characteristic functions are this close, for |t| up to 2 over this.",
            ("|f(t) - g(t)|", "|f(t) - g(t)|"),
            Root(_SCALE * levy),
        ),
        _step(
            "Theorem 2.5",
            "So the raw moments of each order n <= m are close, once L <= M_L = "
            f"{plain_text(M_L.definition)}.",
            ("|E_p x^n - E_q x^n|", r"|\mathrm{E}_p x^n - \mathrm{E}_q x^n|"),
            raw,
        ),
        _step(
            "Lemma 3.1",
            "Order m has the least exponent. With r_n the Legendre coefficient sums, "
            f"C_L = {plain_text(MOMENT_C_L.definition)}.",
            ("moment", r"d_{\mathrm{M}}"),
            LEMMA_3_1,
        ),
        _step(
            "Corollary 4.1",
            f"For central moments in the same way, C_L = {plain_text(CMD_C_L.definition)}.",
            ("cmd", r"\mathrm{cmd}_m"),
            COROLLARY_4_1,
        ),
    )
