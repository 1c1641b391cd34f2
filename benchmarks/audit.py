"""How often `audit` is wrong, how many labels it needs, and what it decides on public tables.

A verdict depends only on how many units there are of each kind, so the simulations tabulate it
once per setting, and check each run's first verdict against `mb.audit`.
"""

import argparse
import math
import timeit
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import rel_entr
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

import momentbounds as mb
from momentbounds.risk.limits import Units

DELTA, RUNS, LABELS = 0.05, 1000, 200
COIN = (1, 0.0), (1, 1.0)  # two kinds of unit, each as (rows, loss per row), the better one first


def first_verdicts(kinds, risk: float, tolerance: float, looks: int) -> pd.DataFrame:
    """Each run's first verdict and its number of units, with a look after every unit."""
    sizes, losses = np.array(kinds).T
    excess = sizes * (losses - risk)
    chance = excess[0] / (excess[0] - excess[1])  # of the worse kind
    weights = sizes / sizes.max()

    def rejects(n: int, worse: int, *, mirror: bool) -> bool:
        units = Units(weights, weights * losses, np.array([n - worse, worse], dtype=float))
        units, t = (units.mirrored(), 1 - tolerance) if mirror else (units, tolerance)
        return units.mixed_wealth(t) >= -math.log(DELTA)

    passing, failing = [-1], [1]
    for n in range(1, looks + 1):
        passing.append(passing[-1] + rejects(n, passing[-1] + 1, mirror=False))
        failing.append(failing[-1] + (not rejects(n, failing[-1], mirror=True)))

    @cache
    def audited(n: int, worse: int) -> str:
        kind = (np.arange(n) < worse).astype(int)
        groups = np.repeat(np.arange(n), sizes.astype(int)[kind])
        grouped = {"groups": groups, "largest_group": sizes.max()} if sizes.max() > 1 else {}
        return mb.audit(losses[kind][groups], tolerance=tolerance, delta=DELTA, **grouped).verdict

    runs = []
    for seed in range(RUNS):
        worse = np.cumsum(np.random.default_rng(seed).random(looks) < chance)
        passes, fails = worse <= passing[1:], worse >= failing[1:]
        at = int((passes | fails).argmax())
        if not passes[at] | fails[at]:
            runs.append(("none", math.inf))
            continue
        runs.append(("pass" if passes[at] else "fail", at + 1))
        assert audited(at + 1, worse[at]) == runs[-1][0]
        assert at == 0 or audited(at, worse[at - 1]) == "label more"
    return pd.DataFrame(runs, columns=["verdict", "units"])


def wrong_verdicts() -> None:
    print(f"Wrong verdicts in {RUNS} runs of 5,000 looks, with the risk 0.0001 on the wrong side")
    for name, kinds, tolerance in (
        ("0 or 1", COIN, 0.05),
        ("0 or 1", COIN, 0.2),
        ("0 or 1", COIN, 0.5),
        ("0.1 or 0.6", ((1, 0.1), (1, 0.6)), 0.2),
        ("groups: 2 rows at 0.02 or 40 at 0.5", ((2, 0.02), (40, 0.5)), 0.2),
    ):
        wrong = {
            verdict: int((first_verdicts(kinds, risk, tolerance, 5000).verdict == verdict).sum())
            for verdict, risk in (("pass", tolerance + 1e-4), ("fail", tolerance - 1e-4))
        }
        print(f"  {name}, tolerance {tolerance}: {wrong}", flush=True)


def labels_needed() -> None:
    print("Median labels to a verdict, against log(1 / delta) / kl(risk, tolerance)")
    for risk, tolerance in (0.069, 0.2), (0.02, 0.05), (0.15, 0.2):
        median = first_verdicts(COIN, risk, tolerance, 5000).units.median()
        least = -math.log(DELTA) / (rel_entr(risk, tolerance) + rel_entr(1 - risk, 1 - tolerance))
        print(f"  {risk} at {tolerance}: {median:.0f} / {least:.0f} = {median / least:.2f}")


