"""Several columns with a known mean and covariance, by reduction to one column.

Every distribution with the mean and the variance of w . X occurs as w . X, so one-column brackets
are sharp for it (Popescu, "Robust mean-covariance solutions for stochastic optimization"). A convex
event at the squared Mahalanobis distance D from the mean has a probability of at most 1 / (1 + D)
(Marshall and Olkin, "Multivariate Chebyshev inequalities"). Its nearest point gives a half-space
that contains it, and Cantelli's inequality for that half-space is the proof.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from flint import fmpq_mat
from numpy.typing import NDArray
from scipy.optimize import nnls

from momentbounds.brackets.ends import Extreme
from momentbounds.brackets.formulas import PlainMoments
from momentbounds.brackets.given import stated_model
from momentbounds.brackets.moment_class import MomentClass
from momentbounds.brackets.result import Bracket
from momentbounds.core.arrays import Floats, unmasked
from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.core.progress import progress_bar
from momentbounds.core.result import Block, Paragraph, Result, counted, first_few
from momentbounds.core.validate import checked_options
from momentbounds.metrics.discrete import Discrete
from momentbounds.moments.known import (
    Moments,
    Support,
    exact_number,
    float_spacing,
    point_text,
    read_point,
)
from momentbounds.moments.orthogonal import to_fmpq, to_fraction

Fractions = NDArray[Any]
_MOST_COLUMNS = 100  # and as many half-spaces, which is the checker's limit
_SUMS = 64  # how many roundings, for each column, a computed covariance may have gathered
_UNION = (
    "The lower end adds up the chances of failing each row, so it may not be the best possible."
)


@checked_options
@dataclass(frozen=True, init=False, eq=False)
class JointMoments(Result):
    """All distributions of several columns that have this mean and this covariance matrix.

    Args:
        mean: One number for each column, read as in `MomentClass`. There may be up to 100.
        covariance: A symmetric, positive semidefinite matrix, which may be singular.

    >>> both = JointMoments([0, 0], [[1, "1/2"], ["1/2", 1]])
    >>> round(19 * both.probability([[1, 0], [0, 1]], [2, 2]).upper, 9)
    3.0
    """

    _mean: Fractions
    _covariance: Fractions
    _mean_error: Fractions
    _covariance_error: Fractions
    _names: list[Any] | None

    _derived: ClassVar[tuple[str, ...]] = ("given", "d")

    def __init__(self, mean: Any, covariance: Any) -> None:
        names = _labels(mean) or _labels(covariance)
        means = _entries(mean, "the mean", (None,), names)
        matrix = _entries(covariance, "the covariance", (len(means),) * 2, names)
        centre, given = (_each(lambda x: exact_number(x, "an entry"), a) for a in (means, matrix))
        if max(np.abs(centre).max() ** 2, np.abs(given).max()) > 10**200:
            raise InputError("the mean or the covariance is too large for floats; rescale")
        middle, error = _symmetrised(given, _each(float_spacing, matrix))
        values = centre, middle, _each(float_spacing, means), _semidefinite(middle, error), names
        for name, value in zip(self.__dataclass_fields__, values, strict=False):
            object.__setattr__(self, name, value)

    @property
    def d(self) -> int:
        """The number of columns."""
        return len(self._mean)

    @property
    def given(self) -> str:
        """What is known, in words."""
        return f"the mean and the covariance of {counted(self.d, 'column')}"

    def report(self) -> list[Block]:
        return [Paragraph(f"All distributions with {self.given}.")]

    @checked_options
    def along(self, weights: Any) -> MomentClass:
        """The class of the combination weights . X.

        Args:
            weights: One number for each column.
        """
        w = _points(weights, "the weights", (self.d,), self._names)
        (mean, mean_error), (variance, error) = self._mean_along(w), self._variance_along(w)
        if variance < 0:  # by rounding
            variance, error = Fraction(0), max(variance + error, Fraction(0))
        both, texts = (mean, variance), (_moment_text(mean), _moment_text(variance))
        model = stated_model(
            Moments("central", both, both, (mean_error, error), texts), Support(), None
        )
        description = f"{model.description}, for {self._combination(w)}"
        plain = PlainMoments({1: mean, 2: variance}, "central", None)
        return MomentClass._of_model(replace(model, description=description), plain)

    @checked_options
    @progress_bar("Proving a bracket")
    def probability(self, a: Any, b: Any) -> Bracket:
        """P(a @ X >= b): that every row of `a`, times X, is at least its entry of `b`.

        The upper end is sharp. The lower one is sharp for one row, or if the mean is outside.

        Args:
            a: A matrix with a column for each of X, or one row.
            b: One number for each row.
        """
        is_one = np.ndim(np.array(a, dtype=object)) == 1
        rows = _points(a, "a", (self.d,) if is_one else (None, self.d), self._names).reshape(
            -1, self.d
        )
        limits = _points(np.ravel(b) if is_one else b, "b", (len(rows),), None)
        # In floats, with u of unit covariance and X = mean + root u, the event is g u >= h.
        root = _square_root(self._covariance.astype(float))
        slacks = limits - rows @ self._mean
        g, h = rows.astype(float) @ root, slacks.astype(float)
        mixes = _mixes(g, h, rows, self._covariance, slacks)
        upper, mix = min(
            ((self._cantelli(y @ rows, y @ limits, 1), y) for y in mixes), key=lambda pair: pair[0]
        )
        failures = [
            self._cantelli(-row, -limit, -1) for row, limit in zip(rows, limits, strict=True)
        ]
        worst, ends = failures.index(max(failures)), []
        for bound, y, proof in (
            (max(Fraction(0), 1 - sum(failures)), -np.eye(len(rows))[worst], _Mix(())),
            (upper, (mix / (mix.max() or 1)).astype(float), _Mix(tuple(mix))),
        ):
            u, masses = _witness(y @ g, y @ h, is_beyond=not proof.multipliers)
            room = 1e-10 * bool(proof.multipliers) * (np.abs(u) @ np.abs(g.T) + np.abs(h))
            reached = float(masses @ (u @ g.T >= h - room).all(axis=1))
            witness = Discrete(self._mean.astype(float) + u @ root.T, masses)
            ends.append(Extreme(bound, proof, witness, reached))
        sides = zip(map(self._combination, rows), map(point_text, limits), strict=True)
        text = first_few(list(map(" >= ".join, sides)), 3)
        remarks = (_UNION,) * bool(ends[0].reached - ends[0].bound > 1e-6)
        return Bracket.between(
            f"P({text})", self.given, _Polyhedron(self, rows, limits), ends[0], ends[1], remarks
        )

    def _combination(self, w: Fractions) -> str:
        """Such as "2 X0 - X1", or with the columns' own names."""
        names = self._names or [f"X{i}" for i in range(self.d)]
        terms = [
            f"{'+' if c > 0 else '-'} {f'{point_text(abs(c))} ' * (abs(c) != 1)}{name}"
            for c, name in zip(w, names, strict=True)
            if c
        ]
        return " ".join(terms[:6] + ["+ ..."] * (len(terms) > 6)).removeprefix("+ ") or "0"

    def _mean_along(self, w: Fractions) -> tuple[Fraction, Fraction]:
        return Fraction(sum(w * self._mean)), Fraction(sum(np.abs(w) * self._mean_error))

    def _variance_along(self, w: Fractions) -> tuple[Fraction, Fraction]:
        at = np.flatnonzero(w)
        size, block = np.abs(w[at]), np.ix_(at, at)
        variance, error = (
            w[at] @ self._covariance[block] @ w[at],
            size @ self._covariance_error[block] @ size,
        )
        return Fraction(variance), Fraction(error)

    def _cantelli(self, w: Fractions, t: Any, sign: int) -> Fraction:
        """The most that P(w . X >= t) can be, or P(w . X > t) for the sign -1."""
        distance, variance = t - sum(self._mean_along(w)), sum(self._variance_along(w), Fraction(0))
        if distance > 0 and variance > 0:
            return Fraction(variance / (variance + distance**2))
        return Fraction(distance < 0 or variance > 0 or (distance == 0 and sign > 0))


