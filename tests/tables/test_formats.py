import datetime as dt
import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import momentbounds as mb
from momentbounds import InputError
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import find_column
from momentbounds.tables.table import open_source, open_tables

DAYS = [dt.date(2024, 1, 31), None, dt.date(2024, 2, 2)]
COLUMNS = {
    "x": [0.1, 1 / 4, -1e-300],
    "label": [1, None, 3],
    "who": ["007", None, "none"],
    "flag": [True, False, None],
    "day": DAYS,
}
ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
FORMATS = ["csv", "tsv", "csv.gz", "parquet", "xlsx", "dict", "pandas", "polars", "arrow"]


def open_table(source, options=None):
    return open_tables([source], options, names=["the sample"])[0]


def rows(source, **options):
    return np.vstack(list(open_table(source, ReadOptions(**options)).blocks())).tolist()


def texts(source, positions):
    blocks = list(source.texts(positions))
    assert {cells.type for block in blocks for cells in block} == {pa.string()}
    return [pa.concat_arrays(parts).to_pylist() for parts in zip(*blocks, strict=True)]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()  # Its first sheet stays empty.
        for title, content in sheets.items():
            sheet = book.create_sheet(title)
            for row in content:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.fixture(params=FORMATS)
def saved(request, tmp_path, workbook):
    kind, frame = request.param, pl.DataFrame(COLUMNS)
    path = tmp_path / f"table.{kind}"
    if kind == "xlsx":
        return workbook(data=ROWS)
    if kind == "parquet":
        frame.write_parquet(path)
    elif "sv" in kind:
        with pa.output_stream(path) as file:
            file.write(frame.write_csv(separator="\t" if kind == "tsv" else ",").encode())
    else:
        pandas = pd.DataFrame(COLUMNS).astype({"flag": "boolean"})
        return {"dict": COLUMNS, "pandas": pandas, "polars": frame, "arrow": frame.to_arrow()}[kind]
    return path


def test_every_format_gives_the_same_numbers_even_after_pickling(saved):
    table = open_table(saved, ReadOptions(columns=["LABEL", "x"], drop_missing=True))
    ((block, dropped),) = pickle.loads(pickle.dumps(table)).scan()
    assert (block.tolist(), dropped) == ([[1, 0.1], [3, -1e-300]], 1)
    assert block.flags.f_contiguous
    with pytest.raises(InputError, match=r"'label', data row 2 is missing.*`drop_missing=`"):
        rows(saved, columns="label")


def test_every_format_gives_the_same_texts(saved):
    source = open_source(saved, "table", ReadOptions())
    positions = [find_column(source, name) for name in ("DAY", "label", "who", "flag", "label")]
    assert texts(source, positions) == [
        ["2024-01-31", None, "2024-02-02"],
        ["1", None, "3"],
        ["007", None, "none"],
        ["true", "false", None],
        ["1", None, "3"],
    ]
    with pytest.raises(InputError, match=r"nearest: 'label'.*`group=`"):
        find_column(source, "lable", "group")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([2**60 + 1, 2], dtype=">i8"), [str(2**60 + 1), "2"]),
        ([1.0, np.nan, 0.5], ["1", None, "0.5"]),
        (np.ma.array([1, 2], mask=[0, 1]), ["1", None]),
        ([True, False], ["true", "false"]),
        (pd.Series(["a", None, " b"], dtype="category"), ["a", None, "b"]),
        (pl.Series(["a", None], dtype=pl.Categorical), ["a", None]),
    ],
)
def test_texts_of_one_column(values, expected):
    assert texts(open_source(values, "labels", ReadOptions()), [0]) == [expected]


def test_texts_and_numbers_stay_aligned_past_blank_rows_and_late_missing_values(tmp_path):
    lines = [f"{i},row {i}" for i in range(200_000)]
    lines[150_000] = "NA,row 150000"
    (tmp_path / "a.csv").write_text("x,id\n" + "\n,\n".join(lines))
    source = open_source(tmp_path / "a.csv", "", ReadOptions())
    expected = np.where(np.arange(200_000) == 150_000, np.nan, np.arange(200_000))
    np.testing.assert_array_equal(np.vstack(list(source.numbers([0])))[:, 0], expected)
    assert texts(source, [1]) == [[f"row {i}" for i in range(200_000)]]


TABLE = [["a", "b"], [0.5, 2], [1.25, "4"]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TABLE, {}),
        (TABLE[1:], {}),
        ([["Plant 7; north, 2024"], [], *TABLE], {}),
        ([[], *([None, *row] for row in TABLE[1:])], {}),
        ([[], ["site", "north"], *TABLE], {"skip_rows": 2}),
        ([*TABLE[:2], [], TABLE[2]], {}),
        ([*TABLE[:2], ["1,25", 4]], {"decimal": ","}),
        ([*TABLE, [3, "#DIV/0!"]], {"drop_missing": True}),
        ([[*row, dt.datetime(2024, 1, 2, 3), dt.time(4)] for row in TABLE[1:]], {"header": False}),
    ],
)
def test_sheets_as_people_lay_them_out(workbook, content, options):
    assert rows(workbook(data=content), **options) == [[0.5, 2], [1.25, 4]]


@pytest.mark.parametrize(
    ("sheets", "options", "message"),
    [
        ({"a": TABLE, "b": TABLE}, {}, r"`sheet=` one of \['a', 'b'\]"),
        ({"a": TABLE}, {"sheet": "c"}, "no sheet 'c'"),
        ({"a": TABLE}, {"sheet": "Sheet"}, "no rows"),
        ({}, {}, "no rows"),
        ({"a": [*TABLE, [3, "#DIV/0!"]]}, {}, "'b', data row 3 is missing"),
        ({"a": [["x"], [1], ["#N/A"], [2]]}, {}, "'x', data row 2 is missing"),
        ({"a": [["who", "x"], ["me", 1], ["Total", 1]]}, {}, "row of totals"),
    ],
)
def test_sheets_that_are_refused(workbook, sheets, options, message):
    with pytest.raises(InputError, match=message):
        rows(workbook(**sheets), **options)


def test_a_sheet_is_chosen_by_name(workbook):
    assert rows(workbook(Old=TABLE, New=[["a"], [7]]), sheet="new") == [[7]]


@pytest.mark.parametrize("columns", [{"a": [1], "b": [1, 2]}, {"a": 1}, {"a": [1, "x"]}, {}])
def test_a_dict_that_is_no_table(columns):
    with pytest.raises(InputError, match="the sample"):
        rows(columns)


def test_a_large_offset_loses_nothing_on_the_way_from_a_file(tmp_path):
    (tmp_path / "t.csv").write_text("t\n" + "".join(f"{1_700_000_000 + i}\n" for i in range(4)))
    assert rows(tmp_path / "t.csv") == [[1.7e9 + i] for i in range(4)]
    density = mb.fit(tmp_path / "t.csv", m=2)["t"]
    assert density.std() ** 2 == pytest.approx(1.25, rel=1e-7)


def test_a_fit_names_a_constant_column(tmp_path):
    (tmp_path / "t.csv").write_text("level\n" + "0.7\n" * 5)
    with pytest.raises(InputError, match=r"'level'.* is constant \(0.7\)"):
        mb.fit(tmp_path / "t.csv")
