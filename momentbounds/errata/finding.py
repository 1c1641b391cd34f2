"""A finding about one of the papers, and the evidence that it computes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """A claim about the figures, such as "the printed bound is exceeded", and whether it is so."""

    claim: str
    confirmed: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "confirmed", bool(self.confirmed))  # NumPy's bool is not JSON


@dataclass(frozen=True)
class Evidence:
    """What was computed (`setting`), the figures that came out, and what they show."""

    setting: str
    figures: Mapping[str, float]
    checks: tuple[Check, ...]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A W finding is false as printed. A G finding is a gap in a proof, not a false theorem.

    Attributes:
        where: The place in the paper, such as "Theorem 2.10".
        summary: The finding in under 60 characters.
        statements: The names of the records that it concerns.
    """

    name: str
    paper: Literal["thesis", "report"]
    where: str
    summary: str
    printed: str
    problem: str
    repair: str
    evidence: Callable[[], Evidence]
    statements: tuple[str, ...] = ()
