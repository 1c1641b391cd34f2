"""The steps of Algorithm 5.2: one direction, one regression, one deflation."""

from functools import cached_property

import numpy as np

from momentbounds.numeric.floats import Floats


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
