"""The statements about two densities (Theorem 3.1, Corollary 4.2, S1, S2), and their premises."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from momentbounds.checks.column_pair import ColumnPair
from momentbounds.checks.findings import Assumption, Finding, judge, not_applicable
from momentbounds.checks.pair_gaps import Measured, PairGaps
from momentbounds.checks.smoothness import Smoothness, smoothness
from momentbounds.symbolic.catalogue import statement
from momentbounds.symbolic.constants import class_limits

NO_FIT = "a maximum-entropy fit failed, so the entropy gap is unknown"
POPULATION = ("theorem-3.1", "corollary-4.2", "s1", "s2", "lemma-3.8")

# The thesis's theorems need the whole of Definition 3.2. The others take the pair's own
# smoothness, and their records carry the condition on it.
_NEEDS = {
    "theorem-3.1": ("A1", "A2", "A3", "A4"),
    "corollary-4.2": ("A1", "A2", "A3", "A4"),
    "theorem-3.2": ("A1", "A2", "A3", "A4"),
    "s1": ("A1", "A3"),
    "s2": ("A1", "A3"),
    "s4": ("A1", "A3"),
    "lemma-3.8": ("A3",),
}


@dataclass(frozen=True)
class Premises:
    """`smoothness` and `epsilon` are upper estimates; `estimated` marks fits of samples."""

    m: int
    d: int
    gaps: PairGaps
    smoothness: Smoothness
    epsilon: float | None
    assumptions: tuple[Assumption, ...]
    estimated: bool

    @property
    def doubt(self) -> str | None:
        return "samples cannot settle the assumptions" if self.estimated else None

    def failures(self, *names: str) -> list[str]:
        """A phrase on those of the named assumptions that are not met."""
        failed = [f"({a.name})" for a in self.assumptions if a.name in names and not a.met]
        where = " on the fits" if self.estimated else ""
        return [f"{', '.join(failed)} not met{where}"] if failed else []


def smoothness_limits(m: int) -> Smoothness:
    """The limits of Definition 3.2."""
    return Smoothness(*map(float, class_limits(m)))


def premises(
    columns: Sequence[ColumnPair],
    gaps: PairGaps,
    m: int,
    *,
    epsilon: float | None = None,
    estimated: bool = False,
) -> Premises:
    """Test Definition 3.2. Without `epsilon`, the measured entropy gap takes its place."""
    marginals = [
        smoothness(density.logpdf, m, column.coarse.rule.nodes)
        for column in columns
        for density in column.densities
    ]
    worst = Smoothness(max(s.size for s in marginals), max(s.derivative for s in marginals))
    limits = smoothness_limits(m)
    gap = gaps.fitted.entropy_gap if gaps.fitted else None
    within = gap is not None and (epsilon is None or gap.lower <= epsilon)
    rows = [
        ("A1", "entropy gap <= epsilon", gap.upper if gap else None, epsilon, within),
        ("A2", "sup |log p| <= c", worst.size, limits.size, worst.size <= limits.size),
        ("A3", f"log p has {m} derivatives in L2", None, None, math.isfinite(worst.derivative)),
        (
            "A4",
            f"L2 norm of derivative {m} of log p <= c_r",
            worst.derivative,
            limits.derivative,
            worst.derivative <= limits.derivative,
        ),
    ]
    return Premises(
        m,
        len(columns),
        gaps,
        worst,
        max(gap.upper, epsilon or 0) if gap else None,
        tuple(Assumption(*row, settled=not estimated) for row in rows),
        estimated,
    )


def population_findings(pair: Premises) -> list[Finding]:
    """Each bound takes the upper ends of the measured inputs."""
    gaps, fitted = pair.gaps, pair.gaps.fitted
    l1 = fitted.l1 if fitted and pair.estimated else gaps.l1
    own = own_smoothness(pair)
    cmd, gap_l2, epsilon = gaps.cmd.upper, gaps.moment_l2.upper, pair.epsilon
    return [
        finding("theorem-3.1", pair, l1, gap=gaps.moment_l1.upper, epsilon=epsilon),
        finding("corollary-4.2", pair, l1.halved(), d=pair.d, cmd=cmd, epsilon=epsilon),
        finding("s1", pair, l1, **own, gap_l2=gap_l2, epsilon=epsilon),
        finding("s2", pair, l1.halved(), **own, cmd=cmd, epsilon=epsilon),
        finding("lemma-3.8", pair, fitted.kl if fitted else None, **own, gap_l2=gap_l2),
    ]


def own_smoothness(pair: Premises) -> dict[str, float]:
    return {"c": pair.smoothness.size, "c_r": pair.smoothness.derivative}


def finding(
    name: str, pair: Premises, measured: Measured | None, **inputs: float | None
) -> Finding:
    """Evaluate a statement for the pair, and judge it. An input that is None stays open."""
    if pair.gaps.fitted is None:
        return not_applicable(name, NO_FIT, measured)
    obstacles = pair.failures(*_NEEDS[name])
    given = {key: value for key, value in inputs.items() if value is not None}
    if not all(map(math.isfinite, given.values())):
        return not_applicable(name, "; ".join(obstacles) or "an input is infinite", measured)
    bound = statement(name).evaluate(m=pair.m, **given)
    return judge(name, bound, measured, obstacles=obstacles, doubt=pair.doubt)
