"""One column of a table or a sketch, as a class that holds the rows' own distribution."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.model import Chart, Model, Part, Population, Precision
from momentbounds.brackets.piecewise import (
    LINE,
    Function,
    Piece,
    Polynomial,
    Span,
    chebyshev_polynomials,
    joined,
    restricted,
    substituted,
    value_at,
)
from momentbounds.core.errors import InputError
from momentbounds.core.ledger import Budget
from momentbounds.core.result import counted
from momentbounds.core.rounding import Rounded, decimal_context, figure
from momentbounds.core.validate import checked_flag, failure_probability, one_of, whole_number
from momentbounds.moments.known import Support
from momentbounds.moments.samples import load_sketch, source_name
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.order import order_predicts
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Names, find_column, listed_names, spelling
from momentbounds.tables.table import choose_columns, open_source

_ROUNDOFF = Fraction(1, 2**53)
_UNDERFLOW = Fraction(1, 2**1074)
_LARGEST_RADIUS = Fraction(1, 8)
_LARGEST_M = 24
_TABLE_M = 10
_ROWS_SEEN = 100
_ROWS_DO_BETTER = (
    "Only the moments and the range of the rows are used. "
    "Whoever holds the rows gets narrower answers from the rows themselves."
)


@dataclass(frozen=True)
class MapChart(Chart):
    """A sketch's piecewise linear map between its outer knots, where it rises strictly."""

    name: str = "u"
    meaning: str = "u is the value after the sketch's piecewise linear map to [0, 1]."
    knots: tuple[Fraction, ...] = field(default=(), repr=False)
    levels: tuple[Fraction, ...] = field(default=(), repr=False)

    @cached_property
    def _lines(self) -> list[tuple[Fraction, Fraction]]:
        """For each cell, x = shift + slope u."""
        cells = pairwise(zip(self.knots, self.levels, strict=True))
        return [(x - u * (slope := (y - x) / (v - u)), slope) for (x, u), (y, v) in cells]

    @cached_property
    def _floats(self) -> list[float]:
        """The inner knots, which are floats, as floats."""
        return list(map(float, self.knots[1:-1]))

    def _cell(self, x: Fraction) -> int:
        i = bisect_right(self._floats, float(x))
        return i - 1 if i and x < self.knots[i] else i

    def position(self, x: Fraction) -> Fraction | None:
        return self.level(x) if self.knots[0] <= x <= self.knots[-1] else None

    def level(self, x: Fraction) -> Fraction:
        shift, slope = self._lines[self._cell(x)]
        return (x - shift) / slope

    def point(self, v: Fraction) -> Fraction:
        shift, slope = self._lines[bisect_right(self.levels, v, 1, len(self.levels) - 1) - 1]
        return shift + slope * v

    def corners(self) -> list[tuple[Fraction, Fraction]]:
        return list(zip(self.knots, self.levels, strict=True))

    def pull_back(self, function: Function) -> Function:
        pieces: list[Piece] = []
        for piece in restricted(function, Span(self.knots[0], self.knots[-1])):
            if piece.is_constant:  # The map's bends change nothing in it.
                start, end = map(self.level, piece.span.ends)
                pieces.append(Piece(replace(piece.span, low=start, high=end), piece.polynomial))
                continue
            first, last = (self._cell(end) for end in piece.span.ends)
            for i, (shift, slope) in enumerate(self._lines[first : last + 1], first):
                cell = Span(self.knots[i], self.knots[i + 1], open_high=i + 1 < len(self._lines))
                if span := piece.span if first == last else piece.span.meet(cell):
                    low, high = ((x - shift) / slope for x in (span.low, span.high))
                    span = Span(low, high, span.open_low, span.open_high)
                    pieces.append(Piece(span, substituted(piece.polynomial, shift, slope)))
        return joined(pieces)


