"""Fits to cross moments, against a dense grid of raw powers and against closed forms."""

import json
from fractions import Fraction
from itertools import product
from math import comb, log, pi, prod

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy import stats

import momentbounds as mb
from momentbounds.maxent.cells import as_tensor, legendre_means, mesh_for, product_basis

KINDS = ("gentle", "subset", "two peaks", "correlated", "far")


def exponents(d, degree):
    return [key for key in product(range(degree + 1), repeat=d) if 0 < sum(key) <= degree]


def unit_moments(log_density, d, degree, panels):
    """Integrals of exp(log_density) times every power, on an even grid in the unit box."""
    x, w = leggauss(20)
    nodes = ((np.arange(panels)[:, None] + (x + 1) / 2) / panels).ravel()
    powers = np.tile(w, panels)[:, None] / (2 * panels) * np.vander(nodes, degree + 1, True)
    sums = np.exp(log_density(np.stack(np.meshgrid(*[nodes] * d, indexing="ij"), axis=-1)))
    for _ in range(d):
        sums = np.tensordot(sums, powers, (0, 0))
    return sums


def raw_moment(unit, key, box):
    """Exactly, since floats would lose it far from 0."""
    return sum(
        Fraction(unit[lower])
        * prod(
            comb(n, i) * low ** (n - i) * (high - low) ** i
            for n, i, (low, high) in zip(key, lower, box, strict=True)
        )
        for lower in product(*(range(n + 1) for n in key))
    )


def family(kind, d, seed):
    """The exponents, the log density on the unit box up to a constant, and the box."""
    rng = np.random.default_rng([seed, d, KINDS.index(kind)])
    degree = int(rng.integers(4 if kind == "two peaks" else 2, 7 if d == 2 else 5))
    keys, box = exponents(d, degree), [(0, 1)] * d
    if kind == "subset":
        keys = [key for key in keys if rng.random() < 0.5] or keys
    if kind == "far":
        box = [(int(low), int(low) + 3) for low in rng.uniform(-1e6, 1e6, d)]
    weights = rng.normal(0, 4 if kind in ("gentle", "subset", "far") else 0.5, len(keys))
    a, b = rng.uniform(0.15, 0.35, d), rng.uniform(0.65, 0.85, d)
    rho, sd, depth = rng.choice([0.9, 0.97, 0.99]), rng.uniform(0.1, 0.3), rng.uniform(3, 20)
    precision = np.linalg.inv(sd**2 * (rho + (1 - rho) * np.eye(d)))

    def log_density(u):
        v = u if kind == "subset" else 2 * u - 1
        tensor = np.zeros((degree + 1,) * d)
        tensor[tuple(np.transpose(keys))] = weights
        total = (np.polynomial.polynomial.polyval2d, np.polynomial.polynomial.polyval3d)[d - 2](
            *np.moveaxis(v, -1, 0), tensor
        )
        if kind == "two peaks":
            wells = ((u - a) ** 2).sum(axis=-1) * ((u - b) ** 2).sum(axis=-1)
            total -= depth * wells / (((b - a) ** 2).sum() / 4) ** 2
        if kind == "correlated":
            total -= (((u - 0.5) @ precision) * (u - 0.5)).sum(axis=-1) / 2
        return total

    return keys, log_density, box


def errors_of_fit(kind, d, seed, panels):
    """The largest error in a moment on the unit box, and the L1 distance from the truth."""
    keys, log_density, box = family(kind, d, seed)
    degree, (low, high) = max(map(sum, keys)), np.transpose(box)
    truth = unit_moments(log_density, d, degree, panels)
    mass = truth.flat[0]
    unit = truth / mass
    fit = mb.fit_maxent({key: raw_moment(unit, key, box) for key in keys}, support=box)

    def log_fit(u):
        return fit.logpdf(low + (high - low) * u) + np.log(high - low).sum()

    def log_gap(u):
        return np.log(1e-300 + np.abs(np.exp(log_fit(u)) - np.exp(log_density(u)) / mass))

    found = unit_moments(log_fit, d, degree, panels)
    miss = max(abs(found[key] - unit[key]) for key in [(0,) * d, *keys])
    return miss, unit_moments(log_gap, d, 0, 2).item()


