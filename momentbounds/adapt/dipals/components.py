"""Algorithm 5.2 from raw rows to coefficients, in the smallest space that holds the rows."""

from typing import NamedTuple

import numpy as np

from momentbounds.adapt.dipals.cross_validation import GAMMAS, GammaSearch, Splits
from momentbounds.adapt.dipals.deflation import Deflation
from momentbounds.numeric.floats import Floats

# Rounding error of centring and deflation, relative to the norm of the uncentred data.
_NOISE = 16 * float(np.finfo(float).eps)


class Components(NamedTuple):
    weights: Floats  # W
    rotations: Floats  # A
    slopes: Floats  # c
    gammas: Floats


def fit_components(
    source: Floats, target: Floats, y: Floats, *, count: int, gamma: float | str, splits: Splits
) -> Components:
    """At most `count` components. `target` may be empty if `gamma` is 0."""
    raw = np.vstack([source, target])
    rows = np.vstack([_centred(source), _centred(target)])
    varying = rows.any(axis=0)
    raw, rows = raw[:, varying], rows[:, varying]
    # Powers of two cost no digits, and keep the squares of any units in range.
    row_power, label_power = (int(np.frexp(np.abs(a).max(initial=0))[1]) for a in (raw, y))
    gamma_power = 2 * (row_power - label_power)
    rows, y = np.ldexp(rows, -row_power), np.ldexp(y, -label_power)
    basis = None
    if rows.shape[1] > len(rows):
        # Lambda is 0 outside the span of the rows, and every direction lies inside it.
        # NumPy's routines throughout: SciPy's BLAS has its own threads, and the two pools fight.
        basis, triangle = np.linalg.qr(rows.T)
        rows = triangle.T
    state = Deflation(
        rows[: len(source)],
        rows[len(source) :],
        _centred(y),
        row_noise=_NOISE * float(np.linalg.norm(np.ldexp(raw, -row_power))),
        label_noise=_NOISE * float(np.linalg.norm(y)),
    )
    search = GammaSearch(state, splits, np.ldexp(GAMMAS, gamma_power)) if gamma == "cv" else None
    directions, loadings, slopes, gammas = [], [], [], []
    for _ in range(min(count, len(source) - 1, rows.shape[1])):
        if state.exhausted:
            break
        if isinstance(gamma, str):
            gammas.append(search.next_gamma() if search else state.heuristic_gamma())
        else:
            gammas.append(float(np.ldexp(gamma, gamma_power)))
        direction = state.direction(gammas[-1])
        directions.append(direction)
        loadings.append(state.loadings(direction))
        slopes.append(state.slope(direction))
        state = state.without(direction)

    weights, rotations = np.zeros((2, source.shape[1], len(directions)))
    if directions:
        found = np.transpose(directions)
        weights[varying] = found if basis is None else basis @ found
        # Eq. 5.22. Deflation makes P'W upper triangular.
        rotations = weights @ np.linalg.inv(np.triu(np.array(loadings) @ found))
    return Components(
        weights,
        rotations,
        np.ldexp(np.array(slopes), label_power - row_power),
        np.ldexp(np.array(gammas), -gamma_power),
    )


def _centred(values: Floats) -> Floats:
    if not len(values):
        return values
    offsets = values - values[0]  # exactly 0 in a constant column
    return np.asarray(offsets - offsets.mean(axis=0))
