"""Moments on an unbounded support, taken without rounding to a variable of unit size."""

from fractions import Fraction
from math import comb, inf, log2
from typing import Any, NamedTuple

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.maxent.constraints import Constraints
from momentbounds.maxent.dual import Target
from momentbounds.moments.bases import capped_float, exact_number, plain_float
from momentbounds.numeric.floats import Floats

_ROUNDING = 2.0**-51  # a moment that was computed in floats carries a few roundings


class Reach(NamedTuple):
    """A half-line from `end` in the `direction` 1 or -1, or the line if there is no end."""

    end: Fraction | None
    direction: int = 1

    @property
    def support(self) -> tuple[float, float]:
        if self.end is None:
            return -inf, inf
        return (float(self.end), inf) if self.direction > 0 else (-inf, float(self.end))


def unbounded_support(support: Any) -> Reach | None:
    """The support if it has an infinite end. Anything else is left to be read as an interval."""
    if isinstance(support, str) or not hasattr(support, "__len__") or len(support) != 2:
        return None
    support = list(support)  # A Series is indexed by label.
    low, high = map(_infinite_side, support)
    if not (low or high):
        return None
    if low > 0 or high < 0:
        raise InputError(f"`support=` needs low < high, got {support[0]} and {support[1]}")
    if low and high:
        return Reach(None)
    end = exact_number(support[1 if low else 0], "an end of `support=`")
    if abs(end) > 1e300:
        raise InputError("a finite end of `support=` must lie within 1e300; rescale")
    return Reach(end, low or high)


def _infinite_side(end: Any) -> int:
    try:
        value = float(end)
    except (OverflowError, TypeError, ValueError):
        return 0
    return (value == inf) - (value == -inf)


class Standardised:
    """The constraints in z = (x - centre) / scale, where a half-line runs to the right.

    Row i of `rows` is a polynomial in z with a positive leading coefficient, of the degree of
    the i-th order. It mixes the given powers up to that one, so the first rows of `target` state
    the first constraints. For the orders 1 to m, the rows are multiples of the powers of z.
    `rounding` is how far rounding to floats may have moved each row's mean. If `cramped`, some
    moment leaves no room for any spread.
    """

    def __init__(self, given: Constraints, reach: Reach) -> None:
        self.given, self.reach, self.orders = given, reach, given.orders
        self.centre, size, self.cramped = _location(given, reach)
        self.scale = reach.direction * size
        centre, scale = Fraction(self.centre), Fraction(self.scale)
        self.ends = -inf if reach.end is None else capped_float((reach.end - centre) / scale), inf
        self._shift = (centre - given.origin) / scale
        self._units = [scale**order for order in self.orders]
        values = [mean / unit for mean, unit in zip(given.power_means, self._units, strict=True)]
        rows, mixes, means = _reduced(self.orders, self._shift, values)
        self.exact_means = means
        errors = [capped_float(e / abs(u)) for e, u in zip(given.errors, self._units, strict=True)]
        centres, spread = np.array(list(map(capped_float, means))), mixes * errors
        sizes = np.maximum.accumulate(np.maximum(np.abs(centres) - np.abs(spread).sum(axis=1), 1))
        self.rows, self._mixes = rows / sizes[:, None], mixes / sizes[:, None]
        self._centres, self._spread = centres / sizes, spread / sizes[:, None]
        blur = np.abs(self._mixes) @ [abs(capped_float(value)) for value in values]
        self.rounding = _ROUNDING * given.from_floats * blur

    def first(self, count: int) -> tuple[Floats, Target]:
        """The basis and the target of the first constraints."""
        spread = self._spread[:count, :count]
        loose = spread.diagonal() > 0
        target = Target(self._centres[:count], spread[:, loose] if loose.any() else None)
        return self.rows[:count, : self.orders[count - 1]], target

    def misses(self, means: Floats) -> Floats:
        """How far each row's mean lies above what its error allows, given those before it."""
        misses = means - self._centres
        for i in self._spread.diagonal().nonzero()[0]:
            room = self._spread[i, i]
            misses -= self._spread[:, i] * (np.clip(misses[i], -room, room) / room)
        return np.asarray(misses)

    def as_given(self, means: Floats) -> list[float]:
        """The moments, in the given basis, of a density whose rows have these means."""
        changes = means - self._centres
        for i in range(len(changes)):
            changes[i] = (changes[i] - self._mixes[i, :i] @ changes[:i]) / self._mixes[i, i]
        moved = zip(self.given.values, changes.tolist(), self._units, strict=True)
        return [plain_float(value + Fraction(change) * unit) for value, change, unit in moved]


