"""`fit`: maximum-entropy densities for the columns of a table, and their report."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Unpack, cast

import numpy as np

from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    NotAttainedError,
    NumericalError,
)
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.validate import checked_options, whole_number
from momentbounds.maxent.cells import all_exponents, product_basis
from momentbounds.maxent.column import DEFAULT_TOLERANCE, fit_column
from momentbounds.maxent.density import FORM, Density, MaxEntDensity, ProductDensity
from momentbounds.maxent.joint_fit import (
    CollinearError,
    JointDensity,
    Marginal,
    check_size,
    entropy_blocks,
    fit_cross,
    formula_blocks,
    read_box,
)
from momentbounds.maxent.unbounded_fit import UNBOUNDED_FORM, UnboundedDensity
from momentbounds.moments.known import MAX_ORDER, Support
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import (
    MAPPED_UNITS,
    is_sketch,
    pooled_range,
    read_samples,
    shown_supports,
    summarise,
    summary_within,
)
from momentbounds.moments.unit_map import SupportLike, UnitMap, column_supports, is_linear
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import spelling
from momentbounds.tables.table import open_tables

_NAME = "the sample"
_CROSS_DEGREE = 4
_ROWS_AT_ONCE = 1 << 14
_FAULTS = {
    ImpossibleMomentsError: "has too few distinct values on its support for a density with these "
    "moments; lower `m=`, or leave it out with `columns=`",
    NumericalError: "is too concentrated to fit; lower `m=`, or remove its outliers",
}
_HEAVY = (
    "has too few distinct values, or too heavy a tail, for a fit on an unbounded support; lower "
    "`m=`, or give a bounded `support=`"
)
_QUANTILE_LEVELS = (0.05, 0.5, 0.95)
_SUMMARY_HEADER = ("column", "support", "mean", "sd", "5%", "median", "95%")


@dataclass(frozen=True, eq=False)
class TableFit(Result):
    """The densities fitted to a table, in its own units: `result["AT"]` is one column's.

    If `mapped_units`, they are densities on [0, 1] of the columns after a sketch's quantile map.
    With cross moments, `density` is a `JointDensity`, and `result["AT"]` is a marginal of it.
    """

    sample: SampleSummary
    density: ProductDensity | JointDensity
    mapped_units: bool = False
    notes: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> MaxEntDensity | Marginal:
        densities = dict(zip(self.sample.columns, self.density.marginals, strict=True))
        column = spelling(self.sample.columns, str(column))
        if column not in densities:
            raise InputError(f"no column {column!r} was fitted; choose from {list(densities)}")
        return cast(MaxEntDensity | Marginal, densities[column])

    def report(self) -> list[Block]:
        if isinstance(self.density, JointDensity):
            return self._joint_report(self.density)
        m = self.density.marginals[0].m
        named = list(zip(self.sample.columns, self.density.marginals, strict=True))
        rows = [(*_summary_row(n, p), f"{p.entropy():.4f}", f"{p.residual:.0e}") for n, p in named]
        terms: list[tuple[str, ...]] = []
        for name, p in named:
            values = [f"c_{j}={c:.7g}" for j, c in enumerate(p.coefficients, 1)]
            if isinstance(p, UnboundedDensity):
                values += [f"centre={p.centre!r}", f"scale={p.scale!r}"]
            terms.append((name, f"{p.log_partition:.7g}", ", ".join(values)))
        unbounded = [isinstance(p, UnboundedDensity) for _, p in named]
        forms = dict.fromkeys(UNBOUNDED_FORM if each else FORM for each in unbounded)
        kind = "a Legendre moment" + ", or on an unbounded support a moment of z" * any(unbounded)
        units = "mapped units" if self.mapped_units else "each column's own units"
        return [
            Heading(f"Maximum-entropy densities, m = {m}"),
            *remark_blocks(
                self.sample.describe(), *[MAPPED_UNITS] * self.mapped_units, *self.notes
            ),
            Table((*_SUMMARY_HEADER, "entropy", "residual"), rows, "llrrrrrrr"),
            *remark_blocks(
                "These figures describe the fitted densities, which are estimated from the "
                f"sample's moments. They are in {units}, and entropies in nats. "
                f"The residual is the largest error in {kind}."
            ),
            Table(("column", "log Z", "coefficients"), terms, "lrl"),
            *map(Paragraph, forms),
        ]

    def _joint_report(self, joint: JointDensity) -> list[Block]:
        rows = list(map(_summary_row, self.sample.columns, joint.marginals))
        return [
            Heading(f"Maximum-entropy density with cross moments, total degree {joint.m}"),
            *remark_blocks(self.sample.describe(), *self.notes),
            Table(_SUMMARY_HEADER, rows, "llrrrrr"),
            *entropy_blocks(joint),
            *remark_blocks(
                "These figures describe the fitted density and its marginals, in each column's "
                "own units. They are estimates from the sample's moments: even independent "
                f"columns would seem to explain about {self._chance_nats(joint):.2g} nats."
            ),
            *formula_blocks(joint),
        ]

    def _chance_nats(self, joint: JointDensity) -> float:
        """By Wilks's theorem, 2 x rows x nats is then chi-squared, a degree per cross moment."""
        return sum(max(each) < sum(each) for each in joint.exponents) / (2 * self.sample.rows)


