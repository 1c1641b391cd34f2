"""Draw a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from momentbounds.core.errors import InputError
from momentbounds.guarantees.check.result import Check
from momentbounds.guarantees.check.sweep import Sweep
from momentbounds.numeric.maxent.density import MaxEntDensity
from momentbounds.numeric.maxent.product import ProductDensity
from momentbounds.plots.check import plot_check, plot_sweep
from momentbounds.plots.densities import plot_density
from momentbounds.plots.style import figure_path, save, style

__all__ = ["figure_path", "plot", "save"]

_PLOTS: dict[type, Callable[[Any, Axes | None], Figure]] = {
    Check: plot_check,
    Sweep: plot_sweep,
    MaxEntDensity: plot_density,
    ProductDensity: plot_density,
}


def plot(result: object, ax: Axes | None = None) -> Figure:
    """Draw a result and return the figure. Matplotlib's global settings stay as they are.

    Given `ax`, a result with several panels draws only its main one there.
    """
    for kind, draw in _PLOTS.items():
        if isinstance(result, kind):
            with style():
                return draw(result, ax)
    kinds = ", ".join(kind.__name__ for kind in _PLOTS)
    raise InputError(f"there is no plot of a {type(result).__name__}; pass one of {kinds}")
