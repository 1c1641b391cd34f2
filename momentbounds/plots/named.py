"""The named figures."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes

from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.plots import figure_data as data
from momentbounds.plots.bands import plot_narrowing
from momentbounds.plots.gallery import (
    plot_bound_vs_gap,
    plot_maxent_fits,
    plot_over_penalisation,
    plot_rows_needed,
)
from momentbounds.plots.relations import plot_relations
from momentbounds.plots.style import Panels, check_axes, figure_of, save, style
from momentbounds.symbolic.relations import RELATIONS

_CERTIFIED_ROWS = (3_000, 10_000, 30_000, 100_000, 300_000)
_PAIRS = 100


def _relations(ax: Axes | None, *, topics: tuple[str, ...], ours: bool = False) -> Panels:
    shown = [
        each
        for each in RELATIONS
        if (ours if each.origin == "ours" else each.topic in (None, *topics))
    ]
    return plot_relations(shown, ax)


def _rows_needed(ax: Axes | None) -> Axes:
    runs = data.rows_by_certificate(_CERTIFIED_ROWS)
    setting = f"m = {data.M}, d = {data.D}, delta = {data.DELTA}"
    return plot_rows_needed(data.rows_by_formula(), runs, setting, ax)


def _bound_vs_gap(ax: Axes | None) -> Axes:
    title = f"{_PAIRS} random pairs of densities at m = {data.M}"
    return plot_bound_vs_gap(data.bounds_and_gaps(_PAIRS), title, ax)


#: Each figure's variants. The first is the default.
_FIGURES: dict[str, dict[str, Callable[[Axes | None], Panels]]] = {
    "relations": {
        "ours": partial(_relations, topics=("moment", "zolotarev", "cmd"), ours=True),
        "classical": partial(_relations, topics=()),
        "moment": partial(_relations, topics=("moment", "zolotarev")),
        "cmd": partial(_relations, topics=("moment", "zolotarev", "cmd")),
    },
    "rows-needed": {"default": _rows_needed},
    "bound-vs-gap": {"default": _bound_vs_gap},
    "maxent-fits": {"default": lambda ax: plot_maxent_fits(*data.fits_of_two_peaks(), ax)},
    "bracket-bands": {"default": lambda ax: plot_narrowing(*data.classes_of_beta(), ax)},
    "over-penalisation": {
        "default": lambda ax: plot_over_penalisation(*data.over_penalisation(), ax)
    },
}


@checked_options
def figure(name: str, *, variant: str | None = None, ax: Axes | None = None) -> Panels:
    """Draw a named figure and return its axes, or a flat array of them if it has several panels.

    Jupyter shows the figure. Save it with `figure("relations").figure.savefig(path)`.

    Args:
        name: Which figure to draw.
            "relations" is the graph of inequalities between probability metrics. It is laid out
            for axes about 11 inches wide.
            "rows-needed" sets rows against the slack for Theorem 3.2, S4 and runs of the
            certificate C1. It takes several seconds.
            "bound-vs-gap" sets bounds against measured gaps on random pairs, and takes as long.
            "maxent-fits" shows the fits of one density as m grows.
            "bracket-bands" shows the proved limits of a CDF narrowing as m grows.
            "over-penalisation" is the thesis's Figure 4.1, with the distances recomputed.
        variant: Only "relations" has variants, and each adds to the one before: "classical" (the
            thesis's Figure 2.1), "moment" (Figure 3.1), "cmd" (Figure 4.2) and "ours", the default.
        ax: Matplotlib axes to draw the main panel on. Without them the figure is new, and pyplot
            does not know of it.

    >>> figure("relations", variant="classical").has_data()
    True
    """
    if name not in _FIGURES:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(_FIGURES)}")
    variants = _FIGURES[name]
    chosen = next(iter(variants)) if variant is None else variant
    if chosen not in variants:
        raise InputError(f"{name} has no `variant=` {variant!r}; choose from {', '.join(variants)}")
    check_axes(ax)
    with style():
        return variants[chosen](ax)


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
