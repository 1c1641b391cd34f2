"""Count how often `certify` is wrong on populations whose truth is known.

Run with `python benchmarks/certify_soundness.py`. Exits with 1 if a claim fails more often than
delta, or if no more than half of a setting's bounds are below 1.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import rel_entr
from soundness_settings import SETTINGS, Setting

import momentbounds as mb
from momentbounds.risk.certificates import source_reference, uniform_reference

DELTA = 0.1
ROUNDING = 1e-12  # of a true epsilon, which is a sum over thousands of cells


@dataclass(frozen=True)
class Trial:
    """A bound at the true epsilon, and which claims were wrong.

    A positive epsilon leaves slack that can hide a sampling fault, so `limits_failed` tests the
    confidence limits alone: for C2 the bound at 0 against the risk under g, and for C1 the limit
    on the source risk and the radii around both fits.
    """

    epsilon: float
    bound: float
    floor: float
    bound_failed: bool
    limits_failed: bool
    floor_failed: bool
    labelled_failed: bool


def trial(setting: Setting, seed: int) -> Trial:
    if setting.reference == "uniform":
        with recorded(uniform_reference, "ProductDensity") as fits:
            result = certified(setting, seed)
        epsilon, limits_failed = setting.entropy_gap, chain_failed(setting, result, fits[:2])
    else:
        with recorded(source_reference, "TiltedSource") as references:
            result = certified(setting, seed)
        epsilon, tilted_risk = tilted_truth(setting, *references)
        limits_failed = result.upper_at(0) < setting.with_dropped(tilted_risk)
    bound, risk = result.upper_at(epsilon), setting.with_dropped(setting.target.risk)
    return Trial(
        epsilon,
        bound,
        result.epsilon_floor,
        bound_failed=bound < risk,
        limits_failed=limits_failed,
        floor_failed=result.epsilon_floor > epsilon + ROUNDING,
        labelled_failed=bool(setting.labelled_rows) and result.labelled_upper < risk,
    )


def certified(setting: Setting, seed: int) -> Any:
    """One call as a user would make it, on fresh samples."""
    rng = np.random.default_rng([seed, 2])  # `certify` draws from `seed` and [seed, 1].
    (source, source_groups), (target, target_groups) = (setting.sample(i, rng) for i in (0, 1))
    options: dict[str, Any] = {"m": setting.m, "reference": setting.reference, "seed": seed}
    inputs, moved = source[:, :-1], target[:, :-1]
    if setting.reference == "uniform":
        options["support"] = (0, 1)
    if setting.grouped and not setting.groups_ignored:
        options["group"] = source_groups, target_groups
    if setting.dropped_share:
        moved[rng.random(len(moved)) < setting.dropped_share, 0] = np.nan
        options["drop_missing"] = True
    if setting.labelled_rows:
        labelled = rng.permutation(len(target)) < setting.labelled_rows
        options["target_losses"] = np.where(labelled, target[:, -1], np.nan)
        options["random"] = True
    if setting.sketched:
        like = mb.sketch(inputs, m=setting.m, support=options.get("support"), seed=seed)
        moved = mb.sketch(moved, like=like)
    return mb.certify(inputs, moved, source[:, -1], delta=DELTA, **options)


@contextmanager
def recorded(module: ModuleType, name: str) -> Iterator[list[Any]]:
    """Collects what this callable returns, without changing it."""
    original, results = getattr(module, name), []

    def recording(*arguments: Any) -> Any:
        results.append(original(*arguments))
        return results[-1]

    with patch.object(module, name, recording):
        yield results


def tilted_truth(setting: Setting, tilted: source_reference.TiltedSource) -> tuple[float, float]:
    """KL(q, g) over inputs and losses, and the risk under g, for the weights of this trial."""
    p, q = setting.source, setting.target
    g = p.masses * tilted.tilt.weights(
        tilted.features.of(p.cells, np.empty((len(p.cells), 0), np.intp))
    )
    g /= g.sum()
    relabelling = rel_entr(q.failure, p.failure) + rel_entr(1 - q.failure, 1 - p.failure)
    epsilon = rel_entr(q.masses, g).sum() + q.masses @ relabelling
    return max(0.0, float(epsilon)), float(g @ p.failure)


def chain_failed(setting: Setting, result: Any, fits: list[Any]) -> bool:
    """Whether the source risk, KL(p*, p^) or KL(q*, q^) is beyond its limit."""
    curve, (nodes, weights) = result._curve, setting.source.quadrature
    if not fits:
        return False  # Nothing could be fitted, so the bound is 1.
    errors = [
        sum(
            (weights * np.exp(logs)) @ (logs - column.logpdf(nodes))
            for logs, column in zip(truth, fit.marginals, strict=True)
        )
        for truth, fit in zip(setting.log_maxents, fits, strict=True)
    ]
    limits = [curve.source_limit, curve.source_radius, curve.target_radius]
    return bool(np.greater([setting.source.risk, *errors], limits).any())


def share(trials: list[Trial], claim: str) -> float:
    """How often the "bound", the "limits", the "floor" or the "labelled" bound failed."""
    return float(np.mean([getattr(each, f"{claim}_failed") for each in trials]))


def summarise(name: str, trials: list[Trial]) -> bool:
    """Prints a row of the table, and says whether the bounds were sound and useful."""
    setting = SETTINGS[name]
    rates = [share(trials, claim) for claim in ("bound", "limits", "floor", "labelled")]
    useful = float(np.mean([each.bound < 1 for each in trials]))
    bound, epsilon, floor = np.median([(t.bound, t.epsilon, t.floor) for t in trials], axis=0)
    cells = [
        name,
        "{} / {}".format(*setting.units) + " groups" * setting.grouped,
        *(f"{rate:.1%}" for rate in rates[:3]),
        f"{rates[3]:.1%}" if setting.labelled_rows else "",
        f"{useful:.1%}",
        f"{bound:.3f} ({setting.with_dropped(setting.target.risk):.3f})",
        f"{floor:.3f} ({epsilon:.3f})",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return setting.groups_ignored or (max(rates) <= DELTA and useful > 0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the settings with this text in their name")
    arguments = parser.parse_args()
    names = [name for name in SETTINGS if arguments.only in name]
    if not names or arguments.trials < 1:
        parser.error("there is no trial to run")
    print(f"delta = {DELTA}, {arguments.trials} trials of each setting\n")
    print(
        "| Setting | Source / target | Bound fails | Limits fail | Floor fails | Labelled bound "
        "fails | Bound below 1 | Median bound (true risk) | Median floor (true epsilon) |"
    )
    print("|---" * 9 + "|")
    met = []
    for name in names:
        start = time.process_time()
        met.append(summarise(name, [trial(SETTINGS[name], i) for i in range(arguments.trials)]))
        print(f"{len(met)} of {len(names)}: {time.process_time() - start:.1f} s", file=sys.stderr)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