def _summary_row(name: str, p: Density) -> tuple[str, ...]:
    # A column far from zero needs more digits to show its spread.
    digits = min(4 + len(str(int(abs(p.mean()) / p.std()))), 15)
    low, high, mean, *quantiles = (
        f"{value:.{digits}g}" for value in (*p.support, p.mean(), *p.ppf(_QUANTILE_LEVELS))
    )
    return name, f"{low} to {high}", mean, f"{p.std():.5g}", *quantiles


class _Default(int):
    """A default that can be told from the same number when a caller gives it."""


_DEFAULT_ORDER = _Default(5)


@checked_options
def fit(
    source: Any,
    *,
    m: int = _DEFAULT_ORDER,
    support: SupportLike | None = None,
    cross: bool = False,
    **reading: Unpack[ReadKeywords],
) -> TableFit:
    """Fit a maximum-entropy density to the first m sample moments of each column of a table.

    The densities are estimates from the sample. A column that no density fits, such as a constant
    one, raises an error that names it.

    The options from `columns` on say how a table is read, in every function that has them.

    Args:
        source: A path, an array, a data frame or a sketch. A sketch brings its own map to [0, 1].
            If that goes through quantiles, the densities are those of the mapped columns.
        m: The number of moments per column: 5 by default, and up to 24. With `cross`, the total
            degree: 4 by default, and up to 6 for two columns or 4 for three.
        support: One (low, high), or one per column. By default, each column's range. It must
            hold every row. An end may be infinite, except for a sketch or with `cross`.
        cross: Fit two or three columns jointly, to their cross moments too. The report says how
            many nats those explain. It needs the rows, since a sketch has no cross moments.
        columns: The name or names of the columns to use. By default, all that hold numbers.
        drop_missing: Leave out the rows with a missing value, which otherwise raise an error.
        sheet: The name of a workbook's sheet. It is needed if several sheets have content.
        encoding: The encoding of a text file, such as "cp1252"; "utf-8" by default.
        delimiter: The character between the fields of a text file. By default it is detected.
        decimal: The decimal mark, "." or ",". By default a point, unless `thousands` is one.
        thousands: The mark between groups of three digits: a comma, point, space or apostrophe.
        header: Whether the first row of a file holds names. By default it is detected.
        skip_rows: The number of lines above the table in a file. By default it is detected.

    >>> round(fit([0, 1, 1, 2, 4], m=2).density.marginals[0].mean(), 9)
    1.6
    """
    if m is _DEFAULT_ORDER:
        m = _CROSS_DEGREE if cross else int(m)
    m = whole_number("m", m, 1, MAX_ORDER)
    options = ReadOptions(**reading)
    if cross:
        return _fit_jointly(source, m, support, options)
    if support is not None and not all(each.bounded for each in Support.each(support)):
        unit_map, sample, supports = _read_unbounded(source, m, support, options)
    else:
        unit_map, (sample,), _ = read_samples([source], [_NAME], options, m=m, support=support)
        supports = shown_supports(unit_map)
    marginals = tuple(_fit_one(sample, unit_map, j, ends) for j, ends in enumerate(supports))
    notes = options.unused([] if is_sketch(source) else [source])
    return TableFit(sample, ProductDensity(marginals), not is_linear(unit_map), notes)


