"""Weights of the form exp(<lambda, features>) that give rows another sample's moments."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from momentbounds.numeric.floats import Floats

_RIDGES = tuple(10 ** (-j / 2) for j in range(-4, 9))
_FOLDS = 4
_MOST_STEPS = 40
_CONVERGED = 1e-7
_MOST_EXPONENT = 700.0


@dataclass(frozen=True, eq=False)
class Tilt:
    """Weights in (0, 1], capped at the largest that they take on the rows of the fit."""

    coefficients: Floats
    cap: float
    ridge: float

    def weights(self, features: Floats) -> Floats:
        exponents = features @ self.coefficients - self.cap
        return np.asarray(np.exp(np.clip(exponents, -_MOST_EXPONENT, 0.0)))


def fit_tilt(
    features: Floats,
    shares: Floats,
    units: NDArray[np.intp],
    moments: Floats,
    *,
    moment_rows: int,
    least_mean_weight: float,
) -> Tilt:
    """Tilt rows, each counted by its share, towards `moments`, a mean of `moment_rows` rows.

    The ridge is the one with the least cross-validated KL divergence from the target to the
    tilted rows, among those that keep `least_mean_weight`. Rows of a unit stay in one fold.
    """
    centred = features - moments
    folds = np.unique(units, return_inverse=True)[1] % _FOLDS
    kept = [np.where(folds == fold, 0.0, shares) for fold in np.unique(folds)]
    coefficients, by_fold = np.zeros(len(moments)), np.zeros((len(kept), len(moments)))
    best, least_score = Tilt(coefficients, 0.0, np.inf), 0.0
    for ridge in _RIDGES:
        coefficients = _minimise(centred, shares, ridge, coefficients)
        tilt = Tilt(coefficients, float((features @ coefficients).max()), ridge)
        if np.average(tilt.weights(features), weights=shares) < least_mean_weight:
            break
        held_out = np.empty(len(centred))
        for fold, training in enumerate(kept):
            by_fold[fold] = _minimise(centred, training, ridge, by_fold[fold])
            held_out[folds == fold] = centred[folds == fold] @ by_fold[fold]
        # The target's moments are noisy too, and a fit to them flatters itself by this much.
        optimism = _free_parameters(centred, shares, ridge, coefficients) / moment_rows
        score = _log_mean_exp(held_out, shares)[0] + optimism
        if score < least_score:
            best, least_score = tilt, score
        elif ridge < best.ridge / 5 and ridge < 1:
            break
    return best


def _log_mean_exp(exponents: Floats, shares: Floats) -> tuple[float, Floats]:
    """The log of the mean of exp(exponents), and the masses that it gives the rows."""
    top = exponents[shares > 0].max()
    masses = shares * np.exp(np.minimum(exponents - top, 0.0))
    return float(top + np.log(masses.sum() / shares.sum())), masses / masses.sum()


def _mean_and_covariance(centred: Floats, masses: Floats) -> tuple[Floats, Floats]:
    mean = masses @ centred
    scaled = (centred - mean) * np.sqrt(masses)[:, None]
    return mean, scaled.T @ scaled


def _free_parameters(centred: Floats, shares: Floats, ridge: float, at: Floats) -> float:
    _, covariance = _mean_and_covariance(centred, _log_mean_exp(centred @ at, shares)[1])
    spectrum = np.linalg.eigvalsh(covariance)
    return float((spectrum / (spectrum + ridge)).sum())


def _minimise(centred: Floats, shares: Floats, ridge: float, start: Floats) -> Floats:
    """Damped Newton steps on the dual. Any weights are valid, so stopping short does no harm."""

    def objective(at: Floats) -> tuple[float, Floats]:
        value, masses = _log_mean_exp(centred @ at, shares)
        return value + ridge * float(at @ at) / 2, masses

    point, (value, masses) = start, objective(start)
    for _ in range(_MOST_STEPS):
        mean, covariance = _mean_and_covariance(centred, masses)
        gradient = mean + ridge * point
        step = cho_solve(cho_factor(covariance + ridge * np.eye(len(point))), -gradient)
        decrement = -float(gradient @ step)
        while decrement > _CONVERGED:
            trial, trial_masses = objective(point + step)
            if trial <= value - decrement / 4:
                break
            step, decrement = step / 2, decrement / 2
        else:
            break
        point, value, masses = point + step, trial, trial_masses
    return point
