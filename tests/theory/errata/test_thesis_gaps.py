import math

import pytest
from scipy import stats

from momentbounds.symbolic.catalogue import statement
from momentbounds.theory.errata.catalogue import recompute_errata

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
