"""Tables in parts: folders of Parquet files, and Dask's partitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import momentbounds as mb
from momentbounds.tables.table import open_tables

FRAME = pd.DataFrame({"a": np.arange(24.0), "b": 100 + np.arange(24.0)})


def read(source):
    (table,) = open_tables([source])
    return pd.DataFrame(np.vstack(list(table.blocks())), columns=table.columns)


def test_parts_are_read_in_order_and_matched_by_name(tmp_path):
    for i in range(12):
        part = FRAME[2 * i : 2 * i + 2]
        (part[["b", "a"]].astype(int) if i % 2 else part).to_parquet(tmp_path / f"part.{i}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.parquet.crc").touch()
    assert read(tmp_path).equals(FRAME)
    assert mb.sketch(tmp_path).fingerprint == mb.sketch(FRAME).fingerprint


def test_a_folder_from_dask_leaves_out_its_index(tmp_path):
    dd.from_pandas(FRAME, npartitions=3).to_parquet(tmp_path, write_metadata_file=True)
    assert read(tmp_path).equals(FRAME)


def test_keys_in_folder_names_are_columns(tmp_path):
    frame = FRAME.assign(year=np.repeat([2023.0, 2024.0], 12))
    frame.to_parquet(tmp_path, partition_cols=["year"])
    assert read(tmp_path).equals(frame)
    assert mb.sketch(tmp_path, columns="year").rows == 24


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda folder: FRAME.assign(c=1).to_parquet(folder / "1.parquet"), "has column 'c'"),
        (lambda folder: FRAME[["a"]].to_parquet(folder / "1.parquet"), "has column 'b'"),
        (lambda folder: FRAME.to_csv(folder / "1.csv"), "'1.csv', which is no Parquet part"),
        (lambda folder: (folder / "1.parquet").touch(), "1.parquet cannot be read"),
        (lambda folder: (folder / "_delta_log").mkdir(), "outdated"),
        (lambda folder: (folder / "0.parquet").unlink(), "without Parquet parts"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(add, cause, tmp_path):
    FRAME.to_parquet(tmp_path / "0.parquet")
    add(tmp_path)
    with pytest.raises(mb.InputError, match=cause):
        read(tmp_path)


def test_a_repeated_parquet_column_is_refused_unless_others_are_chosen(tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "a", "b"]), path := tmp_path / "t.pq")
    with pytest.raises(mb.InputError, match="'a' occurs twice"):
        mb.sketch(path)
    assert mb.sketch(path, columns="b").maximum.tolist() == [3]


def test_a_saved_index_can_still_be_named(tmp_path):
    FRAME.set_index("b").to_parquet(path := tmp_path / "t.parquet")
    assert mb.sketch(path).left_out == {"b": "a saved index"}
    assert mb.sketch(path, columns="b").maximum.tolist() == [123]


def test_dask_partitions_are_matched_by_name(tmp_path):
    FRAME[:12].to_csv(tmp_path / "0.csv", index=False)
    FRAME[12:][["b", "a"]].to_csv(tmp_path / "1.csv", index=False)
    lazy = dd.read_csv(tmp_path / "*.csv")
    assert read(lazy).equals(FRAME)
    assert mb.sketch(lazy).maximum.tolist() == [23, 123]
