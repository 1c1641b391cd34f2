"""The search for the pair that comes closest to a claim, and its report.

The ratios have kinks and plateaus, and their maxima lie on faces of the cube of coordinates, so
gradients are of no use. The budget counts evaluations and not seconds, so a seed fixes the result.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.progress import progress_bar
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
from momentbounds.symbolic.enclosure import Encloser, Enclosure, at_most, rounded
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.symbols import Expr

#: A violation must survive the rounding of the pair, and of a constant typed as a float.
_MARGIN = 1 + sympy.Rational(1, 10**9)
_SHARE_OF_STARTS = 0.25
_FIRST_STEP = 0.15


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
class Inequality:
    """`bounded` <= `bound` wherever the `conditions` hold.

    The symbol x is the distance `by`. Any other is a figure of the pair, which `own` gives by name.
    The bound is not cut off at the trivial one, against which any distant pair looks extreme.
    """

    bounded: str
    by: str
    bound: Expr
    conditions: tuple[Requirement, ...] = ()

    @cached_property
    def symbols(self) -> dict[str, Expr]:
        sides = (side for each in self.conditions for side in (each.left, each.right))
        return {each.name: each for each in sympy.Tuple(self.bound, *sides).free_symbols}

    def quick(self, known: float, **own: float) -> tuple[float, float]:
        """The bound in floats, and the room that the conditions leave: below 1, one fails."""
        own["x"] = float(known)
        try:
            bound, *sides = map(float, self._in_floats(*(own.get(n, 0.0) for n in self.symbols)))
            limits = zip(sides[::2], sides[1::2], strict=True)
            return bound, min((high / low for low, high in limits if low > high), default=1.0)
        except (ArithmeticError, TypeError, ValueError):
            return math.nan, 0.0

    def curve(self, known: float) -> float:
        """The bound with the pair's own figures at 0, or NaN where it is not claimed."""
        bound, room = self.quick(known)
        return bound if room >= 1 else math.nan

    def judge(self, left: Enclosure, known: Enclosure, **own: float) -> tuple[Reading, bool] | None:
        """The figures, and whether they certainly violate the bound. None if it may not apply."""
        values = {"x": known, **{name: Fraction(value) for name, value in own.items()}}
        enclose = Encloser({symbol: values[name] for name, symbol in self.symbols.items()})
        if not all(enclose.compare(t.left, t.relation, t.right) for t in self.conditions):
            return None
        bound = float(rounded(enclose(self.bound), "up"))
        if not math.isfinite(bound):
            return None
        known_figure = float(rounded(known, "up"))
        if isinstance(left, float):  # infinite
            return Reading(left, known_figure, bound), True
        violates = at_most(left, enclose(_MARGIN * self.bound)) is False
        return Reading(float(rounded(left, "down")), known_figure, bound), violates

    @cached_property
    def _in_floats(self) -> Any:
        """Gives the bound, and then the lower and the upper side of each condition."""
        parts = [optimize(self.bound, [expm1_opt, log1p_opt])]
        for each in self.conditions:
            parts += [each.left, each.right][:: 1 if "<" in each.relation else -1]
        return sympy.lambdify(list(self.symbols.values()), parts, ["math", "mpmath"])


class Example(NamedTuple):
    """A pair, measured again in higher precision."""

    reading: Reading
    violates: bool  # by more than the error of this measurement
    pair: tuple[Any, Any]  # as inputs of `distance`
    description: Mapping[str, Any]  # as JSON data, under "p" and "q"
    precision: str  # words that follow "measured again"
    details: Mapping[str, float]


class Family(NamedTuple):
    """Pairs of distributions, one for each point of a unit cube.

    `measure` reads a pair in floats, `evaluations` times at effort 1, and `confirm` in higher
    precision. Both give None for a pair that misses a condition of the claim.
    """

    name: str
    evaluations: int
    start: Callable[[np.random.Generator], Floats]
    measure: Callable[[Floats], Reading | None]
    confirm: Callable[[Floats], Example | None]


@dataclass(frozen=True)
class Claim:
    """`bounded` is at most a function of `by`, for all pairs that meet the conditions."""

    bounded: str
    by: str
    formula: str
    sources: tuple[str, ...]
    setting: Mapping[str, float]
    conditions: tuple[str, ...]
    notes: tuple[str, ...]
    _curve: Callable[[float], float] = field(repr=False, compare=False)
    _families: Sequence[Family] = field(repr=False, compare=False)


@dataclass(frozen=True)
class WorstCase(Claim, Result):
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
    _pair: tuple[Any, Any] = field(repr=False)
    _description: Mapping[str, Any] = field(repr=False)
    #: Rows of (known, left), for the admissible pairs that the search visited.
    _reached: Floats = field(repr=False, compare=False)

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
    budgets = [math.ceil(effort * family.evaluations) for family in claim._families]
    streams = np.random.default_rng(seed).spawn(len(budgets))
    found: dict[str, Example | None] = {}
    reached: list[tuple[float, float]] = []
    with progress_bar("", sum(budgets), shown=progress) as advance:
        for family, budget, rng in zip(claim._families, budgets, streams, strict=True):
            best = max((each.reading.ratio for each in found.values() if each), default=0)
            advance(0, description=f"{family.name} (best ratio {best:.4g})")
            visits = _explore(family, budget, rng, advance)
            reached += [(reading.known, reading.left) for _, reading in visits]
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
        **vars(claim),
        **worst.reading._asdict(),
        ratio=worst.reading.ratio,
        refuted=worst.violates,
        family=name,
        families={name: each.reading.ratio if each else None for name, each in found.items()},
        details=worst.details,
        precision=worst.precision,
        evaluations=sum(budgets),
        seed=seed,
        _pair=worst.pair,
        _description=worst.description,
        _reached=np.array(reached),
    )


def _rank(example: Example) -> tuple[bool, float]:
    # Among ratios that differ only by rounding, the first family wins: it has the simplest pairs.
    return example.violates, float(f"{example.reading.ratio:.6g}")


def _confirmed(family: Family, visits: list[tuple[Floats, Reading]]) -> Example | None:
    """The best example. Rounding may have flattered the leaders, so it looks down the list."""
    best: Example | None = None
    for point, reading in (visits[4**n - 1] for n in range(12) if 4**n <= len(visits)):
        if best is not None and best.reading.ratio >= reading.ratio * (1 - 1e-6):
            break
        example = family.confirm(point)
        if example is not None and (best is None or _rank(example) > _rank(best)):
            best = example
    return best


def _explore(
    family: Family, budget: int, rng: np.random.Generator, tick: Callable[[], None]
) -> list[tuple[Floats, Reading]]:
    """The admissible points among `budget` evaluations, the best first. `tick` follows each."""
    visits: list[tuple[Floats, Reading]] = []
    spent = 0

    def score(point: Floats) -> float:
        nonlocal spent
        spent += 1
        tick()
        reading = family.measure(point)
        if reading is None or math.isnan(reading.ratio):
            return -math.inf
        visits.append((point, reading))
        return reading.ratio

    starts = [family.start(rng) for _ in range(math.ceil(budget * _SHARE_OF_STARTS))]
    ranked = sorted(starts, key=score, reverse=True)
    for _ in (step for start in ranked for step in _climb(score, start, rng)):
        if spent >= budget:
            break
    return sorted(visits, key=lambda visit: -visit[1].ratio)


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
