"""Time `mb.cmd` at m = 5 on two float64 tables of 16 million cells each, beside the usual routes.

Run with `python benchmarks/cmd_speed.py`. Exits with 1 if a peer gives another value.
Times are the best wall-clock times of a few runs. The two slow peers run on the 16-column table.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

import momentbounds as mb

CELLS, M = 16_000_000, 5


def through_scipy(x: np.ndarray, y: np.ndarray) -> float:
    gaps = [stats.moment(x, j) - stats.moment(y, j) for j in range(2, M + 1)]
    return float(np.linalg.norm([x.mean(0) - y.mean(0), *gaps], axis=1).sum())


def through_powers(x: np.ndarray, y: np.ndarray) -> float:
    a, b = x.mean(0), y.mean(0)
    gaps = [((x - a) ** j).mean(0) - ((y - b) ** j).mean(0) for j in range(2, M + 1)]
    return float(np.linalg.norm([a - b, *gaps], axis=1).sum())


def one_sum(x: np.ndarray, y: np.ndarray) -> float:
    return float(x.sum() + y.sum())


def timed(run: Callable[[], float], repeats: int) -> tuple[float, float]:
    """The best time in seconds, and the value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = run()
        times.append(time.perf_counter() - start)
    return min(times), value


def peak_megabytes(run: Callable[[], float]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> int:
    rng = np.random.default_rng(0)
    cells = rng.random(CELLS), rng.random(CELLS) ** 1.1
    print(f"{'rows':>10} {'columns':>7} {'order':>5} {'ms':>7} {'in sums':>8} {'extra MB':>9}")
    for d, order in (1, "C"), (16, "C"), (16, "F"), (4096, "C"), (4096, "F"):
        x, y = (each[: CELLS // d * d].reshape(-1, d, order=order) for each in cells)
        run = partial(mb.cmd, x, y, m=M)
        seconds, floor = timed(run, 9)[0], timed(partial(one_sum, x, y), 9)[0]
        memory = peak_megabytes(run)
        print(
            f"{len(x):>10,} {d:>7} {order:>5} {seconds * 1e3:>7.1f} {seconds / floor:>8.1f} "
            f"{memory:>9.1f}"
        )
    x, y = (each.reshape(-1, 16) for each in cells)
    seconds, value = timed(partial(mb.cmd, x, y, m=M), 9)
    agree = True
    for name, peer, repeats in (
        ("scipy.stats.moment", through_scipy, 2),
        ("((x - mean) ** j).mean(0)", through_powers, 1),
    ):
        slow, expected = timed(partial(peer, x, y), repeats)
        error = abs(value / expected - 1)
        agree &= error < 1e-9
        print(f"{slow / seconds:.0f} times faster than {name}; gap {error:.0e}")
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
