"""S11 to S15, against worked values and against their formulas as the proofs state them."""

import itertools
import pickle
from functools import partial

import pytest
import sympy
from mpmath import exp, factorial, log, mp, mpf, sqrt
from numpy.polynomial import Chebyshev
from scipy.special import roots_gegenbauer

import momentbounds as mb

S11, S12, S13, S14 = (mb.statement(f"s{n}") for n in range(11, 15))
ROUGH = {"m": 8, "r": 2, "c": 2, "c_r": 10}
EXAMPLE = {"m": 5, "r": 5, "c": 5, "c_r": 10}


def tail(m, r, limit):
    return limit / mpf(2) ** r * sqrt(factorial(m + 1 - r) / factorial(m + 1 + r))


def s11(gap, d, m, r, c, c_r):
    s, rest = exp(mpf(c) / 2), tail(m, r, c_r)
    return min(sqrt(d) * (1 + s) / 2 * gap + 2 * d * s * rest, s * (gap + 2 * sqrt(d) * rest))


@pytest.mark.parametrize(
    ("statement", "values", "expected"),
    [
        (S11, {"m": 5, "r": 5, "c": 4.5, "c_r": 5, "gap_l2": 1e-3, "d": 1}, 0.005713150837),
        (S11, ROUGH | {"gap_l2": 0.01, "d": 1, "tau": 0}, 0.1713135120),
        (S11, ROUGH | {"gap_l2": 0.01, "d": 3, "tau": 1e-4}, 0.3199895312),
        (S12, {"m": 10, "r": 4, "d_r": 2000, "gap_l2": 1e-3, "d": 1}, 0.01555267365),
        (S14, EXAMPLE | {"d": 1}, 1.815581819e-7),
        (S14, ROUGH | {"d": 1, "tau": 0}, 0.003207234945),
        (S14, ROUGH | {"d": 3, "tau": 0.01}, 3 * 0.003207234945 + 0.01),
    ],
)
def test_worked_values(statement, values, expected):
    assert statement.evaluate(**values).value == pytest.approx(expected, rel=1e-9, abs=0)
    assert float(statement.expression(**values)) == pytest.approx(expected, rel=1e-9, abs=0)


def test_the_slack_of_s13_has_the_smoothness_term_and_needs_no_gap():
    bound = S13.evaluate(k=6.3e9, d=5, vc=6, delta=0.2, **EXAMPLE)
    assert bound.constants["Delta"] == pytest.approx(4.946205576e-5, rel=1e-9)
    assert bound.slack == pytest.approx(0.006282409878, rel=1e-9)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 9])
def test_each_is_its_formula_on_either_side_of_the_minimum(d):
    for c, gap, k in itertools.product([0, 1, 6], [0, 1e-3, 0.5], [1e3, 1e12]):
        smooth = {"m": 9, "r": 3, "c": c, "c_r": 20}
        given = {"gap_l2": gap, "d": d, "tau": 0.02}
        expected = s11(gap, d, **smooth) + 0.4
        assert S11.evaluate(**given, **smooth).total == pytest.approx(expected, rel=1e-12)

        noise = sqrt(2 * d * 99 / k) * (1 + sqrt(2 * log(20)))
        vc = sqrt(8 * (3 * log(2 * exp(1) * k / 3) + log(40)) / k)
        rest = {"k": k, "vc": 3, "delta": 0.1, "source_risk": 0.1, "lambda_star": 0.05}
        bound = S13.evaluate(**given, **smooth, **rest)
        assert bound.slack == pytest.approx(vc + s11(noise, d, **smooth) / 2, rel=1e-12)
        expected = 0.15 + vc + s11(gap + noise, d, **smooth) / 2 + 0.2
        assert bound.total == pytest.approx(expected, rel=1e-12)

    rest = tail(9, 3, 20)
    distance = S12.evaluate(m=9, r=3, d_r=20, gap_l2=0.01, d=d, tau=0.02).total
    assert distance == pytest.approx(sqrt(d) * sqrt(1e-4 + 4 * d * rest**2) + 0.4, rel=1e-12)
    divergence = mb.statement("s11-kl").evaluate(m=9, r=3, c=1, c_r=20, gap_l2=0.01, d=d).value
    assert divergence == pytest.approx(exp(1) * (0.01 + 2 * sqrt(d) * rest) ** 2, rel=1e-12)


