import math

import pytest
from scipy import stats

from momentbounds.theory.errata.catalogue import recompute_errata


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
