"""Picks the best chain between two metrics."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from momentbounds.chains.describe import describe
from momentbounds.chains.result import Chain
from momentbounds.chains.route import PROBES, Route, routes
from momentbounds.chains.setting import Setting, contradictory, resolve
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import Domain, Number, one_of
from momentbounds.learning_bound.variants import shown_setting
from momentbounds.symbolic import zolotarev
from momentbounds.symbolic.relations import METRICS, NEEDS

#: The fact that each flag declares.
_FLAGS = {"line": "line", "countable": "countable", "dominated": "dominated", "in_class": "class"}


@checked_options
def chain(
    bounded: str,
    by: str,
    *,
    value: Number | None = None,
    support: tuple[float, float] | None = None,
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
        c_r: A limit on the L2 norm of the m-th derivative of those log-densities.
        c_z: An assumed value for the unknown constant of Theorem 2.5, for chains that `via` picks.
        via: Allow only chains that use this source, such as "Corollary 4.1".

    >>> chain("cmd", "levy", m=5).formula
    'cmd <= 10*levy'
    """
    ends = one_of("metric", bounded, METRICS), one_of("metric", by, METRICS)
    if bounded == by:
        raise InputError(f"name two different metrics, not {by} twice")
    known = None if value is None else Domain(0, METRICS[by].largest).exact("value", value)
    flags = {"line": line, "countable": countable, "dominated": dominated, "in_class": in_class}
    given: dict[str, Any] = {
        **{"m": m, "d": d, "diameter": diameter, "min_distance": min_distance, "epsilon": epsilon},
        **{"density_bound": density_bound, "c": c, "c_r": c_r, "c_z": c_z, "support": support},
        **{name: True for name, holds in flags.items() if holds},
    }
    setting = _setting(ends, given)
    question = Chain(
        bounded, by, None if known is None else float(known), shown_setting(setting.values)
    )
    candidates = list(routes(bounded, by))
    if not candidates:
        return replace(
            question, notes=(f"Inequalities that bound {bounded} by {by}: none in this catalogue.",)
        )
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
        steps = zolotarev.derivation()
        return replace(answer, zolotarev=steps if bounded == "cmd" else steps[:-1])
    return answer


def _setting(ends: tuple[str, str], given: Mapping[str, Any]) -> Setting:
    facts = [fact for name, fact in _FLAGS.items() if given.get(name)]
    values = {name: x for name, x in given.items() if name not in (*_FLAGS, "support")}
    return resolve(ends, facts, given.get("support"), values)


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

    before, unused = inputs(_setting(ends, given)), dict[str, Any]()
    for name in (name for name, x in given.items() if x is not None):
        # A setting that is refused without the option shows that the option matters.
        with suppress(InputError):
            other = _setting(ends, given | dict.fromkeys([*unused, name]))
            if inputs(other) == before and choose(other) == route:
                unused[name] = given[name]
    return no_effect(chain, "the chain is the same without it", **unused)


def _possible(candidates: list[Route], setting: Setting) -> list[Route]:
    return [each for each in candidates if not contradictory({*each.needs, *setting.facts})]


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
    for known in PROBES:
        values = {route: _tightness(route.probe(setting, known)) for route in nearest}
        tightest = min(values.values())
        nearest = [route for route in nearest if values[route] == tightest]
    return min(nearest, key=lambda route: (len(route.missing(setting)), len(route.edges)))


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
