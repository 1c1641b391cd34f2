"""S5 to S10: their constants by other routes, and their bounds on pairs that come close."""

import numpy as np
import pytest
import sympy
from numpy.polynomial import Chebyshev, Legendre, Polynomial
from scipy import stats
from scipy.special import logsumexp

import momentbounds as mb
from momentbounds.symbolic.constants import F_m, J_m, N_m, R_m, V_m
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.relations import RELATIONS

ORDERS = [2, 3, 5, 8]
NODES, WEIGHTS = np.polynomial.legendre.leggauss(400)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2


def eta(j):
    return Legendre.basis(j, domain=[0, 1]) * (2 * j + 1) ** 0.5


def basis(points, order):
    return np.array([eta(j)(points) for j in range(1, order + 1)])


def weighted_chebyshev(points, order):
    step = np.pi / (2 * order + 2)
    degrees = range(1, order + 1)
    return np.array([Chebyshev.basis(j, [0, 1])(points) * step / np.tan(j * step) for j in degrees])


def total(name, **values):
    record = mb.statement(name)
    return record.evaluate(**{n: v for n, v in values.items() if n in record.parameters}).total


def ratio(name, p, q, order=5, **setting):
    """The measured left side of an edge's record over its bound."""
    bounded, by = ("cmd", "levy") if name == "s9" else name.split("-")[1:]

    def measure(metric):
        options = {"m": order, "support": (0, 1)} if metric in ("moment", "cmd") else {}
        return mb.distance(p, q, metric, **options).value

    return measure(bounded) / total(name, **{"m": order, "d": 1, by: measure(by), **setting})


def test_edges_have_distinct_names():
    names = [edge.statement.name for edge in RELATIONS]
    assert len(set(names)) == len(names)
    assert {"tv-by-kl", "tv-by-kl-s7"} <= {*names}


@pytest.mark.parametrize("order", [*ORDERS, 30])
def test_ranges_variations_and_the_chebyshev_norm_agree_with_numpy(order):
    ranges = variations = 0
    for j in range(1, order + 1):
        turning = eta(j)(np.r_[0, eta(j).deriv().roots(), 1])
        ranges, variations = ranges + np.ptp(turning), variations + np.abs(np.diff(turning)).sum()
    for constant, expected in ((R_m, ranges), (V_m, variations)):
        assert -1e-14 <= float(constant.subs(m, order)) / expected - 1 <= 1e-9
    matrix = weighted_chebyshev(NODES, order) * WEIGHTS @ basis(NODES, order).T
    assert float(F_m.subs(m, order)) == pytest.approx(np.linalg.norm(matrix, axis=0).max())
    assert sympy.lambdify(m, F_m)(order) == pytest.approx(float(F_m.subs(m, order)))


@pytest.mark.parametrize("order", ORDERS)
def test_the_cmd_factors_agree_with_numpy(order):
    sizes = np.zeros((order, order + 1))
    for j in range(1, order + 1):
        sizes[j - 1, : j + 1] = np.abs(eta(j).convert(kind=Polynomial).coef)
    l1, l2 = sizes.sum(axis=0), np.linalg.norm(sizes, axis=0)
    limits = {t: t**t / (t + 1) ** (t + 1) + 0.5 ** (t + 1) for t in range(2, order)}
    on_the_mean = l1[1] + sum((t + 1) * l1[t + 1] * b for t, b in limits.items())
    assert float(J_m.subs(m, order)) == pytest.approx(max(on_the_mean, *l1[2:]))
    assert float(N_m.subs(m, order)) == pytest.approx(l2[1:].max())
    assert total("s8-moment-cmd", m=order, d=4, cmd=1) == pytest.approx(2 * l1[1:].max())
    assert total("s7-moment-cmd", m=order, d=4, cmd=1) == pytest.approx(
        2 * max(on_the_mean, *l1[2:])
    )
    for norms in (l1, l2) if order > 2 else ():  # what S8's proof takes from a calculation
        assert norms[1] <= 0.6 * norms[2]
        assert norms[0] <= norms[2] / 8


def test_the_density_factors_follow_from_s1():
    given = {"m": 5, "c": 4.5, "c_r": 5, "epsilon": 0, "gap": 1, "gap_l2": 1, "cmd": 1}
    s1, s2 = total("s1", **given), total("s2", **given)
    s, b = np.linspace(0, 1, 10**6), s1**-2
    factor = np.max((b + s * (1 - b) ** 0.5) / (b + s**2))
    assert total("s6-moment", **given) == pytest.approx(factor)
    for d, expected in ((1, factor), (2, 2**0.5 * factor), (4, s1)):
        assert total("s6", d=d, **given) == pytest.approx(expected)
        assert total("s6-cmd", d=d, **given) == pytest.approx(s2 * expected / s1)
        assert total("s8-tv-cmd", d=d, **given) == pytest.approx(2100 * expected / 2)
    assert total("s10", **given) == pytest.approx(s1**2 / 2)