def _reduced(
    orders: tuple[int, ...], shift: Fraction, values: list[Fraction]
) -> tuple[Floats, Floats, list[Fraction]]:
    """Polynomials in z that span the powers of z + shift, their mixes of those, and their means.

    Far from 0 the powers are nearly parallel, so the elimination is exact.
    """
    count, top = len(orders), orders[-1]
    if count == top:
        means, factor = [Fraction(1), *values], -capped_float(shift)
        for start in range(1, top + 1 if shift else 0):
            for j in range(top, start - 1, -1):
                means[j] -= shift * means[j - 1]
        powers = [
            capped_float((-shift) ** j) if abs(factor) > 1e4 else factor**j for j in range(top)
        ]
        mixes = [[comb(k, i) * powers[abs(k - i)] for i in orders] for k in orders]
        return np.eye(top), np.array(mixes), means[1:]
    done: list[tuple[int, list[Fraction]]] = []
    for i, (order, value) in enumerate(zip(orders, values, strict=True)):
        row = [comb(order, j) * shift ** max(order - j, 0) for j in range(1, top + 1)]
        row += [*(Fraction(i == k) for k in range(count)), value - shift**order]
        for pivot, other in done:
            if share := row[pivot] / other[pivot]:
                row = [a - share * b if b else a for a, b in zip(row, other, strict=True)]
        pivot = max(range(top), key=lambda j: abs(row[j]))
        done.append((pivot, [a / abs(row[pivot]) for a in row]))
    table = np.array([list(map(capped_float, row)) for _, row in done])
    return table[:, :top], table[:, top:-1], [row[-1] for _, row in done]


def _location(given: Constraints, reach: Reach) -> tuple[float, float, bool]:
    """A centre, a power of two near the widest spread that the moments allow, and whether it is 0.

    The fit does not depend on them; they only keep its numbers of moderate size.
    """
    side, origin = reach.direction, given.origin
    end = None if reach.end is None else side * (reach.end - origin)
    means = [mean * side**k for k, mean in zip(given.orders, given.power_means, strict=True)]
    has_mean, point = given.orders[0] == 1, Fraction(0)
    if has_mean:
        point = min(max(point, means[0] - given.errors[0]), means[0] + given.errors[0])
    point = point if end is None else max(point, end)
    spreads, cramped = [], False
    for order, mean, error in zip(given.orders, means, given.errors, strict=True):
        if order % 2 and end is None:
            continue
        start, first = point, 2 if has_mean else 1
        if end is not None and order % 2 and (order == 1 or end < 0):
            start, first = end, 1
        if (excess := mean + error - start**order) > 0:
            room, size = _log2(excess), _log2(abs(start)) if start else 0.0
            powers = range(first if start else order, order + 1)
            spreads.append(
                min((room - log2(comb(order, i)) - (order - i) * size) / i for i in powers)
            )
        cramped |= excess <= 0
        if order == 2 and has_mean and not any(given.errors):
            break
    centre, exponent = plain_float(origin + side * point), round(min(spreads, default=0))
    if abs(centre) > 1e300 or abs(exponent) > 1000:
        raise InputError("these moments describe sizes beyond the range of floats; rescale them")
    return centre, 2.0**exponent, cramped


def _log2(value: Fraction) -> float:
    return log2(value.numerator) - log2(value.denominator)
