"""Theorem 3.2 and its variants: the target risk from two samples.

docs/proofs.md proves ours, under "S4", "S13" and "Repairs of Theorem 3.2".
"""

from typing import Any

from sympy import E, Max, Min, Piecewise, exp, log

from momentbounds.symbolic.constants import (
    CLASS_C,
    CLASS_LOG_LIMIT,
    SMOOTH_C,
    least_rows,
    moment_threshold,
    printed_vc_term,
    s,
    vc_term,
)
from momentbounds.symbolic.parameters import (
    c,
    d,
    delta,
    epsilon,
    gap,
    gap_l2,
    k,
    lambda_star,
    m,
    source_risk,
)
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.statements.common import (
    ENOUGH_FOR_VC,
    IN_CLASS,
    OURS,
    SMOOTH,
    SMOOTHNESS_CONDITIONS,
    TAIL_CONDITIONS,
    TARGET_RISK,
    THESIS,
    Subject,
)
from momentbounds.symbolic.statements.densities import (
    COLUMN_OFFSET,
    COLUMN_SLOPE,
    S6,
    S6_MOMENT,
    S11,
)
from momentbounds.symbolic.symbols import Constant, Expr, Root

STATEMENTS = Subject(THESIS)

SAMPLING = (
    "The two samples of k rows are independent, and the features were fixed before they were "
    "drawn. The moment gap and the source risk are those of the samples. The bound holds for all "
    "classifiers of the class with probability 1 - delta."
)


def _theorem_3_2(
    constant: Expr, failure: Expr, vc_bound: Expr, sampling: Expr | None = None
) -> dict[str, Any]:
    """Its terms and conditions with the `constant` C, where `failure` is spent on each marginal.

    risk_q <= risk_p + vc_bound + lambda* + sqrt(2eC) |dmu|_1 + sampling + sqrt(8 eps)
    if k >= 4 C^2 m (m+1)^2 / failure and |dmu|_1 <= 1/(2eC (m+1))
    """
    return {
        "terms": {
            "source risk": source_risk,
            "VC": vc_bound,
            "joint risk": lambda_star,
            "moment gap": Root(2 * E * constant) * gap,
            "moment sampling": sampling or Root(8 * constant * d * m / (failure * k)),
            "entropy gap": Root(8 * epsilon),
        },
        "conditions": {
            **ENOUGH_FOR_VC,
            "sample size": Requirement(k, ">=", least_rows(constant, failure)),
            "moment threshold": Requirement(gap, "<=", moment_threshold(E * constant)),
            **(SMOOTHNESS_CONDITIONS if constant == SMOOTH_C else {}),
        },
    }


def _proof_covers(log_limit: Expr) -> dict[str, Requirement]:
    # The printed proof spends delta 2d + 1 times. The factor e^-c that it discards pays for that.
    return {"columns": Requirement(d, "<=", exp(log_limit) / 4)}


AS_STATED = STATEMENTS.add(
    "theorem-3.2",
    title="Theorem 3.2 as stated",
    about="Target risk from two samples and their moment gap",
    quantity=TARGET_RISK,
    assumptions=(IN_CLASS, SAMPLING),
    caveats=_proof_covers(CLASS_LOG_LIMIT),
    erratum="G2",
    **_theorem_3_2(CLASS_C, delta, printed_vc_term(delta)),
)

WORKED_EXAMPLE = STATEMENTS.add(
    "theorem-3.2-example",
    title="Theorem 3.2 as in Section 4.4.1",
    about="Theorem 3.2 with the constants of Lemma 3.8",
    quantity=TARGET_RISK,
    assumptions=(SMOOTH, SAMPLING),
    caveats=_proof_covers(c),
    erratum="G2",
    **_theorem_3_2(SMOOTH_C, delta, printed_vc_term(delta)),
)

# Keeping Lemma 3.11's factor e^-c acts like a failure probability that is e^c times larger.
_share = delta / (2 * d + 1)
UNION_REPAIR = STATEMENTS.add(
    "theorem-3.2-union",
    title="Theorem 3.2 repaired by a union bound",
    about="Theorem 3.2 for any number of columns, by a union bound",
    source=OURS,
    quantity=TARGET_RISK,
    assumptions=(SMOOTH, SAMPLING),
    erratum="G2",
    **_theorem_3_2(SMOOTH_C, _share * exp(c), vc_term(_share)),
)

