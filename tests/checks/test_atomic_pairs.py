"""The small measurements against `mb.distance`, with which they share no code."""

from fractions import Fraction

import numpy as np
import pytest

import momentbounds as mb
from momentbounds.checks.atomic_pairs import Coordinates, Pieces, Space, fits, shapes
from momentbounds.symbolic.enclosure import rounded
from momentbounds.symbolic.relations import METRICS


def random_pair(seed, atomic, number):
    rng = np.random.default_rng(seed)
    edges = [Fraction(int(x), 100) for x in np.sort(rng.choice(101, 5, replace=False))]
    p, q = rng.integers(0, 9, 4) + np.array([1, 0, 0, 0]), rng.integers(1, 9, 4)
    masses = [[Fraction(int(w), int(side.sum())) for w in side] for side in (p, q)]
    parts = edges[:-1], edges[:-1] if atomic else edges[1:], *masses
    return Pieces(*([number(x) for x in part] for part in parts), 4, number(1))


@pytest.mark.parametrize(("seed", "atomic"), [(1, True), (2, True), (5, True), (3, False)])
def test_floats_and_fractions_agree_with_distance(seed, atomic):
    exact, quick = random_pair(seed, atomic, Fraction), random_pair(seed, atomic, float)
    p, q = exact.distribution(exact.p)[0], exact.distribution(exact.q)[0]
    expected = mb.distances(p, q, list(METRICS), m=4, support=(0, 1))
    for name in METRICS:
        close = pytest.approx(expected[name].value, rel=1e-3 if name == "zolotarev" else 1e-6)
        assert getattr(quick, name)() == close, name
        assert float(rounded(getattr(exact, name)(), "down")) == close, name


SPACES = [
    Space(Fraction(3), Fraction(7, 10), Fraction(1, 2), min_distance=Fraction(1, 10), m=2),
    Space(side=Fraction(1), diameter=Fraction(1), density_bound=Fraction(1)),
    Space(density_bound=Fraction(3)),
]


@pytest.mark.parametrize("space", SPACES)
def test_every_shape_stays_in_its_space(space):
    rng = np.random.default_rng(0)
    for name, shape in shapes(space, placed=True, moments=True).items():
        for point in rng.random((15, 40)):
            pair = shape(Coordinates(point, space, exact=True, placed=True))
            assert fits(pair, space), name


@pytest.mark.parametrize(
    "limit",
    [
        {"side": Fraction(3, 2)},
        {"diameter": Fraction(3, 2)},
        {"min_distance": Fraction(2)},
        {"density_bound": Fraction(9, 10)},
        {"countable": True},
        {"dominated": True},
    ],
)
def test_a_pair_that_misses_a_condition_does_not_fit(limit):
    zero, one = Fraction(0), Fraction(1)
    pair = Pieces([zero, one], [one, 2 * one], [one, zero], [zero, one])
    assert fits(pair, Space())
    assert not fits(pair, Space(**limit))


def test_prokhorov_on_many_pairs_of_atoms():
    for seed in range(60):
        pair = random_pair(seed, True, Fraction)
        p, q = pair.distribution(pair.p)[0], pair.distribution(pair.q)[0]
        assert float(pair.prokhorov()) == pytest.approx(mb.distance(p, q, "prokhorov").value)


@pytest.mark.parametrize("number", [float, Fraction])
def test_the_chebyshev_gap_against_numpy(number):
    pair, angle = random_pair(3, False, number), np.pi / 10
    starts, ends, p, q = np.array([pair.starts, pair.ends, pair.p, pair.q], dtype=float)
    terms = []
    for j in range(1, 5):
        integral = np.polynomial.Chebyshev.basis(j, domain=[0, 1]).integ()
        gap = (p - q) @ ((integral(ends) - integral(starts)) / (ends - starts))
        terms.append(gap * angle / np.tan(j * angle))
    value = pair.chebyshev_gap()
    assert float(getattr(value, "a", value)) == pytest.approx(np.linalg.norm(terms))
