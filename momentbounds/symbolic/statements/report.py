"""The statements of the report, as printed and as repaired."""

from collections.abc import Mapping

from sympy import Dummy, Max, Min, Poly, ceiling, log, pi, sqrt

from momentbounds.core.validate import COUNT, POSITIVE, PROBABILITY, UNIT_INTERVAL, Domain
from momentbounds.symbolic.parameters import d, delta, lambda_star
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import Subject
from momentbounds.symbolic.symbols import Constant, Expr, Parameter, Root, Summed, Trailing

_DERIVED = "momentbounds, from the repaired Theorem 3 of the report (not peer-reviewed)"
REPORT = "F. Farnia, N. Shah and M. Rao, Learning from Different Domains"

TRANSFER = Subject(REPORT)
MIXING = Subject(REPORT)
WEIGHTS = Subject(_DERIVED)
LINEAR = Subject(REPORT)

TARGET_RISK = Quantity("risk_T", r"\mathrm{risk}_T", trivial=1)
BOUNDED_LOSS = (
    "The loss lies in an interval of length R inside [-1, 1]: R = 1 for a loss in [0, 1]."
)
PRINTED_LOSS = "|loss| <= 1."

loss_range = Parameter(
    "loss_range", "length of the loss's range", Domain(0, 2, open_low=True), text="R", latex="R"
)
n = Parameter("n", "unlabelled rows from each domain", COUNT, sample_size=True)
d_hat = Parameter(
    "d_hat",
    "supremum of the mean difference between the unlabelled samples",
    Domain(0, 2),
    latex=r"\hat d",
)
alpha = Parameter("alpha", "weight of the target's labelled rows", UNIT_INTERVAL)
m_target = Parameter(
    "m_target", "labelled target rows", COUNT, text="m_T", latex="m_T", sample_size=True
)
m_source = Parameter(
    "m_source", "labelled source rows", COUNT, text="m_S", latex="m_S", sample_size=True
)
rad_target = Parameter(
    "rad_target",
    "Rademacher complexity of the losses on m_T target rows",
    text="Rad_T",
    latex=r"\mathcal{R}_T",
)
rad_source = Parameter(
    "rad_source",
    "Rademacher complexity of the losses on m_S source rows",
    text="Rad_S",
    latex=r"\mathcal{R}_S",
)
rad_n = Parameter(
    "rad_n",
    "Rademacher complexity of the class on n rows",
    text="Rad_n",
    latex=r"\mathcal{R}_n",
)


def _as_printed(
    subject: Subject, repaired: Statement, terms: Mapping[str, Expr], *assumptions: str
) -> Statement:
    """Adds the false twin of a repaired statement."""
    return subject.add(
        f"{repaired.name}-printed",
        like=repaired,
        title=f"{repaired.title}, as printed",
        about=repaired.title,
        terms=terms,
        assumptions=assumptions,
        false_as_printed=True,
        aliases=tuple(f"{alias}-printed" for alias in repaired.aliases),
    )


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

THEOREM_1 = TRANSFER.add(
    "report-theorem-1",
    title="Theorem 1 of the report",
    about="Target risk from total variation and label disagreement",
    quantity=TARGET_RISK,
    terms={
        "source risk": source_risk,
        "labels": loss_range * disagreement,
        "inputs": loss_range * tv,
    },
    assumptions=(BOUNDED_LOSS, "Each domain labels its points by a function, f_S or f_T."),
    erratum="W9",
)
THEOREM_1_PRINTED = _as_printed(
    TRANSFER,
    THEOREM_1,
    {"source risk": source_risk, "labels": disagreement, "inputs": 2 * tv},
    PRINTED_LOSS,
)