# One Markov step, at delta/2, on the sum of all 2d squared errors. The sum pays for the columns.
SHARPER_REPAIR = STATEMENTS.add(
    "theorem-3.2-sharper",
    like=UNION_REPAIR,
    title="Theorem 3.2 with the sharper repair",
    about="Theorem 3.2 for any number of columns, by pooling them",
    **_theorem_3_2(
        SMOOTH_C,
        delta / (4 * d) * exp(c),
        vc_term(delta / 2),
        sampling=Root(16 * SMOOTH_C * exp(-c) * d * m / (delta * k)),
    ),
)

_moment_noise = Constant("N", Root(2 * d * m * (m + 2) / k) * (1 + Root(2 * log(2 / delta))))
# A risk moves by at most half the L1 distance, which S6 bounds at the gap plus N.
S4 = STATEMENTS.add(
    "s4",
    about="Target risk for any moment gap and any k >= VC",
    source=OURS,
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "VC": vc_term(delta / 2),
        "joint risk": lambda_star,
        "moment gap": S6.terms["moment gap"] / 2,
        "moment sampling": S6.terms["moment gap"].xreplace({gap_l2: _moment_noise}) / 2,
        "entropy gap": S6.terms["entropy gap"] / 2,
    },
    slack=("VC", "moment sampling"),
    conditions={**ENOUGH_FOR_VC, **SMOOTHNESS_CONDITIONS},
    assumptions=(SMOOTH, SAMPLING),
)

# S11 is taken at the gap plus N. At N alone, its line for the columns is the higher by D. That line
# starts higher, so only it can take over as the gap grows. The terms add up to exactly half of S11.
_s11_slope = Constant("G_1", COLUMN_SLOPE / Root(d))
_lead = Constant("D", (Root(d) * _s11_slope - s) * _moment_noise + COLUMN_OFFSET)


def _s13_gap_term(summed_gaps: Expr) -> Expr:
    """Given a limit on the sum of the columns' l2 gaps."""
    return Min(s * gap_l2, _s11_slope * summed_gaps + Max(0, _lead), evaluate=False) / 2


S13 = STATEMENTS.add(
    "s13",
    about="Target risk from smoothness, with no entropy gap",
    source=OURS,
    quantity=TARGET_RISK,
    terms={
        **{name: S4.terms[name] for name in ("source risk", "VC", "joint risk")},
        "moment gap": _s13_gap_term(Root(d) * gap_l2),
        "moment sampling": (s * _moment_noise + Min(0, _lead)) / 2,
        "smoothness": S11.terms["smoothness"] / 2,
        "dependence": S11.terms["dependence"] / 2,
    },
    slack=("VC", "moment sampling", "smoothness"),
    conditions={**ENOUGH_FOR_VC, **TAIL_CONDITIONS},
    assumptions=(*S11.assumptions, SAMPLING),
)

_s13_slope = Constant("G", Piecewise((Root(d) * _s11_slope, _lead <= 0), (s, True)))
#: S13's term in the gap as a multiple of it. It is never smaller, and equal unless d is 2 or 3.
S13_LINEAR_GAP = _s13_slope * gap_l2 / 2

_s6_slope = Constant("G_1", S6_MOMENT.terms["moment gap"] / gap)
_s4_lead = Constant("D", (Root(d) * _s6_slope - S6.constants["G"]) * _moment_noise)
#: A limit on the sum of the columns' l2 gaps. With the l1 norm alone, it is that norm.
SUMMED_GAPS = Min(Root(d) * gap_l2, gap, evaluate=False)
#: The terms in the gap where its l1 norm is known too. Adding up the columns spares that norm the
#: factor sqrt(d). The noise keeps the factor, so D pays back what the sampling term saved on it.
L1_GAP_TERMS = {
    "s4": Min(S6.terms["moment gap"], _s6_slope * gap + _s4_lead, evaluate=False) / 2,
    "s13": _s13_gap_term(SUMMED_GAPS),
}
