import gzip
import lzma

import numpy as np
import pytest

from momentbounds import InputError
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.table import open_tables

CLEAN = "load,höhe\n1000.25,-2\n0.5,3\n7,4e2\n"
VALUES = [[1000.25, -2], [0.5, 3], [7, 400]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (table,) = open_tables([path], ReadOptions(**options))
        return table, np.vstack(list(table.blocks())).tolist()

    return write_and_read


SAME = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "spaces": (CLEAN.replace(",", " "), {"delimiter": " "}),
    "padded": (CLEAN.replace(",", " , "), {}),
    "bom": ("\ufeff" + CLEAN, {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "empty lines": ("\n" + CLEAN.replace("\n", "\n\n  \n,\n"), {}),
    "title": ("Plant 7\n\n" + CLEAN, {}),
    "title with crlf": (("Plant 7\n\n" + CLEAN).replace("\n", "\r\n"), {}),
    "padded title": ("Plant 7,\n,\n" + CLEAN, {}),
    "skipped lines": ("site,north\n" + CLEAN, {"skip_rows": 1}),
    "trailing separator": (CLEAN.replace("\n", ",\n"), {}),
    "separators after the data only": (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), {}),
    "separator after the names only": (CLEAN.replace("\n", ",\n", 1), {}),
    "title and trailing separators": ("Plant\nload,höhe\n1000.25,-2,\n.5,3,\n7,400,\n", {}),
    "quotes in a title": ('"Plant 7" in May\n' + CLEAN, {}),
    "padded quotes": (CLEAN.replace("load,höhe", '"load" , "höhe"').replace("7", '"7" '), {}),
    "gzip in capitals": (gzip.compress(CLEAN.encode()), {"name": "A.CSV.GZ"}),
    "minus sign": (CLEAN.replace("-", "\u2212"), {}),
    "decimal commas": (EUROPEAN, {"decimal": ","}),
    "thousands points": (EUROPEAN.replace("1000", "1.000"), {"thousands": "."}),
    "thousands commas": (CLEAN.replace("1000.25", '"1,000.25"'), {"thousands": ","}),
    "thousands spaces": (CLEAN.replace("1000", "1\u00a0000"), {"thousands": " "}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "data.csv.gz"}),
    "odd file name": (CLEAN, {"name": "it's [a]*?.CSV"}),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_same_as_the_clean_file(read, content, options):
    table, values = read(content, **options)
    assert (table.columns, values) == (("load", "höhe"), VALUES)


REFUSED = {
    "decimal commas": (EUROPEAN, {}, "'1000,25'.*`decimal=`"),
    "decimal commas in one column": ("a\n0,5\n1,5\n2,5\n", {}, "`decimal=`"),
    "thousands": ('a,b\n"1,000",1\n"2,000",2\n', {}, "`thousands=`"),
    "points that may be thousands": ("a;b\n1.250;1\n980;2\n", {}, "'1.250'.*`thousands=`"),
    "wrong thousands": (CLEAN, {"thousands": "."}, "'1000.25'"),
    "wrong decimal": (CLEAN.replace(",", ";"), {"decimal": ","}, "'1000.25'"),
    "cp1252": (CLEAN.encode("cp1252"), {}, "`encoding=`"),
    "late cp1252": (b"a,b\n" + b"1,x\n" * 9000 + b"1,\xe9\n", {}, "`encoding=`"),
    "utf-16": (CLEAN.encode("utf-16"), {}, "`encoding=`"),
    "utf-16 without a mark": ("a,b\n1,2\n".encode("utf-16-le"), {}, "`encoding=`"),
    "unknown encoding": (CLEAN, {"encoding": "klingon"}, "`encoding=`"),
    "extra field": ("a,b\n\n" + "1,2\n" * 299 + "1,2,3\n", {}, "line 302 has 3 field"),
    "short first row": ("1\n2,3\n4,5\n", {}, "line 1 does not match"),
    "missing": ("a\n0.2\nNaN\n0.6\n", {}, "'a', data row 2 is missing.*`drop_missing=`"),
    "empty cell": ("a,b\n1,2\n3,\n", {}, "'b', data row 2 is missing"),
    "all dropped": ("a,b\n1,\n,2\n", {"drop_missing": True}, "every row"),
    "infinite": ("a,b\n1,2\n-inf,3\n", {"drop_missing": True}, "'a', data row 2 is infinite"),
    "dirty cell": ("a,b\n1,2\n3,oops\n5,6\n", {}, "'b', data row 2 holds 'oops'"),
    "units": ("a,b\n1,2 kg\n3,4 kg\n", {}, "'2 kg'"),
    "two header rows": ("in,out\na,b\n1,2\n3,4\n", {}, "`skip_rows=`"),
    "totals": ("who,b\nx,2\ny,4\nTotal,6\n", {}, "row of totals"),
    "empty file": ("", {}, "no rows"),
    "header only": ("a,b\n", {}, "no rows"),
    "header only, named": ("a,b", {"columns": "a"}, "no rows"),
    "only text": ("a,b\nx,y\n", {}, "no numeric column"),
    "repeated name": ("a,a\n1,2\n", {}, "'a' occurs twice"),
    "repeated name, chosen": ("a,a\n1,2\n", {"columns": "a"}, "more than one column"),
    "unknown column": (CLEAN, {"columns": ["laod"]}, "nearest: 'load'"),
    "years or data": ("2019,2020\n0.5,0.25\n", {}, "`header=`"),
    "names and numbers": ("site,2020\nx,0.25\n", {}, "`header=`"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], {"name": "a.csv.gz"}, "cannot be read"),
    "false parquet": (CLEAN, {"name": "a.parquet"}, "cannot be read"),
    "false xlsx": (CLEAN, {"name": "a.xlsx"}, "cannot be read"),
    "no common separator": ("a;b\n1,2\n3|4\n", {}, "`delimiter=`"),
    "extra field in the sample": ("a;b\n" + "1;2\n" * 50 + "1;2;3\n", {}, "line 52 has 3"),
    "xz": (lzma.compress(CLEAN.encode()), {"name": "a.csv.xz"}, r"\.xz files.*unpack"),
    "packed parquet": (gzip.compress(b"PAR1\xff"), {"name": "a.parquet.gz"}, "unpack"),
    "json lines": ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', {"name": "a.txt"}, "holds JSON"),
    "names short of a field": ("a,b\nx,1,2\ny,3,4\n", {}, "line 1 does not match"),
    "text with trailing separators": ("a,b\nx,y,\nz,w,\n", {}, "line 1 does not match"),
    "false npy": (CLEAN, {"name": "a.npy"}, "cannot be read"),
}


