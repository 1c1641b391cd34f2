"""How far apart two distributions with similar moments can be."""

from dataclasses import replace

from sympy import E, Min

from momentbounds.symbolic.constants import (
    CLASS_C,
    SMOOTH_C,
    C_cmd,
    K_m,
    N_m,
    favard_step,
    moment_threshold,
)
from momentbounds.symbolic.parameters import (
    cmd,
    d,
    epsilon,
    gap,
    gap_l2,
    lambda_star,
    m,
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
from momentbounds.symbolic.symbols import Constant, Root, Trailing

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

#: Under smoothness, no fitted marginal falls below the reciprocal of this.
_FLATNESS = SMOOTH_C / (2 * E)

S1 = Statement(
    name="s1",
    title="S1",
    about="Theorem 3.1 with a smaller constant and no threshold",
    source=OURS,
    quantity=L1,
    terms={"moment gap": Root(_FLATNESS) * gap_l2, "entropy gap": Root(8 * epsilon)},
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

_ONE_COLUMN = (1 + Root(_FLATNESS)) / 2
_G = Constant("G", Min(Root(d) * _ONE_COLUMN, Root(_FLATNESS)))

S6 = replace(
    S1,
    name="s6",
    title="S6",
    about="S1 with about half the constant, for one column",
    terms={**S1.terms, "moment gap": _G * gap_l2},
)

S6_MOMENT = replace(
    S6,
    name="s6-moment",
    about="The same from the l1 moment gap, for any number of columns",
    terms={**S1.terms, "moment gap": _ONE_COLUMN * gap},
)

S6_CMD = replace(
    S2,
    name="s6-cmd",
    title="S6",
    about="S2 with the constant of S6",
    terms={name: term.xreplace({gap_l2: K_m * cmd}) / 2 for name, term in S6.terms.items()},
)

S8 = Statement(
    name="s8",
    title="S8",
    about="The Legendre moments' l2 gap from the CMD, with the best constant",
    source=OURS,
    quantity=Quantity(gap_l2.text, gap_l2.tex),
    terms={"CMD": N_m * cmd},
    assumptions=("p and q are distributions or samples on the unit cube.",),
)

S8_TV = replace(
    S2,
    name="s8-tv-cmd",
    title="S8",
    about="Total variation from the CMD, by S6 and S8",
    terms={name: term.xreplace({gap_l2: S8.terms["CMD"]}) / 2 for name, term in S6.terms.items()},
)

S10 = replace(
    LEMMA_3_8,
    name="s10",
    title="S10",
    about="Lemma 3.8 with a smaller constant and no threshold",
    source=OURS,
    terms={"moment gap": _FLATNESS * gap_l2**2 / 2},
    conditions=SMOOTHNESS_CONDITIONS,
)

STATEMENTS = (
    *(LEMMA_3_8, THEOREM_3_1, COROLLARY_3_1, COROLLARY_4_2),
    *(S1, S2, S6, S6_MOMENT, S6_CMD, S8, S8_TV, S10),
)


chebyshev_gap = Trailing(
    "chebyshev_gap",
    "l2 norm of the weighted Chebyshev gaps w_j dT_j",
    text="|w dT|_2",
    latex=r"\|w\,\Delta T\|_2",
)

S5 = Statement(
    name="s5",
    title="S5",
    about="Wasserstein metric from Chebyshev moments, with no smoothness",
    source=OURS,
    quantity=Quantity("wasserstein", r"d_{\mathrm{W}}", trivial=1),
    terms={"higher orders": favard_step(m), "moment gap": chebyshev_gap / 2},
    assumptions=(
        "p and q are distributions or samples on [0, 1]. For j = 1 to m, dT_j is the difference of "
        "their means of the Chebyshev polynomial T_j(2x - 1), and w_j = a cot(j a) with "
        "a = pi/(2(m+1)).",
    ),
)
