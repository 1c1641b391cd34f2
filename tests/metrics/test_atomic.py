import itertools
import math

import numpy as np
import pytest
from scipy import optimize, sparse, stats

import momentbounds as mb
from momentbounds import Discrete, DivergenceGenerator, InputError, NumericalError
from momentbounds.metrics import atomic


def measure(p, q, metric, **options):
    return mb.distance(p, q, metric, **options).value


def random_pairs(count, largest):
    """Unequal sizes and scales; about half have ties, and half have weights, some of them 0."""
    rng = np.random.default_rng(largest)

    def draw(scale, tied):
        size = rng.integers(1, largest + 1)
        points = scale * (rng.integers(0, 10, size) / 10 if tied else rng.random(size))
        weights = rng.random(size) * np.r_[1, rng.random(size - 1) < 0.8]
        return Discrete(points, weights if rng.random() < 0.5 else None)

    for _ in range(count):
        setting = rng.choice([0.05, 1, 4]), rng.random() < 0.5
        yield draw(*setting), draw(*setting)


def least(holds):
    low, high = 0.0, 1.0
    for _ in range(42):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def cdf(p, at):
    return (p.points <= at[:, None]) @ p.masses


def levy_by_definition(p, q):
    def holds(eps):
        return all(
            (cdf(a, a.points) <= cdf(b, a.points + eps) + eps).all() for a, b in ((p, q), (q, p))
        )

    return least(holds)


def prokhorov_by_subsets(p, q):
    subsets = np.array(list(itertools.product([0, 1], repeat=len(p.points))))
    gaps = np.abs(p.points[:, None] - q.points)
    return least(
        lambda eps: (subsets @ p.masses <= (subsets @ (gaps <= eps) > 0) @ q.masses + eps).all()
    )


def unmatched_by_max_flow(p, q, eps):
    rows, columns = np.nonzero(np.abs(p.points[:, None] - q.points) <= eps)
    if len(rows) == 0:
        return 1.0
    capacities = np.r_[p.masses, q.masses]
    ends = np.r_[rows, len(p.points) + columns], np.tile(np.arange(len(rows)), 2)
    loads = sparse.coo_array((np.ones(2 * len(rows)), ends), (len(capacities), len(rows)))
    return 1 + optimize.linprog(-np.ones(len(rows)), A_ub=loads, b_ub=capacities).fun


def test_levy_meets_its_definition():
    for p, q in random_pairs(200, 20):
        assert measure(p, q, "levy") == pytest.approx(levy_by_definition(p, q), abs=1e-12)


def test_prokhorov_matches_brute_force_in_both_orders():
    above_levy = 0
    for p, q in random_pairs(400, 8):
        expected = pytest.approx(prokhorov_by_subsets(p, q), abs=1e-12)
        pair = p, q
        assert measure(*pair, "prokhorov") == expected
        assert measure(q, p, "prokhorov") == expected
        above_levy += measure(*pair, "prokhorov") > measure(*pair, "levy") + 1e-9
    assert above_levy > 50


def test_prokhorov_matches_max_flow_across_blocks(monkeypatch):
    monkeypatch.setattr(atomic, "_BLOCK", 13)
    monkeypatch.setattr(atomic, "_SHORT", 3)
    for p, q in random_pairs(30, 90):
        value = measure(p, q, "prokhorov")
        assert unmatched_by_max_flow(p, q, value + 1e-7) <= value + 1e-7
        assert unmatched_by_max_flow(p, q, value - 1e-7) > value - 1e-7


def test_discrepancy_is_the_worst_closed_interval():
    for p, q in random_pairs(100, 10):
        points, signed = np.r_[p.points, q.points], np.r_[p.masses, -q.masses]
        worst = max(abs(signed @ ((a <= points) & (points <= b))) for a in points for b in points)
        assert measure(p, q, "discrepancy") == pytest.approx(worst, abs=1e-14)


def test_kolmogorov_and_wasserstein_match_scipy():
    for p, q in random_pairs(60, 40):
        expected = stats.wasserstein_distance(p.points, q.points, p.weights, q.weights)
        assert measure(p, q, "wasserstein") == pytest.approx(expected, abs=1e-14)
        plain = Discrete(p.points), Discrete(q.points)
        statistic = stats.ks_2samp(p.points, q.points).statistic
        assert measure(*plain, "kolmogorov") == pytest.approx(statistic, abs=1e-14)


def test_wasserstein_matches_optimal_transport():
    ot = pytest.importorskip("ot")
    for p, q in random_pairs(30, 30):
        cost = ot.emd2(p.masses.copy(), q.masses.copy(), np.abs(p.points[:, None] - q.points))
        assert measure(p, q, "wasserstein") == pytest.approx(cost, abs=1e-12)


def test_wasserstein_with_unequal_sizes_and_light_far_tails():
    assert measure(Discrete([0, 1]), Discrete([0, 0.5, 1]), "wasserstein") == pytest.approx(1 / 6)
    for far in (-1e30, 1e30):
        pair = Discrete([0, far], [1, 1e-30]), Discrete([0])
        assert measure(*pair, "wasserstein") == pytest.approx(1)


