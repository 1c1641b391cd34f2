"""The exponential family of polynomials on the unit box, for the adaptive Newton loop."""

from functools import lru_cache
from itertools import product
from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import ImpossibleMomentsError
from momentbounds.maxent.dual import Rule, Target
from momentbounds.maxent.joint.cells import NODES, Mesh, mesh_for, transformed
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import legendre_basis

_EXTRA_CHECK_NODES = 5
_LOG_PROBE_WEIGHT = -45.0
_JITTER = 1e-14
# Work is counted in nodes, so that a fit succeeds or fails on every machine alike.
_WORK, _WORK_PER_CELL, _WORK_PER_MESH = 1.3e9, 6e3, {2: 1.4e6, 3: 5e5}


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
    moments, offset = mesh.moments(NODES[d] + _EXTRA_CHECK_NODES, degree)
    to_legendre = [each.swapaxes(1, 2) for each in mesh.cells.expansions(degree)]
    sums = transformed(moments, to_legendre).sum(axis=0)[tuple(all_exponents(d, degree).T)]
    return sums[1:] / sums[0], offset + log(sums[0])


class OnBox:
    """The family whose basis is these orthonormal `rows` times `product_basis` less its constant.

    A mesh can have millions of nodes, too many to tabulate the basis on. So a rule is condensed
    to a few rows with the same mass, means and covariance, which is all that a Newton step uses.

    Any polynomial that it meets may prove the `target` impossible, and then it raises. It also
    raises once it has used its `share` of the usual allowance of work.
    """

    def __init__(
        self, d: int, degree: int, rows: Floats, target: Target, slack: float, share: float = 1.0
    ) -> None:
        self.share = share
        self._d, self._degree, self._rows = d, degree, rows
        self._target, self._slack, self._work = target, slack, 0.0
        grid = np.array(list(product(np.linspace(0, 1, 25 if d == 2 else 9), repeat=d)))
        self._probes = product_basis(grid, degree)[:, 1:] @ rows.T

    def mesh(self, coefficients: Floats) -> Mesh | None:
        if self._work >= _WORK * self.share:
            raise OutOfWorkError
        mesh = mesh_for(as_tensor(coefficients @ self._rows, self._d, self._degree))
        cells = 1000 if mesh is None else len(mesh.local)
        self._work += _WORK_PER_MESH[self._d] + cells * (_WORK_PER_CELL + NODES[self._d] ** self._d)
        mean = self._target.least_mean(coefficients)
        if mesh is not None and mean > mesh.ceiling + self._slack * np.abs(coefficients).sum():
            raise impossible("some polynomial's mean would exceed its largest value")
        return mesh

    def rule(self, coefficients: Floats) -> Rule | None:
        if (mesh := self.mesh(coefficients)) is None:
            return None
        means, root, log_partition = self._summary(mesh)
        spokes = sqrt(len(root)) * root @ self._rows.T
        basis = self._rows @ means + np.concatenate([spokes, -spokes])
        log_weights = log_partition - log(len(basis)) - basis @ coefficients
        # Points of next to no weight let the line search see cheaply that a step raises a peak.
        probes = self._probes @ coefficients
        probe_weights = _LOG_PROBE_WEIGHT - np.maximum(probes - log_partition, 0)
        return Rule(np.concatenate([basis, self._probes]), np.r_[log_weights, probe_weights])

    def checking_rule(self, coefficients: Floats) -> Rule:
        mesh = self.mesh(coefficients)
        assert mesh is not None, "only a density with a rule is checked"
        means, log_partition = legendre_means(mesh)
        basis = (self._rows @ means)[None]
        return Rule(basis, log_partition - basis @ coefficients)

    def _summary(self, mesh: Mesh) -> tuple[Floats, Floats, float]:
        """The means of the Legendre products, a square root of their covariance, and log Z.

        The root is put together from the cells' own, since the covariance itself would lose the
        thin directions of strongly dependent columns to rounding.
        """
        exponents = all_exponents(self._d, self._degree).T
        moments, offset = mesh.moments(NODES[self._d], 2 * self._degree)
        grams = moments[:, *(orders[:, None] + orders for orders in exponents)]
        to_legendre = np.ones_like(grams)
        for matrices, orders in zip(mesh.cells.expansions(self._degree), exponents, strict=True):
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
