"""For one variable: a proved polynomial above a function, and atoms that show how sharp it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from momentbounds.brackets.canonical import Canonical, Rule
from momentbounds.brackets.exchange import Fault, Mass, search
from momentbounds.brackets.knowledge import Knowledge, Standard
from momentbounds.brackets.pieces import Function, Piece, Position, Span, restricted
from momentbounds.brackets.polynomials import (
    ONE,
    ZERO,
    Polynomial,
    add,
    monomial,
    multiply,
    polynomial,
    scaled,
    substituted,
)
from momentbounds.brackets.positivity import point_not_above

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
