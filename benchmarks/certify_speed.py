"""Time `mb.certify` on two CSV files of 20 columns against reading them with pyarrow.

It prints the time and the peak memory at two sizes, to show how each grows with the rows.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

COLUMNS = 20
# A process of its own, so that the peak is this run's and imports are counted.
RUN = """import sys, momentbounds as mb
mb.certify(sys.argv[1], sys.argv[2], "loss")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""


def write(path: Path, rows: int, *, source: bool) -> Path:
    rng = np.random.default_rng(source)
    values = rng.normal(0 if source else 0.1, size=(COLUMNS, rows)) + rng.normal(size=rows) / 2
    columns = {f"c{j}": column.round(6) for j, column in enumerate(values)}
    if source:
        columns["loss"] = (values[0] + rng.normal(size=rows) > 2).astype(int)
    csv.write_csv(pa.table(columns), path)
    return path


def read_seconds(paths: list[Path]) -> float:
    start = time.perf_counter()
    for path in paths:
        csv.read_csv(path)
    return time.perf_counter() - start


def main(folder: Path) -> None:
    for rows in 250_000, 1_000_000:
        paths = [write(folder / f"{name}.csv", rows, source=name == "s") for name in "st"]
        read = min(read_seconds(paths) for _ in range(3))
        start = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-c", RUN, *paths])) / 1024
        seconds = time.perf_counter() - start
        print(
            f"{rows:,} rows: {seconds:.1f} s, {seconds / read:.1f} times the read ({read:.2f} s); "
            f"peak {peak:.0f} MB for {2 * rows * COLUMNS * 8 / 2**20:.0f} MB of numbers"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
