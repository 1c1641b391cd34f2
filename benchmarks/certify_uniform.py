"""C1 for uniform p = q at d = 5, m = 5, delta = 0.2 and epsilon = 0: medians over seeds."""

import dataclasses
import math
from unittest import mock

import numpy as np

import momentbounds as mb
from momentbounds.core.ledger import Budget
from momentbounds.risk.certificates import uniform_reference as moment_region
from momentbounds.risk.limits import mean_upper

D, DELTA, RISK = 5, 0.2, 0.05


def certified(k: int, seed: int) -> mb.Certificate:
    rng = np.random.default_rng(seed)
    source, target, losses = rng.random((k, D)), rng.random((k, D)), rng.random(k) < RISK
    return mb.certify(source, target, losses, delta=DELTA, reference="uniform", support=(0, 1))


def largest_slack(result: mb.Certificate) -> float:
    """The losses enter only through their mean, so one run serves every source risk."""

    def bound(risk: float) -> float:
        limit = mean_upper(risk, result.source.rows, Budget(DELTA / 3))
        return dataclasses.replace(result._curve, source_limit=limit).at(0.0)

    return max(bound(risk) - risk for risk in np.linspace(0, 1, 201))


def main() -> None:
    for k, seeds in (10_000, 11), (100_000, 5):
        ours = np.median([certified(k, seed).upper_at(0) for seed in range(seeds)])
        with mock.patch.object(moment_region, "ball_radius", return_value=math.inf):
            box = np.median([certified(k, seed).upper_at(0) for seed in range(seeds)])
        print(f"k = {k:,}, {seeds} seeds: {ours:.4f}; the box alone {box:.4f}")
    slack = np.median([largest_slack(certified(6_300_000, seed)) for seed in range(3)])
    print(f"k = 6,300,000, 3 seeds: largest slack over source risks {slack:.4f}")


if __name__ == "__main__":
    main()
