"""Time maximum-entropy fits at m = 5 against a baseline that works as PyMaxEnt does.

Run with `python benchmarks/maxent_speed.py`. Exits with 1 if a fit fails or the two disagree.
"""

import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np
from scipy.integrate import quad
from scipy.optimize import fsolve

from momentbounds.maxent.batch import fit_maxent_batch
from momentbounds.maxent.fit import fit_maxent

M = 5
BATCH_ROWS = 10_000
BASELINE_ROWS = 10
ROUNDS = 9


def baseline(moments: np.ndarray) -> np.ndarray:
    """Monomial coefficients of the log density: fsolve on raw moments, with quad inside."""
    wanted = np.concatenate([[1.0], moments])
    orders = np.arange(len(wanted))

    def integrand(x: float, multipliers: np.ndarray, order: int) -> float:
        return x**order * np.exp(np.dot(multipliers, x**orders))

    def errors(multipliers: np.ndarray) -> np.ndarray:
        return np.array([quad(integrand, 0, 1, (multipliers, j))[0] for j in orders]) - wanted

    return fsolve(errors, np.zeros(len(wanted)), full_output=True)[0]


def beta_moments(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    orders = np.arange(M)
    return np.cumprod((a[:, None] + orders) / ((a + b)[:, None] + orders), axis=1)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def compare(name: str, timings: list[tuple[float, float]]) -> None:
    theirs, ours = (median(column) for column in zip(*timings, strict=True))
    ratio = median(slow / fast for slow, fast in timings)
    print(
        f"{name:<18} baseline {theirs * 1e3:6.1f} ms   momentbounds {ours * 1e3:7.4f} ms   "
        f"{ratio:6.0f} times faster"
    )


def main() -> int:
    one = beta_moments(np.array([2.0]), np.array([5.0]))[0]
    rows = beta_moments(*np.random.default_rng(0).uniform(1, 6, (2, BATCH_ROWS)))

    x = np.linspace(0, 1, 101)
    gap = np.abs(np.exp(np.polyval(baseline(one)[::-1], x)) - fit_maxent(one).pdf(x)).max()
    batch = fit_maxent_batch(rows)
    print(f"One fit: Beta(2, 5), raw moments, m = {M}; the two densities differ by {gap:.0e}.")
    print(
        f"Batch: Beta(a, b), a and b uniform on [1, 6]; {batch.ok.sum()} of {BATCH_ROWS} fit, "
        f"largest residual {batch.residual.max():.0e}. The baseline runs {BASELINE_ROWS} rows."
    )

    # Rounds alternate between the two, so that a busy machine slows both alike.
    single, batched = [], []
    for _ in range(ROUNDS):
        single.append((seconds(lambda: baseline(one), 3), seconds(lambda: fit_maxent(one), 200)))
        theirs = seconds(lambda: [baseline(row) for row in rows[:BASELINE_ROWS]]) / BASELINE_ROWS
        batched.append((theirs, seconds(lambda: fit_maxent_batch(rows)) / BATCH_ROWS))
    compare("one fit", single)
    compare("per fit in a batch", batched)
    return 0 if gap < 1e-4 and batch.ok.all() else 1


if __name__ == "__main__":
    sys.exit(main())
