"""`worst_case`: turns an edge, a chain or the user's own bound into a claim, and searches it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, TypedDict, Unpack

import numpy as np
import sympy
from flint import ctx
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize
from sympy.core.function import AppliedUndef

from momentbounds.checks.atomic_pairs import Dials, Pieces, Shape, Space, fits, shapes
from momentbounds.checks.search import Claim, Example, Reading, WorstCase, search
from momentbounds.checks.smooth_claims import (
    is_about_densities,
    own_smooth_claim,
    route_smooth_claim,
    theorem_claim,
)
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.rounding import figure
from momentbounds.core.validate import (
    Domain,
    Number,
    checked_flag,
    checked_options,
    one_of,
    real_number,
    whole_number,
)
from momentbounds.metrics.zolotarev import zolotarev
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.enclosure import BITS, Encloser, Enclosure, at_most, hull, rounded
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.record import Requirement, put_in
from momentbounds.symbolic.relations import METRICS, NEEDS, RELATIONS, Relation
from momentbounds.symbolic.statements.densities import S5
from momentbounds.symbolic.symbols import Expr, as_formula, written_out
from momentbounds.theory.chains import (
    FACT_OF,
    PARAMETERS,
    Chain,
    Route,
    Setting,
    chain,
    describe,
    resolve,
)
from momentbounds.theory.learning_bound import shown_setting

#: Metrics that do not depend on where the masses lie.
_PLACELESS = {"tv", "hellinger", "separation", "kl", "chi2"}
#: Below this left side, floats would steer the search by their rounding errors.
_SMALLEST = 1e-7
#: A violation must survive the rounding of the pair, and of a constant typed as a float.
_MARGIN = 1 + sympy.Rational(1, 10**9)
_TRIES_PER_COORDINATE = 220


@dataclass(frozen=True)
class Inequality:
    """`bounded` <= `bound` wherever the `thresholds` hold. The symbol x in both is `by`."""

    bounded: str
    by: str
    bound: Expr
    thresholds: tuple[Requirement, ...] = ()

    def curve(self, known: float) -> float:
        """The bound in floats, or NaN where it is not claimed or not defined."""
        try:
            bound, *holds = self._in_floats(float(known))
            return float(bound) if all(holds) else math.nan
        except (ArithmeticError, TypeError, ValueError):
            return math.nan

    def judge(self, left: Enclosure, known: Enclosure) -> tuple[Reading, bool] | None:
        """The figures, and whether they certainly violate the bound. None if it may not apply."""
        enclose = Encloser({x: known})
        if not all(enclose.compare(t.left, t.relation, t.right) for t in self.thresholds):
            return None
        bound = float(rounded(enclose(self.bound), "up"))
        if not math.isfinite(bound):
            return None
        known_figure = float(rounded(known, "up"))
        if isinstance(left, float):  # infinite
            return Reading(left, known_figure, bound), True
        violates = at_most(left, enclose(_MARGIN * self.bound)) is False
        return Reading(float(rounded(left, "down")), known_figure, bound), violates

    def families(self, space: Space) -> list["PiecesFamily"]:
        placed = not {self.bounded, self.by} <= _PLACELESS
        found = shapes(space, placed=placed, moments=self.by in ("moment", "cmd", "chebyshev_gap"))
        return [PiecesFamily(self, space, shape, placed) for shape in found]

    @cached_property
    def _in_floats(self) -> Callable[[float], list[float]]:
        bound = optimize(self.bound, [expm1_opt, log1p_opt])
        parts = [bound, *(sympy.Rel(t.left, t.right, t.relation) for t in self.thresholds)]
        function: Callable[[float], list[float]] = sympy.lambdify(x, parts, ["math", "mpmath"])
        return function


@dataclass(frozen=True)
class PiecesFamily:
    inequality: Inequality
    space: Space
    shape: Shape
    placed: bool

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def evaluations(self) -> int:
        return _TRIES_PER_COORDINATE * self._size

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.random(self._size)

    def measure(self, point: Floats) -> Reading | None:
        pair = self._pair(point, exact=False)
        if pair is None or (self.space.dominated and not pair.dominated):
            return None
        left = getattr(pair, self.inequality.bounded)()
        if left < self._smallest:
            return None
        known = getattr(pair, self.inequality.by)()
        bound = self.inequality.curve(known)
        return Reading(left, known, bound) if math.isfinite(known + bound) else None

    @ctx.workprec(BITS)
    def confirm(self, point: Floats) -> Example | None:
        pair = self._pair(point, exact=True)
        if pair is None or not fits(pair, self.space):
            return None
        (p, p_data), (q, q_data) = (
            pair.distribution(side, self.space.origin) for side in (pair.p, pair.q)
        )
        known = getattr(pair, self.inequality.by)()
        precision = "in fractions and 192-bit intervals"
        if self.inequality.by == "zolotarev":
            # One frequency gives only a lower limit, which would make the bound too small.
            try:
                known = hull(known, Fraction(sum(zolotarev(p, q))))
            except NumericalError:
                return None
            precision += ", with zolotarev's upper limit from floats and their error"
        if isinstance(known, float):  # infinite, so that nothing is claimed
            return None
        verdict = self.inequality.judge(getattr(pair, self.inequality.bounded)(), known)
        if verdict is None:
            return None
        return Example(p, q, *verdict, {"p": p_data, "q": q_data}, precision)

    def _pair(self, point: Floats, *, exact: bool) -> Pieces | None:
        dials = Dials(iter(point.tolist()), self.space, exact=exact, placed=self.placed)
        return self.shape.build(dials)

    @cached_property
    def _smallest(self) -> float:
        in_lengths = self.inequality.bounded in ("wasserstein", "levy", "prokhorov", "zolotarev")
        return _SMALLEST * (min(1.0, float(self.space.diameter or 1)) if in_lengths else 1)

    @cached_property
    def _size(self) -> int:
        """How many coordinates the shape reads."""
        taken = count()
        middle = (0.5 for _ in taken)
        self.shape.build(Dials(middle, self.space, exact=False, placed=self.placed))
        return next(taken)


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


_EFFORT = Domain(0, 1000, open_low=True)


class SettingKeywords(TypedDict, total=False):
    support: tuple[float, float] | None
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
            `epsilon`, `c`, `c_r`, `c_z` and `via`.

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
    claim = _of_statement(bounded, given) if by is None else _of_metrics(bounded, by, bound, given)
    return search(claim, seed=seed, effort=times, progress=shown)


def _of_statement(name: str, given: dict[str, Any]) -> Claim:
    if "via" in given:
        raise InputError("`via=` picks a chain between two metrics; a statement needs none")
    if isinstance(name, str) and name not in METRICS and is_about_densities(statement(name)):
        return theorem_claim(statement(name), given)
    if isinstance(name, str) and name.lower() == "s5":
        return s5_claim(given)
    return route_claim(Route((edge_named(name),)), given)


def _of_metrics(bounded: str, by: str, bound: Expr | None, given: dict[str, Any]) -> Claim:
    if bound is not None:
        return own_claim(bounded, by, bound, given)
    return route_claim(best_route(bounded, by, given), given)
