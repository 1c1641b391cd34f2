"""A search for counterexamples among random pairs from the class of Definition 3.2."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.polynomial import Legendre

from momentbounds.checks.column_pair import UnitDensity, pair_column
from momentbounds.checks.findings import LABELS, Finding
from momentbounds.checks.pair_gaps import pair_gaps
from momentbounds.checks.population import (
    POPULATION,
    Premises,
    population_findings,
    premises,
    smoothness_limits,
)
from momentbounds.checks.result import short
from momentbounds.checks.smoothness import Smoothness
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule
from momentbounds.numeric.quadrature import Rule

_MOST_COLUMNS = 5
_VIOLATIONS_SHOWN = 10
_NO_GAP = "with no entropy gap"


@dataclass(frozen=True)
class Tally:
    """How one statement fared. Ratios are measured over bound, on the pairs that it applied to.

    With an entropy gap, the bound's epsilon term can make up nearly all of it. Only the pairs
    without one show how loose the factor on the moment gap is.
    """

    name: str
    applied: int
    violations: int
    median_ratio: float | None
    largest_ratio: float | None
    applied_without_gap: int = 0
    largest_without_gap: float | None = None
    largest_with_gap: float | None = None


@dataclass(frozen=True)
class Violation:
    """Pair number `pair` (from 0) of the sweep, which the same seed draws again."""

    pair: int
    d: int
    finding: Finding


@dataclass(frozen=True)
class Sweep(Result):
    """A tally per statement, and how many pairs of each kind were drawn."""

    pairs: int
    m: int
    seed: int
    kinds: Mapping[str, int]
    in_class: int
    tallies: tuple[Tally, ...]
    violations: tuple[Violation, ...]

    _derived = ("violated",)

    @property
    def violated(self) -> bool:
        return bool(self.violations)

    def report(self) -> list[Block]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items())
        rows = [
            (
                *LABELS[tally.name],
                f"{tally.applied:,}",
                f"{tally.violations:,}",
                short(tally.median_ratio),
                short(tally.largest_without_gap),
                short(tally.largest_with_gap),
            )
            for tally in self.tallies
        ]
        header = (
            "Statement",
            "quantity",
            "applied",
            "violations",
            "median ratio",
            "largest, no gap",
            "with a gap",
        )
        outcome = [
            f"Violated: {each.finding.title} on pair {each.pair} (d = {each.d}), at "
            f"{short(each.finding.ratio)} times its bound."
            for each in self.violations[:_VIOLATIONS_SHOWN]
        ] or ["No violation. A ratio is the measured gap over its bound, so 1 would be tight."]
        outcome.append(
            "The last two columns split the pairs by entropy gap, whose term can hide a loose "
            "constant. Random pairs are seldom the worst: `worst-case` searches for those."
        )
        return [
            Heading(f"Sweep of {self.pairs:,} random pairs at m = {self.m}, seed {self.seed}"),
            Paragraph(
                f"Pairs have 1 to {_MOST_COLUMNS} columns: {kinds}. "
                f"{self.in_class:,} were confirmed to meet Definition 3.2."
            ),
            Table(header, rows, align="llrrrrr"),
            *remark_blocks(*outcome),
        ]


def run_sweep(pairs: int, m: int, seed: int) -> Sweep:
    """Draw the pairs and judge the population statements on each."""
    kinds: Counter[str] = Counter()
    without_gap, with_gap = ({name: list[float]() for name in POPULATION} for _ in range(2))
    violations, in_class = [], 0
    for index in range(pairs):
        kind, pair = draw_pair(np.random.default_rng([seed, index]), m)
        kinds[kind] += 1
        ratios = without_gap if kind == _NO_GAP else with_gap
        in_class += all(assumption.met for assumption in pair.assumptions)
        for finding in population_findings(pair):
            if finding.verdict != "does not apply" and finding.ratio is not None:
                ratios[finding.name].append(finding.ratio)
            if finding.verdict == "violated":
                violations.append(Violation(index, pair.d, finding))
    violated = Counter(each.finding.name for each in violations)
    tallies = tuple(
        _tally(name, violated[name], without_gap[name], with_gap[name]) for name in POPULATION
    )
    return Sweep(pairs, m, seed, dict(sorted(kinds.items())), in_class, tallies, tuple(violations))


def _tally(name: str, violations: int, without_gap: list[float], with_gap: list[float]) -> Tally:
    seen = without_gap + with_gap
    return Tally(
        name,
        len(seen),
        violations,
        median(seen) if seen else None,
        max(seen, default=None),
        len(without_gap),
        max(without_gap, default=None),
        max(with_gap, default=None),
    )


def draw_pair(rng: np.random.Generator, m: int) -> tuple[str, Premises]:
    d = int(rng.integers(1, _MOST_COLUMNS + 1))
    kind, degree, coupling = _NO_GAP, m, None
    match rng.integers(3 if d > 1 else 2):
        case 1:
            kind, degree = "with a gap in the marginals", m + 2
        case 2:
            source, target = rng.uniform(-0.99, 0.99, 2) * 10 ** rng.uniform(-4, 0)
            kind, coupling = "with dependent columns", (source, target)
    # The statements apply only to close pairs (Corollary 4.2 needs about 1e-11 at m = 5), so most
    # pairs are drawn close together, at distances that span many powers of ten.
    exponent = rng.choice([0, rng.uniform(-9, 0), rng.uniform(-13.5, -9)], p=[0.1, 0.4, 0.5])
    limits, rules = smoothness_limits(m), (Rule(*gauss_rule(64)), Rule(*gauss_rule(48)))
    columns = [
        pair_column(
            *random_pair(rng, r=m, degree=degree, limits=limits, distance=10**exponent), m, rules
        )
        for _ in range(d)
    ]
    return kind, premises(columns, pair_gaps(columns, coupling=coupling, atoms=32), m)


_ENDS = np.array([0.0, 1.0])
_GRID = np.linspace(0, 1, 257)


def random_pair(
    rng: np.random.Generator, *, r: int, degree: int, limits: Smoothness, distance: float
) -> tuple[UnitDensity, UnitDensity]:
    """Two densities whose logs are polynomials of `degree`, smooth to order r within `limits`.

    The second lies `distance` of the way from the first to an unrelated one, so 1 gives an
    independent pair.
    """
    first, other = (_exponent(rng, r, degree, limits) for _ in range(2))
    return _density(first), _density(first + distance * (other - first))


def _exponent(rng: np.random.Generator, r: int, degree: int, limits: Smoothness) -> Floats:
    nodes, weights = gauss_rule(64)
    series = rng.normal(size=degree + 1) * rng.uniform(0.2, 1) ** np.arange(degree + 1)
    size, derivative = np.minimum(rng.uniform(0.01, 2, 2), 0.99)
    # Only the terms from degree r on have an r-th derivative, and its limit leaves them tiny. The
    # others set the range of the exponent, which bounds |log p|.
    norm = np.sqrt(weights @ _polynomial(series).deriv(r)(nodes) ** 2)
    series[r:] *= derivative * limits.derivative / norm
    series[:r] *= size * limits.size / np.ptp(_polynomial(series[:r])(_GRID))
    return series


def _polynomial(series: Floats) -> Legendre:
    return Legendre(series, domain=_ENDS)


def _density(series: Floats) -> UnitDensity:
    nodes, weights = gauss_rule(64)
    normalised = series.copy()
    normalised[0] -= np.log(weights @ np.exp(_polynomial(series)(nodes)))
    return UnitDensity(_polynomial(normalised), _ENDS)
