"""The relation graph: metrics, side conditions, and the inequalities between the metrics."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import sympy
from sympy import Rational, exp, log

from momentbounds.core.validate import POSITIVE
from momentbounds.symbolic import zolotarev
from momentbounds.symbolic.constants import C_m, F_m, J_m, K_m, R_m, S_m, V_m
from momentbounds.symbolic.parameters import cmd, d, diameter, gap, gap_l2, m, r, x
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import densities
from momentbounds.symbolic.statements import densities as chebyshev
from momentbounds.symbolic.symbols import Expr, Parameter, Root
from momentbounds.symbolic.typeset import latex

__all__ = ["METRICS", "NEEDS", "RELATIONS", "Relation"]


@dataclass(frozen=True)
class Metric:
    latex: str
    title: str
    group: Literal["cube", "line", "metric", "non-metric"]
    largest: float = 1


METRICS = {
    "moment": Metric(r"\mathrm{M}", "moment distance", "cube", math.inf),
    "cmd": Metric(r"\mathrm{CMD}", "central moment discrepancy", "cube", math.inf),
    "kolmogorov": Metric(r"\mathrm{K}", "Kolmogorov metric", "line"),
    "levy": Metric(r"\mathrm{L}", "Lévy metric", "line"),
    "zolotarev": Metric(r"\mathrm{Z}", "Zolotarev metric", "line"),
    "discrepancy": Metric(r"\mathrm{D}", "discrepancy", "metric"),
    "prokhorov": Metric(r"\mathrm{P}", "Prokhorov metric", "metric"),
    "wasserstein": Metric(r"\mathrm{W}", "Wasserstein metric", "metric", math.inf),
    "tv": Metric(r"\mathrm{TV}", "total variation distance", "metric"),
    # The float nearest to sqrt(2) lies above it.
    "hellinger": Metric(r"\mathrm{H}", "Hellinger distance", "metric", math.sqrt(2)),
    "separation": Metric(r"\mathrm{S}", "separation distance", "non-metric"),
    "kl": Metric(r"\mathrm{KL}", "Kullback-Leibler divergence", "non-metric", math.inf),
    "chi2": Metric(r"\chi^2", "chi-square distance", "non-metric", math.inf),
}


@dataclass(frozen=True)
class Need:
    """A side condition that no number can confirm, and the options that declare it."""

    text: str
    tag: str
    options: str


NEEDS = {
    "line": Need("the real line", "on the line", "`line=` or `support=`"),
    "cube": Need("the unit cube", "unit cube", "`support=` 0:1"),
    "bounded": Need("a bounded space", "bounded", "`diameter=` or `support=`"),
    "finite": Need("a finite space", "finite", "`min_distance=`"),
    "countable": Need("a countable space", "countable", "`countable=`"),
    "dominated": Need("p dominated by q", "dominated", "`dominated=`"),
    "density": Need("a bounded density q", "bounded density", "`density_bound=`"),
    "growth": Need("q(B^eps) <= q(B) + phi(eps) on all Borel sets B", "growth", "no option"),
    "class": Need("(A1)-(A4) of Definition 3.2", "(A1)-(A4)", "`in_class=`"),
    "smooth": Need("entropy gaps <= eps and limits c, c_r on log p", "smooth", "`c=` and `c_r=`"),
}


@dataclass(frozen=True, eq=False)
class Relation:
    """bounded(p, q) <= function(by(p, q)), with a function that never falls as `x` grows."""

    bounded: str
    by: str
    function: Expr
    source: str
    needs: tuple[str, ...] = ()
    conditions: Mapping[str, Requirement] = field(default_factory=dict)
    origin: Literal["classical", "thesis", "ours"] = "classical"
    topic: Literal["moment", "cmd", "zolotarev"] | None = None

    @property
    def name(self) -> str:
        """Unique in the graph: later edges between the same two metrics add their source."""
        pair = f"{self.bounded}-by-{self.by}"
        first = next((e for e in RELATIONS if (e.bounded, e.by) == (self.bounded, self.by)), self)
        source = re.sub(r"[ ,]+", "-", self.source.lower())
        return pair if first.source == self.source else f"{pair}-{source}"

    @property
    def latex(self) -> str:
        return latex(self.function)

    @cached_property
    def statement(self) -> Statement:
        metric = METRICS[self.bounded]
        return Statement(
            name=self.name,
            title=self.source,
            source=self.source,
            quantity=Quantity(self.bounded, f"d_{{{metric.latex}}}", metric.largest),
            terms={self.by: self.function},
            conditions=self.conditions,
            assumptions=tuple(NEEDS[need].text for need in self.needs),
        )


min_distance = Parameter(
    "min_distance", "least distance between two points", POSITIVE, text="d_min", latex=r"d_{\min}"
)
density_bound = Parameter(
    "density_bound", "limit on the density q", POSITIVE, text="sup_q", latex=r"\sup q"
)
phi = sympy.Function("phi")


def _tv_edge(
    by: Literal["moment", "cmd"], theorem: Statement, need: str, origin: Literal["thesis", "ours"]
) -> Relation:
    """A statement on densities as an edge. The l1 moment distance bounds the l2 norm."""
    known = {gap: x, gap_l2: x, cmd: x}
    scale = Rational(1, theorem.quantity.trivial)  # TV is half of L1
    return Relation(
        "tv",
        by,
        sympy.Add(*(scale * term.xreplace(known) for term in theorem.terms.values())),
        theorem.title,
        ("cube", need),
        {
            name: Requirement(each.left.xreplace(known), each.relation, each.right)
            for name, each in theorem.conditions.items()
            if each.left != r  # a chain keeps r = m
        },
        origin,
        by,
    )


_INTERVAL = ("line", "cube")
_SMALL_LEVY = {"Levy threshold": Requirement(x, "<=", zolotarev.M_L)}
_S5 = sympy.Add(*chebyshev.S5.terms.values()).xreplace({chebyshev.chebyshev_gap: F_m * x})

RELATIONS = (
    Relation("tv", "kl", Root(x / 2), "Theorem 2.2"),
    Relation("tv", "hellinger", x, "Theorem 2.2"),
    Relation("hellinger", "tv", Root(2 * x), "Theorem 2.2"),
    Relation("hellinger", "kl", Root(x), "Theorem 2.2"),
    Relation("kl", "chi2", log(1 + x), "Theorem 2.2"),
    Relation("hellinger", "chi2", Root(2) * x ** Rational(1, 4), "Theorem 2.2"),
    Relation("tv", "chi2", Root(x) / 2, "Theorem 2.2", ("dominated",)),
    Relation("tv", "separation", x, "Figure 2.1", ("countable",)),
    Relation("prokhorov", "wasserstein", Root(x), "Theorem 2.3"),
    Relation("wasserstein", "prokhorov", (diameter + 1) * x, "Theorem 2.3", ("bounded",)),
    Relation("discrepancy", "tv", x, "Theorem 2.3"),
    Relation("prokhorov", "tv", x, "Theorem 2.3"),
    Relation("wasserstein", "tv", diameter * x, "Theorem 2.3", ("bounded",)),
    Relation("discrepancy", "prokhorov", x + phi(x), "Theorem 2.3", ("growth",)),
    # The proof widens only intervals and their complements, each at two ends.
    Relation(
        "discrepancy",
        "prokhorov",
        (1 + 2 * density_bound) * x,
        "Theorem 2.3, on intervals",
        ("line", "density"),
    ),
    Relation("tv", "wasserstein", x / min_distance, "Theorem 2.3", ("finite",)),
    Relation("kolmogorov", "discrepancy", x, "Theorem 2.4", ("line",)),
    Relation("discrepancy", "kolmogorov", 2 * x, "Theorem 2.4", ("line",)),
    Relation("levy", "prokhorov", x, "Theorem 2.4", ("line",)),
    Relation("levy", "kolmogorov", x, "Theorem 2.4", ("line",)),
    Relation("kolmogorov", "levy", (1 + density_bound) * x, "Theorem 2.4", ("line", "density")),
    Relation(
        "zolotarev",
        "levy",
        zolotarev.LEMMA_3_4,
        "Lemma 3.4",
        ("line", "bounded"),
        {},
        "thesis",
        "zolotarev",
    ),
    Relation(
        "moment",
        "levy",
        zolotarev.LEMMA_3_1,
        "Lemma 3.1",
        _INTERVAL,
        _SMALL_LEVY,
        "thesis",
        "moment",
    ),
    Relation(
        "cmd",
        "levy",
        zolotarev.COROLLARY_4_1,
        "Corollary 4.1",
        _INTERVAL,
        _SMALL_LEVY,
        "thesis",
        "cmd",
    ),
    _tv_edge("moment", densities.THEOREM_3_1, "class", "thesis"),
    _tv_edge("cmd", densities.COROLLARY_4_2, "class", "thesis"),
    _tv_edge("moment", densities.S1, "smooth", "ours"),
    _tv_edge("cmd", densities.S2, "smooth", "ours"),
    Relation("moment", "cmd", Root(d * m) * K_m * x, "S2", ("cube",), origin="ours"),
    Relation("wasserstein", "levy", (diameter + 1) * x, "S3", ("line", "bounded"), origin="ours"),
    Relation("moment", "wasserstein", S_m * x, "S3", _INTERVAL, origin="ours"),
    Relation("cmd", "wasserstein", (m**2 + m - 1) * x, "S3", _INTERVAL, origin="ours"),
    Relation("wasserstein", "moment", _S5, "S5", _INTERVAL, origin="ours"),
    _tv_edge("moment", densities.S6_MOMENT, "smooth", "ours"),
    Relation("cmd", "wasserstein", m * (m + 1) * x / 2, "S7", _INTERVAL, origin="ours"),
    Relation("moment", "levy", (S_m + V_m) * x, "S7", _INTERVAL, origin="ours"),
    Relation("zolotarev", "wasserstein", Root(x / 2), "S7", ("line",), origin="ours"),
    Relation("zolotarev", "tv", x, "S7", ("line",), origin="ours"),
    Relation("wasserstein", "kolmogorov", diameter * x, "S7", ("line", "bounded"), origin="ours"),
    Relation(
        "kolmogorov",
        "wasserstein",
        Root(2 * density_bound * x),
        "S7",
        ("line", "density"),
        origin="ours",
    ),
    Relation("tv", "kl", Root(1 - exp(-x)), "S7", origin="ours"),  # Bretagnolle and Huber
    Relation("hellinger", "kl", Root(2 - 2 * exp(-x / 2)), "S7", origin="ours"),
    Relation("moment", "tv", d * R_m * x, "S7", ("cube",), origin="ours"),
    Relation("moment", "cmd", Root(d) * J_m * x, "S7", ("cube",), origin="ours"),
    Relation("moment", "cmd", Root(d) * C_m * x, "S8", ("cube",), origin="ours"),
    _tv_edge("cmd", densities.S8_TV, "smooth", "ours"),
    Relation("cmd", "levy", 2 * m * x, "S9", _INTERVAL, origin="ours"),
)
