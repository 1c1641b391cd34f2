import csv
import io
import random

import pytest

from momentbounds import InputError
from momentbounds.tables.delimited import checked_blocks
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.table import open_source

MANY = "1,ok\n" * 250_000  # more than one block


@pytest.fixture
def first_column(tmp_path):
    def read(text, how="numbers", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(options.get("encoding", "utf-8")))
        source = open_source(path, "", ReadOptions(**options))
        if how == "texts":
            return [float(cell) for (cells,) in source.texts([0]) for cell in cells.to_pylist()]
        return [value for block in source.numbers([0]) for value in block[:, 0].tolist()]

    return read


MALFORMED = {
    "never closed": ('a,note\n1,ok\n3,"bad\n5,ok\n7,ok\n', 3),
    "two strays": ('a,note\n1,ok\n3,"bad\n5,ok\n7,"worse\n9,ok\n', 3),
    "last line": ('a,note\n1,ok\n3,"bad', 3),
    "after a proper cell": ('Title\r\n\r\na,note\r\n1,"x\r\ny"\r\n3,"bad\r\n5,ok\r\n', 6),
    "header": ('a,"note\n' + "1,ok\n" * 200, 1),
    "padded header": ('a, "note\n' + "1,ok\n" * 200, 1),
    "title": ('"Plant\na,note\n1,"ok"\n2,ok\n3,ok\n', 1),
    "long lines": ('a,note\n1,"bad\n' + f"2,{'x' * 9000}\n" * 20, 2),
    "late": (f'a,note\n{MANY}3,"bad\n5,ok\n', 250_002),
    "early in a long file": (f'a,note\n3,"bad\n{MANY * 2}', 2),
}


@pytest.mark.parametrize("how", ["numbers", "texts"])
@pytest.mark.parametrize(("text", "line"), MALFORMED.values(), ids=MALFORMED)
def test_malformed_quoting_is_refused_with_its_line(first_column, text, line, how):
    with pytest.raises(InputError, match=f"quote opens a cell on line {line},"):
        first_column(text, how)


def test_quotes_are_checked_in_other_encodings(first_column):
    with pytest.raises(InputError, match="line 3,"):
        first_column(MALFORMED["never closed"][0], encoding="utf-16")


@pytest.mark.parametrize("note", ['5"', 'a "b" c', ' "x', '"a\n\n""b"",\nc"', '""', '"a" '])
def test_quotes_that_lose_nothing_are_read(first_column, note):
    assert first_column(f"a,note\n1,{note}\n2,ok\n3,{note}") == [1, 2, 3]


def test_the_check_agrees_with_the_strict_parser_wherever_blocks_end():
    rng, refused = random.Random(0), 0
    for _ in range(400):
        text = "".join(rng.choices('"",\nx', k=12))
        checks = checked_blocks(io.StringIO(text), "t", ",", 1, rng.randint(1, 12))
        try:
            list(csv.reader(io.StringIO(text), strict=True))
        except csv.Error:
            refused += 1
            with pytest.raises(InputError):
                list(checks)
        else:
            list(checks)
    assert 100 < refused < 300


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
def test_written_tables_keep_their_rows_or_are_refused(first_column, delimiter, quoting):
    rng = random.Random(f"{delimiter}{quoting}")
    notes = ["ok", "ok", "", "é", 'a "b" c', "two\nlines", "a,b;c|d\te", '5" wide']
    for _ in range(10):
        ids, ending = list(range(rng.choice([5, 30, 150]))), rng.choice(["\n", "\r\n"])
        lines = []
        for row in [["id", "note"], *([i, rng.choice(notes)] for i in ids)]:
            line = io.StringIO()
            csv.writer(line, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerow(
                row
            )
            lines.append(line.getvalue())
        assert first_column("".join(lines)) == ids

        for i in rng.sample(ids, rng.choice([1, 2])):
            damaged = rng.choice(['"bad', '"a"b', 'bad"ly', '"a "b" c"'])
            lines[i + 1] = f"{i}{delimiter}{damaged}{ending}"
        try:
            found = first_column("".join(lines))
        except InputError:
            continue
        assert found == ids


@pytest.mark.parametrize("how", ["numbers", "texts"])
@pytest.mark.parametrize(
    "text",
    [
        'a,note\n1,ok\n2,"big\n3,ok\n4,5 inch"\n5,ok\n',
        'a;note;b\r\n1;ok;x\r\n2;";y\r\n3;";z\r\n4;ok;x\r\n',
        'a,note,b\n1,ok,1\n2,"big,2\n\n3,ok,NA\n4,5",3\n',
        f'a,note\n{MANY}2,"big\n3,5"\n',
    ],
    ids=["inches", "ditto marks", "gaps", "late"],
)
def test_two_stray_quotes_swallow_no_rows(first_column, text, how):
    with pytest.raises(InputError, match=r"make one cell of [23] rows"):
        first_column(text, how)


@pytest.mark.parametrize("note", ["Dear all\nBest,Bob", "12 Main St\n5, Rue X", "1,2\n3,4\n5,6"])
def test_lines_that_are_not_like_rows_stay_one_cell(first_column, note):
    assert first_column(f'a,note\n1,ok\n2,"{note}"\n3,ok\n') == [1, 2, 3]
