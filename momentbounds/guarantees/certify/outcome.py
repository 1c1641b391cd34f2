"""What either certificate finds, for a loss in [0, 1] and the complete target rows."""

from collections.abc import Callable
from dataclasses import dataclass

from momentbounds.guarantees.certify.curve import Curve
from momentbounds.guarantees.certify.shifts import ColumnShift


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
