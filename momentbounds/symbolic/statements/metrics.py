"""The edges of the relation graph as records, so that a reader finds them by number."""

from collections.abc import Iterator

from momentbounds.core.validate import COUNT, POSITIVE, UNIT_INTERVAL, Domain
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.record import Quantity, Requirement
from momentbounds.symbolic.relations import METRICS, NEEDS, RELATIONS, Relation, phi
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import OURS, THESIS
from momentbounds.symbolic.statements.densities import S5
from momentbounds.symbolic.symbols import Parameter, Trailing
from momentbounds.symbolic.zolotarev import c_z

_FAMILIES = ("Theorem 2.2", "Theorem 2.3", "Theorem 2.3, on intervals", "Theorem 2.4", "S3")
_SINGLES = ("Lemma 3.1", "Lemma 3.4", "Corollary 4.1", "S9")
_UNKNOWN_CONSTANT = ("Lemma 3.1", "Corollary 4.1")

# A record takes numbers, so it asks for phi's value and not for the function.
_growth = Parameter(
    "phi", "value of phi at the Prokhorov distance", UNIT_INTERVAL, latex=r"\phi(d_{\mathrm{P}})"
)


def _record(edge: Relation, name: str, aliases: tuple[str, ...]) -> Statement:
    bounded, by = METRICS[edge.bounded], METRICS[edge.by]
    known = Trailing(edge.by, by.title, Domain(0, by.largest), latex=f"d_{{{by.latex}}}")
    renamed = {phi(x): _growth, x: known}
    return Statement(
        name=name,
        title=edge.source,
        about=f"{bounded.title[0].upper()}{bounded.title[1:]} from the {by.title}",
        source=OURS if edge.origin == "ours" else THESIS,
        quantity=Quantity(edge.bounded, f"d_{{{bounded.latex}}}", bounded.largest),
        terms={"distance": edge.function.xreplace(renamed)},
        conditions={
            label: Requirement(each.left.xreplace(renamed), each.relation, each.right)
            for label, each in edge.conditions.items()
        },
        assumptions=(
            "p and q are probability measures on the same space, and p is the first argument of "
            "each distance.",
            *(f"It needs {NEEDS[need].text}." for need in edge.needs),
        ),
        erratum="G6" if edge.source in _UNKNOWN_CONSTANT else None,
        aliases=aliases,
    )


def _part(bounded: str, by: str, source: str) -> Statement:
    """An edge whose source's bare number belongs to another record."""
    (edge,) = (e for e in RELATIONS if (e.bounded, e.by, e.source) == (bounded, by, source))
    return _record(edge, f"{source.lower()}-{bounded}-{by}", ())


def _records(source: str) -> Iterator[Statement]:
    """The inequalities of one source. Its bare number finds the first."""
    number, _, variant = source.lower().replace(" ", "-").partition(",-on")
    edges = [edge for edge in RELATIONS if edge.source == source]
    for edge in edges:
        if source in _SINGLES:
            yield _record(edge, number, ())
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
_reach = Parameter("t0", "that limit holds for |t| up to this", POSITIVE, text="T_0", latex="T_0")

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
            _n**3 * c_z ** (1 / (_n + 1)) * _closeness ** (_n / (_n + 1)), "<=", _reach / 2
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
    S5,
    _part("wasserstein", "moment", "S5"),
    *_records("S7"),
    _part("moment", "cmd", "S8"),
    THEOREM_2_5,
    *(each for source in _SINGLES for each in _records(source)),
)
