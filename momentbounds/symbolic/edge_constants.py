"""The constants of S3, S5, S7 and S8, which depend on the order m alone."""

from functools import cache

import sympy
from sympy import pi

from momentbounds.symbolic.extremes import LegendreRange, LegendreVariation
from momentbounds.symbolic.indexed import Largest, Sum
from momentbounds.symbolic.legendre import (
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
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.symbols import Constant, Expr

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
