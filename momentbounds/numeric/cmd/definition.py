"""The CMD as a function of moment gaps (Theorem 4.1), and the limits on its terms (Lemma 4.1)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from momentbounds.core.errors import InputError
from momentbounds.core.validate import whole_number
from momentbounds.numeric.unit_map import Support, column_supports

Array = Any
"""An array of NumPy, PyTorch or JAX. `xp` is the namespace of its library."""

_LARGEST_ORDER = 32


def terms(xp: Any, gaps: Sequence[Array], weights: Sequence[float] | None = None) -> Array:
    """The summands of Eq. 4.9, from each order's c_j(p) - c_j(q) in units of the support."""
    squares = xp.stack([xp.sum(gap * gap) for gap in gaps])
    # The inner `where` keeps the root's infinite slope at 0 out of the gradient. NaN stays NaN.
    zero = squares == 0
    norms = xp.where(zero, squares, xp.sqrt(xp.where(zero, xp.ones_like(squares), squares)))
    if weights is None:
        return norms
    return xp.stack([weight * norms[j] for j, weight in enumerate(weights)])


def limits(m: int, d: int) -> Array:
    """Lemma 4.1 for the orders 1..m, rounded up."""
    exact = [
        2 * math.sqrt(d) * (j**j / (j + 1) ** (j + 1) + 0.5 ** (j + 1)) for j in range(1, m + 1)
    ]
    return np.array(exact) * (1 + 2.0**-50)


# Usual options are checked in plain Python, because torch.compile has to trace these checks.


def checked_order(m: int) -> int:
    if type(m) is int and 1 <= m <= _LARGEST_ORDER:
        return m
    return whole_number("m", m, 1, _LARGEST_ORDER)


def checked_weights(weights: Sequence[float] | None, m: int) -> list[float] | None:
    if weights is None:
        return None
    try:
        values = [float(weight) for weight in weights]
    except (TypeError, ValueError):
        values = []
    if len(values) != m or not all(0 <= value < math.inf for value in values) or not any(values):
        raise InputError(
            f"`weights=` must be {m} finite numbers, one per order up to `m=`, "
            "none negative and not all 0"
        )
    return values


def support_widths(support: Support, d: int) -> list[float]:
    """b - a: one for all columns, or one per column."""
    if isinstance(support, tuple | list):
        pairs: Sequence[Any] = [support] if _is_interval(support) else support
        if len(pairs) in (1, d) and all(_is_interval(pair) for pair in pairs):
            return [float(high - low) for low, high in pairs]
    return [high - low for low, high in column_supports(support, d)]


def _is_interval(pair: object) -> bool:
    return (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(end, int | float) for end in pair)
        and 0 < pair[1] - pair[0] < math.inf
    )
