"""The two measurements of a smooth pair, against each other, closed forms and `distance`."""

import math

import numpy as np
import pytest

import momentbounds as mb
from momentbounds.checks.smooth_pairs import MEASURED, PrecisePair, SmoothPair
from momentbounds.theory.examples import BUILDERS

BASE = np.array([-0.408, -1.102, -0.327, 0.003, 0])
DIRECTION = np.array([0.3, -0.2, 0.1, 0.25, -0.15])


def pair(size):
    return SmoothPair(BASE, (BASE + size * DIRECTION) - BASE, 5)


@pytest.mark.parametrize("size", [1, 1e-13])
def test_floats_and_mpmath_agree_however_close_the_pair_is(size):
    quick = pair(size)
    precise = PrecisePair(quick.exponents, 5)
    for name in MEASURED:
        measured = precise.distance(name)
        assert quick.distance(name) == pytest.approx(measured.value, rel=1e-4, abs=0)
        assert measured.error < 1e-6 * measured.value
    assert quick.smoothness.size == pytest.approx(precise.smoothness.size, rel=1e-5)
    assert quick.smoothness.derivative == pytest.approx(precise.smoothness.derivative, 1e-9, 0)


def test_floats_agree_with_distance():
    quick = pair(0.3)
    p, q = map(BUILDERS["legendre"], quick.exponents)
    for name in (
        *("tv", "kl", "chi2", "hellinger", "separation", "moment", "cmd"),
        *("kolmogorov", "discrepancy", "wasserstein", "levy", "zolotarev"),
    ):
        assert quick.distance(name) == pytest.approx(mb.distance(p, q, name).value, rel=3e-3), name


def test_a_slight_slope_has_its_closed_form():
    """q is 1 + t sqrt(3) (2x - 1) to first order."""
    t = 1e-15
    precise = PrecisePair((np.zeros(5), t * np.eye(5)[0]), 5)
    assert precise.distance("l1").value / t == pytest.approx(math.sqrt(3) / 2, rel=1e-12)
    assert precise.distance("moment_l2").value / t == pytest.approx(1, rel=1e-12)
    assert precise.distance("kl").value / t**2 == pytest.approx(1 / 2, rel=1e-12)
    assert precise.smoothness.size / t == pytest.approx(math.sqrt(3), rel=1e-12)


def test_the_entropy_gap_and_the_smoothness_agree_with_check():
    quick = SmoothPair(np.array([0.5, -0.4, 0.02]), np.array([0, 0.1, -0.07]), 2)
    precise = PrecisePair(quick.exponents, 2)
    checked = mb.check(*map(BUILDERS["legendre"], quick.exponents), m=2)
    _, size, _, derivative = (assumption.value for assumption in checked.assumptions)
    for each in (quick, precise):
        assert each.entropy_gap == pytest.approx(checked.gaps.fitted.entropy_gap.value, rel=1e-4)
        assert each.smoothness.size == pytest.approx(size, rel=1e-5)
        assert each.smoothness.derivative == pytest.approx(derivative, rel=1e-6)
