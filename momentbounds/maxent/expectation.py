"""The integral of a user's function against a fitted density."""

from collections.abc import Callable

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.numeric.floats import Floats, as_floats
from momentbounds.numeric.quadrature import integrate

_FAINT = 1e-305
_ACCURACY = 1e-7


def expectation(
    function: Callable[[float], float] | None,
    to_points: Callable[[Floats], Floats],
    log_density: Callable[[Floats], Floats],
    edges: Floats,
    open_ends: tuple[bool, bool],
) -> tuple[float, float]:
    """The integral and the mass on these panels, which stop short of the limits at `open_ends`."""
    if len(edges) < 2:
        return 0.0, 0.0

    def integrands(unit: Floats) -> Floats:
        density, values = np.exp(log_density(unit)), np.zeros(len(unit))
        held = density > 0
        points = to_points(unit[held])
        values[held] = points if function is None else _values(function, points)
        return np.stack([values * density, np.abs(values) * density, density])

    integral = integrate(integrands, edges, atol=_FAINT)
    total, size, mass = integral.value
    nodes, weights = integral.rule.nodes, integral.rule.weights
    # What the function gathers just before the density underflows shows whether more would follow.
    faint = (log_density(nodes) < np.log(_FAINT)) & any(open_ends) & (mass > 1e-250)
    doubt = integral.error[0] + weights[faint] @ integrands(nodes[faint])[1]
    if not doubt <= _ACCURACY * size + _FAINT:
        raise NumericalError(
            "this expectation does not settle: `func=` grows too fast in a tail, or is too "
            "rough; narrow the range with `lb=` and `ub=`"
        )
    return float(total), float(mass)


def _values(function: Callable[[float], float], points: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values = as_floats([function(x) for x in points.tolist()], "the values of `func=`")
    except OverflowError:
        values = np.full(len(points), np.inf)
    if values.shape != points.shape:
        raise InputError("`func=` must give one number for each point")
    if not np.isfinite(values).all():
        raise NumericalError(
            "`func=` overflows or is undefined where the density has mass, so the expectation "
            "may not exist; narrow the range with `lb=` and `ub=`"
        )
    return values
