"""Empirical Rademacher complexities E sup_f (1/n) sum_i sigma_i f(x_i), over random signs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.numeric.floats import Floats

_MOST_ENUMERATED_ROWS = 16
_MOST_PRODUCTS = 1e11
_BATCH_CELLS = 1 << 20


class Complexity(NamedTuple):
    value: float
    standard_error: float
    upper_bound: float
    exact: bool
    draws: int


def of_l2_ball(x: Floats, radius: float, draws: int, seed: int) -> Complexity:
    """Linear functions with |w|_2 <= radius. The bound is Jensen's inequality."""
    return _complexity(x, radius, draws, seed, _lengths, lambda x: float(np.linalg.norm(x)))


def of_l1_ball(x: Floats, radius: float, draws: int, seed: int) -> Complexity:
    """Linear functions with |w|_1 <= radius, whose supremum lies at one of 2d corners."""
    return _complexity(
        x, radius, draws, seed, lambda s: np.abs(s).max(axis=1), lambda x: _massart(x, 2)
    )


def of_finite_class(values: Floats, draws: int, seed: int) -> Complexity:
    """The functions whose values are the columns."""
    # Taking one function from all changes no expectation, and removes the noise that they share.
    return _complexity(
        values, 1.0, draws, seed, lambda s: s.max(axis=1) - s.mean(axis=1), lambda x: _massart(x, 1)
    )


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=1))


def _massart(x: Floats, functions_per_column: int) -> float:
    return float(_lengths(x.T).max()) * math.sqrt(2 * math.log(functions_per_column * x.shape[1]))


def _complexity(
    x: Floats,
    radius: float,
    draws: int,
    seed: int,
    supremum: Callable[[Floats], Floats],
    bound: Callable[[Floats], float],
) -> Complexity:
    n = len(x)
    exact = n <= _MOST_ENUMERATED_ROWS and 2**n * x.size <= _MOST_PRODUCTS
    draws = 2**n if exact else draws
    if draws * x.size > _MOST_PRODUCTS:
        most = int(_MOST_PRODUCTS // x.size)
        raise InputError(f"{draws:,} draws take too long on this table; set `draws=` to {most:,}")
    largest = float(np.abs(x).max()) or 1.0
    x = x / largest  # so that squares neither overflow nor vanish
    rng = np.random.default_rng(seed)
    batch = max(1, _BATCH_CELLS // max(x.shape))
    suprema = np.empty(draws)
    for start in range(0, draws, batch):
        index = np.arange(start, min(start + batch, draws))
        bits = (
            index[:, None] >> np.arange(n) & 1 if exact else rng.integers(2, size=(len(index), n))
        )
        suprema[index] = supremum((2.0 * bits - 1) @ x)
    unit = largest / n * radius
    rounding = 1 + (x.size + 16) * math.ulp(1.0)
    upper_bound = bound(x) * rounding * unit
    if not math.isfinite(upper_bound) or (radius and unit < np.finfo(float).tiny):
        raise NumericalError("the complexity is outside the range of floats; rescale the data")
    error = 0.0 if exact else float(suprema.std(ddof=1)) / math.sqrt(draws)
    return Complexity(float(suprema.mean()) * unit, error * unit, upper_bound, exact, draws)
