"""One column of a source and a target density, cut to a support and tabulated on common nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis
from momentbounds.numeric.quadrature import Rule, integrate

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
