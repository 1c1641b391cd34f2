"""`chain`: the best route between two metrics in the relation graph, and its report."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar

import networkx as nx
import sympy

from momentbounds.core.bound import Bound, Condition
from momentbounds.core.errors import InputError
from momentbounds.core.result import (
    Block,
    Formula,
    Heading,
    Paragraph,
    Result,
    Table,
    remark_blocks,
)
from momentbounds.core.rounding import figure
from momentbounds.core.validate import COUNT, Domain, Number, checked_options, no_effect, one_of
from momentbounds.moments.known import Support
from momentbounds.symbolic import zolotarev
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.enclosure import BITS, Encloser, rounded
from momentbounds.symbolic.evaluation import Point
from momentbounds.symbolic.legendre import notation
from momentbounds.symbolic.parameters import diameter, m, r, tail_r, tau, x
from momentbounds.symbolic.record import put_in, read_values
from momentbounds.symbolic.relations import (
    METRICS,
    NEEDS,
    ONE_COLUMN,
    RELATIONS,
    SMOOTHNESS,
    Relation,
)
from momentbounds.symbolic.symbols import (
    Constant,
    Expr,
    Parameter,
    Root,
    Trailing,
    constants_in,
    outside_constants,
    parameters_in,
    with_plain_roots,
)
from momentbounds.symbolic.typeset import (
    RELATION_LATEX,
    aligned,
    labelled,
    latex,
    number_latex,
    plain_text,
    prose,
)
from momentbounds.theory.derivation import Step, le
from momentbounds.theory.examples import NOTATION, Example, edge_example, why_no_example
from momentbounds.theory.learning_bound import shown_setting, values_for

PARAMETERS = {name: p for edge in RELATIONS for name, p in edge.statement.parameters.items()}
PARAMETERS["r"] = tail_r  # the widest of the edges' ranges
#: Parameters whose value also declares a side condition.
FACT_OF = {"diameter": "bounded", "min_distance": "finite", "density_bound": "density"}
FACT_OF |= {"d_r": "derivative", "epsilon": "entropy", "tau": "dependence"}
#: The fact that each flag declares.
FLAGS = {"line": "line", "countable": "countable", "dominated": "dominated", "in_class": "class"}
#: Without a value, routes are compared near zero, and those that tie there further out.
_PROBES = tuple(Fraction(1, 10**digits) for digits in (100, 32, 16, 8, 4, 2))
#: 1 - exp(-x) and log(1 + x) need more digits than x has leading zeros.
_PROBE_BITS = 1000
#: What the probes take for parameters that are not given. With d_r > 0, S12 loses ties to S11.
_ORDINARY = dict.fromkeys(
    ("d", "diameter", "min_distance", "density_bound", "c_z", "d_r"), Fraction(1)
)
_ORDINARY |= {"m": Fraction(5), "c": Fraction(1), "c_r": Fraction(0)}


@dataclass(frozen=True, kw_only=True)
class Link(Step):
    """One inequality of a chain. `value` is the bound on `bounded` after this step.

    `example` is the best known pair for this inequality alone, in a setting of its own. Where there
    is none, `no_example` says why.
    """

    bounded: str
    by: str
    needs: tuple[str, ...]
    value: float | None
    example: Example | None = None
    no_example: str | None = None

    _derived: ClassVar[tuple[str, ...]] = (*Step._derived, "formula")
    formula = Step.text  # its name in the JSON of `chain`


@dataclass(frozen=True)
class Chain(Result):
    """A bound on the metric `bounded` in terms of the metric `by`.

    Attributes:
        value: The bound where `by` is at most `given`, rounded up. None without `given`, or
            unless the chain applies.
        applies: The setting meets every condition of the chain.
        steps: Empty where no inequality leads from `by` to `bounded`.
        conditions: Everything that the chain needs.
        missing: What the setting lacks for it.
        zolotarev: The thesis's derivation, for moments in terms of the Levy distance.
    """

    bounded: str
    by: str
    given: float | None
    setting: Mapping[str, float]
    value: float | None = None
    applies: bool = False
    vacuous: bool = False
    steps: tuple[Link, ...] = ()
    formula: str | None = None
    latex: str | None = None
    constants: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    zolotarev: tuple[Step, ...] = ()
    _expression: Expr | None = field(default=None, repr=False)

    @property
    def expression(self) -> Expr | None:
        """The composed bound in SymPy, where the symbol named x is the known distance."""
        return self._expression

    def document(self) -> str:
        """The steps, the composed bound and any derivation, as LaTeX. Needs amsmath."""
        parts = [f"% {note}" for note in self.notes]  # advice on options, and no assumption
        if self.conditions:
            parts.append(prose(f"This needs {'; '.join(self.conditions)}."))
        parts += [f"By {prose(step.source)},\n\\[ {step.latex} \\]" for step in self.steps]
        if self.latex is not None:
            parts.append(f"Together,\n\\[\n{self.latex}\n\\]")
        for step in self.zolotarev:
            parts.append(f"% {step.reason}\nBy {prose(step.source)},\n\\[ {step.latex} \\]")
        return "\n".join(parts)

    def report(self) -> list[Block]:
        setting = ", ".join(f"{name} = {figure(value)}" for name, value in self.setting.items())
        title = f"{self.bounded} in terms of {self.by}" + (f", at {setting}" if setting else "")
        if self.formula is None or self.latex is None:
            return [Heading(title), *remark_blocks(*self.notes)]
        lines = [f"Where {constant}." for constant in self.constants]
        lines.append(f"Needs: {'; '.join(self.conditions) or 'nothing'}.")
        return [
            Heading(title),
            self._table(),
            Formula(self.formula, self.latex),
            *remark_blocks(*lines, *self.notes, *self._outcome()),
            *self._examples(),
            *self._derivation(),
        ]

    def _table(self) -> Table:
        header = ["Step", "source", "needs"]
        rows = [[step.text, step.source, ", ".join(step.needs) or "-"] for step in self.steps]
        if self.value is None:
            return Table(header, rows)
        values = ["" if step.value is None else figure(step.value) for step in self.steps]
        rows = [[*row, value] for row, value in zip(rows, values, strict=True)]
        return Table([*header, "at most"], rows, "lllr")

    def _outcome(self) -> list[str]:
        if self.given is None:
            return []
        premise = f"{self.by} <= {figure(self.given, digits=15)}"
        if self.value is None:
            return [f"No chain applies at {premise}. The nearest lacks: {'; '.join(self.missing)}."]
        vacuous = ", which is vacuous" if self.vacuous else ""
        return [f"If {premise}, then {self.bounded} <= {figure(self.value)}{vacuous}."]

    def _examples(self) -> list[Block]:
        known = [step.example for step in self.steps if step.example]
        kinds = {side.kind for each in known for side in (each.p, each.q)}
        lines = [line for step in self.steps for line in _example_lines(step)]
        caveat = "A ratio is the left side over the bound"
        if any(each.setting for each in known):
            caveat += ", and belongs to the example's setting, which may not be yours"
        notation = "; ".join(" ".join(each) for kind, each in NOTATION.items() if kind in kinds)
        several = " A chain of sharp steps need not be sharp." * (len(self.steps) > 1)
        search = f"momentbounds worst-case {self.bounded} {self.by}"
        reading = [f"{notation}.", f"{caveat}.{several}"] if known else []
        if len(known) == len(self.steps):
            reading.append(f"To search in your own setting, give its options to: {search}")
        paragraphs = (Paragraph("\n".join(each)) for each in (lines, reading) if each)
        return [Heading("Best known examples"), *paragraphs]

    def _derivation(self) -> list[Block]:
        if not self.zolotarev:
            return []
        blocks: list[Block] = [Heading("The thesis's chain through the Zolotarev distance")]
        for step in self.zolotarev:
            blocks += [Paragraph(f"{step.source}. {step.reason}"), Formula(step.text, step.latex)]
        return blocks


def _example_lines(step: Link) -> list[str]:
    name, example = f"{step.bounded} by {step.by}", step.example
    if example is None:
        return [f"{name}: no example. {step.no_example or ''}".rstrip()]
    setting = f" at {example.setting_text}" if example.setting else ""
    sharp = f"sharp ({example.sharp})" if example.sharp else "not known to be sharp"
    return [f"{name}: ratio {figure(example.ratio)}{setting}, {sharp}.", f"Pair: {example.text}."]


@checked_options
def chain(
    bounded: str,
    by: str,
    *,
    value: Number | None = None,
    support: tuple[Number, Number] | str | None = None,
    d: int | None = None,
    line: bool = False,
    diameter: Number | None = None,
    min_distance: Number | None = None,
    countable: bool = False,
    dominated: bool = False,
    density_bound: Number | None = None,
    m: int | None = None,
    in_class: bool = False,
    epsilon: Number | None = None,
    c: Number | None = None,
    c_r: Number | None = None,
    d_r: Number | None = None,
    r: int | None = None,
    tau: Number | None = None,
    c_z: Number | None = None,
    via: str | None = None,
) -> Chain:
    """Bound one metric in terms of another, by a chain of known inequalities.

    Many inequalities need an assumption about the space or about the two distributions p and q.
    The options say which assumptions hold. One that the chain does not need gets a remark.

    With `value`, the chain is the tightest whose conditions hold, and its bound is rounded up. If
    there is none, `missing` names what the nearest one lacks. Without `value`, chains with known
    constants come first, then those with the fewest further assumptions, and among these the one
    that is tightest near zero is chosen.

    Args:
        bounded: The name of the metric to bound, such as "cmd".
        by: The name of the metric that is known, such as "levy".
        value: An upper limit on the metric `by`.
        support: Every column lies in this (low, high). One column, unless `d` says otherwise.
        d: The number of columns.
        line: The space is the real line.
        diameter: The space is bounded, with this diameter.
        min_distance: The space is finite, and no two points are closer than this.
        countable: The space is countable.
        dominated: p has no mass where q has none.
        density_bound: q has a density of at most this.
        m: The highest moment order.
        in_class: p and q meet (A1)-(A4) of the thesis's Definition 3.2.
        epsilon: A limit on the entropy gap of p and of q, in nats.
        c: A limit on sup|log p| for every marginal of p and q.
        c_r: A limit on the L2 norm of the r-th derivative of those log-densities.
        d_r: A limit on the L2 norm of the r-th derivative of every marginal density, for S12.
        r: The order of these derivatives, up to m + 1. By default it is m.
        tau: A limit on the KL divergence of p and of q from the product of its marginals. It is 0
            for independent columns, and one column needs none.
        c_z: An assumed value for the unknown constant of Theorem 2.5, for chains that `via` picks.
        via: Allow only chains that use this source, such as "Corollary 4.1".

    >>> chain("cmd", "levy", m=5).formula
    'cmd <= 10*levy'
    """
    ends = two_metrics(bounded, by)
    known = None if value is None else Domain(0, METRICS[by].largest).exact("value", value)
    flags = {"line": line, "countable": countable, "dominated": dominated, "in_class": in_class}
    given: dict[str, Any] = {
        **{"m": m, "d": d, "diameter": diameter, "min_distance": min_distance, "epsilon": epsilon},
        **{"density_bound": density_bound, "c": c, "c_r": c_r, "c_z": c_z, "support": support},
        **{"d_r": d_r, "r": r, "tau": tau},
        **{name: True for name, holds in flags.items() if holds},
    }
    setting = setting_of(ends, given)
    question = Chain(
        bounded, by, None if known is None else float(known), shown_setting(setting.values)
    )
    graph = nx.MultiDiGraph([(edge.by, edge.bounded, edge, {}) for edge in RELATIONS])
    paths = nx.all_simple_edge_paths(graph, by, bounded)
    candidates = [Route(tuple(edge for _, _, edge in path)) for path in paths]
    if not candidates:
        note = f"Inequalities that bound {bounded} by {by}: none in this catalogue."
        return replace(question, notes=(note,))
    if via is not None:
        one_of("source", via, sorted({edge.source for each in candidates for edge in each.edges}))
        candidates = [each for each in candidates if any(e.source == via for e in each.edges)]

    best = _best(candidates, setting, known)
    alternatives = _alternatives(_possible(candidates, setting), best, setting)
    unused = _unused(ends, given, best, lambda other: _best(candidates, other, known))
    notes = *setting.implied, *alternatives, *unused
    answer = replace(
        describe(question, best, setting), notes=notes, _expression=best.expression(setting.values)
    )
    if by == "levy" and METRICS[bounded].group == "cube":
        steps = _zolotarev_steps()
        return replace(answer, zolotarev=steps if bounded == "cmd" else steps[:-1])
    return answer


def two_metrics(bounded: str, by: str) -> tuple[str, str]:
    if one_of("metric", bounded, METRICS) == one_of("metric", by, METRICS):
        raise InputError(f"name two different metrics, not {by} twice")
    return bounded, by


@dataclass(frozen=True)
class Setting:
    """The side conditions that hold, the parameters' values, and what was taken as implied."""

    facts: frozenset[str]
    values: Mapping[str, Fraction]
    implied: tuple[str, ...]