def errors(source: pd.DataFrame, target: pd.DataFrame, response: str, *unused: str) -> np.ndarray:
    """The absolute errors, in time order, of a boosted regression from half the source."""
    training, columns = source.sample(frac=0.5, random_state=0), [response, *unused]
    model = HistGradientBoostingRegressor(random_state=0)
    model.fit(training.drop(columns=columns), training[response])
    return np.abs(model.predict(target.drop(columns=columns)) - target[response].to_numpy())


def draws(losses: np.ndarray, **options) -> list[mb.Audit]:
    rngs = map(np.random.default_rng, range(RUNS))
    return [
        mb.audit(rng.choice(losses, LABELS, replace=False), random=True, **options) for rng in rngs
    ]


def years_errors(data: Path) -> dict[str, tuple[np.ndarray, float]]:
    """Each later year's errors for a model of 2011, and the size of error that is a miss."""
    turbine = {y: pd.read_csv(data / f"gas_turbine/gt_{y}.csv") for y in range(2011, 2016)}
    found = {
        f"turbine {year}": (errors(turbine[2011], turbine[year], "NOX", "CO"), 10.0)
        for year in range(2012, 2016)
    }
    hours = pd.read_csv(data / "bike_sharing/hour.csv")
    unused = "instant", "dteday", "yr", "casual", "registered"
    bike = errors(hours[hours.yr == 0], hours[hours.yr == 1], "cnt", *unused)
    return found | {"bike 2012": (bike, 60.0)}


