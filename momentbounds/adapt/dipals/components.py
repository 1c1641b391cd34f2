"""Algorithm 5.2 from raw rows to coefficients: directions, regressions and deflations."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError

#: The grid of Section 5.2.7.
GAMMAS = 10.0 ** np.arange(-1, 11)
# Rounding error of centring and deflation, relative to the norm of the uncentred data.
_NOISE = 16 * float(np.finfo(float).eps)

Splits = Iterable[tuple[NDArray[np.intp], NDArray[np.intp]]]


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
    folds = [_Fold(state, train, test) for train, test in splits]
    if gamma == "cv" and not folds:
        raise InputError("`cv=` gave no folds; a generator of splits serves only one fit")
    directions, loadings, slopes, gammas = [], [], [], []
    for _ in range(min(count, len(source) - 1, rows.shape[1])):
        if state.exhausted:
            break
        if gamma == "cv":
            gammas.append(_validated_gamma(folds, np.ldexp(GAMMAS, gamma_power)))
        elif isinstance(gamma, str):
            gammas.append(state.heuristic_gamma())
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


class Deflation:
    """Centred rows and labels, less what the components so far explain.

    `row_noise` and `label_noise` are the norms below which a remainder is rounding error.
    """

    def __init__(
        self, source: Floats, target: Floats, y: Floats, row_noise: float, label_noise: float
    ) -> None:
        self.source, self.target, self.y = source, target, y
        self.row_noise, self.label_noise = row_noise, label_noise
        self._covariance = source.T @ y
        self._size = float(np.linalg.norm(source))
        self._label_size = float(np.linalg.norm(y))
        self._covariance_noise = row_noise * self._label_size + label_noise * self._size

    @property
    def exhausted(self) -> bool:
        """Whether no direction is left that covaries with the labels."""
        return bool(np.linalg.norm(self._covariance) <= self._covariance_noise)

    @cached_property
    def _penalty(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of Lambda, Eq. 5.16."""
        gap = np.zeros((self.source.shape[1],) * 2)
        noise = 0.0
        for sign, rows in ((1, self.source), (-1, self.target)):
            gap += sign / (len(rows) - 1) * (rows.T @ rows)
            noise += self.row_noise * float(np.linalg.norm(rows)) / (len(rows) - 1)
        values, vectors = np.linalg.eigh(gap)
        # The heuristic divides by Lambda, and would blow rounding error up to a full penalty.
        return np.where(np.abs(values) > noise, np.abs(values), 0), vectors

    def heuristic_gamma(self) -> float:
        """Eq. 5.23 for labels rescaled to the norm of the source rows, in the labels' own units."""
        values, vectors = self._penalty
        length = np.linalg.norm(self._covariance)
        along = vectors.T @ self._covariance / length
        penalty = values @ along**2
        if penalty <= np.finfo(float).eps * values.max():
            return 0.0  # Lambda w0 = 0, so every gamma gives w0
        misfit = 2 * max(0.0, 1 - length / (self._size * self._label_size))
        return float(misfit * self._label_size**2 / penalty)

    def direction(self, gamma: float) -> Floats:
        """Eq. 5.18, at unit length."""
        weights = self._covariance
        if gamma:
            values, vectors = self._penalty
            along, free = vectors.T @ weights, values == 0
            if np.linalg.norm(along[free]) <= self._covariance_noise:
                along[free] = 0  # a large gamma would shrink all but this rounding error
            weights = vectors @ (along / (1 + gamma / self._label_size**2 * values))
        return np.asarray(weights / np.linalg.norm(weights))

    def slope(self, direction: Floats) -> float:
        """Eq. 5.20."""
        scores = self.source @ direction
        return float(scores @ self.y / (scores @ scores))

    def loadings(self, direction: Floats) -> Floats:
        return _loadings(self.source, self.source @ direction)

    def without(self, direction: Floats) -> "Deflation":
        """Eq. 5.21: each domain is deflated by its own scores."""
        scores, target_scores = self.source @ direction, self.target @ direction
        source = self.source - np.outer(scores, self.loadings(direction))
        target = self.target
        if np.linalg.norm(target_scores) > self.row_noise:
            target = target - np.outer(target_scores, _loadings(target, target_scores))
        y = self.y - self.slope(direction) * scores
        return Deflation(source, target, y, self.row_noise, self.label_noise)


def _loadings(rows: Floats, scores: Floats) -> Floats:
    return np.asarray(rows.T @ scores / (scores @ scores))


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


def _validated_gamma(folds: list[_Fold], grid: Floats) -> float:
    """The gamma with the least held-out squared error, given the earlier choices.

    The folds advance one component at a time, so an eigendecomposition serves the whole grid.
    """
    live = [fold for fold in folds if not fold.fit.exhausted]
    errors = [sum(np.sum(fold.residuals(gamma) ** 2) for fold in live) for gamma in grid]
    best = float(grid[np.argmin(errors)])
    for fold in live:
        fold.advance(best)
    return best
