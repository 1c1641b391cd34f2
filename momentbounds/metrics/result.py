"""The results of `distance` and `distances`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from momentbounds.core.errors import InputError
from momentbounds.core.report import Block, Heading, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.validate import one_of

Kind = Literal["exact", "numerical", "estimated"]
_METRICS_ACROSS = 6


@dataclass(frozen=True)
class Distance(Result):
    """One distance; `float(result)` is its `value`.

    `kind` is "exact" (up to rounding, with samples taken as they are), "numerical" (`error` is the
    estimated error of the computation) or "estimated" (a density model stands in for a sample).
    `error` never covers sampling error or the model's own. If `columnwise`, each column was
    measured alone and `value` is the largest of `per_column`.
    """

    metric: str
    value: float
    error: float
    kind: Kind
    method: str
    columnwise: bool
    per_column: Mapping[str, float]
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return self.value

    def report(self) -> list[Block]:
        error = f", numerical error {self.error:.0e}" if self.error else ""
        return [
            Heading(f"{self.metric} = {self.value:.8g} ({self.kind}{error})"),
            *remark_blocks(*self.notes, f"Method: {self.method}.", *_caveats([self])),
            *_column_tables([self]),
        ]


@dataclass(frozen=True)
class Distances(Result):
    """Several distances: `result["levy"]` is one. `skipped` says why any other is missing."""

    source: str
    target: str
    columns: tuple[str, ...]
    distances: Mapping[str, Distance]
    skipped: Mapping[str, str]
    notes: tuple[str, ...]

    def __getitem__(self, metric: str) -> Distance:
        if metric in self.skipped:
            raise InputError(f"{metric} was not computed: {self.skipped[metric]}")
        return self.distances[one_of("metric", metric, self.distances)]

    def __contains__(self, metric: object) -> bool:
        return metric in self.distances

    def report(self) -> list[Block]:
        found = list(self.distances.values())
        blocks: list[Block] = [Heading(f"Distances from {self.source} (p) to {self.target} (q)")]
        blocks += remark_blocks(*self.notes)
        if found:
            blocks.append(
                Table(("metric", "value", "error", "kind", "method"), _rows(found), "lrrll")
            )
        blocks += remark_blocks(*_caveats(found))
        blocks += _column_tables(found)
        if self.skipped:
            blocks.append(Table(("not computed", "reason"), list(self.skipped.items())))
        return blocks


def _rows(found: Sequence[Distance]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for columnwise, title in (True, "Largest over the columns"), (False, "All columns together"):
        group = [each for each in found if each.columnwise == columnwise]
        if group and any(each.columnwise for each in found):
            rows.append((title,))
        for each in group:
            error = f"{each.error:.0e}" if each.error else ""
            rows.append((each.metric, f"{each.value:.6g}", error, each.kind, each.method))
    return rows


def _caveats(found: Sequence[Distance]) -> list[str]:
    caveats = []
    if any(each.columnwise for each in found):
        caveats.append(
            "The largest value over the columns comes from measuring each column alone, so it "
            "misses any change in how columns depend on each other."
        )
    if any(each.kind == "estimated" for each in found):
        caveats.append(
            "An estimated value is the distance between density models of the samples. It bounds "
            "nothing, and its error leaves out that of the model."
        )
    return caveats


def _column_tables(found: Sequence[Distance]) -> list[Block]:
    split = [each for each in found if len(each.per_column) > 1]
    tables: list[Block] = []
    for start in range(0, len(split), _METRICS_ACROSS):
        group = split[start : start + _METRICS_ACROSS]
        header = ("column", *(each.metric for each in group))
        rows = [
            (name, *(f"{each.per_column[name]:.5g}" for each in group))
            for name in group[0].per_column
        ]
        tables.append(Table(header, rows, "l" + "r" * len(group)))
    return tables
