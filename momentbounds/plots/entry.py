"""Draw a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from momentbounds.audits.result import Audit
from momentbounds.brackets.answers import Answers
from momentbounds.brackets.moment_class import MomentClass
from momentbounds.brackets.result import Bracket
from momentbounds.certificates.result import Certificate
from momentbounds.chains.result import Chain
from momentbounds.checks.result import Check
from momentbounds.checks.sweep import Sweep
from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.result import Result
from momentbounds.learning_bound.evaluation import Evaluation
from momentbounds.learning_bound.plan import Plan
from momentbounds.maxent.batch import MaxEntBatch
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.joint.density import JointDensity
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.table_fit import TableFit
from momentbounds.metrics.result import Distance, Distances
from momentbounds.moments.sketch import MomentSketch
from momentbounds.plots.audit import plot_audit
from momentbounds.plots.bands import plot_answers, plot_class
from momentbounds.plots.brackets import plot_bracket
from momentbounds.plots.certificate import plot_certificate
from momentbounds.plots.check import plot_check, plot_sweep
from momentbounds.plots.contours import plot_joint
from momentbounds.plots.curves import (
    plot_batch,
    plot_bound_array,
    plot_chain,
    plot_density,
    plot_sketch,
)
from momentbounds.plots.sizes import Size, plot_bound, plot_evaluation, plot_plan, plot_sizes
from momentbounds.plots.style import (
    Panels,
    check_axes,
    figure_of,
    figure_path,
    make_readable,
    save,
    style,
)
from momentbounds.plots.worst_case import plot_worst_case
from momentbounds.symbolic.bound_array import BoundArray
from momentbounds.tightness.result import WorstCase

__all__ = ["figure_of", "figure_path", "plot", "save"]


def _plot_distance(distance: Distance, ax: Axes | None) -> Axes:
    values = distance.per_column or {"all columns": distance.value}
    largest_first = sorted(values.items(), key=lambda item: -item[1])
    sizes = [Size(name, value, f"{value:.3g}") for name, value in largest_first]
    return plot_sizes(sizes, ax, title=f"{distance.metric} ({distance.kind})", label="distance")


def _plot_distances(found: Distances, ax: Axes | None) -> Axes:
    sizes = [
        Size(name, each.value, f"{each.value:.3g}" + " (estimated)" * (each.kind == "estimated"))
        for name, each in found.distances.items()
    ]
    sizes += [Size(name, None, "not computed") for name in found.skipped]
    title = f"From {found.source} to {found.target}"
    return plot_sizes(sizes, ax, title=title, label="distance, each in its own units")


def _plot_table_fit(fit: TableFit, ax: Axes | None) -> Panels:
    names = [name + " (mapped)" * fit.mapped_units for name in fit.sample.columns]
    if isinstance(fit.density, JointDensity):
        return plot_joint(fit.density, ax, names)
    return plot_density(fit.density, ax, names)


_PLOTS: dict[type, Callable[[Any, Axes | None], Panels]] = {
    Evaluation: plot_evaluation,
    Bound: plot_bound,
    BoundArray: plot_bound_array,
    Plan: plot_plan,
    Chain: plot_chain,
    Distance: _plot_distance,
    Distances: _plot_distances,
    MomentSketch: plot_sketch,
    MaxEntBatch: plot_batch,
    Audit: plot_audit,
    Certificate: plot_certificate,
    Check: plot_check,
    Sweep: plot_sweep,
    TableFit: _plot_table_fit,
    JointDensity: plot_joint,
    MaxEntDensity: plot_density,
    ProductDensity: plot_density,
    MomentClass: plot_class,
    Bracket: plot_bracket,
    Answers: plot_answers,
    WorstCase: plot_worst_case,
}


@checked_options
def plot(result: object, ax: Axes | None = None) -> Panels:
    """Draw a result and return its axes, or a flat array of them if it has several panels.

    Jupyter shows the figure. Save it with `ax.figure.savefig(path)`, or from an array with
    `axes[0].figure.savefig(path)`. Matplotlib's global settings stay as they are.

    Args:
        result: What a function of this package returned, such as a certificate or a density.
        ax: Matplotlib axes. If given, only the main panel is drawn, there, and `ax` is returned.
            Otherwise the figure is new, and pyplot does not know of it.

    >>> import momentbounds as mb
    >>> plot(mb.fit_maxent([0.5, 0.3])).has_data()
    True
    """
    check_axes(ax)
    for kind, draw in _PLOTS.items():
        if isinstance(result, kind):
            with style():
                axes = draw(result, ax)
                make_readable(ax or figure_of(axes))
                return axes
    if isinstance(result, Result):
        raise InputError(f"this {type(result).__name__} has nothing to draw; print it instead")
    kinds = ", ".join(kind.__name__ for kind in _PLOTS)
    raise InputError(f"there is no plot of a {type(result).__name__}; pass one of {kinds}")
