"""The metrics that take all columns together."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.metrics import mmd, moment_metrics
from momentbounds.metrics.factors import Law
from momentbounds.metrics.moment_metrics import (
    central_moments,
    legendre_moments,
    polynomial_metric,
    rescaled,
)
from momentbounds.metrics.problem import Interval, Problem, extent
from momentbounds.metrics.result import Distance, Kind
from momentbounds.numeric.floats import Floats

_Measure = Callable[[Law, Law], float | Floats]


def _measured(
    problem: Problem,
    metric: str,
    method: str,
    measure: _Measure,
    order: int = 0,
    cuts: Sequence[Interval] | None = None,
) -> Distance:
    """Apply `measure`, which gives a value or one term per column, and estimate its error."""
    fine, coarse = zip(problem.p.laws(order, cuts), problem.q.laws(order, cuts), strict=True)
    kind: Kind = "numerical" if problem.p.has_density or problem.q.has_density else "exact"
    with np.errstate(all="ignore"):
        terms = np.asarray(measure(*fine))
        value = float(terms.sum())
        error = abs(value - float(np.sum(measure(*coarse)))) if kind == "numerical" else 0.0
    if not np.isfinite(value + error):
        raise NumericalError(f"{metric} overflows in floating point; rescale the columns")
    if kind == "numerical":
        # The Gaussian MMD is the root of a sum whose rounding both rules may share.
        rounding = 1e-15 / max(value, 3e-8) if cuts is None and not order else 1e-14 * (1 + value)
        error += rounding
    per_column = dict(zip(problem.columns, terms.tolist(), strict=True)) if terms.ndim else {}
    return Distance(metric, value, error, kind, method, False, per_column)


def _moment(problem: Problem) -> Distance:
    m, supports = problem.settings.m, [each for each in problem.supports if each is not None]
    if len(supports) < len(problem.columns):
        raise InputError("Legendre moments need a bounded interval; pass `support=`")
    for j in range(len(supports)):
        problem.refuse_points_outside(j)
    pairs = zip(problem.p.columns, problem.q.columns, supports, strict=True)
    beyond = any(a < low or b > high for *pair, (low, high) in pairs for a, b in map(extent, pair))
    method = f"l1 distance of {m} Legendre moments on {problem.support_text()}"
    method += ", with densities cut and points clipped to it" * beyond

    def measure(p: Law, q: Law) -> Floats:
        gaps = legendre_moments(p, supports, m) - legendre_moments(q, supports, m)
        return np.asarray(np.abs(gaps).sum(axis=1))

    return _measured(problem, "moment", method, measure, cuts=supports)


def _cmd(problem: Problem) -> Distance:
    m, cross = problem.settings.m, problem.settings.cross_moments
    if cross:
        moment_metrics.check_monomials(len(problem.columns), m)
    low, high = np.transpose([support or (0.0, 1.0) for support in problem.supports])
    weights = f"1/(b - a)^j for {problem.support_text()}" if any(problem.supports) else "1"
    if any(problem.supports) and not all(problem.supports):
        weights += ", or 1 if it is unbounded"

    def measure(*laws: Law) -> float:
        p, q = (rescaled(law, low, np.where(high > low, high - low, 1.0)) for law in laws)
        if cross:
            return sum(polynomial_metric(p, q, j, central=j > 1) for j in range(m, 0, -1))
        return moment_metrics.cmd(central_moments(p, m), central_moments(q, m))

    method = f"central {'and cross ' * cross}moments to order {m}, weights {weights}"
    return _measured(problem, "cmd", method, measure, m)


def _mmd(problem: Problem) -> Distance:
    settings = problem.settings
    if settings.kernel == "linear":
        return _measured(problem, "mmd", "linear kernel", mmd.linear_mmd, 1)
    if settings.kernel == "polynomial":
        method = f"kernel (1 + <x, y>)^{settings.degree}; root of the biased square"
        measure = partial(mmd.polynomial_mmd, degree=settings.degree)
        return _measured(problem, "mmd", method, measure, settings.degree)
    mmd.check_size(sum(len(s.joint.points) for s in (problem.p, problem.q) if s.joint is not None))
    bandwidth = settings.bandwidth or _default_bandwidth(problem)
    method = f"Gaussian kernel, bandwidth {bandwidth:.6g}; root of the biased square"
    return _measured(problem, "mmd", method, partial(mmd.gaussian_mmd, bandwidth=bandwidth))


def _default_bandwidth(problem: Problem) -> float:
    try:
        with np.errstate(over="raise"):
            return mmd.pooled_spread(problem.p.laws(2)[0], problem.q.laws(2)[0])
    except (InputError, FloatingPointError):
        raise InputError("no finite variance sets the kernel's width; pass `bandwidth=`") from None


def _coral(problem: Problem) -> Distance:
    moment_metrics.check_coral_size(len(problem.columns))
    return _measured(problem, "coral", "Frobenius distance of covariances", moment_metrics.coral, 2)


def _polynomial(problem: Problem, *, central: bool) -> Distance:
    degree = problem.settings.degree
    moment_metrics.check_monomials(len(problem.columns), degree)
    method = f"homogeneous polynomials of degree {degree}{' about the mean' * central}"
    measure = partial(polynomial_metric, degree=degree, central=central)
    return _measured(problem, "central-" * central + "polynomial", method, measure, degree)


JOINT: Mapping[str, Callable[[Problem], Distance]] = {
    "moment": _moment,
    "cmd": _cmd,
    "mmd": _mmd,
    "coral": _coral,
    "polynomial": partial(_polynomial, central=False),
    "central-polynomial": partial(_polynomial, central=True),
}
