"""The report's linear models: the example of its Section 2.3, and ridge regression."""

from sympy import log, pi

from momentbounds.core.validate import COUNT, UNIT_INTERVAL, Domain
from momentbounds.symbolic.parameters import d, delta, lambda_star
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.report_mixing import (
    MINIMISER,
    PRINTED_SPLIT,
    THEOREM_3,
    THEOREM_3_PRINTED,
    best_risk,
    labels,
)
from momentbounds.symbolic.statements.report_setting import (
    REPORT,
    TARGET_RISK,
    alpha,
    as_printed,
    d_hat,
    loss_range,
    m_source,
    m_target,
    n,
    rad_source,
    rad_target,
)
from momentbounds.symbolic.symbols import Parameter, Root, Summed

radius = Parameter(
    "radius", "limit on the norm of the weights", Domain(0, 0.5), text="B_w", latex="B_w"
)
distance = Parameter(
    "distance", "|w_S - w_T|, between the true weights", UNIT_INTERVAL, text="D", latex="D"
)

_GAUSSIAN = (
    "Hypotheses and true labels are w'x with |w| <= B_w. The inputs are N(0, B^2/d I) on the "
    "source and N(0, B^2/(4d) I) on the target."
)
_UNCLIPPED = "The loss is |w'x - y|/B."

# The infimum is at w = w_S, since the target's inputs are the narrower.
JOINT_RISK = Statement(
    name="report-example-lambda",
    title="The joint risk in the report's example",
    about="lambda* for linear labels on Gaussian inputs",
    source=REPORT,
    quantity=Quantity(lambda_star.text, lambda_star.tex),
    terms={"joint risk": distance / Root(2 * pi * d)},
    assumptions=(_GAUSSIAN, "The loss is |w'x - y|/B, which gives equality, or that clipped at 1."),
    erratum="W14",
)
JOINT_RISK_PRINTED = as_printed(
    JOINT_RISK, {"joint risk": distance / (3 * Root(d))}, _GAUSSIAN, _UNCLIPPED
)

# The clipped loss is 1-Lipschitz, so its complexity is at most B_w sqrt(E|x|^2/m)/B.
_LINEAR_CLASS = {
    rad_source: radius / Root(m_source),
    rad_target: radius / (2 * Root(m_target)),
    loss_range: 1,
    lambda_star: JOINT_RISK.terms["joint risk"],
}
EXAMPLE = Statement(
    name="report-example",
    title="The report's linear example",
    about="Theorem 3 for linear labels on Gaussian inputs",
    source=REPORT,
    quantity=TARGET_RISK,
    terms={
        name: term.xreplace(_LINEAR_CLASS)
        for name, term in THEOREM_3.terms.items()
        if term != best_risk  # h* = w_T has no target risk
    },
    conditions={"weights in the class": Requirement(distance, "<=", 2 * radius)},
    assumptions=(
        _GAUSSIAN,
        "The loss is min(1, |w'x - y|/B), alpha is fixed in advance, and d_hat is as in Theorem 2 "
        "of the report.",
        MINIMISER,
    ),
    erratum="W14",
    aliases=("report-example-2.3",),
)
EXAMPLE_PRINTED = as_printed(
    EXAMPLE,
    {
        "best risk": best_risk,
        "complexity": 4 * radius / Root(labels),
        "labelled sampling": THEOREM_3_PRINTED.terms["labelled sampling"],
        "sample distance": (1 - alpha) * d_hat * 2,
        "unlabelled complexity": (1 - alpha) * radius / Root(n) * 4,
        "unlabelled sampling": (1 - alpha) * Root(log(2 / delta) / (2 * n)) * 2,
        "joint risk": (1 - alpha) * JOINT_RISK_PRINTED.terms["joint risk"] * 2,
    },
    _GAUSSIAN,
    _UNCLIPPED,
    MINIMISER,
    PRINTED_SPLIT,
)

eigenvalues = Parameter(
    "eigenvalues", "eigenvalues of X'X", text="tau_i", latex=r"\tau_i", listed=True
)
coefficients = Parameter(
    "coefficients",
    "true coefficients in the eigenbasis of X'X",
    Domain(),
    text="g_i",
    latex="g_i",
    listed=True,
)
penalty = Parameter("penalty", "weight of the ridge penalty", text="lambda", latex=r"\lambda")
sigma = Parameter("sigma", "standard deviation of the noise")
rows = Parameter("n", "rows of X", COUNT)

_RIDGE = (
    "y = Xg + noise, with X fixed and independent centred noise of equal variance. The estimate "
    "minimises |Xb - y|^2 + lambda |b|^2, and its error is |Xb - Xg|^2/n."
)
_SUMMED_BIAS = Summed(eigenvalues * penalty**2 * coefficients**2 / (eigenvalues + penalty) ** 2)

RIDGE_BIAS = Statement(
    name="report-eq-5",
    title="Eq. 5 of the report",
    about="Squared bias of ridge regression",
    source=REPORT,
    quantity=Quantity("bias^2", r"\mathrm{Bias}^2", relation="="),
    terms={"squared bias": _SUMMED_BIAS / rows},
    assumptions=(_RIDGE,),
    erratum="W15",
    aliases=("report-ridge-bias",),
)
RIDGE_BIAS_PRINTED = as_printed(RIDGE_BIAS, {"squared bias": _SUMMED_BIAS}, _RIDGE)

RIDGE_VARIANCE = Statement(
    name="report-eq-6",
    title="Eq. 6 of the report",
    about="Variance of ridge regression",
    source=REPORT,
    quantity=Quantity("variance", r"\mathrm{Var}", relation="="),
    terms={"variance": sigma**2 / rows * Summed(eigenvalues**2 / (eigenvalues + penalty) ** 2)},
    assumptions=(_RIDGE,),
    aliases=("report-ridge-variance",),
)

STATEMENTS = (
    JOINT_RISK,
    JOINT_RISK_PRINTED,
    EXAMPLE,
    EXAMPLE_PRINTED,
    RIDGE_BIAS,
    RIDGE_BIAS_PRINTED,
    RIDGE_VARIANCE,
)
