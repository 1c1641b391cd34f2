"""Claims about two metrics: an edge, a chain, or the user's own bound."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from momentbounds.chains.describe import describe
from momentbounds.chains.entry import chain
from momentbounds.chains.result import Chain
from momentbounds.chains.route import Route
from momentbounds.chains.setting import FACT_OF, PARAMETERS, Setting, resolve
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import figure
from momentbounds.core.validate import checked_flag, one_of, whole_number
from momentbounds.learning_bound.variants import shown_setting
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.formulas import put_in
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.relations import METRICS, NEEDS, RELATIONS, Relation
from momentbounds.symbolic.statements.chebyshev import S5
from momentbounds.symbolic.symbols import Expr, as_formula, written_out
from momentbounds.tightness.claim import Claim
from momentbounds.tightness.inequality import Inequality
from momentbounds.tightness.shapes import Space
from momentbounds.tightness.smooth import own_smooth_claim, route_smooth_claim

Given = Mapping[str, Any]

_FLAGS = {"line": "line", "countable": "countable", "dominated": "dominated", "in_class": "class"}
_LARGEST_ORDER = 16  # that of `distance`, which has to be able to measure the pair
_LENGTHS = 1e-9, 1e9


def best_route(bounded: str, by: str, given: Given) -> Route:
    """The route that `chain` prints when it is given no value."""
    steps = chain(bounded, by, **given).steps
    if not steps:
        raise InputError(
            f"no inequality in this catalogue bounds {bounded} by {by}; in Python, "
            "worst_case takes a bound of your own"
        )
    edges = {(e.bounded, e.by, e.source): e for e in reversed(RELATIONS)}
    return Route(tuple(edges[step.bounded, step.by, step.source] for step in steps))


def edge_named(name: str) -> Relation:
    """The edge that the catalogue has under this name."""
    if isinstance(name, str) and name in METRICS:
        raise InputError(f"name a second metric, in terms of which {name} is bounded")
    record = statement(name)
    for edge in RELATIONS:
        same_ends = edge.bounded == record.quantity.text and edge.by in record.parameters
        if same_ends and edge.source == record.title:
            return edge
    raise InputError(
        f"{record.name} does not bound one distance between two distributions by another; "
        "name two metrics, or a statement such as s1 or lemma-3.4"
    )


def route_claim(route: Route, given: Given) -> Claim:
    """What the route needs and `given` leaves open is set to an ordinary value, with a note."""
    ends = route.edges[-1].bounded, route.edges[0].by
    if "growth" in route.needs:
        raise InputError(
            "this bound has a function phi that nobody can give; set `density_bound=` for its "
            "form on the line"
        )
    if {"smooth", "class"} & {*route.needs, *_setting(ends, given).facts}:
        return route_smooth_claim(route, _setting(ends, {"support": (0, 1), **given}))
    setting, notes = _completed(ends, route.needs, route.parameters, given)
    if missing := route.missing(setting):
        raise InputError(f"this bound needs {'; '.join(missing)}")
    numbers = {PARAMETERS[name]: sympy.Rational(value) for name, value in setting.values.items()}
    thresholds = [
        Requirement(put_in(each.left.xreplace({x: inner}), numbers), each.relation, right)
        for edge, inner in zip(route.edges, route.composed(setting.values), strict=False)
        for each in edge.conditions.values()
        for right in [put_in(each.right.xreplace({x: inner}), numbers)]
    ]
    inequality = Inequality(*ends, route.expression(setting.values), tuple(thresholds))
    written = describe(Chain(*ends, None, {}), route, setting)
    notes += [f"Where {constant}." for constant in written.constants]
    sources = tuple(dict.fromkeys(edge.source for edge in route.edges))
    return _claim(
        inequality, str(written.formula), sources, written.conditions, setting, given, notes
    )


def s5_claim(given: Given) -> Claim:
    """S5 in its own norm, which is no node of the graph."""
    setting, notes = _completed(("wasserstein", "moment"), [], [], given)
    if "cube" not in setting.facts or setting.values.get("d", 1) != 1:
        raise InputError("s5 is for one column on [0, 1]; drop `support=` and `d=`")
    bound = S5.expression(m=setting.values["m"], chebyshev_gap=x)
    inequality = Inequality("wasserstein", "chebyshev_gap", bound)
    return _claim(inequality, _written(inequality), (S5.title,), (), setting, given, notes)


def own_claim(bounded: str, by: str, bound: Expr, given: Given) -> Claim:
    """`bounded` <= `bound`, for all pairs of the setting."""
    ends = one_of("metric", bounded, METRICS), one_of("metric", by, METRICS)
    if bounded == by:
        raise InputError(f"name two different metrics, not {by} twice")
    if "via" in given:
        raise InputError("`via=` picks a chain of the catalogue, so it cannot go with `bound=`")
    if isinstance(bound, str):
        raise InputError(
            "`bound=` must be a SymPy expression, such as sympy.sqrt(kl / 3), not text"
        )
    formula = written_out(as_formula("`bound=`", bound))
    if len(formula.free_symbols) > 1 or formula.atoms(AppliedUndef):
        raise InputError(
            f"`bound=` may have one symbol, which stands for {by}, and no unknown function; "
            f"put numbers in for the rest of {formula}"
        )
    if (names := {str(symbol) for symbol in formula.free_symbols}) & {*METRICS} - {by}:
        raise InputError(f"the symbol of `bound=` stands for {by}, but is named {names.pop()}")
    function = formula.xreplace(dict.fromkeys(formula.free_symbols, x))
    Encloser({x: Fraction(1, 3)})(function)  # refuses now what could not be confirmed later
    setting, notes = _completed(ends, [], [], given)
    text = _written(Inequality(bounded, by, function))
    if "smooth" in setting.facts:
        return own_smooth_claim(ends, function, text, setting)
    return _claim(Inequality(bounded, by, function), text, (), (), setting, given, notes)


def _written(inequality: Inequality) -> str:
    return f"{inequality.bounded} <= {inequality.bound.xreplace({x: sympy.Symbol(inequality.by)})}"


def _setting(ends: tuple[str, str], given: Given) -> Setting:
    facts = [fact for name, fact in _FLAGS.items() if checked_flag(name, given.get(name, False))]
    values = {name: v for name, v in given.items() if name not in (*_FLAGS, "support", "via")}
    return resolve(ends, facts, given.get("support"), values)


def _completed(
    ends: tuple[str, str], needs: list[str], parameters: list[str], given: Given
) -> tuple[Setting, list[str]]:
    flags = {need: True for need in needs if need in _FLAGS}
    cube = {"support": (0, 1)} if "cube" in needs and not _has_moments(ends) else {}
    given = {**cube, **given, **flags}
    known = _setting(ends, given).values
    diameter = known.get("diameter") or max(
        Fraction(1), 4 * known.get("min_distance", 0), 2 / known.get("density_bound", Fraction(2))
    )
    ordinary = {"diameter": diameter, "min_distance": diameter / 4, "density_bound": 2 / diameter}
    wanted = {*parameters, *(name for name, fact in FACT_OF.items() if fact in needs)}
    wanted |= {"m"} if _has_moments(ends) else set()
    chosen = {n: v for n, v in {**ordinary, "m": 5, "d": 1}.items() if n in wanted - {*known}}
    setting = _setting(ends, {**given, **chosen})
    notes = [
        f"`{n}=` was not given, so the search took {figure(float(v))}." for n, v in chosen.items()
    ]
    unused = [n for n in ("m", "epsilon", "c", "c_r", "c_z") if n in given and n not in wanted]
    notes += [f"`{name}=` has no effect: the bound does not use it." for name in unused]
    return setting, [*setting.implied, *notes]


def _has_moments(ends: tuple[str, str]) -> bool:
    return any(METRICS[name].group == "cube" for name in ends)


def _claim(
    inequality: Inequality,
    formula: str,
    sources: tuple[str, ...],
    conditions: tuple[str, ...],
    setting: Setting,
    given: Given,
    notes: list[str],
) -> Claim:
    if setting.values.get("d", 1) > 1:
        notes.append(
            "p and q are the first column, and the others hold one constant. Pairs that differ in "
            "several columns were not searched."
        )
    met = [need.text for name, need in NEEDS.items() if name in setting.facts]
    return Claim(
        inequality.bounded,
        inequality.by,
        formula,
        sources,
        shown_setting(setting.values),
        tuple(dict.fromkeys([*met, *conditions])),
        inequality.curve,
        inequality.families(_space(setting, given)),
        tuple(notes),
    )


def _space(setting: Setting, given: Given) -> Space:
    facts, values = setting.facts, setting.values
    if "density" in facts and values.get("d", 1) > 1:
        raise InputError("the search takes `density_bound=` for one column, so `d=` must be 1")
    support = given.get("support", (0, 1) if "cube" in facts else None)
    low, high = (Fraction(str(end)) for end in support or (0, 0))
    side = high - low or None
    diameter = min(filter(None, (side, values.get("diameter"))), default=None)
    limit, gap = values.get("density_bound"), values.get("min_distance")
    for length in filter(None, (diameter, gap, limit and 1 / limit)):
        if not _LENGTHS[0] <= length <= _LENGTHS[1]:
            raise InputError(
                f"the search takes lengths and densities from {_LENGTHS[0]:g} to {_LENGTHS[1]:g}; "
                "change the units"
            )
    if diameter and (diameter < (gap or 0) or (limit and diameter * limit < 1)):
        raise InputError("one column has no room for `min_distance=` or `density_bound=`")
    order = whole_number("m", values.get("m", 5), 1, _LARGEST_ORDER)
    return Space(low, side, diameter, gap, limit, "countable" in facts, "dominated" in facts, order)
