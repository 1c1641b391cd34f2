"""The three steps of Algorithm 5.1, each against an independent route."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from momentbounds.adapt import ScITSM
from momentbounds.adapt.scitsm.transformer import connection, mean_curves

STEPS = 6


def problem(domains=5, size=2):
    """Standardised curves and settings, so that the estimator's own scaling does nothing."""
    rng = np.random.default_rng(0)
    settings = rng.normal(size=(domains, size))
    curves = settings @ rng.normal(size=(size, STEPS)) + rng.normal(size=(domains, STEPS))
    curves /= (curves - curves.mean(axis=0)).std()
    return curves, settings / settings.std(axis=0)


def objective(slopes, biases, curves, settings, alpha, beta, window, decay):
    """Eq. 5.5, term by term."""
    total = 0.0
    for j in range(STEPS):
        total += np.sum((curves[:, j] - settings @ slopes[j] - biases[j]) ** 2)
        total += beta * np.abs(slopes[j]).sum()
        for r in range(max(0, j - window), min(j + window, STEPS - 1) + 1):
            total += alpha * decay ** (abs(j - r) - 1) * np.sum((slopes[j] - slopes[r]) ** 2)
    return total


@pytest.mark.parametrize(("alpha", "beta", "domains"), [(0.7, 3, 5), (5, 0, 5), (0.2, 1, 2)])
def test_slopes_minimise_the_objective(alpha, beta, domains):
    curves, settings = problem(domains)
    options = {"alpha": alpha, "beta": beta, "window": 3, "decay": 0.3}
    # With a knot on every step, a tiny gamma leaves the corrections as they were solved.
    fitted = ScITSM(gamma=1e-14, **options).fit(curves[:, None], parameters=settings)
    ours = objective(fitted.coef_[0], fitted.intercept_[0], curves, settings, **options)

    def split(x):  # positive and negative parts make the problem smooth
        slopes = (x[:12] - x[12:24]).reshape(STEPS, 2)
        smooth = objective(slopes, x[24:], curves, settings, **options | {"beta": 0})
        return smooth + beta * x[:24].sum()

    bounds = [(0, None)] * 24 + [(None, None)] * STEPS
    peer = minimize(split, np.zeros(30), bounds=bounds, method="SLSQP", tol=1e-11)
    assert ours == pytest.approx(peer.fun, abs=1e-7)


def test_uncoupled_slopes_are_the_lasso():
    curves, settings = problem()
    fitted = ScITSM(alpha=0, beta=3, window=1).fit(curves[:, None], parameters=settings)
    lasso = Lasso(alpha=3 / (2 * 5), tol=1e-14).fit(settings, curves)
    assert 0 < np.count_nonzero(fitted.coef_) == np.count_nonzero(lasso.coef_) < 12
    np.testing.assert_allclose(fitted.coef_[0], lasso.coef_, atol=1e-7)
    np.testing.assert_allclose(fitted.intercept_[0], lasso.intercept_, atol=1e-7)


def test_warns_when_unconverged():
    curves, settings = problem()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ScITSM(beta=1, max_iter=2).fit(curves[:, None], parameters=settings)


def test_nested_pairs_weigh_four_two_and_one_sevenths():
    midway = connection(6, 11, 3, 0.5)[:, 5]
    np.testing.assert_allclose(midway * 2, np.array([1, 2, 4, 4, 2, 1]) / 7)
    on_a_knot = connection(6, 11, 3, 0.5)[:, 4]
    np.testing.assert_allclose(on_a_knot, np.array([0.5, 1, 4, 1, 0.5, 0]) / 7)


@pytest.mark.parametrize(("knots", "steps", "window"), [(2, 4, 5), (7, 23, 3), (9, 9, 2)])
def test_connection_keeps_straight_lines(knots, steps, window):
    line = 3 + np.linspace(0, steps - 1, knots)
    np.testing.assert_allclose(line @ connection(knots, steps, window, 0.7), 3 + np.arange(steps))


def test_splines_remove_noise_or_interpolate():
    time = np.arange(200.0)
    truth = np.sin(time / 20)
    rng = np.random.default_rng(0)
    series = truth + rng.normal(size=(10, 1, 200))
    raw = series.mean(axis=0)
    np.testing.assert_allclose(mean_curves(series, time, 0), raw, atol=1e-10)
    assert np.std(mean_curves(series, time, 1) - truth) < 0.7 * np.std(raw - truth)
