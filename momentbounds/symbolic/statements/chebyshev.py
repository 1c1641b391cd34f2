"""S5: the Wasserstein distance from the means of the Chebyshev polynomials."""

from momentbounds.symbolic.edge_constants import favard_step
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.record import Quantity
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import OURS
from momentbounds.symbolic.symbols import Trailing

chebyshev_gap = Trailing(
    "chebyshev_gap",
    "l2 norm of the weighted Chebyshev gaps w_j dT_j",
    text="|w dT|_2",
    latex=r"\|w\,\Delta T\|_2",
)

S5 = Statement(
    name="s5",
    title="S5",
    about="Wasserstein metric from Chebyshev moments, with no smoothness",
    source=OURS,
    quantity=Quantity("wasserstein", r"d_{\mathrm{W}}", trivial=1),
    terms={"higher orders": favard_step(m), "moment gap": chebyshev_gap / 2},
    assumptions=(
        "p and q are distributions or samples on [0, 1]. For j = 1 to m, dT_j is the difference of "
        "their means of the Chebyshev polynomial T_j(2x - 1), and w_j = a cot(j a) with "
        "a = pi/(2(m+1)).",
    ),
)
