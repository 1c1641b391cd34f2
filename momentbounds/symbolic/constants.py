"""The constants, thresholds and sample sizes of the thesis and of our sharper results.

Each is composed from the lemma that it comes from. docs/proofs.md proves those of S1 to S15.
"""

from fractions import Fraction
from functools import partial

from sympy import Dummy, E, Rational, binomial, cot, exp, factorial, floor, log, pi, sqrt

from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.legendre import (
    LegendreRange,
    LegendreVariation,
    cmd_factor,
    coefficient_size,
    coefficient_sum,
    greatest,
    largest_coefficient_sum,
    of_order,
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


# S11 to S15: the tails of log p and of p, and the root of the largest value of p or 1/p.
LOG_TAIL = Constant("Delta", legendre_tail(tail_r, c_r), latex=r"\Delta")
DENSITY_TAIL = Constant("Delta", legendre_tail(tail_r, d_r), latex=r"\Delta")
s = Constant("s", exp(c / 2))
#: S14's limit on the largest value of the tail of log p.
TAIL_SUP = Constant(
    "gamma", LOG_TAIL * Root((m + 1) * (m + 1 + tail_r) / (tail_r - 1)), latex=r"\gamma"
)
#: S15: a polynomial of degree m is everywhere within kappa Delta of log p.
kappa = Constant(
    "kappa", 2 * (m + 1 + tail_r) / Root(pi * (m + 1) * (2 * tail_r - 1)), latex=r"\kappa"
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


@of_order("max_{t<=m} r_t", r"\max_{t \le m} r_t")
def _largest_coefficient_sum(m: Expr) -> Expr:
    """C_m of the thesis's Eq. 4.21."""
    return largest_coefficient_sum(m)


@of_order(
    "max(A_1 + sum_{t=2..m-1} (t+1) A_{t+1} b_t, A_2, ..., A_m)",
    r"\max\Bigl(A_1 + \sum_{t=2}^{m-1} (t+1) A_{t+1} b_t, A_2, \dots, A_m\Bigr)",
)
def _cmd_factor(m: Expr) -> Expr:
    """K_m of S2: |dmu|_2 <= K_m cmd_m for all distributions on the unit cube."""
    return cmd_factor(m, taylor_norm)


@of_order(
    "max(r_1 + sum_{t=2..m-1} (t+1) r_{t+1} b_t, r_2, ..., r_m)",
    r"\max\Bigl(r_1 + \sum_{t=2}^{m-1} (t+1) r_{t+1} b_t, r_2, \dots, r_m\Bigr)",
)
def _cmd_factor_l1(m: Expr) -> Expr:
    """J_m of S7, which is K_m with the l1 norms r_t in place of the l2 norms A_t."""
    return cmd_factor(m, coefficient_sum)


@of_order("max_{1<=t<=m} A_t", r"\max_{1 \le t \le m} A_t")
def _largest_taylor_norm(m: Expr) -> Expr:
    """N_m of S8."""
    return greatest(partial(taylor_norm, m), _j, 1, m)


@of_order("sum_{j=1..m} sqrt(2j+1) j (j+1)", r"\sum_{j=1}^{m} \sqrt{2j+1}\, j (j+1)")
def _slope_sum(m: Expr) -> Expr:
    """S_m of S3: the Lipschitz constants of the eta_j, which they attain at the ends."""
    return total(lambda j: coefficient_size(j, 1), _j, 1, m)


@of_order("sum_{j=1..m} range(eta_j)", r"\sum_{j=1}^{m} \mathrm{range}(\eta_j)")
def _range_sum(m: Expr) -> Expr:
    """R_m of S7."""
    return total(lambda j: sqrt(2 * j + 1) * LegendreRange(j), _j, 1, m)


@of_order("sum_{j=1..m} variation(eta_j)", r"\sum_{j=1}^{m} \mathrm{variation}(\eta_j)")
def _variation_sum(m: Expr) -> Expr:
    """V_m of S7."""
    return total(lambda j: sqrt(2 * j + 1) * LegendreVariation(j), _j, 1, m)


@of_order(
    "sqrt(3 sum_{odd j<=m} w_j^2/(j^2 - 4)^2)",
    r"\sqrt{3 \sum_{j \le m,\, j\ \mathrm{odd}} w_j^2/(j^2 - 4)^2}",
)
def _chebyshev_norm(m: Expr) -> Expr:
    """F_m of S5: the largest weighted Chebyshev gap per unit of |dmu|_1, attained in eta_1."""

    def square(j: Expr) -> Expr:
        odd = (1 - (-1) ** j) * Rational(1, 2)  # also keeps j = 2 from dividing by zero
        return odd * (chebyshev_weight(j, m) / (j**2 - 4 * odd)) ** 2

    return sqrt(3) * sqrt(total(square, _j, 1, m))


C_m = Constant("C_m", _largest_coefficient_sum(m), latex="C_m")
C_cmd = Constant(
    "C_cmd", C_m * m**2 * (m + 1) * binomial(m, floor(m / 2)) * Root(d), latex=r"C_{\mathrm{cmd}}"
)
K_m = Constant("K_m", _cmd_factor(m), latex="K_m")
J_m = Constant("J_m", _cmd_factor_l1(m), latex="J_m")
N_m = Constant("N_m", _largest_taylor_norm(m), latex="N_m")
S_m = Constant("S_m", _slope_sum(m), latex="S_m")
R_m = Constant("R_m", _range_sum(m), latex="R_m")
V_m = Constant("V_m", _variation_sum(m), latex="V_m")
F_m = Constant("F_m", _chebyshev_norm(m), latex="F_m")
