"""Pieces against the expression's own value in 60-digit arithmetic."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy
from sympy import (
    Abs,
    Eq,
    Heaviside,
    Max,
    Min,
    Ne,
    Piecewise,
    Rational,
    atan,
    cos,
    cosh,
    exp,
    log,
    pi,
    sign,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)

from momentbounds.brackets import enclosures
from momentbounds.brackets.enclosures import formula_of, value_range
from momentbounds.brackets.expressions import read_function
from momentbounds.brackets.piecewise import LINE, Piece, Span, indicator, polynomial, value_at
from momentbounds.core.errors import InputError

x = sympy.Symbol("x")
HALF, THIRD = Rational(1, 2), Rational(1, 3)


def span(low, high):
    return Span(Fraction(low), Fraction(high))


UNIT, WIDE = span(0, 1), span(-3, 3)


def precise(f):
    evaluate = sympy.lambdify(x, f, "mpmath")

    def at(point):
        with mpmath.workdps(60):
            value = mpmath.mpf(evaluate(mpmath.mpf(point.numerator) / point.denominator))
            return Fraction(*map(int, mpmath.libmp.to_rational(value._mpf_)))

    return at


def assert_covers(pieces, support):
    assert (pieces[0].span.low, pieces[-1].span.high) == (support.low, support.high)
    assert not pieces[0].span.open_low
    assert not pieces[-1].span.open_high
    for left, right in pairwise(piece.span for piece in pieces):
        assert left.high == right.low
        assert left.open_high != right.open_low


def points_of(cell):
    low = cell.low if cell.low > -math.inf else min(cell.high, 0) - Fraction(50)
    high = cell.high if cell.high < math.inf else max(low, 0) + Fraction(50)
    return [p for k in range(13) if (p := low + (high - low) * Fraction(k, 12)) in cell]


@pytest.mark.parametrize(
    "f",
    [
        Max(x - HALF, 0) ** 2 * x - Min(x, 1, x**3),
        Abs(Abs(x - 1) - 2) * sign(x**2 - 4),
        Heaviside(x) + Heaviside(1 - 3 * x, 1) * x,
        Max(1 - x**2, 0) + Abs((x - THIRD) ** 2 * (x + 2)),
        Piecewise((7, Eq(x, 1)), (x, (x > 0) & (x <= 2)), (-1, (x < -1) | (x >= 3)), (x**2, True)),
        Piecewise((1, Ne(x**2, 4)), (5, True)),
        Piecewise((1, ~((Abs(x) < 1) & (x > 0))), (Max(x, HALF), True)),
        Piecewise((x, Max(x, 0) > 0), (2, x < sympy.oo)),
    ],
    ids=str,
)
def test_piecewise_polynomials_are_exact(f):
    pieces = read_function(f, LINE)
    assert_covers(pieces, LINE)
    for piece in pieces:
        assert piece.error == 0
        for point in points_of(piece.span):
            assert value_at(piece.polynomial, point) == f.subs(x, Rational(point))


def test_floats_are_read_as_they_print_and_any_symbol_serves():
    t = sympy.Symbol("loss", real=True)
    step = Piecewise((1.0, t > 0.6), (0, True))
    assert read_function(step, LINE) == indicator(Span(Fraction(3, 5), math.inf, open_low=True))
    assert read_function(0.1 * t**2.0, UNIT) == (Piece(UNIT, polynomial([0, 0, Fraction(1, 10)])),)
    long = "0.1234567890123456789012345"
    assert read_function(sympy.Float(long) * t, UNIT)[0].polynomial == polynomial(
        [0, Fraction(long)]
    )
    single = sympy.sympify(np.float32(0.12345678)) * t
    assert read_function(single, UNIT)[0].polynomial == polynomial([0, Fraction("0.12345678")])


@pytest.mark.parametrize("number", [0.3, Fraction(3, 10)])
def test_constants(number):
    assert read_function(number, LINE) == (Piece(LINE, polynomial([Fraction(3, 10)])),)


def test_a_support_of_one_point():
    (piece,) = read_function(exp(x) * Heaviside(x - 1), span(1, 1))
    assert (
        abs(value_at(piece.polynomial, 1) - precise(exp(x) / 2)(Fraction(1))) <= piece.error < 1e-20
    )


@pytest.mark.parametrize(
    ("f", "support", "most_pieces", "size"),
    [
        (exp(5 * x), UNIT, 1, 150),
        (exp(-(x**2) / 2) / sqrt(2 * pi), WIDE, 4, 1),
        (exp(-(10**6) * (x - THIRD) ** 2), UNIT, 20, 1),
        (log(x), span(10**9, 10**9 + 1), 1, 21),
        (log(1 + exp(x)) + 2**x, WIDE, 4, 11),
        (sin(20 * x) + cos(3 * x + 1), UNIT, 4, 2),
        (atan(2 * x - 1), WIDE, 8, 2),
        (tanh(x), WIDE, 4, 1),
        (tan(x) + sinh(x) * cosh(2 * x), UNIT, 3, 6),
        (1 / x + x**-2, span(-4, -1), 3, 1),
        (x ** Rational(-3, 2), span("0.3", "0.7"), 2, 7),
        (sqrt(x), UNIT, 35, 1),
        (sqrt(x - THIRD), span("1/3", 1), 35, 1),
        (x * log(x), UNIT, 25, 1),
        ((1 - x) * log(2 - 2 * x) ** 2, UNIT, 25, 1),
        (x**pi, UNIT, 12, 1),
        (Max(exp(x), 2), UNIT, 3, 3),
        (Max(exp(x), 1 + x), WIDE, 4, 21),
        (Abs(sin(2 * x)), WIDE, 7, 1),
        (Piecewise((log(x), x > 1), (x - 1, True)), WIDE, 3, 4),
        (Max(x**2, HALF), LINE, 5, 1e-3),
        (Max(x - sqrt(2), 0) + pi, LINE, 3, 1e-3),
        (Abs(x**3 - 2), Span(Fraction(0), math.inf), 3, 1e-2),
    ],
    ids=str,
)
def test_enclosures_hold_and_are_tight(f, support, most_pieces, size):
    pieces, truth = read_function(f, support), precise(f)
    assert_covers(pieces, support)
    assert len(pieces) <= most_pieces
    for piece in pieces:
        assert piece.error <= 1.2e-11 * size
        for point in points_of(piece.span):
            if f.has(log) and point in (0, 1):  # x log(x) counts as its limit
                point += Fraction(1 - 2 * point, 10**45)
            assert abs(value_at(piece.polynomial, point) - truth(point)) <= piece.error + 1e-40


@pytest.mark.parametrize("condition", [x**2 > 2, x > sqrt(2), log(x + 1) > log(1 + sqrt(2))])
def test_a_jump_at_an_irrational_point_lies_in_a_tiny_cell(condition):
    before, cell, after = read_function(Piecewise((1, condition), (0, True)), span(0, 2))
    assert (before.polynomial, before.error, after.polynomial, after.error) == (0, 0, 1, 0)
    assert (cell.polynomial, cell.error) == (polynomial([0.5]), 0.5)
    assert cell.span.low**2 < 2 < cell.span.high**2
    assert cell.span.high - cell.span.low < 1e-13


@pytest.mark.parametrize(
    "f", [exp(3 * x), log(x), sqrt(x), x**-3, sin(4 * x), cos(x**2), atan(x), tanh(x), x**x]
)
def test_remainders_hold_where_series_are_cut_short(f, monkeypatch):
    monkeypatch.setattr(enclosures, "_TERMS", 3)
    rng, truth = random.Random(0), precise(f)
    for _ in range(4):
        middle = Fraction(rng.randint(50, 200), 100)
        radius = middle * Fraction(rng.randint(5, 60), 100)
        p, error = enclosures.taylor_model(formula_of(f), middle - radius, middle + radius)
        assert p.degree() > 0 or f == x**-3
        for t in -1, 0, 1:
            assert abs(value_at(p, t) - truth(middle + t * radius)) <= error


@pytest.mark.parametrize(
    "f", [x * log(x), sqrt(x) * log(x / 9) ** 2, x**2 * log(x**3 + x**2), x**x]
)
def test_ranges_hold_next_to_the_zero_of_a_logarithm(f):
    width, truth = Fraction(1, 100), precise(f)
    low, high = value_range(formula_of(f), Fraction(0), width)
    assert all(low <= truth(width * Fraction(4, 5) ** k) <= high for k in range(40))


@pytest.mark.parametrize(
    ("f", "support", "message"),
    [
        ("x**2", UNIT, "SymPy expression"),
        (math.exp, UNIT, "SymPy expression"),
        (sympy.Lambda(x, x), UNIT, "SymPy expression"),
        (x * sympy.Symbol("y"), UNIT, "one symbol, and it has x, y"),
        (sympy.gamma(x), UNIT, "cannot bound gamma"),
        (1 / (x - THIRD), UNIT, "near 0.333333"),
        (1 / (x**2 - 2), span(0, 2), "near 1.41421"),
        (tan(x), span(0, 2), "near 1.5708"),
        (log(x), UNIT, "near 0"),
        (log(x) / x, UNIT, "near 0"),
        (sqrt(x), WIDE, "near -3"),
        (exp(exp(x)), span(0, 100), "too large"),
        (Piecewise((x, x < 1)), UNIT, "near 1"),
        (Piecewise((x, x < 1)), LINE, "not a finite real number"),
        (sympy.I * x, UNIT, "undefined"),
        (math.nan, UNIT, "undefined"),
        (exp(-x), Span(Fraction(0), math.inf), "unbounded"),
        (pi * x, LINE, "only the constant term"),
        ((x + 1) ** 10**9, UNIT, "limit of 64"),
        ((x**9 + 1) ** 9, UNIT, "limit of 64"),
        (sign(sin(10**4 * x)), UNIT, "changes too often"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(f, support, message):
    with pytest.raises(InputError, match=message):
        read_function(f, support)
