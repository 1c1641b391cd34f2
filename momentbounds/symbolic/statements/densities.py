"""How far apart two distributions with similar moments can be."""

from sympy import E, Min, exp

from momentbounds.symbolic.constants import (
    CLASS_C,
    DENSITY_TAIL,
    LOG_TAIL,
    SMOOTH_C,
    TAIL_SUP,
    C_cmd,
    K_m,
    N_m,
    favard_step,
    kappa,
    moment_threshold,
    s,
)
from momentbounds.symbolic.parameters import (
    c,
    cmd,
    d,
    epsilon,
    gap,
    gap_l2,
    lambda_star,
    m,
    tail_r,
    tau,
    true_source_risk,
)
from momentbounds.symbolic.record import Precondition, Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import (
    DEPENDENCE,
    IN_CLASS,
    L1,
    OURS,
    SMOOTH,
    SMOOTH_LOGS,
    SMOOTHNESS_CONDITIONS,
    TAIL_CONDITIONS,
    TARGET_RISK,
    THESIS,
    TV,
    Subject,
)
from momentbounds.symbolic.symbols import Constant, Expr, ExpRemainder, Root, Trailing

STATEMENTS = Subject(THESIS)

LEMMA_3_8 = STATEMENTS.add(
    "lemma-3.8",
    about="KL of two maximum-entropy densities from their moment gap",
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

THEOREM_3_1 = STATEMENTS.add(
    "theorem-3.1",
    about="L1 distance of smooth densities from their moment gap",
    quantity=L1,
    terms={"moment gap": Root(2 * CLASS_C) * gap, "entropy gap": Root(8 * epsilon)},
    conditions={"moment threshold": Requirement(gap, "<=", moment_threshold(CLASS_C))},
    assumptions=(IN_CLASS,),
)

COROLLARY_3_1 = STATEMENTS.add(
    "corollary-3.1",
    about="Target risk from the moment gap of the densities",
    quantity=TARGET_RISK,
    terms={"source risk": true_source_risk, **THEOREM_3_1.terms, "joint risk": lambda_star},
    conditions=THEOREM_3_1.conditions,
    assumptions=(IN_CLASS,),
)


def _as_tv(theorem: Statement, norm: Expr, limit: Expr) -> dict[str, Expr]:
    """A bound on L1 as one on TV = L1/2, with a limit in place of the norm of the moment gap."""
    return {name: term.xreplace({norm: limit}) / 2 for name, term in theorem.terms.items()}


COROLLARY_4_2 = STATEMENTS.add(
    "corollary-4.2",
    about="Total variation from the CMD",
    quantity=TV,
    terms=_as_tv(THEOREM_3_1, gap, C_cmd * cmd),
    conditions={"moment threshold": Requirement(cmd, "<=", moment_threshold(CLASS_C) / C_cmd)},
    assumptions=(IN_CLASS,),
)

#: Under smoothness, no fitted marginal falls below the reciprocal of this.
_FLATNESS = SMOOTH_C / (2 * E)

S1 = STATEMENTS.add(
    "s1",
    about="L1 distance from the moment gap: Theorem 3.1 with no threshold",
    source=OURS,
    quantity=L1,
    terms={"moment gap": Root(_FLATNESS) * gap_l2, "entropy gap": Root(8 * epsilon)},
    conditions=SMOOTHNESS_CONDITIONS,
    assumptions=(SMOOTH,),
)

S2 = STATEMENTS.add(
    "s2",
    about="Total variation from the CMD: Corollary 4.2 with no threshold",
    source=OURS,
    quantity=TV,
    terms=_as_tv(S1, gap_l2, K_m * cmd),
    conditions=SMOOTHNESS_CONDITIONS,
    assumptions=(SMOOTH,),
)

_ONE_COLUMN = (1 + Root(_FLATNESS)) / 2
_G = Constant("G", Min(Root(d) * _ONE_COLUMN, Root(_FLATNESS)))

S6 = STATEMENTS.add(
    "s6",
    like=S1,
    title="S6",
    about="L1 distance from the moment gap, down to half of S1's constant",
    terms={**S1.terms, "moment gap": _G * gap_l2},
)

S6_MOMENT = STATEMENTS.add(
    "s6-moment",
    like=S6,
    about="L1 distance from the l1 moment gap, for any number of columns",
    terms={**S1.terms, "moment gap": _ONE_COLUMN * gap},
)

STATEMENTS.add(
    "s6-cmd",
    like=S2,
    title="S6",
    about="Total variation from the CMD, by S2 and S6",
    terms=_as_tv(S6, gap_l2, K_m * cmd),
)

S8 = STATEMENTS.add(
    "s8",
    about="The Legendre moments' l2 gap from the CMD, with the best constant",
    source=OURS,
    quantity=Quantity(gap_l2.text, gap_l2.tex),
    terms={"CMD": N_m * cmd},
    assumptions=("p and q are distributions or samples on the unit cube.",),
)

S8_TV = STATEMENTS.add(
    "s8-tv-cmd",
    like=S2,
    title="S8",
    about="Total variation from the CMD, by S6 and S8",
    terms=_as_tv(S6, gap_l2, S8.terms["CMD"]),
)

S10 = STATEMENTS.add(
    "s10",
    like=LEMMA_3_8,
    title="S10",
    about="KL of two maximum-entropy densities: Lemma 3.8 with no threshold",
    source=OURS,
    terms={"moment gap": _FLATNESS * gap_l2**2 / 2},
    conditions=SMOOTHNESS_CONDITIONS,
)

# S11 is the smaller of two lines in the gap: one from the joint divergence, and one from adding up
# the columns. That one has its own slope, and starts higher by the offset.
COLUMN_SLOPE = Root(d) * (1 + s) / 2
COLUMN_OFFSET = 2 * (d - Root(d)) * s * LOG_TAIL

S11 = STATEMENTS.add(
    "s11",
    about="L1 distance of smooth log-densities from their moment gap alone",
    source=OURS,
    quantity=L1,
    terms={
        "moment gap": Min(s * gap_l2, COLUMN_SLOPE * gap_l2 + COLUMN_OFFSET, evaluate=False),
        "smoothness": 2 * Root(d) * s * LOG_TAIL,
        "dependence": Root(8 * tau),
    },
    conditions=TAIL_CONDITIONS,
    assumptions=(SMOOTH_LOGS, DEPENDENCE),
)

S11_KL = STATEMENTS.add(
    "s11-kl",
    like=S11,
    about="KL of smooth log-densities with independent columns",
    quantity=Quantity("KL(p, q) + KL(q, p)", r"d_{\mathrm{KL}}(p, q) + d_{\mathrm{KL}}(q, p)"),
    terms={"moment gap and smoothness": s**2 * (gap_l2 + 2 * Root(d) * LOG_TAIL) ** 2},
    assumptions=(SMOOTH_LOGS, "Each density is the product of its marginals."),
)

S12 = STATEMENTS.add(
    "s12",
    about="L1 distance of smooth densities that may touch 0",
    source=OURS,
    quantity=L1,
    terms={
        "moment gap and smoothness": Root(d * (gap_l2**2 + 4 * d * DENSITY_TAIL**2)),
        "dependence": Root(8 * tau),
    },
    conditions=TAIL_CONDITIONS,
    assumptions=(
        "p and q are densities on the unit cube, and every marginal has an r-th derivative with L2 "
        "norm at most d_r.",
        DEPENDENCE,
    ),
)

#: (Delta/gamma)^2, which has a value at c_r = 0 too.
_TAIL_RATIO = (tail_r - 1) / ((m + 1) * (m + 1 + tail_r))

S14 = STATEMENTS.add(
    "s14",
    about="The entropy gap eps, from smoothness",
    source=OURS,
    quantity=Quantity("KL(p, p*)", r"d_{\mathrm{KL}}(p, p^*)"),
    terms={"smoothness": d * exp(c) * _TAIL_RATIO * ExpRemainder(TAIL_SUP), "dependence": tau},
    conditions={**TAIL_CONDITIONS, "two derivatives": Precondition(tail_r, ">=", 2)},
    assumptions=(SMOOTH_LOGS, DEPENDENCE, "p* is the maximum-entropy density with p's moments."),
)

S15 = STATEMENTS.add(
    "s15",
    like=S11,
    title="S15",
    about="L1 distance of smooth log-densities, with no c in the smoothness term",
    terms={
        "moment gap": Root(d) * (3 + s) / 2 * gap_l2,
        "smoothness": 2 * d * kappa * LOG_TAIL,
        "dependence": Root(8 * tau),
    },
)

S15_ENTROPY_GAP = STATEMENTS.add(
    "s15-entropy-gap",
    like=S14,
    title="S15",
    about="The entropy gap eps, from a derivative alone",
    terms={"smoothness": d * (kappa * LOG_TAIL) ** 2 / 2, "dependence": tau},
    conditions=TAIL_CONDITIONS,
    assumptions=(
        "p is a density on the unit cube, and every marginal has an r-th derivative of log p with "
        "L2 norm at most c_r.",
        *S14.assumptions[1:],
    ),
)


chebyshev_gap = Trailing(
    "chebyshev_gap",
    "l2 norm of the weighted Chebyshev gaps w_j dT_j",
    text="|w dT|_2",
    latex=r"\|w\,\Delta T\|_2",
)

# The catalogue lists it among the metrics.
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
