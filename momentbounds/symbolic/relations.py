"""The relation graph: metrics, side conditions, and the inequalities as edges and as records."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import sympy
from sympy import Rational, exp, log

from momentbounds.core.validate import COUNT, POSITIVE, UNIT_INTERVAL, Domain
from momentbounds.symbolic.constants import (
    DENSITY_TAIL,
    TAIL_SUP,
    C_m,
    F_m,
    J_m,
    K_m,
    N_m,
    R_m,
    S_m,
    V_m,
)
from momentbounds.symbolic.parameters import (
    cmd,
    d,
    diameter,
    epsilon,
    gap,
    gap_l2,
    m,
    r,
    tail_r,
    tau,
    x,
)
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import densities
from momentbounds.symbolic.statements.common import L1, OURS, THESIS, TV
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    Root,
    Trailing,
    outside_constants,
    parameters_in,
)
from momentbounds.symbolic.zolotarev import COROLLARY_4_1, LEMMA_3_1, LEMMA_3_4, M_L, c_z


@dataclass(frozen=True)
class Metric:
    latex: str
    title: str
    group: Literal["cube", "line", "metric", "non-metric"]
    largest: float = 1

    @property
    def symbol(self) -> str:
        return f"d_{{{self.latex}}}"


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
    "smooth": Need("limits c, c_r on log p and log q", "smooth", "`c=` and `c_r=`"),
    "derivative": Need("a limit d_r on a derivative of p and q", "smooth density", "`d_r=`"),
    "entropy": Need("entropy gaps <= eps", "entropy gap", "`epsilon=`"),
    "dependence": Need("dependence between columns <= tau", "dependence", "`tau=`, or `d=` 1"),
    "independent": Need("independent columns", "independent", "`tau=` 0, or `d=` 1"),
}
#: The needs that only densities on the unit cube meet, and those that one column always meets.
SMOOTHNESS = frozenset({"class", "smooth", "derivative"})
ONE_COLUMN = frozenset({"dependence", "independent"})


@dataclass(frozen=True, eq=False)
class Relation:
    """bounded(p, q) <= function(by(p, q)), with a function that never falls as `x` grows."""

    bounded: str
    by: str
    function: Expr
    source: str
    needs: tuple[str, ...] = ()
    conditions: Mapping[str, Requirement] = field(default_factory=dict)

    @property
    def origin(self) -> Literal["classical", "thesis", "ours"]:
        """The thesis's chapter 2 only surveys known results."""
        if self.source.startswith("S"):
            return "ours"
        return "classical" if " 2." in self.source else "thesis"

    @property
    def topic(self) -> str | None:
        """Which of the metrics that the thesis adds to the classical graph this edge touches."""
        ends = self.bounded, self.by
        return next((name for name in ("cmd", "moment", "zolotarev") if name in ends), None)

    @property
    def name(self) -> str:
        """Unique in the graph: later edges between the same two metrics add their source."""
        pair = f"{self.bounded}-by-{self.by}"
        first = next((e for e in RELATIONS if (e.bounded, e.by) == (self.bounded, self.by)), self)
        source = re.sub(r"[ ,]+", "-", self.source.lower())
        return pair if first.source == self.source else f"{pair}-{source}"

    def at_r_equal_m(self) -> "Relation":
        """The same without its conditions on r, which r = m always meets."""
        kept = {name: c for name, c in self.conditions.items() if c.left not in (r, tail_r)}
        return replace(self, conditions=kept)

    def in_one_column(self) -> "Relation":
        """The same at d = 1, with its constants still named."""
        function = self.function
        for rule in {d: 1, tau: 0}, {Root(0): 0, Root(1): 1}:
            function = outside_constants(function, rule)
        # Each entry of a minimum is a bound. S11's second is the smaller one, since s >= 1.
        function = function.replace(sympy.Min, lambda *entries: max(entries, key=sympy.count_ops))
        needs = tuple(need for need in self.needs if need not in ONE_COLUMN)
        return replace(self, function=function, needs=needs)

    @cached_property
    def statement(self) -> Statement:
        metric = METRICS[self.bounded]
        return Statement(
            name=self.name,
            title=self.source,
            source=self.source,
            quantity=Quantity(self.bounded, metric.symbol, metric.largest),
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


def _density_edge(
    by: str, theorem: Statement, *needs: str, given: Mapping[Expr, Expr] | None = None
) -> Relation:
    """A statement on densities as an edge to TV or KL. `given` replaces some of its symbols."""
    # The l1 moment distance bounds the l2 norm, and so does S8's multiple of the CMD.
    known = {gap: x, gap_l2: N_m * x if by == "cmd" else x, cmd: x, **(given or {})}
    scale = Rational(1, 2) if theorem.quantity == L1 else 1  # TV is half of L1
    function = sympy.Add(*(scale * term.xreplace(known) for term in theorem.terms.values()))
    conditions = {name: c.xreplace(known) for name, c in theorem.conditions.items()}
    stated = (need for need, limit in _LIMITS.items() if limit in parameters_in(function))
    bounded = "tv" if theorem.quantity in (L1, TV) else "kl"
    return Relation(bounded, by, function, theorem.title, ("cube", *needs, *stated), conditions)


_LIMITS = {"entropy": epsilon, "dependence": tau}
# S11 and S12 use one name for two constants, which a chain or a figure must tell apart.
_S12_TAIL = {DENSITY_TAIL: Constant("Delta_p", DENSITY_TAIL.definition, latex=r"\Delta_p")}
# S14 supplies the eps of S6, whose gamma is another constant and whose r is 2 to m.
_TAIL_SUP = Constant("gamma_t", TAIL_SUP.xreplace({tail_r: r}), latex=r"\gamma_t")
_S14_GAP = sympy.Add(*densities.S14.terms.values()).xreplace({TAIL_SUP: _TAIL_SUP, tail_r: r})
_S14 = {epsilon: Constant("eps_m", _S14_GAP, latex=r"\epsilon_m")}
_INTERVAL = ("line", "cube")
_SMALL_LEVY = {"Levy threshold": Requirement(x, "<=", M_L)}
_S5 = sympy.Add(*densities.S5.terms.values()).xreplace({densities.chebyshev_gap: F_m * x})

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
    Relation("zolotarev", "levy", LEMMA_3_4, "Lemma 3.4", ("line", "bounded")),
    Relation("moment", "levy", LEMMA_3_1, "Lemma 3.1", _INTERVAL, _SMALL_LEVY),
    Relation("cmd", "levy", COROLLARY_4_1, "Corollary 4.1", _INTERVAL, _SMALL_LEVY),
    _density_edge("moment", densities.THEOREM_3_1, "class"),
    _density_edge("cmd", densities.COROLLARY_4_2, "class"),
    _density_edge("moment", densities.S1, "smooth"),
    _density_edge("cmd", densities.S2, "smooth"),
    Relation("moment", "cmd", Root(d * m) * K_m * x, "S2", ("cube",)),
    Relation("wasserstein", "levy", (diameter + 1) * x, "S3", ("line", "bounded")),
    Relation("moment", "wasserstein", S_m * x, "S3", _INTERVAL),
    Relation("cmd", "wasserstein", (m**2 + m - 1) * x, "S3", _INTERVAL),
    Relation("wasserstein", "moment", _S5, "S5", _INTERVAL),
    _density_edge("moment", densities.S6_MOMENT, "smooth"),
    Relation("cmd", "wasserstein", m * (m + 1) * x / 2, "S7", _INTERVAL),
    Relation("moment", "levy", (S_m + V_m) * x, "S7", _INTERVAL),
    Relation("zolotarev", "wasserstein", Root(x / 2), "S7", ("line",)),
    Relation("zolotarev", "tv", x, "S7", ("line",)),
    Relation("wasserstein", "kolmogorov", diameter * x, "S7", ("line", "bounded")),
    Relation("kolmogorov", "wasserstein", Root(2 * density_bound * x), "S7", ("line", "density")),
    Relation("tv", "kl", Root(1 - exp(-x)), "S7"),  # Bretagnolle and Huber
    Relation("hellinger", "kl", Root(2 - 2 * exp(-x / 2)), "S7"),
    Relation("moment", "tv", d * R_m * x, "S7", ("cube",)),
    Relation("moment", "cmd", Root(d) * J_m * x, "S7", ("cube",)),
    Relation("moment", "cmd", Root(d) * C_m * x, "S8", ("cube",)),
    _density_edge("cmd", densities.S8_TV, "smooth"),
    Relation("cmd", "levy", 2 * m * x, "S9", _INTERVAL),
    _density_edge("moment", densities.S11, "smooth"),
    _density_edge("cmd", densities.S11, "smooth"),
    _density_edge("moment", densities.S11_KL, "smooth", "independent"),
    _density_edge("moment", densities.S12, "derivative", given=_S12_TAIL),
    _density_edge("cmd", densities.S12, "derivative", given=_S12_TAIL),
    replace(_density_edge("moment", densities.S6_MOMENT, "smooth", given=_S14), source="S14"),
)

