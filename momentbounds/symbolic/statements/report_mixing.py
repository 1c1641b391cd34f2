"""Learning from labelled rows of both domains."""

from sympy import log

from momentbounds.core.validate import COUNT, PROBABILITY, UNIT_INTERVAL
from momentbounds.symbolic.parameters import delta, lambda_star
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.report_setting import (
    BOUNDED_LOSS,
    PRINTED_LOSS,
    REPORT,
    TARGET_RISK,
    alpha,
    as_printed,
    loss_range,
    m_source,
    m_target,
    rad_source,
    rad_target,
)
from momentbounds.symbolic.statements.report_transfer import LEMMA_1, LEMMA_1_PRINTED
from momentbounds.symbolic.symbols import Expr, Parameter, Root

best_risk = Parameter(
    "best_risk",
    "target risk of any one hypothesis h*, such as the best",
    UNIT_INTERVAL,
    text="risk_T(h*)",
    latex=r"\mathrm{risk}_T(h^*)",
)
shift = Parameter("shift", "classifier distance between the domains plus lambda*", latex="A")
labels = Parameter("m", "labelled rows in all", COUNT, sample_size=True)
beta = Parameter("beta", "one domain's share of the labelled rows", PROBABILITY)
rad_m = Parameter(
    "rad_m", "Rademacher complexity of the class on m rows", text="Rad_m", latex=r"\mathcal{R}_m"
)

_METRIC = "The loss is symmetric and obeys the triangle inequality, so it is not negative."
_PRINTED_TRIANGLE = "The loss obeys the triangle inequality."
_LABELLED = (
    "The labelled samples are independent and i.i.d., and alpha is fixed before they are seen. "
    "Rad_T and Rad_S are expected complexities of the classes loss(h, f_T) and loss(h, f_S)."
)
PRINTED_SPLIT = "beta m counts the target's labels in one place, and the source's in another."

EQ_2 = Statement(
    name="report-eq-2",
    title="Eq. 2 of the report",
    about="How far the weighted risk is from the target risk",
    source=REPORT,
    quantity=Quantity("|risk_alpha - risk_T|", r"|\mathrm{risk}_\alpha - \mathrm{risk}_T|"),
    terms={"shift": (1 - alpha) * shift},
    assumptions=("risk_alpha = alpha risk_T + (1 - alpha) risk_S.", _METRIC),
    erratum="W13",
)
EQ_2_PRINTED = as_printed(
    EQ_2, EQ_2.terms, "risk_alpha = alpha risk_S + (1 - alpha) risk_T.", _PRINTED_TRIANGLE
)

VARIANCE = alpha**2 / m_target + (1 - alpha) ** 2 / m_source
EQ_3 = Statement(
    name="report-eq-3",
    title="Eq. 3 of the report",
    about="Uniform deviation of the weighted empirical risk",
    source=REPORT,
    quantity=Quantity("sup|deviation|", r"\sup_h |\hat E_\alpha(h) - E_\alpha(h)|", trivial=2),
    terms={
        "target complexity": 2 * alpha * rad_target,
        "source complexity": (1 - alpha) * rad_source * 2,
        "labelled sampling": loss_range * Root(log(2 / delta) * VARIANCE / 2),
    },
    assumptions=(BOUNDED_LOSS, _LABELLED, "It holds with probability 1 - delta."),
    erratum="W11",
)
EQ_3_PRINTED = as_printed(
    EQ_3,
    {
        "complexity": 2 * rad_m,
        "labelled sampling": Root(
            log(2 / delta) / (2 * labels) * (alpha**2 / beta + (1 - alpha) ** 2 / (1 - beta))
        ),
    },
    PRINTED_LOSS,
    PRINTED_SPLIT,
)


def _minimiser_terms(deviation: Statement, distance: Statement) -> dict[str, Expr]:
    """The proof passes from the target risk to the weighted empirical risk and back."""
    shifts = {**distance.terms, "joint risk": lambda_star}
    return {
        "best risk": best_risk,
        **{name: 2 * term for name, term in deviation.terms.items()},
        **{name: (1 - alpha) * term * 2 for name, term in shifts.items()},
    }


MINIMISER = (
    "risk_T is that of a minimiser of alpha times the empirical target risk plus 1 - alpha times "
    "the empirical source risk. It holds with probability 1 - 2 delta."
)
THEOREM_3 = Statement(
    name="report-theorem-3",
    title="Theorem 3 of the report",
    about="Target risk after training on labels from both domains",
    source=REPORT,
    quantity=TARGET_RISK,
    terms=_minimiser_terms(EQ_3, LEMMA_1),
    assumptions=(
        MINIMISER,
        BOUNDED_LOSS,
        _METRIC,
        _LABELLED,
        "d_hat and lambda* are as in Theorem 2 of the report.",
    ),
    erratum="W11",
)
THEOREM_3_PRINTED = as_printed(
    THEOREM_3,
    _minimiser_terms(EQ_3_PRINTED, LEMMA_1_PRINTED),
    MINIMISER,
    PRINTED_LOSS,
    _PRINTED_TRIANGLE,
    PRINTED_SPLIT,
)

STATEMENTS = (
    EQ_2,
    EQ_2_PRINTED,
    EQ_3,
    EQ_3_PRINTED,
    THEOREM_3,
    THEOREM_3_PRINTED,
)
