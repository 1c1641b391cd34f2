"""A known mode. By Khinchine's theorem, X is then uniform between the mode and a random end Z."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.brackets.parts import Chart
from momentbounds.brackets.pieces import Function, Piece, Span, restricted
from momentbounds.brackets.polynomials import (
    Polynomial,
    add,
    antiderivative,
    polynomial,
    scaled,
    value_at,
)
from momentbounds.core.options import checked_options
from momentbounds.numeric.floats import Floats, as_floats


@dataclass(frozen=True, eq=False)
class UniformMixture:
    """With probability `weights[i]`, uniform between `mode` and `ends[i]`, which may coincide."""

    mode: float
    ends: Floats
    weights: Floats

    @checked_options
    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x).

        Args:
            x: A point, or an array of points.
        """
        low, high = np.minimum(self.ends, self.mode), np.maximum(self.ends, self.mode)
        points = as_floats(x, "the points")[..., None]
        with np.errstate(all="ignore"):
            shares = np.where(points >= high, 1.0, np.maximum((points - low) / (high - low), 0))
        return np.asarray(shares @ self.weights)


@dataclass(frozen=True)
class ModeChart(Chart):
    mode: Fraction

    @property
    def name(self) -> str:
        return "z"

    @property
    def meaning(self) -> str:
        return f"X is uniform between the mode {self.mode} and z"

    def average(self, p: Polynomial) -> Polynomial:
        """The mean of p between the mode and z: its integral, divided by z - mode."""
        quotient = [Fraction(0)]
        for c in antiderivative(p)[:0:-1]:
            quotient.append(c + self.mode * quotient[-1])
        return polynomial(quotient[:0:-1])

    def pull_back(self, function: Function) -> Function:
        left = restricted(function, Span(-inf, self.mode, open_high=True))
        right = restricted(function, Span(self.mode, inf, open_low=True))
        at_mode = restricted(function, Span(self.mode, self.mode))
        return (*self._outwards(left[::-1], -1)[::-1], *at_mode, *self._outwards(right, 1))

    def position(self, x: Fraction) -> None:
        return None

    def _outwards(self, pieces: Function, direction: int) -> list[Piece]:
        averaged = []
        area = Fraction(0)  # from the mode to the near end of the piece
        for piece in pieces:
            near, far = (piece.span.low, piece.span.high)[::direction]
            if near == far:
                continue
            span = replace(piece.span, open_low=direction > 0, open_high=direction < 0)
            integral = scaled(antiderivative(piece.polynomial), direction)
            integral = add(integral, (area - value_at(integral, Fraction(near)),))
            if near == self.mode:
                averaged.append(Piece(span, self.average(piece.polynomial)))
            else:
                length = polynomial([-direction * self.mode, direction])
                averaged.append(Piece(span, integral, divisor=length))
            if isinstance(far, Fraction):
                area = value_at(integral, far)
        return averaged
