"""The convex function of an f-divergence, with the limits that apply where one side has no mass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.options import checked_options
from momentbounds.numeric.floats import Floats

# Far out, yet near enough that a cube inside f does not overflow.
_FAR = 2.0 ** np.array([100, 200, 300])
_CONVEXITY_GRID = 2.0 ** np.arange(-10, 10.25, 0.25)
_TOLERANCE = 1e-12


@checked_options
@dataclass(frozen=True)
class DivergenceGenerator:
    """A convex `f` with f(1) = 0 that maps an array of ratios p/q to an array (thesis, Eq. 2.12).

    Where p is 0 the divergence counts q times `at_zero`, the limit of f(t) at 0. Where q is 0 it
    counts p times `slope_at_infinity`, the limit of f(t)/t. A limit that is needed and not given is
    read from f at ratios as extreme as 1e-90 and 1e90, with an error if it is not plain there.
    """

    f: Callable[[Floats], Floats]
    at_zero: float | None = None
    slope_at_infinity: float | None = None

    def __post_init__(self) -> None:
        for name in ("at_zero", "slope_at_infinity"):
            limit = getattr(self, name)
            # NaN or minus infinity would end up reading as a divergence of 0.
            if limit is not None and not (isinstance(limit, Real) and float(limit) > -math.inf):
                raise InputError(f"`{name}=` must be a number or infinity, not {limit!r}")
        at_one = float(_values(self, np.ones(2))[0])
        if not abs(at_one) <= _TOLERANCE:
            raise InputError(f"an f-divergence needs f(1) = 0, not {at_one:g}; subtract f(1)")
        with np.errstate(all="ignore"):
            slopes = np.diff(_values(self, _CONVEXITY_GRID)) / np.diff(_CONVEXITY_GRID)
            if (np.diff(slopes) < -1e-8 * (1 + np.abs(slopes[1:]))).any():
                raise InputError("an f-divergence needs a convex f; check its sign")


def as_generator(f: DivergenceGenerator | Callable[[Floats], Floats]) -> DivergenceGenerator:
    return f if isinstance(f, DivergenceGenerator) else DivergenceGenerator(f)


def atom_terms(generator: DivergenceGenerator, p: Floats, q: Floats) -> Floats:
    """q f(p/q) for masses or densities p and q, with the limits where one of them is 0."""
    terms = np.zeros(p.shape)
    both, only_p, only_q = (p > 0) & (q > 0), (p > 0) & (q == 0), (p == 0) & (q > 0)
    with np.errstate(over="ignore"):
        ratios = p[both] / q[both]
    terms[both] = q[both] * _values(generator, ratios)
    if np.isnan(terms).any() or np.isneginf(terms).any() or np.isinf(ratios).any():
        raise NumericalError("f has no value at some ratio p/q; define it for every t > 0")
    if only_q.any():
        values = _values(generator, 1 / _FAR)
        terms[only_q] = q[only_q] * _limit("at_zero", generator.at_zero, values)
    if only_p.any():
        slopes = _values(generator, _FAR) / _FAR
        slope = _limit("slope_at_infinity", generator.slope_at_infinity, slopes)
        terms[only_p] = p[only_p] * slope
    return terms


def _values(generator: DivergenceGenerator, ratios: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(generator.f(ratios), dtype=np.float64).reshape(ratios.shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            "f must map an array of ratios to as many numbers; write it with NumPy functions"
        ) from error


def _limit(name: str, given: float | None, approach: Floats) -> float:
    """The given limit, or that of three values which have settled or rise without slowing."""
    if given is not None:
        return given
    first, second, third = map(float, approach)
    for earlier, later in ((second, third), (first, second)):
        if math.isfinite(later) and abs(later - earlier) <= _TOLERANCE * max(1, abs(later)):
            return later
    if third == math.inf or third - second >= (second - first) * (1 - 1e-9) > 0:
        return math.inf
    raise NumericalError(
        f"a limit of f cannot be read from its values; pass DivergenceGenerator(f, {name}=...)"
    )