@dataclass(frozen=True)
class _Mix:
    """The proof of an end. For the upper one, the event lies in this mix of its half-spaces."""

    multipliers: tuple[Fraction, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"multipliers": list(map(str, self.multipliers))}


@dataclass(frozen=True)
class _Polyhedron:
    """The question, for a proof's claim."""

    known: JointMoments
    a: Fractions
    b: Fractions

    def to_dict(self) -> dict[str, Any]:
        known, table = self.known, _each(str, np.column_stack([self.a, self.b])).tolist()
        mean, covariance = (
            [[str(x - e), str(x + e)] for x, e in zip(values.flat, errors.flat, strict=True)]
            for values, errors in (
                (known._mean, known._mean_error),
                (known._covariance, known._covariance_error),
            )
        )
        return {
            "question": {"kind": "polyhedron", "a_and_b": table},
            "mean": mean,
            "covariance": covariance,
        }


def _labels(values: Any) -> list[Any] | None:
    """The column names of a frame, or the index of a series, unless they only count."""
    labels = list(getattr(values, "columns", values.keys() if hasattr(values, "iloc") else ()))
    return labels if any(isinstance(label, str) for label in labels) else None


def _entries(
    values: Any, what: str, shape: tuple[int | None, ...], names: list[Any] | None
) -> Fractions:
    """The numbers as they were given. None in the shape stands for any length up to the limit."""
    if names and _labels(values) not in (None, names):
        raise InputError(
            f"{what} must have the columns {first_few(list(map(str, names)))}, in that order"
        )
    values = unmasked(values.to_numpy() if hasattr(values, "to_numpy") else values, "masked")
    found = np.array(values, dtype=object)
    lengths = [found.shape[i] if n is None and found.ndim > i else n for i, n in enumerate(shape)]
    if list(found.shape) != lengths or not found.size:
        wanted = " by ".join("any number of" if n is None else str(n) for n in shape)
        raise InputError(f"{what} must have {wanted} entries, not the shape {found.shape}")
    if len(found) > _MOST_COLUMNS:
        raise InputError(f"{what} has {len(found):,} rows, and the limit is {_MOST_COLUMNS}")
    if isinstance(values, np.ndarray):  # A float32 must stay one, to show its rounding.
        found.flat[:] = np.fromiter(values.flat, dtype=object)
    return found


