"""Sentiment across Amazon product categories: Table 4.2 and Figure 4.5 of Zellinger's thesis.

Each task trains on 2000 labelled source and 2000 unlabelled target reviews, and is scored on the
target's test split. `MANNClassifier` keeps its defaults. CORAL and MMD get the strength at which
their first gradient is as large as the CMD's, which takes no labels.
"""

from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
from reproduction import argument_parser, beside, mean_and_spread, print_table, progress
from scipy import sparse

from momentbounds.adapt import MANNClassifier
from momentbounds.adapt.mann.network import (
    Penalty,
    activations,
    coral_with_gradient,
    initial_weights,
    mmd_with_gradient,
)
from momentbounds.metrics.central import cmd_with_gradient

CATEGORIES = ("books", "dvd", "electronics", "kitchen")
REGULARISERS = {"plain": None, "CORAL": "coral", "MMD": "mmd", "CMD": "cmd"}
DEFAULT = MANNClassifier()
OTHER_M = (1, 2, 3, 4, 7)
# Table 4.2: the tasks in the order of `permutations(CATEGORIES, 2)`, then the mean.
# MMD on K→B is illegible in the scan; 74.0 agrees with the digits left and the column's mean.
THESIS = {
    "plain": (78.7, 71.4, 74.5, 74.6, 72.4, 76.5, 71.1, 71.9, 84.4, 69.9, 73.4, 83.3, 75.2),
    "CORAL": (79.2, 73.1, 75.0, 77.6, 74.9, 79.2, 71.6, 72.4, 84.5, 73.0, 75.3, 84.0, 76.7),
    "MMD": (79.6, 75.8, 78.7, 78.0, 76.6, 79.6, 73.3, 74.8, 85.7, 74.0, 76.3, 84.4, 78.1),
    "CMD": (80.5, 78.7, 81.3, 79.5, 79.7, 83.0, 74.4, 76.3, 86.0, 75.6, 77.5, 85.4, 79.8),
}


@dataclass(frozen=True)
class Reviews:
    rows: sparse.csr_array
    labels: np.ndarray


@dataclass(frozen=True)
class Task:
    name: str
    source: Reviews
    target_rows: sparse.csr_array
    test: Reviews

    def accuracy(self, model: MANNClassifier) -> float:
        """Fit the model, and score it in percent."""
        sizes = len(self.source.labels), self.target_rows.shape[0]
        model.fit(
            sparse.vstack([self.source.rows, self.target_rows]),
            np.concatenate([self.source.labels, np.full(sizes[1], -1)]),
            sample_domain=np.repeat([1, -1], sizes),
        )
        return 100 * model.score(self.test.rows, self.test.labels)


def load_tasks(data: Path, *, log: bool) -> list[Task]:
    def read(category: str, split: str) -> Reviews:
        with np.load(data / "amazon_reviews" / f"{category}.npz") as file:
            parts = tuple(file[f"{split}_{part}"] for part in ("data", "indices", "indptr"))
            counts = sparse.csr_array(parts, shape=file[f"{split}_shape"], dtype=np.float32)
            return Reviews(counts.log1p() if log else counts, file[f"{split}_y"])

    train, test = ({c: read(c, split) for c in CATEGORIES} for split in ("train", "test"))
    return [
        Task(f"{source[0]}→{target[0]}".upper(), train[source], train[target].rows, test[target])
        for source, target in permutations(CATEGORIES, 2)
    ]


def matched_strengths(tasks: list[Task]) -> dict[str, float]:
    """The size of the CMD's gradient over each penalty's, on a new network: medians over tasks."""
    penalties: dict[str, Penalty] = {
        "CORAL": coral_with_gradient,
        "MMD": partial(mmd_with_gradient, bandwidth=None),
        "CMD": partial(cmd_with_gradient, m=DEFAULT.m),
    }
    rng, batch = np.random.default_rng(0), DEFAULT.batch_size
    sizes: dict[str, list[float]] = {name: [] for name in penalties}
    for task in tasks:
        domains = task.source.rows, task.target_rows
        rows = sparse.vstack([d[rng.choice(d.shape[0], batch, replace=False)] for d in domains])
        hidden = activations(initial_weights(rows.shape[1], DEFAULT.hidden_units, 2, rng), rows)
        for name, penalty in penalties.items():
            _, *slopes = penalty(hidden[:batch], hidden[batch:])
            by_weights = rows.T @ (np.concatenate(slopes) * hidden * (1 - hidden))
            sizes[name].append(float(np.linalg.norm(by_weights)))
    return {name: float(np.median(np.divide(sizes["CMD"], sizes[name]))) for name in penalties}


def compare_regularisers(tasks: list[Task], features: str, seeds: int) -> np.ndarray:
    """Print Table 4.2, and return the CMD's accuracies by task and seed."""
    strengths = matched_strengths(tasks)
    scores = {name: np.empty((len(tasks), seeds)) for name in REGULARISERS}
    for seed, task, name in progress(product(range(seeds), range(len(tasks)), scores), features):
        model = MANNClassifier(
            regulariser=REGULARISERS[name], strength=strengths.get(name, 0), random_state=seed
        )
        scores[name][task, seed] = tasks[task].accuracy(model)
    columns = [map(beside, with_mean(scores[name]), THESIS[name]) for name in scores]
    print_table(
        f"Accuracy in % on {features}: mean ± standard deviation over {seeds} seeds (thesis)",
        ["task", *scores],
        zip(row_names(tasks), *columns, strict=True),
    )
    gains = (scores["CMD"] - scores["plain"]).mean(axis=1)
    print(f"\nStrengths: {', '.join(f'{name} {size:.3g}' for name, size in strengths.items())}.")
    print(f"CMD's mean is {mean_and_spread(scores['CMD'].mean(axis=0), digits=2)}.")
    print(f"It beats plain on {(gains > 0).sum()} of {len(tasks)} tasks;", end=" ")
    print(f"the least gain is {gains.min():.1f} points.", flush=True)
    return scores["CMD"]


def vary_m(tasks: list[Task], at_default: np.ndarray) -> None:
    """Print Figure 4.5 as a table, given each task's accuracy at the default m and seed 0."""
    scores = {m: np.empty(len(tasks)) for m in OTHER_M}
    for m, task in progress(product(OTHER_M, range(len(tasks))), "number of moments"):
        scores[m][task] = tasks[task].accuracy(MANNClassifier(m=m, random_state=0))
    rows = []
    for m, accuracies in sorted({**scores, DEFAULT.m: at_default}.items()):
        ratios = accuracies / at_default
        summary = (f"{ratio:.3f}" for ratio in (ratios.mean(), ratios.min(), ratios.max()))
        rows.append([m, f"{accuracies.mean():.1f}", *summary])
    print_table(
        f"CMD on raw counts at seed 0: accuracy, and each task's ratio to m = {DEFAULT.m}",
        ["m", "mean accuracy in %", "mean ratio", "lowest", "highest"],
        rows,
    )


def with_mean(scores: np.ndarray) -> np.ndarray:
    return np.vstack([scores, scores.mean(axis=0)])


def row_names(tasks: list[Task]) -> list[str]:
    return [*(task.name for task in tasks), "mean"]


def main() -> None:
    arguments = argument_parser(__doc__, seeds=3).parse_args()
    raw = load_tasks(arguments.data, log=False)
    cmd_on_raw = compare_regularisers(raw, "raw counts", arguments.seeds)
    compare_regularisers(load_tasks(arguments.data, log=True), "log(1 + counts)", arguments.seeds)
    vary_m(raw, cmd_on_raw[:, 0])


if __name__ == "__main__":
    main()
