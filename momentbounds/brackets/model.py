"""A class of distributions, as a `Model`: X is a mixture of parts.

In each part, a `Chart` ties X to a variable V whose moments are known. Stated moments have one
part, with V = X. A mode, a symmetry or a sketch's map changes V, and a sketch adds parts for the
rows beyond its map.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.brackets.constraints import Constraints
from momentbounds.brackets.piecewise import (
    Function,
    Piece,
    Polynomial,
    Span,
    X,
    added,
    constant,
    joined,
    polynomial,
    polynomial_texts,
    restricted,
    substituted,
    supremum,
    value_at,
    variation,
)
from momentbounds.core.arrays import LONG, Floats, as_floats
from momentbounds.core.validate import checked_options
from momentbounds.moments.orthogonal import to_fmpq

_Kind = type[np.floating]
_TELLING_DIGITS = 5


@dataclass(frozen=True)
class Chart:
    """How X depends on the variable V whose moments are known. Here they are the same."""

    @property
    def name(self) -> str:
        return "x"

    @property
    def meaning(self) -> str:
        """What V is, for the reader of a proof."""
        return ""

    def pull_back(self, function: Function) -> Function:
        """The mean of f(X) given V, for pieces with no error and no divisor."""
        return function

    def position(self, x: Fraction) -> Fraction | None:
        """The v for which X <= x means V <= v, if there is one."""
        return x

    def point(self, v: Fraction) -> Fraction:
        """X at V = v."""
        return v

    def in_x(self, feature: Polynomial) -> Polynomial:
        """The polynomial as a proof's claim states it: in X, if that has the same mean."""
        return feature

    def corners(self) -> list[tuple[Fraction, Fraction]]:
        """The points (x, v) of a piecewise linear map."""
        return []


@dataclass(frozen=True)
class Part:
    share: Fraction
    constraints: Constraints
    chart: Chart = Chart()

    def function(self, of_x: Function) -> Function:
        """A function of X as one of this part's variable, on its support."""
        return restricted(self.chart.pull_back(of_x), self.constraints.support)

    def to_dict(self) -> dict[str, Any]:
        known, moments = self.constraints, []
        for feature, low, high in zip(known.features, known.lower, known.upper, strict=True):
            of = polynomial_texts(self.chart.in_x(feature))
            moments.append({"of": of, "lower": str(low), "upper": str(high)})
            if isinstance(low, Fraction) and isinstance(high, Fraction):
                moments[-1] |= {"mean": str((low + high) / 2), "error": str((high - low) / 2)}
        return {
            "share": str(self.share),
            "support": str(known.support),
            "moments": moments,
            "map": [[str(x), str(v)] for x, v in self.chart.corners()],
        }


@dataclass(frozen=True)
class Population:
    """With probability 1 - `delta`, its CDF is everywhere within `margin` of the rows' CDF."""

    delta: float
    margin: Fraction
    support: Span


@dataclass(frozen=True)
class Model:
    """The parts cover `support`, and the first is the main one.

    A class of rows has their `precision`. If the parts allow more distributions than were stated,
    witnesses must come from `subclasses`, which allow only stated ones.
    """

    parts: tuple[Part, ...]
    support: Span
    description: str
    remarks: tuple[str, ...] = ()
    population: Population | None = None
    mode: Fraction | None = None
    precision: "Precision | None" = None
    subclasses: tuple["Model", ...] | None = None
    centre: Fraction | None = None  # of symmetry
    rows: int | None = None

    @property
    def has_shape(self) -> bool:
        """Whether a mode or a symmetry is known beside the moments."""
        return self.mode is not None or self.centre is not None

    @property
    def is_in_x(self) -> bool:
        """Whether it has one part, whose moments are those of X itself."""
        return len(self.parts) == 1 and self.parts[0].chart == Chart()

    @property
    def middle(self) -> tuple[Fraction, Fraction]:
        """X about one standard deviation to either side of the main part's mean, for searches."""
        main = self.parts[0]
        known, support = main.constraints.standard, main.constraints.support
        low = max(known.centre - known.scale, support.low)
        high = min(known.centre + known.scale, support.high)
        return main.chart.point(Fraction(low)), main.chart.point(Fraction(high))

    def to_dict(self) -> dict[str, Any]:
        """What a proof's claim takes as given."""
        return {
            "support": str(self.whole_support),
            "mode": None if self.mode is None else str(self.mode),
            "symmetric_about": None if self.centre is None else str(self.centre),
            "rows": self.rows,
            "margin": str(self.population.margin if self.population else 0),
            "parts": [part.to_dict() for part in self.parts],
        }

    @property
    def whole_support(self) -> Span:
        """Where a member may have mass. A population reaches beyond its rows."""
        return self.population.support if self.population else self.support