_FAMILIES = ("Theorem 2.2", "Theorem 2.3", "Theorem 2.3, on intervals", "Theorem 2.4", "S3")
_SINGLES = ("Lemma 3.1", "Lemma 3.4", "Corollary 4.1", "S9")

# A record takes numbers, so it asks for phi's value and not for the function.
_growth = Parameter(
    "phi", "value of phi at the Prokhorov distance", UNIT_INTERVAL, latex=r"\phi(d_{\mathrm{P}})"
)


def _record(edge: Relation, name: str, aliases: tuple[str, ...] = ()) -> Statement:
    """The edge as a record of the catalogue, where a reader finds it by its number."""
    bounded, by = METRICS[edge.bounded], METRICS[edge.by]
    known = Trailing(edge.by, by.title, Domain(0, by.largest), latex=by.symbol)
    renamed = {phi(x): _growth, x: known}
    return Statement(
        name=name,
        title=edge.source,
        about=f"{bounded.title[0].upper()}{bounded.title[1:]} from the {by.title}",
        source=OURS if edge.origin == "ours" else THESIS,
        quantity=edge.statement.quantity,
        terms={"distance": edge.function.xreplace(renamed)},
        conditions={label: each.xreplace(renamed) for label, each in edge.conditions.items()},
        assumptions=(
            "p and q are probability measures on the same space, and p is the first argument of "
            "each distance.",
            *(f"It needs {NEEDS[need].text}." for need in edge.needs),
        ),
        erratum="G6" if edge.function.has(c_z) else None,
        aliases=aliases,
    )


