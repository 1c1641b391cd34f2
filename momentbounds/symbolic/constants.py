"""The constants, thresholds and sample sizes of the thesis and of our sharper results.

Each is composed from the lemma that it comes from. docs/proofs.md proves those of S1 to S14.
"""

from fractions import Fraction
from functools import partial

from sympy import Dummy, E, Rational, binomial, cot, exp, factorial, floor, log, pi, sqrt

from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.legendre import (
    LegendreRange,
    LegendreVariation,
    OfOrder,
    cmd_factor,
    coefficient_size,
    coefficient_sum,
    greatest,
    largest_coefficient_sum,
    taylor_norm,
    total,
)
from momentbounds.symbolic.parameters import c, c_r, d, d_r, k, m, r, tail_r, vc
from momentbounds.symbolic.symbols import Constant, Expr, Root

_j = Dummy("j", integer=True, positive=True)

# Lemmas 2.7 and 3.7: sup|f| over the L2 norm of a polynomial f, under the uniform density and
# under a density with sup|log p| <= c.
UNIFORM_NORM_RATIO = m + 1


def norm_ratio(log_limit: Expr) -> Expr:
    return UNIFORM_NORM_RATIO * exp(log_limit / 2)


def legendre_tail(order: Expr, limit: Expr) -> Expr:
    """The largest L2 norm of the part of f beyond degree m, if |f^(order)| <= limit."""
    return limit / 2**order * Root(factorial(m - order + 1) / factorial(m + order + 1))


# Lemma 2.8: how well a polynomial of degree m can follow log p.
SUP_ERROR = exp(r) * c_r / (2**r * Root(r - 1) * (m + r) ** (r - 1))
L2_ERROR = legendre_tail(r, c_r)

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


def class_limits(order: int) -> tuple[Fraction, Fraction]:
    """Definition 3.2's limits on sup|log p| and on the L2 norm of its m-th derivative."""
    enclose = Encloser({m: m.domain.exact("m", order)})
    return enclose(CLASS_LOG_LIMIT), enclose(CLASS_DERIVATIVE_LIMIT)


# S11 to S14: the tails of log p and of p, and the root of the largest value of p or 1/p.
LOG_TAIL = Constant("Delta", legendre_tail(tail_r, c_r), latex=r"\Delta")
DENSITY_TAIL = Constant("Delta", legendre_tail(tail_r, d_r), latex=r"\Delta")
s = Constant("s", exp(c / 2))
#: S14's limit on the largest value of the tail of log p.
TAIL_SUP = Constant(
    "gamma", LOG_TAIL * Root((m + 1) * (m + 1 + tail_r) / (tail_r - 1)), latex=r"\gamma"
)


def moment_threshold(kl_constant: Expr) -> Expr:
    """1/(2 C (m+1)): the largest moment gap at which Lemma 2.6 gives KL <= C gap^2."""
    return 1 / (2 * kl_constant * UNIFORM_NORM_RATIO)


def least_rows(kl_constant: Expr, failure: Expr) -> Expr:
    """4 C^2 m (m+1)^2 / failure: Lemma 3.11's sample size, without its factor e^-c.

    The squared moment error has mean m/k, so by Markov's inequality it exceeds the squared
    threshold with at most the probability `failure`.
    """
    return m / (failure * moment_threshold(kl_constant) ** 2)


# Lemma 2.2: the log of the growth function at 2k points.
_log_growth = vc * log(2 * E * k / vc)


def vc_term(failure: Expr) -> Expr:
    """sqrt(8/k (VC log(2ek/VC) + log(2/failure))), the term of Theorem 2.7."""
    return Root(8 / k * (_log_growth + log(2 / failure)))


def printed_vc_term(failure: Expr) -> Expr:
    """The term that Theorem 3.2 prints. Erratum G3 shows that it is valid."""
    return Root(4 / k * (_log_growth + log(4 / failure)))


def favard_step(m: Expr) -> Expr:
    """pi/(2(m+1)), S5's bound for equal moments."""
    return pi / (2 * (m + 1))


def chebyshev_weight(j: Expr, m: Expr) -> Expr:
    """w_j, which S5 multiplies the j-th Chebyshev gap by: Favard's multiplier over j."""
    return favard_step(m) * cot(j * favard_step(m))


