"""C2 on public tables, at m = 5 and delta = 0.05: medians over seeds.

A boosted regression learns from a third of the source rows. Its loss is an error above the size
that 15% of its errors exceed on a further twelfth. The other rows are held out for `certify`.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import momentbounds as mb
from momentbounds.risk.limits import largest_mean_under_p

LABELLED = 100
Losses = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Task:
    name: str
    source: pd.DataFrame
    target: pd.DataFrame
    response: str
    unused: tuple[str, ...] = ()

    def inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=[self.response, *self.unused])

    def model(self, seed: int) -> tuple[Losses, pd.DataFrame]:
        """The loss of a fitted model, and the shuffled source rows that it has not seen."""
        rows, n = self.source.sample(frac=1, random_state=seed), len(self.source)
        training, tuning, held_out = rows[: n // 3], rows[n // 3 : n * 5 // 12], rows[n * 5 // 12 :]
        fitted = HistGradientBoostingRegressor(random_state=seed)
        fitted.fit(self.inputs(training), training[self.response])

        def errors(new: pd.DataFrame) -> np.ndarray:
            return np.abs(fitted.predict(self.inputs(new)) - new[self.response].to_numpy())

        threshold = np.quantile(errors(tuning), 0.85)
        return lambda new: (errors(new) > threshold).astype(float), held_out


def tasks(data: Path) -> list[Task]:
    def years(*which: int) -> pd.DataFrame:
        return pd.concat(pd.read_csv(data / f"gas_turbine/gt_{year}.csv") for year in which)

    def wine(colour: str) -> pd.DataFrame:
        # A repeated row could lie on both sides of a split.
        return pd.read_csv(
            data / f"wine_quality/winequality-{colour}.csv", sep=";"
        ).drop_duplicates()

    bike = pd.read_csv(data / "bike_sharing/hour.csv")
    unused = ("instant", "dteday", "yr", "casual", "registered")
    return [
        Task(
            "turbine, 2014-15 after 2011-13",
            years(2011, 2012, 2013),
            years(2014, 2015),
            "NOX",
            ("CO",),
        ),
        Task("red wine after white", wine("white"), wine("red"), "quality"),
        Task(
            "bike rentals, 2012 after 2011", bike[bike.yr == 0], bike[bike.yr == 1], "cnt", unused
        ),
    ]


def subsamples(task: Task, seed: int) -> Iterator[dict[str, object]]:
    """Half the held-out rows are the source. The target keeps the others by one column's value."""
    losses, rows = task.model(seed)
    source, pool = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    for name, column in ("cold days", "AT"), ("low load", "TEY"):
        chance = 1 / (1 + np.exp(2 * (pool[column] - pool[column].mean()) / pool[column].std()))
        target = pool[np.random.default_rng(seed).random(len(pool)) < chance]
        result = mb.certify(task.inputs(source), task.inputs(target), losses(source), seed=seed)
        truth = np.average(losses(pool), weights=chance)
        thesis = mb.evaluate(m=5, d=len(result.columns), k=len(target))
        yield {
            "target": f"turbine, {name}",
            "source risk": result.source_risk,
            "true risk": truth,
            "bound": result.upper_at(0),
            "excess": result.upper_at(0) - truth,
            "KL ball": largest_mean_under_p(result.source_risk, result.divergence),
            "Theorem 3.2 slack": float(thesis.as_stated.slack),
            "floor": result.epsilon_floor,
        }


def natural(task: Task, seed: int) -> Iterator[dict[str, object]]:
    losses, rows = task.model(seed)
    source, target, truth = task.inputs(rows), task.inputs(task.target), losses(task.target)
    plain = mb.certify(source, target, losses(rows), seed=seed)
    drawn = np.random.default_rng(seed).permutation(len(truth)) < LABELLED
    labels = np.where(drawn, truth, np.nan)
    labelled = mb.certify(
        source, target, losses(rows), target_losses=labels, random=True, seed=seed
    )
    half = len(rows) // 2
    same = mb.certify(source[:half], source[half:], losses(rows[:half]), seed=seed)
    yield {
        "target": task.name,
        "true risk": truth.mean(),
        "bound at 0": plain.upper_at(0),
        "floor": plain.epsilon_floor,
        "bound at floor": plain.upper_at(plain.epsilon_floor),
        "floor, no shift": same.epsilon_floor,
        "floor, labels": labelled.epsilon_floor,
        "labels' bound": labelled.labelled_upper,
        "labels refute 0.1": labelled.labelled_floor > 0.1,
    }


def main(data: Path, seeds: int) -> None:
    every = tasks(data)
    for trials, chosen in (subsamples, every[:1]), (natural, every):
        rows = [row for task in chosen for seed in range(seeds) for row in trials(task, seed)]
        by_target = pd.DataFrame(rows).groupby("target", sort=False)
        table = by_target.median().T
        if trials is natural:
            table.loc["labels refute 0.1"] = by_target["labels refute 0.1"].mean()
        else:
            table.loc["least excess"] = by_target["excess"].min()
            table.loc["largest excess"] = by_target["excess"].max()
        print(table.to_string(float_format="{:.3f}".format), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--seeds", type=int, default=11)
    main(**vars(parser.parse_args()))
