"""Turns the numbers of a stored example into a distribution."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.mesh import legendre_series, series_at
from momentbounds.metrics.discrete import Discrete
from momentbounds.numeric.legendre import gauss_rule

_NODES = 200


def _atoms(rows: Sequence[tuple[float, float]]) -> Discrete:
    return Discrete(*np.transpose(rows))


def _steps(rows: Sequence[tuple[float, float, float]]) -> Any:
    edges = np.unique(np.array(rows)[:, :2])
    mass_from = {low: mass for low, _, mass in rows}
    masses = [mass_from.get(low, 0.0) for low in edges[:-1]]
    return stats.rv_histogram((masses, edges), density=False).freeze()


def _log_polynomial(values: Sequence[float]) -> MaxEntDensity:
    coefficients = np.array(values)
    nodes, weights = gauss_rule(_NODES)
    masses = weights * np.exp(series_at(legendre_series(coefficients, 0.0), nodes))
    basis = [series_at(legendre_series(unit, 0.0), nodes) for unit in np.eye(len(values))]
    moments = np.array(basis) @ masses / masses.sum()
    return MaxEntDensity((0.0, 1.0), coefficients, float(np.log(masses.sum())), moments, 0.0)


BUILDERS: dict[str, Callable[[Any], Any]] = {
    "atoms": _atoms,
    "steps": _steps,
    "legendre": _log_polynomial,
}
