"""Theorem 3.2 and its variants: the target risk from two samples."""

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


def _markov_form(constant: Expr, failure: Expr, vc_bound: Expr) -> dict[str, Any]:
    """The terms and conditions that Lemma 3.11 gives, where `failure` is spent on a marginal."""
    return {
        "terms": {
            "source risk": source_risk,
            "VC": vc_bound,
            "joint risk": lambda_star,
            "moment gap": Root(2 * E * constant) * gap,
            "moment sampling": Root(8 * constant * d * m / (failure * k)),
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
    **_markov_form(CLASS_C, delta, printed_vc_term(delta)),
)

WORKED_EXAMPLE = STATEMENTS.add(
    "theorem-3.2-example",
    title="Theorem 3.2 as in Section 4.4.1",
    about="Theorem 3.2 with the constants of Lemma 3.8",
    quantity=TARGET_RISK,
    assumptions=(SMOOTH, SAMPLING),
    caveats=_proof_covers(c),
    erratum="G2",
    **_markov_form(SMOOTH_C, delta, printed_vc_term(delta)),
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
    **_markov_form(SMOOTH_C, _share * exp(c), vc_term(_share)),
)

# One Markov step, at delta/2, on the sum of all 2d squared errors. The sum pays for the columns.
_pooled = _markov_form(SMOOTH_C, delta / (4 * d) * exp(c), vc_term(delta / 2))
_pooled["terms"]["moment sampling"] = Root(16 * SMOOTH_C * exp(-c) * d * m / (delta * k))
SHARPER_REPAIR = STATEMENTS.add(
    "theorem-3.2-sharper",
    like=UNION_REPAIR,
    title="Theorem 3.2 with the sharper repair",
    about="Theorem 3.2 for any number of columns, by pooling them",
    **_pooled,
)

_moment_noise = Constant("N", Root(2 * d * m * (m + 2) / k) * (1 + Root(2 * log(2 / delta))))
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
_lead = Constant("D", (COLUMN_SLOPE - s) * _moment_noise + COLUMN_OFFSET)
S13 = STATEMENTS.add(
    "s13",
    about="Target risk from smoothness, with no entropy gap",
    source=OURS,
    quantity=TARGET_RISK,
    terms={
        **{name: S4.terms[name] for name in ("source risk", "VC", "joint risk")},
        "moment gap": Min(s * gap_l2, COLUMN_SLOPE * gap_l2 + Max(0, _lead), evaluate=False) / 2,
        "moment sampling": (s * _moment_noise + Min(0, _lead)) / 2,
        "smoothness": S11.terms["smoothness"] / 2,
        "dependence": S11.terms["dependence"] / 2,
    },
    slack=("VC", "moment sampling", "smoothness"),
    conditions={**ENOUGH_FOR_VC, **TAIL_CONDITIONS},
    assumptions=(*S11.assumptions, SAMPLING),
)

#: S13's term in the gap as a multiple of it. It is never smaller, and equal unless d is 2 or 3.
S13_LINEAR_GAP = Constant("G", Piecewise((COLUMN_SLOPE, _lead <= 0), (s, True))) * gap_l2 / 2

#: Other terms in the gap, for a known l1 norm. Adding up the columns spares that norm the factor
#: sqrt(d). The noise keeps the factor, so they also pay what the sampling term saved on it.
_s6_slope = S6_MOMENT.terms["moment gap"] / gap
L1_GAP_TERMS = {
    "s4": (_s6_slope * gap + Max(0, Root(d) * _s6_slope - S6.constants["G"]) * _moment_noise) / 2,
    "s13": ((1 + s) / 2 * gap + Max(0, _lead)) / 2,
}
