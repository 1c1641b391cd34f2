"""A fitted density on a half-line or the line."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.errors import NumericalError
from momentbounds.core.report import Block, Paragraph, Table
from momentbounds.maxent.constraints import met_table
from momentbounds.maxent.cumulative import UNDERFLOW_DEPTH, Cumulative
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.unbounded.tails import DEPTH, falling_edges, trimmed, value_at
from momentbounds.numeric.floats import Floats, as_floats

UNBOUNDED_FORM = (
    "On an unbounded support the density is exp(c_1 z + ... + c_m z^m - log Z) / scale, with "
    "z = (x - centre) / scale."
)
_NEAR_END = 64.0


@dataclass(frozen=True, eq=False)
class UnboundedDensity(MaxEntDensity):
    """A `MaxEntDensity` whose `support` has an infinite end. Its tails are not cut off.

    With z = (x - centre) / scale, the log density of z is
    `coefficients . (z, z^2, ..., z^m) - log_partition`. There are no `legendre_moments`:
    `moments` lists those asked for, beside the fit's. `residual` is the largest error in the
    total mass or in a moment of z, relative to the largest moment up to it if that exceeds 1.
    """

    centre: float = 0.0
    scale: float = 1.0

    def report(self) -> list[Block]:
        rows = [(str(j), f"{c:.10g}") for j, c in enumerate(self.coefficients, 1)]
        return [
            *self._summary(),
            met_table(self.moments, self.basis),
            Table(("j", "coefficient c_j"), rows, "rr"),
            Paragraph(
                f"{UNBOUNDED_FORM} Here centre = {self.centre!r}, scale = {self.scale!r} and "
                f"log Z = {self.log_partition:.10g}."
            ),
        ]

    def break_points(self, order: int, depth: float | None = None) -> Floats:
        """Points between which a Gauss rule finds the moments up to this order, far peaks too."""
        return self._from_unit(self._edges(order, depth))

    @property
    def _width(self) -> float:
        return self.scale

    @cached_property
    def _anchor(self) -> float:
        """The end if it is near, so that points just inside it keep their digits."""
        near = (end for end in self.support if abs(end - self.centre) < _NEAR_END * self.scale)
        return next(near, self.centre)

    @property
    def _offset(self) -> float:
        return (self._anchor - self.centre) / self.scale

    def _log_density(self, unit: Floats) -> Floats:
        with np.errstate(over="ignore"):
            z = np.clip(unit + self._offset, -1e300, 1e300)
            return value_at(trimmed(self.coefficients), z) - self.log_partition

    def _to_unit(self, x: ArrayLike) -> Floats:
        inside = np.clip(as_floats(x, "points"), *self.support)
        with np.errstate(over="ignore"):
            return np.asarray((inside - self._anchor) / self.scale)

    def _from_unit(self, unit: Floats) -> Floats:
        return np.asarray(np.clip(self._anchor + self.scale * unit, *self.support))

    def _mirrored(self, unit: Floats) -> Floats:
        return -unit

    def _quantiles(self, below: Floats, above: Floats) -> Floats:
        inner = super()._quantiles(below, above)
        return np.where(below == 0, self.support[0], np.where(above == 0, self.support[1], inner))

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        low, high = (
            min(max((end - self.centre) / self.scale, -1e100), 1e100) if isfinite(end) else end
            for end in self.support
        )
        edges = falling_edges(self.coefficients, (low, high), max(order, self.m), depth or DEPTH)
        if edges is None:
            raise NumericalError("this fit's tails reach further than floats can follow")
        return edges - self._offset

    @cached_property
    def _from_right(self) -> Cumulative:
        return Cumulative(self._mirrored_log_density, -self._edges(depth=UNDERFLOW_DEPTH)[::-1])

    def _mirrored_log_density(self, unit: Floats) -> Floats:
        return self._log_density(-unit)
