"""Picks the best chain between two metrics."""

import math
from dataclasses import replace

from momentbounds.chains.describe import describe
from momentbounds.chains.result import Chain
from momentbounds.chains.route import Route, routes
from momentbounds.chains.setting import Setting, contradictory, resolve
from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, Number, one_of
from momentbounds.learning_bound.variants import shown_setting
from momentbounds.symbolic import zolotarev
from momentbounds.symbolic.relations import METRICS, NEEDS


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
    """Bounds the metric `bounded` in terms of the metric `by`.

    With `value`, an upper limit on `by`, the chain is the tightest whose conditions hold in the
    setting. If there is none, `missing` names what the nearest one lacks. Without `value`, it is
    the chain with known constants and the fewest further assumptions that is tightest near zero.

    Args:
        support: Every column lies in this interval. One column, unless `d` says otherwise.
        d: Number of columns.
        line: The space is the real line.
        diameter: The space is bounded, with this diameter.
        min_distance: The space is finite, and no two points are closer than this.
        countable: The space is countable.
        dominated: p is dominated by q.
        density_bound: q has a density of at most this.
        m: Highest moment order.
        in_class: p and q meet (A1)-(A4) of the thesis's Definition 3.2.
        epsilon: Limit on each entropy gap.
        c: Limit on sup|log p| of every marginal of p and q.
        c_r: Limit on the L2 norm of the m-th derivative of those log-densities.
        c_z: An assumed value for the unknown constant of Theorem 2.5, for chains that `via` picks.
        via: Only chains that use this source, such as "Corollary 4.1".

    >>> chain("cmd", "levy", m=5).formula
    'cmd <= 58*levy'
    """
    ends = one_of("metric", bounded, METRICS), one_of("metric", by, METRICS)
    if bounded == by:
        raise InputError(f"name two different metrics, not {by} twice")
    known = None if value is None else Domain(0, METRICS[by].largest).exact("value", value)
    flags = {"line": line, "countable": countable, "dominated": dominated, "class": in_class}
    setting = resolve(
        ends,
        [fact for fact, holds in flags.items() if holds],
        support,
        {"m": m, "d": d, "diameter": diameter, "min_distance": min_distance, "epsilon": epsilon}
        | {"density_bound": density_bound, "c": c, "c_r": c_r, "c_z": c_z},
    )
    question = Chain(
        bounded, by, None if known is None else float(known), shown_setting(setting.values)
    )
    candidates = list(routes(bounded, by))
    if not candidates:
        return replace(question, notes=(f"No known inequality bounds {bounded} by {by}.",))
    if via is not None:
        one_of("source", via, sorted({edge.source for each in candidates for edge in each.edges}))
        candidates = [each for each in candidates if any(e.source == via for e in each.edges)]

    possible = [each for each in candidates if not contradictory({*each.needs, *setting.facts})]
    # Any small enough guess at C_Z would win, and be false. S3 covers the same cases without it.
    proved = [each for each in possible if "c_z" not in each.parameters]
    best = _best(proved or possible or candidates, setting, known)
    answer = describe(question, best, setting)
    answer = replace(answer, notes=(*setting.implied, *_alternatives(possible, best, setting)))
    if by == "levy" and METRICS[bounded].group == "cube":
        steps = zolotarev.derivation()
        return replace(answer, zolotarev=steps if bounded == "cmd" else steps[:-1])
    return answer


def _best(candidates: list[Route], setting: Setting, known: Number | None) -> Route:
    def distance(route: Route) -> tuple[int, int]:
        return route.unknowns(setting), len(route.missing(setting))

    if known is not None:
        complete = [route for route in candidates if not route.missing(setting)]
        values = {route: route.value(setting.values, known) for route in complete}
        if min(values.values(), default=math.inf) < math.inf:
            return min(values, key=lambda route: _ranked(values[route], route))
    least = min(map(distance, candidates))
    nearest = [route for route in candidates if distance(route) == least]
    return min(nearest, key=lambda route: _ranked(route.near_zero(setting), route))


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


def _ranked(value: float, route: Route) -> tuple[float, int]:
    # Routes that differ only by rounding are equally tight, and then the shorter one is better.
    return float(f"{value:.12g}"), len(route.edges)
