import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from functools import cache
from math import comb, prod

import mpmath
import numpy as np
import pytest
import sympy
from scipy import integrate, special

from momentbounds import (
    ImpossibleMomentsError,
    InputError,
    NumericalError,
    fit_maxent,
    fit_maxent_batch,
)


def beta_raw(a, b, m):
    return [prod(Fraction(a + i) / (a + b + i) for i in range(j)) for j in range(1, m + 1)]


def normal_raw(mean, sd, m):
    """Exact moments of a normal cut to [0, 1], by parts."""
    with mpmath.workdps(80):
        mean, sd = mpmath.mpf(mean), mpmath.mpf(sd)
        left, right = mpmath.npdf(0, mean, sd), mpmath.npdf(1, mean, sd)
        raw = [mpmath.ncdf(1, mean, sd) - mpmath.ncdf(0, mean, sd)]
        raw.append(mean * raw[0] - sd**2 * (right - left))
        for j in range(2, m + 1):
            raw.append(mean * raw[-1] + sd**2 * ((j - 1) * raw[-2] - right))
        return [Fraction(str(value / raw[0])) for value in raw[1:]]


def to_legendre(raw):
    raw = [1, *raw]
    return np.array(
        [
            (2 * j + 1) ** 0.5
            * float(
                sum((-1) ** (j + i) * comb(j, i) * comb(j + i, i) * raw[i] for i in range(j + 1))
            )
            for j in range(1, len(raw))
        ]
    )


@cache
def simpson_grid():
    """Points crowded at both ends, where a fit may have thin peaks."""
    angle = np.linspace(0, np.pi, 40_001)
    x = (1 - np.cos(angle)) / 2
    basis = [(2 * j + 1) ** 0.5 * special.eval_sh_legendre(j, x) for j in range(17)]
    return angle, x, np.array(basis) * np.sin(angle) / 2


def independent_error(density, legendre):
    angle, x, basis = simpson_grid()
    found = integrate.simpson(basis[: density.m + 1] * density.pdf(x), x=angle)
    return np.abs(found - [1, *legendre]).max()


HALF = Fraction(1, 2)
GRID = {
    "beta(2, 5)": beta_raw(2, 5, 16),
    "arcsine": beta_raw(HALF, HALF, 16),
    "two normals": [
        (a + b) / 2
        for a, b in zip(normal_raw("0.25", "0.05", 16), normal_raw("0.75", "0.05", 16), strict=True)
    ],
    "narrow normal": normal_raw("0.5", "0.01", 16),
}


@pytest.mark.parametrize("m", [2, 5, 8, 12, 16])
@pytest.mark.parametrize("name", GRID)
def test_grid_fits_from_legendre_moments(name, m):
    legendre = to_legendre(GRID[name][:m])
    assert independent_error(fit_maxent(legendre, basis="legendre"), legendre) < 1e-9


def fit_or_message(moments, **options):
    try:
        return fit_maxent(moments, **options)
    except (InputError, NumericalError) as error:
        return str(error)


@pytest.mark.parametrize("m", [12, 16])
def test_skewed_beta_passes_or_raises(m):
    legendre = to_legendre(beta_raw(2, 50, m))
    outcome = fit_or_message(legendre, basis="legendre")
    if isinstance(outcome, str):
        assert "misses the moments" in outcome
    else:
        assert independent_error(outcome, legendre) < 1e-8


def test_skewed_beta_fits_with_a_thin_peak_in_its_tail():
    legendre = to_legendre(beta_raw(2, 50, 5))
    assert independent_error(fit_maxent(legendre, basis="legendre"), legendre) < 1e-11


def test_easy_fit_reaches_rounding_level():
    coefficients = np.array([0.3, -0.5, 0.1, 0.05, -0.02])
    angle, _, basis = simpson_grid()
    weight = np.exp(coefficients @ (basis[1:6, 1:-1] / basis[0, 1:-1]))
    integrals = (basis[:6, 1:-1] * weight).sum(axis=1) * angle[1]
    density = fit_maxent(integrals[1:] / integrals[0], basis="legendre")
    np.testing.assert_allclose(density.coefficients, coefficients, atol=1e-8)
    assert density.residual < 5e-15


@pytest.mark.parametrize(("mean", "slope"), [(0.999, 1000), (1e-5, -1e5)])
def test_steep_density(mean, slope):
    density = fit_maxent([mean])
    assert density.logpdf(0.75) - density.logpdf(0.25) == pytest.approx(slope / 2, rel=1e-8)


def test_all_bases_give_the_same_normal_on_a_far_interval():
    mean, sd = 1_700_000_000, 2
    support = (mean - 30, mean + 50)
    raw = fit_maxent([mean, mean**2 + sd**2], support=support)
    central = fit_maxent([1.7e9, 4.0, 0.0, 48.0], basis="central", support=support)
    legendre = fit_maxent(raw.legendre_moments, basis="legendre", support=support)
    for density in raw, central, legendre:
        assert density.pdf(mean + 2) == pytest.approx(np.exp(-0.5) / (8 * np.pi) ** 0.5, rel=1e-9)


