import math

import numpy as np
import pytest
from scipy import stats

from momentbounds.checks.checking import random_pair
from momentbounds.checks.density_pair import Smoothness, smoothness, truncate

PROBES = np.linspace(0.001, 0.999, 101)


def test_normal_has_a_constant_second_derivative_and_no_fifth():
    density = truncate(stats.norm(0.5, 0.25), (0, 1))
    edge = stats.truncnorm(-2, 2, 0.5, 0.25).logpdf(0)
    assert smoothness(density.logpdf, 2, PROBES).size == pytest.approx(-edge)
    assert smoothness(density.logpdf, 2, PROBES).derivative == pytest.approx(16)
    assert smoothness(density.logpdf, 5, PROBES).derivative < 1e-9


def test_sine_is_bounded_from_above_and_closely():
    found = smoothness(lambda x: np.sin(2 * np.pi * x), 5, PROBES)
    exact = (2 * np.pi) ** 5 / math.sqrt(2)
    assert 1 <= found.size < 1 + 1e-9
    assert exact <= found.derivative < exact * (1 + 1e-5)


@pytest.mark.parametrize(
    "logpdf",
    [
        stats.laplace(0.4).logpdf,
        stats.laplace(1e-6).logpdf,
        stats.beta(2, 5).logpdf,
        lambda x: 1.0 * (np.abs(x - PROBES[30]) < 1e-7),
    ],
)
def test_kinks_zeros_and_spikes_have_no_derivative(logpdf):
    assert smoothness(logpdf, 3, PROBES).derivative == math.inf


@pytest.mark.parametrize("distance", [1e-9, 0.5, 1])
def test_random_pairs_stay_within_their_limits(distance):
    rng = np.random.default_rng(0)
    for _ in range(10):
        pair = random_pair(rng, r=3, degree=5, limits=Smoothness(1.5, 0.2), distance=distance)
        for density in pair:
            found = smoothness(density.logpdf, 3, PROBES)
            assert found.size < 1.5
            assert 0 < found.derivative < 0.2
