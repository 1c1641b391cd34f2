import numpy as np
import pytest
from scipy import optimize, stats

import momentbounds as mb
from momentbounds import Discrete


def zolotarev(p, q):
    found = mb.distance(p, q, "zolotarev")
    return found.value, found.error


def by_definition(difference, horizon):
    """The min-max of the definition on a grid, then on a finer one around what decides it."""
    t = np.linspace(1e-9, horizon, 40_001)
    gaps = np.abs(difference(t)) / 2
    stop = np.argmax(np.maximum.accumulate(gaps) >= 1 / t)
    peak = gaps[: stop + 1].argmax()
    if peak == stop:
        return 1 / optimize.brentq(lambda s: abs(difference(s)) / 2 - 1 / s, t[stop - 1], t[stop])
    return np.abs(difference(np.linspace(t[peak - 1], t[peak + 1], 4001))).max() / 2


def normal(t, mean=0.0, sd=1.0):
    return np.exp(1j * mean * t - (sd * t) ** 2 / 2)


def empirical(t, points):
    return np.exp(1j * np.multiply.outer(t, points)).mean(axis=-1)


X, Y = np.random.default_rng(0).normal(size=(2, 30))


@pytest.mark.parametrize(
    ("p", "q", "difference", "horizon"),
    [
        (stats.norm(), stats.norm(1), lambda t: normal(t) - normal(t, 1), 10),
        (stats.expon(), stats.expon(0, 2), lambda t: 1 / (1 - 1j * t) - 1 / (1 - 2j * t), 10),
        (stats.uniform(-1, 2), stats.norm(), lambda t: np.sin(t) / t - normal(t), 20),
        (stats.norm(0, 1e-3), stats.norm(), lambda t: normal(t, 0, 1e-3) - normal(t), 10),
        (Discrete(X), stats.norm(), lambda t: empirical(t, X) - normal(t), 30),
        (Discrete(X), Discrete(Y), lambda t: empirical(t, X) - empirical(t, Y), 30),
        (Discrete([0]), Discrete([1e-6]), lambda t: 1 - np.exp(1e-6j * t), 2000),
        (Discrete([0]), Discrete([50]), lambda t: 1 - np.exp(50j * t), 2),
    ],
)
def test_matches_the_definition(p, q, difference, horizon):
    value, error = zolotarev(p, q)
    assert error < 1e-8
    assert abs(value - by_definition(difference, horizon)) <= error + 1e-9


def test_heavy_tails_stay_within_the_stated_error():
    value, error = zolotarev(stats.cauchy(), stats.norm())
    assert value <= by_definition(lambda t: np.exp(-t) - normal(t), 10) <= value + error
    assert error < 1e-4


def test_nearly_equal_normals_keep_their_digits():
    value, error = zolotarev(stats.norm(), stats.norm(1e-7))
    assert abs(value - 1e-7 * np.exp(-0.5) / 2) <= error < 1e-9


def test_frequencies_past_the_search_widen_the_error():
    shift = 1e-13
    value, error = zolotarev(Discrete([0, 1]), Discrete([shift, 1]))
    assert value <= np.sqrt(shift) / 2 <= value + error < 1e-6


def test_repeats_and_weights_are_the_same_distribution():
    assert zolotarev(Discrete([0, 1, 1, 1]), Discrete([1, 0], [3, 1])) == (0, 0)
