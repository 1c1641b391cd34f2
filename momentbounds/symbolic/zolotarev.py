"""The thesis's route from the Levy distance to moments on [0, 1]."""

import sympy
from sympy import Max, Rational, binomial

from momentbounds.core.validate import POSITIVE
from momentbounds.symbolic.legendre import coefficient_sum, of_order, total
from momentbounds.symbolic.parameters import diameter, m, x
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root, with_plain_roots

c_z = Parameter("c_z", "Theorem 2.5's constant, of unknown size", POSITIVE, text="C_Z", latex="C_Z")
_order, _power = (sympy.Dummy(name, integer=True, nonnegative=True) for name in "jn")
levy = Parameter("levy", "the Levy distance", POSITIVE, text="L", latex=r"d_{\mathrm{L}}")

#: Lemma 3.4, for distributions on an interval of this length.
LEMMA_3_4 = Root((diameter + 24 * Root(x) + Rational(1, 2)) * x)

# The characteristic functions differ by at most twice the Zolotarev distance. The lemma's bracket
# is largest at a Levy distance of 1.
SCALE = (2 * with_plain_roots(LEMMA_3_4).xreplace({diameter: 1, x: 1})) ** 2


def exponent(order: Expr) -> Expr:
    """Theorem 2.5 takes the (order + 1)-th root of a square root of the Levy distance."""
    return 1 / (2 * (order + 1))


@of_order("(sum_{n=1..m} r_n n^3)", r"\sum_{n=1}^{m} r_n n^3")
def _legendre_weight(m: Expr) -> Expr:
    """What the raw moments' factors n^3 add up to in the Legendre moments."""
    return total(lambda n: coefficient_sum(m, n) * n**3, _power, 1, m)


@of_order(
    "(1 + sum_{j=2..m} sum_{n=0..j} binom(j,n) (n^3 + j - n))",
    r"\Bigl(1 + \sum_{j=2}^{m} \sum_{n=0}^{j} \binom{j}{n} (n^3 + j - n)\Bigr)",
)
def _central_weight(m: Expr) -> Expr:
    """What they add up to in the central moments, by the binomial theorem."""

    def of_order(j: Expr) -> Expr:
        return total(lambda n: binomial(j, n) * (n**3 + j - n), _power, 0, j)

    return 1 + total(of_order, _order, 2, m)


MOMENT_C_L = Constant("C_L", c_z * SCALE ** exponent(m) * _legendre_weight(m), latex="C_L")
CMD_C_L = Constant("C_L", c_z * SCALE ** exponent(m) * _central_weight(m), latex="C_L")

# Theorem 2.5 asks for n^3 C_Z^(1/(n+1)) (102 L)^((2n+1)/(2n+2)) <= 1 at each n <= m. The last two
# factors are largest at n = 1, and the first at n = m.
_LEAST_POWER = 1 - exponent(sympy.S.One)
M_L = Constant(
    "M_L",
    sympy.powdenest((m**3 * sympy.sqrt(Max(1, c_z))) ** (-1 / _LEAST_POWER)) / SCALE,
    latex="M_L",
    side="down",
)

LEMMA_3_1 = MOMENT_C_L * x ** exponent(m)
COROLLARY_4_1 = CMD_C_L * x ** exponent(m)
