"""The constants, thresholds and sample sizes of the thesis and of our sharper results."""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import sympy
from sympy import E, Rational, binomial, exp, factorial, floor, log, pi

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.legendre import (
    CmdFactor,
    LargestCoefficientSum,
    OfOrder,
    cmd_factor,
    cmd_factor_formula,
    coefficient_size,
    coefficient_sum,
    largest,
    legendre_sum,
    steepest_slope,
    taylor_norm,
    taylor_norm_formula,
)
from momentbounds.symbolic.parameters import MAX_ORDER, c, c_r, d, k, m, r, vc
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Largest,
    NoSeries,
    Root,
    Sum,
    WritesCode,
    whole,
)

# The constants, thresholds and sample sizes of the thesis's chapters 3 and 4.
#
# Each is composed from the lemma that it comes from.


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


# Proved upper limits on the range and the total variation of each Legendre polynomial.
#
# The exact values are algebraic numbers of high degree. The limits exceed them by less than 1e-9
# of their size.


#: Points of [0, 1] are multiples of 2^-_BITS.
_BITS = 44
_NEWTON_STEPS = 4
_SCALE = 10**13


def _derivative(coefficients: list[int]) -> list[int]:
    return [t * each for t, each in enumerate(coefficients)][1:]


def _at(coefficients: list[int], point: int) -> int:
    """The polynomial at point / 2^_BITS, times 2^(_BITS * degree)."""
    value = 0
    for steps, each in enumerate(reversed(coefficients)):
        value = value * point + (each << _BITS * steps)
    return value


@cache
def _peaks(degree: int) -> tuple[Fraction, ...]:
    """Upper limits on |P| at the degree - 1 turning points, where P(0) = 1."""
    shape = [(-1) ** t * math.comb(degree, t) * math.comb(degree + t, t) for t in range(degree + 1)]
    slope = _derivative(shape)
    bend = _derivative(slope)
    peaks, previous = [], 0
    for turn in range(1, degree):
        point = int(math.sin((turn + 1 / 4) * math.pi / (2 * degree + 1)) ** 2 * 2**_BITS)
        for _ in range(_NEWTON_STEPS):
            point -= _at(slope, point) // _at(bend, point)
        low, high = point - 2, point + 2
        # Sign changes on degree - 1 disjoint intervals account for every turning point.
        if not (previous < low and high < 2**_BITS and _at(slope, low) * _at(slope, high) < 0):
            raise NumericalError(f"could not isolate the turning points of eta_{degree}")
        # |P''| is largest at 0, and P' vanishes within two steps of the point.
        size = abs(_at(shape, point)) + (2 * abs(bend[0]) << _BITS * (degree - 2))
        peaks.append(Fraction((size * _SCALE >> _BITS * degree) + 1, _SCALE))
        previous = high
    return tuple(peaks)


class _OfDegree(NoSeries, WritesCode, sympy.Function):
    """A rational limit for the Legendre polynomial of one degree, scaled to be 1 at the ends."""

    is_positive = True

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        raise NotImplementedError

    @classmethod
    def eval(cls, degree: Expr) -> Expr | None:
        if not degree.is_number:
            return None
        if not 1 <= (j := whole(degree, "the degree")) <= MAX_ORDER:
            raise InputError(f"the degree must be from 1 to {MAX_ORDER}, not {j}")
        return sympy.Rational(cls.limit_at(j))

    def _code(self, printer: Any) -> str:
        table = {j: float(self.limit_at(j)) for j in range(1, MAX_ORDER + 1)}
        return f"{table}[{printer._print(self.args[0])}]"


class LegendreRange(_OfDegree):
    """At least max P - min P."""

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        return Fraction(2) if degree % 2 else 1 + max(_peaks(degree))


class LegendreVariation(_OfDegree):
    """At least the integral of |P'|: each end counts once, and each turning point twice."""

    @staticmethod
    def limit_at(degree: int) -> Fraction:
        return 2 + 2 * sum(_peaks(degree), Fraction(0))


