"""For one variable: a proved polynomial above a function, and atoms that show how sharp it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from operator import mul

import numpy as np

from momentbounds.brackets.constraints import Knowledge, Recurrence, Standard
from momentbounds.brackets.exchange import Fault, Mass, search
from momentbounds.brackets.piecewise import (
    ONE,
    ZERO,
    Function,
    Piece,
    Polynomial,
    Position,
    Span,
    add,
    monomial,
    multiply,
    point_not_above,
    polynomial,
    restricted,
    scaled,
    substituted,
)
from momentbounds.core.arrays import Floats

# The Chebyshev-Markov-Stieltjes inequalities: limits of a CDF without a linear program.
#
# Among the distributions with given moments, one with an atom at t and as few others as possible
# has both the most mass up to t and the least mass below t. Floats find its atoms. Take the
# polynomial that is 1 at the atoms on one side of t and at t, 0 at the others, and flat at each
# atom but t and the ends of the support. By Rolle's theorem it has no other turning point, so it
# lies above the step, however wrong the atoms are. Its mean is then bounded in integers.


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


_SHARP = 1e-9
_RULE_LIFT = Fraction(1, 10**15)


@dataclass(frozen=True)
class Majorant:
    """`polynomial` lies above the function, whose mean is `reached` for the atoms `masses`."""

    polynomial: Polynomial
    masses: list[Mass]
    reached: Position


def least_majorant(knowledge: Knowledge, function: Function) -> Majorant | None:
    """None if the mean of `function` has no upper limit. A failed search raises NumericalError."""
    known, on_edge = knowledge.standard, knowledge.atoms is not None
    if knowledge.atoms is not None:
        function = restricted(function, *knowledge.atoms)
        known = known.first(len(knowledge.atoms) - 1)
    pieces = tuple(_standardised(piece, known) for piece in function)
    least, most = _leading_range(pieces, known.m)
    if least > most or least == math.inf or most == -math.inf:
        return None
    finish = _Finish(known, pieces, least, most)
    found = None if on_edge else _from_rule(known, pieces, finish)
    masses, reached = found or search(known, pieces, finish.lift, finish.faults)
    return Majorant(
        substituted(finish.polynomial, -known.centre / known.scale, 1 / known.scale),
        [replace(mass, point=known.centre + known.scale * mass.point) for mass in masses],
        -math.inf if reached is None else reached,
    )


def _standardised(piece: Piece, known: Standard) -> Piece:
    low, high = known.position(piece.span.low), known.position(piece.span.high)
    above, below = (
        substituted(p, known.centre, known.scale) for p in (piece.polynomial, piece.divisor)
    )
    return Piece(replace(piece.span, low=low, high=high), above, divisor=below)


def _leading_range(pieces: Function, m: int) -> tuple[Position, Position]:
    """The coefficients of t^m with which a polynomial can stay above the function far out."""
    least: Position = -math.inf
    most: Position = math.inf
    for piece, end, direction in (
        (pieces[0], pieces[0].span.low, -1),
        (pieces[-1], pieces[-1].span.high, 1),
    ):
        if isinstance(end, float):
            degree = len(piece.polynomial) - len(piece.divisor)
            lead = piece.polynomial[-1] / piece.divisor[-1] * direction**degree
            needed = lead * math.inf if degree > m else lead if degree == m else Fraction(0)
            if direction**m > 0:
                least = max(least, needed)
            else:
                most = min(most, -needed)
    return least, most


class _Finish:
    """Turns a near miss into a proof: shortens the coefficients, raises the polynomial, checks it.

    `lift` is at least 1 and has a mean of at most 3. It grows as fast as the moments allow, so a
    small multiple also mends a polynomial far out.
    """

    def __init__(self, known: Standard, pieces: Function, least: Position, most: Position) -> None:
        self._pieces, self._leading = pieces, (least, most)
        self._m = known.m
        even = monomial(known.m // 2 * 2)
        growing = [even] if known.m > 1 else []
        ends = ((known.support.low, 1), (known.support.high, -1))
        distances = [
            polynomial([-sign * end, sign]) for end, sign in ends if isinstance(end, Fraction)
        ]
        if known.m % 2 and distances:
            growing.append(multiply(even, min(distances)))
        sizes = [10 ** len(str(abs(math.ceil(known.mean_upper(p))))) for p in growing]
        self.lift = add(
            ONE, *(scaled(p, Fraction(1, s)) for p, s in zip(growing, sizes, strict=True))
        )
        self._shortening = 1000 * max(sizes, default=1) * (known.m + 1)
        self.polynomial = ZERO

    def faults(self, r: Sequence[Fraction], raise_by: Fraction) -> list[Fault]:
        exponent = math.floor(math.log10(raise_by.numerator) - math.log10(raise_by.denominator))
        unit = Fraction(10) ** (exponent - len(str(self._shortening)))
        raised = add(tuple(r), scaled(self.lift, raise_by))
        terms = [*(c // unit * unit for c in raised), *ZERO * (self._m + 1 - len(raised))]
        if len(self.lift) < len(raised):  # The lift cannot mend what shortening this term costs.
            terms[len(raised) - 1] = raised[-1]
        terms[-1] = Fraction(min(max(terms[-1], self._leading[0]), self._leading[1]))
        self.polynomial = polynomial(terms)
        points = (point_not_above(self.polynomial, piece) for piece in self._pieces)
        return [(i, point) for i, point in enumerate(points) if point is not None]


def _from_rule(
    known: Standard, pieces: Function, finish: _Finish
) -> tuple[list[Mass], Fraction] | None:
    """The answer for a single step, where the canonical rule through it is sharp."""
    if not known.m or len(pieces) != 2 or any(len(p.polynomial + p.divisor) > 2 for p in pieces):
        return None
    direction = 1 if pieces[1].polynomial > pieces[0].polynomial else -1
    (floor,), (top,) = (piece.polynomial for piece in pieces[::direction])
    upper: Span = pieces[::direction][1].span
    step = Fraction(pieces[0].span.high)
    canonical, powers, far = Canonical(known), known.powers, []
    (rule,) = canonical.rules([step])
    if rule is None and known.m > 1 and not known.support.bounded:
        canonical, powers = Canonical(known.first(known.m - 1)), powers[:-1]
        (rule,) = canonical.rules([step])
        if rule is None or not (far := _escaping(known, rule)):
            return None
    if rule is None or top == floor or (majorant := canonical.majorant(rule, direction)) is None:
        return None
    atoms = [(t, max(mass, 0.0)) for t, mass in zip(rule.points, rule.masses, strict=True)]
    for j, power in enumerate(map(float, powers)):
        terms = [mass * t**j for t, mass in atoms]
        if abs(sum(terms) - power) > _SHARP / 100 * sum(map(abs, terms)):
            return None
    r = [(top - floor) * Fraction(c, majorant[1]) for c in majorant[0]]
    r[0] += floor
    if finish.faults(r, (top - floor) * _RULE_LIFT):
        return None
    reached = floor + (top - floor) * Fraction(rule.mass(direction))
    if known.mean_upper(finish.polynomial) - reached > Fraction(_SHARP) * (top - floor):
        return None
    points = [rule.t, *map(Fraction, rule.free), *rule.ends]
    nudge = 0 if rule.t in upper else direction
    masses = zip(points, rule.masses, strict=True)
    return [Mass(t, mass, nudge * (t == rule.t)) for t, mass in masses if mass > 0] + far, reached


def _escaping(known: Standard, rule: Rule) -> list[Mass]:
    """A far atom, if one can carry what the rule lacks of the highest moment."""
    atoms = zip(rule.points, rule.masses, strict=True)
    lacking = known.powers[-1] - sum(Fraction(mass) * Fraction(t) ** known.m for t, mass in atoms)
    for end, sign in ((known.support.high, 1), (known.support.low, -1)):
        if isinstance(end, float) and lacking * sign**known.m > 0:
            far = sign * Fraction(10) ** min(16, 300 // known.m)  # its mass must be a float
            return [Mass(far, float(lacking / far**known.m))]
    return []
