"""The parameters and assumptions that the statements of the report share."""

from collections.abc import Mapping
from dataclasses import replace

from momentbounds.core.validate import COUNT, UNIT_INTERVAL, Domain
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.symbols import Expr, Parameter

REPORT = "F. Farnia, N. Shah and M. Rao, Learning from Different Domains"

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


def as_printed(repaired: Statement, terms: Mapping[str, Expr], *assumptions: str) -> Statement:
    """The false twin of a repaired statement."""
    return replace(
        repaired,
        name=f"{repaired.name}-printed",
        title=f"{repaired.title}, as printed",
        about=repaired.title,
        terms=terms,
        assumptions=assumptions,
        false_as_printed=True,
        aliases=tuple(f"{alias}-printed" for alias in repaired.aliases),
    )
