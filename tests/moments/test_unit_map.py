import numpy as np
import pytest
from scipy import stats

from momentbounds import InputError, UnitMap, sketch


def test_a_linear_map_is_flat_beyond_its_support_and_counts_those_values():
    unit_map = UnitMap.linear([(10, 20), (-1, 1)])
    block = [[5, 0], [12.5, 1], [20, 3]]
    assert unit_map(block).tolist() == [[0, 0.5], [0.25, 1], [1, 1]]
    assert np.array(unit_map.count_beyond(block)).tolist() == [[1, 0], [0, 1]]


def test_a_quantile_map_approaches_the_distribution_function():
    unit_map = UnitMap.from_quantiles(np.random.default_rng(0).exponential(size=50_000))
    x = np.linspace(0, 3, 50)
    np.testing.assert_allclose(unit_map(x), stats.expon.cdf(x), atol=0.01)


def test_ties_are_merged():
    unit_map = UnitMap.from_quantiles([[0, 7]] * 10 + [[1, 7]] * 13 + [[2, 7]] * 10)
    assert unit_map.knots == ((0, 1, 2), (7,))
    assert unit_map([[0, 6], [1, 7], [2, 8]]).tolist() == [[0, 0], [0.5, 0.5], [1, 1]]


def test_a_declared_support_gives_the_outer_knots():
    unit_map = UnitMap.from_quantiles(np.linspace(2, 12, 101), support=(0, 10))
    assert unit_map.supports == ((0, 10),)
    assert unit_map([0, 7, 10]).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    "support", [(1, 0), (1, 1), (0, np.inf), (0, np.nan), (-1e308, 1e308), 3, [(0, 1)] * 3, "0-1"]
)
def test_bad_supports(support):
    with pytest.raises(InputError, match="`support=`"):
        sketch([[0, 1]], support=support)


def test_rows_of_another_width_are_refused():
    with pytest.raises(InputError, match="shape"):
        UnitMap.linear([(0, 1), (0, 1)])([0.5, 0.5])


@pytest.mark.parametrize(
    "knots",
    [
        np.linspace(-3, 3, 33),
        1.7e9 + np.arange(33) * 1e-6,
        np.geomspace(1e-300, 1e300, 33),
        np.r_[-1e300, np.linspace(0, 1e-12, 31), 1e300],
        np.sort(np.random.default_rng(0).standard_cauchy(400)),
        np.array([0.0]),
    ],
)
def test_long_columns_map_as_interpolation_does_however_uneven_the_knots(knots):
    rng = np.random.default_rng(1)
    levels = np.linspace(0.1, 0.9, len(knots))
    between = np.interp(rng.random(40_000), levels, knots)
    beside = [np.nextafter(knots, side) for side in (-np.inf, np.inf)]
    x = np.concatenate([between, knots, *beside, [-0.0, -np.inf, np.inf, -1.7e308, 1.7e308]])
    mapped = UnitMap((tuple(knots),), (tuple(levels),))(x)
    np.testing.assert_allclose(mapped, np.interp(x, knots, levels, 0, 1), rtol=3e-16, atol=0)


def test_knots_too_close_for_a_finite_slope_are_merged():
    pilot = np.r_[np.arange(100) * 1e-320, np.linspace(1, 2, 100)]
    mapped = UnitMap.from_quantiles(pilot)(pilot)
    assert mapped.min() == 0
    assert mapped.max() == 1
