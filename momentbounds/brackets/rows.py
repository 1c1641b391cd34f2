"""One column of a table or a sketch, as a class that holds the rows' own distribution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from momentbounds.brackets.given import read_support
from momentbounds.brackets.parts import Model, Population
from momentbounds.brackets.pieces import LINE, Span
from momentbounds.brackets.precision import Precision
from momentbounds.brackets.stored_moments import StoredColumn
from momentbounds.confidence.ledger import Budget
from momentbounds.confidence.order import order_predicts
from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Rounded, decimal_context, figure
from momentbounds.core.validate import checked_flag, failure_probability, one_of, whole_number
from momentbounds.core.wording import counted
from momentbounds.moments.samples import load_sketch, source_name
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.unit_map import UnitMap
from momentbounds.tables.inputs import ReadOptions, open_source
from momentbounds.tables.source import Names, find_column, listed_names, spelling
from momentbounds.tables.table import choose_columns

_LARGEST_M = 24
_TABLE_M = 10
_ROWS_SEEN = 100
_ROWS_DO_BETTER = (
    "Only the moments and the range of the rows are used. "
    "Whoever holds the rows gets narrower answers from the rows themselves."
)


def model_of(
    source: object,
    *,
    column: str | None,
    m: int | None,
    delta: float | None,
    support: Any,
    reading: Mapping[str, Any],
    random: bool = False,
) -> Model:
    """The class of one column's rows or, with `delta`, of the population they were drawn from."""
    m = None if m is None else whole_number("m", m, 1, _LARGEST_M)
    delta = None if delta is None else failure_probability(delta)
    declared = None if support is None else read_support(support)
    options = ReadOptions(**reading)
    column = _named_column(column, options)
    test_order = not checked_flag("random", random) and delta is not None
    if (sketch := load_sketch(source)) is None:
        name, m = source_name(source, "the sample"), m or _TABLE_M
        sketch, seen = _table_sketch(source, name, column, m, options, test_order)
        whole = not seen
        j, remarks = 0, [*options.unused([source]), _ROWS_DO_BETTER]
    else:
        name = source_name(source, "the sketch")
        j, m = _position(sketch, name, column), _stored_order(sketch, name, m)
        remarks = list(options.unused([]))
        seen, whole = list(sketch.unit_map.knots[j][1:-1]), False
    stored = StoredColumn.of(sketch, j)
    parts, extent = stored.parts(m), Span(stored.minimum, stored.maximum)
    used, precision = parts[0].knowledge, Precision.of(extent, seen, whole=whole)
    if sketch.dropped:
        remarks.append(f"Dropped {counted(sketch.dropped, 'row')} with missing values.")
    remarks += _lost_detail(stored, used.m < m and used.support.low < used.support.high)
    population = None
    if delta is not None:
        # A sketch's own range is no stand-in: it may come from the rows, and values may exceed it.
        reach = _around_rows(declared, precision) if declared else LINE
        population = Population(delta, dkw_margin(Budget(delta), stored.rows), reach)
        remarks += _population_remarks(population, sketch.dropped)
    elif declared:
        remarks.append("`support=` has no effect: without `delta=` the rows' own range is used.")
    description = (
        f"{counted(used.m, 'moment')} and the range of {sketch.columns[j]} "
        f"in {name} ({counted(stored.rows, 'row')})"
    )
    return Model(parts, extent, description, tuple(remarks), population, precision=precision)


def dkw_margin(budget: Budget, rows: int) -> Fraction:
    """sqrt(log(2 / delta) / (2 n)), rounded up.

    The rows' CDF is everywhere this close to the population's with probability 1 - delta (Massart,
    "The tight constant in the Dvoretzky-Kiefer-Wolfowitz inequality"). That concerns the rows
    alone, so the map may have been fitted to them.
    """
    delta, up = budget.spend(), decimal_context("up", 30)
    least = min(Decimal(delta), Decimal(repr(delta)))
    # ln and sqrt round to the nearest whatever the context says, hence the step after each.
    logarithm = up.next_plus(up.ln(up.divide(2, least)))
    margin = up.next_plus(up.sqrt(up.divide(logarithm, 2 * rows)))
    return Fraction(min(Rounded(margin, "up"), 1.0))


