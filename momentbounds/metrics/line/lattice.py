"""SciPy's discrete distributions as lists of atoms."""

import math
from fractions import Fraction

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.discrete import Discrete
from momentbounds.metrics.scipy_distribution import SciPyDistribution, is_frozen
from momentbounds.numeric.floats import Floats

_FLOOR = 1e-300
_RADII = 1 << np.arange(4, 21)
_PROBES = np.append(0, 2.0 ** np.arange(53))


class Lattice:
    """A discrete distribution, listed as far as floating point holds its masses.

    SciPy is asked only at whole numbers, since it misses the points that `loc=0.1` has rounded.
    """

    def __init__(self, distribution: SciPyDistribution) -> None:
        self._unshifted, shift = _without_shift(distribution)
        # In decimal, so that shifts of 0.1 and 1.1 give the same points.
        whole, fraction = divmod(Fraction(repr(shift)), 1)
        self._whole, self._fraction = float(whole), float(fraction)
        own = getattr(getattr(distribution.given, "dist", None), "xk", None)
        steps = _steps(self._unshifted) if own is None else np.asarray(own, dtype=np.float64)
        masses = self._unshifted.pmf(steps)
        if not abs(masses.sum() - 1) < 1e-8:
            raise NumericalError(
                f"the masses of {distribution} do not add up to 1; "
                "pass its points and weights as a Discrete"
            )
        kept = masses > (_FLOOR if own is None else 0)
        self.atoms = Discrete(self._placed(steps[kept]), masses[kept])
        if (np.diff(self.atoms.points) == 0).any():
            raise NumericalError(f"floats cannot tell the points of {distribution} apart; shift it")
        # A family has mass all over its support, unless it is degenerate like bernoulli(0).
        self.complete = own is not None or kept.sum() == 1
        self.low, self.high = map(float, self._placed(self._unshifted.support()))

    def log_masses(self, points: Floats) -> Floats:
        """Minus infinity only where there is no mass. One that underflows is merely very low."""
        steps = np.rint(points - self._whole - self._fraction)
        held = (self._placed(steps) == points) & (points >= self.low) & (points <= self.high)
        logs = np.full(len(points), -np.inf)
        logs[held] = np.fmax(self._unshifted.logpmf(steps[held]), 2 * math.log(_FLOOR))
        return logs

    def beyond(self, points: Floats) -> Floats:
        """Its own ends, and its points just outside the range of `points`."""
        steps = np.rint(np.array([points.min(), points.max()]) - self._whole - self._fraction)
        return np.append(self._placed(steps + np.array([-1, 1])), [self.low, self.high])

    def _placed(self, steps: Floats) -> Floats:
        return steps + self._whole + self._fraction


def _without_shift(distribution: SciPyDistribution) -> tuple[SciPyDistribution, float]:
    given = distribution.given
    if not is_frozen(given):
        return distribution, 0.0
    named, count = dict(given.kwds), given.dist.numargs
    shift = named.pop("loc", given.args[count] if len(given.args) > count else 0)
    return SciPyDistribution(given.dist(*given.args[:count], **named)), float(shift)


def _steps(distribution: SciPyDistribution) -> Floats:
    too_wide = InputError(
        f"{distribution} spreads over more than two million points; "
        "pass a sample of it, or its main points as a Discrete"
    )
    # SciPy finds some medians by adding up masses, which never ends for a heavy tail.
    low = distribution.support()[0]
    held = _PROBES[distribution.pmf((low if np.isfinite(low) else 0) + _PROBES) > _FLOOR]
    if len(held) and np.ptp(held) > 2 * _RADII[-1]:
        raise too_wide
    median = float(distribution.ppf(0.5))
    radii = _RADII[distribution.pmf(median - _RADII) + distribution.pmf(median + _RADII) < _FLOOR]
    if not len(radii):
        raise too_wide
    return median + np.arange(-radii[0], radii[0] + 1.0)


def matched_atoms(p: Lattice | Discrete, q: Lattice | Discrete) -> list[tuple[Discrete, Discrete]]:
    """Both sides on common points, with the tails followed far and less far.

    A point where one mass underflows is left out of both, lest it be taken for an empty cell. A
    point that only one side can reach is kept, however small its mass.
    """
    sides = [side.atoms if isinstance(side, Lattice) and side.complete else side for side in (p, q)]
    lattices = [side for side in sides if isinstance(side, Lattice)]
    listed = (side.atoms if isinstance(side, Lattice) else side for side in sides)
    points = np.concatenate([atoms.points.ravel() for atoms in listed])
    for _ in range(2):  # first out to the ends of both supports, then one step past them
        points = np.unique(np.concatenate([points, *(side.beyond(points) for side in lattices)]))
        points = points[np.isfinite(points)]
    logs = np.stack([_log_masses(side, points) for side in sides])
    alone = (logs == -np.inf).any(axis=0)
    masses = np.where(logs == -np.inf, 0.0, np.maximum(np.exp(logs), _FLOOR))
    pairs = []
    for floor in (_FLOOR, math.sqrt(_FLOOR)):
        kept = alone | (logs > math.log(floor)).all(axis=0)
        if masses[:, ~kept].sum() > 1e-12:
            raise NumericalError("one side has mass where the other's underflows; use tv instead")
        first, second = (Discrete(points[kept], row[kept]) for row in masses)
        pairs.append((first, second))
    return pairs


def _log_masses(side: Lattice | Discrete, points: Floats) -> Floats:
    if isinstance(side, Lattice):
        return side.log_masses(points)
    cells = np.searchsorted(points, side.points.ravel())
    with np.errstate(divide="ignore"):
        return np.log(np.bincount(cells, side.masses, len(points)))