def _points(
    values: Any, what: str, shape: tuple[int | None, ...], names: list[Any] | None
) -> Fractions:
    points = _each(
        lambda x: read_point(x, f"an entry of {what}"), _entries(values, what, shape, names)
    )
    if np.abs(points).max() > 10**50:
        raise InputError(f"the entries of {what} must be finite, and at most 1e50")
    return points


def _each(function: Any, values: Fractions) -> Fractions:
    return np.array([function(x) for x in values.flat], dtype=object).reshape(values.shape)


def _symmetrised(matrix: Fractions, spacing: Fractions) -> tuple[Fractions, Fractions]:
    """Its middle and its error. Floats may differ from their mirror entry by their rounding."""
    apart, spacing = np.abs(matrix - matrix.T), np.maximum(spacing, spacing.T)
    sizes = np.sqrt(np.diag(spacing).astype(float))
    for i, j in np.argwhere(
        apart > _SUMS * np.maximum(spacing, np.outer(sizes, sizes) * (spacing > 0))
    )[:1]:
        raise InputError(
            f"the covariance is not symmetric: entry ({i}, {j}) is {point_text(matrix[i, j])}, "
            f"but ({j}, {i}) is {point_text(matrix[j, i])}"
        )
    return (matrix + matrix.T) / 2, spacing + apart / 2


