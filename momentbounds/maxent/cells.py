"""The exponential of a polynomial on the unit box, and cells on which it is easy to integrate.

The polynomial is a `tensor` of coefficients of products of eta_0 = 1, eta_1, ..., with an axis
per column. On a cell it is a tensor of powers of coordinates that run from -1 to 1. Its Bernstein
coefficients bound it on the whole cell, so no peak can hide between nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import comb, factorial, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre, polynomial
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError
from momentbounds.maxent.dual import Tabulated, Target
from momentbounds.numeric.quadrature import gauss_rule, legendre_basis

_NODES = {2: 32, 3: 18}
_MOST_CELLS = {2: 3000, 3: 2000}
_LOG_ERROR = -26.0  # of one cell's integral, as a share of the whole
_LOG_NEGLIGIBLE = -34.0
_MOST_SPLITS = 90
_NET_DEGREE = {2: 24, 3: 8}  # above the polynomial's own, which tightens the bounds
_ELLIPSES = np.array([0.4, 0.8, 1.2])
_ANGLES = np.linspace(0, np.pi, 11)
_NODES_AT_ONCE = 1 << 17
_ENVELOPE_CELLS, _ENVELOPE_EXCESS = 30_000, 3.0
_POINTS_AT_ONCE = 20_000
_EXTRA_CHECK_NODES = 5
_LOG_PROBE_WEIGHT = -45.0
_JITTER = 1e-14
# Work is counted in nodes, so that a fit succeeds or fails on every machine alike.
_WORK, _WORK_PER_CELL, _WORK_PER_MESH = 1.3e9, 6e3, {2: 1.4e6, 3: 5e5}


class Cells(NamedTuple):
    """A row per cell and a column per axis."""

    centres: Floats
    radii: Floats

    @classmethod
    def whole(cls, d: int) -> "Cells":
        return cls(np.full((1, d), 0.5), np.full((1, d), 0.5))

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def log_volumes(self) -> Floats:
        return np.asarray(np.log(2 * self.radii).sum(axis=1))

    def only(self, chosen: NDArray[np.bool_] | slice) -> "Cells":
        return Cells(self.centres[chosen], self.radii[chosen])

    def halved(self, axes: NDArray[np.intp]) -> "Cells":
        shift = self.radii / 2 * np.eye(self.radii.shape[1])[axes]
        return Cells.joined([Cells(self.centres + s, self.radii - shift) for s in (-shift, shift)])

    def expansions(self, degree: int) -> list[Floats]:
        """For each axis, [cell, i, j] is the coefficient of the i-th local power in eta_j."""
        size = degree + 1
        at_centres = _powers(2 * self.centres.T - 1, degree) @ _taylor(degree).reshape(size, -1)
        scales = _powers(2 * self.radii.T, degree)[..., None]
        return list(at_centres.reshape(*scales.shape[:3], size) * scales)

    def local(self, tensor: Floats) -> Floats:
        return _transformed(tensor[None], self.expansions(len(tensor) - 1))


class Mesh(NamedTuple):
    """The cells that hold the mass, the polynomial on them, and a limit on it in the whole box."""

    cells: Cells
    local: Floats
    ceiling: float

    def moments(self, nodes: int, degree: int) -> tuple[Floats, float]:
        """Each cell's integrals of exp(polynomial - offset) times local powers, and the offset."""
        x, weights = gauss_rule(nodes)
        d = self.local.ndim - 1
        to_nodes = _powers(2 * x - 1, self.local.shape[1] - 1)
        to_moments = _powers(2 * x - 1, degree).T * weights
        step, parts, peaks = max(_NODES_AT_ONCE // nodes**d, 1), [], []
        for start in range(0, len(self.local), step):
            values = _transformed(self.local[start : start + step], [to_nodes] * d)
            peaks.append(values.max(axis=tuple(range(1, d + 1)), keepdims=True))
            values -= peaks[-1]
            # Numbers near underflow are a hundred times slower.
            np.exp(np.maximum(values, -200, out=values), out=values)
            parts.append(_transformed(values, [to_moments] * d))
        logs = np.concatenate(peaks)
        logs += self.cells.log_volumes.reshape(logs.shape)
        return np.concatenate(parts) * np.exp(np.maximum(logs - logs.max(), -200)), logs.max()

    def marginal(self, grids: dict[int, Floats]) -> Floats:
        """exp(polynomial) on rising grids along some axes, integrated along the others."""
        d, degree = self.local.ndim - 1, self.local.shape[1] - 1
        x, weights = gauss_rule(_NODES[d])
        total = np.zeros([len(grids[k]) if k in grids else 1 for k in range(d)])
        for centre, radius, local in zip(*self.cells, self.local, strict=True):
            spans, points = [slice(None)] * d, [2 * x - 1] * d
            for k, grid in grids.items():
                low, high = centre[k] - radius[k], centre[k] + radius[k]
                spans[k] = slice(*np.searchsorted(grid, [low, high if high < 1 else inf]))
                points[k] = (grid[spans[k]] - centre[k]) / radius[k]
            if all(map(len, points)):
                values = np.exp(_transformed(local[None], [_powers(t, degree) for t in points])[0])
                for k in set(range(d)) - set(grids):
                    values = np.expand_dims(
                        np.tensordot(values, 2 * radius[k] * weights, (k, 0)), k
                    )
                total[tuple(spans)] += values
        return total.reshape([len(grids[k]) for k in sorted(grids)])


def mesh_for(tensor: Floats) -> Mesh | None:
    """Halve cells until Gauss rules suit them; None if that takes too many."""
    d = tensor.ndim
    cells, done, locals_done = Cells.whole(d), [], []
    ceiling = least_mass = mass_done = -inf
    for _ in range(_MOST_SPLITS):
        local, volumes = cells.local(tensor), cells.log_volumes
        tops, masses = _ceilings(local), _log_least_means(local) + volumes
        least_mass = max(least_mass, np.logaddexp.reduce(masses, initial=mass_done))
        matters = tops + volumes > least_mass + _LOG_NEGLIGIBLE
        errors = np.full(len(local), -inf)
        if matters.any():
            errors[matters] = _log_errors(local[matters], _NODES[d]) + volumes[matters]
        rough = errors > least_mass + _LOG_ERROR
        done.append(cells.only(matters & ~rough))
        locals_done.append(local[matters & ~rough])
        mass_done = np.logaddexp.reduce(masses[~rough], initial=mass_done)
        ceiling = tops[~rough].max(initial=ceiling)
        if not rough.any():
            return Mesh(Cells.joined(done), np.concatenate(locals_done), float(ceiling))
        if sum(map(len, locals_done)) + rough.sum() > _MOST_CELLS[d]:
            break
        cells = cells.only(rough).halved(_steepest_axes(local[rough]))
    return None


class Envelope:
    """A step function above exp(polynomial) on the whole box, whose integral is 1."""

    def __init__(self, tensor: Floats) -> None:
        self._tensor, d = tensor, tensor.ndim
        cells = Cells.whole(d)
        tops, axes = self._measure(cells)
        while len(tops) < _ENVELOPE_CELLS:
            masses = tops + cells.log_volumes
            if np.logaddexp.reduce(masses) < np.log(_ENVELOPE_EXCESS):
                break
            large = masses >= np.quantile(masses, 0.75, method="higher")
            halves = cells.only(large).halved(axes[large])
            new_tops, new_axes = self._measure(halves)
            cells = Cells.joined([cells.only(~large), halves])
            tops, axes = np.r_[tops[~large], new_tops], np.r_[axes[~large], new_axes]
        masses = tops + cells.log_volumes
        self._cells, self._tops = cells, tops
        self._chances = np.exp(masses - np.logaddexp.reduce(masses))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """By rejection, so the draws are exact."""
        centres, radii = self._cells
        parts = [centres[:0]]
        while (missing := count - sum(map(len, parts))) > 0:
            size = min(4 * missing + 100, _POINTS_AT_ONCE)
            cell = rng.choice(len(centres), size=size, p=self._chances / self._chances.sum())
            x = centres[cell] + radii[cell] * rng.uniform(-1, 1, (size, centres.shape[1]))
            depths = self._tops[cell] - values_at(self._tensor, x)
            parts.append(x[rng.standard_exponential(size) >= depths][:missing])
        return np.concatenate(parts)

    def _measure(self, cells: Cells) -> tuple[Floats, NDArray[np.intp]]:
        local = cells.local(self._tensor)
        return _ceilings(local), _steepest_axes(local)


def values_at(tensor: Floats, points: Floats) -> Floats:
    """The polynomial at rows of points."""
    degree = len(tensor) - 1
    to_legendre = _taylor(degree)[:, 0]
    parts = [
        _transformed(
            tensor[None], list((_powers(2 * block.T - 1, degree) @ to_legendre)[:, :, None])
        )
        for block in np.array_split(points, len(points) // _POINTS_AT_ONCE + 1)
        if len(block)
    ]
    return np.concatenate([np.empty(0), *(part.ravel() for part in parts)])


def _powers(x: Floats, degree: int) -> Floats:
    return np.ascontiguousarray(polynomial.polyvander(x, degree))


def _transformed(tensors: Floats, matrices: Sequence[Floats]) -> Floats:
    """A stack of tensors with a matrix, or a stack of matrices, applied along each axis."""
    for matrix in matrices:
        flat = tensors.reshape(len(tensors), matrix.shape[-1], -1)
        tensors = flat.swapaxes(1, 2) @ matrix.swapaxes(-1, -2)
    return tensors.reshape(-1, *(matrix.shape[-2] for matrix in matrices))


def _per_cell(tensors: Floats) -> Floats:
    return tensors.reshape(len(tensors), -1)


def _steepest_axes(local: Floats) -> NDArray[np.intp]:
    orders = np.indices(local.shape[1:]).reshape(local.ndim - 1, -1)
    return np.asarray((np.abs(_per_cell(local)) @ orders.T**2).argmax(axis=1))


def _ceilings(local: Floats) -> Floats:
    d = local.ndim - 1
    net = _transformed(local, [_to_bernstein(local.shape[1] - 1, _NET_DEGREE[d])] * d)
    return np.asarray(_per_cell(net).max(axis=1))


def _log_least_means(local: Floats) -> Floats:
    """A lower limit on the mean of exp(polynomial), by Jensen's inequality on parts of the cell."""
    means = _per_cell(_transformed(local, [_part_means(local.shape[1] - 1)] * (local.ndim - 1)))
    peaks = means.max(axis=1)
    return np.asarray(peaks + np.log(np.exp(np.maximum(means.T - peaks, -200)).mean(axis=0)))


def _log_errors(local: Floats, nodes: int) -> Floats:
    """The error of a Gauss rule on each cell, from the integrand's size on Bernstein ellipses.

    It falls by the ellipse's radius for each degree that is integrated exactly. Four degrees are
    left for the basis functions.
    """
    d, degree = local.ndim - 1, local.shape[1] - 1
    errors = []
    for k in range(1, d + 1):
        matrices = [_to_bernstein(degree, _NET_DEGREE[d])] * (d - 1) + [np.eye(degree + 1)]
        lines = _transformed(np.moveaxis(local, k, -1), matrices).reshape(-1, degree + 1)
        heights = np.array([(each @ lines.T).max(axis=0) for each in _on_ellipses(degree)])
        sizes = heights.reshape(len(_ELLIPSES), len(local), -1).max(axis=2)
        errors.append((sizes.T - (2 * nodes - 4) * _ELLIPSES).min(axis=1))
    return np.asarray(np.max(errors, axis=0))


@lru_cache
def _taylor(degree: int) -> Floats:
    """[p, i, j] is the coefficient of s^p t^i in eta_j, at the point where 2u - 1 = s + t."""
    table = np.zeros((degree + 1,) * 3)
    for j in range(degree + 1):
        eta = sqrt(2 * j + 1) * Legendre.basis(j).convert(kind=polynomial.Polynomial)
        for i in range(j + 1):
            table[: j - i + 1, i, j] = eta.deriv(i).coef.astype(float) / factorial(i)
    return table


@lru_cache
def _to_bernstein(degree: int, net_degree: int) -> Floats:
    """Row r holds the mean product of i numbers chosen from r ones and otherwise minus ones."""
    sums = np.array([np.poly([-1.0] * r + [1.0] * (net_degree - r)) for r in range(net_degree + 1)])
    return np.asarray(sums[:, : degree + 1] / [comb(net_degree, i) for i in range(degree + 1)])


@lru_cache
def _part_means(degree: int) -> Floats:
    edges = np.linspace(-1, 1, 7)
    integrals = _powers(edges, degree + 1)[:, 1:] / np.arange(1, degree + 2)
    return np.asarray(np.diff(integrals, axis=0) / np.diff(edges)[:, None])


@lru_cache
def _on_ellipses(degree: int) -> Floats:
    points = np.cosh(_ELLIPSES[:, None] + 1j * _ANGLES)
    return np.ascontiguousarray(polynomial.polyvander(points, degree).real)


class OutOfWorkError(Exception):
    """The fit has used its allowance."""


@lru_cache
def all_exponents(d: int, degree: int) -> NDArray[np.intp]:
    """Rows of exponents by rising total degree, the constant first."""
    fitting = (each for each in product(range(degree + 1), repeat=d) if sum(each) <= degree)
    return np.array(sorted(fitting, key=by_degree))


def by_degree(exponents: tuple[int, ...]) -> tuple[int, ...]:
    return sum(exponents), *(-each for each in exponents)


def product_basis(points: Floats, degree: int) -> Floats:
    """The products of orthonormal Legendre polynomials for `all_exponents`, a row per point."""
    d = points.shape[1]
    singles = np.insert(legendre_basis(points.T, max(degree, 1)), 0, 1.0, axis=-1)
    factors = (singles[k][:, orders] for k, orders in enumerate(all_exponents(d, degree).T))
    return np.asarray(np.prod(list(factors), axis=0))


def as_tensor(coefficients: Floats, d: int, degree: int, constant: float = 0.0) -> Floats:
    tensor = np.zeros((degree + 1,) * d)
    tensor[tuple(all_exponents(d, degree).T)] = np.r_[constant, coefficients]
    return tensor


def legendre_means(mesh: Mesh) -> tuple[Floats, float]:
    """The means of `product_basis` without its constant, and log Z, on the checking nodes."""
    d, degree = mesh.local.ndim - 1, mesh.local.shape[1] - 1
    moments, offset = mesh.moments(_NODES[d] + _EXTRA_CHECK_NODES, degree)
    to_legendre = [each.swapaxes(1, 2) for each in mesh.cells.expansions(degree)]
    sums = _transformed(moments, to_legendre).sum(axis=0)[tuple(all_exponents(d, degree).T)]
    return sums[1:] / sums[0], offset + log(sums[0])


@dataclass
class OnBox:
    """The family whose basis is these orthonormal `rows` times `product_basis` less its constant.

    A mesh can have millions of nodes, too many to tabulate the basis on. So a rule is condensed
    to a few rows with the same mass, means and covariance, which is all that a Newton step uses.

    Any polynomial that it meets may prove the `target` impossible, and then it raises. It also
    raises once it has used its `share` of the usual allowance of work.
    """

    d: int
    degree: int
    rows: Floats
    target: Target
    slack: float
    share: float = 1.0
    _work: float = 0.0

    @cached_property
    def _probes(self) -> Floats:
        grid = np.array(list(product(np.linspace(0, 1, 25 if self.d == 2 else 9), repeat=self.d)))
        return product_basis(grid, self.degree)[:, 1:] @ self.rows.T

    def mesh(self, coefficients: Floats) -> Mesh | None:
        if self._work >= _WORK * self.share:
            raise OutOfWorkError
        mesh = mesh_for(as_tensor(coefficients @ self.rows, self.d, self.degree))
        cells = 1000 if mesh is None else len(mesh.local)
        self._work += _WORK_PER_MESH[self.d] + cells * (_WORK_PER_CELL + _NODES[self.d] ** self.d)
        mean = self.target.least_mean(coefficients)
        if mesh is not None and mean > mesh.ceiling + self.slack * np.abs(coefficients).sum():
            raise impossible("some polynomial's mean would exceed its largest value")
        return mesh

    def rule(self, coefficients: Floats, checking: bool = False) -> Tabulated | None:
        if (mesh := self.mesh(coefficients)) is None:
            return None
        if checking:
            means, log_partition = legendre_means(mesh)
            basis = (self.rows @ means)[None]
            return Tabulated(basis, log_partition - basis @ coefficients)
        means, root, log_partition = self._summary(mesh)
        spokes = sqrt(len(root)) * root @ self.rows.T
        basis = self.rows @ means + np.concatenate([spokes, -spokes])
        log_weights = log_partition - log(len(basis)) - basis @ coefficients
        # Points of next to no weight let the line search see cheaply that a step raises a peak.
        probes = self._probes @ coefficients
        probe_weights = _LOG_PROBE_WEIGHT - np.maximum(probes - log_partition, 0)
        return Tabulated(np.concatenate([basis, self._probes]), np.r_[log_weights, probe_weights])

    def _summary(self, mesh: Mesh) -> tuple[Floats, Floats, float]:
        """The means of the Legendre products, a square root of their covariance, and log Z.

        The root is put together from the cells' own, since the covariance itself would lose the
        thin directions of strongly dependent columns to rounding.
        """
        exponents = all_exponents(self.d, self.degree).T
        moments, offset = mesh.moments(_NODES[self.d], 2 * self.degree)
        grams = moments[:, *(orders[:, None] + orders for orders in exponents)]
        to_legendre = np.ones_like(grams)
        for matrices, orders in zip(mesh.cells.expansions(self.degree), exponents, strict=True):
            to_legendre *= matrices[:, orders[:, None], orders]
        sums = np.einsum("ci,cij->j", grams[:, 0], to_legendre)
        grams += _JITTER * len(sums) * grams[:, :1, :1] * np.eye(len(sums))
        roots = np.linalg.cholesky(grams).swapaxes(1, 2) @ to_legendre
        triangle = np.asarray(np.linalg.qr(roots.reshape(-1, len(sums)), mode="r"))
        root = triangle[1:, 1:] / sqrt(sums[0])
        return sums[1:] / sums[0], root, offset + log(sums[0])


def impossible(reason: str) -> ImpossibleMomentsError:
    return ImpossibleMomentsError(
        f"no distribution on the box has these moments: {reason}; check them and `support=`, or "
        "allow larger `errors=`"
    )
