import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression

from momentbounds import recompute_errata, statement, statements
from momentbounds.theory.errata import thesis
from momentbounds.theory.errata.finding import evidence
from momentbounds.theory.errata.thesis import _central_differences, _dipals


def vc_term(delta, k=1e5, vc=2):
    return math.sqrt(8 * (vc * math.log(2 * math.e * k / vc) + math.log(2 / delta)) / k)


def test_the_quadrants_break_theorem_2_10_and_satisfy_its_repair():
    finding = recompute_errata("W1")["W1"]
    risk, printed, repaired = finding.evidence.figures.values()
    sampling = vc_term(0.05) + 4 * math.sqrt((4 * math.log(2e5) + math.log(40)) / 1e5)
    assert finding.confirmed
    assert risk == 1
    assert sampling < printed < 0.15
    assert repaired == pytest.approx(1 + 3 * vc_term(0.05 / 3))


def tosses_needed(per_unit):
    """The least k with P(|heads/k - 1/2| > 1/per_unit) <= 1/20, in whole numbers."""
    for k in count(1):
        far = (j for j in range(k + 1) if per_unit * abs(2 * j - k) > 2 * k)
        if 20 * sum(math.comb(k, j) for j in far) <= 2**k:
            break
    return k


def test_sample_complexity_depends_on_the_labels():
    finding = recompute_errata("W2")["W2"]
    assert finding.confirmed
    assert [*finding.evidence.figures.values()] == [1, 1, tosses_needed(10), tosses_needed(20)]


def test_finite_differences_match_a_known_gradient_and_restore_the_weights():
    weights = np.array([[1.0, -2.0], [0.5, 3.0]])
    gradient = _central_differences(lambda: np.sum(weights**3), weights)
    assert gradient == pytest.approx(np.array([[3, 12], [0.75, 27]]))
    assert weights.tolist() == [[1, -2], [0.5, 3]]


def test_only_the_repaired_gradients_match_finite_differences():
    finding = recompute_errata("W3")["W3"]
    *printed, repaired = finding.evidence.figures.values()
    assert finding.confirmed
    assert min(printed) > 0.01
    assert repaired < 1e-9


def test_adadelta_stalls_with_the_printed_sign():
    finding = recompute_errata("W4")["W4"]
    figures = finding.evidence.figures
    assert finding.confirmed
    # z = 5 after one step, so step^2 = 100 eps / 5, and v is -0.05 times that.
    assert figures["first v with the minus"] == pytest.approx(-1e-6, rel=1e-6)
    assert figures["last x with the minus"] == pytest.approx(8.584, abs=5e-4)
    assert figures["last x with a plus"] == pytest.approx(0.445, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("dP1", 0, 0.02),
        ("dP2", 0.01598888889, 0.0204),
        ("dP4", 0.01926817351, 0.02149616),
        ("MMD^2 of degree 2", 0.0002556445679, 0.00121616),
        ("MMD^2 of degree 4", 0.004205931029, 0.006313202662),
        ("cmd4", 0.02070404871, 0.02),
    ],
)
def test_over_penalisation_figures(name, left, right):
    finding = recompute_errata("W5")["W5"]
    assert finding.confirmed
    assert finding.evidence.figures[f"{name} to qL"] == pytest.approx(left, rel=1e-9)
    assert finding.evidence.figures[f"{name} to qR"] == pytest.approx(right, rel=1e-9)


def test_exact_moments_agree_with_scipy():
    gap = stats.beta(0.4, 0.4, 0.1, 0.8).moment(4) - stats.norm(0.5, 0.27).moment(4)
    figures = recompute_errata("W5")["W5"].evidence.figures
    assert figures["dP4 to qL"] == pytest.approx(abs(gap))


def test_the_frobenius_norm_counts_a_covariance_twice():
    finding = recompute_errata("W6")["W6"]
    frobenius = math.hypot(0.5, 0.5)
    assert finding.confirmed
    assert [*finding.evidence.figures.values()] == pytest.approx([0.5, frobenius, frobenius])


def test_the_printed_direction_misses_the_minimum():
    finding = recompute_errata("W7")["W7"]
    printed, repaired, searched = finding.evidence.figures.values()
    assert finding.confirmed
    assert (printed, repaired) == pytest.approx((29.2651426510, 26.6197002099), rel=1e-10)
    assert searched == pytest.approx(repaired, abs=1e-4)


def test_without_the_penalty_the_projection_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    source, target, y = (
        x - x.mean(axis=0) for x in map(rng.standard_normal, [(30, 3), (30, 3), 30])
    )
    expected = PLSRegression(3, scale=False).fit(source, y).x_rotations_
    a = _dipals(source, target, y, gamma=0)[0]
    assert a * np.sign(a[0] * expected[0]) == pytest.approx(expected)


def test_the_projection_is_not_orthogonal():
    finding = recompute_errata("G10")["G10"]
    figures = finding.evidence.figures
    assert finding.confirmed
    assert (finding.name, finding.kind) == ("G10", "a gap in the argument")
    # Lambda = 2 I, so a1 is along X'y = (1, 2). Orthogonal source scores put a2 along (8, -1).
    a1, along = np.array([1, 2]) / 5**0.5, np.array([8, -1]) / 65**0.5
    length = (figures["repaired bound a2' Lambda a2"] / 2) ** 0.5
    assert figures["|a1' a2|"] == pytest.approx(length * a1 @ along)
    assert figures["variance gap of Xp a2 and Xq a2"] == pytest.approx(length**2 * 2 * 63 / 65)


