"""The choices behind a certificate, checked."""

from dataclasses import dataclass

from momentbounds.core.validate import (
    Domain,
    checked_flag,
    failure_probability,
    one_of,
    real_number,
    whole_number,
)
from momentbounds.losses.rules import checked_range
from momentbounds.moments.pilot import LARGEST_SEED
from momentbounds.moments.unit_map import Support, UnitMap

_MOST_MOMENTS = 10


@dataclass(frozen=True, kw_only=True)
class CertifySettings:
    """`tolerance` is in the units of the loss. `sketch_map` is the map of a sketched target."""

    m: int = 5
    delta: float = 0.05
    epsilon: float | None = None
    tolerance: float | None = None
    reference: str = "source"
    support: Support | None = None
    loss_range: tuple[float, float] = (0.0, 1.0)
    seed: int = 0
    random: bool = False
    sketch_map: UnitMap | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "m": whole_number("m", self.m, 1, _MOST_MOMENTS),
            "delta": real_number("delta", failure_probability(self.delta), Domain(1e-12)),
            "reference": one_of("reference", self.reference, ("source", "uniform")),
            "random": checked_flag("random", self.random),
            "seed": whole_number("seed", self.seed, 0, LARGEST_SEED),
        }
        checked["loss_range"] = low, high = checked_range(self.loss_range)
        if self.epsilon is not None:
            checked["epsilon"] = real_number("epsilon", self.epsilon)
        if self.tolerance is not None:
            within = Domain(low, high, open_high=True)
            checked["tolerance"] = real_number("tolerance", self.tolerance, within)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
