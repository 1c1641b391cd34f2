import math

import pytest
from scipy import integrate, special, stats

from momentbounds.checks.density_pair import pair_column, pair_gaps, truncate
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.numeric.quadrature import Rule, gauss_rule


def column(p, q, m=2, support=(0, 1), rules=None):
    return pair_column(truncate(p, support), truncate(q, support), m, rules)


def covers(measured, exact, accuracy):
    return abs(measured.value - exact) <= measured.error <= accuracy


def test_arcsine_against_uniform():
    gaps = pair_gaps([column(stats.beta(0.5, 0.5), stats.uniform())])
    crossing = (1 - math.sqrt(1 - 4 / math.pi**2)) / 2
    assert covers(gaps.l1, 4 * (2 / math.pi * math.asin(math.sqrt(crossing)) - crossing), 1e-6)
    assert covers(gaps.kl, math.log(4 / math.pi), 1e-5)
    assert covers(gaps.cmd, 1 / 8 - 1 / 12, 1e-6)
    assert covers(gaps.moment_l2, math.sqrt(5) / 4, 1e-6)


def test_narrow_normals_in_three_columns():
    gaps = pair_gaps([column(stats.norm(0.3, 0.01), stats.norm(0.31, 0.01))] * 3)
    for found in (gaps, gaps.fitted):
        assert covers(found.l1, 2 * special.erf(math.sqrt(3 / 8)), 1e-3)
        assert found.kl.value == pytest.approx(1.5)
    assert gaps.fitted.entropy_gap.upper < 1e-10


def test_supports_inside_the_interval():
    gaps = pair_gaps([column(stats.uniform(0.1, 0.4), stats.uniform(0.2, 0.4))])
    assert covers(gaps.l1, 0.5, 1e-9)
    assert gaps.kl.value == math.inf


def test_far_tail_is_renormalised():
    gaps = pair_gaps([column(stats.expon(), stats.expon(scale=0.5), support=(100, 140))])
    assert covers(gaps.l1, 0.5, 1e-8)


def test_copula_moves_the_joint_gaps_and_no_moment():
    rules = Rule(*gauss_rule(64)), Rule(*gauss_rule(48))
    uniform = column(stats.uniform(), stats.uniform(), rules=rules)
    gaps = pair_gaps([uniform] * 3, coupling=(0.8, -0.4))
    information = integrate.dblquad(
        lambda u, v: special.xlogy(1 + 0.8 * u * v, 1 + 0.8 * u * v) / 4, -1, 1, -1, 1
    )[0]
    assert covers(gaps.l1, 1.2 / 4, 2e-3)
    assert gaps.fitted.entropy_gap.value == pytest.approx(information)
    assert gaps.moment_l1.value == gaps.fitted.l1.value == 0


def test_densities_out_of_reach_are_refused():
    with pytest.raises(InputError, match="no mass"):
        truncate(stats.uniform(2, 1), (0, 1))
    with pytest.raises(NumericalError, match="too peaked"):
        column(stats.beta(1, 0.01), stats.uniform())
