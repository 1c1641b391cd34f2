"""Families of smooth pairs, which turn each point of a cube into a pair within given limits.

The worst pairs touch their limits, often at several places. So a point sets the shape of log p,
and one more coordinate sets how far that shape is scaled towards the limit on sup |log p|.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis
from momentbounds.tightness.claim import Example, Reading
from momentbounds.tightness.smooth_pair import (
    WEIGHTS,
    SmoothPair,
    basis,
    central_slopes,
    derivative_norm,
    derivatives,
    log_density,
    log_size,
)
from momentbounds.tightness.smooth_question import SmoothQuestion

_INSIDE = 1 - 1e-4  # leaves room for the second density, and for the grid's error
_EXTRA_DEGREES = 3
_SHRINKS = 4
_ASCENTS = 3


@cache
def _from_heights(count: int) -> Floats:
    """Takes a polynomial's values at the Chebyshev extrema to its Legendre coefficients."""
    points = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    values = np.column_stack([np.ones(count), legendre_basis(points, count - 1)])
    return np.asarray(np.linalg.inv(values)[1:])


def _shape(point: Floats, size: float, top: float) -> Floats:
    """An exponent of degree m: m heights, then how close sup |log p| comes to `size`.

    `top` is the coefficient of eta_m, which the limit on the derivative keeps small.
    """
    shape = np.append(_from_heights(len(point) - 1) @ point[:-1], 0.0)
    last = top * np.eye(len(shape))[-1]
    spread, goal = np.ptp(basis(len(shape)) @ shape), size * point[-1] * _INSIDE

    def excess(scale: float) -> float:
        return float(log_size(log_density(scale * shape + last)) - goal)

    if spread < 1e-9 or excess(0) >= 0:
        return np.asarray(last)
    # sup |log p| is at least half the range of log p.
    return np.asarray(brentq(excess, 0, 4.1 * goal / spread, xtol=1e-7) * shape + last)


def _sup(coefficients: Floats) -> float:
    return float(np.abs(basis(len(coefficients)) @ coefficients).max())


@dataclass(frozen=True)
class SmoothFamily(ABC):
    question: SmoothQuestion
    name: ClassVar[str]

    @property
    def evaluations(self) -> int:
        return 1200

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        """The exponent of p, and its change towards q."""

    def measure(self, point: Floats) -> Reading | None:
        found = self._admissible(point)
        return found[1] if found else None

    def confirm(self, point: Floats) -> Example | None:
        found = self._admissible(point)
        return self.question.confirm(found[0]) if found else None

    def _admissible(self, point: Floats) -> tuple[SmoothPair, Reading] | None:
        """The pair, with q drawn towards p until the thresholds hold."""
        base, change = self._exponents(point)
        for _ in range(_SHRINKS):
            # The pair is handed out as floats, so only a change that survives rounding counts.
            pair = SmoothPair(base, (base + change) - base, self.question.m)
            if (read := self.question.read(pair)) is None:
                return None
            reading, room = read
            if room >= 1:
                return pair, reading
            change = change * room * 0.99
        return None

    def _start_of_shape(self, rng: np.random.Generator) -> Floats:
        """Heights on the cube's faces give deep troughs, and bumps at the ends or between them."""
        heights = rng.uniform(-0.5, 1.5, self.question.m).clip(0, 1)
        if rng.random() < 0.25:  # the ratio has narrow peaks at mirror-symmetric densities
            heights = np.minimum(heights, heights[::-1])
        return np.append(heights, rng.choice([0, rng.random(), 1], p=[0.1, 0.2, 0.7]))


class NearEqual(SmoothFamily):
    """A small change of p, in the direction where the bound's distance sees least of it."""

    name = "near-equal smooth densities"

    @property
    def evaluations(self) -> int:
        return 2400

    def start(self, rng: np.random.Generator) -> Floats:
        return np.append(self._start_of_shape(rng), rng.random(self._free_directions))

    @property
    def _free_directions(self) -> int:
        return 0 if self.question.by in ("moment", "moment_l2", "cmd") else self.question.m

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        base = _shape(point[: m + 1], limits.size, 0.0)
        direction = 2 * point[m + 1 :] - 1 if self._free_directions else self._hidden(base)
        size = min(self.question.small_change, limits.size * (1 - _INSIDE) / 4)
        change = direction * size / max(_sup(direction), 1e-9)
        if (norm := derivative_norm(change, m)) > limits.derivative * _INSIDE:
            change *= limits.derivative * _INSIDE / norm
        # Changes to either side of `base` cancel the second order, which the cmd would see.
        return base - change / 2, change

    def _hidden(self, base: Floats) -> Floats:
        """To first order L1 is convex in the moments' change, so it peaks at an extreme point."""
        m, masses = self.question.m, WEIGHTS * np.exp(log_density(base))
        centred = basis(m) - masses @ basis(m)
        features = central_slopes(masses, m) if self.question.by == "cmd" else centred.T
        per_unit = np.linalg.inv(features * masses @ centred)
        if self.question.by != "moment_l2":
            return np.asarray(per_unit[:, np.argmax(masses @ np.abs(centred @ per_unit))])
        direction = np.linalg.eigh(per_unit)[1][:, -1]
        for _ in range(0 if self.question.left == "kl" else _ASCENTS):
            direction = per_unit @ (per_unit @ (masses * np.sign(centred @ direction) @ centred))
            direction /= np.linalg.norm(direction)
        return np.asarray(direction)


class Distant(SmoothFamily):
    """q lies on the way from p to a second density, at any distance."""

    name = "distant smooth densities"

    def start(self, rng: np.random.Generator) -> Floats:
        sides = [np.append(self._start_of_shape(rng), rng.random()) for _ in range(2)]
        return np.concatenate([*sides, [rng.choice([0, rng.random()])]])

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        top = _INSIDE * limits.derivative / derivatives(m, m)[0, -1]
        first, second = (
            _shape(side[:-1], limits.size, top * (2 * side[-1] - 1))
            for side in point[:-1].reshape(2, -1)
        )
        return first, (second - first) * 1e-4 ** point[-1]


class EqualMoments(SmoothFamily):
    """Opposite ripples on one density, which its first m moments do not see."""

    name = "smooth densities with an entropy gap"

    @property
    def evaluations(self) -> int:
        return 600

    def start(self, rng: np.random.Generator) -> Floats:
        return np.append(self._start_of_shape(rng), rng.random(_EXTRA_DEGREES - 1))

    def _exponents(self, point: Floats) -> tuple[Floats, Floats]:
        m, limits = self.question.m, self.question.limits
        centre = _shape(point[: m + 1], limits.size * (1 - 1e-3), 0.0)
        masses = WEIGHTS * np.exp(log_density(centre))
        centred = basis(m + _EXTRA_DEGREES) - masses @ basis(m + _EXTRA_DEGREES)
        # Polynomials orthonormal under the density. Those above degree m leave its moments alone.
        orthonormal = np.linalg.inv(np.linalg.qr(centred * np.sqrt(masses)[:, None], "r"))
        ripple = orthonormal[:, m:] @ np.append(1, (2 * point[m + 1 :] - 1) ** 3)
        # A ripple with variance v gives the entropy gap v / 2.
        ripple *= min(
            math.sqrt(2 * self.question.epsilon / (masses @ (centred @ ripple) ** 2)) * (1 - 1e-3),
            limits.derivative * _INSIDE / derivative_norm(ripple, m),
        )
        return np.append(centre, np.zeros(_EXTRA_DEGREES)) + ripple, -2 * ripple
