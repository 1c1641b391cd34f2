"""Users' arrays as floats, without what a plain conversion would change in silence."""

import math
from collections.abc import Iterable
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.errors import InputError, NumericalError

#: From here on, floats skip whole numbers.
LONG = 2.0**53
_LARGEST_ROUNDING = 0.01  # as a share of the column's range
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def has_masked(values: Any) -> bool:
    """Whether an entry is masked, also within lists, pandas objects and arrays of objects."""
    if values is None or (type(values) is np.ndarray and values.dtype.kind != "O"):
        return False
    level = [values]
    while level:
        kinds = set(map(type, level))
        if kinds <= {int, float}:
            return False
        if kinds <= {list, tuple}:
            level = list(chain.from_iterable(level))
        elif not any(hasattr(kind, "__len__") and kind is not str for kind in kinds):
            return False
        elif any(map(np.ma.is_masked, (v for v in level if isinstance(v, np.ndarray)))):
            return True
        else:
            level = list(chain.from_iterable(map(_held_objects, level)))
    return False


def _held_objects(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray) or hasattr(value, "iloc"):
        kinds = value.dtypes if hasattr(value, "columns") else [value.dtype]
        if any(kind == np.dtype(object) for kind in kinds):
            return np.asarray(value).ravel()
    return ()


def unmasked(values: Any, filler: Any = np.nan) -> Any:
    """`values` itself if nothing is masked. Otherwise nested lists, with `filler` in the gaps."""
    return _filled(values, filler) if has_masked(values) else values


def _filled(values: Any, filler: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), filler, values.data.astype(object)).tolist()
    if isinstance(values, np.ndarray) or hasattr(values, "iloc"):
        values = np.asarray(values).tolist()
    return [_filled(v, filler) for v in values] if isinstance(values, list | tuple) else values


def refuse_blurred(integers: Iterable[int], name: str, *, most: float = np.inf) -> None:
    """Refuse a column if floats merge two of its integers, or round one by much of its range.

    Only the first `most` different values are remembered, to find those that merge.
    """
    seen: dict[float, int] = {}
    low, high, rounding = np.inf, -np.inf, 0
    for value in integers:
        rounded = float(value)
        other = seen.setdefault(rounded, value) if len(seen) < most else seen.get(rounded, value)
        if other != value:
            raise _blurred(name, f"cannot tell {other} from {value}")
        low, high = min(low, value), max(high, value)
        rounding = max(rounding, abs(int(rounded) - value))
    if low < high and rounding > _LARGEST_ROUNDING * (high - low):
        raise _blurred(name, f"would round values that span {high - low} by {rounding}")


def _blurred(name: str, fault: str) -> InputError:
    return InputError(
        f"{name}: floating point {fault}; subtract a common offset, or leave such a column out"
    )


def refuse_blurred_array(values: Any, name: str) -> None:
    """`refuse_blurred` for each column of an array, a frame or nested lists."""
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        # Column by column, since the whole frame as one array would be rounded already.
        by_place = values.iloc if hasattr(values, "iloc") else values
        for j, kind in enumerate(values.dtypes):
            if "float" not in str(kind).lower():
                refuse_blurred_array(by_place[:, j], f"{name}, column {values.columns[j]!r}")
        return
    try:
        array = np.asarray(values)
        is_list = isinstance(values, list | tuple)
        if array.dtype.kind not in ("iuOf" if is_list else "iuO") or not array.size:
            return
        sizes = np.abs(array.astype(np.float64)).reshape(len(array), -1)
    except (TypeError, ValueError, OverflowError):
        return  # Not numbers at all, which the caller's own conversion reports.
    if len(long := np.flatnonzero((sizes >= LONG).any(axis=0))):
        exact = np.asarray(values, dtype=object).reshape(sizes.shape)
        for j in long.tolist():
            refuse_blurred((int(v) for v in exact[:, j] if isinstance(v, Integral)), name)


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
