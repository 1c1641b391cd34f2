"""Rerun Tables 5.3 (Corn) and 5.4 (Tablets) of the thesis, by the protocol of its Section 5.2.7.

A seed splits the target into 60% unlabelled rows and 40% test rows, and shuffles the source's ten
folds. All models take the number of components that cross-validation picks for PLS on the source.
"""

from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reproduction import argument_parser, beside, mean_and_spread, print_table, progress
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

from momentbounds.adapt import DIPALS

METHODS = ("PLS", "DIPALS, heuristic", "DIPALS, cv", "PLS, re-centred", "Source mean")
MOST_COMPONENTS = 12

# The thesis's errors for the first three methods, with the scenarios in the order of `scenarios`.
PUBLISHED = {
    "protein": [
        (0.68, 0.70, 0.70, 0.65, 0.69, 0.66),
        (0.38, 0.41, 0.44, 0.50, 0.43, 0.40),
        (0.39, 0.42, 0.44, 0.49, 0.43, 0.36),
    ],
    "starch": [
        (1.19, 1.08, 1.38, 1.20, 1.38, 1.21),
        (0.69, 0.64, 0.71, 0.80, 0.76, 0.72),
        (0.66, 0.68, 0.67, 0.72, 0.69, 0.89),
    ],
    "oil": [
        (0.27, 0.24, 0.21, 0.21, 0.22, 0.20),
        (0.19, 0.17, 0.26, 0.20, 0.23, 0.21),
        (0.19, 0.18, 0.21, 0.21, 0.19, 0.18),
    ],
    "moisture": [
        (0.24, 0.27, 0.26, 0.27, 0.28, 0.27),
        (0.22, 0.25, 0.23, 0.23, 0.22, 0.17),
        (0.22, 0.20, 0.25, 0.20, 0.22, 0.20),
    ],
    "tablets": [(9.48, 8.18, 8.35, 8.12), (7.69, 6.54, 7.12, 7.66), (8.04, 7.58, 6.75, 8.43)],
}


class Scenario(NamedTuple):
    source: np.ndarray
    source_y: np.ndarray
    target: np.ndarray
    target_y: np.ndarray


def scenarios(data: Path, response: str) -> Iterator[tuple[str, Scenario]]:
    if response != "tablets":
        corn = np.load(data / "corn" / "corn.npz")
        y = corn[response]
        for a, b in permutations(("m5", "mp5", "mp6"), 2):
            yield f"{a} to {b}", Scenario(corn[f"X_{a}"][:40], y[:40], corn[f"X_{b}"][40:], y[40:])
        return
    tablets = np.load(data / "tablets" / "tablets.npz")
    band = tablets["wavelength_nm"] <= 1600

    def sample(name: str) -> tuple[np.ndarray, np.ndarray]:
        return tablets[f"X_{name}"][:, band].astype(float), tablets[f"assay_{name[:-1]}"]

    for a, b in (("cal1", "test2"), ("test2", "cal1"), ("cal2", "test1"), ("test1", "cal2")):
        yield f"{a} to {b}", Scenario(*sample(a), *sample(b))


def pls_components(X: np.ndarray, y: np.ndarray, folds: KFold) -> int:
    """The number of components with the least cross-validated squared error."""
    errors = np.zeros(MOST_COMPONENTS)
    for train, test in folds.split(X):
        pls = PLSRegression(MOST_COMPONENTS, scale=False).fit(X[train], y[train])
        nested = np.cumsum(pls.transform(X[test]) * pls.y_loadings_, axis=1) + y[train].mean()
        errors += np.sum((nested - y[test, None]) ** 2, axis=0)
    return int(errors.argmin()) + 1


def target_errors(scenario: Scenario, seed: int) -> list[float]:
    """The root mean squared error of each of METHODS on the target's test rows."""
    source, y, target, truth = scenario
    order = np.random.default_rng(seed).permutation(len(target))
    seen, test = np.split(order, [round(0.6 * len(target))])
    folds = KFold(10, shuffle=True, random_state=seed)
    count = pls_components(source, y, folds)
    rows = np.vstack([source, target[seen]])
    labels = np.append(y, np.full(len(seen), np.nan))
    domain = np.repeat([0, -1], [len(source), len(seen)])
    models = [PLSRegression(count, scale=False).fit(source, y)]
    for gamma in ("heuristic", "cv", 0):
        models.append(DIPALS(n_components=count, gamma=gamma, cv=folds).fit(rows, labels, domain))
    predictions = [*(model.predict(target[test]) for model in models), y.mean()]
    return [float(np.sqrt(np.mean((guess - truth[test]) ** 2))) for guess in predictions]


def cells(errors: np.ndarray, published: np.ndarray, digits: int) -> list[str]:
    """One cell per method, from errors of shape (seeds, methods)."""
    compared = [beside(errors[:, i], value, digits=digits) for i, value in enumerate(published)]
    return compared + [mean_and_spread(ours, digits=digits) for ours in errors.T[len(published) :]]


def main() -> None:
    parser = argument_parser(__doc__, seeds=10)
    parser.add_argument("--only", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED))
    arguments = parser.parse_args()
    averages = []
    for response in arguments.only:
        names, cases = zip(*scenarios(arguments.data, response), strict=True)
        seeds = progress(range(arguments.seeds), response)
        errors = np.array([[target_errors(case, seed) for case in cases] for seed in seeds])
        published = np.transpose(PUBLISHED[response])
        print_table(
            f"Table {'5.4' if response == 'tablets' else '5.3'}, {response}: RMSE (the thesis's)",
            ["Scenario", *METHODS],
            [[name, *cells(errors[:, i], published[i], 2)] for i, name in enumerate(names)],
        )
        digits = 2 if response == "tablets" else 3
        averages.append([response, *cells(errors.mean(axis=1), published.mean(axis=0), digits)])
    print_table("Averages over the scenarios", ["Response", *METHODS], averages)


if __name__ == "__main__":
    main()
