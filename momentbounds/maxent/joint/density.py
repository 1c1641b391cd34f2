"""A fitted density of two or three dependent columns."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.maxent.constraints import MetMoment, met_table
from momentbounds.maxent.density import Seed, checked_points, draw_shape, generator
from momentbounds.maxent.joint.box import all_exponents, as_tensor
from momentbounds.maxent.joint.cells import Envelope, Mesh, mesh_for, values_at
from momentbounds.maxent.joint.marginal import Marginal
from momentbounds.numeric.floats import Floats


@dataclass(frozen=True, eq=False)
class JointDensity(Result):
    """The density of largest entropy on a box among those with given cross moments.

    With u the point mapped to the unit box, the log density of u is the sum of
    `coefficients[k] eta_i(u_1) eta_j(u_2) ...` over the rows (i, j, ...) of `exponents`, less
    `log_partition`. `legendre_moments` are the fit's means of those products, and `m` is their
    highest total degree. Points have the columns along their last axis.

    `moments` lists each moment that was asked for, in its `basis`, beside the fit's. `residual`
    is their largest error in an orthonormal basis, on nodes that the solver did not use.
    `product_entropy` belongs to the fit to the single-column moments alone.
    """

    support: tuple[tuple[float, float], ...]
    m: int
    coefficients: Floats
    log_partition: float
    legendre_moments: Floats
    residual: float
    product_entropy: float
    moments: tuple[MetMoment, ...]
    basis: str

    _derived: ClassVar[tuple[str, ...]] = ("exponents", "explained")

    def __post_init__(self) -> None:
        self.coefficients.flags.writeable = self.legendre_moments.flags.writeable = False

    @property
    def exponents(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(tuple, all_exponents(len(self.support), self.m)[1:].tolist()))

    @property
    def explained(self) -> float:
        """The nats by which the cross moments lower the greatest entropy."""
        return max(self.product_entropy - self.entropy(), 0.0)

    @cached_property
    def marginals(self) -> tuple[Marginal, ...]:
        return tuple(Marginal.of(self._mesh, k, ends) for k, ends in enumerate(self.support))

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log density; minus infinity outside the box."""
        d = len(self.support)
        points = checked_points(x, d)
        low, high = np.transpose(self.support)
        unit = (np.clip(points, low, high) - low) / (high - low)
        inside = values_at(self._tensor, unit.reshape(-1, d)).reshape(points.shape[:-1])
        outside = ((points < low) | (points > high)).any(axis=-1)
        return np.where(outside, -np.inf, inside - self._log_volume)[()]

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def entropy(self) -> float:
        """The differential entropy."""
        mean_exponent = float(self.coefficients @ self.legendre_moments)
        return self._log_volume + self.log_partition - mean_exponent

    @checked_options
    def rvs(self, size: int | tuple[int, ...] = (), random_state: Seed = None) -> Floats:
        """Independent draws, with the columns along a last axis."""
        shape = draw_shape(size)
        low, high = np.transpose(self.support)
        unit = self._envelope.draw(prod(shape), generator(random_state))
        return np.asarray(np.minimum(low + (high - low) * unit, high).reshape(*shape, len(low)))

    def report(self) -> list[Block]:
        box = " x ".join(f"[{low:.10g}, {high:.10g}]" for low, high in self.support)
        return [
            Heading(f"Maximum-entropy density on {box}, total degree {self.m}"),
            *entropy_blocks(self),
            met_table(self.moments, self.basis),
            *formula_blocks(self),
        ]

    @property
    def _log_volume(self) -> float:
        return float(np.log(np.diff(self.support)).sum())

    @cached_property
    def _tensor(self) -> Floats:
        return as_tensor(self.coefficients, len(self.support), self.m, -self.log_partition)

    @cached_property
    def _mesh(self) -> Mesh:
        mesh = mesh_for(as_tensor(self.coefficients, len(self.support), self.m))
        assert mesh is not None, "the solver had this mesh"
        mesh.local.reshape(len(mesh.local), -1)[:, 0] -= self.log_partition
        return mesh

    @cached_property
    def _envelope(self) -> Envelope:
        return Envelope(self._tensor)


def pair_density(joint: JointDensity, grids: dict[int, Floats]) -> Floats:
    """The density of two columns on their rising grids, with an axis for each in column order."""
    units, area = {}, 1.0
    for k, grid in grids.items():
        low, high = joint.support[k]
        units[k], area = (grid - low) / (high - low), area * (high - low)
    return joint._mesh.marginal(units) / area


def entropy_blocks(joint: JointDensity) -> list[Block]:
    entropy, explained, product = (
        round(value, 8) + 0.0 for value in (joint.entropy(), joint.explained, joint.product_entropy)
    )
    return [
        Paragraph(f"Joint entropy {entropy:.8g} nats, residual {joint.residual:.1e}."),
        *remark_blocks(
            f"The cross moments explain {explained:.4g} nats: the product fit to the same "
            f"single-column moments has entropy {product:.8g}. {_gap_claim(joint)}"
        ),
    ]


def _gap_claim(joint: JointDensity) -> str:
    """It holds only if the product fit is the thesis's, since further moments shrink the gap."""
    orders = [np.ravel(moment.order) for moment in joint.moments]
    single = [int(each.sum()) for each in orders if each.max() == each.sum()]
    m = max(single, default=1)
    if len(single) < m * len(joint.support):
        return (
            "The thesis's entropy gap (epsilon) can be smaller than that, since its product fits "
            "take the moments 1 to m of every column."
        )
    claim = (
        "As the moments have errors, that only estimates a part"
        if any(moment.error for moment in joint.moments)
        else "For any density with these moments, that is part"
    )
    return (
        f"{claim} of the entropy gap (epsilon) which the thesis's product fits must assume away "
        f"at m = {m}."
    )


def formula_blocks(joint: JointDensity) -> list[Block]:
    terms = zip(joint.exponents, joint.coefficients, strict=True)
    rows = [(str(exponents), f"{value:.10g}") for exponents, value in terms if value]
    return [
        Table(("term", "coefficient c"), rows, "rr"),
        Paragraph(
            "The density is exp(sum of c eta_i(u_1) eta_j(u_2) ... - log Z) / volume, over the "
            "terms (i, j, ...), with u the point mapped to the unit box, eta_j the orthonormal "
            "Legendre polynomials on [0, 1] and eta_0 = 1. "
            f"Here log Z = {joint.log_partition:.10g}."
        ),
    ]
