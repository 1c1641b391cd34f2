"""The KL divergence between two normal distributions, singular ones included."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import qr, solve_triangular

from momentbounds.core.arrays import unmasked
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.numeric.floats import Floats

# An eigenvalue of a correlation matrix below this keeps too few digits to divide by.
_SINGULAR = 1e-10


class Normal(NamedTuple):
    mean: Floats
    covariance: Floats

    def marginal(self, columns: NDArray[np.intp]) -> "Normal":
        return Normal(self.mean[columns], self.covariance[np.ix_(columns, columns)])

    @property
    def rank(self) -> int:
        return _rank(self.covariance)


def given_normal(side: str, mean: ArrayLike, covariance: ArrayLike) -> Normal:
    """A normal distribution from a user's parameters. Two scalars are a mean and a variance."""
    try:
        centre = np.atleast_1d(np.asarray(unmasked(mean), dtype=float))
        spread = np.atleast_2d(np.asarray(unmasked(covariance), dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"the {side}'s mean and covariance must be arrays of numbers") from None
    if centre.ndim != 1 or not centre.size or spread.shape != (centre.size, centre.size):
        raise InputError(
            f"the {side}'s mean has shape {centre.shape} and its covariance {spread.shape}; "
            "give d numbers and a d by d matrix"
        )
    if not (np.isfinite(centre).all() and np.isfinite(spread).all()):
        raise InputError(f"the {side}'s mean and covariance must be finite")
    correlation = _correlation(spread)
    if (
        np.abs(correlation - correlation.T).max() > _SINGULAR
        or np.linalg.eigvalsh(correlation)[0] < -_SINGULAR
    ):
        raise InputError(f"the {side}'s covariance must be symmetric and positive semidefinite")
    return Normal(centre, spread)


def fitted_normals(source: Floats, target: Floats) -> tuple[Normal, Normal]:
    """Each sample's mean and unbiased covariance, in shared units that leave the KL as it is."""
    _, exponents = np.frexp(np.maximum(np.abs(source).max(axis=0), np.abs(target).max(axis=0)))
    source, target = np.ldexp(source, -exponents), np.ldexp(target, -exponents)

    def fitted(sample: Floats) -> Normal:
        offsets = sample - sample[0]  # exactly 0 in a constant column
        mean = sample[0] - source[0] + offsets.mean(axis=0)
        return Normal(mean, np.atleast_2d(np.cov(offsets, rowvar=False)))

    return fitted(source), fitted(target)


def normal_kl(p: Normal, q: Normal, *, common_subspace: bool) -> float:
    """KL(p, q). It is infinite unless both fill the same affine subspace."""
    rank = p.rank
    if rank != q.rank:
        return math.inf
    if rank < len(p.mean):
        gap = p.mean - q.mean
        pooled = p.covariance + q.covariance + np.outer(gap, gap)
        if _rank(pooled) > rank:
            return math.inf
        if not common_subspace:
            raise NumericalError(
                f"both covariances have rank {rank} of {len(gap)} to working precision; drop the "
                "redundant columns, or pass `common_subspace=` if they are exactly redundant"
            )
        if rank == 0:
            return 0.0
        independent = qr(_correlation(pooled), mode="r", pivoting=True)[1][:rank]
        p, q = p.marginal(independent), q.marginal(independent)
        if min(p.rank, q.rank) < rank:
            return math.inf
    root = np.linalg.cholesky(q.covariance)
    ratio = solve_triangular(root, np.linalg.cholesky(p.covariance), lower=True)
    shift = solve_triangular(root, p.mean - q.mean, lower=True)
    # Every summand is at least 0, so nothing cancels between nearly equal distributions.
    log_variances = 2 * np.log(np.diag(ratio))
    with np.errstate(over="ignore"):
        scales = np.sum(np.expm1(log_variances) - log_variances)
        return float(scales + np.sum(np.tril(ratio, -1) ** 2) + shift @ shift) / 2


def _correlation(covariance: Floats) -> Floats:
    deviations = np.sqrt(np.abs(np.diag(covariance)))
    deviations[deviations == 0] = 1
    return np.asarray(covariance / deviations / deviations[:, None])


def _rank(covariance: Floats) -> int:
    return int(np.sum(np.linalg.eigvalsh(_correlation(covariance)) > _SINGULAR))
