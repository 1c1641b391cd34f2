"""Two densities on the unit cube, in floats: their smoothness and the gaps between them.

`check`, `sweep` and the search of `worst_case` all measure a `TabulatedPair`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.fft import dct

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, NumericalError
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.distributions import Distribution, Interval, no_mass
from momentbounds.numeric.divergences import kl_terms, product_l1
from momentbounds.numeric.quadrature import Rule, gauss_rule, integrate, legendre_basis

_EPS = float(np.finfo(np.float64).eps)
_MOST_LOST_MASS = 1e-3
_TAILS = np.array([1e-15, 1e-9, 1e-5, 1e-2, 0.15, 0.5])
_DEGREES = (32, 128, 512)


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
    """Gaps between p and q. `fitted` is None when a fit failed.

    `dependence` is the larger KL divergence of a density from the product of its marginals.
    """

    moment_l1: Measured
    moment_l2: Measured
    cmd: Measured
    l1: Measured
    kl: Measured
    fitted: FittedGaps | None
    dependence: Measured = Measured(0.0)


@dataclass(frozen=True, eq=False)
class TabulatedPair:
    """Two densities on the nodes of a rule. Arrays have p in row 0 and q in row 1.

    Every gap is computed from `log_ratio`, which is log(p / q), and never by subtracting two close
    densities. So it is as accurate as that ratio, however close the pair is.
    """

    rule: Rule
    basis: Floats  # eta_1 to eta_m at the nodes
    logs: Floats
    log_ratio: Floats

    @cached_property
    def masses(self) -> Floats:
        return np.asarray(np.exp(self.logs) * self.rule.weights)

    @cached_property
    def moved(self) -> Floats:
        """The masses of q, less those of p."""
        (p, q), u = self.masses, self.log_ratio
        return np.asarray(np.where(abs(u) < 1, p * np.expm1(-np.maximum(u, -1)), q - p))

    @property
    def moment_gaps(self) -> Floats:
        """The differences of the m Legendre moments."""
        return np.asarray(self.moved @ self.basis)

    @property
    def central_gaps(self) -> Floats:
        """The differences of the means, and of the central moments of the orders 2 to m."""
        nodes, p = self.rule.nodes, self.masses[0]
        shift, about_p = self.moved @ nodes, nodes - p @ nodes
        about_q = about_p - shift
        gaps, power, between = [shift], about_q, np.ones_like(nodes)
        for _ in range(1, self.basis.shape[1]):
            # At order j, `power` is about_q^j and about_p^j - about_q^j is shift * between.
            between, power = between * about_p + power, power * about_q
            gaps.append(self.moved @ power - shift * (p @ between))
        return np.array(gaps)

    @property
    def kl(self) -> float:
        return _kl(self.rule.weights, self.logs[0], self.logs[1], self.log_ratio)

    def fits(self) -> list[MaxEntDensity]:
        """The maximum-entropy densities p* and q* with the moments of p and q."""
        return [fit_column(row.tolist(), "legendre") for row in self.masses @ self.basis]

    def of_fits(self, fits: Sequence[MaxEntDensity]) -> "TabulatedPair":
        logs = np.stack([fit.logpdf(self.rule.nodes) for fit in fits])
        return TabulatedPair(self.rule, self.basis, logs, logs[0] - logs[1])

    def entropy_gaps(self, fitted: "TabulatedPair") -> Floats:
        """KL(p, p*) and KL(q, q*). No other member of the family is nearer, so a misfit errs up."""
        return np.array(list(map(partial(_kl, self.rule.weights), self.logs, fitted.logs)))

    def misfit(self, fitted: "TabulatedPair") -> float:
        """The moment residuals in the Fisher norm: to first order, it bounds the fits' L1 error."""
        features = np.column_stack([np.ones(len(self.basis)), self.basis])
        total = 0.0
        for own, masses in zip(self.masses, fitted.masses, strict=True):
            residual = (own - masses) @ features
            step = np.linalg.lstsq(features.T * masses @ features, residual)[0]
            total += math.sqrt(abs(residual @ step))
        return total


def _kl(weights: Floats, log_p: Floats, log_q: Floats, log_ratio: Floats | None = None) -> float:
    if (log_q[log_p > -np.inf] == -np.inf).any():
        return math.inf
    with np.errstate(invalid="ignore", over="ignore"):
        return float(weights @ kl_terms(log_p, log_q, log_ratio))


class UnitDensity(NamedTuple):
    """A density on [0, 1], with break points that show a quadrature where its mass lies."""

    logpdf: Callable[[Floats], Floats]
    breaks: Floats

    def pdf(self, x: Floats) -> Floats:
        return np.exp(self.logpdf(x))


