"""Maximum-entropy densities for the columns of a table."""

from dataclasses import dataclass
from typing import Any, Unpack

from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.validate import whole_number
from momentbounds.maxent.density import FORM, MaxEntDensity
from momentbounds.maxent.fit import fit_column
from momentbounds.maxent.product import ProductDensity
from momentbounds.moments.bases import MAX_ORDER
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import MAPPED_UNITS, is_sketch, read_samples, shown_supports
from momentbounds.moments.unit_map import Support, is_linear
from momentbounds.tables.inputs import ReadKeywords, ReadOptions
from momentbounds.tables.source import spelling

_QUANTILE_LEVELS = (0.05, 0.5, 0.95)


@dataclass(frozen=True, eq=False)
class TableFit(Result):
    """The densities fitted to a table, in its own units: `result["AT"]` is one column's.

    If `mapped_units`, they are densities on [0, 1] of the columns after a sketch's quantile map.
    """

    sample: SampleSummary
    density: ProductDensity
    mapped_units: bool = False
    notes: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> MaxEntDensity:
        densities, column = dict(self._named()), spelling(self.sample.columns, str(column))
        if column not in densities:
            raise InputError(f"no column {column!r} was fitted; choose from {list(densities)}")
        return densities[column]

    def report(self) -> list[Block]:
        m = self.density.marginals[0].m
        header = ("column", "support", "mean", "sd", "5%", "median", "95%", "entropy", "residual")
        terms: list[tuple[str, ...]] = []
        for name, p in self._named():
            values = [f"c_{j}={c:.7g}" for j, c in enumerate(p.coefficients, 1)]
            terms.append((name, f"{p.log_partition:.7g}", ", ".join(values)))
        units = "mapped units" if self.mapped_units else "each column's own units"
        return [
            Heading(f"Maximum-entropy densities, m = {m}"),
            *remark_blocks(
                self.sample.describe(), *[MAPPED_UNITS] * self.mapped_units, *self.notes
            ),
            Table(header, [_summary_row(name, p) for name, p in self._named()], "llrrrrrrr"),
            *remark_blocks(
                "These figures describe the fitted densities, which are estimated from the "
                f"sample's moments. They are in {units}, and entropies in nats. "
                "The residual is the largest error in a Legendre moment."
            ),
            Table(("column", "log Z", "coefficients"), terms, "lrl"),
            Paragraph(FORM),
        ]

    def _named(self) -> list[tuple[str, MaxEntDensity]]:
        return list(zip(self.sample.columns, self.density.marginals, strict=True))


@checked_options
def fit(
    source: Any, *, m: int = 5, support: Support | None = None, **reading: Unpack[ReadKeywords]
) -> TableFit:
    """Fit a maximum-entropy density to the first m sample moments of each column of a table.

    The densities are estimates from the sample. A column that no density fits, such as a constant
    one, raises an error that names it.

    The options from `columns` on say how a table is read, in every function that has them.

    Args:
        source: A path, an array, a data frame or a sketch. A sketch brings its own map to [0, 1].
            If that goes through quantiles, the densities are those of the mapped columns.
        m: The number of moments per column, up to 24.
        support: One (low, high), or one per column. By default, each column's range.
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
    m = whole_number("m", m, 1, MAX_ORDER)
    options = ReadOptions(**reading)
    unit_map, (sample,), _ = read_samples([source], ["the sample"], options, m=m, support=support)
    intervals = enumerate(zip(unit_map.supports, shown_supports(unit_map), strict=True))
    marginals = (_fit_one(sample, j, *pair, sketched=is_sketch(source)) for j, pair in intervals)
    notes = options.unused([] if is_sketch(source) else [source])
    return TableFit(sample, ProductDensity(tuple(marginals)), not is_linear(unit_map), notes)


def _fit_one(
    sample: SampleSummary,
    j: int,
    support: tuple[float, float],
    shown: tuple[float, float],
    *,
    sketched: bool,
) -> MaxEntDensity:
    column = f"column {sample.columns[j]!r} of {sample.name}"
    low, high = sample.minimum[j], sample.maximum[j]
    if low == high:
        raise ImpossibleMomentsError(
            f"{column} is constant ({low:g}), so it has no density; leave it out with `columns=`"
        )
    if high <= support[0] or low >= support[1] or support[0] == support[1]:
        fault = "its map; sketch it again with `support=`" if sketched else "`support=`; widen it"
        raise InputError(f"{column} runs from {low:g} to {high:g}, outside {fault}")
    try:
        return fit_column(sample.legendre[j].tolist(), "legendre", shown)
    except ImpossibleMomentsError:
        raise ImpossibleMomentsError(
            f"{column} has too few distinct values on its support for a density with these "
            "moments; lower `m=`, or leave it out with `columns=`"
        ) from None
    except NumericalError:
        raise NumericalError(
            f"{column} is too concentrated to fit; lower `m=`, or cut off outliers with `support=`"
        ) from None


def _summary_row(name: str, p: MaxEntDensity) -> tuple[str, ...]:
    # A column far from zero needs more digits to show its spread.
    digits = min(4 + len(str(int(abs(p.mean()) / p.std()))), 15)
    low, high, mean, *quantiles = (
        f"{value:.{digits}g}" for value in (*p.support, p.mean(), *p.ppf(_QUANTILE_LEVELS))
    )
    spread, entropy, residual = f"{p.std():.5g}", f"{p.entropy():.4f}", f"{p.residual:.0e}"
    return name, f"{low} to {high}", mean, spread, *quantiles, entropy, residual
