"""Every statement, by name."""

import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from momentbounds.core.errors import InputError
from momentbounds.core.result import Block, Paragraph, Result, Table
from momentbounds.core.validate import checked_options, one_of
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.typeset import heading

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

#: The statement to try first. Those with a smaller constant supersede the thesis's own.
_BEST = {
    "s13": "How bad can the target risk get, for smooth log-densities?",
    "s4": "How bad can the target risk get, if the entropy gap is known?",
    "s11": "How close in L1 are smooth log-densities with close moments?",
    "s15": "The same, if the log-densities can be large?",
    "s12": "How close in L1 are smooth densities that may touch 0?",
    "s6": "How close in L1 are densities whose entropy gap is known?",
    "s14": "How large can the entropy gap be?",
    "s15-entropy-gap": "The same, if the log-density can be large?",
    "s10": "How close in KL are two maximum-entropy densities?",
    "s5": "How close in Wasserstein distance, from moments alone?",
    "s8": "How close are the moments, given the CMD?",
    "s8-tv-cmd": "How close in total variation, given the CMD?",
    "s9": "How small is the CMD, given the Lévy distance?",
    "theorem-2.7": "How far is the true risk from the sample risk?",
    "report-theorem-2": "How bad can the target risk get, from the classifier distance?",
    "report-theorem-3": "How bad can the target risk get, with labels from both domains?",
}


def _subject(title: str) -> tuple[Statement, ...]:
    return tuple(pkgutil.resolve_name(f"{__package__}.{_SUBJECTS[title]}"))


@dataclass(frozen=True)
class Catalogue(Result):
    """The statements by subject. Iterate over it to get each record."""

    subjects: dict[str, tuple[Statement, ...]]
    _search: str | None = None

    def __iter__(self) -> Iterator[Statement]:
        return (each for subject in self.subjects.values() for each in subject)

    def to_dict(self) -> dict[str, Any]:
        return {"statements": [each.to_dict() for each in self], "remarks": []}

    def report(self) -> list[Block]:
        listed = [each for each in self if self._search or not each.false_as_printed]
        if not listed:
            return [Paragraph(f"No statement mentions {self._search!r}.")]
        names, blocks = [each.name for each in listed], list[Block]()
        sections = {"The best statement for each question": [*_BEST.items()]}
        for subject, records in self.subjects.items():
            sections[subject] = [
                (x.name, "FALSE AS PRINTED: " * x.false_as_printed + x.about) for x in records
            ]
        width = max(map(len, names))
        for title, entries in sections.items():
            if rows := [(f" {name:{width}}", text) for name, text in entries if name in names]:
                blocks += [Paragraph(title), Table((), rows)]
        hint = (
            "`search=` narrows this list. Statements that are false as printed are left out: see "
            'the errata, or search for "printed".'
        )
        return blocks + [Paragraph(hint)] * (not self._search)


@checked_options
def statements(search: str | None = None) -> Catalogue:
    """Every bound of the thesis and of the report, and our own, by subject.

    Print the result to list them, with the best for each question first. Iterate over it to get
    each `Statement`, also those that are false as printed, which the list leaves out.

    Args:
        search: Keep those whose name, subject or description has words that start with each of
            these. Those that are false as printed need the word "printed" or "false".

    >>> [each.name for each in statements("touch 0")]
    ['s12']
    """
    if search is None:
        return Catalogue({title: _subject(title) for title in _SUBJECTS})
    if not isinstance(search, str) or not (words := _folded(search).split()):
        raise InputError(f"`search=` takes one or more words, not {search!r}")
    found = {
        title: tuple(each for each in _subject(title) if _mentions(each, title, words))
        for title in _SUBJECTS
    }
    return Catalogue({title: records for title, records in found.items() if records}, search)


def _folded(text: str) -> str:
    return text.lower().replace("é", "e")


def _mentions(record: Statement, subject: str, words: list[str]) -> bool:
    if record.false_as_printed and not {"printed", "false"} & {*words}:
        return False
    parts = [record.name, *record.aliases, heading(record), subject, _BEST.get(record.name, "")]
    text = _folded(" ".join(parts))
    # A number must end where the word does, so that s1 does not find s11.
    return all(re.search(rf"(?<!\w){re.escape(word)}(?!(?<=\d)\d)", text) for word in words)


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

    names = (each.name for each in statements() if each is not record and not each.false_as_printed)
    return [name for name in names if number(name) == number(record.name)]
