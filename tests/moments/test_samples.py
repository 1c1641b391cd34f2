import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import momentbounds as mb
from momentbounds import MomentSketch, UnitMap, sketch


def test_moments_over_many_blocks_match_scipy_on_the_pooled_range():
    rows = np.sort(np.random.default_rng(0).gamma(2, size=(150_000, 2)), axis=0)
    low, high = np.array([-1, rows[0, 1]]), np.array([rows[-1, 0], 50])
    support = np.column_stack([low, high])
    pooled, given = (mb.distance(rows, [[-1, 50]], "moment", support=s) for s in (None, support))
    assert pooled.value == given.value
    summary = mb.fit(rows, m=6, support=support).sample
    x = (rows - low) / (high - low)
    central = [x.mean(0), *(stats.moment(x, j) for j in range(2, 7))]
    legendre = [(2 * j + 1) ** 0.5 * special.eval_sh_legendre(j, x).mean(0) for j in range(1, 7)]
    np.testing.assert_allclose(summary.central.T, central, rtol=1e-10)
    np.testing.assert_allclose(summary.legendre.T, legendre, atol=1e-11)
    assert summary.rows == 150_000
    np.testing.assert_array_equal([summary.minimum, summary.maximum], rows[[0, -1]])


@pytest.mark.parametrize(("support", "mean"), [((0, 1), 0.7), (None, 0.5)])
def test_a_constant_column_has_exactly_no_spread(support, mean):
    summary = sketch(np.full(300_001, 0.7), m=3, support=support).summary()
    assert summary.central.tolist() == [[mean, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize("support", [(1.7e9, 1.7e9 + 3), (0, 2**31)])
def test_a_large_offset_costs_no_digits(support):
    summary = sketch(1.7e9 + np.arange(4), support=support).summary()
    central = summary.central[0, 1:5] * float(np.ptp(support)) ** np.arange(2, 6)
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


INSIDE = np.linspace(0, 5, 22)
ROWS = np.append(INSIDE, np.linspace(5.5, 9, 18))
PAIRS = np.column_stack([np.random.default_rng(0).permutation(40) / 8, ROWS])
SUPPORT = {"support": (0, 5)}
CALLS = {
    "fit": lambda: mb.fit(ROWS, **SUPPORT),
    "joint fit": lambda: mb.fit(PAIRS, cross=True, **SUPPORT),
    "beside a half-line": lambda: mb.fit(PAIRS, m=1, support=[(0, np.inf), (0, 5)]),
    "fit to a sketch": lambda: mb.fit(mb.sketch(ROWS, **SUPPORT)),
    "check": lambda: mb.check(INSIDE, ROWS, **SUPPORT),
    "check on a sketch's map": lambda: mb.check(mb.sketch(INSIDE, **SUPPORT), ROWS),
    "moment": lambda: mb.distance(INSIDE, ROWS, "moment", **SUPPORT),
    "atoms": lambda: mb.distance(mb.Discrete(ROWS), "uniform(0, 5)", "moment", **SUPPORT),
    "fitted tv": lambda: mb.distance(ROWS, INSIDE, "tv", **SUPPORT),
    "histogram": lambda: mb.distance(ROWS, INSIDE, "kl", density="histogram", **SUPPORT),
    "cmd of a sketch": lambda: mb.distance(mb.sketch(ROWS, **SUPPORT), INSIDE, "cmd"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_rows_beyond_a_declared_support_are_refused(call):
    with pytest.raises(mb.InputError, match=r"18 of 40 .*outside .*\(0 to 5\)"):
        call()


def test_what_clips_nothing_still_answers():
    assert mb.fit(INSIDE, **SUPPORT)["x1"].mean() == pytest.approx(2.5)
    found = mb.distances(INSIDE, ROWS, ["cmd", "kolmogorov", "moment"], **SUPPORT)
    assert list(found.skipped) == ["moment"]
    assert found["kolmogorov"].value == pytest.approx(18 / 40)
    assert found["cmd"].value == pytest.approx(mb.cmd(INSIDE, ROWS, **SUPPORT))
