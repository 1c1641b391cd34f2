"""Orthogonal polynomials from exact moments, and what their norms say of the moments.

For a weight w that is a product of distances from the ends of the support, let q_k be orthogonal
under w times the distribution. The norm E w q_k^2 is never negative. If it is 0, all mass lies at
the roots of w q_k. If all norms are positive, many distributions have the moments.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import sympy

from momentbounds.brackets.pieces import Span
from momentbounds.brackets.polynomials import ONE, ZERO, Polynomial, add, multiply, scaled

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
