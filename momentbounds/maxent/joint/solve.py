"""Fits on a box to moments that are given by their exponents."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import fsum, log, prod, sqrt
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import eigh

from momentbounds.core.errors import (
    ImpossibleMomentsError,
    InputError,
    MomentBoundsError,
    NumericalError,
)
from momentbounds.core.validate import one_of
from momentbounds.maxent.chosen import Frame, polynomial_series
from momentbounds.maxent.column import fit_any_column
from momentbounds.maxent.constraints import MetMoment, read_errors
from momentbounds.maxent.dual import Target, solve_by_continuation, solve_from
from momentbounds.maxent.feasibility import ROUNDING_ADVICE
from momentbounds.maxent.joint.box import (
    OnBox,
    OutOfWorkError,
    all_exponents,
    as_tensor,
    by_degree,
    impossible,
    legendre_means,
    product_basis,
)
from momentbounds.maxent.joint.cells import mesh_for
from momentbounds.maxent.joint.density import JointDensity
from momentbounds.maxent.newton import Solution
from momentbounds.moments.bases import BASES, Interval, exact_number, exact_support
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.legendre import gauss_rule

NEEDS_BOX = "cross moments need a bounded box; give finite ends in `support=`"
_HIGHEST_DEGREE = {2: 6, 3: 4}
_DIRECT_STEPS = 70
_ENTROPY_DOUBT = 1e-4
_NOISE, _COLLAPSE = 1e-13, 1e8
_THIN = 0.045
_LEAST_THICKNESS = {2: 0.001, 3: 0.001, 4: 0.02}  # of three columns, by total degree

Exponents = tuple[int, ...]


class CollinearError(NumericalError):
    """The mass lies too near a line or plane for a fit in reasonable time."""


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
    moments: Mapping[Any, Any],
    basis: str,
    support: Any,
    errors: Any,
    tolerance: float,
) -> JointDensity:
    one_of("basis", basis, BASES)
    keys = _exponents(list(moments))
    box, margins = _box(support, len(keys[0])), read_errors(errors, list(moments))
    values = {key: exact_number(moments[key], f"moment {key}") for key in keys}
    origins = _origins(basis, values, margins)
    entropies = []
    for k, interval in enumerate(box):
        own = [key for key in keys if key[k] == sum(key)]
        single, within = ({key[k]: each[key] for key in own} for each in (moments, margins))
        try:
            alone = (
                fit_any_column(single, basis, interval, within, None, tolerance) if own else None
            )
        except MomentBoundsError as error:
            raise type(error)(f"column {k}: {error}") from None
        entropies.append(alone.entropy() if alone else log(interval[1] - interval[0]))
    centred = {key: basis == "central" and sum(key) == 1 for key in keys}
    means = [Fraction(0) if centred[key] else values[key] for key in keys]
    frame = _frame(keys, origins, box)
    rounding = [
        abs(mean) / 2**53 * isinstance(moments[key], float | np.floating)
        for key, mean in zip(keys, means, strict=True)
    ]
    blur = float(np.max(frame.target(means, rounding).widths))
    target = frame.target(means, [margins[key] for key in keys])
    best = _solve(keys, frame.rows, target, tolerance, blur)
    degree, coefficients = sum(keys[-1]), best.coefficients @ frame.rows
    mesh = mesh_for(as_tensor(coefficients, len(box), degree))
    assert mesh is not None, "the solver had this mesh"
    legendre, log_partition = legendre_means(mesh)
    met = (
        MetMoment(key, float(values[key]), float(margins[key]), got + float(values[key] - mean))
        for key, mean, got in zip(keys, means, frame.as_given(legendre), strict=True)
    )
    ends = tuple((float(low), float(high)) for low, high in box)
    fit = coefficients, float(log_partition), legendre, best.residual
    return JointDensity(ends, degree, *fit, fsum(entropies), tuple(met), basis)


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


def _box(support: Any, d: int) -> list[Interval]:
    ends = np.asarray(support, dtype=object)
    if ends.shape not in ((2,), (d, 2)):
        raise InputError(f"`support=` must be one interval, or {d}, one per column")
    if any(end is None or str(end).lower().lstrip("+- ").startswith("inf") for end in ends.flat):
        raise InputError(NEEDS_BOX)
    return [exact_support(interval) for interval in np.broadcast_to(ends, (d, 2))]


def _origins(
    basis: str, values: Mapping[Exponents, Fraction], margins: Mapping[Exponents, Fraction]
) -> list[Fraction | None]:
    """The point whose powers the moments are means of, or None for Legendre polynomials."""
    d = len(next(iter(values)))
    if basis != "central":
        return [Fraction(0) if basis == "raw" else None] * d
    firsts = [tuple(int(j == k) for j in range(d)) for k in range(d)]
    if any(key not in values or margins[key] for key in firsts):
        raise InputError(
            "central moments need every column's mean, without an error, since they are measured "
            "from it; otherwise give raw moments"
        )
    return [values[key] for key in firsts]


def _frame(keys: list[Exponents], origins: list[Fraction | None], box: list[Interval]) -> Frame:
    degree = sum(keys[-1])
    terms, orders = all_exponents(len(box), degree).tolist(), tuple(range(degree + 1))
    columns = [polynomial_series(orders, *pair) for pair in zip(origins, box, strict=True)]
    series, scales = [], []
    for key in keys:
        factors = [each[order] for (each, _), order in zip(columns, key, strict=True)]
        series.append([prod(map(list.__getitem__, factors, t), start=Fraction(1)) for t in terms])
        scales.append(prod(each[order] for (_, each), order in zip(columns, key, strict=True)))
    return Frame(series, scales, [Fraction(1, prod(2 * j + 1 for j in t)) for t in terms[1:]])


def _solve(
    keys: list[Exponents], rows: Floats, target: Target, tolerance: float, blur: float
) -> Solution:
    """`blur` is how far rounding to floats may have moved the target."""
    d, degree = len(keys[0]), sum(keys[-1])
    least, share = np.inf, 1.0
    try:
        if np.any(np.abs(target.centre) - target.widths > 100 + min(blur, 1e50)):
            raise impossible("they are far too large or too small for it")
        if target.reach is None:
            _check_squares(keys, target.centre @ rows, tolerance, blur)
            share = _share_of_work(keys, target.centre @ rows)
        family = OnBox(d, degree, rows, target, tolerance + blur, share)
        for found in _attempts(keys, rows, family, target, tolerance, blur):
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
    advice = (
        f"rounding to floats may have moved them by {blur:.0e}: {ROUNDING_ADVICE}"
        if blur > tolerance
        else "they are near or past the edge of what is possible, as when columns are almost "
        "functions of each other: use a lower degree, a tighter `support=` or larger `errors=`"
    )
    missed = f"the best fit misses the moments by {least:.1e}" if least < np.inf else "no fit found"
    raise NumericalError(f"{missed} (tolerance {tolerance:g}); {advice}")


def _attempts(
    keys: list[Exponents],
    rows: Floats,
    family: OnBox,
    target: Target,
    tolerance: float,
    blur: float,
) -> Iterator[Solution]:
    """From the fit to degree 2, which finds any thin ridge quickly; then the slow, safe way."""
    start, low = np.zeros(len(keys)), sum(sum(key) <= 2 for key in keys)
    enough = tolerance * 1e-4
    if 0 < low < len(keys) and target.reach is None:
        d, first = len(keys[0]), Target(target.centre[:low])
        own = rows[:low, : len(all_exponents(d, 2)) - 1]
        quadratic = OnBox(d, 2, own, first, tolerance + blur, family.share)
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
        if abs(min(margins)) <= noise < previous / _COLLAPSE:
            raise ImpossibleMomentsError(
                "no density has these moments: they put all the mass on "
                + (
                    "a line or plane, so one column follows from the others; leave it out"
                    if half == 1
                    else f"a curve or surface; use a total degree below {2 * half}"
                )
            )
        previous = min(margins)
