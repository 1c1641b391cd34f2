import math
import random
from fractions import Fraction

import mpmath
import pytest
import sympy

from momentbounds import InputError
from momentbounds.core.rounding import figure
from momentbounds.symbolic.enclosure import Encloser, at_most, rounded
from momentbounds.symbolic.symbols import Parameter, Root, with_plain_roots

x, y = Parameter("x", "first"), Parameter("y", "second")


def ends(expression, **values):
    enclosure = Encloser({{"x": x, "y": y}[n]: Fraction(v) for n, v in values.items()})(expression)
    return rounded(enclosure, "down"), rounded(enclosure, "up")


@pytest.mark.parametrize(
    "expression",
    [
        sympy.exp(x) - sympy.log(y) / 3,
        Root(x + y) * sympy.pi / sympy.E,
        x**y + 1 / sympy.sqrt(y),
        sympy.Max(x, sympy.log(y)) - sympy.Abs(sympy.Min(-x, sympy.sqrt(y)) + 1),
    ],
)
def test_ends_tightly_enclose_sympys_own_value(expression):
    draw = random.Random(0)
    for _ in range(15):
        a, b = (sympy.Rational(draw.randint(1, 9999), 997) for _ in "ab")
        true = with_plain_roots(expression).xreplace({x: a, y: b}).evalf(60)
        low, high = ends(expression, x=a, y=b)
        assert sympy.Rational(low) <= true <= sympy.Rational(high)
        assert high - low <= 4 * math.ulp(high)


def test_values_far_beyond_floats():
    low, high = ends(sympy.exp(x), x=10**11)
    with mpmath.workdps(40):
        tens = 10**11 / mpmath.log(10)
        mantissa = float(10 ** mpmath.frac(tens))
    assert high == math.inf
    assert figure(high, digits=6) == f"{math.ceil(mantissa * 1e5) / 1e5}e{int(tens)}"
    assert figure(low, digits=6) == f"{math.floor(mantissa * 1e5) / 1e5}e{int(tens)}"


def test_a_tower_of_exponentials_is_infinite_and_its_reciprocal_zero():
    assert ends(sympy.exp(sympy.exp(sympy.exp(x))), x=100)[1] == math.inf
    assert ends(sympy.exp(-sympy.exp(sympy.exp(x))), x=100) == (0, 5e-324)


@pytest.mark.parametrize("expression", [sympy.log(x), 1 / x, Root(x - 1), sympy.factorial(x - 1)])
def test_undefined_is_the_whole_line(expression):
    assert ends(expression, x=0) == (-math.inf, math.inf)


def test_a_tie_is_decided_only_where_it_is_exact():
    enclose = Encloser({x: Fraction(1, 10), y: Fraction(3, 10)})
    assert at_most(enclose(3 * x), enclose(y)) is True
    assert at_most(enclose(Root(x) * Root(x + 0 * y) + Root(y)), enclose(x + Root(y))) is None


def test_a_function_without_an_enclosure_is_refused():
    with pytest.raises(InputError, match="cannot evaluate"):
        ends(sympy.zeta(x), x=3)