def setting_of(ends: tuple[str, str], options: Mapping[str, Any]) -> Setting:
    """Adds to the declared facts those that the values and the two metrics imply."""
    given = {name: x for name, x in options.items() if name in PARAMETERS and x is not None}
    values = {name: PARAMETERS[name].domain.exact(name, x) for name, x in given.items()}
    facts = {fact for name, fact in FLAGS.items() if options.get(name)}
    support, implied = options.get("support"), []
    if {"c", "c_r"} <= values.keys():
        facts.add("smooth")
    elif "class" in facts:
        facts.add("smooth")
        refuse_other_order(values)
        if "m" in values:
            values["c"], values["c_r"] = class_limits(int(values["m"]))
    if values.get("r", 0) > values.get("m", math.inf) + 1:
        raise InputError(f"the bounds need r <= m + 1, so `r=` is at most {values['m'] + 1}")

    groups = {METRICS[name].group: name for name in ends}
    if "line" in groups:
        facts.add("line")
    if "line" in facts and values.get("d", 1) != 1:
        raise InputError(f"{groups.get('line', '`line=`')} is for one column, so `d=` must be 1")
    if "line" in facts or support is not None:
        values.setdefault("d", Fraction(1))
    if values.get("d") == 1:
        facts.add("line")
    elif "d" in values:
        facts.add("several columns")
    if values.get("d") == 1 or values.get("tau") == 0:
        facts |= ONE_COLUMN
    facts |= {fact for name, fact in FACT_OF.items() if name in values}

    if support is None and ("cube" in groups or SMOOTHNESS & facts):
        support = (0, 1)
        reason = f"{groups['cube']} is" if "cube" in groups else "the smoothness limits are"
        implied.append(f"Both distributions live on the unit cube, where {reason} defined.")
    if support is not None:
        interval = Support.read(support, bounded=True)
        if (interval.low, interval.high) == (0, 1):
            facts.add("cube")
        if "d" in values and "diameter" not in values:
            values["diameter"] = _diagonal(Fraction(interval.high - interval.low), values["d"])
    if "cube" in groups and "cube" in facts:
        implied.append(
            f"To compare with a measured {groups['cube']}, give `distance` the support 0:1. Its "
            "default, the range of the samples, stretches them."
        )

    facts |= {"bounded"} if "diameter" in values else set()
    if "finite" in facts:
        facts.add("countable")
    if ends[1] in ("chi2", "kl"):
        facts.add("dominated")  # otherwise both are infinite, and bound anything
    _refuse_contradictions(facts, values)
    return Setting(frozenset(facts), values, tuple(implied))


