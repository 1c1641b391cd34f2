"""What either certificate finds: the bound as a function of epsilon, for a loss in [0, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from momentbounds.certificates.shifts import ColumnShift
from momentbounds.confidence.bernoulli import crossing, raised_first, raised_second

_MOST_NATS = 800.0  # No float in (0, 1) is this far from 1.


@dataclass(frozen=True)
class Curve:
    """The chain from the source's loss to the target's. Each link is a KL divergence.

    C2 needs only `source_limit`, which is then the limit under the tilted source. C1 goes from
    the source to its fit, on to the target's fit, and to the target.
    """

    source_limit: float
    source_radius: float | None = None
    fit_divergence: float = 0.0
    target_radius: float = 0.0

    def at(self, epsilon: float) -> float:
        limit = self.source_limit
        if self.source_radius is not None:
            limit = raised_second(limit, _sum_up(epsilon, self.source_radius))
        limit = raised_first(limit, self.fit_divergence)
        return raised_first(limit, _sum_up(epsilon, self.target_radius))


def largest_epsilon(bound: Callable[[float], float], limit: float) -> float | None:
    """The largest epsilon at which a rising bound is within `limit`, or None if there is none."""
    if bound(0.0) > limit:
        return None
    if bound(_MOST_NATS) <= limit:
        return math.inf
    return crossing(lambda epsilon: bound(epsilon) > limit, 0.0, _MOST_NATS)[0]


def _sum_up(a: float, b: float) -> float:
    return math.nextafter(a + b, math.inf) if a and b else a + b


@dataclass(frozen=True)
class Outcome:
    """`curve(delta)` holds with probability 1 - delta; `reason` says why it may be trivial."""

    curve: Callable[[float], Curve]
    reason: str
    estimate: float | None = None
    effective_rows: float | None = None
    unlabelled_floor: float | None = None
    shifts: tuple[ColumnShift, ...] = ()
    divergence: float | None = None


def nothing(reason: str) -> Outcome:
    """The trivial bound."""
    return Outcome(lambda delta: Curve(1.0), reason)
