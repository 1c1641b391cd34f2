"""Several brackets in one report: what the `bracket` command prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from momentbounds.brackets.moment_class import MomentClass
from momentbounds.brackets.result import GAP_MEANING, HEADER, Bracket
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.wording import first_few


@dataclass(frozen=True, eq=False)
class Subject:
    """One class, or the pair that a distance is between, with the brackets asked of it."""

    column: str | None
    source: str
    classes: tuple[MomentClass, ...]
    brackets: Sequence[Bracket]

    @property
    def title(self) -> str:
        return self.source if self.column is None else f"{self.column} of {self.source}"


@dataclass(frozen=True, eq=False)
class Answers(Result):
    """The brackets of one or two sources, column by column."""

    subjects: Sequence[Subject]
    notes: tuple[str, ...] = ()

    def report(self) -> list[Block]:
        asked = [subject for subject in self.subjects if subject.brackets]
        blocks: list[Block] = []
        for subject in asked:
            rows = [bracket.row() for bracket in subject.brackets]
            blocks += [
                Heading(f"Brackets for {subject.title}"),
                Paragraph(f"Given {subject.brackets[0].given}."),
                Table(HEADER, rows, "l" + "r" * (len(HEADER) - 1)),
            ]
        return [*blocks, Paragraph(GAP_MEANING), *remark_blocks(*_remarks(asked), *self.notes)]

    def to_dict(self) -> dict[str, Any]:
        """Each bracket with its column, source, witnesses and proofs, as strict JSON."""
        brackets = [
            {"column": subject.column, "source": subject.source} | bracket.to_dict()
            for subject in self.subjects
            for bracket in subject.brackets
        ]
        return {"brackets": brackets, "remarks": list(self.remarks)}

    def by_column(self) -> list[list[Subject]]:
        """The single classes, with those of one column together."""
        singles = (subject for subject in self.subjects if len(subject.classes) == 1)
        return [list(group) for _, group in groupby(singles, lambda subject: subject.column)]


def _remarks(subjects: Sequence[Subject]) -> list[str]:
    """Each remark once. One that does not hold for every bracket says which it is about."""
    about: dict[str, dict[str, None]] = {}
    for subject in subjects:
        for bracket in subject.brackets:
            for remark in bracket.remarks:
                where = [subject.title] * (len(subjects) > 1)
                if any(remark not in other.remarks for other in subject.brackets):
                    where.insert(0, bracket.quantity)
                about.setdefault(remark, {})[" for ".join(where)] = None
    everywhere = {subject.title if len(subjects) > 1 else "" for subject in subjects}
    return [
        remark if set(places) == everywhere else f"{first_few([*places], 4)}: {remark}"
        for remark, places in about.items()
    ]
