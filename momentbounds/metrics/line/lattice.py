"""SciPy's discrete distributions as lists of atoms."""

import math
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics.discrete import Discrete
from momentbounds.numeric.floats import Floats

_FLOOR = 1e-300
_RADII = 1 << np.arange(4, 21)


class Lattice:
    """A frozen discrete distribution, listed as far as floating point holds its masses."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        points = _points(distribution)
        masses = distribution.pmf(points)
        if not abs(masses.sum() - 1) < 1e-8:
            raise NumericalError(
                f"the masses of {distribution.dist.name} do not add up to 1; "
                "pass its points and weights as a Discrete"
            )
        kept = masses > _FLOOR
        self.atoms = Discrete(points[kept], masses[kept])


def _points(distribution: Any) -> Floats:
    if hasattr(distribution.dist, "xk"):
        listed = distribution.dist.xk
        return np.asarray(listed + (distribution.support()[0] - listed[0]), dtype=np.float64)
    median = float(distribution.median())
    radii = _RADII[distribution.pmf(median - _RADII) + distribution.pmf(median + _RADII) < _FLOOR]
    if not len(radii):
        raise InputError(
            f"{distribution.dist.name} spreads over more than two million points; "
            "pass a sample of it, or its main points as a Discrete"
        )
    return median + np.arange(-radii[0], radii[0] + 1.0)


def matched_atoms(p: Lattice | Discrete, q: Lattice | Discrete) -> list[tuple[Discrete, Discrete]]:
    """Both sides on common points, with the tails followed far and less far.

    A point where one mass underflows is left out of both, lest it be taken for an empty cell.
    """
    listed = (side.atoms if isinstance(side, Lattice) else side for side in (p, q))
    points = np.unique(np.concatenate([atoms.points.ravel() for atoms in listed]))
    logs = np.stack([_log_masses(side, points) for side in (p, q)])
    pairs = []
    for floor in (_FLOOR, math.sqrt(_FLOOR)):
        kept = ((logs > math.log(floor)) | (logs == -np.inf)).all(axis=0)
        if np.exp(logs[:, ~kept]).sum() > 1e-12:
            raise NumericalError("one side has mass where the other's underflows; use tv instead")
        first, second = (Discrete(points[kept], np.exp(row[kept])) for row in logs)
        pairs.append((first, second))
    return pairs


def _log_masses(side: Lattice | Discrete, points: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        if isinstance(side, Lattice):
            return np.asarray(side.distribution.logpmf(points))
        cells = np.searchsorted(points, side.points.ravel())
        return np.log(np.bincount(cells, side.masses, len(points)))
