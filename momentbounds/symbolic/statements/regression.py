"""The thesis's chapter 5: the bounds that motivate its two methods for regression."""

from momentbounds.core.validate import COUNT, UNIT_INTERVAL
from momentbounds.symbolic.parameters import epsilon, lambda_star, true_source_risk
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import TARGET_RISK, THESIS
from momentbounds.symbolic.symbols import Parameter, Root, Trailing

_t = Parameter("t", "length of each time series", COUNT)
_source_error = Parameter(
    "source_error", "mean of the errors on the sources", text="err_p", latex=r"\bar E_p(f)"
)
_tv = Trailing(
    "tv",
    "mean total variation distance from a source to the target",
    UNIT_INTERVAL,
    text="TV",
    latex=r"\bar d_{\mathrm{TV}}",
)
_kl = Trailing(
    "kl",
    "KL divergence of the two normal approximations",
    text="KL(N_p, N_q)",
    latex=r"d_{\mathrm{KL}}(\mathcal{N}_p, \mathcal{N}_q)",
)

THEOREM_5_1 = Statement(
    name="theorem-5.1",
    title="Theorem 5.1",
    about="Target error on time series from several sources",
    source=THESIS,
    quantity=Quantity("err_q", "E_q(f)"),
    terms={"source error": _source_error, "distance": 2 * Root(_t) * _tv},
    assumptions=(
        "All domains share one labelling function l. Both f and l have values in [0, 1]^t, and an "
        "error is the expected Euclidean norm of f - l, so it never exceeds sqrt(t).",
    ),
    aliases=("eq-5.2",),
)

THEOREM_5_2 = Statement(
    name="theorem-5.2",
    title="Theorem 5.2",
    about="Target risk from the KL of two normal approximations",
    source=THESIS,
    quantity=TARGET_RISK,
    terms={
        "source risk": true_source_risk,
        "divergence": Root(2 * _kl),
        "joint risk": lambda_star,
        "entropy gap": Root(8 * epsilon),
    },
    assumptions=(
        "The features have densities p and q, and N_p and N_q are the normal densities with their "
        "true means and covariances. Labels and predictions lie in [0, 1], with absolute loss.",
        "eps bounds KL(p, N_p) and KL(q, N_q). The printed order of the arguments is valid too, "
        "but gives infinity on a bounded support.",
    ),
    erratum="G7",
    aliases=("eq-5.12",),
)

STATEMENTS = (THEOREM_5_1, THEOREM_5_2)
