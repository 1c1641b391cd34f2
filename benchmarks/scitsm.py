"""ScITSM before the four regressors of the thesis's Tables 5.1 and 5.2.

The thesis's series are confidential, so its figures cannot be compared with ours, which come from
generated series and from a hydraulic rig. Every option is chosen on source rows.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from reproduction import argument_parser, mean_and_spread, print_table, progress
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from tool_settings import SOURCES, TARGETS, Floats, generate

from momentbounds.adapt import ScITSM

REGRESSORS = ("Bayesian ridge", "Random forest", "SVR (sigmoid)", "SVR (RBF)")
# Without and with ScITSM, for each regressor. Table 5.2 prints no average; this is its mean.
THESIS_SOURCES = ((0.521, 0.285), (0.292, 0.281), (0.757, 0.345), (0.242, 0.226))
THESIS_TARGETS = ((0.551, 0.387), (0.694, 0.407), (0.567, 0.488), (0.362, 0.363))
THESIS_SINGLE = ((0.241, 0.240), (0.307, 0.306), (0.606, 0.372), (0.359, 0.350))
FOLDS = 3
SENSORS = ("TS1", "TS2", "TS3", "TS4", "VS1", "CE", "CP", "SE")
# Cooler efficiency and valve condition; None holds out that cooler with every valve.
HELD_OUT = ((3, 80), (20, 80), (100, 80), (3, None), (20, None), (100, None))


class Rows(NamedTuple):
    series: Floats
    y: Floats
    domains: Any
    parameters: Floats

    def take(self, index: Any) -> "Rows":
        return Rows(*(column[index] for column in self))


def tuned_mapping(source: Rows) -> ScITSM:
    """The options that best predict a left-out source's mean curve. No label is read."""
    scale = source.series.std(axis=(0, 2))[:, None]
    labels = np.unique(source.domains)
    means = np.array([source.series[source.domains == label].mean(axis=0) for label in labels])
    settings = np.array([source.parameters[source.domains == label][0] for label in labels])

    def miss(options: dict[str, Any]) -> float:
        total = 0.0
        for kept in ~np.eye(len(labels), dtype=bool):
            mapping = ScITSM(**options).fit(means[kept], parameters=settings[kept])
            left = mapping.transform(means[~kept], parameters=settings[~kept])
            total += float(np.mean((left / scale) ** 2))
        return total

    best = min(ParameterGrid({"alpha": [0.1, 10], "beta": [0.01, 1]}), key=miss)
    return ScITSM(flatten=True, **best)


def tables(mapping: ScITSM, train: Rows, test: Rows) -> Iterator[tuple[Floats, Floats]]:
    """Standardised training and test columns: without ScITSM, then with it."""
    mapping.fit(train.series, sample_domain=train.domains, parameters=train.parameters)
    plain = [rows.series.reshape(len(rows.y), -1) for rows in (train, test)]
    mapped = [mapping.transform(rows.series, parameters=rows.parameters) for rows in (train, test)]
    for seen, unseen in (plain, mapped):
        scaler = StandardScaler().fit(seen)
        yield scaler.transform(seen), scaler.transform(unseen)


def predictions(X: Floats, y: Floats, unseen: Floats, seed: int) -> Floats:
    """One row per regressor. The SVRs are tuned by cross-validation on the training rows."""
    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    widths = np.array([0.03, 0.3]) / X.shape[1]
    models = [BayesianRidge(), RandomForestRegressor(50, max_features="sqrt", random_state=seed)]
    for kernel, costs in (("sigmoid", [0.3, 3]), ("rbf", [3, 30])):
        grid = {"C": costs, "gamma": widths}
        models.append(
            GridSearchCV(SVR(kernel=kernel), grid, cv=folds, scoring="neg_mean_squared_error")
        )
    return np.array([clone(model).fit(X, y).predict(unseen) for model in models])


def rmse(residuals: Floats) -> Any:
    return np.sqrt(np.mean(residuals**2, axis=-1))


