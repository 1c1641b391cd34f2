"""Each sampling term must cover, at its probability, the random error that its proof hands it."""

import math

import numpy as np
import pytest
from numpy.polynomial import legendre

import momentbounds as mb

M, D, VC, K, DELTA, TRIALS = 3, 2, 6, 10**10, 0.2, 2000
UNIFORM = {"m": M, "c": 0, "c_r": 0, "k": K, "delta": DELTA}
C_UNIFORM, C_CLASS = 2 * math.e, 2 * math.exp(4)

# Drawn with their weights, Gauss's nodes give the moments the uniform density's covariance.
NODES, WEIGHTS = legendre.leggauss(12)
WEIGHTS = WEIGHTS / 2
BASIS = (legendre.legvander(NODES, M) * np.sqrt(2 * np.arange(M + 1) + 1))[:, 1:]


@pytest.fixture(scope="module")
def noise():
    """The errors of the Legendre moments, by sample, trial, column and order."""
    return np.random.default_rng(0).multinomial(K, WEIGHTS, (2, TRIALS, D)) / K @ BASIS


def term(name, part):
    record = mb.statement(name)
    values = {
        key: x for key, x in {**UNIFORM, "d": D, "vc": VC}.items() if key in record.parameters
    }
    bound = record.evaluate(**values)
    assert bound.applies
    return bound.term(part).value


def assert_covers(bound, errors, failure, too_small):
    assert np.mean(errors > bound) <= failure
    assert np.mean(errors > bound / too_small) > failure


def fitted_kl(moments):
    """KL from the uniform density to the maximum-entropy one with these tiny moments."""
    theta = moments
    for _ in range(3):
        mass = WEIGHTS * np.exp(theta @ BASIS.T)
        theta = theta + moments - mass @ BASIS / mass.sum(-1, keepdims=True)
    return np.log1p(np.expm1(theta @ BASIS.T) @ WEIGHTS)


@pytest.mark.parametrize(("name", "too_small"), [("lemma-3.11", 64), ("lemma-3.11-printed", 32)])
def test_lemma_3_11_covers_the_fits(noise, name, too_small):
    errors = fitted_kl(noise[:, :, 0]).max(axis=0)
    assert_covers(term(name, "sampling"), errors, DELTA, too_small)


def test_eq_3_42_covers_the_distance_between_fits(noise):
    first, second = noise[:, :, 0] @ BASIS.T
    log_ratio = first - second
    log_ratio -= np.log1p(np.expm1(first) @ WEIGHTS)[:, None]
    log_ratio += np.log1p(np.expm1(second) @ WEIGHTS)[:, None]
    kl = (np.exp(first) * (np.expm1(-log_ratio) + log_ratio)) @ WEIGHTS
    gaps = np.linalg.norm(noise[0, :, 0] - noise[1, :, 0], axis=-1)
    factor = mb.statement("eq-3.42").evaluate(**UNIFORM).term("moment gap").coefficient
    assert_covers(factor, kl / gaps**2, DELTA, 32)


@pytest.mark.parametrize(
    ("name", "constant", "too_small"),
    [
        ("theorem-3.2", C_CLASS, 2.5),
        ("theorem-3.2-example", C_UNIFORM, 2.5),
        ("theorem-3.2-union", C_UNIFORM, 5),
        ("theorem-3.2-sharper", C_UNIFORM, 3),
    ],
)
def test_theorem_3_2_covers_the_moment_errors(noise, name, constant, too_small):
    # Lemma 3.8 and Pinsker's inequality turn each sample's moment error into an L1 distance.
    errors = math.sqrt(2 * constant) * np.linalg.norm(noise, axis=(2, 3)).sum(axis=0)
    assert_covers(term(name, "moment sampling"), errors, DELTA, too_small)


@pytest.mark.parametrize("name", ["s4", "s13"])
def test_s4_and_s13_cover_the_error_of_the_moment_gap(noise, name):
    # S1's factor is 1 for the uniform density, and TV is half of L1.
    errors = np.linalg.norm(noise[0] - noise[1], axis=(1, 2)) / 2
    assert_covers(term(name, "moment sampling"), errors, DELTA / 2, 6)


@pytest.mark.parametrize("name", ["eq-4.17", "eq-4.17-printed"])
def test_eq_4_17_covers_the_moment_errors(name):
    basis = (legendre.legvander(NODES, 5) * np.sqrt(2 * np.arange(6) + 1))[:, 1:]
    noise = np.random.default_rng(2).multinomial(K, WEIGHTS, (2, TRIALS, D)) / K @ basis
    errors = math.sqrt(2 * 1314.43) * np.linalg.norm(noise, axis=(2, 3)).sum(axis=0)
    assert_covers(term(name, "moment sampling"), errors, 0.2, 2.5)


@pytest.mark.parametrize(
    "name",
    [
        *(f"theorem-3.2{variant}" for variant in ("", "-example", "-union", "-sharper")),
        *("s4", "s13", "eq-4.17", "eq-4.17-printed"),
    ],
)
def test_the_vc_term_covers_overfitting_on_coin_flips(name):
    # The class labels VC cells freely. Every classifier has risk 1/2, but one fits the sample best.
    counts = np.random.default_rng(1).multinomial(K, [1 / (2 * VC)] * 2 * VC, TRIALS)
    optimism = 0.5 - counts.reshape(TRIALS, VC, 2).min(axis=2).sum(axis=1) / K
    assert_covers(term(name, "VC"), optimism, DELTA, 32)
