"""The simulations of Farnia, Shah and Rao, "Learning from Different Domains" (Figures 1-4), and
the bound's alpha beside the best alpha in hindsight.

A cell is the mean ± standard deviation, over seeds, of each seed's mean over its runs. The report
gives no values for its plots, and leaves open the settings that are marked "ours".
"""

import numpy as np
from reproduction import argument_parser, mean_and_spread, print_table, progress
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from momentbounds.adapt import AlphaMix

TEST_ROWS = 1000
# Ours. The report's glmfit has no penalty, and so no optimum where the classes separate.
NEARLY_UNPENALISED = LogisticRegression(C=1e4, max_iter=1000)
GAPS = (0.0, 0.2, 0.4, 0.6, 0.8)
DISTANCES, TARGET_SHARES = (1, 5, 25), (0, 0.1, 0.5, 0.9)
PENALTIES, SOURCE_ROWS, MEANS = (0, 0.1, 1, 10, 100), (15, 30, 1000), (0, 1, 5)
ALPHAS = np.linspace(0, 1, 11)


def logistic_rows(rng, x, beta):
    return x, (rng.random(len(x)) < expit(x @ beta)).astype(int)


def error_rate(model, x, beta):
    """The expected error at these inputs, which is less noisy than drawing test labels."""
    return np.abs(model.predict(x) - expit(x @ beta)).mean()


def mixed(estimator, source, target, **options):
    x, y = (np.concatenate(pair) for pair in zip(source, target, strict=True))
    domain = np.repeat([1, -1], [len(source[1]), len(target[1])])
    return AlphaMix(estimator, random_state=0, **options).fit(x, y, sample_domain=domain)


def merging_gain(rng, gap, features=20, rows=100):
    """Figures 1 and 2: e_unmerged - e_merged. Ours: the sizes, and testing on the second domain."""
    beta, q1, q2 = rng.normal(size=features), (1 + gap) / 2, (1 - gap) / 2

    def inputs(q, count):
        return (rng.random((count, features)) < q).astype(float)

    source, target = (logistic_rows(rng, inputs(q, rows), beta) for q in (q1, q2))
    while len(set(target[1])) == 1:  # nothing can be fitted to one class
        target = logistic_rows(rng, inputs(q2, rows), beta)
    test = inputs(q2, TEST_ROWS)
    unmerged, merged = (
        error_rate(mixed(NEARLY_UNPENALISED, source, target, alpha=a), test, beta) for a in (1, 0.5)
    )
    return unmerged - merged


def unit_vector(rng, features):
    direction = rng.normal(size=features)
    return direction / np.linalg.norm(direction)


def error_differences(rng, features=50, rows=1000):
    """Figure 3: e_all_target - e_mix by distance and target share.

    Ours: one beta ~ N(0, I), and a target mean ~ N(0, I/features) from which the source mean lies
    at the given distance in a random direction.
    """
    beta, centre = rng.normal(size=features), rng.normal(size=features) / np.sqrt(features)
    direction, noise = unit_vector(rng, features), rng.normal(size=(rows, features))
    test, chance = centre + rng.normal(size=(TEST_ROWS, features)), rng.random(rows)

    def error(distance, share):
        is_source = np.arange(rows) >= share * rows
        x = centre + noise + distance * np.outer(is_source, direction)
        y = (chance < expit(x @ beta)).astype(int)
        if len(set(y)) == 1:  # a far source can hold one class only, which is then the prediction
            return np.abs(y[0] - expit(test @ beta)).mean()
        return error_rate(NEARLY_UNPENALISED.fit(x, y), test, beta)

    return error(0, 1) - np.array([[error(d, s) for s in TARGET_SHARES] for d in DISTANCES])


def ridge_errors(rng, rows, features=10):
    """Figure 4: exact mean squared error by target mean and penalty. Ours: theta ~ N(0, I)."""
    theta, x = rng.normal(size=features), rng.normal(size=(rows, features))
    y = x @ theta + rng.normal(size=rows)
    grams = x.T @ x + np.multiply.outer(PENALTIES, np.eye(features))
    misses = np.linalg.solve(grams, x.T @ y) - theta
    return 1 + (misses**2).sum(axis=1) + np.outer(MEANS, misses.sum(axis=1)) ** 2


