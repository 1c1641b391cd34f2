import math

import pytest

from momentbounds.symbolic.catalogue import statement
from momentbounds.theory.errata.catalogue import recompute_errata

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
