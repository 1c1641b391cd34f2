"""Checks on ScITSM's series and on the parameters of their settings."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.adapt.domains import domain_numbers
from momentbounds.core.errors import InputError
from momentbounds.numeric.floats import Floats, finite_array


def read_series(X: ArrayLike) -> Floats:
    """An array of (samples, features, time)."""
    series = finite_array(X, "X")
    if series.ndim != 3 or 0 in series.shape[:2]:
        raise InputError(
            f"X needs the shape (samples, features, time), not {series.shape}; "
            "for one feature, pass X[:, None, :]"
        )
    if series.shape[2] < 4:
        raise InputError(
            f"a cubic spline needs 4 or more time steps, and X has {series.shape[2]}; "
            "time is its last axis"
        )
    return series


def read_parameters(parameters: ArrayLike | None, rows: int) -> Floats:
    """An array of (samples, parameters). A flat list is one parameter."""
    if parameters is None:
        raise InputError(
            "`parameters=` must give the setting of each series, by keyword; a Pipeline passes it "
            "on from predict only after sklearn.set_config(enable_metadata_routing=True), and a "
            "search only with its default scoring"
        )
    values = finite_array(parameters, "`parameters=`")
    if values.ndim not in (1, 2) or len(values) != rows or not values.size:
        raise InputError(
            f"`parameters=` needs one row for each of {rows} series, not shape {values.shape}; "
            "repeat a setting's row with np.tile"
        )
    return values.reshape(rows, -1)


def column_names(parameters: object) -> list[str]:
    """The names of a data frame's columns; none for an array."""
    return [name for name in getattr(parameters, "columns", ()) if isinstance(name, str)]


def read_domains(sample_domain: ArrayLike | None, parameters: Floats) -> NDArray[np.int64]:
    """Each row's domain. By default, each distinct setting is a source domain."""
    if sample_domain is None:
        sample_domain = np.unique(parameters, axis=0, return_inverse=True)[1].ravel()
    return domain_numbers(sample_domain, len(parameters))


def domain_settings(parameters: Floats, domains: NDArray[np.int64]) -> Floats:
    """The one parameter vector of each domain, in the order of their numbers."""
    _, first, index = np.unique(domains, return_index=True, return_inverse=True)
    settings = parameters[first]
    differing = np.flatnonzero((parameters != settings[index]).any(axis=1))
    if len(differing):
        row = differing[0]
        raise InputError(
            f"`parameters=` differ within domain {domains[row]}: {settings[index[row]].tolist()} "
            f"and {parameters[row].tolist()}; give each setting its own `sample_domain=`"
        )
    if (settings == settings[0]).all():
        raise InputError("ScITSM needs two or more source settings with different `parameters=`")
    return settings
