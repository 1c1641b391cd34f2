import csv
import os
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from momentbounds import InputError, audit, draw_rows


def read(path, delimiter=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.fixture
def table(tmp_path):
    rows = pd.DataFrame(
        {"id": range(60), "x": np.arange(60) - 9.5, "user": np.arange(60) ** 2 // 200}
    )
    rows.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "to-label.csv"


def test_the_file_holds_the_drawn_rows_in_order(table, out):
    drawn, rows = draw_rows(table, 10, out, label="y"), read(out)
    assert [int(row["id"]) for row in rows] == list(drawn.rows)
    assert [int(row["audit_row"]) - 1 for row in rows] == list(drawn.rows)
    assert [row["audit_order"] for row in rows] == [str(i) for i in range(1, 11)]
    assert {row["y"] for row in rows} == {""}


def test_every_row_is_as_likely_in_every_place():
    table = {"a": list("abcd")}
    orders = np.array([draw_rows(table, 4, seed=seed).rows for seed in range(600)])
    counts = np.array([np.bincount(place) for place in orders.T])
    assert np.abs(counts - 150).max() < 4 * np.sqrt(600 * 3 / 16)


def test_two_draws_give_the_file_of_one(table, out, tmp_path):
    draw_rows(table, 10, out)
    assert draw_rows(table, 25, out).added == 15
    draw_rows(table, 25, tmp_path / "once.csv")
    assert out.read_bytes() == (tmp_path / "once.csv").read_bytes()


def test_a_sorted_and_resaved_file_is_only_added_to(table, out):
    draw_rows(table, 10, out)
    sheet = pd.read_csv(out).sort_values("x").assign(y="yes", note='a;"b"\nc')
    sheet = sheet[sheet.columns[::-1]].drop(columns="user")
    out.write_text(sheet.to_csv(sep=";", decimal=",", index=False).rstrip())
    before = out.read_bytes()
    drawn = draw_rows(table, 15, out)
    assert out.read_bytes().startswith(before)
    new = pd.read_csv(out, sep=";", decimal=",")[10:]
    assert list(new.x) == [row - 9.5 for row in drawn.rows[10:]]
    assert new.y.isna().all()


def test_deleted_rows_come_back(table, out):
    first = draw_rows(table, 10, out)
    pd.read_csv(out).drop([2, 5]).to_csv(out, index=False)
    again = draw_rows(table, 10, out)
    assert sorted(int(row["id"]) for row in read(out)) == sorted(first.rows)
    assert any(remark.startswith("2 row(s) had been deleted") for remark in again.remarks)


def test_a_smaller_count_removes_nothing(table, out):
    draw_rows(table, 10, out)
    before = out.read_bytes()
    assert "for 4 more, pass 14" in draw_rows(table, 4, out).remarks[0]
    assert out.read_bytes() == before


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda table, out: None, {"seed": 1}, "drawn with `seed=` 0"),
        (lambda table, out: None, {"group": "user"}, "drawn without `group=`"),
        (lambda table, out: edit(table, lambda t: t[::-1]), {}, "has changed"),
        (lambda table, out: edit(table, lambda t: t.replace(49.5, 1)), {}, "has changed"),
        (
            lambda table, out: out.write_text("a,b\n1,2\n"),
            {},
            "no earlier draw, as it has no audit_order",
        ),
        (lambda table, out: edit(out, lambda t: pd.concat([t, t[:1]])), {}, "no longer agree"),
        (lambda table, out: edit(out, lambda t: t.assign(audit_order=1)), {}, "no longer agree"),
        (lambda table, out: edit(out, lambda t: t.drop(columns="audit_row")), {}, "exactly one"),
    ],
)
def test_another_draw_or_file_is_left_alone(table, out, spoil, options, message):
    draw_rows(table, 10, out)
    spoil(table, out)
    before = out.read_bytes()
    with pytest.raises(InputError, match=message):
        draw_rows(table, 20, out, **options)
    assert out.read_bytes() == before


def test_the_table_is_never_the_output(table):
    with pytest.raises(InputError, match="also an input"):
        draw_rows(table, 5, table)


def test_a_failed_write_keeps_the_labels(table, out, monkeypatch):
    draw_rows(table, 10, out)
    before = out.read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        draw_rows(table, 20, out)
    assert out.read_bytes() == before


