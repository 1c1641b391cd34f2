"""Integrals up to a pole or out to infinity, which may diverge."""

from collections.abc import Callable
from math import inf, isfinite

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.metrics.densities import Estimate
from momentbounds.numeric.quadrature import Floats, integrate

_NOT_SHRINKING = 0.9995


class _OverflowError(ArithmeticError):
    """An integrand passed the largest float."""


def ladder(start: float, end: float, width: float) -> Floats:
    """Rungs from `start` that halve their distance to `end`, or double `width` towards infinity."""
    if not isfinite(end):
        with np.errstate(over="ignore"):
            steps = width * 2.0 ** np.arange(260)
        return np.asarray(start + np.sign(end) * steps[steps < 1e300])
    gaps = (start - end) * 2.0 ** -np.arange(600)
    # Any closer to the end, rounding the nodes to floats would blur a pole.
    return np.asarray(end + gaps[np.abs(gaps) > max(2.0**18 * np.spacing(abs(end)), 1e-290)])


def improper_integral(
    integrand: Callable[[Floats], Floats], ladders: list[Floats], breaks: Floats
) -> Estimate:
    """Integrate over the span of `ladders`, and on past the last rung of each.

    A power law gives a geometric series over the rungs, which is summed to its end. If the series
    does not shrink, or the integrand overflows, the integral is infinite.
    """
    if min(map(len, ladders)) < 6:
        raise NumericalError("a support is too narrow for floats; centre and rescale the pair")

    def bounded(x: Floats) -> Floats:
        heights = integrand(x)
        if (heights > 1e300).any():
            raise _OverflowError
        return heights

    rungs = np.concatenate(ladders)
    edges = np.append(rungs, breaks[(breaks > rungs.min()) & (breaks < rungs.max())])
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            body = integrate(bounded, edges, atol=1e-24)
            terms = bounded(body.rule.nodes) * body.rule.weights
    except _OverflowError:
        return inf, 0.0
    value, error = float(body.value[0]), float(body.error[0])
    if not isfinite(value):
        return inf, 0.0
    negligible = 1e-9 * max(float(np.abs(terms).sum()), 1e-15)
    for steps in ladders:
        cuts = np.searchsorted(body.rule.nodes, steps[-4:])
        shells = [float(terms[min(cuts[i : i + 2]) : max(cuts[i : i + 2])].sum()) for i in range(3)]
        rest, doubt = _remainder(shells, negligible)
        value, error = value + rest, error + doubt
    return (value, error) if isfinite(value) else (inf, 0.0)


def _remainder(shells: list[float], negligible: float) -> Estimate:
    """The sum of the terms that follow three terms of a nearly geometric series."""
    first, second, last = shells
    if abs(last) <= 1e-6 * negligible:
        return 0.0, abs(last)
    if first and second:
        earlier, ratio = second / first, last / second
        if min(earlier, ratio) >= _NOT_SHRINKING and last > 0:
            return inf, 0.0
        if min(earlier, ratio) > 0 and max(earlier, ratio) < _NOT_SHRINKING:
            rest = last * ratio / (1 - ratio)
            doubt = 4 * abs(rest - last * earlier / (1 - earlier)) / (1 - ratio)
            if doubt < max(abs(rest) / 2, negligible):
                return rest, doubt
    if max(map(abs, shells[1:])) < negligible:
        return 0.0, 4 * max(map(abs, shells[1:]))
    raise NumericalError("cannot tell whether the integral converges; use a bounded metric like tv")
