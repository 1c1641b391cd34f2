import numpy as np
import pytest

from momentbounds.numeric.quadrature import gauss_rule, legendre_basis, panel_rule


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
