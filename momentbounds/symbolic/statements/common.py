"""What several statements share: a subject, sources, quantities and assumptions."""

from dataclasses import replace
from typing import Any

from momentbounds.symbolic.constants import h
from momentbounds.symbolic.parameters import k, m, r, tail_r, vc
from momentbounds.symbolic.record import Precondition, Quantity, Requirement
from momentbounds.symbolic.statement import Statement

THESIS = "W. Zellinger, Moment-Based Domain Adaptation: Learning Bounds and Algorithms"
OURS = "momentbounds (proof in its manual; not peer-reviewed)"

L1 = Quantity("L1(p, q)", r"\|p - q\|_{L^1}", trivial=2)
TV = Quantity("TV(p, q)", r"d_{\mathrm{TV}}(p, q)", trivial=1)
TARGET_RISK = Quantity("risk_q", "R_q(f)", trivial=1)

IN_CLASS = (
    "Definition 3.2: p and q are densities on the unit cube with joint entropy gaps of at most "
    "eps, and every marginal has sup|log p| <= (3m-6)/2 and an m-th derivative of log p with L2 "
    "norm at most 5^(m-4)."
)
SMOOTH = (
    "p and q are densities on the unit cube with joint entropy gaps of at most eps, and every "
    "marginal has sup|log p| <= c and an r-th derivative of log p with L2 norm at most c_r."
)
SMOOTHNESS_CONDITIONS = {
    "derivative order": Requirement(r, "<=", m),
    "smoothness": Requirement(h, "<=", 1),
}
SMOOTH_LOGS = (
    "p and q are densities on the unit cube, and every marginal has sup|log p| <= c and an r-th "
    "derivative of log p with L2 norm at most c_r."
)
DEPENDENCE = (
    "Each density is within a KL divergence of tau from the product of its marginals. So tau is 0 "
    "for one column or independent ones; moments of single columns cannot show it."
)
TAIL_CONDITIONS = {"derivative order": Precondition(tail_r, "<=", m + 1)}
#: Below this the closed form of Lemma 2.2 no longer bounds the growth function.
ENOUGH_FOR_VC = {"VC sample size": Requirement(k, ">=", vc)}


class Subject(list[Statement]):
    """The statements on one subject, in reading order, and the paper that most come from."""

    def __init__(self, source: str) -> None:
        self.source = source

    def add(self, name: str, /, like: Statement | None = None, **fields: Any) -> Statement:
        """A new statement, or a variant of `like`. "lemma-3.2" has the title "Lemma 3.2"."""
        if like is None:
            title = name.capitalize().replace("Eq-", "Eq. ").replace("-", " ")
            self.append(Statement(name=name, **{"title": title, "source": self.source, **fields}))
        else:
            self.append(replace(like, name=name, **fields))
        return self[-1]
