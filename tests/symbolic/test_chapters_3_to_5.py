import itertools
import math

import numpy as np
import pytest

import momentbounds as mb

SMOOTH = {"m": 5, "c": 5, "c_r": 10}
C = 1314.424262
EXAMPLE = {"k": 6.3e9, "vc": 6, "source_risk": 0, "epsilon": 0, "lambda_star": 0}
LEVY = {"m": 2, "c_z": 1, "levy": 1e-6}
# The absolute coefficients of x and x^2 in the orthonormal Legendre polynomials of degree 1 and 2.
LEGENDRE_WEIGHT = 2 * 3**0.5 + 6 * 5**0.5 + 8 * 6 * 5**0.5


def at(name, **values):
    return mb.statement(name).evaluate(**values)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("lemma-3.5", {"kl": 0.02, "epsilon": 0.005}, 0.4),
        ("lemma-3.7", {"m": 3, "c": math.log(9), "norm": 2}, 24),
        ("lemma-3.9", {"m": 5}, 2193.266317),
        ("lemma-3.11", {**SMOOTH, "k": 1e8, "delta": 0.2}, C * math.exp(-5) * 5e-7),
        ("lemma-3.11-printed", {**SMOOTH, "k": 1e8, "delta": 0.2}, C * math.exp(-5) * 2.5e-7),
        ("eq-3.42", {**SMOOTH, "k": 1e8, "delta": 0.2, "gap_l2": 1e-5}, math.e * C * 1e-10),
        ("Remark 3", {"m": 5, "delta": 0.2}, 1.731750169e10),
        ("lemma-4.1", {"j": 1, "d": 9}, 3),
        ("lemma-4.1", {"j": 2, "d": 1}, 0.5462962963),
        ("lemma-4.1", {"j": 5, "d": 4}, 2 * 0.1652091907),
        ("Eq. 4.21", {"m": 5, "d": 4, "cmd": 0.5}, 3495337.363),
        ("eq-4.17", {**EXAMPLE, "d": 5, "cmd": 1e-12}, 0.01474011012 + 660699721.5e-12),
        (
            "eq-4.17-printed",
            {**EXAMPLE, "d": 5, "cmd": 6e-12},
            math.sqrt(4 * (6 * math.log(2.1e9 * math.e) + 3) / 6.3e9)
            + 513 * math.sqrt(5 / 6.3e9)
            + 0.001776,
        ),
        ("theorem-5.1", {"source_error": 0.3, "t": 16, "tv": 0.05}, 0.7),
        (
            "theorem-5.2",
            {"source_risk": 0.1, "kl": 0.045, "lambda_star": 0.02, "epsilon": 0.005},
            0.62,
        ),
        ("theorem-2.2", {"kl": 0.08}, 0.2),
        ("theorem-2.2-tv-hellinger", {"hellinger": 0.3}, 0.3),
        ("theorem-2.2-hellinger-tv", {"tv": 0.08}, 0.4),
        ("theorem-2.2-hellinger-kl", {"kl": 0.09}, 0.3),
        ("theorem-2.2-kl-chi2", {"chi2": 1}, math.log(2)),
        ("theorem-2.2-hellinger-chi2", {"chi2": 0.25}, 1),
        ("theorem-2.2-tv-chi2", {"chi2": 0.16}, 0.2),
        ("theorem-2.3", {"wasserstein": 0.04}, 0.2),
        ("theorem-2.3-wasserstein-prokhorov", {"prokhorov": 0.1, "diameter": 3}, 0.4),
        ("theorem-2.3-discrepancy-tv", {"tv": 0.3}, 0.3),
        ("theorem-2.3-prokhorov-tv", {"tv": 0.3}, 0.3),
        ("theorem-2.3-wasserstein-tv", {"tv": 0.5, "diameter": 3}, 1.5),
        ("theorem-2.3-discrepancy-prokhorov", {"prokhorov": 0.1, "phi": 0.25}, 0.35),
        ("theorem-2.3-tv-wasserstein", {"wasserstein": 0.1, "min_distance": 0.5}, 0.2),
        ("theorem-2.3-intervals", {"prokhorov": 0.1, "density_bound": 2}, 0.5),
        ("theorem-2.4", {"discrepancy": 0.3}, 0.3),
        ("theorem-2.4-discrepancy-kolmogorov", {"kolmogorov": 0.3}, 0.6),
        ("theorem-2.4-levy-prokhorov", {"prokhorov": 0.3}, 0.3),
        ("theorem-2.4-levy-kolmogorov", {"kolmogorov": 0.3}, 0.3),
        ("theorem-2.4-kolmogorov-levy", {"levy": 0.1, "density_bound": 2}, 0.3),
        ("s3", {"levy": 0.1, "diameter": 1}, 0.2),
        ("s3-moment-wasserstein", {"m": 5, "wasserstein": 0.2}, 41.62565378),
        ("s3-cmd-wasserstein", {"m": 5, "wasserstein": 0.1}, 2.9),
        ("lemma-3.4", {"levy": 0.01, "diameter": 1}, math.sqrt(0.039)),
        ("lemma-3.1", LEVY, LEGENDRE_WEIGHT * 102e-6 ** (1 / 6)),
        ("corollary-4.1", LEVY, (1 + 2 + 4 + 8) * 102e-6 ** (1 / 6)),
    ],
)
def test_values(name, values, expected):
    assert at(name, **values).value == pytest.approx(expected, rel=1e-9, abs=0)


