"""Findings with their evidence computed, and their report."""

from collections.abc import Iterator
from dataclasses import dataclass

from momentbounds.core.report import Block, Heading, Paragraph, Table
from momentbounds.core.result import Result
from momentbounds.core.rounding import figure
from momentbounds.core.validate import one_of
from momentbounds.errata.finding import Evidence

_PREFACE = (
    "W marks a claim that is false as printed, and G a gap in an argument, where the result may "
    "well be true. We read the thesis from a scan. The authors have not confirmed these findings."
)


@dataclass(frozen=True)
class Erratum(Result):
    """One finding. `confirmed` says whether the evidence, as just computed, bears it out."""

    name: str
    kind: str
    paper: str
    where: str
    summary: str
    printed: str
    problem: str
    repair: str
    statements: tuple[str, ...]
    evidence: Evidence
    confirmed: bool

    def report(self) -> list[Block]:
        lines = [f"Printed: {self.printed}", f"Problem: {self.problem}", f"Repair: {self.repair}"]
        if self.statements:
            lines.append(f"Statements: {', '.join(self.statements)}")
        rows = [(f"  {name}", figure(value)) for name, value in self.evidence.figures.items()]
        rows += [
            (f"  {check.claim}", "confirmed" if check.confirmed else "NOT CONFIRMED")
            for check in self.evidence.checks
        ]
        return [
            Heading(f"{self.name}. {self.where} of the {self.paper}: {self.kind}"),
            Paragraph("\n".join([*lines, f"Evidence: {self.evidence.setting}"])),
            Table((), rows, "lr"),
        ]


@dataclass(frozen=True)
class Errata(Result):
    """Several findings: iterate over them, or take one as `result["W1"]`."""

    findings: tuple[Erratum, ...]

    def __iter__(self) -> Iterator[Erratum]:
        return iter(self.findings)

    def __getitem__(self, name: str) -> Erratum:
        known = {each.name: each for each in self}
        return known[one_of("finding", name, known)]

    def report(self) -> list[Block]:
        blocks = [block for each in self for block in each.report()]
        if len(self.findings) > 1:
            rows = [
                (each.name, each.where, each.summary, "yes" if each.confirmed else "NO")
                for each in self
            ]
            blocks.append(Table(("", "where", "finding", "confirmed"), rows))
        return [*blocks, Paragraph(_PREFACE)]
