"""The choices behind an audit, checked, and the scale that they put the losses on."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import Literal

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Rounded, decimal_context
from momentbounds.core.validate import Domain, checked_flag, one_of, real_number, whole_number
from momentbounds.losses.rules import checked_range
from momentbounds.numeric.floats import Floats

METRICS = {"mean": "mean loss", "mae": "MAE", "rmse": "RMSE"}
MOST_SLICES = 500


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """`tolerance` and `loss_range` are in the user's units: those of the error, for RMSE too."""

    tolerance: float | None = None
    delta: float = 0.05
    loss_range: tuple[float, float] = (0.0, 1.0)
    once: bool = False
    metric: str = "mean"
    largest_group: int | None = None
    slices: int | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "delta": real_number("delta", self.delta, Domain(1e-12, 1, open_high=True)),
            "once": checked_flag("once", self.once),
            "metric": one_of("metric", self.metric, METRICS),
        }
        checked["loss_range"] = low, high = checked_range(self.loss_range)
        if self.metric != "mean" and low < 0:
            raise InputError(
                f"for {METRICS[self.metric]}, `loss_range=` bounds the size of an error, so it "
                "cannot start below 0"
            )
        if self.tolerance is not None:
            within = Domain(low, high, open_high=True)
            checked["tolerance"] = real_number("tolerance", self.tolerance, within)
        for name in "largest_group", "slices":
            if getattr(self, name) is not None:
                checked[name] = whole_number(name, getattr(self, name), 1, 1e15)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def to_unit(self, losses: Floats) -> Floats:
        """Losses, or for RMSE their squares, on [0, 1]."""
        low, high = self.loss_range
        shares = (losses - low) / (high - low)
        if self.metric == "rmse":
            shares = shares * ((losses / high + low / high) / (1 + low / high))
        return np.clip(shares, 0, 1)

    def from_unit(self, share: float, side: Literal["up", "down", "nearest"]) -> float:
        """A mean on [0, 1] in the user's units, rounded to `side`."""
        power = 2 if self.metric == "rmse" else 1
        # So many digits hold sums and products of floats exactly.
        with localcontext(decimal_context(side, 6000)):
            low, high = (Decimal(repr(end)) ** power for end in self.loss_range)
            value = low + (high - low) * Decimal(share)
        if power == 2:
            context = decimal_context(side, 40)
            root = context.sqrt(value)  # always to the nearest
            step = {"up": context.next_plus, "down": context.next_minus}.get(side)
            value = step(root) if step and 0 < share < 1 else root
        return float(value) if side == "nearest" else Rounded(value, side)
