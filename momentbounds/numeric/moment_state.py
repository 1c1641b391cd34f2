"""The check of stored moments, which may come from a damaged file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.errors import InputError
from momentbounds.numeric.wording import counted

_COUNTS = ("rows", "below", "above")
_REALS = ("minimum", "maximum", "low", "high", "chebyshev")
_ROUNDING = 1e-9


def checked_state(state: Mapping[str, ArrayLike], d: int) -> dict[str, NDArray[Any]]:
    """Copies of the arrays of `RunningMoments.state`, for d columns."""
    arrays = {key: _array(state, key, d) for key in _COUNTS + _REALS}
    rows, below, above, minimum, maximum, low, high, chebyshev = arrays.values()
    sound = {
        "counts": (below >= 0) & (above >= 0) & (below <= rows) & (above <= rows - below),
        "extremes": np.isfinite([minimum, maximum]) & (minimum <= maximum)
        if rows
        else (minimum == np.inf) & (maximum == -np.inf),
        "intervals": (low >= 0) & (low <= high) & (high <= 1),
        "moments": np.abs(chebyshev) <= 1 + _ROUNDING,
    }
    for what, holds in sound.items():
        if not holds.all():
            raise InputError(f"no rows can have the stored {what}")
    return arrays


def _array(state: Mapping[str, ArrayLike], key: str, d: int) -> NDArray[Any]:
    try:
        array = np.asarray(state[key]).astype(
            np.int64 if key in _COUNTS else np.float64, casting="safe"
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(f"the stored {key!r} is missing or holds the wrong numbers") from None
    shapes = {"rows": (), "chebyshev": (d, max(1, array.size // d))}
    if array.shape != shapes.get(key, (d,)):
        raise InputError(f"the stored {key!r} does not fit {counted(d, 'column')}")
    return array
