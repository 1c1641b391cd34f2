"""The named figures."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.validate import one_of
from momentbounds.plots import figure_data as data
from momentbounds.plots.bands import plot_narrowing
from momentbounds.plots.gallery import (
    plot_bound_vs_gap,
    plot_maxent_fits,
    plot_over_penalisation,
    plot_rows_needed,
)
from momentbounds.plots.relations import plot_relations, tikz
from momentbounds.plots.relations_scene import Scene, scene_of
from momentbounds.plots.style import (
    Panels,
    check_axes,
    figure_of,
    figure_path,
    make_readable,
    save,
    style,
)
from momentbounds.symbolic.relations import METRICS, RELATIONS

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