def refuse_other_order(values: Mapping[str, Fraction]) -> None:
    if values.get("r", values.get("m")) != values.get("m"):
        raise InputError("`in_class=` limits the m-th derivative, so `r=` must equal `m=`")


def _diagonal(side: Fraction, d: Fraction) -> Fraction:
    diagonal = Encloser({})(Root(side * side * d))
    return diagonal if isinstance(diagonal, Fraction) else Fraction(repr(rounded(diagonal, "up")))


def _contradictory(facts: Collection[str]) -> bool:
    """Whether the facts ask for both atoms and a density, or for one column and several."""
    if {"line", "several columns"} <= {*facts}:
        return True
    return bool({"finite", "countable"} & {*facts} and {"density", *SMOOTHNESS} & {*facts})


def _refuse_contradictions(facts: Collection[str], values: Mapping[str, Fraction]) -> None:
    if _contradictory(facts):
        raise InputError("a finite or countable space has no densities; drop one of the two")
    if "bounded" not in facts:
        return
    if values.get("min_distance", 0) > values["diameter"]:
        raise InputError("`min_distance=` cannot exceed the diameter")
    if "line" in facts and "density" in facts and values["density_bound"] * values["diameter"] < 1:
        raise InputError("a density within `density_bound=` cannot integrate to 1 on this interval")


