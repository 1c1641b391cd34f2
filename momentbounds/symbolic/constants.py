"""The constants, thresholds and sample sizes of the thesis's chapters 3 and 4.

Each is composed from the lemma that it comes from.
"""

from fractions import Fraction

from sympy import E, Rational, binomial, exp, factorial, floor, log

from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.legendre import CmdFactor, LargestCoefficientSum
from momentbounds.symbolic.parameters import c, c_r, d, k, m, r, vc
from momentbounds.symbolic.symbols import Constant, Expr, Root

# Lemmas 2.7 and 3.7: sup|f| over the L2 norm of a polynomial f, under the uniform density and
# under a density with sup|log p| <= c.
UNIFORM_NORM_RATIO = m + 1


def norm_ratio(log_limit: Expr) -> Expr:
    return UNIFORM_NORM_RATIO * exp(log_limit / 2)


# Lemma 2.8: how well a polynomial of degree m can follow log p.
SUP_ERROR = exp(r) * c_r / (2**r * Root(r - 1) * (m + r) ** (r - 1))
L2_ERROR = c_r / 2**r * Root(factorial(m - r + 1) / factorial(m + r + 1))

# Lemma 3.8.
gamma = Constant("gamma", SUP_ERROR, latex=r"\gamma")
xi = Constant("xi", exp(c / 2) * L2_ERROR, latex=r"\xi")
h = Constant("h", 4 * exp(4 * gamma + 1) * norm_ratio(c) * xi)


def _kl_constant(log_limit: Expr, sup_error: Expr, fit_error: Expr) -> Expr:
    """Lemma 2.6's factor 2eb, where log b bounds |log p*| by Corollary 2.2."""
    return 2 * exp(1 + log_limit + 2 * sup_error + fit_error)


SMOOTH_C = Constant("C", _kl_constant(c, gamma, h))

# Definition 3.2, on which Lemma 3.9 shows gamma <= 1/4 and h <= 1.
CLASS_LOG_LIMIT = (3 * m - 6) / 2
CLASS_DERIVATIVE_LIMIT = 5 ** (m - 4)
CLASS_C = Constant("C", _kl_constant(CLASS_LOG_LIMIT, Rational(1, 4), 1))

# Eq. 4.21 and S2: from the CMD to the norms of the Legendre moments' difference.
C_m = Constant("C_m", LargestCoefficientSum(m), latex="C_m")
C_cmd = Constant(
    "C_cmd", C_m * m**2 * (m + 1) * binomial(m, floor(m / 2)) * Root(d), latex=r"C_{\mathrm{cmd}}"
)
K_m = Constant("K_m", CmdFactor(m), latex="K_m")


def class_limits(order: int) -> tuple[Fraction, Fraction]:
    """Definition 3.2's limits on sup|log p| and on the L2 norm of its m-th derivative."""
    enclose = Encloser({m: m.domain.exact("m", order)})
    return enclose(CLASS_LOG_LIMIT), enclose(CLASS_DERIVATIVE_LIMIT)


def moment_threshold(kl_constant: Expr) -> Expr:
    """The largest moment gap at which Lemma 2.6 gives KL <= kl_constant * gap^2."""
    return 1 / (2 * kl_constant * UNIFORM_NORM_RATIO)


def least_rows(kl_constant: Expr, failure: Expr) -> Expr:
    """Lemma 3.11's sample size, without its factor e^-c.

    The squared moment error has mean m/k, so by Markov's inequality it exceeds the squared
    threshold with at most the probability `failure`.
    """
    return m / (failure * moment_threshold(kl_constant) ** 2)


# Lemma 2.2: the log of the growth function at 2k points.
_log_growth = vc * log(2 * E * k / vc)


def vc_term(failure: Expr) -> Expr:
    """T8, the term of Theorem 2.7."""
    return Root(8 / k * (_log_growth + log(2 / failure)))


def printed_vc_term(failure: Expr) -> Expr:
    """T4, the term that Theorem 3.2 prints."""
    return Root(4 / k * (_log_growth + log(4 / failure)))
