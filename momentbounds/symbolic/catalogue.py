"""Every statement, by name."""

import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from momentbounds.core.result import Block, Paragraph, Result, Table
from momentbounds.core.validate import checked_options, one_of
from momentbounds.symbolic.statement import Statement

#: Where each subject's list is, in reading order. Building records is slow, so they load late.
_SUBJECTS = {
    "Probability metrics": "relations.STATEMENTS",
    "Learning theory": "statements.learning_theory.LEARNING_THEORY",
    "Domain adaptation": "statements.learning_theory.ADAPTATION",
    "Approximation": "statements.lemmas.APPROXIMATION",
    "Neural networks": "statements.learning_theory.NETWORKS",
    "Lemmas of chapter 3": "statements.lemmas.LEMMAS",
    "Densities": "statements.densities.STATEMENTS",
    "Learning bound": "statements.learning_bound.STATEMENTS",
    "Central moments": "statements.central_moments.STATEMENTS",
    "Regression": "statements.learning_theory.REGRESSION",
    "The report: source labels only": "statements.report.TRANSFER",
    "The report: labels from both domains": "statements.report.MIXING",
    "The report: weighting the domains": "statements.report.WEIGHTS",
    "The report: linear models": "statements.report.LINEAR",
}


def _subject(title: str) -> tuple[Statement, ...]:
    return tuple(pkgutil.resolve_name(f"{__package__}.{_SUBJECTS[title]}"))


@dataclass(frozen=True)
class Catalogue(Result):
    """The statements by subject. Iterate over it to get each record."""

    subjects: dict[str, tuple[Statement, ...]]

    def __iter__(self) -> Iterator[Statement]:
        return (each for subject in self.subjects.values() for each in subject)

    def to_dict(self) -> dict[str, Any]:
        return {"statements": [each.to_dict() for each in self], "remarks": []}

    def report(self) -> list[Block]:
        blocks: list[Block] = []
        width = max(len(each.name) for each in self)
        for subject, records in self.subjects.items():
            rows = [
                (f" {x.name:{width}}", "FALSE AS PRINTED: " * x.false_as_printed + x.about)
                for x in records
            ]
            blocks += [Paragraph(subject), Table((), rows)]
        return blocks


@checked_options
def statements() -> Catalogue:
    """Every bound of the thesis and of the report, and our own, by subject.

    Print the result to list them, or iterate over it to get each `Statement`.

    >>> "theorem-3.1" in [each.name for each in statements()]
    True
    """
    return Catalogue({title: _subject(title) for title in _SUBJECTS})


@checked_options
def statement(name: str) -> Statement:
    """One theorem as a `Statement`, which can be printed, evaluated and solved for a parameter.

    Where a statement is false as printed, its name gives the repaired form. The name of the printed
    form ends in "-printed".

    Args:
        name: Such as "theorem-3.1", "Lemma 3.8" or "s4". `statements()` lists them all.

    >>> statement("theorem-3.1").expression(m=5, gap=0.5, epsilon=0)
    exp(7/2)
    """
    wanted = re.sub(r"\.?[\s_]+", "-", str(name).strip().lower())
    known: dict[str, Statement] = {}
    for title in _SUBJECTS:
        known |= {key: each for each in _subject(title) for key in (each.name, *each.aliases)}
        if wanted in known:
            break
    return known[one_of("statement", wanted, known)]


def related(record: Statement) -> list[str]:
    """The other records under the same number, such as the remaining parts of a theorem."""

    def number(name: str) -> str:
        return re.sub(r"(?<=\d)-.*", "", name)

    names = (each.name for each in statements() if each is not record)
    return [name for name in names if number(name) == number(record.name)]
