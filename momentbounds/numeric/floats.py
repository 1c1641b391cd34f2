"""The type of the arrays that the numerical code passes around."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.errors import InputError

Floats = NDArray[np.float64]


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A user's array as floats, or an error that calls it `name`."""
    try:
        if values is not None and not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be real numbers, in rows of equal length")
