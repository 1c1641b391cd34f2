"""What is known of one variable: its support, and a range for the mean of m polynomials."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import takewhile
from operator import mul
from typing import Self

from momentbounds.brackets.orthogonal import Recurrence, recurrences
from momentbounds.brackets.pieces import Position, Span
from momentbounds.brackets.polynomials import Polynomial, over_one_denominator, scaled, substituted


@dataclass(frozen=True)
class Knowledge:
    """V lies in `support`, and the mean of `features[j]` is within `radii[j]` of `values[j]`.

    The features have the degrees 1..m.
    """

    features: tuple[Polynomial, ...]
    values: tuple[Fraction, ...]
    radii: tuple[Fraction, ...]
    support: Span

    @property
    def m(self) -> int:
        return len(self.features)

    def first(self, m: int) -> Self:
        return replace(
            self, features=self.features[:m], values=self.values[:m], radii=self.radii[:m]
        )

    def multipliers(self, r: Polynomial) -> list[Fraction]:
        """r, of degree at most m, as a constant and a multiple of each feature."""
        terms = [*r, *[Fraction(0)] * (self.m + 1 - len(r))]
        for degree in range(len(r) - 1, 0, -1):
            feature = self.features[degree - 1]
            terms[degree] /= feature[degree]
            for j, c in enumerate(feature[:-1]):
                if c:
                    terms[j] -= terms[degree] * c
        return terms

    def mean_upper(self, r: Polynomial) -> Fraction:
        """The greatest mean of r that the ranges allow."""
        if self.exact_orders == self.m >= len(r) - 1:
            (terms, divisor), (powers, unit) = over_one_denominator(r), self._integer_powers
            return Fraction(sum(map(mul, terms, powers)), divisor * unit)
        constant, *multipliers = self.multipliers(r)
        ranges = zip(multipliers, self.values, self.radii, strict=True)
        return sum((y * value + abs(y) * radius for y, value, radius in ranges if y), constant)

    @cached_property
    def powers(self) -> list[Fraction]:
        """The raw moments of order 0..m at the middle of the ranges."""
        powers = [Fraction(1)]
        for feature, value in zip(self.features, self.values, strict=True):
            lower = sum(c * power for c, power in zip(feature, powers, strict=False) if c)
            powers.append((value - lower) / feature[-1])
        return powers

    @cached_property
    def _integer_powers(self) -> tuple[list[int], int]:
        return over_one_denominator(self.powers)

    @cached_property
    def recurrences(self) -> list[Recurrence]:
        return recurrences(self.powers, self.support)

    @cached_property
    def obstacle(self) -> Recurrence | None:
        """The first norm that is not positive at the middle of the ranges."""
        if not isinstance(self, Standard) and self.standard.obstacle is None:
            return None  # The searches need those norms anyway, and their signs are the same.
        stopped = (each for each in self.recurrences if each.norms[-1] <= 0)
        return min(stopped, key=lambda each: (each.order, each.norms[-1]), default=None)

    @cached_property
    def exact_orders(self) -> int:
        """How many of the first moments are known exactly."""
        return len(list(takewhile(lambda radius: not radius, self.radii)))

    @cached_property
    def atoms(self) -> list[Span] | None:
        """Where all mass lies, if exact moments on the edge of the moment space decide that."""
        edge = self.obstacle if self.exact_orders else None
        if edge is None or edge.norms[-1] or edge.order > self.exact_orders:
            return None
        return edge.roots()

    @cached_property
    def standard(self) -> "Standard":
        """The same in a variable with a mean near 0 and a spread near 1, for the searches."""
        low, high = self.support.low, self.support.high
        finite = [end for end in (low, high) if isinstance(end, Fraction)] or [Fraction(0)]
        mean = Fraction(min(max(self.powers[1], low), high)) if self.m else finite[0]
        square = max((end - mean) ** 2 for end in finite)
        if self.m > 1 and (variance := self.mean_upper((mean**2, -2 * mean, Fraction(1)))) > 0:
            square = min(square, variance) if self.support.bounded else variance
        bits = square.numerator.bit_length() - square.denominator.bit_length()
        scale = Fraction(2) ** (bits // 2)
        centre = round(16 * mean / scale) * scale / 16
        features = [substituted(feature, centre, scale) for feature in self.features]
        return Standard(
            tuple(scaled(feature, 1 / feature[-1]) for feature in features),
            tuple(value / f[-1] for value, f in zip(self.values, features, strict=True)),
            tuple(radius / abs(f[-1]) for radius, f in zip(self.radii, features, strict=True)),
            Span(_moved(low, centre, scale), _moved(high, centre, scale)),
            centre,
            scale,
        )


@dataclass(frozen=True)
class Standard(Knowledge):
    """Knowledge of t = (V - centre) / scale, with features whose leading coefficient is 1."""

    centre: Fraction
    scale: Fraction

    def position(self, v: Position) -> Position:
        return _moved(v, self.centre, self.scale)


def _moved(v: Position, centre: Fraction, scale: Fraction) -> Position:
    return (v - centre) / scale if isinstance(v, Fraction) else v
