"""Times the sketch of wide and of quoted CSV files against pyarrow's streamed read of each."""

import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from sketch_speed import least_seconds, table

import momentbounds as mb

ROWS = 300_000


def cases() -> Iterator[tuple[str, pa.Table, str]]:
    for columns in (2000, 8000):
        x = np.random.default_rng(0).normal(size=(columns, 50))
        yield f"50 x {columns:,}", pa.table({f"c{j}": c for j, c in enumerate(x)}), "needed"
    rows = table(ROWS, 4)
    yield "no quotes", rows, "needed"
    for label, note in (("quoted text", "a, b"), ("cells of two lines", 'a "b"\nc')):
        yield label, rows.append_column("note", pa.repeat(note, ROWS)), "needed"
    yield "every cell quoted", rows, "all_valid"


def read(path: Path, multiline: bool) -> None:
    deque(csv.open_csv(path, None, csv.ParseOptions(newlines_in_values=multiline)), maxlen=0)


def main(path: Path) -> None:
    for label, rows, quoting in cases():
        csv.write_csv(rows, path, csv.WriteOptions(quoting_style=quoting))
        peer, linear, quantile = least_seconds(
            partial(read, path, "lines" in label),
            partial(mb.sketch, path, support=(-6, 6)),
            partial(mb.sketch, path),
        )
        print(
            f"{label:19}read {peer:.3f} s  with a support {linear / peer:.2f}x  "
            f"with a pilot pass {quantile / peer:.2f}x"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "rows.csv")