UNIFORM_NORMAL = stats.norm(0.5, math.sqrt(1 / 12))
EXPECTED = {
    "G1": {"both errors small, if Markov is tight": 0.64, "the same with delta/2": 0.81},
    "G2": {
        "sampling terms, printed": 0.01474011012,
        "sampling terms, union bound": 0.004353270532,
        "sampling terms, sharper": 0.002095072071,
        "least k, printed": 6219760104,
        "least k, union bound": 460992553.2,
        "least k, sharper": 838168278.6,
        **{f"columns covered at m = {m}": d for m, d in [(3, 1), (4, 5), (5, 22), (6, 100)]},
    },
    "G3": {"printed term": 2.957765688e-4, "term of Theorem 2.7": 4.172377864e-4},
    "G4": {
        "coefficient, s = 1": 295473898.0,
        "coefficient, s = 5": 660699721.5,
        "threshold, s = 1": 6.672669366e-12,
        "threshold, s = 5": 2.984108459e-12,
    },
    "G5": {
        "moment threshold": 2.332323055e-5,
        "expected moment gap": 25 * stats.halfnorm(scale=math.sqrt(2 / 6.3e9)).mean(),
    },
    "G6": {},
    "G7": {
        "risk against the averaged label": 0,
        "risk against the labels": 0.5,
        "mass of N where p = 0": 2 * UNIFORM_NORMAL.cdf(0),
        "KL(p, N)": UNIFORM_NORMAL.entropy(),
    },
}


@pytest.mark.parametrize("name", EXPECTED)
def test_evidence_confirms_the_finding_with_the_reference_figures(name):
    (erratum,) = recompute_errata(name)
    assert erratum.confirmed
    figures = {key: erratum.evidence.figures[key] for key in EXPECTED[name]}
    assert figures == pytest.approx(EXPECTED[name], rel=1e-8, abs=0)
    assert [statement(each).name for each in erratum.statements] == list(erratum.statements)


def test_simulated_moment_error_has_the_mean_that_markov_is_applied_to():
    (erratum,) = recompute_errata("G1")
    assert erratum.evidence.figures["mean squared error over m/k"] == pytest.approx(1, abs=0.05)


def test_trials_would_catch_half_the_wasserstein_bound():
    (erratum,) = recompute_errata("G6")
    assert erratum.evidence.figures["largest Wasserstein distance over its bound"] > 0.5


def test_g9_matches_the_printed_inequalities_in_floats():
    evidence = recompute_errata("G9")["G9"].evidence
    root = math.sqrt(math.factorial(17))
    growth = math.exp(1.5) * 9 * math.sqrt(7) / (2 * math.e * 8 * math.sqrt(6))
    assert growth > 1
    assert evidence.figures == pytest.approx(
        {
            "growth of Eq. 3.30's ratio from m = 7 to 8": growth,
            "ratio of Eq. 3.29 at m = 8": 5**4 * 2 * math.exp(10) / (root * math.sqrt(7)),
            "ratio of Eq. 3.30 at m = 8": math.e * 9 * math.sqrt(7) / 2**7,
            "ratio of Eq. 3.31 at m = 8": 4 * root / (4**8 * 8**7 * math.e**2),
        }
    )
    assert [check.confirmed for check in evidence.checks] == [True] * 3


FIGURES = {
    "W9": {"printed bound": 0, "repaired bound": 1, "printed variant": 0.5},
    "W10": {
        "Lemma 1: failure probability as printed": 0.002863567368,
        "Lemma 1: failure probability repaired": 9.6e-5,
    },
    "W11": {
        "complexity on all labels": 0.01261,
        "Eq. 3 as printed": 0.161,
        "Theorem 3 as printed": 0.322,
    },
    "W12": {
        "deviation term, beta the source's share": 0.00136,
        "deviation term, beta the target's share": 0.136,
        "failure probability of the first": 1 - math.comb(100, 50) / 2**100,
    },
    "W13": {"excess risk, loss max(h - f, 0)": 0.4, "excess risk, loss |h - f|": 1},
    "W14": {
        "lambda, simulated": 0.3989422804 / math.sqrt(2),
        "risk of an empirical minimiser": 0.25 / math.sqrt(math.pi),
    },
    "W15": {},
    "G8": {"share of losses above 1": math.erfc(1)},
}


@pytest.mark.parametrize("name", FIGURES)
def test_the_evidence_bears_the_finding_out(name):
    finding = recompute_errata(name)[name]
    assert finding.confirmed
    figures = {key: finding.evidence.figures[key] for key in FIGURES[name]}
    assert figures == pytest.approx(FIGURES[name], rel=0.01)
    assert all(statement(record).name == record for record in finding.statements)


def test_findings_and_statements_point_to_each_other():
    errata = recompute_errata()
    for finding in errata:
        assert all(statement(name) for name in finding.statements)
    assert {record.erratum for record in statements()} <= {None, *(each.name for each in errata)}


def test_evidence_that_fails_is_reported(monkeypatch):
    failing = evidence("a trial", {"figure": 1.0}, {"it is 2": False})
    monkeypatch.setattr(thesis, "adadelta", replace(thesis.adadelta, evidence=lambda: failing))
    (erratum,) = recompute_errata("W4")
    assert not erratum.confirmed
    assert "NOT CONFIRMED" in str(erratum)
