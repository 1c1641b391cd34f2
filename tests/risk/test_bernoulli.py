import itertools
import math

import mpmath
import pytest

from momentbounds.risk.limits import coin_kl, largest_mean_under_p, largest_mean_under_q

CHANCES = (1e-300, 3e-300, 1e-12, 0.01, 0.3, 0.3 + 1e-9, 0.5, 0.99, 1 - 1e-12)


def exact_kl(a, b):
    with mpmath.workdps(400):
        a, b = mpmath.mpf(a), mpmath.mpf(b)
        return sum(x * mpmath.log(x / y) for x, y in ((a, b), (1 - a, 1 - b)) if x)


def test_the_divergence_is_rounded_down_and_not_by_much():
    for a, b in itertools.product((0.0, *CHANCES, 1.0), CHANCES):
        assert exact_kl(a, b) * (1 - 1e-4) <= coin_kl(a, b) <= exact_kl(a, b)


def test_the_divergence_stays_below_the_exact_one_for_tiny_chances():
    for a, factor in itertools.product((1e-300, 1e-250, 1e-200), (1.6, 2.1, 2.7, 3.3)):
        assert coin_kl(a * factor, a) <= exact_kl(a * factor, a)
    assert coin_kl(1.0, 5e-324) == pytest.approx(1074 * math.log(2))


@pytest.mark.parametrize("nats", [1e-10, 0.01, 2.0])
@pytest.mark.parametrize("start", [1e-12, 0.01, 0.1])
def test_inverses_lie_just_above_the_exact_ones(start, nats):
    assert nats <= exact_kl(largest_mean_under_p(start, nats), start) <= nats * (1 + 1e-6)
    assert nats <= exact_kl(start, largest_mean_under_q(start, nats)) <= nats * (1 + 1e-6)


def test_ends():
    assert coin_kl(0.5, 0.0) == coin_kl(0.5, 1.0) == math.inf
    assert largest_mean_under_q(0.0, 0.3) == pytest.approx(-math.expm1(-0.3))
    assert largest_mean_under_p(0.5, math.log(2) + 1e-9) == largest_mean_under_p(1.0, 0.1) == 1
    assert largest_mean_under_p(0.2, 0.0) == largest_mean_under_q(0.2, 0.0) == 0.2


@pytest.mark.parametrize("raised", [largest_mean_under_p, largest_mean_under_q])
def test_trouble_gives_the_trivial_bound(raised):
    assert raised(0.0, math.inf) == raised(0.2, math.nan) == raised(math.nan, 0.1) == 1
