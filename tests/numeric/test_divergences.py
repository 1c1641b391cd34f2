from functools import reduce

import numpy as np
import pytest
from scipy import special, stats

from momentbounds.numeric.divergences import kl_terms, product_l1


@pytest.mark.parametrize("d", [1, 2, 3, 5])
@pytest.mark.parametrize("concentration", [0.05, 30])
def test_bracket_holds_the_full_sum(d, concentration):
    rng = np.random.default_rng(d)
    columns = [tuple(rng.dirichlet(np.full(9, concentration), 2)) for _ in range(d)]
    p, q = (reduce(np.multiply.outer, side) for side in zip(*columns, strict=True))
    for atoms in (6, 256):
        value, error = product_l1(columns, atoms=atoms)
        assert abs(value - np.abs(p - q).sum()) <= error + 1e-14
    assert error < 1e-3


@pytest.mark.parametrize("shift", [1e-12, 1e-6, 1.0])
def test_shifted_normals_in_five_columns(shift):
    x = np.linspace(-9, 10, 3001)
    column = tuple(stats.norm.pdf(x, mean) * (x[1] - x[0]) for mean in (0, shift))
    value, error = product_l1([column] * 5)
    assert value == pytest.approx(2 * special.erf(shift * np.sqrt(5 / 8)), rel=1e-3, abs=0)
    assert error < 1e-2 * value


def test_equal_and_disjoint_columns():
    same = (np.full(400, 1 / 400),) * 2
    apart = (np.array([1.0, 0, 0]), np.array([0, 1.0, 0]))
    assert product_l1([same] * 4)[0] == 0
    assert product_l1([apart, same, apart, same])[0] == pytest.approx(2)


@pytest.mark.parametrize("shift", [1e-10, 1e-3, 2.0])
def test_kl_of_shifted_normals(shift):
    x = np.linspace(-12, 12, 2001)
    weights = np.full(x.size, x[1] - x[0])
    value = weights @ kl_terms(stats.norm.logpdf(x), stats.norm.logpdf(x, shift))
    assert value == pytest.approx(shift**2 / 2, rel=1e-5, abs=0)