def test_s6_and_s10_hold_for_exponential_families_and_are_nearly_attained():
    rng, worst = np.random.default_rng(0), np.zeros(2)
    for _ in range(150):
        features = basis(NODES, order := int(rng.integers(2, 6)))
        first = rng.normal(size=order) * 10 ** rng.uniform(-3, 0)
        logs = np.array([first, first + rng.normal(size=order) * 10 ** rng.uniform(-3, 0)])
        logs = logs @ features
        logs -= logsumexp(logs, b=WEIGHTS, axis=1, keepdims=True)
        p, q = np.exp(logs) * WEIGHTS
        gap = np.linalg.norm(features @ (p - q))
        # With c_r = 0, the records take exp(-c) as the least value of the fits.
        given = {"m": order, "d": 1, "c": -logs.min(), "c_r": 0, "epsilon": 0, "gap_l2": gap}
        measured = np.abs(p - q).sum(), p @ (logs[0] - logs[1])
        worst = np.maximum(worst, measured / np.array([total(n, **given) for n in ("s6", "s10")]))
    assert 0.8 < worst[0] <= 1
    assert 0.98 < worst[1] <= 1


@pytest.mark.parametrize("order", ORDERS)
def test_edges_on_the_interval_hold_for_random_atoms(order):
    rng = np.random.default_rng(order)
    names = ["s5-wasserstein-moment", "s7-cmd-wasserstein", "s7-moment-levy", "s7-moment-tv"]
    for _ in range(15):
        points, size = rng.beta(0.3, 0.3, 4), 10 ** rng.uniform(-3, 0)
        moved = np.clip(points + size * rng.normal(size=4), 0, 1)
        weights = rng.dirichlet(np.full(4, 0.5))
        others = (1 - size) * weights + size * rng.dirichlet(np.ones(4))
        p, q = mb.Discrete(points, weights), mb.Discrete(moved, others)
        for name in (*names, "s8-moment-cmd", "s9"):
            assert ratio(name, p, q, order) <= 1 + 1e-9, name
        gaps = weighted_chebyshev(np.r_[points, moved], order) @ np.r_[weights, -others]
        bound = total("s5", m=order, chebyshev_gap=np.linalg.norm(gaps))
        assert bound == pytest.approx(np.pi / (2 * order + 2) + np.linalg.norm(gaps) / 2)
        assert mb.distance(p, q, "wasserstein").value <= bound
        gap = np.linalg.norm(basis(np.r_[points, moved], order) @ np.r_[weights, -others])
        cmd = mb.distance(p, q, "cmd", m=order, support=(0, 1)).value
        assert gap <= total("s8", m=order, cmd=cmd)


def test_edges_on_the_cube_hold_for_several_columns():
    rng = np.random.default_rng(1)
    for _ in range(10):
        rows = np.repeat(rng.beta(0.3, 0.3, (4, 1)), 3, axis=1)
        p, q = (mb.Discrete(rows, rng.dirichlet(np.ones(4))) for _ in range(2))
        moment, cmd = (mb.distance(p, q, n, support=(0, 1)).value for n in ("moment", "cmd"))
        assert moment <= total("s7-moment-tv", m=5, d=3, tv=np.abs(p.weights - q.weights).sum() / 2)
        assert moment <= total("s8-moment-cmd", m=5, d=3, cmd=cmd)


E = 1e-4
ORIGIN = mb.Discrete([0.0])


@pytest.mark.parametrize(
    ("name", "p", "q", "setting", "expected"),
    [
        ("s9", ORIGIN, mb.Discrete([E, 1], [1 - E, E]), {}, 6 / 10),
        (
            "s7-cmd-wasserstein",
            mb.Discrete([0, 1], [1 - E, E]),
            mb.Discrete([0, 1 - E], [1 - E, E]),
            {},
            1,
        ),
        ("s7-zolotarev-wasserstein", ORIGIN, mb.Discrete([E]), {}, 1),
        ("s7-zolotarev-tv", ORIGIN, mb.Discrete([0, 9], [0.9, 0.1]), {}, 1),
        ("s7-wasserstein-kolmogorov", ORIGIN, mb.Discrete([0, 3]), {"diameter": 3}, 1),
        ("s7-kolmogorov-wasserstein", ORIGIN, stats.uniform(0, 0.5), {"density_bound": 2}, 1),
        ("s7-hellinger-kl", ORIGIN, mb.Discrete([0, 1]), {}, 1),
        ("s7-tv-kl", ORIGIN, mb.Discrete([0, 1], [0.19, 0.81]), {}, 0.9),
    ],
)
def test_extreme_pairs_reach_their_share_of_the_bound(name, p, q, setting, expected):
    assert ratio(name, p, q, **setting) == pytest.approx(expected, rel=2e-3)


def test_a_change_in_one_central_moment_attains_s8():
    points = np.linspace(0, 1, 6)
    weights = np.array([1 - 5 * E, *[E] * 5])
    centred = np.vander(points - weights @ points, increasing=True).T
    change = np.linalg.solve(centred, 1e-8 * np.eye(6)[3])
    p, q = mb.Discrete(points, weights), mb.Discrete(points, weights + change)
    assert 0.998 < ratio("s8-moment-cmd", p, q) <= 1
