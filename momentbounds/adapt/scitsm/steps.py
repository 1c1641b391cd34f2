"""The steps of ScITSM: from time steps to knots, the sparse slopes of Eq. 5.5, and back."""

import warnings

import numpy as np
from scipy.interpolate import splev, splrep
from sklearn.exceptions import ConvergenceWarning

from momentbounds.numeric.floats import Floats

_TOLERANCE = 1e-9


def mean_curves(series: Floats, knots: Floats, smoothing: float) -> Floats:
    """Cubic smoothing splines through one domain's means, as (features, knots).

    Each may miss the means by `smoothing` times the squared error that noise puts into them.
    """
    rows, features, steps = series.shape
    means = series.mean(axis=0)
    curves = np.empty((features, len(knots)))
    for feature, mean in enumerate(means):
        level, size = mean.mean(), np.ptp(mean) or 1.0
        # Second differences keep the noise, at six times its variance, and drop the smooth
        # differences between series, which do not make their mean rough.
        jitter = np.diff((series[:, feature] - mean) / size, n=2)
        allowance = smoothing * steps * np.mean(jitter**2) / (6 * max(rows - 1, 1))
        # With full_output FITPACK does not warn when it only comes near the allowance.
        spline, *_ = splrep(np.arange(steps), (mean - level) / size, s=allowance, full_output=True)
        curves[feature] = level + size * splev(knots, spline)
    return curves


def connection(knots: int, steps: int, window: int, gamma: float) -> Floats:
    """The (knots, steps) matrix that takes corrections at the knots to every step (Eq. 5.7)."""
    matrix = np.zeros((knots, steps))
    for step in range(steps):
        # Whole numbers decide exactly whether a step lies on a knot.
        below, remainder = divmod(step * (knots - 1), steps - 1)
        above = below + (remainder > 0)
        for depth in range(min(window, below + 1, knots - above)):
            left, right = below - depth, above + depth
            share = (depth + remainder / (steps - 1)) / max(right - left, 1)
            matrix[left, step] += gamma**depth * (1 - share)
            matrix[right, step] += gamma**depth * share
    matrix /= matrix.sum(axis=0)
    return matrix


def coupling(knots: int, window: int, decay: float) -> Floats:
    """The matrix C for which theta' C theta is Eq. 5.5's sum over neighbouring knots."""
    gaps = np.abs(np.subtract.outer(np.arange(knots), np.arange(knots)))
    weights = np.where((gaps > 0) & (gaps <= window), decay ** np.maximum(gaps - 1, 0), 0.0)
    matrix: Floats = 2 * (np.diag(weights.sum(axis=1)) - weights)  # each pair occurs twice
    return matrix


def sparse_slopes(
    curves: Floats, settings: Floats, penalty: Floats, beta: float, max_iter: int
) -> tuple[Floats, int]:
    """The minimiser of Eq. 5.5, as (features, knots, parameters), and the iterations taken.

    `curves` (domains, features, knots) and `settings` (domains, parameters) are centred over the
    domains, which removes the biases. The method is accelerated proximal descent with restarts.
    """
    gram = settings.T @ settings
    pull = np.einsum("sfk,sp->fkp", curves, settings)

    def half_gradient(slopes: Floats) -> Floats:
        gradient: Floats = slopes @ gram + penalty @ slopes - pull
        return gradient

    slopes, curvature = _without_sparsity(pull, gram, penalty)
    ahead, age = slopes, 0
    for iteration in range(1, max_iter + 1):
        moved = ahead - half_gradient(ahead) / curvature
        shrunk = np.sign(moved) * np.maximum(np.abs(moved) - beta / (2 * curvature), 0)
        # This is a subgradient at the new point, so it is zero only at a minimum.
        residual = curvature * (moved - shrunk) + half_gradient(shrunk)
        if np.abs(residual).max() <= _TOLERANCE * len(settings):
            return shrunk, iteration
        age = 0 if np.vdot(ahead - shrunk, shrunk - slopes) > 0 else age + 1
        ahead, slopes = shrunk + age / (age + 3) * (shrunk - slopes), shrunk
    warnings.warn(
        f"ScITSM's corrections did not converge in {max_iter} iterations; raise `max_iter=`, "
        "lower `alpha=`, or drop a parameter that nearly repeats another",
        ConvergenceWarning,
        stacklevel=3,
    )
    return slopes, max_iter


def _without_sparsity(pull: Floats, gram: Floats, penalty: Floats) -> tuple[Floats, float]:
    """The shortest minimiser at beta = 0, and the largest curvature of the quadratic part."""
    roughness, time_axes = np.linalg.eigh(penalty)
    variances, setting_axes = np.linalg.eigh(gram)
    setting_axes = setting_axes[:, spanned := variances > 1e-12 * variances[-1]]
    curvatures = np.add.outer(np.maximum(roughness, 0), variances[spanned])
    rotated = time_axes.T @ pull @ setting_axes / curvatures
    return time_axes @ rotated @ setting_axes.T, float(curvatures.max())
