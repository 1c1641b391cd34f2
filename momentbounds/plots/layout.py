"""New figures, made without pyplot so that none is kept alive or opens a window."""

import io
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.plots.style import style

Panels = Axes | NDArray[np.object_]

_PANELS_PER_ROW = 3
MOST_PANELS = 12


class NotebookAxes(Axes):
    """Axes that Jupyter shows as their figure."""

    def _repr_png_(self) -> bytes:
        return _png(figure_of(self))


class NotebookPanels(np.ndarray[Any, np.dtype[np.object_]]):
    """An array of axes that Jupyter shows as their figure."""

    def _repr_png_(self) -> bytes | None:
        # Slices and comparisons keep the class, but may hold no axes.
        first = next(self.flat, None)
        return _png(figure_of(first)) if isinstance(first, Axes) else None


class NotebookFigure(Figure):
    """A figure that Jupyter shows even when pyplot was never imported, as it does its axes."""

    def add_subplot(self, *args: Any, **options: Any) -> Any:
        if not {"projection", "polar", "axes_class"} & options.keys():
            options["axes_class"] = NotebookAxes
        return super().add_subplot(*args, **options)

    def _repr_png_(self) -> bytes:
        return _png(self)


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    with style():
        figure.savefig(image, format="png")
    return image.getvalue()


def check_axes(ax: object) -> None:
    if not isinstance(ax, Axes | None):
        raise InputError(f"`ax=` must be one Matplotlib Axes, not a {type(ax).__name__}")


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def one_or_array(axes: list[Axes]) -> Panels:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object).view(NotebookPanels)


def figure_of(axes: Panels) -> Figure:
    first = axes if isinstance(axes, Axes) else axes[0]
    return cast(Figure, first.get_figure(root=True))


def grid_shape(count: int) -> tuple[int, int]:
    """Rows and columns for the first `MOST_PANELS` of `count` panels."""
    return math.ceil(min(count, MOST_PANELS) / _PANELS_PER_ROW), min(count, _PANELS_PER_ROW)


def panels(figure: Figure, count: int, within: SubplotSpec | None = None) -> list[Axes]:
    shape = grid_shape(count)
    grid = within.subgridspec(*shape) if within else figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[index]) for index in range(min(count, MOST_PANELS))]


def legend_below(ax: Axes, handles: Sequence[Artist] | None = None, columns: int = 2) -> None:
    """Put the legend under the x label, however tall the axes are."""
    below = ax.transAxes + ScaledTranslation(0, -0.42, figure_of(ax).dpi_scale_trans)
    ax.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
        ncols=columns,
        borderaxespad=0,
    )


def note(ax: Axes, x: float, y: float, text: str, **look: Any) -> None:
    """Write just right of a point."""
    ax.annotate(text, (x, y), (7, 0), textcoords="offset points", va="center", size=8, **look)
