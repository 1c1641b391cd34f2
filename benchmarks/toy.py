"""The shifted and rotated toy set: Figures 4.3 and 4.4 of Zellinger's thesis.

Both networks have 15 hidden units and share the first two thirds of their training. One spends the
last third with the CMD. The thesis names no optimiser or duration here, so we use Adadelta, which
it prefers on dense data, with full batches and enough epochs to fit the source before the CMD.
"""

import copy
from collections.abc import Mapping

import numpy as np
from reproduction import argument_parser, print_table, progress
from scipy.stats import ks_2samp

from momentbounds.adapt import MANNClassifier

UNITS = 15
SHARED_EPOCHS = 4000
LEVEL = 0.01  # of the Kolmogorov-Smirnov test on each hidden unit
THESIS = {"plain": (86.7, 13), "CMD": (99.7, 5)}
Toy = Mapping[str, np.ndarray]


def networks(toy: Toy, seed: int) -> dict[str, MANNClassifier]:
    sizes = len(toy["X_source"]), len(toy["X_target"])
    rows = np.concatenate([toy["X_source"], toy["X_target"]])
    labels = np.concatenate([toy["y_source"], np.full(sizes[1], -1)])
    domains = np.repeat([1, -1], sizes)
    shared = MANNClassifier(
        hidden_units=UNITS,
        regulariser=None,
        optimiser="adadelta",
        batch_size=max(sizes),
        epochs=SHARED_EPOCHS,
        warm_start=True,
        random_state=seed,
    ).fit(rows, labels, sample_domain=domains)
    return {
        name: copy.deepcopy(shared)
        .set_params(regulariser=regulariser, epochs=SHARED_EPOCHS // 2)
        .fit(rows, labels, sample_domain=domains)
        for name, regulariser in (("plain", None), ("CMD", "cmd"))
    }


def measure(model: MANNClassifier, toy: Toy) -> tuple[float, float, int]:
    """Source and target accuracy in percent, and how many units differ between the domains."""
    test = ks_2samp(model.transform(toy["X_source"]), model.transform(toy["X_target"]))
    return (
        100 * model.score(toy["X_source"], toy["y_source"]),
        100 * model.score(toy["X_target"], toy["y_target"]),
        int((test.pvalue < LEVEL).sum()),
    )


def median_and_range(values: np.ndarray, style: str) -> str:
    return f"{np.median(values):{style}} [{values.min():{style}}, {values.max():{style}}]"


def main() -> None:
    arguments = argument_parser(__doc__, seeds=10).parse_args()
    with np.load(arguments.data / "toy" / "toy.npz") as file:
        toy = dict(file)
    runs = [networks(toy, seed) for seed in progress(range(arguments.seeds), "toy set")]
    rows = []
    for name, (published_accuracy, published_units) in THESIS.items():
        source, target, units = np.transpose([measure(run[name], toy) for run in runs])
        rows.append(
            [
                name,
                median_and_range(source, ".1f"),
                f"{median_and_range(target, '.1f')} ({published_accuracy})",
                f"{median_and_range(units, 'g')} ({published_units})",
            ]
        )
    print_table(
        f"Median [lowest, highest] over {arguments.seeds} seeds (thesis)",
        [
            "network",
            "source accuracy in %",
            "target accuracy in %",
            f"units of {UNITS} that differ",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
