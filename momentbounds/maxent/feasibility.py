"""Whether any density has the given moments, and if not, why.

None has if some polynomial that is >= 0 on the support would get a mean <= 0. For the moments of
order 1 to m, `moments/orthogonal.py` decides that exactly. For chosen orders and for moments with
errors, a linear program looks for such a polynomial.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.maxent.constraints import powers_in_legendre, rationals
from momentbounds.maxent.dual import Target
from momentbounds.moments.known import Support
from momentbounds.moments.orthogonal import (
    Recurrence,
    first_obstacle,
    recurrences,
    why_degenerate,
    why_impossible,
)
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis, legendre_norms

_ROUNDING_ADVICE = "give exact moments (fractions) or Legendre moments (`basis=` legendre)"
BEYOND_ERRORS = "within their errors; check them and `support=`, or allow larger `errors=`"
# A narrow density's margins shrink gradually with the order; those of point masses collapse.
COLLAPSE = 1e8
_ARITHMETIC_NOISE = 2e-14
_UNIT = Support.read((0, 1))


class Obstacle(NamedTuple):
    """The first order at which the moments leave the interior of the moment space."""

    order: int
    error: MomentBoundsError


def find_obstacle(target: Floats, rounding: Floats, tolerance: float) -> Obstacle | None:
    """Why no density has these Legendre moments, or None if one may be within the tolerance.

    Their margin is the least mean of a polynomial that is >= 0 on [0, 1] and has the integral 1.
    A change of t in moment j moves it by at most t sqrt(2j + 1), the largest value of eta_j.
    """
    for order in range(1, len(target) + 1):
        moments, norms = target[:order], legendre_norms(order)
        blur = _ARITHMETIC_NOISE + min(float(norms @ rounding[:order]), 1e50)
        slack = tolerance * float(norms.sum())
        if not (edge := _margin_at_most(blur, moments)):
            continue
        if beyond := _margin_at_most(-slack - blur, moments):
            return Obstacle(order, ImpossibleMomentsError(why_impossible(order, beyond.weight)))
        if (order <= 2 and blur < slack) or not _margin_at_most(COLLAPSE * blur, moments[:-1]):
            return Obstacle(order, ImpossibleMomentsError(why_degenerate(order, edge.weight)))
        if _margin_at_most(-slack - _ARITHMETIC_NOISE, moments):
            message = f"rounding to floats has made moment {order} impossible; {_ROUNDING_ADVICE}"
            return Obstacle(order, InputError(message))
    return None


def missed(residual: float, tolerance: float, rounding: float, cause: str) -> NumericalError:
    """The error for a failed search. The moments' `rounding` is blamed if it can be at fault."""
    if rounding > tolerance:
        cause = f"rounding to floats may have moved them by {rounding:.0e}: {_ROUNDING_ADVICE}"
    misses = f"the best fit misses the moments by {residual:.1e}"
    best = misses if residual < np.inf else "no fit found"
    return NumericalError(f"{best} (tolerance {tolerance:g}); {cause}")


def all_possible(rows: Floats) -> bool:
    """Whether every row of Legendre moments has a density. A screen, 40 times quicker in floats."""
    half, odd = divmod(m := rows.shape[1], 2)
    x, weights = gauss_rule(m + 1)
    basis = np.insert(legendre_basis(x, m), 0, 1.0, axis=1)
    masses, q = weights * (1 + rows @ basis.T[1:]), basis[:, : half + 1]
    squares = [(x, q), (1 - x, q)] if odd else [(x**0, q), (x * (1 - x), q[:, :-1])]
    return all(np.linalg.eigvalsh(q.T * (masses * w)[:, None] @ q).min() > 0 for w, q in squares)


def _margin_at_most(margin: float, legendre: Floats) -> Recurrence | None:
    """Taking that much of the uniform density away lowers the mass and no Legendre moment."""
    means = rationals([1.0, *legendre]) - rationals([margin, *np.zeros_like(legendre)])
    return first_obstacle(recurrences(list(powers_in_legendre(len(legendre)) @ means), _UNIT))


def has_witness(
    target: Target,
    heights: Floats,
    largest: Callable[[Floats], float],
    tolerance: float,
    last: tuple[float, float] = (-1, 1),
) -> bool:
    """Whether some mix of the basis would need a mean above its `largest` value on the support.

    The mix is the best one on a grid: a row of `heights` holds the basis at a point, then -1, at
    any positive scale. Its weights lie in [-1, 1], and the last one in `last`.
    """
    count = len(target.centre)
    spread = np.zeros((count, 0)) if target.spread is None else target.spread
    spare = spread.shape[1]
    # The unknowns: the weights, the mix's largest value, and what each error takes from its mean.
    costs = np.r_[-target.centre, 1, np.ones(spare)]
    errors = ([side * spread.T, np.zeros((spare, 1)), -np.eye(spare)] for side in (1, -1))
    found = linprog(
        costs / np.abs(costs).max(),
        A_ub=np.block([[heights, np.zeros((len(heights), spare))], *errors]),
        b_ub=np.zeros(len(heights) + 2 * spare),
        bounds=[(-1, 1)] * (count - 1) + [last] + [(None, None)] * (1 + spare),
    )
    if not found.success:
        return False
    mix = found.x[:count]
    return bool(target.least_mean(mix) - largest(mix) > tolerance * count)
