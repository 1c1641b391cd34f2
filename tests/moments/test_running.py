import json

import mpmath
import numpy as np
import pytest
from scipy import special

from momentbounds import InputError, UnitMap
from momentbounds.moments.running import RunningMoments

UNIT = UnitMap.linear((0, 1))


def seen(rows, unit_map=UNIT, m=48):
    moments = RunningMoments(unit_map, m)
    moments.update(np.reshape(rows, (len(rows), len(unit_map.knots))))
    return moments


def summary(moments):
    return moments.summary("rows", (), dropped=0, left_out={})


def shapes():
    rng = np.random.default_rng(0)
    return {
        "uniform": rng.random(5000),
        "sorted": np.sort(rng.beta(0.3, 0.3, 5000)),
        "binary": np.sort(rng.integers(2, size=5000)).astype(float),
        "outlier, then a far mass": np.r_[1, np.zeros(999), np.full(4000, 0.5)],
        "atom, then a rise": np.r_[np.zeros(4000), np.geomspace(1e-9, 1, 1000)],
        "narrow": rng.normal(0.7, 1e-7, 5000),
    }


@pytest.mark.parametrize("shape", shapes())
def test_merging_in_any_order_equals_one_pass(shape):
    x = shapes()[shape]
    whole = summary(seen(x))
    for order in (np.arange(20), np.random.default_rng(1).permutation(20)):
        merged = RunningMoments(UNIT, 48)
        for part in x.reshape(20, -1)[order]:
            merged.merge(seen(part))
        found = summary(merged)
        np.testing.assert_allclose(found.legendre, whole.legendre, rtol=0, atol=1e-12)
        scale = np.abs(x - x.mean()).max() ** np.arange(2, 31)
        assert (np.abs(found.central - whole.central)[0, 1:30] <= 1e-12 * scale).all()
        assert (found.rows, found.minimum, found.maximum) == (len(x), x.min(), x.max())


def test_order_48_agrees_with_extended_precision():
    x = np.random.default_rng(2).beta(2, 5, 40)
    found = summary(seen(x))
    with mpmath.workdps(60):
        points = [mpmath.mpf(value) for value in x]
        mean = sum(points) / 40
        for j in (2, 3, 17, 47, 48):
            legendre = sum(mpmath.legendre(j, 2 * p - 1) for p in points) / 40 * (2 * j + 1) ** 0.5
            central = sum((p - mean) ** j for p in points) / 40
            assert found.legendre[0, j - 1] == pytest.approx(float(legendre), abs=1e-13)
            assert found.central[0, j - 1] == pytest.approx(float(central), rel=1e-12, abs=0)


@pytest.mark.parametrize(("rows", "d", "m"), [(300_001, 1, 5), (9000, 40, 2), (3, 700, 1)])
def test_every_cell_of_any_shape_counts_once(rows, d, m):
    x = np.random.default_rng(3).uniform(-0.1, 1.2, (rows, d))
    found = summary(seen(x, UnitMap.linear([(0, 1)] * d), m))
    expected = (2 * m + 1) ** 0.5 * special.eval_sh_legendre(m, x.clip(0, 1)).mean(axis=0)
    np.testing.assert_allclose(found.legendre[:, -1], expected, atol=1e-13)
    assert found.below.tolist() == (x < 0).sum(axis=0).tolist()
    assert found.above.tolist() == (x > 1).sum(axis=0).tolist()


def test_a_merge_adds_the_counts_beyond_the_map():
    moments = seen([-1, 0.5, 2])
    moments.merge(seen([-3, -2, 0.1, 4, 5, 6]))
    assert (summary(moments).below.tolist(), summary(moments).above.tolist()) == ([3], [4])


def test_a_constant_column_stays_exact_through_merges():
    moments = seen([0.1] * 7)
    moments.merge(seen([0.1] * 1000))
    moments.merge(RunningMoments(UNIT, 48))
    assert summary(moments).central.tolist() == [[0.1] + [0] * 47]


def test_an_offset_changes_nothing():
    x = np.random.default_rng(4).integers(1000, size=500).astype(float)
    near, far = (seen(x + at, UnitMap.linear((at, at + 1000))) for at in (0, 1.7e9))
    assert summary(near).central.tolist() == summary(far).central.tolist()


def test_the_state_is_as_documented_and_survives_json():
    state = {key: array.tolist() for key, array in seen([0.5, 1, 3, 0.75], m=3).state().items()}
    assert state == {
        "rows": 4,
        "minimum": [0.5],
        "maximum": [3],
        "below": [0],
        "above": [1],
        "low": [0.5],
        "high": [1],
        "chebyshev": [[0.25, 0.5, 0.25]],  # t is -1, 1, 1 and 0
    }
    loaded = RunningMoments.from_state(UNIT, json.loads(json.dumps(state)))
    assert {key: array.tolist() for key, array in loaded.state().items()} == state


@pytest.mark.parametrize(
    "damage",
    [
        {"rows": -1},
        {"rows": 2.5},
        {"rows": 0},
        {"above": [3]},
        {"minimum": [9]},
        {"maximum": ["1"]},
        {"low": [0, 0]},
        {"high": [2]},
        {"chebyshev": [[]]},
        {"chebyshev": [[1.5]]},
        {"chebyshev": [[np.nan]]},
    ],
)
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(InputError, match="stored"):
        RunningMoments.from_state(UNIT, seen([0.2, 0.4]).state() | damage)


def test_other_maps_and_orders_do_not_merge():
    for other in (seen([0.5], m=3), seen([0.5], UnitMap.linear((0, 2)))):
        with pytest.raises(InputError, match="cannot be merged"):
            seen([0.5]).merge(other)


def test_values_beyond_a_quantile_map_are_not_said_to_leave_a_support():
    moments = seen([0.5, 7.0], UnitMap.from_quantiles(np.linspace(0, 1, 50) ** 2), m=2)
    text = moments.summary("t", ("x",), dropped=0, left_out={}).describe()
    assert text.endswith("outside the quantile map to its ends (1 in x).")