def hindsight(rng, classifier, labels, drift, features=20, rows=500):
    """The bound's alpha and the best one, then the errors in the order of the table's columns.

    The target's mean is 1 away from the source's. Its coefficients are turned by `drift` degrees.
    Each domain has `rows` rows, and `labels` of the target's are labelled.
    """
    plane = np.linalg.qr(rng.normal(size=(features, 2)))[0] * np.sqrt(features)
    turned = plane @ [np.cos(np.radians(drift)), np.sin(np.radians(drift))]
    centre = unit_vector(rng, features)

    def sample(mean, beta):
        x = mean + rng.normal(size=(rows, features))
        return logistic_rows(rng, x, beta) if classifier else (x, x @ beta + rng.normal(size=rows))

    source, (x, y) = sample(0, plane[:, 0]), sample(centre, turned)
    target = x, np.where(np.arange(rows) < labels, y, np.nan)
    test = centre + rng.normal(size=(TEST_ROWS, features))

    def error(model):
        if classifier:
            return 100 * error_rate(model, test, turned)
        return 1 + np.mean((model.predict(test) - test @ turned) ** 2)

    estimator = LogisticRegression() if classifier else Ridge()
    chosen = mixed(estimator, source, target)
    alphas = [labels / (labels + rows), *ALPHAS]
    errors = [error(mixed(estimator, source, target, alpha=a)) for a in alphas]
    best, validated = np.argmin(errors), mixed(estimator, source, target, alpha="cv")
    fixed = errors[best], errors[1], errors[0], errors[-1]
    return chosen.alpha_, alphas[best], error(chosen), error(validated), *fixed


def repeat(simulation, seeds, runs, *settings):
    """The simulation's outcomes, by seed and run."""
    generators = map(np.random.default_rng, range(seeds))
    return np.array([[simulation(rng, *settings) for _ in range(runs)] for rng in generators])


def cells(outcomes, digits):
    """One cell for each entry of the last axis."""
    return [mean_and_spread(column, digits=digits) for column in outcomes.mean(axis=1).T]


def figures_1_and_2(seeds):
    stated, rows = {0.2: "+0.078; usually above 0", 0.8: "dropped by 0.02"}, []
    for gap in progress(GAPS, "Figures 1 and 2"):
        gains = repeat(merging_gain, seeds, 100 if gap in stated else 10, gap)
        summary = mean_and_spread(gains.mean(axis=1), digits=3), f"{(gains > 0).mean():.0%}"
        rows.append([gap, gains.size, *summary, stated.get(gap, "")])
    title = "Figures 1 and 2: accuracy gained by merging. Report: it falls as q1 - q2 grows."
    print_table(title, ["q1 - q2", "Runs", "Gain", "Runs that gain", "Report"], rows)


def figure_3(seeds):
    (runs,) = (repeat(error_differences, seeds, 10) for _ in progress([0], "Figure 3"))
    print_table(
        "Figure 3: error with target rows only, minus error with a mix, in points. Report: it "
        "rises to 0 with the target's share, and is larger in size at larger distances.",
        ["Distance", *(f"Share {share}" for share in TARGET_SHARES)],
        [[d, *cells(100 * runs[:, :, i], 1)] for i, d in enumerate(DISTANCES)],
    )


def figure_4(seeds):
    rows = []
    for m in progress(SOURCE_ROWS, "Figure 4"):
        runs = repeat(ridge_errors, seeds, 200, m)
        rows += [[f"{m}, {mean}", *cells(runs[:, :, i], 2)] for i, mean in enumerate(MEANS)]
    title = (
        "Figure 4: squared error of ridge on the target. Report: with few rows one middling "
        "penalty is best for every target, and matters most far away; with many, none is needed."
    )
    print_table(title, ["Rows, mu", *(f"Penalty {penalty}" for penalty in PENALTIES)], rows)


def bound_against_hindsight(seeds):
    cases = [(c, m, drift) for c in (True, False) for m in (20, 100) for drift in (0, 30, 90)]
    rows = []
    for classifier, labels, drift in progress(cases, "The bound's alpha"):
        runs = repeat(hindsight, seeds, 1, classifier, labels, drift)
        name = f"{'Logistic' if classifier else 'Ridge'}, {labels}, {drift}°"
        rows.append([name, *cells(runs[..., :2], 2), *cells(runs[..., 2:], 1 if classifier else 2)])
    print_table(
        "The bound's alpha with estimated inputs, and the best in hindsight; then the target "
        "error (percent, or mean square) under each choice.",
        [
            *("Model, target labels, drift", "Bound's alpha", "Best alpha"),
            *("Bound", "CV", "Best", "Source only", "Pooled", "Target only"),
        ],
        rows,
    )


if __name__ == "__main__":
    arguments = argument_parser(__doc__, seeds=10, data=False).parse_args()
    for table in figures_1_and_2, figure_3, figure_4, bound_against_hindsight:
        table(arguments.seeds)
