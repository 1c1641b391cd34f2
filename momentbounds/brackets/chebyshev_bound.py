"""S5's bound on the Wasserstein distance, for classes of distributions on any interval."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy
from mpmath.libmp import to_rational

from momentbounds.brackets.member_grid import chebyshev_polynomials, hull
from momentbounds.brackets.parts import Chart, Model
from momentbounds.brackets.polynomials import scaled
from momentbounds.brackets.proofs import Side
from momentbounds.symbolic.arithmetic import iv
from momentbounds.symbolic.edge_constants import chebyshev_weight
from momentbounds.symbolic.enclosure import Encloser
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.statements.chebyshev import S5, chebyshev_gap

_j = sympy.Dummy("j")


@dataclass(frozen=True)
class ChebyshevProof:
    """S5 for the first `m` moments, scaled to the interval that holds both classes."""

    models: tuple[Model, Model]
    m: int

    @property
    def bound(self) -> Fraction | float:
        span = hull(self.models)
        if not span.bounded or span.low == span.high or not 0 <= self.m <= usable(self.models):
            return math.inf
        low, high = Fraction(span.low), Fraction(span.high)
        first, second = (model.parts[0].knowledge for model in self.models)
        order, squares = {m: Fraction(self.m)}, iv.mpf(0)
        for j, polynomial in enumerate(chebyshev_polynomials(self.m, low, high), 1):
            negative = scaled(polynomial, -1)
            difference = max(
                first.mean_upper(polynomial) + second.mean_upper(negative),
                second.mean_upper(polynomial) + first.mean_upper(negative),
            )
            size = iv.mpf(difference.numerator) / difference.denominator
            squares += (size * Encloser({**order, _j: Fraction(j)})(chebyshev_weight(_j, m))) ** 2
        enclosure = Encloser({**order, chebyshev_gap: iv.sqrt(squares)})(
            sympy.Add(*S5.terms.values())
        )
        total = Fraction(*map(int, to_rational(enclosure._mpi_[1])))
        margins = sum(model.population.margin for model in self.models if model.population)
        return (total + margins) * (high - low)

    def establishes(self, side: Side, value: Fraction) -> bool:
        return side == "upper" and self.bound <= value

    def to_dict(self) -> dict[str, Any]:
        span = hull(self.models)
        return {"kind": "chebyshev", "m": self.m, "interval": [str(span.low), str(span.high)]}


def usable(models: tuple[Model, Model]) -> int:
    """How many moments of X itself both classes give."""
    for model in models:
        if len(model.parts) > 1 or model.parts[0].chart != Chart() or model.mode is not None:
            return 0
    return min(model.parts[0].knowledge.m for model in models)