@dataclass(frozen=True)
class Route:
    """Edges in the order of computation: the first starts from the known distance."""

    edges: tuple[Relation, ...]

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys(need for edge in self.edges for need in edge.needs))

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(n for edge in self.edges for n in edge.statement.parameters))

    def missing(self, setting: Setting) -> list[str]:
        """The assumptions and parameters that the setting lacks, each with its option."""
        needs = [need for need in self.needs if need not in setting.facts]
        covered = {"x", "r", *setting.values, *FACT_OF}
        covered |= {"c", "c_r"} if "smooth" in needs or "class" in setting.facts else set()
        texts = {need: f"{NEEDS[need].text} ({NEEDS[need].options})" for need in needs}
        if "line" in texts and "several columns" in setting.facts:
            texts["line"] = "one column (apply the chain to each column on its own)"
        return [*texts.values()] + [
            f"{PARAMETERS[name].meaning} (`{name}=`)"
            for name in self.parameters
            if name not in covered
        ]

    def unknowns(self, setting: Setting) -> int:
        """2 for a function that nobody can give, 1 for a constant whose size nobody knows."""
        if "growth" in self.needs:
            return 2
        return "c_z" not in setting.values and "c_z" in self.parameters

    def bounds(self, values: Mapping[str, Fraction], known: Number | None) -> list[Bound]:
        """Each edge at the value that the one before it gave."""
        bounds = []
        for edge in self.edges:
            if "growth" in edge.needs or known == math.inf:
                known = None
            bounds.append(edge.statement.evaluate(**values_for(edge.statement, values), x=known))
            known = bounds[-1].value
        return bounds

    def value(self, values: Mapping[str, Fraction], known: Number, bits: int = BITS) -> float:
        """The bound at the end, or infinity where a step fails or gives none. For ranking only."""
        for edge in self.edges:
            inputs = tuple(values_for(edge.statement, values).items())
            if (known := _edge_value(edge, inputs, known, bits)) == math.inf:
                break
        return float(known)

    def simplified(self, values: Mapping[str, Fraction]) -> "Route":
        """For printing: without what one column, or the default r, makes needless."""
        edges = (edge if "r" in values else edge.at_r_equal_m() for edge in self.edges)
        return Route(tuple(e.in_one_column() if values.get("d") == 1 else e for e in edges))

    def composed(self, values: Mapping[str, Fraction]) -> list[Expr]:
        """The formula after no edge, one edge and so on. For printing: constants stay named."""
        numbers, formulas = self._numbers(values), [x]
        for edge in self.simplified(values).edges:
            step = outside_constants(with_plain_roots(edge.function), {**numbers, x: formulas[-1]})
            formulas.append(sympy.factor_terms(step) if not step.is_Add else step)
        return formulas

    def expression(self, values: Mapping[str, Fraction]) -> Expr:
        """The whole formula for calculating with: written out, with the given values put in."""
        numbers = self._numbers(values)
        defaults = dict.fromkeys((r, tail_r), numbers.get(m, m))
        defaults |= {tau: sympy.S.Zero} if values.get("d") == 1 else {}
        return put_in(self.composed(values)[-1], defaults | numbers)

    def _numbers(self, values: Mapping[str, Fraction]) -> dict[Expr, Expr]:
        symbols = (each for edge in self.edges for each in edge.statement.parameters.values())
        return {each: sympy.Rational(values[each.name]) for each in symbols if each.name in values}


