"""An inequality between two metrics, tried on pairs of a few atoms or steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count

import numpy as np
import sympy
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from momentbounds.core.errors import NumericalError
from momentbounds.metrics.line.zolotarev import zolotarev
from momentbounds.numeric.floats import Floats
from momentbounds.symbolic.arithmetic import Enclosure, at_most, hull
from momentbounds.symbolic.enclosure import Encloser, rounded
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.record import Requirement
from momentbounds.symbolic.symbols import Expr
from momentbounds.tightness.claim import Example, Reading
from momentbounds.tightness.pieces import Pieces
from momentbounds.tightness.shapes import Dials, Shape, Space, fits, shapes

#: Metrics that do not depend on where the masses lie.
_PLACELESS = {"tv", "hellinger", "separation", "kl", "chi2"}
#: Below this left side, floats would steer the search by their rounding errors.
_SMALLEST = 1e-7
#: A violation must survive the rounding of the pair, and of a constant typed as a float.
_MARGIN = 1 + sympy.Rational(1, 10**9)
_TRIES_PER_COORDINATE = 220


@dataclass(frozen=True)
class Inequality:
    """`bounded` <= `bound` wherever the `thresholds` hold. The symbol x in both is `by`."""

    bounded: str
    by: str
    bound: Expr
    thresholds: tuple[Requirement, ...] = ()

    def curve(self, known: float) -> float:
        """The bound in floats, or NaN where it is not claimed or not defined."""
        try:
            bound, *holds = self._in_floats(float(known))
            return float(bound) if all(holds) else math.nan
        except (ArithmeticError, TypeError, ValueError):
            return math.nan

    def judge(self, left: Enclosure, known: Enclosure) -> tuple[Reading, bool] | None:
        """The figures, and whether they certainly violate the bound. None if it may not apply."""
        enclose = Encloser({x: known})
        if not all(enclose.compare(t.left, t.relation, t.right) for t in self.thresholds):
            return None
        bound = float(rounded(enclose(self.bound), "up"))
        if not math.isfinite(bound):
            return None
        known_figure = float(rounded(known, "up"))
        if isinstance(left, float):  # infinite
            return Reading(left, known_figure, bound), True
        violates = at_most(left, enclose(_MARGIN * self.bound)) is False
        return Reading(float(rounded(left, "down")), known_figure, bound), violates

    def families(self, space: Space) -> list["PiecesFamily"]:
        placed = not {self.bounded, self.by} <= _PLACELESS
        found = shapes(space, placed=placed, moments=self.by in ("moment", "cmd", "chebyshev_gap"))
        return [PiecesFamily(self, space, shape, placed) for shape in found]

    @cached_property
    def _in_floats(self) -> Callable[[float], list[float]]:
        bound = optimize(self.bound, [expm1_opt, log1p_opt])
        parts = [bound, *(sympy.Rel(t.left, t.right, t.relation) for t in self.thresholds)]
        function: Callable[[float], list[float]] = sympy.lambdify(x, parts, ["math", "mpmath"])
        return function


@dataclass(frozen=True)
class PiecesFamily:
    inequality: Inequality
    space: Space
    shape: Shape
    placed: bool

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def evaluations(self) -> int:
        return _TRIES_PER_COORDINATE * self._size

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.random(self._size)

    def measure(self, point: Floats) -> Reading | None:
        pair = self._pair(point, exact=False)
        if pair is None or (self.space.dominated and not pair.dominated):
            return None
        left = getattr(pair, self.inequality.bounded)()
        if left < self._smallest:
            return None
        known = getattr(pair, self.inequality.by)()
        bound = self.inequality.curve(known)
        return Reading(left, known, bound) if math.isfinite(known + bound) else None

    def confirm(self, point: Floats) -> Example | None:
        pair = self._pair(point, exact=True)
        if pair is None or not fits(pair, self.space):
            return None
        (p, p_data), (q, q_data) = (
            pair.distribution(side, self.space.origin) for side in (pair.p, pair.q)
        )
        known = getattr(pair, self.inequality.by)()
        precision = "in fractions and 192-bit intervals"
        if self.inequality.by == "zolotarev":
            # One frequency gives only a lower limit, which would make the bound too small.
            try:
                known = hull(known, Fraction(sum(zolotarev(p, q))))
            except NumericalError:
                return None
            precision += ", with zolotarev's upper limit from floats and their error"
        if isinstance(known, float):  # infinite, so that nothing is claimed
            return None
        verdict = self.inequality.judge(getattr(pair, self.inequality.bounded)(), known)
        if verdict is None:
            return None
        return Example(p, q, *verdict, {"p": p_data, "q": q_data}, precision)

    def _pair(self, point: Floats, *, exact: bool) -> Pieces | None:
        dials = Dials(iter(point.tolist()), self.space, exact=exact, placed=self.placed)
        return self.shape.build(dials)

    @cached_property
    def _smallest(self) -> float:
        in_lengths = self.inequality.bounded in ("wasserstein", "levy", "prokhorov", "zolotarev")
        return _SMALLEST * (min(1.0, float(self.space.diameter or 1)) if in_lengths else 1)

    @cached_property
    def _size(self) -> int:
        """How many coordinates the shape reads."""
        taken = count()
        middle = (0.5 for _ in taken)
        self.shape.build(Dials(middle, self.space, exact=False, placed=self.placed))
        return next(taken)
