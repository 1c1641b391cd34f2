"""Every finding, recomputed on request, and their report."""

from collections.abc import Iterator
from dataclasses import dataclass

from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.rounding import figure
from momentbounds.core.validate import checked_options, one_of
from momentbounds.theory.errata import report, thesis, thesis_gaps
from momentbounds.theory.errata.finding import Evidence, Finding

_PREFACE = (
    "W marks a claim that is false as printed, and G a gap in an argument, where the result may "
    "well be true. We read the thesis from a scan. The authors have not confirmed these findings."
)
_KINDS = {"W": "false as printed", "G": "a gap in the argument"}


@dataclass(frozen=True)
class Erratum(Result):
    """One finding. A W is false as printed. A G is a gap in a proof, not a false theorem.

    Attributes:
        paper: "thesis" or "report".
        where: The place in the paper, such as "Theorem 2.10".
        confirmed: Whether the evidence, as just computed, bears the finding out.
        statements: The names of the records that it concerns.
    """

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
    aliases: tuple[()] = ()  # none has any, but the JSON of `errata` promises the field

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
        return [*blocks, *remark_blocks(_PREFACE)]


@checked_options
def recompute_errata(*names: str) -> Errata:
    """The errors and gaps that we found in the two papers, with their evidence run afresh.

    `confirmed` says whether the evidence bears a finding out. The findings are ours: the authors
    have not confirmed them.

    Args:
        *names: The findings to recompute, such as "W1" or "G2". Without names, all of them.

    >>> recompute_errata("W1")["W1"].confirmed
    True
    """
    known = {
        each.words["name"]: (paper, each)
        for paper, module in (("thesis", thesis), ("thesis", thesis_gaps), ("report", report))
        for each in vars(module).values()
        if isinstance(each, Finding)
    }
    in_order = sorted(known, key=lambda x: (known[x][0] != "thesis", x[0] != "W", int(x[1:])))
    chosen = [one_of("finding", str(name).upper(), in_order) for name in names]
    return Errata(tuple(_recomputed(*known[name]) for name in chosen or in_order))


def _recomputed(paper: str, finding: Finding) -> Erratum:
    evidence, kind = finding.evidence(), _KINDS[finding.words["name"][0]]
    confirmed = bool(evidence.checks) and all(check.confirmed for check in evidence.checks)
    return Erratum(**finding.words, paper=paper, kind=kind, evidence=evidence, confirmed=confirmed)
