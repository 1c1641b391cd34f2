"""The choices behind an audit, checked, and the scale that they put the losses on."""

from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Literal

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.core.validate import (
    PROBABILITY,
    Domain,
    checked_flag,
    failure_probability,
    real_number,
    whole_number,
)
from momentbounds.losses.rules import LossRule
from momentbounds.numeric.floats import Floats

MOST_SLICES = 500
MOST_CLASSES = 100


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """Tolerances are in the user's units: those of the error, for RMSE too.

    If `paired`, a row's value is one model's loss less another's. `share` is the part of the table
    that the rows were drawn from. On the rest, the two models agree.
    """

    rule: LossRule = field(default_factory=LossRule)
    paired: bool = False
    share: Fraction = Fraction(1)
    tolerance: float | None = None
    slice_tolerance: float | None = None
    least_recall: float | None = None
    delta: float = 0.05
    once: bool = False
    random: bool = False
    largest_group: int | None = None
    slices: int | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "delta": real_number("delta", failure_probability(self.delta), Domain(1e-12)),
            "once": checked_flag("once", self.once),
            "random": checked_flag("random", self.random),
        }
        within = Domain(*self.ends, open_high=True)
        domains = {"tolerance": within, "slice_tolerance": within, "least_recall": PROBABILITY}
        for name, domain in domains.items():
            if getattr(self, name) is not None:
                checked[name] = real_number(name, getattr(self, name), domain)
        for name in "largest_group", "slices":
            if getattr(self, name) is not None:
                checked[name] = whole_number(name, getattr(self, name), 1, 1e15)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.paired and self.rule.metric == "rmse":
            raise InputError(
                "a difference of two RMSEs is no mean over rows; with `against=`, use `metric=` "
                "mae, or compare columns of squared errors"
            )

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the largest value of a row."""
        low, high = self.rule.loss_range
        return (low - high, high - low) if self.paired else (low, high)

    def to_unit(self, values: Floats) -> Floats:
        """The rows' values, or for RMSE their squares, on [0, 1]."""
        low, high = self.ends
        shares = (values / 2 - low / 2) / (high / 2 - low / 2)
        if self.rule.metric == "rmse":
            shares = shares * ((values / high + low / high) / (1 + low / high))
        return np.clip(shares, 0, 1)

    def from_unit(self, mean: float, side: Literal["up", "down"]) -> float:
        """A mean on [0, 1] in the user's units, rounded to `side`."""
        power = 2 if self.rule.metric == "rmse" else 1
        # So many digits hold sums and products of floats exactly.
        with localcontext(decimal_context(side, 6000)):
            low, high = (Decimal(repr(end)) ** power for end in self.rule.loss_range)
            low, high = (low - high, high - low) if self.paired else (low, high)
            value = (low + (high - low) * Decimal(mean)) * self.share.numerator
            value /= self.share.denominator
        if power == 2:
            context = decimal_context(side, 40)
            root = context.sqrt(value)  # always to the nearest
            step = context.next_plus if side == "up" else context.next_minus
            value = step(root) if 0 < mean < 1 else root
        return Rounded(value, side)
