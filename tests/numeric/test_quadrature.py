import numpy as np
import pytest
from scipy import stats

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.quadrature import integrate


@pytest.mark.parametrize(
    ("function", "breaks", "exact", "accuracy"),
    [
        (np.exp, [0, 1], np.e - 1, 1e-10),
        (lambda x: np.abs(x - 0.3), [0, 1], 0.29, 1e-9),
        (np.log, [0, 1], -1, 1e-9),
        (stats.beta(0.5, 0.5).pdf, [0, 1], 1, 1e-9),
        (stats.beta(0.2, 0.3).pdf, [0, 1], 1, 1e-2),
        (stats.norm(0.4, 1e-6).pdf, [0, 0.4 - 1e-5, 0.4 + 1e-5, 1], 1, 1e-9),
        (stats.uniform(0.2, 0.1).pdf, [0, 0.2, 0.3, 1], 1, 1e-12),
    ],
)
def test_error_estimate_covers_the_true_error(function, breaks, exact, accuracy):
    integral = integrate(function, breaks)
    assert abs(integral.value[0] - exact) <= integral.error[0] <= accuracy


def test_rule_is_sorted_and_serves_other_integrands():
    integral = integrate(lambda x: np.stack([np.sqrt(x), x]), [0, 0.5, 2])
    assert integral.value == pytest.approx([2 / 3 * 2**1.5, 2])
    for rule in (integral.rule, integral.coarse_rule):
        assert (np.diff(rule.nodes) > 0).all()
        assert rule.weights @ rule.nodes**3 == pytest.approx(4)


def test_an_integrand_that_is_not_finite_is_refused():
    with pytest.raises(NumericalError, match="not finite"):
        integrate(lambda x: np.where(x > 0.5, np.nan, 1.0), [0, 1])
