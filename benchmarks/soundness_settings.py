"""Pairs of populations whose risks and epsilons are known exactly, and samples from them.

A population gives a mass and a failure probability to each cell of a grid on the unit cube. For
C2 a row is the centre of its cell. C1 needs a density, so there a row is uniform within its cell.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from scipy.optimize import minimize
from scipy.special import entr, logsumexp, ndtri, softmax

GROUP_SIZES = (10, 50)
GROUP_LOYALTY = 0.95  # The chance that a row repeats its group's own row.


@dataclass(frozen=True, eq=False)
class Population:
    """`masses` and `failure` have one entry for each of the `cells`, in `grid`'s order."""

    cells: np.ndarray
    masses: np.ndarray
    failure: np.ndarray

    @property
    def risk(self) -> float:
        return float(self.masses @ self.failure)

    @cached_property
    def side(self) -> int:
        return len(np.unique(self.cells[:, 0]))

    def draw(self, count: int, rng: np.random.Generator, *, smooth: bool) -> np.ndarray:
        """Independent rows, with the loss as their last column."""
        chosen = rng.choice(len(self.masses), count, p=self.masses)
        rows = self.cells[chosen]
        if smooth:
            rows = rows + rng.uniform(-0.5, 0.5, rows.shape) / self.side
        return np.column_stack([rows, rng.random(count) < self.failure[chosen]])

    @cached_property
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Three Gauss nodes in each cell of one axis, and their weights."""
        nodes, weights = leggauss(3)
        centres = np.unique(self.cells[:, 0])[:, None]
        return (centres + nodes / 2 / self.side).ravel(), np.tile(
            weights / 2, self.side
        ) / self.side

    def log_maxent(self, m: int) -> np.ndarray:
        """Each column's log p* at the nodes, found without the package's solver."""
        nodes, weights = self.quadrature
        basis = legvander(2 * nodes - 1, m)[:, 1:]

        def dual(at: np.ndarray, moments: np.ndarray) -> tuple[float, np.ndarray]:
            exponents = basis @ at + np.log(weights)
            return logsumexp(exponents) - at @ moments, softmax(exponents) @ basis - moments

        columns = []
        for values in self.cells.T:
            density = np.bincount((values * self.side).astype(int), self.masses) * self.side
            moments = (np.repeat(density, 3) * weights) @ basis
            at = minimize(dual, np.zeros(m), (moments,), jac=True, tol=1e-10).x
            columns.append(basis @ at - logsumexp(basis @ at, b=weights))
        return np.array(columns)


@dataclass(frozen=True, eq=False)
class Setting:
    """`units` counts the rows of each sample, or its groups if `grouped`."""

    source: Population
    target: Population
    units: tuple[int, int]
    m: int = 2
    reference: str = "source"
    grouped: bool = False
    groups_ignored: bool = False
    sketched: bool = False
    dropped_share: float = 0.0
    labelled_rows: int = 0

    def sample(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the source (0) or the target (1) with their losses, and each row's group."""
        population, smooth = (self.source, self.target)[side], self.reference == "uniform"
        rows = population.draw(self.units[side], rng, smooth=smooth)
        groups = np.arange(len(rows))
        if self.grouped:
            groups = np.repeat(groups, rng.integers(*GROUP_SIZES, len(rows), endpoint=True))
            loyal = rng.random((len(groups), 1)) < GROUP_LOYALTY
            rows = np.where(loyal, rows[groups], population.draw(len(groups), rng, smooth=smooth))
        return rows, groups

    def with_dropped(self, risk: float) -> float:
        """The risk of all target rows, if the incomplete ones fail every time."""
        return risk + (1 - risk) * self.dropped_share

    @cached_property
    def log_maxents(self) -> tuple[np.ndarray, np.ndarray]:
        return self.source.log_maxent(self.m), self.target.log_maxent(self.m)

    @cached_property
    def entropy_gap(self) -> float:
        """C1's true epsilon."""
        gaps = [
            (entr(np.exp(logs)) @ population.quadrature[1]).sum()
            - (entr(population.masses).sum() - np.log(len(population.masses)))
            for population, logs in zip((self.source, self.target), self.log_maxents, strict=True)
        ]
        return max(0.0, *map(float, gaps))


def grid(side: int, d: int) -> np.ndarray:
    return (np.indices([side] * d).reshape(d, -1).T + 0.5) / side


def population(cells: np.ndarray, density: np.ndarray | float, failure: np.ndarray) -> Population:
    masses = np.broadcast_to(density, len(cells))
    return Population(cells, masses / masses.sum(), np.asarray(failure, dtype=float))


def pair(
    cells: np.ndarray, p: np.ndarray | float, q: np.ndarray | float, failure: np.ndarray
) -> tuple[Population, Population]:
    """A covariate shift."""
    return population(cells, p, failure), population(cells, q, failure)


def copula(cells: np.ndarray, correlation: float) -> np.ndarray:
    """A Gaussian copula with one correlation between all columns, up to a factor."""
    z, identity = ndtri(cells), np.eye(cells.shape[1])
    precision = np.linalg.inv(correlation + (1 - correlation) * identity)
    return np.exp(-((z @ (precision - identity)) * z).sum(axis=1) / 2)


def _settings() -> dict[str, Setting]:
    line, fine, square, cube = grid(240, 1), grid(4000, 1), grid(60, 2), grid(14, 3)
    x, t = line[:, 0], fine[:, 0]
    betas = pair(line, x**0.5 * (1 - x) ** 4, x * (1 - x) ** 3, 0.05 + 0.8 * x**2)
    exponentials = pair(fine, np.exp(-2 * t**2), np.exp(-t - 2 * t**2), 0.15 * (1 - t))
    dependent = pair(
        cube, copula(cube, 0.7), copula(cube, 0.5) * np.exp(cube[:, 0]), cube.prod(axis=1)
    )
    # Mass moves to stripes that two moments barely see. The loss is their indicator, and q / p is
    # constant inside and outside them, so KL(q, p) = kl(risk_q, risk_p): the bound is attained.
    stripes = np.cos(8 * np.pi * x) > 0
    worst = pair(line, np.where(stripes, 1, 4), 1.0, stripes)
    relabelled = [population(line, 1.0, np.full(len(x), risk)) for risk in (0.1, 0.3)]
    grouped = Setting(*pair(line, 1.0, np.exp(x / 2), x > 0.7), (60, 20), grouped=True)
    return {
        "C2 skewed; sketch": Setting(*betas, (800, 1500), m=3, sketched=True),
        "C2 dependent columns; 5% dropped": Setting(*dependent, (500, 400), dropped_share=0.05),
        "C2 grouped": grouped,
        "C2 groups ignored": replace(grouped, groups_ignored=True),
        "C2 rare losses; sketch": Setting(
            *pair(line, 1.0, np.exp(2 * x), 0.02 * x**3), (1000, 1000), sketched=True
        ),
        "C2 small k, no shift": Setting(*pair(line, 1.0, 1.0, 0.4 * x), (60, 60)),
        "C2 worst-case loss": Setting(*worst, (600, 450)),
        "C2 worst-case labels; 100 labelled": Setting(*relabelled, (500, 150), labelled_rows=100),
        "C1 skewed; sketch": Setting(
            *exponentials, (2000, 3000), reference="uniform", sketched=True
        ),
        "C1 dependent columns; 100 labelled": Setting(
            *pair(square, copula(square, 0.4), copula(square, 0.3), square.prod(axis=1) / 4),
            (250, 250),
            m=1,
            reference="uniform",
            labelled_rows=100,
        ),
    }


SETTINGS = _settings()
