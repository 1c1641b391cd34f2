import pytest

import momentbounds as mb
from momentbounds.checks.density_pair import Measured
from momentbounds.checks.theorems import judge


@pytest.mark.parametrize(
    ("value", "error", "verdict"),
    [
        (0.3, 0.05, "holds"),
        (0.3, 0.2, "unsettled"),
        (0.9, 0.6, "unsettled"),
        (0.5, 0.05, "violated"),
    ],
)
def test_a_verdict_needs_the_whole_error_bar_on_one_side(value, error, verdict):
    bound = mb.statement("theorem-3.1").evaluate(m=5, gap=0, epsilon=0.02)  # sqrt(8 eps) = 0.4
    assert judge("theorem-3.1", bound, Measured(value, error)).verdict == verdict