@pytest.mark.parametrize(
    "moments",
    [
        ["1/2", "1/3"],
        [Decimal("0.5"), Fraction(1, 3)],
        [sympy.S.Half, sympy.Rational(1, 3)],
        (mpmath.mpf(0.5), 1 / 3),
        np.array([0.5, 1 / 3]),
    ],
)
def test_number_types_give_the_uniform_density(moments):
    np.testing.assert_allclose(fit_maxent(moments).coefficients, 0, atol=1e-14)


@pytest.mark.parametrize(
    ("moments", "reason"),
    [
        ([0.5, 0.2], "no distribution.*negative variance"),
        ([0.5, 0.6], "no distribution.*variance exceeds"),
        ([1.2], "no distribution.*mean lies outside"),
        ([1e300, 1e300], "no distribution.*mean lies outside"),
        ([0.5, 0.3, 0.29], "no distribution.*moment 3 is too large"),
        ([0.5, 0.3, 0.1], "no distribution.*moment 3 is too small"),
        ([0.5, 0.25], "only point masses.*variance is 0"),
        ([0.1, 0.01, 0.001], "only point masses.*variance is 0"),
        ([0.5, 0.5], "only point masses.*ends of the support"),
        ([1.0], "only a point mass"),
        ([(0.2**j + 0.7**j) / 2 for j in range(1, 6)], "only point masses.*at most 3 moments"),
    ],
)
def test_impossible_moments_say_why(moments, reason):
    with pytest.raises(ImpossibleMomentsError, match=reason):
        fit_maxent(moments)


def test_rounded_raw_moments_fit_or_point_to_exact_ones():
    raw = normal_raw("0.5", "0.01", 12)
    assert fit_maxent(raw).std() == pytest.approx(0.01, rel=1e-9)
    rounded = [float(value) for value in raw]
    outcome = fit_or_message(rounded)
    if isinstance(outcome, str):
        assert "exact moments (fractions) or Legendre moments" in outcome
    else:
        assert independent_error(outcome, to_legendre(map(Fraction, rounded))) < 1e-9


def test_unreachable_tolerance_raises():
    with pytest.raises(NumericalError, match="misses the moments"):
        fit_maxent([0.5, 1e-7], basis="central", tolerance=1e-14)


@pytest.mark.parametrize(
    ("moments", "options", "message"),
    [
        ([], {}, "between 1 and 24"),
        ([0.5] * 25, {}, "between 1 and 24"),
        (0.5, {}, "list of m numbers"),
        ([[0.5], [0.5, 0.3]], {}, "list of m numbers"),
        ([0.5, np.nan], {}, "moment 2 is 'nan'"),
        ([0.5, mpmath.inf], {}, "moment 2"),
        (["1/0"], {}, "moment 1"),
        (["1e-999999999"], {}, "moment 1"),
        ([0.5], {"basis": "chebyshev"}, "unknown basis"),
        ([0.5], {"support": (1, 0)}, "low < high"),
        ([0.5], {"support": (0, np.nan)}, "finite"),
        ([0.5], {"support": 1}, "interval"),
        ([0.5], {"digits": 5000}, "`digits=`"),
        ([0.5], {"tolerance": np.nan}, "`tolerance=`"),
        ([[0.5], [0.5]], {"support": [(0, 1)] * 3}, "one per column"),
        ([[0.5, 0.3], [0.5, 0.2]], {}, "column 1: no distribution"),
    ],
)
def test_bad_input_is_named(moments, options, message):
    with pytest.raises(InputError, match=message):
        fit_maxent(moments, **options)


def test_fifty_digits_hold_under_independent_integration():
    raw = beta_raw(2, 5, 4)
    digits_before = mpmath.mp.dps
    precise = fit_maxent(raw, digits=50).precise
    assert mpmath.mp.dps == digits_before
    with mpmath.workdps(60):

        @cache
        def pdf(x):
            terms = enumerate(precise.coefficients, 1)
            exponent = sum(
                c * mpmath.sqrt(2 * j + 1) * mpmath.legendre(j, 2 * x - 1) for j, c in terms
            )
            return mpmath.exp(exponent - precise.log_partition)

        for j, moment in enumerate([Fraction(1), *raw]):
            found = mpmath.quad(lambda x, j=j: x**j * pdf(x), [0, 1])
            assert abs(found * moment.denominator / moment.numerator - 1) < 1e-50
        entropy = mpmath.quad(lambda x: -pdf(x) * mpmath.log(pdf(x)), [0, 1])
        assert abs(entropy - precise.entropy) < 1e-50
        assert abs(precise.pdf("1/3") - pdf(mpmath.mpf(1) / 3)) < 1e-50


def test_fifty_digits_of_a_narrow_normal():
    precise = fit_maxent(["3", "1/400"], basis="central", support=(2, 4), digits=50).precise
    with mpmath.workdps(60):
        assert abs(precise.entropy - mpmath.log(2 * mpmath.pi * mpmath.e / 400) / 2) < 1e-50
        assert precise.to_dict()["entropy"] == mpmath.nstr(precise.entropy, 50)


