"""Newton's method on the dual, for any basis and any mesh that follows the density.

The density of greatest entropy with E[basis] = target is exp(c . basis - log Z(c)), where c
minimises the convex dual, log Z(c) - c . target. The dual's gradient is the error in the moments,
and its Hessian is the covariance of the basis. Where the moments have errors, the target is the
point among them that is least along c.
"""

from math import inf, log
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg.lapack import dsyevd

from momentbounds.core.arrays import Floats
from momentbounds.numeric.quadrature import legendre_norms, panel_rule

ROUNDING_LEVEL = 1e-13  # of a residual
STEEPEST = 1e13  # coefficient
SUFFICIENT_DECREASE = 1e-4
_SHARES = (*(10.0 ** -np.arange(0.5, 14, 0.5)), 0.0)
_STEPS = 250  # many, since a step moves a thin peak only by its own width
_PATIENCE = 2
_SHORTEST_STEP = 1e-9
_LEAST_SPREAD = 1e-100  # a smaller error moves nothing, and its square may underflow

PANEL_NODES = 20
LARGEST_RISE = 6.0  # of the exponent on a panel
DEPTH = 60.0  # of the exponent below its peak, where the mass stops to matter
_CHECK_NODES = 27
_MAX_HALVINGS = 48


class Tabulated(NamedTuple):
    """The basis functions at a quadrature rule's nodes, a row per node, and the log weights."""

    basis: Floats
    log_weights: Floats


class Family(Protocol):
    """The densities exp(coefficients . basis - log Z) on some support."""

    def rule(self, coefficients: Floats, checking: bool = False) -> Tabulated | None:
        """A rule that resolves this density, or None if it has no finite mass.

        The one for `checking` is finer, and shares no node with the other.
        """


class Target(NamedTuple):
    """The means of the basis: `centre`, plus any `spread @ u` with every |u_j| <= 1."""

    centre: Floats
    spread: Floats | None = None

    @property
    def widths(self) -> Floats | float:
        """How far the errors can move each mean."""
        return 0.0 if self.spread is None else np.asarray(np.abs(self.spread).sum(axis=1))

    def least_mean(self, coefficients: Floats) -> float:
        """The least mean of this mix of the basis that the errors allow."""
        return float(coefficients @ self.centre) - self.least_along(coefficients)

    def least_along(self, coefficients: Floats) -> float:
        """How far the errors can lower coefficients . target."""
        return 0.0 if self.spread is None else float(np.abs(coefficients @ self.spread).sum())


class Solution(NamedTuple):
    """`residual` is the largest error in the mass or a mean, on the checking rule."""

    coefficients: Floats
    log_partition: float
    residual: float


class _Iterate(NamedTuple):
    coefficients: Floats
    basis: Floats
    log_masses: Floats
    log_partition: float

    @classmethod
    def at(cls, family: Family, coefficients: Floats) -> "_Iterate | None":
        rule = family.rule(coefficients)
        if rule is None:
            return None
        exponents = rule.basis @ coefficients + rule.log_weights
        log_partition = _log_sum_exp(exponents)
        return cls(coefficients, rule.basis, exponents - log_partition, log_partition)


class _Step(NamedTuple):
    change: Floats
    aim: Floats
    error: float
    decrement: float


def solve_from(
    family: Family, start: Floats, target: Target, enough: float = 0.0, steps: int = _STEPS
) -> Solution:
    """Newton's method from a density of finite mass, until `enough` or rounding stops it."""
    return _checked(family, _newton(family, _start(family, start), target, enough, steps), target)


