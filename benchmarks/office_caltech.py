"""A stand-in for Table 4.4 of the thesis: `MANNClassifier` on the Office-Caltech features.

The classes and features are not the thesis's, so the accuracies are not comparable with its own.
From its FP-CMD come the 256 hidden units, Adadelta, m = 5 and a weight of 1, here for every
regulariser. As there, the network is scored on the target rows that it saw without their labels.
"""

import math
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reproduction import argument_parser, mean_and_spread, print_table, progress

from momentbounds.adapt import MANNClassifier

STEPS, BATCH = 150, 128
REGULARISERS = {"plain": None, "CORAL": "coral", "MMD": "mmd", "CMD": "cmd"}
THESIS_AVERAGES = {"plain": 67.9, "CORAL": 72.1, "MMD": 71.3, "CMD": 72.5}  # CMD: its FP-CMD


class Domain(NamedTuple):
    initial: str
    rows: np.ndarray
    labels: np.ndarray


def load_domains(data: Path, features: str) -> list[Domain]:
    """Nothing is scaled per domain, as that would already adapt the plain network."""
    domains = []
    with np.load(data / "office_caltech" / f"{features.lower()}.npz") as file:
        for name in sorted(key.removeprefix("X_") for key in file if key.startswith("X_")):
            rows = file[f"X_{name}"].astype(np.float32)
            rows = np.log1p(rows) if features == "SURF" else rows
            domains.append(Domain(name[0].upper(), rows, file[f"y_{name}"].astype(int)))
    return domains


def fit(
    source: Domain, target_rows: np.ndarray, regulariser: str | None, seed: int
) -> MANNClassifier:
    # The domains differ sevenfold in size, so they get the same steps rather than the same epochs.
    epochs = math.ceil(STEPS / math.ceil(len(source.rows) / BATCH))
    model = MANNClassifier(
        hidden_units=256,
        regulariser=regulariser,
        optimiser="adadelta",
        batch_size=BATCH,
        epochs=epochs,
        random_state=seed,
    )
    return model.fit(
        np.concatenate([source.rows, target_rows]),
        np.concatenate([source.labels, np.full(len(target_rows), -1)]),
        sample_domain=np.repeat([1, -1], [len(source.rows), len(target_rows)]),
    )


def compare_regularisers(data: Path, features: str, seeds: int) -> None:
    tasks = list(permutations(load_domains(data, features), 2))
    regularisers = list(REGULARISERS.values())
    shape = (len(tasks), len(regularisers), seeds)
    on_source, on_target = np.empty(shape), np.empty(shape)
    for run in progress(product(*map(range, shape)), features):
        task, method, seed = run
        source, target = tasks[task]
        model = fit(source, target.rows, regularisers[method], seed)
        on_source[run] = 100 * model.score(source.rows, source.labels)
        on_target[run] = 100 * model.score(target.rows, target.labels)

    names = [f"{source.initial} → {target.initial}" for source, target in tasks]
    gains = (on_target - on_target[:, :1]).mean(axis=2).round(9)  # a tie is not a loss
    print_table(
        f"Stand-in for Table 4.4, not comparable with it: {features} features, "
        f"target accuracy in %, mean ± SD over {seeds} seeds",
        ["Task", *REGULARISERS],
        [
            *([name, *map(mean_and_spread, on_target[task])] for task, name in enumerate(names)),
            ["Average", *map(mean_and_spread, on_target.mean(axis=0))],
            ["Tasks below plain", "", *(gains[:, 1:] < 0).sum(axis=0)],
            ["Source training rows", *map(mean_and_spread, on_source.mean(axis=0))],
            ["Thesis, Office-31", *(THESIS_AVERAGES[name] for name in REGULARISERS)],
        ],
    )


def main() -> None:
    arguments = argument_parser(__doc__, seeds=3).parse_args()
    for features in ("SURF", "GoogLeNet"):
        compare_regularisers(arguments.data, features, arguments.seeds)


if __name__ == "__main__":
    main()
