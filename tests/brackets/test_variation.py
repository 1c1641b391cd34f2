import math
from fractions import Fraction

import pytest
import sympy

from momentbounds.brackets.expressions import read_function
from momentbounds.brackets.piecewise import LINE, Span, indicator, variation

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