def _named_column(column: str | None, options: ReadOptions) -> str | None:
    names = [*(() if column is None else (str(column),)), *(options.column_names or ())]
    if len(names) > 1:
        raise InputError("a bracket is for one column; name it with `column=` alone")
    return names[0] if names else None


def _require_one(columns: Sequence[str], name: str) -> None:
    if len(columns) > 1:
        raise InputError(f"{name} has the columns {listed_names(columns)}; choose with `column=`")


def _position(sketch: MomentSketch, name: str, column: str | None) -> int:
    if column is None:
        _require_one(sketch.columns, name)
        return 0
    spelt = spelling(Names(sketch.columns), column)
    return sketch.columns.index(one_of("column", spelt, sketch.columns))


def _stored_order(sketch: MomentSketch, name: str, m: int | None) -> int:
    if not sketch.rows:
        raise InputError(f"{name} has no rows yet; add some with update()")
    if m is not None and m > 2 * sketch.m:
        raise InputError(
            f"{name} holds moments to order {2 * sketch.m}, not {m}; lower `m=`, or sketch again"
        )
    return m or min(2 * sketch.m, _LARGEST_M)


def _table_sketch(
    source: object, name: str, column: str | None, m: int, options: ReadOptions, test_order: bool
) -> tuple[MomentSketch, list[float]]:
    """The sketch, and a few rows that are not whole, from two passes in constant memory."""
    opened = open_source(source, name, options)
    if column is not None:
        find_column(opened, column, "column")
    table = choose_columns(opened, replace(options, columns=column))
    _require_one(table.columns, name)
    low, high = math.inf, -math.inf
    broken: list[float] = []
    for block in table.blocks():
        low, high = min(low, float(block.min())), max(high, float(block.max()))
        if test_order and order_predicts(block[:, 0]):
            raise InputError(
                f"{name}: neighbouring rows are alike, as in a time series, so they are no "
                "independent draws; omit `delta=`, or pass `random=` if chance did choose them"
            )
        test_order = False  # One block shows it, and more would add false alarms.
        broken += block[block != block.round()][: _ROWS_SEEN - len(broken)].tolist()
    if math.isinf(high - low):
        raise InputError(f"the range of {name} is too wide for floating point; rescale it")
    sketch = MomentSketch(table.columns, UnitMap.linear((low, high)), m=(m + 1) // 2)
    for block, dropped in table.scan():
        sketch.update(block, dropped=dropped)
    return sketch, broken


def _lost_detail(stored: StoredColumn, lacks_moments: bool) -> list[str]:
    remarks = []
    if stored.below or stored.above:
        remarks.append(
            f"Of the rows beyond the sketch's map ({stored.below:,} below, {stored.above:,} "
            "above), only the count and the extreme are known."
        )
    if lacks_moments and stored.inside:
        remarks.append(
            "The rows fill so little of the map that rounding hides some moments. "
            "Those are not used."
        )
    return remarks


def _around_rows(support: Span, precision: Precision) -> Span:
    """A value written as 0.3 is read as just below 3/10, so an end gives way to its own float."""
    low, high = (
        outer(end, Fraction(float(end))) if isinstance(end, Fraction) else end
        for outer, end in ((min, support.low), (max, support.high))
    )
    least, most = precision.extent.low, precision.extent.high
    if least + precision.slack(least) < low or most - precision.slack(most) > high:
        raise InputError(
            f"the rows run from {float(least)!r} to {float(most)!r}, "
            "which is outside `support=`; widen it"
        )
    return Span(min(low, least), max(high, most))


def _population_remarks(population: Population, dropped: int) -> list[str]:
    remarks = [
        "The rows must be independent draws from the population. Then all brackets hold together, "
        f"except with probability {figure(population.delta)}. They allow its CDF to differ from "
        f"the rows' by {figure(float(population.margin), 'up', 3)}."
    ]
    if dropped:
        remarks.append("The population is that of the rows without missing values.")
    if population.support == LINE:
        remarks.append("If the population's range is known, give it as `support=`.")
    return remarks
