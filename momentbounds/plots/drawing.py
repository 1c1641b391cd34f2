"""`plot` and `figure`: draws a result or a named figure, and saves it as a picture or a page."""

import base64
import html
import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from momentbounds.brackets.moment_class import Answers, MomentClass
from momentbounds.brackets.result import Bracket
from momentbounds.checks.checking import Check, Sweep
from momentbounds.checks.search import WorstCase
from momentbounds.core.bound import Bound
from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.result import Block, Result, to_html
from momentbounds.core.validate import checked_options, one_of
from momentbounds.maxent.density import MaxEntDensity, ProductDensity
from momentbounds.maxent.fit import MaxEntBatch
from momentbounds.maxent.joint_fit import JointDensity
from momentbounds.maxent.table_fit import TableFit
from momentbounds.metrics.problem import Distance, Distances
from momentbounds.moments.sketch import MomentSketch
from momentbounds.plots import gallery as data
from momentbounds.plots.brackets import plot_answers, plot_bracket, plot_class, plot_narrowing
from momentbounds.plots.checks import plot_check, plot_sweep, plot_worst_case
from momentbounds.plots.curves import (
    Size,
    plot_batch,
    plot_bound,
    plot_bound_array,
    plot_chain,
    plot_density,
    plot_evaluation,
    plot_joint,
    plot_plan,
    plot_sizes,
    plot_sketch,
)
from momentbounds.plots.gallery import (
    plot_bound_vs_gap,
    plot_maxent_fits,
    plot_over_penalisation,
    plot_rows_needed,
)
from momentbounds.plots.relations import Scene, plot_relations, scene_of, tikz
from momentbounds.plots.risk import plot_audit, plot_certificate
from momentbounds.plots.style import (
    Panels,
    check_axes,
    figure_of,
    figure_path,
    make_readable,
    save,
    style,
)
from momentbounds.risk.audit_result import Audit
from momentbounds.risk.certificates.result import Certificate
from momentbounds.symbolic.evaluation import BoundArray
from momentbounds.symbolic.relations import METRICS, RELATIONS
from momentbounds.theory.chains import Chain
from momentbounds.theory.learning_bound import Evaluation, Plan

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


_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em;
 color: #111; background: #fff; overflow-wrap: break-word }}