def solve_by_continuation(family: Family, start: Floats, target: Target) -> Solution:
    """The fit with the least residual on the way through mixtures with the starting density.

    These keep the tails visible to Newton's method until they have found their shape.
    """
    state = _start(family, start)
    origin = np.exp(state.log_masses) @ state.basis
    best, setbacks = _checked(family, state, target), 0
    for share in _SHARES:
        spread = None if target.spread is None else (1 - share) * target.spread
        mixture = Target((1 - share) * target.centre + share * origin, spread)
        state = _newton(family, state, mixture, 0.1 * share, _STEPS)
        solution = _checked(family, state, target)
        setbacks = 0 if solution.residual < 0.8 * best.residual else setbacks + 1
        best = min(best, solution, key=lambda solution: solution.residual)
        if setbacks == _PATIENCE or best.residual < ROUNDING_LEVEL / 100:
            break
    return best


def _start(family: Family, coefficients: Floats) -> _Iterate:
    state = _Iterate.at(family, coefficients)
    assert state is not None, "a start needs a finite mass"
    return state


def _checked(family: Family, state: _Iterate, target: Target) -> Solution:
    """With errors, the residual is to the next step's aim, so it measures optimality too."""
    aim = target.centre if target.spread is None else _step(state, target).aim
    rule = family.rule(state.coefficients, checking=True)
    assert rule is not None, "an iterate has a finite mass"
    basis, log_weights = rule
    exponents = basis @ state.coefficients - state.log_partition + log_weights
    masses = np.exp(np.minimum(exponents, 100))
    residual = max(abs(masses.sum() - 1), np.abs(masses @ basis - aim).max())
    return Solution(state.coefficients, state.log_partition, float(residual))


def _newton(family: Family, state: _Iterate, target: Target, enough: float, steps: int) -> _Iterate:
    """Step until the error and the squared decrement are below `enough`, or rounding stops it."""
    previous = inf
    for _ in range(steps):
        step = _step(state, target)
        if max(step.decrement, step.error) <= enough or previous <= step.decrement < 1e-18:
            break
        moved = _line_search(family, state, target, step)
        if moved is None:
            break
        state, previous = moved, step.decrement
    return state


