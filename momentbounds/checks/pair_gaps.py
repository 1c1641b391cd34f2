"""Every gap between two densities on the unit cube, each with its numerical error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentbounds.checks.column_pair import ColumnPair, Tabulation
from momentbounds.numeric.density_gaps import kl_divergence, product_l1
from momentbounds.numeric.floats import Floats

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
