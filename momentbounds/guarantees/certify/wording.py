"""Figures and names as a certificate shows them: short, and never on the unsafe side."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from momentbounds.core.render import printable
from momentbounds.core.rounding import Side, decimal_context, figure

if TYPE_CHECKING:
    from momentbounds.guarantees.certify.result import Certificate

_ALL_DIGITS = 17


def given(value: float) -> str:
    """A number that the user chose, unrounded."""
    return figure(value, digits=_ALL_DIGITS)


def confidence(delta: float) -> str:
    """1 - delta as a percentage, rounded down.

    >>> confidence(0.05), confidence(1e-6), confidence(1 / 3)
    ('95%', '99.9999%', '66.66%')
    """
    size = Decimal(repr(delta))
    context = decimal_context("down", 3 - size.adjusted())
    return f"{context.normalize(context.subtract(1, size).scaleb(2)):f}%"


def risk(result: "Certificate", value: float, side: Side = "nearest") -> str:
    low, high = result.loss_range
    # A range far from zero needs more digits to show the same detail.
    digits = 3 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    text = beside(value, side, result.tolerance, digits)
    return given(high) if float(text) > high else text


def beside(value: float, side: Side, other: float | None, digits: int = 3) -> str:
    """`value` in enough digits to stay on its own side of `other`.

    >>> beside(0.24912, "up", None), beside(0.24912, "up", 0.2495)
    ('0.25', '0.2492')
    """
    for count in range(digits, _ALL_DIGITS):
        text = figure(value, side, count)
        shown = float(text)
        if other is None or (shown < other, shown > other) == (value < other, value > other):
            return text
    return given(value)


def short_name(name: str, width: int = 24) -> str:
    """`name` on one line. Long names often differ only at their ends, so the middle goes."""
    name, half = printable(name).replace("\n", " "), (width - 3) // 2
    return name if len(name) <= width else f"{name[:half]}...{name[-half:]}"


def listed(items: Sequence[str], width: int) -> str:
    """As many items as fit in `width` characters, at least one, and a count of the others."""
    text = ", ".join(items)
    if len(text) <= width or len(items) == 1:
        return text
    count = 1
    while len(f"{', '.join(items[: count + 1])} and {len(items) - count - 1} more") <= width:
        count += 1
    return f"{', '.join(items[:count])} and {len(items) - count} more"