def test_formulas_become_text_and_numbers_stay(out):
    written = {"=1+1": "'=1+1", "@A1": "'@A1", "-ve": "'-ve", " +A1": "' +A1", "'=x": "''=x"}
    written |= {same: same for same in ["-3", "-1.5e-7", "+2", "NA", "it's", "a\nb", "a;=b"]}
    draw_rows({"=name": list(written)}, 99, out)
    rows = sorted(read(out), key=lambda row: int(row["audit_row"]))
    assert [row["'=name"] for row in rows] == list(written.values())
    assert '"a;=b"' in out.read_text()


def test_groups_are_drawn_whole(table, out):
    sizes = pd.read_csv(table).user.value_counts()
    drawn, rows = draw_rows(table, 5, out, group="user"), pd.read_csv(out)
    assert drawn.largest_group == sizes.max()
    assert rows.user.nunique() == rows.audit_order.nunique() == 5
    assert list(rows.groupby("user").user.transform("size")) == list(sizes[rows.user])


def test_embeddings_are_left_out_by_name(tmp_path, out):
    rows = pa.table({"text": ["a", "b"], "vector": [[1.0], [2.0]]})
    pq.write_table(rows, tmp_path / "new.parquet")
    assert "'vector'" in draw_rows(tmp_path / "new.parquet", 2, out).remarks[0]
    assert sorted(row["text"] for row in read(out)) == ["a", "b"]


def test_the_fingerprint_does_not_depend_on_blocks(tmp_path, out):
    rows = pa.table({"a": list(range(50))})
    draw_rows(rows, 5, out)
    assert draw_rows(pa.concat_tables([rows[:7], rows[7:]]), 9, out).added == 4


def test_text_that_looks_numeric_keeps_its_points_in_a_file_with_decimal_commas(out):
    texts = {"p": ["1.1.2", "2.0.1"] * 20, "day": ["01.03.2024"] * 40, "version": ["1.10"] * 40}
    table = pd.DataFrame(texts | {"x": np.arange(40) + 0.5})
    draw_rows(table, 5, out)
    pd.read_csv(out, dtype=dict.fromkeys(texts, str)).to_csv(out, sep=";", decimal=",", index=False)
    rows = list(draw_rows(table, 40, out).rows)
    sheet = pd.read_csv(out, sep=";", decimal=",", dtype=dict.fromkeys(texts, str))
    assert sheet[table.columns].to_dict("list") == table.iloc[rows].to_dict("list")


@pytest.mark.parametrize("cell", ["a;b;c;d;e;f;g\n" * 39, "x" * 140_000], ids=["lines", "long"])
def test_a_draw_with_large_cells_is_read_and_extended(out, cell):
    table = {"text": [cell] * 12, "p": ["a", "b"] * 6}
    draw_rows(table, 5, out, label="y")
    edit(out, lambda sheet: sheet.assign(y=sheet.p))
    assert draw_rows(table, 8, out).added == 3
    assert audit(out, label="y", prediction="p").labelled == 5


def test_a_row_that_could_not_be_read_back_is_not_written(out):
    with pytest.raises(InputError, match=r"column 'text'.*longer than"):
        draw_rows({"text": ["x" * 300_000], "p": [1]}, 1, out)


def test_the_tables_delimiter_is_not_the_draws(tmp_path, out):
    (table := tmp_path / "new.csv").write_text("a b\n" + "1 2\n" * 9)
    draw_rows(table, 3, out, delimiter=" ")
    assert draw_rows(table, 5, out, delimiter=" ").added == 2


@pytest.mark.parametrize("places", [[0], [3], [1, 3], [3, 4, 5]])
def test_a_table_may_gain_columns(table, out, tmp_path, places):
    draw_rows(table, 25, whole := tmp_path / "whole.csv", columns=["x"])
    draw_rows(table, 10, out, columns=["x"])
    rows = pd.read_csv(table)
    for at in places:
        rows.insert(at, f"new{at}", 7)
    draw_rows(rows, 25, out)
    assert out.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("spelling", ["{:,}", "{:.1f}", "{:,.2f}", "{:.3f}"])
def test_the_draws_own_numbers_may_be_formatted(out, spelling):
    table = {"loss": [0] * 5000}
    draw_rows(table, 1100, out)
    edit(out, lambda t: t.assign(**{c: t[c].map(spelling.format) for c in t.columns[[0, 2]]}))
    assert audit("loss", table=out).labelled == 1100
    assert draw_rows(table, 1200, out).added == 100


