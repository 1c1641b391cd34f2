import math
import random
from fractions import Fraction

import flint
import mpmath
import pytest
import sympy

import momentbounds as mb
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


def exact(end):
    mantissa, twos = map(int, end.man_exp())
    return sympy.Integer(mantissa) * sympy.Integer(2) ** twos


@pytest.mark.parametrize(
    "expression",
    [
        *(sympy.exp(x), sympy.exp(-x), sympy.log(x), sympy.cot(x), Root(x), x**y),
        *(x + sympy.pi, x - sympy.pi, x * sympy.pi, -x * sympy.E, sympy.Abs(x - sympy.pi)),
        *((x - sympy.pi) ** n for n in (-3, -2, 2, 3)),
        sympy.factorial(2000 + sympy.ceiling(x)) / sympy.factorial(2000),
    ],
)
@pytest.mark.parametrize("bits", [12, 192])
def test_every_operation_rounds_outward_to_the_last_bit(expression, bits):
    draw = random.Random(1)
    for _ in range(12):
        a, b = (Fraction(draw.randint(1, 9999), draw.choice([997, 1024])) for _ in "ab")
        at = {x: sympy.Rational(a), y: sympy.Rational(b)}
        true = sympy.Rational(with_plain_roots(expression).xreplace(at).evalf(90))
        enclosure = Encloser({x: a, y: b}, bits=bits)(expression)
        if not isinstance(enclosure, Fraction):
            low, high = enclosure
            assert low == -math.inf or exact(low) <= true
            assert high == math.inf or true <= exact(high)


@pytest.mark.parametrize(
    "expression",
    [Root(1 - sympy.exp(-x)), Root(sympy.log(1 + x * sympy.pi)), Root(1 - Root(1 - x))],
)
def test_a_term_far_below_the_precision_keeps_its_sign(expression):
    low, high = ends(expression, x="1e-300")
    assert 0 <= low < 1e-151 < high < 1e-28


def test_a_value_too_large_to_compute_is_still_known_to_be_large():
    tower = sympy.exp(sympy.exp(sympy.exp(x)))
    assert ends(tower + 1, x=100)[0] > 1e308
    assert ends(1 / (tower + 1), x=100) == (0, 5e-324)
    assert ends(sympy.ceiling(1 / tower), x="3.7") == (0, 1)


def test_flints_global_precision_neither_matters_nor_changes():
    expected = mb.evaluate(m=5, k=6.3e9).to_dict()
    with flint.ctx.workprec(5):
        assert mb.evaluate(m=5, k=6.3e9).to_dict() == expected
        assert flint.ctx.prec == 5