@pytest.mark.parametrize(("m", "r"), [(2, 2), (2, 3), (12, 12), (17, 17), (40, 40), (100, 101)])
def test_a_tiny_entropy_gap_keeps_its_digits(m, r):
    with mp.workdps(600):
        rest = tail(m, r, mpf(10) ** 80 if m == 100 else 10)
        gamma = rest * sqrt(mpf(m + 1) * (m + 1 + r) / (r - 1))
        exact = exp(2) * rest**2 * (exp(gamma) - 1 - gamma) / gamma**2
        value = S14.evaluate(m=m, r=r, c=2, c_r=1e80 if m == 100 else 10, d=1).value
        assert exact <= value <= exact * (1 + 1e-14)


@pytest.mark.parametrize(("m", "r"), [(2, 1), (2, 3), (5, 5), (8, 2)])
def test_s15_against_the_norms_of_chebyshev_derivatives(m, r):
    """The most that the coefficients beyond degree m can add up to, by Cauchy-Schwarz."""
    y, weights = roots_gegenbauer(200, r)
    norms = [weights @ Chebyshev.basis(j).deriv(r)(y) ** 2 for j in range(m + 1, 150)]
    least = sqrt(2 * 3**2 / 4**r * sum(1 / norm for norm in norms))
    setting = {"m": m, "r": r, "c_r": 3, "d": 1}
    error = mb.statement("s15").evaluate(gap_l2=0, c=50, **setting).total / 2
    assert least <= error <= 1.03 * least * sqrt((m + 1 + r) / (m + 1))
    assert mb.statement("s15-entropy-gap").evaluate(**setting).value == pytest.approx(error**2 / 2)
    several = setting | {"d": 4, "tau": 0.02}
    total = mb.statement("s15").evaluate(gap_l2=0.01, c=2, **several).total
    assert total == pytest.approx(0.01 * (3 + exp(1)) + 8 * error + 0.4)
    assert mb.statement("s15-entropy-gap").evaluate(**several).value == pytest.approx(
        2 * error**2 + 0.02
    )


def test_plan_says_where_s15_needs_fewer_moments():
    found = mb.plan(l1=0.01, d=1, c=8, c_r=30, r=3)
    bounds = (
        mb.statement("s15").evaluate(m=m, gap_l2=0, d=1, c=8, c_r=30, r=3) for m in range(2, 30)
    )
    least = next(bound.inputs["m"] for bound in bounds if bound.value <= 0.01)
    assert least < found.m
    assert f"proves it at m = {least}." in found.remarks[-1]
    assert "S15" not in str(mb.plan(l1=0.01, d=1, **{"c": 2, "c_r": 10, "r": 2}))


def test_a_polynomial_log_density_has_no_entropy_gap():
    assert S14.evaluate(m=3, r=4, c=2, c_r=0, d=1).value == 0
    assert S14.expression(m=3, r=4, c=2, c_r=0, d=1) == 0


def test_several_columns_have_no_default_dependence():
    bound = S11.evaluate(gap_l2=0.01, d=2, **ROUGH)
    assert bound.value is None
    assert str(bound.term("dependence")) == "2.828428 sqrt(tau)"
    for d in (2, sympy.Symbol("n")):
        assert "tau" in mb.symbols_of(S14.expression(d=d, **ROUGH))
    assert "0 if d = 1 by default" in str(S11)


@pytest.mark.parametrize("statement", [S11, S12, S13, S14])
def test_too_high_a_derivative_is_refused(statement):
    assert statement.evaluate(m=3, r=4).applies
    for use in (statement.evaluate, statement.expression, partial(statement.solve, "d", target=1)):
        with pytest.raises(mb.InputError, match=r"r <= m \+ 1, but r > m \+ 1 at m = 3, r = 5"):
            use(m=3, r=5)
    assert statement.evaluate(m=[3, 4], r=5).applies.tolist() == [False, True]


def test_only_s14_needs_two_derivatives():
    once = ROUGH | {"r": 1}
    assert S11.evaluate(gap_l2=0, d=1, **once).total == pytest.approx(s11(0, 1, **once))
    with pytest.raises(mb.InputError, match="needs r >= 2"):
        S14.evaluate(**once)


@pytest.mark.parametrize("statement", [S13, S14])
def test_they_pickle(statement):
    copy = pickle.loads(pickle.dumps(statement))
    assert copy.evaluate(d=1, **ROUGH) == statement.evaluate(d=1, **ROUGH)
