"""A finding about one of the papers, with the calculation that is its evidence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from momentbounds.symbolic.catalogue import statement


@dataclass(frozen=True)
class Check:
    """A claim about the figures, such as "the printed bound is exceeded", and whether it is so."""

    claim: str
    confirmed: bool


@dataclass(frozen=True)
class Evidence:
    """What was computed (`setting`), the figures that came out, and what they show."""

    setting: str
    figures: Mapping[str, float]
    checks: tuple[Check, ...]


def evidence(setting: str, figures: Mapping[str, float], checks: Mapping[str, Any]) -> Evidence:
    # NumPy's bool is not JSON.
    return Evidence(setting, figures, tuple(Check(x, bool(holds)) for x, holds in checks.items()))


@dataclass(frozen=True)
class Finding:
    """The fields of an `Erratum` that are words, and the function that computes its evidence."""

    words: Mapping[str, Any]
    evidence: Callable[[], Evidence]


def finding(
    statements: tuple[str, ...] = (), **words: str
) -> Callable[[Callable[[], Evidence]], Finding]:
    """Declares a function to be the evidence for a finding. The catalogue collects them."""
    return lambda compute: Finding({**words, "statements": statements}, compute)


def known(value: Any) -> float:
    """A figure of a bound whose inputs determine it. A rounded one keeps its side."""
    return value if isinstance(value, float) else float(value)


def total(name: str, **setting: Any) -> float:
    """The sum of a record's terms, in a setting that may also hold its twin's inputs."""
    record = statement(name)
    return known(record.evaluate(**{key: setting[key] for key in record.parameters}).total)


def both_totals(name: str, **setting: Any) -> tuple[float, float]:
    """The `total` of a record as printed, and as repaired."""
    return total(f"{name}-printed", **setting), total(name, **setting)
