import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import momentbounds as mb
from momentbounds import InputError, NumericalError
from momentbounds.checks.density_pair import ColumnPair, UnitDensity, pair_gaps, smoothness
from momentbounds.numeric.quadrature import gauss_rule

PROBES = np.linspace(0.001, 0.999, 101)


def covers(measured, exact, accuracy):
    return abs(measured.value - exact) <= measured.error <= accuracy


def test_arcsine_against_uniform():
    gaps = mb.check(stats.beta(0.5, 0.5), stats.uniform(), m=2).gaps
    crossing = (1 - math.sqrt(1 - 4 / math.pi**2)) / 2
    assert covers(gaps.l1, 4 * (2 / math.pi * math.asin(math.sqrt(crossing)) - crossing), 1e-6)
    assert covers(gaps.kl, math.log(4 / math.pi), 1e-5)
    assert covers(gaps.cmd, 1 / 8 - 1 / 12, 1e-6)
    assert covers(gaps.moment_l2, math.sqrt(5) / 4, 1e-6)


def test_narrow_normals_in_three_columns():
    gaps = mb.check([stats.norm(0.3, 0.01)] * 3, [stats.norm(0.31, 0.01)] * 3, m=2).gaps
    for found in (gaps, gaps.fitted):
        assert covers(found.l1, 2 * special.erf(math.sqrt(3 / 8)), 1e-3)
        assert found.kl.value == pytest.approx(1.5)
    assert gaps.fitted.entropy_gap.upper < 1e-10


def test_supports_inside_the_interval():
    gaps = mb.check(stats.uniform(0.1, 0.4), stats.uniform(0.2, 0.4), m=2).gaps
    assert covers(gaps.l1, 0.5, 1e-9)
    assert gaps.kl.value == math.inf
    halved = mb.check(stats.uniform(0, 0.5), stats.uniform(), m=2).gaps
    assert halved.kl.value == pytest.approx(math.log(2))


def test_far_tail_is_renormalised():
    gaps = mb.check(stats.expon(), stats.expon(scale=0.5), m=2, support=(100, 140)).gaps
    assert covers(gaps.l1, 0.5, 1e-8)


def test_copula_moves_the_joint_gaps_and_no_moment():
    flat = UnitDensity(np.zeros_like, np.array([0.0, 1.0]))
    uniform = ColumnPair(flat, flat, 2, (gauss_rule(64), gauss_rule(48)))
    gaps = pair_gaps([uniform] * 3, coupling=np.array([0.8, -0.4]))
    information = integrate.dblquad(
        lambda u, v: special.xlogy(1 + 0.8 * u * v, 1 + 0.8 * u * v) / 4, -1, 1, -1, 1
    )[0]
    assert covers(gaps.l1, 1.2 / 4, 2e-3)
    assert gaps.fitted.entropy_gap.value == pytest.approx(information)
    assert gaps.moment_l1.value == gaps.fitted.l1.value == 0


def test_densities_out_of_reach_are_refused():
    with pytest.raises(InputError, match="no mass"):
        mb.check(stats.uniform(2, 1), stats.uniform(), support=(0, 1))
    with pytest.raises(NumericalError, match="too peaked"):
        mb.check(stats.beta(1, 0.01), stats.uniform())


def test_normal_has_a_constant_second_derivative_and_no_fifth():
    density = stats.truncnorm(-2, 2, 0.5, 0.25)
    edge = density.logpdf(0)
    assert smoothness(density.logpdf, 2, PROBES).size == pytest.approx(-edge)
    assert smoothness(density.logpdf, 2, PROBES).derivatives[2] == pytest.approx(16)
    assert smoothness(density.logpdf, 5, PROBES).derivatives[5] < 1e-9


def test_sine_is_bounded_from_above_and_closely():
    found = smoothness(lambda x: np.sin(2 * np.pi * x), 5, PROBES)
    exact = (2 * np.pi) ** 5 / math.sqrt(2)
    assert 1 <= found.size < 1 + 1e-9
    assert exact <= found.derivatives[5] < exact * (1 + 1e-5)


@pytest.mark.parametrize(
    "logpdf",
    [
        stats.laplace(0.4).logpdf,
        stats.laplace(1e-6).logpdf,
        stats.beta(2, 5).logpdf,
        lambda x: 1.0 * (np.abs(x - PROBES[30]) < 1e-7),
    ],
)
def test_kinks_zeros_and_spikes_have_no_derivative(logpdf):
    assert smoothness(logpdf, 3, PROBES).derivatives[3] == math.inf
