"""The check of the estimators' on-off options."""

import numpy as np

from momentbounds.core.errors import InputError


def checked_flag(name: str, value: object) -> bool:
    """Only True and False pass, because text such as "no" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}=` must be True or False, not {value!r}")
    return bool(value)
