"""The options of a distance, and the two sides that they apply to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentbounds.api.distance.result import Distance
from momentbounds.api.distance.sides import Interval, Side, extent
from momentbounds.core.errors import InputError
from momentbounds.core.validate import POSITIVE, one_of, real_number, whole_number
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.unit_map import Support, column_supports

_LARGEST_ORDER = 16


@dataclass(frozen=True)
class Settings:
    """The options of `distance` and `distances`, with their defaults."""

    m: int = 5
    support: Support | None = None
    density: str = "maxent"
    bins: int = 20
    kernel: str = "gaussian"
    bandwidth: float | None = None
    degree: int = 2
    cross_moments: bool = False
    f: Callable[[Floats], Floats] | None = None

    def __post_init__(self) -> None:
        for name, most in ("m", _LARGEST_ORDER), ("degree", _LARGEST_ORDER), ("bins", 1_000_000):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))
        one_of("density model", self.density, ("maxent", "histogram", "atoms"))
        one_of("kernel", self.kernel, ("gaussian", "linear", "polynomial"))
        if self.bandwidth is not None:
            object.__setattr__(
                self, "bandwidth", real_number("bandwidth", self.bandwidth, POSITIVE)
            )
        if self.f is not None and not callable(self.f):
            raise InputError("`f=` must be a convex function of an array, with f(1) = 0")


@dataclass(frozen=True)
class Comparison:
    """Two sides that have been read, and a function that measures a named metric between them."""

    source: str
    target: str
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    measure: Callable[[str], Distance]


@dataclass(frozen=True, eq=False)
class Problem:
    p: Side
    q: Side
    columns: tuple[str, ...]
    settings: Settings

    @cached_property
    def supports(self) -> list[Interval | None]:
        """The declared supports, else the range of the bounded sides, else None."""
        if self.settings.support is not None:
            return [*column_supports(self.settings.support, len(self.columns))]
        supports: list[Interval | None] = []
        for pair in zip(self.p.columns, self.q.columns, strict=True):
            ends = [end for own in map(extent, pair) if np.isfinite(own).all() for end in own]
            supports.append((min(ends), max(ends)) if ends else None)
        return supports

    def support_text(self) -> str:
        """The supports, for a method's description."""
        first = self.supports[0]
        if first is not None and len(set(self.supports)) == 1:
            return f"[{first[0]:.10g}, {first[1]:.10g}]"
        return "each column's " + ("range" if self.settings.support is None else "support")
