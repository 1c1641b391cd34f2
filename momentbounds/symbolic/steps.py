"""One step of an argument: a SymPy relation, its reason, and how it is checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from momentbounds.core.render import to_html
from momentbounds.core.report import Formula, Paragraph
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import RELATION_LATEX, latex, plain_text


@dataclass(frozen=True)
class Method:
    """How a claim is checked. `confirms` sees the claim itself, so it notices a changed one."""

    kind: Literal["proved", "range", "cited", "definition"]
    text: str
    confirms: Callable[[Expr], bool] | None = field(default=None, compare=False, repr=False)


CITED = Method("cited", "cited, not checked by machine")
DEFINITION = Method("definition", "a definition, with nothing to check")


@dataclass(frozen=True)
class Step:
    """A claim and why it holds.

    Attributes:
        claim: A SymPy relation: `claim.lhs` is equal to `claim.rhs`, or at most that.
        source: Where it stands in the papers, or what it is called.
    """

    claim: Expr
    reason: str
    source: str = ""
    _method: Method = field(default=CITED, repr=False)

    _derived: ClassVar[tuple[str, ...]] = ("text", "latex", "kind", "checked", "holds")

    @property
    def kind(self) -> str:
        """One of "proved", "range", "cited" and "definition"."""
        return self._method.kind

    @cached_property
    def holds(self) -> bool | None:
        """Whether the machine confirms the claim. None for a citation or a definition."""
        confirms = self._method.confirms
        return None if confirms is None else bool(confirms(self.claim))

    @property
    def checked(self) -> str:
        """How the claim was checked, in words. Reading it runs the check."""
        return ("FAILED: could not be " if self.holds is False else "") + self._method.text

    @property
    def _relation(self) -> str:
        return "=" if self.claim.is_Equality else str(self.claim.rel_op)

    @property
    def text(self) -> str:
        return f"{plain_text(self.claim.lhs)} {self._relation} {plain_text(self.claim.rhs)}"

    @property
    def latex(self) -> str:
        return f"{latex(self.claim.lhs)} {RELATION_LATEX[self._relation]} {latex(self.claim.rhs)}"

    def _repr_html_(self) -> str:
        return to_html([Paragraph(self._caption), Formula(self.text, self.latex)])

    @property
    def _caption(self) -> str:
        return f"{self.source}. {self.reason} [{self.checked}]"