def test_refinement_refuses_moments_that_rounding_made_impossible():
    with pytest.raises(NumericalError, match="does not reach 20 digits"):
        fit_maxent(to_legendre(GRID["narrow normal"][:12]), basis="legendre", digits=20)


def refined(digits):
    return fit_maxent(["1/2", "3/10"], digits=digits).precise


def test_threads_with_different_digits_share_no_precision():
    wanted, before, seen = [16, 100, 17, 60], mpmath.mp.dps, set()
    with ThreadPoolExecutor(2) as threads:
        running = [threads.submit(refined, digits) for digits in wanted]
        while not running[1].done():
            seen.add(mpmath.mp.dps)
    assert seen <= {before}
    assert [each.result().to_dict() for each in running] == [refined(n).to_dict() for n in wanted]


def test_the_numbers_are_ordinary_mpmath_numbers():
    fit = refined(30)
    assert type(fit.entropy) is type(fit.pdf("1/3")) is mpmath.mpf
    assert pickle.loads(pickle.dumps(fit)).entropy == fit.entropy


def beta_rows(count, m):
    a, b = np.random.default_rng(0).uniform(0.5, 8, (2, count, 1))
    return np.cumprod((a + np.arange(m)) / (a + b + np.arange(m)), axis=1)


def test_rows_have_their_moments_across_blocks():
    rows = beta_rows(2500, 5)
    batch = fit_maxent_batch(rows)
    assert batch.ok.all()
    assert batch.residual.max() < 1e-11
    t, weights = np.polynomial.legendre.leggauss(200)
    x = (t + 1) / 2
    for index in 0, 1040, 1041, -1:
        found = (weights / 2 * batch[index].pdf(x)) @ x[:, None] ** np.arange(1, 6)
        np.testing.assert_allclose(found, rows[index], atol=1e-12)


@pytest.mark.parametrize(
    ("basis", "support", "rows"),
    [
        ("raw", (0, 1), beta_rows(3, 12)),
        ("raw", (-1, 3), [[1, 2], ["1/2", "3/4"]]),
        ("central", (990, 1040), [[1010.0, 40.0, 30.0], [1000.0, 9.0, 0.0]]),
        ("legendre", (2, 3), [[0.1], [1.73]]),
    ],
)
def test_batch_agrees_with_single_fits(basis, support, rows):
    batch = fit_maxent_batch(rows, basis=basis, support=support)
    for row, density in zip(rows, batch, strict=True):
        assert density.l1(fit_maxent(row, basis=basis, support=support)) < 1e-9


def test_bad_rows_have_their_own_status_and_spoil_nothing():
    rows = [[0.5, 0.3], [0.5, 0.2], [np.nan, 0.3], [0.5, 0.250001], [0.5, 0.25], ["x", 1]]
    batch = fit_maxent_batch(rows)
    assert batch.status.tolist() == ["ok", "impossible", "invalid", "ok", "impossible", "invalid"]
    assert np.isnan(batch.coefficients[~batch.ok]).all()
    assert batch[0].std() == pytest.approx(0.05**0.5)
    assert batch[3].std() == pytest.approx(0.001)
    with pytest.raises(ImpossibleMomentsError, match=r"row 1: .*negative variance"):
        batch[1]
    with pytest.raises(InputError, match="row 2: moment 1"):
        batch[2]
    assert "impossible" in str(batch)
    assert json.loads(json.dumps(batch.to_dict(), allow_nan=False))["status"][1] == "impossible"


def test_shapes():
    assert len(fit_maxent_batch(np.empty((0, 3)))) == 0
    with pytest.raises(InputError, match="n rows"):
        fit_maxent_batch([0.5, 0.3])


@pytest.mark.parametrize("row", [[0.5, None], [None, 0.3], [0.5, "0.3:0.31"]])
def test_a_batch_takes_no_gap_or_range_for_a_moment(row):
    assert fit_maxent_batch([row, [0.5, 0.3]]).status.tolist() == ["invalid", "ok"]


@pytest.mark.parametrize(("basis", "given"), [("raw", [20, 425, 9600]), ("central", [20, 25, 10])])
def test_a_plain_fit_repeats_the_moments_that_it_was_given(basis, given):
    fit = fit_maxent(given, basis=basis, support=(0, 50))
    assert [(each.order, each.given, each.error) for each in fit.moments] == [
        (order, value, 0) for order, value in enumerate(given, 1)
    ]
    assert [each["fitted"] for each in fit.to_dict()["moments"]] == pytest.approx(given, rel=1e-10)
    assert f"{basis} moment" in str(fit)
    assert ["3", str(given[2]), "0", str(given[2])] in map(str.split, str(fit).splitlines())


@pytest.mark.parametrize("m", [4, 7])
def test_a_gross_fault_is_found_behind_moments_that_rounding_blurs(m):
    legendre = to_legendre(normal_raw("0.5", "0.0001", m))
    legendre[-1] += 0.01 * (-1) ** (m + 1)
    with pytest.raises(ImpossibleMomentsError, match=f"moment {m} is too"):
        fit_maxent(legendre, basis="legendre")