_LIPSCHITZ = (
    "The loss is L-Lipschitz in the label, and two labels count as different where "
    "|f_S - f_T| >= tolerance/L."
)
LIPSCHITZ = TRANSFER.add(
    "report-theorem-1-lipschitz",
    title="Theorem 1 of the report for real labels",
    about="The same for real labels and a Lipschitz loss",
    quantity=TARGET_RISK,
    terms={**THEOREM_1.terms, "tolerance": tolerance},
    assumptions=(*THEOREM_1.assumptions, _LIPSCHITZ),
    erratum="W9",
)
_as_printed(
    TRANSFER,
    LIPSCHITZ,
    {**THEOREM_1_PRINTED.terms, "tolerance": tolerance},
    PRINTED_LOSS,
    _LIPSCHITZ,
)

_UNLABELLED = (
    "It holds with probability 1 - delta over two independent i.i.d. samples of n rows. d_hat is "
    "the supremum over the whole class: a trained classifier gives only a lower estimate of it."
)
# Hoeffding's inequality at the function that attains d, so no complexity term is needed.
LEMMA_1 = TRANSFER.add(
    "report-lemma-1",
    title="Lemma 1 of the report",
    about="The classifier distance from its value on two samples",
    quantity=Quantity("d_G", r"d_{\mathcal{G}}", trivial=2),
    terms={"sample distance": d_hat, "unlabelled sampling": loss_range * Root(log(1 / delta) / n)},
    assumptions=("Each function in G has a range of length at most R.", _UNLABELLED),
    erratum="W10",
)
LEMMA_1_PRINTED = _as_printed(
    TRANSFER,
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
THEOREM_2 = TRANSFER.add(
    "report-theorem-2",
    title="Theorem 2 of the report",
    about="Target risk from the classifier distance of two samples",
    quantity=TARGET_RISK,
    terms={"source risk": source_risk, **LEMMA_1.terms, "joint risk": lambda_star},
    assumptions=(BOUNDED_LOSS, _TRIANGLE, _UNLABELLED),
    erratum="W10",
)
_as_printed(
    TRANSFER,
    THEOREM_2,
    {"source risk": source_risk, **LEMMA_1_PRINTED.terms, "joint risk": lambda_star},
    PRINTED_LOSS,
    _TRIANGLE,
    _UNLABELLED,
)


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

EQ_2 = MIXING.add(
    "report-eq-2",
    title="Eq. 2 of the report",
    about="How far the weighted risk is from the target risk",
    quantity=Quantity("|risk_alpha - risk_T|", r"|\mathrm{risk}_\alpha - \mathrm{risk}_T|"),
    terms={"shift": (1 - alpha) * shift},
    assumptions=("risk_alpha = alpha risk_T + (1 - alpha) risk_S.", _METRIC),
    erratum="W13",
)
_as_printed(
    MIXING, EQ_2, EQ_2.terms, "risk_alpha = alpha risk_S + (1 - alpha) risk_T.", _PRINTED_TRIANGLE
)

VARIANCE = alpha**2 / m_target + (1 - alpha) ** 2 / m_source
EQ_3 = MIXING.add(
    "report-eq-3",
    title="Eq. 3 of the report",
    about="Uniform deviation of the weighted empirical risk",
    quantity=Quantity("sup|deviation|", r"\sup_h |\hat E_\alpha(h) - E_\alpha(h)|", trivial=2),
    terms={
        "target complexity": 2 * alpha * rad_target,
        "source complexity": (1 - alpha) * rad_source * 2,
        "labelled sampling": loss_range * Root(log(2 / delta) * VARIANCE / 2),
    },
    assumptions=(BOUNDED_LOSS, _LABELLED, "It holds with probability 1 - delta."),
    erratum="W11",
)
EQ_3_PRINTED = _as_printed(
    MIXING,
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
THEOREM_3 = MIXING.add(
    "report-theorem-3",
    title="Theorem 3 of the report",
    about="Target risk after training on labels from both domains",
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
THEOREM_3_PRINTED = _as_printed(
    MIXING,
    THEOREM_3,
    _minimiser_terms(EQ_3_PRINTED, LEMMA_1_PRINTED),
    MINIMISER,
    PRINTED_LOSS,
    _PRINTED_TRIANGLE,
    PRINTED_SPLIT,
)


# Half of Theorem 3's excess risk is _STRAIGHT + spread * sqrt(VARIANCE), convex in alpha.
_STRAIGHT = EQ_3.terms["target complexity"] + EQ_3.terms["source complexity"] + EQ_2.terms["shift"]
# The weight does not depend on the loss's unit, so the range need not lie inside [-1, 1].
_any_range = Parameter("loss_range", loss_range.meaning, POSITIVE, text="R", latex="R")
spread = Constant("c", _any_range * Root(log(2 / delta) / 2), side="nearest")
source_cost = Constant("K", -_STRAIGHT.diff(alpha), side="nearest")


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


_OF_THE_BOUND = (
    "It concerns the bound of the repaired Theorem 3 of the report, not the risk itself. There "
    "shift is d_hat + R sqrt(log(1/delta)/n) + lambda*."
)
WEIGHTS.add(
    "report-best-alpha",
    title="The best mixing weight",
    about="The target's weight that minimises Theorem 3",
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
    slope = (_STRAIGHT + spread * sqrt(VARIANCE)).diff(alpha).subs(alpha, 1)
    rate, offset = Poly(slope.subs({rad_target: complexity * x, m_target: x**-2}), x).all_coeffs()
    return ceiling(rate**2 / (-offset) ** 2)


WEIGHTS.add(
    "report-enough-target-labels",
    title="Enough target labels",
    about="Target labels from which Theorem 3 drops the source",
    quantity=Quantity("least m_T with best alpha 1", r"\min\{m_T : \alpha^* = 1\}"),
    terms={"target labels": _enough_target_labels()},
    assumptions=(_OF_THE_BOUND, "Rad_T = complexity/sqrt(m_T) at every m_T."),
)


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
JOINT_RISK = LINEAR.add(
    "report-example-lambda",
    title="The joint risk in the report's example",
    about="lambda* for linear labels on Gaussian inputs",
    quantity=Quantity(lambda_star.text, lambda_star.tex),
    terms={"joint risk": distance / Root(2 * pi * d)},
    assumptions=(_GAUSSIAN, "The loss is |w'x - y|/B, which gives equality, or that clipped at 1."),
    erratum="W14",
)
JOINT_RISK_PRINTED = _as_printed(
    LINEAR, JOINT_RISK, {"joint risk": distance / (3 * Root(d))}, _GAUSSIAN, _UNCLIPPED
)

# The clipped loss is 1-Lipschitz, so its complexity is at most B_w sqrt(E|x|^2/m)/B.
_LINEAR_CLASS = {
    rad_source: radius / Root(m_source),
    rad_target: radius / (2 * Root(m_target)),
    loss_range: 1,
    lambda_star: JOINT_RISK.terms["joint risk"],
}
EXAMPLE = LINEAR.add(
    "report-example",
    title="The report's linear example",
    about="Theorem 3 for linear labels on Gaussian inputs",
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
_as_printed(
    LINEAR,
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

RIDGE_BIAS = LINEAR.add(
    "report-eq-5",
    title="Eq. 5 of the report",
    about="Squared bias of ridge regression",
    quantity=Quantity("bias^2", r"\mathrm{Bias}^2", relation="="),
    terms={"squared bias": _SUMMED_BIAS / rows},
    assumptions=(_RIDGE,),
    erratum="W15",
    aliases=("report-ridge-bias",),
)
_as_printed(LINEAR, RIDGE_BIAS, {"squared bias": _SUMMED_BIAS}, _RIDGE)

LINEAR.add(
    "report-eq-6",
    title="Eq. 6 of the report",
    about="Variance of ridge regression",
    quantity=Quantity("variance", r"\mathrm{Var}", relation="="),
    terms={"variance": sigma**2 / rows * Summed(eigenvalues**2 / (eigenvalues + penalty) ** 2)},
    assumptions=(_RIDGE,),
    aliases=("report-ridge-variance",),
)