def truncate(distribution: Distribution, support: Interval) -> UnitDensity:
    """Cut a density to `support`, and map that to [0, 1]."""
    low, high = support
    width = high - low
    tail, quantile = distribution.cdf, distribution.ppf
    # Far in the upper tail the CDF has rounded to 1; the survival function keeps its digits.
    if distribution.cdf(low) > 0.5:
        tail, quantile = distribution.sf, distribution.isf
    start, stop = sorted(tail(np.array(support, dtype=np.float64)))
    mass = stop - start
    if not mass > 1e-290:
        raise no_mass(support)
    inner = quantile(np.concatenate([start + mass * _TAILS, stop - mass * _TAILS[:-1]]))
    ends = np.append((np.array([distribution.low, distribution.high]) - low) / width, [0, 1])
    inner = (inner - low) / width
    # A break just beside an end would leave a singularity at that end between two floats.
    breaks = np.append(ends, inner[np.abs(inner[:, None] - ends).min(axis=1) > 1e-6])
    shift = np.log(width) - np.log(mass)
    logpdf = partial(_cut_logpdf, distribution, low, high, shift)  # A closure would not pickle.
    return UnitDensity(logpdf, np.unique(breaks[(breaks >= 0) & (breaks <= 1)]))


def _cut_logpdf(
    distribution: Distribution, low: float, high: float, shift: float, x: Floats
) -> Floats:
    return distribution.logpdf(np.clip(low + (high - low) * x, low, high)) + shift


class ColumnPair:
    """Two densities on a fine rule and on a coarser one, whose disagreement estimates errors.

    Attributes:
        noise: The L1 error that both rules share: rounding, and mass that neither can reach.
        fits: Their maximum-entropy fits. Empty if one failed, with the reason in `failure`.
    """

    def __init__(self, p: UnitDensity, q: UnitDensity, m: int, rules: Sequence[Rule] = ()) -> None:
        """Without `rules`, two are adapted to the densities."""
        self.densities = p, q
        (self.fine, lost), (self.coarse, _) = (self._on(x, m) for x in rules or self._adapted())
        if not lost < _MOST_LOST_MASS:
            raise NumericalError(
                "a density is too peaked to integrate in floating point; "
                "pass a `support=` that fits its peak or leaves out its pole"
            )
        magnitude = np.abs(np.where(self.fine.masses > 0, self.fine.logs, 0))
        self.noise = lost + _EPS * float((self.fine.masses * (2 + magnitude)).sum())
        try:
            self.fits, self.failure = self.fine.fits(), ""
        except (ImpossibleMomentsError, NumericalError) as error:
            self.fits, self.failure = [], str(error)

    def _adapted(self) -> tuple[Rule, Rule]:
        def integrands(x: Floats) -> Floats:
            logs = np.stack([density.logpdf(x) for density in self.densities])
            heights = np.exp(logs)
            entropies = heights * np.where(heights > 0, logs, 0)
            return np.vstack([heights, entropies, np.abs(heights[0] - heights[1])])

        breaks = np.concatenate([*(each.breaks for each in self.densities), np.linspace(0, 1, 33)])
        integral = integrate(integrands, breaks)
        return integral.rule, integral.coarse_rule

    def _on(self, rule: Rule, m: int) -> tuple[TabulatedPair, float]:
        """The pair renormalised on the rule, and how much mass that had to make up."""
        logs = np.stack([density.logpdf(rule.nodes) for density in self.densities])
        totals = np.maximum((np.exp(logs) * rule.weights).sum(axis=1), np.finfo(np.float64).tiny)
        logs -= np.log(totals)[:, None]
        with np.errstate(invalid="ignore"):  # where both densities are 0
            pair = TabulatedPair(rule, legendre_basis(rule.nodes, m), logs, logs[0] - logs[1])
        return pair, float(np.abs(totals - 1).sum())


def pair_gaps(
    columns: Sequence[ColumnPair], *, coupling: Floats | None = None, atoms: int = 256
) -> PairGaps:
    """Measure the gaps between the products of the columns' densities.

    With `coupling`, each density's first two columns are joined by the copula factor
    1 + theta g(x) g(y), for its own theta in (-1, 1). Each g is linear with mean 0, so the
    marginals stay as they are, and the entropy gap grows by the mutual information.
    """
    rules = [column.fine for column in columns], [column.coarse for column in columns]
    noise, m = sum(column.noise for column in columns), columns[0].fine.basis.shape[1]
    moment_noise = noise * math.sqrt(2 * m + 1)
    floors = (m * moment_noise, math.sqrt(m) * moment_noise, 2 * noise)
    moment_l1, moment_l2, cmd = map(_measured, *map(_moment_distances, rules), floors)
    joint, information = zip(*(_coupled(tables, coupling) for tables in rules), strict=True)
    l1, kl = _l1_and_kl(joint, noise, atoms)
    fine, coarse = (float(each.max()) for each in information)
    dependence = _divergence(fine, coarse, noise) if fine else Measured(0.0)
    if not all(column.fits for column in columns):
        return PairGaps(moment_l1, moment_l2, cmd, l1, kl, None, dependence)
    fits = [column.fits for column in columns]
    fitted = [list(map(TabulatedPair.of_fits, tables, fits)) for tables in rules]
    fine, coarse = (
        float(sum(map(TabulatedPair.entropy_gaps, tables, own), mutual).max())
        for tables, own, mutual in zip(rules, fitted, information, strict=True)
    )
    noise += sum(map(TabulatedPair.misfit, rules[0], fitted[0]))
    of_fits = FittedGaps(*_l1_and_kl(fitted, noise, atoms), _divergence(fine, coarse, noise))
    return PairGaps(moment_l1, moment_l2, cmd, l1, kl, of_fits, dependence)


