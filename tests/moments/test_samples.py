import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from momentbounds import MomentSketch, UnitMap, sketch
from momentbounds.moments.samples import summarise
from momentbounds.tables.table import open_tables


def test_moments_over_many_blocks_match_scipy_on_the_pooled_range():
    rows = np.sort(np.random.default_rng(0).gamma(2, size=(150_000, 2)), axis=0)
    unit_map, (summary, _) = summarise(open_tables([rows, [[-1, 50]]]), m=6)
    low, high = np.array([-1, rows[0, 1]]), np.array([rows[-1, 0], 50])
    assert unit_map.supports == tuple(zip(low, high, strict=True))
    x = (rows - low) / (high - low)
    central = [x.mean(0), *(stats.moment(x, j) for j in range(2, 7))]
    legendre = [(2 * j + 1) ** 0.5 * special.eval_sh_legendre(j, x).mean(0) for j in range(1, 7)]
    np.testing.assert_allclose(summary.central.T, central, rtol=1e-10)
    np.testing.assert_allclose(summary.legendre.T, legendre, atol=1e-11)
    assert summary.rows == 150_000
    np.testing.assert_array_equal([summary.minimum, summary.maximum], rows[[0, -1]])


@pytest.mark.parametrize(("support", "mean"), [((0, 1), 0.7), (None, 0.5)])
def test_a_constant_column_has_exactly_no_spread(support, mean):
    _, (summary,) = summarise(open_tables([np.full(300_001, 0.7)]), m=5, support=support)
    assert summary.central.tolist() == [[mean, 0, 0, 0, 0]]


@pytest.mark.parametrize("support", [None, (0, 2**31)])
def test_a_large_offset_costs_no_digits(support):
    unit_map, (summary,) = summarise(open_tables([1.7e9 + np.arange(4)]), m=5, support=support)
    ((low, high),) = unit_map.supports
    central = summary.central[0, 1:] * (high - low) ** np.arange(2, 6)
    np.testing.assert_allclose(central, [1.25, 0, 2.5625, 0], atol=1e-13)


def test_the_description_owns_up_to_everything_not_used_as_it_stood():
    frame = pd.DataFrame({"a": [-1, 0.5, np.nan, 2, 3], "b": 5, "who": "x"})
    like = MomentSketch(["a", "b"], UnitMap(((0, 0.5, 1), (0, 5)), ((0, 0.5, 1), (0, 1))))
    summary = sketch(frame, like=like, drop_missing=True).summary("sample 1")
    assert (summary.below.tolist(), summary.above.tolist()) == ([1, 0], [2, 0])
    assert summary.central[:, 0].tolist() == [0.625, 1]
    assert summary.describe() == (
        "Read 4 rows of a, b from sample 1; dropped 1 row with missing values; "
        "left out who (text); moved values outside the quantile map to its ends (3 in a)."
    )