class LargestCoefficientSum(OfOrder):
    """C_m of the thesis's Eq. 4.21."""

    tex = r"\max_{t \le m} r_t"
    text = "max_{t<=m} r_t"
    formula = staticmethod(largest_coefficient_sum)


class CmdFactor(OfOrder):
    """K_m of S2: |dmu|_2 <= K_m cmd_m for all distributions on the unit cube."""

    tex = r"\max\Bigl(A_1 + \sum_{t=2}^{m-1} (t+1) A_{t+1} b_t, A_2, \dots, A_m\Bigr)"
    text = "max(A_1 + sum_{t=2..m-1} (t+1) A_{t+1} b_t, A_2, ..., A_m)"
    formula = staticmethod(partial(cmd_factor, norm=taylor_norm))


class _CmdFactorL1(OfOrder):
    """J_m of S7, which is K_m with the l1 norms r_t in place of the l2 norms A_t."""

    tex = r"\max\Bigl(r_1 + \sum_{t=2}^{m-1} (t+1) r_{t+1} b_t, r_2, \dots, r_m\Bigr)"
    text = "max(r_1 + sum_{t=2..m-1} (t+1) r_{t+1} b_t, r_2, ..., r_m)"
    formula = staticmethod(partial(cmd_factor, norm=coefficient_sum))


class _LargestTaylorNorm(OfOrder):
    """N_m of S8."""

    tex = r"\max_{1 \le t \le m} A_t"
    text = "max_{1<=t<=m} A_t"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return greatest(partial(taylor_norm, m), _j, 1, m)


class _SlopeSum(OfOrder):
    """S_m of S3: the Lipschitz constants of the eta_j, which they attain at the ends."""

    tex = r"\sum_{j=1}^{m} \sqrt{2j+1}\, j (j+1)"
    text = "sum_{j=1..m} sqrt(2j+1) j (j+1)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return total(lambda j: coefficient_size(j, 1), _j, 1, m)


class _RangeSum(OfOrder):
    """R_m of S7."""

    tex = r"\sum_{j=1}^{m} \mathrm{range}(\eta_j)"
    text = "sum_{j=1..m} range(eta_j)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return total(lambda j: sqrt(2 * j + 1) * LegendreRange(j), _j, 1, m)


class _VariationSum(OfOrder):
    """V_m of S7."""

    tex = r"\sum_{j=1}^{m} \mathrm{variation}(\eta_j)"
    text = "sum_{j=1..m} variation(eta_j)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return total(lambda j: sqrt(2 * j + 1) * LegendreVariation(j), _j, 1, m)


class _ChebyshevNorm(OfOrder):
    """F_m of S5: the largest weighted Chebyshev gap per unit of |dmu|_1, attained in eta_1."""

    tex = r"\sqrt{3 \sum_{j \le m,\, j\ \mathrm{odd}} w_j^2/(j^2 - 4)^2}"
    text = "sqrt(3 sum_{odd j<=m} w_j^2/(j^2 - 4)^2)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        def square(j: Expr) -> Expr:
            odd = (1 - (-1) ** j) * Rational(1, 2)  # also keeps j = 2 from dividing by zero
            return odd * (chebyshev_weight(j, m) / (j**2 - 4 * odd)) ** 2

        return sqrt(3) * sqrt(total(square, _j, 1, m))


C_m = Constant("C_m", LargestCoefficientSum(m), latex="C_m")
C_cmd = Constant(
    "C_cmd", C_m * m**2 * (m + 1) * binomial(m, floor(m / 2)) * Root(d), latex=r"C_{\mathrm{cmd}}"
)
K_m = Constant("K_m", CmdFactor(m), latex="K_m")
J_m = Constant("J_m", _CmdFactorL1(m), latex="J_m")
N_m = Constant("N_m", _LargestTaylorNorm(m), latex="N_m")
S_m = Constant("S_m", _SlopeSum(m), latex="S_m")
R_m = Constant("R_m", _RangeSum(m), latex="R_m")
V_m = Constant("V_m", _VariationSum(m), latex="V_m")
F_m = Constant("F_m", _ChebyshevNorm(m), latex="F_m")
