"""Every statement, by name."""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Paragraph, Table
from momentbounds.core.result import Result
from momentbounds.core.validate import one_of
from momentbounds.symbolic.statement import Statement

#: The modules of `statements`, in reading order. Building records is slow, so they load on demand.
_SUBJECTS = {
    "metrics": "Probability metrics",
    "learning_theory": "Learning theory",
    "adaptation": "Domain adaptation",
    "approximation": "Approximation",
    "networks": "Neural networks",
    "lemmas": "Lemmas of chapter 3",
    "densities": "Densities",
    "learning_bound": "Learning bound",
    "central_moments": "Central moments",
    "regression": "Regression",
    "report_transfer": "The report: source labels only",
    "report_mixing": "The report: labels from both domains",
    "report_weights": "The report: weighting the domains",
    "report_linear": "The report: linear models",
}


@cache
def _subject(module: str) -> tuple[Statement, ...]:
    return tuple(importlib.import_module(f"momentbounds.symbolic.statements.{module}").STATEMENTS)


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
                (each.name.ljust(width), "FALSE AS PRINTED: " * each.false_as_printed + each.about)
                for each in records
            ]
            blocks += [Paragraph(subject), Table((), [(f" {name}", about) for name, about in rows])]
        return blocks


@checked_options
def statements() -> Catalogue:
    """Every bound of the thesis and of the report, and our own, by subject.

    Print the result to list them, or iterate over it to get each `Statement`.

    >>> "theorem-3.1" in [each.name for each in statements()]
    True
    """
    return Catalogue({title: _subject(module) for module, title in _SUBJECTS.items()})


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
    for module in _SUBJECTS:
        known |= {key: each for each in _subject(module) for key in (each.name, *each.aliases)}
        if wanted in known:
            break
    return known[one_of("statement", wanted, known)]


def related(record: Statement) -> list[str]:
    """The other records under the same number, such as the remaining parts of a theorem."""

    def number(name: str) -> str:
        return re.sub(r"(?<=\d)-.*", "", name)

    names = (each.name for each in statements() if each is not record)
    return [name for name in names if number(name) == number(record.name)]
