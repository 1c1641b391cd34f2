"""Orthogonal polynomials from exact moments, and whether any distribution has those moments.

For a weight w that is a product of distances from the ends of the support, let q_k be orthogonal
under w times the distribution. The norm E w q_k^2 is never negative. If it is 0, all mass lies at
the roots of w q_k. If all norms are positive, many distributions have the moments (Karlin and
Studden, Tchebycheff Systems, chapters IV and V).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb

from flint import fmpq, fmpq_poly

from momentbounds.moments.known import Support


def to_fmpq(x: Fraction | float) -> fmpq:
    """FLINT's fractions do not mix with Python's."""
    return fmpq(*x.as_integer_ratio())


def to_fraction(x: fmpq) -> Fraction:
    return Fraction(int(x.p), int(x.q))


def shifted_legendre(degree: int) -> list[int]:
    """The coefficients of P(2x - 1), with the constant term first."""
    return [(-1) ** (degree + i) * comb(degree, i) * comb(degree + i, i) for i in range(degree + 1)]


@dataclass(frozen=True)
class Recurrence:
    """q_(k+1) = (x - centres[k]) q_k - norms[k] / norms[k-1] q_(k-1), up to the first norm <= 0."""

    weight: str  # its name on [0, 1]
    ends: tuple[Fraction, ...]  # its roots
    centres: tuple[fmpq, ...]
    norms: tuple[fmpq, ...]

    @property
    def order(self) -> int:
        """The highest moment in the last norm."""
        return len(self.ends) + 2 * (len(self.norms) - 1)

    def polynomials(self) -> list[fmpq_poly]:
        """q_0, q_1, ..., one for each norm."""
        found = [fmpq_poly([0]), fmpq_poly([1])]
        for k, centre in enumerate(self.centres):
            ratio = self.norms[k] / self.norms[k - 1] if k else 0
            found.append(fmpq_poly([-centre, 1]) * found[-1] - ratio * found[-2])
        return found[1:]

    def vanishing(self) -> fmpq_poly:
        """w q for the last q, up to its sign."""
        q = self.polynomials()[-1]
        for end in self.ends:
            q *= fmpq_poly([-to_fmpq(end), 1])
        return q


def recurrences(powers: Sequence[fmpq], support: Support) -> list[Recurrence]:
    """One for each weight that the support has, from the raw moments of order 0..m."""
    weighted: list[tuple[str, tuple[Fraction, ...], Sequence[fmpq]]] = [("1", (), powers)]
    for name, end, sign in (("x", support.low, 1), ("1-x", support.high, -1)):
        if isinstance(end, Fraction):
            at = to_fmpq(end)
            weighted += [
                (
                    "x(1-x)" if ends else name,
                    (*ends, end),
                    [sign * (row[j + 1] - at * row[j]) for j in range(len(row) - 1)],
                )
                for _, ends, row in weighted
            ]
    return [_chebyshev_algorithm(name, ends, row) for name, ends, row in weighted if row]


def first_obstacle(found: Sequence[Recurrence]) -> Recurrence | None:
    """The first norm that is not positive: negative if impossible, and 0 if only atoms fit."""
    stopped = (each for each in found if each.norms[-1] <= 0)
    return min(stopped, key=lambda each: (each.order, each.norms[-1]), default=None)


def _chebyshev_algorithm(name: str, ends: tuple[Fraction, ...], row: Sequence[fmpq]) -> Recurrence:
    centres, norms = [], [row[0]]
    before: Sequence[fmpq] = [fmpq(1), *[fmpq(0)] * len(row)]
    while row[0] > 0 and len(row) > 2:
        centre, ratio = row[1] / row[0] - before[1] / before[0], row[0] / before[0]
        centres.append(centre)
        following = [row[j] - centre * row[j - 1] - ratio * before[j] for j in range(2, len(row))]
        before, row = row, following
        norms.append(row[0])
    return Recurrence(name, ends, tuple(centres), tuple(norms))


def why_impossible(order: int, weight: str) -> str:
    advice = "check the moments, `basis=` and `support=`"
    if order == 1:
        reason = "the mean lies outside the support"
    elif order == 2 and weight == "1":
        reason = "they imply a negative variance"
    elif order == 2:
        reason = "the variance exceeds (mean - low)(high - mean), the most the support allows"
    else:
        side = "small" if weight in ("1", "x") else "large"
        reason = f"moment {order} is too {side} for the moments before it"
        advice += ", or give more digits or `errors=`"
    return f"no distribution has these moments: {reason}; {advice}"


def why_degenerate(order: int, weight: str) -> str:
    if order == 1:
        return "only a point mass has these moments: the mean is an end of the support; widen it"
    if order == 2:
        reason = "the variance is 0" if weight == "1" else "all mass is at the ends of the support"
        return f"only point masses have these moments, no density: {reason}; check the moments"
    return (
        f"only point masses have these moments, no density: they fix at most {order // 2 + 1} "
        f"distinct values; use at most {order - 1} moments"
    )
