"""A bound on the Wasserstein distance from the means of the Chebyshev polynomials.

On [0, 1], with a_j = j pi / (2 (m + 1)) and d_j the difference of the means of T_j(2x - 1),

    W <= pi / (2 (m + 1)) + sqrt(sum_j (a_j cot(a_j) d_j / j)^2) / 2.

For a 1-Lipschitz f, g(t) = f((1 + cos t) / 2) has |g'| <= |sin t| / 2. Favard's sum of degree m
multiplies g's cosine coefficients c_j by a_j cot(a_j), and is within pi / (4 (m + 1)) of g, which
counts once for each distribution. Parseval gives sum_j j^2 c_j^2 <= 1/4, and Cauchy-Schwarz
the rest.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mpmath.libmp import to_rational

from momentbounds.brackets.member_grid import chebyshev_polynomials, hull
from momentbounds.brackets.parts import Chart, Model
from momentbounds.brackets.polynomials import scaled
from momentbounds.brackets.proofs import Side
from momentbounds.symbolic.arithmetic import iv


@dataclass(frozen=True)
class ChebyshevProof:
    """The bound above for the first `m` moments, scaled to the interval that holds both classes."""

    models: tuple[Model, Model]
    m: int

    @property
    def bound(self) -> Fraction | float:
        span = hull(self.models)
        if not span.bounded or span.low == span.high or not 0 <= self.m <= usable(self.models):
            return math.inf
        low, high = Fraction(span.low), Fraction(span.high)
        first, second = (model.parts[0].knowledge for model in self.models)
        step, squares = iv.pi / (2 * (self.m + 1)), iv.mpf(0)
        for j, polynomial in enumerate(chebyshev_polynomials(self.m, low, high), 1):
            negative = scaled(polynomial, -1)
            difference = max(
                first.mean_upper(polynomial) + second.mean_upper(negative),
                second.mean_upper(polynomial) + first.mean_upper(negative),
            )
            size = iv.mpf(difference.numerator) / difference.denominator
            squares += (size * step * iv.cos(j * step) / iv.sin(j * step)) ** 2
        total = Fraction(*map(int, to_rational((step + iv.sqrt(squares) / 2)._mpi_[1])))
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
