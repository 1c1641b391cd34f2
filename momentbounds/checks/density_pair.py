"""Two densities on the unit cube: their smoothness and every gap between them, with its error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.fft import dct

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.numeric.divergences import kl_divergence, product_l1
from momentbounds.numeric.quadrature import Rule, gauss_rule, integrate, legendre_basis

_MOST_LOST_MASS = 1e-3

_TAILS = np.array([1e-15, 1e-9, 1e-5, 1e-2, 0.15, 0.5])


@dataclass(frozen=True)
class UnitDensity:
    """A density on [0, 1], with break points that show a quadrature where its mass lies."""

    logpdf: Callable[[Floats], Floats]
    breaks: Floats


def truncate(distribution: Any, support: tuple[float, float]) -> UnitDensity:
    """Cut a frozen continuous SciPy distribution, or a fitted density, to `support`."""
    low, high = support
    width = high - low
    fitted = isinstance(distribution, MaxEntDensity)
    tail, quantile = distribution.cdf, distribution.ppf
    # Far in the upper tail the CDF has rounded to 1; the survival function keeps its digits.
    if distribution.cdf(low) > 0.5:
        tail, quantile = distribution.sf, distribution.isf
    start, stop = sorted(tail(np.array(support, dtype=np.float64)))
    mass = stop - start
    if not mass > 1e-290:
        raise InputError(
            f"a distribution has no mass between {low:g} and {high:g}; "
            "pass a `support=` that covers it"
        )
    with np.errstate(all="ignore"):
        inner = quantile(np.concatenate([start + mass * _TAILS, stop - mass * _TAILS[:-1]]))
    own = distribution.support if fitted else distribution.support()
    ends = np.append((np.array(own) - low) / width, [0, 1])
    inner = (inner - low) / width
    # A break just beside an end would leave a singularity at that end between two floats.
    breaks = np.append(ends, inner[np.abs(inner[:, None] - ends).min(axis=1) > 1e-6])
    shift = np.log(width) - np.log(mass)
    logpdf = partial(_cut_logpdf, distribution, low, high, shift)  # A closure would not pickle.
    return UnitDensity(logpdf, np.unique(breaks[(breaks >= 0) & (breaks <= 1)]))


def _cut_logpdf(distribution: Any, low: float, high: float, shift: float, x: Floats) -> Floats:
    points = np.clip(low + (high - low) * x, low, high)
    with np.errstate(all="ignore"):
        return np.asarray(distribution.logpdf(points) + shift, dtype=np.float64)


@dataclass(frozen=True)
class Tabulation:
    """Both densities on one rule. Arrays have the source in row 0 and the target in row 1."""

    rule: Rule
    logs: Floats
    masses: Floats
    basis: Floats


@dataclass(frozen=True)
class ColumnPair:
    """Two densities on a fine rule and on a coarser one, whose disagreement estimates errors.

    `fits` are their maximum-entropy fits, or None with the reason in `failure`. `noise` is the L1
    error that both rules share: rounding, and mass that neither can reach.
    """

    densities: tuple[UnitDensity, UnitDensity]
    fine: Tabulation
    coarse: Tabulation
    noise: float
    fits: tuple[UnitDensity, ...] | None
    failure: str | None


def pair_column(
    p: UnitDensity, q: UnitDensity, m: int, rules: tuple[Rule, Rule] | None = None
) -> ColumnPair:
    """Tabulate and fit two densities, on `rules` (fine, coarse) or on rules adapted to them."""
    (fine, lost), (coarse, _) = (_tabulate(p, q, m, rule) for rule in rules or _adapted(p, q))
    if not lost < _MOST_LOST_MASS:
        raise NumericalError(
            "a density is too peaked to integrate in floating point; "
            "pass a `support=` that fits its peak or leaves out its pole"
        )
    magnitude = np.abs(np.where(fine.masses > 0, fine.logs, 0))
    noise = lost + float(np.finfo(np.float64).eps * (fine.masses * (2 + magnitude)).sum())
    try:
        fitted = [fit_column(row.tolist(), "legendre") for row in fine.masses @ fine.basis]
    except (ImpossibleMomentsError, NumericalError) as error:
        return ColumnPair((p, q), fine, coarse, noise, None, str(error))
    fits = tuple(
        UnitDensity(fit.logpdf, density.breaks) for fit, density in zip(fitted, (p, q), strict=True)
    )
    return ColumnPair((p, q), fine, coarse, noise, fits, None)


def _adapted(p: UnitDensity, q: UnitDensity) -> tuple[Rule, Rule]:
    def integrands(x: Floats) -> Floats:
        logs = np.stack([p.logpdf(x), q.logpdf(x)])
        heights = np.exp(logs)
        entropies = heights * np.where(heights > 0, logs, 0)
        return np.vstack([heights, entropies, np.abs(heights[0] - heights[1])])

    breaks = np.concatenate([p.breaks, q.breaks, np.linspace(0, 1, 33)])
    integral = integrate(integrands, breaks)
    return integral.rule, integral.coarse_rule


def _tabulate(p: UnitDensity, q: UnitDensity, m: int, rule: Rule) -> tuple[Tabulation, float]:
    """The pair renormalised on the rule, and how much mass that had to make up."""
    logs = np.stack([p.logpdf(rule.nodes), q.logpdf(rule.nodes)])
    masses = np.exp(logs) * rule.weights
    totals = np.maximum(masses.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    table = Tabulation(rule, logs - np.log(totals), masses / totals, legendre_basis(rule.nodes, m))
    return table, float(np.abs(totals - 1).sum())


# Log densities of source and target (two rows) on some weights: a column, or two joined ones.
_Factor = tuple[Floats, Floats]


@dataclass(frozen=True)
class Measured:
    """A quantity that cannot be negative, and an estimate of its numerical error."""

    value: float
    error: float = 0.0

    @property
    def lower(self) -> float:
        return max(self.value - self.error, 0.0)

    @property
    def upper(self) -> float:
        return self.value + self.error

    def halved(self) -> "Measured":
        return Measured(self.value / 2, self.error / 2)


@dataclass(frozen=True)
class FittedGaps:
    """Gaps between the maximum-entropy fits p* and q*, and the larger of KL(p, p*), KL(q, q*)."""

    l1: Measured
    kl: Measured
    entropy_gap: Measured


@dataclass(frozen=True)
class PairGaps:
    """Gaps between p and q. `fitted` is None when a fit failed."""

    moment_l1: Measured
    moment_l2: Measured
    cmd: Measured
    l1: Measured
    kl: Measured
    fitted: FittedGaps | None


def pair_gaps(
    columns: Sequence[ColumnPair],
    *,
    coupling: tuple[float, float] | None = None,
    atoms: int = 256,
) -> PairGaps:
    """Measure the gaps between the products of the columns' densities.

    With `coupling`, each density's first two columns are joined by the copula factor
    1 + theta g(x) g(y), for its own theta in (-1, 1). Each g is linear with mean 0, so the
    marginals stay as they are.
    """
    tables = [column.fine for column in columns], [column.coarse for column in columns]
    noise = sum(column.noise for column in columns)
    m = columns[0].fine.basis.shape[1]
    moment_noise = noise * math.sqrt(2 * m + 1)
    fine, coarse = (_moment_gaps(side) for side in tables)
    floors = (m * moment_noise, math.sqrt(m) * moment_noise, 2 * noise)
    moment_l1, moment_l2, cmd = map(_measured, fine, coarse, floors)
    joint = [_factors(side, [table.logs for table in side], coupling) for side in tables]
    l1, kl = _l1_and_kl(joint, noise, atoms)
    return PairGaps(moment_l1, moment_l2, cmd, l1, kl, _fitted(columns, coupling, noise, atoms))


def _measured(fine: float, coarse: float, floor: float) -> Measured:
    if math.isinf(fine):
        return Measured(fine)
    return Measured(fine, 2 * abs(fine - coarse) + floor)


def _moment_gaps(tables: Sequence[Tabulation]) -> tuple[float, float, float]:
    legendre = np.array([(table.masses[0] - table.masses[1]) @ table.basis for table in tables])
    central = np.array([np.subtract(*_central_moments(table)) for table in tables])
    cmd = np.linalg.norm(central, axis=0).sum()
    return float(np.abs(legendre).sum()), float(np.linalg.norm(legendre)), float(cmd)


def _central_moments(table: Tabulation) -> Floats:
    means = table.masses @ table.rule.nodes
    offsets = table.rule.nodes - means[:, None]
    powers = np.cumprod(np.broadcast_to(offsets, (table.basis.shape[1], *offsets.shape)), axis=0)
    moments = (powers * table.masses).sum(axis=2)
    moments[0] = means
    return np.asarray(moments.T)


def _factors(
    tables: Sequence[Tabulation], logs: Sequence[Floats], coupling: tuple[float, float] | None
) -> list[_Factor]:
    factors = [(log, table.rule.weights) for log, table in zip(logs, tables, strict=True)]
    if coupling is None:
        return factors
    joined = logs[0][:, :, None] + logs[1][:, None, :] + _log_copula(tables, coupling)
    weights = np.outer(factors[0][1], factors[1][1]).ravel()
    return [(joined.reshape(2, -1), weights), *factors[2:]]


def _log_copula(tables: Sequence[Tabulation], coupling: tuple[float, float]) -> Floats:
    def centred(table: Tabulation) -> Floats:
        means = (table.masses @ table.rule.nodes)[:, None]
        return np.asarray((table.rule.nodes - means) / np.maximum(means, 1 - means))

    theta = np.array(coupling)[:, None, None]
    return np.asarray(
        np.log1p(theta * centred(tables[0])[:, :, None] * centred(tables[1])[:, None])
    )


def _l1_and_kl(
    fine_and_coarse: Sequence[list[_Factor]], noise: float, atoms: int
) -> tuple[Measured, Measured]:
    """`noise` is how far, in L1, the tabulated densities may be from the intended ones."""
    (fine, bracket), (coarse, _) = (
        product_l1([tuple(np.exp(logs) * weights) for logs, weights in factors], atoms=atoms)
        for factors in fine_and_coarse
    )
    fine_kl, coarse_kl = (
        sum(kl_divergence(logs[0], logs[1], weights) for logs, weights in factors)
        for factors in fine_and_coarse
    )
    return _measured(fine, coarse, bracket + noise), _divergence(fine_kl, coarse_kl, noise)


def _divergence(fine: float, coarse: float, noise: float) -> Measured:
    """KL grows like a square, so noise in the densities moves its root."""
    return _measured(fine, coarse, noise * (2 * math.sqrt(fine) + fine + noise))


def _fitted(
    columns: Sequence[ColumnPair], coupling: tuple[float, float] | None, noise: float, atoms: int
) -> FittedGaps | None:
    fits = [column.fits for column in columns if column.fits is not None]
    if len(fits) < len(columns):
        return None
    products, entropy_gaps, misfits = [], [], []
    for tables in ([column.fine for column in columns], [column.coarse for column in columns]):
        logs = [
            np.stack([fit.logpdf(table.rule.nodes) for fit in pair])
            for pair, table in zip(fits, tables, strict=True)
        ]
        products.append(_factors(tables, logs, None))
        actual = _factors(tables, [table.logs for table in tables], coupling)
        # Any member of the family is at least as far from p as p* is, so a misfit errs upwards.
        independent = _factors(tables, logs, None if coupling is None else (0, 0))
        entropy_gaps.append(max(_side_kl(actual, independent, side) for side in (0, 1)))
        misfits.append(sum(map(_misfit, tables, logs)))
    noise += misfits[0]
    l1, kl = _l1_and_kl(products, noise, atoms)
    return FittedGaps(l1, kl, _divergence(entropy_gaps[0], entropy_gaps[1], noise))


def _side_kl(first: list[_Factor], second: list[_Factor], side: int) -> float:
    return sum(
        kl_divergence(logs[side], others[side], weights)
        for (logs, weights), (others, _) in zip(first, second, strict=True)
    )


def _misfit(table: Tabulation, fitted_logs: Floats) -> float:
    """The moment residuals in the Fisher norm: to first order, it bounds the fits' L1 error."""
    features = np.column_stack([np.ones(len(table.basis)), table.basis])
    total = 0.0
    for masses, fitted in zip(table.masses, np.exp(fitted_logs) * table.rule.weights, strict=True):
        residual = (masses - fitted) @ features
        step = np.linalg.lstsq(features.T * fitted @ features, residual)[0]
        total += math.sqrt(abs(residual @ step))
    return total


