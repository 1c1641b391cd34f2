"""The prover behind every bracket, on polynomials whose least value is known by construction."""

import math
import random
from fractions import Fraction

import pytest
import sympy

from momentbounds.brackets.expressions import read_function
from momentbounds.brackets.piecewise import (
    LINE,
    Piece,
    Span,
    constant,
    indicator,
    point_not_above,
    polynomial,
    supremum,
    variation,
)

SPANS = [
    Span(Fraction(-2), Fraction(3)),
    Span(Fraction(-2), math.inf),
    Span(-math.inf, Fraction(3)),
    LINE,
]


def touching_zero(seed):
    """A polynomial that is positive but for one double root inside every span, and that root."""
    rng = random.Random(seed)
    root, other = (Fraction(rng.randrange(-1900, 2900), 997) for _ in range(2))
    return polynomial([-root, 1]) ** 2 * (polynomial([-other, 1]) ** 2 + 1), root


@pytest.mark.parametrize("span", SPANS, ids=["interval", "right", "left", "line"])
@pytest.mark.parametrize("depth", [Fraction(1, 100), Fraction(1, 10**30)], ids=["deep", "shallow"])
def test_a_dip_between_the_ends_is_found_and_a_near_miss_is_proved(span, depth):
    for seed in range(10):
        p, root = touching_zero(seed)
        assert point_not_above(p, Piece(span, constant(-depth))) is None
        fault = point_not_above(p, Piece(span, constant(depth)))
        assert fault is not None
        assert (fault - root) ** 2 <= depth


def test_a_constant_above_a_piece_covers_a_peak_between_the_ends():
    arch = polynomial([0, 4, -4])  # 0 at both ends, and 1 in the middle
    assert 1 <= supremum((Piece(Span(Fraction(0), Fraction(1)), arch),)) < math.inf
    assert supremum((Piece(Span(Fraction(0), math.inf), arch),)) >= 1


x = sympy.Symbol("x")
ZERO, HALF, ONE = Fraction(0), Fraction(1, 2), Fraction(1)
UNIT = Span(ZERO, ONE)


@pytest.mark.parametrize(
    ("event", "support", "expected"),
    [
        (Span(HALF, math.inf), LINE, 1),
        (Span(-math.inf, HALF, open_high=True), UNIT, 1),
        (UNIT, LINE, 2),
        (Span(HALF, HALF), UNIT, 2),
        (Span(ZERO, ZERO), UNIT, 1),
        (Span(ZERO, math.inf, open_low=True), UNIT, 1),
        (UNIT, UNIT, 0),
        (UNIT, Span(ONE, ONE), 0),
    ],
)
def test_indicators(event, support, expected):
    assert variation(indicator(event), support) == expected


@pytest.mark.parametrize("degree", [1, 2, 5, 20])
def test_a_chebyshev_polynomial_swings_between_its_extremes(degree):
    support = Span(-ONE, ONE)
    found = variation(read_function(sympy.chebyshevt(degree, x), support), support)
    assert 2 * degree <= found <= 2 * degree * (1 + 1e-11)


def test_slopes_jumps_and_an_isolated_point_add_up():
    f = sympy.Piecewise((0, x < 0), (-2, sympy.Eq(x, 1)), (3 * x + 1, x <= 2), (0, True))
    assert variation(read_function(f, LINE), LINE) == 1 + 6 + 2 * 6 + 7


def test_a_slope_on_an_unbounded_piece_has_no_finite_variation():
    hinge = read_function(sympy.Max(x, 0), LINE)
    assert variation(hinge, LINE) == math.inf
    assert variation(hinge, Span(-math.inf, HALF)) == HALF