@lru_cache(maxsize=10_000)
def _edge_value(
    edge: Relation, inputs: tuple[tuple[str, Fraction], ...], known: Number, bits: int
) -> float:
    """One edge's bound. Hundreds of routes share their first steps."""
    if "growth" in edge.needs:
        return math.inf
    values = read_values(edge.statement.parameters, dict(inputs, x=known), Domain.exact)
    point = Point(edge.statement, values, bits)
    value = point.value()
    return value if value is not None and point.applies() else math.inf


def _unused(
    ends: tuple[str, str], given: dict[str, Any], route: Route, choose: Callable[[Setting], Route]
) -> tuple[str, ...]:
    """A remark on each option that can be left out without changing the route or its inputs.

    One option can imply another, so they are left out one after the other. Then the caller can
    remove all that are named.
    """

    def inputs(setting: Setting) -> object:
        values = [setting.values.get(name) for name in route.parameters]
        return values, route.missing(setting), setting.implied

    before, unused = inputs(setting_of(ends, given)), dict[str, Any]()
    for name in (name for name, value in given.items() if value is not None):
        # A setting that is refused without the option shows that the option matters.
        with suppress(InputError):
            other = setting_of(ends, given | dict.fromkeys([*unused, name]))
            if inputs(other) == before and choose(other) == route:
                unused[name] = given[name]
    return no_effect(chain, "the chain is the same without it", **unused)


