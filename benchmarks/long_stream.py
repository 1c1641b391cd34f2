"""Streams the thesis's k = 6.3e9 rows of one column through a sketch, on one thread.

The rows have the density 2x on [0, 1]. Its only Legendre moment other than 0 is the first,
1 / sqrt(3), and each sample moment has a variance of at most 2 / rows.
"""

import argparse
import resource
import sys
import time

import numpy as np

import momentbounds as mb

BLOCK_ROWS = 1 << 18


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 2 ** (20 if sys.platform == "darwin" else 10)


def main(rows: int) -> None:
    sketch = mb.MomentSketch(["x"], mb.UnitMap.linear((0, 1)), m=5)
    rng, buffer = np.random.default_rng(0), np.empty(BLOCK_ROWS)
    generating = sketching = 0.0
    for done in range(0, rows, BLOCK_ROWS):
        start = time.perf_counter()
        block = buffer[: rows - done]
        np.sqrt(rng.random(out=block), out=block)
        generated = time.perf_counter()
        sketch.update(block)
        generating += generated - start
        sketching += time.perf_counter() - generated
        if not done:
            first_peak = peak_megabytes()
    error = np.abs(sketch.legendre[0] - np.r_[3**-0.5, np.zeros(9)]).max()
    print(f"rows          {sketch.rows:,}")
    print(f"generating    {generating:.1f} s")
    print(f"sketching     {sketching:.1f} s ({sketching / rows * 1e9:.1f} ns a row)")
    print(f"peak memory   {peak_megabytes():.0f} MB ({first_peak:.0f} MB after the first block)")
    print(f"largest error {error:.1e} in the Legendre moments of order 1 to 10")
    print(f"sampling      {(2 / rows) ** 0.5:.1e} or less is the standard error of each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=6_300_000_000)
    main(parser.parse_args().rows)
