import itertools
import math

import numpy as np
import pytest
from numpy.polynomial import Legendre
from scipy.optimize import brentq

import momentbounds as mb

_nodes, _weights = np.polynomial.legendre.leggauss(60)
# The ends carry no weight, but the suprema are reached there.
X, WEIGHTS = np.r_[0, (_nodes + 1) / 2, 1], np.r_[0, _weights / 2, 0]
PHI = math.sqrt(3) * (2 * X - 1)


def value(name, **given):
    return mb.statement(name).evaluate(**given).value


def normalised(log_density):
    return log_density - np.log(WEIGHTS @ np.exp(log_density))


def log_maxent(moment):
    """The log of the maximum-entropy density under which PHI has this mean."""
    slope = brentq(lambda s: WEIGHTS @ (PHI * np.exp(normalised(s * PHI))) - moment, -5, 5)
    return normalised(slope * PHI)


def test_known_values():
    close = {"b": 2, "norm_ratio": 5, "gap_l2": 0.005}
    assert value("lemma-2.6-kl", **close) == pytest.approx(1e-4 * math.exp(math.e / 5))
    assert value("lemma-2.6-sup", **close) == pytest.approx(0.2 * math.exp(math.e / 5))
    smooth = {"gamma": 0.25, "xi": 0.005, "norm_ratio": 5}
    log_b = 0.5 + math.e**2 / 10
    assert value("corollary-2.2", **smooth) == pytest.approx(log_b)
    sample = {"m": 4, "delta": 0.1, **smooth}
    assert value("corollary-2.3", k=1e7, **sample) == pytest.approx(8e-6 * math.exp(1 + log_b))
    least = math.ceil(16_000 * math.exp(2 + 2 * log_b))
    assert value("corollary-2.3-sup", k=least, **sample) == 1
    assert value("corollary-2.3-sup", k=least - 1, **sample) == math.inf
    assert value("lemma-2.8-sup", m=5, c_r=10) == pytest.approx(0.002318955611, rel=1e-9)
    assert value("lemma-2.8-l2", m=3, r=2, c_r=4) == pytest.approx(1 / math.sqrt(360))


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("lemma-2.6-kl", {"b": 2, "norm_ratio": 5, "gap_l2": 0.01}),
        ("corollary-2.2", {"gamma": 0.25, "xi": 0.007, "norm_ratio": 5}),
        ("lemma-2.8-sup", {"m": 3, "r": 4, "c_r": 1}),
    ],
)
def test_no_figure_past_a_condition(name, given):
    assert value(name, **given) == math.inf


@pytest.mark.parametrize("gap", [0.001, 0.04])
def test_lemma_2_6_covers_a_tilted_uniform_density(gap):
    log_p, given = log_maxent(gap), {"b": 1, "norm_ratio": 2, "gap_l2": gap}
    assert 1 <= value("lemma-2.6-kl", **given) / -(WEIGHTS @ log_p) < 12
    assert 1 <= value("lemma-2.6-sup", **given) / np.abs(log_p).max() < 12


def test_corollary_2_2_covers_a_curved_log_density():
    curve = 0.01 * (PHI**2 - 1)
    log_p = normalised(0.1 * PHI + curve)
    p = np.exp(log_p)
    bound = value(
        "corollary-2.2",
        gamma=np.abs(curve).max(),
        xi=math.sqrt(WEIGHTS @ (p * curve**2)),
        norm_ratio=2 / math.sqrt(p.min()),
    )
    assert np.abs(log_p - log_maxent(WEIGHTS @ (p * PHI))).max() <= bound < 1


def test_corollary_2_3_covers_fits_to_uniform_samples():
    k, delta = 5000, 0.1
    means = np.random.default_rng(0).random((300, k)).mean(axis=1)
    fits = np.array([log_maxent(math.sqrt(3) * (2 * mean - 1)) for mean in means])
    errors = {"corollary-2.3-kl": -fits @ WEIGHTS, "corollary-2.3-sup": np.abs(fits).max(axis=1)}
    for name, error in errors.items():
        bound = value(name, m=1, k=k, delta=delta, gamma=0, xi=0, norm_ratio=2)
        assert np.mean(error > bound) <= delta
        assert np.mean(error > bound / 60) > delta


@pytest.mark.parametrize("m", [1, 4, 9])
def test_the_legendre_kernel_attains_lemma_2_7(m):
    kernel = Legendre(2 * np.arange(m + 1) + 1, domain=[0, 1])(X)
    norm = math.sqrt(WEIGHTS @ kernel**2)
    assert value("lemma-2.7", m=m, l2_norm=norm) == pytest.approx(np.abs(kernel).max())


@pytest.mark.parametrize(("m", "r"), [(2, 2), (5, 2), (5, 5), (8, 3)])
def test_lemma_2_8_covers_the_next_legendre_polynomial(m, r):
    # It is orthogonal to all polynomials of lower degree, so the least L2 error is its norm.
    # The least uniform error is the height of the Chebyshev polynomial with the same top term.
    f = Legendre.basis(m + 1, domain=[0, 1])
    given = {"m": m, "r": r, "c_r": math.sqrt(WEIGHTS @ f.deriv(r)(X) ** 2)}
    assert value("lemma-2.8-l2", **given) >= 1 / math.sqrt(2 * m + 3)
    assert value("lemma-2.8-sup", **given) >= math.comb(2 * m + 2, m + 1) / 2 ** (2 * m + 1)


@pytest.mark.parametrize(("m", "d"), [(1, 1), (1, 4), (3, 2), (5, 4)])
def test_monomial_counts_match_an_enumeration(m, d):
    degrees = [sum(powers) for powers in itertools.product(range(m + 1), repeat=d)]
    assert value("monomials-of-degree", m=m, d=d) == degrees.count(m)
    assert value("monomials-up-to-degree", m=m, d=d) == sum(1 <= n <= m for n in degrees)