@pytest.mark.parametrize(
    ("kind", "d", "panels"), [*((kind, 2, 8) for kind in KINDS), ("two peaks", 3, 3)]
)
def test_exponential_families_are_recovered(kind, d, panels):
    miss, distance = errors_of_fit(kind, d, 0, panels)
    assert miss < 1e-8
    assert distance < 1e-6


def normal_moments(rho):
    """Central moments, for the means 3 and -1 and the standard deviations 1 and 2."""
    return {(1, 0): 3, (0, 1): -1, (2, 0): 1, (1, 1): 2 * rho, (0, 2): 4}


@pytest.fixture(scope="module")
def normal():
    return mb.fit_maxent(normal_moments(0.9), basis="central", support=[(-9, 20), (-30, 25)])


@pytest.mark.parametrize("rho", [0, -0.6, 0.999])
def test_a_normal_explains_its_mutual_information(rho):
    fit = mb.fit_maxent(normal_moments(rho), basis="central", support=(-40, 50))
    assert fit.explained == pytest.approx(-log(1 - rho**2) / 2, abs=1e-8)
    assert fit.entropy() == pytest.approx(1 + log(4 * pi) + log(1 - rho**2) / 2, abs=1e-8)
    assert [m.fitted for m in fit.moments] == pytest.approx([3, -1, 1, 2 * rho, 4], abs=1e-8)


def test_values_and_marginals_are_the_normal_ones(normal):
    points = np.array([[[3, -1], [4, 2], [0, 5]]])
    truth = stats.multivariate_normal([3, -1], [[1, 1.8], [1.8, 4]])
    assert normal.logpdf(points)[0] == pytest.approx(truth.logpdf(points), rel=1e-8)
    assert normal.pdf([21, 0]) == 0
    assert normal.pdf(np.empty((0, 2))).shape == (0,)
    for marginal, line in zip(normal.marginals, (stats.norm(3), stats.norm(-1, 2)), strict=True):
        x, levels = np.linspace(-40, 40, 161), [0.001, 0.3, 0.99]
        assert marginal.pdf(x) == pytest.approx(line.pdf(x), abs=1e-9)
        assert marginal.cdf(x) == pytest.approx(line.cdf(x), abs=1e-9)
        assert marginal.ppf(levels) == pytest.approx(line.ppf(levels), abs=1e-7)
        assert (marginal.mean(), marginal.std()) == pytest.approx((line.mean(), line.std()))
        assert (marginal.isf(0.1), marginal.moment(4), marginal.entropy()) == pytest.approx(
            (line.isf(0.1), line.moment(4), line.entropy())
        )
        assert tuple(marginal.ppf([0, 1])) == marginal.support


def test_draws_follow_the_density(normal):
    x, y = normal.rvs(40_000, 1).T
    across = (y + 1 - 1.8 * (x - 3)) / np.sqrt(4 - 1.8**2)
    assert stats.kstest(x - 3, "norm").pvalue > 0.01
    assert stats.kstest((x - 3) ** 2 + across**2, "chi2", args=(2,)).pvalue > 0.01
    assert normal.rvs().shape == (2,)
    assert normal.rvs((0, 3)).shape == (0, 3, 2)


def test_a_thin_faint_peak_does_not_hide_between_nodes():
    # The exponent -k |u - a|^2 |u - b|^2 - tilt has two normal peaks, of sd 0.0003.
    a, b, k = np.array([0.21, 0.33]), np.array([0.81, 0.77]), 1e7
    x, w = leggauss(8)
    u = np.stack(np.meshgrid((x + 1) / 2, (x + 1) / 2), axis=-1).reshape(-1, 2)
    values = -k * ((u - a) ** 2).sum(axis=1) * ((u - b) ** 2).sum(axis=1) - 20 * u[:, 0]
    coefficients = (np.outer(w, w).ravel() / 4 * values) @ product_basis(u, 4)
    means, _ = legendre_means(mesh_for(as_tensor(coefficients[1:], 2, 4)))
    share_of_b = (0.5 + means[0] / np.sqrt(12) + 20 / (2 * k * 0.5536) - a[0]) / (b[0] - a[0])
    assert share_of_b == pytest.approx(np.exp(-12), rel=0.2)


