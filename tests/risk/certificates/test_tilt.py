import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from momentbounds.risk.certificates.source_reference import fit_tilt

NORMAL = np.random.default_rng(0).normal(size=(4000, 2))


def tilt_of(features, moments, shares=None, units=None, moment_rows=10**6, least=0.0):
    return fit_tilt(
        features,
        np.ones(len(features)) if shares is None else shares,
        np.arange(len(features)) if units is None else units,
        np.array(moments),
        moment_rows=moment_rows,
        least_mean_weight=least,
    )


def test_a_normal_is_tilted_by_its_shift_and_the_ridged_dual_is_minimal():
    shift = np.array([0.6, -0.3])
    tilt = tilt_of(NORMAL, shift)
    assert tilt.coefficients == pytest.approx(shift, abs=0.06)
    best = minimize(lambda x: logsumexp((NORMAL - shift) @ x) + tilt.ridge * x @ x / 2, [0, 0])
    assert tilt.coefficients == pytest.approx(best.x, abs=1e-3)


def test_weights_are_positive_and_capped_at_the_largest_fitted_one():
    tilt = tilt_of(NORMAL, [0.6, 0.0])
    assert np.sort(tilt.weights(NORMAL))[-2] < tilt.weights(NORMAL).max() == 1
    far = tilt.weights(np.array([[1e300, 0.0], [-1e300, 0.0]]))
    assert far[0] == 1
    assert 0 < far[1] < 1e-300


def test_a_gap_within_the_noise_of_the_target_is_left_alone():
    assert np.abs(tilt_of(NORMAL, [0.1, 0.0], moment_rows=20).coefficients).max() < 0.01


def test_unreachable_moments_and_constant_features_keep_the_least_mean_weight():
    features = np.column_stack([NORMAL[:200, 0], np.ones(200)])
    tilt = tilt_of(features, [10.0, 0.0], least=0.25)
    assert tilt.coefficients[0] > 0
    assert tilt.weights(features).mean() >= 0.25


def test_repeating_the_rows_of_a_unit_changes_nothing():
    sizes = np.arange(300) % 3 + 1
    units = np.repeat(np.arange(300), sizes)
    once = tilt_of(NORMAL[:300], [0.5, 0.0])
    repeated = tilt_of(NORMAL[units], [0.5, 0.0], 1 / sizes[units], units)
    assert repeated.ridge == once.ridge
    assert repeated.coefficients == pytest.approx(once.coefficients)
