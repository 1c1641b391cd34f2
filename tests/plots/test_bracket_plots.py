import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import momentbounds as mb
from momentbounds.plots.brackets import band

BETA = ["2/7", "3/28", "1/21", "1/42", "1/77"]


def test_a_coarse_band_holds_between_its_points():
    corners, lower, upper = band(mb.MomentClass(["1/2", "1/3"], support=(0, 1)), (0, 1), 20)
    x = np.linspace(0.001, 0.999, 700)
    # Cantelli's limits, which are sharp where their two-point laws fit into [0, 1].
    cantelli = 1 / (1 + 12 * (x - 0.5) ** 2)
    left, right = x < 1 / 3, x > 2 / 3
    assert (np.interp(x, corners, upper)[left] >= cantelli[left]).all()
    assert (np.interp(x, corners, lower)[right] <= 1 - cantelli[right]).all()
    assert np.interp(0.05, corners, upper) < 0.4


@pytest.mark.parametrize("sketched", [False, True])
def test_the_fit_lies_in_the_band(sketched):
    rows = np.random.default_rng(0).gamma(3, size=500)
    known = (
        mb.MomentClass.of(mb.sketch(rows, m=2))
        if sketched
        else mb.MomentClass(BETA, support=(0, 1))
    )
    (fit,) = mb.plot(known).lines
    x, cdf = fit.get_xydata()[5:-5:20].T
    lower, upper = known.envelope(x)
    assert (lower <= cdf).all()
    assert (cdf <= upper).all()


@pytest.mark.parametrize(
    ("moments", "support"), [(["1/2", "1/4"], (0, 1)), ([0, 1], (-math.inf, math.inf))]
)
def test_a_class_without_a_fit_still_has_its_band(moments, support):
    ax = mb.plot(mb.MomentClass(moments, support=support))
    assert (len(ax.collections), len(ax.lines)) == (1, 0)


def test_each_polynomial_stays_on_its_side_and_touches_f_at_the_atoms():
    for ax, sign in zip(
        mb.plot(mb.MomentClass(BETA, support=(0, 1)).sf("0.6")), (-1, 1), strict=True
    ):
        x, r = ax.lines[-1].get_data()
        assert (sign * (r - (x > 0.6)) >= 0).all()
        atoms, heights = ax.collections[0].get_offsets().T
        away = abs(atoms - 0.6) > 1e-6
        assert away.sum() >= 2
        assert np.allclose(heights[away], atoms[away] > 0.6, atol=1e-5)


def test_a_distance_shows_the_pair_that_is_furthest_apart():
    uniform = mb.MomentClass(["1/2", "1/3", "1/4", "1/5", "1/6"], support=(0, 1))
    ax = mb.plot(uniform.distance(uniform, "kolmogorov"), ax=Figure().add_subplot())
    first, second = (line.get_ydata() for line in ax.lines)
    assert abs(first - second).max() == pytest.approx(4 / 9, abs=1e-3)
    ((start, end),) = ax.collections[0].get_segments()
    assert abs(end - start) == pytest.approx([0, 4 / 9], abs=1e-3)


def test_more_moments_draw_a_narrower_band_around_the_truth(monkeypatch):
    monkeypatch.setattr("momentbounds.plots.brackets._POINTS", 100)
    ax = mb.figure("bracket-bands")
    truth = ax.lines[0].get_xydata()[10:160:10]
    bands = [each.get_paths()[0] for each in ax.collections]
    assert all(each.contains_points(truth).all() for each in bands)
    # At x = 0.6 the least CDF is 1 less the greatest tail.
    for each, tail in zip(bands, (0.205255, 0.136307, 0.097297, 0.067397), strict=True):
        inside = each.contains_points([(0.6, 1 - tail + 1e-4), (0.6, 1 - tail - 0.02)])
        assert inside.tolist() == [True, False]
