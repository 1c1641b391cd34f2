"""The Chebyshev-Markov-Stieltjes inequalities: limits of a CDF without a linear program.

Among the distributions with given moments, one with an atom at t and as few others as possible has
both the most mass up to t and the least mass below t. Floats find its atoms. Take the polynomial
that is 1 at the atoms on one side of t and at t, 0 at the others, and flat at each atom but t and
the ends of the support. By Rolle's theorem it has no other turning point, so it lies above the
step, however wrong the atoms are. Its mean is then bounded in integers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from operator import mul

import numpy as np

from momentbounds.brackets.knowledge import Standard
from momentbounds.brackets.orthogonal import Recurrence
from momentbounds.brackets.polynomials import monomial, scaled
from momentbounds.numeric.floats import Floats

_NODE_UNIT = 1 << 40
_BITS = 80  # of a mean, after the point
_LARGEST = 10**8  # Further out, and with larger moments, floats lose the atoms.


@dataclass(frozen=True)
class Rule:
    """The distribution with an atom at `t`, at each of `free` and at each of `ends`."""

    t: Fraction
    free: list[float]
    ends: tuple[Fraction, ...]
    masses: list[float]

    @property
    def points(self) -> list[float]:
        return [float(self.t), *self.free, *map(float, self.ends)]

    def mass(self, direction: int) -> float:
        """The mass at t and beyond it: to the left for -1, to the right for 1."""
        t = float(self.t)
        pairs = zip(self.points, self.masses, strict=True)
        return sum(mass for point, mass in pairs if (point - t) * direction >= 0)


class Canonical:
    """The rules for the middle of the moments' ranges. Their bounds hold over the whole ranges."""

    def __init__(self, knowledge: Standard) -> None:
        self._knowledge = knowledge

    def rules(self, points: Sequence[Fraction]) -> list[Rule | None]:
        """The rule through each point, or None where floats find none."""
        known = self._knowledge
        found: list[Rule | None] = [None] * len(points)
        if known.obstacle is not None or max(map(abs, known.powers)) > _LARGEST**4:
            return found
        low, high = known.support.low, known.support.high
        inner = [low < t < high and abs(t) < _LARGEST for t in points]
        ts = np.array([float(t) if ok else np.nan for t, ok in zip(points, inner, strict=True)])
        for recurrence in known.recurrences:
            if all(found):
                break
            if recurrence.order == known.m and all(abs(e) < _LARGEST for e in recurrence.ends):
                with np.errstate(all="ignore"):
                    free, masses = _radau_rules(recurrence, ts, float(known.powers[1]))
                inside = (free > float(max(low, -1e30))) & (free < float(min(high, 1e30)))
                usable = inside.all(axis=1) & (masses > -1e-13).all(axis=1)
                for i in np.flatnonzero(usable).tolist():
                    found[i] = found[i] or Rule(
                        points[i], free[i].tolist(), recurrence.ends, masses[i].tolist()
                    )
        return found

    def majorant(self, rule: Rule, direction: int) -> tuple[list[int], int] | None:
        """The polynomial above the indicator of t and all beyond it: coefficients, and a divisor.

        They are rounded, which changes its mean by less than 2^-80. It is None if atoms collide.
        """
        support, m = self._knowledge.support, self._knowledge.m
        unit = math.lcm(_NODE_UNIT, rule.t.denominator, *(end.denominator for end in rule.ends))
        t, *ends = (x.numerator * (unit // x.denominator) for x in (rule.t, *rule.ends))
        free = [round(z * _NODE_UNIT) * (unit // _NODE_UNIT) for z in rule.free]
        if len({t, *ends, *free}) < len(rule.masses):
            return None
        if (
            free
            and not support.low
            < Fraction(min(free), unit)
            <= Fraction(max(free), unit)
            < support.high
        ):
            return None
        nodes = sorted([t, *ends, *free, *free])
        # Floor division leaves each divided difference within 2^(m+1), and the mean of the
        # product that it multiplies is at most the largest moment times (unit + largest node)^m.
        reach = (unit + max(-nodes[0], nodes[-1])).bit_length()
        one = 1 << (_BITS + m + 1 + ((m + 1) * self._largest_moment).bit_length() + m * reach)
        column = [one if (z - t) * direction >= 0 else 0 for z in nodes]
        differences = [column[0]]
        for k in range(1, len(nodes)):
            steps = zip(pairwise(column), nodes, nodes[k:], strict=False)
            column = [(b - a) // (right - left) if a != b else 0 for (a, b), left, right in steps]
            differences.append(column[0])
        terms = [differences.pop()]
        for z in nodes[-2::-1]:
            terms = [
                a - z * b for a, b in zip([differences.pop(), *terms], [*terms, 0], strict=True)
            ]
        return [c * unit**j for j, c in enumerate(terms)], one

    def mass_upper(self, rule: Rule, direction: int) -> Fraction | None:
        """A proved limit of the probability of t and all beyond it."""
        if (majorant := self.majorant(rule, direction)) is None:
            return None
        (terms, one), (rows, divisor) = majorant, self._mean_rows
        middle, *spreads = (sum(map(mul, row, terms)) for row in rows)
        total = (middle + sum(map(abs, spreads))) << _BITS
        return Fraction(total // (divisor * one) + 2, 1 << _BITS)

    @cached_property
    def _largest_moment(self) -> int:
        known = self._knowledge
        if not any(known.radii):
            return math.ceil(max(map(abs, known.powers)))
        powers = (scaled(monomial(j), sign) for j in range(known.m + 1) for sign in (1, -1))
        return math.ceil(max(map(known.mean_upper, powers)))

    @cached_property
    def _mean_rows(self) -> tuple[list[list[int]], int]:
        """`Knowledge.mean_upper` in integers: a row for the middle, and one for each radius."""
        known = self._knowledge
        columns = [known.multipliers(monomial(j)) for j in range(known.m + 1)]
        rows = [known.powers]
        rows += [[r * column[j] for column in columns] for j, r in enumerate(known.radii, 1) if r]
        divisor = math.lcm(*(c.denominator for row in rows for c in row))
        return [[int(c * divisor) for c in row] for row in rows], divisor


def _radau_rules(recurrence: Recurrence, ts: Floats, mean: float) -> tuple[Floats, Floats]:
    """For each t, the free atoms, and the masses in the order of `Rule`. NaN marks a failure."""
    centres = [float(c) for c in recurrence.centres]
    links = [math.sqrt(b / a) for a, b in pairwise(recurrence.norms)]
    n, last = len(centres), np.zeros(len(ts))
    for centre, link in zip(centres, links, strict=True):
        last = link**2 / (ts - centre - last)
    usable = np.isfinite(ts - last)
    jacobi = np.tile(np.diag([*centres, 0.0]) + np.diag(links, -1), (len(ts), 1, 1))
    jacobi[:, n, n] = np.where(usable, ts - last, 0)
    nodes = np.linalg.eigvalsh(jacobi)
    nodes = np.take_along_axis(nodes, np.argsort(np.abs(nodes - ts[:, None]), axis=1), axis=1)
    nodes[:, 0] = np.where(usable, ts, np.nan)
    # Christoffel's sum keeps the digits of tiny masses, which eigenvectors lose.
    before, q, total = 0 * nodes, 1 + 0 * nodes, 1 + 0 * nodes
    for centre, link, previous in zip(centres, links, [0.0, *links], strict=False):
        before, q = q, ((nodes - centre) * q - previous * before) / link
        total += q**2
    ends = [float(end) for end in recurrence.ends]
    masses = float(recurrence.norms[0]) / total / math.prod(np.abs(nodes - end) for end in ends)
    rest = [1 - masses.sum(axis=1)][: len(ends)]
    if len(ends) == 2:
        top = (mean - (masses * nodes).sum(axis=1) - rest[0] * ends[0]) / (ends[1] - ends[0])
        rest = [rest[0] - top, top]
    return nodes[:, 1:], np.column_stack([masses, *rest])
