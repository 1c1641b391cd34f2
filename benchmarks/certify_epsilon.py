"""The true epsilon when only the mean of one Gaussian column moves, against the cost of sampling.

The loss is 1 above x = 3, in the tail that the weights follow worst.
"""

import argparse
from unittest.mock import patch

import numpy as np
from scipy.special import rel_entr
from scipy.stats import norm

import momentbounds as mb

SOURCE_ROWS, TARGET_ROWS, M, FAILS_ABOVE = 40_000, 20_000, 5, 3.0
SAMPLING_COST = M / 2 * (4 / SOURCE_ROWS + 1 / TARGET_ROWS)
GRID = np.linspace(-9, 11, 20_001)


def trial(shift: float, seed: int) -> tuple[float, ...]:
    """The true epsilon, and whether the bound fails at the sampling cost and at it."""
    rng = np.random.default_rng([seed, 2])
    source, target = rng.normal(0, 1, SOURCE_ROWS), rng.normal(shift, 1, TARGET_ROWS)
    # The unlabelled test takes most of the time, and the curve does not depend on it.
    with patch("momentbounds.risk.certificates.source_reference.rows_floor", return_value=0.0):
        result = mb.certify(source, target, source > FAILS_ABOVE, m=M, seed=seed)
    order = np.argsort(source)
    q = norm.pdf(GRID, shift)
    g = norm.pdf(GRID) * np.interp(GRID, source[order], result.source_weights[order])
    epsilon, risk = rel_entr(q / q.sum(), g / g.sum()).sum(), norm.sf(FAILS_ABOVE, shift)
    fails = (result.upper_at(each) < risk for each in (SAMPLING_COST, epsilon))
    return epsilon, *fails


def main(seeds: int) -> None:
    print(f"sampling cost {SAMPLING_COST:.2g}")
    print("| Shift | True epsilon (largest) | Fails at sampling cost | At true epsilon |")
    for shift in (0, 0.5, 1, 1.5):
        epsilon, at_cost, at_truth = np.transpose([trial(shift, i) for i in range(seeds)])
        print(
            f"| {shift} | {np.median(epsilon):.2g} ({epsilon.max():.2g}) "
            f"| {at_cost.sum():.0f} | {at_truth.sum():.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    main(**vars(parser.parse_args()))