def _read_unbounded(
    source: Any, m: int, support: SupportLike, options: ReadOptions
) -> tuple[UnitMap, SampleSummary, tuple[tuple[float, float], ...]]:
    """An unbounded column is mapped from its own range, which moves no value."""
    if is_sketch(source):
        raise InputError("a sketch has its own bounded map; give the table, or omit `support=`")
    (table,) = open_tables([source], options, names=[_NAME])
    supports = column_supports(support, len(table.columns), bounded=False)
    ranges = pooled_range([table.for_moments()])
    for name, ends, own in zip(table.columns, supports, ranges, strict=True):
        if np.isfinite(ends).all():
            own[:] = ends
        elif own[0] < ends[0] or own[1] > ends[1]:
            raise InputError(
                f"column {name!r} of {table.name} runs from {own[0]:g} to {own[1]:g}, beyond "
                "`support=`; widen it"
            )
    unit_map = UnitMap.linear(ranges)
    return unit_map, summary_within(table.for_moments(), unit_map, m), tuple(supports)


def _fit_jointly(
    source: Any, m: int, support: SupportLike | None, options: ReadOptions
) -> TableFit:
    if is_sketch(source):
        raise InputError("a sketch holds no cross moments; give the table, or omit `cross=`")
    if m < 2:
        raise InputError("cross moments start at total degree 2; raise `m=`, or omit `cross=`")
    (table,) = open_tables([source], options, names=[_NAME])
    d = len(table.columns)
    check_size(d, m)
    if support is not None:
        read_box(support, d)
    unit_map, (sample,) = summarise([table], m=m, support=support)
    for j, ends in enumerate(unit_map.supports):
        _fit_one(sample, unit_map, j, ends)  # Its errors name the column at fault.
    sums = np.zeros(len(all_exponents(d, m)))
    for block in table.for_moments().blocks():
        for start in range(0, len(block), _ROWS_AT_ONCE):
            sums += product_basis(unit_map(block[start : start + _ROWS_AT_ONCE]), m).sum(axis=0)
    exponents = map(tuple, all_exponents(d, m)[1:].tolist())
    moments = dict(zip(exponents, sums[1:] / sums[0], strict=True))
    try:
        joint = fit_cross(moments, "legendre", unit_map.supports, None, DEFAULT_TOLERANCE)
    except CollinearError:
        raise
    except NumericalError:
        raise NumericalError(
            f"the rows of {sample.name} lie too close to a curve or a few points for a joint fit "
            f"of total degree {m}; lower `m=`, give a tighter `support=`, or choose other "
            "`columns=`"
        ) from None
    return TableFit(sample, joint, False, options.unused([source]))


def _fit_one(
    sample: SampleSummary, unit_map: UnitMap, j: int, support: tuple[float, float]
) -> MaxEntDensity:
    """Column j's fit on `support`, with errors that speak of the column and not of its moments."""
    column, (start, end) = f"column {sample.columns[j]!r} of {sample.name}", unit_map.supports[j]
    low, high, bounded = sample.minimum[j], sample.maximum[j], np.isfinite(support).all()
    if low == high:
        raise ImpossibleMomentsError(
            f"{column} is constant ({low:g}), so it has no density; leave it out with `columns=`"
        )
    if high <= start or low >= end or start == end:
        raise InputError(
            f"{column} runs from {low:g} to {high:g}, outside its map; sketch it again with "
            "`support=`"
        )
    try:
        if bounded:
            return fit_column(sample.legendre[j].tolist(), "legendre", support)
        width = Fraction(end) - Fraction(start)
        mean, *rest = (Fraction(value) * width**k for k, value in enumerate(sample.central[j], 1))
        return fit_column([mean + Fraction(start), *rest], "central", support)
    except NotAttainedError as error:
        odd_on_line = sample.central.shape[1] % 2 and np.isinf(support).all()
        change = "give an even `m=`" if odd_on_line else "change `m=`"
        advice = f"{change}, or give a bounded `support=` (the fit will depend on it)"
        raise NotAttainedError(f"{column}: {str(error).partition(';')[0]}; {advice}") from None
    except (ImpossibleMomentsError, NumericalError) as error:
        raise type(error)(f"{column} {_FAULTS[type(error)] if bounded else _HEAVY}") from None
