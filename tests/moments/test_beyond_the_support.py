import numpy as np
import pytest

import momentbounds as mb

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
