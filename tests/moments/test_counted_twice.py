import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

DATA = Path(__file__).parents[1] / "data"
NORTH, SOUTH, EAST = np.random.default_rng(0).random((3, 300, 2))
FLAGS = (NORTH[:, :1] < 0.3).astype(float)


def sketch(*sources):
    return mb.sketch(*sources, support=(-1, 1))


def refused():
    return pytest.raises(mb.InputError, match="count twice")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sites(cli):
    for name, rows in {"north": NORTH, "south": SOUTH, "east": EAST}.items():
        np.savetxt(f"{name}.csv", rows, delimiter=",")
        cli("sketch", f"{name}.csv", "--support", "0:1", "-o", f"{name}.json")
    cli("sketch", "north.json", "south.json", "-o", "total.json")
    cli("sketch", "south.json", "east.csv", "-o", "other.json")
    shutil.copy("north.csv", "copy.csv")
    shutil.copy("north.json", "copy.json")
    np.save("sorted.npy", NORTH[NORTH[:, 0].argsort()])


@pytest.mark.parametrize(
    "files",
    [
        "total.json north.json",
        "north.json total.json",
        "total.json other.json",
        "total.json south.csv",
        "north.json copy.json",
        "north.csv north.json",
        "north.csv east.csv copy.csv",
        "north.csv sorted.npy",
    ],
)
def test_rows_that_a_total_holds_are_not_added_again(cli, sites, files):
    before = Path("total.json").read_bytes()
    run = cli("sketch", *files.split(), "-o", "total.json")
    assert (run.status, Path("total.json").read_bytes()) == (2, before)
    assert "count twice" in run.err
    assert mb.sketch("total.json", "east.json").rows == 900


def test_a_refused_merge_changes_nothing():
    total = sketch(NORTH, SOUTH)
    before = total.to_dict()
    for again in total, sketch(EAST, SOUTH):
        with refused():
            total.merge(again)
    assert total.to_dict() == before
    total.merge(sketch(EAST))
    assert total.rows == 900


@pytest.mark.parametrize("rows", [NORTH, NORTH[:8], FLAGS], ids=["varied", "eight", "flags"])
def test_a_copy_is_known_however_its_rows_are_cut(rows):
    da = pytest.importorskip("dask.array")
    live = sketch(rows).empty()
    for part in np.array_split(rows, 50):
        live.update(part)
    for again in np.asfortranarray(rows), da.from_array(rows, chunks=7), live:
        with refused():
            mb.sketch(sketch(rows), again)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.zeros(500), np.zeros(500)),
        ([0, 0.5, 1], [0, 0.5, 1]),
        (FLAGS, FLAGS[::-1]),
        (NORTH, -NORTH),
        (NORTH, np.column_stack([NORTH[:, 0], NORTH[::-1, 1]])),
        (NORTH, np.vstack([NORTH[:-1], SOUTH[:1]])),
    ],
    ids=["constant", "tiny", "equal counts", "negated", "equal columns", "one row differs"],
)
def test_tables_that_may_be_alike_by_chance_are_added(first, second):
    assert sketch(first, second).rows == 2 * len(first)
    assert mb.sketch(sketch(first), sketch(second)).rows == 2 * len(first)


def test_a_plain_table_is_known_by_where_it_came_from():
    rows = np.zeros(3)
    for name in "ab":
        np.save(name, rows)
    total, held = sketch("a.npy"), sketch(rows)
    assert mb.sketch(total, "b.npy").rows == 6
    for sources in (total, "a.npy"), (held, copy.deepcopy(held)), (rows, rows):
        with refused():
            mb.sketch(*sources)


def test_a_stream_may_repeat_rows_but_its_snapshots_overlap():
    live = sketch(NORTH).empty()
    for day in range(3):
        live.update(NORTH)
        live.save(f"{day}.json")
    assert live.rows == 900
    assert len(json.loads(Path("2.json").read_text())["tables"]) == 2
    with refused():
        mb.sketch("1.json", "2.json")


def test_a_file_without_marks_merges_once():
    old = DATA / "sketch-v1.json"
    mb.sketch(old, {"x": NORTH[:, 0], "°C": NORTH[:, 1]}).save("total.json")
    assert mb.MomentSketch.load("total.json").rows == 305
    Path("copy.json").write_text(json.dumps(json.loads(old.read_text()), indent=3))
    for holder in old, "total.json":
        with refused():
            mb.sketch(holder, "copy.json")


@pytest.mark.parametrize("rows", [np.arange(20) / 32, np.arange(40) % 2])
def test_stored_marks_still_match_their_tables(rows):
    with refused():
        mb.sketch(DATA / "sketch-v1-tables.json", rows)


def test_an_update_may_not_repeat_a_table():
    sketch(NORTH, SOUTH).save("total.json")
    for total in sketch(NORTH, SOUTH), mb.MomentSketch.load("total.json"):
        with refused():
            total.update(NORTH)
        for block in EAST, EAST, EAST[:0]:
            total.update(block)
            total.save("later.json")
        assert total.rows == 1200


@pytest.fixture
def parts():
    Path("parts").mkdir()
    for i, rows in enumerate([NORTH, NORTH[:0], SOUTH, np.zeros((3, 2))]):
        gapped = np.vstack([rows, [[np.nan, 0]] * i]) if i > 1 else rows
        pd.DataFrame(gapped, columns=["a", "b"]).to_parquet(f"parts/{i}.parquet")


def test_the_parts_of_a_folder_are_tables_too(parts):
    options = {"drop_missing": True}
    folder = mb.sketch("parts", support=(-1, 1), **options)
    frame = pd.DataFrame(SOUTH, columns=["a", "b"])
    for again in "parts/0.parquet", "parts/3.parquet", frame, pd.read_parquet("parts"):
        total = mb.sketch(again, like=folder, **options)
        for sources in ("parts", again), (total, "parts"), (folder, again):
            with refused():
                mb.sketch(*sources, **options)


def test_only_a_copy_of_a_part_is_refused_within_its_folder(parts):
    pd.read_parquet("parts/0.parquet").assign(b=0.5).to_parquet("parts/4.parquet")
    shutil.copy("parts/3.parquet", "parts/5.parquet")
    assert mb.sketch("parts", columns="a", drop_missing=True).rows == 906
    shutil.copy("parts/0.parquet", "parts/4.parquet")
    with refused():
        mb.sketch("parts", drop_missing=True)
