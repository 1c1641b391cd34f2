"""C1: the thesis's own assumption, with a confidence region for each domain's moments.

Write p^ for the maximum-entropy fit to a sample, and p* for that to its population. Each region
around the sample's moments spends a budget on holding the true moments, and gives the largest
KL(p*, p^) inside it. A second, independent sample (`other`) lends the coordinates and picks the
region. See "C1: the uniform reference" in docs/certificate-proofs.md.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.errors import MomentBoundsError
from momentbounds.core.ledger import Budget
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity, ProductDensity
from momentbounds.maxent.dual import (
    checking_rule,
    legendre_series,
    panel_edges,
    roots_inside,
    series_at,
)
from momentbounds.maxent.feasibility import all_possible
from momentbounds.maxent.fit import fit_maxent_batch
from momentbounds.moments.unit_map import UnitMap
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis, legendre_norms
from momentbounds.risk.certificates.curve import (
    MOST_TEST_ROWS,
    MOST_TRAINING_ROWS,
    Curve,
    Outcome,
    column_shifts,
    floor,
    nothing,
    sampling_noise,
    telling_event,
)
from momentbounds.risk.certificates.premises import declared_map, refuse_atoms
from momentbounds.risk.certificates.samples import (
    CertifySettings,
    Columns,
    Features,
    RowSample,
    Sample,
)
from momentbounds.risk.limits import coin_kl, count_upper, mean_upper

_LEAST_VARIANCE = 1e-9  # Below it, rounding in the moments would show in whitened coordinates.
_MARGIN = 1 + 1e-5
_REHEARSAL_REACH = 0.85  # A ball that barely works on one sample may fail on the other.
_LEAST_ROWS = 20
_ADVICE = "add rows, or use a smaller m, fewer columns or a tighter support"
_FIT_MARGIN = 1e-9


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


def certify_from_uniform(
    every_row: RowSample,
    target: Sample,
    columns: Columns,
    settings: CertifySettings,
    floor_budget: Budget,
) -> Outcome:
    """`floor_budget` has the parts "curve" and "unlabelled test"."""
    unit_map = declared_map(every_row, target, columns, settings)
    rng = np.random.default_rng([settings.seed, 1])
    target, source = target.one_per_unit(rng), every_row.one_per_unit(rng)  # independent rows
    if min(len(source), len(target)) < _LEAST_ROWS:
        return nothing(f"it takes at least {_LEAST_ROWS} independent rows or groups; add more")
    for table in (source, target):
        refuse_atoms(table, columns)
    m = settings.m
    p_moments, q_moments = (_moments(table, unit_map, 2 * m) for table in (source, target))
    shifts = column_shifts(
        columns, source, target, [m] * len(p_moments), (q_moments - p_moments)[:, :m].ravel()
    )
    try:
        p, q = (_fitted(moments, m) for moments in (p_moments, q_moments))
    except MomentBoundsError:
        reason = f"no density could be fitted to some column's moments; {_ADVICE}"
        return replace(nothing(reason), shifts=shifts)
    p_fit, q_fit = (ProductDensity(tuple(column.fit for column in side)) for side in (p, q))
    divergence = q_fit.kl(p_fit)

    @cache
    def curve(budget: Budget) -> Curve:
        risk, source_fit, target_fit = budget.split("source risk", "source fit", "target fit")
        return Curve(
            mean_upper(float(source.losses.mean()), len(source), risk),
            fit_radius(p, q, len(source), source_fit),
            divergence * (1 + _FIT_MARGIN) + _FIT_MARGIN * len(p),
            fit_radius(q, p, len(target), target_fit),
        )

    rng = np.random.default_rng(settings.seed)
    radii = curve(floor_budget["curve"])
    for_source, for_target = floor_budget["unlabelled test"].split("source", "target")
    floors = [
        _entropy_gap_floor(table, unit_map, fit, budget, rng) - radius
        for table, fit, radius, budget in (
            (source, p_fit, radii.source_radius, for_source),
            (target, q_fit, radii.target_radius, for_target),
        )
        if isinstance(table, RowSample) and radius is not None and radius < math.inf
    ]

    def weigh(rows: RowSample) -> Floats:
        mapped = unit_map(rows.numbers)
        exponents = q_fit.logpdf(mapped) - p_fit.logpdf(mapped)
        return np.asarray(np.exp(exponents - exponents.max()))

    weights, tested = weigh(source), min(len(source), len(target)) / 2
    radius = max(radii.source_radius or 0.0, radii.target_radius)
    loose = math.inf in (radii.source_radius, radii.target_radius)
    return Outcome(
        curve,
        reason=f"these rows do not pin down {m} moments of every column; {_ADVICE}"
        if loose
        else "the fitted densities are too far apart or too uncertain; add rows, use fewer "
        "columns, or take the source as the reference",
        estimate=float(np.average(source.losses, weights=weights)),
        effective_rows=float(weights.sum() ** 2 / (weights**2).sum()),
        unlabelled_floor=max([0.0, *floors]),
        shifts=shifts,
        divergence=divergence,
        weights=weights if source is every_row else weigh(every_row),
        noise=None if loose else sampling_noise(tested, tested, settings.delta) + radius,
    )


def _moments(table: Sample, unit_map: UnitMap, order: int, rows: Indices | None = None) -> Floats:
    return table.feature_means(Features(unit_map, order), rows).reshape(-1, order)


def _fitted(moments: Floats, m: int) -> list[FittedColumn]:
    return [FittedColumn(row, fit_column(row[:m].tolist(), "legendre")) for row in moments]


def _entropy_gap_floor(
    table: RowSample,
    unit_map: UnitMap,
    fit: ProductDensity,
    budget: Budget,
    rng: np.random.Generator,
) -> float:
    """A lower limit for the KL divergence from the table's distribution to its fit."""
    m = fit.marginals[0].m
    training, test = np.array_split(rng.permutation(len(table)), 2)
    training, test = training[:MOST_TRAINING_ROWS], test[:MOST_TEST_ROWS]
    try:  # The event must not depend on the test rows, and `fit` does.
        stand_in = _fitted(_moments(table, unit_map, m, training), m)
    except MomentBoundsError:
        return 0.0
    draws = ProductDensity(tuple(column.fit for column in stand_in)).rvs(len(training), rng)
    even = np.ones(len(training))
    event = telling_event(unit_map(table.numbers[training]), even, draws, even)
    hits = int(event(fit.rvs(len(test), rng)).sum())
    for_rows, for_draws = budget.split("rows", "draws from the fit")
    return floor(
        table.share_lower(test, event(unit_map(table.numbers[test])), for_rows),
        count_upper(hits, len(test), for_draws),
    )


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
