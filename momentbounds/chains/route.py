"""Paths through the relation graph: finding, evaluating and composing them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import networkx as nx
import sympy

from momentbounds.chains.setting import FACT_OF, PARAMETERS, Setting
from momentbounds.core.bound import Bound
from momentbounds.core.validate import Number
from momentbounds.learning_bound.variants import values_for
from momentbounds.symbolic.arithmetic import iv
from momentbounds.symbolic.formulas import put_in
from momentbounds.symbolic.parameters import m, r, x
from momentbounds.symbolic.relations import NEEDS, RELATIONS, Relation
from momentbounds.symbolic.symbols import Expr, outside_constants, with_plain_roots

#: Without a value, routes are compared near zero, and those that tie there further out.
PROBES = tuple(Fraction(1, 10**digits) for digits in (100, 32, 16, 8, 4, 2))
_PROBE_BITS = 1000
#: What the probes take for parameters that are not given.
_ORDINARY = dict.fromkeys(("d", "diameter", "min_distance", "density_bound", "c_z"), Fraction(1))
_ORDINARY |= {"m": Fraction(5), "c": Fraction(1), "c_r": Fraction(0)}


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
        covered = {"x", "r", *setting.values, *(n for n, f in FACT_OF.items() if f in needs)}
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

    def value(self, values: Mapping[str, Fraction], known: Number) -> float:
        """The bound at the end, or infinity where a step fails or gives none. For ranking only."""
        for edge in self.edges:
            inputs = tuple(values_for(edge.statement, values).items())
            if (known := _step(edge, inputs, known, iv.prec)) == math.inf:
                break
        return float(known)

    def probe(self, setting: Setting, known: Fraction) -> float:
        """The bound at one of the `PROBES`, with no entropy gap."""
        # 1 - exp(-x) and log(1 + x) need more digits than x has leading zeros.
        precision, iv.prec = iv.prec, _PROBE_BITS
        try:
            return self.value({**_ORDINARY, **setting.values, "epsilon": Fraction(0)}, known)
        finally:
            iv.prec = precision

    def composed(self, values: Mapping[str, Fraction]) -> list[Expr]:
        """The formula after no edge, one edge and so on. For printing: constants stay named."""
        numbers = {PARAMETERS[name]: sympy.Rational(value) for name, value in values.items()}
        formulas = [x]
        for edge in self.edges:
            step = outside_constants(with_plain_roots(edge.function), {**numbers, x: formulas[-1]})
            formulas.append(sympy.factor_terms(step) if not step.is_Add else step)
        return formulas

    def expression(self, values: Mapping[str, Fraction]) -> Expr:
        """The whole formula for calculating with: written out, with the given values put in."""
        numbers = {PARAMETERS[name]: sympy.Rational(value) for name, value in values.items()}
        return put_in(self.composed(values)[-1], {**numbers, r: numbers.get(m, m)})


@lru_cache(maxsize=10_000)
def _step(
    edge: Relation, inputs: tuple[tuple[str, Fraction], ...], known: Number, precision: int
) -> float:
    """One edge's bound. Hundreds of routes share their first steps."""
    if "growth" in edge.needs:
        return math.inf
    bound = edge.statement.evaluate(**dict(inputs), x=known)
    return bound.value if bound.value is not None and bound.applies else math.inf


@cache
def _graph() -> nx.MultiDiGraph:
    return nx.MultiDiGraph([(edge.by, edge.bounded, edge, {}) for edge in RELATIONS])


def routes(bounded: str, by: str) -> Iterator[Route]:
    for path in nx.all_simple_edge_paths(_graph(), by, bounded):
        yield Route(tuple(edge for _, _, edge in path))
