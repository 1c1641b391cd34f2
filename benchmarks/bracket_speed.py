"""Time brackets against semidefinite programs, against exact moments, and against an older commit.

Run with `python benchmarks/bracket_speed.py` in a clone, after `pip install -e ".[benchmarks]"`.
It also finds where the programs lose accuracy. It exits with 1 if a bracket fails its check, or the
two methods disagree at m = 5.
"""

import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import median

import cvxpy as cp
import numpy as np

import momentbounds as mb

THRESHOLD = 0.6
ORDERS = (2, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24)
ROUNDS = 7
TOLERANCE = 1e-5
ROOT, OLDER = Path(__file__).parents[1], "4a142d0"
#: Runs in a new process in either tree, and prints the CPU time of the work after its imports.
CHILD = """
import math, time, numpy as np, sympy, momentbounds as mb
x, line = sympy.Symbol("x"), (-math.inf, math.inf)
normal = [math.prod(range(j - 1, 0, -2)) * (1 - j % 2) for j in range(1, 25)]
rng = np.random.default_rng(0)
first, second = (mb.sketch({{"a": rng.gamma(shape, size=20_000)}}) for shape in (2, 2.5))
mb.MomentClass([0, 1], support=line).expect(sympy.Max(x, 0))
start = time.process_time()
{}
print(time.process_time() - start)
"""
EXCESS = "mb.MomentClass(normal, support=line).expect(sympy.Max(x - 1, 0))"
DISTANCE = "mb.MomentClass.of(first).distance(mb.MomentClass.of(second), {!r})"
PATIENCE = 60  # seconds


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


def tail(moments: list[Fraction] | list[float], errors: float | None = None) -> mb.Bracket:
    return mb.MomentClass(moments, support=(0, 1), errors=errors).sf(THRESHOLD)


def verified(moments: list[Fraction]) -> mb.Bracket:
    bracket = tail(moments)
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
    print(f"{name}: {slow * 1e3:.1f} ms against {fast * 1e3:.1f} ms, ratio {ratio:.1f}")


def in_tree(tree: Path | str, work: str) -> float:
    command = [sys.executable, "-c", CHILD.format(work)]
    run = subprocess.run(command, cwd=tree, capture_output=True, check=True, timeout=PATIENCE)
    return float(run.stdout)


def compare_with_older() -> None:
    metrics = "kolmogorov", "wasserstein", "levy", "tv"
    works = {f"{name} between two sketches": DISTANCE.format(name) for name in metrics}
    with tempfile.TemporaryDirectory() as older:
        archive = subprocess.check_output(["git", "archive", OLDER, "momentbounds"], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=older, input=archive, check=True)
        for name, work in (works | {"Excess from a normal's 24 moments": EXCESS}).items():
            try:
                timings = [(in_tree(older, work), in_tree(ROOT, work)) for _ in range(3)]
            except subprocess.TimeoutExpired:
                fast = in_tree(ROOT, work)
                print(f"{name}: {OLDER} was stopped after {PATIENCE} s; now {fast:.2f} s")
                continue
            slow, fast = (median(column) for column in zip(*timings, strict=True))
            print(f"{name}: {OLDER} {slow:.2f} s, now {fast:.2f} s, ratio {slow / fast:.1f}")


def main() -> int:
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    print(f"P(X > {THRESHOLD}) from the moments of Beta(2, 5). Positive errors are unsafe.")
    print(" m  our lower    our upper    our gap  error below  error above  solver's status")
    errors = {}
    for m in ORDERS:
        ours = verified(beta_moments(m))
        lower, upper, status = programs(beta_moments(m), THRESHOLD)
        errors[m] = lower - ours.lower, ours.upper - upper
        print(
            f"{m:2}  {ours.lower:.9f}  {ours.upper:.9f}  {ours.gap:7.0e}  "
            f"{errors[m][0]:11.1e}  {errors[m][1]:11.1e}  {status}"
        )
    failed = [m for m in ORDERS if not all(abs(error) < TOLERANCE for error in errors[m])]
    print(f"The programs miss by more than {TOLERANCE:g} at m = {failed}.")

    five, ten, many = beta_moments(5), beta_moments(10), beta_moments(24)
    for name, ours in ("Tail at m = 5", tail), ("With the checker too", verified):
        compare(
            f"{name}, programs and ours",
            partial(programs, five, THRESHOLD),
            partial(ours, five),
            10,
        )
    exact = partial(tail, many)
    compare("m = 24, floats and exact", partial(tail, list(map(float, many))), exact, 3)
    for error in 1e-12, 1e-6:
        compare(f"m = 24, errors of {error} and exact", partial(tail, many, error), exact, 3)
    compare(
        "Envelope at m = 10, their 10 points against our 1,000",
        lambda: [programs(ten, x) for x in np.linspace(0.05, 0.95, 10)],
        lambda: mb.MomentClass(ten, support=(0, 1)).envelope(np.linspace(0, 1, 1000)),
        repeats=1,
    )
    compare_with_older()
    return int(5 in failed)


if __name__ == "__main__":
    sys.exit(main())
