"""Solves a record for one parameter, or searches that parameter for the tightest bound."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from typing import Literal

from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.result import Block, Heading, Paragraph, Result
from momentbounds.core.rounding import count_or_figure, figure
from momentbounds.core.validate import Domain, Number
from momentbounds.symbolic.enclosure import at_most, rounded
from momentbounds.symbolic.evaluation import Point, Values, plain_number
from momentbounds.symbolic.record import Record
from momentbounds.symbolic.symbols import Expr, Parameter, as_formula, parameters_in

#: No search goes past this, which keeps every answer within the range of a float.
SEARCH_LIMIT = 10**300
_MOST_TRIED_ONE_BY_ONE = 1000
_REFINED_DIPS = 3
_HALVINGS = 64
_UNUSABLE = Decimal("inf")
_NO_GUARANTEE = "{} is false as printed, so it guarantees nothing"


@dataclass(frozen=True)
class Search:
    """A record with one parameter left to choose, and the figure that it is chosen for."""

    record: Record
    unknown: Parameter
    known: Values
    goal: Literal["value", "slack"]

    @property
    def terms(self) -> list[Expr]:
        return self.record.slack_terms if self.goal == "slack" else [*self.record.terms.values()]

    def at(self, value: Fraction) -> Point:
        return Point(self.record, {**self.known, self.unknown: value})

    def allows(self, point: Point) -> bool:
        """Whether no condition fails. The value is also trivial where a caveat does."""
        caveats = self.record.caveats.values() if self.goal == "value" else ()
        return point.applies() and all(point.verdict(x) in ("holds", "open") for x in caveats)

    def reaches(self, value: Fraction, target: Fraction) -> bool:
        """Whether, at `value`, no condition fails and the goal is proved to reach `target`."""
        if not self.allows(point := self.at(value)):
            return False
        total, is_lower = point.enclose.sum(self.terms), self.record.quantity.relation == ">="
        return bool(at_most(target, total) if is_lower else at_most(total, target))

    def lacking(self, terms: list[Expr], value: Fraction) -> str:
        """The names of the other parameters that `terms` need, but that have no value."""
        needed = {p for term in terms for p in parameters_in(term)} - self.at(value).known.keys()
        return ", ".join(sorted(parameter.name for parameter in needed))


@dataclass(frozen=True)
class Solution(Result):
    """The values of one parameter at which a statement applies and reaches a target.

    The search scans the parameter's domain and refines the first stretch that passes. Both its
    ends are checked. They are the least and the largest only if no other stretch passes.

    Attributes:
        least, largest: The ends of the stretch. None where it runs to the end of the domain.
        value: `least` if there is one, otherwise `largest`. None if nothing was found.
        reason: What sets `value`, or why there is none.
        bound: The statement evaluated afresh at `value`.
    """

    parameter: str
    goal: str
    value: float | None
    least: float | None
    largest: float | None
    reason: str
    bound: Bound | None

    def report(self) -> list[Block]:
        if self.bound is None:
            return [Paragraph(f"For {self.goal}: {self.reason}.")]
        limits = []
        if self.least is not None:
            limits.append(f"{self.parameter} >= {count_or_figure(self.least, 'up')}")
        if self.largest is not None:
            limits.append(f"{self.parameter} <= {count_or_figure(self.largest, 'down')}")
        answer = f"{' and '.join(limits)}, set by {self.reason}" if limits else self.reason
        return [Heading(f"For {self.goal}: {answer}"), *self.bound.report()]


def solve(search: Search, target: Fraction) -> Solution:
    """Where the goal reaches `target` and no condition fails."""
    record, unknown, goal = search.record, search.unknown, search.goal
    is_lower = record.quantity.relation == ">="
    wanted = f"a {goal} of at {'least' if is_lower else 'most'} {figure(float(target), digits=15)}"
    if record.false_as_printed:
        reason = _NO_GUARANTEE.format(record.name)
        return Solution(unknown.name, wanted, None, None, None, reason, None)

    passes = partial(search.reaches, target=target)
    grid = list(_trial_values(unknown.domain))
    if names := search.lacking(search.terms, grid[0]):
        raise InputError(
            f"a {goal} needs values for {names}; `slack=` aims at the sampling terms alone"
        )
    first = next((i for i, value in enumerate(grid) if passes(value)), None)
    if first is None:
        reason = f"no {unknown.name} up to {figure(float(grid[-1]))} was found to reach it"
        return Solution(unknown.name, wanted, None, None, None, reason, None)
    beyond = next((i for i in range(first + 1, len(grid)) if not passes(grid[i])), None)
    whole = unknown.domain.integer
    low = _boundary(passes, grid[first], grid[first - 1], whole) if first else None
    high = _boundary(passes, grid[beyond - 1], grid[beyond], whole) if beyond else None
    value, outside = low or high or (grid[0], None)

    bound = search.at(value).bound()
    if not (bound.applies and passes(value)):
        raise NumericalError(f"{unknown.name} = {value} failed its recheck for {record.title}")
    if outside is None:
        reason = f"every {unknown.name} that was tried reaches it"
    else:
        reason = f"the {goal}" if search.allows(search.at(outside)) else "a condition"
    least, largest = (plain_number(end[0]) if end else None for end in (low, high))
    return Solution(unknown.name, wanted, plain_number(value), least, largest, reason, bound)


def _trial_values(domain: Domain) -> Iterator[Fraction]:
    """Rising trial values: dense near the ends and near 1, sparse over the extreme magnitudes."""
    steps = [2.0 ** (n / 2) for n in range(-60, 100)] + [10.0**n for n in range(-300, 301, 10)]
    low, high = domain.low, domain.high
    ends = [(end, sign) for end, sign in ((low, 1), (high, -1)) if math.isfinite(end)]
    values = {end + sign * x for end, sign in ends or [(0, 1), (0, -1)] for x in steps}
    values |= {low, high, 0.0}
    if math.isfinite(high - low):
        values |= {low + (high - low) * n / 32 for n in range(32)}
    finite = (value for value in values if abs(value) <= SEARCH_LIMIT * 1.5)
    exact = {Fraction(repr(float(round(x) if domain.integer else x))) for x in finite}
    return (value for value in sorted(exact) if value in domain)


def _boundary(
    passes: Callable[[Fraction], bool], passing: Fraction, failing: Fraction, whole: bool
) -> tuple[Fraction, Fraction]:
    """Bisects down to a passing and a failing neighbour. Whole numbers agree in 30 digits."""
    while abs(passing - failing) * 10**30 > abs(passing):
        middle = (passing + failing) / 2
        middle = Fraction(math.floor(middle) if whole else repr(float(middle)))
        if middle in (passing, failing):
            break
        passing, failing = (middle, failing) if passes(middle) else (passing, middle)
    return passing, failing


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


def best(search: Search, within: tuple[Number, Number] | None) -> Optimum:
    """Where the goal is least, or largest for a lower bound, and no condition fails."""
    record, unknown, goal, name = search.record, search.unknown, search.goal, search.unknown.name
    if record.false_as_printed:
        return Optimum(name, goal, None, False, _NO_GUARANTEE.format(record.name), None)
    moving = {unknown} | {
        each
        for each in record.parameters.values()
        if each.default is not None
        and each not in search.known
        and unknown in as_formula("a default", each.default).free_symbols
    }
    # The other terms shift the bound alike everywhere, so they need no values.
    terms = [term for term in search.terms if parameters_in(term) & moving]
    if not terms:
        raise InputError(f"the {goal} of {record.name} does not depend on {name}")
    grid, exhaustive = _candidates(unknown, within)
    if names := search.lacking(terms, grid[0]):
        hint = "; `goal=` slack compares the sampling terms alone" * (goal == "value")
        raise InputError(f"the best {name} depends on {names}{hint}")

    @cache
    def cost(value: Fraction) -> Decimal:
        if not search.allows(point := search.at(value)):
            return _UNUSABLE
        if record.quantity.relation == ">=":
            return rounded(point.enclose.sum(terms), "down").decimal.copy_negate()
        return rounded(point.enclose.sum(terms), "up").decimal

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
    return Optimum(name, goal, plain_number(found), exhaustive, reason, search.at(found).bound())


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
        values = sorted({*_trial_values(domain), *(end for end in ends if end in unknown.domain)})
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