_DEGREES = (32, 128, 512)
_NOISE = 16 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Smoothness:
    """Upper estimates of sup |log p| and of the L2 norm of its r-th derivative.

    `derivative` is infinite when no series converges: at a kink, a jump, a zero or a pole.
    """

    size: float
    derivative: float


def smoothness(logpdf: Callable[[Floats], Floats], r: int, probes: Floats) -> Smoothness:
    """Measure log p. The series must also match it at `probes`, which expose narrow features."""
    probed = logpdf(probes)
    for degree in _DEGREES:
        values = logpdf((1 + np.cos(np.linspace(0, np.pi, degree + 1))) / 2)
        size = float(np.abs(np.concatenate([values, probed])).max())
        if not math.isfinite(size):
            return Smoothness(math.inf, math.inf)
        if size == 0:
            return Smoothness(0.0, 0.0)
        series = dct(values, type=1) / degree
        series[[0, -1]] /= 2
        noise = _NOISE * max(size, 1)
        series = chebyshev.chebtrim(series, noise)
        if series.size > degree * 3 // 4:
            continue
        if np.abs(chebyshev.chebval(2 * probes - 1, series) - probed).max() < 1e4 * noise:
            # The first terms that drowned in rounding noise weigh most in a derivative.
            hidden = np.append(np.zeros(series.size + 1), 2 * noise)
            derivative = _derivative_norm(series, r) + _derivative_norm(hidden, r)
            return Smoothness(_supremum(series) + 1e4 * noise, derivative)
    return Smoothness(size, math.inf)


def _supremum(series: Floats) -> float:
    turning = chebyshev.chebroots(chebyshev.chebder(series)).real
    candidates = np.append(np.clip(turning, -1, 1), [-1, 1])
    return float(np.abs(chebyshev.chebval(candidates, series)).max())


def _derivative_norm(series: Floats, r: int) -> float:
    nodes, weights = gauss_rule(series.size)
    values = chebyshev.chebval(2 * nodes - 1, chebyshev.chebder(series, r, scl=2))
    return math.sqrt(weights @ values**2)
