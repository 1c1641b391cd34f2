"""A record at given inputs: a `Bound`, or a `BoundArray` over arrays of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any

import sympy

from momentbounds.core.bound import Bound, Condition, Term, Verdict
from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Heading, Result, Table, remark_blocks
from momentbounds.core.rounding import Direction, Rounded, figure
from momentbounds.symbolic.enclosure import BITS, Encloser, rounded
from momentbounds.symbolic.record import Record, Requirement
from momentbounds.symbolic.symbols import Expr, Parameter, parameters_in, shown_in, with_plain_roots
from momentbounds.symbolic.typeset import bound_latex, plain_text

if TYPE_CHECKING:  # NumPy is slow to load, and only arrays need it
    import numpy as np
    from numpy.typing import NDArray

    from momentbounds.core.arrays import Floats

Values = Mapping[Parameter, Fraction | tuple[Fraction, ...]]

_SAFE_SIDE: dict[str, Direction] = {"<=": "up", ">=": "down", "=": "nearest"}
_VERDICTS: dict[bool | None, Verdict] = {True: "holds", False: "fails", None: "undecided"}
_MAX_POINTS = 100_000
_ROWS_SHOWN = 20


class Point:
    """A record at values for some of its parameters. A figure that needs the others is None.

    `value`, `total`, `slack` and `applies` are those of `bound()`, and quicker to get.
    """

    def __init__(self, record: Record, given: Values, bits: int = BITS) -> None:
        self.record, self.known = record, _with_defaults(record, given)
        self.enclose = Encloser(self.known, bits=bits)
        self._side = _SAFE_SIDE[record.quantity.relation]

    def determines(self, *expressions: Expr) -> bool:
        return all(parameters_in(each) <= self.known.keys() for each in expressions)

    def sum(self, *terms: Expr, side: Direction | None = None) -> Rounded | None:
        """The terms added up in interval arithmetic, then rounded to `side` or the safe side."""
        if not self.determines(*terms):
            return None
        return rounded(self.enclose.sum(terms), side or self._side)

    def verdict(self, condition: Requirement) -> Verdict:
        if not self.determines(condition.left, condition.right):
            return "open"
        return _VERDICTS[self.enclose.compare(condition.left, condition.relation, condition.right)]

    def total(self) -> Rounded | None:
        return self.sum(*self.record.terms.values())

    def slack(self) -> Rounded | None:
        return self.sum(*self.record.slack_terms)

    def applies(self) -> bool:
        """Whether no condition fails. A caveat may, and then `value` is trivial all the same."""
        verdicts = set(map(self.verdict, self.record.conditions.values()))
        return not self.record.false_as_printed and verdicts <= {"holds", "open"}

    def value(self) -> float | None:
        """The figure to quote: the total, or the trivial bound where that is better.

        It is the trivial bound too where a condition or caveat fails, and None while an input is
        missing. A formula has None in place of a trivial bound.
        """
        record, quantity = self.record, self.record.quantity
        if (total := self.total()) is None:
            return None
        verdicts = set(map(self.verdict, [*record.conditions.values(), *record.caveats.values()]))
        if record.false_as_printed or verdicts - {"holds", "open"}:
            return None if quantity.relation == "=" else float(quantity.trivial)
        if "open" in verdicts:
            return None
        if quantity.relation == "=":
            return total if total.decimal.is_finite() else None
        return (min if quantity.relation == "<=" else max)(total, float(quantity.trivial))

    def bound(self) -> Bound:
        record = self.record
        terms = tuple(self._term(name, term) for name, term in record.terms.items())
        conditions, caveats = self._conditions(record.conditions), self._conditions(record.caveats)
        unknowns = [_split(term, frozenset(self.known))[1] for term in record.terms.values()]
        constants = {
            name: self.sum(each, side=each.side) for name, each in record.constants.items()
        }
        return Bound(
            name=record.name,
            title=record.title,
            quantity=record.quantity.text,
            relation=record.quantity.relation,
            value=self.value(),
            total=self.total(),
            slack=self.slack(),
            applies=self.applies(),
            vacuous=self._vacuous(),
            false_as_printed=record.false_as_printed,
            erratum=record.erratum,
            terms=terms,
            conditions=conditions,
            caveats=caveats,
            constants={name: value for name, value in constants.items() if value is not None},
            inputs={
                p.name: tuple(map(plain_number, x)) if isinstance(x, tuple) else plain_number(x)
                for p, x in self.known.items()
            },
            assumptions=record.assumptions,
            latex=bound_latex(record, terms, unknowns, conditions, caveats),
        )

    def _vacuous(self) -> bool:
        """Terms are not negative, so the known ones alone can make an upper bound vacuous."""
        quantity = self.record.quantity
        if quantity.relation == "<=":
            least = self.sum(*filter(self.determines, self.record.terms.values()))
            return least is not None and least >= quantity.trivial
        total = self.total()
        return quantity.relation == ">=" and total is not None and total <= quantity.trivial

    def _term(self, name: str, term: Expr) -> Term:
        if self.determines(term):
            return Term(name, self.sum(term))
        coefficient, unknown = _split(term, frozenset(self.known))
        text = plain_text(unknown)
        if coefficient != 1 and (unknown.is_Add or text[0].isdigit()):
            text = f"({text})"  # it is printed straight after the coefficient
        return Term(name, None, self.sum(coefficient), text)

    def _conditions(self, requirements: Mapping[str, Requirement]) -> tuple[Condition, ...]:
        return tuple(
            Condition(
                name=name,
                left_text=plain_text(each.left),
                relation=each.relation,
                right_text=plain_text(each.right),
                left=self.sum(each.left, side="up" if "<" in each.relation else "down"),
                right=self.sum(each.right, side="down" if "<" in each.relation else "up"),
                verdict=self.verdict(each),
            )
            for name, each in requirements.items()
        )


def _with_defaults(record: Record, given: Values) -> Values:
    known = dict(given)
    for parameter in record.parameters.values():
        if (default := parameter.default_at(given)) is not None:
            known[parameter] = value = Encloser(given)(default)
            if not isinstance(value, Fraction) or value not in parameter.domain:
                raise InputError(
                    f"give `{parameter.name}=`: here its default, {parameter.default}, is "
                    f"irrational or is not {parameter.domain}"
                )
    return known


def plain_number(value: Fraction) -> float:
    """A whole number as an int, which keeps every digit, and any other as a float."""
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


@dataclass(frozen=True, eq=False)
class BoundArray(Result):
    """The figures of a `Bound` at each point of broadcast arrays. NaN stands for its None."""

    name: str
    relation: str
    inputs: "Mapping[str, Floats]"
    value: "Floats"
    total: "Floats"
    slack: "Floats"
    applies: "NDArray[np.bool_]"
    terms: "Mapping[str, Floats]"
    assumptions: tuple[str, ...]

    def report(self) -> list[Block]:
        side = _SAFE_SIDE[self.relation]
        rows = [
            [
                *(figure(values.flat[i]) for values in self.inputs.values()),
                *(
                    "-" if math.isnan(x.flat[i]) else figure(x.flat[i], side)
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
    import numpy as np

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
        point = Point(record, {**fixed, **known})
        terms = map(point.sum, record.terms.values())
        rows.append([point.value(), point.total(), point.slack(), point.applies(), *terms])
    table = np.array(rows, dtype=float).reshape(*first.shape, 4 + len(record.terms))
    value, total, slacks, applies, *by_term = np.moveaxis(table, -1, 0)
    return BoundArray(
        record.name,
        record.quantity.relation,
        {parameter.name: array.astype(float) for parameter, array in arrays.items()},
        value,
        total,
        slacks,
        applies.astype(bool),
        dict(zip(record.terms, by_term, strict=True)),
        record.assumptions,
    )
