"""A distance keeps its law of scaling over the whole range of floats, or is refused."""

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb

X, Y = np.array([1.0, 2, 4]), np.array([1.0, 3, 3.5, 7])
SCALES = [1e-300, 1e-170, 1e-80, 1e80, 1e170, 1e300]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("metric", "options", "power"),
    [
        *[(name, {}, 0) for name in ["kolmogorov", "discrepancy", "moment", "cmd", "mmd"]],
        *[(name, {"density": "histogram", "bins": 2}, 0) for name in ["tv", "hellinger"]],
        ("wasserstein", {}, 1),
        ("mmd", {"kernel": "linear"}, 1),
        ("polynomial", {"degree": 1}, 1),
    ],
)
def test_samples_keep_their_distance_at_any_scale(metric, options, power, scale):
    found = mb.distance(X * scale, Y * scale, metric, **options).value
    assert found / scale**power == pytest.approx(mb.distance(X, Y, metric, **options).value)


@pytest.mark.parametrize("metric", ["coral", "polynomial", "central-polynomial"])
def test_a_quadratic_distance_is_right_while_floats_hold_it_and_then_refused(metric):
    usual = mb.distance(X, Y, metric).value
    for scale in 1e-150, 1e150:
        assert mb.distance(X * scale, Y * scale, metric).value / scale**2 == pytest.approx(usual)
    for scale in 1e-170, 1e170:
        with pytest.raises(mb.MomentBoundsError, match="rescale"):
            mb.distance(X * scale, Y * scale, metric)


def test_points_that_vanish_against_the_bandwidth_are_not_at_distance_zero():
    with pytest.raises(mb.MomentBoundsError, match="rescale"):
        mb.distance(X * 1e-170, Y * 1e-170, "mmd", bandwidth=1)


def test_the_polynomial_kernel_is_linear_near_zero():
    found = mb.distance(X * 1e-170, Y * 1e-170, "mmd", kernel="polynomial").value
    assert found / 1e-170 == pytest.approx(2**0.5 * (Y.mean() - X.mean()))


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e300])
def test_no_standard_metric_reads_zero_or_infinity_at_an_extreme_scale(scale):
    found = mb.distances(X * scale, Y * scale, density="histogram", bins=2)
    values = {name: each.value for name, each in found.distances.items()}
    assert len(values) >= 12
    assert [name for name, value in values.items() if not 0 < value < np.inf] == []


@pytest.mark.parametrize("scale", SCALES)
def test_densities_keep_their_distance_or_ask_for_rescaling(scale):
    shift = 2 * stats.norm.cdf(0.5) - 1
    truth = {"kolmogorov": shift, "tv": shift, "kl": 0.5, "chi2": np.e - 1, "wasserstein": scale}
    found = mb.distances(stats.norm(0, scale), stats.norm(scale, scale), list(truth))
    for metric, expected in truth.items():
        if metric in found.skipped and not 1e-100 < scale < 1e100:
            assert "rescale" in found.skipped[metric]
        else:
            assert found[metric].value / expected == pytest.approx(1)


@pytest.mark.parametrize("metric", ["kl", "hellinger", "tv"])
@pytest.mark.parametrize("scale", [1e-300, 1e-80, 1e300])
def test_fitted_densities_keep_their_distance_or_ask_for_rescaling(metric, scale):
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 200))
    found = mb.distances(x * scale, y * scale, [metric])
    if found.skipped and scale != 1e-80:
        assert "rescale" in found.skipped[metric]
    else:
        assert found[metric].value == pytest.approx(mb.distance(x, y, metric).value)


def test_a_high_order_of_the_cmd_survives_the_underflow_of_its_square():
    assert mb.cmd_terms([0, 2e-6], [1e-6], m=28)[-1] / 1e-168 == pytest.approx(1)


def test_a_sketch_of_tiny_values_is_that_of_usual_ones():
    rows = np.random.default_rng(0).uniform(1, 2, 200)
    usual, tiny = mb.sketch(rows), mb.sketch(rows * 1e-300)
    assert tiny.legendre == pytest.approx(usual.legendre, abs=1e-9)
