"""Searches one parameter of a record for the tightest bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Literal

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.report import Block, Heading, Paragraph
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.core.validate import Domain, Number
from momentbounds.symbolic.enclosure import rounded
from momentbounds.symbolic.evaluation import Point, Values, evaluate, plain_number, with_defaults
from momentbounds.symbolic.inversion import goal_parts, trial_values
from momentbounds.symbolic.record import Record
from momentbounds.symbolic.symbols import Parameter, as_formula, parameters_in

_MOST_TRIED_ONE_BY_ONE = 1000
_REFINED_DIPS = 3
_HALVINGS = 64
_UNUSABLE = Decimal("inf")


@dataclass(frozen=True)
class Optimum(Result):
    """The value of one parameter at which a statement's bound was tightest.

    Attributes:
        goal: What was compared: the bound's "value", or its "slack".
        value: The best that was found. None if the statement gave a figure nowhere.
        exhaustive: Every value was tried, so no other is better.
        reason: How it was searched, or why there is no value.
        bound: The statement evaluated afresh at `value`. It holds however good the search was.
    """

    parameter: str
    goal: str
    value: float | None
    exhaustive: bool
    reason: str
    bound: Bound | None

    def report(self) -> list[Block]:
        if self.bound is None or self.value is None:
            return [Paragraph(f"No best {self.parameter}: {self.reason}.")]
        at = f"{self.parameter} = {figure(self.value, digits=15)}"
        return [
            Heading(f"The best {self.goal}{'' if self.exhaustive else ' found'} is at {at}"),
            Paragraph(f"Search: {self.reason}."),
            *self.bound.report(),
        ]


def best(
    record: Record,
    unknown: Parameter,
    known: Values,
    goal: Literal["value", "slack"],
    within: tuple[Number, Number] | None,
) -> Optimum:
    """Where the `goal` is least, or largest for a lower bound, and no condition fails."""
    name = unknown.name
    if record.false_as_printed:
        reason = f"{record.name} is false as printed, so it guarantees nothing"
        return Optimum(name, goal, None, False, reason, None)
    terms, requirements = goal_parts(record, goal)
    moving = {unknown} | {
        each
        for each in record.parameters.values()
        if each.default is not None
        and each not in known
        and unknown in as_formula("a default", each.default).free_symbols
    }
    # The other terms shift the bound alike everywhere, so they need no values.
    terms = [term for term in terms if parameters_in(term) & moving]
    if not terms:
        raise InputError(f"the {goal} of {record.name} does not depend on {name}")
    grid, exhaustive = _candidates(unknown, within)

    def at(value: Fraction) -> Values:
        return with_defaults({**known, unknown: value}, record.parameters.values())

    if needed := {p for term in terms for p in parameters_in(term)} - at(grid[0]).keys():
        hint = "; `goal=` slack compares the sampling terms alone" * (goal == "value")
        raise InputError(
            f"the best {name} depends on {', '.join(sorted(p.name for p in needed))}{hint}"
        )

    @cache
    def cost(value: Fraction) -> Decimal:
        point = Point(at(value))
        if any(point.verdict(each) not in ("holds", "open") for each in requirements):
            return _UNUSABLE
        total = point.sum(terms)
        return rounded(-total if record.quantity.relation == ">=" else total, "up").decimal

    found = min(grid, key=cost)
    if cost(found) == _UNUSABLE:
        reason = f"no {name} that was tried meets the conditions and gives a finite figure"
        return Optimum(name, goal, None, exhaustive, reason, None)
    span = f"from {figure(float(grid[0]))} to {figure(float(grid[-1]))}"
    reason = f"every {name} {span} was tried"
    if not exhaustive:
        around = zip([grid[0], *grid], grid, [*grid[1:], grid[-1]], strict=False)
        dips = [x for x in around if cost(x[1]) == min(map(cost, x)) < _UNUSABLE]
        deepest = sorted(dips, key=lambda dip: cost(dip[1]))[:_REFINED_DIPS]
        found = min((_refined(cost, *dip, unknown.domain.integer) for dip in deepest), key=cost)
        reason = f"a grid {span} was refined, which can miss a narrow dip"
    if found in (grid[0], grid[-1]):
        reason += f"; the best {name} is at the end of that range"
    bound = evaluate(record, at(found))
    return Optimum(name, goal, plain_number(found), exhaustive, reason, bound)


def _candidates(unknown: Parameter, within: object) -> tuple[list[Fraction], bool]:
    """Rising values to try, and whether they are all that there are."""
    domain, ends = unknown.domain, list[Fraction]()
    if within is not None:
        if not isinstance(within, tuple | list) or len(within) != 2:
            raise InputError(f"`within=` takes (low, high), not {within!r}")
        ends = [Domain().exact("within", end) for end in within]
        low, high = map(float, ends)
        if not (low < high and low <= domain.high and domain.low <= high):
            raise InputError(f"`within=` must rise, and {unknown.name} must be {domain}")
        if low > domain.low:
            domain = replace(domain, low=low, open_low=False)
        if high < domain.high:
            domain = replace(domain, high=high, open_high=False)
    exhaustive = domain.integer and domain.high - domain.low <= _MOST_TRIED_ONE_BY_ONE
    if exhaustive:
        whole = map(Fraction, range(math.ceil(domain.low), math.floor(domain.high) + 1))
        values = [value for value in whole if value in domain]
    else:
        values = sorted({*trial_values(domain), *(end for end in ends if end in unknown.domain)})
    if not values:
        raise InputError(f"`within=` leaves no value of {unknown.name}, which is {unknown.domain}")
    return values, exhaustive


def _refined(
    cost: Callable[[Fraction], Decimal],
    low: Fraction,
    middle: Fraction,
    high: Fraction,
    whole: bool,
) -> Fraction:
    """Halves the gaps beside the best point, which copes with jumps and failed conditions."""
    for _ in range(_HALVINGS):
        halves = ((low + middle) / 2, (middle + high) / 2)
        inner = (Fraction(math.floor(x) if whole else repr(float(x))) for x in halves)
        points = sorted({low, middle, high, *inner})
        middle = min(middle, *points, key=cost)
        i = points.index(middle)
        low, high = points[max(i - 1, 0)], points[min(i + 1, len(points) - 1)]
    return middle
