"""How best to weight the domains, derived from the report's repaired Theorem 3."""

from sympy import Dummy, Max, Min, Poly, ceiling, log, sqrt

from momentbounds.core.validate import POSITIVE
from momentbounds.symbolic.parameters import delta
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.report_mixing import EQ_2, EQ_3, VARIANCE
from momentbounds.symbolic.statements.report_setting import (
    alpha,
    loss_range,
    m_target,
    rad_target,
)
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root

# Half of Theorem 3's excess risk is _LINEAR + spread * sqrt(VARIANCE), which is convex in alpha.
_LINEAR = EQ_3.terms["target complexity"] + EQ_3.terms["source complexity"] + EQ_2.terms["shift"]
# The weight does not depend on the loss's unit, so the range need not lie inside [-1, 1].
_any_range = Parameter("loss_range", loss_range.meaning, POSITIVE, text="R", latex="R")
spread = Constant("c", _any_range * Root(log(2 / delta) / 2), side="nearest")
source_cost = Constant("K", -_LINEAR.diff(alpha), side="nearest")


def _best_alpha() -> Expr:
    """Complete the square in the variance, and set the slope of the bound to zero."""
    curvature, slope, _ = Poly(VARIANCE, alpha).all_coeffs()
    pooled = (-slope / (2 * curvature)).factor()
    least = VARIANCE.subs(alpha, pooled).factor()
    # With u = alpha - pooled, the slope is zero where c q u = K sqrt(least + q u^2).
    q = Constant("q", curvature.expand(), side="nearest")
    v = Constant("v", least, side="nearest")
    room = spread**2 * q - source_cost**2
    # Where the floor acts the weight is clipped anyway; it only keeps the root real.
    step = source_cost * Root(v / q / Max(room, spread**2 * v))
    return Min(1, Max(0, pooled + step))


_DERIVED = "momentbounds, from the repaired Theorem 3 of the report (not peer-reviewed)"
_OF_THE_BOUND = (
    "It concerns the bound of the repaired Theorem 3 of the report, not the risk itself. There "
    "shift is d_hat + R sqrt(log(1/delta)/n) + lambda*."
)
BEST_ALPHA = Statement(
    name="report-best-alpha",
    title="The best mixing weight",
    about="The target's weight that minimises Theorem 3",
    source=_DERIVED,
    quantity=Quantity("alpha", r"\alpha^*", relation="="),
    terms={"weight": _best_alpha()},
    assumptions=(
        _OF_THE_BOUND,
        "Theorem 3 holds at this weight only if these inputs do not depend on the labelled rows.",
    ),
)

complexity = Parameter(
    "complexity", "sqrt(m_T) times the Rademacher complexity on the target", latex="C"
)


def _enough_target_labels() -> Expr:
    """The least m_T at which the bound still falls as alpha reaches 1."""
    x = Dummy(positive=True)  # 1/sqrt(m_T), in which the slope is linear
    slope = (_LINEAR + spread * sqrt(VARIANCE)).diff(alpha).subs(alpha, 1)
    rate, offset = Poly(slope.subs({rad_target: complexity * x, m_target: x**-2}), x).all_coeffs()
    return ceiling(rate**2 / (-offset) ** 2)


ENOUGH_TARGET_LABELS = Statement(
    name="report-enough-target-labels",
    title="Enough target labels",
    about="Target labels from which Theorem 3 drops the source",
    source=_DERIVED,
    quantity=Quantity("least m_T with best alpha 1", r"\min\{m_T : \alpha^* = 1\}"),
    terms={"target labels": _enough_target_labels()},
    assumptions=(_OF_THE_BOUND, "Rad_T = complexity/sqrt(m_T) at every m_T."),
)

STATEMENTS = (BEST_ALPHA, ENOUGH_TARGET_LABELS)
