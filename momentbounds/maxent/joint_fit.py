"""Fits on a box to cross moments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import fsum, log, prod, sqrt
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.validate import checked_options
from momentbounds.maxent.cells import (
    Envelope,
    Mesh,
    OnBox,
    OutOfWorkError,
    all_exponents,
    as_tensor,
    by_degree,
    impossible,
    legendre_means,
    mesh_for,
    product_basis,
    values_at,
)
from momentbounds.maxent.column import fit_known
from momentbounds.maxent.constraints import (
    Exponents,
    Means,
    MetMoment,
    legendre_frame,
    met_table,
    rationals,
)
from momentbounds.maxent.density import Density, Seed, checked_points, draw_shape, generator
from momentbounds.maxent.dual import Solution, Target, solve_by_continuation, solve_from
from momentbounds.maxent.feasibility import COLLAPSE, missed
from momentbounds.moments.known import Moments, Support, plain_float, read_errors
from momentbounds.numeric.quadrature import gauss_rule, panel_rule

_HIGHEST_DEGREE = {2: 6, 3: 4}
_DIRECT_STEPS = 70
_ENTROPY_DOUBT = 1e-4
_NOISE = 1e-13
_THIN = 0.045
_LEAST_THICKNESS = {2: 0.001, 3: 0.001, 4: 0.02}  # of three columns, by total degree
_NEAR_EDGE = (
    "they are near or past the edge of what is possible, as when columns are almost "
    "functions of each other: use a lower degree, a tighter `support=` or larger `errors=`"
)
_NODES, _PARTS = 64, 8  # of a marginal's piece


@dataclass(frozen=True, eq=False)
class Marginal(Density):
    """A joint density with its other columns integrated out; not itself of maximum entropy.

    Its errors are about 1e-10 of the whole, so tails that are smaller than that have no digits.
    """

    support: tuple[float, float]
    _breaks: Floats
    _series: Floats
    """The density on [0, 1] as a Legendre series on each piece between the breaks."""

    @classmethod
    def of(cls, mesh: Mesh, axis: int, support: tuple[float, float]) -> "Marginal":
        centres, radii = (each[:, axis] for each in mesh.cells)
        breaks = np.unique(np.r_[0, centres - radii, centres + radii, 1])
        values = mesh.marginal({axis: panel_rule(breaks, _NODES)[0]}).reshape(-1, _NODES)
        nodes, weights = gauss_rule(_NODES)
        projection = legendre.legvander(2 * nodes - 1, _NODES - 1) * (2 * np.arange(_NODES) + 1)
        return cls(support, breaks, (values * weights) @ projection)

    def report(self) -> list[Block]:
        low, high = self.support
        return [
            Heading(f"Marginal of a joint density, on [{low:.10g}, {high:.10g}]"),
            Paragraph(f"Mean {self.mean():.10g}, standard deviation {self.std():.6g}."),
        ]

    def _log_density(self, unit: Floats) -> Floats:
        pieces = np.searchsorted(self._breaks[1:-1], unit, side="right")
        values = np.empty(unit.shape)
        for piece in np.unique(pieces):
            inside, (left, right) = pieces == piece, self._breaks[piece : piece + 2]
            local = 2 * (unit[inside] - left) / (right - left) - 1
            values[inside] = legendre.legval(local, self._series[piece])
        return np.asarray(np.log(np.maximum(values, 1e-300)))

    def _edges(self, order: int = 2, depth: float | None = None) -> Floats:
        return np.unique(np.linspace(self._breaks[:-1], self._breaks[1:], _PARTS + 1))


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


class CollinearError(NumericalError):
    """The mass lies too near a line or plane for a fit in reasonable time."""


def read_box(support: Any, d: int) -> tuple[Support, ...]:
    box = tuple(Support.per_column(support, d))
    if not all(side.bounded for side in box):
        raise InputError("cross moments need a bounded box; give finite ends in `support=`")
    return box


def check_size(d: int, degree: int) -> None:
    if d not in _HIGHEST_DEGREE:
        raise InputError(
            f"cross moments are fitted for two or three columns, not {d}; choose that many (in a "
            "table with `columns=`), or fit each column alone"
        )
    if degree > _HIGHEST_DEGREE[d]:
        raise InputError(
            f"cross moments of {d} columns go up to total degree {_HIGHEST_DEGREE[d]}, not {degree}"
        )


def fit_cross(
    moments: Mapping[Any, Any], basis: str, support: Any, errors: Any, tolerance: float
) -> JointDensity:
    if basis == "standard":
        raise InputError("cross moments have no standard `basis=`; give central ones")
    keys, margins = _exponents(list(moments)), read_errors(errors, list(moments))
    known = Moments.of_entries({key: (moments[key], margins[key]) for key in keys}, basis)
    means, box = Means.of(known, keys), read_box(support, len(keys[0]))
    keys, entropies = list(means.exponents), []
    for k, side in enumerate(box):
        own = [key for key in keys if key[k] == sum(key)]
        single, within = ({key[k]: each[key] for key in own} for each in (moments, margins))
        try:
            alone = fit_known(Moments.read(single, basis, within), side, tolerance) if own else None
        except MomentBoundsError as error:
            raise type(error)(f"column {k}: {error}") from None
        entropies.append(alone.entropy() if alone else log(side.high - side.low))
    degree = sum(keys[-1])
    terms = tuple(map(tuple, all_exponents(len(box), degree).tolist()))
    frame = legendre_frame(means.exponents, means.origins, box, terms)
    best = _solve(keys, frame.rows, frame.target(means), tolerance, frame.blur(means).max())
    coefficients = best.coefficients @ frame.rows
    mesh = mesh_for(as_tensor(coefficients, len(box), degree))
    assert mesh is not None, "the solver had this mesh"
    legendre, log_partition = legendre_means(mesh)
    values, widths = known.values_and_errors()
    fitted = frame.series @ rationals([1, *legendre]) + rationals(values) - rationals(means.values)
    met = tuple(map(MetMoment, keys, *(map(plain_float, row) for row in (values, widths, fitted))))
    fit = coefficients, float(log_partition), legendre, best.residual, fsum(entropies)
    return JointDensity(tuple(side.floats for side in box), degree, *fit, met, basis)


def _exponents(keys: Sequence[Any]) -> list[Exponents]:
    for key in keys:
        whole = isinstance(key, tuple) and all(isinstance(e, Integral) and int(e) >= 0 for e in key)
        if not whole or len(key) != len(keys[0]) or not any(key):
            raise InputError(
                "a cross moment is named by one whole exponent >= 0 for each column, not all 0, "
                f"such as (1, 0) or (1, 2); got {key!r}"
            )
        check_size(len(key), sum(key))
    return sorted((tuple(map(int, key)) for key in keys), key=by_degree)


def _solve(
    keys: list[Exponents], rows: Floats, target: Target, tolerance: float, blur: float
) -> Solution:
    """`blur` is how far rounding to floats may have moved the target."""
    d, degree = len(keys[0]), sum(keys[-1])
    least, share = np.inf, 1.0
    try:
        if np.any(np.abs(target.centre) - target.widths > 100 + min(blur, 1e50)):
            raise impossible("they are far too large or too small for it")
        if target.spread is None:
            _check_squares(keys, target.centre @ rows, tolerance, blur)
            share = _share_of_work(keys, target.centre @ rows)
        family = OnBox(d, degree, rows, target, tolerance + blur, share)
        for found in _attempts(keys, family, tolerance * 1e-4):
            # Near point masses, a tiny residual still leaves the entropy anywhere.
            doubt = max(found.residual, 1e-15) * np.abs(found.coefficients).sum()
            if found.residual > tolerance:
                least = min(least, found.residual)
            elif doubt <= max(_ENTROPY_DOUBT, tolerance * 1e3):
                return found
            else:
                least = np.inf
                break
    except OutOfWorkError:
        if share < 1:
            raise CollinearError(
                "the columns are too nearly collinear for a joint fit; leave one out, or replace "
                "it by what is left of it after a regression on the others"
            ) from None
    raise missed(least, tolerance, blur, _NEAR_EDGE)


def _attempts(keys: list[Exponents], family: OnBox, enough: float) -> Iterator[Solution]:
    """From the fit to degree 2, which finds any thin ridge quickly; then the slow, safe way."""
    start, low = np.zeros(len(keys)), sum(sum(key) <= 2 for key in keys)
    target = family.target
    if 0 < low < len(keys) and target.spread is None:
        d, first = len(keys[0]), Target(target.centre[:low])
        own = family.rows[:low, : len(all_exponents(d, 2)) - 1]
        quadratic = OnBox(d, 2, own, first, family.slack, family.share)
        start[:low] = solve_from(quadratic, start[:low], first, enough, _DIRECT_STEPS).coefficients
    if family.mesh(start) is not None:
        yield solve_from(family, start, target, enough, _DIRECT_STEPS)
    yield solve_by_continuation(family, np.zeros(len(keys)), target)


def _share_of_work(keys: list[Exponents], legendre: Floats) -> float:
    """Nearly collinear columns are fitted soon or not at all, so they get less time.

    The thickness is the least standard deviation of a unit combination of standardised columns.
    """
    d = len(keys[0])
    terms = all_exponents(d, 2)[1:].tolist()
    if not set(map(tuple, terms)) <= set(keys):
        return 1.0
    mean, unit = legendre[:d], np.eye(d, dtype=int)
    second = legendre[[[terms.index((a + b).tolist()) for b in unit] for a in unit]]
    np.fill_diagonal(second, 1 + 2 / sqrt(5) * second.diagonal())  # eta_1^2 in terms of eta_2
    covariance = second - np.outer(mean, mean)
    least = eigh(covariance, np.diag(np.maximum(covariance.diagonal(), _NOISE)))[0][0]
    if d == 3 and least < _LEAST_THICKNESS[sum(keys[-1])] ** 2:
        return 0.0
    return 0.2 if least < _THIN**2 else 1.0


def _check_squares(keys: list[Exponents], legendre: Floats, tolerance: float, blur: float) -> None:
    """Raise unless squares, alone and times u(1 - u), have positive means where known."""
    d, degree = len(keys[0]), sum(keys[-1])
    nodes, weights = gauss_rule(degree + 1)
    grid = np.array(list(product(nodes, repeat=d)))
    weights = np.prod(list(product(weights, repeat=d)), axis=1)
    basis, previous = product_basis(grid, degree), 1.0
    signed_density = basis @ np.r_[1, legendre]
    for half in range(1, degree // 2 + 1):
        if sum(sum(key) <= 2 * half for key in keys) < len(all_exponents(d, 2 * half)) - 1:
            return
        margins = []
        for factor, top in [(1.0, half), *((6 * u * (1 - u), half - 1) for u in grid.T)]:
            q = basis[:, : len(all_exponents(d, top))]
            weighted = q.T * (weights * factor)
            margins.append(eigh((weighted * signed_density) @ q, weighted @ q)[0][0])
        noise = _NOISE + 10 * sqrt(len(keys)) * blur
        if min(margins) < -noise - 100 * tolerance:
            raise impossible(
                "they imply a correlation beyond -1 or 1"
                if half == 1 and margins[0] < 0
                else f"a polynomial of degree {2 * half} that is >= 0 would have a negative mean"
            )
        if abs(min(margins)) <= noise < previous / COLLAPSE:
            raise ImpossibleMomentsError(
                "no density has these moments: they put all the mass on "
                + (
                    "a line or plane, so one column follows from the others; leave it out"
                    if half == 1
                    else f"a curve or surface; use a total degree below {2 * half}"
                )
            )
        previous = min(margins)