@pytest.mark.parametrize(("content", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content, **options)
    assert "\n" not in str(caught.value)


def test_a_late_fraction_is_kept_and_the_file_comes_in_blocks(read):
    table, values = read("a\n" + "1000\n" * 300_000 + "1.5\n")
    assert (len(values), values[-1]) == (300_001, [1.5])
    assert len(list(table.blocks())) > 1


def test_rows_are_counted_across_blocks(read):
    with pytest.raises(InputError, match="data row 300001 is missing"):
        read("a\n" + "1000\n" * 300_000 + "NA\n")


def test_a_column_that_starts_late_is_not_taken_for_empty(read):
    assert read("a,b\n" + "1000,\n" * 300_000 + "1,2\n", drop_missing=True)[1] == [[1, 2]]


def test_other_columns_are_listed_as_left_out(read):
    table, values = read(',day,dots,who,note,x\n0,2024-01-31,31.01.2024,"A,\n1",,0.5\n')
    assert values == [[0.5]]
    assert table.left_out == {
        "": "no name",
        "day": "text",
        "dots": "text",
        "who": "text",
        "note": "empty",
    }


@pytest.mark.parametrize("note", ["a|b", "a;b", "it's 'so'", '"a,b,c"', 'disk 5" wide'])
def test_separators_inside_text_do_not_split_it(read, note):
    assert read(f"x,note\n1,{note}\n2,{note}\n")[1] == [[1], [2]]


def test_a_file_without_a_header_keeps_its_first_row(read):
    table, values = read("\ufeff" + CLEAN.split("\n", 1)[1])
    assert (table.columns, values) == (("x1", "x2"), VALUES)


@pytest.mark.parametrize("options", [{}, {"header": True}, {"skip_rows": 0}])
def test_trailing_separators_do_not_turn_data_into_names(read, options):
    table, values = read("a,b\n1,10,\n3,30,\n5,50,\n", **options)
    assert (table.columns, values) == (("a", "b"), [[1, 10], [3, 30], [5, 50]])


def test_options_settle_what_is_ambiguous(read):
    assert read("2019,2020\n0.5,1\n", header=True)[1] == [[0.5, 1]]
    assert read("2019,2020\n0.5,1\n", header=False)[1] == [[2019, 2020], [0.5, 1]]
    assert read("a\n0,5\n1,5\n", decimal=",")[1] == [[0.5], [1.5]]
    assert read("a;b\n1.250;1\n", decimal=".")[1] == [[1.25, 1]]
    assert read("a;b\n1.250;1\n", thousands=".")[1] == [[1250, 1]]
