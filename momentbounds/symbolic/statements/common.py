"""Sources, quantities and assumptions that several statements share."""

from momentbounds.symbolic.constants import h
from momentbounds.symbolic.parameters import k, m, r, vc
from momentbounds.symbolic.record import Quantity, Requirement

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
#: Below this the closed form of Lemma 2.2 no longer bounds the growth function.
ENOUGH_FOR_VC = {"VC sample size": Requirement(k, ">=", vc)}
