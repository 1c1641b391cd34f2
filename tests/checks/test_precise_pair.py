"""The two measurements of a smooth pair, against each other, closed forms and `distance`."""

import math

import numpy as np
import pytest

import momentbounds as mb
from momentbounds.checks.precise_pair import MEASURED, measure_precisely
from momentbounds.checks.smooth_pairs import SmoothPair
from momentbounds.theory.examples import BUILDERS

BASE = np.array([-0.408, -1.102, -0.327, 0.003, 0])
DIRECTION = np.array([0.3, -0.2, 0.1, 0.25, -0.15])


@pytest.mark.parametrize("size", [1, 1e-13])
def test_floats_and_balls_agree_however_close_the_pair_is(size):
    quick = SmoothPair.of(BASE, size * DIRECTION, 5)
    precise = measure_precisely(quick.exponents, 5)
    for name in MEASURED:
        assert quick.distance(name) == pytest.approx(precise[name].value, rel=1e-4, abs=0)
        assert precise[name].error < 1e-14 * precise[name].value
    assert quick.smoothness(5)["c"] == pytest.approx(precise["c"].value, rel=1e-5)
    assert quick.smoothness(5)["c_r"] == pytest.approx(precise["c_r"].value, 1e-9, 0)


def test_floats_agree_with_distance():
    quick = SmoothPair.of(BASE, 0.3 * DIRECTION, 5)
    p, q = map(BUILDERS["legendre"], quick.exponents)
    for name in (
        *("tv", "kl", "chi2", "hellinger", "separation", "moment", "cmd"),
        *("kolmogorov", "discrepancy", "wasserstein", "levy", "zolotarev"),
    ):
        assert quick.distance(name) == pytest.approx(mb.distance(p, q, name).value, rel=3e-3), name


def test_a_slight_slope_has_its_closed_form():
    """q is 1 + t sqrt(3) (2x - 1) to first order."""
    t = 1e-15
    precise = measure_precisely((np.zeros(5), t * np.eye(5)[0]), 5)
    assert precise["l1"].value / t == pytest.approx(math.sqrt(3) / 2, rel=1e-12)
    assert precise["moment_l2"].value / t == pytest.approx(1, rel=1e-12)
    assert precise["kl"].value / t**2 == pytest.approx(1 / 2, rel=1e-12)
    assert precise["c"].value / t == pytest.approx(math.sqrt(3), rel=1e-12)


def test_the_entropy_gap_and_the_smoothness_agree_with_check():
    quick = SmoothPair.of(np.array([0.5, -0.4, 0.02]), np.array([0, 0.1, -0.07]), 2)
    fits = quick.fits()
    precise = measure_precisely(quick.exponents, 2, [fit.coefficients for fit in fits])
    checked = mb.check(*map(BUILDERS["legendre"], quick.exponents), m=2)
    gap, size, _, derivative = (assumption.value for assumption in checked.assumptions)
    in_floats = {
        "entropy_gap": quick.entropy_gap,
        **quick.smoothness(2),
    }
    for each in in_floats, {name: found.value for name, found in precise.items()}:
        assert each["entropy_gap"] == pytest.approx(gap, rel=1e-4)
        assert each["c"] == pytest.approx(size, rel=1e-5)
        assert each["c_r"] == pytest.approx(derivative, rel=1e-6)


def test_a_poor_fit_only_enlarges_the_entropy_gap():
    quick = SmoothPair.of(np.array([0.5, -0.4, 0.02]), np.array([0, 0.1, -0.07]), 2)
    best, poor = (
        measure_precisely(quick.exponents, 2, [fit.coefficients + off for fit in quick.fits()])
        for off in (0, 1e-3)
    )
    assert poor["entropy_gap"].lower > best["entropy_gap"].upper
    # The misfit takes the excess back, so that a poor fit refutes nothing.
    assert best["misfit"].upper < 1e-20
    assert poor["entropy_gap"].lower - poor["misfit"].upper < best["entropy_gap"].upper


def test_the_derivatives_of_an_exponential_density_have_their_closed_form():
    """p = a exp(a x) / (exp(a) - 1), whose r-th derivative is a^r p."""
    a, slope = 2 * math.sqrt(3), np.array([1.0, 0, 0])
    precise = measure_precisely((slope, slope / 2), 3, r=4)
    assert precise["d_r"].value == pytest.approx(a**4 * math.sqrt(a / 2 / math.tanh(a / 2)))
    assert precise["c_r"].value == 0
