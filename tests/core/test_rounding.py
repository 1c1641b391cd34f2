import math
import pickle
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from momentbounds.core.rounding import Rounded, figure


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(-(10**25), 10**25), st.integers(-340, 270))
def test_floats_their_repr_and_printed_figures_stay_on_their_side(mantissa, exponent):
    exact = Decimal(f"{mantissa}e{exponent}")
    up, down = Rounded(exact, "up"), Rounded(exact, "down")
    for read in (Fraction, lambda x: Fraction(repr(x)), lambda x: Fraction(figure(x, digits=3))):
        assert read(down) <= Fraction(exact) <= read(up)
    assert up - down <= 4 * math.ulp(up)


def test_a_figure_beyond_floats_stays_readable_and_safe():
    huge, tiny = Decimal("1.23456789e400"), Decimal("1.23456789e-400")
    assert Rounded(huge, "up") == math.inf
    assert Rounded(huge, "down") < math.inf
    assert Rounded(tiny, "down") == 0 < Rounded(tiny, "up")
    assert figure(pickle.loads(pickle.dumps(Rounded(huge, "up"))), digits=3) == "1.24e400"


@pytest.mark.parametrize(
    ("value", "side", "text"),
    [
        (0.1, "up", "0.1"),
        (1 / 3, "up", "0.3333334"),
        (-1 / 3, "up", "-0.3333333"),
        (0.0, None, "0"),
    ],
)
def test_figures(value, side, text):
    assert figure(value, side) == text


@pytest.mark.parametrize(
    ("spec", "up", "down"),
    [
        (".3f", "0.092", "0.091"),
        (">7.1%", "   9.2%", "   9.1%"),
        (".1e", "9.2e-02", "9.1e-02"),
        (".2g", "0.092", "0.091"),
        (".2", "0.092", "0.091"),
        (".4f", "0.0912", "0.0912"),
    ],
)
def test_formats_keep_the_safe_side(spec, up, down):
    assert [format(Rounded(Decimal("0.0912"), side), spec) for side in ("up", "down")] == [up, down]