_j = sympy.Dummy("j", integer=True, positive=True)


class _SlopeSum(OfOrder):
    tex = r"\sum_{j=1}^{m} \sqrt{2j+1}\, j (j+1)"
    text = "sum_{j=1..m} sqrt(2j+1) j (j+1)"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return sympy.Add(*map(steepest_slope, range(1, m + 1)))

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Sum(coefficient_size(_j, 1), (_j, 1, m))


class _ByFormula(OfOrder):
    """A constant whose formula is quick enough to give its value."""

    @classmethod
    @cache
    def derive(cls, m: int) -> Expr:
        return cls.formula(sympy.Integer(m)).doit()


class _RangeSum(_ByFormula):
    tex = r"\sum_{j=1}^{m} \mathrm{range}(\eta_j)"
    text = "sum_{j=1..m} range(eta_j)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Sum(coefficient_size(_j, 0) * LegendreRange(_j), (_j, 1, m))


class _VariationSum(_ByFormula):
    tex = r"\sum_{j=1}^{m} \mathrm{variation}(\eta_j)"
    text = "sum_{j=1..m} variation(eta_j)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Sum(coefficient_size(_j, 0) * LegendreVariation(_j), (_j, 1, m))


def favard_step(m: Expr) -> Expr:
    """S5's bound for equal moments."""
    return pi / (2 * (m + 1))


def chebyshev_weight(j: Expr, m: Expr) -> Expr:
    """What S5 multiplies the j-th Chebyshev gap by: Favard's multiplier over j."""
    return favard_step(m) * sympy.cot(j * favard_step(m))


class _ChebyshevNorm(_ByFormula):
    """The largest weighted Chebyshev gap per unit of |dmu|_1, which a gap in eta_1 attains."""

    tex = r"\sqrt{3 \sum_{j \le m,\, j\ \mathrm{odd}} w_j^2/(j^2 - 4)^2}"
    text = "sqrt(3 sum_{odd j<=m} w_j^2/(j^2 - 4)^2)"

    @staticmethod
    def formula(m: Expr) -> Expr:
        odd = (1 - (-1) ** _j) / 2  # also keeps the term j = 2 from dividing by zero
        square = odd * (chebyshev_weight(_j, m) / (_j**2 - 4 * odd)) ** 2
        return sympy.sqrt(3 * Sum(square, (_j, 1, m)))


class _CmdFactorL1(OfOrder):
    """K_m with the l1 norms r_t in place of the Euclidean norms A_t."""

    tex = r"\max\Bigl(r_1 + \sum_{t=2}^{m-1} (t+1) r_{t+1} b_t, r_2, \dots, r_m\Bigr)"
    text = "max(r_1 + sum_{t=2..m-1} (t+1) r_{t+1} b_t, r_2, ..., r_m)"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return cmd_factor(m, coefficient_sum)

    @staticmethod
    def formula(m: Expr) -> Expr:
        return cmd_factor_formula(m, legendre_sum)


class _LargestTaylorNorm(OfOrder):
    tex = r"\max_{1 \le t \le m} A_t"
    text = "max_{1<=t<=m} A_t"

    @staticmethod
    @cache
    def derive(m: int) -> Expr:
        return largest(taylor_norm(m, t) for t in range(1, m + 1))

    @staticmethod
    def formula(m: Expr) -> Expr:
        return Largest(taylor_norm_formula(m, _j), (_j, 1, m))


S_m = Constant("S_m", _SlopeSum(m), latex="S_m")
R_m = Constant("R_m", _RangeSum(m), latex="R_m")
V_m = Constant("V_m", _VariationSum(m), latex="V_m")
F_m = Constant("F_m", _ChebyshevNorm(m), latex="F_m")
J_m = Constant("J_m", _CmdFactorL1(m), latex="J_m")
N_m = Constant("N_m", _LargestTaylorNorm(m), latex="N_m")
