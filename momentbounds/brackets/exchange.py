"""The search for the least polynomial above a function, by a simplex method over atoms."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, getcontext, localcontext
from fractions import Fraction
from itertools import pairwise, zip_longest
from operator import mul

from momentbounds.brackets.constraints import Standardised
from momentbounds.brackets.piecewise import (
    Function,
    Polynomial,
    Span,
    coefficients,
    polynomial,
)
from momentbounds.core.errors import NumericalError
from momentbounds.core.rounding import decimal_context
from momentbounds.moments.known import Position

_ZERO, _INFINITY = Decimal(0), Decimal("Infinity")
_ACCURACY = Decimal("1e-13")
_FAR = Fraction(10**16)  # stands for infinity
_MOST_DIGITS = 2500
_MOST_ROOM = Decimal("1e13")
_MOST_SWEEPS = 600
_SAME_ATOM = Decimal("2e-6")


@dataclass(frozen=True)
class Atom:
    t: Decimal
    piece: int
    payoff: Decimal


@dataclass(frozen=True)
class _Slack:
    """The value of a moment: below its range (-1), within it (0) or above it (1)."""

    row: int
    zone: int


class Simplex:
    """Maximises the mean payoff, less `penalty` for each unit by which a moment leaves its range.

    The penalty gives a start with no atoms. Row 0 is the total mass. It works in decimals, since
    at m = 24, or for a narrow distribution, the bases are singular to floats. It proves nothing.
    """

    def __init__(self, limits: Sequence[tuple[Decimal, Decimal]], penalty: Decimal) -> None:
        rows = range(len(limits))
        zones = [(high < 0) - (low > 0) for low, high in limits]
        self._limits, self._penalty = limits, penalty
        self._basis: list[Atom | _Slack] = [_Slack(j, zones[j]) for j in rows]
        self._levels = [_ZERO for _ in rows]
        self._inverse = [[Decimal(-(i == j)) for j in rows] for i in rows]
        self._resting: dict[int, int] = {}  # the end of its range at which a moment is held
        self._noise = Decimal(10) ** -(2 * getcontext().prec // 3)
        self.multipliers = [zone * penalty for zone in zones]

    @property
    def atoms(self) -> list[tuple[Atom, Decimal]]:
        """The atoms in the basis, with their masses."""
        pairs = zip(self._basis, self._levels, strict=True)
        return [(each, level) for each, level in pairs if isinstance(each, Atom)]

    @property
    def fine(self) -> Decimal:
        """The penalty that is being paid."""
        pairs = zip(self._basis, self._levels, strict=True)
        beyond = (
            abs(x - self._end(s.row, s.zone)) for s, x in pairs if isinstance(s, _Slack) and s.zone
        )
        return self._penalty * sum(beyond, _ZERO)

    def _end(self, row: int, side: int) -> Decimal:
        return self._limits[row][side > 0]

    def offer(self, atom: Atom, features: list[Decimal], least_gain: Decimal) -> None:
        """Takes the atom in if that gains enough."""
        gain = atom.payoff - sum(map(mul, self.multipliers, features))
        if gain > least_gain:
            column = [sum(map(mul, row, features), _ZERO) for row in self._inverse]
            self._pivot(atom, column, gain, _ZERO, 1)

    def release(self, least_gain: Decimal) -> bool:
        """Moves the moments that are better off away from their ends. False if none is."""
        moved = False
        for row in list(self._resting):
            end, y = self._resting[row], self.multipliers[row]
            radius = min((self._end(row, 1) - self._end(row, -1)) / 2, self._penalty.sqrt())
            if abs(y) > self._penalty * Decimal("1.01") and (y * end > 0 or not radius):
                zone = direction = 1 if y > 0 else -1
            elif -y * end * radius > least_gain:
                zone, direction = 0, -end
            else:
                continue
            del self._resting[row]
            column = [-each[row] for each in self._inverse]
            gain = y - zone * self._penalty
            self._pivot(_Slack(row, zone), column, gain, self._end(row, end), direction)
            moved = True
        return moved

    def _pivot(
        self,
        new: Atom | _Slack,
        column: list[Decimal],
        gain: Decimal,
        start: Decimal,
        direction: int,
    ) -> None:
        step, leaving, end = _INFINITY, None, direction
        if isinstance(new, _Slack) and not new.zone:  # It may cross the whole of its range.
            step = abs(self._end(new.row, direction) - start)
        noise = self._noise * max(map(abs, column))
        for i, (each, level, rate) in enumerate(
            zip(self._basis, self._levels, column, strict=True)
        ):
            if abs(rate) <= noise:
                continue
            heading = -direction if rate > 0 else direction
            if isinstance(each, Atom):
                room, stop = level if heading < 0 else _INFINITY, 0
            else:
                stop = each.zone or heading
                edge = self._end(each.row, stop)
                room = _INFINITY if each.zone == heading else (edge - level) * heading
            if (length := max(room, _ZERO) / abs(rate)) < step:
                step, leaving, end = length, i, stop
        if step == _INFINITY:
            raise NumericalError("the linear program is unbounded")
        step *= direction
        self._levels = [x - step * rate for x, rate in zip(self._levels, column, strict=True)]
        old = new if leaving is None else self._basis[leaving]
        if isinstance(old, _Slack):
            self._resting[old.row] = end
        if leaving is None:
            return
        self._basis[leaving], self._levels[leaving] = new, start + step
        factor = 1 / column[leaving]
        lead = [c * factor for c in self._inverse[leaving]]
        self._inverse = [
            lead if i == leaving else [c - rate * d for c, d in zip(row, lead, strict=True)]
            for i, (row, rate) in enumerate(zip(self._inverse, column, strict=True))
        ]
        self.multipliers = [y + gain * d for y, d in zip(self.multipliers, lead, strict=True)]


Fault = tuple[int, Fraction]
"""A piece, and a point at which a polynomial could not be proved to lie above it."""


@dataclass(frozen=True)
class Mass:
    """An atom of a witness. `nudge` is 1 or -1 if it belongs just right or left of `point`."""

    point: Fraction
    mass: float
    nudge: int = 0


def search(
    known: Standardised,
    function: Function,
    lift: Polynomial,
    faults_of: Callable[[Polynomial, Fraction], list[Fault]],
) -> tuple[list[Mass], Fraction | None]:
    """Atoms with nearly the greatest mean of `function`, and that mean if they have the moments.

    `faults_of` gets each candidate polynomial, and the multiple of `lift` that should raise it
    above the function. The search ends when it finds no fault.
    """
    ends = [end for piece in function for end in piece.span.ends]
    near = max(map(abs, ends), default=Fraction(0)) + 100
    reach = near if known.support.bounded else near * _FAR
    largest = max(
        (abs(c) for feature in known.features for c in coefficients(feature)), default=Fraction(1)
    )
    digits = known.m * math.log10(int(reach) // 10) + math.log10(int(largest))
    if digits > _MOST_DIGITS:
        raise NumericalError("the scales of the problem lie too far apart")
    # The terms of a narrow piece, as next to the end of sqrt(x), are huge and cancel.
    terms = (
        abs(c) * near**j for piece in function for j, c in enumerate(coefficients(piece.polynomial))
    )
    cancelled = math.log10(int(max(terms)) + 1)
    with localcontext(decimal_context("nearest", 90 + int(2 * digits + cancelled))):
        program = _Program(known, function, lift, reach)
        return program.solve(_decimal(near), _decimal(largest), faults_of)


def _decimal(x: Position) -> Decimal:
    return Decimal(x.numerator) / x.denominator if isinstance(x, Fraction) else Decimal(x)


def _decimals(p: Polynomial) -> list[Decimal]:
    return [_decimal(c) for c in coefficients(p)]


def _at(terms: Sequence[Decimal], t: Decimal) -> Decimal:
    total = terms[-1]
    for c in terms[-2::-1]:
        total = total * t + c
    return total


class _Program:
    def __init__(
        self, known: Standardised, function: Function, lift: Polynomial, reach: Fraction
    ) -> None:
        self._known, self._function, self._lift = known, function, _decimals(lift)
        self._features = [[Decimal(1)], *map(_decimals, known.features)]
        self._pieces = [(_decimals(p.polynomial), _decimals(p.divisor)) for p in function]
        common = _grid(known.support, known.m, _decimal(reach))
        self._grids = []
        for piece in function:
            low, high = (
                _decimal(max(piece.span.low, -reach)),
                _decimal(min(piece.span.high, reach)),
            )
            count = max(len(piece.polynomial), 1) if piece.span.bounded else 1
            own = {low + (high - low) * k / count for k in range(1, count)}
            self._grids.append(sorted({low, high, *own, *(t for t in common if low < t < high)}))

    def solve(
        self,
        near: Decimal,
        largest: Decimal,
        faults_of: Callable[[Polynomial, Fraction], list[Fault]],
    ) -> tuple[list[Mass], Fraction | None]:
        atoms = (
            self._atom(t, i) for i, grid in enumerate(self._grids) for t in grid if abs(t) <= near
        )
        size = max(abs(atom.payoff) / _at(self._lift, atom.t) for atom in atoms) or Decimal(1)
        ranges = zip([1, *self._known.lower], [1, *self._known.upper], strict=True)
        limits = [(_decimal(low), _decimal(high)) for low, high in ranges]
        simplex = Simplex(limits, size * largest * Decimal("1e32"))
        refused, room = None, Decimal(2)
        for _ in range(_MOST_SWEEPS):
            scale = sum((abs(atom.payoff) * mass for atom, mass in simplex.atoms), size / 10**6)
            scale = min(scale, 10 * size)  # far atoms can carry huge payoffs that cancel
            tolerance = _ACCURACY * scale + simplex.fine / 1000
            if simplex.release(tolerance / 100):
                continue
            terms = zip_longest(*self._features, fillvalue=Decimal(0))
            r = [sum(map(mul, simplex.multipliers, row), Decimal(0)) for row in terms]
            peaks = sorted(self._peaks(r, simplex), reverse=True)
            offers = [(i, t) for gain, i, t in peaks if gain > tolerance]
            if not offers:
                # If no atom mends a fault, as when mass escapes past `reach`, raise r further.
                refused, room = r, room * 10 if r == refused else room
                if room > _MOST_ROOM:
                    break
                faults = faults_of(polynomial(map(Fraction, r)), Fraction(room * tolerance))
                if not faults:
                    mean = sum(atom.payoff * mass for atom, mass in simplex.atoms)
                    feasible = simplex.fine < _ACCURACY * scale * 100
                    return self._masses(simplex), Fraction(mean) if feasible else None
                offers = [(i, _decimal(t)) for i, t in faults]
                for i, t in offers:
                    self._grids[i].append(t)
            for i, t in offers:
                features = [_at(feature, t) for feature in self._features]
                simplex.offer(self._atom(t, i), features, tolerance * _at(self._lift, t))
                simplex.release(tolerance / 100)
        raise NumericalError("the search did not converge")

    def _atom(self, t: Decimal, piece: int) -> Atom:
        above, below = self._pieces[piece]
        return Atom(t, piece, _at(above, t) / _at(below, t))

    def _peaks(self, r: list[Decimal], simplex: Simplex) -> Iterator[tuple[Decimal, int, Decimal]]:
        """The local maxima of the function less r, over the lift: height, piece and place."""
        held: list[list[Decimal]] = [[] for _ in self._pieces]
        for atom, _ in simplex.atoms:
            held[atom.piece].append(atom.t)
        for i, (above, below) in enumerate(self._pieces):
            excess = [*above, *[Decimal(0)] * (len(r) + len(below) - 1 - len(above))]
            for j, b in enumerate(below):
                for k, c in enumerate(r):
                    excess[j + k] -= b * c
            slope = [j * c for j, c in enumerate(excess) if j] or [Decimal(0)]
            bend = [j * c for j, c in enumerate(slope) if j] or [Decimal(0)]

            def height(
                t: Decimal, top: list[Decimal] = excess, low: list[Decimal] = below
            ) -> Decimal:
                return _at(top, t) / (_at(low, t) * _at(self._lift, t))

            middles = ((a + b) / 2 for a, b in pairwise(sorted(held[i])))
            ts = sorted({*self._grids[i], *held[i], *middles})
            heights = [height(t) for t in ts]
            for k, t in enumerate(ts):
                left, right = max(k - 1, 0), min(k + 1, len(ts) - 1)
                if heights[k] < heights[left] or heights[k] < heights[right]:
                    continue
                rise, curve = _at(slope, t), _at(bend, t)
                neighbour = ts[right if rise > 0 else left]
                trial = (t + neighbour) / 2
                if curve < 0 and abs(rise / curve) < abs(neighbour - t):
                    trial = t - rise / curve
                yield max((heights[k], i, t), (height(trial), i, trial))

    def _masses(self, simplex: Simplex) -> list[Mass]:
        """The atoms, with the pairs that close in on one point of contact joined."""
        masses: list[Mass] = []
        loose = None  # the last atom, unless it is at an end of its piece
        for atom, level in sorted(simplex.atoms, key=lambda pair: (pair[0].t, pair[0].piece)):
            span, mass = self._function[atom.piece].span, float(level)
            if mass <= 0:
                continue
            ends = ((span.low, int(span.open_low)), (span.high, -int(span.open_high)))
            if at := [(end, nudge) for end, nudge in ends if _decimal(end) == atom.t]:
                masses.append(Mass(Fraction(at[0][0]), mass, at[0][1]))
            elif loose and loose.piece == atom.piece and atom.t - loose.t < _SAME_ATOM:
                last = masses.pop()
                shift = (Fraction(atom.t) - last.point) * Fraction(mass / (mass + last.mass))
                masses.append(Mass(last.point + shift, mass + last.mass))
            else:
                masses.append(Mass(Fraction(atom.t), mass))
            loose = None if at else atom
        return masses


def _grid(support: Span, m: int, reach: Decimal) -> list[Decimal]:
    """Points near the mean, ever sparser far from it, and crowding towards the ends."""
    # An uneven offset avoids ties in symmetric problems, on which the simplex method can cycle.
    points = [Decimal(f"{(k + 0.37) * 5 / (m + 2):.4f}") for k in range(-m - 2, m + 2)]
    far = Decimal(5)
    while far < reach:
        far *= 2 if far < 100 else 1 + far.sqrt().to_integral()
        points += [far, -far]
    if support.bounded:
        low, high = _decimal(support.low), _decimal(support.high)
        shares = (math.sin((k + 0.6) * math.pi / (2 * m + 4)) ** 2 for k in range(m + 2))
        points += [low + (high - low) * Decimal(f"{share:.5f}") for share in shares]
    return points
