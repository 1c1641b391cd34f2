from math import comb, sqrt

import numpy as np
import pytest
import sympy
from scipy.special import eval_sh_legendre

import momentbounds as mb

x = sympy.Symbol("x")


def constant(statement, name, m):
    return mb.statement(statement).evaluate(m=m).constants[name]


def test_polynomials_are_orthonormal():
    polynomials = [mb.legendre_polynomial(n) for n in range(5)]
    gram = [[sympy.Poly(p * q, x).integrate().eval(1) for p in polynomials] for q in polynomials]
    assert sympy.Matrix(gram) == sympy.eye(5)


def test_polynomials_match_scipy():
    value = mb.legendre_polynomial(17).subs(x, sympy.Rational(3, 10))
    assert float(value) == pytest.approx(sqrt(35) * eval_sh_legendre(17, 0.3), rel=1e-12)


@pytest.mark.parametrize("m", [2, 5, 13])
def test_sums_match_their_closed_forms(m):
    sizes = {
        t: [sqrt(2 * i + 1) * comb(i, t) * comb(i + t, t) for i in range(t, m + 1)]
        for t in range(1, m + 1)
    }
    assert [float(mb.legendre_sum(m, t)) for t in sizes] == pytest.approx(
        [sum(row) for row in sizes.values()], rel=1e-13
    )
    assert constant("eq-4.21", "C_m", m) == pytest.approx(max(map(sum, sizes.values())))
    norms = {t: np.linalg.norm(row) for t, row in sizes.items()}
    shifts = sum(norms[t + 1] * ((t / (t + 1)) ** t + (t + 1) / 2 ** (t + 1)) for t in range(2, m))
    assert constant("s2", "K_m", m) == pytest.approx(max(norms[1] + shifts, *norms.values()))


@pytest.mark.parametrize("m", [2, 3, 5, 8])
def test_the_cmd_bounds_both_norms_of_the_moment_gap(m):
    rng = np.random.default_rng(m)
    orders = np.arange(1, m + 1)[:, None, None]
    k_m = constant("s2", "K_m", m)

    def moments(points):
        central = ((points - points.mean(0)) ** orders).mean(1)
        central[0] = points.mean(0)
        return (np.sqrt(2 * orders + 1) * eval_sh_legendre(orders, points)).mean(1), central

    for d in (1, 3):
        c_cmd = mb.statement("corollary-4.2").evaluate(m=m, d=d).constants["C_cmd"]
        for _ in range(150):
            p = rng.beta(0.3, 0.3, (rng.integers(1, 6), d))
            q = np.clip(p + rng.normal(size=p.shape) * 10 ** rng.uniform(-5, 0), 0, 1)
            (mu_p, c_p), (mu_q, c_q) = moments(p), moments(q)
            cmd = np.linalg.norm(c_p - c_q, axis=1).sum()
            # K_2 is attained at the ends, so allow for this test's own rounding.
            assert np.linalg.norm(mu_p - mu_q) <= k_m * (cmd + 1e-15)
            assert np.abs(mu_p - mu_q).sum() <= c_cmd * cmd


@pytest.mark.parametrize("degree", [-1, 2.5, 10**6])
def test_a_bad_degree_is_refused(degree):
    with pytest.raises(mb.InputError, match="`degree=` must be a whole number"):
        mb.legendre_polynomial(degree)