def _possible(candidates: list[Route], setting: Setting) -> list[Route]:
    """Those whose needs the setting does not rule out, and that allow its r."""
    order = setting.values.get("r")
    allowed = order is None or (order in r.domain and order <= setting.values.get("m", order))
    return [
        each
        for each in candidates
        if not _contradictory({*each.needs, *setting.facts})
        and (allowed or not any(r in parameters_in(edge.function) for edge in each.edges))
    ]


def _best(candidates: list[Route], setting: Setting, known: Number | None) -> Route:
    possible = _possible(candidates, setting)
    # Nobody knows the constant C_Z of Theorem 2.5. A guess that is too small would give the
    # tightest chain, and a false one, so routes with C_Z are taken only if there is no other.
    proved = [each for each in possible if "c_z" not in each.parameters]
    candidates = proved or possible or candidates

    def distance(route: Route) -> tuple[int, int]:
        return route.unknowns(setting), len({*route.needs} - setting.facts)

    if known is not None:
        complete = [route for route in candidates if not route.missing(setting)]
        values = {route: route.value(setting.values, known) for route in complete}
        if min(values.values(), default=math.inf) < math.inf:
            return min(values, key=lambda route: (_tightness(values[route]), len(route.edges)))
    least = min(map(distance, candidates))
    nearest = [route for route in candidates if distance(route) == least]
    ordinary = {**_ORDINARY, **setting.values, "epsilon": Fraction(0), "tau": Fraction(0)}
    for known in _PROBES:
        values = {route: _tightness(route.value(ordinary, known, _PROBE_BITS)) for route in nearest}
        tightest = min(values.values())
        nearest = [route for route in nearest if values[route] == tightest]
    return min(nearest, key=lambda route: (len(route.missing(setting)), len(route.edges)))


def best_edges() -> list[Relation]:
    """Of the edges that join the same two metrics, the one that `chain` prefers for one column."""
    arrows: dict[tuple[str, str], list[Route]] = {}
    for edge in RELATIONS:
        arrows.setdefault((edge.bounded, edge.by), []).append(Route((edge,)))
    setting = Setting(frozenset({"line", "cube", *ONE_COLUMN}), {"d": Fraction(1)}, ())
    return [_best(routes, setting, None).edges[0].in_one_column() for routes in arrows.values()]


