"""Whether any density has the given moments, and if not, why.

Moments belong to a density on [0, 1] exactly when every polynomial that is non-negative there
gets a positive mean. Those polynomials are sums of w q^2, with w in {1, x(1 - x)} at even degree
and in {x, 1 - x} at odd degree, so the worst one is an eigenvector of a small matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linprog

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, InputError, MomentBoundsError
from momentbounds.maxent.dual import Target
from momentbounds.moments.orthogonal import why_degenerate, why_impossible
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis

_ARITHMETIC_NOISE = 2e-14
# A narrow density's margins shrink gradually with the order; those of point masses collapse.
_COLLAPSE = 1e8

ROUNDING_ADVICE = "give exact moments (fractions) or Legendre moments (`basis=` legendre)"


@dataclass(frozen=True)
class Obstacle:
    """The first order at which the moments leave the interior of the moment space."""

    order: int
    error: MomentBoundsError


def find_obstacle(target: Floats, rounding: Floats, tolerance: float) -> Obstacle | None:
    """Why no density has these Legendre moments, or None if one may be within the tolerance."""
    previous_margin = 1.0
    for order in range(1, len(target) + 1):
        weight, margin, witness = min(_margins(target[:order]), key=lambda found: found[1])
        blur = _ARITHMETIC_NOISE + float(np.abs(witness) @ rounding[:order])
        reach = tolerance * float(np.abs(witness).sum())
        if margin < -reach - blur:
            return Obstacle(order, ImpossibleMomentsError(why_impossible(order, weight)))
        if margin <= blur and (previous_margin > _COLLAPSE * blur or (order <= 2 and blur < reach)):
            return Obstacle(order, ImpossibleMomentsError(why_degenerate(order, weight)))
        if margin < -reach - _ARITHMETIC_NOISE:
            message = f"rounding to floats has made moment {order} impossible; {ROUNDING_ADVICE}"
            return Obstacle(order, InputError(message))
        previous_margin = margin
    return None


def all_possible(rows: Floats) -> bool:
    """Whether every row of Legendre moments has a density. Quick, with no care for rounding."""
    x, weights = gauss_rule(rows.shape[1] + 1)
    basis = legendre_basis(x, rows.shape[1])
    masses = weights * (1 + rows @ basis.T)
    return all(
        np.linalg.eigvalsh((q.T * (masses * w)[:, None]) @ q).min() > 0
        for _, w, q in _factors(x, basis)
    )


def best_witness(
    target: Target, heights: Floats, last: tuple[float, float] = (-1, 1)
) -> Floats | None:
    """The mix of the basis whose least mean most exceeds its largest value on a grid.

    A row of `heights` holds the basis at a point, then -1, at any positive scale. The weights lie
    in [-1, 1], and the last one in `last`. The caller must check the mix between the points.
    """
    count = len(target.centre)
    reach = np.zeros((count, 0)) if target.reach is None else target.reach
    spare = reach.shape[1]
    # The unknowns: the polynomial, its largest value, and what each error takes from its mean.
    costs = np.r_[-target.centre, 1, np.ones(spare)]
    found = linprog(
        costs / np.abs(costs).max(),
        A_ub=np.block(
            [
                [heights, np.zeros((len(heights), spare))],
                *([side * reach.T, np.zeros((spare, 1)), -np.eye(spare)] for side in (1, -1)),
            ]
        ),
        b_ub=np.zeros(len(heights) + 2 * spare),
        bounds=[(-1, 1)] * (count - 1) + [last] + [(None, None)] * (1 + spare),
    )
    return np.asarray(found.x[:count]) if found.success else None


def _margins(target: Floats) -> Iterator[tuple[str, float, Floats]]:
    """For each weight w, the polynomial w q^2 with integral 1 and the least mean, and that mean."""
    order = len(target)
    x, weights = gauss_rule(order + 1)
    basis = legendre_basis(x, order)
    signed_density = 1 + basis @ target
    for name, w, q in _factors(x, basis):
        weighted = q.T * (weights * w)
        values, vectors = eigh((weighted * signed_density) @ q, weighted @ q)
        yield name, float(values[0]), (weights * w * (q @ vectors[:, 0]) ** 2) @ basis


def _factors(x: Floats, basis: Floats) -> list[tuple[str, Floats, Floats]]:
    """The weights w that are >= 0 on [0, 1], named, each with a basis for q at the points x."""
    half, odd = divmod(basis.shape[1], 2)
    q = np.column_stack([np.ones_like(x), basis[:, :half]])
    if odd:
        return [("x", x, q), ("1-x", 1 - x, q)]
    return [("1", np.ones_like(x), q), ("x(1-x)", x * (1 - x), q[:, :-1])]
