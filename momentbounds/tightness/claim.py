"""What the search works with: a claim, and families of pairs that meet its conditions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from momentbounds.numeric.floats import Floats


class Reading(NamedTuple):
    """One pair in floats: the left side, the distance that the bound takes, and the bound."""

    left: float
    known: float
    bound: float

    @property
    def ratio(self) -> float:
        if self.bound > 0:
            return self.left / self.bound
        return math.inf if self.left > 0 else 0.0


@dataclass(frozen=True)
class Example:
    """A pair, measured again in higher precision.

    Attributes:
        p, q: Inputs of `distance`.
        violates: The left side exceeds the bound by more than the error of this measurement.
        description: p and q as JSON data, under these two keys.
        precision: How it was measured, in words that follow "measured again".
        details: Further figures of the pair, such as its entropy gap.
    """

    p: Any
    q: Any
    reading: Reading
    violates: bool
    description: Mapping[str, Any]
    precision: str
    details: Mapping[str, float] = field(default_factory=dict)


class Family(Protocol):
    """Pairs of distributions, one for each point of a unit cube."""

    @property
    def name(self) -> str: ...

    @property
    def evaluations(self) -> int:
        """How often the search calls `measure` at effort 1."""

    def start(self, rng: np.random.Generator) -> Floats:
        """A point to start from. Its length is the cube's dimension."""

    def measure(self, point: Floats) -> Reading | None:
        """The pair in floats, or None if it misses a condition of the claim."""

    def confirm(self, point: Floats) -> Example | None:
        """The pair in higher precision, or None if it then misses a condition."""


@dataclass(frozen=True)
class Claim:
    """`bounded` is at most a function of `by`, for all pairs that meet the conditions.

    Attributes:
        curve: The bound at a value of `by`, for the plot. It is NaN where none is claimed.
    """

    bounded: str
    by: str
    formula: str
    sources: tuple[str, ...]
    setting: Mapping[str, float]
    conditions: tuple[str, ...]
    curve: Callable[[float], float]
    families: Sequence[Family]
    notes: tuple[str, ...] = ()