@pytest.mark.parametrize(
    ("a", "b"), [(0, 0), (0, 0.3), (0, 7), (1e-200, 3e-200), (1.7e9, 1.7e9 + 0.1), (-1e308, 1e308)]
)
def test_point_masses(a, b):
    pair = Discrete([a]), Discrete([b])
    assert measure(*pair, "levy") == measure(*pair, "prokhorov") == min(b - a, 1)
    if math.isfinite(b - a):
        assert measure(*pair, "wasserstein") == b - a
    else:
        with pytest.raises(NumericalError, match="overflows"):
            measure(*pair, "wasserstein")
    assert (
        measure(*pair, "kolmogorov")
        == measure(*pair, "discrepancy")
        == measure(*pair, "tv")
        == (a != b)
    )


def test_a_large_offset_changes_nothing():
    for pair in random_pairs(100, 12):
        near, far = (
            [Discrete(np.round(64 * s.points) / 64 + offset, s.weights) for s in pair]
            for offset in (0, 2.0**46)
        )
        assert measure(*far, "levy") == measure(*near, "levy")
        assert measure(*far, "prokhorov") == pytest.approx(measure(*near, "prokhorov"), abs=1e-15)


def test_a_repeated_sample_is_at_distance_zero():
    points = np.random.default_rng(0).normal(size=1000)
    names = "kolmogorov discrepancy levy prokhorov wasserstein tv hellinger separation kl chi2"
    found = mb.distances(Discrete(points), Discrete(np.tile(points, 3)), names.split())
    assert [each.value for each in found.distances.values()] == [0] * 10


FULL, GAPPED = Discrete([0, 1, 2, 0]), Discrete([0, 1, 2], [1, 1, 0])


def test_empty_cells():
    forward, reverse = (FULL, GAPPED), (GAPPED, FULL)
    assert measure(*forward, "kl") == measure(*forward, "chi2") == math.inf
    assert (measure(*reverse, "kl"), measure(*reverse, "chi2")) == pytest.approx(
        (0.3465735903, 0.5)
    )
    assert (measure(*forward, "separation"), measure(*reverse, "separation")) == (0.5, 1)
    assert measure(*forward, "tv") == 0.25
    assert measure(*forward, "hellinger") == pytest.approx(math.sqrt(1 - math.sqrt(0.5)))


def test_f_divergence_gives_the_named_divergences():
    for p, q in random_pairs(60, 40):
        pair = p, q
        for f, expected in [
            (lambda t: t * np.log(t), measure(*pair, "kl")),
            (lambda t: -np.log(t), measure(q, p, "kl")),
            (lambda t: (t - 1) ** 2, measure(*pair, "chi2")),
            (lambda t: abs(t - 1) / 2, measure(*pair, "tv")),
            (lambda t: (np.sqrt(t) - 1) ** 2, measure(*pair, "hellinger") ** 2),
        ]:
            assert measure(*pair, "f-divergence", f=f) == pytest.approx(expected, abs=1e-12)


def test_a_slow_limit_has_to_be_given():
    def f(t):
        return t - t**0.99

    pair = Discrete([0]), Discrete([1])
    with pytest.raises(NumericalError, match="slope_at_infinity"):
        measure(*pair, "f-divergence", f=f)
    assert measure(
        *pair, "f-divergence", f=DivergenceGenerator(f, slope_at_infinity=1)
    ) == pytest.approx(1)


@pytest.mark.parametrize(
    ("f", "message"), [(np.square, r"f\(1\) = 0"), (np.log, "convex"), (math.log, "NumPy")]
)
def test_unfit_generators_are_refused(f, message):
    with pytest.raises(InputError, match=message):
        measure(FULL, GAPPED, "f-divergence", f=f)


def unmatched_by_greedy_pairing(x, y, eps):
    x, y = sorted(x.tolist()), sorted(y.tolist())
    i = j = pairs = 0
    while i < len(x) and j < len(y):
        gap = x[i] - y[j]
        pairs += abs(gap) <= eps
        i, j = i + (gap <= eps), j + (gap >= -eps)
    return (len(x) - pairs) / len(x)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 0.01), (1, 0.5), (1000, 100)])
def test_prokhorov_is_exact_on_large_samples(scale, shift):
    x, y = scale * np.random.default_rng(1).normal(size=(2, 50_000)) + [[0], [shift]]
    value = measure(Discrete(x), Discrete(y), "prokhorov")
    above, below = value * (1 + 1e-14), value * (1 - 1e-14)
    assert unmatched_by_greedy_pairing(x, y, above) <= above
    assert unmatched_by_greedy_pairing(x, y, below) > below


@pytest.mark.parametrize("limit", [math.nan, -math.inf, "1"])
@pytest.mark.parametrize("name", ["at_zero", "slope_at_infinity"])
def test_a_limit_that_would_read_as_no_divergence_is_refused(name, limit):
    with pytest.raises(InputError, match=name):
        DivergenceGenerator(lambda t: (t - 1) ** 2, **{name: limit})


def test_a_limit_that_rises_without_slowing_is_infinite():
    def f(t):
        return t * np.log1p(t) ** 2 - np.log(2) ** 2

    assert measure(FULL, GAPPED, "f-divergence", f=f) == math.inf
