"""Two densities whose logs are polynomials, measured in ball arithmetic.

This vouches for what the search found in floats, and so shares no computation with it. The
variable is t = 2x - 1, and every integral is Arb's, whose ball holds the true value.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

from flint import acb, acb_poly, arb, arb_poly, ctx, fmpq_poly

from momentbounds.checks.density_pair import Measured
from momentbounds.core.arrays import Floats

DIGITS = 60
MEASURED = ("l1", "tv", "moment", "moment_l2", "cmd", "kl", "symmetric_kl", "hellinger")


def measure_precisely(
    exponents: Sequence[Floats], m: int, fits: Sequence[Floats] = (), r: int | None = None
) -> dict[str, Measured]:
    """The distances in `MEASURED`, and the larger `c`, `c_r`, `d_r` and `entropy_gap` of p and q.

    `exponents` hold the coefficients of eta_1, eta_2, ... in log p and log q, as exact numbers.
    Where they pass degree m, `fits` hold those of p* and q*. A poor fit only enlarges the gap, and
    by at most `misfit`. The derivatives have the order `r`, by default m.
    """
    with ctx.workdps(DIGITS):
        p, q = sides = [_Density(each) for each in exponents]
        crossings = pairwise(_cut_at_roots(p.log - q.log))
        tv = sum(abs(_mass(p.log, *ends) - _mass(q.log, *ends)) for ends in crossings) / 2
        gaps = [p.mean(_eta(j)) - q.mean(_eta(j)) for j in range(1, m + 1)]
        fitted = list(zip(sides, map(_Density, fits), strict=False))
        balls = {
            "l1": [2 * tv],
            "tv": [tv],
            "moment": [sum(map(abs, gaps))],
            "moment_l2": [_root(sum(gap * gap for gap in gaps))],
            "cmd": [sum(abs(p.central(j) - q.central(j)) for j in range(1, m + 1))],
            "kl": [p.mean(p.log - q.log)],
            "hellinger": [_root(2 - 2 * _mass((p.log + q.log) * 0.5))],
            "symmetric_kl": [p.mean(p.log - q.log) + q.mean(q.log - p.log)],
            "c": [side.log_size() for side in sides],
            "c_r": [side.log_derivative_norm(r or m) for side in sides],
            "d_r": [side.derivative_norm(r or m) for side in sides],
            "entropy_gap": [side.mean(side.log - fit.log) for side, fit in fitted] or [arb(0)],
            "misfit": [side.misfit(fit, m) for side, fit in fitted] or [arb(0)],
        }
        return {
            name: max(map(_measured, each), key=lambda x: x.upper) for name, each in balls.items()
        }


class _Density:
    """The density on [0, 1] that is proportional to exp(coefficients . eta)."""

    def __init__(self, coefficients: Floats) -> None:
        exponent = sum(_eta(j) * arb(float(x)) for j, x in enumerate(coefficients, 1))
        self.log: Any = exponent - _mass(exponent).log()
        self._moments = [arb(1)]

    def mean(self, polynomial: Any) -> Any:
        for power in range(len(self._moments), len(polynomial)):
            self._moments.append(_mass(self.log, power=power))
        return sum((x * self._moments[j] for j, x in enumerate(polynomial.coeffs())), arb(0))

    def central(self, order: int) -> Any:
        """The central moment of x, or at order 1 its mean."""
        x = arb_poly([0.5, 0.5])
        return self.mean(x if order == 1 else (x - self.mean(x)) ** order)

    def log_size(self) -> Any:
        return reduce(arb.max, (abs(self.log(t)) for t in _cut_at_roots(self.log.derivative())))

    def misfit(self, fit: "_Density", m: int) -> Any:
        """How far KL(self, fit) can lie above the entropy gap.

        Add the moments' residuals to the fit, as a polynomial. If the sum u is positive, it has
        these moments, so the gap is at least h(u) - h(self) = KL(self, fit) - KL(u, fit).
        """
        residuals = (self.mean(_eta(j)) - fit.mean(_eta(j)) for j in range(1, m + 1))
        square = sum(each.abs_upper() ** 2 for each in residuals)
        floor = (-fit.log_size()).exp()
        return square / floor if square * (m + 1) ** 2 < floor**2 else self.mean(self.log - fit.log)

    def derivative_norm(self, order: int) -> Any:
        """Each derivative of the density is the density times a polynomial."""
        factor = arb_poly([1])
        for _ in range(order):
            factor = 2 * (factor.derivative() + factor * self.log.derivative())
        polynomial, log = acb_poly(factor), acb_poly(self.log)
        return _root(acb.integral(lambda t, _: (polynomial(t) * log(t).exp()) ** 2, -1, 1).real / 2)

    def log_derivative_norm(self, order: int) -> Any:
        derivative = self.log
        for _ in range(order):
            derivative = 2 * derivative.derivative()
        integral = (derivative * derivative).integral()
        return _root((integral(1) - integral(-1)) / 2)


def _eta(j: int) -> Any:
    return arb_poly(fmpq_poly.legendre_p(j)) * arb(2 * j + 1).sqrt()


def _mass(log: Any, low: Any = -1, high: Any = 1, power: int = 0) -> Any:
    """The integral of t^power exp(log(t)) dx, for t from `low` to `high`."""
    exponent = acb_poly(log)
    return acb.integral(lambda t, _: t**power * exponent(t).exp(), low, high).real / 2


def _cut_at_roots(polynomial: Any) -> list[Any]:
    """-1, 1 and points between, which include the real roots to all but the last few digits."""
    roots: Any = fmpq_poly([x.mid().fmpq() for x in polynomial.coeffs()]).complex_roots()
    return sorted([arb(-1), arb(1), *(z.real.mid() for z, _ in roots if abs(z.real) < 1)])


def _root(square: Any) -> Any:
    return square.nonnegative_part().sqrt()


def _measured(ball: Any) -> Measured:
    value = abs(float(ball.mid()))
    return Measured(value, 2 * float(ball.rad()) + 1e-15 * value)