def rows_in_time_order(years: dict[str, tuple[np.ndarray, float]], rows: int = 300) -> None:
    print(f"Windows of {rows} consecutive rows whose limits miss the year's risk; random samples")
    for name, (sizes, threshold) in years.items():
        risk, rng = (sizes > threshold).mean(), np.random.default_rng(0)
        compare = partial(mb.audit, prediction=np.zeros(rows), error_above=threshold, tolerance=0.2)
        routes = {
            "from labels": lambda part, f=compare, **more: f(label=part, **more),
            "from misses alone": lambda part, t=threshold, **more: mb.audit(
                part > t, tolerance=0.2, **more
            ),
        }
        days = {"groups": np.arange(rows) // 24, "largest_group": 24}
        routes["from labels, in groups of 24"] = partial(routes["from labels"], **days)
        windows = [sizes[start : start + rows] for start in range(0, len(sizes) - rows, 10)]
        samples = [rng.choice(sizes, rows, replace=False) for _ in range(RUNS)]
        print(f"  {name}, risk {risk:.3f}, {len(windows)} windows")
        for route, audit in routes.items():
            trusting = partial(audit, random=True)
            missed, if_trusted = (
                np.mean([not r.lower <= risk <= r.upper for r in map(each, windows)])
                for each in (audit, trusting)
            )
            kept = np.mean([audit(part).verdict == trusting(part).verdict for part in samples])
            print(
                f"    {route}: {missed:.1%} miss ({if_trusted:.1%} with `random=`); "
                f"{kept:.1%} of random samples keep their verdict"
            )


def two_models(data: Path, step: int = 10) -> None:
    """Two classifiers of book reviews, audited on kitchen reviews."""

    def reviews(domain: str, split: str) -> tuple[csr_array, np.ndarray]:
        stored = np.load(data / f"amazon_reviews/{domain}.npz")
        parts = tuple(stored[f"{split}_{part}"] for part in ("data", "indices", "indptr"))
        return csr_array(parts, shape=stored[f"{split}_shape"]).astype(float), stored[f"{split}_y"]

    x, truth = reviews("kitchen", "test")
    new, old = (
        LogisticRegression(C=c, max_iter=1000).fit(*reviews("books", "train")).predict(x) != truth
        for c in (0.1, 0.003)
    )
    differ = np.flatnonzero(new != old)
    print(f"Error rates {new.mean():.3f} and {old.mean():.3f} on {len(truth):,} rows, ", end="")
    print(f"{len(differ):,} disagreeing. Median labels to tell which is better, of 51 orders")
    designs = {
        "separate": (
            np.arange(len(truth)),
            10 * step,
            lambda a, b: mb.audit(a, random=True).upper < mb.audit(b, random=True).lower,
        ),
        "paired": (
            np.arange(len(truth)),
            5 * step,
            lambda a, b: mb.audit(a, against=b, random=True).upper < 0,
        ),
        "disagreements": (differ, step, lambda a, b: mb.audit(a, against=b, random=True).upper < 0),
    }
    better, worse = (new, old) if new.mean() < old.mean() else (old, new)
    for name, (rows, stride, decides) in designs.items():
        needed = []
        for seed in range(51):
            order = np.random.default_rng(seed).permutation(rows)
            looks = range(stride, len(order), stride)
            found = (n for n in looks if decides(better[order[:n]], worse[order[:n]]))
            needed.append(next(found, math.inf))
        print(f"  {name}: {np.median(needed):.0f}", flush=True)


def whole_verdict(runs: int = 300) -> None:
    print(f"Wrong verdicts of all three gates in {runs} runs, with 20 looks up to 2,000 labels")
    gates = {"tolerance": 0.2, "slice_tolerance": 0.3, "least_recall": 0.7, "random": True}
    for wrong, rates in ("pass", [0.05, 0.05, 0.301]), ("fail", [0.1, 0.299, 0.299]):
        count = 0
        for rng in map(np.random.default_rng, range(runs)):
            label = rng.choice(3, 2000, p=[0.5, 0.3, 0.2])
            guess = (label + (rng.random(2000) < np.array(rates)[label])) % 3
            looks = (
                mb.audit(label=label[:n], prediction=guess[:n], by=label[:n], **gates).verdict
                for n in range(100, 2001, 100)
            )
            count += wrong in looks
        print(f"  error rates {rates}: {count} wrong {wrong}", flush=True)


def real_tables(turbine: np.ndarray, bike: np.ndarray) -> None:
    print(f"{RUNS} draws of {LABELS} labels")
    print(f"  turbine MAE {turbine.mean():.2f}, with {(turbine > 60).sum()} errors capped at 60")
    for once in True, False:
        results = draws(np.minimum(turbine, 60), metric="mae", loss_range=(0, 60), once=once)
        uppers = np.array([result.upper for result in results])
        quantiles = np.quantile(uppers, [0.05, 0.5, 0.95]).round(2)
        below = (uppers < turbine.mean()).sum()
        print(f"    once={once}: upper at 5%, 50%, 95% {quantiles}; {below} below the truth")
        margins = [result.upper - result.mean for result in results]
        print(f"      median distance from the draw's own mean {np.median(margins):.2f}")
    for name, misses in ("turbine", turbine > 10), ("bike", bike > 60):
        verdicts = pd.Series([result.verdict for result in draws(misses, tolerance=0.2)])
        print(f"  {name}, error rate {misses.mean():.3f}: {verdicts.value_counts().to_dict()}")


def seconds() -> None:
    for rows in 1000, 100_000, 1_000_000:
        losses = np.random.default_rng(0).beta(1, 9, rows)
        ours, sort = (min(timeit.repeat(partial(f, losses), number=1)) for f in (mb.audit, np.sort))
        print(f"{rows:,} distinct losses: {ours:.2f} s, or {ours / sort:.0f} sorts of them")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    folder = parser.parse_args().data
    labels_needed()
    by_year = years_errors(folder)
    real_tables(by_year["turbine 2012"][0], by_year["bike 2012"][0])
    rows_in_time_order(by_year)
    two_models(folder)
    whole_verdict()
    wrong_verdicts()
    seconds()
