"""Moment constraints on one variable: its support, and a range for the mean of m polynomials."""

import math
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, repeat, takewhile
from operator import mul
from typing import Any, Self

from flint import arb, arb_mat, arb_poly, ctx, fmpq, fmpq_mat

from momentbounds.brackets.piecewise import (
    ONE,
    Polynomial,
    Span,
    binary_size,
    polynomial,
    real_roots,
    substituted,
)
from momentbounds.moments.known import Position, Support
from momentbounds.moments.orthogonal import (
    Recurrence,
    first_obstacle,
    recurrences,
    to_fmpq,
    to_fraction,
)

BITS = 384


@dataclass(frozen=True)
class Constraints:
    """V lies in `support`, and the mean of `features[j]` between `lower[j]` and `upper[j]`.

    The features have the degrees 1..m. A limit that is not known is infinite.
    """

    support: Span
    features: tuple[Polynomial, ...] = ()
    lower: tuple[Position, ...] = ()
    upper: tuple[Position, ...] = ()

    @property
    def m(self) -> int:
        return len(self.features)

    def first(self, m: int) -> Self:
        return replace(self, features=self.features[:m], lower=self.lower[:m], upper=self.upper[:m])

    @cached_property
    def limits(self) -> list[tuple[fmpq | None, fmpq | None]]:
        """`lower` and `upper` for FLINT, with None for infinity."""
        lower, upper = (
            [None if isinstance(limit, float) else to_fmpq(limit) for limit in side]
            for side in (self.lower, self.upper)
        )
        return list(zip(lower, upper, strict=True))

    @cached_property
    def exact_orders(self) -> int:
        """How many of the first moments are known exactly."""
        return len(
            list(takewhile(lambda ends: ends[0] is not None and ends[0] == ends[1], self.limits))
        )

    @property
    def is_complete(self) -> bool:
        """Whether every moment has both limits."""
        return len(self.powers) > self.m

    @cached_property
    def is_tight(self) -> bool:
        """Whether the ranges are so narrow that the middle of them nearly stands for all."""
        ranges = zip(self.lower, self.upper, strict=True)
        return self.is_complete and all((b - a) * 10**8 <= max(a, -a, 1) for a, b in ranges)

    @cached_property
    def _to_features(self) -> fmpq_mat:
        """The matrix that takes a polynomial's coefficients to its `multipliers`."""
        rows = [[feature[j] for feature in (ONE, *self.features)] for j in range(self.m + 1)]
        return fmpq_mat(rows).inv()

    def multipliers(self, r: Polynomial) -> list[fmpq]:
        """r, of degree at most m, as a constant and a multiple of each feature."""
        column = fmpq_mat(self.m + 1, 1, [r[j] for j in range(self.m + 1)])
        return list((self._to_features * column).entries())

    def mean_upper(self, r: Polynomial) -> Position:
        """The greatest mean of r that the ranges allow.

        With r = y_0 + sum of y_j f_j, it is y_0 + sum of y_j (upper_j if y_j > 0, else lower_j).
        """
        if r.degree() > self.m:
            return math.inf
        if r.degree() <= self.exact_orders:
            return to_fraction(sum(map(mul, r.coeffs(), self.powers), fmpq()))
        total, *multipliers = self.multipliers(r)
        for y, (low, high) in zip(multipliers, self.limits, strict=True):
            if (limit := high if y > 0 else low) is not None:
                total += y * limit
            elif y:
                return math.inf
        return to_fraction(total)

    @cached_property
    def mean_rows(self) -> arb_mat:
        """Times the coefficients: the mean at the middle, and what each range adds to it."""
        ranges = zip(self._to_features.tolist()[1:], self.lower, self.upper, strict=True)
        spreads = [[c * to_fmpq(b - a) / 2 for c in row] for row, a, b in ranges if a != b]
        with ctx.workprec(BITS):
            return arb_mat([self.powers, *spreads])

    @cached_property
    def _spread(self) -> arb_mat:
        """Times the `mean_rows`: a ball around every mean that the ranges allow."""
        return arb_mat([[1, *[arb(0, 1)] * (self.mean_rows.nrows() - 1)]])

    def mean_of_ball(self, r: arb_poly) -> arb:
        """At least `mean_upper`, and far quicker in ball arithmetic. The ranges must be finite."""
        column = r.coeffs()
        with ctx.workprec(BITS):
            means = self.mean_rows * arb_mat(self.m + 1, 1, column + [0] * (self.m - r.degree()))
            return arb((self._spread * means)[0, 0].upper())

    def __getstate__(self) -> dict[str, object]:
        """FLINT's matrices do not pickle, and all that is cached can be found again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def powers(self) -> list[fmpq]:
        """The raw moments from order 0 at the middle of the ranges, while these are finite."""
        powers = [fmpq(1)]
        for feature, (low, high) in zip(self.features, self.limits, strict=True):
            if low is None or high is None:
                break
            *lower_terms, leading = feature.coeffs()
            known = sum((c * p for c, p in zip(lower_terms, powers, strict=True) if c), fmpq())
            powers.append(((low + high) / 2 - known) / leading)
        return powers

    @cached_property
    def recurrences(self) -> list[Recurrence]:
        return recurrences(self.powers, Support(self.support.low, self.support.high))

    @cached_property
    def obstacle(self) -> Recurrence | None:
        """The first Hankel determinant that is not positive, or None inside the moment space."""
        if not isinstance(self, Standardised) and self.standard.obstacle is None:
            return None  # The searches need those norms anyway, and their signs are the same.
        return first_obstacle(self.recurrences)

    @cached_property
    def atoms(self) -> list[Span] | None:
        """Where all mass lies, if exact moments on the edge of the moment space decide that."""
        edge = self.obstacle if self.exact_orders else None
        if edge is None or edge.norms[-1] or edge.order > self.exact_orders:
            return None
        # The roots must be resolved far more finely than they lie apart, wherever they lie.
        gaps = [binary_size(to_fraction(b / a)) for a, b in pairwise(edge.norms) if b]
        places = [binary_size(to_fraction(centre)) for centre in edge.centres]
        return real_roots(edge.vanishing(), 220 + max(map(abs, [0, *gaps])) + max([0, *places]))

    @cached_property
    def centre_and_square(self) -> tuple[Fraction, Fraction]:
        """About the mean and the variance, or stand-ins for those that are not known."""
        low, high, ends = self.support.low, self.support.high, self.support.ends or [Fraction(0)]
        mean = (
            Fraction(min(max(to_fraction(self.powers[1]), low), high))
            if self.powers[1:]
            else ends[0]
        )
        square = max((end - mean) ** 2 for end in ends)
        if 0 < (variance := self.mean_upper(polynomial([-mean, 1]) ** 2)) < math.inf:
            square = Fraction(min(square, variance) if self.support.bounded else variance)
        return mean, square or Fraction(1)

    @cached_property
    def standard(self) -> "Standardised":
        """The same in a variable with a mean near 0 and a spread near 1, for the searches."""
        mean, square = self.centre_and_square
        scale = Fraction(2) ** (binary_size(square) // 2)
        centre = round(16 * mean / scale) * scale / 16
        features = [substituted(feature, centre, scale) for feature in self.features]
        leads = [feature.leading_coefficient() for feature in features]
        units = list(map(to_fraction, leads))
        lower = upper = tuple(map(_moved, self.lower, repeat(0), units))
        if self.lower != self.upper:
            upper = tuple(map(_moved, self.upper, repeat(0), units))
        low, high = (_moved(end, centre, scale) for end in (self.support.low, self.support.high))
        monic = tuple(feature / lead for feature, lead in zip(features, leads, strict=True))
        return Standardised(Span(low, high), monic, lower, upper, centre, scale)


@dataclass(frozen=True)
class Standardised(Constraints):
    """Constraints on t = (V - centre) / scale, with features whose leading coefficient is 1."""

    centre: Fraction = Fraction(0)
    scale: Fraction = Fraction(1)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """For what the searches prepare once for each class."""
        return {}

    def position(self, v: Position) -> Position:
        return _moved(v, self.centre, self.scale)


def _moved(v: Position, centre: Fraction | int, scale: Fraction) -> Position:
    return v if isinstance(v, float) else (v - centre if centre else v) / scale
