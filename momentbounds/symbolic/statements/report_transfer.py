"""The report's bounds on the target risk that need no target labels."""

from sympy import log

from momentbounds.core.validate import POSITIVE, UNIT_INTERVAL, Domain
from momentbounds.symbolic.parameters import delta, lambda_star
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.report_setting import (
    BOUNDED_LOSS,
    PRINTED_LOSS,
    REPORT,
    TARGET_RISK,
    as_printed,
    d_hat,
    loss_range,
    n,
    rad_n,
)
from momentbounds.symbolic.symbols import Parameter, Root, Trailing

source_risk = Parameter(
    "source_risk", "risk on the source", Domain(-1, 1), text="risk_S", latex=r"\mathrm{risk}_S"
)
tv = Trailing(
    "tv", "total variation between the inputs", UNIT_INTERVAL, text="TV", latex=r"d_{\mathrm{TV}}"
)
disagreement = Trailing(
    "disagreement",
    "probability that the labels differ, in the domain where it is less",
    UNIT_INTERVAL,
    text="P_differ",
    latex=r"P_{\neq}",
)
tolerance = Parameter("tolerance", "change in the loss that is let pass", POSITIVE, latex="t")

THEOREM_1 = Statement(
    name="report-theorem-1",
    title="Theorem 1 of the report",
    about="Target risk from total variation and label disagreement",
    source=REPORT,
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "labels": loss_range * disagreement,
        "inputs": loss_range * tv,
    },
    assumptions=(BOUNDED_LOSS, "Each domain labels its points by a function, f_S or f_T."),
    erratum="W9",
)
THEOREM_1_PRINTED = as_printed(
    THEOREM_1, {"source risk": source_risk, "labels": disagreement, "inputs": 2 * tv}, PRINTED_LOSS
)

_LIPSCHITZ = (
    "The loss is L-Lipschitz in the label, and two labels count as different where "
    "|f_S - f_T| >= tolerance/L."
)
LIPSCHITZ = Statement(
    name="report-theorem-1-lipschitz",
    title="Theorem 1 of the report for real labels",
    about="The same for real labels and a Lipschitz loss",
    source=REPORT,
    quantity=TARGET_RISK,
    terms={**THEOREM_1.terms, "tolerance": tolerance},
    assumptions=(*THEOREM_1.assumptions, _LIPSCHITZ),
    erratum="W9",
)
LIPSCHITZ_PRINTED = as_printed(
    LIPSCHITZ, {**THEOREM_1_PRINTED.terms, "tolerance": tolerance}, PRINTED_LOSS, _LIPSCHITZ
)

_UNLABELLED = (
    "It holds with probability 1 - delta over two independent i.i.d. samples of n rows. d_hat is "
    "the supremum over the whole class: a trained classifier gives only a lower estimate of it."
)
# Hoeffding's inequality at the function that attains d, so no complexity term is needed.
LEMMA_1 = Statement(
    name="report-lemma-1",
    title="Lemma 1 of the report",
    about="The classifier distance from its value on two samples",
    source=REPORT,
    quantity=Quantity("d_G", r"d_{\mathcal{G}}", trivial=2),
    terms={"sample distance": d_hat, "unlabelled sampling": loss_range * Root(log(1 / delta) / n)},
    assumptions=("Each function in G has a range of length at most R.", _UNLABELLED),
    erratum="W10",
)
LEMMA_1_PRINTED = as_printed(
    LEMMA_1,
    {
        "sample distance": d_hat,
        "unlabelled complexity": 2 * rad_n,
        "unlabelled sampling": Root(2 * log(2 / delta) / n),
    },
    "|g| <= 1 for each function in G.",
    _UNLABELLED,
)

_TRIANGLE = (
    "The loss obeys the triangle inequality. d_hat is taken over the losses between two "
    "hypotheses, and lambda* is at least the infimum of E_S loss(f_S, h) + E_T loss(h, f_T)."
)
THEOREM_2 = Statement(
    name="report-theorem-2",
    title="Theorem 2 of the report",
    about="Target risk from the classifier distance of two samples",
    source=REPORT,
    quantity=TARGET_RISK,
    terms={"source risk": source_risk, **LEMMA_1.terms, "joint risk": lambda_star},
    assumptions=(BOUNDED_LOSS, _TRIANGLE, _UNLABELLED),
    erratum="W10",
)
THEOREM_2_PRINTED = as_printed(
    THEOREM_2,
    {"source risk": source_risk, **LEMMA_1_PRINTED.terms, "joint risk": lambda_star},
    PRINTED_LOSS,
    _TRIANGLE,
    _UNLABELLED,
)

STATEMENTS = (
    THEOREM_1,
    THEOREM_1_PRINTED,
    LIPSCHITZ,
    LIPSCHITZ_PRINTED,
    LEMMA_1,
    LEMMA_1_PRINTED,
    THEOREM_2,
    THEOREM_2_PRINTED,
)
