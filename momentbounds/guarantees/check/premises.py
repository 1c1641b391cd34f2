"""What is known of a pair of densities before any theorem is applied to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from momentbounds.guarantees.check.findings import Assumption
from momentbounds.numeric.column_pair import ColumnPair
from momentbounds.numeric.pair_gaps import PairGaps
from momentbounds.numeric.smoothness import Smoothness, smoothness
from momentbounds.symbolic.constants import class_limits

NO_FIT = "a maximum-entropy fit failed, so the entropy gap is unknown"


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