def _alternatives(candidates: list[Route], best: Route, setting: Setting) -> list[str]:
    """Other sets of assumptions that would do in place of those that the best route lacks."""
    lacking = [frozenset(best.needs) - setting.facts]
    for route in sorted(candidates, key=lambda each: len({*each.needs} - setting.facts)):
        needs = frozenset(route.needs) - setting.facts
        if needs and not route.unknowns(setting) and not any(s <= needs for s in lacking):
            lacking.append(needs)
    return [
        "Another chain needs instead: "
        + "; ".join(f"{need.text} ({need.options})" for key, need in NEEDS.items() if key in needs)
        + "."
        for needs in lacking[1:]
    ]


def _tightness(value: float) -> float:
    # Routes that differ only by rounding are equally tight, and then the shorter one is better.
    return float(f"{value:.12g}")


def describe(chain: Chain, route: Route, setting: Setting) -> Chain:
    """`chain`, which so far holds only the question, with the answer along `route`."""
    bounds = route.bounds(setting.values, chain.given)
    formulas, shown = route.composed(setting.values), route.simplified(setting.values)
    unmet = [
        f"{edge.source}'s condition {_named(each, edge.by).with_actual()}"
        for edge, bound in zip(route.edges, bounds, strict=True)
        for each in bound.conditions
        if each.unmet
    ]
    missing = (*route.missing(setting), *unmet)

    limits = []
    for edge, inner, bound in zip(shown.edges, formulas, bounds, strict=False):
        for name, each in edge.conditions.items():
            left = each.left.xreplace({x: inner}).xreplace({x: _distance(chain.by)})
            limit = bound.condition(name).right
            limits.append((left, each.relation, each.right if limit is None else limit))
    sides = (side for left, _, right in limits for side in (left, right))
    constants = _constants([formulas[-1], *(s for s in sides if isinstance(s, sympy.Expr))], bounds)

    steps = tuple(
        Link(
            le(_distance(edge.bounded), edge.function.xreplace({x: _distance(edge.by)})),
            f"By {edge.source}.",
            edge.source,
            bounded=edge.bounded,
            by=edge.by,
            needs=(*(NEEDS[need].tag for need in edge.needs), *edge.conditions),
            value=None if missing else bound.value,
            example=edge_example(edge),
            no_example=why_no_example(edge),
        )
        for edge, bound in zip(shown.edges, bounds, strict=True)
    )
    composed = formulas[-1].xreplace({x: _distance(chain.by)})
    conditions = [(NEEDS[need].text, rf"\text{{{NEEDS[need].tag}}}") for need in shown.needs]
    conditions += [_limit(*limit) for limit in limits]
    stated = [
        f"{latex(PARAMETERS[name])} = {number_latex(float(value), digits=15)}"
        for name, value in setting.values.items()
        if name in route.parameters
    ]
    if "c_z" in route.parameters and "c_z" in setting.values:
        guess = f"Theorem 2.5 with C_Z = {figure(float(setting.values['c_z']), digits=15)}"
        conditions.append((f"{guess}, which is assumed and not proved", r"C_Z \text{ as assumed}"))
    vacuous = not missing and bounds[-1].vacuous
    return replace(
        chain,
        value=steps[-1].value,
        applies=not missing,
        vacuous=vacuous,
        steps=steps,
        formula=f"{chain.bounded} <= {plain_text(composed)}",
        latex=aligned(
            [
                rf"{_distance(chain.bounded).tex} &\le {latex(composed)}",
                *labelled("at", stated),
                *labelled("given", [tex for _, tex in conditions]),
                *labelled("where", [tex for _, tex in constants]),
                *_outcome(chain, steps[-1].value, vacuous),
            ]
        ),
        constants=tuple(text for text, _ in constants),
        conditions=tuple(text for text, _ in conditions),
        missing=missing,
    )


