import math

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import sqrtm

from momentbounds.core.ledger import Budget
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.feasibility import all_possible
from momentbounds.maxent.fit import fit_maxent_batch
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis
from momentbounds.risk.certificates import uniform_reference as moment_region
from momentbounds.risk.certificates.curve import Curve
from momentbounds.risk.certificates.uniform_reference import (
    FittedColumn,
    ball_radius,
    box_radius,
    fit_radius,
)
from momentbounds.risk.limits import mean_upper


def fitted(moments):
    return FittedColumn(moments, fit_column(moments[: len(moments) // 2].tolist(), "legendre"))


def sampled(values, m):
    return fitted(legendre_basis(values, 2 * m).mean(axis=0))


def beta(a, b, m):
    x, weights = gauss_rule(40)
    return fitted((weights * stats.beta(a, b).pdf(x)) @ legendre_basis(x, 2 * m))


def uniform_bound(radius, d, rows, risk=0.05):
    """C1 at delta = 0.2, with the divergence that two uniform samples have on average."""
    return Curve(mean_upper(risk, rows, Budget(0.2 / 3)), radius, 5 * d / rows, radius).at(0.0)


def test_moments_to_twice_the_order_give_the_sample_covariance():
    values = np.random.default_rng(0).beta(2, 5, 500)
    expected = np.cov(legendre_basis(values, 4).T, bias=True)
    assert sampled(values, 4).covariance == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("d", "rows", "expected"), [(1, 10**4, 0.12), (5, 10**4, 0.25), (5, 10**5, 0.09)]
)
def test_the_box_gives_the_reference_bounds_and_the_choice_improves_them(d, rows, expected):
    flat = beta(1, 1, 5)
    box = d * box_radius(flat, flat, rows, Budget(0.2 / 3 / d))
    assert uniform_bound(box, d, rows) == pytest.approx(expected, abs=0.006)
    assert fit_radius([flat] * d, [flat] * d, rows, Budget(0.2 / 3)) < box


def test_the_ball_has_its_closed_form_for_uniform_columns():
    d, m, k, delta, squared = 3, 2, 5000, 0.1, 8  # |eta|^2 is largest at the ends: 3 + 5
    slack = math.sqrt(squared * math.log(d * m / (0.2 * delta)) / (2 * k))
    top, tail = (1 + slack) / (1 - slack), math.log(1 / (0.8 * delta)) / k
    mean, jump = math.sqrt(d * m * top / k), math.sqrt(d) * (squared**0.5 + top**0.5)
    r = mean + math.sqrt(2 * (d * top + 2 * jump * mean) * tail) + jump * tail / 3
    moved = (1 - squared**0.5 * r) / 9
    expected = stats.entropy([moved, 1 - moved], [1 / 9, 8 / 9])
    columns = [beta(1, 1, m)] * d
    assert expected <= ball_radius(columns, columns, k, Budget(delta)) <= expected * 1.001


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 6, 1), (1, 1, 3), (2, 4, 2), (1, 3, 3)])
@pytest.mark.parametrize("reach", [0.1, 0.9])
def test_no_fit_on_a_sphere_is_further_than_the_two_point_limit(shape, reach):
    column = beta(*shape)
    root = sqrtm(column.fit_covariance)
    points = legendre_basis(np.linspace(0, 1, 2001), shape[2]) - column.mean
    whitened = np.linalg.solve(root, points.T).T
    longest = np.linalg.norm(whitened, axis=1).max()
    assert longest <= moment_region._longest(np.linalg.inv(root), column.mean) <= longest * 1.001

    directions = np.vstack([np.random.default_rng(0).normal(size=(30, shape[2])), -whitened[::200]])
    directions = directions[np.linalg.norm(directions, axis=1) > 1e-9]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    fits = fit_maxent_batch(column.mean + reach / longest * directions @ root, basis="legendre")
    worst = max(fit.kl(column.fit) for fit in fits)
    assert worst <= moment_region._largest_divergence(reach / longest, longest, 1) <= 1.7 * worst


@pytest.mark.parametrize(("a", "b", "m", "rows"), [(1, 4, 1, 400), (2, 3, 2, 3000)])
def test_radii_cover_skewed_densities_in_identical_columns(a, b, m, rows):
    rng, truth, delta = np.random.default_rng(1), beta(a, b, m).fit, 0.3
    ratios = []
    for _ in range(20):
        own, other = sampled(rng.beta(a, b, rows), m), sampled(rng.beta(a, a + 2, rows), m)
        radii = (
            fit_radius([own] * 2, [other] * 2, rows, Budget(delta)) / 2,
            ball_radius([own], [other], rows, Budget(delta)),
            box_radius(own, other, rows, Budget(delta)),
        )
        ratios.append(truth.kl(own.fit) / np.array(radii))
    assert ((np.array(ratios) > 1).mean(axis=0) <= delta).all()
    assert (np.median(ratios, axis=0) > 0.005).all()


def test_a_ball_over_several_columns_is_no_smaller_than_that_of_any_one():
    flat, skewed = beta(1, 1, 2), beta(2, 6, 2)

    def radius(*columns):
        return ball_radius(columns, columns, 30_000, Budget(0.1))

    assert math.inf > radius(flat, skewed) > radius(skewed) > radius(flat)
    assert radius(flat, skewed) == radius(skewed, flat)
    # So few rows can reach the edge of the skewed column's moments, which the flat one cannot mend.
    assert ball_radius([flat, skewed], [flat, skewed], 3000, Budget(0.1)) == math.inf


def test_only_the_other_sample_picks_the_region():
    flat, bell, rows = beta(1, 1, 2), beta(6, 6, 2), 600
    assert ball_radius([flat], [flat], rows, Budget(0.1)) < box_radius(
        flat, flat, rows, Budget(0.1)
    )
    assert ball_radius([bell], [bell], rows, Budget(0.1)) == math.inf
    assert (
        fit_radius([flat], [bell], rows, Budget(0.1))
        == box_radius(flat, bell, rows, Budget(0.1))
        < math.inf
    )
    assert fit_radius([bell], [flat], rows, Budget(0.1)) == ball_radius(
        [bell], [flat], rows, Budget(0.1)
    )


def test_few_rows_or_a_singular_covariance_give_no_limit():
    flat = beta(1, 1, 3)
    two_values = FittedColumn(legendre_basis([0.2, 0.7], 6).mean(axis=0), flat.fit)
    assert box_radius(flat, two_values, 10**6, Budget(0.1)) == math.inf
    assert (
        fit_radius([flat], [flat], 1, Budget(0.1))
        == fit_radius([flat], [flat], 20, Budget(0.1))
        == math.inf
    )


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_possible_moments_end_at_a_point_mass(m):
    end = legendre_basis([1.0], m)
    assert all_possible(np.vstack([0 * end, 0.999 * end]))
    assert not all_possible(np.vstack([0 * end, 1.001 * end]))