h1 {{ font-size: 1.4em }}
table {{ border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.2em 0.7em; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }}
</style>
</head>
<body>
<h1>{title}</h1>
{report}
<img alt="A plot of the figures above" src="data:image/svg+xml;base64,{image}">
</body>
</html>
"""


def page(title: str, blocks: Sequence[Block], figure: Figure) -> str:
    """The same report always gives the same text."""
    image = io.BytesIO()
    with style():
        figure.savefig(image, format="svg", metadata={"Date": None})
    return _PAGE.format(
        title=html.escape(title),
        report=to_html(blocks),
        image=base64.b64encode(image.getvalue()).decode(),
    )


_CERTIFIED_ROWS = (3_000, 10_000, 30_000, 100_000, 300_000)
_PAIRS = 100
#: The thesis's topics that each variant of the relation graph shows. The first is the default.
_TOPICS = {
    "ours": ("moment", "zolotarev", "cmd"),
    "classical": (),
    "moment": ("moment", "zolotarev"),
    "cmd": ("moment", "zolotarev", "cmd"),
}


def _relation_scene(variant: str, metrics: Sequence[str] | None) -> Scene:
    shown = [
        each
        for each in RELATIONS
        if (variant == "ours" if each.origin == "ours" else each.topic in (None, *_TOPICS[variant]))
    ]
    if metrics is None:
        chosen = {name for each in shown for name in (each.bounded, each.by)}
    elif isinstance(metrics, str) or not isinstance(metrics, Iterable):
        raise InputError("`metrics=` must be a list of names, such as ['tv', 'kl']")
    else:
        chosen = {one_of("metric", name, METRICS) for name in metrics}
    shown = [each for each in shown if {each.bounded, each.by} <= chosen]
    if not shown:
        raise InputError(f"no arrow of the {variant!r} graph joins two of these `metrics=`")
    return scene_of(shown, [name for name in METRICS if name in chosen])


def _relations(variant: str, ax: Axes | None, metrics: Sequence[str] | None = None) -> Axes:
    return plot_relations(_relation_scene(variant, metrics), ax)


def _rows_needed(ax: Axes | None) -> Axes:
    runs = data.rows_by_certificate(_CERTIFIED_ROWS)
    setting = f"m = {data.M}, d = {data.D}, delta = {data.DELTA}"
    return plot_rows_needed(data.rows_by_formula(), runs, setting, ax)


def _bound_vs_gap(ax: Axes | None) -> Axes:
    title = f"{_PAIRS} random pairs of densities at m = {data.M}"
    return plot_bound_vs_gap(data.bounds_and_gaps(_PAIRS), title, ax)


#: Each figure's variants. The first is the default.
_FIGURES: dict[str, dict[str, Callable[[Axes | None], Panels]]] = {
    "relations": {variant: partial(_relations, variant) for variant in _TOPICS},
    "rows-needed": {"default": _rows_needed},
    "bound-vs-gap": {"default": _bound_vs_gap},
    "maxent-fits": {"default": lambda ax: plot_maxent_fits(*data.fits_of_two_peaks(), ax)},
    "bracket-bands": {"default": lambda ax: plot_narrowing(*data.classes_of_beta(), ax)},
    "over-penalisation": {
        "default": lambda ax: plot_over_penalisation(*data.over_penalisation(), ax)
    },
}


@checked_options
def figure(
    name: str,
    *,
    variant: str | None = None,
    metrics: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Panels:
    """Draw a named figure and return its axes, or a flat array of them if it has several panels.

    Jupyter shows the figure. Save it with `figure("relations").figure.savefig(path)`.

    Args:
        name: Which figure to draw.
            "relations" is the graph of inequalities between probability metrics. It is laid out
            for axes 6.5 inches wide.
            "rows-needed" sets rows against the slack for Theorem 3.2, S4 and runs of the
            certificate C1. It takes several seconds.
            "bound-vs-gap" sets bounds against measured gaps on random pairs, and takes as long.
            "maxent-fits" shows the fits of one density as m grows.
            "bracket-bands" shows the proved limits of a CDF narrowing as m grows.
            "over-penalisation" is the thesis's Figure 4.1, with the distances recomputed.
        variant: Only "relations" has variants, and each adds to the one before: "classical" (the
            thesis's Figure 2.1), "moment" (Figure 3.1), "cmd" (Figure 4.2) and "ours", the default.
        metrics: For "relations", draw only these metrics, such as ["tv", "kl", "hellinger"].
        ax: Matplotlib axes to draw the main panel on. Without them the figure is new, and pyplot
            does not know of it.

    >>> figure("relations", variant="classical").has_data()
    True
    """
    chosen = _variant(name, variant, metrics)
    check_axes(ax)
    with style():
        axes = _FIGURES[name][chosen](ax) if metrics is None else _relations(chosen, ax, metrics)
    if ax is not None:
        make_readable(ax)
    return axes


def _variant(name: str, variant: str | None, metrics: Sequence[str] | None) -> str:
    if name not in _FIGURES:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(_FIGURES)}")
    variants = _FIGURES[name]
    chosen = next(iter(variants)) if variant is None else variant
    if chosen not in variants:
        raise InputError(f"{name} has no `variant=` {variant!r}; choose from {', '.join(variants)}")
    if metrics is not None and name != "relations":
        raise InputError(f"only relations takes `metrics=`; leave it out for {name}")
    return chosen


def write_figure(
    name: str, path: str | PathLike[str], variant: str | None, metrics: Sequence[str] | None
) -> None:
    """Write one figure in the format that the path's ending names."""
    chosen = _variant(name, variant, metrics)
    if Path(path).suffix.lower() != ".tex":
        figure_path(path)
        save(figure_of(figure(name, variant=variant, metrics=metrics)), path)
    elif name == "relations":
        check_destination(path)
        with style():
            picture = tikz(_relation_scene(chosen, metrics))
        with replacing(path) as file:
            file.write(picture.encode())
    else:
        raise InputError(f"only relations can be written as TikZ; draw {name} to a .pdf")


def write_figures(folder: str | PathLike[str]) -> list[Path]:
    """Write every variant of every figure as SVG, creating the folder, and return the paths."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {folder}: {error.strerror}; name another"
        ) from None
    paths = []
    for name, variants in _FIGURES.items():
        for variant in variants:
            paths.append(
                Path(folder, f"{name}-{variant}.svg" if len(variants) > 1 else f"{name}.svg")
            )
            save(figure_of(figure(name, variant=variant)), paths[-1])
    return paths
