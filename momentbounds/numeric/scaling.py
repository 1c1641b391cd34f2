"""Norms and rescalings that hold their digits from the smallest floats to the largest."""

import math

import numpy as np

from momentbounds.core.errors import NumericalError
from momentbounds.numeric.floats import Floats


def binary_unit(size: float) -> float:
    """A power of two near `size`. Dividing by it is exact."""
    return math.ldexp(0.5, math.frexp(size)[1])


def norm(values: Floats) -> float:
    """The Euclidean norm, even where the squares would underflow or overflow."""
    unit = binary_unit(float(np.abs(values).max()))
    return float(np.linalg.norm(values / unit)) * unit


def scaled_back(value: float, unit: float, degree: int) -> float:
    """value * unit^degree, or an error where a positive result would lose its digits."""
    result = math.prod([unit] * degree, start=value)
    if value > 0 and result < np.finfo(np.float64).tiny:
        raise NumericalError("the distance underflows in floating point; rescale the columns")
    return result
