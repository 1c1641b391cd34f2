import json
import math

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import momentbounds as mb

RNG = np.random.default_rng(3)
X, Y = RNG.normal(size=(300, 3)), RNG.normal(0.3, 1.4, size=(411, 3))


def value(*arguments, **options):
    return float(mb.distance(*arguments, **options))


@pytest.mark.parametrize(
    ("metric", "options", "power", "left", "right"),
    [
        ("polynomial", {"degree": 1}, 1, 0, 0.02),
        ("polynomial", {"degree": 2}, 1, 0.01598888889, 0.0204),
        ("polynomial", {"degree": 4}, 1, 0.01926817351, 0.02149616),
        ("mmd", {"kernel": "polynomial", "degree": 2}, 2, 0.0002556445679, 0.00121616),
        ("mmd", {"kernel": "polynomial", "degree": 4}, 2, 0.004205931029, 0.006313202662),
        ("cmd", {"m": 4, "support": (0, 1)}, 1, 0.02070404871, 0.02),
    ],
)
def test_mean_over_penalisation_table_of_the_thesis(metric, options, power, left, right):
    p = stats.beta(0.4, 0.4, 0.1, 0.8)
    for q, expected in ("norm(0.5, 0.27)", left), ("beta(0.4, 0.4, 0.12, 0.8)", right):
        assert value(p, q, metric, **options) ** power == pytest.approx(expected, 1e-9, 1e-13)


def test_hard_inputs():
    p, q = mb.Discrete([0, 1, 2], [0.5, 0.25, 0.25]), mb.Discrete([0, 1, 2], [0.5, 0.5, 0])
    assert value(p, q, "kl") == math.inf
    assert value(q, p, "kl") == pytest.approx(0.3465735903)
    assert value([0, 1], [0, 0.5, 1], "wasserstein") == pytest.approx(1 / 6)
    assert value([0, 1], [0, 1], "mmd") == value(X, X[::-1], "mmd") == value(X, X, "cmd") == 0
    for metric in "cmd", "moment", "coral", "mmd":
        assert value([0.7] * 3, [0.7] * 7, metric) == 0
    offset = 1.7e9 + np.arange(4)
    assert value(offset, [1.7e9 + 1.5], "cmd", support=(0, 1)) == 1.25 + 2.5625


@pytest.mark.parametrize(
    ("p", "q", "metric", "options", "message"),
    [
        ([0.2, math.nan, 0.6], [1], "levy", {}, "'x1', data row 2.*drop_missing"),
        ([1, 2], [], "levy", {}, "no rows"),
        (np.c_[X[:, 0], np.ones(300)], Y[:, :2], "tv", {}, "'x2'.*constant"),
        (X, "norm(0, 1)", "levy", {}, "d = 1"),
        (X, Y, "levi", {}, "levy"),
        (X, Y, "mmd", {"bandwith": 1}, "bandwidth"),
        (X, Y, "f-divergence", {}, "needs its function"),
        (np.arange(30_000), np.arange(30_000), "mmd", {}, "50,000"),
        ("cauchy()", "cauchy(1)", "mmd", {"kernel": "linear"}, "order 1"),
        ("t(4)", "norm()", "cmd", {"m": 4}, "order 4"),
        ("cauchy()", "norm()", "mmd", {}, "bandwidth"),
        ("geom(0.1)", "geom(0.3)", "chi2", {}, "tails|underflows"),
        ("zipf(2)", "poisson(1)", "tv", {}, "two million"),
        ([0, 1e200], [0, 1], "coral", {}, "overflows"),
    ],
)
def test_refusals(p, q, metric, options, message):
    with pytest.raises(mb.MomentBoundsError, match=message):
        mb.distance(p, q, metric, **options)


def by_gram_matrices(kernel, x, y):
    return math.sqrt(kernel(x, x).mean() + kernel(y, y).mean() - 2 * kernel(x, y).mean())


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ({"kernel": "linear"}, lambda x, y: x @ y.T),
        ({"kernel": "polynomial", "degree": 3}, lambda x, y: (1 + x @ y.T) ** 3),
        ({"bandwidth": 2}, lambda x, y: np.exp(-cdist(x, y, "sqeuclidean") / 8)),
        ({"bandwidth": 0.05}, lambda x, y: np.exp(-cdist(x, y, "sqeuclidean") * 200)),
    ],
)
@pytest.mark.parametrize("copies", [1, 40])
def test_mmd_matches_gram_matrices(options, kernel, copies):
    x, y = np.tile(X, copies), np.tile(Y, copies)
    assert value(x, y, "mmd", **options) == pytest.approx(by_gram_matrices(kernel, x, y), 1e-10)


@pytest.mark.parametrize("d", [1, 2])
def test_gaussian_mmd_of_normals_has_a_closed_form(d):
    p, q = [stats.norm(0, 1)] * d, [stats.norm(1, 1)] * d
    result = mb.distance(p, q, "mmd", bandwidth=1)
    expected = math.sqrt(2 * 3 ** (-d / 2) * (1 - math.exp(-d / 6)))
    assert abs(result.value - expected) <= result.error < 1e-8
    at_a_point = math.sqrt(1 + 3 ** (-d / 2) - 2 * 2 ** (-d / 2))
    assert value(p, np.zeros((1, d)), "mmd", bandwidth=1) == pytest.approx(at_a_point, 1e-10)


