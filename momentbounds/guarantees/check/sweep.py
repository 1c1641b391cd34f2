"""A search for counterexamples among random pairs from the class of Definition 3.2."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

import numpy as np

from momentbounds.core.report import Block, Heading, Paragraph, Table
from momentbounds.core.result import Result
from momentbounds.guarantees.check.findings import LABELS, Finding
from momentbounds.guarantees.check.population import POPULATION, population_findings
from momentbounds.guarantees.check.premises import Premises, premises, smoothness_limits
from momentbounds.guarantees.check.result import short
from momentbounds.numeric.column_pair import pair_column
from momentbounds.numeric.legendre import gauss_rule
from momentbounds.numeric.pair_gaps import pair_gaps
from momentbounds.numeric.quadrature import Rule
from momentbounds.numeric.random_pairs import random_pair

_MOST_COLUMNS = 5
_VIOLATIONS_SHOWN = 10


@dataclass(frozen=True)
class Tally:
    """How one statement fared. Ratios are measured over bound, on the pairs that it applied to."""

    name: str
    applied: int
    violations: int
    median_ratio: float | None
    largest_ratio: float | None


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
                short(tally.largest_ratio),
            )
            for tally in self.tallies
        ]
        header = (
            "Statement",
            "quantity",
            "conditions met",
            "violations",
            "median ratio",
            "largest",
        )
        outcome = [
            f"Violated: {each.finding.title} on pair {each.pair} (d = {each.d}), at "
            f"{short(each.finding.ratio)} times its bound."
            for each in self.violations[:_VIOLATIONS_SHOWN]
        ] or ["No violation. A ratio is the measured gap over its bound, so 1 would be tight."]
        return [
            Heading(f"Sweep of {self.pairs:,} random pairs at m = {self.m}, seed {self.seed}"),
            Paragraph(
                f"Pairs have 1 to {_MOST_COLUMNS} columns: {kinds}. "
                f"{self.in_class:,} were confirmed to meet Definition 3.2."
            ),
            Table(header, rows, align="llrrrr"),
            Paragraph("\n".join(outcome)),
        ]


def run_sweep(pairs: int, m: int, seed: int) -> Sweep:
    """Draw the pairs and judge the population statements on each."""
    kinds: Counter[str] = Counter()
    ratios: dict[str, list[float]] = {name: [] for name in POPULATION}
    violations, in_class = [], 0
    for index in range(pairs):
        kind, pair = draw_pair(np.random.default_rng([seed, index]), m)
        kinds[kind] += 1
        in_class += all(assumption.met for assumption in pair.assumptions)
        for finding in population_findings(pair):
            if finding.verdict != "does not apply" and finding.ratio is not None:
                ratios[finding.name].append(finding.ratio)
            if finding.verdict == "violated":
                violations.append(Violation(index, pair.d, finding))
    violated = Counter(each.finding.name for each in violations)
    tallies = tuple(
        Tally(
            name, len(seen), violated[name], median(seen) if seen else None, max(seen, default=None)
        )
        for name, seen in ratios.items()
    )
    return Sweep(pairs, m, seed, dict(sorted(kinds.items())), in_class, tallies, tuple(violations))


def draw_pair(rng: np.random.Generator, m: int) -> tuple[str, Premises]:
    d = int(rng.integers(1, _MOST_COLUMNS + 1))
    kind, degree, coupling = "with no entropy gap", m, None
    match rng.integers(3 if d > 1 else 2):
        case 1:
            kind, degree = "with a gap in the marginals", m + 2
        case 2:
            source, target = rng.uniform(-0.99, 0.99, 2) * 10 ** rng.uniform(-4, 0)
            kind, coupling = "with dependent columns", (source, target)
    # Unrelated pairs miss every threshold, and Corollary 4.2's is near 1e-11 at m = 5.
    exponent = rng.choice([0, rng.uniform(-9, 0), rng.uniform(-13.5, -9)], p=[0.1, 0.4, 0.5])
    limits, rules = smoothness_limits(m), (Rule(*gauss_rule(64)), Rule(*gauss_rule(48)))
    columns = [
        pair_column(
            *random_pair(rng, r=m, degree=degree, limits=limits, distance=10**exponent), m, rules
        )
        for _ in range(d)
    ]
    return kind, premises(columns, pair_gaps(columns, coupling=coupling, atoms=32), m)
