"""`worst_case`: a statement, a chain or the user's own bound becomes a claim to search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypedDict, Unpack

import sympy
from sympy.core.function import AppliedUndef

from momentbounds.checks.atomic_pairs import Space, atomic_families
from momentbounds.checks.search import Claim, Inequality, WorstCase, search
from momentbounds.checks.smooth_pairs import LARGEST_LOG, SmoothSearch
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import figure
from momentbounds.core.validate import (
    Domain,
    Number,
    checked_flag,
    checked_options,
    real_number,
    refuse_unknown,
    whole_number,
)
from momentbounds.metrics.problem import LARGEST_ORDER
from momentbounds.moments.known import Support
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.parameters import epsilon, r, tail_r, tau, x
from momentbounds.symbolic.record import Requirement, by_symbol, put_in
from momentbounds.symbolic.relations import METRICS, NEEDS, ONE_COLUMN, RELATIONS, SMOOTHNESS
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements.common import IN_CLASS, L1, TV
from momentbounds.symbolic.statements.densities import LEMMA_3_8, S5, S11_KL, S14
from momentbounds.symbolic.symbols import Expr, as_formula, written_out
from momentbounds.symbolic.typeset import plain_text
from momentbounds.theory.chains import (
    FACT_OF,
    FLAGS,
    PARAMETERS,
    Chain,
    Route,
    Setting,
    chain,
    describe,
    refuse_other_order,
    setting_of,
    two_metrics,
)
from momentbounds.theory.learning_bound import shown_setting, values_for

Given = Mapping[str, Any]

# A statement is searched among smooth densities if these three tables cover its symbols. The values
# name distances of a `SmoothPair`. With no entropy gap, KL(p*, q*) is KL(p, q).
_LEFT_SIDES = {L1: "l1", TV: "tv", LEMMA_3_8.quantity: "kl"}
_LEFT_SIDES |= {S11_KL.quantity: "symmetric_kl", S14.quantity: "entropy_gap"}
_MOMENT_GAPS = {"gap": "moment", "gap_l2": "moment_l2", "cmd": "cmd"}
_SMOOTH_SETTING = ("m", "d", "c", "c_r", "d_r", "r", "epsilon", "tau")

_HIGHEST_SMOOTH_ORDER = 10
_LENGTHS = 1e-9, 1e9
_EFFORT = Domain(0, 1000, open_low=True)


class SettingKeywords(TypedDict, total=False):
    support: Any
    d: int | None
    line: bool
    diameter: Number | None
    min_distance: Number | None
    countable: bool
    dominated: bool
    density_bound: Number | None
    m: int | None
    in_class: bool
    epsilon: Number | None
    c: Number | None
    c_r: Number | None
    d_r: Number | None
    r: int | None
    tau: Number | None
    c_z: Number | None
    via: str | None


@checked_options
def worst_case(
    bounded: str,
    by: str | None = None,
    *,
    bound: Expr | None = None,
    seed: int = 0,
    effort: Number = 1,
    progress: bool = True,
    **setting: Unpack[SettingKeywords],
) -> WorstCase:
    """Search for the pair of distributions that comes closest to a bound, or violates it.

    The search maximises the measured left side over the bound, among pairs that meet the bound's
    conditions. A ratio near 1 shows that the bound is sharp. A small ratio proves nothing.

    Args:
        bounded: The metric on the left side, such as "tv". Without `by`, the name of a statement
            about two distributions, such as "s1".
        by: The metric that the bound is a function of. The bound is the one that `chain` gives.
        bound: Your own bound in its place: a SymPy expression whose one symbol stands for `by`.
        seed: The same seed gives the same pair.
        effort: Multiplies the number of pairs that are tried, and so the time.
        progress: Show a bar, if standard error is a terminal.
        **setting: What holds for the space and the pair, as in `chain`: `support`, `d`, `line`,
            `diameter`, `min_distance`, `countable`, `dominated`, `density_bound`, `m`, `in_class`,
            `epsilon`, `c`, `c_r`, `d_r`, `r`, `tau`, `c_z` and `via`.

    >>> import sympy
    >>> kl = sympy.Symbol("kl")
    >>> worst_case("tv", "kl", bound=sympy.sqrt(kl / 3), effort=0.1).refuted
    True
    """
    seed, times = whole_number("seed", seed, 0), real_number("effort", effort, _EFFORT)
    shown = checked_flag("progress", progress)
    given = {name: x for name, x in setting.items() if x is not None and x is not False}
    if by is None and bound is not None:
        raise InputError("`bound=` needs two metrics: the left side, and the one that it takes")
    given |= {name: checked_flag(name, given[name]) for name in FLAGS if name in given}
    if "support" in given:
        support = Support.read(given["support"], bounded=True)
        given["support"] = support.low, support.high
    if by is None:
        claim = _statement_claim(bounded, given)
    elif bound is None:
        claim = route_claim(_best_route(bounded, by, given), given)
    else:
        claim = own_claim(bounded, by, bound, given)
    return search(claim, seed=seed, effort=times, progress=shown)


def _statement_claim(name: str, given: Given) -> Claim:
    if "via" in given:
        raise InputError("`via=` picks a chain between two metrics; a statement needs none")
    if isinstance(name, str) and name in METRICS:
        raise InputError(f"name a second metric, in terms of which {name} is bounded")
    record = statement(name)
    if record.quantity == S14.quantity:  # it has no moment gap, and is a function of c_r
        return _theorem_claim(record, "c_r", given)
    others = record.parameters.keys() - {*_SMOOTH_SETTING}
    if record.quantity in _LEFT_SIDES and len(others) == 1 and others <= _MOMENT_GAPS.keys():
        return _theorem_claim(record, others.pop(), given)
    if record is S5:  # in its own norm, which is no node of the graph
        setting, notes = _completed(("wasserstein", "moment"), [], [], given)
        if "cube" not in setting.facts or setting.values.get("d", 1) != 1:
            raise InputError("s5 is for one column on [0, 1]; drop `support=` and `d=`")
        inequality = _composed(("wasserstein", "chebyshev_gap"), [S5], "chebyshev_gap", setting)
        return _claim(inequality, _written(inequality), [S5.title], setting, given, notes)
    for edge in RELATIONS:
        same_ends = edge.bounded == record.quantity.text and edge.by in record.parameters
        if same_ends and edge.source == record.title:
            return route_claim(Route((edge,)), given)
    raise InputError(
        f"{record.name} does not bound one distance between two distributions by another; "
        "name two metrics, or a statement such as s1 or lemma-3.4"
    )


def _theorem_claim(theorem: Statement, gap: str, given: Given) -> Claim:
    """A theorem that bounds a distance of two smooth densities by the moment gap `gap`."""
    options = [name for name in _SMOOTH_SETTING if name == "d" or name in theorem.parameters]
    refuse_unknown(theorem.name, given, ["in_class", *options])
    domains = {name: each.domain for name, each in {**PARAMETERS, **theorem.parameters}.items()}
    values = {name: domains[name].exact(name, given[name]) for name in options if name in given}
    needs = ["class"] * (given.get("in_class", False) or IN_CLASS in theorem.assumptions)
    setting = _smooth_setting(Setting(frozenset({"cube"}), values, ()), needs, [theorem])
    ends = _LEFT_SIDES[theorem.quantity], _MOMENT_GAPS.get(gap, gap)
    inequality = _composed(ends, [theorem], gap, setting)
    formula = f"{theorem.quantity.text} <= {plain_text(sympy.Add(*theorem.terms.values()))}"
    claim = _smooth_claim(inequality, formula, [theorem.title], setting, [])
    return replace(claim, bounded=theorem.quantity.text, by=theorem.parameters[gap].text)


def _best_route(bounded: str, by: str, given: Given) -> Route:
    """The route that `chain` prints when it is given no value."""
    steps = chain(bounded, by, **given).steps
    if not steps:
        raise InputError(
            f"no inequality in this catalogue bounds {bounded} by {by}; in Python, "
            "worst_case takes a bound of your own"
        )
    edges = {(e.bounded, e.by, e.source): e for e in reversed(RELATIONS)}
    return Route(tuple(edges[step.bounded, step.by, step.source] for step in steps))


def route_claim(route: Route, given: Given) -> Claim:
    """What the route needs and `given` leaves open is set to an ordinary value, with a note."""
    ends = route.edges[-1].bounded, route.edges[0].by
    if "growth" in route.needs:
        raise InputError(
            "this bound has a function phi that nobody can give; set `density_bound=` for its "
            "form on the line"
        )
    smooth = SMOOTHNESS & {*route.needs, *setting_of(ends, given).facts}
    if smooth:
        setting, notes = setting_of(ends, {"support": (0, 1), **given}), list[str]()
        setting = _smooth_setting(setting, route.needs, [edge.statement for edge in route.edges])
        lacking = {*route.parameters} - {*setting.values, *_SMOOTH_SETTING, "x"}
        missing = [f"{PARAMETERS[name].meaning} (`{name}=`)" for name in sorted(lacking)]
    else:
        setting, notes = _completed(ends, route.needs, route.parameters, given)
        missing = route.missing(setting)
    if missing:
        raise InputError(f"this bound needs {'; '.join(missing)}")
    inequality = _composed(ends, [edge.statement for edge in route.edges], "x", setting)
    written = describe(Chain(*ends, None, {}), route, setting)
    notes += [f"Where {constant}." for constant in written.constants]
    formula, sources = str(written.formula), [*dict.fromkeys(e.source for e in route.edges)]
    if smooth:
        return _smooth_claim(inequality, formula, sources, setting, notes)
    return _claim(inequality, formula, sources, setting, given, notes, written.conditions)


def own_claim(bounded: str, by: str, bound: Expr, given: Given) -> Claim:
    """`bounded` <= `bound`, for all pairs of the setting."""
    ends = two_metrics(bounded, by)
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
    inequality = Inequality(*ends, function)
    if SMOOTHNESS & setting.facts:
        return _smooth_claim(inequality, _written(inequality), [], _smooth_setting(setting), [])
    return _claim(inequality, _written(inequality), [], setting, given, notes)


def _composed(
    ends: tuple[str, str], steps: Sequence[Statement], variable: str, setting: Setting
) -> Inequality:
    """Each step takes the result of the one before as its parameter `variable`."""
    formula, conditions = x, list[Requirement]()
    for step in steps:
        step.evaluate(**values_for(step, setting.values))  # refuses an r that it does not allow
        given = by_symbol(step.parameters, values_for(step, setting.values))
        given[step.parameters[variable]] = formula
        conditions += [
            Requirement(put_in(each.left, given), each.relation, put_in(each.right, given))
            for each in step.conditions.values()
        ]
        formula = put_in(sympy.Add(*step.terms.values()), given)
    return Inequality(*ends, formula, tuple(conditions))


def _written(inequality: Inequality) -> str:
    return f"{inequality.bounded} <= {inequality.bound.xreplace({x: sympy.Symbol(inequality.by)})}"


def _completed(
    ends: tuple[str, str], needs: list[str], parameters: list[str], given: Given
) -> tuple[Setting, list[str]]:
    flags = {need: True for need in needs if need in FLAGS}
    cube = {"support": (0, 1)} if "cube" in needs and not _has_moments(ends) else {}
    given = {**cube, **given, **flags}
    known = setting_of(ends, given).values
    diameter = known.get("diameter") or max(
        Fraction(1), 4 * known.get("min_distance", 0), 2 / known.get("density_bound", Fraction(2))
    )
    ordinary = {"diameter": diameter, "min_distance": diameter / 4, "density_bound": 2 / diameter}
    wanted = {*parameters, *(name for name, fact in FACT_OF.items() if fact in needs)}
    wanted |= {"m"} if _has_moments(ends) else set()
    chosen = {n: v for n, v in {**ordinary, "m": 5, "d": 1}.items() if n in wanted - {*known}}
    setting = setting_of(ends, {**given, **chosen})
    notes = [
        f"`{n}=` was not given, so the search took {figure(float(v))}." for n, v in chosen.items()
    ]
    unused = [n for n in (*_SMOOTH_SETTING, "c_z") if n in given and n not in {*wanted, "d"}]
    notes += [f"`{name}=` has no effect: the bound does not use it." for name in unused]
    return setting, [*setting.implied, *notes]


def _has_moments(ends: tuple[str, str]) -> bool:
    return any(METRICS[name].group == "cube" for name in ends)


def _claim(
    inequality: Inequality,
    formula: str,
    sources: Sequence[str],
    setting: Setting,
    given: Given,
    notes: list[str],
    conditions: Sequence[str] = (),
) -> Claim:
    """A claim about all pairs, which is searched among atoms or steps."""
    if setting.values.get("d", 1) > 1:
        notes.append(
            "p and q are the first column, and the others hold one constant. Pairs that differ in "
            "several columns were not searched."
        )
    facts = setting.facts - {*ONE_COLUMN, "entropy"}
    met = [need.text for name, need in NEEDS.items() if name in facts]
    return Claim(
        inequality.bounded,
        inequality.by,
        formula,
        tuple(sources),
        shown_setting(setting.values),
        tuple(dict.fromkeys([*met, *conditions])),
        tuple(notes),
        inequality.curve,
        atomic_families(inequality, _space(setting, given)),
    )


def _space(setting: Setting, given: Given) -> Space:
    facts, values = setting.facts, setting.values
    if "density" in facts and values.get("d", 1) > 1:
        raise InputError("the search takes `density_bound=` for one column, so `d=` must be 1")
    low, high = map(Fraction, given.get("support", (0, 1) if "cube" in facts else (0, 0)))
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
    order = whole_number("m", values.get("m", 5), 1, LARGEST_ORDER)
    return Space(low, side, diameter, gap, limit, "countable" in facts, "dominated" in facts, order)


def _smooth_setting(
    setting: Setting, needs: Sequence[str] = (), steps: Sequence[Statement] = ()
) -> Setting:
    """By default m = 5 and one column. S11 to S15 allow an entropy gap, and the others none."""
    facts = {*setting.facts, *needs}
    values = {"m": Fraction(5), "d": Fraction(1), **setting.values}
    symbols = {each for step in steps for each in step.parameters.values()}
    if epsilon in symbols or not symbols & {tail_r, tau}:
        values.setdefault("epsilon", Fraction(0))
    if r in symbols and values.get("r", 0) > values["m"]:
        raise InputError("this bound needs r <= m; lower `r=` or raise `m=`")
    if values["d"] != 1:
        raise InputError("the search for smooth densities takes one column, so `d=` must be 1")
    if values["m"] > _HIGHEST_SMOOTH_ORDER:
        raise InputError(
            f"the search for smooth densities takes `m=` up to {_HIGHEST_SMOOTH_ORDER}"
        )
    if "cube" not in setting.facts or values.get("diameter", 1) < 1:
        raise InputError("smooth densities are searched on all of [0, 1]; use `support=` 0:1")
    if facts & {"density", "finite", "countable"}:
        raise InputError(
            "the search for smooth densities takes no `density_bound=`, `min_distance=` or "
            "`countable=`; choose another chain with `via=`, or leave them out"
        )
    if "class" in facts:
        refuse_other_order(values)
        for name, limit in zip(("c", "c_r"), class_limits(int(values["m"])), strict=True):
            values[name] = min(limit, values.get(name, limit))
    if values.get("c") == 0:
        raise InputError(
            "only the uniform density has sup |log p| = 0, so there is no pair to search; "
            "give a positive `c=`, or an `m=` above 2 for the class of Definition 3.2"
        )
    return replace(setting, values=values)


def _smooth_claim(
    inequality: Inequality, formula: str, sources: Sequence[str], setting: Setting, more: list[str]
) -> Claim:
    """A claim about smooth densities, with `more` notes."""
    values = setting.values
    derivative = f"an L2 norm of derivative {values.get('r', values['m'])}"
    conditions = {
        "entropy gaps <= epsilon": values.get("epsilon"),
        "no entropy gap": values.get("epsilon") == 0,
        "sup |log density| <= c": "c" in values,
        f"{derivative} of the log density <= c_r": "c_r" in values,
        f"{derivative} of the density <= d_r": "d_r" in values,
        "the bound's own conditions": inequality.conditions,
    }
    notes = ["The densities live on [0, 1], and their logs are polynomials."]
    if own := sorted(each.name for each in inequality.bound.free_symbols - {x}):
        notes.append(
            f"The bound takes each pair's own {' and '.join(own)}, and the plot's curve takes 0. "
            "Give limits to search a whole class under one constant."
        )
    if values.get("c", 0) > LARGEST_LOG:
        notes.append(f"Only pairs with sup |log density| <= {LARGEST_LOG:g} were searched.")
    return Claim(
        inequality.bounded,
        inequality.by,
        formula,
        tuple(sources),
        {name: float(value) for name, value in values.items() if name not in ("d", "diameter")},
        tuple(text for text, holds in conditions.items() if holds),
        (*notes, *more),
        inequality.curve,
        SmoothSearch(inequality, values).families(),
    )