def test_errors_move_a_moment_just_as_far_as_they_allow():
    given = {(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.3}
    loose = mb.fit_maxent(given, errors={(1, 1): 0.02})
    assert loose.entropy() == pytest.approx(mb.fit_maxent(given | {(1, 1): 0.28}).entropy())
    assert "only estimates" in loose.remarks[0]
    assert mb.fit_maxent(given, errors=[0, 0, 0.06]).explained == pytest.approx(0, abs=1e-12)
    beyond = mb.fit_maxent(
        normal_moments(1.01), basis="central", support=(-40, 50), errors={(1, 1): 0.04}
    )
    assert beyond.explained == pytest.approx(-log(1 - 0.99**2) / 2, abs=1e-7)


@pytest.mark.parametrize(
    ("moments", "options", "words"),
    [
        ({(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.51}, {}, "no distribution on the box"),
        ({(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.6}, {"errors": 0.01}, "no distribution on the box"),
        ({(1, 1, 1): -1e200}, {}, "no distribution on the box"),
        ({(0, 1): 2, (1, 1): 0.3}, {}, "column 1: .*outside the support"),
        (normal_moments(1.0001), {"basis": "central", "support": (-9, 9)}, "correlation beyond"),
        (normal_moments(1), {"basis": "central", "support": (-9, 9)}, "on a line"),
    ],
)
def test_impossible_moments_say_so(moments, options, words):
    with pytest.raises(mb.ImpossibleMomentsError, match=words):
        mb.fit_maxent(moments, **options)


@pytest.mark.parametrize(
    ("moments", "options", "words"),
    [
        ({(4, 3): 0.1}, {}, "total degree 6, not 7"),
        ({(2, 2, 1): 0.1}, {}, "total degree 4, not 5"),
        ({(1, 1, 1, 1): 0.1}, {}, "two or three columns, not 4"),
        ({(1, 1): 0.3}, {"support": (0, np.inf)}, "bounded box"),
        ({(1, 1): 0.3}, {"support": [(0, 1)] * 3}, "one per column"),
        ({(1, 1): 0.3}, {"digits": 30}, "digits"),
        ({(1, 1): 0.3}, {"basis": "central"}, "every column's mean"),
        ({(1, 1): 0.3, 1: 0.5}, {}, "whole exponent"),
        ({1: 0.5, (1, 1): 0.3}, {}, "whole exponent"),
        ({(1, 1): 0.3, (1, 0, 0): 0.5}, {}, "whole exponent"),
        ({(0, 0): 1}, {}, "not all 0"),
    ],
)
def test_refusals(moments, options, words):
    with pytest.raises(mb.InputError, match=words):
        mb.fit_maxent(moments, **options)


def test_moments_that_only_two_corners_have_get_no_entropy():
    with pytest.raises(mb.NumericalError, match="edge of what is possible"):
        mb.fit_maxent({(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.5})


def test_a_fit_that_runs_out_of_work_raises(monkeypatch):
    monkeypatch.setattr("momentbounds.maxent.cells._WORK", 1e6)
    with pytest.raises(mb.NumericalError, match="edge of what is possible"):
        mb.fit_maxent(normal_moments(0.9), basis="central", support=(-40, 50))


def test_a_joint_fit_is_never_taken_for_a_product(normal):
    with pytest.raises(mb.InputError, match="joint fit"):
        mb.distance(normal, normal, "kl")
    with pytest.raises(mb.InputError, match="joint fit"):
        mb.check(normal, normal)


def test_a_table_far_from_zero_keeps_its_moments():
    small = np.random.default_rng(0).beta(2, 3, (500, 3)) @ np.triu(np.ones((3, 3)))
    result = mb.fit(small + 1e6, cross=True)
    fit, low, width = result.density, small.min(axis=0), np.ptp(small, axis=0)
    found = unit_moments(lambda u: fit.logpdf(1e6 + low + width * u), 3, 4, 3) * width.prod()
    for key in exponents(3, 4):
        assert found[key] == pytest.approx(
            (((small - low) / width) ** key).prod(1).mean(), abs=1e-8
        )
    product_entropy = mb.fit(small + 1e6, m=4).density.entropy()
    assert fit.explained == pytest.approx(product_entropy - fit.entropy())
    assert result[result.sample.columns[2]].std() == pytest.approx(small[:, 2].std())
    assert f"explain {fit.explained:.4g} nats" in result.remarks[1]
    assert json.loads(json.dumps(result.to_dict()))["density"]["explained"] == fit.explained


def test_tables_are_refused_before_their_rows_are_read(monkeypatch):
    rows = np.random.default_rng(0).random((50, 4))
    sketch = mb.sketch(rows[:, :2])
    monkeypatch.setattr("momentbounds.tables.table.Table.scan", None)
    for source, m, words in [
        (rows, 2, "not 4"),
        (rows[:, :3], 5, "degree 4, not 5"),
        (rows[:, :2], 1, "start at total degree 2"),
        (sketch, 2, "sketch holds no cross moments"),
    ]:
        with pytest.raises(mb.InputError, match=words):
            mb.fit(source, cross=True, m=m)


def test_a_column_that_follows_from_another_has_no_density():
    x = np.random.default_rng(0).random(200)
    for other, words in [(32 + 1.8 * x, "on a line"), (x**2, "on a curve")]:
        with pytest.raises(mb.ImpossibleMomentsError, match=words):
            mb.fit(np.column_stack([x, other]), cross=True)


def test_the_gap_is_claimed_only_against_the_thesis_own_product_fit():
    # Independent columns with E[XY] = 0.4 and no gap at m = 1, though the moment explains 0.197.
    assert mb.fit_maxent([0.4**0.5]).mean() ** 2 == pytest.approx(0.4)
    for moments in {(1, 1): 0.4}, {(1, 0): 0.6, (0, 1): 0.6, (2, 0): 0.4, (1, 1): 0.4}:
        assert "can be smaller" in mb.fit_maxent(moments).remarks[0]
    complete = mb.fit_maxent({(1, 0): 0.6, (0, 1): 0.6, (1, 1): 0.4}).remarks[0]
    assert "For any density" in complete
    assert complete.endswith("at m = 1.")


def test_an_open_end_is_refused_for_its_cause():
    with pytest.raises(mb.InputError, match="bounded box"):
        mb.fit_maxent({(1, 1): 0.3}, support=(0, " inf"))
    with pytest.raises(mb.InputError, match="bounded box"):
        mb.fit(np.random.default_rng(0).random((50, 2)), cross=True, support=(0, np.inf))


@pytest.mark.parametrize(("m", "noise"), [(2, 1e-4), (4, 1e-4), (4, 0.02)])
@pytest.mark.parametrize("mixing", [[[1, 2, -1], [0, 0, 0]], [[1, 0, 1], [0, 1, 1]]])
def test_nearly_collinear_columns_are_refused_before_any_search(monkeypatch, mixing, m, noise):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 2)) @ mixing + rng.normal(0, noise, (500, 3)) * [0, 1, 1]
    monkeypatch.setattr("momentbounds.maxent.cells.mesh_for", None)
    with pytest.raises(mb.NumericalError, match="nearly collinear"):
        mb.fit(rows, cross=True, m=m)


def test_a_thin_ridge_is_fitted_if_that_is_quick():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    rows = np.column_stack([x, x + noise / 50])
    expected = -log(1 - np.corrcoef(rows.T)[0, 1] ** 2) / 2
    found = mb.fit(rows, cross=True, m=2, support=(-8, 8)).density.explained
    assert found == pytest.approx(expected, rel=1e-6)
