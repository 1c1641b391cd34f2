"""What a smooth pair must meet and how it is judged: in floats, and again in higher precision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from momentbounds.chains.example_distributions import BUILDERS
from momentbounds.checks.pair_gaps import Measured
from momentbounds.checks.smoothness import Smoothness
from momentbounds.metrics.entry import distance
from momentbounds.symbolic.constants import class_limits
from momentbounds.tightness.claim import Example, Reading
from momentbounds.tightness.smooth_bound import SmoothBound
from momentbounds.tightness.smooth_pair import SmoothPair
from momentbounds.tightness.smooth_precise import DIGITS, MEASURED, PrecisePair

_LARGEST_LOG = 15.0  # the grid of the search resolves no sharper peak
_LEAST_ACCURACY = 1e-2


@dataclass(frozen=True)
class SmoothQuestion:
    """`left` is at most `bound` at `by`. Both are names that `SmoothPair.distance` knows."""

    left: str
    by: str
    bound: SmoothBound
    values: Mapping[str, Fraction]

    @property
    def m(self) -> int:
        return int(self.values["m"])

    @property
    def epsilon(self) -> float:
        return float(self.values.get("epsilon", 0))

    @cached_property
    def limits(self) -> Smoothness:
        """The given limits. Without one, the search stays in the class at order 5 or above."""
        size, derivative = class_limits(max(self.m, 5))
        values = {"c": size, "c_r": derivative, **self.values}
        return Smoothness(min(float(values["c"]), _LARGEST_LOG), float(values["c_r"]))

    @property
    def small_change(self) -> float:
        """Small enough for first order to rule, and large enough to be measured again."""
        return 1e-7 if {self.left, self.by} <= {*MEASURED} else 1e-5

    def read(self, pair: SmoothPair) -> tuple[Reading, float] | None:
        """The reading, and the room under the thresholds. None beyond the limits, or for p = q."""
        own = pair.smoothness
        if not pair.change.any() or not self._within_limits(own):
            return None
        if len(pair.base) > self.m and pair.entropy_gap > self.epsilon:
            return None
        known = pair.distance(self.by)
        bound, room = self.bound.quick(known, own)
        if not math.isfinite(bound):
            return None
        return Reading(pair.distance(self.left), known, bound), room

    def confirm(self, pair: SmoothPair) -> Example | None:
        precise = PrecisePair(pair.exponents, self.m)
        own, gap = precise.smoothness, precise.entropy_gap
        if not self._within_limits(own) or gap > self.epsilon:
            return None
        p, q = (BUILDERS["legendre"](each) for each in pair.exponents)
        left, known = (_measured(name, precise, p, q) for name in (self.left, self.by))
        bound = self.bound.safe(known.upper, own)
        if bound is None or any(x.error > _LEAST_ACCURACY * x.value for x in (left, known)):
            return None
        in_mpmath = f"in {DIGITS}-digit arithmetic"
        return Example(
            p,
            q,
            Reading(left.value, known.value, bound),
            violates=left.lower > bound,
            description={
                name: {"Legendre coefficients of the log density": each.tolist()}
                for name, each in zip("pq", pair.exponents, strict=True)
            },
            precision=in_mpmath
            if {self.left, self.by} <= {*MEASURED}
            else "by adaptive quadrature",
            details={
                "sup |log density|": own.size,
                f"L2 norm of its derivative {self.m}": own.derivative,
                "entropy gap": gap,
            },
        )

    def _within_limits(self, own: Smoothness) -> bool:
        values = self.values
        sizes = {"c": own.size, "c_r": own.derivative}
        return all(Fraction(size) <= values[name] for name, size in sizes.items() if name in values)


def _measured(name: str, precise: PrecisePair, p: Any, q: Any) -> Measured:
    if name in MEASURED:
        return precise.distance(name)
    found = distance(p, q, name)
    return Measured(found.value, found.error or 0.0)
