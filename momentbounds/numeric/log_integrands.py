"""The integrands q f(p / q) of f-divergences, from log densities that may be far apart."""

from collections.abc import Callable
from math import isclose

import numpy as np

from momentbounds.numeric.divergence_generators import DivergenceGenerator
from momentbounds.numeric.floats import Floats

Terms = Callable[[Floats, Floats], Floats]
"""From log p and log q to the integrand. Callers silence floating-point warnings."""


def hellinger_terms(log_p: Floats, log_q: Floats) -> Floats:
    return np.asarray(np.exp(np.maximum(log_p, log_q)) * np.expm1(-abs(log_p - log_q) / 2) ** 2)


def chi2_terms(log_p: Floats, log_q: Floats) -> Floats:
    scale = np.where(log_p > log_q, 2 * log_p - log_q, log_q)
    return np.asarray(np.exp(scale) * np.expm1(-abs(log_p - log_q)) ** 2)


def kl_terms(log_p: Floats, log_q: Floats) -> Floats:
    """p log(p / q) - p + q, which is never negative, so nothing cancels for close pairs."""
    u, p = log_p - log_q, np.exp(log_p)
    series = u**2 * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u / 120)))
    terms = np.where(abs(u) < 1e-3, p * series, p * (u - 1) + np.exp(log_q))
    return np.where(p > 0, terms, np.exp(log_q))


def terms_of(generator: DivergenceGenerator) -> Terms:
    """The integrand for any convex function."""
    f = generator.f
    above = _continued(lambda v: np.asarray(f(np.exp(v))) * np.exp(-v), generator.slope_at_infinity)
    below = _continued(lambda v: np.asarray(f(np.exp(-v))), generator.at_zero)

    def terms(log_p: Floats, log_q: Floats) -> Floats:
        return np.where(log_p > log_q, above(log_p, log_p - log_q), below(log_q, log_q - log_p))

    return terms


def _continued(g: Callable[[Floats], Floats], limit: float | None) -> Terms:
    """From log w and v to w g(v), also where the ratio e^v is past the range of floats.

    There g goes on as a constant, a line or an exponential, whichever it is by then; else NaN.
    """
    with np.errstate(all="ignore"):
        reach = next((v for v in (680, 340, 170, 85) if np.isfinite(g(np.full(1, 1.0 * v)))), 40)
        first, second, last = g(reach * np.array([0.5, 0.75, 1.0]))
        slope, rate = (last - second) * 4 / reach, np.log(last / second) * 4 / reach
        constant = isclose(second, last, rel_tol=1e-10, abs_tol=1e-12)
        linear = isclose(second - first, last - second, rel_tol=1e-9)
        exponential = isclose(second / first, last / second, rel_tol=1e-9)

    def weighted(log_w: Floats, v: Floats) -> Floats:
        w = np.exp(log_w)
        if constant:
            far = w * last
        elif linear:
            far = np.where(w > 0, w * (last + slope * (v - reach)), 0.0)
        elif exponential:
            far = last * np.exp(log_w + rate * (v - reach))
        else:
            far = np.where(w > 0, np.nan, 0.0)
        if limit is not None:
            far = np.where(v == np.inf, w * limit, far)
        return np.where(v <= reach, w * g(np.clip(np.nan_to_num(v), 0, reach)), far)

    return weighted
