"""The densities fitted to a table, and their report."""

from dataclasses import dataclass
from typing import cast

from momentbounds.core.errors import InputError
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.maxent.density import FORM, MaxEntDensity
from momentbounds.maxent.joint.density import JointDensity, entropy_blocks, formula_blocks
from momentbounds.maxent.joint.marginal import Marginal
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.unbounded.density import UNBOUNDED_FORM, UnboundedDensity
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import MAPPED_UNITS
from momentbounds.tables.source import spelling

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


def _summary_row(name: str, p: MaxEntDensity | Marginal) -> tuple[str, ...]:
    # A column far from zero needs more digits to show its spread.
    digits = min(4 + len(str(int(abs(p.mean()) / p.std()))), 15)
    low, high, mean, *quantiles = (
        f"{value:.{digits}g}" for value in (*p.support, p.mean(), *p.ppf(_QUANTILE_LEVELS))
    )
    return name, f"{low} to {high}", mean, f"{p.std():.5g}", *quantiles
