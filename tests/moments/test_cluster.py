import os
import socket
import sys
from functools import partial

import numpy as np
import pytest

import momentbounds as mb
from momentbounds import InputError
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import PartitionedSource
from momentbounds.tables.table import open_source

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def assert_same(found, expected):
    found, expected = found.to_dict(), expected.to_dict()
    np.testing.assert_allclose(found.pop("legendre"), expected.pop("legendre"), rtol=0, atol=1e-12)
    assert found == expected


def frame(rows=600):
    a, b = np.random.default_rng(0).lognormal(size=(2, rows))
    return pd.DataFrame({"site": "north", "a": a, "b": b})


@pytest.mark.parametrize("options", [{"seed": 3}, {"support": (-1, 2)}])
@pytest.mark.parametrize(
    ("shape", "chunks"), [((100_000, 3), (9000, 2)), ((50,), ((0, 7, 0, 43),))]
)
def test_an_array_gives_the_sketch_of_its_rows(shape, chunks, options):
    x = np.random.default_rng(1).normal(size=shape)
    assert_same(mb.sketch(da.from_array(x, chunks), **options), mb.sketch(x, **options))


def test_a_frame_may_have_partitions_without_complete_rows():
    rows = frame()
    rows.loc[:249, "b"] = np.nan
    found = mb.sketch(dd.from_pandas(rows, npartitions=6), drop_missing=True)
    assert (found.columns, found.rows, found.dropped) == (("a", "b"), 350, 250)
    assert_same(found, mb.sketch(rows, drop_missing=True))


def test_a_frame_joins_a_sketch_and_other_tables():
    rows = frame()
    first, reordered = mb.sketch(rows), rows[["b", "a"]] / 2
    found = mb.sketch(first, dd.from_pandas(reordered, npartitions=3), rows[["a", "b"]] / 3)
    assert_same(found, mb.sketch(first, reordered, rows[["a", "b"]] / 3))
    assert (first.rows, found.rows) == (600, 1800)


@pytest.mark.parametrize("support", [None, (0, 1)])
@pytest.mark.parametrize(
    ("values", "drop", "message"),
    [
        ([1, 2, 3, np.nan], False, "partition 1: column 'x1', data row 2 is missing"),
        ([np.nan] * 4, True, "every row has a missing value"),
        ([], False, "has no rows"),
    ],
)
def test_bad_partitions(values, drop, message, support):
    with pytest.raises(InputError, match=message):
        mb.sketch(da.from_array(np.array(values), 2), drop_missing=drop, support=support)


def test_worker_processes_read_files_and_arrays(address, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame()[:200].to_csv("one.csv", index=False)
    frame()[200:].to_parquet("two.parquet", index=False)
    run = cli("sketch", "one.csv", "two.parquet", "--scheduler", address, "-o", "out.json")
    assert run.status == 0, run.err
    assert_same(mb.MomentSketch.load("out.json"), mb.sketch("one.csv", "two.parquet"))

    def process_ids(block):
        return np.full(len(block), float(os.getpid()))

    with distributed.Client(address, set_as_default=False) as client:
        found = mb.sketch(da.zeros(40, chunks=10).map_blocks(process_ids), scheduler=client)
        workers = set(client.run(os.getpid).values())
    assert {found.minimum[0], found.maximum[0]} <= workers

    (tmp_path / "bad.csv").write_text("a,b\n1,2\n3,\n")
    run = cli("sketch", "one.csv", "bad.csv", "--scheduler", address)
    assert run.status == 2
    assert "bad.csv: column 'b', data row 2 is missing; pass --drop-missing" in run.err
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        mb.sketch("absent.csv", scheduler=address)


@pytest.mark.parametrize("listening", [False, True])
def test_a_scheduler_that_does_not_answer(listening, monkeypatch):
    monkeypatch.setattr("momentbounds.moments.sketching._CONNECT_SECONDS", 0.2)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        if listening:
            bound.listen()
        with pytest.raises(InputError, match="no Dask scheduler answered"):
            mb.sketch([1, 2], scheduler=f"tcp://127.0.0.1:{bound.getsockname()[1]}")


@pytest.mark.parametrize("scheduler", ["", " ", 8786, True])
def test_there_is_no_default_address(scheduler):
    with pytest.raises(InputError, match="must be an address"):
        mb.sketch([1, 2], scheduler=scheduler)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"momentbounds\[dask\]"):
        mb.sketch([1, 2], scheduler="")


def test_partitions_also_stream_in_order():
    rows = frame()
    opener = partial(open_source, options=ReadOptions())
    source = PartitionedSource(dd.from_pandas(rows, npartitions=3), "rows", opener)
    assert np.vstack(list(source.numbers([2, 1]))).tolist() == rows[["b", "a"]].values.tolist()
    assert [cell for (cells,) in source.texts([0]) for cell in cells.to_pylist()] == ["north"] * 600


def test_fit_reads_a_dask_array():
    rows = np.random.default_rng(3).beta(2, 3, (400, 2))
    assert str(mb.fit(da.from_array(rows, chunks=400), m=2)) == str(mb.fit(rows, m=2))
