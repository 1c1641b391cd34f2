"""Maximum-entropy densities for the columns of a table."""

from dataclasses import dataclass
from typing import Any, Unpack

from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.core.report import Block, Heading, Paragraph, Table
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
            Paragraph(self.sample.describe() + f"\n{MAPPED_UNITS}" * self.mapped_units),
            Table(header, [_summary_row(name, p) for name, p in self._named()], "llrrrrrrr"),
            Paragraph(
                "These figures describe the fitted densities, which are estimated from the "
                f"sample's moments. They are in {units}, and entropies in nats. "
                "The residual is the largest error in a Legendre moment."
            ),
            Table(("column", "log Z", "coefficients"), terms, "lrl"),
            Paragraph(FORM),
        ]

    def _named(self) -> list[tuple[str, MaxEntDensity]]:
        return list(zip(self.sample.columns, self.density.marginals, strict=True))


def fit(
    source: Any, *, m: int = 5, support: Support | None = None, **reading: Unpack[ReadKeywords]
) -> TableFit:
    """Fit a maximum-entropy density to the first m sample moments of each column of a table.

    `source` is a path, an array or a data frame. `support` is one (low, high) or one per column,
    by default each column's minimum and maximum. A column that no density fits, such as a
    constant one, is refused by name. `source` can also be a sketch or its path, which brings its
    own map: if that is a quantile map, the densities are in mapped units.

    >>> round(fit([0, 1, 1, 2, 4], m=2).density.marginals[0].mean(), 9)
    1.6
    """
    m = whole_number("m", m, 1, MAX_ORDER)
    unit_map, (sample,), _ = read_samples(
        [source], ["the sample"], ReadOptions(**reading), m=m, support=support
    )
    intervals = enumerate(zip(unit_map.supports, shown_supports(unit_map), strict=True))
    marginals = (_fit_one(sample, j, *pair, sketched=is_sketch(source)) for j, pair in intervals)
    return TableFit(sample, ProductDensity(tuple(marginals)), not is_linear(unit_map))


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
