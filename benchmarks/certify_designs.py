"""How often the labelled limits of `certify` fail, for each way of drawing labels from groups.

Half of the groups have 2 rows and half have 40, at risks of 0.02 and 0.5 either way round. So the
mean of the groups' risks is 0.26. Source and target are alike, so any floor is a false refutation.
"""

import argparse
import sys
from unittest.mock import patch

import numpy as np

import momentbounds as mb

SIZES, RISKS, TRUTH, DELTA = np.array([2, 40]), (0.02, 0.5), 0.26, 0.05
# Each marks the rows to label, from their groups and their places within those.
DESIGNS = {
    "random rows": lambda rng, group, place: rng.permutation(len(group)) < len(group) // 5,
    "whole groups": lambda rng, group, place: (rng.permutation(group[-1] + 1) % 3 == 0)[group],
    "1 per group": lambda rng, group, place: place < 1,
    "5 per group, in half": lambda rng, group, place: (place < 5) & (group % 2 == 0),
}


def trial(design: str, risks: tuple[float, ...], seed: int, groups: int = 600) -> mb.Certificate:
    rng = np.random.default_rng([seed, 2])

    def table() -> tuple[np.ndarray, np.ndarray]:
        kinds = rng.integers(2, size=groups)
        group = np.repeat(np.arange(groups), SIZES[kinds])
        return group, 1.0 * (rng.random(len(group)) < np.array(risks)[kinds][group])

    (ours, losses), (theirs, truth) = table(), table()
    chosen = DESIGNS[design](rng, theirs, np.arange(len(theirs)) - np.searchsorted(theirs, theirs))
    # The unlabelled test takes most of the time, and the labelled limits do not depend on it.
    with patch("momentbounds.risk.certificates.source_reference.rows_floor", return_value=0.0):
        return mb.certify(
            rng.random(len(ours)),
            rng.random(len(theirs)),
            losses,
            target_losses=np.where(chosen, truth, np.nan),
            random=True,
            group=(ours, groups + theirs),
            m=1,
            delta=DELTA,
        )


def main(trials: int) -> int:
    print("| Design | Small groups' risk | Upper limit fails | False floor | Median upper limit |")
    worst = 0.0
    for design in DESIGNS:
        for risks in (RISKS, RISKS[::-1]):
            results = (trial(design, risks, seed) for seed in range(trials))
            upper, floor = np.transpose([(r.labelled_upper, r.labelled_floor) for r in results])
            rates = np.mean(upper < TRUTH), np.mean(floor > 0)
            cells = design, risks[0], *(f"{rate:.1%}" for rate in rates), f"{np.median(upper):.3f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            worst = max(worst, *rates)
    return int(worst > DELTA)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    sys.exit(main(**vars(parser.parse_args())))
