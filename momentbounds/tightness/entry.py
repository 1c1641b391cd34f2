"""`worst_case`: turns a question into a claim, and searches it."""

from typing import Any, TypedDict, Unpack

from momentbounds.chains.route import Route
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.validate import Domain, Number, checked_flag, real_number, whole_number
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.relations import METRICS
from momentbounds.symbolic.symbols import Expr
from momentbounds.tightness.claim import Claim
from momentbounds.tightness.metric_claims import (
    best_route,
    edge_named,
    own_claim,
    route_claim,
    s5_claim,
)
from momentbounds.tightness.result import WorstCase
from momentbounds.tightness.search import search
from momentbounds.tightness.smooth import is_about_densities, theorem_claim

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
