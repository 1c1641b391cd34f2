import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import eval_sh_legendre

from momentbounds import InputError, MomentSketch, UnitMap

SQUARE = UnitMap.linear([(0, 1), (0, 1)])


def filled(rows, unit_map=SQUARE, columns=("a", "b"), **options):
    sketch = MomentSketch(columns, unit_map, **options)
    sketch.update(rows)
    return sketch


def direct(unit, order):
    moments = [np.sqrt(2 * j + 1) * eval_sh_legendre(j, unit).mean(0) for j in range(1, order + 1)]
    return np.transpose(moments)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from([0, 1e9]), st.sampled_from([1, 5, 16]), st.booleans())
def test_merging_in_any_order_equals_one_pass(data, offset, m, ordered):
    rows = offset + np.random.default_rng(data.draw(st.integers(0, 99))).lognormal(size=(200, 2))
    unit_map = UnitMap.from_quantiles(rows[:50])
    rows = np.sort(rows, axis=0) if ordered else rows
    cuts = sorted(data.draw(st.lists(st.integers(0, 200), max_size=6)))
    parts = [filled(part, unit_map, m=m) for part in np.split(rows, cuts)]
    while len(parts) > 1:
        parts = data.draw(st.permutations(parts))
        parts[0].merge(parts.pop())
    merged, whole = parts[0].to_dict(), filled(rows, unit_map, m=m).to_dict()
    moments = merged.pop("legendre")
    np.testing.assert_allclose(moments, whole.pop("legendre"), rtol=0, atol=1e-12)
    np.testing.assert_allclose(moments, direct(unit_map(rows), 2 * m), rtol=0, atol=1e-11)
    assert merged == whole


def test_a_large_offset_costs_no_digits_and_a_constant_has_no_spread():
    steps = np.arange(65) / 64
    rows = np.column_stack([1e12 + steps, np.full(65, 0.1)])
    sketch = filled(rows, UnitMap.linear([(1e12, 1e12 + 1), (0, 1)]))
    np.testing.assert_allclose(sketch.legendre[0], direct(steps, 10), rtol=0, atol=1e-13)
    assert sketch.summary().central[1].tolist() == [0.1] + [0] * 9


def test_values_beyond_the_map_are_counted_and_shown():
    sketch = filled([[-1, 0], [-2, 1], [0.5, 7]])
    assert (sketch.below.tolist(), sketch.above.tolist()) == ([2, 0], [0, 1])
    assert (sketch.minimum.tolist(), sketch.maximum.tolist()) == ([-2, 0], [0.5, 7])
    assert "3 in all" in str(sketch)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 0], [0, np.nan]], "column 'b', row 2 is missing"),
        ([[None, 0]], "column 'a', row 1 is missing"),
        (np.ma.masked_equal([[0, 9]], 9), "column 'b', row 1 is missing"),
        ([[np.inf, 0]], "column 'a', row 1 is infinite"),
        ([0, 1], "shape"),
        ([["x", "y"]], "real numbers"),
        ([[1j, 0]], "real numbers"),
        (pa.table({"a": [0.0], "c": [0.0]}), "no column 'b'"),
    ],
)
def test_bad_rows_are_refused_and_add_nothing(rows, message):
    sketch = filled([[0.5, 0.5]])
    before = sketch.to_dict()
    with pytest.raises(InputError, match=message):
        sketch.update(rows)
    assert sketch.to_dict() == before


def test_a_frames_columns_are_taken_by_name():
    assert filled(pa.table({"b": [0.2], "id": ["x"], "a": [0.7]})).minimum.tolist() == [0.7, 0.2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ("a", "c")}, "only one has column 'b'"),
        ({"columns": ("b", "a")}, "different orders"),
        ({"unit_map": UnitMap.linear([(0, 1), (0, 2)])}, "column 'b' differ.*0.0:1.0.*0.0:2.0"),
        ({"m": 4}, "m = 5 and the other m = 4"),
        ({"seed": 0, "fingerprint": "other"}, "different pilot rows"),
    ],
)
def test_a_refused_merge_names_the_difference(options, message):
    with pytest.raises(InputError, match=message):
        filled([[0, 1]], seed=0, fingerprint="own").merge(filled([[0, 1]], **options))


def test_a_merge_keeps_the_origin_of_the_map_and_leaves_the_other_alone():
    plain, piloted = filled([[0, 1]]), filled([[1, 0]], seed=4, fingerprint="f")
    before = piloted.to_dict()
    plain.merge(piloted)
    assert (plain.rows, plain.seed, plain.fingerprint) == (2, 4, "f")
    assert piloted.to_dict() == before


@pytest.mark.parametrize("rows", [[], [[0.1, 0.9]]])
def test_it_pickles_and_reports_with_or_without_rows(rows):
    sketch = filled(rows, columns=("<b>", "[red]"))
    assert pickle.loads(pickle.dumps(sketch)).to_dict() == sketch.to_dict()
    assert json.loads(json.dumps(sketch.to_dict(), allow_nan=False))["rows"] == len(rows)
    assert "<b>" not in sketch._repr_html_()
    assert ("[red]" if rows else "no rows") in str(sketch)
