"""Integrals up to a pole or out to infinity, which may diverge."""

from collections.abc import Callable
from itertools import pairwise
from math import inf, isfinite

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.metrics.line.densities import Estimate, InfiniteError
from momentbounds.numeric.floats import Floats
from momentbounds.numeric.quadrature import integrate

_SHRINKING, _NOT_SHRINKING = 0.9995, 1 - 1e-6  # ratios of successive terms; between them, unclear
_TOO_LARGE = "it is too large for floating point, whether or not the integral converges"


def ladder(start: float, end: float, width: float) -> Floats:
    """Rungs from `start` that halve their distance to `end`, or double `width` towards infinity."""
    if not isfinite(end):
        with np.errstate(over="ignore"):
            steps = width * 2.0 ** np.arange(260)
        return np.asarray(start + np.sign(end) * steps[steps < 1e300])
    gaps = (start - end) * 2.0 ** -np.arange(600)
    # Any closer to the end, rounding the nodes to floats would blur a pole.
    spacing = np.spacing(abs(end))
    closest = np.clip(min(abs(start - end), width) / 2**14, 2**10 * spacing, 2**26 * spacing)
    return np.asarray(end + gaps[np.abs(gaps) > max(closest, 1e-290)])


def improper_integral(
    integrand: Callable[[Floats], Floats], ladders: list[Floats], breaks: Floats
) -> Estimate:
    """Integrate over the span of `ladders`, and on past the last rung of each.

    A power law gives a geometric series over the rungs, which is summed to its end. If the series
    does not shrink, or the integrand overflows, `InfiniteError` says so.
    """
    if min(map(len, ladders)) < 6:
        raise NumericalError("a support is too narrow for floats; centre and rescale the pair")

    def bounded(x: Floats) -> Floats:
        heights = integrand(x)
        if (heights > 1e300).any():
            raise InfiniteError(_TOO_LARGE)
        return heights

    rungs = np.concatenate(ladders)
    edges = np.append(rungs, breaks[(breaks > rungs.min()) & (breaks < rungs.max())])
    with np.errstate(over="ignore", invalid="ignore"):
        body = integrate(bounded, edges, atol=1e-24)
        terms = bounded(body.rule.nodes) * body.rule.weights
    value, error = float(body.value[0]), float(body.error[0])
    if not isfinite(value):
        raise InfiniteError(_TOO_LARGE)
    negligible = 1e-9 * max(float(np.abs(terms).sum()), 1e-15)
    for steps in ladders:
        cuts = np.searchsorted(body.rule.nodes, steps[-12:])
        shells = np.array([terms[min(pair) : max(pair)].sum() for pair in pairwise(cuts)])
        rest, doubt = _remainder(shells, negligible)
        value, error = value + rest, error + doubt
    return value, error


def _remainder(shells: Floats, negligible: float) -> Estimate:
    """The sum of the terms that follow `shells`, the end of a sum of a few geometric series."""
    first, second, last = map(float, shells[-3:])
    if abs(last) <= 1e-6 * negligible:
        return 0.0, abs(last)
    if first and second:
        earlier, ratio = second / first, last / second
        if min(earlier, ratio) >= _NOT_SHRINKING and last > 0 and _keeps_growing(shells):
            raise InfiniteError("the integral diverges in a tail or at an end of the support")
        if min(earlier, ratio) > 0 and max(earlier, ratio) < _SHRINKING:
            rest, spread = _extrapolate(shells)
            # A series like 1 / k, which diverges, drifts by as much as it seems to have left.
            drift = abs(ratio - earlier) / (1 - ratio) ** 2
            doubt = 2 * spread / (1 - ratio)
            if doubt < max(negligible, abs(rest) * (0.1 if drift < 0.7 else 0.005)):
                return rest, doubt
    if max(abs(second), abs(last)) < negligible:
        return 0.0, 4 * max(abs(second), abs(last))
    raise NumericalError("cannot tell whether the integral converges; use a bounded metric like tv")


def _keeps_growing(shells: Floats) -> bool:
    """Whether the ratio of successive terms stays at 1 or above.

    A pole times a logarithm gives terms k r^k, which grow for a while even if r < 1. Their ratios
    fall to r like 1 / k, so that limit is read from three of them.
    """
    with np.errstate(all="ignore"):
        ratios = shells[1:] / shells[:-1]
        # Just past a root of the integrand, where the densities cross, a few terms grow too.
        if not (ratios[-7:] >= _NOT_SHRINKING).all():
            return False
        first, second, last = ratios[-3:]
        if last >= second - 1e-7:
            return True
        slowing = 1 / (last - second) - 1 / (second - first)
        return bool(slowing < 0 and second + 2 / slowing >= _NOT_SHRINKING)


def _extrapolate(shells: Floats) -> Estimate:
    """Wynn's epsilon algorithm: the remainder by the order whose last three values agree best."""
    scale = float(np.abs(shells[-1]))
    column = np.append(0.0, np.cumsum(shells / scale))
    column, previous = column - column[-1], np.zeros(len(column) + 1)
    rest, spread = 0.0, inf
    with np.errstate(all="ignore"):
        while len(column) >= 5:
            for _ in range(2):
                column, previous = previous[1:-1] + 1 / np.diff(column), column
            if np.ptp(column[-3:]) < spread:
                rest, spread = float(column[-1]), float(np.ptp(column[-3:]))
    return rest * scale, spread * scale
