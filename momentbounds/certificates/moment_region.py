"""How far the maximum-entropy fit to a sample can be from the fit to its population.

Write p^ for the first and p* for the second. Each region around the sample's moments spends a
budget on holding the true moments, and gives the largest KL(p*, p^) inside it. A second,
independent sample (`other`) lends the coordinates and picks the region.
docs/certificate-proofs.md has the proofs.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from momentbounds.confidence.bernoulli import coin_kl
from momentbounds.confidence.ledger import Budget
from momentbounds.maxent.batch import fit_maxent_batch
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.feasibility import all_possible
from momentbounds.maxent.mesh import (
    checking_rule,
    legendre_series,
    panel_edges,
    roots_inside,
    series_at,
)
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule, legendre_basis, legendre_norms

_LEAST_VARIANCE = 1e-9  # Below it, rounding in the moments would show in whitened coordinates.
_MARGIN = 1 + 1e-5
_REHEARSAL_REACH = 0.85  # A ball that barely works on one sample may fail on the other.


@dataclass(frozen=True, eq=False)
class FittedColumn:
    """A column's Legendre moments to order 2m, and the density fitted to the first m."""

    moments: Floats
    fit: MaxEntDensity

    @property
    def mean(self) -> Floats:
        return self.moments[: self.fit.m]

    @cached_property
    def covariance(self) -> Floats:
        """The sample covariance of eta_1..eta_m, whose products have degree 2m at most."""
        order = len(self.moments)
        nodes, weights = gauss_rule(order + 1)
        return self._covariance(nodes, weights * (1 + legendre_basis(nodes, order) @ self.moments))

    @cached_property
    def fit_covariance(self) -> Floats:
        nodes, weights = checking_rule(panel_edges(self.fit.coefficients))
        return self._covariance(nodes, weights * self.fit.pdf(nodes))

    def _covariance(self, nodes: Floats, masses: Floats) -> Floats:
        centred = legendre_basis(nodes, self.fit.m) - self.mean
        return np.asarray((centred.T * masses) @ centred)


FittedColumns = Sequence[FittedColumn]


def fit_radius(own: FittedColumns, other: FittedColumns, rows: int, budget: Budget) -> float:
    """An upper limit for KL(p*, p^), summed over the columns of a sample of `rows` rows.

    The regions are first tried on the other sample, so the choice costs no confidence.
    """
    names = [f"column {j}" for j in range(len(own))]
    tried = list(zip(other, budget.rehearsal().split(*names), strict=True))
    boxes = [box_radius(lent, lent, rows, part.rehearsal()) for lent, part in tried]
    balls = [ball_radius([lent], [lent], rows, part, _REHEARSAL_REACH) for lent, part in tried]
    one_ball = ball_radius(other, other, rows, budget.rehearsal(), _REHEARSAL_REACH)
    if one_ball < sum(map(min, boxes, balls)):
        return ball_radius(own, other, rows, budget)
    columns = zip(own, other, boxes, balls, budget.split(*names), strict=True)
    return sum(
        ball_radius([mine], [lent], rows, part)
        if ball < box
        else box_radius(mine, lent, rows, part)
        for mine, lent, box, ball, part in columns
    )


def box_radius(own: FittedColumn, other: FittedColumn, rows: int, budget: Budget) -> float:
    """Empirical Bernstein limits on each whitened moment. The worst case is at a corner."""
    m, whiten = own.fit.m, _whitening(other.covariance)
    if whiten is None or rows < 2:
        return math.inf
    level = math.log(2 / budget.spend(cases=2 * m))  # both sides of each moment
    variances = np.maximum(np.diag(whiten @ own.covariance @ whiten), 0) * rows / (rows - 1)
    ranges = np.array([np.ptp(_extreme_values(legendre_series(row))) for row in whiten])
    widths = np.sqrt(2 * variances * level / rows) + 7 * ranges * level / (3 * (rows - 1))
    signs = np.array(list(itertools.product((-1.0, 1.0), repeat=m)))
    corners = own.mean + np.linalg.solve(whiten, (signs * widths * _MARGIN).T).T
    if not all_possible(corners):
        return math.inf
    fits = fit_maxent_batch(corners, basis="legendre")
    if not fits.ok.all():
        return math.inf
    turn = fits.coefficients - own.fit.coefficients
    divergences = (turn * corners).sum(axis=1) - fits.log_partition + own.fit.log_partition
    # A fit that stops short errs low, by less than its residual times the distance it went.
    shortfall = (fits.residual + own.fit.residual + 1e-13) * (2 + np.abs(turn).sum(axis=1))
    return float((divergences + shortfall).max()) * _MARGIN


