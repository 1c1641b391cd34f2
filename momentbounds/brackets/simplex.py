"""The simplex method over atoms, in decimals of any precision. It searches and proves nothing.

Floats will not do: at m = 24, or for a narrow distribution, the bases are singular to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, getcontext
from operator import mul

from momentbounds.core.errors import NumericalError

_ZERO, _INFINITY = Decimal(0), Decimal("Infinity")


@dataclass(frozen=True)
class Atom:
    t: Decimal
    piece: int
    payoff: Decimal


@dataclass(frozen=True)
class _Slack:
    """How far a moment is from its value: below its range (-1), within it (0) or above it (1)."""

    row: int
    zone: int


class Simplex:
    """Maximises the mean payoff, less `penalty` for each unit by which a moment leaves its range.

    The penalty gives a start with no atoms. Row 0 is the total mass.
    """

    def __init__(
        self, values: Sequence[Decimal], radii: Sequence[Decimal], penalty: Decimal
    ) -> None:
        rows = range(len(values))
        zones = [(-v > r) - (-v < -r) for v, r in zip(values, radii, strict=True)]
        self._radii, self._penalty = radii, penalty
        self._basis: list[Atom | _Slack] = [_Slack(j, zones[j]) for j in rows]
        self._levels = [-value for value in values]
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
        beyond = (abs(x) - self._radii[s.row] for s, x in pairs if isinstance(s, _Slack) and s.zone)
        return self._penalty * sum(beyond, _ZERO)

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
            end, y, radius = self._resting[row], self.multipliers[row], self._radii[row]
            if abs(y) > self._penalty * Decimal("1.01") and (y * end > 0 or not radius):
                zone = direction = 1 if y > 0 else -1
            elif -y * end * radius > least_gain:
                zone, direction = 0, -end
            else:
                continue
            del self._resting[row]
            column = [-each[row] for each in self._inverse]
            gain = y - zone * self._penalty
            self._pivot(_Slack(row, zone), column, gain, end * radius, direction)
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
        crosses = isinstance(new, _Slack) and not new.zone
        step, leaving, end = 2 * abs(start) if crosses else _INFINITY, None, direction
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
                edge = stop * self._radii[each.row]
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
