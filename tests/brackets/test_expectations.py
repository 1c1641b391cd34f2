"""Brackets on E f against published values, closed forms and members of the class."""

import math
import random
from fractions import Fraction

import pytest
import sympy
from sympy import Abs, Max, Min, Piecewise, Rational, atan, exp, log, sin, sqrt

from momentbounds.brackets.moment_class import MomentClass
from momentbounds.core.errors import InputError

x = sympy.Symbol("x")


def beta_class(m):
    """The first m moments of Beta(2, 5)."""
    return MomentClass(
        [math.prod(Fraction(2 + i, 7 + i) for i in range(j)) for j in range(1, m + 1)],
        support=(0, 1),
    )


def assert_sharp(bracket, lower, upper, within=1e-8):
    """The bracket holds these exact ends, and is hardly wider."""
    assert bracket.verify()
    assert lower - within <= Rational(float(bracket.lower)) <= lower
    if upper == math.inf:
        assert bracket.upper == math.inf
    else:
        assert upper <= Rational(float(bracket.upper)) <= upper + within


@pytest.mark.parametrize(
    ("m", "lower", "upper"),
    [
        (2, 0, 0.019128038),
        (4, 0, 0.005209471),
        (5, 0.000269274, 0.004654853),
        (10, 0.001643554, 0.003614602),
    ],
)
def test_reference_values_of_a_hinge(m, lower, upper):
    bracket = beta_class(m).expect(Max(x - 0.6, 0))
    assert (bracket.lower, bracket.upper) == pytest.approx((lower, upper), abs=2e-9)
    assert bracket.gap < 1e-8
    assert bracket.verify()


def test_reference_values_of_an_exponential():
    bracket = beta_class(5).expect(exp(5 * x))
    assert (bracket.lower, bracket.upper) == pytest.approx((5.99273, 6.02808), abs=1e-5)
    assert bracket.gap < 1e-8
    assert bracket.verify()


@pytest.mark.parametrize(
    ("f", "low", "high"),
    [
        (exp(2 * x), -1, 1),
        (x**4, -1, 2),
        (1 / x, Rational(1, 10), 3),
        (-log(x), Rational(1, 4), 2),
        (-sqrt(x), 0, 1),
        (-sqrt(1 - x**2), 0, 1),
        (x * log(x), 0, 1),
        (Max(x**2, Rational(1, 2)), 0, 1),
        (Max(exp(x), 2), 0, 1),
    ],
    ids=str,
)
def test_a_convex_mean_lies_between_jensen_and_edmundson_madansky(f, low, high):
    mean = Rational(3, 10)
    left, right = f.subs(x, low) if low or not f.has(log) else 0, f.subs(x, high)
    chord = left + (right - left) * (mean - low) / (high - low)
    bracket = MomentClass([str(mean)], support=(str(low), str(high))).expect(f)
    assert_sharp(bracket, f.subs(x, mean), chord)


@pytest.mark.parametrize("strike", [Rational(-1), Rational(1, 2), Rational(2), Rational(7)])
@pytest.mark.parametrize("low", [0, -math.inf])
def test_scarfs_bound(strike, low):
    mean, variance = 2, 3
    second = mean**2 + variance
    greatest = (sqrt(variance + (strike - mean) ** 2) + mean - strike) / 2
    if low == 0 and strike < Rational(second, 2 * mean):  # the lower atom stops at zero
        greatest = mean - strike * (Rational(mean**2, second) if strike > 0 else 1)
    bracket = MomentClass([mean, second], support=(low, math.inf)).expect(Max(x - strike, 0))
    assert_sharp(bracket, max(mean - strike, 0), greatest, within=1e-6)


def test_a_higher_moment_on_a_half_line_has_no_upper_end():
    bracket = MomentClass([1, 2], support=(0, math.inf)).expect(x**3)
    assert_sharp(bracket, 4, math.inf, within=1e-6)  # Cauchy-Schwarz: E X E X^3 >= (E X^2)^2


