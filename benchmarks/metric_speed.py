"""Time the exact metrics for 1e6 points against 1e6, in `numpy.sort`s of the pooled points.

Run with `python benchmarks/metric_speed.py`.
Each figure is processor time and includes checking and sorting the samples.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from momentbounds.metrics.atomic import LinePair
from momentbounds.metrics.discrete import Discrete

SIZE = 1_000_000

Sample = tuple[np.ndarray, np.ndarray | None]


def cases() -> Iterator[tuple[str, Sample, Sample]]:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, SIZE))
    for shift in (0, 0.01, 0.5, 3):
        yield f"normals, shift {shift}", (x, None), (y + shift, None)
    yield "normals, twice the spread", (x, None), (2 * y, None)
    yield "normals, sd 1000", (1000 * x, None), (1000 * y + 100, None)
    yield "a shifted copy", (x, None), (x + 0.001, None)
    yield "ties, 3 decimals", (x.round(3), None), ((y + 0.1).round(3), None)
    yield "ties, 6 decimals", (x.round(6), None), ((y + 0.1).round(6), None)
    for shift in (0, 0.5):
        yield f"weights, shift {shift}", (x, rng.random(SIZE)), (y + shift, rng.random(SIZE))
    grid = rng.permutation(SIZE).astype(float)
    yield "a jittered grid", (grid, None), (grid + 0.3 + 1e-6 * y, None)


def four_metrics(p: Sample, q: Sample) -> tuple[float, ...]:
    pair = LinePair(Discrete(*p), Discrete(*q))
    return pair.kolmogorov(), pair.discrepancy(), pair.levy(), pair.wasserstein()


def prokhorov(p: Sample, q: Sample) -> float:
    return LinePair(Discrete(*p), Discrete(*q)).prokhorov()


def seconds(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    print(f"{'case':28}{'sort, ms':>10}{'K, D, L, W':>12}{'Prokhorov':>12}")
    for name, p, q in cases():
        sort = seconds(partial(np.sort, np.concatenate([p[0], q[0]])), rounds=5)
        four = seconds(partial(four_metrics, p, q), rounds=2) / sort
        search = seconds(partial(prokhorov, p, q), rounds=1) / sort
        print(f"{name:28}{1000 * sort:10.1f}{four:12.0f}{search:12.0f}")


if __name__ == "__main__":
    main()
