"""Quantile brackets from the default sketch of every column of the turbine and wine data.

Each must hold the rows' own quantile, and its proof must verify. Widths are in standard deviations
of the column.
"""

import argparse
import math
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

import momentbounds as mb

LEVELS = ("0.01", "0.5", "0.99")


def tables(data: Path) -> dict[str, pd.DataFrame]:
    years = (pd.read_csv(data / f"gas_turbine/gt_{year}.csv") for year in range(2011, 2016))
    wines = {
        f"{colour} wine": pd.read_csv(data / f"wine_quality/winequality-{colour}.csv", sep=";")
        for colour in ("red", "white")
    }
    return {"turbine": pd.concat(years, ignore_index=True), **wines}


def trials(name: str, table: pd.DataFrame) -> Iterator[dict[str, object]]:
    sketch = mb.sketch(table)
    for column in sketch.columns:
        rows = np.sort(table[column].to_numpy(float))
        known = mb.MomentClass.of(sketch, column=column)
        for level in LEVELS:
            start = time.perf_counter()
            bracket = known.quantile(level)
            seconds = time.perf_counter() - start
            truth = rows[math.ceil(Fraction(level) * len(rows)) - 1]
            yield {
                "table": name,
                "column": column,
                "level": level,
                "holds": bracket.lower <= truth <= bracket.upper,
                "verified": bracket.verify(),
                "width": (bracket.upper - bracket.lower) / rows.std(),
                "share of range": (bracket.upper - bracket.lower) / np.ptp(rows),
                "seconds": seconds,
            }


def main(data: Path) -> int:
    found = pd.DataFrame(row for pair in tables(data).items() for row in trials(*pair))
    widths = found.pivot_table("width", ["table", "column"], "level", sort=False)
    measures = found.groupby(["table", "level"], sort=False)[["width", "share of range", "seconds"]]
    for table in widths, measures.agg(["median", "max"]):
        print(table.to_string(float_format="{:.3f}".format), end="\n\n")
    print(
        f"Of {len(found)} brackets, {found.holds.sum()} hold the rows' quantile and "
        f"{found.verified.sum()} verify. Median time: {found.seconds.median():.2f} s."
    )
    return int(not (found.holds & found.verified).all())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    raise SystemExit(main(**vars(parser.parse_args())))
