"""Draw a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from momentbounds.api.fit import TableFit
from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.guarantees.certify.result import Certificate
from momentbounds.guarantees.check.result import Check
from momentbounds.guarantees.check.sweep import Sweep
from momentbounds.guarantees.evaluation import Evaluation
from momentbounds.numeric.maxent.density import MaxEntDensity
from momentbounds.numeric.maxent.product import ProductDensity
from momentbounds.plots.certificate import plot_certificate
from momentbounds.plots.check import plot_check, plot_sweep
from momentbounds.plots.densities import plot_density
from momentbounds.plots.layout import Panels, figure_of
from momentbounds.plots.style import figure_path, save, style
from momentbounds.plots.terms import plot_bound, plot_evaluation

__all__ = ["figure_of", "figure_path", "plot", "save"]

_PLOTS: dict[type, Callable[[Any, Axes | None], Panels]] = {
    Evaluation: plot_evaluation,
    Bound: plot_bound,
    Certificate: plot_certificate,
    Check: plot_check,
    Sweep: plot_sweep,
    TableFit: lambda fit, ax: plot_density(
        fit.density, ax, [name + " (mapped)" * fit.mapped_units for name in fit.sample.columns]
    ),
    MaxEntDensity: plot_density,
    ProductDensity: plot_density,
}


def plot(result: object, ax: Axes | None = None) -> Panels:
    """Draw a result and return its axes, or a flat array of them if it has several panels.

    Given `ax`, the main panel is drawn there and `ax` is returned. Otherwise the figure is new and
    unknown to pyplot: save it with `ax.figure.savefig(path)`, or from an array with
    `axes[0].figure.savefig(path)`. Matplotlib's global settings stay as they are.
    """
    if not isinstance(ax, Axes | None):
        raise InputError(f"`ax=` must be one Matplotlib Axes, not a {type(ax).__name__}")
    for kind, draw in _PLOTS.items():
        if isinstance(result, kind):
            with style():
                return draw(result, ax)
    kinds = ", ".join(kind.__name__ for kind in _PLOTS)
    raise InputError(f"there is no plot of a {type(result).__name__}; pass one of {kinds}")
