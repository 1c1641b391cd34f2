"""A stand-in for Table 4.5 of the thesis: a small CNN between MNIST and USPS, with CMD as a loss.

The images and the network are not the thesis's, so the accuracies are not comparable with its own.
From the thesis come the tanh layer, m = 5, a weight of 1 and the test on held-out target images.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import torch
from reproduction import argument_parser, mean_and_spread, print_table, progress
from torch import Tensor, nn

import momentbounds as mb

STEPS, BATCH, LEARNING_RATE, HIDDEN_UNITS = 400, 128, 1e-3, 128
TASKS = (("mnist", "usps"), ("usps", "mnist"))
THESIS_AVERAGES = {"plain": 72.84, "CMD": 85.03, "CV-CMD": 86.60}
Penalty = Callable[[Tensor, Tensor], Tensor]
Digits = tuple[Tensor, Tensor]

cmd = partial(mb.cmd, m=5, support=(-1, 1))
PENALTIES: dict[str, Penalty | None] = {
    "plain": None,
    "CMD": cmd,
    # The thesis divides the second-order term by sqrt(2), as it has more entries than the others.
    "CV-CMD": partial(cmd, cross_variances=True, weights=(1, 2**-0.5, 1, 1, 1)),
}


def split(data: np.lib.npyio.NpzFile, domain: str, seed: int) -> tuple[Digits, Digits]:
    """Three quarters of a domain to train on, and a quarter held out."""
    images = torch.tensor(data[f"X_{domain}"], dtype=torch.float32).reshape(-1, 1, 16, 16)
    labels = torch.tensor(data[f"y_{domain}"], dtype=torch.int64)
    order = np.random.default_rng(seed).permutation(len(labels))
    held_out, training = np.split(order, [len(order) // 4])
    return (images[training], labels[training]), (images[held_out], labels[held_out])


def train(source: Digits, target_images: Tensor, penalty: Penalty | None, seed: int) -> nn.Module:
    """For one seed, every penalty starts from the same weights and sees the same batches."""
    torch.manual_seed(seed)
    features = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 4 * 4, HIDDEN_UNITS), nn.Tanh()),
    )
    head = nn.Linear(HIDDEN_UNITS, 10)
    network = nn.Sequential(features, head).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    images, labels = source
    for _ in range(STEPS):
        rows = torch.randperm(len(images))[:BATCH]
        target_rows = torch.randperm(len(target_images))[:BATCH]
        hidden = features(images[rows])
        loss = nn.functional.cross_entropy(head(hidden), labels[rows])
        if penalty is not None:
            loss = loss + penalty(hidden, features(target_images[target_rows]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return network


@torch.no_grad()
def accuracy(network: nn.Module, digits: Digits) -> float:
    images, labels = digits
    return float(100 * (network(images).argmax(dim=1) == labels).double().mean())


def main() -> None:
    arguments = argument_parser(__doc__, seeds=3).parse_args()
    data = np.load(arguments.data / "mnist_usps" / "mnist_usps.npz")
    torch.set_num_threads(1)  # the order of sums, and so the result, depends on the thread count
    shape = (len(TASKS), len(PENALTIES), arguments.seeds)
    on_source, on_target = np.empty(shape), np.empty(shape)
    penalties = list(PENALTIES.values())
    for run in progress(product(*map(range, shape)), "Training"):
        task, method, seed = run
        source, source_test = split(data, TASKS[task][0], seed)
        (target_images, _), target_test = split(data, TASKS[task][1], seed)
        network = train(source, target_images, penalties[method], seed)
        on_source[run] = accuracy(network, source_test)
        on_target[run] = accuracy(network, target_test)

    names = [" → ".join(task).upper() for task in TASKS]
    print_table(
        "Stand-in for Table 4.5, not comparable with it: held-out target accuracy in %, "
        f"mean ± SD over {arguments.seeds} seeds",
        ["Task", *PENALTIES],
        [
            *([name, *map(mean_and_spread, on_target[task])] for task, name in enumerate(names)),
            ["Average", *map(mean_and_spread, on_target.mean(axis=0))],
            ["Average on the source", *map(mean_and_spread, on_source.mean(axis=0))],
            ["Thesis, other digits", *(f"{THESIS_AVERAGES[name]:.1f}" for name in PENALTIES)],
        ],
    )


if __name__ == "__main__":
    main()
