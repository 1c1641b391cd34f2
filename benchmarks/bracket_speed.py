"""Time brackets against the usual semidefinite programs, and find where those lose accuracy.

Run with `python benchmarks/bracket_speed.py`, after `pip install -e ".[benchmarks]"`.
Exits with 1 if a bracket fails its check, or the two methods disagree at m = 5.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable
from fractions import Fraction
from statistics import median

import cvxpy as cp
import numpy as np

import momentbounds as mb

THRESHOLD = 0.6
ORDERS = (2, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24)
ROUNDS = 7
TOLERANCE = 1e-5


def beta_moments(m: int) -> list[Fraction]:
    """Those of Beta(2, 5)."""
    return [math.prod(Fraction(2 + i, 7 + i) for i in range(j)) for j in range(1, m + 1)]


def square_sum(size: int, factor: list[float], m: int) -> cp.Expression:
    """The m + 1 coefficients of `factor` times a sum of squares."""
    gram = cp.Variable((size, size), PSD=True)
    degrees = np.add.outer(np.arange(size), np.arange(size)).ravel()
    collect = sum(c * np.equal.outer(np.arange(m + 1), degrees + j) for j, c in enumerate(factor))
    return collect @ cp.vec(gram, order="C")


def nonnegative_on(low: float, high: float, m: int) -> cp.Expression:
    """Any polynomial of degree m that is >= 0 on the interval, by Markov and Lukacs's theorem."""
    if m % 2:
        forms = [((m + 1) // 2, [-low, 1.0]), ((m + 1) // 2, [high, -1.0])]
    else:
        forms = [(m // 2 + 1, [1.0]), (m // 2, [-low * high, low + high, -1.0])]
    first, second = (square_sum(size, factor, m) for size, factor in forms)
    return first + second


def greatest_mass(moments: list[Fraction], low: float, high: float) -> tuple[float, str]:
    """The least mean of a polynomial that is >= 0 on [0, 1] and >= 1 on [low, high]."""
    m = len(moments)
    r = cp.Variable(m + 1)
    constraints = [
        r == nonnegative_on(0, 1, m),
        r - np.eye(m + 1)[0] == nonnegative_on(low, high, m),
    ]
    problem = cp.Problem(cp.Minimize(np.array([1, *moments], dtype=float) @ r), constraints)
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError:
        return math.nan, "failed"
    return float(problem.value), problem.status


def programs(moments: list[Fraction], threshold: float) -> tuple[float, float, str]:
    """Both ends of P(X > threshold), and what the solver said."""
    left, left_status = greatest_mass(moments, 0, threshold)
    right, right_status = greatest_mass(moments, threshold, 1)
    return 1 - left, right, ", ".join(sorted({left_status, right_status}))


def verified(moments: list[Fraction], threshold: float) -> mb.Bracket:
    bracket = mb.MomentClass(moments, support=(0, 1)).sf(threshold)
    if not bracket.verify():
        sys.exit(f"the bracket at m = {len(moments)} failed its check")
    return bracket


def seconds(work: Callable[[], object], repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def compare(
    name: str, theirs: Callable[[], object], ours: Callable[[], object], repeats: int
) -> None:
    """Rounds alternate between the two, so that a busy machine slows both alike."""
    theirs(), ours()
    timings = [(seconds(theirs, repeats), seconds(ours, repeats)) for _ in range(ROUNDS)]
    slow, fast = (median(column) for column in zip(*timings, strict=True))
    ratio = median(a / b for a, b in timings)
    print(f"{name}: programs {slow * 1e3:.1f} ms, ours {fast * 1e3:.1f} ms, ratio {ratio:.1f}")


def main() -> int:
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    print(f"P(X > {THRESHOLD}) from the moments of Beta(2, 5). Positive errors are unsafe.")
    print(" m  our lower    our upper    our gap  error below  error above  solver's status")
    errors = {}
    for m in ORDERS:
        ours = verified(beta_moments(m), THRESHOLD)
        lower, upper, status = programs(beta_moments(m), THRESHOLD)
        errors[m] = lower - ours.lower, ours.upper - upper
        print(
            f"{m:2}  {ours.lower:.9f}  {ours.upper:.9f}  {ours.gap:7.0e}  "
            f"{errors[m][0]:11.1e}  {errors[m][1]:11.1e}  {status}"
        )
    failed = [m for m in ORDERS if not all(abs(error) < TOLERANCE for error in errors[m])]
    print(f"The programs miss by more than {TOLERANCE:g} at m = {failed}.")

    five, ten = beta_moments(5), beta_moments(10)
    compare(
        "Tail at m = 5",
        lambda: programs(five, THRESHOLD),
        lambda: verified(five, THRESHOLD),
        repeats=10,
    )
    compare(
        "Envelope at m = 10, their 10 points against our 1,000",
        lambda: [programs(ten, x) for x in np.linspace(0.05, 0.95, 10)],
        lambda: mb.MomentClass(ten, support=(0, 1)).envelope(np.linspace(0, 1, 1000)),
        repeats=1,
    )
    return int(5 in failed)


if __name__ == "__main__":
    sys.exit(main())