@dataclass(frozen=True)
class StoredColumn:
    """One column of `RunningMoments.state` with its map, as exact numbers."""

    rows: int
    below: int
    above: int
    minimum: Fraction
    maximum: Fraction
    low: Fraction
    high: Fraction
    chebyshev: tuple[Fraction, ...]
    knots: tuple[Fraction, ...]
    levels: tuple[Fraction, ...]

    @classmethod
    def of(cls, sketch: MomentSketch, j: int) -> "StoredColumn":
        state = sketch._moments.state()
        return cls(
            rows=sketch.rows,
            below=int(state["below"][j]),
            above=int(state["above"][j]),
            minimum=Fraction(state["minimum"][j]),
            maximum=Fraction(state["maximum"][j]),
            low=Fraction(state["low"][j]),
            high=Fraction(state["high"][j]),
            chebyshev=tuple(map(Fraction, takewhile(math.isfinite, state["chebyshev"][j]))),
            knots=tuple(map(Fraction, sketch.unit_map.knots[j])),
            levels=tuple(map(Fraction, sketch.unit_map.levels[j])),
        )

    @property
    def inside(self) -> int:
        """The number of rows between the map's outer knots."""
        return self.rows - self.below - self.above

    def parts(self, m: int) -> tuple[Part, ...]:
        """The rows within the map, with at most m moments, then those below and above it."""
        beyond = (
            (self.below, self.minimum, min(self.knots[0], self.maximum)),
            (self.above, max(self.knots[-1], self.minimum), self.maximum),
        )
        others = (self._unknown(count, Span(low, high)) for count, low, high in beyond if count)
        return (self._main(m), *others) if self.inside else tuple(others)

    def radius(self, j: int) -> Fraction:
        """How far the stored mean of T_j, for j <= 24, can be from that of the exactly mapped rows.

        Errors are in units of e = 2^-53, and follow moments/running.py and chebyshev.py.

        An error in the means on one interval does not compound. The final T_j is at most 1 on it,
        so its Chebyshev coefficients there sum to at most sqrt(2j) < 7 in size. The sources are:

        - A block's sums: under 2^14 e from dot products of 4,096 terms, and 2 j^2 e from the
          recurrence.
        - Averaging in a block or a sketch: 7 e, weighted by the share of the final rows that it
          then holds. A sketch does not record how it grew, so assume the worst, one row at a
          time. The shares then sum to (n + 1) / 2.
        - Moving to a wider interval: 9 e a step of the recurrence, which grows to at most
          4.5 j^2 sqrt(2j + 1) e. The ends lie on a grid, so they move at most 131 times while
          the width doubles. By Markov's inequality, an interval r times the final width passes on
          only j^2 r of its error, so all doublings count as 12. That is under 2^15 j^3 e in all.
        - The argument t of T_j: mapping a row rounds u by 6 e u, plus underflow in the slope or
          the result, and the interval's middle is off by e high. T_j has slope at most j^2 on
          [-1, 1], and under 2 j^2 as far outside as a radius of 1/8 lets t stray.

        What is spare in these constants covers the terms of second order.
        """
        in_u = 8 * _ROUNDOFF * self.high + _UNDERFLOW * (1 + self.knots[-1] - self.knots[0])
        in_t = 2 * in_u / (self.high - self.low) + 4 * _ROUNDOFF
        return _ROUNDOFF * (2**17 + 32 * self.rows + 2**15 * j**3) + 2 * j**2 * in_t

    def _unknown(self, count: int, span: Span) -> Part:
        return Part(Fraction(count, self.rows), Constraints(span))

    def _main(self, m: int) -> Part:
        first, last = max(self.minimum, self.knots[0]), min(self.maximum, self.knots[-1])
        known = self._inside_means(m) if first < last and self.low < self.high else []
        if not known:
            return self._unknown(self.inside, Span(first, last))
        features, lower, upper = zip(*known, strict=True)
        share = Fraction(self.inside, self.rows)
        if len(self.knots) == 2:
            slope = (self.levels[1] - self.levels[0]) / (self.knots[1] - self.knots[0])
            shift = self.levels[0] - slope * self.knots[0]
            features = tuple(substituted(feature, shift, slope) for feature in features)
            return Part(share, Constraints(Span(first, last), features, lower, upper))
        chart = MapChart(knots=self.knots, levels=self.levels)
        low, high = (chart.level(x) for x in (first, last))
        return Part(share, Constraints(Span(low, high), features, lower, upper), chart)

    def _inside_means(self, m: int) -> list[tuple[Polynomial, Fraction, Fraction]]:
        """Each usable T_j as a polynomial in u, with limits on its mean over the rows inside."""
        known = []
        features = chebyshev_polynomials(min(m, len(self.chebyshev)), self.low, self.high)
        for j, (feature, mean) in enumerate(zip(features, self.chebyshev, strict=False), 1):
            if (radius := self.radius(j)) > _LARGEST_RADIUS:
                break
            # The rows beyond the map were counted at u = 0 and u = 1.
            beyond = self.below * value_at(feature, 0) + self.above * value_at(feature, 1)
            value = (mean * self.rows - beyond) / self.inside
            radius = _short_above(radius * self.rows / self.inside)
            known.append((feature, value - radius, value + radius))
        return known


def _short_above(radius: Fraction) -> Fraction:
    """A number just above it with few digits, which keeps exact arithmetic and proofs small."""
    return Fraction(math.ceil(radius * 2**53), 2**53)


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
    declared = None if support is None else Span.of(Support.read(support))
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
    used, precision = parts[0].constraints, Precision.of(extent, seen, whole=whole)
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
    return Model(
        parts,
        extent,
        description,
        tuple(remarks),
        population,
        precision=precision,
        rows=stored.rows,
    )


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
