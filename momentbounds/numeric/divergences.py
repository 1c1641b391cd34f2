"""The integrands of f-divergences, and the L1 distance between two product distributions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.validate import checked_options

_CONVEXITY_GRID = 2.0 ** np.arange(-10, 10.25, 0.25)
_EXP_TAIL = [*(1 / math.factorial(k) for k in range(11, 1, -1)), 0, 0]  # e^x - 1 - x
_ROUNDING = 4 * float(np.finfo(np.float64).eps)

Terms = Callable[[Floats, Floats], Floats]
"""From log p and log q to the integrand. Callers silence floating-point warnings."""

# An atom is a mass (p + q) / 2 and a contrast (p - q) / (p + q). Unlike the ratio p / q, the
# contrast is finite everywhere and keeps its digits when p and q nearly agree.
_Atoms = tuple[Floats, Floats]


@checked_options
@dataclass(frozen=True)
class DivergenceGenerator:
    """A convex `f` with f(1) = 0 that maps an array of ratios p/q to an array (thesis, Eq. 2.12).

    Where p is 0 the divergence counts q times `at_zero`, the limit of f(t) at 0. Where q is 0 it
    counts p times `slope_at_infinity`, the limit of f(t)/t. A limit that is needed and not given is
    read from f at ratios as extreme as floats allow, with an error if it is not plain there.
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
        if not abs(at_one) <= 1e-12:
            raise InputError(f"an f-divergence needs f(1) = 0, not {at_one:g}; subtract f(1)")
        with np.errstate(all="ignore"):
            slopes = np.diff(_values(self, _CONVEXITY_GRID)) / np.diff(_CONVEXITY_GRID)
            if (np.diff(slopes) < -1e-8 * (1 + np.abs(slopes[1:]))).any():
                raise InputError("an f-divergence needs a convex f; check its sign")