def ball_radius(
    own: FittedColumns, other: FittedColumns, rows: int, budget: Budget, reach: float = 1
) -> float:
    """Bousquet's limit on the length of the whitened error in all these columns together.

    The limit is infinite once the ball covers the share `reach` of the way to impossible moments.
    """
    dimensions = sum(column.fit.m for column in own)
    level = -math.log(budget.part("second moments", 0.2).spend(cases=dimensions))
    trace = variance = squared_range = 0.0
    conversions = []
    for mine, lent in zip(own, other, strict=True):
        whiten, natural = _whitening(lent.fit_covariance), _whitening(mine.fit_covariance)
        if whiten is None or natural is None:
            return math.inf
        longest = _longest(whiten, lent.mean)
        slack = longest * math.sqrt(level / (2 * rows))
        if slack >= 1:
            return math.inf
        offset = mine.mean - lent.mean
        second = whiten @ (mine.covariance + np.outer(offset, offset)) @ whiten
        spectrum = (np.linalg.eigvalsh(second) + slack) / (1 - slack)
        trace, variance = trace + spectrum.sum(), variance + spectrum[-1]
        squared_range += (longest + math.sqrt(spectrum[-1])) ** 2
        stretch = np.linalg.norm(natural @ np.linalg.inv(whiten), 2)
        misfit = np.linalg.norm(natural, 2) * math.sqrt(mine.fit.m) * mine.fit.residual
        conversions.append((float(stretch), float(misfit), _longest(natural, mine.mean)))

    tail = -math.log(budget.part("length", 0.8).spend()) / rows
    expected, jump = math.sqrt(trace / rows), math.sqrt(squared_range)
    length = expected + math.sqrt(2 * (variance + 2 * jump * expected) * tail) + jump * tail / 3
    length += math.hypot(*(misfit / stretch for stretch, misfit, _ in conversions))
    return max(
        _largest_divergence(stretch * length * _MARGIN, longest + misfit, reach)
        for stretch, misfit, longest in conversions
    )


def _largest_divergence(distance: float, longest: float, reach: float) -> float:
    """KL(p*, p^) at this distance in p^'s own metric, where no point is beyond `longest`."""
    if not distance * longest < reach:
        return math.inf
    rare = 1 / (1 + longest**2)
    return coin_kl(rare * (1 - distance * longest), rare) * _MARGIN


def _whitening(covariance: Floats) -> Floats | None:
    """The inverse symmetric square root, or None if it is singular."""
    spectrum, axes = np.linalg.eigh(covariance)
    return (axes / np.sqrt(spectrum)) @ axes.T if spectrum[0] > _LEAST_VARIANCE else None


def _longest(whiten: Floats, centre: Floats) -> float:
    """The greatest length of whiten @ (eta(x) - centre) on [0, 1]."""
    series = np.column_stack([-whiten @ centre, whiten * legendre_norms(len(centre))])
    square = np.zeros(1)
    for row in series:
        square = np.asarray(legendre.legadd(square, legendre.legmul(row, row)), np.float64)
    return math.sqrt(_extreme_values(square).max()) * _MARGIN


def _extreme_values(series: Floats) -> Floats:
    turning = roots_inside(np.asarray(legendre.legder(series), np.float64))
    return series_at(series, np.concatenate([[0.0, 1.0], turning]))
