"""Rounding to the safe side, in floats and in print."""

import math
import re
from collections.abc import Callable
from decimal import (
    MAX_EMAX,
    MIN_EMIN,
    ROUND_CEILING,
    ROUND_FLOOR,
    ROUND_HALF_EVEN,
    Context,
    Decimal,
    localcontext,
)
from fractions import Fraction
from typing import Literal, Self

Direction = Literal["up", "down", "nearest"]

_MODES = {"up": ROUND_CEILING, "down": ROUND_FLOOR, "nearest": ROUND_HALF_EVEN}
_ALL_DIGITS = 17


def decimal_context(side: Direction, digits: int) -> Context:
    """Decimal arithmetic that rounds to `side` and practically never overflows."""
    return Context(prec=digits, rounding=_MODES[side], Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


class Rounded(float):
    """A float on a known side of the true value. So are the digits that it prints.

    `decimal` holds the figure on the same side with a far wider range, so a value that
    overflows to `inf` or underflows to 0 can still be read.
    """

    decimal: Decimal
    side: Direction

    def __new__(cls, decimal: Decimal, side: Direction) -> Self:
        value = float(decimal)
        if side == "up":
            while min(Decimal.from_float(value), Decimal(repr(value))) < decimal:
                value = math.nextafter(value, math.inf)
        elif side == "down":
            while max(Decimal.from_float(value), Decimal(repr(value))) > decimal:
                value = math.nextafter(value, -math.inf)
        rounded = super().__new__(cls, value)
        rounded.decimal, rounded.side = decimal, side
        return rounded

    def __format__(self, spec: str) -> str:
        style = re.search(r"(\.\d+)?([eEfFgG%])$|(\.\d+)$", spec)
        if style is None or not math.isfinite(self):
            return super().__format__(spec)
        precision, kind = style[1] or style[3] or ".6", style[2] or "g"
        with localcontext(decimal_context(self.side, 28)):
            digits = format(self.decimal, precision + kind).replace("%", "e-2")
        return format(float(digits), spec)

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Decimal, Direction]]:
        return type(self), (self.decimal, self.side)


def rounded_fraction(value: Fraction, side: Direction) -> Rounded:
    return Rounded(decimal_context(side, 40).divide(value.numerator, value.denominator), side)


def figure(value: float, side: Direction | None = None, digits: int = 7) -> str:
    """`value` in at most `digits` significant digits. A `Rounded` keeps its side by default.

    >>> figure(0.014740110, "up", 4), figure(2.3323e-5, "down", 2), figure(6.3e9)
    ('0.01475', '2.3e-5', '6.3e9')
    """
    if isinstance(value, Rounded):
        decimal, side = value.decimal, side or value.side
    else:
        decimal = Decimal(value if isinstance(value, int) else repr(float(value)))
    decimal = decimal_context(side or "nearest", digits).normalize(decimal)
    if not decimal.is_finite():
        return str(float(decimal))
    if -4 <= decimal.adjusted() < 7:
        return f"{decimal:f}"
    return f"{decimal:e}".replace("e+", "e")


def count_or_figure(value: float, side: Direction) -> str:
    """A whole number in full while it is readable, and anything else as a `figure`."""
    return f"{value:,}" if isinstance(value, int) and value < 10**15 else figure(value, side)


def in_full(value: float) -> str:
    """A number that the user chose, unrounded."""
    return figure(value, digits=_ALL_DIGITS)


def beside(value: float, side: Direction | None, other: float | None, digits: int = 3) -> str:
    """`value` in enough digits to stay on its own side of `other`.

    >>> beside(0.24912, "up", None), beside(0.24912, "up", 0.2495)
    ('0.25', '0.2492')
    """
    for count in range(digits, _ALL_DIGITS):
        text = figure(value, side, count)
        shown = float(text)
        if other is None or (shown < other, shown > other) == (value < other, value > other):
            return text
    return in_full(value)


def confidence(delta: float) -> str:
    """1 - delta as a percentage, rounded down.

    >>> confidence(0.05), confidence(1e-6), confidence(1 / 3)
    ('95%', '99.9999%', '66.66%')
    """
    size = Decimal(repr(delta))
    context = decimal_context("down", 3 - size.adjusted())
    return f"{context.normalize(context.subtract(1, size).scaleb(2)):f}%"