def test_moment_metrics_match_numpy_and_scipy():
    covariances = [np.cov(z.T, bias=True) for z in (X, Y)]
    gap = covariances[0] - covariances[1]
    assert value(X, Y, "coral") == pytest.approx(np.linalg.norm(gap))
    assert value(X, Y, "central-polynomial") == pytest.approx(np.linalg.norm(np.triu(gap)))
    means = np.linalg.norm(X.mean(0) - Y.mean(0)) / 20
    higher = [np.linalg.norm(stats.moment(X, j) - stats.moment(Y, j)) / 20**j for j in (2, 3)]
    assert value(X, Y, "cmd", m=3, support=(-10, 10)) == pytest.approx(means + sum(higher))
    crossed = value(X, Y, "cmd", m=2, support=(-10, 10), cross_moments=True)
    assert crossed == pytest.approx(means + np.linalg.norm(np.triu(gap)) / 400)
    assert value("beta(2, 1)", "uniform()", "moment") == pytest.approx(1 / math.sqrt(3), 1e-10)


def test_moment_cuts_a_density_to_the_support():
    cut = stats.truncnorm(1, 3)
    assert value("norm()", cut, "moment") < 1e-10


@pytest.mark.parametrize("metric", ["levy", "moment", "cmd", "mmd", "coral", "polynomial"])
def test_weights_act_as_repeated_rows(metric):
    counts = np.arange(300) % 4
    expected = value(np.repeat(X, counts, axis=0), Y, metric)
    assert value(mb.Discrete(X, counts), Y, metric) == pytest.approx(expected)


def test_several_columns_give_the_largest_and_say_so():
    result = mb.distance(X, Y, "kolmogorov")
    expected = stats.ks_2samp(X, Y).statistic
    assert list(result.per_column.values()) == pytest.approx(expected)
    assert result.value == pytest.approx(expected.max())
    assert result.columnwise
    assert result.kind == "exact"
    assert "each column alone" in " ".join(str(result).split())


def test_density_models_are_named_and_estimated():
    x, y = X[:, 0], Y[:, 0]
    fitted = mb.distance(x, y, "kl", support=(-6, 6))
    p, q = (mb.fit(z, support=(-6, 6)).density for z in (x, y))
    assert fitted.value == pytest.approx(p.kl(q)) == value(p, q, "kl")
    assert value(p, x, "moment") < 1e-8
    binned = mb.distance(x, y, "tv", density="histogram", support=(-6, 6))
    cells = [np.histogram(z, 20, (-6, 6))[0] / len(z) for z in (x, y)]
    assert binned.value == pytest.approx(abs(cells[0] - cells[1]).sum() / 2)
    assert fitted.kind == binned.kind == "estimated"
    assert "maximum-entropy" in fitted.method
    assert "histogram" in binned.method
    assert value(y, x, "kl", density="histogram") == math.inf
    assert value(x, y, "tv", density="atoms") == pytest.approx(1)
    halves = value([0.1, 0.2, 0.9], "uniform()", "tv", density="histogram", bins=2)
    assert halves == pytest.approx(1 / 6)


def test_discrete_scipy_distributions():
    assert value("poisson(3)", "poisson(5)", "kl") == pytest.approx(3 * math.log(0.6) + 2)
    assert value("poisson(3)", "poisson(5)", "chi2") == pytest.approx(math.expm1(0.8))
    assert value("poisson(3)", "poisson(5)", "wasserstein") == pytest.approx(2)
    assert value("poisson(3)", "binom(5, 0.5)", "kl") == math.inf
    assert value([0, 1, 1, 1], "bernoulli(0.5)", "tv") == pytest.approx(0.25)
    listed = stats.rv_discrete(values=([0, 2.5], [0.5, 0.5]))(loc=1)
    assert value(listed, [1, 3.5], "wasserstein") == 0


def test_f_divergence():
    p, q = mb.Discrete([0, 1], [1, 3]), mb.Discrete([0, 1])
    assert value(p, q, "f-divergence", f=lambda t: (t - 1) ** 2) == pytest.approx(0.25)


def test_one_failure_leaves_the_other_metrics():
    result = mb.distances([0, 0, 1], [0, 1, 1])
    assert set(result.skipped) == {"tv", "hellinger", "separation", "kl", "chi2"}
    assert len(result.distances) == 10
    assert result["wasserstein"].value == pytest.approx(1 / 3)
    with pytest.raises(mb.InputError, match="too few distinct"):
        result["tv"]
    assert json.loads(json.dumps(result.to_dict()))["distances"]["levy"]["kind"] == "exact"


def test_the_extremes_of_float32_rows_are_a_support_that_holds_them():
    rows = np.array([0.7, 0.9, 1.1], dtype="f4")
    assert value(rows, rows[:2], "moment", support=(rows.min(), rows.max())) > 0


def test_a_wide_table_leads_with_the_columns_that_moved_most():
    source = np.tile(np.arange(10.0)[:, None], 7)
    target = source + np.array([0, 1, 0, 6, 0, 0, 3])
    for table in source, target:
        table[:, 1] *= 1000  # far in its own units, but only a tenth of its rows
    found = mb.distances(source, target, ["wasserstein", "kolmogorov"])
    lead = "Of 7 columns, these moved most by kolmogorov: x4 (0.6), x7 (0.3), x2 (0.1)."
    assert str(found).splitlines()[2] == lead
    assert list(found["kolmogorov"].per_column) == list(found.columns)
    assert "own units: x2 (1e+03), x4" in mb.distance(source, target, "wasserstein").notes[0]
    assert "moved most" not in str(mb.distances(source[:, :3], target[:, :3], ["kolmogorov"]))


def test_the_table_of_many_columns_has_the_twenty_largest():
    source = np.zeros((2, 30))
    lines = str(mb.distance(source, source + np.arange(30), "wasserstein")).splitlines()
    assert lines[-22].startswith("top 20 of 30 columns")
    assert [line.split()[0] for line in lines[-20:]] == [f"x{n}" for n in range(30, 10, -1)]
