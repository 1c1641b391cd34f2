"""A record over NumPy arrays. Each point is evaluated as carefully as a single one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.core.report import Block, Heading, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.symbolic.enclosure import rounded
from momentbounds.symbolic.evaluation import (
    SAFE_SIDE,
    Point,
    Values,
    quotable,
    slack,
    with_defaults,
)
from momentbounds.symbolic.record import Record
from momentbounds.symbolic.symbols import Parameter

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
