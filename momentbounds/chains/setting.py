"""What is known about the space and the two distributions, and what follows from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction

from momentbounds.core.errors import InputError
from momentbounds.core.validate import Domain, Number
from momentbounds.symbolic.constants import class_limits
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.relations import METRICS, RELATIONS
from momentbounds.symbolic.symbols import Root

PARAMETERS = {name: p for edge in RELATIONS for name, p in edge.statement.parameters.items()}
#: Parameters whose value also declares a side condition.
FACT_OF = {"diameter": "bounded", "min_distance": "finite", "density_bound": "density"}
_UNIT_INTERVAL = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class Setting:
    """The side conditions that hold, the parameters' values, and what was taken as implied."""

    facts: frozenset[str]
    values: Mapping[str, Fraction]
    implied: tuple[str, ...]


def resolve(
    ends: tuple[str, str],
    declared: Collection[str],
    support: tuple[float, float] | None,
    given: Mapping[str, Number | None],
) -> Setting:
    """Adds to the declared facts those that the values and the two metrics imply."""
    values = {n: PARAMETERS[n].domain.exact(n, x) for n, x in given.items() if x is not None}
    facts, implied = set(declared), []
    if {"c", "c_r"} <= values.keys():
        facts.add("smooth")
    elif "class" in facts:
        facts.add("smooth")
        if "m" in values:
            values["c"], values["c_r"] = class_limits(int(values["m"]))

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

    if support is None and ("cube" in groups or "smooth" in facts):
        support = (0, 1)
        reason = f"{groups['cube']} is" if "cube" in groups else "the smoothness limits are"
        implied.append(f"Both distributions live on the unit cube, where {reason} defined.")
    if "cube" in groups and _interval(support) == _UNIT_INTERVAL:
        implied.append(
            f"To compare with a measured {groups['cube']}, give `distance` the support 0:1. Its "
            "default, the range of the samples, stretches them."
        )
    if support is not None:
        low, high = _interval(support)
        if low == 0 and high == 1:
            facts.add("cube")
        if "d" in values and "diameter" not in values:
            values["diameter"] = _diagonal(high - low, values["d"])

    facts |= {fact for name, fact in FACT_OF.items() if name in values}
    if "finite" in facts:
        facts.add("countable")
    if ends[1] in ("chi2", "kl"):
        facts.add("dominated")  # otherwise both are infinite, and bound anything
    _refuse_contradictions(facts, values)
    return Setting(frozenset(facts), values, tuple(implied))


def _interval(support: object) -> tuple[Fraction, Fraction]:
    if isinstance(support, tuple | list) and len(support) == 2:
        low, high = (Domain().exact("support", end) for end in support)
        if low < high:
            return low, high
    raise InputError(f"`support=` must be one interval with low < high, not {support!r}")


def _diagonal(side: Fraction, d: Fraction) -> Fraction:
    diagonal = Encloser({})(Root(side * side * d))
    return diagonal if isinstance(diagonal, Fraction) else Fraction(repr(rounded(diagonal, "up")))


def contradictory(facts: Collection[str]) -> bool:
    """Whether the facts ask for both atoms and a density, or for one column and several."""
    if {"line", "several columns"} <= {*facts}:
        return True
    return bool({"finite", "countable"} & {*facts} and {"density", "smooth", "class"} & {*facts})


def _refuse_contradictions(facts: Collection[str], values: Mapping[str, Fraction]) -> None:
    if contradictory(facts):
        raise InputError("a finite or countable space has no densities; drop one of the two")
    if "bounded" not in facts:
        return
    if values.get("min_distance", 0) > values["diameter"]:
        raise InputError("`min_distance=` cannot exceed the diameter")
    if "line" in facts and "density" in facts and values["density_bound"] * values["diameter"] < 1:
        raise InputError("a density within `density_bound=` cannot integrate to 1 on this interval")
