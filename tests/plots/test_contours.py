"""Contours of joint densities."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import momentbounds as mb


def test_contours_of_a_normal_hold_their_shares():
    sds, firsts = np.array([1, 2, 3]), [tuple(row) for row in np.eye(3, dtype=int).tolist()]
    moments = dict.fromkeys(firsts, 0) | {(2, 0, 0): 1, (0, 2, 0): 4, (0, 0, 2): 9, (1, 0, 1): 2.4}
    axes = mb.plot(mb.fit_maxent(moments, basis="central", support=(-25, 25)))
    for ax, pair, rho in zip(axes, ([0, 1], [0, 2], [1, 2]), (0, 0.8, 0), strict=True):
        assert [ax.get_xlabel(), ax.get_ylabel()] == [f"column {k}" for k in pair]
        x, y = (ax.collections[0].get_paths()[-1].vertices / sds[pair]).T
        squares = (x**2 - 2 * rho * x * y + y**2) / (1 - rho**2)
        assert stats.chi2.cdf(squares, 2) == pytest.approx(0.25, abs=0.01)


def test_a_table_names_its_columns_and_a_flat_density_is_drawn():
    x, y = np.random.default_rng(0).random((2, 100))
    ax = Figure().add_subplot()
    assert mb.plot(mb.fit({"a": x, "b": x + y}, cross=True, m=2), ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert mb.plot(mb.fit_maxent({(1, 1): 0.25})).has_data()
