"""Moment constraints on one variable, and the orthogonal polynomials that they determine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, takewhile
from operator import mul
from typing import Self

import sympy

from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Polynomial,
    Position,
    Span,
    add,
    multiply,
    over_one_denominator,
    scaled,
    substituted,
)

# Orthogonal polynomials from exact moments, and what their norms say of the moments.
#
# For a weight w that is a product of distances from the ends of the support, let q_k be orthogonal
# under w times the distribution. The norm E w q_k^2 is never negative. If it is 0, all mass lies at
# the roots of w q_k. If all norms are positive, many distributions have the moments.


_ROOT_WIDTH = sympy.Rational(1, 2**200)


@dataclass(frozen=True)
class Recurrence:
    """q_(k+1) = (x - centres[k]) q_k - norms[k] / norms[k-1] q_(k-1), up to the first norm <= 0."""

    weight: str  # its name on [0, 1]
    ends: tuple[Fraction, ...]  # its roots
    centres: tuple[Fraction, ...]
    norms: tuple[Fraction, ...]

    @property
    def order(self) -> int:
        """The highest moment in the last norm."""
        return len(self.ends) + 2 * (len(self.norms) - 1)

    def vanishing(self) -> Polynomial:
        """w q for the last q, up to its sign."""
        before, q = ZERO, ONE
        for k in range(len(self.norms) - 1):
            step = multiply((-self.centres[k], Fraction(1)), q)
            before, q = (
                q,
                add(step, scaled(before, -self.norms[k] / self.norms[k - 1]) if k else ZERO),
            )
        for end in self.ends:
            q = multiply((-end, Fraction(1)), q)
        return q

    def roots(self) -> list[Span]:
        """Where w q vanishes: a point for a rational root, and a tiny span for any other."""
        spans = []
        narrowness = min([Fraction(1), *(b / a for a, b in pairwise(self.norms) if b)])
        product = sympy.Poly(self.vanishing()[::-1], sympy.Dummy(), domain=sympy.QQ)
        for factor, _ in product.factor_list()[1]:
            if factor.degree() == 1:
                cells = [(root, root) for root in factor.ground_roots()]
            else:
                cells = factor.intervals(eps=_ROOT_WIDTH * narrowness, sqf=True, fast=True)
            spans += [Span(Fraction(a.p, a.q), Fraction(b.p, b.q)) for a, b in cells]
        return sorted(spans, key=lambda span: span.low)


def recurrences(powers: Sequence[Fraction], support: Span) -> list[Recurrence]:
    """One for each weight that the support has, from the raw moments of order 0..m."""
    weighted: list[tuple[str, tuple[Fraction, ...], Sequence[Fraction]]] = [("1", (), powers)]
    for name, end, sign in (("x", support.low, 1), ("1-x", support.high, -1)):
        if isinstance(end, Fraction):
            weighted += [
                (
                    "x(1-x)" if ends else name,
                    (*ends, end),
                    [sign * (row[j + 1] - end * row[j]) for j in range(len(row) - 1)],
                )
                for _, ends, row in weighted
            ]
    return [_chebyshev_algorithm(name, ends, row) for name, ends, row in weighted if row]


def _chebyshev_algorithm(
    name: str, ends: tuple[Fraction, ...], row: Sequence[Fraction]
) -> Recurrence:
    centres: list[Fraction] = []
    norms = [row[0]]
    before: Sequence[Fraction] = [Fraction(1), *ZERO * len(row)]
    while row[0] > 0 and len(row) > 2:
        centre, ratio = row[1] / row[0] - before[1] / before[0], row[0] / before[0]
        centres.append(centre)
        following = [row[j] - centre * row[j - 1] - ratio * before[j] for j in range(2, len(row))]
        before, row = row, following
        norms.append(row[0])
    return Recurrence(name, ends, tuple(centres), tuple(norms))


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