@dataclass(frozen=True, eq=False)
class UniformMixture:
    """With probability `weights[i]`, uniform between `mode` and `ends[i]`, which may coincide."""

    mode: float
    ends: Floats
    weights: Floats

    @checked_options
    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x).

        Args:
            x: A point, or an array of points.
        """
        low, high = np.minimum(self.ends, self.mode), np.maximum(self.ends, self.mode)
        points = as_floats(x, "the points")[..., None]
        with np.errstate(all="ignore"):
            shares = np.where(points >= high, 1.0, np.maximum((points - low) / (high - low), 0))
        return np.asarray(shares @ self.weights)


@dataclass(frozen=True)
class ModeChart(Chart):
    mode: Fraction

    @property
    def name(self) -> str:
        return "z"

    @property
    def meaning(self) -> str:
        return f"X is uniform between the mode {self.mode} and z"

    def average(self, p: Polynomial) -> Polynomial:
        """The mean of p between the mode and z: its integral, divided by z - mode."""
        return p.integral() // polynomial([-self.mode, 1])

    def in_x(self, feature: Polynomial) -> Polynomial:
        return (feature * polynomial([-self.mode, 1])).derivative()

    def pull_back(self, function: Function) -> Function:
        left = restricted(function, Span(-inf, self.mode, open_high=True))
        right = restricted(function, Span(self.mode, inf, open_low=True))
        at_mode = restricted(function, Span(self.mode, self.mode))
        return (*self._outwards(left[::-1], -1)[::-1], *at_mode, *self._outwards(right, 1))

    def position(self, x: Fraction) -> None:
        return None

    def _outwards(self, pieces: Function, direction: int) -> list[Piece]:
        averaged = []
        area = Fraction(0)  # from the mode to the near end of the piece
        for piece in pieces:
            near, far = (piece.span.low, piece.span.high)[::direction]
            if near == far:
                continue
            span = replace(piece.span, open_low=direction > 0, open_high=direction < 0)
            integral = direction * piece.polynomial.integral()
            integral += to_fmpq(area - value_at(integral, near))
            if near == self.mode:
                averaged.append(Piece(span, self.average(piece.polynomial)))
            else:
                length = polynomial([-direction * self.mode, direction])
                averaged.append(Piece(span, integral, divisor=length))
            if isinstance(far, Fraction):
                area = value_at(integral, far)
        return averaged


@dataclass(frozen=True)
class MirrorChart(Chart):
    """X is symmetric about `centre`, so f has the mean of (f(x) + f(2 centre - x)) / 2.

    That average has the same mean for any distribution as for its symmetrised one. So the search
    may ignore the symmetry, and a witness is symmetrised afterwards.
    """

    centre: Fraction
    inner: Chart

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def meaning(self) -> str:
        mirrored = f"f is averaged with its mirror image about {self.centre}"
        return "; ".join(filter(None, (self.inner.meaning, mirrored)))

    def in_x(self, feature: Polynomial) -> Polynomial:
        return self.inner.in_x(feature)

    def mirror(self, p: Polynomial) -> Polynomial:
        return substituted(p, 2 * self.centre, Fraction(-1))

    def pull_back(self, function: Function) -> Function:
        halves, mirrored = [Piece(p.span, p.polynomial / 2) for p in function], []
        for piece in reversed(halves):
            low, high = 2 * self.centre - piece.span.high, 2 * self.centre - piece.span.low
            span = Span(low, high, piece.span.open_high, piece.span.open_low)
            mirrored.append(Piece(span, self.mirror(piece.polynomial)))
        return self.inner.pull_back(joined(added((*halves,), (*mirrored,))))

    def position(self, x: Fraction) -> None:
        return None


@dataclass(frozen=True)
class Precision:
    """The rows lie in `extent`. Each is a float of one of `kinds`, such as float32.

    `share` limits how far rounding has moved a row, as a share of its size.
    """

    extent: Span
    kinds: tuple[_Kind, ...]
    share: Fraction

    @classmethod
    def of(cls, extent: Span, seen: Sequence[float], *, whole: bool) -> "Precision":
        """`seen` are some of the rows. `whole` says that all rows are whole numbers."""
        if whole and max(-extent.low, extent.high) < 2**24:
            return cls(extent, (np.float64,), Fraction(0))
        rows = [float(extent.low), float(extent.high), *seen]
        shown: list[_Kind] = [np.float64]
        if any(_was_widened(row, np.float32) for row in rows):
            shown.append(np.float32)
        # One float32 in 8,192 is also a float16, so one such row among many shows nothing.
        telling = rows if _mostly_fit(rows, np.float16) else rows[:2]
        if _mostly_fit(telling, np.float16) and any(_was_widened(r, np.float16) for r in telling):
            shown.append(np.float16)
        # Round extremes are all that a sketch may show of its float32 rows.
        possible = [np.float32] * _mostly_fit(rows, np.float32)
        share = Fraction(float(np.finfo(shown[-1]).eps)) / 2
        return cls(extent, tuple(dict.fromkeys([*shown, *possible])), share)

    def slack(self, x: Fraction | float) -> Fraction:
        """How far a row at x may be from its number, beyond what the float x stands for."""
        size = abs(Fraction(x))
        return size * self.share if self.share > 1 / LONG or size >= LONG else Fraction(0)

    def around(self, threshold: Fraction) -> tuple[Fraction, Fraction]:
        """Every row up to the first point is at most the threshold, and none past the last."""
        doubtful = self._doubtful_rows(threshold)
        below = (Fraction(math.nextafter(row, -math.inf)) for row in doubtful)
        return min([threshold, *below]), max([threshold, *doubtful])

    def widened(self, support: Span) -> Span:
        """This support, with room for the numbers of the least and the greatest row."""
        low, high = Fraction(self.extent.low), Fraction(self.extent.high)
        return Span(
            min(support.low, low - self._spread(low)), max(support.high, high + self._spread(high))
        )

    def excess(self, function: Function) -> Fraction:
        """The most by which `above` raises a function away from its breaks."""
        return max(map(self._rise, function))

    def above(self, function: Function) -> Function:
        """A function whose value at a row is at least that of this one at the row's number."""
        raised = tuple(
            replace(piece, polynomial=piece.polynomial + to_fmpq(self._rise(piece)))
            for piece in function
        )
        for cut in {left.span.high for left, _ in pairwise(function)}:
            for row in self._doubtful_rows(Fraction(cut)):
                cell = Span(min(row, cut), max(row, cut))
                reach = Span(cell.low - self._spread(row), cell.high + self._spread(row))
                top = Fraction(supremum(restricted(raised, reach)))
                left = restricted(raised, Span(-math.inf, cell.low, open_high=True))
                right = restricted(raised, Span(cell.high, math.inf, open_low=True))
                raised = joined((*left, Piece(cell, constant(top)), *right))
        return raised

    def _doubtful_rows(self, threshold: Fraction) -> list[Fraction]:
        """The floats whose numbers may lie at this threshold, or on its other side."""
        rows = (_nearest(threshold, kind) for kind in self.kinds)
        return [
            Fraction(row)
            for row in rows
            if row in self.extent and (row != threshold or abs(row) >= LONG)
        ]

    def _spread(self, row: Fraction) -> Fraction:
        return abs(row) * max(self.share, 1 / Fraction(LONG))

    def _rise(self, piece: Piece) -> Fraction:
        """The most that rounding a row changes this piece: `share` times |x f'(x)|."""
        span = piece.span.meet(self.widened(self.extent))
        if span is None or piece.is_constant:
            return Fraction(0)
        rate = X * piece.polynomial.derivative()
        most = supremum((Piece(span, rate), Piece(span, -rate)))
        # A narrow piece, as at the end of sqrt(1 - x), is steep but changes little.
        return Fraction(min(2 * self.share * most, variation((piece,), span)))


def _nearest(x: Fraction | float, kind: _Kind) -> float:
    with np.errstate(over="ignore"):
        return float(kind(float(min(max(x, -1e308), 1e308))))


def _mostly_fit(rows: Sequence[float], kind: _Kind) -> bool:
    """A knot of a sketch may lie between two rows, so not all need fit."""
    return 2 * sum(_nearest(row, kind) == row for row in rows) > len(rows)


def _was_widened(row: float, kind: _Kind) -> bool:
    """Whether it is a float of that kind and prints far shorter as one, like 0.10000000149."""
    if _nearest(row, kind) != row:
        return False
    narrow, wide = (np.format_float_scientific(value) for value in (kind(row), row))
    return len(wide) - len(narrow) >= _TELLING_DIGITS
