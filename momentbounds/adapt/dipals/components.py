"""Algorithm 5.2 from raw rows to coefficients, with the choice of each component's gamma."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentbounds.adapt.dipals.deflation import Deflation
from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats

Splits = Iterable[tuple[NDArray[np.intp], NDArray[np.intp]]]

#: The grid of Section 5.2.7.
GAMMAS = 10.0 ** np.arange(-1, 11)


class _Fold:
    """A fit to some source rows, and what it leaves unexplained in the others."""

    def __init__(self, whole: Deflation, train: NDArray[np.intp], test: NDArray[np.intp]) -> None:
        try:
            fitted, held_out = whole.source[train], whole.source[test]
        except IndexError as error:
            message = f"the splits of `cv=` must index the {len(whole.y)} source rows, not all of X"
            raise InputError(message) from error
        if len(fitted) < 2 or not len(held_out):
            raise InputError(
                "every fold of `cv=` must leave at least 2 source rows to fit on and 1 to test on"
            )
        rows = whole.source - fitted.mean(axis=0)
        y = whole.y - whole.y[train].mean()
        self.fit = Deflation(
            rows[train], whole.target, y[train], whole.row_noise, whole.label_noise
        )
        self.rows, self.y = rows[test], y[test]

    def residuals(self, gamma: float) -> Floats:
        direction = self.fit.direction(gamma)
        return np.asarray(self.y - self.fit.slope(direction) * (self.rows @ direction))

    def advance(self, gamma: float) -> None:
        direction = self.fit.direction(gamma)
        self.y = self.residuals(gamma)
        self.rows = self.rows - np.outer(self.rows @ direction, self.fit.loadings(direction))
        self.fit = self.fit.without(direction)


class GammaSearch:
    """One component at a time, so a fold's eigendecomposition serves the whole grid."""

    def __init__(self, whole: Deflation, splits: Splits, grid: Floats) -> None:
        self._folds = [_Fold(whole, train, test) for train, test in splits]
        if not self._folds:
            raise InputError("`cv=` gave no folds; a generator of splits serves only one fit")
        self._grid = grid

    def next_gamma(self) -> float:
        """The gamma with the least held-out squared error, given the earlier choices."""
        live = [fold for fold in self._folds if not fold.fit.exhausted]
        errors = [sum(np.sum(fold.residuals(gamma) ** 2) for fold in live) for gamma in self._grid]
        best = float(self._grid[np.argmin(errors)])
        for fold in live:
            fold.advance(best)
        return best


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
