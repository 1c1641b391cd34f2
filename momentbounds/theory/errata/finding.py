"""A finding about one of the papers, its evidence, and calculations that several findings share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from momentbounds.core.bound import Bound
from momentbounds.numeric.quadrature import legendre_basis
from momentbounds.symbolic.catalogue import statement

EXAMPLE = {"m": 5, "r": 5, "c": 5, "c_r": 10, "delta": 0.2, "d": 5, "vc": 6, "k": 6.3e9}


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
        aliases: Other names that find it.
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
    aliases: tuple[str, ...] = ()


def worked_example(name: str = "theorem-3.2-example", /, **changes: float) -> Bound:
    """A form of Theorem 3.2 at the inputs of Section 4.4.1."""
    return statement(name).evaluate(**(EXAMPLE | changes))


def known(value: Any) -> float:
    """A figure of a bound whose inputs determine it. A rounded one keeps its side."""
    return value if isinstance(value, float) else float(value)


def uniform_moment_errors(samples: int, k: int, m: int) -> NDArray[np.float64]:
    """The Legendre moments of seeded uniform samples, a row each. Their true values are 0."""
    x = np.random.default_rng(0).random(samples * k)
    return np.asarray(legendre_basis(x, m).reshape(samples, k, m).mean(axis=1))


def total(name: str, **setting: Any) -> float:
    """The sum of a record's terms, in a setting that may also hold its twin's inputs."""
    record = statement(name)
    return known(record.evaluate(**{key: setting[key] for key in record.parameters}).total)


def mean_abs_sign_sum(count: Any) -> Any:
    """E|s_1 + ... + s_count| for fair signs."""
    return count * binom.pmf((count - 1) // 2, count - 1, 0.5)
