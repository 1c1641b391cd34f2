"""Times sketching with a given map against pyarrow's streamed read of the same file.

The peers are `csv.open_csv` and `ParquetFile.iter_batches`, with their default settings and
threads, and their batches discarded. A second run on ten times the rows shows how time and peak
memory grow.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

import momentbounds as mb

COLUMNS, REPEATS = 8, 4
# Linux keeps ru_maxrss across exec, so a child would report its parent's peak.
PEAK = """import sys, momentbounds as mb
mb.sketch(sys.argv[1], like=sys.argv[2])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""


def table(rows: int, decimals: int | None = None) -> pa.Table:
    x = np.random.default_rng(0).normal(size=(COLUMNS, rows))
    return pa.table(
        {f"c{j}": c if decimals is None else c.round(decimals) for j, c in enumerate(x)}
    )


def write(rows: pa.Table, path: Path) -> Path:
    (csv.write_csv if path.suffix == ".csv" else pq.write_table)(rows, path)
    return path


def read(path: Path) -> None:
    batches: Iterable[pa.RecordBatch] = (
        csv.open_csv(path) if path.suffix == ".csv" else pq.ParquetFile(path).iter_batches()
    )
    deque(batches, maxlen=0)


def least_seconds(*runs: Callable[[], object]) -> list[float]:
    """The runs take turns, so that a busy spell does not fall on only one of them."""
    times = np.empty((REPEATS, len(runs)))
    for repeat, i in np.ndindex(times.shape):
        start = time.perf_counter()
        runs[i]()
        times[repeat, i] = time.perf_counter() - start
    return times.min(axis=0).tolist()


def peak_megabytes(path: Path, like: Path) -> float:
    if sys.platform != "linux":
        return float("nan")
    return int(subprocess.check_output([sys.executable, "-c", PEAK, path, like])) / 1024


def main(rows: int, folder: Path) -> None:
    pilot = table(80_000)
    maps = {"linear": mb.sketch(pilot, support=(-6, 6)), "quantile": mb.sketch(pilot)}
    print(f"{rows:,} rows of {COLUMNS} normal columns, m = 5, least of {REPEATS} runs")
    for suffix in (".csv", ".parquet"):
        for label, decimals in (("all digits", None), ("4 decimals", 4)):
            path = write(table(rows, decimals), folder / f"rows{suffix}")
            sketches = (partial(mb.sketch, path, like=like) for like in maps.values())
            peer, *times = least_seconds(partial(read, path), *sketches)
            ratios = (f"{name} {t / peer:.2f}x" for name, t in zip(maps, times, strict=True))
            print(f"{suffix:9}{label}  read {peer:.3f} s  {'  '.join(ratios)}")

    maps["quantile"].save(like := folder / "like.json")
    for suffix in (".csv", ".parquet"):
        sizes = (rows, 10 * rows)
        paths = [write(table(size, 4), folder / f"{size}{suffix}") for size in sizes]
        short, long = least_seconds(*(partial(mb.sketch, path, like=like) for path in paths))
        peaks = " and ".join(f"{peak_megabytes(path, like):.0f}" for path in paths)
        print(
            f"{suffix:9}{sizes[0]:,} and {sizes[1]:,} rows: {long / short:.1f}x the time, "
            f"peaks of {peaks} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().rows, Path(scratch))
