import math
from itertools import count

import pytest

from momentbounds.theory.errata.catalogue import recompute_errata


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
