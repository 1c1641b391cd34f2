"""How far apart two densities with similar moments can be."""

from sympy import E

from momentbounds.symbolic.constants import CLASS_C, SMOOTH_C, C_cmd, K_m, moment_threshold
from momentbounds.symbolic.parameters import (
    cmd,
    epsilon,
    gap,
    gap_l2,
    lambda_star,
    true_source_risk,
)
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import (
    IN_CLASS,
    L1,
    OURS,
    SMOOTH,
    SMOOTHNESS_CONDITIONS,
    TARGET_RISK,
    THESIS,
    TV,
)
from momentbounds.symbolic.symbols import Root

LEMMA_3_8 = Statement(
    name="lemma-3.8",
    title="Lemma 3.8",
    about="KL of two maximum-entropy densities from their moment gap",
    source=THESIS,
    quantity=Quantity("KL(p*, q*)", r"d_{\mathrm{KL}}(p^*, q^*)"),
    terms={"moment gap": SMOOTH_C * gap_l2**2},
    conditions={
        **SMOOTHNESS_CONDITIONS,
        "moment threshold": Requirement(gap_l2, "<=", moment_threshold(SMOOTH_C)),
    },
    assumptions=(
        "p* and q* are the maximum-entropy densities with the moments of p and q. Every marginal "
        "has sup|log p| <= c and an r-th derivative of log p with L2 norm at most c_r.",
    ),
)

THEOREM_3_1 = Statement(
    name="theorem-3.1",
    title="Theorem 3.1",
    about="L1 distance of smooth densities from their moment gap",
    source=THESIS,
    quantity=L1,
    terms={"moment gap": Root(2 * CLASS_C) * gap, "entropy gap": Root(8 * epsilon)},
    conditions={"moment threshold": Requirement(gap, "<=", moment_threshold(CLASS_C))},
    assumptions=(IN_CLASS,),
)

COROLLARY_3_1 = Statement(
    name="corollary-3.1",
    title="Corollary 3.1",
    about="Target risk from the moment gap of the densities",
    source=THESIS,
    quantity=TARGET_RISK,
    terms={"source risk": true_source_risk, **THEOREM_3_1.terms, "joint risk": lambda_star},
    conditions=THEOREM_3_1.conditions,
    assumptions=(IN_CLASS,),
)

# Theorem 3.1 with Eq. 4.21 put in, and TV = L1/2.
COROLLARY_4_2 = Statement(
    name="corollary-4.2",
    title="Corollary 4.2",
    about="Total variation from the CMD",
    source=THESIS,
    quantity=TV,
    terms={name: term.xreplace({gap: C_cmd * cmd}) / 2 for name, term in THEOREM_3_1.terms.items()},
    conditions={"moment threshold": Requirement(cmd, "<=", moment_threshold(CLASS_C) / C_cmd)},
    assumptions=(IN_CLASS,),
)

S1 = Statement(
    name="s1",
    title="S1",
    about="Theorem 3.1 with a smaller constant and no threshold",
    source=OURS,
    quantity=L1,
    terms={"moment gap": Root(SMOOTH_C / (2 * E)) * gap_l2, "entropy gap": Root(8 * epsilon)},
    conditions=SMOOTHNESS_CONDITIONS,
    assumptions=(SMOOTH,),
)

S2 = Statement(
    name="s2",
    title="S2",
    about="Corollary 4.2 with a smaller constant and no threshold",
    source=OURS,
    quantity=TV,
    terms={name: term.xreplace({gap_l2: K_m * cmd}) / 2 for name, term in S1.terms.items()},
    conditions=SMOOTHNESS_CONDITIONS,
    assumptions=(SMOOTH,),
)

STATEMENTS = (LEMMA_3_8, THEOREM_3_1, COROLLARY_3_1, COROLLARY_4_2, S1, S2)
