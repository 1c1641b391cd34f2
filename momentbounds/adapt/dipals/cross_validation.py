"""Choosing each component's gamma by cross-validation on the source."""

from collections.abc import Iterable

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
