"""Claims about smooth densities: what a pair must meet, and how it is judged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy

from momentbounds.checks.density_pair import Smoothness
from momentbounds.checks.search import Claim
from momentbounds.checks.smooth_pairs import (
    Distant,
    EqualMoments,
    NearEqual,
    SmoothBound,
    SmoothQuestion,
)
from momentbounds.core.errors import InputError
from momentbounds.core.validate import checked_flag, refuse_unknown
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.parameters import c, c_r, cmd, d, epsilon, gap, gap_l2, m
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import IN_CLASS, L1, TV
from momentbounds.symbolic.statements.densities import LEMMA_3_8
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import plain_text
from momentbounds.theory.chains import PARAMETERS, Chain, Route, Setting, describe

# With no entropy gap p and q are their own fits, so KL(p*, q*) is KL(p, q).
_LEFT_SIDES = {L1: "l1", TV: "tv", LEMMA_3_8.quantity: "kl"}
_DISTANCES = {gap.name: "moment", gap_l2.name: "moment_l2", cmd.name: "cmd"}
_SETTING = {each.name: each for each in (m, d, c, c_r, epsilon)}
_HIGHEST_ORDER = 10
_ONE = ("d", "diameter")


def is_about_densities(theorem: Statement) -> bool:
    """Whether it bounds a distance of two smooth densities by a gap between their moments."""
    others = theorem.parameters.keys() - {*_SETTING, "r"}
    return theorem.quantity in _LEFT_SIDES and len(others) == 1 and others <= _DISTANCES.keys()


def theorem_claim(theorem: Statement, given: Mapping[str, Any]) -> Claim:
    """The claim of a statement that `is_about_densities`, under `worst_case`'s options."""
    in_class = IN_CLASS in theorem.assumptions
    refuse_unknown(theorem.name, given, ["in_class", "d", *_SETTING.keys() & theorem.parameters])
    values = {n: p.domain.exact(n, given[n]) for n, p in _SETTING.items() if n in given}
    in_class |= checked_flag("in_class", given.get("in_class", False))
    values = _values(values, in_class=in_class)
    (variable,) = theorem.parameters.keys() & _DISTANCES
    bound = SmoothBound.of_steps([theorem], variable, values)
    question = SmoothQuestion(_LEFT_SIDES[theorem.quantity], _DISTANCES[variable], bound, values)
    names = theorem.quantity.text, theorem.parameters[variable].text
    formula = f"{names[0]} <= {plain_text(sympy.Add(*theorem.terms.values()))}"
    return _claim(question, formula, [theorem.title], names)


def route_smooth_claim(route: Route, setting: Setting) -> Claim:
    """A chain that needs smooth densities, or any chain in a setting that has them."""
    ends = route.edges[-1].bounded, route.edges[0].by
    values = _of_setting(setting, route.needs)
    if name := min({*route.parameters} - {*values, *_SETTING, "x", "r"}, default=None):
        raise InputError(f"this bound needs {PARAMETERS[name].meaning} (`{name}=`)")
    bound = SmoothBound.of_steps([edge.statement for edge in route.edges], "x", values)
    written = describe(Chain(*ends, None, {}), route, replace(setting, values=values))
    sources = dict.fromkeys(edge.source for edge in route.edges)
    question = SmoothQuestion(*ends, bound, values)
    claim = _claim(question, str(written.formula), [*sources], ends)
    return replace(claim, notes=(*claim.notes, *(f"Where {each}." for each in written.constants)))


def own_smooth_claim(ends: tuple[str, str], function: Expr, text: str, setting: Setting) -> Claim:
    """The user's own bound, as a function of x."""
    question = SmoothQuestion(*ends, SmoothBound(function), _of_setting(setting, []))
    return _claim(question, text, [], ends)


def _of_setting(setting: Setting, needs: Sequence[str]) -> dict[str, Fraction]:
    facts, values = {*setting.facts, *needs}, _values(setting.values, in_class=False)
    if "cube" not in setting.facts or values.get("diameter", 1) < 1:
        raise InputError("smooth densities are searched on all of [0, 1]; use `support=` 0:1")
    if facts & {"density", "finite", "countable"}:
        raise InputError(
            "the search for smooth densities takes no `density_bound=`, `min_distance=` or "
            "`countable=`; choose another chain with `via=`, or leave them out"
        )
    return _values(values, in_class="class" in facts)


def _values(values: Mapping[str, Fraction], *, in_class: bool) -> dict[str, Fraction]:
    """The setting of a search: by default m = 5, one column and no entropy gap."""
    values = {"m": Fraction(5), "d": Fraction(1), "epsilon": Fraction(0), **values}
    if values["d"] != 1:
        raise InputError("the search for smooth densities takes one column, so `d=` must be 1")
    if values["m"] > _HIGHEST_ORDER:
        raise InputError(f"the search for smooth densities takes `m=` up to {_HIGHEST_ORDER}")
    if in_class:
        for name, limit in zip(("c", "c_r"), class_limits(int(values["m"])), strict=True):
            values[name] = min(limit, values.get(name, limit))
    if values.get("c") == 0:
        raise InputError(
            "only the uniform density has sup |log p| = 0, so there is no pair to search; "
            "give a positive `c=`, or an `m=` above 2 for the class of Definition 3.2"
        )
    return values


def _claim(
    question: SmoothQuestion, formula: str, sources: Sequence[str], names: tuple[str, str]
) -> Claim:
    """`names` are those of the left side and of the known distance."""
    values, limits = question.values, question.limits
    gapless = not question.epsilon
    kinds = [NearEqual, Distant] if gapless else [NearEqual, Distant, EqualMoments]
    conditions = [
        "no entropy gap" if gapless else "entropy gaps <= epsilon",
        *(["sup |log density| <= c"] if "c" in values else []),
        *([f"an L2 norm of derivative {question.m} of the log density <= c_r"] * ("c_r" in values)),
        *(["the bound's own conditions"] if question.bound.conditions else []),
    ]
    notes = ["The densities live on [0, 1], and their logs are polynomials."]
    own = sorted(each.name for each in question.bound.formula.free_symbols & {c, c_r})
    if own:
        notes.append(
            f"The bound takes each pair's own {' and '.join(own)}, and the plot's curve takes 0. "
            "`in_class=`, or `c=` and `c_r=`, search a whole class under one constant."
        )
    if values.get("c", 0) > limits.size + 1e-9:
        notes.append(f"Only pairs with sup |log density| <= {limits.size:g} were searched.")
    return Claim(
        *names,
        formula=formula,
        sources=tuple(sources),
        setting={name: float(value) for name, value in values.items() if name not in _ONE},
        conditions=tuple(conditions),
        curve=_Curve(question.bound),
        families=[kind(question) for kind in kinds],
        notes=tuple(notes),
    )


class _Curve:
    """The bound for the smoothest pairs, where it is claimed."""

    def __init__(self, bound: SmoothBound) -> None:
        self._bound = bound

    def __call__(self, known: float) -> float:
        value, room = self._bound.quick(known, Smoothness(0.0, 0.0))
        return value if room >= 1 else math.nan
