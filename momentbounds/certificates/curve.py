"""What either certificate finds: the bound as a function of epsilon, for a loss in [0, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from momentbounds.certificates.samples import RowSample
from momentbounds.certificates.shifts import ColumnShift
from momentbounds.confidence.bernoulli import crossing, largest_mean_under_p, largest_mean_under_q
from momentbounds.confidence.ledger import Budget
from momentbounds.numeric.floats import Floats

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
            limit = largest_mean_under_q(limit, _sum_up(epsilon, self.source_radius))
        limit = largest_mean_under_p(limit, self.fit_divergence)
        return largest_mean_under_p(limit, _sum_up(epsilon, self.target_radius))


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
    """A certificate before the dropped rows, the labels and the loss's units enter it.

    `curve` spends a budget, and gives the same curve when asked again with the same one. `reason`
    says why that curve may be trivial. `weigh` gives the weights of the source's rows, and
    `noise` is about the least divergence that the unlabelled test could show.
    """

    curve: Callable[[Budget], Curve]
    reason: str
    estimate: float | None = None
    effective_rows: float | None = None
    unlabelled_floor: float | None = None
    shifts: tuple[ColumnShift, ...] = ()
    divergence: float | None = None
    weigh: Callable[[RowSample], Floats] | None = None
    noise: float | None = None


def nothing(reason: str) -> Outcome:
    """The trivial bound."""
    return Outcome(lambda budget: Curve(1.0), reason)
