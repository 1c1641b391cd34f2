import numpy as np
import pandas as pd
import pytest

from momentbounds import InputError
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.table import open_tables

FRAME = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=3),
        "b": [1, 2, 3],
        "who": ["x", 7, "z"],
        "a": np.float32([0.5, 0.25, 4]),
    },
    index=[9, 4, 6],
)
VALUES = [[1, 0.5], [2, 0.25], [3, 4]]


def open_table(source, options=None):
    return open_tables([source], options, names=["the sample"])[0]


def rows(table):
    return np.vstack(list(table.blocks())).tolist()


def test_every_format_gives_the_same_rows_each_time(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv")
    FRAME.astype({"who": str}).to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", VALUES)
    for source in [FRAME, VALUES, *tmp_path.iterdir()]:
        table = open_table(source)
        assert rows(table) == rows(table) == VALUES
    assert open_table(FRAME).left_out == {"day": "dates or times", "who": "text"}
    chosen = open_table(tmp_path / "t.parquet", ReadOptions(columns=["A", "b"]))
    assert rows(chosen) == [row[::-1] for row in VALUES]


@pytest.mark.parametrize("source", [[1, 2], np.array([1.0, 2.0]), pd.Series([1, 2])])
def test_one_dimension_is_one_column(source):
    assert rows(open_table(source)) == [[1], [2]]


def test_later_tables_are_matched_by_name():
    other = pd.DataFrame({"A": [5], "extra": [0], "B": [6]})
    _, matched = open_tables([FRAME, other], names=["source", "target"])
    assert (matched.columns, rows(matched)) == (("b", "a"), [[6, 5]])
    assert matched.left_out == {"extra": "not used in source"}
    with pytest.raises(InputError, match="sample 2 has no column 'b'"):
        open_tables([FRAME, other[["A"]]])


def test_names_that_differ_only_in_case_stay_apart():
    first, second = pd.DataFrame({"t": [1], "T": [2]}), pd.DataFrame({"T": [4], "t": [3]})
    assert rows(open_tables([first, second])[1]) == [[3, 4]]


@pytest.mark.parametrize("columns", [None, ["b", "a"]])
def test_tables_without_names_are_matched_in_order(columns):
    options = ReadOptions(columns=columns)
    assert rows(open_tables([FRAME, [[7, 8]]], options)[1]) == [[7, 8]]
    with pytest.raises(InputError, match="matched in order"):
        open_tables([FRAME, [[7, 8, 9]]], options)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no-such-file.csv", "does not exist"),
        (".", "not a regular file"),
        ([], "no rows"),
        (FRAME[:0], "no rows"),
        ([[1, 2], [3]], "not a table"),
        (np.zeros((2, 2, 2)), "shape"),
        ([1j], "real numbers"),
        ([0.2, np.nan, 0.6], "row 2 is missing"),
        (np.ma.array([1, 2], mask=[0, 1]), "row 2 is missing"),
        (pd.Series([1, None], dtype="Int64"), "row 2 is missing"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        rows(open_table(source))


@pytest.mark.parametrize(
    ("file", "delimiter", "width"),
    [("gas_turbine/gt_2011.csv", ",", 11), ("wine_quality/winequality-red.csv", ";", 12)],
)
def test_real_files_agree_with_numpy(shared_data, file, delimiter, width):
    expected = np.loadtxt(shared_data / file, delimiter=delimiter, skiprows=1)
    table = open_table(shared_data / file)
    assert len(table.columns) == width
    assert rows(table) == expected.tolist()