def _values(generator: DivergenceGenerator, ratios: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(generator.f(ratios), dtype=np.float64).reshape(ratios.shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            "f must map an array of ratios to as many numbers; write it with NumPy functions"
        ) from error


def hellinger_terms(log_p: Floats, log_q: Floats) -> Floats:
    """(sqrt p - sqrt q)^2."""
    return np.asarray(np.exp(np.maximum(log_p, log_q)) * np.expm1(-abs(log_p - log_q) / 2) ** 2)


def chi2_terms(log_p: Floats, log_q: Floats) -> Floats:
    """(p - q)^2 / q."""
    scale = np.where(log_p > log_q, 2 * log_p - log_q, log_q)
    return np.asarray(np.exp(scale) * np.expm1(-abs(log_p - log_q)) ** 2)


def kl_terms(log_p: Floats, log_q: Floats, log_ratio: Floats | None = None) -> Floats:
    """p log(p / q) - p + q, which is never negative, so nothing cancels for close pairs.

    `log_ratio` is log(p / q), for a caller who knows it to more digits than the difference has.
    """
    u, p = log_p - log_q if log_ratio is None else log_ratio, np.exp(log_p)
    near = p * np.polyval(_EXP_TAIL, np.clip(-u, -0.1, 0.1))
    terms = np.where(abs(u) < 0.1, near, p * (u - 1) + np.exp(log_q))
    return np.where(p > 0, terms, np.exp(log_q))


def terms_of(given: DivergenceGenerator | Callable[[Floats], Floats]) -> Terms:
    """q f(p / q), for any convex function f."""
    f = given if isinstance(given, DivergenceGenerator) else DivergenceGenerator(given)
    above = _continued(lambda v: _values(f, np.exp(v)) * np.exp(-v), f.slope_at_infinity)
    below = _continued(lambda v: _values(f, np.exp(-v)), f.at_zero)

    def terms(log_p: Floats, log_q: Floats) -> Floats:
        return np.where(log_p > log_q, above(log_p, log_p - log_q), below(log_q, log_q - log_p))

    return terms


def _continued(g: Callable[[Floats], Floats], limit: float | None) -> Terms:
    """From log w and v to w g(v), also where the ratio e^v is past the range of floats.

    There g goes on as a constant, a line or an exponential, whichever it is by then; else NaN.
    """
    with np.errstate(all="ignore"):
        reach = next((v for v in (680, 340, 170, 85) if np.isfinite(g(np.full(1, 1.0 * v)))), 40)
        first, second, last = g(reach * np.array([0.5, 0.75, 1.0]))
        slope, rate = (last - second) * 4 / reach, np.log(last / second) * 4 / reach
        constant = math.isclose(second, last, rel_tol=1e-10, abs_tol=1e-12)
        linear = math.isclose(second - first, last - second, rel_tol=1e-9)
        exponential = math.isclose(second / first, last / second, rel_tol=1e-9)
        if limit is None and not constant and last - second >= second - first > 0:
            limit = math.inf  # it rises without slowing

    def weighted(log_w: Floats, v: Floats) -> Floats:
        w = np.exp(log_w)
        if constant:
            far = w * last
        elif linear:
            far = np.where(w > 0, w * (last + slope * (v - reach)), 0.0)
        elif exponential:
            far = last * np.exp(log_w + rate * (v - reach))
        else:
            far = np.where(w > 0, np.nan, 0.0)
        if limit is not None:
            far = np.where(v == np.inf, w * limit, far)
        return np.where(v <= reach, w * g(np.clip(np.nan_to_num(v), 0, reach)), far)

    return weighted


def product_l1(
    columns: Sequence[tuple[Floats, Floats]], *, atoms: int = 256
) -> tuple[float, float]:
    """The L1 distance between two product distributions, and a bound on its error.

    Each column is (p_masses, q_masses) on common nodes. Columns are multiplied in one at a time,
    with the product cut back to about `atoms` likelihood ratios. Merging neighbouring ratios can
    only lower the distance and spreading them apart can only raise it, so the two runs bracket
    it. The error does not cover the quadrature that gave the masses.
    """
    factors = [_atoms(np.ravel(p), np.ravel(q)) for p, q in columns]
    low, high = (_distance(factors, shrink, atoms) for shrink in (_merge, _spread))
    return min((low + high) / 2, 2.0), abs(high - low) / 2 + _ROUNDING * len(factors)


def _atoms(p: Floats, q: Floats) -> _Atoms:
    total = p + q
    kept = total > 0
    return total[kept] / 2, (p - q)[kept] / total[kept]


def _distance(
    factors: list[_Atoms], shrink: Callable[[_Atoms, Floats], _Atoms], size: int
) -> float:
    def small(atoms: _Atoms) -> _Atoms:
        return atoms if atoms[0].size <= size else shrink(atoms, _edges(atoms, size))

    product = factors[0] if len(factors) > 1 else (np.ones(1), np.zeros(1))
    for factor in factors[1:-1]:
        product = _multiply(small(product), small(factor))
    # The last factor needs no shrinking: sum 2 a b |s + t| through running totals over sorted t.
    (a, s), (b, t) = product, factors[-1]
    order = np.argsort(t)
    mass = np.concatenate([[0.0], np.cumsum(b[order])])
    moment = np.concatenate([[0.0], np.cumsum((b * t)[order])])
    below = np.searchsorted(t[order], -s)
    return 2 * float(a @ (s * (mass[-1] - 2 * mass[below]) + moment[-1] - 2 * moment[below]))


def _multiply(first: _Atoms, second: _Atoms) -> _Atoms:
    (a, s), (b, t) = first, second
    overlap = 1 + np.outer(s, t)
    mass = np.outer(a, b) * overlap
    kept = mass > 0
    return mass[kept], np.clip(np.add.outer(s, t)[kept] / overlap[kept], -1, 1)


def _edges(atoms: _Atoms, size: int) -> Floats:
    """Quantiles of the contrast, closer together in the tails."""
    mass, contrast = atoms
    order = np.argsort(contrast)
    running = np.cumsum(mass[order])
    levels = running[-1] * np.sin(np.linspace(0, np.pi / 2, size)[1:-1]) ** 2
    inner = contrast[order[np.searchsorted(running, levels)]]
    return np.concatenate([[contrast.min()], inner, [contrast.max()]])


def _merge(atoms: _Atoms, edges: Floats) -> _Atoms:
    """The mass between each pair of neighbouring edges, and its mean contrast."""
    mass, contrast = atoms
    group = np.searchsorted(edges[1:-1], contrast)
    total = np.bincount(group, mass, edges.size - 1).astype(np.float64)
    moment = np.bincount(group, mass * contrast, edges.size - 1)
    return total, np.clip(moment / np.where(total > 0, total, 1), edges[:-1], edges[1:])


def _spread(atoms: _Atoms, edges: Floats) -> _Atoms:
    """Move each group's mass out to its two edges, keeping its mean contrast."""
    total, mean = _merge(atoms, edges)
    width = np.diff(edges)
    upper = total * (mean - edges[:-1]) / np.where(width > 0, width, 1)
    return np.append(total - upper, 0) + np.append(0, upper), edges
