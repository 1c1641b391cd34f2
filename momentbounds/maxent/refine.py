"""Newton's method in mpmath, from a float fit to as many digits as asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any

import flint
import mpmath
import numpy as np

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import NumericalError
from momentbounds.core.result import Block, Paragraph, Result, Table
from momentbounds.maxent.constraints import legendre_in_powers, unit_powers
from momentbounds.maxent.dual import panel_edges
from momentbounds.moments.known import Moments, Support, exact_number

MIN_DIGITS, MAX_DIGITS = 16, 200
_MAX_STEPS = 25
_ARB_PRECISION = Lock()  # Arb has one for all threads.

Real = Any  # an mpmath number
Context = Any  # an mpmath context, which holds the precision


@dataclass(frozen=True, eq=False)
class PreciseFit(Result):
    """A fit as mpmath numbers. Its Legendre moments are within `residual` <= 10^-digits."""

    digits: int
    support: tuple[Real, Real]
    coefficients: tuple[Real, ...]
    log_partition: Real
    entropy: Real
    residual: Real

    def pdf(self, x: Any) -> Real:
        """The density at one point, which may be exact, such as "1/3"."""
        mp = _context(self.digits, len(self.coefficients))
        low, high = map(mp.convert, self.support)
        point = _real(mp, exact_number(x, "the point"))
        if not low <= point <= high:
            return mpmath.mpf(0)
        exponent = mp.polyval(_monomials(mp, self.coefficients)[::-1], (point - low) / (high - low))
        return _exported(mp.exp(exponent - self.log_partition) / (high - low))

    def to_dict(self) -> dict[str, Any]:
        """Numbers are given as text, because JSON readers would round them to floats."""
        return {
            "digits": self.digits,
            "coefficients": [self._text(value) for value in self.coefficients],
            "log_partition": self._text(self.log_partition),
            "entropy": self._text(self.entropy),
            "residual": mpmath.nstr(self.residual, 2),
            "remarks": list(self.remarks),
        }

    def report(self) -> list[Block]:
        named = [(f"c_{j}", value) for j, value in enumerate(self.coefficients, 1)]
        named += [("log Z", self.log_partition), ("entropy", self.entropy)]
        return [
            Paragraph(
                f"Refined to {self.digits} digits, residual {mpmath.nstr(self.residual, 2)}:"
            ),
            Table(("quantity", "value"), [(name, self._text(value)) for name, value in named]),
        ]

    def _text(self, value: Real) -> str:
        tiny = abs(value) < 10.0**-self.digits
        return str(mpmath.nstr(mpmath.mpf(0) if tiny else value, self.digits))


def refine(known: Moments, support: Support, start: Floats, digits: int) -> PreciseFit:
    """Refine float coefficients until the Newton step and the residual are below 10^-digits."""
    m = len(start)
    mp = _context(digits, m)
    goal = mp.mpf(10) ** -digits
    if known.basis == "legendre":
        target = mp.matrix([_real(mp, value) for value in known.lower])
    else:
        target = _basis(mp, m) * mp.matrix([_real(mp, v) for v in unit_powers(known, support)])
    size = 24 + 3 * digits // 4
    theta = _newton(mp, mp.matrix(start.tolist()), target, size, digits)
    if theta is not None:
        log_partition = mp.log(_power_integrals(mp, theta, 0, size, digits)[0])
        powers = _power_integrals(mp, theta, m, size + size // 3, digits) / mp.exp(log_partition)
        residual = max(abs(powers[0] - 1), mp.norm(_basis(mp, m) * powers - target, mp.inf))
        if residual <= goal:
            low, high = _real(mp, support.low), _real(mp, support.high)
            entropy = log_partition - mp.fdot(theta, target) + mp.log(high - low)
            return PreciseFit(
                digits,
                (_exported(low), _exported(high)),
                tuple(map(_exported, theta)),
                *map(_exported, (log_partition, entropy, residual)),
            )
    advice = "give exact moments, not floats" if any(known.rounding) else "use fewer moments"
    raise NumericalError(f"the fit does not reach {digits} digits; {advice}, or omit `digits=`")


def _context(digits: int, m: int) -> Context:
    """A context of our own. mpmath's global one is shared with the user and with other threads."""
    context = mpmath.MPContext()
    context.dps = digits + 30 + 2 * m  # Going through monomials cancels 1.5 digits per order.
    return context


def _exported(value: Real) -> Real:
    """The same number, unrounded, as the `mpmath.mpf` that users compute with and can pickle."""
    return mpmath.mp.make_mpf(value._mpf_)


def _real(mp: Context, fraction: Any) -> Real:
    return mp.mpf(int(fraction.numerator)) / int(fraction.denominator)


def _basis(mp: Context, m: int) -> Any:
    """Row j holds the monomial coefficients of eta_(j+1)."""
    rows = enumerate(legendre_in_powers(m).tolist())
    return mp.matrix([[mp.sqrt(2 * j + 1) * int(c) for c in row] for j, row in rows if j])


def _monomials(mp: Context, coefficients: Sequence[Real]) -> list[Real]:
    return list(_basis(mp, len(coefficients)).T * mp.matrix(coefficients))


def _newton(mp: Context, theta: Any, target: Any, size: int, digits: int) -> Any:
    """Full steps: from a float fit they either converge fast or show that there is no solution."""
    m, basis = len(theta), _basis(mp, len(theta))
    for _ in range(_MAX_STEPS):
        powers = _power_integrals(mp, theta, 2 * m, size, digits)
        powers /= powers[0]
        means = basis * powers[: m + 1, 0]
        hankel = mp.matrix([[powers[i + j] for j in range(m + 1)] for i in range(m + 1)])
        try:
            step = mp.lu_solve(basis * hankel * basis.T - means * means.T, target - means)
        except ZeroDivisionError:
            return None
        if mp.fdot(step, target - means) > 1e-3 or mp.norm(step, mp.inf) > 1e13:
            return None
        theta = theta + step
        if mp.norm(step, mp.inf) < mp.mpf(10) ** -(digits + 2):
            return theta
    return None


def _power_integrals(mp: Context, theta: Any, top: int, size: int, digits: int) -> Any:
    """The integrals of x^k exp(theta . eta(x)) over [0, 1], k = 0..top."""
    exponent = _monomials(mp, list(theta))[::-1]
    edges = panel_edges(np.array([float(value) for value in theta]), depth=2.4 * digits + 80)
    nodes, terms = [], []
    rule = [tuple(map(mp.mpf, pair)) for pair in _gauss_rule(size, mp.prec)]
    for left, right in pairwise(map(mp.mpf, edges.tolist())):
        for node, weight in rule:
            nodes.append(x := left + (right - left) * node)
            terms.append((right - left) * weight * mp.exp(mp.polyval(exponent, x)))
    integrals = [mp.fsum(terms)]
    for _ in range(top):
        terms = [term * x for term, x in zip(terms, nodes, strict=True)]
        integrals.append(mp.fsum(terms))
    return mp.matrix(integrals)


@lru_cache(maxsize=8)
def _gauss_rule(n: int, bits: int) -> list[list[tuple[int, ...]]]:
    """The nodes and weights on [0, 1], each as a binary mantissa and exponent."""
    with _ARB_PRECISION, flint.ctx.workprec(bits):
        roots = (flint.arb.legendre_p_root(n, k, weight=True) for k in range(n))
        rule = [((1 + root) / 2, weight / 2) for root, weight in roots]
        return [[tuple(map(int, ball.mid().man_exp())) for ball in pair] for pair in rule]
