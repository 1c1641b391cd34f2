"""What a fitted estimator can say about the theorem that motivates it."""

from collections.abc import Mapping
from dataclasses import dataclass

from momentbounds.core.report import Block, Heading, Remarks, Table
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure


@dataclass(frozen=True)
class BoundTerms(Result):
    """Estimates of some terms of a theorem. They are no bound and no guarantee."""

    #: The theorem's name, as `momentbounds.statement` takes it.
    statement: str
    estimates: Mapping[str, float]
    #: The names of the terms that stay symbols.
    not_estimated: tuple[str, ...]
    notes: tuple[str, ...]

    def report(self) -> list[Block]:
        rows = [(name, figure(value, digits=4)) for name, value in self.estimates.items()]
        rows += [(name, "not estimated") for name in self.not_estimated]
        return [
            Heading(f"Terms of {self.statement}: estimates, not a guarantee"),
            Table(("Term", "estimate"), tuple(rows)),
            *map(Remarks, self.notes),
        ]
