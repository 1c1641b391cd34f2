"""The search for the pair that comes closest to a claim, and its report."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from rich.console import Console
from rich.progress import Progress

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    json_data,
    remark_blocks,
)
from momentbounds.core.rounding import figure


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


# Maximises the ratio over one family, by an evolution strategy with restarts.
#
# The ratios have kinks and plateaus, and their maxima lie on faces of the cube, so gradients are of
# no use. The budget counts evaluations and not seconds, so that a seed fixes the result.


_SHARE_OF_STARTS = 0.25
_FIRST_STEP = 0.15


class Visit(NamedTuple):
    point: Floats
    reading: Reading


def explore(
    family: Family, budget: int, rng: np.random.Generator, tick: Callable[[], None]
) -> list[Visit]:
    """The admissible points among `budget` evaluations, the best first. `tick` follows each."""
    visits: list[Visit] = []
    spent = 0

    def score(point: Floats) -> float:
        nonlocal spent
        spent += 1
        tick()
        reading = family.measure(point)
        if reading is None or math.isnan(reading.ratio):
            return -math.inf
        visits.append(Visit(point, reading))
        return reading.ratio

    starts = [family.start(rng) for _ in range(math.ceil(budget * _SHARE_OF_STARTS))]
    for start in sorted(starts, key=score, reverse=True):
        for _ in _climb(score, start, rng):
            if spent >= budget:
                return sorted(visits, key=lambda visit: -visit.reading.ratio)
    return sorted(visits, key=lambda visit: -visit.reading.ratio)


def _climb(
    score: Callable[[Floats], float], point: Floats, rng: np.random.Generator
) -> Iterator[None]:
    """A (1+1) evolution strategy that adapts its covariance, until it stalls. Yields each step."""
    size = len(point)
    shape: Floats = np.eye(size)
    path = np.zeros(size)
    step, success, stalled = _FIRST_STEP, 2 / 11, 0
    memory, learning = 2 / (size + 2), 2 / (size**2 + 6)
    best = score(point)
    yield
    while stalled < 40 + 12 * size:
        move = shape @ rng.standard_normal(size)
        if rng.random() < 0.25:
            # One coordinate alone can cross a plateau, or reach a face, without spoiling the rest.
            trial, adapts = point.copy(), False
            trial[rng.integers(size)] += rng.standard_normal() * 10 ** rng.uniform(-2, 0)
        else:
            trial, adapts = point + step * move, True
        trial = trial.clip(0, 1)
        value = score(trial)
        yield
        stalled = 0 if value > best * (1 + 1e-4) else stalled + 1
        improved = value >= best and value > -math.inf
        if improved:
            point, best = trial, value
        if not adapts:
            continue
        success += (improved - success) / 12
        step = min(0.5, step * math.exp((success - 2 / 11) / (9 / 11) / (1 + size / 2)))
        if improved and success < 0.44:
            path = (1 - memory) * path + math.sqrt(memory * (2 - memory)) * move
            covariance = (1 - learning) * shape @ shape.T + learning * np.outer(path, path)
            shape = np.linalg.cholesky(covariance + 1e-14 * np.eye(size)).astype(float)


@dataclass(frozen=True)
class WorstCase(Result):
    """The pair that came closest to a bound on `bounded` in terms of `by`, or went furthest past.

    Attributes:
        ratio: `left` over `bound`. No bound of this form can be smaller by a larger factor.
        refuted: The pair violates the bound, also in higher precision. False proves nothing.
        left, known: The two distances of the pair, `bounded` and `by`.
        bound: The bound at `known`.
        family: The kind of the pair.
        families: The best ratio of each kind that was searched; None if no pair was admissible.
        details: Further figures of the pair.
    """

    bounded: str
    by: str
    formula: str
    sources: tuple[str, ...]
    setting: Mapping[str, float]
    conditions: tuple[str, ...]
    ratio: float
    refuted: bool
    left: float
    known: float
    bound: float
    family: str
    families: Mapping[str, float | None]
    details: Mapping[str, float]
    precision: str
    evaluations: int
    seed: int
    notes: tuple[str, ...]
    _pair: tuple[Any, Any] = field(repr=False)
    _description: Mapping[str, Any] = field(repr=False)
    #: Rows of (known, left), for the admissible pairs that the search visited.
    _reached: Floats = field(repr=False, compare=False)
    _curve: Callable[[float], float] = field(repr=False, compare=False)

    @property
    def p(self) -> Any:
        """The first distribution, as an input of `distance`."""
        return self._pair[0]

    @property
    def q(self) -> Any:
        """The second distribution, as an input of `distance`."""
        return self._pair[1]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | dict(json_data(self._description))

    def report(self) -> list[Block]:
        setting = ", ".join(f"{name} = {figure(value)}" for name, value in self.setting.items())
        figures = {self.bounded: self.left, self.by: self.known, "bound": self.bound}
        figures |= {"ratio": self.ratio, **self.details}
        ratios = [[n, "none" if x is None else f"{x:.4g}"] for n, x in self.families.items()]
        return [
            Heading(f"Worst case of {self.formula}" + (f", at {setting}" if setting else "")),
            Paragraph(self._verdict()),
            Table((), [[name, f"{value:.7g}"] for name, value in figures.items()], "lr"),
            Paragraph("\n".join(f"{n}: {_in_words(self._description[n])}" for n in ("p", "q"))),
            Table(["Pairs searched", "best ratio"], ratios, "lr"),
            *remark_blocks(*self._remarks()),
        ]

    def _verdict(self) -> str:
        if self.refuted:
            return f"Refuted: the pair below violates the bound, measured again {self.precision}."
        return (
            f"Not refuted: the best of {self.evaluations:,} tries reaches {self.ratio:.4g} of the "
            f"bound, measured again {self.precision}."
        )

    def _remarks(self) -> list[str]:
        lines = [f"From: {'; '.join(self.sources)}."] if self.sources else []
        lines += [f"The pair meets: {'; '.join(self.conditions)}."] if self.conditions else []
        unproved = "A search that finds no violation is not a proof: a worse pair may exist."
        return [*lines, *self.notes, *([] if self.refuted else [unproved])]


def _in_words(description: Any) -> str:
    if isinstance(description, Mapping):
        return "; ".join(f"{name} {_in_words(part)}" for name, part in description.items())
    if isinstance(description, list | tuple):
        return f"({', '.join(map(_in_words, description))})"
    return f"{description:.10g}" if isinstance(description, float) else str(description)


def search(claim: Claim, *, seed: int = 0, effort: float = 1, progress: bool = False) -> WorstCase:
    """The worst confirmed pair. `progress` draws a bar, if standard error is a terminal."""
    budgets = [math.ceil(effort * family.evaluations) for family in claim.families]
    streams = np.random.default_rng(seed).spawn(len(budgets))
    found: dict[str, Example | None] = {}
    reached: list[tuple[float, float]] = []
    console = Console(stderr=True)
    shown = progress and console.is_terminal and not console.is_jupyter
    with Progress(console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task("", total=sum(budgets))
        for family, budget, rng in zip(claim.families, budgets, streams, strict=True):
            best = max((each.reading.ratio for each in found.values() if each), default=0)
            bar.update(task, description=f"{family.name} (best ratio {best:.4g})")
            visits = explore(family, budget, rng, lambda: bar.advance(task))
            reached += [(visit.reading.known, visit.reading.left) for visit in visits]
            found[family.name] = _confirmed(family, visits)
    examples = {name: each for name, each in found.items() if each is not None}
    if not examples:
        raise InputError(
            f"no pair was found that meets the conditions of {claim.formula} with a finite bound; "
            "raise `effort=` or loosen the setting"
        )
    name = max(examples, key=lambda each: _rank(examples[each]))
    worst = examples[name]
    return WorstCase(
        bounded=claim.bounded,
        by=claim.by,
        formula=claim.formula,
        sources=claim.sources,
        setting=claim.setting,
        conditions=claim.conditions,
        ratio=worst.reading.ratio,
        refuted=worst.violates,
        left=worst.reading.left,
        known=worst.reading.known,
        bound=worst.reading.bound,
        family=name,
        families={name: each.reading.ratio if each else None for name, each in found.items()},
        details=worst.details,
        precision=worst.precision,
        evaluations=sum(budgets),
        seed=seed,
        notes=claim.notes,
        _pair=(worst.p, worst.q),
        _description=worst.description,
        _reached=np.array(reached),
        _curve=claim.curve,
    )


def _rank(example: Example) -> tuple[bool, float]:
    # Among ratios that differ only by rounding, the first family wins: it has the simplest pairs.
    return example.violates, float(f"{example.reading.ratio:.6g}")


def _confirmed(family: Family, visits: list[Visit]) -> Example | None:
    """The best example. Rounding may have flattered the leaders, so it looks down the list."""
    best: Example | None = None
    for rank in (4**power - 1 for power in range(12)):
        if rank >= len(visits):
            break
        if best is not None and best.reading.ratio >= visits[rank].reading.ratio * (1 - 1e-6):
            break
        example = family.confirm(visits[rank].point)
        if example is not None and (best is None or _rank(example) > _rank(best)):
            best = example
    return best