def test_a_jump_at_an_irrational_point_gives_markovs_inequality():
    bracket = MomentClass([1], support=(0, 4)).expect(Piecewise((1, x**2 > 2), (0, True)))
    assert_sharp(bracket, 0, 1 / sqrt(2))


SHAPES = [
    Abs(x - Rational(1, 3)),
    Min(4 * x**2, 1 - x),
    Piecewise((x, x <= Rational(1, 2)), (-1, x < Rational(3, 4)), (x**3, True)),
    Piecewise((1, sympy.Eq(x, Rational(1, 2))), (0, True)),
    exp(-3 * x) * sin(7 * x),
    Max(atan(3 * x), 1 - x),
]


@pytest.mark.parametrize("seed", range(18))
def test_the_mean_of_a_member_lies_in_the_bracket(seed):
    rng = random.Random(seed)
    start, width = [(0, 1), (Rational(499, 1000), Rational(1, 500)), (10**6, 1)][seed // 6]
    atoms = [start + width * Rational(k, 12) for k in rng.sample(range(13), rng.choice([2, 3, 7]))]
    weights = [rng.randint(1, 9) for _ in atoms]

    def mean(f):
        return sum(w * f.subs(x, a) for a, w in zip(atoms, weights, strict=True)) / sum(weights)

    low = math.floor(start)
    f = SHAPES[seed % 6].subs(x, x - low)
    moments = [str(mean(x**j)) for j in range(1, rng.randint(2, 6) + 1)]
    bracket, looser = (
        MomentClass(given, support=(low, low + 1)).expect(f) for given in (moments, moments[:-1])
    )
    assert bracket.verify()
    assert Rational(float(bracket.lower)) <= mean(f) <= Rational(float(bracket.upper))
    assert looser.lower - 1e-8 <= bracket.lower <= bracket.upper <= looser.upper + 1e-8


@pytest.mark.parametrize(
    ("assumption", "support"),
    [
        ("positive", None),
        ("positive", (0, 2)),
        ("nonnegative", (-1, 2)),
        ("negative", (-1, 0)),
        ("nonpositive", (-1, 2)),
        ("nonzero", (-1, 2)),
        *((name, (-1, 2)) for name in ("integer", "even", "rational", "irrational", "imaginary")),
    ],
)
def test_a_symbol_may_not_assume_what_the_support_does_not_give(assumption, support):
    t = sympy.Symbol("t", **{assumption: True})
    with pytest.raises(InputError, match="has assumptions"):
        MomentClass([0], support=support).expect(Abs(t) + t**2)


def test_a_function_that_assumptions_made_constant_is_refused():
    with pytest.raises(InputError, match="constant 1"):
        MomentClass([0, 1]).expect(sympy.sign(sympy.Symbol("t", positive=True)))


@pytest.mark.parametrize(
    ("assumption", "moments", "support", "ends"),
    [
        ("real", [0, 1], None, (0, 1)),
        ("nonnegative", [1], (0, 2), (1, 1)),
        ("positive", [2], (1, 3), (2, 2)),
        ("negative", [-2], (-3, -1), (2, 2)),
    ],
)
def test_true_assumptions_are_welcome(assumption, moments, support, ends):
    t = sympy.Symbol("t", **{assumption: True})
    assert_sharp(MomentClass(moments, support=support).expect(Abs(t)), *ends)


@pytest.mark.parametrize("start", [1 / 3, 0.1 + 0.2])
def test_a_branch_is_not_read_beyond_its_float_threshold(start):
    known = MomentClass(["1/2", "1/3"], support=(0, 1))
    found = known.expect(Piecewise((sqrt(x - start), x > start), (0, True)))
    assert found.lower <= 2 / 3 * (1 - start) ** 1.5 <= found.upper < 0.5  # of the uniform
