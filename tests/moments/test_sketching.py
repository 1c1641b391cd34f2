import numpy as np
import pyarrow as pa
import pytest

import momentbounds as mb
from momentbounds.moments.unit_map import fingerprint, pilot_indices

RNG = np.random.default_rng(0)
X, Y = RNG.beta(2, 3, (600, 2)), RNG.beta(3, 3, (400, 2))


def frame(rows, names="ab"):
    return pa.table(dict(zip(names, rows.T.copy(), strict=True)))


def test_the_pilot_counts_kept_rows_across_sources():
    holed = np.insert(X, [0, 77], np.nan, axis=0)
    sketch = mb.sketch(holed, Y, seed=5, drop_missing=True)
    pilot = np.vstack([X, Y])[pilot_indices(1000, 5)]
    assert (sketch.rows, sketch.dropped, sketch.seed) == (1000, 2, 5)
    assert sketch.fingerprint == fingerprint(pilot)
    assert sketch.unit_map == mb.UnitMap.from_quantiles(pilot)


def test_one_row_and_constant_columns_can_be_sketched():
    assert mb.sketch([3.0]).summary().central[0, :3].tolist() == [0.5, 0, 0]


def test_like_matches_columns_by_name_or_else_in_order():
    first = mb.sketch(frame(X), m=3)
    by_name = mb.sketch(frame(Y[:, ::-1], "BA"), like=first)
    with pytest.warns(UserWarning, match="by position"):
        in_order = mb.sketch(Y, like=first)
    assert by_name.to_dict() == in_order.to_dict() | {"remarks": list(by_name.remarks)}
    assert (by_name.rows, by_name.m, by_name.fingerprint) == (400, 3, first.fingerprint)


def test_sketches_and_tables_merge_into_a_new_sketch():
    first = mb.sketch(X, support=(0, 1))
    total, whole = mb.sketch(Y, first), mb.sketch(np.vstack([X, Y]), support=(0, 1))
    np.testing.assert_allclose(total.legendre, whole.legendre, rtol=0, atol=1e-12)
    assert (first.rows, total.rows, total.seed) == (600, 1000, None)


@pytest.mark.parametrize("option", [{"m": 4}, {"support": (0, 1)}, {"columns": "x1"}])
def test_like_refuses_options_that_contradict_it(option):
    with pytest.raises(mb.InputError, match=f"omit `{next(iter(option))}=`"):
        mb.sketch(Y, like=mb.sketch(X), **option)


def test_a_linear_sketch_fits_as_its_table_does():
    sketch = mb.sketch(frame(10 * X), support=(0, 10), m=2)
    fitted, direct = mb.fit(sketch, m=4, columns="B"), mb.fit(10 * X[:, 1], m=4, support=(0, 10))
    assert fitted["b"].pdf([2, 5]) == pytest.approx(direct["x1"].pdf([2, 5]), rel=1e-9)
    assert not fitted.mapped_units
    with pytest.raises(mb.InputError, match="to order 4, not 5"):
        mb.fit(sketch)
    with pytest.raises(mb.InputError, match="omit `support=`"):
        mb.fit(sketch, m=4, support=(0, 20))


def test_results_on_a_quantile_map_say_that_they_are_in_mapped_units():
    sketch = mb.sketch(100 + X)
    fitted = mb.fit(sketch)
    assert fitted["x1"].mean() == pytest.approx(sketch.unit_map(100 + X)[:, 0].mean())
    for result in fitted, mb.check(sketch, 100 + Y), mb.distance(100 + Y, sketch, "cmd"):
        assert "mapped units" in str(result)


def test_check_gives_a_sketch_the_gaps_of_its_table():
    sketched, direct = mb.check(mb.sketch(X, support=(0, 1)), Y), mb.check(X, Y, support=(0, 1))
    assert sketched.to_dict()["gaps"]["l1"] == pytest.approx(direct.to_dict()["gaps"]["l1"])
    assert (sketched.subject.source, sketched.subject.target) == ("a sketch", "a sample")


@pytest.mark.parametrize("metric", ["moment", "cmd"])
@pytest.mark.parametrize("other", [Y, mb.sketch(Y, support=(-1, 2)), ["beta(2, 2)", "beta(3, 1)"]])
def test_distances_from_a_sketch_are_those_from_its_table(metric, other):
    plain = Y if isinstance(other, mb.MomentSketch) else other
    expected = mb.distance(X, plain, metric, support=(-1, 2), m=7)
    found = mb.distance(mb.sketch(X, support=(-1, 2)), other, metric, m=7)
    assert (found.value, found.kind) == (pytest.approx(expected.value, rel=1e-11), expected.kind)


def test_other_metrics_say_why_not():
    result = mb.distances(mb.sketch(X), Y, ["moment", "cmd", "tv"], cross_moments=True)
    assert list(result.distances) == ["moment"]
    assert "across columns" in result.skipped["cmd"]
    assert "only moment and cmd" in result.skipped["tv"]


@pytest.mark.parametrize("compare", [mb.check, mb.distances])
def test_sides_in_different_units_are_refused(compare):
    with pytest.raises(mb.InputError, match="maps of column 'x1' differ"):
        compare(mb.sketch(X), mb.sketch(Y))
    with pytest.raises(mb.InputError, match="quantile map cannot be compared"):
        compare(mb.sketch(X[:, 0]), "beta(2, 3)")


def test_columns_that_a_sketch_does_not_use_may_share_a_name(tmp_path):
    (tmp_path / "t.csv").write_text("n,a,n\n1,0.5,2\n")
    like = mb.sketch(frame(X[:, :1], "a"))
    assert mb.sketch(tmp_path / "t.csv", like=like).minimum.tolist() == [0.5]


def test_every_block_counts_once():
    x = np.sort(np.random.default_rng(0).random(3_000_000))
    found = mb.sketch(
        np.insert(x, range(0, len(x), 1000), np.nan), support=(0, 1), drop_missing=True
    )
    expected = found.empty()
    expected.update(x)
    assert (found.rows, found.dropped) == (len(x), 3000)
    np.testing.assert_allclose(found.legendre, expected.legendre, rtol=0, atol=1e-13)


@pytest.mark.parametrize("position", [0, 2_999_999])
def test_an_error_in_any_block_arrives_and_adds_nothing(monkeypatch, position):
    rows, total = np.zeros(3_000_000), mb.sketch([0.5], support=(0, 1))
    rows[position], add_rows = 1, mb.MomentSketch._add_rows

    def fail_in_the_thread(self, block, dropped):
        return add_rows(self, np.where(block == 1, np.inf, block), dropped)

    monkeypatch.setattr(mb.MomentSketch, "_add_rows", fail_in_the_thread)
    with pytest.raises(mb.InputError, match="infinite"):
        mb.sketch(total, rows)
    assert total.rows == 1