def _outcome(chain: Chain, value: float | None, vacuous: bool) -> list[str]:
    """The bound in figures as a line of LaTeX, if the question gave a value."""
    if chain.given is None:
        return []
    premise = rf"{_distance(chain.by).tex} \le {number_latex(chain.given, 'down', digits=15)}"
    if value is None:
        return [rf"& \text{{(not met in this setting at }} {premise} \text{{)}}"]
    bound = rf"{_distance(chain.bounded).tex} \le {number_latex(value, 'up')}"
    return labelled("so", [rf"{premise} \implies {bound}" + r" \text{ (vacuous)}" * vacuous])


def _named(condition: Condition, by: str) -> Condition:
    return replace(condition, left_text=by) if condition.left_text == x.text else condition


def _limit(left: Expr, relation: str, right: Expr) -> tuple[str, str]:
    forms = (figure, number_latex) if isinstance(right, float) else (plain_text, latex)
    return (
        f"{plain_text(left)} {relation} {forms[0](right)}",
        f"{latex(left)} {RELATION_LATEX[relation]} {forms[1](right)}",
    )


def _distance(name: str) -> Trailing:
    return Trailing(name, METRICS[name].title, latex=METRICS[name].symbol)


def _constants(formulas: list[Expr], bounds: list[Bound]) -> list[tuple[str, str]]:
    """Each constant's value where the setting gives one, and its definition otherwise."""
    values = {name: value for bound in bounds for name, value in bound.constants.items()}
    used: dict[Constant, None] = {}
    for formula in formulas:
        used |= dict.fromkeys(
            c for c in constants_in(formula) if c.name not in values or formula.has(c)
        )
    return [
        (f"{c.text} = {figure(values[c.name])}", f"{c.tex} = {number_latex(values[c.name])}")
        if c.name in values
        else (f"{c.text} = {plain_text(c.definition)}", f"{c.tex} = {latex(c.definition)}")
        for c in used
    ] + notation(c.definition for c in used if c.name not in values)


def _milestone(source: str, reason: str, left: tuple[str, str], right: Expr) -> Step:
    text, tex = left
    bounded = Parameter(text, f"what {source} bounds", latex=tex)
    return Step(le(bounded, right.xreplace({x: zolotarev.levy})), reason, source)


def _zolotarev_steps() -> tuple[Step, ...]:
    """The milestones of `derive("levy-chain")`, with L the Levy distance."""
    n = Parameter("n", "order of a raw moment", COUNT)
    power = sympy.Pow(zolotarev.SCALE * zolotarev.levy, zolotarev.exponent(n), evaluate=False)
    return (
        _milestone(
            "Lemma 3.4",
            "On [0, 1], the Levy distance L bounds the Zolotarev distance.",
            ("zolotarev", r"d_{\mathrm{Z}}"),
            zolotarev.LEMMA_3_4.xreplace({diameter: 1}),
        ),
        _milestone(
            "Definition 3.3",
            "As L <= 1, the characteristic functions are this close, for |t| up to 2 over this.",
            ("|f(t) - g(t)|", "|f(t) - g(t)|"),
            Root(zolotarev.SCALE * zolotarev.levy),
        ),
        _milestone(
            "Theorem 2.5",
            "So the raw moments of each order n <= m are close, once L <= M_L = "
            f"{plain_text(zolotarev.M_L.definition)}.",
            ("|E_p x^n - E_q x^n|", r"|\mathrm{E}_p x^n - \mathrm{E}_q x^n|"),
            sympy.Mul(zolotarev.c_z, n**3, power, evaluate=False),
        ),
        _milestone(
            "Lemma 3.1",
            "Order m has the least exponent. With r_n the Legendre coefficient sums, "
            f"C_L = {plain_text(zolotarev.MOMENT_C_L.definition)}.",
            ("moment", r"d_{\mathrm{M}}"),
            zolotarev.LEMMA_3_1,
        ),
        _milestone(
            "Corollary 4.1",
            "For central moments in the same way, "
            f"C_L = {plain_text(zolotarev.CMD_C_L.definition)}.",
            ("cmd", r"\mathrm{cmd}_m"),
            zolotarev.COROLLARY_4_1,
        ),
    )
