"""What the relation graph is made of: metrics, side conditions and the record of an edge."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import latex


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
    def latex(self) -> str:
        return latex(self.function)

    @cached_property
    def statement(self) -> Statement:
        metric = METRICS[self.bounded]
        return Statement(
            name=f"{self.bounded}-by-{self.by}",
            title=self.source,
            source=self.source,
            quantity=Quantity(self.bounded, f"d_{{{metric.latex}}}", metric.largest),
            terms={self.by: self.function},
            conditions=self.conditions,
            assumptions=tuple(NEEDS[need].text for need in self.needs),
        )