def generated_errors(seed: int) -> tuple[Floats, Floats]:
    """Errors as (setting, arm, regressor): of pooled models, and of one model per source."""
    data = Rows(*generate(seed))
    sources = np.flatnonzero(data.domains >= 0)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    order = list(dict.fromkeys(data.domains))
    pooled = np.zeros((len(order), 2, len(REGRESSORS)))
    single = np.zeros((len(SOURCES), 2, len(REGRESSORS)))
    for fold, (kept, _) in enumerate(folds.split(sources, data.domains[sources])):
        train = data.take(sources[kept])
        test = data.take(np.setdiff1d(np.arange(len(data.y)), sources[kept]))
        for arm, (X, unseen) in enumerate(tables(tuned_mapping(train), train, test)):
            residuals = predictions(X, train.y, unseen, seed) - test.y
            pooled[:, arm] += [rmse(residuals[:, test.domains == d]) / FOLDS for d in order]
            for domain in range(len(SOURCES)) if fold == 0 else ():
                own, held = train.domains == domain, test.domains == domain
                guesses = predictions(X[own], train.y[own], unseen[held], seed)
                single[domain, arm] = rmse(guesses - test.y[held])
    return pooled, single


def rig_errors(folder: Path, seed: int) -> Floats:
    """Errors in pump leakage as (held out, arm, regressor), from 24 stable cycles per setting."""
    with np.load(folder / "hydraulic" / "hydraulic.npz") as rig:
        parameters = np.column_stack([rig["cooler_pct"], rig["valve_pct"]]).astype(float)
        domains = np.unique(parameters, axis=0, return_inverse=True)[1].ravel()
        series = np.stack([rig[name] for name in SENSORS], axis=1).astype(float)
        data = Rows(series, rig["pump_leakage"].astype(float), domains, parameters)
        data = data.take(rig["unstable"] == 0)
    rng = np.random.default_rng(seed)
    pools = [np.flatnonzero(data.domains == domain) for domain in np.unique(data.domains)]
    drawn = np.concatenate([rng.choice(pool, 24, replace=False) for pool in pools])
    errors = []
    for cooler, valve in HELD_OUT:
        held = data.parameters[:, 0] == cooler
        held &= valve is None or data.parameters[:, 1] == valve
        train, test = data.take(drawn[~held[drawn]]), data.take(held)
        arms = tables(tuned_mapping(train), train, test)
        errors.append([rmse(predictions(X, train.y, new, seed) - test.y) for X, new in arms])
    return np.array(errors)


def ours(label: object, runs: Floats) -> list[str]:
    """A table row from errors as (seed, arm, regressor)."""
    cells = ([mean_and_spread(arm, digits=3) for arm in model] for model in runs.T)
    return [str(label), *(" → ".join(cell) for cell in cells)]


def thesis(pairs: Sequence[tuple[float, float]]) -> list[str]:
    return ["Thesis (other data)", *(f"{before:.3f} → {after:.3f}" for before, after in pairs)]


def main() -> None:
    arguments = argument_parser(__doc__, seeds=5).parse_args()
    seeds, header = range(arguments.seeds), ["Setting", *REGRESSORS]
    print("RMSE without → with ScITSM, mean ± standard deviation over seeds.")
    print("The thesis's rows come from other data and are not comparable.")
    runs = [generated_errors(seed) for seed in progress(seeds, "Generated series")]
    pooled, single = (np.array(part) for part in zip(*runs, strict=True))
    seen, unseen = pooled[:, : len(SOURCES)], pooled[:, len(SOURCES) :]
    for title, settings, errors, published in (
        ("Table 5.1, source settings", SOURCES, seen, THESIS_SOURCES),
        ("Table 5.1, unseen settings", TARGETS, unseen, THESIS_TARGETS),
        ("Table 5.2, one model per source setting", SOURCES, single, THESIS_SINGLE),
    ):
        rows = [ours(setting, errors[:, index]) for index, setting in enumerate(settings)]
        print_table(title, header, [*rows, ours("Average", errors.mean(1)), thesis(published)])
    rig = np.array([rig_errors(arguments.data, seed) for seed in progress(seeds, "Rig")])
    labels = [f"cooler {cooler}, valve {valve or 'any'}" for cooler, valve in HELD_OUT]
    rows = [ours(label, rig[:, index]) for index, label in enumerate(labels)]
    print_table("Hydraulic rig, pump leakage in the held-out setting", header, rows)


if __name__ == "__main__":
    main()
