"""The prover behind every bracket, on polynomials whose least value is known by construction."""

import math
import random
from fractions import Fraction

import pytest

from momentbounds.brackets.piecewise import (
    LINE,
    Piece,
    Span,
    constant_above,
    multiply,
    point_not_above,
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
    return multiply(
        (root**2, -2 * root, Fraction(1)), (other**2 + 1, -2 * other, Fraction(1))
    ), root


@pytest.mark.parametrize("span", SPANS, ids=["interval", "right", "left", "line"])
@pytest.mark.parametrize("depth", [Fraction(1, 100), Fraction(1, 10**30)], ids=["deep", "shallow"])
def test_a_dip_between_the_ends_is_found_and_a_near_miss_is_proved(span, depth):
    for seed in range(10):
        polynomial, root = touching_zero(seed)
        assert point_not_above(polynomial, Piece(span, (-depth,))) is None
        fault = point_not_above(polynomial, Piece(span, (depth,)))
        assert fault is not None
        assert (fault - root) ** 2 <= depth


def test_a_constant_above_a_piece_covers_a_peak_between_the_ends():
    arch = (Fraction(0), Fraction(4), Fraction(-4))  # 0 at both ends, and 1 in the middle
    assert 1 <= constant_above((Piece(Span(Fraction(0), Fraction(1)), arch),)) < math.inf
    assert constant_above((Piece(Span(Fraction(0), math.inf), arch),)) >= 1