def test_every_type_of_a_frame_is_written_as_text_or_named(out):
    frame = pd.DataFrame({"cut": pd.cut([1, 1], [0, 2]), "id": [uuid.UUID(int=1)] * 2})
    frame = frame.assign(month=pd.Period("2024-03"), mixed=pd.Categorical([1, "1"]), z=1j)
    frame = frame.assign(embedding=list(np.ones((2, 2000))), raw=[b"\xff", b"a"])
    (remark,) = draw_rows(frame, 2, out).remarks
    assert "'embedding', 'raw'" in remark
    assert list(read(out)[0].values())[1:6] == ["(0, 2]", str(frame.id[0]), "2024-03", "1", "1j"]


def test_a_class_reads_back_after_any_white_space(out):
    spaces = [c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace()]
    draw_rows({"p": [f"{space}-ve" for space in spaces]}, 99, out)
    sheet = pd.read_csv(out).assign(y="-ve")
    assert audit(sheet, label="y", prediction="p").mean == 0


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (None, {"label": "x"}, "values in column 'x' already"),
        ({}, {"label": "y"}, "no column 'y'"),
        ({"columns": ["x"]}, {"columns": ["x", "id"]}, "differ in 'id'"),
        ({}, {"columns": ["x"]}, "differ in 'id', 'user'"),
        ({}, {"prediction": "x"}, "needs both"),
        ({}, {"prediction": "x", "against": "id"}, "drawn without `prediction=`"),
    ],
)
def test_no_option_of_a_draw_is_dropped(table, out, first, second, message):
    if first is not None:
        draw_rows(table, 5, out, **first)
    with pytest.raises(InputError, match=message):
        draw_rows(table, 9, out, **second)


def test_the_same_options_extend_a_draw(table, out):
    for count in 5, 10:
        assert draw_rows(table, count, out, label="y", columns=["x"]).added == 5


def test_an_array_of_long_doubles_is_drawn_like_any_other(tmp_path):
    values = np.arange(5) + 0.5
    for name, kind in ("long.csv", np.longdouble), ("plain.csv", float):
        draw_rows(values.astype(kind), 3, tmp_path / name)
    assert (tmp_path / "long.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


@pytest.mark.parametrize("rare", ["401.9", "1,2", "1,250"])
def test_a_class_first_drawn_later_keeps_its_mark(out, rare):
    first = list(draw_rows({"x": range(40)}, 5).rows)
    table = pd.DataFrame({"x": np.arange(40) + 0.5, "p": rare, "mixed": "1,2"})
    table.loc[first, ["p", "mixed"]] = "250", "0.5"
    draw_rows(table, 5, out)
    pd.read_csv(out).to_csv(out, sep=";", decimal=",", index=False)
    draw_rows(table, 40, out)
    added = {(row["x"][-2:], row["p"], row["mixed"]) for row in read(out, ";")[5:]}
    assert added == {(",5", rare, "1,2")}


@pytest.mark.parametrize("other", ["a", "-ve"])
def test_a_typed_class_may_start_with_an_apostrophe(out, other):
    draw_rows({"p": ["'-ve"] * 7 + [other] * 3}, 10, out)
    typed = pd.read_csv(out).assign(y="'-ve")
    assert audit(typed, label="y", prediction="p").mean == 0.3


def test_durations_have_a_unit_and_extension_types_are_named(tmp_path, out):
    waits = pd.to_timedelta([11, -0.25, None], "s")
    pd.DataFrame({"wait": waits, "month": pd.Period("2024-03")}).to_parquet(tmp_path / "a.parquet")
    (remark,) = draw_rows(tmp_path / "a.parquet", 3, out).remarks
    assert "periods" in remark
    assert {row["wait"] for row in read(out)} == {"11 s", "'-0.25 s", ""}


def test_an_unknown_type_is_not_written_as_its_storage(tmp_path, out):
    month = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "other.period"})
    rows = pa.table([[602], [1]], schema=pa.schema([month, ("p", pa.int64())]))
    pq.write_table(rows, tmp_path / "a.parquet")
    assert "'month'" in draw_rows(tmp_path / "a.parquet", 1, out).remarks[0]
