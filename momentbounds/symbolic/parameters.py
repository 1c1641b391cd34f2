"""The parameters that several statements share."""

from sympy import Eq, Piecewise

from momentbounds.core.validate import COUNT, PROBABILITY, UNIT_INTERVAL, Domain
from momentbounds.symbolic.symbols import Parameter, Trailing

#: The exact Legendre sums take seconds at this order.
MAX_ORDER = 100

m = Parameter("m", "highest moment order", Domain(2, MAX_ORDER, integer=True))
d = Parameter("d", "number of columns", COUNT)
k = Parameter("k", "rows in each sample", COUNT, sample_size=True)
vc = Parameter("vc", "VC dimension of the classifiers", COUNT, text="VC", latex=r"\mathrm{VC}")
delta = Parameter("delta", "probability that the bound fails", PROBABILITY, latex=r"\delta")

c = Parameter("c", "limit on sup|log p| of every marginal", latex=r"c_\infty")
c_r = Parameter("c_r", "limit on the L2 norm of the r-th derivative of log p", latex="c_r")
r = Parameter("r", "order of that derivative", m.domain, default=m)
#: The r of S11 to S15, which needs neither r >= 2 nor r <= m.
tail_r = Parameter("r", r.meaning, Domain(1, MAX_ORDER + 1, integer=True), default=m)
d_r = Parameter("d_r", "limit on the L2 norm of the r-th derivative of p", latex="d_r")
tau = Parameter(
    "tau",
    "limit on the KL divergence of each density from the product of its marginals",
    latex=r"\tau",
    default=Piecewise((0, Eq(d, 1))),
)
epsilon = Parameter("epsilon", "limit on each entropy gap, in nats", text="eps", latex=r"\epsilon")

gap = Trailing(
    "gap", "l1 norm of the Legendre moments' difference", text="|dmu|_1", latex=r"\|\Delta\mu\|_1"
)
gap_l2 = Trailing(
    "gap_l2",
    "l2 norm of the Legendre moments' difference",
    text="|dmu|_2",
    latex=r"\|\Delta\mu\|_2",
)
cmd = Trailing("cmd", "central moment discrepancy, with unit weights", latex=r"\mathrm{cmd}_m")

x = Trailing("x", "the distance that is known")
diameter = Parameter("diameter", "diameter of the space", text="diam", latex=r"\mathrm{diam}")

true_source_risk = Parameter(
    "source_risk", "risk on the source", UNIT_INTERVAL, text="risk_p", latex=r"R_p(f)"
)
source_risk = Parameter(
    "source_risk", "risk on the source sample", UNIT_INTERVAL, text="risk_p", latex=r"\hat R_p(f)"
)
lambda_star = Parameter(
    "lambda_star",
    "least sum of source and target risk in the class",
    Domain(0, 2),
    text="lambda*",
    latex=r"\lambda^*",
)
