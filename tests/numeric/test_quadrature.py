import numpy as np
import pytest
from scipy import stats

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.quadrature import (
    gauss_rule,
    improper_integral,
    integrate,
    ladder,
    legendre_basis,
    panel_rule,
)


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


def test_two_power_laws_are_summed_to_infinity():
    rungs = np.append(1.0, ladder(1.0, np.inf, 1.0))
    value, error = improper_integral(lambda x: x**-1.01 + x**-1.02, [rungs], rungs)
    assert abs(value - 150) <= error < 1e-3


@pytest.mark.parametrize("end", [0.0, 1.0])
def test_the_slowest_divergence_is_not_given_a_value(end):
    def integrand(x):
        return -1 / ((x - end) * np.log(x - end))

    rungs = ladder(end + 0.5, end, 0.5)
    with pytest.raises(NumericalError, match="converges"):
        improper_integral(integrand, [rungs], rungs)


def test_first_polynomials_match_their_closed_forms():
    x = np.array([[0.0, 0.3], [0.8, 1.0]])
    expected = np.stack([3**0.5 * (2 * x - 1), 5**0.5 * (6 * x**2 - 6 * x + 1)], axis=-1)
    np.testing.assert_allclose(legendre_basis(x, 2), expected, atol=1e-15)
    assert legendre_basis(0.3, 4).shape == (4,)


@pytest.mark.parametrize("n", [17, 97, 321])
def test_basis_is_orthonormal_under_the_rule(n):
    nodes, weights = gauss_rule(n)
    basis = legendre_basis(nodes, 16)
    np.testing.assert_allclose((basis.T * weights) @ basis, np.eye(16), atol=3e-14)
    np.testing.assert_allclose(weights @ basis, 0, atol=5e-15)


def test_cached_rule_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        gauss_rule(5)[0][0] = 1


def test_panels_integrate_across_a_kink():
    nodes, weights = panel_rule(np.array([0, 0.25, 1]), 2)
    assert weights @ np.abs(nodes - 0.25) == pytest.approx(5 / 16, abs=1e-15)