def test_lemma_3_2_is_the_maximum_over_labellings():
    p, q = np.random.default_rng(0).dirichlet(np.ones(6), 2)
    f = np.array([0, 1, 1, 0, 1, 0])
    worst = max(abs(abs(f - labels) @ (q - p)) for labels in itertools.product((0, 1), repeat=6))
    assert at("lemma-3.2", l1=abs(p - q).sum()).value == pytest.approx(worst)


def test_the_repair_of_lemma_3_11_doubles_the_rows():
    for name, rows in [("lemma-3.11-printed", 41908413.93), ("lemma-3.11", 2 * 41908413.93)]:
        bound = at(name, **SMOOTH, delta=0.2)
        assert bound.condition("sample size").right == pytest.approx(rows)
        assert not bound.false_as_printed


@pytest.mark.parametrize("m", [2, 3, 4, 5, 9, 40])
def test_remark_3_suffices_for_the_repaired_lemma(m):
    rows = math.ceil(at("remark-3", m=m, delta=0.1).value)
    assert at("lemma-3.11", m=m, c=1.5 * m - 3, c_r=5.0 ** (m - 4), delta=0.1, k=rows).applies


def test_lemma_4_1_covers_two_point_distributions():
    mass = np.linspace(0, 1, 1001)
    for j in range(2, 12):
        moments = mass * (1 - mass) ** j + (1 - mass) * (-mass) ** j
        assert np.ptp(moments) <= at("lemma-4.1", j=j, d=1).value < 3 * np.ptp(moments)


def test_the_threshold_of_eq_4_17_falls_with_the_columns():
    bound = at("eq-4.17", **EXAMPLE, d=5, cmd=6.7e-12)
    assert bound.condition("moment threshold").right == pytest.approx(2.984108459e-12, abs=1e-20)
    assert bound.value == 1


def test_s2_proves_the_printed_eq_4_17_wherever_it_gives_a_figure():
    assert at("eq-4.17-printed", **EXAMPLE, d=38, cmd=0).value == 1
    gap = math.sqrt(5 * 37) * at("s2", m=5).constants["K_m"] * 6.7e-12
    proved = at("theorem-3.2-example", **EXAMPLE, **SMOOTH, d=37, delta=0.2, gap=gap)
    assert proved.value < at("eq-4.17-printed", **EXAMPLE, d=37, cmd=6.7e-12).value < 1
