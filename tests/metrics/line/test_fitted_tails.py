import math

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb
from momentbounds.metrics.continuous import tails_rule_chi2


@pytest.mark.parametrize(("reach", "ruled"), [(1.9, True), (3.0, False)])
def test_the_share_of_the_tails_decides(reach, ruled):
    # For N(1, 1) against N(0, 1), chi2 = e - 1 and p^2 / q is e times the density of N(2, 1).
    rows = np.append(np.linspace(-reach, reach, 10_000), [-9, 9])
    assert tails_rule_chi2(math.e - 1, stats.norm(1), stats.norm(0), [rows]) == ruled


def test_only_the_column_with_unlike_tails_is_marked():
    levels = (np.arange(2000) + 0.5) / 2000
    p = np.column_stack([stats.beta(1, 5).ppf(levels), stats.norm(0, 2).ppf(levels)])
    q = np.column_stack([levels, stats.norm(0, 1).ppf(levels)])
    both = mb.distance(p, q, "chi2")
    assert min(both.per_column.values()) > 1
    assert f"unreliable in {list(both.per_column)[1]}:" in both.method
    assert "unreliable" not in mb.distance(p[:, 0], q[:, 0], "chi2").method
    assert "unreliable" not in mb.distance(p, q, "kl").method