def _step(state: _Iterate, target: Target) -> _Step:
    masses = np.exp(state.log_masses)
    masses /= masses.sum()
    moments = masses @ state.basis
    deviations, directions = _principal_axes(np.sqrt(masses)[:, None] * (state.basis - moments))
    whiten, aim = directions / deviations[:, None], target.centre
    if target.spread is not None:
        # The point within the errors where the entropy's quadratic model is greatest.
        free = whiten @ (moments - aim) - deviations * (directions @ state.coefficients)
        pulls = state.coefficients @ target.spread
        aim = aim + target.spread @ _nearest_in_cube(whiten @ target.spread, free, pulls)
    scaled_error = whiten @ (aim - moments)
    error = float(np.abs(aim - moments).max())
    return _Step(scaled_error @ whiten, aim, error, float(scaled_error @ scaled_error))


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The singular values, and the right singular vectors as rows."""
    variances, vectors, failed = dsyevd(centred.T @ centred)
    if not failed and variances[0] > 1e-9 * variances[-1]:
        return np.sqrt(variances), vectors.T
    # Factoring the Hessian's square root loses half as many digits as factoring the Hessian.
    _, deviations, directions = np.linalg.svd(np.linalg.qr(centred, mode="r"))
    return np.maximum(deviations, 1e-14), directions


def _nearest_in_cube(matrix: Floats, wanted: Floats, pulls: Floats) -> Floats:
    """The u with every |u_j| <= 1 that makes |matrix @ u - wanted| least, by an active set.

    It starts from the faces that the last step's multipliers, `pulls`, point to. They seldom
    change, and SciPy's solver takes no starting point.
    """
    held = np.abs(pulls) > 1e-9 * np.abs(pulls).max()
    u, sizes = np.where(held, -np.sign(pulls), 0.0), np.sqrt((matrix**2).sum(axis=0))
    units = np.where(sizes > _LEAST_SPREAD, matrix, 0.0) / (
        sizes := np.maximum(sizes, _LEAST_SPREAD)
    )
    for _ in range(10 * len(u)):
        if not held.all():
            move = np.zeros(len(u))
            move[~held] = np.linalg.lstsq(units[:, ~held], wanted - matrix @ u)[0] / sizes[~held]
            if np.abs(u + move).max() > 1:
                room = (1 - np.sign(move) * u) / np.maximum(np.abs(move), 1e-300)
                first = np.where(move == 0, inf, room).argmin()
                u = np.clip(u + room[first] * move, -1, 1)
                u[first], held[first] = np.sign(move[first]), True
                continue
            u += move
        inwards = held * u * ((matrix @ u - wanted) @ units)
        if inwards.max() <= 1e-15 * np.abs(wanted).max():
            break
        held[inwards.argmax()] = False
    return u


def _line_search(family: Family, state: _Iterate, target: Target, step: _Step) -> _Iterate | None:
    shifts = (state.basis - target.centre) @ step.change
    sizes = np.abs(state.coefficients)
    noise = 4e-15 * (1 + float(sizes.sum()))
    if target.spread is not None:
        noise += 4e-15 * float((sizes @ np.abs(target.spread)).sum())
    slack, length = target.least_along(state.coefficients), 1.0
    while length > _SHORTEST_STEP:
        coefficients = state.coefficients + length * step.change
        wanted = noise - SUFFICIENT_DECREASE * length * step.decrement
        wanted += slack - target.least_along(coefficients)
        # The old mesh screens a step cheaply; a new one reveals any peak that the step raises.
        screened = _log_sum_exp(state.log_masses + length * shifts) <= wanted
        if screened and np.abs(coefficients).max() < STEEPEST:
            trial = _Iterate.at(family, coefficients)
            gain = length * (step.change @ target.centre)
            if trial is not None and trial.log_partition - state.log_partition - gain <= wanted:
                return trial
        length /= 2
    return None


def _log_sum_exp(exponents: Floats) -> float:
    peak = float(exponents.max())
    return peak + log(np.exp(exponents - peak).sum())


def legendre_series(coefficients: Floats, constant: float = 0.0) -> Floats:
    """constant + coefficients . eta, as a NumPy Legendre series in 2x - 1."""
    return np.concatenate([[constant], coefficients * legendre_norms(len(coefficients))])


def series_at(series: Floats, x: Floats) -> Floats:
    return np.asarray(legendre.legval(2 * x - 1, series), dtype=np.float64)


def roots_inside(series: Floats) -> Floats:
    """Points of (0, 1) that include every real root of the series."""
    trimmed = legendre.legtrim(series, 1e-15 * float(np.abs(series).max()))
    # Complex roots are kept too: a close pair may be a double root, and a spare edge is harmless.
    roots = (np.real(legendre.legroots(trimmed)) + 1) / 2
    return np.asarray(roots[(roots > 0) & (roots < 1)], dtype=np.float64)


def panel_edges(coefficients: Floats, depth: float = DEPTH) -> Floats:
    """Edges between which the exponent is monotone and changes little.

    Turning points are edges, so no peak can hide inside a panel. Panels that stay more than
    `depth` below the highest point are left wide.
    """
    series = legendre_series(coefficients)
    start = (1 - np.cos(np.linspace(0, np.pi, max(len(coefficients), 4) + 1))) / 2
    edges = np.union1d(start, roots_inside(np.asarray(legendre.legder(series), np.float64)))
    for _ in range(_MAX_HALVINGS):
        heights = series_at(series, edges)
        matters = np.maximum(heights[:-1], heights[1:]) > heights.max() - depth
        steep = matters & (np.abs(np.diff(heights)) > LARGEST_RISE)
        if not steep.any():
            break
        edges = np.union1d(edges, (edges[:-1][steep] + edges[1:][steep]) / 2)
    return edges


def checking_rule(edges: Floats) -> tuple[Floats, Floats]:
    """A finer rule that shares no node with the one the solver uses on these panels."""
    return panel_rule(np.union1d(edges, (edges[:-1] + edges[1:]) / 2), _CHECK_NODES)
