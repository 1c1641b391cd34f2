"""Step 2 of ScITSM: the coupled sparse slopes of Eq. 5.5."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from momentbounds.numeric.floats import Floats

_TOLERANCE = 1e-9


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
