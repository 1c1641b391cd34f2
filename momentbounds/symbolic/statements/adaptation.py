"""Section 2.3.3 of the thesis: the target risk from the source risk, after Ben-David et al."""

from sympy import log

from momentbounds.core.validate import UNIT_INTERVAL, Domain
from momentbounds.symbolic.constants import vc_term
from momentbounds.symbolic.parameters import (
    delta,
    k,
    lambda_star,
    source_risk,
    true_source_risk,
    vc,
)
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import ENOUGH_FOR_VC, L1, TARGET_RISK, THESIS
from momentbounds.symbolic.symbols import Parameter, Root

l1 = Parameter(
    "l1", "L1 distance between the densities", Domain(0, L1.trivial), text=L1.text, latex=L1.latex
)
divergence = Parameter(
    "divergence",
    "empirical divergence of the class, Eq. 2.53",
    Domain(0, 2),
    text="d_F",
    latex=r"\hat d_{\mathcal{F}}",
)
disagreement = Parameter(
    "disagreement",
    "largest gap between the samples in how often two classifiers disagree",
    UNIT_INTERVAL,
    latex=r"\max_{f, f'} |\hat p(f \ne f') - \hat q(f \ne f')|",
)

_TWO_SAMPLES = (
    "Two independent samples of k rows are drawn from p and q, with labels in [0, 1]. The class "
    "of binary classifiers was fixed before. The bound holds for all of its classifiers with "
    "probability 1 - delta."
)

THEOREM_2_9 = Statement(
    name="theorem-2.9",
    aliases=("eq-2.51",),
    title="Theorem 2.9",
    about="Target risk from the L1 distance between the densities",
    source=THESIS,
    quantity=TARGET_RISK,
    terms={"source risk": true_source_risk, "distance": l1, "joint risk": lambda_star},
    assumptions=(
        "The classifiers are binary and the labels lie in [0, 1]. The risks are true risks, so "
        "the bound always holds. It stays true with half the L1 distance.",
    ),
)

# With the best joint classifier h fixed, {f xor h} has the growth function of the class itself.
# So Theorem 2.7 covers the source risk, and the disagreement with h on each of the two samples.
THEOREM_2_10 = Statement(
    name="theorem-2.10",
    aliases=("eq-2.54",),
    title="Theorem 2.10, repaired",
    about="Target risk from how classifiers disagree on two samples",
    source=THESIS,
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "disagreement": disagreement,
        "joint risk": lambda_star,
        "VC": 3 * vc_term(delta / 3),
    },
    conditions=ENOUGH_FOR_VC,
    assumptions=(
        _TWO_SAMPLES,
        "The disagreement is the maximum over all pairs of the class. Neither Eq. 2.53 nor a "
        "trained classifier's estimate can stand in for it.",
    ),
    erratum="W1",
)

THEOREM_2_10_PRINTED = Statement(
    name="theorem-2.10-printed",
    aliases=("eq-2.54-printed",),
    title="Theorem 2.10 as printed",
    about="Target risk from the divergence of Eq. 2.53",
    source=THESIS,
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "VC": vc_term(delta),
        "divergence": divergence / 2,
        "divergence sampling": 4 * Root((2 * vc * log(2 * k) + log(2 / delta)) / k),
        "joint risk": lambda_star,
    },
    conditions=ENOUGH_FOR_VC,
    assumptions=(_TWO_SAMPLES, "With each classifier f, the class also holds 1 - f."),
    erratum="W1",
    false_as_printed=True,
)

STATEMENTS = (THEOREM_2_9, THEOREM_2_10, THEOREM_2_10_PRINTED)
