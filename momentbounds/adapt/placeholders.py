"""What stands in `y` where a row has no label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def label_array(y: Any) -> NDArray[Any]:
    """`y` with its placeholders intact, and None for a masked entry."""
    if np.ma.is_masked(y):
        return np.array(y.tolist(), dtype=object)
    # A list of text labels would turn its NaN and -1 into text.
    return np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)


def equals(labels: NDArray[Any], marker: Any) -> Mask:
    """NumPy turns a marker into text when it stands among text labels, so both forms count."""
    forms = {marker, str(marker)}
    return np.array([label in forms for label in labels.tolist()], dtype=bool)


def missing(labels: NDArray[Any]) -> Mask:
    """True for None, NaN and pandas' NA, also where they have become text."""
    if labels.dtype.kind in "OU":
        blanks = [label is None or str(label) in ("nan", "<NA>") for label in labels]
        return np.array(blanks, dtype=bool)
    return np.asarray(labels != labels)


def labels_of(labels: NDArray[Any], kept: Mask) -> NDArray[Any]:
    """The kept labels, in a type that the placeholders have no say in."""
    return np.array(labels[kept].tolist()) if labels.dtype == object else labels[kept]