def _moment_distances(tables: Sequence[TabulatedPair]) -> tuple[float, float, float]:
    """|dmu|_1, |dmu|_2 and the CMD."""
    legendre = np.array([table.moment_gaps for table in tables])
    cmd = np.linalg.norm([table.central_gaps for table in tables], axis=0).sum()
    return float(np.abs(legendre).sum()), float(np.linalg.norm(legendre)), float(cmd)


def _coupled(
    tables: list[TabulatedPair], coupling: Floats | None
) -> tuple[list[TabulatedPair], Floats]:
    """Independent factors, of which the first has two columns; and their mutual information."""
    if coupling is None:
        return tables, np.zeros(2)
    first, second, *others = tables
    means = [(table.masses @ table.rule.nodes)[:, None] for table in (first, second)]
    g, h = ((first.rule.nodes - mean) / np.maximum(mean, 1 - mean) for mean in means)
    copula = np.log1p(coupling[:, None, None] * g[:, :, None] * h[:, None]).reshape(2, -1)
    apart = (first.logs[:, :, None] + second.logs[:, None]).reshape(2, -1)
    logs, weights = apart + copula, np.outer(first.rule.weights, second.rule.weights).ravel()
    unplaced = np.empty(0)  # L1 and KL need neither nodes nor a basis
    joined = TabulatedPair(Rule(unplaced, weights), unplaced, logs, logs[0] - logs[1])
    return [joined, *others], np.array(list(map(partial(_kl, weights), logs, apart)))


def _l1_and_kl(
    rules: Sequence[Sequence[TabulatedPair]], noise: float, atoms: int
) -> tuple[Measured, Measured]:
    """`noise` is how far, in L1, the tabulated densities may be from the intended ones."""
    (fine, bracket), (coarse, _) = (
        product_l1([tuple(table.masses) for table in tables], atoms=atoms) for tables in rules
    )
    fine_kl, coarse_kl = (sum(table.kl for table in tables) for tables in rules)
    return _measured(fine, coarse, bracket + noise), _divergence(fine_kl, coarse_kl, noise)


def _divergence(fine: float, coarse: float, noise: float) -> Measured:
    """KL grows like a square, so noise in the densities moves its root."""
    return _measured(fine, coarse, noise * (2 * math.sqrt(fine) + fine + noise))


def _measured(fine: float, coarse: float, floor: float) -> Measured:
    return Measured(fine) if math.isinf(fine) else Measured(fine, 2 * abs(fine - coarse) + floor)


class Smoothness(NamedTuple):
    """Upper estimates of sup |f| and, by their order, of the L2 norms of f's derivatives.

    The norms are infinite when no series converges: at a kink, a jump or a pole.
    """

    size: float
    derivatives: dict[int, float]


def smoothness(f: Callable[[Floats], Floats], highest: int, probes: Floats) -> Smoothness:
    """Measure f, which is log p or p. Its series must match at `probes`, to expose spikes."""
    probed, orders = f(probes), range(1, highest + 1)
    for degree in _DEGREES:
        values = f((1 + np.cos(np.linspace(0, np.pi, degree + 1))) / 2)
        size = float(np.abs(np.concatenate([values, probed])).max())
        if not 0 < size < math.inf:
            size = size and math.inf
            return Smoothness(size, dict.fromkeys(orders, size))
        series = dct(values, type=1) / degree
        series[[0, -1]] /= 2
        noise = 16 * _EPS * max(size, 1)
        series = chebyshev.chebtrim(series, noise)
        if series.size > degree * 3 // 4:
            continue
        if np.abs(chebyshev.chebval(2 * probes - 1, series) - probed).max() < 1e4 * noise:
            # The first terms that drowned in rounding noise weigh most in a derivative.
            hidden = np.append(np.zeros(series.size + 1), 2 * noise)
            norms = {r: _derivative_norm(series, r) + _derivative_norm(hidden, r) for r in orders}
            return Smoothness(_supremum(series) + 1e4 * noise, norms)
    return Smoothness(size, dict.fromkeys(orders, math.inf))


def _supremum(series: Floats) -> float:
    turning = chebyshev.chebroots(chebyshev.chebder(series)).real
    candidates = np.append(np.clip(turning, -1, 1), [-1, 1])
    return float(np.abs(chebyshev.chebval(candidates, series)).max())


def _derivative_norm(series: Floats, r: int) -> float:
    nodes, weights = gauss_rule(series.size)
    values = chebyshev.chebval(2 * nodes - 1, chebyshev.chebder(series, r, scl=2))
    return math.sqrt(weights @ values**2)