def _part(bounded: str, by: str, source: str) -> Statement:
    """An edge whose source's bare number belongs to another record."""
    (edge,) = (e for e in RELATIONS if (e.bounded, e.by, e.source) == (bounded, by, source))
    return _record(edge, f"{source.lower()}-{bounded}-{by}")


def _records(source: str) -> Iterator[Statement]:
    """The inequalities of one source. Its bare number finds the first."""
    number, _, variant = source.lower().replace(" ", "-").partition(",-on")
    edges = [edge for edge in RELATIONS if edge.source == source]
    for edge in edges:
        if source in _SINGLES:
            yield _record(edge, number)
        else:
            aliases = (number,) if edge is edges[0] and not variant else ()
            yield _record(edge, f"{number}{variant or f'-{edge.bounded}-{edge.by}'}", aliases)


_n = Parameter("n", "order of the raw moment", COUNT)
_closeness = Trailing(
    "epsilon",
    "limit on the characteristic functions' difference",
    Domain(0, 2),
    text="eps",
    latex=r"\epsilon",
)
_t0 = Parameter("t0", "that limit holds for |t| up to this", POSITIVE, text="T_0", latex="T_0")

THEOREM_2_5 = Statement(
    name="theorem-2.5",
    aliases=("eq-2.35",),
    title="Theorem 2.5",
    about="Raw moments from characteristic functions, up to a constant",
    source=THESIS,
    quantity=Quantity("|E_p x^n - E_q x^n|", r"|\mathrm{E}_p x^n - \mathrm{E}_q x^n|", trivial=1),
    terms={"characteristic functions": c_z * _n**3 * _closeness ** (1 / (_n + 1))},
    conditions={
        "range": Requirement(
            _n**3 * c_z ** (1 / (_n + 1)) * _closeness ** (_n / (_n + 1)), "<=", _t0 / 2
        )
    },
    assumptions=(
        "p and q are probability measures on [0, 1], whose characteristic functions differ by at "
        "most eps for |t| <= T_0.",
        "The thesis cites it from Rachev et al., and gives no value for C_Z. A figure is only as "
        "good as the C_Z that you supply.",
    ),
    erratum="G6",
)

STATEMENTS = (
    *(each for source in _FAMILIES for each in _records(source)),
    densities.S5,
    _part("wasserstein", "moment", "S5"),
    *_records("S7"),
    _part("moment", "cmd", "S8"),
    THEOREM_2_5,
    *(each for source in _SINGLES for each in _records(source)),
)
