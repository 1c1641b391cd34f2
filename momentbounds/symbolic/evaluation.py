"""A record at given inputs: a `Bound`, or a `BoundArray` over arrays of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from momentbounds.core.bound import Bound, Condition, Term, Verdict
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Result, Table, remark_blocks
from momentbounds.core.rounding import Direction, Rounded, figure
from momentbounds.symbolic.enclosure import Encloser, Enclosure, rounded, total
from momentbounds.symbolic.record import Record, Requirement
from momentbounds.symbolic.symbols import Expr, Parameter, parameters_in, shown_in, with_plain_roots
from momentbounds.symbolic.typeset import bound_latex, plain_text

Values = Mapping[Parameter, Fraction | tuple[Fraction, ...]]

SAFE_SIDE: dict[str, Direction] = {"<=": "up", ">=": "down", "=": "nearest"}
_VERDICTS: dict[bool | None, Verdict] = {True: "holds", False: "fails", None: "undecided"}


class Point:
    """Values for some parameters, and what follows from them."""

    def __init__(self, known: Values) -> None:
        self.known = frozenset(known)
        self.enclose = Encloser(known)

    def determines(self, expression: Expr) -> bool:
        return parameters_in(expression) <= self.known

    def value(self, expression: Expr, side: Direction) -> Rounded | None:
        return rounded(self.enclose(expression), side) if self.determines(expression) else None

    def sum(self, terms: Iterable[Expr]) -> Enclosure:
        return total(*map(self.enclose, terms))

    def verdict(self, requirement: Requirement) -> Verdict:
        if not (self.determines(requirement.left) and self.determines(requirement.right)):
            return "open"
        holds = self.enclose.compare(requirement.left, requirement.relation, requirement.right)
        return _VERDICTS[holds]


def with_defaults(known: Values, parameters: Iterable[Parameter]) -> Values:
    point = Point(known)
    defaults = {
        parameter: sympy.sympify(parameter.default, strict=True)
        for parameter in parameters
        if parameter.default is not None and parameter not in known
    }
    filled = {p: point.enclose(x) for p, x in defaults.items() if point.determines(x)}
    for parameter, value in filled.items():
        if not isinstance(value, Fraction) or value not in parameter.domain:
            raise InputError(
                f"give `{parameter.name}=`: here its default, {parameter.default}, is irrational "
                f"or is not {parameter.domain}"
            )
    return {**known, **filled}


def slack_terms(record: Record) -> list[Expr]:
    return [
        term for term in record.terms.values() if any(p.sample_size for p in parameters_in(term))
    ]


def slack(record: Record, point: Point) -> Rounded | None:
    terms, side = slack_terms(record), SAFE_SIDE[record.quantity.relation]
    return rounded(point.sum(terms), side) if all(map(point.determines, terms)) else None


def quotable(record: Record, known_sum: Rounded, verdicts: Iterable[Verdict]) -> float | None:
    """The figure to quote, once all terms are known. A formula has no trivial value to fall to."""
    quantity, found = record.quantity, set(verdicts)
    if record.false_as_printed or found - {"holds", "open"}:
        return None if quantity.relation == "=" else float(quantity.trivial)
    if "open" in found:
        return None
    if quantity.relation == "=":
        return known_sum if known_sum.decimal.is_finite() else None
    return (min if quantity.relation == "<=" else max)(known_sum, float(quantity.trivial))


def evaluate(record: Record, known: Values) -> Bound:
    point, relation = Point(known), record.quantity.relation
    side = SAFE_SIDE[relation]
    terms = tuple(_term(name, term, point, side) for name, term in record.terms.items())
    conditions = _conditions(record.conditions, point)
    caveats = _conditions(record.caveats, point)
    known_sum = rounded(point.sum(filter(point.determines, record.terms.values())), side)
    complete = all(term.value is not None for term in terms)
    verdicts = [condition.verdict for condition in conditions + caveats]
    unknowns = [_split(term, point.known)[1] for term in record.terms.values()]
    return Bound(
        name=record.name,
        title=record.title,
        quantity=record.quantity.text,
        relation=relation,
        value=quotable(record, known_sum, verdicts) if complete else None,
        total=known_sum if complete else None,
        slack=slack(record, point),
        applies=not record.false_as_printed and not any(each.unmet for each in conditions),
        vacuous=(relation == "<=" and known_sum >= record.quantity.trivial)
        or (relation == ">=" and complete and known_sum <= record.quantity.trivial),
        false_as_printed=record.false_as_printed,
        erratum=record.erratum,
        terms=terms,
        conditions=conditions,
        caveats=caveats,
        constants={
            name: figure
            for name, constant in record.constants.items()
            if (figure := point.value(constant, constant.side)) is not None
        },
        inputs={
            parameter.name: tuple(map(plain_number, x)) if isinstance(x, tuple) else plain_number(x)
            for parameter, x in known.items()
        },
        assumptions=record.assumptions,
        latex=bound_latex(record, terms, unknowns, conditions, caveats),
    )


def plain_number(value: Fraction) -> float:
    return value.numerator if value.denominator == 1 else float(value)


@cache
def _split(term: Expr, known: frozenset[Parameter]) -> tuple[Expr, Expr]:
    """`term` as the product of what is known and what is not."""
    missing = [symbol for symbol in shown_in(term) if not parameters_in(symbol) <= known]
    if not missing:
        return term, sympy.S.One
    coefficient, unknown = with_plain_roots(term).as_independent(*missing, as_Add=False)
    if len(missing) > 1 or any(symbol in known for symbol in shown_in(unknown)):
        return sympy.S.One, term  # it reads better as the record has it
    return coefficient, unknown


def _term(name: str, term: Expr, point: Point, side: Direction) -> Term:
    if point.determines(term):
        return Term(name, point.value(term, side))
    coefficient, unknown = _split(term, point.known)
    text = plain_text(unknown)
    if coefficient != 1 and (unknown.is_Add or text[0].isdigit()):
        text = f"({text})"  # it is printed straight after the coefficient
    return Term(name, None, point.value(coefficient, side), text)


def _conditions(requirements: Mapping[str, Requirement], point: Point) -> tuple[Condition, ...]:
    return tuple(
        Condition(
            name=name,
            left_text=plain_text(each.left),
            relation=each.relation,
            right_text=plain_text(each.right),
            left=point.value(each.left, "up" if "<" in each.relation else "down"),
            right=point.value(each.right, "down" if "<" in each.relation else "up"),
            verdict=point.verdict(each),
        )
        for name, each in requirements.items()
    )


_MAX_POINTS = 100_000
_ROWS_SHOWN = 20

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class BoundArray(Result):
    """The figures of a `Bound` at each point of broadcast arrays. NaN stands for its None."""

    name: str
    relation: str
    inputs: Mapping[str, Floats]
    value: Floats
    total: Floats
    slack: Floats
    applies: NDArray[np.bool_]
    terms: Mapping[str, Floats]
    assumptions: tuple[str, ...]

    def report(self) -> list[Block]:
        side = SAFE_SIDE[self.relation]
        rows = [
            [
                *(figure(values.flat[i]) for values in self.inputs.values()),
                *(
                    "-" if np.isnan(x.flat[i]) else figure(x.flat[i], side)
                    for x in (self.slack, self.value)
                ),
                "yes" if self.applies.flat[i] else "no",
            ]
            for i in range(min(self.value.size, _ROWS_SHOWN))
        ]
        header = [*self.inputs, "slack", "value", "applies"]
        return [
            Heading(
                f"{self.name} at {self.value.size:,} points"
                + f" (the first {_ROWS_SHOWN})" * (len(rows) < self.value.size)
            ),
            Table(header, rows, "r" * len(header)),
            *remark_blocks(*(f"Assumes: {assumption}" for assumption in self.assumptions)),
        ]


def evaluate_arrays(record: Record, fixed: Values, swept: Mapping[Parameter, Any]) -> BoundArray:
    try:
        arrays = dict(zip(swept, np.broadcast_arrays(*swept.values()), strict=True))
    except ValueError:
        names = " and ".join(parameter.name for parameter in swept)
        raise InputError(f"the shapes of {names} do not broadcast together") from None
    first = next(iter(arrays.values()))
    if first.size > _MAX_POINTS:
        raise InputError(f"a sweep takes at most {_MAX_POINTS:,} points, not {first.size:,}")

    rows = []
    for values in zip(*(array.ravel().tolist() for array in arrays.values()), strict=True):
        known = {p: p.domain.exact(p.name, x) for p, x in zip(arrays, values, strict=True)}
        rows.append(
            _figures(record, Point(with_defaults({**fixed, **known}, record.parameters.values())))
        )
    table = np.array(rows, dtype=float).reshape(*first.shape, 4 + len(record.terms))
    value, total, slacks, applies, *terms = np.moveaxis(table, -1, 0)
    return BoundArray(
        record.name,
        record.quantity.relation,
        {parameter.name: array.astype(float) for parameter, array in arrays.items()},
        value,
        total,
        slacks,
        applies.astype(bool),
        dict(zip(record.terms, terms, strict=True)),
        record.assumptions,
    )


def _figures(record: Record, point: Point) -> list[float | None]:
    side = SAFE_SIDE[record.quantity.relation]
    terms = [point.value(term, side) for term in record.terms.values()]
    conditions = [point.verdict(each) for each in record.conditions.values()]
    verdicts = conditions + [point.verdict(each) for each in record.caveats.values()]
    total = None if None in terms else rounded(point.sum(record.terms.values()), side)
    return [
        None if total is None else quotable(record, total, verdicts),
        total,
        slack(record, point),
        not record.false_as_printed and set(conditions) <= {"holds", "open"},
        *terms,
    ]