def _semidefinite(matrix: Fractions, error: Fractions) -> Fractions:
    """The error, with room on the diagonal if floats' rounding has made a variance negative."""
    d, room = len(matrix), np.diag(np.diag(error)) * _SUMS * len(matrix)
    for extra in (0 * room, room)[: 1 + bool(room.any())]:
        # No eigenvalue is negative if and only if the coefficients of det(x + A) are not.
        if min(_flint(-matrix - extra).charpoly().coeffs()) >= 0:
            return np.asarray(error + extra)
    variances = np.diag(matrix)
    if variances.min() < 0:
        reason = f"column {variances.argmin()} has a negative variance"
    elif len(pairs := np.argwhere(matrix**2 > np.outer(variances, variances))):
        reason = "the correlation of columns {} and {} is beyond 1".format(*pairs[0])
    else:
        scales = np.sqrt(variances.astype(float)) + (variances == 0)
        w = np.linalg.eigh(matrix.astype(float) / np.outer(scales, scales))[1][:, 0] / scales
        shown = first_few([f"{x:.3g}" for x in w / np.abs(w).max()], min(d, 8))
        reason = f"the combination with weights near ({shown}) would have a negative variance"
    raise ImpossibleMomentsError(
        f"the covariance is not positive semidefinite: {reason}; check it, give more digits, or "
        "compute it from complete rows only"
    )


def _flint(matrix: Fractions) -> fmpq_mat:
    return fmpq_mat(_each(to_fmpq, matrix).tolist())


def _square_root(covariance: Floats) -> Floats:
    """R with R R' = covariance. Scaling keeps the digits of columns in small units."""
    scales = np.sqrt(np.maximum(np.diag(covariance), 0))
    values, vectors = np.linalg.eigh(covariance / np.outer(*[scales + (scales == 0)] * 2))
    return np.asarray(scales[:, None] * vectors * np.sqrt(values * (values > 1e-14)))


def _mixes(
    g: Floats, h: Floats, a: Fractions, covariance: Fractions, slacks: Fractions
) -> Iterator[Fractions]:
    """Candidates for the nearest point's multipliers, by Lawson and Hanson's least distance."""
    norms = np.linalg.norm(g, axis=1)
    unit = max((h[norms > 0] / norms[norms > 0]).max(initial=0), 0) or 1
    sizes = np.hypot(norms, h / unit) + (h == 0) * (norms == 0)
    system = np.vstack([g.T, h / unit]) / sizes
    y = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(h))[0] / sizes
    found, active = _each(Fraction, y / (y.max() or 1)), np.flatnonzero(y > 0)
    yield _each(lambda x: x.limit_denominator(10**6), found)
    yield found
    if len(active):
        with suppress(ZeroDivisionError):
            rows = _flint(a[active])
            exact = (rows * _flint(covariance) * rows.transpose()).solve(
                _flint(slacks[active, None])
            )
            if exact.entries()[0].height_bits() < 400:
                found = found * 0
                found[active] = [max(to_fraction(x), Fraction(0)) for x in exact.entries()]
                yield found


def _witness(normal: Floats, distance: float, *, is_beyond: bool) -> tuple[Floats, Floats]:
    """Points of mean 0 and unit covariance, with the most mass at u with normal . u >= distance."""
    size, d = float(np.linalg.norm(normal)), len(normal)
    along = normal / size if size else np.eye(d)[0]
    reach = float(np.clip(distance / size if size else 0, 0, 1e12)) * (1 + 1e-9 * is_beyond)
    # If the mean is in the event, the other points go far out with a vanishing mass.
    reach = reach or 1e-11 ** (1 - is_beyond / 2) * (1 if is_beyond else 1e-20)
    across = np.linalg.svd(along[None])[2][1:]
    share = reach**2 / (1 + reach**2)
    others = np.vstack([across, -across]) * np.sqrt((d - 1) / share) if d > 1 else np.zeros((1, 1))
    points = np.vstack([reach * along, others - along / reach])
    return points, np.r_[1 / (1 + reach**2), np.full(len(others), share / len(others))]


def _moment_text(x: Fraction) -> str:
    return min(point_text(x), point_text(float(x)), key=len)
