"""Fit maximum-entropy densities to the columns of a table."""

from fractions import Fraction
from typing import Any, Unpack, cast

import numpy as np

from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    NotAttainedError,
    NumericalError,
)
from momentbounds.core.options import checked_options
from momentbounds.core.validate import whole_number
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.fit import fit_maxent
from momentbounds.maxent.joint.box import all_exponents, product_basis
from momentbounds.maxent.joint.density import JointDensity
from momentbounds.maxent.joint.solve import NEEDS_BOX, CollinearError, check_size
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.table_fit import TableFit
from momentbounds.moments.bases import MAX_ORDER
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import (
    is_sketch,
    read_samples,
    shown_supports,
    summarise,
)
from momentbounds.moments.unit_map import Support, column_supports, has_infinite_end, is_linear
from momentbounds.tables.inputs import ReadKeywords, ReadOptions, open_tables

_CROSS_DEGREE = 4
_ROWS_AT_ONCE = 1 << 14


class _Default(int):
    """A default that can be told from the same number when a caller gives it."""


_DEFAULT_ORDER = _Default(5)


@checked_options
def fit(
    source: Any,
    *,
    m: int = _DEFAULT_ORDER,
    support: Support | None = None,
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
        m: The number of moments per column, up to 24. With `cross`, the total degree: 4 by
            default, and up to 6 for two columns or 4 for three.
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
    if support is not None and has_infinite_end(support):
        return _fit_unbounded(source, m, support, options)
    unit_map, (sample,), _ = read_samples([source], ["the sample"], options, m=m, support=support)
    intervals = enumerate(zip(unit_map.supports, shown_supports(unit_map), strict=True))
    marginals = (_fit_one(sample, j, *pair) for j, pair in intervals)
    notes = options.unused([] if is_sketch(source) else [source])
    return TableFit(sample, ProductDensity(tuple(marginals)), not is_linear(unit_map), notes)


def _fit_unbounded(source: Any, m: int, support: Support, options: ReadOptions) -> TableFit:
    if is_sketch(source):
        raise InputError("a sketch has its own bounded map; give the table, or omit `support=`")
    (table,) = open_tables([source], options, names=["the sample"])
    supports = column_supports(support, len(table.columns), unbounded=True)
    _, (seen,) = summarise([table], m=1)
    # An unbounded column is read on its own range, which moves no value.
    ranges = []
    for name, ends, low, high in zip(
        seen.columns, supports, seen.minimum, seen.maximum, strict=True
    ):
        column = f"column {name!r} of {seen.name}"
        _refuse_constant(column, low, high)
        if np.isinf(ends).any() and (low < ends[0] or high > ends[1]):
            raise InputError(f"{column} runs from {low:g} to {high:g}, beyond `support=`; widen it")
        ranges.append((float(low), float(high)) if np.isinf(ends).any() else ends)
    _, (sample,) = summarise([table], m=m, support=ranges)
    marginals = (
        _fit_one(sample, j, ends, ends) if ends == read_on else _fit_one_unbounded(sample, j, ends)
        for j, (ends, read_on) in enumerate(zip(supports, ranges, strict=True))
    )
    return TableFit(sample, ProductDensity(tuple(marginals)), False, options.unused([source]))


def _fit_one_unbounded(
    sample: SampleSummary, j: int, support: tuple[float, float]
) -> MaxEntDensity:
    column, low = f"column {sample.columns[j]!r} of {sample.name}", Fraction(sample.minimum[j])
    width = Fraction(sample.maximum[j]) - low
    central = [Fraction(value) * width**k for k, value in enumerate(sample.central[j].tolist(), 1)]
    central[0] += low
    try:
        return cast(MaxEntDensity, fit_maxent(central, basis="central", support=support))
    except NotAttainedError as error:
        odd_on_line = len(central) % 2 and np.isinf(support).all()
        change = "give an even `m=`" if odd_on_line else "change `m=`"
        advice = f"{change}, or give a bounded `support=` (the fit will depend on it)"
        raise NotAttainedError(f"{column}: {str(error).partition(';')[0]}; {advice}") from None
    except (ImpossibleMomentsError, NumericalError) as error:
        raise type(error)(
            f"{column} has too few distinct values, or too heavy a tail, for a fit on an unbounded "
            "support; lower `m=`, or give a bounded `support=`"
        ) from None


def _refuse_constant(column: str, low: float, high: float) -> None:
    if low == high:
        raise ImpossibleMomentsError(
            f"{column} is constant ({low:g}), so it has no density; leave it out with `columns=`"
        )


def _fit_jointly(source: Any, m: int, support: Support | None, options: ReadOptions) -> TableFit:
    if is_sketch(source):
        raise InputError("a sketch holds no cross moments; give the table, or omit `cross=`")
    if has_infinite_end(support):
        raise InputError(NEEDS_BOX)
    if m < 2:
        raise InputError("cross moments start at total degree 2; raise `m=`, or omit `cross=`")
    (table,) = open_tables([source], options, names=["the sample"])
    d = len(table.columns)
    check_size(d, m)
    unit_map, (sample,) = summarise([table], m=m, support=support)
    for j, ends in enumerate(unit_map.supports):
        _fit_one(sample, j, ends, ends)  # Its errors name the column at fault.
    sums = np.zeros(len(all_exponents(d, m)))
    for block in table.for_moments().blocks():
        for start in range(0, len(block), _ROWS_AT_ONCE):
            sums += product_basis(unit_map(block[start : start + _ROWS_AT_ONCE]), m).sum(axis=0)
    exponents = map(tuple, all_exponents(d, m)[1:].tolist())
    moments = dict(zip(exponents, sums[1:] / sums[0], strict=True))
    try:
        joint = cast(JointDensity, fit_maxent(moments, basis="legendre", support=unit_map.supports))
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
    sample: SampleSummary, j: int, support: tuple[float, float], shown: tuple[float, float]
) -> MaxEntDensity:
    column = f"column {sample.columns[j]!r} of {sample.name}"
    low, high = sample.minimum[j], sample.maximum[j]
    _refuse_constant(column, low, high)
    if high <= support[0] or low >= support[1] or support[0] == support[1]:
        raise InputError(
            f"{column} runs from {low:g} to {high:g}, outside its map; sketch it again with "
            "`support=`"
        )
    try:
        return fit_column(sample.legendre[j].tolist(), "legendre", shown)
    except ImpossibleMomentsError:
        raise ImpossibleMomentsError(
            f"{column} has too few distinct values on its support for a density with these "
            "moments; lower `m=`, or leave it out with `columns=`"
        ) from None
    except NumericalError:
        raise NumericalError(
            f"{column} is too concentrated to fit; lower `m=`, or remove its outliers"
        ) from None
