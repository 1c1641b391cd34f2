"""Time maximum-entropy fits against baselines made of `scipy.optimize` and `quad`.

Run with `python benchmarks/maxent_speed.py`. Exits with 1 if a fit fails or the two disagree.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from math import inf
from statistics import median

import numpy as np
from scipy.integrate import quad
from scipy.optimize import fsolve, minimize

from momentbounds import fit_maxent, fit_maxent_batch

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


def dual_baseline(moments: dict, support: tuple, error: float) -> Callable:
    """The density from L-BFGS-B on the dual, with the multipliers split by sign for the errors.

    Where an end is open, the last multiplier starts and stays negative.
    """
    orders, wanted, m = np.array(list(moments)), np.array(list(moments.values())), len(moments)

    def integral(multipliers: np.ndarray, order: int) -> float:
        return quad(lambda x: x**order * np.exp(multipliers @ x**orders), *support)[0]

    def dual(parts: np.ndarray) -> tuple[float, np.ndarray]:
        multipliers = parts[:m] - parts[m:]
        mass, *sums = (integral(multipliers, order) for order in (0, *orders))
        slope = np.array(sums) / mass - wanted
        value = np.log(mass) - multipliers @ wanted + error * parts.sum()
        return value, np.r_[slope, -slope] + error

    start, bounds = np.zeros(2 * m), [(0, None)] * (2 * m)
    if inf in support:
        start[-1], bounds[m - 1], bounds[-1] = 1, (0, 0), (0.01, None)
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxcor": 30}
    parts = minimize(dual, start, jac=True, bounds=bounds, options=options).x
    multipliers = parts[:m] - parts[m:]
    mass = integral(multipliers, 0)
    return lambda x: np.exp(x[:, None] ** orders @ multipliers) / mass


def moments_of(terms: dict, support: tuple) -> dict:
    """The moments, of these orders, of the density proportional to exp(sum of c x^order)."""

    def integrand(x: float, order: int) -> float:
        return x**order * np.exp(sum(c * x**j for j, c in terms.items()))

    mass = quad(integrand, *support, (0,))[0]
    return {order: quad(integrand, *support, (order,))[0] / mass for order in terms}


def other_kinds(bounded: np.ndarray) -> float:
    """Prints their times, and returns the largest difference from the baseline's density."""
    unit, half, line = (0, 1), (0, inf), (-inf, inf)
    kinds = {
        "half-line, m = 2": ({1: 1.0, 2: 1.5}, half, 0),
        "half-line, m = 4": (moments_of({1: 1, 2: -1, 3: 0.5, 4: -0.2}, half), half, 0),
        "line, m = 4, two peaks": (moments_of({1: 0.3, 2: 2, 3: 0.1, 4: -1}, line), line, 0),
        "orders 1, 3 and 5": ({j: bounded[j - 1] for j in (1, 3, 5)}, unit, 0),
        "m = 5 with errors": (dict(enumerate(bounded, 1)), unit, 0.001),
    }
    x, gaps = np.linspace(0, 1, 101), []
    for name, (moments, support, error) in kinds.items():
        ours = partial(fit_maxent, moments, support=support, errors=error or None)
        theirs = partial(dual_baseline, moments, support, error)
        gaps.append(np.abs(theirs()(x) - ours().pdf(x)).max())
        rounds = [
            (seconds(theirs), seconds(ours, 20), seconds(partial(fit_maxent, bounded), 200))
            for _ in range(ROUNDS)
        ]
        compare(name, [(slow, fast) for slow, fast, _ in rounds])
        cost = median(fast / plain for _, fast, plain in rounds)
        print(f"    as long as {cost:.0f} bounded fits; the densities differ by {gaps[-1]:.0e}")
    return float(np.max(gaps))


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
        f"{name:<22} baseline {theirs * 1e3:6.1f} ms   momentbounds {ours * 1e3:7.4f} ms   "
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
    cost = median(a[1] / b[1] for a, b in zip(single, batched, strict=True))
    print(f"One fit takes as long as {cost:.1f} fits in a batch.")
    return 0 if max(gap, other_kinds(one)) < 1e-4 and batch.ok.all() else 1


if __name__ == "__main__":
    sys.exit(main())
