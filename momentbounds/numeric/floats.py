"""The types of the arrays that the numerical code passes around, and users' arrays as floats."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import refuse_blurred_array, unmasked
from momentbounds.core.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A user's array as floats, or an error that calls it `name`. Masked values become NaN."""
    values = unmasked(values)
    try:
        if values is not None and not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be real numbers, in rows of equal length without gaps")


def finite_array(values: ArrayLike, name: str) -> Floats:
    """Like `as_floats`, but refuses NaN, infinity, masks and integers that floats would blur."""
    array = as_floats(values, name)
    bad = np.atleast_1d(~np.isfinite(array))
    if bad.any():
        row = np.argwhere(bad)[0, 0]
        raise InputError(
            f"row {row} of {name} holds a missing or infinite value; correct or remove it"
        )
    refuse_blurred_array(values, name)
    return array
